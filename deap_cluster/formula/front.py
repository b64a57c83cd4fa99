"""From a formula's genes to models: the finished one, and the best at each smaller size."""

import math

from ..evolution.budget import seconds_left, until
from ..evolution.operators import Operator
from ..model.model import Model
from .costs import Costs
from .head import Head
from .individual import Formula
from .offers import simplifications, take_up
from .problem import Problem
from .refit import NewtonStep, settled, validation_loss
from .scoring import ScoreTest
from .variants import with_round_thresholds

_SIMPLIFYING_PASSES = 3
_EVERY_SIZE = 50  # above it, neighbours on the front lie further apart


class Compilation(Operator):
    """`compile(formula)` cuts out dead parts, lets the weights converge, and returns a `Model`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def __call__(self, formula: Formula) -> Model:
        return _model(*self._finished(formula), chosen=True)

    def _finished(self, formula: Formula) -> tuple[Head, Costs]:
        hurried = seconds_left() <= 0
        with until(math.inf):
            head, costs = self.problem.open(formula.genes)
            done: set[object] = set()
            for _ in range(0 if hurried else _SIMPLIFYING_PASSES):
                if waiting := [i for i, term in enumerate(head.pool.terms) if term not in done]:
                    done.update(head.pool.terms)
                    head = take_up(ScoreTest(head, costs), [simplifications(head, waiting)], 0)
            if costs.size_of(head.pool.terms, head.weights) > self.problem.room:
                head = NewtonStep(head, costs).cut(self.problem.room)[0]
            pool = head.pool._replace(terms=with_round_thresholds(head.pool.terms, head.data.cells))
            head = Head(head.data, pool, head.weights, head.biases)
            return settled(head, costs, 1 if hurried else 10, 0.02), costs


class Front(Compilation):
    """`front(formula)` returns `Model`s from one term up to the finished formula, by backward elimination."""

    def __call__(self, formula: Formula) -> list[Model]:  # type: ignore[override]
        head, costs = self._finished(formula)
        models = [_model(head, costs, chosen=True)]
        while len(head.pool.terms) > 1:
            hurried = seconds_left() <= 0
            smallest = min(costs.shape(term).size for term in head.pool.terms) + 2
            size = costs.size_of(head.pool.terms, head.weights)
            room = size // 2 if hurried else size - max((size - _EVERY_SIZE) // 6, 1)
            with until(math.inf):
                head = settled(
                    NewtonStep(head, costs).cut(max(room, smallest))[0], costs, 1 if hurried else 4, 0.3
                )
            model = _model(head, costs, chosen=False)
            if model.terms and model.size < models[-1].size:
                models.append(model)
        return models[::-1]


def _model(head: Head, costs: Costs, *, chosen: bool) -> Model:
    return head.model({"validation_loss": validation_loss(head, costs), "chosen": float(chosen)})
