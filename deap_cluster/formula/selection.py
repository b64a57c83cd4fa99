"""Chooses the head's weights on a quadratic model of the loss, adding, dropping or swapping one at a time.

The objective is the loss, plus `shrinkage` and a fixed price for each weight that is not 0. `shrinkage`
starts as a lasso, which offsets the luck of a term picked from many, and flattens for a clear effect.
The Hessian is kept swept on the active weights (Goodnight's sweep operator), so a move costs one pass.
"""

import math
from typing import Any

import numpy as np

from ..jit import exact, kernel, reordered

# Rows of the table that describes the candidate weights.
WEIGHT, SLOPE, LASSO, KNEE, PRICE, TERM_PRICE, TERM_SIZE, TERM, N_ROWS = range(9)
# Rows of the working state. A sign is 0 for an inactive weight, a pull is the slope of its shrinkage, a
# weight that has been tried never enters again, and users are counted by term.
_SIGN, _PULL, _TRIED, _USERS, _DUE, _N_STATES = range(6)
_OVERWHELMING = 1e3  # times its lasso: a pull that no slope withstands


def shrinkage(weight: Any, lasso: Any, knee: Any) -> Any:
    return lasso * knee * np.log1p(np.abs(weight) / knee)


_shrinkage = exact(shrinkage)


@exact
def best_weight(slope: float, curvature: float, lasso: float, knee: float) -> float:
    """The size at which a new weight's gain, less `shrinkage`, has its local maximum; 0 if it has none."""
    middle = abs(slope) / curvature - knee
    discriminant = middle * middle + 4 * knee * (abs(slope) - lasso) / curvature
    return max((middle + math.sqrt(discriminant)) / 2, 0.0) if discriminant > 0 else 0.0


@exact
def net_gain(slope: float, curvature: float, lasso: float, knee: float) -> float:
    weight = best_weight(slope, curvature, lasso, knee)
    return weight * (abs(slope) - weight * curvature / 2) - _shrinkage(weight, lasso, knee)


@reordered
def _sweep(matrix: np.ndarray, pivot: int, direction: float) -> None:
    """Sweep a weight in (1) or out (-1). The active block is then minus its inverse Hessian."""
    row, inverse = matrix[pivot], 1 / matrix[pivot, pivot]
    for i in range(len(matrix)):
        if i != pivot:
            other, factor = matrix[i], matrix[i, pivot] * inverse
            for j in range(len(row)):
                other[j] -= factor * row[j]
            other[pivot] = direction * factor
    for j in range(len(row)):
        row[j] *= direction * inverse
    row[pivot] = -inverse


@reordered
def _settle(
    swept: np.ndarray, table: np.ndarray, signs: np.ndarray, pulls: np.ndarray, work: np.ndarray
) -> None:
    """Move the active weights to their optimum under the given pulls, dropping any that reaches 0."""
    weights, slopes, excess, change = table[WEIGHT], table[SLOPE], work[0], work[1]
    while True:
        for i in range(len(signs)):
            excess[i] = slopes[i] - pulls[i] * signs[i] if signs[i] else 0.0
        share, stopper = 1.0, -1
        for i in range(len(signs)):
            total, row = 0.0, swept[i]
            for j in range(len(signs)):
                total += row[j] * excess[j]
            change[i] = -total  # of the weight if it is active, and otherwise of the slope
            if pulls[i] > 0 and signs[i] * (weights[i] + share * change[i]) < 0:
                share, stopper = -weights[i] / change[i], i
        for i in range(len(signs)):
            weights[i] += share * change[i] if signs[i] else 0.0
            slopes[i] += -share * excess[i] if signs[i] else share * change[i]
        if stopper < 0:
            return
        weights[stopper] = signs[stopper] = 0.0
        _sweep(swept, stopper, -1.0)


@exact
def _displaces(
    swept: np.ndarray, weights: np.ndarray, signs: np.ndarray, newcomer: int, value: float
) -> bool:
    """Whether the newcomer would push a near copy of itself past 0, and so must be judged as a swap."""
    for i in range(len(signs)):
        overlap = swept[newcomer, i]
        if (
            signs[i] * overlap * value > abs(weights[i]) > 0
            and overlap**2 / -swept[i, i] > swept[newcomer, newcomer]
        ):
            return True
    return False


@exact
def _worth(swept: np.ndarray, table: np.ndarray, pulls: np.ndarray, i: int) -> float:
    """How much the objective, prices aside, would rise without active weight i."""
    size = abs(table[WEIGHT, i])
    return size * (pulls[i] - size / swept[i, i] / 2) - _shrinkage(size, table[LASSO, i], table[KNEE, i])


@exact
def _least_worth(
    swept: np.ndarray, table: np.ndarray, state: np.ndarray, max_size: float
) -> tuple[int, float]:
    """The weight that is worth the least for each node that it takes, and that worth; -1 if all fit."""
    signs, pulls, users = state[_SIGN], state[_PULL], state[_USERS]
    size, least, rate = 0.0, -1, np.inf
    for i in range(len(signs)):
        if signs[i] and table[LASSO, i] > 0:
            nodes = 2 + table[TERM_SIZE, i] / users[int(table[TERM, i])]
            size += nodes
            own = _worth(swept, table, pulls, i) / nodes
            if own < rate or least < 0:
                least, rate = i, own
    return (least, rate) if size > max_size + 1e-6 else (-1, 0.0)


