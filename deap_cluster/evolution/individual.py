"""Importable individuals and fitness classes, so that nothing needs `deap.creator`."""

import copy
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


def new_fitness(kind: type, weighted_values: tuple[float, ...]) -> Any:
    fitness: Any = object.__new__(kind)  # Fitness.__init__ only repeats checks of the class
    fitness.wvalues = weighted_values
    return fitness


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

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class Individual:
    """A float64 array of `genes` that it owns, the `space` that says what they mean, and a DEAP `fitness`.

    Individuals are equal when their genes are.
    """

    def __init__(self, genes: np.ndarray, space: Any, fitness: Any = None) -> None:
        self.genes = genes
        self.space = space
        self.fitness = MaxFitness() if fitness is None else fitness

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Individual) and self.genes.tobytes() == other.genes.tobytes()

    __hash__ = None  # type: ignore[assignment]

    def __deepcopy__(self, memo: dict[int, Any] | None) -> Self:
        twin = type(self)(
            self.genes.copy(), self.space, new_fitness(type(self.fitness), self.fitness.wvalues)
        )
        if len(self.__dict__) > len(CORE_ATTRIBUTES):
            twin.__dict__.update(copy.deepcopy(self.extras, memo))
        return twin

    @property
    def extras(self) -> dict[str, Any]:
        """Attributes that others have set, such as `History`'s index."""
        return {name: value for name, value in self.__dict__.items() if name not in CORE_ATTRIBUTES}


def clone(original: Any) -> Any:
    """A deep copy, without `copy.deepcopy`'s overhead for an individual."""
    return original.__deepcopy__(None) if isinstance(original, Individual) else copy.deepcopy(original)
