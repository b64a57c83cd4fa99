"""The variables of a table laid out for the kernels, and the values of products of them."""

import math
import struct
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ..jit import kernel, reordered
from ..model.terms import Term, step
from .complexity import length_of
from .factors import ABOVE, AT_MOST, FALL, LINE, LOG, MAX_FACTORS, MEMBER, Factor, Product
from .variables import CATEGORY, ORDERED, WHOLE, Variable

# A factor's record is these numbers, and then a byte for each member of its set.
LINE_NUMBER, SHAPE, KNOT, VARIABLE, LENGTH, SIZE, _N_FIELDS = range(7)
_FIELDS = struct.Struct(f"{_N_FIELDS}d")
_ABSENT = -1


class Design(NamedTuple):
    """Row t of `matrix` is (term t - means[t]) / scales[t], times the root of each row's curvature.

    A scale is the term's typical value where it is not 0. `supports` weighs the rows that each term rests on.
    """

    matrix: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    supports: np.ndarray


class Basis:
    """`lines` holds each variable's values, then the logarithms. Bins are numbered across all variables.

    Variable v has the bins from `starts[v]` to `starts[v + 1]`. For each bin, `marks` has its mean value, the
    knot that ends it and its mean logarithm, all standardised.
    """

    def __init__(self, variables: Sequence[Variable], n_rows: int) -> None:
        self.variables, self.n_rows = tuple(variables), n_rows
        self.given: frozenset[Product] = frozenset(
            (Factor(v),) for v, each in enumerate(variables) if each.kind == WHOLE
        )
        self.signs: dict[Product, float] = {}  # what `Constraints` has worked out
        logged = [v for v, each in enumerate(variables) if each.log_shift is not None]
        self._log_lines = {v: line for line, v in enumerate(logged, len(variables))}
        lines = [*(each.values for each in variables), *(variables[v].logs for v in logged)]
        self.lines = np.array(lines, np.float64).reshape(len(lines), n_rows)
        self.kinds = np.array([each.kind for each in variables], np.int64)
        self.starts = np.cumsum([0, *(each.n_bins for each in variables)])
        self.bins = np.array([each.bins for each in variables], np.uint32).reshape(-1, n_rows).T.copy()
        self.bins += self.starts[:-1].astype(np.uint32)
        self.marks = np.hstack([np.empty((3, 0)), *(each.marks for each in variables)])
        widest = max((each.n_bins for each in variables if each.kind in (CATEGORY, ORDERED)), default=0)
        self._width = _N_FIELDS + math.ceil(widest / 8)
        absent = _FIELDS.pack(0, _ABSENT, 0, len(variables), 0, 0).ljust(8 * self._width)
        self._padding = [absent * (MAX_FACTORS - count) for count in range(MAX_FACTORS + 1)]
        self._records: dict[Product, bytes] = {}
        self._factor_records: dict[Factor, bytes] = {}
        self._sides: dict[Product, Product] = {}
        self._terms: dict[Product, Term] = {}

    def records(self, products: Sequence[Product]) -> np.ndarray:
        """What the kernels read, shaped (products, factors, fields)."""
        known = self._records
        joined = bytearray().join([known.get(each) or self._record(each) for each in products])
        return np.frombuffer(joined).reshape(len(products), MAX_FACTORS, self._width)

    def values(self, products: Sequence[Product]) -> np.ndarray:
        """Each product on each row."""
        out = np.zeros((len(products), self.n_rows))
        _add_products(self.lines, self.records(products), np.ones(len(products)), out)
        return out

    def weighted_sum(self, records: np.ndarray, weights: np.ndarray, bias: float) -> np.ndarray:
        out = np.full((1, self.n_rows), bias)
        _add_products(self.lines, records, weights, out)
        return out[0]

    def design(
        self, records: np.ndarray, rows: np.ndarray, curvatures: np.ndarray, weights: np.ndarray
    ) -> Design:
        matrix, figures = np.empty((len(records), len(rows)), np.float32), np.empty((3, len(records)))
        _design(self.lines, records, rows, curvatures, weights, matrix, figures)
        return Design(matrix, *figures)

    def plainest(self, product: Product) -> Product:
        """The one way in which the search writes this term."""
        if len(product) != 1 or not product[0].is_condition:
            return product
        if product not in self._sides:
            self._sides[product] = (self.variables[product[0].variable].plainer_side(product[0]),)
        return self._sides[product]

    def deviations(self, products: Sequence[Product]) -> np.ndarray:
        """Each product's standard deviation, on some of the rows if they are many."""
        rows = np.arange(0, self.n_rows, self.n_rows // 2000 + 1)
        ones = np.ones(len(rows))
        design = self.design(self.records(products), rows, ones, ones)
        return np.sqrt(np.square(design.matrix).mean(axis=1)) * design.scales

    def term_of(self, product: Product) -> Term:
        """The product in the model's language: its numbers, times its conditions joined by `and`."""
        if product not in self._terms:
            numbers: list[Term] = []
            tests: list[Term] = []
            for factor in product:
                (tests if factor.is_condition else numbers).append(
                    self.variables[factor.variable].term_of(factor)
                )
            if twice := next((each for each in numbers if numbers.count(each) > 1), None):
                numbers = [step("square", twice), *(each for each in numbers if each != twice)]
            numbers += [reduce(partial(step, "and"), tests)] if tests else []
            self._terms[product] = reduce(partial(step, "mul"), numbers)
        return self._terms[product]

    def _record(self, product: Product) -> bytes:
        known = self._factor_records
        parts = [known.get(each) or self._factor_record(each) for each in product]
        self._records[product] = record = b"".join(parts) + self._padding[len(product)]
        return record

    def _factor_record(self, factor: Factor) -> bytes:
        variable = self.variables[factor.variable]
        place = (self._log_lines[factor.variable], LINE, 0) if factor.shape == LOG else factor[:3]
        fields = _FIELDS.pack(*place, factor.variable, length_of(factor, variable), variable.size_of(factor))
        self._factor_records[factor] = record = (fields + factor.members.encode()).ljust(8 * self._width)
        return record


@reordered
def multiply(record: np.ndarray, line: np.ndarray, out: np.ndarray) -> None:
    """Multiply `out` by one factor of the variable whose values are `line`."""
    shape, knot = record[SHAPE], record[KNOT]
    if shape == MEMBER:
        members = record[_N_FIELDS:].view(np.uint8)
        for i in range(len(out)):
            out[i] *= members[np.int32(line[i])] & 1  # the character "0" is even, and "1" odd
    elif shape in (ABOVE, AT_MOST):
        above, below = (1.0, 0.0) if shape == ABOVE else (0.0, 1.0)
        for i in range(len(out)):
            out[i] *= above if line[i] > knot else below
    else:
        sign, floor = -1.0 if shape == FALL else 1.0, -np.inf if shape == LINE else 0.0
        for i in range(len(out)):
            value = sign * (line[i] - knot)
            out[i] *= value if value > floor else floor


@reordered
def fill_product(records: np.ndarray, lines: np.ndarray, first: float, out: np.ndarray) -> None:
    """`first` times a product's factors, on every row."""
    for i in range(len(out)):
        out[i] = first
    for f in range(MAX_FACTORS):
        if records[f, SHAPE] != _ABSENT:
            multiply(records[f], lines[int(records[f, LINE_NUMBER])], out)


@kernel
def _add_products(lines: np.ndarray, records: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add each weighted product to its own row of `out`, or all of them to its only row."""
    values = np.empty(out.shape[1])
    for t in range(len(records)):
        fill_product(records[t], lines, weights[t], values)
        total = out[min(t, len(out) - 1)]
        for i in range(len(values)):
            total[i] += values[i]


@reordered
def _standardise(
    values: np.ndarray, curvatures: np.ndarray, roots: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> tuple[float, float, float]:
    total = mean = curvature_on = weight_on = weight_off = 0.0
    for i in range(len(values)):
        on = 1.0 if values[i] != 0 else 0.0
        total += curvatures[i]
        mean += curvatures[i] * values[i]
        curvature_on += curvatures[i] * on
        weight_on += weights[i] * on
        weight_off += weights[i] if values[i] != 1 else 0.0
    mean /= total
    squares = 0.0
    for i in range(len(values)):
        squares += curvatures[i] * (values[i] - mean) * (values[i] - mean)
    varies = squares > 1e-24 * total * mean * mean and squares > 1e-280
    scale = math.sqrt(squares / curvature_on) if varies else 1.0
    inverse = 1 / scale if varies else 0.0
    for i in range(len(values)):
        out[i] = (values[i] - mean) * inverse * roots[i]
    return mean, scale, min(weight_on, weight_off) if varies else 0.0


@kernel
def _design(
    lines: np.ndarray,
    records: np.ndarray,
    rows: np.ndarray,
    curvatures: np.ndarray,
    weights: np.ndarray,
    matrix: np.ndarray,
    figures: np.ndarray,
) -> None:
    gathered = np.empty((min(len(lines), MAX_FACTORS * len(records)), len(rows)))
    places, n_gathered = np.empty(len(lines), np.int64), 0
    values, roots = np.empty(len(rows)), np.empty(len(rows))
    for line in range(len(lines)):
        places[line] = _ABSENT
    for i in range(len(rows)):
        roots[i] = math.sqrt(curvatures[i])
    for t in range(len(records)):
        for i in range(len(rows)):
            values[i] = 1.0
        for f in range(MAX_FACTORS):
            if records[t, f, SHAPE] == _ABSENT:
                break
            line = int(records[t, f, LINE_NUMBER])
            if places[line] == _ABSENT:
                places[line], n_gathered = n_gathered, n_gathered + 1
                source, copy = lines[line], gathered[places[line]]
                for i in range(len(rows)):
                    copy[i] = source[np.uint64(rows[i])]
            multiply(records[t, f], gathered[places[line]], values)
        figures[0, t], figures[1, t], figures[2, t] = _standardise(
            values, curvatures, roots, weights, matrix[t]
        )
