"""Checks the best of some quick scores in better arithmetic, so that rounding alone cannot win."""

from collections.abc import Callable

import numpy as np

from ..jit import kernel

TOLERANCE = 1e-9  # relative; a leader's fitness is this close to its model's


def corrected(known: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """`exact`, but `known` where it is near enough, so that a sound program's fitness ignores its rivals."""
    return np.where(np.abs(exact - known) <= TOLERANCE * np.abs(exact), known, exact)


def check_leaders(values: np.ndarray, better: Callable[[np.ndarray], np.ndarray], count: int = 1) -> None:
    """Replace NaNs and each column's highest values by `better(flat places)`, until its first best is one.

    `values` is a contiguous matrix. Each column gives `count` values at first, and twice as many each time.
    """
    flat, checked, places = (
        values.reshape(-1),
        np.zeros(values.shape, np.bool_),
        np.empty(values.size, np.int64),
    )
    while found := _suspects(values, checked, count, places):
        flat[places[:found]] = better(places[:found])
        count *= 2


@kernel
def _suspects(values: np.ndarray, checked: np.ndarray, count: int, places: np.ndarray) -> int:
    """List and mark the NaNs, and the `count` highest of each column whose first best is not yet checked."""
    n_rows, n_columns = values.shape
    found, top = 0, np.empty(min(count, n_rows) + 1, np.int64)
    for column in range(n_columns):
        kept = 0
        for row in range(n_rows):
            value = values[row, column]
            if value != value:
                if not checked[row, column]:
                    places[found], checked[row, column] = row * n_columns + column, True
                    found += 1
                continue
            rank = kept
            while rank and value > values[top[rank - 1], column]:
                top[rank] = top[rank - 1]
                rank -= 1
            top[rank], kept = row, min(kept + 1, len(top) - 1)
        for rank in range(kept if kept and not checked[top[0], column] else 0):
            if not checked[top[rank], column]:
                places[found], checked[top[rank], column] = top[rank] * n_columns + column, True
                found += 1
    return found
