"""Reads terms as the printer writes them and as people type them. Nothing is ever run as code."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..data.column import Column
from .conditions import compared, either
from .primitives import BUILTINS, LIMIT, Primitive, PrimitiveLike, as_primitive
from .spelling import format_label, format_name
from .terms import Feature, Term, step
from .text import base_of, is_multiplied_power
from .tokens import COMMA_IN_NUMBER, END, NAME, NUMBER, PRIMES, TEXT, Tokens, suggestion
from .validity import require

MAX_DEPTH = 60  # of brackets, signs and powers inside each other
_RELATIONS = (">", ">=", "<", "<=", "==", "=", "!=")
_BRACKETS = {"{": "}", "(": ")", "[": "]"}


def parse_term(
    text: str,
    columns: Sequence[Column],
    primitives: Iterable[PrimitiveLike] = (),
    features: Mapping[int, Feature] | None = None,
) -> Term:
    """The term that a text such as `log(income) * (region in {"north", "east"} and age >= 40)` stands for.

    primitives: your own functions, which the text calls by name. The built-in ones are always known.
    features: for a column's position, the number or rank `Feature` that its name stands for. Any other number
        column counts as it is, and as 0 where it is missing.

    A mistake raises a ValueError that names the cause.
    """
    if not isinstance(text, str):
        raise TypeError(f"a term must be given as text, such as 'log(income)', not as {text!r}")
    named = {base_of(feature): feature for feature in (features or {}).values()}
    reader = TermReader(columns, known_primitives(primitives), named)
    # A column's name needs no backticks if it is all there is.
    return reader.read(format_name(text) if text in reader.places else text)


def known_primitives(own: Iterable[PrimitiveLike]) -> dict[str, Primitive]:
    return BUILTINS | {primitive.name: primitive for primitive in map(as_primitive, own)}


class _NotNumber(NamedTuple):
    """A category or date column, which only a condition can make a number of."""

    place: int


class TermReader:
    """A recursive-descent parser, with one method for each strength of operator, from the weakest down.

    features: the number or rank feature that each bare one, as `base_of` gives it, stands for.
    steps, primed: what other names stand for, and what a bare feature with so many primes does.
    """

    def __init__(
        self, columns: Sequence[Column], primitives: Mapping[str, Primitive], features: dict[Feature, Feature]
    ) -> None:
        self.columns, self.primitives, self.features = columns, primitives, features
        self.places = {column.name: place for place, column in enumerate(columns)}
        self.steps: dict[str, Term] = {}
        self.primed: dict[tuple[Feature, int], Feature] = {}
        self.tokens, self._depth = Tokens(""), 0
        self._codes: dict[int, dict[str, int]] = {}

    def read(self, text: str) -> Term:
        try:
            self.tokens = Tokens(text)
            term = self.term()
            self.tokens.finish()
        except ValueError as error:
            raise ValueError(f"cannot read {text[:80] + '...' * (len(text) > 80)!r}: {error}") from None
        return term

    def feature(self, base: Feature) -> Feature:
        return self.features.get(base, base)

    def term(self) -> Term:
        term = self._conjunction()
        while self.tokens.accept("or"):
            term = either(term, self._conjunction())
        return term

    def _conjunction(self) -> Term:
        term = self._negation()
        while self.tokens.accept("and"):
            term = step("and", term, self._negation())
        return term

    def _negation(self) -> Term:
        count = 0
        while self.tokens.accept("not"):
            count += 1
            self._check_depth(count)
        return reduce(lambda term, _: step("not", term), range(count), self._comparison())

    def _comparison(self) -> Term:
        tokens = self.tokens
        if tokens.kind == NAME and tokens.following == "is":
            return self._missing()
        left = self._sum()
        if isinstance(left, _NotNumber):
            return self._category_test(left)
        if tokens.word in ("in", "not"):
            is_negated, members = self._members()
            term = reduce(either, (compared(left, "==", _number(member)) for member in members))
            return step("not", term) if is_negated else term
        links = []
        while tokens.word in _RELATIONS:  # 18 <= age < 65 is two comparisons
            relation, right = tokens.take(), self._as_term(self._sum())
            links.append(compared(left, "==" if relation == "=" else relation, right))
            left = right
        return reduce(lambda first, second: step("and", first, second), links) if links else left

    def _missing(self) -> Term:
        place = self.place_of(self.tokens.name())
        self.tokens.expect("is")
        is_negated = self.tokens.accept("not")
        self.tokens.expect("missing")
        return step("not", Feature(place, "missing")) if is_negated else Feature(place, "missing")

    def _members(self) -> tuple[bool, list[Any]]:
        tokens = self.tokens
        is_negated = tokens.accept("not")
        tokens.expect("in")
        if tokens.word not in _BRACKETS:
            tokens.fail('a set such as {"a", "b"}')
        closing, members = _BRACKETS[tokens.take()], [tokens.label()]
        while tokens.accept(",") and tokens.word != closing:
            members.append(tokens.label())
        tokens.expect(closing)
        return is_negated, members

    def _category_test(self, subject: _NotNumber) -> Term:
        tokens, place = self.tokens, subject.place
        if self.columns[place].kind != "category" or tokens.word not in (*_RELATIONS, "in", "not"):
            return self._as_term(subject)
        if tokens.word in ("in", "not"):
            is_negated, members = self._members()
        elif (relation := tokens.take()) in ("==", "=", "!="):
            is_negated, members = relation == "!=", [tokens.label()]
        else:
            return compared(self._rank(place), relation, float(self.code_of(place, tokens.label())))
        member = Feature(place, "in", tuple(sorted({self.code_of(place, each) for each in members})))
        return step("not", member) if is_negated else member

    def _sum(self) -> Term | _NotNumber:
        term = self._product()
        while self.tokens.word in ("+", "-"):
            term = step("add" if self.tokens.take() == "+" else "sub", self._as_term(term), self.product())
        return term

    def product(self) -> Term:
        return self._as_term(self._product())

    def _product(self) -> Term | _NotNumber:
        term = self._factor()
        while self.tokens.word in ("*", "/"):
            name = "mul" if self.tokens.take() == "*" else "div"
            term = step(name, self._as_term(term), self._as_term(self._factor()))
        return term

    def _factor(self) -> Term | _NotNumber:
        self._depth += 1
        self._check_depth()
        term: Term | _NotNumber
        if self.tokens.word in ("+", "-"):
            term = step("mul", -1.0 if self.tokens.take() == "-" else 1.0, self._as_term(self._factor()))
        else:
            term = self.atom()
            if self.tokens.kind == PRIMES:
                term = self._with_primes(self._as_term(term), len(self.tokens.take()))
            if self.tokens.accept("^"):
                term = _power(self._as_term(term), self._as_term(self._factor()))
        self._depth -= 1
        return term

    def atom(self) -> Term | _NotNumber:
        tokens = self.tokens
        if tokens.kind == NUMBER or tokens.word in ("True", "False"):
            return _number(tokens.label())
        if tokens.accept("("):
            term = self.term()
            tokens.expect(")")
            return term
        if tokens.kind == TEXT:
            raise ValueError(
                f'the text {tokens.word[:40]} can only follow a category column, as in colour == "red"; '
                "a column's name goes between backticks"
            )
        if tokens.kind != NAME:
            tokens.fail("a number, a name or a bracket")
        if tokens.following == "(":
            return self._call(tokens.take())
        if (name := tokens.name()) in self.steps:
            return self.steps[name]
        place = self.place_of(name)
        return self.feature(Feature(place)) if self.columns[place].kind == "number" else _NotNumber(place)

    def _call(self, name: str) -> Term:
        tokens = self.tokens
        tokens.expect("(")
        if name == "rank" and (name not in self.primitives or self._is_ordered(tokens.word)):
            rank = self._rank(self.place_of(tokens.name()))
            tokens.expect(")")
            return rank
        if name not in self.primitives:
            advice = suggestion(name, self.primitives) or "; pass your own as primitives=[...]"
            raise ValueError(f"there is no function {name[:40]!r}{advice}")
        operands, may_be_split = [self.term()], False
        while tokens.word == ",":
            may_be_split |= tokens.splits_number
            tokens.take()
            operands.append(self.term())
        tokens.expect(")")
        primitive = self.primitives[name]
        # Or max(1,500 - pay, 0) would pass for the largest of three.
        require(not may_be_split or len(operands) <= primitive.arity, COMMA_IN_NUMBER)
        if name in ("min", "max") and len(operands) > 2:
            return reduce(lambda first, second: step(primitive, first, second), operands)
        count = f"{primitive.arity} number{'s' * (primitive.arity > 1)}"
        require(len(operands) == primitive.arity, f"{name} takes {count}, not {len(operands)}")
        return step(primitive, *operands)

    def _is_ordered(self, word: str) -> bool:
        return any(column.ordered and format_name(column.name) == word for column in self.columns)

    def _rank(self, place: int) -> Feature:
        require(
            self.columns[place].ordered,
            f"the values of {self.columns[place].name!r} have no order to rank by",
        )
        return self.feature(Feature(place, "rank"))

    def _with_primes(self, term: Term, count: int) -> Feature:
        key = (base_of(term), count) if isinstance(term, Feature) else None
        if key is None or key not in self.primed:
            raise ValueError("a prime (') marks a scaled column, but no line says how this one is scaled")
        return self.primed[key]

    def _as_term(self, value: Term | _NotNumber) -> Term:
        if not isinstance(value, _NotNumber):
            return value
        column = self.columns[value.place]
        name = format_name(column.name)
        example = (
            f"{name} == {format_label(column.categories[0])}" if column.categories else f"{name} is missing"
        )
        raise ValueError(
            f"{column.name!r} is a {column.kind} and no number; write a condition, as in ({example})"
        )

    def _check_depth(self, more: int = 0) -> None:
        require(self._depth + more <= MAX_DEPTH, f"it is nested more than {MAX_DEPTH} levels deep")

    def place_of(self, name: str) -> int:
        if name not in self.places:
            has_more = self.tokens.kind != END and any(each.startswith(name) for each in self.places)
            advice = "; a name with spaces or signs goes between backticks" if has_more else ""
            raise ValueError(f"there is no column {name[:60]!r}{advice or suggestion(name, self.places)}")
        column = self.columns[self.places[name]]
        if column.kind == "ignored":
            raise ValueError(f"the column {name!r} is left out ({column.reason or 'ignored'})")
        return self.places[name]

    def code_of(self, place: int, label: Any) -> int:
        column = self.columns[place]
        if place not in self._codes:
            self._codes[place] = {category: code for code, category in enumerate(column.categories)}
        code = self._codes[place][label] if label in self._codes[place] else column.read([label])[0]
        if np.isnan(code) or code < 0:
            advice = suggestion(str(label), column.categories)
            if not column.categories:
                line = f'column {format_name(column.name)}: category {{"a", "b"}}'
                advice = f"; list all its categories on its line, as in: {line}"
            raise ValueError(f"the column {column.name!r} lists no category {str(label)[:60]!r}{advice}")
        return int(code)


def _number(label: Any) -> float:
    require(not isinstance(label, str), f"a number cannot be compared with the text {str(label)[:40]!r}")
    require(abs(label) <= LIMIT, f"a constant is beyond ±{LIMIT:g}")
    return float(label)


def _power(base: Term, exponent: Term) -> Term:
    if not (isinstance(exponent, float) and is_multiplied_power(exponent)):
        return step("pow", base, exponent)
    if exponent < 0:
        return _power(step("div", 1.0, base), -exponent)
    if exponent < 2:
        return base if exponent else 1.0
    square = step("square", _power(base, exponent // 2))
    return step("mul", square, base) if exponent % 2 else square
