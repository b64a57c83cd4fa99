"""`batch_size=`: each generation is evaluated on a fresh sample of the table's rows."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ..jit import lean_kernel
from ..randomness import below
from ..settings import check_count
from . import dispatch
from .stack import Stack
from .table_toolbox import TableToolbox


class Batches:
    """Draws `size` rows: one from each of as many runs of similar targets, so that no class is left out."""

    def __init__(self, toolbox: TableToolbox, size: int) -> None:
        data = toolbox.data
        totals = np.array([len(data.targets)]) if data.classes is None else np.bincount(data.targets)
        totals = totals[totals > 0]
        check_count("batch_size", size, max(len(totals), 2))
        # Each class has one row, and the rest are shared out by its size.
        shares = np.r_[0, np.cumsum(totals - 1)] / (totals - 1).sum()
        counts = 1 + np.diff((shares * (size - len(totals))).round()).astype(np.int64)
        firsts = np.cumsum(totals) - totals
        self._starts = np.concatenate(
            [
                first + np.arange(count) * total // count
                for first, count, total in zip(firsts, counts, totals, strict=True)
            ]
        )
        self._lengths = np.diff(self._starts, append=len(data.targets))
        self._by_target = np.argsort(data.targets, kind="stable")
        self.toolbox = toolbox

    @classmethod
    def of(cls, toolbox: Any, size: int | None) -> "Batches | None":
        """None if there is no size, or it covers the table."""
        if size is None:
            return None
        if not isinstance(toolbox, TableToolbox):
            raise ValueError("batch_size needs a toolbox from lgp.make_toolbox or punn.make_toolbox")
        return cls(toolbox, size) if check_count("batch_size", size) < len(toolbox.data.targets) else None

    def fresh(self) -> AbstractContextManager[None]:
        """A block in which the toolbox sees a new batch."""
        rows = np.empty(len(self._starts), np.int64)
        _draw(self._by_target, self._starts, self._lengths, self.toolbox.randomness.stream(), rows)
        return self.toolbox.on_batch(rows)

    def advance(self, breed: Any, parents: Stack) -> tuple[Stack, int]:
        """The next population, all of it scored on one new batch, and its number of evaluations."""
        with self.fresh():
            if hasattr(breed, "unevaluated_offspring") and not breed.parents_compete(parents):
                offspring = breed.unevaluated_offspring(parents)
                return offspring, dispatch.evaluate(self.toolbox, offspring, screen=True)
            parents = parents.unscored()  # they meet their offspring, so both need the same rows
            before = dispatch.evaluate(self.toolbox, parents)
            offspring, nevals = breed(parents)
            return offspring, before + nevals


@lean_kernel
def _draw(
    by_target: np.ndarray, starts: np.ndarray, lengths: np.ndarray, stream: np.ndarray, rows: np.ndarray
) -> None:
    for run in range(len(rows)):
        rows[run] = by_target[starts[run] + below(stream, lengths[run])]
