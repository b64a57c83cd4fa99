"""Writes a table so that a spreadsheet shows its text as text and runs none of it."""

import csv
import datetime
import io
import math
import re
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from ..files import atomic_path
from .formats import BINARY, JSON, PARQUET, WORKBOOKS
from .formats.delimited import Delimited
from .formats.stored import arrow
from .formats.unpacking import OPENERS
from .parsing import is_number
from .sheets import Sheet

EXCEL_SHAPE = (1_048_575, 16_384)
EXCEL_TEXT = 32_767
_FORMULA = re.compile(r"\s*[-+=@].*[\w(]", re.DOTALL)
_SIGNED_TEXT = re.compile(r"\0\s*+[-+=@](?!(?<=-)[0-9]++[.,]?+[0-9]*+(?:[eE][-+]?[0-9]++)?\0)")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_BLOCK_ROWS = 10_000
_MOMENTS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def output_format(path: str | Path | None) -> str:
    """The format that a path's suffix names: csv, tsv, xlsx or parquet."""
    suffix = Path(path or "").suffix.lower()
    if suffix in (".tsv", ".xlsx"):
        return suffix[1:]
    if suffix in PARQUET:
        return "parquet"
    if suffix in (*WORKBOOKS, *BINARY, *JSON, *OPENERS, ".arff"):
        raise ValueError(f"cannot write {suffix} files; use .csv, .tsv, .xlsx or .parquet")
    return "csv"


def write_table(sheet: Sheet, added: pd.DataFrame, path: str | Path | None) -> None:
    """Write the sheet's columns and then the `added` ones, to a file or as CSV to standard output."""
    form, cells, lines = output_format(path), sheet.cells, None
    if isinstance(sheet.original, Delimited):
        lines = sheet.original.copyable_lines(cells) if form == "csv" else None
        cells = (
            cells if lines else sheet.original.as_written().loc[cells.index].set_axis(cells.columns, axis=1)
        )
    frame = pd.concat([cells, added], axis=1)

    def write_text(file: TextIO) -> None:
        writer = csv.writer(file, delimiter="\t" if form == "tsv" else ",", lineterminator="\n")
        writer.writerow(map(_escape, frame.columns))
        if lines is None:
            writer.writerows(_rows(frame))
            return
        # Copying a line is several times quicker than taking it apart and putting it together.
        for line, row in zip(lines, _rows(added), strict=True):
            file.write(line + ",")
            writer.writerow(row)

    if path is None:
        write_text(sys.stdout)
        return
    with atomic_path(path) as temporary:
        if form == "xlsx":
            _write_workbook(frame, temporary)
        elif form == "parquet":
            _write_parquet(frame, sheet, temporary)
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
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not is_number(cell) else cell


def _write_parquet(frame: pd.DataFrame, sheet: Sheet, path: Path) -> None:
    pyarrow = arrow()
    if isinstance(table := sheet.original, pyarrow.Table):
        table = table.take(sheet.cells.index.to_numpy() - 1)
        for name, values in frame.iloc[:, sheet.cells.shape[1] :].items():
            table = table.append_column(name, pyarrow.array(values))
    else:
        kinds = {
            name: pd.api.types.infer_dtype(values) for name, values in frame.items() if values.dtype == object
        }
        types = {name: "string" for name, kind in kinds.items() if kind in ("mixed", "mixed-integer")}
        for name in (name for name, kind in kinds.items() if kind == "integer"):
            types[name] = "Int64" if frame[name].dropna().abs().max() < 2**63 else "string"
        table = pyarrow.Table.from_pandas(frame.astype(types), preserve_index=False)
    pyarrow.parquet.write_table(table, path)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    if frame.shape[0] > EXCEL_SHAPE[0] or frame.shape[1] > EXCEL_SHAPE[1]:
        raise ValueError("the table is too large for a worksheet; write a .csv file")
    # The library keeps rows in temporary files, which it leaves behind if the disk is full.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        book = xlsxwriter.Workbook(packed := io.BytesIO(), {"constant_memory": True, "tmpdir": folder})
        sheet = book.add_worksheet("predictions")
        formats = {kind: book.add_format({"num_format": shown}) for kind, shown in _MOMENTS.items()}
        columns = [map(_stored, _objects(values)) for _, values in frame.items()]
        for row, cells in enumerate(chain([frame.columns], zip(*columns, strict=True))):
            for place, cell in enumerate(cells):
                if not isinstance(cell, str):
                    sheet.write(row, place, cell, formats.get(type(cell)))
                elif len(cell) <= EXCEL_TEXT:
                    sheet.write_string(row, place, cell)
                else:
                    raise ValueError(f"a cell in row {row} is too long for a worksheet; write a .csv file")
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    path.write_bytes(packed.getbuffer())


def _objects(values: pd.Series) -> np.ndarray:
    if values.dtype == np.float32:  # as Python's floats, these would gain digits
        values = values.astype("string").astype("Float64")
    return values.astype(object).to_numpy(na_value=None)


def _stored(cell: Any) -> Any:
    """A cell as a worksheet can hold it. What a worksheet would refuse, round or shift is text."""
    if cell is None or isinstance(cell, bool) or (isinstance(cell, float) and math.isfinite(cell)):
        return cell
    if isinstance(cell, datetime.timedelta) and cell >= datetime.timedelta():
        return datetime.timedelta(seconds=cell.total_seconds())
    is_plain = not getattr(cell, "tzinfo", None) and getattr(cell, "year", math.inf) > 1900
    if is_plain and isinstance(cell, datetime.datetime):
        day, time = cell.date(), cell.time()
        return day if time == datetime.time() else datetime.datetime.combine(day, time)
    if is_plain and isinstance(cell, datetime.date | datetime.time):
        return cell
    text = str(cell)
    return float(text) if len(text) <= 15 and _PLAIN_NUMBER.fullmatch(text) else text
