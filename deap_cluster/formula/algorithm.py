"""The loop over rounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import tools

from ..evolution import dispatch
from ..evolution.hooks import Hook
from ..evolution.loop import checked_hooks, run_generations
from ..evolution.run import Run
from ..evolution.stack import Stack
from ..evolution.toolbox import Toolbox

ROUNDS = 60


def evolve(
    population: Any, toolbox: Toolbox, ngen: int = ROUNDS, *, hooks: Any = None, **control: Any
) -> tuple[Any, tools.Logbook]:
    """Give each formula up to `ngen` rounds, in place, and return them with a log. One formula is enough.

    The run ends early once the held-out loss has stopped falling. `hooks` and `control` (`stats`,
    `halloffame`, `max_time`, `stall`, `checkpoint`, `n_jobs`, `verbose`) are those of `deap_cluster.evolve`.
    The log's `max` is minus the held-out loss, and its `nevals` counts the candidate terms too.
    """
    hooks = [*checked_hooks(hooks), EndOfSearch()]
    return run_generations(population, toolbox, ngen, Generation(toolbox), hooks=hooks, **control)


@dataclass
class Generation:
    """The step that `evolve` gives to the loop."""

    toolbox: Toolbox

    def __call__(self, parents: Stack) -> tuple[Stack, int]:
        toolbox, rows = self.toolbox, np.arange(len(parents))
        children, before = dispatch.copies(toolbox, parents, rows), toolbox.search.judged
        dispatch.mutate(toolbox.mutate, children, rows)
        return children, dispatch.evaluate(toolbox, children) + toolbox.search.judged - before


class EndOfSearch(Hook):
    """Ends the run when every formula's search has finished."""

    def after_generation(self, run: Run) -> bool:
        return all(run.toolbox.search.state_of(each).is_finished for each in run.population.individuals())
