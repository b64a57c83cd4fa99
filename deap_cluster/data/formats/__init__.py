"""Finds the table in a file of any format. A format's library is imported only when a file needs it."""

import csv
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..sheets import Sheet, fold
from .arff import read_arff
from .delimited import read_delimited
from .layout import Search
from .stored import read_json, read_parquet, read_spss, read_stata
from .unpacking import as_utf8, encoding_of, text_of, unpacked

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
BINARY = {".dta": read_stata, ".sav": read_spss, ".zsav": read_spss, **dict.fromkeys(PARQUET, read_parquet)}


@dataclass(frozen=True)
class Source:
    """A table's file, or "-" for standard input, and what the user says about it. `decimal` is "." or ","."""

    path: str | Path
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool = True


def read_sheet(source: Source, expected: Collection[str], as_text: Collection[str] = ()) -> Sheet:
    """Read the table whose header has the `expected` names. Cells in `as_text` columns stay as written."""
    search = Search({fold(name) for name in expected}, source.header)
    try:
        sheet = _read(source, search, as_text)
    except (ValueError, LookupError, csv.Error) as error:
        raise ValueError(f"cannot read {source.path}: {error}") from error
    if not len(sheet.cells):
        raise ValueError(f"{source.path} has a header but no rows")
    sheet.decimal = source.decimal
    sheet.has_decimal_comma |= source.decimal == ","
    return sheet


def _read(source: Source, search: Search, as_text: Collection[str]) -> Sheet:
    path = Path(source.path)
    if path.is_dir():
        return read_parquet(path)
    data, suffix = unpacked(sys.stdin.buffer.read() if str(source.path) == "-" else path.read_bytes(), path)
    if not data or data.isspace():
        raise ValueError("it is empty")
    if suffix in WORKBOOKS:
        from .workbooks import read_workbook

        return read_workbook(data, search, source.sheet)
    if source.sheet is not None:
        raise ValueError(f"it is not a workbook, so it has no sheet {source.sheet!r}")
    if suffix in BINARY:
        return BINARY[suffix](data)
    data = as_utf8(data, encoding := source.encoding or encoding_of(data))
    if suffix == ".arff":
        sheet = read_arff(text_of(data))
    elif suffix in JSON:
        sheet = read_json(data.decode())
    else:
        sheet = read_delimited(data, search, as_text, source.decimal)
    if not source.encoding and not encoding.startswith("utf"):
        sheet.note(f"Read the text as {encoding}; if letters look wrong, give --encoding.")
    return sheet
