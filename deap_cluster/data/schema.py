"""Turns a user's rows into a cell matrix: float64, NaN for missing, a category's number for text.

The rules for one cell, which the executable exports repeat, never depend on other rows:

1. None, NaN, pandas' NA and the empty text are missing.
2. In a "number" column a cell is `float(cell)`, so True is 1 and "3" is 3. A word or infinity is an error.
3. In a "category" column a cell is the position of `category_text(cell)` in `Column.categories`, or -1 if
   it is not there. Text is compared exactly; a whole number has no decimals, so 3, 3.0 and "3" are equal.
"""

import datetime
import math
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from .column import Column as Column
from .column import category_text as category_text
from .column import loosest_match
from .frames import TypedTable, as_table, values_at

LIMIT = 1e100  # on cells and on each step's result; the product of two such values is still finite
MAX_COLUMNS = 100_000
MAX_CLASSES = 200
FEW_VALUES = 10  # this many different values can always be categories
_FEW_ROWS = 500  # up to here, reading each cell is quicker than finding the different ones

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|key|index|idx)$|^id[\W_]|^unnamed"
    r"|(\b(no|nr)\.|#)$|(account|claim|customer|invoice|loan|order|patient|phone|policy|ticket)"
    r"[\W_]*(no|nr|num|number)$"
    r"|^(row|record|case|sample|serial)?[\W_]*(no|nr|num|number)?\.?$)|[a-z](Id|ID)$"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[+-]\d\d:?\d\d)?"
_DATE = re.compile(
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T]{_TIME})?|{_TIME}",
    re.IGNORECASE,
)
_NUMBER_TYPES = (float, str, int, np.bool_, Number)
_MOMENTS = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64, pd.Period)


def learn_columns(X: Any) -> tuple[tuple[Column, ...], np.ndarray]:
    """Decide how to read each column of a training table, and return the columns and all cells.

    The cells of a float64 array are that array, so they must not be written to.
    """
    if isinstance(X, TypedTable):
        return X.columns, X.cells
    table = as_table(X)
    if table.shape[1] > MAX_COLUMNS:
        raise ValueError(f"the table has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}")
    named = not isinstance(table, np.ndarray)
    names = [str(name) for name in table.columns] if named else _default_names(table.shape[1])
    _refuse_repeats(names)
    if isinstance(table, pd.DataFrame) and all(dtype.kind == "f" for dtype in set(table.dtypes)):
        table = table.to_numpy(np.float64, na_value=np.nan)
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        columns, cells = [Column(name) for name in names], np.asarray(table, np.float64)
    else:
        columns, cells = [], np.empty(table.shape, order="F")
        for place, name in enumerate(names):
            values = values_at(table, place)
            columns.append(_learn_column(name, values, may_be_id=named and len(names) > 1))
            cells[:, place] = _read_column(columns[-1], values)

    if not -LIMIT <= cells.min() <= cells.max() <= LIMIT:  # also when a cell is missing
        _refuse_infinity(cells, columns, range(len(columns)))
        for place, largest in enumerate(np.fmax(np.fmax.reduce(cells), -np.fmin.reduce(cells))):
            if largest > LIMIT:
                raise ValueError(
                    f"column {names[place]!r} holds a value of size {largest:g}, too large to train on; "
                    f"the limit is {LIMIT:g}"
                )
            if np.isnan(largest) and columns[place].kind != "ignored":
                columns[place] = Column(names[place], "ignored", reason="empty")
    return tuple(columns), cells


