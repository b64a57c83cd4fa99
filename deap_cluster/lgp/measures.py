"""The built-in fitness measures, accumulated over tiles of rows so that outputs never leave the cache.

`outputs`, `labels` and `weights` are addresses. A row is "in" when its label is `positive`.
"""

import math

import numpy as np

from ..jit import doubles_at, exact, reordered
from ..vector_math import exp64

HITS, SQUARE, CLUSTER, GAUSSIAN, ERROR, SCALED_ERROR, OUTPUTS = range(7)
WEIGHT, MEAN, SQUARES, TOTAL, SLOPE, N_SUMS = 0, 2, 4, 6, 7, 8  # the first three are pairs: out, then in

PERFECT_SEPARATION = 1e9  # two distinct constants
ROUNDING = 1e-10  # a difference below this share of the outputs' size may be rounding alone
TINY = 1e-100  # below this, squares underflow and a spread would look like zero


@reordered
def add_hits(outputs: int, labels: int, weights: int, rows: int, positive: float) -> float:
    """Table 1, hits: the rows on the right side of 0."""
    out, label, weight = doubles_at(outputs), doubles_at(labels), doubles_at(weights)
    total = 0.0
    for i in range(rows):
        total += weight[i] * ((out[i] > 0.0) == (label[i] == positive))
    return total


@reordered
def add_squared_error(outputs: int, labels: int, weights: int, rows: int, positive: float) -> float:
    """Table 1, square: for y = 2 / (1 + exp(-out)) - 1 and d = ±1, |d - y| is 2 / (1 + exp(d out))."""
    out, label, weight = doubles_at(outputs), doubles_at(labels), doubles_at(weights)
    total = 0.0
    for i in range(rows):
        error = 2.0 / (1.0 + exp64(out[i] if label[i] == positive else -out[i]))
        total += weight[i] * error * error
    return total


@reordered
def add_membership_error(
    outputs: int, labels: int, weights: int, rows: int, positive: float, mean: float, width: float
) -> float:
    """(d - g)^2 with d = 0 or 1, for the membership g = exp(-(out - mean)^2 / (2 width^2))."""
    out, label, weight = doubles_at(outputs), doubles_at(labels), doubles_at(weights)
    total, factor = 0.0, -0.5 / (width * width)
    for i in range(rows):
        distance = out[i] - mean
        error = (label[i] == positive) - exp64(distance * distance * factor)
        total += weight[i] * error * error
    return total


@reordered
def add_moments(
    outputs: int, labels: int, weights: int, rows: int, positive: float, sums: np.ndarray
) -> None:
    """Both classes' means and squared deviations. One pass would lose the variance of large outputs."""
    out, label, weight = doubles_at(outputs), doubles_at(labels), doubles_at(weights)
    weight_out = weight_in = sum_out = sum_in = 0.0
    for i in range(rows):
        inside = weight[i] if label[i] == positive else 0.0
        outside = 0.0 if label[i] == positive else weight[i]
        weight_out += outside
        weight_in += inside
        sum_out += outside * out[i]
        sum_in += inside * out[i]
    mean_out = sum_out / weight_out if weight_out > 0 else 0.0
    mean_in = sum_in / weight_in if weight_in > 0 else 0.0
    squares_out = squares_in = 0.0
    for i in range(rows):
        deviation = out[i] - (mean_in if label[i] == positive else mean_out)
        square = weight[i] * deviation * deviation
        squares_out += 0.0 if label[i] == positive else square
        squares_in += square if label[i] == positive else 0.0
    _merge(sums, np.int64(0), weight_out, mean_out, squares_out)
    _merge(sums, np.int64(1), weight_in, mean_in, squares_in)


@exact
def _merge(sums: np.ndarray, side: int, weight: float, mean: float, squares: float) -> None:
    """Chan's update of a mean and its squared deviations by another group of rows."""
    if weight > 0:
        before, shift = sums[WEIGHT + side], mean - sums[MEAN + side]
        share = weight / (before + weight)
        sums[WEIGHT + side] += weight
        sums[MEAN + side] += shift * share
        sums[SQUARES + side] += squares + shift * before * share * shift


