"""The one price of a term, in nats.

A term's description length says how many others the search could have tried in its place, and so how much
loss chance alone might let it remove. Its size says how much a person must read.
"""

import math
from typing import NamedTuple

import numpy as np

from .factors import ABOVE, AT_MOST, FALL, LINE, LOG, MEMBER, RISE, Factor
from .variables import Variable

WEIGHT_SIZE = 2
SHARED_LENGTH = 2.0  # nats, for a term that another class's score has paid for
EXTRA_MEMBER = 1.0  # nats, or a column of many categories would always offer some set that pays


def length_of(factor: Factor, variable: Variable) -> float:
    """The nats that describe a factor, once its variable is named."""
    if factor.shape == MEMBER:
        n_bins = np.count_nonzero(variable.counts)
        inside = min(max(factor.members.count("1"), 1), n_bins - 1)
        inside = min(inside, n_bins - inside)
        return 1 + math.log(math.comb(n_bins, inside) / 2) + EXTRA_MEMBER * (inside - 1)
    return shape_length(factor.shape, len(variable.knots)) + 0.5 * (factor.shape == LINE and factor.knot != 0)


def shape_length(shape: int, n_knots: int) -> float:
    """Neighbouring knots give much the same term, so only part of the choice among them counts."""
    choice = math.log(max(n_knots, 1))
    if shape in (RISE, FALL):
        return 1.5 + 0.4 * choice
    return 1.5 + 0.7 * choice if shape in (ABOVE, AT_MOST) else 1.5 if shape == LOG else 1.0


class Prices(NamedTuple):
    """A term costs `per_nat` times its description length, and `per_node` times its size.

    room: the largest size that a formula's terms and weights may add up to.
    """

    per_nat: float
    per_node: float = 0.0
    room: float = math.inf

    def of_variables(self, used: np.ndarray) -> np.ndarray:
        """The price of naming each variable. Those that the formula has `used` are fewer to choose from."""
        fresh = self.per_nat * math.log(len(used) + 1) + 0.0 * (self.per_node == 0)
        return np.where(used, self.per_nat * math.log(np.count_nonzero(used) + 1), fresh)
