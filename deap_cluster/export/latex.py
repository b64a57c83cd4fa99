"""The printed formula, typeset. It needs only amsmath, and also renders in MathJax and KaTeX."""

import re
from collections.abc import Sequence

from ..model.predictor import Predictor
from ..model.text import ATOM, DIGITS, POWER, PRODUCT, Formula, Phrase, format_number, quoted, repeated_terms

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
_FILLS_A_LINE = 4


class _Typeset(Formula):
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
        return {"*": r" \cdot ", "==": " = "}.get(symbol, f" {symbol} ")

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
    formula = _Typeset(model, model.terms, repeated_terms(model))
    rows = []
    for name, (first, *rest) in formula.scores():
        rows += [f"{name} &= {first.removeprefix('+ ')}", *(rf"&\quad {{}}{line}" for line in rest)]
    rows += [f"{name} &= {text}" for name, text in formula.definitions]
    score = formula.score_name
    if len(model.classes) == 2:
        rows.append(rf"P({formula.label(model.classes.tolist()[1])}) &= \frac{{1}}{{1 + e^{{-{score}}}}}")
    else:
        rows.append(rf"P(k) &= \frac{{e^{{{score}[k]}}}}{{\sum_j e^{{{score}[j]}}}}")
    rows += [f"{name} &= {text}" for name, text in formula.scalings()]
    rows += [f"&{formula.words(line)}" for line in formula.protections()]
    fills = formula.fills()
    for start in range(0, len(fills), _FILLS_A_LINE):
        opening = r"\quad " if start else formula.words("Missing cells count as ")
        rows.append(f"&{opening}" + r",\ ".join(fills[start : start + _FILLS_A_LINE]))
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
