"""Terms: graphs of steps over features and constants.

Equal steps are one object, so a program that reuses a register is stored, run, printed and counted
once, however large its expansion would be.
"""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple
from weakref import WeakValueDictionary

from .primitives import LIMIT, Primitive, PrimitiveLike, as_primitive


class Feature(NamedTuple):
    """A number made from one raw column.

    The feature is (base - offset) / scale, limited to [low, high]. Its base depends on its kind:

    number: the cell limited to ±LIMIT, or `fill` if it is missing.
    in: 1 if the cell is one of `categories`, which are rising positions among the column's, and else 0.
    missing: 1 if the cell is missing, and else 0.
    rank: the cell's position among the column's ordered categories, or `fill` if it is missing or unseen.
    """

    column: int
    kind: Literal["number", "in", "missing", "rank"] = "number"
    categories: tuple[int, ...] = ()
    fill: float = 0.0
    offset: float = 0.0
    scale: float = 1.0
    low: float = -LIMIT
    high: float = LIMIT

    def scaled(self, base: float) -> float:
        return min(max((base - self.offset) / self.scale, self.low), self.high)

    @property
    def is_indicator(self) -> bool:
        return self.kind in ("in", "missing")

    @property
    def is_scaled(self) -> bool:
        return (self.offset, self.scale) != (0.0, 1.0)

    @property
    def is_held(self) -> bool:
        return (self.low, self.high) != (-LIMIT, LIMIT)


class Step:
    """A primitive applied to operands. Make one with `step`."""

    __slots__ = ("__weakref__", "operands", "primitive")

    def __init__(self, primitive: Primitive, operands: tuple["Term", ...]) -> None:
        self.primitive = primitive
        self.operands = operands

    def __reduce__(self) -> tuple[Any, ...]:
        return step, (self.primitive, *self.operands)


Term = Feature | Step | float

_steps: WeakValueDictionary[Any, Step] = WeakValueDictionary()
_steps_lock = threading.Lock()


def step(primitive: PrimitiveLike, *operands: Term) -> Term:
    """Apply a primitive, folding only what leaves every result the same to the last bit."""
    primitive = as_primitive(primitive)
    constants = [operand for operand in operands if isinstance(operand, float)]
    if len(constants) == len(operands):
        return primitive(*constants)
    if (simpler := _identity(primitive.name, operands)) is not None:
        return simpler
    with _steps_lock:
        return _steps.setdefault((primitive, operands), Step(primitive, operands))


def _identity(name: str, operands: Sequence[Term]) -> Term | None:
    first, last = operands[0], operands[-1]
    if name == "if":
        if isinstance(first, float):
            return operands[1] if first > 0 else last
        return last if operands[1] == last else None
    if first == last and name in ("sub", "gt", "div", "min", "max"):
        return {"sub": 0.0, "gt": 0.0, "div": 1.0}.get(name, first)
    if (name in ("add", "sub") and last == 0.0) or (name in ("mul", "div") and last == 1.0):
        return first
    if (name == "add" and first == 0.0) or (name == "mul" and first == 1.0):
        return last
    if name == "mul" and 0.0 in operands:
        return 0.0
    if name == "div" and last == 0.0:
        return 1.0
    return None


def steps_of(terms: Iterable[Term]) -> list[Step]:
    """Every step under `terms`, once, with operands before the steps that use them."""
    ordered: dict[Step, None] = {}
    pending = [(term, False) for term in reversed(list(terms))]
    while pending:
        term, expanded = pending.pop()
        if not isinstance(term, Step) or term in ordered:
            continue
        if expanded:
            ordered[term] = None
        else:
            pending.append((term, True))
            pending.extend((operand, False) for operand in reversed(term.operands))
    return list(ordered)


def uses_of(terms: Sequence[Term]) -> Counter[Term]:
    """How often each step, feature and constant is referred to, in order of first use."""
    return Counter([*(operand for each in steps_of(terms) for operand in each.operands), *terms])


def features_of(terms: Sequence[Term]) -> list[Feature]:
    return [term for term in uses_of(terms) if isinstance(term, Feature)]


def columns_of(terms: Sequence[Term]) -> list[int]:
    """The positions of the columns that `terms` read, in rising order."""
    return sorted({feature.column for feature in features_of(terms)})


def substituted(term: Term, replacements: Mapping[Any, Term]) -> Term:
    """`term` with some of its features replaced, and with whatever then becomes constant folded."""
    new = dict(replacements)
    for each in steps_of([term]):
        new[each] = step(each.primitive, *(new.get(operand, operand) for operand in each.operands))
    return new.get(term, term)


def size_of(terms: Sequence[Term]) -> int:
    """Operations, constants and feature references. A shared step counts once, and a set each member."""
    return sum(
        1 if isinstance(term, Step) else count * ((isinstance(term, Feature) and len(term.categories)) or 1)
        for term, count in uses_of(terms).items()
    )
