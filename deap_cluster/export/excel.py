"""A model as a workbook of live formulas, with one case a row."""

import io
import math
import os
from typing import Any

import numpy as np
import xlsxwriter

from ..data.schema import read_cells
from ..data.writing import EXCEL_SHAPE, EXCEL_TEXT
from ..files import atomic_path
from ..model.names import Names
from ..model.predictor import Predictor
from ..model.spelling import format_number
from ..model.summary import format_model
from .excel_formulas import ROW, Layout

MAX_ROWS, MAX_COLUMNS = EXCEL_SHAPE
MAX_FORMULAS = 2_000_000

_GUIDE = """
The sheet Model has one case a row. Type or paste into the yellow columns, and fill the formulas down.
Blue columns are the results, and grey ones the steps, which use every digit of the numbers above.
In green, the baseline is the score of a typical training row. A term's contribution is what it adds.\
"""


def _input_rows(model: Predictor, X: Any) -> list[list[Any]]:
    cells = model.typical_cells[None] if X is None else read_cells(X, model.columns, model.used_columns)
    rows = cells.astype(object)
    for position, place in enumerate(model.used_columns):
        if (column := model.columns[place]).kind != "number":
            other = Names(column.codes).fresh("(a date)" if column.kind == "date" else "(unseen)")
            texts, codes = np.array([*column.categories, other], object), cells[:, position]
            present = ~np.isnan(codes)
            rows[present, position] = texts[codes[present].astype(int)] if column.categories else other
    return rows.tolist()


def _put(sheet: Any, row: int, column: int, value: Any, *style: Any) -> None:
    """Write a value that is never taken for a formula, a link or markup."""
    if not isinstance(value, str):
        if not math.isnan(value):
            sheet.write(row, column, value, *style)
    elif len(value) > EXCEL_TEXT:
        raise ValueError(f"a workbook cell holds {EXCEL_TEXT:,} characters, but {value[:20]!r}... is longer")
    elif value.startswith("<r>"):  # XlsxWriter would copy this into the file as XML
        sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:], *style)
    else:
        sheet.write_string(row, column, value, *style)


def to_excel(model: Predictor, path: str | os.PathLike[str], X: Any) -> None:
    """Write the sheets `Model`, `Formula` and `Names`, with the rows of `X` or else the typical row."""
    layout, rows = Layout(model), _input_rows(model, X)
    for what, count, limit in (
        ("columns", len(layout.headings), MAX_COLUMNS),
        ("rows", len(rows), MAX_ROWS),
        ("formulas", len(rows) * len(layout.formulas), MAX_FORMULAS),
    ):
        if count > limit:
            raise ValueError(f"the workbook would need {count:,} {what}, but the limit is {limit:,}")

    contents = io.BytesIO()
    with xlsxwriter.Workbook(contents, {"in_memory": True}) as workbook:
        cases, formula, names = map(workbook.add_worksheet, ("Model", "Formula", "Names"))
        _write_headings(workbook, cases, layout)
        _offer_inputs(cases, layout)
        for row, cells in enumerate(rows, start=1):
            for place, cell in enumerate(cells):
                _put(cases, row, place, cell)
            for place, text in enumerate(layout.formulas, start=layout.results):
                # With no stored result, every spreadsheet program calculates on opening.
                cases.write_formula(row, place, "=" + text.replace(ROW, str(row + 1)), None, "")
        _write_formula(workbook, formula, model)
        for row, values in enumerate(layout.listed):
            for place, value in enumerate(values):
                _put(names, row, place, value)
    with atomic_path(path) as temporary:
        temporary.write_bytes(contents.getvalue())


def _write_headings(workbook: Any, sheet: Any, layout: Layout) -> None:
    styles = [
        workbook.add_format({"bold": True, "bg_color": colour, "text_wrap": True, "valign": "top"})
        for colour in ("#FFF2CC", "#DDEBF7", "#E2EFDA", "#EDEDED")
    ]
    as_text = workbook.add_format({"num_format": "@"})  # or a typed 01 would become 1
    kinds = {place: layout.model.columns[i].kind for place, i in enumerate(layout.model.used_columns)}
    for place, heading in enumerate(layout.headings):
        part = sum(place >= start for start in (layout.results, layout.contributions, layout.steps))
        _put(sheet, 0, place, heading, styles[part])
        width = min(max(len(heading) + 3, 12), 28)
        sheet.set_column(place, place, width, as_text if kinds.get(place) == "category" else None)
    sheet.set_row(0, 48)
    sheet.freeze_panes(1, 0)


def _offer_inputs(sheet: Any, layout: Layout) -> None:
    """A drop-down list for each category column, and a hint for each number column."""
    model = layout.model
    for position, place in enumerate(model.used_columns):
        column, profile = model.columns[place], model.profiles.get(place)
        if column.categories:
            rule = {
                "validate": "list",
                "source": f"={layout.range_of(column.categories)}",
                "error_type": "warning",
                "error_message": "This is not in the list. An unknown category counts as none of them.",
            }
        elif column.kind == "number" and profile:
            span = f"{format_number(profile.low)} to {format_number(profile.high)}"
            rule = {"validate": "any", "input_message": f"In training: {span}{' seconds' * column.duration}"}
        else:
            continue
        sheet.data_validation(1, position, MAX_ROWS, position, rule)


def _write_formula(workbook: Any, sheet: Any, model: Predictor) -> None:
    note = "\nThe baseline and the contributions are those of the predicted class." * (len(model.biases) > 1)
    sheet.set_column(0, 0, 120, workbook.add_format({"font_name": "Courier New"}))
    sheet.hide_gridlines(2)
    for row, line in enumerate(f"{format_model(model)}\n{_GUIDE}{note}".split("\n")):
        _put(sheet, row, 0, line[:EXCEL_TEXT])
