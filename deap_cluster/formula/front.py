"""From a search to models: the chosen formula, and the smaller ones that a rising price leaves."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from ..fitted import Model
from ..model.losses import LogLoss
from ..model.terms import Term, features_of
from .basis import Basis
from .fit import Fit, Score
from .individual import Formula
from .problem import Problem
from .projection import chosen_fit, node_price, pruning
from .search import Search
from .state import State

_ROUNDING = 1e-5  # of the target's deviation; a smaller bias is what float32 leaves of none


class Front:
    """A toolbox's `compile` and `front`. `room` is the size that terms and weights may take."""

    def __init__(self, search: Search, room: int) -> None:
        self.search, self.problem, self.room = search, search.problem, room

    def compile(self, individual: Formula) -> Model:
        """The `Model` that an individual's search has reached."""
        fit = chosen_fit(self.search, self.search.state_of(individual), self.room)
        return _model_of(self.problem, fit.basis, fit.scores)

    def models(self, individual: Formula) -> list[Model]:
        """Models from one term up to the chosen one.

        Each one's `info["validation_loss"]` is the held-out loss of the runs' formulas, pruned to its size.
        """
        state, n_runs = self.search.state_of(individual), len(self.problem.held_out)
        tracing = [partial(self._curve, state, run) for run in range(n_runs)]
        models, *curves = self.problem.side_by_side([partial(self._models, state), *tracing])
        for model in models:
            loss = sum(np.interp(model.size, *each) for each in curves) / self.problem.held_out.sum()
            model.info |= {
                "validation_loss": float(loss * self.problem.loss_unit),
                "chosen": float(model is models[0]),
            }
        return models[::-1]

    def _models(self, state: State) -> list[Model]:
        problem, fit = self.problem, chosen_fit(self.search, state, self.room)
        found: list[tuple[Model, float]] = []
        for _ in chain([None], pruning(fit, node_price(problem, state))):
            model = _model_of(problem, fit.basis, fit.scores)
            loss = problem.loss.values(fit.values, problem.targets) @ problem.data.weights
            while len(found) > 1 and loss <= found[-1][1]:  # a larger model that fits no better
                found.pop()
            if not found or (model.terms and model.size < found[-1][0].size and loss > found[-1][1]):
                found.append((model, loss))
        return [model for model, _ in found]

    def _curve(self, state: State, run: int) -> np.ndarray:
        """A row of rising sizes and a row of summed held-out losses, as a run prunes its formula."""
        problem, points = self.problem, []
        fit = self.search.fit_of(run, state.best, self.search.basis_of(state), state.noise)
        for _ in chain([None], pruning(fit, node_price(problem, state), stride=2)):
            points.append(self._point(fit, run))
        if state.round:  # the chosen formula may be longer than any run's, if the plain columns do better
            linear = self.search.fit_of(run, self.search.linear, problem.basis, state.noise)
            if (point := self._point(linear, run))[0] > points[0][0] and point[1] < points[0][1]:
                points.insert(0, point)
        return np.transpose(points[::-1])

    def _point(self, fit: Fit, run: int) -> tuple[float, float]:
        loss = self.problem.loss.values(fit.values, self.problem.targets) @ self.problem.held_out[run]
        return fit.size + max(len(fit.scores) - 1, 1), loss


def _model_of(problem: Problem, basis: Basis, scores: Sequence[Score]) -> Model:
    products = list(dict.fromkeys(product for each in scores for product in each.products))
    places = {product: place for place, product in enumerate(products)}
    weights, biases = np.zeros((len(scores), len(products))), np.array([each.bias for each in scores])
    for own, score in zip(weights, scores, strict=True):
        own[[places[each] for each in score.products]] = score.weights
    terms = list(map(basis.term_of, products))
    order = _by_column(terms, np.abs(weights).sum(axis=0) * basis.deviations(products))
    if isinstance(problem.loss, LogLoss):
        biases += problem.loss.scores_of(problem.data.class_shifts)
        biases -= biases[0] * (len(biases) > 1)
    elif problem.loss.link == "log":
        biases += math.log(problem.scale)
    else:
        weights, biases = weights * problem.scale, biases * problem.scale + problem.offset
        if terms and abs(biases[0]) < _ROUNDING * problem.scale:
            biases[0] = 0.0
    return Model.trained(
        problem.data,
        [terms[i] for i in order],
        weights[:, order],
        biases,
        loss=problem.model_loss,
        monotonic=problem.constraints.monotonic,
        keep_unweighted=True,  # an included term stays, even if a monotone direction holds its weight at 0
    )


def _by_column(terms: Sequence[Term], strengths: np.ndarray) -> list[int]:
    """An order in which each term stands with the strongest of its columns, after those of fewer columns."""
    columns = [{feature.column for feature in features_of([term])} for term in terms]
    totals: Counter[int] = Counter()
    for own, strength in zip(columns, strengths.tolist(), strict=True):
        totals.update(dict.fromkeys(own, strength / len(own)))
    leaders = [min((-totals[column], column) for column in own) for own in columns]
    return sorted(range(len(terms)), key=lambda i: (leaders[i], len(columns[i]), -strengths[i]))
