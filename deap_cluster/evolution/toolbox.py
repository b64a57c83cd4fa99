"""The DEAP toolbox that both methods fill."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from deap import base

from ..data.training import TrainingData
from ..randomness import Randomness
from ..settings import check_count
from .dispatch import batch_map, unwrap
from .individual import Individual, clone
from .operators import Operator
from .stack import Stack


class Creation(Operator):
    """`individual()` makes a random individual. `fill(genes)` draws a whole stack of them."""

    def __init__(self, model: Individual, fill: Callable[[np.ndarray], None]) -> None:
        self.model = model
        self.fill = fill

    def stack(self, n: int) -> Stack:
        genes = np.zeros((n, *self.model.genes.shape))
        self.fill(genes)
        return Stack(genes, np.full((n, len(self.model.fitness.weights)), np.nan), self.model)

    def __call__(self) -> Individual:
        return self.stack(1).individuals()[0]


class Population(Operator):
    """`population(n)` makes a list of n individuals through `toolbox.individual`."""

    def __init__(self, toolbox: "Toolbox") -> None:
        self.toolbox = toolbox

    def __call__(self, n: int) -> list[Individual]:
        return self.toolbox.random_stack(n).individuals() if check_count("n", n, 0) else []


class Toolbox(base.Toolbox):
    """A `deap.base.Toolbox` that also knows its training `data`, its `settings` and its `randomness`.

    `stateful` names the objects whose `state()` a checkpoint keeps.
    """

    def __init__(self, data: TrainingData, random_state: Any, settings: dict[str, Any]) -> None:
        super().__init__()
        self.data = data
        self.settings = settings
        self.randomness = Randomness(random_state)
        self.stateful: dict[str, Any] = {"randomness": self.randomness}
        self.register("clone", clone)
        self.register("map", batch_map)
        self.register("population", Population(self))

    def register(self, alias: str, function: Callable[..., Any], *args: Any, **keywords: Any) -> None:
        """As in DEAP, except that an operator's attributes are not copied to the alias, to go stale there."""
        if not isinstance(function, Operator):
            super().register(alias, function, *args, **keywords)
            return
        bound = partial(function, *args, **keywords)
        bound.__dict__.update(__name__=alias, __doc__=function.__doc__)
        setattr(self, alias, bound)

    def define_individuals(self, model: Individual, fill: Callable[[np.ndarray], None]) -> None:
        self.space = model.space
        self.model = model
        self.register("individual", Creation(model, fill))

    def random_stack(self, n: int) -> Stack:
        creation = unwrap(self.individual)[0]
        if isinstance(creation, Creation):
            return creation.stack(n)
        return Stack.of([self.individual() for _ in range(n)])

    def stack_of(self, population: Any) -> Stack:
        """Stack a user's individuals, which must fit this toolbox. Another toolbox's lose their fitness."""
        if isinstance(population, Stack):
            stack, spaces = population, [population.model.space]
        else:
            stack, spaces = Stack.of(population), [each.space for each in population]
        if not (others := set(spaces) - {self.space}):
            return stack
        for space in others:
            if type(space) is not type(self.space) or space.layout != self.space.layout:
                raise ValueError(
                    "the population comes from a toolbox with other columns, classes or settings: "
                    f"{space.layout} against {self.space.layout}"
                )
        scores = np.where([[space is self.space] for space in spaces], stack.scores, np.nan)
        model = type(stack.model)(stack.model.genes, self.space, stack.model.fitness)
        return Stack(stack.genes, scores, model, stack.extras)

    def state(self) -> dict[str, Any]:
        return {name: part.state() for name, part in self.stateful.items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self.stateful.items():
            part.restore(state[name])

    def aliases(self) -> dict[str, Any]:
        return {name: alias for name, alias in vars(self).items() if isinstance(alias, partial)}

    def may_use_global_random(self) -> bool:
        functions = (unwrap(alias)[0] for alias in self.aliases().values())
        ours = (
            str(getattr(function, "__module__", "")).startswith("deap_cluster.") for function in functions
        )
        return self.randomness.origin is None or not all(ours)
