"""One round of the term-by-term search, as a DEAP mutation, and the loop over rounds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from deap import tools

from ..evolution import dispatch
from ..evolution.loop import run_generations
from ..evolution.operators import Mutation
from ..evolution.stack import Stack
from ..evolution.toolbox import Toolbox
from ..model.primitives import BUILTINS
from ..model.terms import Step
from .blocks import each_of
from .costs import Costs
from .head import Head
from .individual import Progress, progress_of
from .offers import Offer, best_of, new_terms, simplifications, take_up
from .problem import Problem, validation_loss
from .refit import NewtonStep, settled
from .scoring import ScoreTest
from .variants import nudged, sharpened

ROUNDS = 40
_STRICT_ROUNDS = 6
_GROWING_ROUNDS = 20
_ROUNDS_PER_UNIT_SEARCH = 4
_MANY_ROWS = 3000  # these can support more terms than one search a round finds, and are worth threads
_EDITED_TERMS = 2
_ADDS_A_SCORE = 12
_MOST_ADDS = 30
_PRICE_DECAY = 0.7
_WORTH_SHARE = 0.5


def evolve(
    population: Any, toolbox: Toolbox, ngen: int = ROUNDS, **control: Any
) -> tuple[Any, tools.Logbook]:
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
    """`mutate(formula)` looks for terms that explain the residuals, and refits. `judged` counts them."""

    def __init__(self, toolbox: Toolbox, problem: Problem) -> None:
        self.toolbox, self.problem = toolbox, problem
        self.judged = 0
        self._may_compare = BUILTINS["gt"] in toolbox.settings["primitives"]

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        for row in rows:
            self._improve(stack.genes[row])

    def _improve(self, genes: np.ndarray) -> None:
        problem, progress = self.problem, progress_of(genes)
        parent, costs = problem.open(genes)
        if progress.rounds == _STRICT_ROUNDS:
            noise = problem.columns.are_noise(parent, costs.columns_of(parent.pool.terms))
            progress = progress._replace(lenient=not noise)
            costs = problem.costs_for(parent, progress)
        grown = progress.rounds > (_STRICT_ROUNDS if costs.strict else _GROWING_ROUNDS)
        if grown and progress.rounds % 2 and len(parent.pool.terms) > 1:
            head = self._retry(parent, costs, progress)
        else:
            head = self._search(ScoreTest(parent, costs), progress)
        # Against the cap, nodes are priced near what the last one cut was worth, so that short terms win.
        node_price = _PRICE_DECAY * progress.node_price
        if costs.size_of(head.pool.terms, head.weights) > problem.room:
            head, worth = self._within_room(head, parent, costs)
            node_price = (costs.node_price + _WORTH_SHARE * worth) / 2
        fresh = len(set(head.pool.terms) - set(parent.pool.terms))
        problem.store(genes, head, Progress(progress.rounds + 1, progress.lenient, node_price, fresh))

    def _search(self, test: ScoreTest, progress: Progress) -> Head:
        toolbox, columns, head = self.toolbox, self.problem.columns, test.head
        searches, many = [], len(head.data.labels) >= _MANY_ROWS
        if progress.rounds and columns.features:  # the first round is for plain columns
            searches = [toolbox.evolve_programs]
            if progress.rounds % _ROUNDS_PER_UNIT_SEARCH == 1 and len(columns.positive) > 1:
                searches.append(toolbox.evolve_units)
            elif many:
                searches.append(toolbox.evolve_programs)
        generator, *generators = (toolbox.randomness.generator() for _ in range(len(searches) + 1))
        # The newest terms have had no edits yet, so they go first.
        edited = [
            i
            for i in generator.permutation(len(head.pool.terms)).tolist()
            if isinstance(head.pool.terms[i], Step)
        ]
        edited = sorted(edited, key=lambda i: i < len(head.pool.terms) - progress.fresh)[:_EDITED_TERMS]

        def searched(search: Any, generator: np.random.Generator) -> Offer:
            return new_terms(test, search(test.sampled(generator), generator))

        def variants() -> Offer:
            terms = [each for i in edited for each in nudged(head.pool.terms[i], head.data.cells, generator)]
            return new_terms(test, [*terms, *(sharpened(head) if self._may_compare else ())])

        tasks: list[Callable[[], Offer]] = [
            partial(searched, *each) for each in zip(searches, generators, strict=True)
        ]
        tasks += [variants, partial(best_of, test, columns.pool), partial(simplifications, head, edited)]
        offers = each_of(tasks, 0.02) if many else [task() for task in tasks]
        self.judged += sum(test.judged)
        return take_up(test, offers[::-1], min(_ADDS_A_SCORE * len(head.biases), _MOST_ADDS))

    def _retry(self, parent: Head, costs: Costs, progress: Progress) -> Head:
        """Search again without one term. Two terms that are each nearly right hide the one that is right."""
        old = NewtonStep(parent, costs)
        rest = settled(
            old.without(int(self.toolbox.randomness.generator().integers(len(parent.pool.terms)))),
            costs,
            4,
            1.0,
        )
        new = NewtonStep(settled(self._search(ScoreTest(rest, costs), progress), costs, 4, 1.0), costs)
        return min(old, new, key=NewtonStep.objective).head

    def _within_room(self, head: Head, parent: Head, costs: Costs) -> tuple[Head, float]:
        """Cut the head down, and go back to its parent if that was better."""
        head, worth = NewtonStep(head, costs).cut(self.problem.room)
        head = settled(head, costs, 3, 1.0)
        if costs.size_of(parent.pool.terms, parent.weights) <= self.problem.room:
            head = min(head, parent, key=lambda each: validation_loss(each, costs))
        return head, worth
