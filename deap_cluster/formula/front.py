"""From a finished search to models: the chosen formula, and the smaller ones that a rising price leaves."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from ..fitted import Model
from ..model.losses import LogLoss
from ..model.terms import Term, features_of, size_of
from .basis import Basis
from .complexity import WEIGHT_SIZE, Prices
from .factors import Factor
from .fitting import Fit, values_of
from .individual import Formula
from .proposers import edited, scanned, shared
from .reference import blend, linear_runs
from .search import Search
from .state import State
from .step import Score

_NODE_PRICE = 0.005  # nats, times the root of the rows: a fixed share of the held-out loss's own uncertainty
_NEGLIGIBLE = 0.01  # of a number's variance; where the noise is less, further terms are exact but of no use
_CHANCE_GAIN = 2.0  # nats; a held-out gain that pure noise rarely reaches
_FEW_ROWS = 30  # too few for held-out rows to show anything


class Front:
    """A toolbox's `compile` and `front`. `room` is the size that terms and weights may take."""

    def __init__(self, search: Search, room: int) -> None:
        self.search, self.problem, self.room = search, search.problem, room

    def compile(self, individual: Formula) -> Model:
        """The chosen `Model` of an individual's search."""
        state = self.search.state_of(individual)
        fit, _ = self._chosen(state)
        return self._model(
            fit.basis, fit.scores, {"validation_loss": state.best_loss * self.problem.loss_unit}
        )

    def __call__(self, individual: Formula) -> list[Model]:
        """Models from one term up to the chosen one, each with the held-out loss at its size."""
        state = self.search.state_of(individual)
        fit, prices = self._chosen(state)
        formulas = [list(fit.scores), *(list(fit.scores) for _ in _pruned(fit, prices.per_node) if fit.uses)]
        sizes, losses = self._held_out_by_size(state, prices)
        models: dict[int, Model] = {}
        for scores in formulas:
            loss = np.interp(_size(fit.basis, scores), sizes, losses).item() * float(self.problem.loss_unit)
            model = self._model(fit.basis, scores, {"validation_loss": loss, "chosen": float(not models)})
            if model.size < min(models, default=math.inf):
                models[model.size] = model
        return list(models.values())[::-1]

    def _chosen(self, state: State) -> tuple[Fit, Prices]:
        problem, basis = self.problem, self.search.basis_of(state)
        has_time = problem.budget.seconds_left() > 0
        members = [state.best, *[state.runs] * (1 and state.best_round < state.round)]
        members += [linear_runs(problem)] if state.round and has_time and problem.plain and 1 else []
        reference, prior = blend(problem, basis, members), problem.prior_loss
        gain = (prior[0] - reference.loss) * problem.held_out.sum() / prior[1]
        per_node = _NODE_PRICE * math.sqrt(problem.evidence) / max(len(reference.scores) - 1, 1) ** 0.5
        prices = Prices(0.2 * per_node, per_node)
        if not state.round or (gain < _CHANCE_GAIN and problem.evidence >= _FEW_ROWS):
            start = [
                Score(
                    given := tuple(each for each in score.products if each in basis.given),
                    np.zeros(len(given)),
                    bias,
                )
                for score, bias in zip(state.best[0], problem.baseline.tolist(), strict=True)
            ]
            fit = Fit(problem, basis, start, problem.data.weights, reference.noise).settled(prices)
        else:
            noise = reference.noise + _NEGLIGIBLE * prior[1] * (problem.data.classes is None)
            targets = problem.loss.predictions(values_of(basis, reference.scores))
            fit = Fit(problem, basis, reference.scores, problem.data.weights, noise, targets)
            fit.improve(Prices(prices.per_nat / 4, per_node / 4))
            fit.improve(prices)
            self._polish(fit, prices, 3)
        if _size(basis, fit.scores) > self.room:
            fit.kept = (
                frozenset(
                    (Factor(v),)
                    for v, each in enumerate(basis.variables)
                    if each.term in problem.constraints.included
                )
                & basis.given
            )
            next(None for _ in _pruned(fit, prices.per_node) if _size(basis, fit.scores) <= self.room)
            self._polish(fit, prices._replace(room=self.room), 4 * bool(state.round))
        return fit, prices

    def _polish(self, fit: Fit, prices: Prices, n_steps: int) -> None:
        generator = np.random.default_rng(0)
        for _ in range(n_steps):
            if self.problem.budget.seconds_left() > 0:
                fit.improve(prices, [scanned, edited, shared], generator)
        fit.improve(prices)

    def _held_out_by_size(self, state: State, prices: Prices) -> tuple[np.ndarray, np.ndarray]:
        """Sizes and held-out losses, as each run prunes its own formula."""
        search, problem, basis = self.search, self.problem, self.search.basis_of(state)

        def curve(run: int) -> list[tuple[float, float]]:
            fit, held = search.fit_of(run, state.best, basis, state.noise), problem.held_out[run]
            points = []
            for _ in chain([None], _pruned(fit, prices.per_node, 4.0)):
                points.append((fit.size, problem.loss.values(fit.values, problem.targets) @ held))
                if problem.budget.seconds_left() <= 0:
                    break
            return points[::-1]

        curves = [np.transpose(each) for each in search.each_run(curve)]
        sizes = np.unique(np.concatenate([each[0] for each in curves]))
        return sizes, sum(np.interp(sizes, *each) for each in curves) / problem.held_out.sum()

    def _model(self, basis: Basis, scores: Sequence[Score], info: dict[str, float]) -> Model:
        problem, data = self.problem, self.problem.data
        products = list(dict.fromkeys(product for each in scores for product in each.products))
        places = {product: place for place, product in enumerate(products)}
        weights, biases = np.zeros((len(scores), len(products))), np.array([each.bias for each in scores])
        for own, score in zip(weights, scores, strict=True):
            own[[places[each] for each in score.products]] = score.weights
        terms, deviations = list(map(basis.term_of, products)), basis.deviations(products)
        order = _by_column(terms, np.abs(weights).sum(axis=0) * deviations)
        if isinstance(problem.loss, LogLoss):
            biases += problem.loss.scores_of(data.class_shifts)
            biases -= biases[0] * (len(biases) > 1)
        elif problem.loss.link == "log":
            biases += math.log(problem.scale)
        else:
            weights, biases = weights * problem.scale, biases * problem.scale + problem.offset
        options = {"info": info, "loss": problem.model_loss, "monotonic": problem.constraints.monotonic}
        return Model.trained(data, [terms[i] for i in order], weights[:, order], biases, **options)


