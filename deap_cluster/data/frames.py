"""The containers that rows come in: arrays, lists, mappings, and pandas, Polars and Arrow tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .column import Column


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

    def values(self, place: int) -> Any:
        """One column as floats, or as a pandas categorical in which all unseen values are "(unseen)"."""
        column, cells = self.columns[place], self.cells[:, place]
        if column.kind != "category":
            return cells
        names = np.array([*column.categories, None, "(unseen)"], object)
        return pd.Categorical(names[np.nan_to_num(cells, nan=-2).astype(np.int64)])

    def to_frame(self) -> pd.DataFrame:
        """The columns that are not ignored, as a pandas frame."""
        read = {c.name: self.values(place) for place, c in enumerate(self.columns) if c.kind != "ignored"}
        return pd.DataFrame(read, pd.RangeIndex(len(self)))


def as_table(X: Any) -> Any:
    """A pandas frame, a Polars frame or a two-dimensional array, with rows and columns."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return X
    if isinstance(X, TypedTable):
        return X
    if hasattr(X, "toarray"):
        raise TypeError("sparse input is not supported; pass dense data, such as X.toarray()")
    if isinstance(X, Mapping):
        X = _frame_of(X)
    elif isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        X = pd.DataFrame(list(X))
    elif hasattr(X, "column_names") and hasattr(X, "to_pandas"):  # an Arrow table
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame) or hasattr(X, "get_column"):
        shape = X.shape
    else:
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.float64 if X.dtype.kind in "biuf" else object), np.nan)
        array = np.asarray(X)
        if array.dtype.kind in "SU":  # NumPy would spell the numbers and NaNs among a list's texts
            array = array.astype(str) if isinstance(X, np.ndarray) else np.array(X, object)
        if array.shape == (0,):
            array = array.reshape(0, 1)
        if array.ndim != 2:
            raise ValueError(
                f"expected a 2D array of rows and columns, got shape {array.shape}. Reshape your data: "
                "X.reshape(1, -1) for a single row, or X.reshape(-1, 1) for a single column"
            )
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        X, shape = array, array.shape
    for count, what, unit in ((shape[1], "columns", "feature"), (shape[0], "rows", "sample")):
        if not count:
            raise ValueError(
                f"the table has no {what}: 0 {unit}(s) (shape={shape}) while a minimum of 1 is required."
            )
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


def values_at(table: Any, place: int) -> pd.Series:
    if isinstance(table, np.ndarray):
        return pd.Series(table[:, place], copy=False)
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, place]
    series = table.to_series(place)
    is_category = str(series.dtype).startswith(("Categorical", "Enum"))
    return pd.Series(series.to_numpy(), dtype="category" if is_category else None, copy=False)
