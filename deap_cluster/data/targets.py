"""Checks what is to be predicted: class labels or numbers."""

from typing import Any

import numpy as np
import pandas as pd

from .schema import LIMIT, MAX_CLASSES


def _one_for_each_row(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if isinstance(y, list | tuple) and any(isinstance(label, str) for label in y[:1000]):
        y = np.array(y, object)  # NumPy would turn a NaN among strings into the label "nan"
    targets = np.asarray(y)
    if targets.ndim != 1:
        from sklearn.utils.validation import column_or_1d  # slow to import, and prediction needs none of it

        targets = column_or_1d(targets, warn=True)
    if len(targets) != n_rows:
        raise ValueError(f"X and y have inconsistent lengths: {n_rows} rows and {len(targets)} labels")
    if missing := int(pd.isna(targets).sum()):
        raise ValueError(f"y is missing (NaN or None) for {missing} of {n_rows} rows; drop or label them")
    return targets


def checked_numbers(y: Any, n_rows: int) -> np.ndarray:
    targets = _one_for_each_row(y, n_rows)
    try:
        if targets.dtype.kind in "cmM":
            raise TypeError(f"it holds {targets.dtype}")
        targets = targets.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers for a regression: {error}") from None
    if not np.abs(targets).max() <= LIMIT:
        raise ValueError(f"y contains infinity, NaN or a value beyond ±{LIMIT:g}")
    return targets


def checked_labels(y: Any, n_rows: int) -> np.ndarray:
    labels = _one_for_each_row(y, n_rows)
    if labels.dtype == object and pd.api.types.infer_dtype(labels) != "string":
        if any(isinstance(label, str) for label in labels):
            raise ValueError("Unknown label type: y mixes text and numbers; convert it to one of them")
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity, which is not a class")
    if labels.dtype.kind not in "biufUO" or (labels.dtype.kind == "f" and (labels % 1).any()):
        kind = "continuous" if labels.dtype.kind == "f" else labels.dtype
        raise ValueError(f"Unknown label type: {kind}. y must hold classes, as text or whole numbers")
    return labels


def positions_among(classes: list[Any], y: Any, n_rows: int) -> np.ndarray:
    """Each label's position among a model's `classes`."""
    labels = _one_for_each_row(np.ravel(y), n_rows)
    positions = pd.Index(classes).get_indexer(labels)
    if (positions < 0).any():
        raise ValueError(
            f"y holds {labels.tolist()[positions.argmin()]!r}, but the model's classes are {classes}"
        )
    return positions


def number_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, found = pd.factorize(y)  # by hashing: sorting a million strings takes seconds
    if len(found) > MAX_CLASSES:
        raise ValueError(f"y holds {len(found)} classes and the limit is {MAX_CLASSES}; is it continuous?")
    classes, positions = np.unique(np.asarray(found, y.dtype), return_inverse=True)
    return classes, positions[codes]
