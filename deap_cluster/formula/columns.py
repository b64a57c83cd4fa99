"""The terms that need no search: each column, and the logarithm of a skewed one."""

import numpy as np
from scipy.special import chdtrc

from ..model.features import plain_features, quantiles_of
from ..model.runner import Runner
from ..model.terms import Term, step
from ..model.training import TrainingData
from .folding import Affine
from .head import Head
from .pool import Pool, standardise
from .tuning import T


class Columns:
    """`pool` starts with the `features`. `positive` has those above 0, or moved there, scaled to mean 1."""

    def __init__(self, data: TrainingData) -> None:
        self.features = plain_features(data)
        raw = Runner(self.features).values(data.cells)
        pool = Pool(list(self.features), *standardise(raw, data.weights))
        skews = (pool.values * pool.values * pool.values) @ data.weights / data.weights.sum()
        lows, highs = raw.min(axis=1), raw.max(axis=1)
        graded = ((raw != lows[:, None]) & (raw != highs[:, None])).any(axis=1) & (pool.moments[:, 1] > 0)
        self.positive: list[Affine] = []
        logs: list[Term] = []
        other_logs: list[Term] = []
        for i in np.flatnonzero(graded & (lows >= 0)).tolist():
            shift = 0.0
            if lows[i] == 0:
                quartile = quantiles_of(np.where(raw[i] > 0, raw[i], np.nan)[None], data.weights, [0.25])
                shift = float(f"{quartile.item():.1g}")
            if lows[i] + shift < 1e-6:
                continue  # too near the floor that protects log and pow
            term = step("add", self.features[i], shift)
            self.positive.append(Affine(term, 1 / (pool.moments[i, 0].item() + shift)))
            if pool.moments[i, 1] > T.cv * pool.moments[i, 0] and skews[i] > T.skew:
                (logs if skews[i] > T.skewin else other_logs).append(step("log", term))
        self.pool = pool.join(Pool.of(logs + other_logs, data))
        self.n_inputs = len(self.features) + len(logs)

    def are_noise(self, head: Head, columns: frozenset[int]) -> bool:
        """Whether `columns` have nothing to say about the head's residuals.

        The test sums squared z-scores, with Satterthwaite's scaled chi-square as its null. It has little
        power over a few columns, so they get the benefit of the doubt once anything else has paid.
        """
        values = self.pool.values[[i for i, each in enumerate(self.features) if each.column in columns]]
        if not len(values):
            return False
        residuals, _, noise = head.lines
        statistic = float(np.square(values @ residuals.T / head.spreads(head.noise_sums(values))).sum())
        scaled = values * np.sqrt(noise.sum(axis=0))
        scaled /= np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1e-20)
        gram = scaled @ scaled.T if len(scaled) < scaled.shape[1] else scaled.T @ scaled
        independent = len(values) ** 2 / max(float(np.square(gram).sum()), 1.0)
        if min(independent, len(columns)) < T.few and head.pool.terms:
            return False
        freedom = independent * max(len(residuals) - 1, 1)
        return bool(chdtrc(freedom, freedom * statistic / (len(values) * len(residuals))) > T.gate)
