"""Weighted medians, quantiles and moments."""

from collections.abc import Sequence

import numpy as np

_CELLS_AT_ONCE = 2**20


def medians_of(cells: np.ndarray, columns: Sequence[int], weights: np.ndarray) -> list[float]:
    """Weighted medians of the cells that are present."""
    medians: list[float] = []
    at_once = max(_CELLS_AT_ONCE // len(cells), 1)
    for start in range(0, len(columns), at_once):
        values = np.ascontiguousarray(cells[:, columns[start : start + at_once]].T)
        medians += quantiles_of(values, weights, [0.5])[:, 0].tolist()
    return medians


def quantiles_of(values: np.ndarray, weights: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Weighted quantiles of each row of `values`, skipping NaN, shaped (rows, shares). None is a blend."""
    repeats = weights / weights.min() - 1 if weights.min() > 0 else np.full(1, np.inf)
    if repeats.sum() <= len(weights) and not (repeats % 1).any():  # sorting values alone is much faster
        values = np.hstack([values, values[:, np.arange(len(weights)).repeat(repeats.astype(np.int64))]])
        values.sort(axis=1)
        counts = np.count_nonzero(~np.isnan(values), axis=1)
        positions = np.maximum(np.ceil(np.outer(counts, shares)).astype(np.int64) - 1, 0)
        return np.take_along_axis(values, positions, axis=1)
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    reached = np.cumsum(np.where(np.isnan(ordered), 0.0, weights[order]), axis=1)
    positions = np.column_stack([(reached < share * reached[:, -1:]).sum(axis=1) for share in shares])
    return np.take_along_axis(ordered, positions, axis=1)


def moments_of(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and standard deviation of each row of `values`, in two passes."""
    shares = weights / weights.sum()
    means = np.einsum("ij,j->i", values, shares)
    variances, at_once = np.empty(len(values)), max(_CELLS_AT_ONCE // len(shares), 1)
    for start in range(0, len(values), at_once):
        centred = values[start : start + at_once] - means[start : start + at_once, None]
        variances[start : start + at_once] = np.einsum("ij,ij,j->i", centred, centred, shares)
    return means, np.sqrt(variances)
