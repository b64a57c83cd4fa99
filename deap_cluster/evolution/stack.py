"""A population as stacked arrays: its form inside our loops."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import base

from .individual import CORE_ATTRIBUTES, WORST, Individual, copies_more_than_values, new_fitness
from .sequences import rebuilt, stored_form

_COSTLY_COPY = 2**17  # bytes; the allocator gives larger blocks back to the system, and faults them in again


def ranking_of(scores: np.ndarray) -> np.ndarray:
    """Rows from best to worst, in DEAP's lexicographic order. Ties keep their order."""
    return np.lexsort(-scores.T[::-1])


def scores_of(individuals: Sequence[Any]) -> np.ndarray:
    """Weighted fitness values shaped (individuals, objectives), with NaN where there are none."""
    unknown = (np.nan,) * len(individuals[0].fitness.weights)
    scores = np.array([each.fitness.wvalues or unknown for each in individuals], np.float64)
    scores[np.isinf(scores)] = WORST
    return scores


@dataclass(eq=False, slots=True)
class Stack:
    """Row i of `genes` and `scores` is individual i.

    scores: weighted fitness values, so more is better. NaN means not evaluated.
    prototype: any individual of the right class, space and fitness class.
    extras: for each row, the attributes that users have set; those of its fitness are under "fitness".
    parts: scores of separable pieces of the genes, while an evaluation that has them is current.
    """

    genes: np.ndarray
    scores: np.ndarray
    prototype: Any
    extras: np.ndarray | None = None
    parts: np.ndarray | None = None

    @staticmethod
    def of(individuals: Sequence[Any]) -> "Stack":
        """Stack a list of individuals. Any but this package's own stay objects, in an `ObjectStack`."""
        if not isinstance(individuals, Sequence):
            raise TypeError(f"a population must be a list of individuals, not {type(individuals).__name__}")
        if not len(individuals):
            raise ValueError("the population is empty")
        first, kinds = individuals[0], set(map(type, individuals))
        if not all(issubclass(kind, Individual) for kind in kinds):
            for each in individuals:
                if isinstance(each, Individual) or not hasattr(each, "fitness"):
                    names = " and ".join(sorted(kind.__name__ for kind in kinds))
                    raise TypeError(f"a population must hold individuals from the toolbox, not {names}")
            return ObjectStack(np.fromiter(individuals, object), scores_of(individuals), first)
        extras = None
        if copies_more_than_values(type(first.fitness)):
            extras = np.array([each.extras | {"fitness": _state_of(each.fitness)} for each in individuals])
        elif any(len(each.__dict__) > len(CORE_ATTRIBUTES) for each in individuals):
            extras = np.array([each.extras for each in individuals], object)
        genes = np.array([each.genes for each in individuals], np.float64)
        return Stack(genes, scores_of(individuals), first, extras)

    def __len__(self) -> int:
        return len(self.genes)

    @property
    def weights(self) -> tuple[float, ...]:
        """The fitness's weights, by which `scores` exceed its values."""
        return self.prototype.fitness.weights

    def individuals(self, rows: Iterable[int] | None = None) -> list[Any]:
        """Individuals that own their data."""
        kind, space, fitness_kind = type(self.prototype), self.prototype.space, type(self.prototype.fitness)
        chosen = self if rows is None else self.take(np.fromiter(rows, np.int64))
        made = [
            kind(genes.copy(), space, new_fitness(fitness_kind, tuple(score) if score[0] == score[0] else ()))
            for genes, score in zip(chosen.genes, chosen.scores.tolist(), strict=True)
        ]
        if chosen.extras is not None:
            for individual, extras in zip(made, map(copy.deepcopy, chosen.extras), strict=True):
                vars(individual.fitness).update(extras.pop("fitness", ()))
                vars(individual).update(extras)
        return made

    def take(self, rows: np.ndarray) -> "Stack":
        """The given rows. Overwriting them leaves this stack as it is."""
        extras = None if self.extras is None else self.extras[rows]
        parts = None if self.parts is None else self.parts[rows]
        return type(self)(self.genes.take(rows, 0), self.scores.take(rows, 0), self.prototype, extras, parts)

    def keep(self, row: int) -> "Stack":
        """One row, safe from whatever happens to the population."""
        return self.take(np.array([row]))

    def unscored(self) -> "Stack":
        """The same genes, to be evaluated again."""
        return type(self)(self.genes, np.full_like(self.scores, np.nan), self.prototype, self.extras)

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

    def led_by(self, leaders: "Stack") -> "Stack":
        """As many individuals, with `leaders` first and the least fit left out."""
        count = min(len(leaders), len(self))
        led = self.take(np.roll(self.ranking(), count))
        led.put(np.arange(count), leaders.take(leaders.ranking()[:count]))
        return led

    def equals(self, other: "Stack") -> bool:
        return np.array_equal(self.scores, other.scores) and np.array_equal(self.genes, other.genes)

    def unevaluated(self) -> np.ndarray:
        return np.isnan(self.scores[:, 0]).nonzero()[0]

    def ranking(self) -> np.ndarray:
        return ranking_of(self.scores)

    def best_row(self) -> int:
        return int(self.scores[:, 0].argmax() if self.scores.shape[1] == 1 else self.ranking()[0])

    def beats(self, row: int, other: "Stack") -> bool:
        """Whether the individual in `row` is fitter than the first of `other`."""
        return self.scores[row].tolist() > other.scores[0].tolist()

    def state(self) -> dict[str, Any]:
        """What a checkpoint keeps."""
        extras = None if self.extras is None else self.extras.tolist()
        return {"genes": self.genes, "scores": self.scores, "extras": extras, "parts": self.parts}

    def like(self, state: dict[str, Any]) -> "Stack":
        """A stack of this kind from a stored `state`."""
        extras = None if state["extras"] is None else np.array(state["extras"], object)
        genes = self.prototype.space.upgrade(state["genes"])
        return Stack(genes, state["scores"], self.prototype, extras, state.get("parts"))


