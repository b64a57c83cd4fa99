"""What a term costs. Its description length sets how clear its effect must be, and its nodes have a price.

All amounts are in nats. docs/formula.md gives the objective.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

KNEE_Z = 40.0  # the z-score by which the pull on a weight has halved
RIDGE = 0.02  # on standardised weights; it only keeps those of a separable table finite

# The shares of the full hurdle that apply to choosing a column, and to all the rest of a term.
_STRICT_SHARES = (0.5, 0.7)
_LENIENT_SHARES = (0.33, 0.54)
# The more loss a formula has removed, in all and for each row, the likelier a further effect is real.
# Lenient hurdles therefore fall with a power of each, beyond a typical value.
_TYPICAL_GAIN, _GAIN_POWER = 120.0, 0.2
_TYPICAL_GAIN_A_ROW, _GAIN_A_ROW_POWER = 0.45, 0.45
_LOWEST_EASE = 0.35
_MANY_SCORES = 7  # more share the gain among them, and each needs its own evidence

_FEE = 0.8  # with half a column's length, so that a noise column needs a z-score near 3.5
_NODE_PRICE = 0.024
_NODE_PRICE_A_ROW = 7e-6  # or a large table would pay for more nodes than anyone reads


@dataclass(frozen=True)
class Costs:
    """While `strict`, hurdles are high and each reference to a column pays a fee, which keeps noise out.

    `gain` is how much loss the formula has removed.
    """

    column_length: float
    node_price: float
    total_weight: float
    lowest_ease: float
    strict: bool = True
    gain: float = 0.0

    @classmethod
    def for_table(cls, n_features: int, n_scores: int, total_weight: float) -> "Costs":
        node_price = _NODE_PRICE + _NODE_PRICE_A_ROW * total_weight
        lowest_ease = _LOWEST_EASE * math.sqrt(max(n_scores / _MANY_SCORES, 1.0))
        return cls(math.log(max(n_features, 3)), node_price, total_weight, lowest_ease)

    def of(self, shapes: np.ndarray) -> np.ndarray:
        """A row of lengths and a row of prices, for terms of these `shapes`."""
        fee = _FEE + self.column_length / 2 if self.strict else 0.0
        return np.array([[1, 0, self.column_length], [0, self.node_price, fee]]) @ shapes.T

    def hurdles(self, lengths: np.ndarray) -> np.ndarray:
        """The z-scores that terms must beat. The best of e^L useless terms reaches about sqrt(2 L)."""
        column_share, other_share = _STRICT_SHARES if self.strict else _LENIENT_SHARES
        beyond = np.maximum(lengths - self.column_length, 0.0)
        return self._ease * np.sqrt(2 * (column_share**2 * self.column_length + other_share**2 * beyond))

    @cached_property
    def _ease(self) -> float:
        if self.strict:
            return 1.0
        gain = max(self.gain, 1.0)
        ease = (_TYPICAL_GAIN / gain) ** _GAIN_POWER
        ease *= min(_TYPICAL_GAIN_A_ROW * self.total_weight / gain, 1.0) ** _GAIN_A_ROW_POWER
        return min(max(ease, self.lowest_ease), 1.0)

    def penalties(self, shapes: np.ndarray, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lasso and the knee of `selection.shrinkage` for each weight, shaped (scores, terms)."""
        return self.hurdles(self.of(shapes)[0]) * spreads.T, KNEE_Z / spreads.T
