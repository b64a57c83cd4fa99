"""Round numbers at which to cut or bend a column."""

import math

import numpy as np

_FEWEST_KNOTS, _MOST_KNOTS = 16, 100


def round_knots(ordered: np.ndarray) -> np.ndarray:
    """The roundest number between each two neighbouring quantiles of these sorted values."""
    count = min(max(int(1.5 * math.sqrt(len(ordered))), _FEWEST_KNOTS), _MOST_KNOTS)
    edges = distinct = ordered[np.r_[True, ordered[1:] > ordered[:-1]]]
    if len(distinct) > (count if (distinct % 1).any() else _MOST_KNOTS) + 1:
        shares = np.linspace(0, 1, count + 1)
        edges = np.unique(ordered[(shares * (len(ordered) - 1)).astype(int)])
        if len(edges) <= count // 2:  # most rows share a value, so the others need knots of their own
            edges = np.union1d(edges, distinct[(shares[::2] * (len(distinct) - 1)).astype(int)])
    lows, highs = edges[:-1], edges[1:]
    powers, knots = np.floor(np.log10(highs - lows)).clip(-300, 300), lows
    for multiple, power in (1, powers), (5, powers), (1, powers + 1):
        # Dividing by a whole power of ten gives the very float that the decimal text does.
        up, down = 10.0 ** np.maximum(power, 0) * multiple, 10.0 ** np.maximum(-power, 0)
        rounded = np.ceil(lows * down / up - 1e-9) * up / down + 0.0
        knots = np.where((rounded >= lows) & (rounded < highs), rounded, knots)
    return knots


def rivals_of(knots: np.ndarray) -> np.ndarray:
    """For each knot, how many are at least as round."""
    top = math.ceil(math.log10(max(np.abs(knots).max(), 1e-280)))
    multiples = knots[:, None] / np.outer(10.0 ** np.arange(top, top - 9, -1), [1, 0.5]).ravel()
    roundness = (np.abs(multiples - multiples.round()) < 1e-6).sum(axis=1)
    return (roundness >= roundness[:, None]).sum(axis=1)
