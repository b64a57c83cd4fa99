"""Terms and scores in print. `Printer` writes rounded plain text, and subclasses change the notation."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .conditions import Comparison, alternatives_of, as_comparison, is_condition, is_plain_indicator
from .names import Names
from .predictor import Predictor
from .primitives import LIMIT
from .spelling import DIGITS, format_label, format_name, format_number
from .terms import Feature, Step, Term, features_of, steps_of, uses_of

MAX_NESTING = 6  # a reader cannot match more brackets, so a deeper part gets a name
MAX_MULTIPLIED_POWER = 16  # up to here, x^n is read as repeated multiplication, which suits a negative x too
# In nodes. A longer step gets a name if it is used twice, if several scores use it, and in any case.
_LONGEST_SHARED, _LONGEST_REPEATED, _LONGEST_STEP = 7, 17, 200

OR, AND, NOT, COMPARISON, SUM, QUOTIENT, PRODUCT, POWER, ATOM = range(9)
_BINDING = {"add": SUM, "sub": SUM, "div": QUOTIENT, "mul": PRODUCT, "pow": POWER}


class Phrase(NamedTuple):
    """Printed mathematics, how tightly its outermost operator binds, and how deep its brackets go."""

    text: str
    binding: int = ATOM
    nesting: int = 0


def digits_for(size: float, detail: float) -> int:
    """Significant digits that keep a difference of `detail` visible in a number of `size`."""
    ratio = min(abs(size / detail), 1e13) if detail else 1e13
    return DIGITS + int(math.log10(max(ratio, 1.0)))


def base_of(feature: Feature) -> Feature:
    """The feature without its fill value, scaling and limits."""
    return Feature(feature.column, feature.kind, feature.categories)


def _values_at(terms: Sequence[Term], bases: dict[Feature, float]) -> dict[Term, float]:
    values: dict[Term, float] = {term: term for term in uses_of(terms) if isinstance(term, float)}
    values |= {feature: feature.scaled(base) for feature, base in bases.items()}
    for each in steps_of(terms):
        values[each] = each.primitive(*(values[operand] for operand in each.operands))
    return values


class Printer:
    """A model's terms in print, or only the given ones.

    phrases: each term and part as it stands in a formula.
    definitions: the names and meanings of the steps that are printed apart, each after those it uses.
    primes: how many primes mark each feature that is not simply its column.
    """

    def __init__(self, model: Predictor, terms: Sequence[Term] | None = None) -> None:
        self.model = model
        self.terms = model.terms if terms is None else terms
        self.names = Names(column.name for column in model.columns)
        self.score_name = self.variable(self.names.fresh("score"))
        self.definitions: list[tuple[str, str]] = []
        self.primes = _primes(features_of([*model.terms, *self.terms]))
        # Values on a row of fill values show where large numbers cancel.
        features = features_of(self.terms)
        self._typical = _values_at(self.terms, {f: 1.0 if f.is_indicator else f.fill for f in features})
        self.phrases: dict[Term, Phrase] = {feature: self._feature(feature) for feature in features}
        self.phrases |= {term: self.constant(term) for term in self._typical if isinstance(term, float)}
        self._meanings: dict[Term, Phrase] = {}
        self._print_steps()

    # The notation

    def constant(self, value: float, digits: int = DIGITS) -> Phrase:
        return Phrase(format_number(value, digits), PRODUCT if value < 0 else ATOM)

    def variable(self, name: str) -> str:
        return name

    def column(self, name: str) -> str:
        return format_name(name)

    def words(self, text: str) -> str:
        return text

    def bracket(self, text: str) -> str:
        return f"({text})"

    def operator(self, symbol: str) -> str:
        return symbol if symbol == "^" else f" {symbol} "

    def call(self, name: str, operands: Sequence[Phrase]) -> Phrase:
        text = self.words(name) + self.bracket(", ".join(operand.text for operand in operands))
        return Phrase(text, ATOM, 1 + max(operand.nesting for operand in operands))

    def infix(self, symbol: str, binding: int, left: Phrase, right: Phrase) -> Phrase:
        if binding == SUM and right.text.startswith("-") and right.binding >= PRODUCT:
            symbol, right = "-" if symbol == "+" else "+", right._replace(text=right.text[1:])
        if binding <= AND:  # a reader need not know that "and" binds more tightly than "or"
            left, right = (
                each if each.binding == binding else self.enclosed(each, NOT) for each in (left, right)
            )
        else:
            left = self.enclosed(left, binding + (binding in (COMPARISON, POWER)))
            right = self.enclosed(right, self.binding_after(symbol, binding, right))
        return Phrase(
            left.text + self.operator(symbol) + right.text, binding, max(left.nesting, right.nesting)
        )

    def binding_after(self, symbol: str, binding: int, right: Phrase) -> int:
        """How tightly an operator's right side must bind to go without brackets."""
        if right.text.startswith("-") and binding != COMPARISON:
            # Only a bare negative number can follow an operator without being misread.
            return ATOM if symbol in "+-" or " " in right.text else COMPARISON
        return {"+": SUM, "*": PRODUCT, "/": POWER}.get(symbol, binding + 1)

    def is_ordinary_power(self, base: Term) -> bool:
        """Whether the protected `pow` of this base may print like repeated multiplication."""
        return isinstance(base, Feature) and base.low > 0

    # The parts

    def enclosed(self, phrase: Phrase, binding: int) -> Phrase:
        """The phrase, in brackets unless it binds at least as tightly as `binding`."""
        if phrase.binding >= binding:
            return phrase
        return Phrase(self.bracket(phrase.text), ATOM, phrase.nesting + 1)

    def label(self, label: Any) -> str:
        return self.words(format_label(label))

    def meaning(self, term: Term) -> Phrase:
        """The term written out, even if it has a name."""
        return self._meanings.get(term) or self.phrases[term]

    def base(self, feature: Feature) -> Phrase:
        if comparison := as_comparison(base_of(feature), self.model.columns):
            return self._comparison(comparison)
        name = Phrase(self.column(self.model.columns[feature.column].name))
        return self.call("rank", [name]) if feature.kind == "rank" else name

    def scaling(self, feature: Feature) -> Phrase:
        """What a feature with a prime stands for, apart from its limits."""
        phrase = self.base(feature)
        if feature.offset:
            offset = self.constant(feature.offset, digits_for(feature.offset, feature.scale))
            phrase = self.infix("-", SUM, phrase, offset)
        if feature.scale != 1.0:
            phrase = self.infix("/", QUOTIENT, phrase, self.constant(feature.scale))
        return phrase

    def scores(self) -> list[tuple[str, list[str]]]:
        """Each score's name and its summands: the weighted terms in order, then the bias."""
        model, detail, scores = self.model, 10 * self._score_scale(), []
        idle = np.count_nonzero(model.weights, axis=0) == 0
        for number, (weights, bias) in enumerate(zip(model.weights, model.biases.tolist(), strict=True)):
            summands = []
            for weight, term, is_idle in zip(weights.tolist(), model.terms, idle, strict=True):
                if weight or is_idle:
                    factor = self.constant(abs(weight), digits_for(weight * self._typical[term], detail))
                    phrase = self.phrases[term]
                    # A weight of 1 goes without saying, unless the term starts with what looks like a weight.
                    if abs(weight) == 1 and phrase.text[0] not in "-0123456789":
                        text = self.enclosed(phrase, QUOTIENT).text
                    else:
                        phrase = self.enclosed(phrase, ATOM if phrase.text.startswith("-") else PRODUCT)
                        text = factor.text + self.operator("*") + phrase.text
                    summands.append(f"{'-+'[weight >= 0]} {text}")
            if bias or not summands:
                summands.append(
                    f"{'-+'[bias >= 0]} {self.constant(abs(bias), digits_for(bias, detail)).text}"
                )
            owner = f"[{self.label(model.plain_classes[number])}]" if len(model.biases) > 1 else ""
            scores.append((self.score_name + owner, summands))
        return scores

    def _score_scale(self) -> float:
        """About how far the score varies. A logarithm has a natural scale, and a plain number has none."""
        model = self.model
        if model.loss.link != "identity":
            return 1.0
        shifted = {}
        for each in features_of(model.terms):
            edges = model.profiles[each.column].edges if each.column in model.profiles else ()
            shifted[each] = 0.0 if each.is_indicator else edges[len(edges) // 5] if edges else each.fill + 1
        typical, other = (
            np.array([values[term] for term in model.terms])
            for values in (self._typical, _values_at(model.terms, shifted))
        )
        weights = model.weights[0]
        return float(np.abs(weights * (other - typical)).sum() or abs(weights @ typical + model.biases[0]))

    def _print_steps(self) -> None:
        steps, uses, parts = steps_of(self.terms), Counter(self.terms), {}
        for each in reversed(steps):
            if each in uses:  # or else it is hidden inside a condition such as a != b
                parts[each] = self._parts(each)
                uses.update(parts[each])
        counts = np.count_nonzero(self.model.weights, axis=0) if self.terms is self.model.terms else ()
        repeated = {term for term, count in zip(self.terms, counts, strict=False) if count > 1}
        lengths: dict[Term, int] = {}
        for each in reversed(parts):
            phrase, length = self._step(each), 1 + sum(lengths.get(part, 1) for part in parts[each])
            longest = _LONGEST_REPEATED if each in repeated else _LONGEST_STEP
            if length > (_LONGEST_SHARED if uses[each] > 1 else longest) or phrase.nesting >= MAX_NESTING:
                name = self.variable(self.names.numbered("s"))
                self.definitions.append((name, phrase.text))
                self._meanings[each], phrase, length = phrase, Phrase(name), 1
            self.phrases[each], lengths[each] = phrase, length

    def _parts(self, each: Step) -> Sequence[Term]:
        if comparison := as_comparison(each, self.model.columns):
            subject, _, other = comparison
            return [subject, other] if isinstance(other, Step | Feature | float) else [subject]
        return alternatives_of(each) or each.operands

    def _feature(self, feature: Feature) -> Phrase:
        if feature not in self.primes:
            return self.base(feature)
        return Phrase(self.enclosed(self.base(feature), ATOM).text + "'" * self.primes[feature])

    def _beside(self, term: Term, gap: float) -> Phrase:
        """What matters in a threshold or a shift is its distance from the values that it meets."""
        return self.constant(term, digits_for(term, gap)) if isinstance(term, float) else self.phrases[term]

    def _comparison(self, comparison: Comparison) -> Phrase:
        subject, relation, other = comparison
        if isinstance(other, Step | Feature | float):
            gap = self._typical[subject] - self._typical[other]
            return self.infix(relation, COMPARISON, self.phrases[subject], self._beside(other, gap))
        assert isinstance(subject, Feature)
        name = self.column(self.model.columns[subject.column].name)
        if other is None:
            return Phrase(name + self.words(f" {relation}"), COMPARISON)
        members = ", ".join(map(format_label, other))
        members = f"{{{members}}}" if relation.endswith("in") else members
        return Phrase(name + self.operator(relation) + self.words(members), COMPARISON)

    def _step(self, each: Step) -> Phrase:
        if comparison := as_comparison(each, self.model.columns):
            return self._comparison(comparison)
        if alternatives := alternatives_of(each):
            return self.infix("or", OR, *(self.phrases[alternative] for alternative in alternatives))
        name, first, last = each.primitive.name, each.operands[0], each.operands[-1]
        operands = [self.phrases[operand] for operand in each.operands]
        if name in ("add", "sub", "min", "max"):
            gap = self._typical[first] + (1 if name == "add" else -1) * self._typical[last]
            operands = [self._beside(operand, gap) for operand in each.operands]
        if name == "and":
            return self.infix("and", AND, *operands)
        if name == "not":
            operand = self.enclosed(operands[0], ATOM)
            return Phrase(self.words("not ") + operand.text, NOT, operand.nesting)
        if name == "square":
            return self.infix("^", POWER, operands[0], self.constant(2.0))
        if name == "pow" and is_multiplied_power(last) and not self.is_ordinary_power(first):
            return self.call(name, operands)
        if name in _BINDING and each.primitive.symbol:
            return self.infix(each.primitive.symbol, _BINDING[name], *operands)
        return self.call(name, operands)


def is_multiplied_power(exponent: Term) -> bool:
    return isinstance(exponent, float) and exponent.is_integer() and abs(exponent) <= MAX_MULTIPLIED_POWER


def _primes(features: Sequence[Feature]) -> dict[Feature, int]:
    """A column's name stands for its least limited unscaled feature. Each other gets one prime more."""
    primes, named = {}, set()
    counts: Counter[Feature] = Counter()
    for feature in sorted(
        features, key=lambda each: 0 if each.is_scaled else (each.low > -LIMIT) + (each.high < LIMIT)
    ):
        base = base_of(feature)
        if not (feature.is_indicator or feature.is_scaled or base in named):
            named.add(base)
        elif not is_plain_indicator(feature):
            counts[base] += 1
            primes[feature] = counts[base]
    return primes


def format_term(model: Predictor, term: Term) -> str:
    """One term on one line, followed by any steps that it names."""
    printer = Printer(model, [term])
    inner = [each for each in printer.definitions if each[0] != printer.phrases[term].text]
    where = "; ".join(f"{name} = {meaning}" for name, meaning in inner)
    return printer.meaning(term).text + (f" where {where}" if where else "")


def term_names(model: Predictor) -> list[str]:
    """Each term as the model prints it. Terms that rounding makes look alike are numbered."""
    printer, names = Printer(model), []
    counts: Counter[str] = Counter()
    for term in model.terms:
        name = printer.meaning(term).text
        name = f"({name})" if is_condition(term) and printer.meaning(term) is printer.phrases[term] else name
        counts[name] += 1
        names.append(name if counts[name] == 1 else f"{name} #{counts[name]}")
    return names
