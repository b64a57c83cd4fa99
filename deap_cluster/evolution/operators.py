"""Operators that are written once, over a stack, and called in DEAP's way on individuals or lists."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jit import kernel
from ..randomness import Randomness, below
from ..settings import check_count
from .individual import WORST, Individual
from .stack import Stack, scores_of

_ONLY_ROW = np.zeros(1, np.int64)
_UNKNOWN = (np.nan,)


class Operator:
    """Our loops hand the whole stack to instances of this class, and single individuals to anything else."""

    def gains_from_threads(self) -> bool:
        """Whether calls on different individuals are safe side by side, and mostly run without the GIL."""
        return False


def finite(scores: np.ndarray) -> np.ndarray:
    """Weighted scores with NaN and infinity made the worst value, and the rest limited to its magnitude."""
    return np.where(np.isfinite(scores), np.minimum(np.maximum(scores, WORST), -WORST), WORST)


def _stacked(individuals: Any) -> np.ndarray:
    if isinstance(individuals, Individual):
        return individuals.genes[None]
    return np.array([each.genes for each in individuals])


def _store(individuals: Any, genes: np.ndarray) -> None:
    if isinstance(individuals, Individual):
        del individuals.fitness.values
        return
    for individual, row in zip(individuals, genes, strict=True):
        individual.genes[...] = row
        del individual.fitness.values


class Evaluation(Operator, ABC):
    """`evaluate(individual)` returns a tuple of finite values, and `evaluate(population)` a list of them."""

    @property
    def screens(self) -> bool:
        """Whether `screen` has given any score that `on_stack` would not."""
        return False

    @abstractmethod
    def values(self, genes: np.ndarray) -> np.ndarray:
        """Finite fitness values shaped (individuals, objectives)."""

    def parts(self, genes: np.ndarray) -> np.ndarray | None:
        """If the pieces along the genes' second axis can compete apart, each one's weighted score.

        An individual's score must then be their mean.
        """
        return None

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        """Set the scores of the given rows."""
        with stack.gathered(rows) as (genes, order):
            values = self.values(genes)
        if values.shape[1] != stack.scores.shape[1]:
            raise ValueError(
                f"the population comes from a toolbox with other objectives: it has {stack.scores.shape[1]}, "
                f"and evaluate gives {values.shape[1]}"
            )
        stack.scores[order] = values * stack.weights

    def screen(self, stack: Stack, rows: np.ndarray) -> None:
        """As `on_stack`, for offspring: if it is quicker, all but the best scores may be approximate."""
        self.on_stack(stack, rows)

    def __call__(self, individuals: Any) -> Any:
        if isinstance(individuals, Individual):
            return tuple(self.values(individuals.genes[None])[0].tolist())
        return list(map(tuple, self.values(_stacked(individuals)).tolist())) if len(individuals) else []


class Mutation(Operator, ABC):
    """Changes individuals in place and clears their fitness.

    `mutate(individual)` returns a tuple of one, as in DEAP, and `mutate(population)` the list.
    """

    @abstractmethod
    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        """Mutate the given rows in place."""

    def __call__(self, individuals: Any, **settings: Any) -> Any:
        if isinstance(individuals, Individual):
            scores = np.array([individuals.fitness.wvalues or _UNKNOWN])
            self.on_stack(Stack(individuals.genes[None], scores, individuals), _ONLY_ROW, **settings)
            del individuals.fitness.values
            return (individuals,)
        if len(individuals):
            stack = Stack.of(individuals)
            self.on_stack(stack, np.arange(len(stack)), **settings)
            _store(individuals, stack.genes)
        return individuals


class Selection(Operator, ABC):
    """`select(individuals, k)` returns references to k of them, as DEAP's selections do."""

    @abstractmethod
    def rows(self, scores: np.ndarray, k: int) -> np.ndarray:
        """The chosen rows of `scores`, which is shaped (individuals, objectives)."""

    def on_stack(self, stack: Stack, k: int, **settings: Any) -> np.ndarray:
        """The chosen rows of `stack`."""
        return self.rows(stack.scores, k, **settings)

    def __call__(self, individuals: Sequence[Any], k: int, **settings: Any) -> list[Any]:
        if not len(individuals):
            raise ValueError("cannot select from an empty population")
        return [individuals[row] for row in self.rows(self.scores(individuals), k, **settings).tolist()]

    def scores(self, individuals: Sequence[Any]) -> np.ndarray:
        """What `rows` is given for a list of individuals."""
        return np.nan_to_num(scores_of(individuals), copy=False, nan=WORST)


class Crossover(Operator, ABC):
    """`mate(a, b)` crosses two individuals, or two equally long lists pair by pair, in place."""

    @abstractmethod
    def cross(
        self, first: np.ndarray, first_rows: np.ndarray, second: np.ndarray, second_rows: np.ndarray
    ) -> None:
        """Cross each given row of `first` with its partner in `second`, in place."""

    def __call__(self, first: Any, second: Any) -> tuple[Any, Any]:
        mothers, fathers = _stacked(first), _stacked(second)
        if mothers.shape != fathers.shape:
            raise ValueError(f"cannot mate genes of shapes {mothers.shape} and {fathers.shape}")
        if len(mothers):
            rows = _ONLY_ROW if len(mothers) == 1 else np.arange(len(mothers))
            self.cross(mothers, rows, fathers, rows)
            _store(first, mothers)
            _store(second, fathers)
        return first, second


class Tournament(Selection):
    """`select(individuals, k, tournsize=...)` holds k tournaments."""

    def __init__(self, randomness: Randomness, tournsize: int) -> None:
        self.randomness = randomness
        self.tournsize = check_count("tournament_size", tournsize)

    def rows(self, scores: np.ndarray, k: int, tournsize: int | None = None) -> np.ndarray:
        size = self.tournsize if tournsize is None else check_count("tournsize", tournsize)
        winners = np.empty(k, np.int64)
        _hold_tournaments(np.ascontiguousarray(scores), size, self.randomness.seed(), winners)
        return winners


@kernel
def _hold_tournaments(scores: np.ndarray, size: int, seed: int, winners: np.ndarray) -> None:
    stream = np.full(1, seed, np.uint64)
    for place in range(len(winners)):
        winner = below(stream, len(scores))
        for _ in range(size - 1):
            rival = below(stream, len(scores))
            objective = 0
            while objective < scores.shape[1] - 1 and scores[rival, objective] == scores[winner, objective]:
                objective += 1
            if scores[rival, objective] > scores[winner, objective]:
                winner = rival
        winners[place] = winner
