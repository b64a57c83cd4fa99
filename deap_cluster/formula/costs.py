"""What a term costs. Its description length sets how clear its effect must be, and its nodes have a price.

All amounts are in nats. docs/formula.md gives the objective.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..model.terms import Feature, Step, Term
from .folding import is_rescaling

KNEE_Z = 40.0  # the z-score by which the pull on a weight has halved
RIDGE = 0.02  # on standardised weights; it only keeps those of a separable table finite

OPERATION_LENGTH = 1.6
THRESHOLD_LENGTH = 2.6  # an operation with a constant
RESCALING_LENGTH = 0.3  # a shift or a factor, which the column's own units mostly settle
_LOG_LENGTH = 0.2

# The shares of the full hurdle that apply to choosing a column, and to all the rest of a term.
_STRICT_SHARES = (0.5, 0.7)
_LENIENT_SHARES = (0.33, 0.54)
# The more loss a formula has removed, in all and for each row, the likelier a further effect is real.
# Lenient hurdles therefore fall with a power of each, beyond a typical value.
_TYPICAL_GAIN, _GAIN_POWER = 120.0, 0.2
_TYPICAL_GAIN_A_ROW, _GAIN_A_ROW_POWER = 0.45, 0.45
_LOWEST_EASE = 0.35

_FEE = 0.8  # with half a column's length, so that a noise column needs a z-score near 3.5
_NODE_PRICE = 0.02
_NODE_PRICE_A_ROW = 7e-6  # or a large table would pay for more nodes than anyone reads
_MOST_SHAPES = 4000


class Shape(NamedTuple):
    """A term's length beyond its columns, its nodes, and the column of each reference."""

    length: float
    size: int
    columns: tuple[int, ...]


@dataclass(frozen=True)
class Costs:
    """While `strict`, hurdles are high and each reference to a column pays a fee, which keeps noise out.

    `gain` is how much loss the formula has removed. `shapes` is a cache, which copies and threads share.
    """

    column_length: float
    node_price: float
    total_weight: float
    strict: bool = True
    gain: float = 0.0
    shapes: dict[Term, Shape] = field(default_factory=dict, repr=False)

    @classmethod
    def for_table(cls, n_features: int, total_weight: float) -> "Costs":
        return cls(math.log(max(n_features, 3)), _NODE_PRICE + _NODE_PRICE_A_ROW * total_weight, total_weight)

    def of(self, terms: Sequence[Term]) -> np.ndarray:
        """A row of the terms' lengths, and a row of their prices."""
        fee = _FEE + self.column_length / 2 if self.strict else 0.0
        lengths, prices = [], []
        for length, size, columns in map(self.shape, terms):
            lengths.append(length + self.column_length * len(columns))
            prices.append(self.node_price * size + fee * len(columns))
        return np.array([lengths, prices], np.float64)

    def hurdles(self, lengths: np.ndarray) -> np.ndarray:
        """The z-scores that terms must beat. The best of e^L useless terms reaches about sqrt(2 L)."""
        column_share, other_share = _STRICT_SHARES if self.strict else _LENIENT_SHARES
        beyond = np.maximum(lengths - self.column_length, 0.0)
        gain = max(self.gain, 1.0)
        ease = (_TYPICAL_GAIN / gain) ** _GAIN_POWER
        ease *= min(_TYPICAL_GAIN_A_ROW * self.total_weight / gain, 1.0) ** _GAIN_A_ROW_POWER
        ease = 1.0 if self.strict else min(max(ease, _LOWEST_EASE), 1.0)
        return ease * np.sqrt(2 * (column_share**2 * self.column_length + other_share**2 * beyond))

    def penalties(self, terms: Sequence[Term], spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lasso and the knee of `selection.shrinkage` for each weight, shaped (scores, terms)."""
        return self.hurdles(self.of(terms)[0]) * spreads.T, KNEE_Z / spreads.T

    def columns_of(self, terms: Sequence[Term]) -> frozenset[int]:
        return frozenset(column for term in terms for column in self.shape(term).columns)

    def size_of(self, terms: Sequence[Term], weights: np.ndarray) -> int:
        """The nodes of terms and weights. A shared step counts each time, so `Model.size` may be less."""
        return sum(self.shape(term).size for term in terms) + 2 * int(np.count_nonzero(weights))

    def shape(self, term: Term) -> Shape:
        if (known := self.shapes.get(term)) is None:
            if len(self.shapes) > _MOST_SHAPES:
                self.shapes.clear()
            known = self.shapes[term] = self._measure(term)
        return known

    def _measure(self, term: Term) -> Shape:
        if not isinstance(term, Step):
            return Shape(0.0, 1, (term.column,) if isinstance(term, Feature) else ())
        parts = [self.shape(each) for each in dict.fromkeys(term.operands) if not isinstance(each, float)]
        length, size = sum(part.length for part in parts), sum(part.size - 1 for part in parts)
        if term.primitive.name == "log" and length <= RESCALING_LENGTH:
            length = _LOG_LENGTH
        elif float not in map(type, term.operands):
            length += OPERATION_LENGTH
        else:
            length += RESCALING_LENGTH if is_rescaling(term) else THRESHOLD_LENGTH
        return Shape(length, size + 1 + len(term.operands), sum((part.columns for part in parts), ()))
