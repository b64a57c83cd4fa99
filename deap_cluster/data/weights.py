"""Row weights: checking them, and telling how much evidence they stand for.

A weight always says how much its row matters. It counts observations only where rows can really recur: where
equal inputs have different labels, or where the columns have so few values that rows repeat by chance.
"""

from typing import Any

import numpy as np

from .schema import FEW_VALUES, Column
from .statistics import quantiles_of

WEIGHT_MEANINGS = ("auto", "counts", "importance")
_LARGEST_WEIGHT = 1e12  # larger ones are scaled down, so that weighted sums of squares stay finite
_LUCK = 2  # a row may recur this many times as often as independent columns would make it
_MOST_ROUNDS = 100


def checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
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


def within_range(weights: np.ndarray) -> np.ndarray:
    """Positive weights, scaled if need be to a mean of at least 1 and a safe maximum."""
    weights = weights / max(weights.max() / _LARGEST_WEIGHT, 1.0)
    return weights / min(weights.mean(), 1.0)


def class_factors_of(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """What scikit-learn's `class_weight` multiplies each class by, given the classes' total weights."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.mean() / totals
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}")
    known = classes.tolist()
    # A fold may lack a rare class, so a stray key is an error only beside a class left unnamed.
    if (unknown := set(class_weight) - set(known)) and set(known) - set(class_weight):
        raise ValueError(f"class_weight names {sorted(unknown, key=str)}, but the classes are {known}")
    factors = np.array([class_weight.get(label, 1.0) for label in known])
    if factors.dtype.kind not in "iuf" or not (np.isfinite(factors) & (factors > 0)).all():
        raise ValueError(f"class_weight must hold positive, finite numbers, got {class_weight}")
    return factors


def observation_weights(labels: np.ndarray, weights: np.ndarray, observations: np.ndarray) -> np.ndarray:
    """For each class, the weight that stands for one observation.

    A few heavy rows are no more evidence than a few rows, so this is the upper quartile, by weight, of the
    weight for each observation. For survey weights that is close to Kish's effective sample size, and unlike
    his it stays 1 where only some rows repeat.
    """
    each = weights / observations
    if each.min() == each.max():
        return np.full(labels.max() + 1, each[0])
    members = (labels == label for label in range(labels.max() + 1))
    return np.array([quantiles_of(each[None, rows], weights[rows], [0.75]).item() for rows in members])


def credible_counts(
    values: list[tuple[np.ndarray, bool]],
    rows: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """How many of each distinct row's `counts` are separate observations and not copies.

    values: each column's cells, and whether they are measurements. The distinct rows are `rows` of these.
    groups: rising numbers that are equal for rows with equal inputs.
    """
    conflicts = np.bincount(groups, _starts(groups) | _starts(labels))[groups] > 1
    if conflicts.all():
        return counts
    overall, in_class = _chances(values, rows, labels, groups, counts)
    credible = counts
    for _ in range(_MOST_ROUNDS):  # fewer observations explain fewer repeats, so this falls until it settles
        expected = np.maximum(credible.sum() * overall, np.bincount(labels, credible)[labels] * in_class)
        before, credible = credible, np.where(conflicts, counts, np.minimum(counts, 1 + _LUCK * expected))
        if credible.sum() > 0.999 * before.sum():
            break
    if not conflicts.any():
        return credible
    # Labels vary, yet some inputs have only one. Then the rarest pairs of input and label were seen about
    # once (Good and Turing), whatever their weight says.
    largest = np.maximum.reduceat(counts, np.flatnonzero(_starts(groups)))[groups]
    minorities = np.sort(counts[conflicts & (counts < largest)])
    if not len(minorities):
        minorities = np.sort(counts[conflicts])
    once = minorities[min(int((~conflicts).sum()) - 1, len(minorities) // 4)]
    return np.clip(counts / once, 1, credible)


def compared_values(columns: tuple[Column, ...], cells: np.ndarray) -> list[tuple[np.ndarray, bool]]:
    """The `values` of `credible_counts`."""
    return [(cells[:, i], each.kind == "number") for i, each in enumerate(columns) if each.kind != "ignored"]


def _starts(values: np.ndarray) -> np.ndarray:
    return np.r_[True, values[1:] != values[:-1]]


def _chances(
    values: list[tuple[np.ndarray, bool]],
    rows: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chance of being drawn if the columns were independent: overall, and within its class."""
    overall, in_class = np.ones(len(rows)), np.ones(len(rows))
    class_totals, firsts = np.bincount(labels, counts)[labels], _starts(groups)
    for cells, is_measured in values:
        distinct, codes = np.unique(cells[rows], return_inverse=True)
        # A measurement that no other row shares does not come up twice by chance.
        can_recur = (np.bincount(codes, firsts, len(distinct))[codes] > 1) | (
            not is_measured or len(distinct) <= FEW_VALUES
        )
        pairs = np.unique(codes * (labels.max() + 1) + labels, return_inverse=True)[1]
        overall *= can_recur * np.bincount(codes, counts)[codes] / counts.sum()
        in_class *= can_recur * np.bincount(pairs, counts)[pairs] / class_totals
        if max(overall.max(), in_class.max()) * counts.sum() < 1e-6:
            break
    return overall, in_class
