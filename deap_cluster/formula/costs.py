"""What a term costs: a description length, which sets how clear its effect must be, and a price in nats."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..model.terms import Feature, Step, Term
from .tuning import T

KNEE = 40.0  # the z-score by which the pull on a weight has halved
RIDGE = 0.02  # on standardised weights; it only keeps those of a separable table finite
_AFFINE = ("add", "sub", "mul")


class Shape(NamedTuple):
    """A term's length in nats beyond its columns, its nodes, and the column of each reference."""

    length: float
    size: int
    columns: tuple[int, ...]


class Costs:
    """While `strict`, hurdles are high and each reference to a column pays a fee, which keeps noise out."""

    def __init__(self, n_features: int, total_weight: float) -> None:
        self.column_length = math.log(max(n_features, 3))
        self.fee = T.fee * (0.8 + 0.5 * self.column_length)
        self.least_node_price = self.node_price = T.kappa + T.kappa_n * total_weight
        self.strict = True
        self._shapes: dict[Term, Shape] = {}

    def columns_of(self, terms: Sequence[Term]) -> frozenset[int]:
        return frozenset(column for term in terms for column in self.shape(term).columns)

    def size_of(self, terms: Sequence[Term], weights: np.ndarray) -> int:
        """The nodes of terms and weights. A shared step counts each time, so `Model.size` may be less."""
        return sum(self.shape(term).size for term in terms) + 2 * int(np.count_nonzero(weights))

    def shape(self, term: Term) -> Shape:
        if (known := self._shapes.get(term)) is None:
            if len(self._shapes) > 4000:
                self._shapes.clear()
            known = self._shapes[term] = self._measure(term)
        return known

    def _measure(self, term: Term) -> Shape:
        if not isinstance(term, Step):
            return Shape(0.0, 1, (term.column,) if isinstance(term, Feature) else ())
        name = term.primitive.name
        parts = [self.shape(each) for each in dict.fromkeys(term.operands) if not isinstance(each, float)]
        constants = sum(isinstance(each, float) for each in term.operands)
        own = T.aff if constants and name in _AFFINE else T.op + T.const * constants
        if name == "log":
            own = T.logc - (T.aff if isinstance(term.operands[0], Step) else 0)
        return Shape(
            own + sum(part.length for part in parts),
            1 + len(term.operands) + sum(part.size - 1 for part in parts),
            sum((part.columns for part in parts), ()),
        )

    def of(self, terms: Sequence[Term]) -> np.ndarray:
        """Rows of lengths and of prices."""
        lengths, prices = [], []
        for length, size, columns in map(self.shape, terms):
            lengths.append(length + self.column_length * len(columns))
            prices.append(self.node_price * size + self.fee * self.strict * len(columns))
        return np.array([lengths, prices], np.float64)

    def hurdles(self, lengths: np.ndarray) -> np.ndarray:
        """The z-scores that terms must beat. The best of e^L useless terms reaches about sqrt(2 L)."""
        beyond = np.maximum(lengths - self.column_length, 0.0)
        return (1 if self.strict else self.scale) * np.sqrt(2 * ((T.cs if self.strict else T.c)**2 * self.column_length + (T.c2s if self.strict else T.c2)**2 * beyond))
