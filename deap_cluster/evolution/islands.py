"""Islands with ring migration. Each stretch between migrations is one joblib task, so it runs on Dask too."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from deap import tools
from joblib import Parallel, delayed

from ..settings import check_count
from .toolbox import Toolbox


def evolve_islands(
    populations: Sequence[list[Any]],
    toolbox: Toolbox,
    evolve: Callable[..., tuple[list[Any], tools.Logbook]],
    ngen: int,
    *,
    interval: int = 10,
    migrants: int = 5,
    n_jobs: int | None = None,
) -> tuple[list[list[Any]], list[tools.Logbook]]:
    """Run `evolve(population, toolbox, ngen)` on each island, and return the populations and their logs.

    Every `interval` generations, copies of each island's best `migrants` replace the next island's worst.
    Seeds are drawn before the work is split, so the workers cannot change the result. (Operators that draw
    from the global `random` are outside that promise.)
    """
    check_count("ngen", ngen)
    check_count("interval", interval)
    if not len(populations):
        raise ValueError("populations must hold at least one island")
    check_count("migrants", migrants, 0, min(map(len, populations)))
    islands = [list(population) for population in populations]
    toolboxes = [copy.deepcopy(toolbox) for _ in islands]
    for own in toolboxes:
        own.randomness.reseed(toolbox.randomness.seed())
    states = [own.state() for own in toolboxes]
    logs = [tools.Logbook() for _ in islands]
    with Parallel(n_jobs) as parallel:
        for done in range(0, ngen, interval):
            if done and migrants:
                islands = _after_migration(islands, migrants, toolbox)
            results = parallel(
                delayed(_stretch)(evolve, *each, min(interval, ngen - done))
                for each in zip(islands, toolboxes, states, strict=True)
            )
            for number, (evolved, state, log) in enumerate(results):
                for individual in evolved:
                    individual.space = toolbox.space  # a worker's copy would look like another toolbox's
                islands[number], states[number] = list(evolved), state
                _continue_log(logs[number], log, done)
    return islands, logs


def _after_migration(islands: list[list[Any]], migrants: int, toolbox: Toolbox) -> list[list[Any]]:
    leaving = [list(map(toolbox.clone, tools.selBest(island, migrants))) for island in islands]
    return [
        tools.selBest(island, len(island) - migrants) + leaving[number - 1]
        for number, island in enumerate(islands)
    ]


def _continue_log(log: tools.Logbook, stretch: tools.Logbook, done: int) -> None:
    """Append a stretch that began after `done` generations. A later one's generation 0 is no new one."""
    log.header = stretch.header
    log.extend(entry | {"gen": entry["gen"] + done} for entry in stretch[1 if done else 0 :])
    for name, chapter in stretch.chapters.items():
        _continue_log(log.chapters[name], chapter, done)


def _stretch(
    evolve: Callable[..., Any], population: list[Any], toolbox: Toolbox, state: Any, ngen: int
) -> Any:
    # The state travels apart from the toolbox, so a task that is run again starts from the same point.
    toolbox.restore(state)
    evolved, log = evolve(list(map(toolbox.clone, population)), toolbox, ngen)
    return evolved, toolbox.state(), log
