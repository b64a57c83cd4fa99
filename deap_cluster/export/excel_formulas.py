"""One row of a workbook: the inputs, the results, each term's contribution, and the steps that lead there."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from ..model.names import Names
from ..model.predictor import Predictor
from ..model.runner import Runner
from ..model.text import term_names
from .graph import Node, variable
from .inputs import USUAL_BLANKS
from .program import linked, result_names, score_nodes, term_nodes
from .writer import Language, write

ROW = "\0"  # stands for the row number in a formula
MAX_HEADING = 1000
_PLAIN_TEXT = re.compile(r"(?!.*_x)[\w ?#/.+<>=&%-]{0,40}")  # needs no escape; _x starts one in the file
_MAX_INLINE = 8  # members of a set

_WORD = "LOWER(TRIM({0}))"
_NUMBER = 'IF(ISNA({0}), "", IF(OR(EXACT(' + _WORD + ', {{"' + '","'.join(USUAL_BLANKS) + '"}})), "", @))'
_MATCHES = "SUMPRODUCT(--EXACT({0}, @))"  # = would ignore case, and MATCH take * and ? for wildcards
_TEMPLATES = {
    **{name: f"{name.upper()}({{0}})" for name in ("abs", "exp", "sqrt", "tanh", "sin", "cos", "lower")},
    "log": "LN({0})",
    "arctan": "ATAN({0})",
    "floor": "INT({0})",
    "power": "POWER({0}, {1})",
    "minimum": "MIN({0}, {1})",
    "maximum": "MAX({0}, {1})",
    "clip": "MIN(MAX({0}, {1}), {2})",
    "where": "IF({0}, {1}, {2})",
    "flag": "IF({0}, 1, 0)",
    "logical_and": "AND({0}, {1})",
    "logical_or": "OR({0}, {1})",
    "logical_not": "NOT({0})",
    **dict.fromkeys(("number", "seconds"), _NUMBER.replace("@", "{0} + 0")),
    "yes_or_no": _NUMBER.replace("@", f'IF({_WORD} = "true", 1, IF({_WORD} = "false", 0, {{0}} + 0))'),
    "held": 'IF({0} = "", {1}, MIN(MAX({0}, {2}), {3}))',
    "is_missing": '{0} = ""',
    "text": "IF(ISNA({0}), {1}, IF(ISBLANK({0}), {1}, "
    'IF(ISLOGICAL({0}), IF({0}, "True", "False"), {0} & "")))',
    "untrimmed": "{0}",
    # TRIM also closes up double spaces inside, so text that has them is left as it is.
    "trim": 'IF(ISNUMBER(FIND(TRIM({0}), {0})), TRIM({0}), IF(TRIM({0}) = "", "", {0}))',
    "replace": "SUBSTITUTE({0}, {1}, {2})",
    # A number cell turns into text with the local decimal mark, which MID takes from 1/2.
    "decimal": 'IF({0} = "", {1}, '
    'IFERROR(_xlfn.NUMBERVALUE(SUBSTITUTE({0}, MID(1/2, 2, 1), "."), "."), {1}))',
    "member": _MATCHES.replace("@", "{1}") + " > 0",
    "not_member": _MATCHES.replace("@", "{1}") + " = 0",
    "lookup": f"IF({_MATCHES} > 0, SUMPRODUCT(EXACT({{0}}, @) * INDEX({{1}}, 0, 2)), {{2}})".replace(
        "@", "INDEX({1}, 0, 1)"
    ),
}


def _at(place: int) -> str:
    return xl_col_to_name(place) + ROW


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0").upper()


def _text(key: str | float) -> str:
    """In a list, LibreOffice's EXACT matches no number."""
    return key if isinstance(key, str) else _number(key)


