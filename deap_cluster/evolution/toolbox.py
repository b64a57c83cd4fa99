"""The DEAP toolbox that our methods fill, and the view that lets our loops run any other."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from deap import base, tools

from ..data.training import TrainingData
from ..randomness import Randomness
from ..settings import check_count
from .budget import Budget
from .dispatch import batch_map, unwrap
from .individual import Individual, clone
from .operators import Operator
from .stack import ObjectStack, Stack

_WITHOUT_CHANCE = (tools.selBest, tools.selNSGA2)


class Creation(Operator):
    """`individual()` makes a random individual. `fill(genes)` draws a whole stack of them."""

    def __init__(self, prototype: Individual, fill: Callable[[np.ndarray], None]) -> None:
        self.prototype = prototype
        self.fill = fill

    def stack(self, n: int) -> Stack:
        genes = np.zeros((n, *self.prototype.genes.shape))
        self.fill(genes)
        return Stack(genes, np.full((n, len(self.prototype.fitness.weights)), np.nan), self.prototype)

    def __call__(self) -> Individual:
        return self.stack(1).individuals()[0]


class Population(Operator):
    """`population(n)` makes a list of n individuals through `toolbox.individual`."""

    def __init__(self, toolbox: "Toolbox") -> None:
        self.toolbox = toolbox

    def __call__(self, n: int) -> list[Individual]:
        return self.toolbox.random_stack(n).individuals() if check_count("n", n, 0) else []


class Toolbox(base.Toolbox):
    """A `deap.base.Toolbox` that also knows its training `data`, `settings`, `randomness` and `budget`.

    `stateful` names the objects whose `state()` a checkpoint keeps.
    """

    def __init__(
        self, data: TrainingData, random_state: Any, settings: dict[str, Any], budget: Budget | None = None
    ) -> None:
        super().__init__()
        self.budget = budget or Budget()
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

    def define_individuals(self, prototype: Individual, fill: Callable[[np.ndarray], None]) -> None:
        """Register `individual`, which is like `prototype` and has the genes that `fill` draws."""
        self.space = prototype.space
        self.prototype = prototype
        self.register("individual", Creation(prototype, fill))

    def random_stack(self, n: int) -> Stack:
        """n new individuals from `toolbox.individual`."""
        creation = unwrap(self.individual)[0]
        if isinstance(creation, Creation):
            return creation.stack(n)
        return Stack.of([self.individual() for _ in range(n)])

    def stack_of(self, population: Any) -> Stack:
        """Stack a user's individuals, which must fit this toolbox. Another toolbox's lose their fitness."""
        stack = population if isinstance(population, Stack) else Stack.of(population)
        if isinstance(stack, ObjectStack):
            kind = type(stack.prototype).__name__
            raise TypeError(f"a population must hold individuals from the toolbox, not {kind}")
        spaces = [stack.prototype.space] if stack is population else [each.space for each in population]
        if not (others := set(spaces) - {self.space}):
            return stack
        for space in others:
            if type(space) is not type(self.space) or space.layout != self.space.layout:
                raise ValueError(
                    "the population comes from a toolbox with other columns, classes or settings: "
                    f"{space.layout} against {self.space.layout}"
                )
        scores = np.where([[space is self.space] for space in spaces], stack.scores, np.nan)
        # The other toolbox may have minimised what this one maximises.
        fitness = (
            self if len(stack.weights) == len(self.prototype.fitness.weights) else stack
        ).prototype.fitness
        prototype = type(stack.prototype)(stack.prototype.genes, self.space, fitness)
        return Stack(stack.genes, scores, prototype, stack.extras)

    def state(self) -> dict[str, Any]:
        """What the operators have drawn and learnt so far."""
        return {name: part.state() for name, part in self.stateful.items()}

    def restore(self, state: dict[str, Any]) -> None:
        """Take up a stored `state`."""
        for name, part in self.stateful.items():
            part.restore(state[name])

    def aliases(self) -> dict[str, Any]:
        """Everything that is registered, by name."""
        return {name: alias for name, alias in vars(self).items() if isinstance(alias, partial)}

    def may_use_global_random(self) -> bool:
        """Whether a run could draw from the `random` module or from NumPy's global generator."""
        functions = (unwrap(alias)[0] for alias in self.aliases().values())
        return self.randomness.origin is None or not all(
            str(getattr(each, "__module__", "")).startswith("deap_cluster.") or each in _WITHOUT_CHANCE
            for each in functions
        )


class PlainToolbox(Toolbox):
    """A user's own DEAP toolbox as our loops see it. Aliases are looked up in `plain` at each use."""

    def __init__(self, plain: Any) -> None:
        if not hasattr(plain, "evaluate"):
            raise TypeError("the toolbox has no `evaluate`; register one that returns a tuple of values")
        self.plain = plain
        self.budget = Budget()
        self.settings = {}
        self.randomness = Randomness()
        self.stateful = {}

    def __getattr__(self, name: str) -> Any:
        if name == "plain" or name.startswith("__"):  # copying and unpickling ask before `plain` is set
            raise AttributeError(name)
        return getattr(self.plain, name)

    def stack_of(self, population: Any) -> Stack:
        return population if isinstance(population, Stack) else Stack.of(population)

    def aliases(self) -> dict[str, Any]:
        return {name: alias for name, alias in vars(self.plain).items() if callable(alias)}


def as_toolbox(toolbox: Any) -> Toolbox:
    """One of our toolboxes as it is, or a view of any other."""
    return toolbox if isinstance(toolbox, Toolbox) else PlainToolbox(toolbox)
