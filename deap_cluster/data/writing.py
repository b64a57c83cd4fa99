"""Writes a table so that a spreadsheet shows its text as text and runs none of it."""

import csv
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import xlsxwriter

from ..files import atomic_path
from .cells import readings
from .sheets import NEEDS_PARQUET, PARQUET, PLAIN_NUMBER, WORKBOOKS, Sheet

EXCEL_SHAPE = (1_048_575, 16_384)
EXCEL_TEXT = 32_767
_FORMULA = re.compile(r"\s*[-+=@].*[\w(]", re.DOTALL)
_SIGNED_TEXT = re.compile(r"\0\s*+[-+=@](?!(?<=-)[0-9]++[.,]?+[0-9]*+(?:[eE][-+]?[0-9]++)?\0)")
_BLOCK_ROWS = 10_000


def output_format(path: str | Path | None) -> str:
    """The format that a path's suffix names: csv, tsv, xlsx or parquet."""
    suffix = Path(path or "").suffix.lower()
    if suffix in (".tsv", ".xlsx"):
        return suffix[1:]
    if suffix in (*WORKBOOKS, ".arff", ".json", ".gz", ".zip"):
        raise ValueError(f"cannot write {suffix} files; use .csv, .tsv, .xlsx or .parquet")
    return "parquet" if suffix in PARQUET else "csv"


def write_table(sheet: Sheet, added: pd.DataFrame, path: str | Path | None) -> None:
    """Write the sheet's columns and then the `added` ones, to a file or as CSV to standard output."""
    frame, form = pd.concat([sheet.cells, added], axis=1), output_format(path)

    def write_text(file: TextIO) -> None:
        writer = csv.writer(file, delimiter="\t" if form == "tsv" else ",", lineterminator="\n")
        writer.writerow(map(_escape, frame.columns))
        if form == "tsv" or sheet.lines is None:
            writer.writerows(_rows(frame))
            return
        # Copying a line is several times quicker than taking it apart and putting it together.
        for line, cells in zip(sheet.lines, _rows(added), strict=True):
            file.write(line + ",")
            writer.writerow(cells)

    if path is None:
        write_text(sys.stdout)
        return
    with atomic_path(path) as temporary:
        if form == "xlsx":
            _write_workbook(frame, temporary)
        elif form == "parquet":
            _write_parquet(frame, temporary)
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                write_text(file)


def _rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(frame), _BLOCK_ROWS):
        block = frame.iloc[start : start + _BLOCK_ROWS]
        yield from zip(*(_texts(values) for _, values in block.items()), strict=True)


def _texts(values: pd.Series) -> list[Any]:
    """A column's cells for the CSV writer."""
    if values.dtype.kind in "mM" or values.dtype == np.float32:  # as objects, these gain a midnight or digits
        values = values.astype("string")
    cells = values.astype(object).to_numpy(na_value="").tolist()
    if values.dtype.kind != "O":
        return cells
    # One search of the whole column is many times quicker than one for each cell.
    joined = "\0".join(map(str, ["", *cells, ""]))
    is_harmless = joined.count("\0") == len(cells) + 1 and not _SIGNED_TEXT.search(joined)
    return cells if is_harmless else list(map(_escape, cells))


def _escape(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not readings(cell) else cell


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    frame = frame.infer_objects()
    mixed = [name for name, values in frame.items() if pd.api.types.infer_dtype(values).startswith("mixed")]
    try:
        frame.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)
    except ImportError as error:
        raise ImportError(NEEDS_PARQUET) from error


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    if frame.shape[0] > EXCEL_SHAPE[0] or frame.shape[1] > EXCEL_SHAPE[1]:
        raise ValueError("the table is too large for a worksheet; write a .csv file")
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd", "remove_timezone": True}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet("predictions")
        for place, name in enumerate(frame.columns):
            sheet.write_string(0, place, name)
        for row, cells in enumerate(frame.astype(object).where(frame.notna(), None).to_numpy(), 1):
            for place, cell in enumerate(cells):
                if cell is None:
                    continue
                if not isinstance(cell, str) and pd.api.types.is_scalar(cell) and not _is_odd(cell):
                    sheet.write(row, place, cell)
                elif len(text := str(cell)) > EXCEL_TEXT:
                    raise ValueError(f"a cell in row {row} is too long for a worksheet; write a .csv file")
                elif len(text) <= 15 and PLAIN_NUMBER.fullmatch(text) and "e" not in text.lower():
                    sheet.write_number(row, place, float(text))
                else:
                    sheet.write_string(row, place, text)


def _is_odd(cell: Any) -> bool:
    """Whether a worksheet would refuse or round this value."""
    return isinstance(cell, bytes) or (isinstance(cell, int | float) and abs(cell) >= 1e15)
