"""What stays the same throughout a search: the rows, the loss, the held-out parts and the constraints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.statistics import moments_of, quantiles_of
from ..data.training import TrainingData
from ..evolution.budget import Budget
from ..model.losses import HuberLoss, LogLoss, Loss, PoissonLoss, SquaredLoss
from ..model.newton import fit_weights
from ..model.terms import Feature, Term
from .basis import Basis
from .constraints import Constraints
from .factors import MEMBER, Factor, Product
from .variables import NUMBER, ORDERED, Variable, term_values, variables_of

LOSSES = ("squared", "huber", "poisson")
_HUBER_DELTA = 2.0  # median absolute errors; 1.35 deviations of normal noise
_FEW_ROWS = 30  # too few for held-out rows to show anything clearly
_MOST_SUPPORT = 30  # rows
_MANY_ROWS = 3000  # from here on, fewer runs each hold out a smaller share
_FEW_CLASSES = 4
_ROWS_FOR_THREADS = 2000  # on fewer, threads would mostly wait for Python's lock
_LEAST_NOISE = 1e-5  # of the target's variance; a smaller error is not worth a term


class Problem:
    """A regression's `targets` are (y - `offset`) / `scale`, so that its units cannot matter.

    held_out, seen: for each run of the search, the weight of each row that it holds out, and the rest.
    support: the weight of rows on which a term must rest.
    draws: a fixed random number for each row, by which steps take their samples.
    """

    def __init__(
        self, data: TrainingData, loss: str, extrapolate: bool, budget: Budget, **constraints: Any
    ) -> None:
        self.data, self.extrapolate, self.budget = data, extrapolate, budget
        self.basis = Basis(list(variables_of(data, extrapolate)), len(data.targets))
        self.numbers = [each for each in self.basis.variables if each.kind == NUMBER]
        features = {each.term.column: each.term for each in self.numbers if isinstance(each.term, Feature)}
        self.constraints = Constraints(data, features, **constraints)
        self.evidence = float(data.weights.sum())
        self.is_tiny = self.evidence < _FEW_ROWS
        self.support = min(max(math.sqrt(self.evidence) / 2, 5), _MOST_SUPPORT, self.evidence / 12)
        generator = np.random.default_rng(0)
        self.draws = generator.random(len(data.targets))
        self.held_out = _held_out(data, generator)
        self.seen = np.maximum(data.weights - self.held_out, 0)
        self.offset, self.scale = 0.0, 1.0
        self.loss: Loss = self._number_loss(loss) if data.classes is None else LogLoss(len(data.classes))
        self.targets = (data.targets - self.offset) / self.scale if data.classes is None else data.targets
        self.baseline = self.loss.baseline(self.targets, data.weights)
        self._extended: tuple[Any, Basis] = (((), ()), self.basis)

    @cached_property
    def score_targets(self) -> np.ndarray:
        """What each score should predict for each row."""
        return (
            self.loss.indicators(self.targets) * 1.0 if isinstance(self.loss, LogLoss) else self.targets[None]
        )

    @property
    def loss_to_reference(self) -> Loss:
        """A reference's predictions have no outliers to be robust against."""
        return SquaredLoss() if isinstance(self.loss, HuberLoss) else self.loss

    @property
    def model_loss(self) -> Loss:
        """The loss in the target's own units."""
        return HuberLoss(self.loss.delta * self.scale) if isinstance(self.loss, HuberLoss) else self.loss

    @cached_property
    def plain(self) -> list[Product]:
        """Each number column, and each category that enough rows have."""
        products: list[Product] = []
        for v, variable in enumerate(self.basis.variables):
            if variable.kind == NUMBER:
                products.append((Factor(v),))
                continue
            count, weights = variable.n_bins, np.bincount(variable.bins, self.data.weights, variable.n_bins)
            is_either_or = np.count_nonzero(weights) == 2
            weights = weights[-2::-1].cumsum()[::-1] if variable.kind == ORDERED else weights[:-1]
            common = np.flatnonzero(
                (weights >= self.support) & (self.evidence - weights >= self.support)
            ).tolist()
            for b in common[-1:] if is_either_or else common:
                inside = count - 1 - b if variable.kind == ORDERED else 1
                products.append((Factor(v, MEMBER, 0.0, ("0" * b + "1" * inside).ljust(count, "0")),))
        return list(dict.fromkeys(self.constraints.allowed(products, self.basis)))

    def basis_with(self, given: Sequence[Term], evolved: Sequence[Term]) -> Basis:
        """The columns' variables, and then one for each of these terms."""
        key, basis = self._extended
        if key != (wanted := (tuple(given), tuple(evolved))):
            values = term_values([*given, *evolved], self.data.cells)
            added = [
                *map(Variable.of_whole, given, values),
                *map(Variable.of_number, evolved, values[len(given) :]),
            ]
            basis = Basis([*self.basis.variables, *added], len(self.targets)) if added else self.basis
            self._extended = wanted, basis
        return basis

    def side_by_side(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        """The tasks' results, from the toolbox's threads."""
        results: list[Any] = [None] * len(tasks)

        def some(start: int, stop: int) -> None:
            results[start:stop] = [task() for task in tasks[start:stop]]

        seconds_each = 1.0 if self.basis.n_rows >= _ROWS_FOR_THREADS else 1e-6
        self.budget.in_chunks(some, len(tasks), seconds_each)
        return results

    def blocks_of(self, n_rows: int) -> list[slice]:
        """Parts of the rows for threads to sum over. They are the same for any number of threads."""
        count = 1 if n_rows < 2 * _ROWS_FOR_THREADS else 2 if n_rows < 8 * _ROWS_FOR_THREADS else 4
        return [slice(i * n_rows // count, (i + 1) * n_rows // count) for i in range(count)]

    def held_out_loss(self, values: Sequence[np.ndarray]) -> tuple[float, float]:
        """The mean loss of the runs' `values` on the rows that each held out, and the noise left there."""
        return self.held_out_loss_of(self.on_held_out(values))

    def held_out_loss_of(self, scores: np.ndarray) -> tuple[float, float]:
        targets, weights = self.held_out_rows
        mean = self.loss.values(scores, targets) @ weights / weights.sum()
        return float(mean), max(self.loss.dispersion(scores, targets, weights), _LEAST_NOISE)

    @cached_property
    def prior_loss(self) -> tuple[float, float]:
        """The `held_out_loss` of a constant."""
        return self.held_out_loss_of(self.baseline[:, None].repeat(len(self.held_out_rows[0]), axis=1))

    @property
    def loss_unit(self) -> float:
        """What turns a loss on `targets` into one in the target's own units."""
        return self.scale if self.loss.link == "log" else self.scale**2

    def on_held_out(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """Each run's `values` on its held-out rows, side by side."""
        return np.hstack([each[:, held > 0] for each, held in zip(values, self.held_out, strict=True)])

    @cached_property
    def held_out_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The targets and weights that go with `on_held_out`."""
        return self.targets[self.held_out.nonzero()[1]], self.held_out[self.held_out > 0]

    def _number_loss(self, name: str) -> Loss:
        targets, weights = self.data.targets, self.data.weights
        if name == "poisson":
            self.scale = math.exp(PoissonLoss().baseline(targets, weights).item())
            return PoissonLoss()
        unit = np.abs(targets).max() or 1.0  # or the squares of tiny numbers would underflow
        mean, deviation = (each.item() * unit for each in moments_of(targets[None] / unit, weights))
        self.offset, self.scale = mean, deviation if deviation > 1e-14 * abs(mean) else 1.0
        if name == "squared":
            return SquaredLoss()
        self.offset = _median(targets, weights)
        self.scale = _median(np.abs(targets - self.offset), weights) or self.scale
        # The bend lies just beyond the usual error of a robust straight line through the columns.
        data = replace(self.data, targets=(targets - self.offset) / self.scale)
        values = self.basis.values(self.plain[: min(len(targets) // 10, 100)])
        slopes, biases = fit_weights(values, data, HuberLoss())
        error = _median(np.abs((slopes @ values)[0] + biases - data.targets), weights)
        return HuberLoss(_HUBER_DELTA * max(error, 0.05))


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return quantiles_of(values[None], weights, [0.5]).item()


def _held_out(data: TrainingData, generator: np.random.Generator) -> np.ndarray:
    """Rows with equal inputs are held out together, unless the table is one of counts.

    Then a row stands for many separate observations, which are dealt out one by one. To hold out all of them
    would test the formula on a kind of row that it can never have seen.
    """
    n_runs, n_folds = (5, 5)
    if len(data.targets) >= _MANY_ROWS:
        n_runs, n_folds = (4, 8) if data.classes is None or len(data.classes) <= _FEW_CLASSES else (2, 8)
    inputs = data.folds(len(data.targets), 0)
    if data.weights.sum() < 2 * (inputs.max() + 1):
        return (data.folds(n_folds, 0) == np.arange(n_runs)[:, None]) * data.weights
    if data.weights.sum() < _FEW_ROWS:  # chance would leave some kinds of row out of a run altogether
        return np.tile(data.weights / n_folds, (n_runs, 1))
    counts = np.maximum(data.weights.round(), 1).astype(np.int64)
    dealt = generator.multinomial(counts, np.full(n_folds, 1 / n_folds)).T[:n_runs]
    return dealt * (data.weights / counts)
