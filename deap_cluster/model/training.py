"""Training rows in the form that the searches use: cells, class numbers and weights."""

from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import column_or_1d

from ..jit import doubles_at, kernel
from ..randomness import mix
from .columns import MAX_CLASSES, Column, learn_columns

_LARGEST_WEIGHT = 1e12  # larger ones are scaled down, so that weighted sums of squares stay finite


@dataclass(frozen=True, eq=False)
class TrainingData:
    """`labels` index `classes`. A weight is the number of rows that a row stands for."""

    columns: tuple[Column, ...]
    cells: np.ndarray
    classes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, X: Any, y: Any = None, sample_weight: Any = None, *, labelled: bool = True) -> "TrainingData":
        """Check and encode a user's rows, in their order, without those of weight 0.

        An `X` that is `TrainingData` already is returned as it is. Unlabelled rows all get class 0.
        """
        if isinstance(X, TrainingData):
            if y is not None or sample_weight is not None:
                raise ValueError(
                    "TrainingData has its own labels and weights; give no y or sample_weight with it"
                )
            return X
        columns, cells = learn_columns(X)
        y = _checked_labels(y, len(cells)) if labelled else np.zeros(len(cells), np.int64)
        weights = _checked_weights(sample_weight, len(cells))
        if not weights.all():
            # Learnt again, so that a row of weight 0 leaves no trace among the categories either.
            kept = np.flatnonzero(weights)
            X = pd.DataFrame(X) if isinstance(X, dict) else X
            X = X if hasattr(X, "columns") or isinstance(X, list) else np.asarray(X)
            columns, cells = learn_columns(_safe_indexing(X, kept))
            y, weights = y[kept], weights[kept]
        weights = weights / max(weights.max() / _LARGEST_WEIGHT, 1.0)
        weights /= min(weights.mean(), 1.0)
        if (weights % 1).any():
            # These are not counts, and uneven ones hold less evidence than their sum: Kish's design effect.
            weights /= np.mean((weights / weights.mean()) ** 2)
        classes, labels = _number_classes(y)
        if labelled and len(classes) < 2:
            raise ValueError(
                f"y holds only one class, {classes.tolist()[0]!r}; a classifier needs at least 2"
            )
        return cls(columns, cells, classes, labels, weights)

    def __deepcopy__(self, memo: Any) -> "TrainingData":
        return self

    @property
    def class_totals(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights, len(self.classes))

    def take(self, rows: np.ndarray, weights: np.ndarray | None = None) -> "TrainingData":
        weights = self.weights[rows] if weights is None else weights
        return replace(self, cells=self.cells[rows], labels=self.labels[rows], weights=weights)

    def row_hashes(self) -> np.ndarray:
        """A uint64 for each row that depends on its cells and label alone."""
        cells = np.require(self.cells, np.float64, "A")
        hashes = self.labels.astype(np.uint64)
        _hash_rows(cells.ctypes.data, cells.shape[1], *cells.strides, hashes)
        return hashes

    def fingerprint(self) -> str:
        return str(
            joblib.hash((repr(self.columns), repr(self.classes.tolist()), self.row_hashes(), self.weights))
        )

    def condensed(self, max_rows: int | None = None) -> "TrainingData":
        """Merge equal rows, order them by content, and keep a stratified sample if there are too many.

        The result does not depend on the order of the rows, nor on whether they were repeated or weighted.
        """
        hashes = self.row_hashes()
        order = np.argsort(hashes)
        hashes = hashes[order]
        starts = np.flatnonzero(np.r_[True, hashes[1:] != hashes[:-1]])
        rows, weights = order[starts], np.add.reduceat(self.weights[order], starts)
        if max_rows is not None and len(rows) > max_rows:
            kept, weights = _sample(hashes[starts], self.labels[rows], weights, max_rows)
            rows = rows[kept]
        return self.take(rows, weights)

    def repeated(self, max_rows: int = 200_000) -> "TrainingData":
        """Rows of weight 1, each repeated about as often as its weight says, and at least once."""
        counts = self.weights * min(max_rows / self.weights.sum(), 1.0)
        rows = np.repeat(
            np.arange(len(counts)), np.maximum(np.diff(np.r_[0, counts.cumsum()].round()), 1).astype(np.int64)
        )
        return self.take(rows, np.ones(len(rows)))

    def with_class_weight(self, class_weight: Any) -> "TrainingData":
        """Reweigh the classes and keep the total weight, which sets how much evidence there is."""
        if class_weight is None:
            return self
        totals = self.class_totals
        if isinstance(class_weight, str) and class_weight == "balanced":
            factors = 1 / totals
        elif isinstance(class_weight, dict):
            known = self.classes.tolist()
            # A fold may lack a rare class, so a stray key is an error only beside a class left unnamed.
            if (unknown := set(class_weight) - set(known)) and set(known) - set(class_weight):
                raise ValueError(
                    f"class_weight names {sorted(unknown, key=str)}, but the classes are {known}"
                )
            factors = np.array([class_weight.get(label, 1.0) for label in known])
            if factors.dtype.kind not in "iuf" or not (np.isfinite(factors) & (factors > 0)).all():
                raise ValueError(f"class_weight must hold positive, finite numbers, got {class_weight}")
        else:
            raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}")
        return replace(
            self, weights=self.weights * (factors * totals.sum() / (factors @ totals))[self.labels]
        )


