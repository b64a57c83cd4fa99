"""What rows come in: arrays, sparse matrices, lists, mappings, and pandas, Polars and Arrow tables."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .column import UNSEEN, Column

MAX_SPARSE_CELLS = 200_000_000  # 1.6 GB as floats


@dataclass(frozen=True, eq=False)
class TypedTable:
    """Rows that are read already. Estimators and models take them as `X`, and do not type them again.

    `cells` is shaped (rows, columns): a number, a category's position, -1 if it is unseen, or NaN if missing.
    """

    columns: tuple[Column, ...]
    cells: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Any) -> "TypedTable":
        return TypedTable(self.columns, self.cells[rows])

    def read(self, place: int, column: Column) -> np.ndarray:
        """The cells at `place`, for a model whose `column` may list other categories."""
        own, cells = self.columns[place], self.cells[:, place]
        if own.kind != column.kind:
            raise ValueError(f"column {own.name!r} was read as {own.kind}, but the model needs {column.kind}")
        if own.categories == column.categories:
            return cells
        return np.r_[column.read(own.categories), np.nan, UNSEEN][np.nan_to_num(cells, nan=-2).astype(int)]

    def to_frame(self) -> pd.DataFrame:
        """The columns that are not ignored, as floats and categoricals. An unseen value is "(unseen)"."""
        read = {}
        for column, cells in zip(self.columns, self.cells.T, strict=True):
            if column.kind == "category":
                names = np.array([*column.categories, None, "(unseen)"], object)
                cells = pd.Categorical(names[np.nan_to_num(cells, nan=-2).astype(int)])
            if column.kind != "ignored":
                read[column.name] = cells
        return pd.DataFrame(read, pd.RangeIndex(len(self)))


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")  # SciPy's own test would be slow to import


def as_table(X: Any) -> Any:
    """A `TypedTable`, a pandas frame, a Polars frame or a two-dimensional array, with rows and columns."""
    if is_sparse(X):
        if (count := math.prod(X.shape)) > MAX_SPARSE_CELLS:
            raise ValueError(
                f"the sparse matrix has {count:,} cells with its zeros; the limit is {MAX_SPARSE_CELLS:,}. "
                "Pass fewer rows or columns, or categories in place of their one-hot columns"
            )
        X = X.toarray()
    elif isinstance(X, Mapping):
        X = _frame_of(X)
    elif isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        X = pd.DataFrame(list(X))
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64 if X.dtype.kind in "biuf" else object), np.nan)
    elif hasattr(X, "column_names") and hasattr(X, "to_pandas"):
        X = from_arrow(X)
    if isinstance(X, TypedTable):
        return X
    if not isinstance(X, pd.DataFrame) and not hasattr(X, "get_column"):
        array = np.asarray(X)
        if array.dtype.kind in "SU":  # NumPy would spell the numbers and NaNs among a list's texts
            array = array.astype(str) if isinstance(X, np.ndarray) else np.array(X, object)
        if (X := array.reshape(0, 1) if array.shape == (0,) else array).ndim != 2:
            raise ValueError(
                f"expected a 2D array of rows and columns, got shape {X.shape}. Reshape your data: "
                "X.reshape(1, -1) for a single row, or X.reshape(-1, 1) for a single column"
            )
    if 0 in X.shape:
        what = "rows: 0 sample(s)" if X.shape[1] else "columns: 0 feature(s)"
        raise ValueError(f"the table has no {what} (shape={X.shape}) while a minimum of 1 is required.")
    return X


def _frame_of(mapping: Mapping[Any, Any]) -> pd.DataFrame:
    """Columns side by side, by position. Single values make one row."""
    series = {
        name: pd.Series([values] if pd.api.types.is_scalar(values) else values).reset_index(drop=True)
        for name, values in mapping.items()
    }
    if len(lengths := {len(values): name for name, values in series.items()}) > 1:
        found = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise ValueError(f"the columns differ in length: {found}")
    return pd.DataFrame(series)


def rows_of(X: Any, rows: np.ndarray) -> Any:
    """The rows at these positions, in a container that `as_table` reads as it reads `X`."""
    table = as_table(X)
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def from_arrow(table: Any) -> pd.DataFrame:
    """An Arrow table as a frame, in which whole numbers stay whole beside a null."""
    whole = {kind: pd.ArrowDtype(kind) for kind in table.schema.types if re.match("u?int", str(kind))}
    return table.to_pandas(types_mapper=whole.get)


def values_at(table: Any, place: int) -> pd.Series | np.ndarray:
    if not hasattr(table, "get_column"):
        return table[:, place] if isinstance(table, np.ndarray) else table.iloc[:, place]
    series = table.to_series(place)
    if series.dtype.is_integer() and series.has_nulls():
        return pd.Series(pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy()))
    if str(series.dtype).startswith("Enum"):
        return pd.Series(pd.Categorical(series.to_numpy(), series.dtype.categories.to_list(), ordered=True))
    return pd.Series(series.to_numpy(), dtype="category" if str(series.dtype).startswith("Cat") else None)
