"""The built-in fitness measures, accumulated over tiles of rows so that outputs never leave the cache.

Each `add_` function is compiled for float32 and for float64, and adds one tile to a program's float64 `sums`.
`outputs`, `targets`, `weights` and `sums` are addresses. A row is "in" when its target is `positive`.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..jit import POINTERS, REORDER, compiled_once, doubles_at, embedded, exact, routine, variant
from ..vector_math import POLYNOMIALS, exp64

HITS, SQUARE, CLUSTER, GAUSSIAN, SCALED_ERROR, OUTPUTS = range(6)
# The first three are pairs: out, then in; or for a line, output, then target.
WEIGHT, MEAN, SQUARES, TOTAL, SLOPE, N_SUMS = 0, 2, 4, 6, 7, 8

PERFECT_SEPARATION = 1e9  # two distinct constants
ROUNDING = 1e-10  # a difference below this share of the outputs' size may be rounding alone
TINY = 1e-100  # below this, squares underflow and a spread would look like zero
_CANCELLED = 1 / 64  # a difference below this share of its terms is summed again, from a better centre
_FLOAT32_ROUNDING, _FLOAT32_TINY = 1e-3, 1e-15  # leave a spread four digits

# Each compiled function is a `variant` with its own values for these.
real: Any = np.float64
reals_at = doubles_at
exp = exp64


def membership_width(mean: float, variance: float) -> float:
    """The class's standard deviation, kept clear of rounding so that a constant has membership 1."""
    return max(math.sqrt(variance), 1e-6 * abs(mean), 1e-9)


_membership_width = exact(membership_width)
_minus = embedded(lambda a, b: a - b)  # a subtraction that the compiler may not reorder


def add_hits(outputs: int, targets: int, weights: int, sums: int, rows: int, positive: int) -> int:
    """Table 1, hits: the rows on the right side of 0."""
    out, label, weight = reals_at(outputs), reals_at(targets), reals_at(weights)
    total = overflow = 0.0
    for i in range(rows):
        total += weight[i] if (out[i] > 0.0) == (label[i] == real(positive)) else 0.0
        overflow += 0.0 * out[i]
    doubles_at(sums)[TOTAL] += total + overflow
    return 0


def add_square(outputs: int, targets: int, weights: int, sums: int, rows: int, positive: int) -> int:
    """Table 1, square: for y = 2 / (1 + exp(-out)) - 1 and d = ±1, |d - y| is 2 / (1 + exp(d out))."""
    out, label, weight = reals_at(outputs), reals_at(targets), reals_at(weights)
    total = 0.0
    for i in range(rows):
        error = 2.0 / (1.0 + exp(out[i] if label[i] == real(positive) else -out[i]))
        total += weight[i] * error * error
    doubles_at(sums)[TOTAL] -= total
    return 0


def add_membership(outputs: int, targets: int, weights: int, sums: int, rows: int, positive: int) -> int:
    """(d - g)^2 with d = 0 or 1, for the membership g = exp(-(out - mean)^2 / (2 width^2))."""
    out, label, weight, known = reals_at(outputs), reals_at(targets), reals_at(weights), doubles_at(sums)
    width = _membership_width(known[MEAN + 1], known[SQUARES + 1] / known[WEIGHT + 1])
    total, mean, factor = 0.0, real(known[MEAN + 1]), real(-0.5 / (width * width))
    for i in range(rows):
        distance = _minus(out[i], mean)
        error = (1.0 if label[i] == real(positive) else 0.0) - exp(distance * distance * factor)
        total += weight[i] * error * error
    known[TOTAL] -= total
    return 0


def add_moments(outputs: int, targets: int, weights: int, sums: int, rows: int, positive: int) -> int:
    """Both classes' means and squared deviations."""
    out, label, weight = reals_at(outputs), reals_at(targets), reals_at(weights)
    centre_out = centre_in = 0.0
    for attempt in range(2):
        weight_out = weight_in = sum_out = sum_in = squares_out = squares_in = 0.0
        for i in range(rows):
            inside = label[i] == real(positive)
            deviation = _minus(out[i], centre_in if inside else centre_out)
            share_in = weight[i] if inside else 0.0
            share_out = _minus(weight[i], share_in)
            weight_out += share_out
            weight_in += share_in
            sum_out += share_out * deviation
            sum_in += share_in * deviation
            squares_out += share_out * (deviation * deviation)
            squares_in += share_in * (deviation * deviation)
        shift_out, spread_out = _centred(weight_out, sum_out, squares_out)
        shift_in, spread_in = _centred(weight_in, sum_in, squares_in)
        if attempt or (spread_out >= _CANCELLED * squares_out and spread_in >= _CANCELLED * squares_in):
            break
        centre_out, centre_in = real(shift_out), real(shift_in)
    _merge(sums, np.float64(weight_out), centre_out + shift_out, spread_out)
    _merge(sums + 8, np.float64(weight_in), centre_in + shift_in, spread_in)
    return 0


