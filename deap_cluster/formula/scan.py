"""Finds, for a parent term and every variable, the factor whose product with it best fits the residuals.

One pass over the rows sums the residuals and curvatures by bin, and running sums over the bins then score
every knot. A gain is a score test's estimate, in nats, that allows for the parent but not for other terms.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..jit import exact, kernel, reordered, start_of
from .basis import Basis, fill_product
from .complexity import EXTRA_MEMBER
from .factors import Product
from .variables import CATEGORY, NUMBER, ORDERED

STRAIGHT, LOGGED, BENT, CUT, N_FORMS = range(5)  # a category's set is a CUT
_RESIDUAL, _CURVATURE, _WEIGHT = range(3)
_FLAT = 1e-4  # the share of a hinge that must differ from a line, since the sums are float32


class Scan:
    """`gains` and `knots` are shaped (parents, variables, forms). `members` marks the bins of the best sets.

    A set's gain is net of its description length, at `per_nat`.
    """

    def __init__(
        self,
        basis: Basis,
        parents: list[Product],
        rows: np.ndarray,
        row_figures: np.ndarray,
        support: float,
        per_nat: float,
    ) -> None:
        shape = (len(parents), len(basis.variables), N_FORMS)
        self.gains, self.knots = np.zeros(shape), np.zeros(shape, np.int64)
        self.members = np.full((len(parents), basis.starts[-1]), ord("0"), np.uint8)
        layout = (basis.lines, basis.bins, basis.starts, basis.kinds, basis.marks)
        results = (self.gains, self.knots, self.members)
        _scan(*layout, basis.records(parents), rows, row_figures, support, per_nat, *results)


def _addition(_context: Any, _address: Any, _first: Any, _second: Any, _third: Any) -> Any:
    """Add three float32 numbers to the four at an address in one instruction, which numba would not do."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address, *numbers = arguments
        four = ir.VectorType(ir.FloatType(), 4)
        addend = ir.Constant(four, [0.0] * 4)
        for place, number in enumerate(numbers):
            addend = builder.insert_element(addend, number, ir.IntType(32)(place))
        pointer = builder.inttoptr(address, four.as_pointer())
        builder.store(builder.fadd(builder.load(pointer, align=4), addend), pointer, align=4)

    return types.void(types.int64, *[types.float32] * 3), generate


_add_to_bin: Any = intrinsic(_addition)


@exact
def _sum_by_bin(
    parent: np.ndarray, bins: np.ndarray, rows: np.ndarray, row_figures: np.ndarray, sums: np.ndarray
) -> None:
    squares = curvature_on = 0.0
    for i in range(len(rows)):
        value = parent[rows[i]]
        squares += row_figures[_CURVATURE, i] * value * value
        curvature_on += row_figures[_CURVATURE, i] * (value != 0)
    inverse, first = math.sqrt(curvature_on / squares), start_of(sums)
    for i in range(len(rows)):
        value = parent[rows[i]] * inverse
        if abs(value) > 0:
            residual = np.float32(row_figures[_RESIDUAL, i] * value)
            curvature = np.float32(row_figures[_CURVATURE, i] * value * value)
            weight, own = np.float32(row_figures[_WEIGHT, i]), bins[rows[i]]
            for v in range(len(own)):
                _add_to_bin(first + 16 * np.int64(own[v]), residual, curvature, weight)


@exact
def _gain(slope: float, curvature: float) -> float:
    return 0.5 * slope * slope / (max(curvature, 0.0) + 1.0)


@reordered
def _line(sums: np.ndarray, marks: np.ndarray, level: float, total: float) -> tuple[float, float, float]:
    """The mean of `marks`, and the slope and curvature of the loss along them."""
    mean = slope = squares = 0.0
    for b in range(len(sums)):
        mean += sums[b, _CURVATURE] * marks[b] / total
        slope += (sums[b, _RESIDUAL] - level * sums[b, _CURVATURE]) * marks[b]
        squares += sums[b, _CURVATURE] * marks[b] * marks[b]
    return mean, slope, squares - total * mean * mean


