"""What a term can do on any input at all: the interval of its values, and its direction in a column."""

import math
from collections.abc import Sequence
from itertools import product

from ..data.schema import LIMIT, Column
from ..model.terms import Feature, Step, Term

NEITHER = math.nan  # the direction of a term that may both rise and fall
_RISING: dict[str, tuple[int, ...]] = {"add": (1, 1), "sub": (1, -1), "min": (1, 1), "max": (1, 1)}
_RISING |= {"gt": (1, -1), "le": (-1, 1)}
_RISING |= {"and": (1, 1), "not": (-1,), "exp": (1,), "tanh": (1,), "softsign": (1,)}
_EVEN = ("abs", "square", "sqrt", "log")  # these rise with the size of their operand


def interval_of(term: Term) -> tuple[float, float]:
    """Limits that the term's value never passes."""
    if isinstance(term, Feature):
        if term.is_indicator:
            return min(term.scaled(0), term.scaled(1)), max(term.scaled(0), term.scaled(1))
        return term.scaled(0) if term.kind == "rank" else term.low, term.high
    if not isinstance(term, Step):
        return term, term
    name, ends = term.primitive.name, [interval_of(each) for each in term.operands]
    if name in _EVEN:
        ends = [(*ends[0], min(max(ends[0][0], 0.0), ends[0][1]))]  # type: ignore[list-item]
    elif not (
        name in _RISING
        or name in ("mul", "pow")
        or (name == "div" and fixed_sign(term.operands[1], 1e-9) in (1, -1))
    ):
        return -LIMIT, LIMIT
    corners = [term.primitive(*each) for each in product(*ends)]
    return min(corners), max(corners)


def fixed_sign(term: Term, margin: float = 0.0) -> float:
    """1 if the term is never below `margin`, -1 if it is never above `-margin`, and else NEITHER."""
    low, high = interval_of(term)
    return 1 if low >= margin else -1 if high <= -margin else NEITHER


def direction_of(term: Term, column: int, columns: Sequence[Column]) -> float:
    """1 if the term only rises with the column, -1 if it only falls, 0 if it stays, and else NEITHER."""
    if isinstance(term, Feature):
        if term.column != column or term.kind == "missing":
            return 0
        count, listed = len(columns[column].categories), term.categories
        if term.kind != "in" or listed == tuple(range(count - len(listed), count)):
            return math.copysign(1, term.scale)
        return -math.copysign(1, term.scale) if listed == tuple(range(len(listed))) else NEITHER
    if not isinstance(term, Step):
        return 0
    inner = [direction_of(each, column, columns) for each in term.operands]
    if not any(inner):
        return 0
    return agreed([each * slope for each, slope in zip(inner, _slopes(term), strict=True) if each])


def agreed(directions: Sequence[float]) -> float:
    """The direction that all of these have, 0 if there are none, and else NEITHER."""
    return 0 if not directions else directions[0] if len(set(directions)) == 1 else NEITHER


def _slopes(term: Step) -> tuple[float, ...]:
    """The sign of the primitive's slope in each operand."""
    name, first, last = term.primitive.name, term.operands[0], term.operands[-1]
    if name in _EVEN:
        return (fixed_sign(first),)
    if name == "mul":
        return fixed_sign(last), fixed_sign(first)
    if name == "div" and fixed_sign(last, 2e-9) in (1, -1):
        return fixed_sign(last), -fixed_sign(first)
    if name == "pow":
        return fixed_sign(last), NEITHER
    return _RISING.get(name, (NEITHER,) * len(term.operands))