def read_cells(X: Any, columns: Sequence[Column], used: Sequence[int]) -> np.ndarray:
    """The cells of the `used` columns, shaped (rows, used). An unseen category is -1.

    Frames and mappings are matched by name, and need only the used columns. Arrays need them all.
    """
    table = as_table(X.to_frame() if isinstance(X, TypedTable) else X)
    places = _places_in(table, columns, used)
    if (
        isinstance(table, np.ndarray)
        and table.dtype.kind in "biuf"
        and all(columns[i].kind == "number" for i in used)
    ):
        everything = len(places) == len(columns) and places == list(range(len(columns)))
        cells = np.asarray(table if everything else table[:, places], np.float64)
    elif isinstance(table, np.ndarray) and len(table) <= _FEW_ROWS and table.dtype.kind in "biufOU":
        picked = table[:, places].T.tolist()
        read = [_read_each(columns[i], values) for i, values in zip(used, picked, strict=True)]
        cells = np.array(read, np.float64).reshape(len(used), len(table)).T
    else:
        cells = np.empty((len(table), len(used)), order="F")
        for position, (i, place) in enumerate(zip(used, places, strict=True)):
            cells[:, position] = _read_column(columns[i], values_at(table, place))
    _refuse_infinity(cells, columns, used)
    return cells


def _default_names(count: int) -> list[str]:
    return [f"x{i}" for i in range(count)]


def _refuse_repeats(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"duplicate column name {Counter(names).most_common(1)[0][0]!r}; rename one of them")


def _places_in(table: Any, columns: Sequence[Column], used: Sequence[int]) -> list[int]:
    if not isinstance(table, np.ndarray):
        names = [str(name) for name in table.columns]
        wanted = {columns[i].name for i in used}
        _refuse_repeats([name for name in names if name in wanted])
        place = {name: position for position, name in enumerate(names)}
        absent = [columns[i].name for i in used if columns[i].name not in place]
        if not absent:
            return [place[columns[i].name] for i in used]
        # A model that was trained without names can only go by position.
        trained = [column.name for column in columns]
        if trained != _default_names(len(columns)) or not place.keys().isdisjoint(trained):
            raise ValueError(f"the table lacks columns that the formula uses: {', '.join(map(repr, absent))}")
    if table.shape[1] != len(columns):
        raise ValueError(
            f"X has {table.shape[1]} features, but Model is expecting {len(columns)} features as input"
        )
    return list(used)


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "biuf"


