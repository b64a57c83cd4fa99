"""The formula for people. `Formula` writes plain text, and a subclass changes the notation to LaTeX."""

import ast
import inspect
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .names import Names
from .predictor import Predictor
from .primitives import LIMIT, Primitive
from .terms import Feature, Step, Term, features_of, steps_of, uses_of

DIGITS = 4
SHORT_DIGITS = 7  # a constant that needs no more than these prints exactly
MAX_NESTING = 6  # a reader cannot match more brackets, so a deeper part gets a name

COMPARISON, SUM, QUOTIENT, PRODUCT, POWER, ATOM = range(6)
_BINDING = {
    "gt": COMPARISON,
    "le": COMPARISON,
    "add": SUM,
    "sub": SUM,
    "div": QUOTIENT,
    "mul": PRODUCT,
    "pow": POWER,
}
_SELF_EXPLAINING = ("add", "sub", "mul", "min", "max", "abs", "tanh", "gt")


class Phrase(NamedTuple):
    """Printed mathematics, how tightly its outermost operator binds, and how deep its brackets go."""

    text: str
    binding: int = ATOM
    nesting: int = 0


def format_number(value: float, digits: int = DIGITS) -> str:
    """Round to `digits` significant digits, unless the value is short as it is."""
    if float(f"{value:.{SHORT_DIGITS}g}") != value:
        value = float(f"{value:.{digits}g}")
    return repr(float(value) + 0.0).removesuffix(".0").replace("e+", "e").replace("e-0", "e-")


def quoted(text: str, quote: str = '"') -> str:
    """Text on one line between quotes, with control characters spelled out."""
    escaped = "".join(c if c.isprintable() and c != "\\" else repr(c)[1:-1] for c in text)
    return quote + escaped.replace(quote, "\\" + quote) + quote


def _digits(size: float, detail: float) -> int:
    """Significant digits that keep a difference of `detail` visible in a number of `size`."""
    ratio = min(abs(size / detail), 1e13) if detail else 1e13
    return DIGITS + int(math.log10(max(ratio, 1.0)))


def _typical_values(terms: Sequence[Term]) -> dict[Term, float]:
    """Every part's value on a row of fill values, which shows where large numbers cancel."""
    values: dict[Term, float] = {term: term for term in uses_of(terms) if isinstance(term, float)}
    for feature in features_of(terms):
        base = feature.fill if feature.kind == "number" else 1.0
        values[feature] = min(max((base - feature.offset) / feature.scale, feature.low), feature.high)
    for each in steps_of(terms):
        values[each] = each.primitive(*(values[operand] for operand in each.operands))
    return values


