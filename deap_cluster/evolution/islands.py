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
    check_count("migrants", migrants, 0, min(map(len, populations)))
    islands = [(list(population), copy.deepcopy(toolbox)) for population in populations]
    for _, own in islands:
        own.randomness.reseed(toolbox.randomness.seed())
    states = [own.state() for _, own in islands]
    logs = [tools.Logbook() for _ in islands]
    with Parallel(n_jobs) as parallel:
        for done in range(0, ngen, interval):
            if done and migrants:
                leaving = [list(map(toolbox.clone, tools.selBest(each, migrants))) for each, _ in islands]
                for number, (population, _) in enumerate(islands):
                    population[:] = (
                        tools.selBest(population, len(population) - migrants) + leaving[number - 1]
                    )
            results = parallel(
                delayed(_stretch)(evolve, population, own, state, min(interval, ngen - done))
                for (population, own), state in zip(islands, states, strict=True)
            )
            for number, (evolved, state, log) in enumerate(results):
                states[number] = state
                islands[number][0][:] = evolved
                logs[number].header = log.header
                logs[number].extend(entry | {"gen": entry["gen"] + done} for entry in log[1 if done else 0 :])
    return [population for population, _ in islands], logs


def _stretch(
    evolve: Callable[..., Any], population: list[Any], toolbox: Toolbox, state: Any, ngen: int
) -> Any:
    # The state travels apart from the toolbox, so a task that is run again starts from the same point.
    toolbox.restore(state)
    evolved, log = evolve(list(map(toolbox.clone, population)), toolbox, ngen)
    return evolved, toolbox.state(), log
