"""The growing formula: standardised term values under a sparse softmax head."""

from functools import cached_property

import numpy as np

from ..model.head import n_scores_for, softmax_loss, targets_of
from ..model.model import Model
from ..model.training import TrainingData
from .pool import Pool
from .tuning import T


class Head:
    """Terms and their weights, shaped (scores, terms), with what they leave unexplained on the rows."""

    def __init__(self, data: TrainingData, pool: Pool, weights: np.ndarray, biases: np.ndarray) -> None:
        self.data, self.pool, self.weights, self.biases = data, pool, np.ascontiguousarray(weights), biases
        scores = self.weights.astype(np.float32) @ pool.values + biases[:, None]
        self.probabilities, losses = softmax_loss(scores, data.labels)
        self.loss = float(losses @ data.weights)

    @classmethod
    def empty(cls, data: TrainingData) -> "Head":
        """The class priors."""
        logs = np.log(data.class_totals)
        biases = logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()
        return cls(data, Pool.of([], data), np.zeros((n_scores_for(len(logs)), 0)), biases)

    @cached_property
    def lines(self) -> np.ndarray:
        """Each row's weighted residual, curvature and noise, shaped (3, scores, rows)."""
        weights, probabilities = self.data.weights, self.probabilities
        errors = targets_of(self.data.labels, len(probabilities)) - probabilities
        lines = np.empty((3, *errors.shape), np.float32)
        residuals, curvatures, noise = lines
        residuals[:] = errors * weights
        curvatures[:] = probabilities * (1 - probabilities) * weights
        noise[:] = (1 - T.r2) * curvatures + T.r2 * errors * residuals
        noise += (T.floor * noise.sum(axis=1, keepdims=True) + 0.1) * (weights / weights.sum())
        return lines

    def spreads(self, values: np.ndarray) -> np.ndarray:
        """The standard deviation that chance alone gives each term's slope, shaped (terms, scores)."""
        noise = self.lines[2]
        first, second = values @ noise.T, (values * values) @ noise.T
        return np.sqrt(np.maximum(second - first * first / noise.sum(axis=1), 1e-6), dtype=np.float64)

    def model(self, info: dict[str, float] | None = None) -> Model:
        """The formula in the terms' own units, with the strongest first."""
        order = np.argsort(-np.abs(self.weights).sum(axis=0), kind="stable")
        means, deviations = self.pool.moments[order].T
        weights = self.weights[:, order] / deviations
        biases = self.biases - weights @ means
        if len(biases) > 1:
            biases -= biases[0]
        terms = [self.pool.terms[each] for each in order]
        return Model(self.data.columns, self.data.classes, terms, weights, biases, info)
