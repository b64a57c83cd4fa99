"""What a toolbox's operators share: the table, the costs, and the way between genes and heads."""

from dataclasses import replace

import numpy as np

from ..data.training import TrainingData
from ..evolution.operators import Evaluation
from .costs import Costs
from .head import Head
from .individual import FormulaSpace, Progress, progress_of
from .plain import PlainTerms
from .pool import Pool
from .refit import validation_loss


class Problem:
    """`room` is the size that terms and weights may take."""

    def __init__(self, data: TrainingData, space: FormulaSpace, room: int) -> None:
        self.data, self.space, self.room = data, space, room
        self.plain = PlainTerms(data)
        self._costs = Costs.for_table(len(self.plain.features), space.n_scores, float(data.weights.sum()))
        self.priors = Head.empty(data)
        self._latest: tuple[bytes, Head] | None = None

    def head_of(self, genes: np.ndarray) -> Head:
        latest = self._latest
        if latest is not None and latest[0] == genes.tobytes():
            return latest[1]
        terms, weights, biases = self.space.read(genes)
        return Head.of(self.data, Pool.of(terms, self.data), weights, biases)

    def store(self, genes: np.ndarray, head: Head, progress: Progress) -> None:
        self.space.write(genes, head.pool.terms, head.weights, head.biases, progress)
        self._latest = genes.tobytes(), head

    def costs_for(self, head: Head, progress: Progress) -> Costs:
        node_price = max(self._costs.node_price, progress.node_price)
        return replace(
            self._costs, node_price=node_price, strict=not progress.lenient, gain=self.priors.loss - head.loss
        )

    def open(self, genes: np.ndarray) -> tuple[Head, Costs]:
        head = self.head_of(genes)
        return head, self.costs_for(head, progress_of(genes))


class FormulaEvaluation(Evaluation):
    """Minus the estimated log loss on new rows."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def values(self, genes: np.ndarray) -> np.ndarray:
        return np.array([[-validation_loss(*self.problem.open(each))] for each in genes])
