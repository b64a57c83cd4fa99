"""Linear GP's generation: select, cross, mutate, and keep the elite."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import tools

from ..evolution import dispatch
from ..evolution.loop import run_generations
from ..evolution.operators import Tournament
from ..evolution.stack import Stack
from ..evolution.toolbox import Toolbox
from ..jit import kernel
from ..randomness import uniform
from ..settings import check_count, check_number
from .fitness import ProgramEvaluation


def evolve(
    population: Any,
    toolbox: Toolbox,
    ngen: int = 50,
    *,
    cxpb: float = 0.5,
    mutpb: float = 0.9,
    elitism: int = 1,
    **control: Any,
) -> tuple[Any, tools.Logbook]:
    """Evolve `population` in place, and return it with a log.

    Offspring replace their parents, but for the best `elitism`. With two objectives, parents and offspring
    compete in `toolbox.select` instead. `control` takes `stats`, `halloffame`, `hooks`, `max_time`, `stall`,
    `checkpoint`, `n_jobs` and `verbose`: see `evolution.run_generations`.
    """
    return run_generations(population, toolbox, ngen, Generation(toolbox, cxpb, mutpb, elitism), **control)


@dataclass
class Generation:
    """The step that `evolve` gives to the loop."""

    toolbox: Toolbox
    cxpb: float = 0.5
    mutpb: float = 0.9
    elitism: int = 1

    def __post_init__(self) -> None:
        self.cxpb = check_number("cxpb", self.cxpb, 0, 1)
        self.mutpb = check_number("mutpb", self.mutpb, 0, 1)
        check_count("elitism", self.elitism, 0)

    def __call__(self, parents: Stack) -> tuple[Stack, int]:
        toolbox, size = self.toolbox, len(parents)
        if parents.scores.shape[1] > 1:
            offspring = dispatch.copies(toolbox, parents, toolbox.randomness.generator().permutation(size))
            nevals = self._vary(offspring)
            everyone = parents.take(np.tile(np.arange(size), 2))
            everyone.put(np.arange(size, 2 * size), offspring)
            return dispatch.select(toolbox, _without_repeats(everyone, size), size), nevals

        by_class = self._has_parts(parents)
        offspring = self._select_by_class(parents) if by_class else dispatch.select(toolbox, parents, size)
        nevals = self._vary(offspring)
        if elites := min(self.elitism, size, len(offspring)):
            best = np.array([parents.best_row()]) if elites == 1 else parents.ranking()[:elites]
            worst = np.argpartition(offspring.scores[:, 0], elites - 1)[:elites]
            offspring.put(worst, parents.take(best))
            if by_class and offspring.parts is not None:
                offspring.put(worst[:1], _assemble(offspring, offspring.parts.argmax(axis=0)[None]))
        return offspring, nevals

    def _vary(self, offspring: Stack) -> int:
        toolbox = self.toolbox
        chosen = np.empty(len(offspring), np.int64)
        pairs = 2 * chosen[: _choose(len(offspring) // 2, self.cxpb, toolbox.randomness.seed(), chosen)]
        dispatch.mate(toolbox.mate, offspring, pairs, pairs + 1)
        mutants = chosen[: _choose(len(offspring), self.mutpb, toolbox.randomness.seed(), chosen)]
        dispatch.mutate(toolbox.mutate, offspring, mutants)
        return dispatch.evaluate(toolbox, offspring)

    def _has_parts(self, parents: Stack) -> bool:
        """Whether the classes' programs can compete apart, which equals one run a class in a single loop."""
        if parents.genes.shape[1] == 1 or not isinstance(dispatch.unwrap(self.toolbox.select)[0], Tournament):
            return False
        evaluation = dispatch.unwrap(self.toolbox.evaluate)[0]
        if isinstance(evaluation, ProgramEvaluation) and parents.parts is None:
            parents.parts = evaluation.parts(parents.genes)
        return parents.parts is not None

    def _select_by_class(self, parents: Stack) -> Stack:
        assert parents.parts is not None
        tournament, keywords = dispatch.unwrap(self.toolbox.select)
        winners = [tournament.rows(part[:, None], len(parents), **keywords) for part in parents.parts.T]
        assembled = _assemble(parents, np.column_stack(winners))
        return dispatch.copies(self.toolbox, assembled, np.arange(len(parents)))


def _without_repeats(stack: Stack, least: int) -> Stack:
    """The newest individual with each fitness, and others up to `least`. Copies would crowd out a front."""
    newest_first = np.arange(len(stack))[::-1]
    is_repeat = np.ones(len(stack), np.bool_)
    is_repeat[np.unique(stack.scores[newest_first], axis=0, return_index=True)[1]] = False
    order = newest_first[np.argsort(is_repeat, kind="stable")]
    return stack.take(order[: max(least, len(stack) - np.count_nonzero(is_repeat))])


def _assemble(stack: Stack, rows: np.ndarray) -> Stack:
    """Individuals whose program for class k comes from row `rows[:, k]`."""
    assert stack.parts is not None
    classes = np.arange(rows.shape[1])
    parts, extras = stack.parts[rows, classes], None if stack.extras is None else stack.extras[rows[:, 0]]
    return Stack(stack.genes[rows, classes], parts.mean(axis=1, keepdims=True), stack.model, extras, parts)


@kernel
def _choose(count: int, probability: float, seed: int, chosen: np.ndarray) -> int:
    """Put each of range(count) in `chosen` with the given probability, and return how many were."""
    stream = np.full(1, seed, np.uint64)
    found = 0
    for item in range(count):
        chosen[found] = item
        found += uniform(stream) < probability
    return found
