"""What a checkpoint keeps of a run, and whether going on from it would equal a fresh run."""

import os
import random
import warnings
from typing import Any

import numpy as np

from . import dispatch
from .checkpoint import Checkpoint, read_checkpoint
from .fingerprint import captured_by, fingerprint
from .run import Hook, Run
from .stack import Stack

_GLOBAL_GENERATORS: dict[str, Any] = {
    "random": (random.getstate, random.setstate),
    "numpy_random": (np.random.get_state, np.random.set_state),
}
_WITNESSES = 32
_TOLERANCE = 1e-5  # on a fitness that is evaluated again, and may have been screened


class Resumable:
    """Saves a run to its checkpoint, and takes it up again.

    A file's name covers the data, the settings and the code. What a name cannot cover is stored as the run's
    origin: the fitness of some first individuals, the plain hooks' settings and the global generators.
    """

    def __init__(self, run: Run, checkpoint: Checkpoint) -> None:
        self.run = run
        self.checkpoint = checkpoint
        self._generators = _GLOBAL_GENERATORS if run.toolbox.may_use_global_random() else {}
        self._seeds = {name: fingerprint(state) for name, state in self._generator_states().items()}
        self._hook_settings = self._hook_values()
        self._witness_rows = run.population.unevaluated()[:_WITNESSES]
        self._witnesses: dict[str, Any] | None = None

    def resume(self) -> None:
        """Put the run where the stored one stopped, or say why it starts afresh."""
        if (state := self.checkpoint.read()) is None:
            return
        if reason := self._difference(state):
            warnings.warn(f"Starting afresh and replacing {self.checkpoint.path}: {reason}.", stacklevel=2)
            return
        run = self.run
        run.generation, run.improved_at, run.ended = (
            state[name] for name in ("generation", "improved_at", "ended")
        )
        run.population, run.best = (run.population.like(state[name]) for name in ("population", "best"))
        run.is_approximate = state["approximate"]
        run.toolbox.restore(state["toolbox"])
        for hook, kept in zip(run.stateful_hooks(), state["hooks"], strict=True):
            hook.restore(kept, run)
        self._set_generators(state)
        if run.halloffame is not None and state["halloffame"] is not None:
            run.halloffame.clear()
            for individual in reversed(run.population.like(state["halloffame"]).individuals()):
                run.halloffame.insert(individual)
        run.logbook.restore(state["log"])
        run.started -= run.logbook.seconds[-1]
        self._witnesses = state["origin"] and state["origin"]["witnesses"]

    def note_first_generation(self) -> None:
        """Keep some individuals as `evaluate` scored them, before a hook can change that."""
        population = self.run.population
        witnesses = population.take(self._witness_rows[self._witness_rows < len(population)])
        if len(witnesses):
            self._witnesses = (self._evaluated(witnesses) if self.run.batches else witnesses).state()

    def note(self) -> None:
        """Note cheaply where the run stands. The stored form is only built when a save is due."""
        run = self.run
        state = {
            "generation": run.generation,
            "improved_at": run.improved_at,
            "ended": run.ended,
            "approximate": run.is_approximate,
            "toolbox": run.toolbox.state(),
            "hooks": [hook.state() for hook in run.stateful_hooks()],
        }
        stacks, famous = {"population": run.population, "best": run.best}, list(run.halloffame or ())
        generators, entries = self._generator_states(), len(run.logbook)

        def snapshot() -> dict[str, Any]:
            used = {name: each for name, each in generators.items() if fingerprint(each) != self._seeds[name]}
            # What a hook changes as it watches is its memory. The rest is its settings.
            self._hook_settings = dict(self._hook_settings.items() & self._hook_values().items())
            origin = {
                "witnesses": self._witnesses,
                "hooks": self._hook_settings,
                "seeds": {name: self._seeds[name] for name in used},
            }
            return {
                **state,
                **{name: stack.state() for name, stack in stacks.items()},
                **{name: used.get(name) for name in _GLOBAL_GENERATORS},
                "halloffame": Stack.of(famous).state() if famous else None,
                "log": run.logbook.state(entries),
                "origin": origin,
            }

        self.checkpoint.note(snapshot)

    def _difference(self, state: dict[str, Any]) -> str:
        """Why the stored run is not this one, or nothing if it is."""
        if state["finished"] and not self.checkpoint.is_seeded:
            return "that run has finished, and without a random_state each fit is a new one"
        if (origin := state["origin"]) is None:
            return ""
        for name, value in origin["hooks"].items():
            if self._hook_settings.get(name) != value:
                return f"{name} has changed"
        if any(self._seeds.get(name) != seed for name, seed in origin["seeds"].items()):
            return "that run drew from a global random generator, which is seeded differently now"
        toolbox = self.run.toolbox
        own_state, generators = toolbox.state(), self._generator_states()
        try:
            is_stale = origin["witnesses"] is not None and self._scores_differ(origin["witnesses"])
            toolbox.restore(state["toolbox"])
            is_stale = is_stale or self._scores_differ(state["best"])
        finally:
            toolbox.restore(own_state)
            self._set_generators(generators)
        return "its individuals now get another fitness" if is_stale else ""

    def _scores_differ(self, state: dict[str, Any]) -> bool:
        """A noisy fitness differs every time, which says nothing."""
        stored = self.run.population.like(state)
        scores = self._evaluated(stored).scores
        if np.allclose(scores, stored.scores, _TOLERANCE, 0):
            return False
        return np.allclose(scores, self._evaluated(stored).scores, _TOLERANCE, 0)

    def _evaluated(self, stack: Stack) -> Stack:
        return dispatch.evaluated_afresh(self.run.toolbox, stack)

    def _hook_values(self) -> dict[str, str]:
        return {
            f"`{name}` of plain hook {number}": fingerprint(value)
            for number, hook in enumerate((each for each in self.run.hooks if not isinstance(each, Hook)), 1)
            for name, value in captured_by(hook).items()
        }

    def _generator_states(self) -> dict[str, Any]:
        return {name: get() for name, (get, _) in self._generators.items()}

    def _set_generators(self, states: dict[str, Any]) -> None:
        for name, (_, put) in self._generators.items():
            if states[name] is not None:
                put(states[name])


def stored_population(path: str | os.PathLike[str], like: Stack) -> Stack:
    """The last generation in a checkpoint file, led by the run's answer if a hook gave one."""
    state = read_checkpoint(path)
    if "genes" in state["population"]:
        population = like.like(state["population"])
        if population.genes.shape[1:] == like.genes.shape[1:]:
            return population if state["answer"] is None else population.led_by(like.like(state["answer"]))
    raise ValueError(f"{path} holds individuals of another method or shape")
