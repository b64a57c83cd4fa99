"""`toolbox.refine`: Levenberg-Marquardt on a network's existing connections."""

from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ..evolution.budget import Budget, OutOfTime
from ..evolution.individual import clone
from ..evolution.levenberg_marquardt import levenberg_marquardt
from ..evolution.operators import Operator, finite
from ..model.losses import default_loss
from ..settings import check_count, check_number
from .evaluation import USUAL_EXPONENT, NetworkEvaluation, follows_own_loss
from .network import Network

_JACOBIAN_BLOCK = 2**18  # numbers
_LARGEST_LOG = 80.0  # as in the evaluation kernel
_ROWS_WORTH_THREADS = 4000  # on fewer, a refinement mostly holds the GIL
_CALLS_PER_WEIGHT = 10


class Residuals:
    """Residuals sqrt(2 × weight × the row's loss) as a function of `Network.weights`.

    Their squares sum to twice the loss, which least squares can then minimise.
    """

    def __init__(self, network: Network, evaluation: NetworkEvaluation) -> None:
        table = evaluation.table
        sources, powers, _, _ = network.space.split(network.genes)
        self.link_node = np.nonzero(powers[powers[:, 0] != 0])[0]
        self.out_node, self.out_class = np.nonzero(network.coefficients)
        self.n_nodes, self.n_outputs = network.n_nodes, network.space.n_outputs
        self.logs = table.input_values(sources[powers != 0].astype(np.int64)).astype(np.float64)
        self.loss = default_loss(evaluation.data.classes)
        self.targets = (
            evaluation.standard_targets if evaluation.objective.is_scaled else evaluation.data.targets
        )
        self.row_weights = table.lines[-1, : table.n_rows].astype(np.float64)

    def __call__(self, weights: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        return self._forward(weights, rows)[0]

    def jacobian(self, weights: np.ndarray, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and their derivatives shaped (weights, rows)."""
        residuals, nodes, coefficients, scores = self._forward(weights, rows)
        errors = self.loss.derivatives(scores, self.targets[rows])[0][-self.n_outputs :]
        # A confidently correct row has residual 0 and derivative 0/0, whose limit is 0.
        errors *= np.divide(
            self.row_weights[rows], residuals, out=np.zeros_like(residuals), where=residuals > 0
        )
        by_exponent = ((coefficients @ errors) * nodes)[self.link_node] * self.logs[:, rows]
        return residuals, np.vstack([by_exponent, errors[self.out_class] * nodes[self.out_node], errors])

    def _forward(self, weights: np.ndarray, rows: slice) -> tuple[np.ndarray, ...]:
        n_links, targets = len(self.link_node), self.targets[rows]
        exponents, coefficients = np.zeros((self.n_nodes, n_links)), np.zeros((self.n_nodes, self.n_outputs))
        exponents[self.link_node, np.arange(n_links)] = weights[:n_links]
        coefficients[self.out_node, self.out_class] = weights[n_links : -self.n_outputs]
        nodes = np.exp(np.minimum(exponents @ self.logs[:, rows], _LARGEST_LOG))
        scores = coefficients.T @ nodes + weights[-self.n_outputs :, None]
        if self.n_outputs > 1:
            scores = np.vstack([np.zeros(len(targets)), scores])
        return (
            np.sqrt(2 * self.row_weights[rows] * self.loss.values(scores, targets)),
            nodes,
            coefficients,
            scores,
        )


class ReducedSystem:
    """A problem with the same sum of squares, gradient and JᵀJ, but only one more residual than weights.

    Levenberg-Marquardt takes the same steps on it. It never has too few residuals, and its size does not
    grow with the table.

    `pull` adds the squares of the exponents, times this share of the sum of squares at the start.
    """

    def __init__(self, residuals: Residuals, start: np.ndarray, budget: Budget, pull: float = 0.0) -> None:
        self.residuals = residuals
        self.budget = budget
        size = max(_JACOBIAN_BLOCK // len(start), 1)
        self._blocks = [slice(row, row + size) for row in range(0, len(residuals.targets), size)]
        self._ridges = np.zeros(len(start))
        if pull:
            self._ridges[: len(residuals.link_node)] = pull * self._squares(start)

    def _squares(self, weights: np.ndarray) -> float:
        return sum(np.square(self.residuals(weights, rows)).sum() for rows in self._blocks)

    def function(self, weights: np.ndarray) -> np.ndarray:
        self.budget.check_time()
        reduced = np.zeros(len(weights) + 1)
        reduced[0] = np.sqrt(self._squares(weights) + self._ridges @ weights**2)
        return reduced

    def jacobian(self, weights: np.ndarray) -> np.ndarray:
        gram, gradient, squares = np.diag(self._ridges), self._ridges * weights, self._ridges @ weights**2
        for rows in self._blocks:
            residuals, slopes = self.residuals.jacobian(weights, rows)
            gram += slopes @ slopes.T
            gradient += slopes @ residuals
            squares += residuals @ residuals
        along = gradient / (np.sqrt(squares) or 1.0)
        scale = np.sqrt(gram.diagonal()) + 1e-100
        values, vectors = np.linalg.eigh((gram - np.outer(along, along)) / np.outer(scale, scale))
        return np.vstack([along, np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * scale])


class Refinement(Operator):
    """`refine(network, tolerance=0.01, max_nfev=100)` returns a refined copy, never a less fit one.

    Levenberg-Marquardt lowers the cross-entropy or the squared error, and stops at a step that gains less
    than the share `tolerance`. With any other fitness, a simplex search on `toolbox.evaluate` follows.
    """

    def __init__(self, toolbox: Any) -> None:
        self.toolbox = toolbox
        self.evaluation = toolbox.evaluation
        self._is_judging = False

    def gains_from_threads(self) -> bool:
        return follows_own_loss(self.toolbox) and self.evaluation.table.n_rows > _ROWS_WORTH_THREADS

    def __call__(self, network: Network, tolerance: float = 0.01, max_nfev: int = 100) -> Network:
        check_number("tolerance", tolerance, 1e-15, 1)
        check_count("max_nfev", max_nfev)
        if self._is_judging:
            raise _EvaluateRefines
        evaluation = self.evaluation
        refined = (
            _in_standard_units(network, evaluation) if evaluation.objective.is_scaled else clone(network)
        )
        residuals, pull = Residuals(refined, evaluation), evaluation.penalty_strength / USUAL_EXPONENT**2
        for _ in range(2 if pull else 1):  # the pull is a share of the error, which the first pass lowers
            with np.errstate(all="ignore"):
                system = ReducedSystem(residuals, refined.weights, evaluation.budget, pull)
            refined.weights = levenberg_marquardt(
                system.function, system.jacobian, refined.weights, tolerance, max_nfev
            )
        if follows_own_loss(self.toolbox):
            return refined
        try:
            self._is_judging = True
            return self._fittest_near([clone(network), refined], max_nfev)
        except _EvaluateRefines:
            return refined
        finally:
            self._is_judging = False

    def _fittest_near(self, starts: list[Network], max_nfev: int) -> Network:
        """The fittest of `starts` by `toolbox.evaluate`, after a simplex search on its first objective."""
        for each in starts:
            self._score(each)
        best = max(starts, key=attrgetter("fitness"))

        def loss(weights: np.ndarray) -> float:
            nonlocal best
            self.evaluation.budget.check_time()
            trial = clone(best)
            trial.weights = weights
            score = self._score(trial)
            best = max(best, trial, key=attrgetter("fitness"))
            return -score

        calls = max_nfev + _CALLS_PER_WEIGHT * len(best.weights)
        with suppress(OutOfTime):
            minimize(loss, best.weights, method="Nelder-Mead", options={"maxfev": calls})
        return best

    def _score(self, network: Network) -> float:
        scores = finite(np.ravel(self.toolbox.evaluate(network)) * network.fitness.weights)
        network.fitness.wvalues = tuple(scores.tolist())
        return scores[0]


class _EvaluateRefines(Exception):
    """The user's `evaluate` calls `refine`, as in a memetic algorithm, so it cannot also judge for it."""


def _in_standard_units(network: Network, evaluation: NetworkEvaluation) -> Network:
    """A copy whose output is the best line through the network's, for `evaluation.standard_targets`."""
    (slope,), (intercept,) = evaluation.scaling(network.genes[None])
    spread, twin = evaluation.target_spread, clone(network)
    weights = twin.weights
    weights[np.count_nonzero(twin.exponents) :] *= slope / spread
    weights[-1] += (intercept - evaluation.target_mean) / spread
    twin.weights = weights
    return twin