class Formula:
    """Some of a model's terms in print. `definitions` holds the named steps, each after those it uses."""

    def __init__(self, model: Predictor, terms: Sequence[Term], repeated: Sequence[Term] = ()) -> None:
        self.model = model
        self.names = Names(column.name for column in model.columns)
        self.score_name = self.variable(self.names.fresh("score"))
        self.definitions: list[tuple[str, str]] = []
        self.typical = _typical_values(terms)
        self.phrases: dict[Term, Phrase] = {}
        self._primes: dict[Feature, int] = {}
        scalings: Counter[Any] = Counter()
        for feature in features_of([*model.terms, *terms]):
            if feature.is_scaled:
                scalings[feature[:3]] += 1
                self._primes[feature] = scalings[feature[:3]]
        uses = uses_of(terms)
        uses.update(repeated)
        for term in uses:
            if isinstance(term, Feature):
                self.phrases[term] = self._feature(term)
            elif isinstance(term, float):
                self.phrases[term] = self.constant(term)
        for each in steps_of(terms):
            phrase = self._step(each)
            if uses[each] > 1 or phrase.nesting >= MAX_NESTING:
                name = self.variable(self.names.numbered("s"))
                self.definitions.append((name, phrase.text))
                phrase = Phrase(name)
            self.phrases[each] = phrase

    # The notation

    def constant(self, value: float, digits: int = DIGITS) -> Phrase:
        return Phrase(format_number(value, digits), PRODUCT if value < 0 else ATOM)

    def variable(self, name: str) -> str:
        return name

    def column(self, name: str) -> str:
        return name if name.isidentifier() and name.isprintable() else quoted(name, "`")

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
        left = self.enclosed(left, binding + (binding in (COMPARISON, POWER)))
        if right.text.startswith("-") and binding != COMPARISON:
            # Only a bare negative number can follow an operator without being misread.
            tight = ATOM if symbol in "+-" or " " in right.text else COMPARISON
        else:
            tight = {"+": SUM, "*": PRODUCT, "/": POWER}.get(symbol, binding + 1)
        right = self.enclosed(right, tight)
        return Phrase(
            left.text + self.operator(symbol) + right.text, binding, max(left.nesting, right.nesting)
        )

    # The parts

    def enclosed(self, phrase: Phrase, binding: int) -> Phrase:
        """The phrase, in brackets unless it binds at least as tightly as `binding`."""
        if phrase.binding >= binding:
            return phrase
        return Phrase(self.bracket(phrase.text), ATOM, phrase.nesting + 1)

    def label(self, label: Any) -> str:
        return self.words(quoted(label) if isinstance(label, str) else str(label))

    def _base(self, feature: Feature) -> Phrase:
        column = self.model.columns[feature.column]
        name = self.column(column.name)
        if feature.kind == "in":
            category = self.label(column.categories[feature.categories[0]])
            return Phrase(name + self.operator("==") + category, COMPARISON)
        if feature.kind == "missing":
            return Phrase(name + self.words(" is missing"), COMPARISON)
        return Phrase(name)

    def _feature(self, feature: Feature) -> Phrase:
        if not feature.is_scaled:
            return self._base(feature)
        return Phrase(self.enclosed(self._base(feature), ATOM).text + "'" * self._primes[feature])

    def _step(self, each: Step) -> Phrase:
        name, symbol = each.primitive.name, each.primitive.symbol
        operands = [self.phrases[operand] for operand in each.operands]
        if name in ("add", "sub", "gt", "min", "max"):
            # What matters in a threshold or a shift is its distance from the values that it meets.
            first, second = (self.typical[operand] for operand in each.operands)
            gap = first + second if name == "add" else first - second
            for place, operand in enumerate(each.operands):
                if isinstance(operand, float):
                    operands[place] = self.constant(operand, _digits(operand, gap))
        if symbol and name in _BINDING:
            return self.infix(symbol, _BINDING[name], *operands)
        return self.call(name, operands)

    def scores(self) -> list[tuple[str, list[str]]]:
        """Each score's name and its summands: the weighted terms in order, then the bias."""
        model = self.model
        stem = self.score_name
        scores = []
        for label, weights, bias in zip(model.classes.tolist(), model.weights, model.biases, strict=False):
            used = [(float(w), term) for w, term in zip(weights, model.terms, strict=True) if w]
            summands = []
            for weight, term in used:
                digits = _digits(weight * self.typical[term], 10.0)
                factor = self.constant(abs(weight), digits)
                phrase = self.infix("*", PRODUCT, factor, self.phrases[term])
                summands.append(("- " if weight < 0 else "+ ") + phrase.text)
            if bias or not used:
                size = self.constant(abs(float(bias)), _digits(bias, 10.0))
                summands.append(("- " if bias < 0 else "+ ") + size.text)
            name = stem if len(model.biases) == 1 else f"{stem}[{self.label(label)}]"
            scores.append((name, summands))
        return scores

    def scalings(self) -> list[tuple[str, str]]:
        """Each scaled feature and what it stands for."""
        lines = []
        for feature in sorted(self._primes):
            phrase = self._base(feature)
            if feature.offset:
                offset = self.constant(feature.offset, _digits(feature.offset, feature.scale))
                phrase = self.infix("-", SUM, phrase, offset)
            if feature.scale != 1.0:
                phrase = self.infix("/", QUOTIENT, phrase, self.constant(feature.scale))
            text = phrase.text
            if feature.kind == "number" and (feature.low, feature.high) != (-LIMIT, LIMIT):
                low, high = self.constant(feature.low).text, self.constant(feature.high).text
                text += f"{self.words(', kept within ')}[{low}, {high}]"
            lines.append((self.phrases[feature].text, text))
        return lines

    def fills(self) -> list[str]:
        """What an empty cell counts as, for each number column in use."""
        numbers = sorted(f for f in features_of(self.model.terms) if f.kind == "number")
        fills = (
            f"{self._base(f).text} = {self.constant(f.fill, _digits(f.fill, f.scale * 10)).text}"
            for f in numbers
        )
        return list(dict.fromkeys(fills))

    def protections(self) -> list[str]:
        """The definition of each built-in in use that is not quite what its name or symbol says."""
        primitives = dict.fromkeys(each.primitive for each in self.model.steps)
        return [_definition(p) for p in primitives if p.is_builtin and p.name not in _SELF_EXPLAINING]


