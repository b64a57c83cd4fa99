"""`toolbox.evaluate` for networks: the paper's fitness, hits, the scaled squared error or a user's own."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from ..data.training import TrainingData
from ..evolution.budget import Budget
from ..evolution.dispatch import unwrap
from ..evolution.objective import PENALISED_MSE, Objective
from ..evolution.table_evaluation import TableEvaluation
from ..model.losses import LARGEST_LOG
from ..model.table import Table
from . import kernel
from .network import NetworkSpace

CROSS_ENTROPY, HITS = "cross_entropy", "hits"
SMALLEST_INPUT = 1e-9  # as in the primitive `pow`
USUAL_EXPONENT = 2.0  # steeper nodes fit single rows, and explode between them
_LARGEST_PENALTY = 100.0
_SECONDS_PER_ROW_AND_CLASS = 5e-10  # rough; it only sizes the chunks of work
_FLOAT32_ROUNDING = 1e-5
_LARGEST_SPREAD = 1e30  # beyond this, the kernel has probably limited a node


class NetworkEvaluation(TableEvaluation):
    """Built-in fitnesses run in float32. The default is section 3.1's A = 1 / (1 + cross-entropy).

    `table` holds the inputs' logarithms, weights of mean 1 and, for numbers, `standard_targets`.
    """

    def __init__(self, space: NetworkSpace, data: TrainingData, objective: Objective, budget: Budget) -> None:
        super().__init__(space, data, objective, budget)
        self.target_mean, self.target_spread = 0.0, 1.0
        if data.classes is None:
            self.target_mean = np.average(data.targets, weights=data.weights)
            deviations = data.targets - self.target_mean
            self.target_spread = np.sqrt(np.average(deviations**2, weights=data.weights)) or 1.0
        self.penalty_strength = 1 / data.weights.sum() if objective.fitness == PENALISED_MSE else 0.0
        rows = replace(data, targets=self.standard_targets, weights=data.weights / data.weights.mean())
        self.table = Table.of(rows, space.inputs, np.float32, transform=_logarithms)

    def on(self, data: TrainingData) -> Self:
        return type(self)(self.space, data, self.objective, self.budget)

    def take(self, rows: np.ndarray) -> Self:
        some = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(some, name)
        some.data, some.table = self.data.take(rows), self.table.take(rows)
        if "_exact_table" in vars(self):
            some._exact_table = self._exact_table.take(rows)
        return some

    @property
    def standard_targets(self) -> np.ndarray:
        """Class numbers, or the numbers to predict at mean 0 and standard deviation 1."""
        if self.data.classes is not None:
            return self.data.targets
        return (self.data.targets - self.target_mean) / self.target_spread

    def measure(self, genes: np.ndarray) -> np.ndarray:
        fitness = self.objective.fitness
        if fitness == CROSS_ENTROPY:
            return 1 / (1 + self._run(genes, kernel.LOSS, 1) / self._target_moments[0])
        if self.objective.is_scaled:
            return self.limited((self._scaled_errors(genes) * self._penalties(genes))[:, None])
        if fitness == HITS:
            return np.einsum("ij,j->i", self.correct(genes), self.data.weights)[:, None]
        has_one_score = self.space.n_outputs == 1
        return self.own_fitness(
            genes,
            lambda some: self.outputs(some)[:, 0 if has_one_score else slice(None)],
            self.read_only_targets,
        )

    def adequacy(self, scores: np.ndarray) -> np.ndarray:
        """Weighted fitness values as the paper's A, from 0 to 1, whose distance from 1 is the temperature."""
        if not self.objective.is_scaled:
            return scores
        return 1 / (1 + np.abs(scores / self.objective.weights[0]) / self.target_spread**2)

    def outputs(self, genes: np.ndarray) -> np.ndarray:
        """Equations 1 and 2 in float64. Above two classes, the first has the score 0."""
        self.space.check(genes)
        n_outputs = self.space.n_outputs
        outputs = np.zeros((len(genes), n_outputs + (n_outputs > 1), len(self.data.targets)))
        for some in self.slices_of(genes):
            outputs[some, -n_outputs:] = self._exact_scores(genes[some])
        return outputs

    def sizes(self, genes: np.ndarray) -> np.ndarray:
        return np.count_nonzero(genes[:, :, self.space.links :], axis=(1, 2))

    def residuals(self, genes: np.ndarray, squared: bool = False) -> np.ndarray:
        return super().residuals(genes, squared) if self.data.classes is None else 1.0 - self.correct(genes)

    def correct(self, genes: np.ndarray) -> np.ndarray:
        """Section 3.2's vectors: whether each network classifies each row correctly."""
        correct = np.empty((len(genes), self.table.n_rows), np.bool_)
        for some in self.slices_of(genes):
            correct[some] = self._rows(genes[some], kernel.CORRECT)
        return correct

    def first_nodes(self, genes: np.ndarray) -> np.ndarray:
        """The value of each network's first hidden node, shaped (networks, rows)."""
        return self._rows(genes, kernel.FIRST_NODE)

    @cached_property
    def _exact_table(self) -> Table:
        return Table.of(self.data, self.space.inputs, transform=_logarithms)

    @cached_property
    def _target_moments(self) -> tuple[float, float, float]:
        """The table's total weight, and its targets' mean and variance."""
        targets, weights = self.table.lines[-2:].astype(np.float64)
        mean = targets @ weights / (total := weights.sum())
        return total, mean, (targets - mean) ** 2 @ weights / total

    def _exact_scores(self, genes: np.ndarray) -> np.ndarray:
        links, n_outputs = self.space.links, self.space.n_outputs
        owners, places = np.nonzero(genes[:, :-1, links])
        nodes = genes[owners, places]
        node, link = np.nonzero(nodes[:, links : 2 * links])
        used, columns = np.unique(nodes[node, link].astype(np.int64), return_inverse=True)
        exponents = csr_array((nodes[node, links + link], (node, columns)), (len(nodes), len(used)))
        values = exponents @ self._exact_table.input_values(used)
        np.exp(np.minimum(values, LARGEST_LOG, out=values), out=values)
        node, output = np.nonzero(nodes[:, 2 * links :])
        outgoing = (nodes[node, 2 * links + output], (owners[node] * n_outputs + output, node))
        sums = csr_array(outgoing, (len(genes) * n_outputs, len(nodes))) @ values
        return sums.reshape(len(genes), n_outputs, -1) + genes[:, -1, 2 * links :, None]

    def _scaled_errors(self, genes: np.ndarray) -> np.ndarray:
        total, target_mean, target_variance = self._target_moments
        sums = self._run(genes, kernel.MOMENTS, kernel.N_MOMENTS).T
        with np.errstate(all="ignore"):
            means = sums[kernel.SUM] / total
            variances = sums[kernel.SQUARES] / total - means**2
            explained = (sums[kernel.PRODUCTS] / total - means * target_mean) ** 2 / variances
            varies = variances > (_FLOAT32_ROUNDING * (sums[kernel.SHIFT] + means)) ** 2
        explained = np.where(varies & (variances < _LARGEST_SPREAD**2), explained, 0.0)
        return np.maximum(target_variance - explained, 0.0) * self.target_spread**2

    def _penalties(self, genes: np.ndarray) -> Any:
        """Akaike's price for each connection, and a Gaussian prior on exponents, as a factor on the error."""
        if not self.penalty_strength:
            return 1.0
        exponents = genes[:, :, self.space.links : 2 * self.space.links]
        prices = 2 * self.sizes(genes) + np.einsum("ijk,ijk->i", exponents, exponents) / USUAL_EXPONENT**2
        return np.exp(np.minimum(prices * self.penalty_strength, _LARGEST_PENALTY))

    def _rows(self, genes: np.ndarray, task: int) -> np.ndarray:
        return self._run(genes, task, self.table.lines.shape[1])[:, : self.table.n_rows]

    def _run(self, genes: np.ndarray, task: int, width: int) -> np.ndarray:
        self.space.check(genes)
        table, links, out = self.table, self.space.links, np.zeros((len(genes), width))
        parts = (table.lines, table.line_of, table.code_of, table.levels)
        seconds_each = (table.n_rows + 200) * (self.space.n_outputs + 1) * _SECONDS_PER_ROW_AND_CLASS
        self.budget.in_chunks(
            lambda start, stop: kernel.run(genes, start, stop, links, parts, task, out),
            len(genes),
            seconds_each,
        )
        return out


def _logarithms(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, SMALLEST_INPUT))


def follows_own_loss(toolbox: Any) -> bool:
    """Whether `toolbox.evaluate` ranks networks by the loss that Levenberg-Marquardt lowers, and no more."""
    evaluation = unwrap(toolbox.evaluate)[0]
    if not isinstance(evaluation, NetworkEvaluation):
        return False
    objective = evaluation.objective
    return (objective.fitness == CROSS_ENTROPY or objective.is_scaled) and not objective.with_size


def adequacy_of(toolbox: Any, scores: np.ndarray) -> np.ndarray:
    """The paper's A for these weighted values of `toolbox.evaluate`. A user's own serve as they are."""
    evaluation = unwrap(toolbox.evaluate)[0]
    return evaluation.adequacy(scores) if isinstance(evaluation, NetworkEvaluation) else scores