@exact
def _best_knots(
    sums: np.ndarray,
    marks: np.ndarray,
    first: int,
    totals: tuple[float, float, float],
    support: float,
    gains: np.ndarray,
    knots: np.ndarray,
) -> None:
    level, total, weight = totals
    values, ends, logs = marks[0, first:], marks[1, first:], marks[2, first:]
    _, slope, spread = _line(sums, logs, level, total)
    gains[LOGGED] = _gain(slope, spread)
    mean, slope, spread = _line(sums, values, level, total)
    gains[STRAIGHT] = _gain(slope, spread)
    w = r = rx = h = hx = hxx = 0.0  # sums over the bins above the knot, where x is the value
    for b in range(len(sums) - 1, 0, -1):
        x, k, curvature = values[b], ends[b - 1], sums[b, _CURVATURE]
        residual = sums[b, _RESIDUAL] - level * curvature
        w, r, rx = w + sums[b, _WEIGHT], r + residual, rx + residual * x
        h, hx, hxx = h + curvature, hx + curvature * x, hxx + curvature * x * x
        if w < support or weight - w < support:
            continue
        gain = _gain(r, h - h * h / total)
        if gain > gains[CUT]:
            gains[CUT], knots[CUT] = gain, b - 1
        rise, rise_sum = rx - k * r, hx - k * h
        rise_spread = hxx - 2 * k * hx + k * k * h - rise_sum * rise_sum / total
        overlap = hxx - k * hx - rise_sum * mean
        share = overlap / (spread + 1e-9)
        gain = max(
            max(_gain(rise, rise_spread), _gain(rise - slope, rise_spread - 2 * overlap + spread)),
            _gain(rise - share * slope, (1 + _FLAT) * rise_spread - share * overlap),  # beside the line
        )
        if gain > gains[BENT] and len(sums) > 2:
            gains[BENT], knots[BENT] = gain, b - 1


@exact
def _best_set(
    sums: np.ndarray,
    is_ordered: bool,
    totals: tuple[float, float, float],
    support: float,
    per_nat: float,
    order: np.ndarray,
    keys: np.ndarray,
    members: np.ndarray,
) -> float:
    """The best set is a run of categories: in their own order, or in that of their mean residuals."""
    (level, total, weight), count = totals, 0
    for b in range(len(sums) - is_ordered):
        if sums[b, _WEIGHT] > 0 or is_ordered:
            key = (
                b
                if is_ordered
                else (sums[b, _RESIDUAL] - level * sums[b, _CURVATURE]) / (sums[b, _CURVATURE] + 1)
            )
            place = count
            while place and keys[place - 1] > key:
                keys[place], order[place], place = keys[place - 1], order[place - 1], place - 1
            keys[place], order[place], count = key, b, count + 1
    best, best_end, log_choices = 0.0, 0, 0.0
    w = r = h = 0.0
    for end in range(1, count):
        b = order[end - 1]
        w, h = w + sums[b, _WEIGHT], h + sums[b, _CURVATURE]
        r += sums[b, _RESIDUAL] - level * sums[b, _CURVATURE]
        log_choices += math.log((count - end + 1) / end)
        length = 0.0 if is_ordered else log_choices + EXTRA_MEMBER * (min(end, count - end) - 1)
        gain = _gain(r, h - h * h / total) - per_nat * length
        if gain > best and w >= support and weight - w >= support:
            best, best_end = gain, end
    for place in range(best_end) if 2 * best_end < count else range(best_end, count):
        members[order[place]] = ord("1")
    return best


@kernel
def _scan(
    lines: np.ndarray,
    bins: np.ndarray,
    starts: np.ndarray,
    kinds: np.ndarray,
    marks: np.ndarray,
    parents: np.ndarray,
    rows: np.ndarray,
    row_figures: np.ndarray,
    support: float,
    per_nat: float,
    gains: np.ndarray,
    knots: np.ndarray,
    members: np.ndarray,
) -> None:
    parent, sums = np.empty(lines.shape[1]), np.empty((starts[-1], 4), np.float32)
    order, keys = np.empty(starts[-1], np.int64), np.empty(starts[-1])
    for p in range(len(parents)):
        for b in range(len(sums)):
            sums[b, 0] = sums[b, 1] = sums[b, 2] = sums[b, 3] = 0.0
        fill_product(parents[p], lines, 1.0, parent)
        _sum_by_bin(parent, bins, rows, row_figures, sums)
        residual = total = weight = 0.0
        for b in range(starts[1]):
            residual, total = residual + sums[b, _RESIDUAL], total + sums[b, _CURVATURE]
            weight += sums[b, _WEIGHT]
        if not total > 0:
            continue
        totals = (residual / total, total, weight)
        for v in range(len(kinds)):
            own = sums[starts[v] : starts[v + 1]]
            if kinds[v] == NUMBER:
                _best_knots(own, marks, starts[v], totals, support, gains[p, v], knots[p, v])
            elif kinds[v] == CATEGORY or kinds[v] == ORDERED:
                chosen = members[p, starts[v] :]
                gains[p, v, CUT] = _best_set(
                    own, kinds[v] == ORDERED, totals, support, per_nat, order, keys, chosen
                )
