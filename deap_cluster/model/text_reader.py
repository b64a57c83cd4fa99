"""Reads the text that `to_text` writes, also after a person has edited it."""

from collections.abc import Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ..data.column import Column
from .conditions import operands_of
from .declarations import one_of, read_column, read_limits, read_profile
from .effects import directions_of
from .predictor import LASTING_INFO, Predictor, checked_threshold
from .primitives import Primitive
from .profiles import Profile
from .spelling import format_label, format_name
from .statements import Statements
from .storage import VERSION
from .syntax import TermReader
from .terms import Feature, Term
from .tokens import END, NUMBER, PRIMES
from .validity import MAX_WEIGHT, check_feature, check_labels, check_monotonic, loss_named, require

MAX_WEIGHTS = 2_000_000  # scores times terms

_Model = TypeVar("_Model", bound=Predictor)


def from_text(kind: type[_Model], text: str, primitives: Mapping[str, Primitive]) -> _Model:
    return _Reader(text, primitives).model(kind)


class _DeclaredTerms(TermReader):
    def feature(self, base: Feature) -> Feature:
        if base not in self.features:
            name = format_name(self.columns[base.column].name)
            raise ValueError(
                f"say what a missing {name} counts as: add ', missing as VALUE' to the line 'column {name}'"
            )
        return self.features[base]


