"""Lexicase selection, compiled. It picks with the distribution of DEAP's `selLexicase`.

Each pick takes the cases in a random order and keeps those individuals that are best on each, until one is
left. With an epsilon, an individual within it of the best is kept too.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jit import doubles_at, exact, kernel, start_of
from ..randomness import Randomness, below, mix
from ..settings import check_number
from .operators import Selection
from .stack import Stack

_AUTOMATIC = -1.0


class Lexicase(Selection):
    """`select(individuals, k, epsilon=0)` for any DEAP toolbox, with each value of the fitness as a case.

    `epsilon="auto"` is the median absolute deviation among those left, as in `selAutomaticEpsilonLexicase`.
    """

    def __init__(self, randomness: Randomness | None = None) -> None:
        self.randomness = randomness or Randomness()

    def rows(self, scores: np.ndarray, k: int, epsilon: float | str = 0.0) -> np.ndarray:
        margin = _AUTOMATIC if epsilon == "auto" else check_number("epsilon", epsilon)
        winners = np.empty(k, np.int64)
        _pick(np.require(scores, np.float64, ["C", "W"]), margin, self.randomness.seed(), winners)
        return winners


class RowLexicase(Lexicase):
    """`select(individuals, k)` with the rows of `toolbox.case_errors` as cases. They need no fitness.

    `epsilon` is 0 for classes and "auto" for numbers, unless it is given.
    """

    def __init__(self, toolbox: Any) -> None:
        super().__init__(toolbox.randomness)
        self.toolbox = toolbox

    def rows(self, scores: np.ndarray, k: int, epsilon: float | str | None = None) -> np.ndarray:
        usual = "auto" if self.toolbox.data.classes is None else 0.0
        return super().rows(scores, k, usual if epsilon is None else epsilon)

    def on_stack(self, stack: Stack, k: int, **settings: Any) -> np.ndarray:
        return self.rows(self.scores(stack.individuals() if self._is_replaced() else stack), k, **settings)

    def scores(self, individuals: Sequence[Any] | Stack) -> np.ndarray:
        errors = np.asarray(self.toolbox.case_errors(individuals), np.float64)
        if errors.ndim != 2 or len(errors) != len(individuals):
            raise ValueError(f"case_errors must be shaped (individuals, cases), not {errors.shape}")
        scores = np.negative(errors, out=None if self._is_replaced() else errors)
        return np.fmax(scores, -np.finfo(np.float64).max, out=scores)  # NaN loses

    def _is_replaced(self) -> bool:
        return "case_errors" in vars(self.toolbox)


@exact
def _partition(values: np.ndarray, low: int, high: int, pivot: float, with_equals: bool) -> int:
    """Move those below `pivot` to the front of the range, and return where they end. It never branches."""
    pointer, end = doubles_at(start_of(values)), low
    for place in range(low, high):
        value = pointer[place]
        pointer[place] = pointer[end]
        pointer[end] = value
        end += not value > pivot if with_equals else value < pivot
    return end


@exact
def _median(values: np.ndarray, count: int) -> float:
    """Of the first `count` values, which quickselect reorders."""
    middle, low, high = count // 2, 0, count
    while low <= middle and high - low > 1:
        pivot = values[middle]
        end = _partition(values, low, high, pivot, False)
        if end == low:  # the pivot is the least, so it and its equals are settled
            low = _partition(values, low, high, pivot, True)
        else:
            low, high = (low, end) if middle < end else (end, high)
    lower = values[middle] if count % 2 else values[0]
    for place in range(middle):
        lower = max(lower, values[place])
    return (lower + values[middle]) / 2


@exact
def _median_deviation(values: np.ndarray, count: int, work: np.ndarray) -> float:
    for place in range(count):
        work[place] = values[place]
    median = _median(work, count)
    for place in range(count):
        work[place] = abs(work[place] - median)
    return _median(work, count)


@kernel
def _pick(scores: np.ndarray, epsilon: float, seed: int, winners: np.ndarray) -> None:
    size, n_cases = scores.shape
    stream, cases, pool = np.full(1, seed, np.uint64), np.arange(n_cases), np.empty(size, np.int64)
    values, work = np.empty(size), np.empty(size)
    # No case can part individuals with the same scores, so a pick ends when only such are left.
    bits, hashes = scores.view(np.uint64), np.zeros(size, np.uint64)
    for row in range(size):
        total = np.uint64(0)
        for case in range(n_cases):
            total += mix(bits[row, case] + np.uint64(case))
        hashes[row] = total
    for pick in range(len(winners)):
        for row in range(size):
            pool[row] = row
        count = size
        for used in range(n_cases):
            drawn = used + below(stream, n_cases - used)
            cases[used], cases[drawn] = cases[drawn], cases[used]
            best = -np.inf
            for place in range(count):
                values[place] = scores[pool[place], cases[used]]
                best = max(best, values[place])
            least = best - (_median_deviation(values, count, work) if epsilon == _AUTOMATIC else epsilon)
            kept = 0
            for place in range(count):
                pool[kept] = pool[place]
                kept += not values[place] < least
            count, alike = kept, 1
            while alike < count and hashes[pool[alike]] == hashes[pool[0]]:
                alike += 1
            if alike == count:
                break
        winners[pick] = pool[below(stream, count)]
