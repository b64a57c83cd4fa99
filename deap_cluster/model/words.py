"""Terms in plain English, for a reader who does not read formulas."""

from .conditions import Comparison, alternatives_of, as_comparison, is_condition, operands_of
from .predictor import Predictor
from .spelling import format_label, format_number
from .terms import Feature, Step, Term
from .text import format_term

_LONGEST = 25  # nodes; a longer term is clearer as a formula
_MOST_LISTED = 12
_RELATIONS = {
    ">": "is above",
    ">=": "is at least",
    "<": "is below",
    "<=": "is at most",
    "==": "is",
    "!=": "is not",
}
_RELATIONS |= {"in": "is one of", "not in": "is none of"}
_PATTERNS = {
    "add": "{} plus {}",
    "sub": "{} minus {}",
    "mul": "{} times {}",
    "div": "{} divided by {}",
    "pow": "{} to the power {}",
    "square": "{} squared",
    "min": "the smaller of {} and {}",
    "max": "the larger of {} and {}",
    "abs": "the size of {}, whatever its sign",
    "log": "the logarithm of {}",
    "sqrt": "the square root of {}",
    "exp": "the exponential of {}",
    "sin": "the sine of {}",
    "cos": "the cosine of {}",
}


def describe_term(model: Predictor, term: Term) -> str:
    """A phrase such as `the logarithm of income`, or the formula if words would be no clearer."""
    if _expands_beyond(term, _LONGEST):
        return format_term(model, term)
    return _Words(model).amount(term)


def _expands_beyond(term: Term, most: int) -> bool:
    pending = [term]
    while pending and most >= 0:
        most, last = most - 1, pending.pop()
        pending += last.operands if isinstance(last, Step) else ()
    return most < 0


def _factors(term: Term) -> list[Term]:
    return [factor for operand in operands_of(term, "mul") for factor in _factors(operand)] or [term]


class _Words:
    def __init__(self, model: Predictor) -> None:
        self.model = model

    def amount(self, term: Term) -> str:
        factors = _factors(term)
        amounts = [each for each in factors if not is_condition(each)]
        if len(amounts) == len(factors):
            return self._single(term) if len(factors) == 1 else " times ".join(map(self._part, amounts))
        where = self._all([each for each in factors if is_condition(each)])
        if not amounts:
            return f"1 if {where}, otherwise 0"
        amount = self._single(amounts[0]) if len(amounts) == 1 else " times ".join(map(self._part, amounts))
        return f"{amount}, counted only if {where}"

    def _part(self, term: Term) -> str:
        """An amount inside a longer phrase."""
        is_bare = isinstance(term, float) or (isinstance(term, Feature) and not term.is_indicator)
        return self.amount(term) if is_bare else f"[{self.amount(term)}]"

    def _single(self, term: Term) -> str:
        if isinstance(term, float):
            return format_number(term)
        if isinstance(term, Feature):
            name = self.model.columns[term.column].name
            if term.is_indicator:
                name = self.amount(Feature(term.column, term.kind, term.categories))
            name = f"the rank of {name}" if term.kind == "rank" else name
            return f"{name} (rescaled)" if term.is_scaled else name
        return self._bend(term) or self._operation(term)

    def _bend(self, term: Step) -> str | None:
        """A maximum or minimum with a constant, as a hinge or as a limit."""
        if term.primitive.name not in ("max", "min"):
            return None
        varying, limit = sorted(term.operands, key=lambda operand: isinstance(operand, float))
        if not isinstance(limit, float):
            return None
        if term.primitive.name == "min":
            return f"{self._part(varying)}, capped at {format_number(limit)}"
        if limit == 0 and (shift := operands_of(varying, "add")) and isinstance(shift[1], float):
            return f"how far {self._part(shift[0])} is above {format_number(-shift[1])} (0 if it is not)"
        if limit == 0 and (gap := operands_of(varying, "sub")):
            first, second = map(self._part, gap)
            sides = (
                f"{second} is below {first}" if isinstance(gap[0], float) else f"{first} is above {second}"
            )
            return f"how far {sides} (0 if it is not)"
        return f"{self._part(varying)}, but at least {format_number(limit)}"

    def _operation(self, term: Step) -> str:
        if term.primitive.name not in _PATTERNS:
            return format_term(self.model, term)
        return _PATTERNS[term.primitive.name].format(*map(self._part, term.operands))

    def _all(self, conditions: list[Term]) -> str:
        alone = len(conditions) == 1
        return " and ".join(
            self._condition(each) if alone or not alternatives_of(each) else f"[{self._condition(each)}]"
            for each in conditions
        )

    def _condition(self, term: Term) -> str:
        if comparison := as_comparison(term, self.model.columns):
            return self._comparison(comparison)
        if alternatives := alternatives_of(term):
            return ", or ".join(map(self._condition, alternatives))
        if both := operands_of(term, "and"):
            return self._all(list(both))
        if negated := operands_of(term, "not"):
            return f"it is not so that [{self._condition(negated[0])}]"
        return f"{self._part(term)} is above 0"

    def _comparison(self, comparison: Comparison) -> str:
        subject, relation, other = comparison
        if isinstance(other, Step | Feature | float):
            return f"{self._part(subject)} {_RELATIONS[relation]} {self._part(other)}"
        assert isinstance(subject, Feature)
        name = self.model.columns[subject.column].name
        if other is None:
            return f"{name} {relation}"
        listed = ", ".join(map(format_label, other[:_MOST_LISTED]))
        more = f" and {len(other) - _MOST_LISTED} more" if len(other) > _MOST_LISTED else ""
        return f"{name} {_RELATIONS[relation]} {listed}{more}"
