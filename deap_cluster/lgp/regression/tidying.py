"""School algebra on a finished formula, which ignores the primitives' protections and so cancels more.

A result counts only if it has the same values on the training rows.
"""

import operator
from collections import Counter
from collections.abc import Collection
from functools import reduce

import numpy as np

from ...model.terms import Step, Term, step
from ..algebra import MOST_EXPANDED, Rewriter, WeightedSum, product

_SAMPLE = 64  # rows on which the sign of a factor is read
_UNDOES = {("exp", "log"), ("log", "exp"), ("sqrt", "square"), ("square", "sqrt")}
_OF_SIZES, _ODD = ("sqrt", "log", "abs"), ("sin", "tanh")
_HIGHEST_POWER = 12


def tidied(total: WeightedSum, cells: np.ndarray, names: Collection[str]) -> list[WeightedSum]:
    """Other ways to write `total` with the primitives `names`. The caller must check their values."""
    ways = ((False, False), (True, False), (True, True))
    with np.errstate(all="ignore"):
        return [_Canceller(*way, cells, names).rewrite(total) for way in ways]


def _joined(powers: Counter[Term], others: Counter[Term], times: int = 1) -> Counter[Term]:
    """The powers in one product, multiplied by another that is raised to `times`."""
    joined = powers.copy()
    joined.update({factor: times * power for factor, power in others.items()})
    return joined


class _Canceller(Rewriter):
    """Keeps each product and quotient as powers of its factors, and each factor positive if it can.

    `split` expands a quotient by a sum too, into one quotient for each summand above.
    """

    def __init__(self, expand: bool, split: bool, cells: np.ndarray, names: Collection[str]) -> None:
        super().__init__(own_units=False, expand=expand)
        self.split, self.cells, self.names = split, cells, names
        self._powers: dict[Term, Counter[Term]] = {}
        self._sums: dict[Term, WeightedSum] = {}

    def apply(self, each: Step, operands: list[WeightedSum]) -> WeightedSum:
        name, first, last = each.primitive.name, operands[0], operands[-1]
        if name in ("mul", "square") and first.weights and last.weights:
            return self._times(first, last)
        if name == "div" and last.weights:
            return self._times(first, self._raised(last, -1))
        if name == "pow" and first.weights and not last.weights:
            if abs(last.bias) == 0.5 and "sqrt" in self.names:
                return self._raised(WeightedSum.of(step("sqrt", first.term())), round(2 * last.bias))
            if last.bias in (-2, -1, 2) and "div" in self.names:
                return self._raised(first, round(last.bias))
        if name in ("min", "max"):  # one that always takes the same side does nothing
            lead = (first.values(self.cells) - last.values(self.cells)) * (1 if name == "max" else -1)
            if lead.min() >= 0 or lead.max() <= 0:
                return first if lead.min() >= 0 else last
        if name in (*_OF_SIZES, *_ODD, "cos", "exp") and first.weights:
            inner = first.term()
            if isinstance(inner, Step) and (name, inner.primitive.name) in _UNDOES:
                return self._sums.get(inner.operands[0]) or WeightedSum.of(inner.operands[0])
            leaning = sum(map(np.sign, [*first.weights.values(), first.bias]))
            if self._is_negative(first) if name in _OF_SIZES else name != "exp" and leaning < 0:
                return super().apply(each, [first.times(-1.0)]).times(-1.0 if name in _ODD else 1.0)
        return super().apply(each, operands)

    def _is_negative(self, total: WeightedSum) -> bool:
        if len(total.weights) == 1 and not total.bias:
            return next(iter(total.weights.values())) < 0
        return bool(np.median(total.values(self.cells[:: max(len(self.cells) // _SAMPLE, 1)])) < 0)

    def _as_factor(self, total: WeightedSum) -> tuple[float, Counter[Term]]:
        """A number and powers whose product is `total`."""
        summands = self._summands(total)
        shared = reduce(operator.and_, (powers for _, powers in summands)) if len(summands) > 1 else Counter()
        if shared:
            total = WeightedSum()
            for weight, powers in summands:
                total = total.plus(self._monomial(_joined(powers, shared, -1), weight))
        lead, rest = total.factored()
        if self._is_negative(rest):
            lead, rest = -lead, rest.times(-1.0)
        if len(rest.weights) > 1 or rest.bias:
            self._sums[rest.term()] = rest
        return lead, _joined(shared, self._powers_of(rest.term()))

    def _raised(self, total: WeightedSum, power: int) -> WeightedSum:
        lead, powers = self._as_factor(total)
        return self._monomial(_joined(Counter(), powers, power), float(np.float64(lead) ** power))

    def _powers_of(self, term: Term) -> Counter[Term]:
        return Counter() if term == 1.0 else self._powers.get(term) or Counter({term: 1})

    def _times(self, first: WeightedSum, last: WeightedSum) -> WeightedSum:
        if not first.weights or not last.weights:
            return first.times(last.bias) if first.weights else last.times(first.bias)
        sides = [[self._as_factor(each)] for each in (first, last)]
        if self.expand and len(first.weights) * len(last.weights) <= MOST_EXPANDED:
            spread = [self._summands(each) for each in (first, last)]
            for side in (0, 1):  # a sum stays whole if the other side divides by it
                divisors = sides[side][0][1] if self.split else self._sums
                if not any(powers[each] < 0 for _, powers in spread[1 - side] for each in divisors):
                    sides[side] = spread[side]
        total = WeightedSum()
        for weight, powers in sides[0]:
            for other_weight, other_powers in sides[1]:
                total = total.plus(self._monomial(_joined(powers, other_powers), weight * other_weight))
        return total

    def _summands(self, total: WeightedSum) -> list[tuple[float, Counter[Term]]]:
        summands = [(weight, self._powers_of(term)) for term, weight in total.weights.items()]
        return summands + [(total.bias, Counter())] * bool(total.bias)

    def _monomial(self, powers: Counter[Term], weight: float) -> WeightedSum:
        for factor, power in powers.items():
            if isinstance(factor, Step) and factor.primitive.name == "sqrt" and abs(power) > 1:
                others = _joined(powers, Counter({factor: power // 2}), -2)
                return self._monomial(
                    _joined(others, self._powers_of(factor.operands[0]), power // 2), weight
                )
        kept = Counter({factor: powers[factor] for factor in self.in_order(powers) if powers[factor]})
        above, below = (
            product(self._power(factor, sign * power) for factor, power in kept.items() if sign * power > 0)
            for sign in (1, -1)
        )
        term = step("div", above, below)
        if term in self._sums:
            return self._sums[term].times(weight)
        if max(map(abs, kept.values()), default=0) <= _HIGHEST_POWER:
            self._powers[term] = kept
        return WeightedSum.of(term).times(weight)

    def _power(self, factor: Term, power: int) -> Term:
        if power > 1 and "square" in self.names:
            return step("mul", step("square", self._power(factor, power // 2)), factor if power % 2 else 1.0)
        return product([factor] * power)
