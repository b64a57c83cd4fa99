"""Where a search stands between two rounds. It is plain data, which a checkpoint can keep."""

from typing import Any, NamedTuple

import numpy as np

from .factors import as_products
from .fit import Score

Runs = tuple[tuple[Score, ...], ...]


class State(NamedTuple):
    """Several runs grow a formula each, on all rows but those that they hold out.

    fingerprint: tells the rows and settings that this state belongs to.
    given, evolved: terms that serve as variables, as rows of genes.
    per_nat: the price that the next round sets on description length.
    runs, loss, noise: each run's scores, their mean held-out loss, and the loss that counts as one nat.
    best, best_loss, best_round: the same for the round with the lowest held-out loss so far.
    """

    fingerprint: str
    given: np.ndarray
    evolved: np.ndarray
    round: int
    per_nat: float
    runs: Runs
    loss: float
    noise: float
    best: Runs
    best_loss: float
    best_round: int
    is_finished: bool = False

    def __deepcopy__(self, memo: Any) -> "State":
        return self

    @classmethod
    def of(cls, stored: tuple[Any, ...]) -> "State":
        """A state, or the plain tuples that a checkpoint makes of one."""
        if isinstance(stored, cls):
            return stored
        state = cls(*stored)
        runs, best = (
            tuple(tuple(Score(as_products(score[0]), *score[1:]) for score in run) for run in each)
            for each in (state.runs, state.best)
        )
        return state._replace(runs=runs, best=best)
