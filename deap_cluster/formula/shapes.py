"""How long a term is to describe, in nats, and to read, in nodes."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..model.terms import Feature, Step, Term
from .folding import is_rescaling

OPERATION_LENGTH = 1.6
THRESHOLD_LENGTH = 2.6  # an operation with a constant
RESCALING_LENGTH = 0.3  # a shift or a factor, which the column's own units mostly settle
_LOG_LENGTH = 0.2  # of a column


class Shape(NamedTuple):
    """A term's length beyond its columns, its nodes, and its references to columns."""

    length: float
    size: int
    references: int


def shapes_of(terms: Iterable[Term]) -> np.ndarray:
    """A row for each term, with the fields of `Shape`. A shared step counts at each use."""
    return np.array(list(map(_shape_of, terms)), np.float64).reshape(-1, len(Shape._fields))


@lru_cache(maxsize=4096)
def _shape_of(term: Term) -> Shape:
    if not isinstance(term, Step):
        return Shape(0.0, 1, int(isinstance(term, Feature)))
    parts = [_shape_of(each) for each in dict.fromkeys(term.operands) if not isinstance(each, float)]
    length, size = sum(part.length for part in parts), sum(part.size - 1 for part in parts)
    if term.primitive.name == "log" and length <= RESCALING_LENGTH:
        length = _LOG_LENGTH
    elif float not in map(type, term.operands):
        length += OPERATION_LENGTH
    else:
        length += RESCALING_LENGTH if is_rescaling(term) else THRESHOLD_LENGTH
    return Shape(length, 1 + size + len(term.operands), sum(part.references for part in parts))
