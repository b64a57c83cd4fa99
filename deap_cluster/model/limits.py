"""What keeps every result finite. Plain Python and the kernels both run these."""

from ..data.schema import LIMIT


def limit(value: float) -> float:
    """The value, held within ±LIMIT."""
    return min(max(value, -LIMIT), LIMIT)


def protect(value: float) -> float:
    """`limit`, with NaN made 0."""
    return min(max(value, -LIMIT), LIMIT) if value == value else 0.0
