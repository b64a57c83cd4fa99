"""Islands with ring migration. Each stretch between migrations is one joblib task, so it runs on Dask too."""

import copy
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
from deap import tools
from joblib import Parallel, delayed

from ..settings import check_count, check_number
from . import generation
from .individual import Individual
from .log import Log
from .parcels import Parcel
from .toolbox import Toolbox, as_toolbox

_WHOLE_RUN_SETTINGS = {"hooks", "halloffame", "stall", "checkpoint"}


def evolve_islands(
    populations: Sequence[list[Any]],
    toolbox: Any,
    evolve: Callable[..., tuple[list[Any], tools.Logbook]] = generation.evolve,
    ngen: int = 50,
    *,
    interval: int = 10,
    migrants: int = 5,
    max_time: float | None = None,
    n_jobs: int | None = None,
    **settings: Any,
) -> tuple[list[list[Any]], list[tools.Logbook]]:
    """Run `evolve(population, toolbox, ngen=..., **settings)` on each island: one of our loops, or DEAP's.

    Every `interval` generations, copies of each island's best `migrants` replace the next island's worst.
    `n_jobs` islands run at once in other processes, and our loops end after `max_time` seconds. Seeds are
    drawn before the work is split, so the number of processes cannot change the result.

    Returns the populations and a log for each.
    """
    check_count("ngen", ngen)
    check_count("interval", interval)
    if not len(populations) or not all(isinstance(each, Sequence) and len(each) for each in populations):
        raise ValueError("populations must hold at least one island, and each a list of individuals")
    check_count("migrants", migrants, 0, min(map(len, populations)))
    if refused := sorted(_WHOLE_RUN_SETTINGS & settings.keys()):
        raise ValueError(f"islands take no {refused[0]}: it would see only one stretch, in another process")
    # The wall clock, because workers may be on other machines.
    deadline = math.inf if max_time is None else time.time() + check_number("max_time", max_time)
    view, islands = as_toolbox(toolbox), [list(population) for population in populations]
    toolboxes = [_reseeded_copy(toolbox) for _ in islands]
    states = [as_toolbox(own).state() for own in toolboxes]
    logs = [Log(view.stack_of(island).weights) for island in islands]
    with Parallel(n_jobs) as parallel:
        for done in range(0, ngen, interval):
            if done and time.time() >= deadline:
                break
            if done and migrants:
                islands = _after_migration(islands, migrants, toolbox)
            seeds = [view.randomness.seed() if view.may_use_global_random() else None for _ in islands]
            stretch = partial(_stretch, partial(evolve, **settings), min(interval, ngen - done), deadline)
            tasks = (partial(stretch, *each) for each in zip(islands, toolboxes, states, seeds, strict=True))
            for number, result in enumerate(parallel(delayed(_opened)(Parcel(task)) for task in tasks)):
                evolved, state, log = result.contents
                if isinstance(toolbox, Toolbox) and isinstance(evolved[0], Individual):
                    for individual in evolved:
                        individual.space = toolbox.space  # a worker's copy would look like another toolbox's
                islands[number], states[number] = list(evolved), state
                _continue_log(logs[number], log, done)
    return islands, logs


def _reseeded_copy(toolbox: Any) -> Any:
    if not isinstance(toolbox, Toolbox):
        return toolbox
    own = copy.deepcopy(toolbox)
    own.randomness.reseed(toolbox.randomness.seed())
    return own


def _after_migration(islands: list[list[Any]], migrants: int, toolbox: Any) -> list[list[Any]]:
    leaving = [list(map(toolbox.clone, tools.selBest(island, migrants))) for island in islands]
    return [
        tools.selBest(island, len(island) - migrants) + leaving[number - 1]
        for number, island in enumerate(islands)
    ]


def _continue_log(log: tools.Logbook, stretch: tools.Logbook, done: int) -> None:
    """Append a stretch that began after `done` generations. A later one's generation 0 is no new one."""
    first = 1 if done else 0
    log.header = stretch.header
    log.extend(entry | {"gen": entry["gen"] + done} for entry in stretch[first:])
    if isinstance(log, Log) and isinstance(stretch, Log):
        log.seconds += [sum(log.seconds[-1:]) + each for each in stretch.seconds[first:]]
    for name, chapter in stretch.chapters.items():
        _continue_log(log.chapters[name], chapter, done)


def _opened(task: Parcel) -> Parcel:
    return Parcel(task.contents())


def _stretch(
    evolve: Callable[..., Any],
    ngen: int,
    deadline: float,
    population: list[Any],
    toolbox: Any,
    state: Any,
    seed: int | None,
) -> Any:
    # The state travels apart from the toolbox, so a task that is run again starts from the same point.
    as_toolbox(toolbox).restore(state)
    limit = {} if deadline == math.inf else {"max_time": max(deadline - time.time(), 0.0)}
    with nullcontext() if seed is None else _global_generators_seeded(seed):
        evolved, log = evolve(list(map(toolbox.clone, population)), toolbox, ngen=ngen, **limit)
    return evolved, as_toolbox(toolbox).state(), log


@contextmanager
def _global_generators_seeded(seed: int) -> Iterator[None]:
    """DEAP's operators draw from these, and every worker has its own."""
    before = random.getstate(), np.random.get_state()
    try:
        random.seed(seed)
        np.random.seed(random.getrandbits(32))
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])
