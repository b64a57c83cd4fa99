"""A population as stacked arrays: its form inside our loops."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from .individual import CORE_ATTRIBUTES, WORST, Individual, new_fitness

_COSTLY_COPY = 2**17  # bytes; the allocator gives larger blocks back to the system, and faults them in again


def ranking_of(scores: np.ndarray) -> np.ndarray:
    """Rows from best to worst, in DEAP's lexicographic order. Ties keep their order."""
    return np.lexsort(-scores.T[::-1])


@dataclass(eq=False, slots=True)
class Stack:
    """Row i of `genes` and `scores` is individual i.

    `scores` are weighted fitness values, so more is better, and NaN means not evaluated. `model` is any
    individual of the right class, space and fitness class. `extras` carries attributes that users have set.
    `parts` are scores of separable pieces of the genes, while an evaluation that has them is current.
    """

    genes: np.ndarray
    scores: np.ndarray
    model: Individual
    extras: np.ndarray | None = None
    parts: np.ndarray | None = None

    @classmethod
    def of(cls, individuals: Sequence[Individual]) -> "Stack":
        if not isinstance(individuals, Sequence):
            raise TypeError(f"a population must be a list of individuals, not {type(individuals).__name__}")
        if not len(individuals):
            raise ValueError("the population is empty")
        if stranger := next((type(each) for each in individuals if not isinstance(each, Individual)), None):
            raise TypeError(f"a population must hold individuals from the toolbox, not {stranger.__name__}")
        first = individuals[0]
        unknown = (np.nan,) * len(first.fitness.weights)
        scores = np.array([each.fitness.wvalues or unknown for each in individuals], np.float64)
        scores[np.isinf(scores)] = WORST
        extras = None
        if any(len(each.__dict__) > len(CORE_ATTRIBUTES) for each in individuals):
            extras = np.array([each.extras for each in individuals], object)
        return cls(np.array([each.genes for each in individuals], np.float64), scores, first, extras)

    def __len__(self) -> int:
        return len(self.genes)

    def individuals(self, rows: Iterable[int] | None = None) -> list[Any]:
        """Individuals that own their data."""
        kind, space, fitness_kind = type(self.model), self.model.space, type(self.model.fitness)
        chosen = self if rows is None else self.take(np.fromiter(rows, np.int64))
        made = [
            kind(genes.copy(), space, new_fitness(fitness_kind, tuple(score) if score[0] == score[0] else ()))
            for genes, score in zip(chosen.genes, chosen.scores.tolist(), strict=True)
        ]
        if chosen.extras is not None:
            for individual, extras in zip(made, chosen.extras, strict=True):
                individual.__dict__.update(copy.deepcopy(extras))
        return made

    def take(self, rows: np.ndarray) -> "Stack":
        """A copy of the given rows."""
        extras, parts = (None if each is None else each[rows] for each in (self.extras, self.parts))
        return Stack(self.genes.take(rows, axis=0), self.scores.take(rows, axis=0), self.model, extras, parts)

    @contextmanager
    def gathered(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The genes of the ascending `rows` side by side, for reading, and the row that each came from.

        When they are most of a large stack, the few beyond the front briefly fill its gaps, to save a copy.
        """
        if self.genes.nbytes < _COSTLY_COPY or 2 * len(rows) < len(self):
            yield self.genes.take(rows, axis=0), rows
            return
        order = np.full(len(rows), -1)
        inside = rows.searchsorted(len(rows))
        order[rows[:inside]] = rows[:inside]
        gaps = np.flatnonzero(order < 0)
        order[gaps], displaced = rows[inside:], self.genes[gaps]
        try:
            self.genes[gaps] = self.genes[rows[inside:]]
            yield self.genes[: len(rows)], order
        finally:
            self.genes[gaps] = displaced

    def put(self, rows: np.ndarray, other: "Stack") -> None:
        """Overwrite the given rows with those of `other`."""
        self.genes[rows] = other.genes
        self.scores[rows] = other.scores
        if self.extras is None and other.extras is not None:
            self.extras = np.full(len(self), {}, object)
        if self.extras is not None:
            self.extras[rows] = {} if other.extras is None else other.extras
        if self.parts is not None and other.parts is not None:
            self.parts[rows] = other.parts
        else:
            self.parts = None

    def equals(self, other: "Stack") -> bool:
        return np.array_equal(self.scores, other.scores) and np.array_equal(self.genes, other.genes)

    def unevaluated(self) -> np.ndarray:
        return np.isnan(self.scores[:, 0]).nonzero()[0]

    def ranking(self) -> np.ndarray:
        return ranking_of(self.scores)

    def best_row(self) -> int:
        return int(self.scores[:, 0].argmax() if self.scores.shape[1] == 1 else self.ranking()[0])

    def state(self) -> dict[str, Any]:
        extras = None if self.extras is None else self.extras.tolist()
        return {"genes": self.genes, "scores": self.scores, "extras": extras}

    def like(self, state: dict[str, Any]) -> "Stack":
        """A stack of this kind from a stored `state`."""
        extras = None if state["extras"] is None else np.array(state["extras"], object)
        return Stack(state["genes"], state["scores"], self.model, extras)
