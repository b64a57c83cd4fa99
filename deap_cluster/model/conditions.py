"""How conditions are built from the primitives `gt`, `le`, `and` and `not`, and recognised again."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..data.schema import Column
from .terms import Feature, Step, Term, step

_MIRRORED = {">": "<", "<=": ">=", "==": "==", "!=": "!="}
_OPPOSITES = {"==": "!=", "in": "not in", "is missing": "is not missing"}


class Comparison(NamedTuple):
    """A condition as a person would write it. `other` is a term, some categories' texts, or None."""

    subject: Term
    relation: str
    other: Term | tuple[str, ...] | None = None


def compared(left: Term, relation: str, right: Term) -> Term:
    """1 where the relation holds between two numbers, and else 0."""
    if relation in ("==", "!="):
        equal = step("and", step("le", left, right), step("le", right, left))
        return equal if relation == "==" else step("not", equal)
    name = "gt" if relation in (">", "<") else "le"
    return step(name, left, right) if relation in (">", "<=") else step(name, right, left)


def either(left: Term, right: Term) -> Term:
    return step("not", step("and", step("not", left), step("not", right)))


def operands_of(term: Term, name: str) -> tuple[Term, ...]:
    """The operands if the term is a step of the named primitive, and else none."""
    return term.operands if isinstance(term, Step) and term.primitive.name == name else ()


def alternatives_of(term: Term) -> list[Term]:
    """The two operands if `either` made the term, and else none."""
    negations = [each for inner in operands_of(term, "not") for each in operands_of(inner, "and")]
    alternatives = [each for negation in negations for each in operands_of(negation, "not")]
    return alternatives if len(alternatives) == 2 else []


def is_plain_indicator(term: Term) -> bool:
    return isinstance(term, Feature) and term.is_indicator and (term.scaled(0), term.scaled(1)) == (0, 1)


def is_condition(term: Term) -> bool:
    """Whether the term is 1 or 0 by its form."""
    is_step = isinstance(term, Step) and term.primitive.name in ("gt", "le", "and", "not")
    return is_step or is_plain_indicator(term)


def as_comparison(term: Term, columns: Sequence[Column]) -> Comparison | None:
    """The term as one comparison, if it is one. A rank is compared with a category where that is the same."""
    if isinstance(term, Feature) and is_plain_indicator(term):
        if term.kind == "missing":
            return Comparison(term, "is missing")
        members = tuple(columns[term.column].categories[code] for code in term.categories)
        return Comparison(term, "==" if len(members) == 1 else "in", members)
    if (negated := operands_of(term, "not")) and not operands_of(negated[0], "not"):
        inner = as_comparison(negated[0], columns)
        if inner is None or inner.relation not in _OPPOSITES:
            return None
        return inner._replace(relation=_OPPOSITES[inner.relation])
    sides, relation = operands_of(term, "gt"), ">"
    if not sides:
        sides, relation = operands_of(term, "le"), "<="
    if both := operands_of(term, "and"):
        sides, relation = operands_of(both[0], "le"), "=="
        if sides != operands_of(both[1], "le")[::-1]:
            return None
    if not sides:
        return None
    if isinstance(sides[0], float):
        sides, relation = sides[::-1], _MIRRORED[relation]
    return Comparison(sides[0], relation, _category_at(sides[0], relation, sides[1], columns) or sides[1])


def _category_at(rank: Term, relation: str, threshold: Term, columns: Sequence[Column]) -> tuple[str, ...]:
    if not (isinstance(rank, Feature) and isinstance(threshold, float)) or relation == "==":
        return ()
    if rank.kind != "rank" or rank.is_scaled or rank.fill % 1 or rank.low % 1 or rank.high % 1:
        return ()
    place = math.floor(threshold) if relation in (">", "<=") else math.ceil(threshold)
    categories = columns[rank.column].categories
    return (categories[place],) if 0 <= place < len(categories) else ()
