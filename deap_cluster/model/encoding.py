"""How a cell becomes the value of a `Feature`."""

from .primitives import LIMIT

NUMBER, IN, MISSING, RANK = range(4)
KINDS = {"number": NUMBER, "in": IN, "missing": MISSING, "rank": RANK}


def encode(
    cell: float, kind: int, in_set: bool, fill: float, offset: float, scale: float, low: float, high: float
) -> float:
    """Plain Python and the kernel both run this. `in_set` says whether the feature's set holds the cell."""
    if kind == NUMBER:
        base = min(max(cell, -LIMIT), LIMIT) if cell == cell else fill
    elif kind == IN:
        base = 1.0 if in_set else 0.0
    elif kind == MISSING:
        base = 0.0 if cell == cell else 1.0
    else:
        base = cell if cell >= 0 else fill
    return min(max((base - offset) / scale, low), high)
