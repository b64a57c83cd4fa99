"""Where a run stands: its population, log, best individual and hooks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from deap import tools

from . import dispatch
from .batches import Batches
from .budget import now
from .log import Log
from .stack import ObjectStack, Stack
from .toolbox import Toolbox


class Run:
    """What a `Hook` sees: the `toolbox`, `population`, `generation`, `ngen` and `logbook`.

    best: a stack of the fittest individual so far, first seen in generation `improved_at`.
    answer: a stack of one that a hook offers as the run's result, such as HEPCD's refined individual.
    is_approximate: whether the population's scores may come from a batch of rows, or from screening.
    """

    def __init__(
        self,
        toolbox: Toolbox,
        population: Stack,
        ngen: int,
        hooks: list[Any],
        *,
        stats: Any = None,
        halloffame: Any = None,
        validate: Callable[[Any], Any] | None = None,
        batches: Batches | None = None,
    ) -> None:
        self.toolbox = toolbox
        self.population = population
        self.ngen = ngen
        self.hooks = hooks
        self.stats = stats
        self.halloffame = halloffame
        self.validate = validate
        self.batches = batches
        self.logbook = Log(population.weights)
        fields = [
            "gen",
            "nevals",
            "best",
            "avg",
            *["validation"] * bool(validate),
            *getattr(stats, "fields", ()),
        ]
        self.logbook.header = list(dict.fromkeys(fields))
        self.generation = -1
        self.best = population.keep(0)
        self.answer: Stack | None = None
        self.improved_at = -1
        self.ended = False
        self.is_approximate = batches is not None
        self.started = now()
        self._validated: tuple[bytes | None, float] = (None, 0.0)

    def record(self, population: Stack, nevals: int) -> None:
        """Make `population` the next generation."""
        if not self.is_approximate and (evaluation := dispatch.builtin_evaluation(self.toolbox)):
            self.is_approximate = evaluation.screens
        holder, row = self.leader(population)
        # A batch's winner is often just lucky, so the log follows the best so far.
        is_outdone = self.batches and self.improved_at >= 0 and not holder.beats(row, self.best)
        summary = self.figures_of(self.best, 0) if is_outdone else self.figures_of(holder, row)
        values = population.scores[:, 0] / population.weights[0]
        summary |= {"max": float(values.max()), "avg": float(values.sum()) / len(values)}
        figures = {} if self.stats is None else self.stats.compile(population.individuals())
        self.update_hall_of_fame(holder)
        self.note_best(holder, row, self.generation + 1)
        self.logbook.seconds.append(now() - self.started)
        self.logbook.record(gen=self.generation + 1, nevals=nevals, **figures)
        self.logbook[-1] = summary | self.logbook[-1]  # `record` would also overwrite the chapters' own "max"
        self.population = population
        self.generation += 1

    def leader(self, population: Stack) -> tuple[Stack, int]:
        """A stack and the row in it of the population's best, with its fitness on the whole table."""
        row = population.best_row()
        if self.batches is None:
            return population, row
        leader = population.keep(row)
        if self.improved_at >= 0 and np.array_equal(leader.genes, self.best.genes):
            return self.best, 0
        return dispatch.evaluated_afresh(self.toolbox, leader), 0

    def figures_of(self, stack: Stack, row: int) -> dict[str, float]:
        """The log's `best` and `validation` for the individual in `row`."""
        figures = {"best": float(stack.scores[row, 0] / stack.weights[0])}
        if self.validate is None:
            return figures
        key = None if isinstance(stack, ObjectStack) else stack.genes[row].tobytes()
        if key is None or key != self._validated[0]:
            self._validated = key, float(np.ravel(self.validate(stack.keep(row).individuals()[0]))[0])
        return figures | {"validation": self._validated[1]}

    def note_best(self, stack: Stack, row: int, generation: int) -> None:
        """Keep the individual in `row` if none so far was as fit."""
        if self.improved_at < 0 or stack.beats(row, self.best):
            self.best, self.improved_at = stack.keep(row), generation

    def update_hall_of_fame(self, stack: Stack) -> None:
        """Show the hall of fame those that could enter it, in their order. Making the rest is waste."""
        if (hall := self.halloffame) is None:
            return
        is_full = type(hall) is tools.HallOfFame and 0 < hall.maxsize <= len(hall)
        if is_full and not isinstance(stack, ObjectStack):
            lead = stack.scores[:, 0] - hall[-1].fitness.wvalues[0]
            stack = stack.take(np.flatnonzero(lead > 0 if stack.scores.shape[1] == 1 else lead >= 0))
        if self.is_approximate and self.batches is None:  # with batches, it is shown exact scores only
            stack = dispatch.evaluated_afresh(self.toolbox, stack)
        hall.update(stack.individuals())

    def call_hooks(self) -> bool:
        """Return whether to stop. What a plain hook does to its list of individuals takes effect."""
        stop = False
        for hook in self.hooks:
            if isinstance(hook, Hook):
                self.ended |= bool(hook.after_generation(self))
                continue
            individuals = self.population.individuals()
            stop |= bool(hook(self.generation, individuals, self.logbook))
            returned = Stack.of(individuals)
            if self.population.parts is not None and returned.equals(self.population):
                returned.parts = self.population.parts
            self.logbook[-1]["nevals"] += dispatch.evaluate(self.toolbox, returned)
            self.note_best(*self.leader(returned), self.generation)
            self.population = returned
        return stop or self.ended

    def stateful_hooks(self) -> list["Hook"]:
        """The hooks that are started, finished and kept in checkpoints."""
        return [hook for hook in self.hooks if isinstance(hook, Hook) and hook.in_checkpoints]


class Hook:
    """Sees the whole `Run`, where a plain `hook(gen, population, logbook)` costs a list of individuals."""

    in_checkpoints = True

    def start(self, run: Run) -> None:
        """Called before generation 0, and before `restore`."""

    def after_generation(self, run: Run) -> bool:
        """Return True to end the run for good. Replace `run.population` rather than change it in place."""
        return False

    def finish(self, run: Run) -> None:
        """Called once, however the run ends, and after the last checkpoint. It may set `run.answer`."""

    def settings(self) -> Any:
        """What a checkpoint's fingerprint should know about this hook."""

    def state(self) -> Any:
        """What a checkpoint keeps: numbers, text, arrays, lists and dicts that will not change later."""

    def restore(self, state: Any, run: Run) -> None:
        """Take up a stored `state`."""
