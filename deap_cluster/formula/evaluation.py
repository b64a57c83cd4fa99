"""The score test as the `evaluate` of the linear-GP and product-unit toolboxes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ..evolution.budget import check_time
from ..evolution.operators import Evaluation
from ..evolution.toolbox import Toolbox
from .pool import standardise
from .scoring import USELESS, ScoreTest

_ALIKE = 0.95  # correlation
_VALUES_AT_ONCE = 2**17  # so that a batch stays in the cache
_FEWEST_AT_ONCE = 32  # terms; a thinner matrix product is slow


class TermEvaluation(Evaluation):
    """Stands in for another toolbox's `evaluate`, and remembers everything that it has judged.

    `outputs(genes)` gives raw values, and `describe(genes)` rows of lengths and prices.
    """

    def __init__(
        self,
        test: ScoreTest,
        outputs: Callable[[np.ndarray], np.ndarray],
        describe: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.test, self.outputs, self.describe = test, outputs, describe
        self._seen: list[tuple[np.ndarray, np.ndarray]] = []

    def _standardised(self, genes: np.ndarray) -> np.ndarray:
        return standardise(self.outputs(genes), self.test.head.data.weights)[0]

    def values(self, genes: np.ndarray) -> np.ndarray:
        lengths, prices = self.describe(genes)
        best, useful = np.full(len(genes), -USELESS), np.flatnonzero(prices < USELESS)
        at_once = max(_VALUES_AT_ONCE // len(self.test.head.data.weights), _FEWEST_AT_ONCE)
        for start in range(0, len(useful), at_once):
            if start:
                check_time()
            rows = useful[start : start + at_once]
            best[rows] = self.test.gains(self._standardised(genes[rows]), lengths[rows], prices[rows]).max(
                axis=1
            )
        self.test.judged.append(len(useful))
        self._seen.append((genes, best))
        return best[:, None]

    @contextmanager
    def registered(self, toolbox: Toolbox) -> Iterator[None]:
        """Be the `evaluate` of a toolbox for one run, and then take it apart."""
        toolbox.register("evaluate", self)
        yield
        for alias in toolbox.aliases():  # they refer to it, so its table would wait for the cycle collector
            toolbox.unregister(alias)

    def shortlist(self, count: int) -> np.ndarray:
        """The genes of the best terms that would pay, without near copies of better ones."""
        genes, gains = (np.concatenate(each) for each in zip(*self._seen, strict=True))
        best = np.unique(-gains.round(3), return_index=True)[1][: 4 * count]
        genes = genes[best[gains[best] > 0]]
        if not len(genes):
            return genes
        values = self._standardised(genes)
        products = values @ values.T
        alike = products**2 > _ALIKE**2 * np.outer(products.diagonal(), products.diagonal())
        blocked, kept = np.zeros(len(genes), bool), []
        for row in range(len(genes)):
            if not blocked[row]:
                kept.append(row)
                blocked |= alike[row]
        return genes[kept[:count]]
