"""One round of the term-by-term search, as a DEAP mutation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..evolution.budget import check_time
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
from .problem import Problem
from .refit import NewtonStep, objective_of, settled, validation_loss
from .scoring import ScoreTest
from .variants import nudged, sharpened

_STRICT_ROUNDS = 6
_GROWING_ROUNDS = 20
_LARGEST_RETRIED = 300  # nodes; in a larger formula one term matters too little for the refits
_ROUNDS_PER_UNIT_SEARCH = 4
_MANY_ROWS = 3000  # these can support more terms than one search a round finds, and are worth threads
_SEARCH_SECONDS = 0.02
_EDITED_TERMS = 2
_ADDS_A_SCORE = 12
_MOST_ADDS = 30
_PRICE_DECAY = 0.7
_WORTH_SHARE = 0.5


class Round(Mutation):
    """`mutate(formula)` looks for terms that explain the residuals, and refits. `judged` counts them."""

    def __init__(self, toolbox: Toolbox, problem: Problem) -> None:
        self.toolbox, self.problem = toolbox, problem
        self.judged = 0
        self._large = len(problem.data.targets) >= _MANY_ROWS
        self._may_compare = BUILTINS["gt"] in toolbox.settings["primitives"]

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        for row in rows:
            self._improve(stack.genes[row])

    def _improve(self, genes: np.ndarray) -> None:
        problem, progress = self.problem, progress_of(genes)
        parent, costs = problem.open(genes)
        if progress.rounds == _STRICT_ROUNDS:
            noise = problem.plain.are_noise(parent)
            progress = progress._replace(lenient=not noise)
            costs = problem.costs_for(parent, progress)
        grown = progress.rounds > (_STRICT_ROUNDS if costs.strict else _GROWING_ROUNDS)
        if grown and progress.rounds % 2 and len(parent.pool.terms) > 1 and parent.size <= _LARGEST_RETRIED:
            head = self._retry(parent, costs, progress)
        else:
            head = self._search(ScoreTest(parent, costs), progress)
        # Against the cap, nodes are priced near what the last one cut was worth, so that short terms win.
        node_price = _PRICE_DECAY * progress.node_price
        if head.size > problem.room:
            head, worth = self._within_room(head, parent, costs)
            node_price = (costs.node_price + _WORTH_SHARE * worth) / 2
        fresh = len(set(head.pool.terms) - set(parent.pool.terms))
        problem.store(genes, head, Progress(progress.rounds + 1, progress.lenient, node_price, fresh))

    def _searches(self, progress: Progress) -> list[Any]:
        toolbox, plain = self.toolbox, self.problem.plain
        if not progress.rounds or not plain.features:  # the first round is for plain columns
            return []
        if progress.rounds % _ROUNDS_PER_UNIT_SEARCH == 1 and len(plain.positive) > 1:
            return [toolbox.evolve_programs, toolbox.evolve_units]
        return [toolbox.evolve_programs] * (2 if self._large else 1)

    def _search(self, test: ScoreTest, progress: Progress) -> Head:
        head, searches = test.head, self._searches(progress)
        generator, *generators = (self.toolbox.randomness.generator() for _ in range(len(searches) + 1))
        terms = head.pool.terms
        edited = [i for i in generator.permutation(len(terms)).tolist() if isinstance(terms[i], Step)]
        edited = sorted(edited, key=lambda i: i < len(terms) - progress.fresh)[:_EDITED_TERMS]  # newest first

        def searched(search: Any, generator: np.random.Generator) -> Offer:
            return new_terms(test, search(test.sampled(generator), generator))

        def variants() -> Offer:
            moved = [each for i in edited for each in nudged(terms[i], head.data.cells, generator)]
            return new_terms(test, [*moved, *(sharpened(head) if self._may_compare else ())])

        tasks: list[Callable[[], Offer]] = [
            *(partial(searched, *each) for each in zip(searches, generators, strict=True)),
            variants,
            partial(best_of, test, self.problem.plain.pool),
            partial(simplifications, head, edited),
        ]
        offers = each_of(tasks, _SEARCH_SECONDS) if self._large else [task() for task in tasks]
        self.judged += sum(test.judged)
        check_time()
        # The long tasks started first, but a simplification must win over the same term from a search.
        return take_up(test, offers[::-1], min(_ADDS_A_SCORE * len(head.biases), _MOST_ADDS))

    def _retry(self, parent: Head, costs: Costs, progress: Progress) -> Head:
        """Search again without one term. Two terms that are each nearly right hide the one that is right."""
        left_out = int(self.toolbox.randomness.generator().integers(len(parent.pool.terms)))
        test = ScoreTest(settled(parent.without(left_out), costs), costs)
        return min(
            parent, settled(self._search(test, progress), costs), key=partial(objective_of, costs=costs)
        )

    def _within_room(self, head: Head, parent: Head, costs: Costs) -> tuple[Head, float]:
        """Cut the head down, and go back to its parent if that was better."""
        head, worth = NewtonStep(head, costs).cut(self.problem.room)
        head = settled(head, costs)
        if parent.size <= self.problem.room:
            head = min(head, parent, key=partial(validation_loss, costs=costs))
        return head, worth
