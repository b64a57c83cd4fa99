"""Formats that store each cell's type: Parquet, JSON, Stata and SPSS."""

import io
import json
import struct
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ..frames import from_arrow
from ..sheets import Sheet, clean
from .layout import check_width


def arrow() -> ModuleType:
    """pyarrow, with its Parquet module."""
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise ImportError("Parquet needs pyarrow; run: pip install 'deap-cluster[parquet]'") from error
    return pyarrow


def read_parquet(source: bytes | Path) -> Sheet:
    """A file's bytes, or a folder of files."""
    try:
        table = arrow().parquet.read_table(
            source if isinstance(source, Path) else arrow().BufferReader(source)
        )
    except (OSError, arrow().ArrowException) as error:
        raise ValueError(str(error)) from error
    if not table.num_columns:
        raise ValueError("it holds no Parquet table")
    frame = from_arrow(table)
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    sheet = _labelled(frame)
    sheet.original = table
    return sheet


def read_json(text: str) -> Sheet:
    """One object a line, or one array of objects."""
    lines = (
        [text]
        if text.lstrip().startswith("[")
        else text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    )
    records = []
    for number, line in enumerate(lines, 1):
        try:
            found = json.loads(line) if line.strip() else []
        except (json.JSONDecodeError, RecursionError) as error:
            where = number + getattr(error, "lineno", 1) - 1
            raise ValueError(
                f"line {where} is not JSON ({getattr(error, 'msg', 'nested too deep')})"
            ) from error
        records += found if isinstance(found, list) else [found]
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("it must hold one JSON object for each row")
    check_width(len(set().union(*records)))
    return numbered(pd.DataFrame(records, dtype=object))


def read_stata(data: bytes) -> Sheet:
    try:
        return _labelled(_with_whole(pd.read_stata(io.BytesIO(data), order_categoricals=False)))
    except (struct.error, StopIteration) as error:
        raise ValueError("it is not a whole Stata file") from error


def read_spss(data: bytes) -> Sheet:
    try:
        import pyreadstat
    except ImportError as error:
        raise ImportError("SPSS needs pyreadstat; run: pip install 'deap-cluster[spss]'") from error
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "table.sav")).write_bytes(data)
        try:
            return _labelled(_with_whole(pd.read_spss(path)))
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ValueError(str(error)) from error


def _with_whole(frame: pd.DataFrame) -> pd.DataFrame:
    """These formats give whole numbers as floats, but a 5 must not be written out as 5.0."""
    floats = frame.select_dtypes("float").fillna(0)
    is_whole = (floats == floats.round().clip(-(2**53), 2**53)).all()
    return frame.astype(dict.fromkeys(floats.columns[is_whole], "Int64"))


def _labelled(frame: pd.DataFrame) -> Sheet:
    """Categories that hold numbers, such as years, or ages beside "refused", are typed by their cells."""
    labelled = frame.select_dtypes("category").items()
    partly = [name for name, values in labelled if values.cat.categories.inferred_type != "string"]
    return numbered(frame.astype(dict.fromkeys(partly, object)))


def numbered(frame: pd.DataFrame) -> Sheet:
    """A frame as a sheet, with rows counted from 1, and lists and records as their JSON."""
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).rename(columns=clean)
    for place, (_, values) in enumerate(frame.items()):
        if values.dtype == object and pd.api.types.infer_dtype(values).startswith(("mixed", "unknown")):
            frame.isetitem(place, pd.Series(list(map(_flat, values)), frame.index, object))
    return Sheet(frame)


def _flat(cell: Any) -> Any:
    if not isinstance(cell, list | dict | np.ndarray):
        return cell
    return json.dumps(cell, ensure_ascii=False, default=lambda each: getattr(each, "tolist", each.__str__)())
