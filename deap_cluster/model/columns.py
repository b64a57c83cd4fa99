"""Turns a user's rows into a cell matrix: float64, NaN for missing, a category's number for text."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array


class Column(NamedTuple):
    """How one input column is read. Columns of kind "ignored" give no features."""

    name: str
    kind: Literal["number", "category", "ignored"] = "number"
    categories: tuple[str, ...] = ()


def learn_columns(X: Any) -> tuple[tuple[Column, ...], np.ndarray]:
    """Decide how to read each column of a training table, and return the columns and all cells."""
    if not isinstance(X, pd.DataFrame):
        cells = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")
        return tuple(Column(f"x{i}") for i in range(cells.shape[1])), cells
    columns = tuple(
        Column(str(name))
        if pd.api.types.is_numeric_dtype(values)
        else Column(str(name), "category", tuple(sorted(values.dropna().astype(str).unique())))
        for name, values in X.items()
    )
    return columns, read_cells(X, columns, range(len(columns)))


def read_cells(X: Any, columns: Sequence[Column], used: Sequence[int]) -> np.ndarray:
    """The cells of the `used` columns, shaped (rows, used). An unseen category is -1."""
    if not isinstance(X, pd.DataFrame):
        return np.asarray(X, np.float64)[:, list(used)]
    cells = np.empty((len(X), len(used)), order="F")
    for place, column in enumerate(columns[i] for i in used):
        values = X[column.name]
        if column.kind == "number":
            cells[:, place] = values.to_numpy(np.float64, na_value=np.nan)
        else:
            codes = pd.Index(column.categories).get_indexer(values.astype(str))
            cells[:, place] = np.where(values.isna(), np.nan, codes)
    return cells
