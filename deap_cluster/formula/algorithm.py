"""One round of the term-by-term search, as a DEAP mutation, and the loop over rounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import tools

from ..evolution import dispatch
from ..evolution.loop import run_generations
from ..evolution.operators import Mutation
from ..evolution.stack import Stack
from ..evolution.toolbox import Toolbox
from ..model.terms import Step, Term
from .costs import Costs
from .head import Head
from .individual import Progress, progress_of
from .offers import offer
from .problem import Problem, validation_loss
from .refit import NewtonStep, settled
from .scoring import ScoreTest
from .tuning import T
from .variants import nudged, sharpened

ROUNDS = 36


def evolve(population: Any, toolbox: Toolbox, ngen: int = ROUNDS, **control: Any) -> tuple[Any, tools.Logbook]:
    """Give each formula `ngen` rounds, in place, and return them with a log. One formula is enough.

    `control` takes `stats`, `halloffame`, `hooks`, `max_time`, `stall`, `checkpoint`, `n_jobs` and `verbose`:
    see `evolution.run_generations`. The log's `nevals` counts the candidate terms too.
    """
    return run_generations(population, toolbox, ngen, Generation(toolbox), **control)


@dataclass
class Generation:
    """The step that `evolve` gives to the loop."""

    toolbox: Toolbox

    def __call__(self, parents: Stack) -> tuple[Stack, int]:
        toolbox, rows = self.toolbox, np.arange(len(parents))
        children, before = dispatch.copies(toolbox, parents, rows), toolbox.round.judged
        dispatch.mutate(toolbox.mutate, children, rows)
        return children, dispatch.evaluate(toolbox, children) + toolbox.round.judged - before


class Round(Mutation):
    """`mutate(formula)` looks for terms that explain the residuals, then refits. `judged` counts candidates."""

    def __init__(self, toolbox: Toolbox, problem: Problem) -> None:
        self.toolbox, self.problem = toolbox, problem
        self.judged = 0

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        for row in rows:
            self._improve(stack.genes[row])

    def _improve(self, genes: np.ndarray) -> None:
        problem, progress = self.problem, progress_of(genes)
        parent, costs = problem.open(genes)
        if progress.rounds == T.strict:
            unused = frozenset(range(len(problem.data.columns))) - costs.columns_of(parent.pool.terms)
            progress = progress._replace(lenient=not problem.columns.are_noise(parent, unused))
            costs = problem.costs_for(parent, progress)
        head = self._offer(ScoreTest(parent, costs), progress)
        node_price = T.decay * progress.node_price
        if costs.size_of(head.pool.terms, head.weights) > problem.room:
            head, worth = self._within_room(head, parent, costs)
            node_price = (costs.node_price + T.worth * worth) / 2
        fresh = len(set(head.pool.terms) - set(parent.pool.terms))
        problem.store(genes, head, Progress(progress.rounds + 1, progress.lenient, node_price, fresh))

    def _offer(self, test: ScoreTest, progress: Progress) -> Head:
        terms, generator = test.head.pool.terms, self.toolbox.randomness.generator()
        found: list[Term] = []
        if progress.rounds and self.problem.columns.features:  # the first round is for plain columns
            found += self.toolbox.evolve_programs(test)
            if T.pu and progress.rounds % T.pu == 1:
                found += self.toolbox.evolve_units(test)
        found += sharpened(test.head)
        edited = [i for i in generator.permutation(len(terms)).tolist() if isinstance(terms[i], Step)]
        edited = sorted(edited, key=lambda i: i < len(terms) - progress.fresh)[: T.polish]
        for i in edited:
            found += nudged(terms[i], self.problem.data.cells, generator)
        head = offer(test, found, self.problem.columns.pool, edited, T.adds * min(len(test.head.biases), T.addk))
        self.judged += test.judged
        return head

    def _within_room(self, head: Head, parent: Head, costs: Costs) -> tuple[Head, float]:
        """Cut the head down, and go back to its parent if that was better."""
        head, worth = NewtonStep(head, costs).cut(self.problem.room)
        head = settled(head, costs, 3, T.prog)
        if costs.size_of(parent.pool.terms, parent.weights) <= self.problem.room:
            head = min(head, parent, key=lambda each: validation_loss(each, costs))
        return head, worth
