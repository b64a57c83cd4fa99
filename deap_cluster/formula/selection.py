"""Chooses terms for a quadratic loss: adds, drops and swaps on their Gram matrix, by the sweep operator."""

from typing import NamedTuple

import numpy as np

from ..jit import exact, kernel

_DISTINCT = 2e-4  # the share of a term that the others must leave unexplained, for it to enter
_WORTHWHILE = 1e-3  # nats
_NONE = -1


class Candidates(NamedTuple):
    """For each term: its price, its size, and the sign that its weight must have, or 0.

    A term of infinite price does not enter, and one of price -inf does not leave.
    """

    prices: np.ndarray
    sizes: np.ndarray
    signs: np.ndarray


def select(
    gram: np.ndarray,
    slopes: np.ndarray,
    candidates: Candidates,
    n_present: int,
    max_adds: int,
    max_drops: int,
    room: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Lower w'Gw / 2 - slopes'w plus the prices of the terms used, starting from the first `n_present`.

    Returns the numbers of the chosen terms and their weights. Their sizes grow by at most `room`.
    """
    table = np.empty((len(gram) + 1,) * 2)
    table[:-1, :-1], table[-1, :-1], table[:-1, -1], table[-1, -1] = gram, slopes, slopes, 0.0
    inside = np.zeros(len(gram), bool)
    _select(
        table, gram.diagonal() * _DISTINCT, *candidates, n_present, max_adds, max_drops, float(room), inside
    )
    chosen = inside.nonzero()[0]
    return chosen, table[-1, chosen]


@exact
def _sweep(table: np.ndarray, inside: np.ndarray, k: int) -> None:
    """Take term k in or out. The last row then holds weights for those inside, and slopes for the rest."""
    pivots, inverse = table[k], 1 / table[k, k]
    scale = -inverse if inside[k] else inverse
    for i in range(len(table)):
        if i != k:
            row, share = table[i], pivots[i] * inverse
            for j in range(len(row)):
                row[j] -= share * pivots[j]
            row[k] = pivots[i] * scale
    for j in range(len(pivots)):
        pivots[j] *= scale
    pivots[k], inside[k] = -inverse, not inside[k]


@kernel
def _select(
    table: np.ndarray,
    floors: np.ndarray,
    prices: np.ndarray,
    sizes: np.ndarray,
    signs: np.ndarray,
    n_present: int,
    max_adds: int,
    max_drops: int,
    room: float,
    inside: np.ndarray,
) -> None:
    count, last = len(inside), table[-1]
    entry_prices, pivots = np.empty(count), np.empty(count)
    for j in range(count):
        entry_prices[j] = max(prices[j], 0.0)
        if j < n_present and table[j, j] > 0:
            _sweep(table, inside, j)
    for _ in range(2 * count):
        best, leaving, entering = _WORTHWHILE, _NONE, _NONE
        for j in range(count):
            pivots[j] = table[j, j]
            gain = prices[j] + 0.5 * last[j] * last[j] / pivots[j]
            if inside[j] and last[j] * signs[j] < 0:
                best, leaving, entry_prices[j] = np.inf, j, np.inf
            elif inside[j] and gain > best and max_drops > 0:
                best, leaving = gain, j
        # Adds come first, as if in place of no term. Swaps are tried only if no add or drop pays.
        for i in range(_NONE, count):
            if i == 0 and best > _WORTHWHILE:
                break
            if (i == _NONE and max_adds <= 0) or (i != _NONE and (max_drops <= 0 or not inside[i])):
                continue
            inverse = 0.0 if i == _NONE else 1 / pivots[i]
            saving = 0.0 if i == _NONE else prices[i] + 0.5 * last[i] * last[i] * inverse
            space, overlaps = room + (0.0 if i == _NONE else sizes[i]), table[i]
            for j in range(count):
                pivot = pivots[j] - overlaps[j] * overlaps[j] * inverse
                slope = last[j] - overlaps[j] * last[i] * inverse
                pays = 0.5 * slope * slope > (best + entry_prices[j] - saving) * pivot
                if (
                    pays
                    and pivot > floors[j]
                    and not inside[j]
                    and sizes[j] <= space
                    and slope * signs[j] >= 0
                ):
                    best, leaving, entering = 0.5 * slope * slope / pivot + saving - entry_prices[j], i, j
        if leaving == _NONE and entering == _NONE:
            return
        if leaving != _NONE:
            _sweep(table, inside, leaving)
            room, max_adds, max_drops = room + sizes[leaving], max_adds + 1, max_drops - 1
        if entering != _NONE:
            _sweep(table, inside, entering)
            room, max_adds = room - sizes[entering], max_adds - 1
