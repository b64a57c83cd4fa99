"""The printed formula, typeset. It needs only amsmath, and also renders in MathJax and KaTeX."""

import re
from collections.abc import Sequence

from ..model.predictor import Predictor
from ..model.spelling import DIGITS, format_number, quoted
from ..model.summary import legend, rule, scalings
from ..model.text import ATOM, POWER, PRODUCT, Phrase, Printer

# Set in math mode, because notebooks do not read escapes inside \text.
_SPECIALS = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\backslash ",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
}
_SPECIAL = re.compile(f"([{re.escape(''.join(_SPECIALS))}])")
_OPERATORS = {"*": r"\cdot", "==": "=", "!=": r"\neq", "<=": r"\leq", ">=": r"\geq", "in": r"\in"}
_OPERATORS |= {"not in": r"\notin", "and": r"\text{ and }", "or": r"\text{ or }"}


class _Typeset(Printer):
    def constant(self, value: float, digits: int = DIGITS) -> Phrase:
        mantissa, _, exponent = format_number(value, digits).partition("e")
        if exponent:
            return Phrase(rf"{mantissa}{{\times}}10^{{{exponent}}}", PRODUCT)
        return super().constant(value, digits)

    def variable(self, name: str) -> str:
        return f"s_{{{name[1:]}}}" if name[1:].isdigit() else self.words(name)

    def column(self, name: str) -> str:
        return self.words(name if re.fullmatch(r"[^\W\d][\w ]*", name) else quoted(name, "`"))

    def words(self, text: str) -> str:
        return "".join(_SPECIALS.get(part, rf"\text{{{part}}}") for part in _SPECIAL.split(text) if part)

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)"

    def operator(self, symbol: str) -> str:
        return f" {_OPERATORS.get(symbol, symbol)} "

    def call(self, name: str, operands: Sequence[Phrase]) -> Phrase:
        if name == "abs":
            return Phrase(rf"\left|{operands[0].text}\right|", ATOM, operands[0].nesting + 1)
        return super().call(name, operands)

    def infix(self, symbol: str, binding: int, left: Phrase, right: Phrase) -> Phrase:
        nesting = max(left.nesting, right.nesting + 1)
        if symbol == "/":
            return Phrase(rf"\frac{{{left.text}}}{{{right.text}}}", POWER, max(nesting, left.nesting + 1))
        if symbol == "^":
            return Phrase(f"{{{self.enclosed(left, ATOM).text}}}^{{{right.text}}}", POWER, nesting)
        return super().infix(symbol, binding, left, right)


def to_latex(model: Predictor) -> str:
    """An `aligned` block for math mode."""
    printer = _Typeset(model)
    rows = []
    for name, (first, *rest) in printer.scores():
        rows += [f"{name} &= {first.removeprefix('+ ')}", *(rf"&\quad {{}}{line}" for line in rest)]
    rows += [f"{name} &= {text}" for name, text in printer.definitions]
    score = printer.score_name
    if model.classes is None:
        rows += [f"&{printer.words(line)}" for line in rule(model)]
    elif len(model.classes) == 2:
        rows.append(rf"P({printer.label(model.plain_classes[1])}) &= \frac{{1}}{{1 + e^{{-{score}}}}}")
    else:
        rows.append(rf"P(k) &= \frac{{e^{{{score}[k]}}}}{{\sum_j e^{{{score}[j]}}}}")
    rows += [f"{name} &= {text}" for name, text in scalings(printer)]
    rows += [f"&{printer.words(line)}" for line in legend(model)]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
