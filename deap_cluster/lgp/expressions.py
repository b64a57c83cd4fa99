"""A regression's random programs, crossover and mutation, which treat a program as an expression.

A law is met exactly or not at all, so these build on whole sub-expressions and on simple constants.
"""

import numpy as np

from ..evolution.operators import Crossover, Mutation
from ..evolution.stack import Stack
from ..randomness import Randomness
from ..settings import check_count
from .program import ProgramSpace
from .rewiring import Chances, Menu, Rewiring

_CONSTANTS = np.array([1, 1, 1, 2, 0.5, -1])
# How often a primitive is drawn, against 1 for the others, which make close but wrong fits all too easy.
_FAVOURED = {"add": 4, "mul": 4, "sub": 2, "div": 2}
_GROWING = Chances(wrap=1, replace=1, skip=1, input=0.7, constant=0.75, instruction=1, donated=1, again=0.55)
_EDITING = Chances()
_GRAFTING = Chances(
    wrap=0.3, replace=0.9, skip=1, input=0.3, constant=0.33, instruction=0.4, donated=1, again=0.2
)


class ExpressionMutation(Mutation):
    """`mutate(individual, edits=1)` adds, skips or changes a live instruction, and now and then several."""

    def __init__(self, space: ProgramSpace, randomness: Randomness) -> None:
        self.space = space
        self.randomness = randomness
        self.rewiring = Rewiring(space)
        repeats = [_FAVOURED.get(primitive.name, 1) for primitive in space.primitives]
        self.menu = Menu(np.arange(len(space.primitives)).repeat(repeats), _CONSTANTS)

    def on_stack(self, stack: Stack, rows: np.ndarray, edits: int = 1) -> None:
        self.space.check(stack.genes)
        programs, rows = stack.genes[:, 0], np.asarray(rows, np.int64)
        for _ in range(edits if edits == 1 else check_count("edits", edits)):
            self.rewiring.edit(programs, rows, programs, rows, self.menu, _EDITING, self.randomness.seed())

    def randomise(self, genes: np.ndarray) -> None:
        """Fill a stack of genes with small expressions."""
        programs, rows = genes[:, 0], np.arange(len(genes))
        programs[:] = self.rewiring.inputs(
            self.randomness.generator().integers(len(self.space.inputs), size=len(rows))
        )
        self.rewiring.edit(programs, rows, programs, rows, self.menu, _GROWING, self.randomness.seed())


class ExpressionCrossover(Crossover):
    """Edits both parents, mostly by putting in a sub-expression of the other."""

    def __init__(self, mutation: ExpressionMutation) -> None:
        self.mutation = mutation

    def cross(
        self, first: np.ndarray, first_rows: np.ndarray, second: np.ndarray, second_rows: np.ndarray
    ) -> None:
        mutation, seed = self.mutation, self.mutation.randomness.seed()
        mutation.space.check(first)
        mutation.rewiring.edit(
            first[:, 0], first_rows, second[:, 0], second_rows, mutation.menu, _GRAFTING, seed, True
        )
