"""`evolve`: select, cross, mutate and keep the elite, on any DEAP toolbox."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import algorithms, tools

from ..jit import kernel
from ..randomness import uniform
from ..settings import check_count, check_number
from . import dispatch
from .loop import run_generations
from .operators import Evaluation, Selection, Tournament
from .stack import ObjectStack, Stack
from .toolbox import Toolbox, as_toolbox


def evolve(
    population: Any,
    toolbox: Any,
    ngen: int = 50,
    *,
    cxpb: float = 0.5,
    mutpb: float = 0.2,
    elitism: int = 1,
    **control: Any,
) -> tuple[Any, tools.Logbook]:
    """Evolve `population` in place with any DEAP toolbox, and return it with a log.

    This is DEAP's `eaSimple`, but the best `elitism` parents replace the worst offspring. With several
    objectives and a selection such as NSGA-II, parents and offspring compete in `toolbox.select` instead.

    cxpb, mutpb: the chances that a pair is crossed, if the toolbox has a `mate`, and that a child is mutated.
    stats, halloffame: DEAP's, updated every generation.
    hooks: each `hook(gen, population, logbook)` is called after a generation, and returns True to stop.
    max_time, stall: stop after this many seconds, or this many generations without a better individual.
    validation: `(X, y)` or a function of an individual, to log how each generation's best does on it.
    batch_size: evaluate each generation on this many of the table's rows, drawn afresh.
    checkpoint: a folder to save to and resume from.
    n_jobs, verbose: threads for the built-in operators, and whether to draw a progress bar.
    """
    toolbox = as_toolbox(toolbox)
    return run_generations(population, toolbox, ngen, Generation(toolbox, cxpb, mutpb, elitism), **control)


@dataclass
class Generation:
    """Makes the next population for `evolve`."""

    toolbox: Toolbox
    cxpb: float
    mutpb: float
    elitism: int = 1

    def __post_init__(self) -> None:
        cxpb = check_number("cxpb", self.cxpb, 0, 1)
        self.cxpb = cxpb if hasattr(self.toolbox, "mate") else 0.0
        self.mutpb = check_number("mutpb", self.mutpb, 0, 1)
        check_count("elitism", self.elitism, 0)

    def __call__(self, parents: Stack) -> tuple[Stack, int]:
        if self.parents_compete(parents):
            return self._survivors(parents)
        offspring, by_parts = self._offspring(parents)
        nevals = dispatch.evaluate(self.toolbox, offspring, screen=True)
        if elites := min(self.elitism, len(parents)):
            worst = np.argpartition(offspring.scores[:, 0], elites - 1)[:elites]
            offspring.put(worst, self._elite(parents, elites))
            if by_parts and offspring.parts is not None:
                offspring.put(worst[:1], _assemble(offspring, offspring.parts.argmax(axis=0)[None]))
        return offspring, nevals

    def unevaluated_offspring(self, parents: Stack) -> Stack:
        """The next population, for a caller that evaluates all of it on new rows."""
        offspring, _ = self._offspring(parents)
        if elites := min(self.elitism, len(parents)):
            offspring.put(np.arange(elites), self._elite(parents, elites))
        return offspring.unscored()

    def parents_compete(self, parents: Stack) -> bool:
        """Whether `select` chooses survivors, as NSGA-II does, rather than parents, as a tournament does."""
        if parents.scores.shape[1] == 1:
            return False
        select = dispatch.unwrap(self.toolbox.select)[0]
        is_stock = getattr(select, "__module__", "") == tools.selTournament.__module__
        return select is tools.selBest or not (is_stock or isinstance(select, Selection))

    def _survivors(self, parents: Stack) -> tuple[Stack, int]:
        toolbox, size = self.toolbox, len(parents)
        offspring = self._varied(parents, toolbox.randomness.generator().permutation(size))
        nevals = dispatch.evaluate(toolbox, offspring)
        everyone = parents.take(np.tile(np.arange(size), 2))
        everyone.put(np.arange(size, 2 * size), offspring)
        return dispatch.select(toolbox, _without_repeats(everyone, size), size), nevals

    def _offspring(self, parents: Stack) -> tuple[Stack, bool]:
        """Varied copies of the selected parents, and whether their parts were selected apart."""
        size, parts = len(parents), self._parts(parents)
        if parts is None:
            return self._varied(*dispatch.choose(self.toolbox, parents, size)), False
        tournament, keywords = dispatch.unwrap(self.toolbox.select)
        winners = [tournament.rows(part[:, None], size, **keywords) for part in parts.T]
        return self._varied(_assemble(parents, np.column_stack(winners)), np.arange(size)), True

    def _varied(self, parents: Stack, rows: np.ndarray) -> Stack:
        toolbox = self.toolbox
        if isinstance(parents, ObjectStack):
            return Stack.of(algorithms.varAnd(parents.individuals(rows), toolbox, self.cxpb, self.mutpb))
        offspring, chosen = dispatch.copies(toolbox, parents, rows), np.empty(len(rows), np.int64)
        pairs = 2 * chosen[: _choose(len(rows) // 2, self.cxpb, toolbox.randomness.seed(), chosen)]
        if len(pairs):
            dispatch.mate(toolbox.mate, offspring, pairs, pairs + 1)
        mutants = chosen[: _choose(len(rows), self.mutpb, toolbox.randomness.seed(), chosen)]
        dispatch.mutate(toolbox.mutate, offspring, mutants)
        return offspring

    def _elite(self, parents: Stack, count: int) -> Stack:
        best = np.array([parents.best_row()]) if count == 1 else parents.ranking()[:count]
        return dispatch.copies(self.toolbox, parents, best)

    def _parts(self, parents: Stack) -> np.ndarray | None:
        """The scores of pieces that can compete apart, such as the classes' programs: one run for each."""
        if parents.genes.ndim < 2 or parents.genes.shape[1] == 1 or parents.scores.shape[1] > 1:
            return None
        if not isinstance(dispatch.unwrap(self.toolbox.select)[0], Tournament):
            return None
        evaluation = dispatch.unwrap(self.toolbox.evaluate)[0]
        if isinstance(evaluation, Evaluation) and parents.parts is None:
            parents.parts = evaluation.parts(parents.genes)
        return parents.parts


def _without_repeats(stack: Stack, least: int) -> Stack:
    """The newest individual with each fitness, and others up to `least`. Copies would crowd out a front."""
    newest_first = np.arange(len(stack))[::-1]
    is_repeat = np.ones(len(stack), np.bool_)
    is_repeat[np.unique(stack.scores[newest_first], axis=0, return_index=True)[1]] = False
    order = newest_first[np.argsort(is_repeat, kind="stable")]
    return stack.take(order[: max(least, len(stack) - np.count_nonzero(is_repeat))])


def _assemble(stack: Stack, rows: np.ndarray) -> Stack:
    """Individuals whose part k comes from row `rows[:, k]`."""
    assert stack.parts is not None
    pieces = np.arange(rows.shape[1])
    parts, extras = stack.parts[rows, pieces], None if stack.extras is None else stack.extras[rows[:, 0]]
    return Stack(stack.genes[rows, pieces], parts.mean(axis=1, keepdims=True), stack.prototype, extras, parts)


@kernel
def _choose(count: int, probability: float, seed: int, chosen: np.ndarray) -> int:
    """Put each of range(count) in `chosen` with the given probability, and return how many were."""
    stream = np.full(1, seed, np.uint64)
    found = 0
    for item in range(count):
        chosen[found] = item
        found += uniform(stream) < probability
    return found