@exact
def separation(sums: np.ndarray) -> float:
    """Section 2.1: D = |mean0 - mean1| / sqrt(sd0^2 + sd1^2)."""
    gap = abs(sums[MEAN] - sums[MEAN + 1])
    if gap <= max(ROUNDING * max(abs(sums[MEAN]), abs(sums[MEAN + 1])), TINY):
        return 0.0
    spread = math.sqrt(sums[SQUARES] / sums[WEIGHT] + sums[SQUARES + 1] / sums[WEIGHT + 1])
    return min(gap / spread, PERFECT_SEPARATION)


@reordered
def add_error(outputs: int, targets: int, weights: int, rows: int) -> float:
    out, target, weight = doubles_at(outputs), doubles_at(targets), doubles_at(weights)
    total = 0.0
    for i in range(rows):
        error = out[i] - target[i]
        total += weight[i] * error * error
    return total


@reordered
def add_line(outputs: int, targets: int, weights: int, rows: int, sums: np.ndarray) -> None:
    """The least-squares line from outputs to targets. Residuals are summed, so a tiny error survives."""
    out, target, weight = doubles_at(outputs), doubles_at(targets), doubles_at(weights)
    total = mean = target_mean = 0.0
    for i in range(rows):
        total += weight[i]
        mean += weight[i] * out[i]
        target_mean += weight[i] * target[i]
    if total <= 0:
        return
    mean, target_mean = mean / total, target_mean / total
    squares = products = error = 0.0
    for i in range(rows):
        deviation = _minus(out[i], mean)
        squares += weight[i] * deviation * deviation
        products += weight[i] * deviation * _minus(target[i], target_mean)
    slope = products / squares if squares > total * TINY**2 else 0.0
    for i in range(rows):
        residual = _minus(target[i], target_mean) - slope * _minus(out[i], mean)
        error += weight[i] * residual * residual
    _merge_line(sums, total, mean, target_mean, squares, slope, error)


@exact
def _minus(a: float, b: float) -> float:
    """A subtraction that the compiler may not reorder."""
    return a - b


@exact
def _merge_line(
    sums: np.ndarray,
    weight: float,
    mean: float,
    target_mean: float,
    squares: float,
    slope: float,
    error: float,
) -> None:
    """The common line adds to each group's own error what its slope, and the gap between the groups, lose."""
    shift, target_shift = mean - sums[MEAN], target_mean - sums[MEAN + 1]
    share = weight / (sums[WEIGHT] + weight)
    between, squares_before, slope_before = sums[WEIGHT] * share, sums[SQUARES], sums[SLOPE]
    _merge(sums, np.int64(0), weight, mean, squares)
    products = squares_before * slope_before + squares * slope + between * shift * target_shift
    common = products / sums[SQUARES] if sums[SQUARES] > sums[WEIGHT] * TINY**2 else 0.0
    lost = squares_before * (slope_before - common) * (slope_before - common)
    lost += squares * (slope - common) * (slope - common) + between * (target_shift - common * shift) ** 2
    sums[TOTAL] += error + lost
    sums[MEAN + 1] += target_shift * share
    sums[SLOPE] = common


@exact
def error_of_line(sums: np.ndarray) -> float:
    """The line's squared error. An output that varies by rounding alone explains nothing."""
    varies = math.sqrt(sums[SQUARES] / sums[WEIGHT]) > max(ROUNDING * abs(sums[MEAN]), TINY)
    return sums[TOTAL] if varies else sums[TOTAL] + sums[SQUARES] * sums[SLOPE] * sums[SLOPE]


def membership_width(mean: float, variance: float) -> float:
    """The class's standard deviation, kept clear of rounding so that a constant has membership 1."""
    return max(math.sqrt(variance), 1e-6 * abs(mean), 1e-9)