def add_line(outputs: int, targets: int, weights: int, sums: int, rows: int, _positive: int) -> int:
    """The least-squares line from outputs x to targets y, and its squared error, however small."""
    out, target, weight = reals_at(outputs), reals_at(targets), reals_at(weights)
    centre_x, centre_y = 0.0, target[0]
    for attempt in range(2):
        total = sum_x = sum_y = xx = xy = yy = 0.0
        for i in range(rows):
            x, y = _minus(out[i], centre_x), _minus(target[i], centre_y)
            total += weight[i]
            sum_x += weight[i] * x
            sum_y += weight[i] * y
            xx += weight[i] * x * x
            xy += weight[i] * x * y
            yy += weight[i] * y * y
        (shift_x, spread_x), (shift_y, spread_y) = _centred(total, sum_x, xx), _centred(total, sum_y, yy)
        if attempt or (spread_x >= _CANCELLED * xx and spread_y >= _CANCELLED * yy):
            break
        centre_x, centre_y = real(shift_x), real(centre_y + shift_y)
    slope = (xy - shift_x * sum_y) / spread_x if spread_x > total * TINY**2 else np.float64(0)
    error = spread_y - slope * spread_x * slope
    if error < _CANCELLED * spread_y:
        gradient, intercept, residuals = real(slope), real(shift_y - slope * shift_x), 0.0
        for i in range(rows):
            residual = _minus(target[i], centre_y) - gradient * _minus(out[i], centre_x) - intercept
            residuals += weight[i] * residual * residual
        error = np.float64(residuals)
    _merge_line(sums, np.float64(total), centre_x + shift_x, centre_y + shift_y, spread_x, slope, error)
    return 0


@exact
def _centred(weight: float, total: float, squares: float) -> tuple[float, float]:
    """A mean, and the squared deviations from it, in float64."""
    mean = np.float64(total) / weight if weight > 0 else 0.0
    spread = squares - mean * total
    return mean, 0.0 if spread < 0 else spread


@exact
def _merge(at: int, weight: float, mean: float, squares: float) -> None:
    """Chan's update of a mean and its squared deviations by another group of rows."""
    sums = doubles_at(at)
    if weight > 0:
        before, shift = sums[WEIGHT], mean - sums[MEAN]
        share = weight / (before + weight)
        sums[WEIGHT] += weight
        sums[MEAN] += shift * share
        sums[SQUARES] += squares + shift * before * share * shift


@exact
def _merge_line(
    at: int, weight: float, mean: float, target_mean: float, squares: float, slope: float, error: float
) -> None:
    """The common line adds to each group's own error what its slope, and the gap between the groups, lose."""
    if weight <= 0:
        return
    sums = doubles_at(at)
    shift, target_shift = mean - sums[MEAN], target_mean - sums[MEAN + 1]
    share = weight / (sums[WEIGHT] + weight)
    between, squares_before, slope_before = sums[WEIGHT] * share, sums[SQUARES], sums[SLOPE]
    _merge(at, weight, mean, squares)
    products = squares_before * slope_before + squares * slope + between * shift * target_shift
    common = products / sums[SQUARES] if sums[SQUARES] > sums[WEIGHT] * TINY**2 else 0.0
    miss = target_shift - common * shift
    lost = squares_before * (slope_before - common) * (slope_before - common)
    lost += squares * (slope - common) * (slope - common) + between * miss * miss
    sums[TOTAL] += error + lost
    sums[MEAN + 1] += target_shift * share
    sums[SLOPE] = common


@exact
def fitness_of(measure: int, at: int, in_float32: bool) -> float:
    """The fitness that a program's sums give, or NaN if float32 has too few digits to tell."""
    sums = doubles_at(at)
    value, spread, size, gap = sums[TOTAL], 1.0, 0.0, 0.0
    if measure in (CLUSTER, GAUSSIAN):
        spread = math.sqrt(sums[SQUARES] / sums[WEIGHT] + sums[SQUARES + 1] / sums[WEIGHT + 1])
        gap, size = abs(sums[MEAN] - sums[MEAN + 1]), max(abs(sums[MEAN]), abs(sums[MEAN + 1]))
    elif measure == SCALED_ERROR:
        spread, size = math.sqrt(sums[SQUARES] / sums[WEIGHT]), abs(sums[MEAN])
    rounding = max(ROUNDING * size, TINY)
    if measure == CLUSTER:  # section 2.1: D = |mean0 - mean1| / sqrt(sd0^2 + sd1^2)
        value = min(gap / spread, PERFECT_SEPARATION) if gap > rounding else 0.0
    elif measure == SCALED_ERROR:
        if spread <= rounding:  # an output that varies by rounding alone explains nothing
            value += sums[SQUARES] * sums[SLOPE] * sums[SLOPE]
        predictions = abs(sums[SLOPE]) * (size + spread) * (spread > rounding) + abs(sums[MEAN + 1])
        if in_float32 and math.sqrt(value / sums[WEIGHT]) < _FLOAT32_ROUNDING * predictions:
            return np.nan
        value = -value
    is_constant = spread <= rounding and gap <= rounding
    readable = is_constant or spread > max(_FLOAT32_ROUNDING * size, _FLOAT32_TINY)
    return value if not in_float32 or (readable and math.isfinite(value + spread + size)) else np.nan


_SWEEPS: dict[int, list[Callable[..., int]]] = {
    HITS: [add_hits],
    SQUARE: [add_square],
    CLUSTER: [add_moments],
    GAUSSIAN: [add_moments, add_membership],
    SCALED_ERROR: [add_line],
}


@cache
def sweeps_of(measure: int, precision: Any) -> np.ndarray:
    """The addresses of the functions that a measure needs, each over all rows in turn. Outputs need none."""
    return np.array(
        [_compiled(each, precision).address for each in _SWEEPS.get(measure, ())] or [0], np.int64
    )


@compiled_once
def _compiled(add: Callable[..., int], precision: Any) -> Any:
    names = {"real": precision, "reals_at": POINTERS[precision], "exp": POLYNOMIALS[precision]["bounded_exp"]}
    return routine(variant(add, precision.__name__, precision, **names), fastmath=REORDER)