@exact
def _best_move(
    swept: np.ndarray, table: np.ndarray, state: np.ndarray, may_add: bool
) -> tuple[int, int, float]:
    """The weight to drop and the weight to add, either of which may be -1, and the newcomer's value."""
    weights, slopes, lassos, knees = table[WEIGHT], table[SLOPE], table[LASSO], table[KNEE]
    signs, pulls, tried, users, prices = state[_SIGN], state[_PULL], state[_TRIED], state[_USERS], state[_DUE]
    count = len(signs)
    for i in range(count):
        prices[i] = table[PRICE, i] + table[TERM_PRICE, i] * (users[int(table[TERM, i])] == abs(signs[i]))
    best, best_gain = (-1, -1, 0.0), 1e-3
    for i in range(count):
        if not tried[i] and may_add and swept[i, i] > 0 and abs(slopes[i]) > lassos[i]:
            gain = net_gain(slopes[i], swept[i, i], lassos[i], knees[i]) - prices[i]
            if gain > best_gain:
                value = math.copysign(best_weight(slopes[i], swept[i, i], lassos[i], knees[i]), slopes[i])
                if not _displaces(swept, weights, signs, i, value):
                    best, best_gain = (-1, i, value), gain
        if not signs[i] or lassos[i] == 0:
            continue
        stiffness, saved = -1 / swept[i, i], prices[i] - _worth(swept, table, pulls, i)
        if saved > best_gain:
            best, best_gain = (i, -1, 0.0), saved
        for j in range(count):
            shared = swept[i, j] ** 2 * stiffness
            if not tried[j] and shared > swept[j, j] > 0:
                slope, curvature = slopes[j] + swept[i, j] * weights[i] * stiffness, swept[j, j] + shared
                gain = saved + net_gain(slope, curvature, lassos[j], knees[j]) - prices[j]
                if gain > best_gain and slope * swept[i, j] * weights[i] > 0:
                    value = best_weight(slope, curvature, lassos[j], knees[j])
                    best, best_gain = (i, j, math.copysign(value, slope)), gain
    return best


def choose_weights(hessian: np.ndarray, table: np.ndarray, max_adds: int, max_size: float) -> float:
    """Update `table[WEIGHT]`, and return the highest worth for each node that was given up for `max_size`.

    The active weights come first. One with no lasso is a bias and always stays. `hessian` is overwritten.
    """
    n_active = np.count_nonzero((table[WEIGHT] != 0) | (table[LASSO] == 0))
    active, rest = slice(n_active), slice(n_active, None)
    # All their sweeps at once: one by one, a large matrix would pass through the cache for each.
    inverse = np.linalg.inv(hessian[active, active])
    regressions = inverse @ hessian[active, rest]
    hessian[rest, rest] -= hessian[rest, active] @ regressions
    hessian[active, active], hessian[active, rest], hessian[rest, active] = (
        -inverse,
        regressions,
        regressions.T,
    )
    return float(_make_moves(hessian, table, max_adds, max_size))


@kernel
def _make_moves(swept: np.ndarray, table: np.ndarray, max_adds: int, max_size: float) -> float:
    count = len(swept)
    weights, lassos, knees = table[WEIGHT], table[LASSO], table[KNEE]
    state, work = np.zeros((_N_STATES, count)), np.zeros((2, count))
    signs, pulls, tried, users = state[_SIGN], state[_PULL], state[_TRIED], state[_USERS]
    for i in range(count):
        if weights[i] != 0 or lassos[i] == 0:
            signs[i] = tried[i] = 1.0 if weights[i] >= 0 else -1.0
    leaver, newcomer, expected, given_up = -1, -1, 0.0, 0.0
    while True:
        for _ in range(2):
            for i in range(count):
                pulls[i] = lassos[i] / (1 + abs(expected if i == newcomer else weights[i]) / knees[i])
            if leaver >= 0:
                pulls[leaver] += (
                    2 * abs(weights[leaver]) / -swept[leaver, leaver] + _OVERWHELMING * lassos[leaver]
                )
            _settle(swept, table, signs, pulls, work)
            if leaver >= 0 and signs[leaver]:  # only by rounding, but every move must make progress
                weights[leaver] = signs[leaver] = 0.0
                _sweep(swept, leaver, -1.0)
            leaver = newcomer = -1
        for i in range(count):
            users[i] = 0
        for i in range(count):
            users[int(table[TERM, i])] += abs(signs[i])
        leaver, newcomer, expected = _best_move(swept, table, state, max_adds > 0)
        if newcomer >= 0:
            signs[newcomer] = tried[newcomer] = 1.0 if expected > 0 else -1.0
            _sweep(swept, newcomer, 1.0)
            max_adds -= leaver < 0
        elif leaver < 0:
            leaver, rate = _least_worth(swept, table, state, max_size)
            if leaver < 0:
                return given_up
            given_up = max(given_up, rate)
