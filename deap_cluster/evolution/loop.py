"""The one generation loop. A method supplies only the function that breeds the next population."""

import math
import os
from collections.abc import Callable, Iterable, MutableSequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from deap import tools

from ..settings import check_count
from . import dispatch
from .batches import Batches
from .budget import OutOfTime, now
from .checkpoint import Checkpoint
from .fingerprint import fingerprint_of_run
from .hooks import Progress, Stall
from .interrupts import raise_if_dropped
from .resuming import Resumable
from .run import Hook, Run
from .stack import Stack
from .toolbox import Toolbox, as_toolbox

# Returns the next, evaluated population and its number of evaluations. It leaves its argument alone.
Breed = Callable[[Stack], tuple[Stack, int]]
_SHORTEST_GRACE = 0.2  # seconds for the hooks' last work, after a deadline or Ctrl-C
_GRACE_SHARE = 0.04


def run_generations(
    population: Any,
    toolbox: Any,
    ngen: int,
    breed: Breed,
    *,
    stats: Any = None,
    halloffame: Any = None,
    hooks: Iterable[Any] | None = None,
    max_time: float | None = None,
    stall: int | None = None,
    validation: Any = None,
    batch_size: int | None = None,
    checkpoint: str | os.PathLike[str] | Checkpoint | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> tuple[Any, tools.Logbook]:
    """Evaluate generation 0, apply `breed` up to `ngen` times, and return the population and the log.

    A list is updated in place, as in DEAP, also when Ctrl-C ends the run. A `Stack` is returned as a `Stack`.
    The keywords are those of `deap_cluster.evolve`.
    """
    if not isinstance(population, MutableSequence | Stack):
        raise TypeError(f"a population must be a list of individuals, not {type(population).__name__}")
    toolbox, hooks = as_toolbox(toolbox), checked_hooks(hooks)
    if stall is not None:
        hooks.append(Stall(check_count("stall", stall)))
    budget = toolbox.budget
    with budget.limited(max_time, n_jobs), ExitStack() as cleanup:
        run = Run(
            toolbox,
            toolbox.stack_of(population),
            check_count("ngen", ngen, 0),
            hooks,
            stats=stats,
            halloffame=halloffame,
            validate=_validator(toolbox, validation),
            batches=Batches.of(toolbox, batch_size),
        )
        if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
            checkpoint = Checkpoint(checkpoint, fingerprint_of_run(run, breed, validation, batch_size))
        for hook in run.stateful_hooks():
            hook.start(run)
        resumable = None if checkpoint is None else Resumable(run, checkpoint)
        if resumable:
            resumable.resume()
        if verbose:
            hooks.append(progress := Progress())
            progress.start(run)
            cleanup.callback(progress.close)
        cleanup.enter_context(budget.abandonable())
        try:
            _advance(run, breed, resumable)
        except KeyboardInterrupt:
            _finish(run, population, checkpoint, now() + _SHORTEST_GRACE)
            raise
        grace = max(_SHORTEST_GRACE, _GRACE_SHARE * budget.max_time)
        _finish(run, population, checkpoint, budget.deadline + grace)
    return run.population if isinstance(population, Stack) else population, run.logbook


def checked_hooks(hooks: Any) -> list[Any]:
    """A new list of the given hooks."""
    listed = [] if hooks is None else list(hooks) if isinstance(hooks, Iterable) else [None]
    if not all(isinstance(hook, Hook) or callable(hook) for hook in listed):
        raise ValueError(f"hooks must be a list of functions of (gen, population, logbook), got {hooks!r}")
    return listed


def _validator(toolbox: Any, validation: Any) -> Callable[[Any], Any] | None:
    if validation is None or callable(validation):
        return validation
    if hasattr(validation, "evaluate"):  # a toolbox that is on the held-out rows already
        return validation.evaluate
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError("validation must be (X, y), (X, y, sample_weight) or a function of an individual")
    if not hasattr(toolbox, "on"):
        raise ValueError("this toolbox cannot score other rows; give validation a function of an individual")
    return toolbox.on(*validation).evaluate


def _advance(run: Run, breed: Breed, resumable: Resumable | None) -> None:
    stop, outcome = run.ended, {}
    try:
        while not stop and run.generation < run.ngen:
            if run.generation < 0:
                run.record(*_first_generation(run))
                if resumable:
                    resumable.note_first_generation()
            else:
                run.record(
                    *run.batches.advance(breed, run.population) if run.batches else breed(run.population)
                )
            stop = run.call_hooks()
            raise_if_dropped()
            # Unless a generation is noted, a resumed run repeats it: to finish it, or to ask the plain hooks.
            if run.toolbox.budget.seconds_left() <= 0:
                return
            if resumable and (run.ended or not stop):
                resumable.note()
        outcome = {"finished": True}
    except OutOfTime:
        pass
    finally:
        if resumable:
            resumable.checkpoint.save(**outcome)


def _first_generation(run: Run) -> tuple[Stack, int]:
    population = run.population
    if run.batches:
        if not len(population.unevaluated()):  # a run that is continued must not lose its best to a batch
            with run.toolbox.budget.until(math.inf):
                run.note_best(*run.leader(population), 0)
        population = population.unscored()
    waiting = len(population.unevaluated())
    with run.batches.fresh() if run.batches else ExitStack():
        evaluated = _evaluate_in_time(run.toolbox, population)
    return evaluated, waiting - len(population.unevaluated())


def _evaluate_in_time(toolbox: Toolbox, population: Stack) -> Stack:
    """Evaluate as many individuals as time allows, and at least two. Return those that have a fitness."""
    budget = toolbox.budget
    if budget.deadline == math.inf:
        dispatch.evaluate(toolbox, population)
        return population
    done = 0
    while done < len(population) and (done == 0 or budget.seconds_left() > 0):
        rows = np.arange(done, min(2 * done + 2, len(population)))
        some = population.take(rows)
        with suppress(OutOfTime), budget.until(math.inf if done == 0 else budget.deadline):
            dispatch.evaluate(toolbox, some)
            population.put(rows, some)
        done += len(rows)
    return population.take(np.flatnonzero(~np.isnan(population.scores[:, 0])))


def _finish(run: Run, population: Any, checkpoint: Checkpoint | None, deadline: float) -> None:
    if run.generation < 0:
        return
    # Ctrl-C hurries the hooks, but the caller is still owed exact scores if the run has time left.
    scoring_deadline = max(deadline, run.toolbox.budget.deadline)
    with run.toolbox.budget.until(deadline):
        last = run.population
        if run.batches:  # the caller will pick the best, so the luck of the last batch must go
            last = last.led_by(run.best).unscored()
            run.population = _evaluate_in_time(run.toolbox, last)
            run.note_best(run.population, run.population.best_row(), run.generation)
            run.update_hall_of_fame(run.population)
            with run.toolbox.budget.until(math.inf):
                run.logbook[-1] = run.logbook[-1] | run.figures_of(run.best, 0)
        elif run.is_approximate:
            with suppress(OutOfTime), run.toolbox.budget.until(scoring_deadline):
                run.population = last = dispatch.evaluated_afresh(run.toolbox, last)
        if not isinstance(population, Stack):
            population[:] = last.individuals()
        for hook in run.stateful_hooks():
            with suppress(OutOfTime):
                hook.finish(run)
    if checkpoint is not None and run.answer is not None:
        checkpoint.save(answer=run.answer.state())