def _distinct(name: str, values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the different cells, -1 where it is missing, and those cells."""
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r}")
    try:
        codes, cells = pd.factorize(values.where(values != "") if values.dtype.kind in "OU" else values)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise TypeError(f"column {name!r}: each argument must be a string or a number ({error})") from None
    return codes, cells.tolist()


def _as_number(cell: Any) -> float | None:
    if not isinstance(cell, _NUMBER_TYPES) or (isinstance(cell, str) and "_" in cell):
        return None
    try:
        return float(cell)  # type: ignore[arg-type]
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        return None


def _learn_column(name: str, values: pd.Series, may_be_id: bool) -> Column:
    if _is_numeric(values):
        if may_be_id and values.dtype.kind in "iu" and _is_identifier(name, values.dropna().to_numpy()):
            return Column(name, "ignored", reason="a row number or identifier")
        return Column(name)
    if values.dtype.kind in "mM":
        return Column(name, "ignored", reason="dates or times")
    codes, cells = _distinct(name, values)
    counts = np.bincount(codes[codes >= 0], minlength=len(cells))
    if not cells:
        return Column(name, "ignored", reason="empty")

    if not isinstance(values.dtype, pd.CategoricalDtype):
        numbers = np.array([_as_number(cell) is not None for cell in cells])
        is_code = are_codes(cells, counts)
        if numbers.all() and not is_code:
            return _learn_column(
                name, pd.to_numeric(pd.Series(cells).map(_typed))[codes[codes >= 0]], may_be_id
            )
        if not is_code and mostly_numbers(numbers, counts):
            raise ValueError(
                f"column {name!r} holds numbers, but also {cells[int(numbers.argmin())]!r}; replace it with "
                "a number or NaN, or give the column the category dtype"
            )
        sample = cells[:200]
        if sum(isinstance(c, _MOMENTS) or bool(_DATE.fullmatch(str(c))) for c in sample) >= 0.8 * len(sample):
            return Column(name, "ignored", reason="dates or times")

    if len(cells) > max(FEW_VALUES, counts.sum() / 2):
        return Column(name, "ignored", reason="identifiers or free text")
    rows: Counter[str] = Counter()
    for cell, count in zip(cells, counts.tolist(), strict=True):
        rows[category_text(cell)] += count
    frequent = sorted(rows, key=lambda text: (-rows[text], text))
    return Column(name, "category", tuple(sorted(frequent)), match=loosest_match(frequent))


def _typed(cell: Any) -> float:
    """A number cell as an int if it is written as one, since only those can be identifiers."""
    written_whole = isinstance(cell, int | np.integer) or (isinstance(cell, str) and cell.isdecimal())
    number = _as_number(cell) or 0.0
    return int(number) if written_whole and abs(number) < 2**63 else number


def mostly_numbers(is_number: np.ndarray, counts: np.ndarray) -> bool:
    """Whether different cells, which fill `counts` rows each, are measurements with some stray words."""
    numbers, share = is_number.sum(), counts[is_number].sum() / counts.sum()
    if share >= 0.95 or (numbers > 3 and counts[~is_number].sum() == 1):
        return True
    return bool(numbers > FEW_VALUES and share >= 0.5 and numbers > 2 * (~is_number).sum())


def are_codes(cells: Sequence[Any], counts: np.ndarray) -> bool:
    """Whether leading zeros, as in 01 or 02134, are too common to be a slip."""
    padded = [
        isinstance(cell, str) and len(cell) > 1 and cell[0] == "0" and cell.isdecimal() for cell in cells
    ]
    return bool(counts[padded].sum() >= (1 if len(cells) <= FEW_VALUES else max(2, 0.03 * counts.sum())))


def _is_identifier(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers only tell rows apart."""
    count = len(values)
    if count <= FEW_VALUES or (span := float(values.max()) - float(values.min()) + 1) < 0.9 * count:
        return False
    different = len(pd.unique(values))
    if _ID_NAME.search(name):
        return different >= 0.9 * count
    # Measurements spread over this span would repeat, but for a chance of exp(-pairs / span).
    too_dense = span == count or count * (count - 1) / 2 > 9 * span
    return different == count and (too_dense or bool((values[1:] > values[:-1]).all()))


def _read_column(column: Column, values: pd.Series) -> np.ndarray:
    if column.kind == "ignored":
        return np.full(len(values), np.nan)
    if column.kind == "number" and _is_numeric(values):
        return values.to_numpy(np.float64, na_value=np.nan)
    codes, cells = _distinct(column.name, values)
    return np.array([*_read_each(column, cells), np.nan], np.float64)[codes]


def _read_each(column: Column, cells: Sequence[Any]) -> list[float]:
    read: list[float] = []
    for cell in cells:
        if _is_missing(column, cell):
            read.append(math.nan)
        elif column.kind != "number":
            read.append(column.read([cell])[0] if column.kind == "category" else column.read([cell])[0] * 0)
        elif (number := _as_number(cell)) is not None:
            read.append(number)
        else:
            raise ValueError(f"column {column.name!r} must hold numbers, but holds {cell!r}")
    return read


def _is_missing(column: Column, cell: Any) -> bool:
    if isinstance(cell, (float, str, int)):
        return cell != cell or cell == ""
    if not isinstance(cell, Hashable):
        raise TypeError(f"column {column.name!r}: each argument must be a string or a number, got {cell!r}")
    return bool(pd.isna(cell))


def _refuse_infinity(cells: np.ndarray, columns: Sequence[Column], used: Sequence[int]) -> None:
    if np.count_nonzero(infinite := np.isinf(cells)):
        name = columns[used[int(infinite.any(axis=0).argmax())]].name
        raise ValueError(f"column {name!r} holds an infinite value (inf); replace it with a number or NaN")
