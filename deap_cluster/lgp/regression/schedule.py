"""Which shape the next attempt takes.

The standardised sum suits noisy tables, and needs many rows. The other shapes look for a law on few. The two
kinds share the work, by how likely a law looks.
"""

from collections.abc import Mapping
from typing import NamedTuple

from .candidates import Candidate
from .forms import LOGARITHM, PRODUCT, RECIPROCAL, ROOT, STANDARDISED_SUM, SUM, Shape

_AFRESH, _ONWARDS = "the best shape, afresh", "the best shape, from its best formula"
_TURNS = (
    *(PRODUCT, SUM, _ONWARDS, _AFRESH, PRODUCT, ROOT, _AFRESH),
    *(PRODUCT, SUM, _ONWARDS, _AFRESH, RECIPROCAL, LOGARITHM),
)
_NOISY = 0.01  # share of the variance that is unexplained
_SHARE_IF_NOISY, _SHARE_OTHERWISE = 0.6, 0.15  # of the work, for the standardised sum


class Schedule(NamedTuple):
    """The number of attempts at a law so far, their work, and the standardised sum's."""

    turn: int = 0
    law_work: int = 0
    table_work: int = 0

    def after(self, shape: Shape, work: int) -> "Schedule":
        if shape.standardised:
            return self._replace(table_work=self.table_work + work)
        return self._replace(turn=self.turn + 1, law_work=self.law_work + work)

    def choose(self, formulas: Mapping[Shape, Candidate]) -> tuple[Shape, bool]:
        """A shape, and whether to build on its best formula."""
        ranked = sorted(formulas, key=lambda shape: formulas[shape].length)
        share = _SHARE_IF_NOISY if formulas[ranked[0]].unexplained > _NOISY else _SHARE_OTHERWISE
        may_help = STANDARDISED_SUM in formulas and not formulas[ranked[0]].is_exact
        if may_help and self.turn >= 2 and self.table_work < share * (self.table_work + self.law_work):
            return STANDARDISED_SUM, True
        turns = [shape for shape in _TURNS if isinstance(shape, str) or shape in formulas]
        if isinstance(turn := turns[self.turn % len(turns)], Shape):
            return turn, False
        return next(shape for shape in ranked if not shape.standardised), turn == _ONWARDS
