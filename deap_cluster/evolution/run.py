"""Where a run stands: its population, log, best individual and hooks, and how to store all that."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import tools

from . import dispatch
from .hooks import Hook, Progress
from .stack import Stack
from .toolbox import Toolbox


class Run:
    """`best` is a stack of the one best individual ever seen."""

    def __init__(
        self, toolbox: Toolbox, population: Stack, ngen: int, halloffame: Any, hooks: list[Any]
    ) -> None:
        self.toolbox = toolbox
        self.population = population
        self.ngen = ngen
        self.halloffame = halloffame
        self.hooks = hooks
        self.logbook = tools.Logbook()
        self.generation = -1
        self.best = population.take(np.zeros(1, np.int64))
        self.improved_at = -1
        self.ended = False

    def record(self, population: Stack, nevals: int, stats: Any) -> None:
        """Make `population` the next generation."""
        first_objective = population.scores[:, 0] / population.weights[0]
        summary = {"max": float(first_objective.max()), "avg": float(first_objective.sum()) / len(population)}
        figures = {} if stats is None else stats.compile(population.individuals())
        if self.halloffame is not None:
            self.halloffame.update(_contenders(population, self.halloffame))
        self._note_best(population, self.generation + 1)
        self.logbook.record(gen=self.generation + 1, nevals=nevals, **figures)
        self.logbook[-1] = summary | self.logbook[-1]  # `record` would also overwrite the chapters' own "max"
        self.population = population
        self.generation += 1

    def _note_best(self, population: Stack, generation: int) -> None:
        row = population.best_row()
        if self.improved_at < 0 or population.scores[row].tolist() > self.best.scores[0].tolist():
            self.best, self.improved_at = population.take(np.array([row])), generation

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
            self._note_best(returned, self.generation)
            self.population = returned
        return stop or self.ended

    def snapshot(self) -> Callable[[], dict[str, Any]]:
        """Note cheaply where the run stands. The result builds that state later, if it is wanted."""
        state = {
            "generation": self.generation,
            "improved_at": self.improved_at,
            "ended": self.ended,
            "population": self.population.state(),
            "best": self.best.state(),
            "toolbox": self.toolbox.state(),
            "hooks": [hook.state() for hook in self.stateful_hooks()],
            "random": random.getstate() if self.toolbox.may_use_global_random() else None,
        }
        famous = list(self.halloffame or ())
        entries = len(self.logbook)
        return lambda: (
            state
            | {
                "halloffame": Stack.of(famous).state() if famous else None,
                "log": _log_state(self.logbook, entries),
            }
        )

    def restore(self, state: dict[str, Any]) -> None:
        self.generation = state["generation"]
        self.improved_at = state["improved_at"]
        self.ended = state["ended"]
        self.population, self.best = (self.population.like(state[name]) for name in ("population", "best"))
        self.toolbox.restore(state["toolbox"])
        for hook, kept in zip(self.stateful_hooks(), state["hooks"], strict=True):
            hook.restore(kept, self)
        if state["random"] is not None:
            random.setstate(state["random"])
        if self.halloffame is not None and state["halloffame"] is not None:
            self.halloffame.clear()
            for individual in reversed(self.population.like(state["halloffame"]).individuals()):
                self.halloffame.insert(individual)
        _restore_log(self.logbook, state["log"])

    def stateful_hooks(self) -> list[Hook]:
        return [hook for hook in self.hooks if isinstance(hook, Hook) and not isinstance(hook, Progress)]


def _contenders(population: Stack, halloffame: Any) -> list[Any]:
    """The individuals that could enter a hall of fame, in their order. Making the rest would be wasted."""
    if type(halloffame) is not tools.HallOfFame or not 0 < halloffame.maxsize <= len(halloffame):
        return population.individuals()
    lead = population.scores[:, 0] - halloffame[-1].fitness.wvalues[0]
    return population.individuals(np.flatnonzero(lead > 0 if population.scores.shape[1] == 1 else lead >= 0))


def _log_state(logbook: tools.Logbook, entries: int) -> dict[str, Any]:
    chapters = {name: _log_state(chapter, entries) for name, chapter in logbook.chapters.items()}
    return {"entries": logbook[:entries], "chapters": chapters}


def _restore_log(logbook: tools.Logbook, state: dict[str, Any]) -> None:
    logbook.extend(state["entries"])
    for name, chapter in state["chapters"].items():
        _restore_log(logbook.chapters[name], chapter)
