"""From a formula's genes to models: the finished one, and the best at each smaller size."""

from dataclasses import dataclass

import numpy as np

from ..evolution.budget import seconds_left
from ..evolution.operators import Operator
from ..fitted import Model
from .costs import Costs
from .head import Head
from .individual import Formula
from .offers import simplifications, take_up
from .problem import Problem
from .refit import NewtonStep, settled, validation_loss
from .scoring import ScoreTest
from .variants import with_round_thresholds

_SIMPLIFYING_PASSES = 3
_FINAL_STEPS, _FINAL_TOLERANCE = 10, 0.02  # nats
_FRONT_STEPS, _FRONT_TOLERANCE = 4, 0.3
_EVERY_SIZE = 50  # the front skips no weight below this size, and a share of the excess above it
_SKIPPED_SHARE = 1 / 4
_HURRIED_SIZE = 600


@dataclass
class Compilation(Operator):
    """`compile(formula)` cuts out dead parts, lets the weights converge, and returns a `Model`."""

    problem: Problem

    def __call__(self, formula: Formula) -> Model:
        return _model(*_finished(self.problem, formula), chosen=True)


@dataclass
class Front(Operator):
    """`front(formula)` returns `Model`s from one term up to the finished formula, by backward elimination."""

    problem: Problem

    def __call__(self, formula: Formula) -> list[Model]:
        head, costs = _finished(self.problem, formula)
        models = [_model(head, costs, chosen=True)]
        while len(head.pool.terms) > 1:
            head = settled(_smaller(head, costs), costs, _FRONT_STEPS, _FRONT_TOLERANCE)
            model = _model(head, costs, chosen=False)
            if model.terms and model.size < models[-1].size:
                models.append(model)
        return models[::-1]


def _smaller(head: Head, costs: Costs) -> Head:
    if seconds_left() <= 0 and head.size > _HURRIED_SIZE:
        # Weighing each cut would take longer than the time limit allows, so only the largest weights stay.
        sizes = np.abs(head.weights)
        kept = sizes > np.quantile(sizes[sizes > 0], 1 - _SKIPPED_SHARE)
        return Head.of(head.data, head.pool, head.weights * kept / 2, head.biases / 2)
    skipped = max(int((head.size - _EVERY_SIZE) * _SKIPPED_SHARE), 1)
    room = head.size // 2 if seconds_left() <= 0 else head.size - skipped
    return NewtonStep(head, costs).cut(max(room, int(head.pool.sizes.min()) + 2))[0]


def _finished(problem: Problem, formula: Formula) -> tuple[Head, Costs]:
    head, costs = problem.open(formula.genes)
    done: set[object] = set()
    for _ in range(_SIMPLIFYING_PASSES):
        waiting = [i for i, term in enumerate(head.pool.terms) if term not in done]
        if waiting and seconds_left() > 0:
            done.update(head.pool.terms)
            head = take_up(ScoreTest(head, costs), [simplifications(head, waiting)], 0)
    if head.size > problem.room:
        head, _ = NewtonStep(head, costs).cut(problem.room)
    pool = head.pool._replace(terms=with_round_thresholds(head.pool.terms, head.data.cells))
    head = Head(head.data, pool, head.weights, head.biases)
    return settled(head, costs, _FINAL_STEPS, _FINAL_TOLERANCE), costs


def _model(head: Head, costs: Costs, *, chosen: bool) -> Model:
    return head.model({"validation_loss": validation_loss(head, costs), "chosen": float(chosen)})
