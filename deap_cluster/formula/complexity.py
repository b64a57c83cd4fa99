"""The one price of a term, in nats.

A term's description length says how many others the search could have tried in its place, and so how much
loss chance alone might let it remove. Its size says how much a person must read.
"""

import math
from typing import NamedTuple

import numpy as np

from .factors import ABOVE, AT_MOST, LINE, LOG, MEMBER, Factor
from .variables import Variable

WEIGHT_SIZE = 2
SHARED_LENGTH = 2.0  # nats, for a term that another class's score has paid for
EXTRA_MEMBER = 1.0  # nats, or a column of many categories would always offer some set that pays


def length_of(factor: Factor, variable: Variable) -> float:
    """The nats that describe a factor, once its variable is named."""
    if factor.shape == MEMBER:
        n_bins = int(np.count_nonzero(variable.counts))
        inside = min(max(factor.members.count("1"), 1), n_bins - 1)
        inside = min(inside, n_bins - inside)
        return 1 + math.log(math.comb(n_bins, inside) / 2) + EXTRA_MEMBER * (inside - 1)
    if factor.shape == LOG or (factor.shape == LINE and not factor.knot):
        return shape_length(factor.shape, 1)
    return shape_length(factor.shape, variable.rivals[factor.knot])


def shape_length(shape: int, n_knots: int) -> float:
    """Neighbouring knots give much the same term, so only part of the choice among them counts."""
    share = 0.8 if shape in (ABOVE, AT_MOST) else 0.4
    return (1.0 if shape == LINE else 1.5) + share * math.log(n_knots)


class Prices(NamedTuple):
    """A term costs `per_nat` times its description length, and `per_node` times its size.

    per_variable: what the terms that read a variable pay for it between them.
    room: the largest size that a formula's terms and weights may add up to.
    """

    per_nat: float
    per_node: float = 0.0
    per_variable: float = 0.0
    room: float = math.inf

    def of_variables(self, reads: np.ndarray) -> np.ndarray:
        """The price of naming each variable, given how many of the formula's terms read it.

        Those in use are fewer to choose from.
        """
        length = np.where(reads, math.log(np.count_nonzero(reads) + 1), math.log(len(reads) + 1))
        return self.per_nat * length + self.per_variable / np.maximum(reads, 1)
