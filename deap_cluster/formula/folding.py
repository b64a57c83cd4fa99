"""Rewrites a program over standardised inputs as a term in the columns' own units.

Every value is tracked as scale × term + shift. The head absorbs the outermost pair, and inner ones merge
into thresholds and ratios, so `max((age - 50) / 10, 0.5)` becomes `max(age, 55)`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..model.primitives import BUILTINS, Primitive
from ..model.terms import Feature, Step, Term, step, steps_of


class Affine(NamedTuple):
    """scale × term + shift. A constant has scale 0."""

    term: Term
    scale: float = 1.0
    shift: float = 0.0


def fold(program: Term, read: Callable[[Feature], Affine] = Affine, tolerance: float = 0.0) -> list[Term]:
    """The terms whose weighted sum is `program`, up to a constant, with each feature replaced by `read`.

    Constants are rounded, and may move a value by about `tolerance`.
    """
    folder = _Folder(tolerance)
    folded: dict[Term, Affine] = {}

    def value_of(term: Term) -> Affine:
        if isinstance(term, Step):
            return folded[term]
        return read(term) if isinstance(term, Feature) else _constant(term)

    try:
        for each in steps_of([program]):
            term, scale, shift = result = folder.apply(each.primitive, *map(value_of, each.operands))
            folded[each] = _constant(scale * term + shift) if isinstance(term, float) else result
    except (ArithmeticError, ValueError):  # scales that overflow or vanish
        return []
    return _summands(value_of(program).term)


def rounded(value: float, resolution: float) -> float:
    """`value` with no more decimals than it takes to stay within about `resolution`."""
    return round(value, -math.floor(math.log10(resolution))) + 0.0


def to_three_digits(value: float) -> float:
    return float(f"{value:.3g}")


def is_test(term: Term) -> bool:
    """Whether the term can only be 0 or 1."""
    if not isinstance(term, Step):
        return isinstance(term, Feature) and term.kind != "number"
    name, first, last = term.primitive.name, term.operands[0], term.operands[-1]
    if name == "sub":
        return first == 1.0 and is_test(last)
    return name == "gt" or (name in ("mul", "min", "max") and is_test(first) and is_test(last))


def is_rescaling(each: Step) -> bool:
    """Whether the step only shifts its operand or multiplies it by a constant."""
    return each.primitive.name in ("add", "sub", "mul") and float in map(type, each.operands)


def _opposite(test: Term) -> Term:
    """1 - test. A comparison is turned round, which differs only at a tie."""
    if isinstance(test, Step) and test.primitive.name == "gt":
        return step("gt", *test.operands[::-1])
    return step("sub", 1.0, test)


def _test_of(term: Term, threshold: Term, above: bool) -> Affine:
    """`term > threshold`, or `<`, in the form that reads best. The forms differ at most at a tie."""
    if isinstance(term, Step) and isinstance(threshold, float):
        name, first, last = term.primitive.name, term.operands[0], term.operands[-1]
        if name == "sub" and threshold == 0:
            term, threshold = first, last
        elif name == "mul" and threshold and is_test(first) != is_test(last):
            # "red × (age - 53) > 3" is "red × (age > 56)".
            test, rest = (first, last) if is_test(first) else (last, first)
            inner = step("gt", rest, threshold) if threshold > 0 else step("gt", threshold, rest)
            if len(folded := fold(inner)) == 1 and not _is_product(rest):
                both = step("mul", test, folded[0])
                return Affine(both) if above == (threshold > 0) else Affine(both, -1.0, 1.0)
    return Affine(step("gt", term, threshold) if above else step("gt", threshold, term))


def _is_product(term: Term) -> bool:
    return isinstance(term, Step) and term.primitive.name == "mul"


def _summands(term: Term) -> list[Term]:
    if isinstance(term, Step) and (term.primitive.name in ("add", "sub") or is_rescaling(term)):
        return [part for operand in term.operands for part in _summands(operand)]
    return [] if isinstance(term, float) else [term]


def _constant(value: float) -> Affine:
    return Affine(0.0, 0.0, value)


def _plus(term: Term, constant: float) -> Term:
    return step("sub", term, -constant) if constant < 0 else step("add", term, constant)


class _Folder(NamedTuple):
    tolerance: float

    def apply(self, primitive: Primitive, *operands: Affine) -> Affine:
        name, a, b = primitive.name, operands[0], operands[-1]
        if not any(each.scale for each in operands):
            return _constant(primitive(*(each.shift for each in operands)))
        if name in ("add", "sub"):
            return self._sum(a, b if name == "add" else Affine(b.term, -b.scale, -b.shift))
        if name in ("mul", "div") and not b.scale:
            factor = primitive(1.0, b.shift)
            return Affine(a.term, a.scale * factor, a.shift * factor)
        if name == "mul" and not a.scale:
            return self.apply(primitive, b, a)
        if name in ("mul", "div"):
            a, b = self._unshifted(a) if a.scale else Affine(1.0, a.shift), self._unshifted(b)
            return Affine(
                step(name, a.term, b.term), a.scale * b.scale if name == "mul" else a.scale / b.scale
            )
        if name in ("min", "max", "gt"):
            return self._comparison(name, a, b)
        if name == "abs":
            a = self._unshifted(a)
            return Affine(step("abs", a.term), abs(a.scale))
        return Affine(step(primitive, *map(self._written_out, operands)))

    def _comparison(self, name: str, a: Affine, b: Affine) -> Affine:
        swapped = not a.scale
        a, b = (b, a) if swapped else (a, b)
        if is_test(a.term) and not b.scale:  # a function of two values is a line through them
            apply, ends = BUILTINS[name], (a.shift, a.shift + a.scale)
            low, high = (apply(b.shift, end) if swapped else apply(end, b.shift) for end in ends)
            return Affine(a.term, high - low, low)
        if is_test(a.term) and a.scale == -1 and a.shift == 1:
            a = self._unshifted(a)
        other = self._beside(a, b)
        if name == "gt":
            return _test_of(a.term, other, above=swapped != (a.scale > 0))
        return Affine(
            step("min" if (name == "min") == (a.scale > 0) else "max", a.term, other), a.scale, a.shift
        )

    def _sum(self, a: Affine, b: Affine) -> Affine:
        shift = a.shift + b.shift
        if not a.scale or not b.scale or a.term == b.term:
            scale = a.scale + b.scale
            return Affine(a.term if a.scale else b.term, scale, shift) if scale else _constant(shift)
        ratio = self._ratio(b.scale / a.scale)
        return Affine(
            step("add" if ratio > 0 else "sub", a.term, step("mul", abs(ratio), b.term)), a.scale, shift
        )

    def _ratio(self, value: float) -> float:
        return math.copysign(1.0, value) if abs(abs(value) - 1) < self.tolerance else to_three_digits(value)

    def _in_units(self, value: Affine, shift: float) -> float:
        """A shift of the value, in the units of its term."""
        if abs(shift) <= self.tolerance / 2:
            return 0.0
        if self.tolerance:
            return rounded(shift / value.scale, self.tolerance / abs(value.scale))
        return float(f"{shift / value.scale:.12g}")

    def _unshifted(self, value: Affine) -> Affine:
        """The same value, with its shift written into the term."""
        offset = self._in_units(value, value.shift)
        if offset == -1 and is_test(value.term):
            return Affine(_opposite(value.term), -value.scale)
        return Affine(_plus(value.term, offset), value.scale)

    def _beside(self, first: Affine, second: Affine) -> Term:
        """`second`, in the units of `first`'s term."""
        if is_test(second.term) and second.scale == -1 and second.shift == 1:
            second = self._unshifted(second)
        offset = self._in_units(first, second.shift - first.shift)
        if not second.scale:
            return offset
        ratio = self._ratio(second.scale / first.scale)
        if ratio < 0 and offset:
            return step("sub", offset, step("mul", -ratio, second.term))
        return _plus(step("mul", ratio, second.term), offset)

    def _written_out(self, value: Affine) -> Term:
        if not value.scale:
            return to_three_digits(value.shift)
        value = self._unshifted(value)
        return step("mul", self._ratio(value.scale), value.term)