def _definition(primitive: Primitive) -> str:
    function: Any = ast.parse(inspect.getsource(primitive.function)).body[0]
    names = [argument.arg for argument in function.args.args]
    head = (
        f" {primitive.symbol} ".join(names) if primitive.symbol else f"{primitive.name}({', '.join(names)})"
    )
    meaning = ast.unparse(function.body[-1].value).replace("math.", "")
    return f"{head} means " + re.sub(
        r"\b\d[\d.e+-]*", lambda number: format_number(float(number[0])), meaning
    )


def repeated_terms(model: Predictor) -> list[Term]:
    """The terms that more than one score uses."""
    counts = np.count_nonzero(model.weights, axis=0)
    return [term for term, count in zip(model.terms, counts, strict=True) if count > 1]


def format_term(model: Predictor, term: Term) -> str:
    """One term on one line, followed by any steps that it names."""
    formula = Formula(model, [term])
    text, definitions = formula.phrases[term].text, formula.definitions
    if definitions and definitions[-1][0] == text:
        text = definitions.pop()[1]
    where = "; ".join(f"{name} = {meaning}" for name, meaning in definitions)
    return f"{text} where {where}" if where else text


def format_feature(model: Predictor, feature: Feature) -> str:
    """A feature as the formula shows it. A prime marks a scaled one."""
    return format_term(model, feature)


def format_model(model: Predictor) -> str:
    """The scores, their named steps, the rule that gives a label, and a legend."""
    formula = Formula(model, model.terms, repeated_terms(model))
    blocks = []
    for name, (first, *rest) in formula.scores():
        first = first.removeprefix("+ ").replace("- ", "-", first.startswith("-"))
        if len(model.biases) == 1:
            blocks.append([f"{name} = {first}", *(" " * (len(name) + 1) + line for line in rest)])
        else:
            blocks.append([f"{name} =", f"    {first}", *(f"  {line}" for line in rest)])
    if formula.definitions:
        blocks.append(["where", *(f"  {name} = {text}" for name, text in formula.definitions)])

    score = formula.score_name
    if len(model.biases) == 1 and len(model.classes) == 2:
        no, yes = map(formula.label, model.classes.tolist())
        rule = [f"Predict {yes} if {score} > 0, else {no}.", f"P({yes}) = 1 / (1 + exp(-{score}))"]
    else:
        rule = [
            "Predict the class with the highest score.",
            f"P(class) is proportional to exp({score}[class]).",
        ]
    blocks.append(rule)

    legend = [f"{name} = {text}" for name, text in formula.scalings()] + formula.protections()
    if fills := formula.fills():
        legend += _wrapped("Missing cells count as", fills)
    return "\n\n".join("\n".join(block) for block in [*blocks, legend] if block)


def _wrapped(opening: str, items: Sequence[str], width: int = 80) -> list[str]:
    """A list in a sentence, broken only between items."""
    lines = [opening]
    for item in [*(f"{item}," for item in items[:-1]), items[-1]]:
        if len(lines[-1]) + len(item) >= width:
            lines.append(" ")
        lines[-1] += f" {item}"
    return lines
