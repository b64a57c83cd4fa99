"""The terms that need no search: each column, its logarithm, and the column without its outliers."""

import numpy as np
from scipy.special import chdtrc

from ..data.statistics import moments_of, quantiles_of
from ..data.training import TrainingData
from ..model.features import plain_features, standardised_features
from ..model.runner import Runner
from ..model.terms import Feature, Term, features_of, step
from .folding import Affine, rounded
from .head import Head
from .pool import Pool, standardise
from .shapes import shapes_of

_LEFT_SKEWED, _SKEWED = -0.1, 0.7
_LEAST_VARIATION = 0.15  # of the mean; over less, a logarithm is a straight line
_LEAST_BASE = 1e-6  # well above the floor that protects log and pow
_FENCE = 4  # interquartile ranges from the middle
_INFLATED = 2  # times the deviation without the outliers
_FEW_COLUMNS = 15
_FEW_ROWS = 30  # too few for any effect to be significant
_FALSE_ALARMS = 0.005


class PlainTerms:
    """`pool` holds the `features`, then their other forms. Programs read the first, from `input_columns`.

    `positive` has the features that are above 0, or were moved there, scaled to mean 1.
    """

    def __init__(self, data: TrainingData) -> None:
        self.features, raw = _features_of(data)
        pool = Pool(list(self.features), *standardise(raw, data.weights), shapes_of(self.features))
        means, deviations = pool.moments.T
        skews = (pool.values * pool.values * pool.values) @ data.weights / data.weights.sum()
        lows, highs = raw.min(axis=1), raw.max(axis=1)
        graded = ((raw != lows[:, None]) & (raw != highs[:, None])).any(axis=1) & (deviations > 0)
        self.positive: list[Affine] = []
        of_skewed: list[Term] = []
        of_others: list[Term] = []
        for i in np.flatnonzero(graded & (lows >= 0)).tolist():
            shift = 0.0 if lows[i] else _small_value(raw[i], data.weights)
            if lows[i] + shift >= _LEAST_BASE:
                base = step("add", self.features[i], shift)
                self.positive.append(Affine(base, 1 / (means[i].item() + shift)))
                if deviations[i] > _LEAST_VARIATION * means[i] and skews[i] > _LEFT_SKEWED:
                    (of_skewed if skews[i] > _SKEWED else of_others).append(step("log", base))
        clipped = _without_outliers(
            [self.features[i] for i in np.flatnonzero(graded)], raw[graded], data.weights
        )
        self.pool = pool.join(Pool.of([*clipped, *of_skewed, *of_others], data))
        inputs = self.pool.terms[: len(self.pool.terms) - len(of_others)]
        self.input_columns = np.array([features_of([term])[0].column for term in inputs], np.int64)

    def are_noise(self, head: Head) -> bool:
        """Whether the columns that the head does not use have nothing to say about its residuals.

        The test sums squared z-scores, with Satterthwaite's scaled chi-square as its null. It has little
        power over a few columns, so they get the benefit of the doubt once any column has paid.
        """
        used = head.used_columns
        rows = [row for row, feature in enumerate(self.features) if feature.column not in used]
        if not rows or head.data.weights.sum() < _FEW_ROWS:
            return False
        values, (residuals, _, noise) = self.pool.values[rows], head.lines
        statistic = float(np.square(values @ residuals.T / head.spreads(head.noise_sums(values))).mean())
        scaled = values * np.sqrt(noise.sum(axis=0))
        scaled /= np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1e-20)
        gram = scaled @ scaled.T if len(scaled) < scaled.shape[1] else scaled.T @ scaled
        independent = len(rows) ** 2 / max(float(np.square(gram).sum()), 1.0)
        if used and min(independent, len({self.features[row].column for row in rows})) < _FEW_COLUMNS:
            return False
        freedom = independent * max(len(residuals) - 1, 1)
        return bool(chdtrc(freedom, freedom * statistic) > _FALSE_ALARMS)


def _features_of(data: TrainingData) -> tuple[list[Feature], np.ndarray]:
    """Features in the columns' own units, unless products of those would overflow or lose their digits."""
    features = plain_features(data)
    raw = Runner(features).values(data.cells)
    spans = np.ptp(raw, axis=1)
    extreme = (spans < 1e-30) | (spans > 1e30) | (spans < 1e-7 * np.abs(raw[:, 0]))
    if not extreme.any():
        return features, raw
    pairs = zip(features, standardised_features(data), extreme.tolist(), strict=True)
    features = [scaled if needed else plain for plain, scaled, needed in pairs]
    return features, Runner(features).values(data.cells)


def _without_outliers(features: list[Feature], raw: np.ndarray, weights: np.ndarray) -> list[Term]:
    """Clipped forms of the features whose spread is mostly that of a few far values, such as -9999."""
    if not features:
        return []
    first, third = quantiles_of(raw, weights, [0.25, 0.75]).T[:, :, None]
    near = np.abs(raw - (first + third) / 2) <= _FENCE * (third - first)
    lows, highs = raw.min(axis=1, where=near, initial=np.inf), raw.max(axis=1, where=near, initial=-np.inf)
    terms = []
    for i in np.flatnonzero((lows < highs) & ~near.all(axis=1)).tolist():
        deviations = moments_of(np.array([raw[i], raw[i].clip(lows[i], highs[i])]), weights)[1]
        if deviations[0] > _INFLATED * deviations[1]:
            term: Term = features[i]
            for name, end, far in (("max", lows[i], raw[i].min()), ("min", highs[i], raw[i].max())):
                term = term if end == far else step(name, term, rounded(float(end), deviations[1] / 2))
            terms.append(term)
    return terms


def _small_value(values: np.ndarray, weights: np.ndarray) -> float:
    """The lower quartile of the values above 0, to one digit."""
    return float(f"{quantiles_of(np.where(values > 0, values, np.nan)[None], weights, [0.25]).item():.1g}")
