"""The six public tables of the two papers, from a folder or from OpenML.

>>> X, y = datasets.load("balance-scale")
"""

import itertools
import os
import warnings
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml

from .settings import check_choice

LABEL = "class"
_COUNT_SLACK = 1  # copies of australian in circulation differ in one label


class Source(NamedTuple):
    """Where a table is and what it must look like. `codes` are the columns whose numbers name categories."""

    openml_id: int
    n_columns: int
    class_counts: tuple[int, ...]
    codes: tuple[str, ...] = ()
    openml_target: str = "default-target"


TABLES = {
    "australian": Source(40981, 14, (307, 383), codes=("A4", "A5", "A6", "A12")),
    "balance-scale": Source(11, 4, (49, 288, 288)),
    "breast-cancer": Source(13, 9, (85, 201), codes=("deg-malig",)),
    "breast-w": Source(15, 9, (241, 458)),
    "heart-c": Source(49, 13, (138, 165)),
    "liver": Source(8, 6, (145, 200), openml_target="selector"),
}


def load(name: str, data_dir: str | os.PathLike[str] | None = None) -> tuple[pd.DataFrame, np.ndarray]:
    """One of `TABLES` as rows and text labels, checked for its shape and class counts.

    It is read from `<name>.csv` in `data_dir`, or else from OpenML through scikit-learn's cache; a failed
    download raises `ConnectionError`. Balance-scale is always generated from its rule.
    """
    source = TABLES[check_choice("table", name, TABLES)]
    if name == "balance-scale":
        (X, y), origin = _balance_scale(), "its rule"
    elif data_dir is None:
        (X, y), origin = _download(name, source), f"OpenML (id {source.openml_id})"
    else:
        origin = str(Path(data_dir, f"{name}.csv"))
        X, y = read_csv(origin)
    counts = np.sort(np.unique(y, return_counts=True)[1])
    shape = (sum(source.class_counts), source.n_columns)
    if (X.shape, len(counts)) != (shape, len(source.class_counts)) or np.abs(
        counts - source.class_counts
    ).max() > _COUNT_SLACK:
        raise ValueError(
            f"{name} from {origin} is not the papers' table: it has shape {X.shape} and class counts "
            f"{counts[:10].tolist()}, where {shape} and {list(source.class_counts)} are expected"
        )
    if absent := [column for column in source.codes if column not in X]:
        raise ValueError(f"{name} from {origin} has no column {absent[0]!r}")
    return X.astype(dict.fromkeys(source.codes, "category")), y


def read_csv(path: str | os.PathLike[str], target: str = LABEL) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows and text labels from a CSV file with the column `target`. Only an empty cell is missing."""
    try:
        X = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype={target: str})
    except ValueError as error:
        raise ValueError(f"cannot read {path} as CSV: {error}") from error
    if target not in X or X[target].isna().any():
        raise ValueError(f"{path} needs a column {target!r} with a label in every row")
    y = X.pop(target).to_numpy(str)
    return X, y


def _balance_scale() -> tuple[pd.DataFrame, np.ndarray]:
    """Every way to hang a weight of 1 to 5 at a distance of 1 to 5 on each arm, and where the scale tips."""
    cells = np.array(list(itertools.product(range(1, 6), repeat=4)))
    torque = cells[:, 0] * cells[:, 1] - cells[:, 2] * cells[:, 3]
    names = ["left-weight", "left-distance", "right-weight", "right-distance"]
    return pd.DataFrame(cells, columns=names), np.array(["R", "B", "L"])[np.sign(torque) + 1]


def _download(name: str, source: Source) -> tuple[pd.DataFrame, np.ndarray]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "target_column=.* has flag")  # liver's, which the paper used
            X, y = fetch_openml(
                data_id=source.openml_id, target_column=source.openml_target, as_frame=True, return_X_y=True
            )
    except (OSError, HTTPException, ValueError) as error:
        raise ConnectionError(
            f"cannot download {name} from OpenML (id {source.openml_id}): {error}. Check the connection, or "
            f"save the table as {name}.csv, with a header and its labels in a column {LABEL!r}, and give "
            "its folder as --data-dir (data_dir in Python). balance-scale needs no download."
        ) from error
    return X.apply(_as_in_csv), y.to_numpy(str)


def _as_in_csv(column: pd.Series) -> pd.Series:
    """OpenML declares some columns of numbers as categories. Only `Source.codes` decides that here."""
    cells = column.astype(object)
    numbers = pd.to_numeric(cells, errors="coerce")
    return numbers if numbers.count() == cells.count() else cells
