"""`evolve`, at the rates that suit linear programs."""

from typing import Any

from deap import tools

from .. import evolution


def evolve(
    population: Any,
    toolbox: Any,
    ngen: int = 50,
    *,
    cxpb: float = 0.5,
    mutpb: float = 0.9,
    elitism: int = 1,
    **control: Any,
) -> tuple[Any, tools.Logbook]:
    """Evolve `population` in place, and return it with a log: `deap_cluster.evolve` with more mutation."""
    return evolution.evolve(population, toolbox, ngen, cxpb=cxpb, mutpb=mutpb, elitism=elitism, **control)
