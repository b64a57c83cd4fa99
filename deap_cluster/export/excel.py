"""A model as a workbook. Each row holds inputs, then the label and probabilities, then the steps."""

import io
import math
import os
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from ..data.schema import Column, read_cells
from ..files import atomic_path
from ..model.names import Names
from ..model.predictor import Predictor
from ..model.terms import features_of
from .graph import Node
from .program import output_names, score_nodes
from .writer import write

MAX_COLUMNS = 16_384
MAX_ROWS = 1_048_575
MAX_FORMULAS = 2_000_000
MAX_TEXT = 32_767
_ROW = "#"  # stands for the row number in a formula

_TEMPLATES = {
    **{name: f"{name.upper()}({{0}})" for name in ("abs", "exp", "sqrt", "tanh", "sin", "cos")},
    "log": "LN({0})",
    "arctan": "ATAN({0})",
    "floor": "INT({0})",
    "power": "POWER({0}, {1})",
    "minimum": "MIN({0}, {1})",
    "maximum": "MAX({0}, {1})",
    "clip": "MIN(MAX({0}, {1}), {2})",
    "where": "IF({0}, {1}, {2})",
    "equal": "{0} = {1}",
    "logical_and": "AND({0}, {1})",
    "logical_or": "OR({0}, {1})",
    "logical_not": "NOT({0})",
    "filled": 'IF({0} = "", {1}, {0})',
    "equals": "IF(EXACT({0}, {1}), 1, 0)",  # = would ignore case
    "missing": 'IF({0} = "", 1, 0)',
}
_CELLS = {
    "number": 'IF({0} = "", "", {0} + 0)',
    "category": 'IF(ISLOGICAL({0}), IF({0}, "True", "False"), {0} & "")',
}


def _at(place: int) -> str:
    return xl_col_to_name(place) + _ROW


def _formulas(model: Predictor) -> tuple[list[str], list[str], list[Any]]:
    """Every column's heading, the formulas right of the inputs, and the labels and categories they cite."""
    inputs = [model.columns[place].name for place in model.used_columns]
    input_at = {name: _at(place) for place, name in enumerate(inputs)}
    names = Names(inputs)
    headings = [*inputs, *output_names(model, names)]
    # Users' text stays in cells of its own, where it needs no quoting.
    texts = model.plain_classes
    count = len(texts)
    scores_at = len(headings)
    headings += [names.fresh(f"score_{label}") for label in texts]

    def leaf(node: Node) -> str:
        if isinstance(node.value, Column):
            return _CELLS[node.value.kind].format(input_at[node.value.name])
        if node.is_constant:
            return repr(node.value).removesuffix(".0").upper()
        texts.append(node.value)
        return f"Names!$A${len(texts)}"

    def new_column(stem: str) -> str:
        headings.append(names.numbered(stem))
        return _at(len(headings) - 1)

    assignments, scores = write(score_nodes(model), _TEMPLATES, leaf, new_column, width=1000)
    span = f"{_at(scores_at)}:{_at(scores_at + count - 1)}"
    # Only MATCH compares exactly: = and > take numbers that agree to 15 digits as equal.
    label = f"INDEX(Names!$A$1:$A${count}, MATCH(MAX({span}), {span}, 0))"
    total = f"SUMPRODUCT(EXP({span} - MAX({span})))"
    probabilities = [f"EXP({_at(scores_at + k)} - MAX({span})) / {total}" for k in range(count)]
    scores = ["0", *scores] if count == 2 else scores
    return headings, [label, *probabilities, *scores, *(each.text for each in assignments)], texts


def _input_rows(model: Predictor, X: Any) -> list[list[Any]]:
    if X is None:
        example = {
            f.column: f.fill if f.kind == "number" else sum(f.categories) for f in features_of(model.terms)
        }
        cells = np.array([[example[place] for place in model.used_columns]], float)
    else:
        cells = read_cells(X, model.columns, model.used_columns)
    rows = cells.astype(object)
    for position, place in enumerate(model.used_columns):
        if (column := model.columns[place]).kind == "category":
            texts = [*column.categories, Names(column.categories).fresh("(unseen)")]
            rows[:, position] = [
                code if math.isnan(code) else texts[int(code)] for code in cells[:, position]
            ]
    return rows.tolist()


def _put(sheet: Any, row: int, column: int, value: Any, *style: Any) -> None:
    """Write a value that is never taken for a formula, a link or markup."""
    if not isinstance(value, str):
        if not math.isnan(value):
            sheet.write(row, column, value, *style)
    elif len(value) > MAX_TEXT:
        raise ValueError(f"a workbook cell holds {MAX_TEXT:,} characters, but {value[:20]!r}... is longer")
    elif value.startswith("<r>"):  # XlsxWriter would copy this into the file as XML
        sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:], *style)
    else:
        sheet.write_string(row, column, value, *style)


def to_excel(model: Predictor, path: str | os.PathLike[str], X: Any) -> None:
    headings, formulas, texts = _formulas(model)
    rows = _input_rows(model, X)
    for what, count, limit in (
        ("columns", len(headings), MAX_COLUMNS),
        ("rows", len(rows), MAX_ROWS),
        ("formulas", len(rows) * len(formulas), MAX_FORMULAS),
    ):
        if count > limit:
            raise ValueError(f"the workbook would need {count:,} {what}, but the limit is {limit:,}")

    inputs = len(model.used_columns)
    first_step = inputs + 1 + len(model.classes)
    contents = io.BytesIO()
    with xlsxwriter.Workbook(contents, {"in_memory": True}) as workbook:
        sheet, names = workbook.add_worksheet("Model"), workbook.add_worksheet("Names")
        colours = ("#FFF2CC", "#DDEBF7", "#EDEDED")  # inputs, results, steps
        styles = [workbook.add_format({"bold": True, "bg_color": colour}) for colour in colours]
        as_text = workbook.add_format({"num_format": "@"})  # or a typed 01 would become 1
        for place, heading in enumerate(headings):
            _put(sheet, 0, place, heading, styles[(place >= inputs) + (place >= first_step)])
            is_category = place < inputs and model.columns[model.used_columns[place]].kind == "category"
            sheet.set_column(
                place, place, min(max(len(heading) + 2, 10), 40), as_text if is_category else None
            )
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(rows, start=1):
            for place, cell in enumerate(cells):
                _put(sheet, row, place, cell)
            for place, formula in enumerate(formulas, start=inputs):
                # With no stored result, every spreadsheet program calculates on opening.
                sheet.write_formula(row, place, "=" + formula.replace(_ROW, str(row + 1)), None, "")
        for row, text in enumerate(texts):
            _put(names, row, 0, text)
    with atomic_path(path) as temporary:
        temporary.write_bytes(contents.getvalue())
