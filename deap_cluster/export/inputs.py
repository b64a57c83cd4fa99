"""The rule by which a model reads a cell (`data.column`), as graph nodes.

Each language spells these operations:

    number(cell)                     the cell's number, or nothing if it is missing or one of USUAL_BLANKS
    yes_or_no(cell), seconds(cell)   the same, for a cell that may also be true or false, or a duration
    held(number, fill, low, high)    the number within those limits, or `fill` if there is none
    is_missing(number)
    text(cell, stand_in)             the cell as text, or `stand_in` if it is NULL
    trim(text), untrimmed(text)      the text without or with the spaces at its ends
    lower(text), replace(text, old, new)
    decimal(text, default)           the number that the text spells
    member(value, tuple), not_member(value, tuple), lookup(value, dict, default)
"""

import string
from collections.abc import Collection, Iterable
from functools import cached_property, reduce
from typing import Any

from ..data.column import MISSING, Column
from ..model.predictor import Predictor
from ..model.primitives import LIMIT
from ..model.terms import Feature
from .graph import Node, apply, constant, variable

# The words for a missing number that SQL and workbooks repeat for each column. DuckDB prints a NaN's sign.
USUAL_BLANKS = (*MISSING, "na", "none", "null", "-nan")
NUMBER_READERS = ("number", "yes_or_no", "seconds")
_NO_CODE = 1e99  # beyond every category's bounds


def _literal(value: Any) -> Node:
    return Node("literal", value=value)


def _member(value: Node, members: Iterable[Any]) -> Node:
    listed = tuple(members)
    return Node("member", (value, _literal(listed)), 0.0, 1.0, stem="s") if listed else constant(0.0)


def _lookup(value: Node, table: dict[Any, float], default: Node) -> Node:
    if not table:
        return default
    low, high = min(default.low, *table.values()), max(default.high, *table.values())
    return Node("lookup", (value, _literal(table), default), low, high)


class Input:
    """One column of a model, from which each of its features is made."""

    def __init__(self, model: Predictor, place: int) -> None:
        self.column: Column = model.columns[place]
        self.cell = Node("cell", value=self.column)
        profile = model.profiles.get(place) if self.column.kind == "number" else None
        self.may_be_boolean = profile is None or 0 <= profile.low <= profile.high <= 1

    def feature(self, feature: Feature) -> Node:
        """The feature's node. Unless it is a plain condition, it is a variable named after the column."""
        node = scaled(feature, self._base(feature))
        if node.operation in ("flag", "constant"):
            return node
        suffix = {"number": "", "in": "_in"}.get(feature.kind, f"_{feature.kind}")
        return variable(self.column.name + suffix + "_scaled" * feature.is_scaled, node)

    def _base(self, feature: Feature) -> Node:
        if feature.kind == "number":
            low, high = (-LIMIT, LIMIT) if feature.is_scaled else (feature.low, feature.high)
            operands = map(constant, (min(max(feature.fill, low), high), low, high))
            return Node("held", (self._number, *operands), low, high)
        if feature.kind == "rank":
            return self._rank(constant(feature.fill))
        if self.column.kind == "number":
            return apply("flag", Node("is_missing", (self._number,), 0.0, 1.0))
        return apply("flag", self._is_among(feature.categories if feature.kind == "in" else [None]))

    @cached_property
    def _number(self) -> Node:
        reader = "seconds" if self.column.duration else "yes_or_no" if self.may_be_boolean else "number"
        return variable(f"raw_{self.column.name}", Node(reader, (self.cell,)))

    @cached_property
    def _key(self) -> Node:
        codes = self.column.codes
        stand_in = next(key for key, code in codes.items() if code is None)
        key = Node("text", (self.cell, _literal(stand_in)), stem="t")
        key = Node("untrimmed" if self.column.match == "exact" else "trim", (key,))
        if self.column.match in ("caseless", "number"):
            key = _in_lower_case(key, "".join(codes))
        return variable(self.column.name, key)

    @cached_property
    def _code(self) -> Node:
        return variable(f"{self.column.name}_number", Node("decimal", (self._key, constant(_NO_CODE))))

    @cached_property
    def _bounds(self) -> dict[int, tuple[float, float]]:
        return dict(enumerate(self.column.bounds)) if self.column.match == "number" else {}

    def _within(self, low: float, high: float) -> Node:
        ends = apply("greater_equal", self._code, low), apply("less_equal", self._code, high)
        return apply("logical_and", *ends)

    def _is_among(self, wanted: Collection[int | None]) -> Node:
        wanted = set(wanted)
        bounds = [ends for code, ends in self._bounds.items() if code in wanted]
        tests = [
            _member(self._code, (low for low, high in bounds if low == high)),
            *(self._within(low, high) for low, high in bounds if low < high),
            _member(self._key, (key for key, code in self.column.codes.items() if code in wanted)),
        ]
        return reduce(lambda a, b: apply("logical_or", a, b).named("s"), tests)

    def _rank(self, rank: Node) -> Node:
        for code, (low, high) in self._bounds.items():
            if low < high:
                rank = apply("where", self._within(low, high), code, rank).named("s")
        wholes = {low: float(code) for code, (low, high) in self._bounds.items() if low == high}
        words = {key: float(code) for key, code in self.column.codes.items() if code is not None}
        return _lookup(self._key, words, _lookup(self._code, wholes, rank))


def _in_lower_case(text: Node, keys: str) -> Node:
    if keys.isascii():
        return Node("lower", (text,))
    # Some engines would lower É too and others not, so each letter from A to Z that matters is replaced.
    for letter in sorted(set(keys) & set(string.ascii_lowercase)):
        text = Node("replace", (text, _literal(letter.upper()), _literal(letter)), stem="t")
    return text


def scaled(feature: Feature, base: Node) -> Node:
    """The feature, given what `Feature` calls its base."""
    if feature.is_scaled:
        # The second limit matters only to a tiny scale, where a database would stop at the overflow.
        reach = 1e300 * abs(feature.scale)
        base = apply("clip", base, max(-LIMIT, feature.offset - reach), min(LIMIT, feature.offset + reach))
        base = apply("divide", apply("subtract", base.named("x"), feature.offset), feature.scale)
    return apply("clip", base.named("x"), feature.low, feature.high)
