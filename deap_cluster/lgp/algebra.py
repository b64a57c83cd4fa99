"""Algebra on terms: like summands are collected, and constant factors move outwards.

The rules hold for the protected primitives, so `x * y / y`, which is 1 where y is 0, stays as it is. They
change the order of rounding, so `same_values` checks a result on real rows.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np

from ..model.primitives import LIMIT
from ..model.runner import Runner
from ..model.terms import Feature, Step, Term, features_of, size_of, step, steps_of

_CANCELLED = 1e-13  # a sum below this share of its summands is rounding alone
_TOLERANCE, _LAST_DIGITS = 1e-10, 1e-12  # rounding, as shares of the values' spread and of a value
MOST_EXPANDED = 16  # summands in a product of sums that is multiplied out
_SCALING_SIZE = 4  # the nodes in the legend's line about a scaled column


@dataclass
class WeightedSum:
    """`bias` plus each term times its weight."""

    weights: dict[Term, float] = field(default_factory=dict)
    bias: float = 0.0

    @classmethod
    def of(cls, term: Term) -> "WeightedSum":
        return cls({}, term) if isinstance(term, float) else cls({term: 1.0})

    @property
    def size(self) -> int:
        """As `Model.size`, and more for each scaled column."""
        terms = list(self.weights)
        scaled = sum(feature.is_scaled for feature in features_of(terms))
        return size_of(terms) + 2 * len(terms) + bool(self.bias) + _SCALING_SIZE * scaled

    def values(self, cells: np.ndarray) -> np.ndarray:
        """The sum on each row of `cells`."""
        return Runner(list(self.weights)).scores(cells, np.array([[self.bias, *self.weights.values()]]))[0]

    def times(self, factor: float) -> "WeightedSum":
        return WeightedSum().plus(self, factor)

    def plus(self, other: "WeightedSum", factor: float = 1.0) -> "WeightedSum":
        """This sum plus `factor` times the other."""
        weights = dict(self.weights)
        for term, weight in other.weights.items():
            weights[term] = _add(weights.get(term, 0.0), factor * weight)
        kept = {term: weight for term, weight in weights.items() if weight}
        return WeightedSum(kept, _add(self.bias, factor * other.bias))

    def factored(self) -> tuple[float, "WeightedSum"]:
        """The first weight, and this sum divided by it."""
        lead = next(iter(self.weights.values()), 1.0)
        weights = {term: _tidy(weight / lead) for term, weight in self.weights.items()}
        return lead, WeightedSum(weights, _tidy(self.bias / lead))

    def term(self) -> Term:
        """The sum as one term, which starts with a positive summand if it has one."""
        summands = [*self.weights.items(), *([(1.0, self.bias)] if self.bias else [])]
        if not summands:
            return 0.0
        first = next((each for each in summands if each[1] > 0), summands[0])
        total = step("mul", first[1], first[0])
        for term, weight in (each for each in summands if each is not first):
            total = step("add" if weight > 0 else "sub", total, step("mul", abs(weight), term))
        return total


def _add(first: float, second: float) -> float:
    total = first + second
    return 0.0 if abs(total) < _CANCELLED * abs(first) else _tidy(total)


def _tidy(value: float) -> float:
    """The short number that `value` misses by rounding alone, or else `value`."""
    short = float(f"{value:.8g}")
    return short if abs(short - value) <= 1e-14 * abs(value) else value


def in_own_units(feature: Feature) -> WeightedSum:
    """A scaled feature as a line through the unscaled one."""
    if not feature.is_scaled:
        return WeightedSum.of(feature)
    low, high = (
        bound if abs(bound) == LIMIT else bound * feature.scale + feature.offset
        for bound in (feature.low, feature.high)
    )
    plain = feature._replace(offset=0.0, scale=1.0, low=low, high=high)
    return WeightedSum({plain: 1 / feature.scale}, -feature.offset / feature.scale)


class Rewriter:
    """Turns each step into a weighted sum, from the leaves up."""

    def __init__(self, own_units: bool, expand: bool) -> None:
        self.own_units = own_units
        self.expand = expand
        self._ranks: dict[Term, int] = {}

    def rewrite(self, total: WeightedSum) -> WeightedSum:
        sums: dict[Term, WeightedSum] = {}

        def sum_of(term: Term) -> WeightedSum:
            if isinstance(term, Feature) and self.own_units:
                return in_own_units(term)
            return sums[term] if isinstance(term, Step) else WeightedSum.of(term)

        for each in steps_of(total.weights):
            sums[each] = self.apply(each, [sum_of(operand) for operand in each.operands])
        collected = WeightedSum({}, total.bias)
        for term, weight in total.weights.items():
            collected = collected.plus(sum_of(term), weight)
        return collected

    def apply(self, each: Step, operands: list[WeightedSum]) -> WeightedSum:
        """The sum for a step, given those for its operands."""
        name, first, last = each.primitive.name, operands[0], operands[-1]
        if not any(operand.weights for operand in operands):
            return WeightedSum.of(each.primitive(*(operand.bias for operand in operands)))
        if name in ("add", "sub"):
            return first.plus(last, 1.0 if name == "add" else -1.0)
        if name in ("mul", "square"):
            return self._product(first, last, name)
        if name == "div" and not last.weights:
            return first.times(1 / last.bias) if each.primitive(0.0, last.bias) == 0 else WeightedSum({}, 1.0)
        if name in ("min", "max", "gt", "le") and not (first.weights and last.weights):
            return _against_constant(name, first, last)
        if name == "abs":
            lead, rest = first.factored()
            return WeightedSum.of(step("abs", rest.term())).times(abs(lead))
        return WeightedSum.of(step(each.primitive, *(operand.term() for operand in operands)))

    def _product(self, first: WeightedSum, last: WeightedSum, name: str) -> WeightedSum:
        if not first.weights or not last.weights:
            return first.times(last.bias) if first.weights else last.times(first.bias)
        if self.expand and len(first.weights) * len(last.weights) <= MOST_EXPANDED:
            total = first.times(last.bias).plus(WeightedSum(last.weights), first.bias)
            for term, weight in first.weights.items():
                for other_term, factor in last.weights.items():
                    total = total.plus(
                        WeightedSum.of(self._multiply(term, other_term, name)), weight * factor
                    )
            return total
        (lead, rest), (other_lead, other) = first.factored(), last.factored()
        return WeightedSum.of(self._multiply(rest.term(), other.term(), name)).times(lead * other_lead)

    def _multiply(self, first: Term, last: Term, name: str) -> Term:
        """A product whose factors are in a fixed order, so that equal products are one term."""
        if first == last and name == "square":
            return step("square", first)
        factors = [first, last]
        if self.expand and len(flat := _factors_of(first) + _factors_of(last)) <= MOST_EXPANDED:
            factors = flat
        return product(self.in_order(factors))

    def in_order(self, terms: Collection[Term]) -> list[Term]:
        """Sorted by when each was first seen here."""
        for term in terms:
            self._ranks.setdefault(term, len(self._ranks))
        return sorted(terms, key=self._ranks.__getitem__)


def _against_constant(name: str, first: WeightedSum, last: WeightedSum) -> WeightedSum:
    """min, max or a comparison of a sum and a constant, with the scale and bias moved to the constant."""
    varying, constant = (first, last.bias) if first.weights else (last, first.bias)
    lead, rest = WeightedSum(varying.weights).factored()
    operands = [rest.term(), _tidy(_add(constant, -varying.bias) / lead)]
    if name in ("gt", "le"):
        return WeightedSum.of(step(name, *operands[:: 1 if (lead > 0) == (varying is first) else -1]))
    name = name if lead > 0 else {"min": "max", "max": "min"}[name]
    return WeightedSum({}, varying.bias).plus(WeightedSum.of(step(name, *operands)), lead)


def _factors_of(term: Term) -> list[Term]:
    factors: list[Term] = []
    while isinstance(term, Step) and term.primitive.name == "mul":
        term, factor = term.operands
        factors.append(factor)
    return [term, *reversed(factors)]


def product(factors: Iterable[Term]) -> Term:
    return reduce(partial(step, "mul"), [1.0, *factors])


def rewritings(total: WeightedSum, own_units: bool = False) -> list[WeightedSum]:
    """Sums that equal `total` but for rounding, with and without products multiplied out."""
    found = [Rewriter(own_units, expand).rewrite(total) for expand in (False, True)]
    return [each for each in found if all(abs(w) < LIMIT for w in [each.bias, *each.weights.values()])]


def simplified(total: WeightedSum, cells: np.ndarray, keep_signs: bool = False) -> WeightedSum:
    """The smallest rewriting with the same values on `cells`, in the columns' own units where that pays."""
    found = rewritings(total, own_units=True)
    if any(feature.is_scaled for feature in features_of(list(total.weights))):
        found += map(_with_summands_in_own_units, rewritings(total))
    return smallest_equal(total, found, cells, keep_signs)


