"""One Newton step on one score, in which terms may enter and leave."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..model.newton import minimise
from .basis import LENGTH, SIZE, VARIABLE
from .complexity import SHARED_LENGTH, WEIGHT_SIZE, Prices
from .factors import LINE, LOG, Product
from .fit import Fit, Residuals, Score
from .selection import Candidates, select

LEAST_RIDGE = 3e-4  # or a steep line would pass for a step
_SHRINKAGE = 0.4  # nats, for each nat of a term's description length
_CLEAR_EFFECT = 4.0  # a weight that moves the score by more than this is hardly shrunk
_FIRST_ADDS = 4  # terms in one step, plus a third of those present
_PROHIBITIVE = 1e6  # nats
_DOUBT = 0.1  # the share of its saved prices that a step must gain, or else its weights are refitted
_JITTER = 3e-6  # keeps a float32 Gram matrix positive
_SLACK = 0.5  # nats; a step on a sample of the rows may lose this much on all of them


class Trial(NamedTuple):
    """Chosen terms, their standardised weights and the level of the score. The objective is in nats."""

    chosen: np.ndarray
    scaled: np.ndarray
    level: float
    values: np.ndarray
    objective: float


class NewtonStep:
    """Lowers the loss plus the ridge plus the terms' prices. `products` has the present ones first."""

    def __init__(self, residuals: Residuals, offers: list[Product], prices: Prices) -> None:
        self.fit = fit = residuals.fit
        self.loss, self.targets = residuals.loss, fit.targets[residuals.number]
        self.score = score = fit.scores[residuals.number]
        self.weights, count = fit.weights / fit.noise, len(score.products)
        self.products = list(
            dict.fromkeys([*score.products, *fit.problem.constraints.allowed(offers, fit.basis)])
        )
        self.records = fit.basis.records(self.products)
        self.design, pulls = residuals.design(self.records)
        self.kept = (
            [place for place, each in enumerate(score.products) if each in fit.kept] if fit.kept else []
        )
        self.costs, self.candidates = self._priced(prices)
        self.room = prices.room - fit.size if prices.room < np.inf else np.inf

        scaled = score.weights * self.design.scales[:count]
        self.gram = _gram_of(self.design.matrix, fit)
        self.slopes = self.design.matrix @ pulls + self.gram[:, :count] @ scaled
        self.gram.flat[:: len(self.gram) + 1] += score.ridge + _JITTER * self.gram.diagonal()
        level = score.bias + score.weights @ self.design.means[:count]
        self.start = self._trial(np.arange(count), scaled, level, fit.values[residuals.number])
        self.level = level + residuals.values.sum() / (residuals.curvatures.sum() + 1e-30)

    def if_better(self) -> tuple[Score, np.ndarray] | None:
        """The new score and its values, unless no step lowers the objective."""
        max_drops = 2 * len(self.products)
        while True:
            trial = self._attempt(max_drops)
            if trial.objective <= self.start.objective + _SLACK:
                return self._result(
                    trial if self.fit.is_projection or self.fit.problem.is_tiny else self._shrunk(trial)
                )
            # A term that separates classes only looks cheap to drop, since the loss is flat around it.
            dropped = len(self.start.chosen) - int(np.count_nonzero(trial.chosen < len(self.start.chosen)))
            if not min(dropped, max_drops):
                return None
            max_drops = min(dropped, max_drops) // 3

    def with_drops(self, max_drops: int) -> tuple[Score, np.ndarray]:
        """The new score and its values, even if the terms that left were worth more than they seemed."""
        return self._result(self._attempt(max_drops))

    def _priced(self, prices: Prices) -> tuple[np.ndarray, Candidates]:
        fit, count = self.fit, len(self.score.products)
        variables = self.records[:, :, VARIABLE].astype(np.int64)
        naming = prices.of_variables(fit.reads)
        sizes = (self.records[:, :, SIZE] + (variables < len(naming))).sum(axis=1) - 1 + WEIGHT_SIZE
        costs = (prices.per_nat * self.records[:, :, LENGTH] + np.append(naming, 0.0)[variables]).sum(axis=1)
        if len(fit.scores) > 1 and fit.uses:
            users = np.array([fit.uses.get(each, 0) for each in self.products])
            users[:count] -= 1
            costs[users > 0], sizes[users > 0] = prices.per_nat * SHARED_LENGTH + naming.min(), WEIGHT_SIZE
        self.lengths = costs / (prices.per_nat or 1.0)
        costs += prices.per_node * sizes
        if fit.is_projection:
            costs[self._doubles()] = _PROHIBITIVE
        asked = np.where(self.design.supports < fit.problem.support, np.inf, costs)
        asked[:count] = costs[:count]
        asked[self.kept], costs[self.kept], self.lengths[self.kept] = -np.inf, 0.0, 0.0
        return costs, Candidates(asked, sizes, fit.problem.constraints.signs_of(self.products, fit.basis))

    def _doubles(self) -> list[int]:
        """Lines and logarithms whose column has the other, stronger, already. As a pair they mislead."""
        strengths = np.abs(self.score.weights) * self.design.scales[: len(self.score.products)]
        places = [*np.argsort(-strengths).tolist(), *range(len(strengths), len(self.products))]
        taken, doubles = set(), []
        for place in places:
            (variable, shape, knot, _), *others = self.products[place]
            if not others and (shape == LOG or (shape == LINE and not knot)):
                if variable in taken:
                    doubles.append(place)
                elif place < len(strengths):
                    taken.add(variable)
        return doubles

    def _attempt(self, max_drops: int) -> Trial:
        count = len(self.score.products)
        max_adds = _FIRST_ADDS + count // 3
        chosen, scaled = select(
            self.gram, self.slopes, self.candidates, count, max_adds, max_drops, self.room
        )
        kept_lead = self.kept == [*range(len(self.kept))]
        if self.fit.is_projection and 1 < len(self.products) == count < max_drops and kept_lead:
            # A redundant sum loses its longest terms first, even one that could replace several.
            forward = select(
                self.gram, self.slopes, self.candidates, len(self.kept), count, max_drops, self.room
            )
            chosen, scaled = min((chosen, scaled), forward, key=lambda each: self._promise(*each))
        trial = self._trial(chosen, scaled, self.level)
        # Prices that were saved must not hide a step that overshot.
        saved = max(self.costs[:count].sum() - self.costs[chosen].sum(), 0.0)
        return (
            trial
            if trial.objective <= self.start.objective + _SLACK - saved * _DOUBT
            else self._refitted(trial)
        )

    def _shrunk(self, trial: Trial) -> Trial:
        """Terms were chosen for looking good, so each weight is pulled in by what chance could have added."""
        chosen, scaled = trial.chosen, trial.scaled
        if not len(chosen):
            return trial
        gram = self.gram[chosen][:, chosen]
        squares = scaled**2 + 1e-12
        pulled = gram + np.diag(
            _SHRINKAGE * self.lengths[chosen] / (squares * (1 + squares / _CLEAR_EFFECT**2))
        )
        shrunk = np.linalg.solve(pulled, gram @ scaled)
        shrunk[shrunk * self.candidates.signs[chosen] < 0] = 0.0
        values = self.fit.basis.weighted_sum(
            self.records[chosen], *self._unscaled(chosen, shrunk, trial.level)
        )
        return trial._replace(scaled=shrunk, values=values)

    def _promise(self, chosen: np.ndarray, scaled: np.ndarray) -> float:
        return self.costs[chosen].sum() - self.slopes[chosen] @ scaled / 2

    def _refitted(self, trial: Trial) -> Trial:
        """The same terms after as many steps as their weights need."""
        chosen, basis = trial.chosen, self.fit.basis
        columns = basis.values([self.products[i] for i in chosen]) - self.design.means[chosen, None]
        columns /= self.design.scales[chosen, None]
        old = np.append(self.start.scaled, np.zeros(len(self.products)))[chosen]
        start = min(trial, self._trial(chosen, old, self.start.level), key=lambda each: each.objective)
        found = minimise(
            self.loss,
            np.vstack([np.ones(basis.n_rows), columns], dtype=np.float32),
            np.zeros(len(chosen) + 1, np.int64),
            self.targets,
            self.weights,
            np.append(1e-6, np.full(len(chosen), self.score.ridge)),
            np.append(start.level, start.scaled),
            np.append(0, self.candidates.signs[chosen]),
            tolerance=_SLACK / self.fit.noise,
        )
        return self._trial(chosen, found[1:], found[0])

    def _trial(
        self, chosen: np.ndarray, scaled: np.ndarray, level: float, values: np.ndarray | None = None
    ) -> Trial:
        if values is None:
            values = self.fit.basis.weighted_sum(self.records[chosen], *self._unscaled(chosen, scaled, level))
        loss = self.loss.values(values[None], self.targets) @ self.weights
        return Trial(
            chosen,
            scaled,
            level,
            values,
            loss + self.score.ridge * scaled @ scaled / 2 + self.costs[chosen].sum(),
        )

    def _unscaled(self, chosen: np.ndarray, scaled: np.ndarray, level: float) -> tuple[np.ndarray, float]:
        weights = scaled / self.design.scales[chosen]
        return weights, float(level - weights @ self.design.means[chosen])

    def _result(self, trial: Trial) -> tuple[Score, np.ndarray]:
        weights, bias = self._unscaled(*trial[:3])
        idle = [place for place in self.kept if place not in trial.chosen]  # they wanted the forbidden sign
        products = tuple(self.products[i] for i in [*trial.chosen.tolist(), *idle])
        ridge = self.score.ridge
        if (
            not self.fit.is_projection
        ):  # the precision that the weights themselves suggest, as if one more were 1
            ridge = max(float((len(weights) + 1) / (trial.scaled @ trial.scaled + 1)), LEAST_RIDGE)
        return Score(
            products, np.append(weights, np.zeros(len(idle))) if idle else weights, bias, ridge
        ), trial.values


def _gram_of(matrix: np.ndarray, fit: Fit) -> np.ndarray:
    if not fit.is_projection:  # the runs keep the threads busy already
        return (matrix @ matrix.T).astype(np.float64)
    blocks = [matrix[:, rows] for rows in fit.problem.blocks_of(matrix.shape[1])]
    grams = fit.problem.side_by_side([partial(np.matmul, each, each.T) for each in blocks])
    return np.array(grams, np.float64).sum(axis=0)
