"""The loop over rounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import tools

from ..evolution import dispatch
from ..evolution.loop import run_generations
from ..evolution.stack import Stack
from ..evolution.toolbox import Toolbox

ROUNDS = 40


def evolve(
    population: Any, toolbox: Toolbox, ngen: int = ROUNDS, **control: Any
) -> tuple[Any, tools.Logbook]:
    """Give each formula `ngen` rounds, in place, and return them with a log. One formula is enough.

    `control` takes `stats`, `halloffame`, `hooks`, `max_time`, `stall`, `checkpoint`, `n_jobs` and `verbose`:
    see `evolution.run_generations`. The log's `nevals` counts the candidate terms too.
    """
    return run_generations(population, toolbox, ngen, Generation(toolbox), **control)


@dataclass
class Generation:
    """The step that `evolve` gives to the loop."""

    toolbox: Toolbox

    def __call__(self, parents: Stack) -> tuple[Stack, int]:
        toolbox, rows = self.toolbox, np.arange(len(parents))
        children, before = dispatch.copies(toolbox, parents, rows), toolbox.round.judged
        dispatch.mutate(toolbox.mutate, children, rows)
        return children, dispatch.evaluate(toolbox, children) + toolbox.round.judged - before