def _pruned(fit: Fit, per_node: float, rise: float = 2.0) -> Iterator[None]:
    """Drop terms at a rising price until only those that must stay are left. Yields after each fall."""
    while fit.uses.keys() - fit.kept and per_node < 1e100:
        before = fit.uses.total()
        fit.prune(per_node * rise)
        if fit.uses.total() > 0.85 * before:
            per_node *= rise
        if fit.uses.total() < before:
            yield


def _size(basis: Basis, scores: Sequence[Score]) -> int:
    products = [product for each in scores for product in each.products]
    return size_of(list(dict.fromkeys(map(basis.term_of, products)))) + WEIGHT_SIZE * len(products)


def _by_column(terms: Sequence[Term], strengths: np.ndarray) -> list[int]:
    """An order in which each term stands with the strongest of its columns, and those of one column lead."""
    columns = [{feature.column for feature in features_of([term])} for term in terms]
    totals: dict[int, float] = {}
    for own, strength in zip(columns, strengths.tolist(), strict=True):
        for column in own:
            totals[column] = totals.get(column, 0.0) + strength / len(own)
    keys = [
        (min((-totals[column], column) for column in own), len(own), -strength)
        for own, strength in zip(columns, strengths, strict=True)
    ]
    return sorted(range(len(terms)), key=keys.__getitem__)
