"""Importable individuals and fitness classes, so that nothing needs `deap.creator`."""

import copy
from collections.abc import Hashable
from functools import cache
from typing import Any, Self

import numpy as np
from deap import base

WORST = -1e100  # the weighted fitness of a broken individual: DEAP cannot rank NaN, nor NSGA-II infinity
CORE_ATTRIBUTES = frozenset({"genes", "space", "fitness"})


class MaxFitness(base.Fitness):
    """One objective, maximised."""

    weights: tuple[float, ...] = (1.0,)


class SizeFitness(base.Fitness):
    """A maximised score and a minimised size."""

    weights: tuple[float, ...] = (1.0, -1.0)


class WeightedFitness(base.Fitness):
    """The base of the classes that `fitness_with` makes. Having no name, they pickle by their weights."""

    def __reduce__(self) -> tuple[Any, ...]:
        return fitness_with, (self.weights,), vars(self)


@cache
def _fitness_class(weights: tuple[float, ...]) -> type:
    named = {each.weights: each for each in (MaxFitness, SizeFitness)}
    return named.get(weights) or type("Fitness", (WeightedFitness,), {"weights": weights})


def fitness_with(weights: tuple[float, ...]) -> Any:
    """An empty DEAP fitness with these weights: positive to maximise and negative to minimise."""
    return _fitness_class(weights)()


def new_fitness(kind: Any, weighted_values: tuple[float, ...]) -> Any:
    # DEAP's own __init__ only repeats checks of the class.
    fitness = object.__new__(kind) if kind.__init__ is base.Fitness.__init__ else kind()
    fitness.wvalues = weighted_values
    return fitness


def copies_more_than_values(kind: Any) -> bool:
    """Whether a fitness class has state of its own that a clone keeps."""
    return kind.__deepcopy__ is not base.Fitness.__deepcopy__


class Space:
    """What a toolbox's genes mean. It is immutable, and copies of individuals share it.

    `shape` is that of one individual's genes. Individuals can move between spaces of equal `layout`.
    """

    shape: tuple[int, ...]
    layout: dict[str, Any]

    def check(self, genes: np.ndarray) -> None:
        """Refuse a stack of another shape, which a kernel would read out of bounds."""
        if genes.shape[1:] != self.shape:
            raise ValueError(f"genes of shape {genes.shape[1:]} do not fit this toolbox's {self.shape}")

    def upgrade(self, genes: np.ndarray) -> np.ndarray:
        """A stack of genes from a checkpoint, which an earlier release may have written, in today's form."""
        return genes

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class Individual:
    """A float64 array of `genes` that it owns, the `space` that says what they mean, and a DEAP `fitness`.

    Individuals are equal, and hash alike, when their `key` is. Do not change one while a set holds it.
    """

    def __init__(self, genes: np.ndarray, space: Any, fitness: Any = None) -> None:
        self.genes = genes
        self.space = space
        self.fitness = MaxFitness() if fitness is None else fitness

    @property
    def key(self) -> Hashable:
        """The genes as they are now, as a value for sets and caches."""
        return self.genes.tobytes()

    @property
    def extras(self) -> dict[str, Any]:
        """Attributes that others have set, such as `History`'s index."""
        return {name: value for name, value in self.__dict__.items() if name not in CORE_ATTRIBUTES}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Individual) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __deepcopy__(self, memo: dict[int, Any] | None) -> Self:
        if copies_more_than_values(kind := type(self.fitness)):
            fitness = copy.deepcopy(self.fitness, memo)
        else:
            fitness = new_fitness(kind, self.fitness.wvalues)
        twin = type(self)(self.genes.copy(), self.space, fitness)
        if len(self.__dict__) > len(CORE_ATTRIBUTES):
            twin.__dict__.update(copy.deepcopy(self.extras, memo))
        return twin


def clone(original: Any) -> Any:
    """A deep copy, without `copy.deepcopy`'s overhead for an individual."""
    return original.__deepcopy__(None) if isinstance(original, Individual) else copy.deepcopy(original)
