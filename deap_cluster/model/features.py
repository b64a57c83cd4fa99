"""Chooses and scales the features of a training table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jit import aligned_zeros
from .runner import Runner
from .terms import Feature, Term
from .training import TrainingData

MAX_INDICATORS = 100  # a column's rarer categories all read as "none of these"
ROW_PADDING = 64  # whole vectors, so that kernels have no scalar remainder to finish
_CELLS_AT_ONCE = 2**20


def plain_features(data: TrainingData) -> list[Feature]:
    """Unscaled features: numbers with the median for a missing cell, and indicators. None is constant."""
    features = []
    missing = np.isnan(data.cells).any(axis=0)
    highest = np.fmax.reduce(data.cells, axis=0)
    varies, observed = highest > np.fmin.reduce(data.cells, axis=0), ~np.isnan(highest)
    numbers = [i for i, column in enumerate(data.columns) if column.kind == "number" and varies[i]]
    medians = dict(zip(numbers, medians_of(data.cells, numbers, data.weights), strict=True))
    for i, column in enumerate(data.columns):
        if column.kind == "ignored" or not observed[i]:
            continue
        if i in medians:
            features.append(Feature(i, fill=medians[i]))
        elif varies[i]:
            present = data.cells[:, i] >= 0
            totals = np.bincount(data.cells[present, i].astype(np.int64), data.weights[present])
            common = np.sort(
                np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), MAX_INDICATORS)]
            )
            if len(common) == 2 and present.all():
                common = common[1:]  # the other is its complement
            features += [Feature(i, "equals", int(category)) for category in common]
        if missing[i]:
            features.append(Feature(i, "missing"))
    return features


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


def standardised_features(data: TrainingData) -> list[Feature]:
    """Numbers with mean 0 and standard deviation 1. Indicators stay 0 or 1."""
    features = plain_features(data)
    values = Runner(features).values(data.cells)
    # A power of two changes no digit, and keeps the squares of tiny values from underflowing.
    _, twos = np.frexp(np.maximum(values.max(axis=1), -values.min(axis=1)))
    moments = moments_of(np.ldexp(values, -twos[:, None], out=values), data.weights)
    means, deviations = np.ldexp(moments, twos)
    return [
        feature._replace(offset=mean, scale=deviation or 1.0) if feature.kind == "number" else feature
        for feature, mean, deviation in zip(features, means.tolist(), deviations.tolist(), strict=True)
    ]


def positive_features(data: TrainingData) -> list[Feature]:
    """Features that map the training range to [1, 2]. A value outside it counts as the nearer end."""
    features = plain_features(data)
    values = Runner(features).values(data.cells)
    return [
        feature._replace(offset=low - (high - low), scale=high - low, low=1.0, high=2.0)
        for feature, low, high in zip(
            features, values.min(axis=1).tolist(), values.max(axis=1).tolist(), strict=True
        )
    ]


class Table:
    """Inputs, labels and weights laid out for the kernels: one aligned line each, padded with weight 0."""

    def __init__(self, values: np.ndarray, labels: np.ndarray, weights: np.ndarray, dtype: type) -> None:
        self.n_inputs, self.n_rows = values.shape
        self.lines = aligned_zeros(self.n_inputs + 2, -(-self.n_rows // ROW_PADDING) * ROW_PADDING, dtype)
        self.lines[:-2, : self.n_rows] = values
        self.lines[:-2, self.n_rows :] = values[:, :1]
        self.lines[-2, : self.n_rows] = labels
        self.lines[-1, : self.n_rows] = weights

    @classmethod
    def of(cls, data: TrainingData, inputs: Sequence[Term]) -> "Table":
        return cls(Runner(inputs).values(data.cells), data.labels, data.weights, np.float64)

    @property
    def values(self) -> np.ndarray:
        return self.lines[:-2, : self.n_rows]

    def __deepcopy__(self, memo: Any) -> "Table":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Rebuilt, because unpickled arrays lose their alignment and may be read-only.
        labels, weights = self.lines[-2:, : self.n_rows]
        return Table, (self.values, labels, weights, self.lines.dtype.type)
