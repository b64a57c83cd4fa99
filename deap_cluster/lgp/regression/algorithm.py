"""Evolves programs as the parts of one formula.

An attempt keeps one combination of parts. A program's fitness is how good that combination would be if the
program joined it or replaced one of its parts, and each generation's best programs do so. When that stops
helping, the constants are tuned, the formula is judged on all rows, and another attempt begins.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import tools

from ...data.training import TrainingData
from ...evolution import Hook, dispatch
from ...evolution.individual import fitness_with
from ...evolution.loop import run_generations
from ...evolution.operators import Tournament
from ...evolution.run import Run
from ...evolution.stack import Stack
from ...evolution.toolbox import Toolbox
from ...model.primitives import PrimitiveLike, as_primitives
from ...settings import check_count
from ..graph import can_copy
from ..program import MAX_LENGTH, Program
from .attempts import distinct_best
from .problem import Problem
from .search import Search

# A primitive that is listed twice is drawn twice as often.
PRIMITIVES = (
    *("add", "add", "sub", "sub", "mul", "mul", "mul", "mul", "div", "div", "div"),
    *("square", "sqrt", "exp", "log", "sin", "cos", "tanh", "pow", "max", "min"),
)
_TOURNAMENT_SIZE = 4
_MOST_SHORTENING = 400  # generations


def make_toolbox(
    data: TrainingData,
    primitives: Iterable[PrimitiveLike],
    program_length: int,
    max_parts: int,
    random_state: Any,
) -> Toolbox:
    """The toolbox for `evolve`. Its `search` holds the results."""
    resolved = as_primitives(primitives)
    if not can_copy(resolved):
        resolved += as_primitives(["add"])  # so that a column can be a part by itself
    check_count("program_length", program_length, 1, MAX_LENGTH)
    toolbox = Toolbox(data, random_state, {"primitives": resolved})
    problem = Problem(data, resolved, program_length, toolbox.budget)
    search = Search(problem, toolbox.randomness, check_count("max_parts", max_parts, 1, 256))
    toolbox.search = toolbox.stateful["search"] = search
    prototype = Program(np.zeros(problem.space.shape), problem.space, fitness_with((-1.0,)))
    toolbox.define_individuals(prototype, search.randomise)
    toolbox.register("evaluate", search)
    return toolbox


def evolve(
    population: Stack,
    toolbox: Toolbox,
    ngen: int,
    *,
    hooks: list[Any],
    stall: int | None = None,
    **control: Any,
) -> tuple[Any, tools.Logbook]:
    """Run the search in the usual loop. `stall` counts generations without a better formula."""
    referee = _Referee(toolbox.search, None if stall is None else check_count("stall", stall))
    return run_generations(
        population, toolbox, ngen, _Generation(toolbox), hooks=[referee, *hooks], **control
    )


@dataclass
class _Generation:
    toolbox: Toolbox

    def __call__(self, parents: Stack) -> tuple[Stack, int]:
        toolbox, size, errors = self.toolbox, len(parents), -parents.scores[:, 0]
        search = toolbox.search
        search.attempt = search.attempt.advanced(parents.genes[:, 0], errors, toolbox.randomness.generator())
        if search.attempt.is_over:
            search.restart()
            offspring = toolbox.random_stack(size)
        else:
            distinct = distinct_best(errors, size)  # copies of the present parts would otherwise take over
            winners = Tournament(toolbox.randomness, _TOURNAMENT_SIZE).rows(parents.scores[distinct], size)
            offspring = parents.take(distinct[winners])
            offspring.scores[:] = np.nan
            search.attempt.vary(offspring.genes[:, 0], toolbox.randomness.generator())
        return offspring, dispatch.evaluate(toolbox, offspring)


class _Referee(Hook):
    """Opens the search, logs its best formula, ends it, and judges the attempt that was cut short."""

    def __init__(self, search: Search, stall: int | None) -> None:
        self.search, self.stall = search, stall
        self.length, self.improved_at, self.exact_at = np.inf, 0, np.inf

    def start(self, run: Run) -> None:
        self.search.open(run.population.genes[:, 0])

    def after_generation(self, run: Run) -> bool:
        formula, generation = self.search.best.candidate, run.generation
        run.logbook[-1]["best"] = formula.error
        # Earlier generations' fitness belongs to other combinations.
        run.best = run.population.take(np.array([run.population.best_row()]))
        if formula.length < self.length:
            self.length, self.improved_at = formula.length, generation
        if formula.is_exact:
            # A long formula may be roundabout, or only a very close fit, so a shorter one gets a chance.
            self.exact_at = min(self.exact_at, generation)
            if generation >= self.exact_at + min(formula.total.size**2 // 8, _MOST_SHORTENING):
                return True
        is_between_attempts = self.search.attempt.age == 0
        return self.stall is not None and is_between_attempts and generation - self.improved_at >= self.stall

    def finish(self, run: Run) -> None:
        with run.toolbox.budget.until(np.inf):
            self.search.conclude(self.search.attempt)
        best = self.search.best
        run.logbook[-1]["best"] = best.candidate.error
        if len(programs := best.parts.programs[: len(run.population)]):
            scores = np.full((len(programs), 1), run.population.scores.max())
            run.answer = Stack(programs[:, None], scores, run.population.prototype)

    def settings(self) -> Any:
        return self.stall

    def state(self) -> Any:
        return [self.length, self.improved_at, self.exact_at]

    def restore(self, state: Any, run: Run) -> None:
        self.length, self.improved_at, self.exact_at = state