def _checked_labels(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if isinstance(y, list | tuple) and any(isinstance(label, str) for label in y[:1000]):
        y = np.array(y, object)  # NumPy would turn a NaN among strings into the label "nan"
    labels = np.asarray(y)
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    if len(labels) != n_rows:
        raise ValueError(f"X and y have inconsistent lengths: {n_rows} rows and {len(labels)} labels")
    if missing := int(pd.isna(labels).sum()):
        raise ValueError(f"y is missing (NaN or None) for {missing} of {n_rows} rows; drop or label them")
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


def _number_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, found = pd.factorize(y)  # by hashing: sorting a million strings takes seconds
    if len(found) > MAX_CLASSES:
        raise ValueError(f"y holds {len(found)} classes and the limit is {MAX_CLASSES}; is it continuous?")
    classes, positions = np.unique(np.asarray(found, y.dtype), return_inverse=True)
    return classes, positions[codes]


def _checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.array(1.0 if sample_weight is None else np.asarray(sample_weight), np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row")
    return weights


def _sample(
    hashes: np.ndarray, labels: np.ndarray, weights: np.ndarray, max_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Priority sampling within each class, with hashes as the random numbers. Class shares stay exact."""
    counts = np.bincount(labels)
    share = max_rows / len(labels)
    floor = max(max_rows // (10 * len(counts)), 1)  # so that a rare class is kept whole
    priorities = weights / ((hashes + 1.0) * 2.0**-64)
    sampled = np.zeros(len(labels))
    for label, members in enumerate(
        np.split(np.argsort(labels.astype(np.int16), kind="stable"), counts.cumsum()[:-1])
    ):
        quota = max(int(counts[label] * share), floor)
        kept, threshold = members, 0.0
        if quota < len(members):
            ranked = members[np.argpartition(-priorities[members], quota)]
            kept, threshold = ranked[:quota], priorities[ranked[quota]]
        estimate = np.maximum(weights[kept], threshold)
        sampled[kept] = estimate * (share * weights[members].sum() / estimate.sum())
    kept = np.flatnonzero(sampled)
    return kept, sampled[kept]


@kernel
def _hash_rows(cells: int, n_columns: int, row_bytes: int, column_bytes: int, hashes: np.ndarray) -> None:
    for start in range(0, len(hashes), 256):
        for column in range(n_columns):
            for row in range(start, min(start + 256, len(hashes))):
                cell = doubles_at(cells + row * row_bytes + column * column_bytes)[0]
                bits = np.float64(cell + 0.0).view(np.uint64) if cell == cell else np.uint64(1)
                hashes[row] = mix(mix(hashes[row] + np.uint64(0x9E3779B97F4A7C15)) ^ bits)
