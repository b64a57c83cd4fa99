"""Chooses and scales the features of a training table."""

import numpy as np

from ..data.statistics import medians_of, moments_of
from ..data.training import TrainingData
from .runner import Runner
from .terms import Feature


def plain_features(data: TrainingData) -> list[Feature]:
    """Unscaled features, none of them constant.

    They are each number and each ordered category's rank, with the median for a missing cell; an indicator of
    each category; and whether a cell is missing.
    """
    features = []
    missing = np.isnan(data.cells).any(axis=0)
    highest = np.fmax.reduce(data.cells, axis=0)
    varies, observed = highest > np.fmin.reduce(data.cells, axis=0), ~np.isnan(highest)
    graded = [
        i for i, each in enumerate(data.columns) if varies[i] and (each.kind == "number" or each.ordered)
    ]
    medians = dict(zip(graded, medians_of(data.cells, graded, data.weights), strict=True))
    for i, column in enumerate(data.columns):
        if column.kind == "ignored" or not observed[i]:
            continue
        if i in medians:
            features.append(Feature(i, "number" if column.kind == "number" else "rank", fill=medians[i]))
        if column.kind == "category" and varies[i]:
            present = data.cells[:, i] >= 0
            seen = np.flatnonzero(np.bincount(data.cells[present, i].astype(np.int64))).tolist()
            if len(seen) == 2 and present.all():
                seen = seen[1:]  # the other is its complement
            features += [Feature(i, "in", (code,)) for code in seen]
        if missing[i]:
            features.append(Feature(i, "missing"))
    return features


def standardised_features(data: TrainingData) -> list[Feature]:
    """`plain_features`, with numbers and ranks at mean 0 and standard deviation 1. Indicators stay 0 or 1."""
    features = plain_features(data)
    graded = [feature for feature in features if not feature.is_indicator]
    values = Runner(graded).values(data.cells)
    # A power of two changes no digit, and keeps the squares of tiny values from underflowing.
    _, twos = np.frexp(np.maximum(values.max(axis=1), -values.min(axis=1)))
    moments = moments_of(np.ldexp(values, -twos[:, None], out=values), data.weights)
    scaled = {
        feature: feature._replace(offset=mean, scale=deviation or 1.0)
        for feature, mean, deviation in zip(graded, *np.ldexp(moments, twos).tolist(), strict=True)
    }
    return [scaled.get(feature, feature) for feature in features]


def positive_features(data: TrainingData) -> list[Feature]:
    """`plain_features` that map the training range to [1, 2]. A value outside it counts as the nearer end."""
    lows, highs = data.ends.tolist()

    def scaled(feature: Feature) -> Feature:
        low, high = (0.0, 1.0) if feature.is_indicator else (lows[feature.column], highs[feature.column])
        return feature._replace(offset=low - (high - low), scale=high - low, low=1.0, high=2.0)

    return list(map(scaled, plain_features(data)))
