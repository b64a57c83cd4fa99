"""Writes a table so that a spreadsheet shows its text as text and runs none of it."""

import re
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from ..files import atomic_path
from .cells import readings
from .sheets import NEEDS_PARQUET, PARQUET, PLAIN_NUMBER, WORKBOOKS

EXCEL_SHAPE = (1_048_575, 16_384)
EXCEL_TEXT = 32_767
_FORMULA = re.compile(r"\s*[-+=@].*[\w(]", re.DOTALL)


def write_table(frame: pd.DataFrame, path: str | Path | None) -> None:
    """Write in the format that the suffix names, or as CSV to standard output."""
    if path is None:
        _escaped(frame).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    suffix = Path(path).suffix.lower()
    if suffix in (*WORKBOOKS, ".arff") and suffix != ".xlsx":
        raise ValueError(f"cannot write {suffix} files; use .csv, .tsv, .xlsx or .parquet")
    with atomic_path(path) as temporary:
        if suffix == ".xlsx":
            _write_workbook(frame, temporary)
        elif suffix in PARQUET:
            _write_parquet(frame, temporary)
        else:
            _escaped(frame).to_csv(temporary, sep="\t" if suffix == ".tsv" else ",", index=False)


def _escape(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _is_number(cell) else cell


def _is_number(text: str) -> bool:
    return bool(PLAIN_NUMBER.fullmatch(text.replace(",", ".")) or readings(text))


def _escaped(frame: pd.DataFrame) -> pd.DataFrame:
    columns = [
        pd.Series([_escape(cell) for cell in values.to_numpy(object)], values.index, object)
        if values.dtype.kind in "OU"
        else values
        for _, values in frame.items()
    ]
    return pd.concat(columns, axis=1).set_axis([_escape(name) for name in frame.columns], axis=1)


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