class Layout:
    """The sheet `Model` from left to right, and the sheet `Names` from top to bottom.

    headings: every column's. `results`, `contributions` and `steps` are the positions at which those start.
    formulas: one for each column from `results` on.
    listed: the rows of `Names`, which hold the lists that formulas cite and the text that needs quoting.
    """

    def __init__(self, model: Predictor) -> None:
        self.model = model
        self.listed: list[tuple[Any, ...]] = []
        self.headings = [model.columns[place].name for place in model.used_columns]
        self._inputs = {name: _at(place) for place, name in enumerate(self.headings)}
        self._names = Names(self.headings)
        self.results = len(self.headings)
        self.headings += result_names(model, self._names)
        self.contributions = len(self.headings)
        printed_terms = [name[:MAX_HEADING] for name in term_names(model)]
        self.headings += map(
            self._names.fresh, ["baseline", *(f"contribution of {t}" for t in printed_terms)]
        )
        self.steps = len(self.headings)
        self.headings += (self._names.fresh(f"value of {term}") for term in printed_terms)

        terms = [variable("term", node) for node in term_nodes(model)]
        scores = score_nodes(model, terms)
        predicted = linked(model, scores).values
        self._places = {node: place for place, node in enumerate(terms, self.steps)}
        self._places |= {node: place for place, node in enumerate(scores, self.contributions - len(scores))}
        language = Language(_TEMPLATES, self._leaf, self._column_for, 1000)
        steps, printed = write([*terms, *scores, *predicted], language)
        self.formulas = [
            *self._label(),
            *(printed[node].text for node in predicted),
            *(steps[printed[node].text].text for node in scores),
            *self._contributions([printed[term].text for term in terms]),
            *(steps[_at(place)].text for place in range(self.steps, len(self.headings))),
        ]

    def range_of(self, rows: Sequence[Any]) -> str:
        """Add values, or tuples of them, to the sheet `Names`, and return where they are."""
        first = len(self.listed) + 1
        self.listed += [row if isinstance(row, tuple) else (row,) for row in rows]
        return f"Names!$A${first}:${xl_col_to_name(len(self.listed[-1]) - 1)}${len(self.listed)}"

    def _column_for(self, node: Node) -> str:
        if node in self._places:
            return _at(self._places[node])
        name = f"{node.value} as used" if node.value in self._inputs else node.value
        self.headings.append(self._names.fresh(name) if name else self._names.numbered("step"))
        return _at(len(self.headings) - 1)

    def _leaf(self, node: Node) -> str:
        value = node.value
        if node.operation == "cell":
            return self._inputs[value.name]
        if node.is_constant:
            return _number(value)
        if isinstance(value, dict):
            return self.range_of([(_text(key), each) for key, each in value.items()])
        members = list(map(_text, value)) if isinstance(value, tuple) else [value]
        if len(members) > _MAX_INLINE or not all(map(_PLAIN_TEXT.fullmatch, members)):
            return self.range_of(members)
        spelt = ",".join(f'"{each}"' for each in members)
        return spelt if len(members) == 1 else f"{{{spelt}}}"

    def _winner(self) -> str:
        """The position of the predicted class, from 1."""
        first, last = _at(self.contributions - len(self.model.biases)), _at(self.contributions - 1)
        if first == last:
            return "IF({} {} {!r}, 2, 1)".format(last, *self.model.cutoff)
        # Only MATCH compares exactly: = and > take numbers that agree to 15 digits as equal.
        return f"MATCH(MAX({first}:{last}), {first}:{last}, 0)"

    def _label(self) -> list[str]:
        labels = self.model.plain_classes
        return [f"INDEX({self.range_of(labels)}, {self._winner()})"] if labels else []

    def _contributions(self, terms: Sequence[str]) -> list[str]:
        """The typical row's score, and what each term adds to it. Of several scores, the winner's."""
        model = self.model
        typical = Runner(model.terms, model.used_columns).values(model.typical_cells[None])[:, 0]

        def of_winner(by_score: np.ndarray) -> str:
            if len(by_score) == 1:
                return _number(by_score[0])
            return f"INDEX({self.range_of(by_score.tolist())}, {self._winner()})"

        return [
            of_winner(model.biases + model.weights @ typical),
            *(
                f"{of_winner(weights)} * ({term} {'+' if value < 0 else '-'} {_number(abs(value))})"
                for weights, term, value in zip(model.weights.T, terms, typical, strict=True)
            ),
        ]
