"""Turns a table into columns and a matrix of cells: a number, a category's position, or NaN if missing."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .cells import ENOUGH_CELLS, Cells, plain_cells
from .column import Column as Column
from .frames import TypedTable, as_table, is_sparse, values_at
from .kinds import FEW_VALUES as FEW_VALUES
from .kinds import column_of, missing_words
from .sheets import MAX_COLUMNS

LIMIT = 1e100  # on cells and on each step's result; the product of two such values is still finite
MAX_CLASSES = 200


def learn_columns(X: Any) -> tuple[tuple[Column, ...], np.ndarray]:
    """Decide how to read each column of a training table, and return the columns and all cells.

    The cells of a float64 array or a `TypedTable` are its own, so they must not be written to.
    """
    if isinstance(table := as_table(X), TypedTable):
        return table.columns, table.cells
    if table.shape[1] > MAX_COLUMNS:
        raise ValueError(f"the table has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}")
    _refuse_repeats(names := _names_of(table) or _default_names(table.shape[1]))
    if isinstance(table, pd.DataFrame) and all(dtype.kind == "f" for dtype in set(table.dtypes)):
        table = table.to_numpy(np.float64, na_value=np.nan)
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return _checked(list(map(Column, names)), np.asarray(table, np.float64))
    inputs = [Cells(name, values_at(table, place)) for place, name in enumerate(names)]
    return typed(inputs, {}, missing_words(inputs), len(names) > 1 and not isinstance(table, np.ndarray))


def typed(
    inputs: Sequence[Cells], settled: Mapping[str, Column], missing: Collection[str], by_name: bool
) -> tuple[tuple[Column, ...], np.ndarray]:
    """The columns and cells of a frame's or a file's `inputs`. Those that are `settled` are not judged."""
    columns = [settled.get(each.name) or column_of(each, missing, by_name) for each in inputs]
    cells = np.empty((len(inputs[0].values), len(inputs)), order="F")
    for place, (each, column) in enumerate(zip(inputs, columns, strict=True)):
        cells[:, place] = each.read(column)
    return _checked(columns, cells)


def _checked(columns: list[Column], cells: np.ndarray) -> tuple[tuple[Column, ...], np.ndarray]:
    if not -LIMIT <= cells.min() <= cells.max() <= LIMIT:  # also when a cell is missing
        for place, largest in enumerate(np.fmax(np.fmax.reduce(cells), -np.fmin.reduce(cells))):
            name = columns[place].name
            if largest > LIMIT:
                what = "an infinite value (inf)" if np.isinf(largest) else f"a value of size {largest:g}"
                raise ValueError(
                    f"column {name!r} holds {what}, too large to train on; the limit is {LIMIT:g}"
                )
            if np.isnan(largest) and columns[place].kind != "ignored":
                columns[place] = Column(name, "ignored", reason="empty")
    return tuple(columns), cells


def read_cells(X: Any, columns: Sequence[Column], used: Sequence[int]) -> np.ndarray:
    """The cells of the `used` columns, shaped (rows, used). An unseen category is -1.

    Frames and mappings are matched by name, and need only the used columns. Arrays need them all.
    """
    table = X if is_sparse(X) else as_table(X)
    places, wanted = _places_in(table, columns, used), [columns[i] for i in used]
    if is_sparse(table):
        table, places = as_table(table.tocsr()[:, places or [0]]), list(range(len(places)))
    if (
        isinstance(table, np.ndarray)
        and table.dtype.kind in "biuf"
        and all(c.kind == "number" for c in wanted)
    ):
        cells = np.asarray(table if places == list(range(table.shape[1])) else table[:, places], np.float64)
        if not np.isinf(cells).any():
            return cells
    cells = np.empty((len(table), len(used)), order="F")
    few = _few_rows(table)
    for position, (column, place) in enumerate(zip(wanted, places, strict=True)):
        if few and (plain := plain_cells(column, few[place])) is not None:
            cells[:, position] = plain
        elif isinstance(table, TypedTable):
            cells[:, position] = table.read(place, column)
        else:
            cells[:, position] = Cells(column.name, values_at(table, place)).matched(column)
    return cells


def _few_rows(table: Any) -> list[list[Any]]:
    """The columns of a short table as lists. Scoring one row at a time cannot wait for pandas."""
    if len(table) >= ENOUGH_CELLS or not isinstance(table, np.ndarray | pd.DataFrame):
        return []
    array = table if isinstance(table, np.ndarray) else table.to_numpy(object)
    return [] if array.dtype.kind in "mM" else array.T.tolist()


def _names_of(table: Any) -> list[str]:
    if isinstance(table, TypedTable):
        return [column.name for column in table.columns]
    return [str(name) for name in getattr(table, "columns", ())]


def _default_names(count: int) -> list[str]:
    return [f"x{i}" for i in range(count)]


def _refuse_repeats(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"duplicate column name {Counter(names).most_common(1)[0][0]!r}; rename one of them")


def _places_in(table: Any, columns: Sequence[Column], used: Sequence[int]) -> list[int]:
    if hasattr(table, "columns"):
        names, wanted = _names_of(table), {columns[i].name for i in used}
        _refuse_repeats([name for name in names if name in wanted])
        place = {name: position for position, name in enumerate(names)}
        if not (absent := [columns[i].name for i in used if columns[i].name not in place]):
            return [place[columns[i].name] for i in used]
        # A model that was trained without names can only go by position.
        trained = [column.name for column in columns]
        if trained != _default_names(len(columns)) or not place.keys().isdisjoint(trained):
            raise ValueError(f"the table lacks columns that the formula uses: {', '.join(map(repr, absent))}")
    if (width := table.shape[1]) != len(columns):
        raise ValueError(f"X has {width} features, but Model is expecting {len(columns)} features as input")
    return list(used)
