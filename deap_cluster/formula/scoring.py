"""A term's fitness: how much it would lower the head's penalised loss, by a score test."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from ..evolution.budget import in_chunks
from ..evolution.operators import Evaluation
from ..jit import kernel
from .costs import Costs
from .head import Head
from .pool import standardise
from .selection import net_gain
from .tuning import T


class ScoreTest:
    """Judges new terms against one head, after removing the part that its terms explain already."""

    def __init__(self, head: Head, costs: Costs) -> None:
        self.head, self.costs = head, costs
        self.judged = 0
        residuals, curvatures, noise = head.lines
        lines, bounds = [residuals, noise], [0]
        for weights, curvature in zip(head.weights, curvatures, strict=True):
            root = np.sqrt(curvature)
            basis = np.vstack([root, head.pool.values[weights != 0] * root])
            gram = (basis @ basis.T).astype(np.float64)
            gram.flat[:: len(gram) + 1] += 1e-4 * gram.diagonal() + T.ridge
            whitener = dtrtri(dpotrf(gram, lower=1)[0], lower=1)[0]
            lines.append((whitener.astype(np.float32) @ basis) * root)
            bounds.append(bounds[-1] + len(basis))
        self._linear = np.vstack(lines).T
        self._square = head.lines[1:].reshape(2 * len(noise), -1).T
        self._bounds = np.array(bounds)
        self._noise_totals = noise.sum(axis=1, dtype=np.float64)

    def gains(self, values: np.ndarray, lengths: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """Nats gained by each standardised term in each score. Below 0, the nearer misses rank higher."""
        gains = np.empty((len(values), len(self._noise_totals)))
        _gains(values @ self._linear, (values * values) @ self._square, self._bounds, self._noise_totals,
               self.costs.hurdles(lengths), prices + 2 * self.costs.node_price, T.theta, T.sfloor, gains)
        return gains


@kernel
def _gains(linear, square, bounds, noise_totals, hurdles, prices, theta, sfloor, gains):
    n_scores = len(noise_totals)
    for i in range(len(gains)):
        for k in range(n_scores):
            variance = square[i, n_scores + k] - linear[i, n_scores + k] ** 2 / noise_totals[k]
            if not variance > 1e-6:
                gains[i, k] = -1e6
                continue
            curvature = float(square[i, k])
            for j in range(bounds[k], bounds[k + 1]):
                curvature -= float(linear[i, 2 * n_scores + j]) ** 2
            spread = math.sqrt(variance)
            curvature = max(curvature, 0.0) + sfloor * variance
            lasso = hurdles[i] * spread
            gain = net_gain(float(linear[i, k]), curvature, lasso, theta / spread if theta > 0 else -theta)
            if abs(linear[i, k]) <= lasso:
                gain = (abs(linear[i, k]) - lasso) / spread
            gains[i, k] = gain - prices[i]


class TermEvaluation(Evaluation):
    """Stands in for another toolbox's `evaluate`, and remembers everything that it has judged.

    `outputs(genes)` gives raw values, and `describe(genes)` rows of lengths and prices.
    """

    def __init__(
        self, test: ScoreTest, outputs: Callable[[np.ndarray], np.ndarray], describe: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.test, self.outputs, self.describe = test, outputs, describe
        self._seen: list[tuple[np.ndarray, np.ndarray]] = []

    def _standardised(self, genes: np.ndarray) -> np.ndarray:
        return standardise(self.outputs(genes), self.test.head.data.weights)[0]

    def values(self, genes: np.ndarray) -> np.ndarray:
        lengths, prices = self.describe(genes)
        n_rows = len(self.test.head.data.weights)
        size, best = max(2**16 // n_rows, 24), np.empty(len(genes))

        def task(first: int, stop: int) -> None:
            for batch in range(first, stop):  # of a fixed size, because BLAS rounds differently for each
                part = slice(batch * size, (batch + 1) * size)
                gains = self.test.gains(self._standardised(genes[part]), lengths[part], prices[part])
                best[part] = gains.max(axis=1)

        in_chunks(task, -(-len(genes) // size), size * n_rows * 2e-9)
        self.test.judged += len(genes)
        self._seen.append((genes, best))
        return best[:, None]

    def shortlist(self, count: int) -> np.ndarray:
        """The genes of the best terms that would pay, without near copies of better ones."""
        genes, gains = (np.concatenate(each) for each in zip(*self._seen, strict=True))
        best = np.unique(-gains.round(3), return_index=True)[1][: 5 * count]
        genes = genes[best[gains[best] > 0]]
        if not len(genes):
            return genes
        values = self._standardised(genes)
        values /= np.linalg.norm(values, axis=1, keepdims=True)
        alike = np.abs(values @ values.T) > T.alike
        blocked, kept = np.zeros(len(genes), bool), []
        for row in range(len(genes)):
            if not blocked[row]:
                kept.append(row)
                blocked |= alike[row]
        return genes[kept[:count]]