def _state_of(fitness: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(copy.deepcopy(fitness)).items() if name != "wvalues"}


class ObjectStack(Stack):
    """Individuals of any DEAP kind. `genes` holds the objects themselves, which only `clone` copies."""

    __slots__ = ()

    def individuals(self, rows: Iterable[int] | None = None) -> list[Any]:
        """The objects, with the fitness that `scores` gives them."""
        chosen = self if rows is None else self.take(np.fromiter(rows, np.int64))
        objects = chosen.genes.tolist()
        for individual, score in zip(objects, chosen.scores.tolist(), strict=True):
            individual.fitness.wvalues = tuple(score) if score[0] == score[0] else ()
        return objects

    def keep(self, row: int) -> Stack:
        return Stack.of([copy.deepcopy(self.individuals([row])[0])])

    def unscored(self) -> Stack:
        return Stack.unscored(Stack.of(list(map(copy.deepcopy, self.genes))))

    # A fitness class that compares in its own way is obeyed.

    def ranking(self) -> np.ndarray:
        if not self._has_own_order():
            return ranking_of(self.scores)
        fitnesses = [each.fitness for each in self.individuals()]
        return np.array(sorted(range(len(self)), key=fitnesses.__getitem__, reverse=True))

    def best_row(self) -> int:
        return int(self.ranking()[0])

    def beats(self, row: int, other: Stack) -> bool:
        return bool(other.individuals()[0].fitness < self.individuals([row])[0].fitness)

    def _has_own_order(self) -> bool:
        return type(self.prototype.fitness).__lt__ is not base.Fitness.__lt__

    def state(self) -> dict[str, Any]:
        return {"objects": list(map(stored_form, self.genes)), "scores": self.scores}

    def like(self, state: dict[str, Any]) -> Stack:
        objects = (rebuilt(stored, self.prototype) for stored in state["objects"])
        return ObjectStack(np.fromiter(objects, object), state["scores"], self.prototype)
