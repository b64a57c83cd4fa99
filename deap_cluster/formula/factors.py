"""The search's own form of a term: a product of up to three factors, each about one variable."""

from collections.abc import Iterable
from typing import NamedTuple

MAX_FACTORS = 3
_LONGEST_NOT = 3  # categories
# For a variable x and a knot k: x - k, max(x - k, 0), max(k - x, 0), x > k, x <= k, log(x + k), a set.
LINE, RISE, FALL, ABOVE, AT_MOST, LOG, MEMBER = range(7)
OPPOSITE = {RISE: FALL, FALL: RISE, ABOVE: AT_MOST, AT_MOST: ABOVE}


class Factor(NamedTuple):
    """`members` has a "1" or a "0" for each category of a set, and then one for any other cell."""

    variable: int
    shape: int = LINE
    knot: float = 0.0
    members: str = ""

    @property
    def is_condition(self) -> bool:
        return self.shape in (ABOVE, AT_MOST, MEMBER)

    @property
    def stands_alone(self) -> bool:
        """Readers cannot follow a logarithm inside a product, nor "not" a long list."""
        return self.shape == LOG or (self.members.endswith("1") and self.members.count("0") > _LONGEST_NOT)


Product = tuple[Factor, ...]


def times(parent: Product, factor: Factor) -> Product:
    """The product with one more factor, or () where nobody would write that.

    A variable comes twice only in a square, or between two limits.
    """
    if not parent:
        return (factor,)
    if factor.stands_alone or parent[0].stands_alone:
        return ()
    twins = [each for each in parent if each.variable == factor.variable]
    if twins:
        low, high = sorted((twins[0], factor))
        is_square = low == high and low.shape == LINE
        is_interval = (low.shape, high.shape) == (ABOVE, AT_MOST) and low.knot < high.knot
        if len(twins) > 1 or not (is_square or is_interval):
            return ()
    return tuple(sorted((*parent, factor)))


def without(product: Product, place: int) -> Product:
    return product[:place] + product[place + 1 :]


def as_products(stored: Iterable[Iterable[tuple]]) -> tuple[Product, ...]:
    """Products from the plain tuples that a checkpoint keeps."""
    return tuple(tuple(Factor(*factor) for factor in product) for product in stored)
