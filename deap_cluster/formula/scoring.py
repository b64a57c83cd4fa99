"""A term's fitness: how much it would lower the head's penalised loss, by a score test."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from ..data.training import TrainingData
from ..jit import kernel
from .blocks import sum_over_rows
from .costs import KNEE_Z, RIDGE, Costs
from .head import Head
from .pool import Pool, standardise
from .selection import net_gain

USELESS = 1e5  # nats; a price that no term can pay
_LEAST_CURVATURE = 0.04  # of the noise: the test cannot be trusted along directions that are flatter
_FEWEST_ROWS, _MOST_ROWS = 80, 2000  # in a sample


class ScoreTest:
    """Judges new terms against one `head`, after removing the part that its terms explain already.

    `rows` are the table's rows that the head has, and `judged` lists how many candidates each evaluation saw.
    """

    def __init__(self, head: Head, costs: Costs, rows: Any = slice(None)) -> None:
        self.head, self.costs, self.rows = head, costs, rows
        self.judged: list[int] = []
        residuals, _, noise = head.lines
        n_scores, n_rows = residuals.shape
        # Each score's basis is a constant and the terms that it uses. They follow each other in `_linear`.
        owners, terms = np.nonzero(np.column_stack([np.ones(n_scores), head.weights]))
        self._bounds = np.searchsorted(owners, np.arange(n_scores + 1))
        self._linear = np.empty((2 * n_scores + len(terms), n_rows), np.float32)
        self._linear[:n_scores], self._linear[n_scores : 2 * n_scores] = residuals, noise
        self._square = head.lines[1:].reshape(2 * n_scores, n_rows)
        grams, slopes, noise_sums = sum_over_rows(partial(self._fill, terms), n_rows, 2e-9 * len(terms))

        lassos, knees = costs.penalties(head.pool.shapes, head.spreads(noise_sums))
        pulls = np.sign(head.weights) * lassos / (1 + np.abs(head.weights) / knees) + RIDGE * head.weights
        grams = grams.astype(np.float64)
        grams.flat[:: len(grams) + 1] += 1e-4 * grams.diagonal() + RIDGE
        self._whitener = dtrtri(dpotrf(grams, lower=1)[0], lower=1)[0].astype(np.float32).T
        # A refit of the present weights would gain this much, which a copy of a present term must not claim.
        owed = np.column_stack([np.zeros(n_scores), pulls])[owners, terms]
        self._pending = (slopes - owed) @ self._whitener

    def sampled(self, generator: np.random.Generator) -> "ScoreTest":
        """The test on a weighted sample, which favours the rows that the head is unsure of.

        That bounds the time of a search. Under lenient costs it also makes successive searches find
        different terms, and together these overfit less than each round's very best.
        """
        head, n_rows = self.head, len(self.head.data.targets)
        wanted = min(_MOST_ROWS, n_rows if self.costs.strict else max(n_rows // 2, _FEWEST_ROWS))
        if n_rows <= wanted:
            return self
        importance = np.sqrt(head.lines[2].sum(axis=0) * head.data.weights)
        chances = np.minimum(importance * (wanted / importance.sum()), 1.0)
        rows = np.flatnonzero(generator.random(len(chances)) < chances)
        data = head.data.take(rows, head.data.weights[rows] / chances[rows])
        test = ScoreTest(Head(data, head.pool.on(rows), head.weights, head.biases), self.costs, rows)
        test.judged = self.judged
        return test

    def _fill(self, terms: np.ndarray, rows: slice) -> tuple[Any, Any, Any]:
        """Write the bases times the curvatures, and sum their products, slopes and noise over these rows."""
        residuals, curvatures, _ = self.head.lines[:, :, rows]
        values = self.head.pool.values[:, rows]
        bases = np.vstack([np.ones_like(residuals[0]), values])[terms]
        weighted = self._linear[2 * len(residuals) :, rows]
        grams, slopes = np.zeros((len(terms), len(terms)), np.float32), np.empty(len(terms))
        for score, own in enumerate(map(slice, self._bounds, self._bounds[1:])):
            np.multiply(bases[own], curvatures[score], out=weighted[own])
            grams[own, own], slopes[own] = weighted[own] @ bases[own].T, bases[own] @ residuals[score]
        return grams, slopes, self.head.noise_sums(values, rows)

    def gains(self, values: np.ndarray, lengths: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """Nats gained by each standardised term in each score. Below 0, the nearer misses rank higher."""
        linear, square = values @ self._linear.T, (values * values) @ self._square.T
        overlaps = linear[:, len(self._square) :] @ self._whitener
        gains = np.empty((len(values), len(self.head.biases)))
        head = (self._pending, self._bounds, self.head.noise_totals)
        _gains(linear, square, overlaps, *head, self.costs.hurdles(lengths), gains)
        return gains - (prices + 2 * self.costs.node_price)[:, None]

    @property
    def one_output_data(self) -> TrainingData:
        """The rows, for a toolbox whose individuals have one output. `TermEvaluation` ignores the labels."""
        return replace(self.head.data, targets=np.minimum(self.head.data.targets, 1), classes=np.arange(2))

    def gains_of_outputs(self, outputs: np.ndarray, length: float) -> np.ndarray:
        """For a search of your own: the gains of raw outputs shaped (terms, rows), before any price."""
        outputs = np.ascontiguousarray(outputs, np.float64).reshape(-1, len(self.head.data.weights))
        values = standardise(outputs, self.head.data.weights)[0]
        return self.gains(values, np.full(len(values), float(length)), np.zeros(len(values)))

    def gains_of(self, pool: Pool) -> np.ndarray:
        return self.gains(pool.values, *self.costs.of(pool.shapes))


@kernel
def _gains(
    linear: np.ndarray,
    square: np.ndarray,
    overlaps: np.ndarray,
    pending: np.ndarray,
    bounds: np.ndarray,
    noise_totals: np.ndarray,
    hurdles: np.ndarray,
    gains: np.ndarray,
) -> None:
    n_scores = len(noise_totals)
    for i in range(len(gains)):
        for k in range(n_scores):
            variance = square[i, n_scores + k] - linear[i, n_scores + k] ** 2 / noise_totals[k]
            if not variance > 1e-6:
                gains[i, k] = -USELESS
                continue
            slope, curvature = float(linear[i, k]), float(square[i, k])
            for j in range(bounds[k], bounds[k + 1]):
                slope -= overlaps[i, j] * pending[j]
                curvature -= float(overlaps[i, j]) ** 2
            spread = math.sqrt(variance)
            gains[i, k] = abs(slope) / spread - hurdles[i]
            if gains[i, k] > 0:
                curvature = max(curvature, 0.0) + _LEAST_CURVATURE * variance
                gains[i, k] = net_gain(slope, curvature, hurdles[i] * spread, KNEE_Z / spread)