def smallest_equal(
    total: WeightedSum, options: list[WeightedSum], cells: np.ndarray, keep_signs: bool = False
) -> WeightedSum:
    """The smallest of `options` that has the values of `total` on `cells`, or else `total`."""
    expected = total.values(cells)
    for each in sorted(options, key=lambda each: each.size):
        # Summands that stand apart are easier to read, which is worth a weight for each.
        if each.size <= total.size + len(each.weights) + 1:
            values = each.values(cells)
            if same_values(values, expected) and (
                not keep_signs or (np.sign(values) == np.sign(expected)).all()
            ):
                return each
    return total


def _with_summands_in_own_units(total: WeightedSum) -> WeightedSum:
    result = WeightedSum({}, total.bias)
    for term, weight in total.weights.items():
        result = result.plus(
            in_own_units(term) if isinstance(term, Feature) else WeightedSum.of(term), weight
        )
    return result


def same_values(found: np.ndarray, expected: np.ndarray) -> bool:
    """Whether two rows of values differ by rounding alone."""
    sizes = np.abs(expected)
    middle = np.median(expected)
    spread = np.median(np.abs(expected - middle)) or np.abs(expected - middle).min(
        initial=1.0, where=expected != middle
    )
    return bool(np.all(np.abs(found - expected) <= _TOLERANCE * spread + _LAST_DIGITS * sizes))