class _Reader(Statements):
    """Reads each kind of statement in its turn, so that the formula may come before the names it uses."""

    def __init__(self, text: str, primitives: Mapping[str, Primitive]) -> None:
        super().__init__(text)
        self.primitives = primitives

    def model(self, kind: type[_Model]) -> _Model:
        self.read_each("format", self._format)
        self.labels = self.read_one("classes", self._classes)
        classes = None if self.labels is None else _label_array(self.labels)
        self.loss = self.read_one("loss", lambda: self._loss(classes))
        require(self.loss or self.labels, "it needs a classes line, or for a regression a loss line")
        self.loss = self.loss or loss_named("log", None, classes)

        self.columns: dict[str, Column] = {}
        self.features: dict[Feature, Feature] = {}
        self.read_each("column", self._column)
        columns = list(self.columns.values())
        self.terms = _DeclaredTerms(columns, self.primitives, self.features)
        self.bare = TermReader(columns, {}, {})
        self.read_each("scaling", self._scaling)
        self.read_each("step", self._step)
        terms, weights, biases = self._formula()
        model = kind(
            columns,
            classes,
            terms,
            weights,
            biases,
            dict(self.read_each("note", lambda: (one_of(self.tokens, LASTING_INFO), self.tokens.number()))),
            loss=self.loss,
            threshold=self.read_one("threshold", lambda: checked_threshold(self.tokens.number(), classes)),
            target=self.read_one("target", lambda: self.tokens.name()),
            weight_column=self.read_one("weight", lambda: self.tokens.name()),
            profiles=dict(self.read_each("profile", self._profile)),
            training_rows=int(self.read_one("rows", lambda: self.tokens.number()) or 0),
            keep_unweighted=True,
        )
        self.read_each("increasing", lambda: self._direction(model, 1))
        self.read_each("decreasing", lambda: self._direction(model, -1))
        return model

    def _format(self) -> None:
        version = self.tokens.number()
        require(version <= VERSION, f"it has format {version:g}; upgrade deap-cluster to read it")
        require(version == VERSION, f"there is no text format {version:g}")

    def _classes(self) -> list[Any]:
        labels = [self.tokens.label()]
        while self.tokens.accept(","):
            labels.append(self.tokens.label())
        check_labels(labels)
        return labels

    def _loss(self, classes: Any) -> Any:
        name = self.tokens.name()
        return loss_named(name, None if self.tokens.kind == END else self.tokens.number(), classes)

    def _column(self) -> None:
        name, place = self.tokens.name(), len(self.columns)
        require(name not in self.columns, f"there is a second column {name[:60]!r}")
        self.tokens.expect(":")
        column, fields = read_column(self.tokens, name)
        self.columns[name] = column
        if fields:
            feature = Feature(0, "rank" if column.ordered else "number", **fields)  # type: ignore[arg-type]
            check_feature(feature, [column], "'missing as' or 'kept within'")
            require("fill" in fields, "add ', missing as VALUE' to say what a missing cell counts as")
            self.features[Feature(place, feature.kind)] = feature._replace(column=place)

    def _place(self) -> int:
        name = self.tokens.name()
        self.terms.tokens = self.tokens
        return self.terms.place_of(name)

    def _scaling(self) -> None:
        tokens = self.bare.tokens = self.tokens
        base = self.bare.atom()
        if not isinstance(base, Feature) or tokens.kind != PRIMES:
            raise ValueError("a prime (') must follow a number column, a rank or a single condition")
        key = base, len(tokens.take())
        require(key not in self.terms.primed, "this scaled column is defined twice")
        tokens.expect("=")
        meaning = self.bare.term()
        shifted, scale = operands_of(meaning, "div") or (meaning, 1.0)
        cell, offset = operands_of(shifted, "sub") or operands_of(shifted, "add") or (shifted, 0.0)
        if not (cell == base and isinstance(offset, float) and isinstance(scale, float)):
            raise ValueError("a scaled column must have the form x' = (x - offset) / scale")
        fields = read_limits(tokens, self.terms.columns[base.column])
        if "fill" not in fields and not base.is_indicator:
            fields["fill"] = self.terms.feature(base).fill
        offset = -offset if operands_of(shifted, "add") else offset
        self.terms.primed[key] = base._replace(offset=offset, scale=scale, **fields)  # type: ignore[arg-type]
        check_feature(self.terms.primed[key], self.terms.columns, "this scaled column")

    def _step(self) -> None:
        name, self.terms.tokens = self.tokens.name(), self.tokens
        require(name not in self.columns and name not in self.terms.steps, f"the name {name[:60]!r} is taken")
        self.tokens.expect("=")
        self.terms.steps[name] = self.terms.term()

    def _formula(self) -> tuple[list[Term], np.ndarray, list[float]]:
        self.scores: dict[int, dict[Term, float]] = {}  # each term's weight; the term 1.0 has the bias
        self.sources: dict[Term, int] = {}
        self.read_each("score", self._score_line)
        for score in range(self.loss.n_scores):
            owner = f"[{format_label(self.labels[score])}]" if self.loss.n_scores > 1 else ""
            require(score in self.scores, f"it lacks the line 'score{owner} ='")
        scores = [self.scores[score] for score in range(self.loss.n_scores)]
        biases = [score.pop(1.0, 0.0) for score in scores]
        places = {term: place for place, term in enumerate(_in_one_order(scores))}
        require(
            len(scores) * len(places) <= MAX_WEIGHTS, f"classes times terms may be at most {MAX_WEIGHTS:,}"
        )
        weights = np.zeros((len(scores), len(places)))
        for row, own in zip(weights, scores, strict=True):
            row[[places[term] for term in own]] = list(own.values())
        return list(places), weights, biases

    def _score_line(self) -> None:
        tokens = self.terms.tokens = self.tokens
        if self.opens_score:
            self._open_score()
        require(self.scores, "this term comes before the line 'score ='")
        score, is_first = next(reversed(self.scores.values())), True
        while tokens.word in ("+", "-") or (is_first and tokens.kind != END):
            weight, is_first = 1.0, False
            while tokens.word in ("+", "-"):
                weight *= -1.0 if tokens.take() == "-" else 1.0
            if tokens.kind == NUMBER and tokens.following not in ("/", "^"):
                weight *= tokens.number()
                term = self.terms.product() if tokens.accept("*") else 1.0
            else:
                term = self.terms.product()
            term, weight = (1.0, weight * term) if isinstance(term, float) else (term, weight)
            score[term] = score.get(term, 0.0) + weight
            require(abs(score[term]) <= MAX_WEIGHT, f"a weight or a bias is beyond ±{MAX_WEIGHT:g}")
            self.sources[term] = self.line
        is_condition = tokens.word in ("<", "<=", ">", ">=", "==", "!=", "and", "or", "in", "is", "not")
        require(not is_condition, "a condition goes between brackets, as in 0.5 * (age > 40)")

    def _open_score(self) -> None:
        tokens, score = self.tokens, 0
        tokens.take()
        if self.loss.n_scores > 1:
            tokens.expect("[")
            label = tokens.label()
            require(label in self.labels, f"there is no class {format_label(label)[:60]}")
            score = self.labels.index(label)
            tokens.expect("]")
        require(score not in self.scores, "this score is defined twice")
        tokens.expect("=")
        self.scores[score] = {}

    def _profile(self) -> tuple[int, Profile]:
        place = self._place()
        self.tokens.expect(":")
        return place, read_profile(self.tokens, self.terms.columns[place])

    def _direction(self, model: Predictor, direction: int) -> None:
        column = model.columns[place := self._place()]
        require(column.name not in model.monotonic, f"{column.name!r} has a direction already")
        model.monotonic[column.name] = direction
        check_monotonic(model.monotonic, model.loss)
        require(column.has_order, f"the values of {column.name!r} have no order, so it can have no direction")
        rises, falls = directions_of(model, place)
        signs = direction * np.sign(model.weights[0])
        if len(against := np.flatnonzero((rises & (signs < 0)) | (falls & (signs > 0)))):
            line, move = self.sources[model.terms[against[0]]], "fall" if direction > 0 else "rise"
            raise ValueError(
                f"the term on line {line} can make the score {move} as {column.name!r} rises; "
                "change that term or its sign, or delete this line"
            )


def _label_array(labels: list[Any]) -> np.ndarray:
    is_numeric = len(set(map(type, labels))) == 1 and not isinstance(labels[0], str)
    return (
        np.array(labels) if is_numeric and np.array(labels).tolist() == labels else np.array(labels, object)
    )


def _in_one_order(scores: list[dict[Term, float]]) -> list[Term]:
    """The terms in an order that agrees with each score's, so that every sum is rounded as it was."""
    terms = list(dict.fromkeys(term for score in scores for term in score))
    sorter = TopologicalSorter[Term](dict.fromkeys(terms, ()))
    for score in scores:
        for earlier, later in pairwise(score):
            sorter.add(later, earlier)
    with suppress(CycleError):
        terms = list(sorter.static_order())
    return terms
