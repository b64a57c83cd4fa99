"""The one generation loop. A method supplies only its step."""

import math
import os
from collections.abc import Callable, Iterable, MutableSequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from deap import tools

from ..settings import check_count
from . import dispatch
from .budget import OutOfTime, now
from .checkpoint import Checkpoint
from .fingerprint import fingerprint_of_run
from .hooks import Hook, Progress, Stall
from .interrupts import raise_if_dropped
from .run import Run
from .stack import Stack
from .toolbox import Toolbox

# A step returns the next, evaluated population and its number of evaluations. It leaves its argument alone.
Step = Callable[[Stack], tuple[Stack, int]]
_SHORTEST_GRACE = 0.2  # seconds for the hooks' last work, after a deadline or Ctrl-C
_GRACE_SHARE = 0.04


def run_generations(
    population: Any,
    toolbox: Toolbox,
    ngen: int,
    step: Step,
    *,
    stats: Any = None,
    halloffame: Any = None,
    hooks: Iterable[Any] | None = None,
    max_time: float | None = None,
    stall: int | None = None,
    checkpoint: str | os.PathLike[str] | Checkpoint | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> tuple[Any, tools.Logbook]:
    """Evaluate generation 0, apply `step` up to `ngen` times, and return the population and the log.

    A list is updated in place, as in DEAP, also when Ctrl-C ends the run. A `Stack` is returned as a `Stack`.

    stats, halloffame: DEAP's, updated every generation.
    hooks: `hook(gen, population, logbook)` after each generation, returning True to stop; or `Hook` objects.
    max_time: seconds. stall: generations without a better individual.
    checkpoint: a folder to save to and resume from. n_jobs: threads, which never change the result.
    verbose: draw a progress bar.
    """
    if not isinstance(population, MutableSequence | Stack):
        raise TypeError(f"a population must be a list of individuals, not {type(population).__name__}")
    hooks = checked_hooks(hooks)
    if stall is not None:
        hooks.append(Stall(check_count("stall", stall)))
    run = Run(toolbox, toolbox.stack_of(population), check_count("ngen", ngen, 0), halloffame, hooks)
    run.logbook.header = list(dict.fromkeys(["gen", "nevals", "max", "avg", *getattr(stats, "fields", ())]))
    if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
        checkpoint = Checkpoint(checkpoint, fingerprint_of_run(run, step, stats))
    budget = toolbox.budget
    with budget.limited(max_time, n_jobs), ExitStack() as cleanup:
        for hook in run.stateful_hooks():
            hook.start(run)
        if checkpoint is not None and (state := checkpoint.read()) is not None:
            run.restore(state)
        if verbose:
            hooks.append(progress := Progress())
            progress.start(run)
            cleanup.callback(progress.close)
        cleanup.enter_context(budget.abandonable())
        try:
            _advance(run, step, stats, checkpoint)
        except KeyboardInterrupt:
            _finish(run, population, now() + _SHORTEST_GRACE)
            raise
        _finish(run, population, budget.deadline + max(_SHORTEST_GRACE, _GRACE_SHARE * budget.max_time))
    return run.population if isinstance(population, Stack) else population, run.logbook


def checked_hooks(hooks: Any) -> list[Any]:
    listed = [] if hooks is None else list(hooks) if isinstance(hooks, Iterable) else [None]
    if not all(isinstance(hook, Hook) or callable(hook) for hook in listed):
        raise ValueError(f"hooks must be a list of functions of (gen, population, logbook), got {hooks!r}")
    return listed


def _advance(run: Run, step: Step, stats: Any, checkpoint: Checkpoint | None) -> None:
    stop = run.ended
    try:
        while not stop and run.generation < run.ngen:
            if run.generation < 0:
                run.record(*_first_generation(run), stats)
            else:
                run.record(*step(run.population), stats)
            stop = run.call_hooks()
            raise_if_dropped()
            if run.toolbox.budget.seconds_left() <= 0 or (stop and not run.ended):
                break  # a resumed run repeats this generation, to finish it or to ask the plain hooks again
            if checkpoint is not None:
                checkpoint.note(run.snapshot())
    except OutOfTime:
        pass
    finally:
        if checkpoint is not None:
            checkpoint.close()


def _first_generation(run: Run) -> tuple[Stack, int]:
    """Evaluate the given individuals, or as many as time allows."""
    population = run.population
    waiting = len(population.unevaluated())
    if run.toolbox.budget.deadline == math.inf:
        return population, dispatch.evaluate(run.toolbox, population)
    done = 0
    while done < len(population) and (done == 0 or run.toolbox.budget.seconds_left() > 0):
        rows = np.arange(done, min(2 * done + 2, len(population)))
        batch = population.take(rows)
        with (
            suppress(OutOfTime),
            run.toolbox.budget.until(math.inf if done == 0 else run.toolbox.budget.deadline),
        ):
            dispatch.evaluate(run.toolbox, batch)
            population.put(rows, batch)
        done += len(rows)
    nevals = waiting - len(population.unevaluated())
    return population.take(np.flatnonzero(~np.isnan(population.scores[:, 0]))), nevals


def _finish(run: Run, population: Any, deadline: float) -> None:
    if run.generation < 0:
        return
    if not isinstance(population, Stack):
        population[:] = run.population.individuals()
    with run.toolbox.budget.until(deadline):
        for hook in run.stateful_hooks():
            with suppress(OutOfTime):
                hook.finish(run)
