"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..sheets import Sheet, fold, listing
from .layout import HEAD_ROWS, Search, tidy

_FORMULA = re.compile(rb"<c ([^<>]*)><f\b(?:[^<>]*/>|[^<>]*>[^<]*</f>)(?:<v>([^<]+)</v>)?")


def read_workbook(data: bytes, search: Search, name: str | None) -> Sheet:
    """The sheet with this `name`, or else the one whose header has most of the wanted names."""

    def attempt(name: str) -> tuple[tuple[int, bool], str, Any]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return (search.best_row(sheet.to_python(nrows=HEAD_ROWS))[0], sheet.width > 1), name, sheet

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if name is None:
            names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        elif not (names := [each.name for each in sheets if fold(each.name) == fold(name)]):
            raise ValueError(f"no sheet is named {name!r}; the sheets are {listing(book.sheet_names, 60)}")
        _, name, sheet = max(map(attempt, names), key=lambda tried: tried[0])
        rows = sheet.to_python()
    except CalamineError as error:
        raise ValueError(str(error)) from error
    if not rows:
        raise ValueError(f"the sheet {name!r} is empty")
    header, start = search.names_and_start(rows[:HEAD_ROWS])
    if cell := _uncalculated_cell(data, name, sheet.start[0] + start):
        raise ValueError(
            f"cell {cell} of the sheet {name!r} holds a formula with no stored result; "
            "open the workbook in a spreadsheet program, recalculate it and save it"
        )
    # A worksheet stores every number as a float, but the 12 that it shows must not come back as 12.0.
    cells = [
        [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell
            for cell in row
        ]
        for row in rows[start:]
    ]
    body = pd.DataFrame(cells, columns=range(len(header)), dtype=object)
    body.index += sheet.start[0] + start + 1
    table = tidy(header, body.where(body != ""))
    if len(names) > 1:
        table.note(f"Read the sheet {name!r}; the workbook has {listing(names)} (see --sheet).")
    return table


def _uncalculated_cell(data: bytes, name: str, rows_above: int) -> str | None:
    """A formula's cell that was never calculated, which the library would read as empty or 0."""
    if not zipfile.is_zipfile(file := io.BytesIO(data)):
        return None
    if "xl/workbook.xml" not in (parts := (archive := zipfile.ZipFile(file)).namelist()):
        return None
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{p}")) for p in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    keys = [
        v
        for s in book.iterfind(".//{*}sheet")
        if s.get("name") == name
        for k, v in s.items()
        if k.endswith("}id")
    ]
    targets = tuple(link.attrib["Target"].lstrip("/") for link in links if link.get("Id") in keys)
    xml = b"".join(archive.read(part) for part in parts if part.endswith(targets))
    results = {
        place[1].decode(): result or (b"text" if b't="str"' in attributes else b"")
        for attributes, result in (_FORMULA.findall(xml) if b"<f" in xml else ())
        if (place := re.search(rb'\br="([A-Z]+([0-9]+))"', attributes)) and int(place[2]) > rows_above
    }
    # Some writers store 0 for every formula, and ask for a calculation when the workbook is opened.
    is_stale = set(results.values()) == {b"0"} and book.find("{*}calcPr[@fullCalcOnLoad]") is not None
    return next((place for place, result in results.items() if is_stale or not result), None)
