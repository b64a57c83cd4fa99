"""The table of terms: each one in words, with its weight, its odds ratio and the rows that it acts on."""

import math
from typing import NamedTuple

import numpy as np

from ..model.conditions import is_condition, operands_of
from ..model.runner import Runner
from ..model.terms import Term
from .review import Review

_CELLS_AT_ONCE = 2**22


class Weight(NamedTuple):
    """A term's weight in one class's score, and what one `step` of the term adds to that score."""

    label: str
    weight: float
    change: float

    @property
    def ratio(self) -> float:
        return math.exp(min(self.change, 700))


class TermRow(NamedTuple):
    """`step` is a round amount near the term's spread, or None for a condition."""

    name: str
    words: str
    step: float | None
    weights: list[Weight]
    rows: int
    share: float


def term_rows(review: Review) -> list[TermRow]:
    model, found = review.model, []
    labels = review.labels if len(model.biases) > 1 else [""]
    names, descriptions = model.term_names, model.term_descriptions
    at_once = max(_CELLS_AT_ONCE // len(review.X), 1)
    for start in range(0, len(model.terms), at_once):
        terms = model.terms[start : start + at_once]
        by_term = Runner(terms, model.used_columns).values(review.X.cells)
        for number, (term, values) in enumerate(zip(terms, by_term, strict=True), start):
            step = None if is_condition(term) else _step(values)
            acts = _acting_rows(term, values)
            weights = [
                Weight(label, weight, weight * (step or 1))
                for label, weight in zip(labels, model.weights[:, number].tolist(), strict=True)
                if weight
            ] or [Weight("", 0.0, 0.0)]  # a refit keeps a term that its constraint holds at 0
            name, words = names[number], descriptions[number]
            found.append(TermRow(name, words, step, weights, int(acts.sum()), review.share(acts)))
    return found


def _step(values: np.ndarray) -> float:
    if not (spread := float(np.ptp(values) and values.std())):
        return 1.0
    step = 10.0 ** round(math.log10(spread))
    return step if (values % 1).any() else max(step, 1.0)


def _acting_rows(term: Term, values: np.ndarray) -> np.ndarray:
    """The rows on which a term is neither 0 nor flat. `max(x, 5)` is flat wherever x is below 5."""
    limits = [each for name in ("min", "max") for each in operands_of(term, name) if isinstance(each, float)]
    return values != (limits[0] if limits else 0)
