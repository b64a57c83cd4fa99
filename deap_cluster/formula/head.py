"""The growing formula: standardised term values under a sparse softmax head."""

import numpy as np

from ..data.training import TrainingData
from ..fitted import Model
from ..model.losses import LogLoss, n_scores_for
from ..model.terms import features_of
from .blocks import sum_over_rows
from .pool import Pool

_NOISE_FLOOR = 0.15  # of the total, spread over all rows
_LEAST_NOISE = 0.1  # about one misjudged row, for a table that the head separates


class Head:
    """Terms and their weights, shaped (scores, terms), with what they leave unexplained on the rows.

    `lines` is shaped (3, scores, rows): each row's weighted residual, its curvature, and the variance
    that chance gives its residual.
    """

    def __init__(self, data: TrainingData, pool: Pool, weights: np.ndarray, biases: np.ndarray) -> None:
        self.data, self.pool, self.weights, self.biases = data, pool, np.ascontiguousarray(weights), biases
        shape = len(biases), len(data.targets)
        self.scores, self.lines = np.empty(shape, np.float32), np.empty((3, *shape), np.float32)
        self.loss: float = sum_over_rows(self._measure, shape[1], 5e-9 * shape[0])[0]
        noise = self.lines[2]
        # Rows that the head is sure of get some noise too, or any term that meets only them would pay.
        floor = _NOISE_FLOOR * noise.sum(axis=1, keepdims=True) + _LEAST_NOISE
        noise += floor * (data.weights / data.weights.sum())
        self.noise_totals = noise.sum(axis=1, dtype=np.float64)

    def _measure(self, rows: slice) -> tuple[float]:
        labels, weights = self.data.targets[rows], self.data.weights[rows]
        scores = self.weights.astype(np.float32) @ self.pool.values[:, rows] + self.biases[:, None]
        loss = LogLoss(len(self.data.classes))
        probabilities, losses = loss.predictions(scores), loss.values(scores, labels)
        self.scores[:, rows] = scores
        errors = loss.indicators(labels) - probabilities
        curvatures = probabilities * (1 - probabilities) * weights
        residuals = errors * weights
        # The model's variance and the observed one, evenly: either alone is easier for a search to exploit.
        self.lines[:, :, rows] = residuals, curvatures, (curvatures + errors * residuals) / 2
        return (float(losses @ weights),)

    @classmethod
    def of(cls, data: TrainingData, pool: Pool, weights: np.ndarray, biases: np.ndarray) -> "Head":
        """The head of those terms that have a weight and vary."""
        kept = np.flatnonzero(weights.any(axis=0) & (pool.moments[:, 1] > 0))
        return cls(data, pool if len(kept) == len(pool.terms) else pool.take(kept), weights[:, kept], biases)

    @property
    def size(self) -> int:
        """The nodes of terms and weights. A shared step counts each time, so `Model.size` may be less."""
        return int(self.pool.sizes.sum()) + 2 * int(np.count_nonzero(self.weights))

    @property
    def used_columns(self) -> set[int]:
        return {feature.column for feature in features_of(self.pool.terms)}

    def without(self, term: int) -> "Head":
        return Head.of(
            self.data, self.pool, self.weights * (np.arange(len(self.pool.terms)) != term), self.biases
        )

    @classmethod
    def empty(cls, data: TrainingData) -> "Head":
        """The class priors."""
        logs = np.log(data.class_totals)
        biases = logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()
        return cls(data, Pool.of([], data), np.zeros((n_scores_for(len(logs)), 0)), biases)

    def noise_sums(self, values: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """What `spreads` needs to know about terms with these `values` on these rows."""
        noise = self.lines[2, :, rows].T
        return np.array([values @ noise, (values * values) @ noise])

    def spreads(self, noise_sums: np.ndarray) -> np.ndarray:
        """The standard deviation that chance alone gives each term's slope, shaped (terms, scores)."""
        first, second = noise_sums
        return np.sqrt(np.maximum(second - first * first / self.noise_totals, 1e-6))

    def model(self, info: dict[str, float]) -> Model:
        """The formula in the terms' own units, with the strongest first."""
        order = np.argsort(-np.abs(self.weights).sum(axis=0), kind="stable")
        means, deviations = self.pool.moments[order].T
        weights = self.weights[:, order] / deviations
        biases = self.biases - weights @ means
        if len(biases) > 1:
            biases -= biases[0]
        terms = [self.pool.terms[each] for each in order]
        return Model(self.data.columns, self.data.classes, terms, weights, biases, info)
