"""What a model remembers of each column that it reads: enough to explain a row and to notice drift."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..data.sampling import hashes_of
from ..data.statistics import quantiles_of
from ..data.training import TrainingData

_QUANTILES = (0.0, 0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1.0)


class Profile(NamedTuple):
    """How one column's cells were spread over the training rows.

    typical: the median of a number or of ordered categories, or else the commonest category's position.
    missing: the share of rows in which the cell was missing.
    edges: for a number, its different values among the lowest, the deciles, 1%, 99% and the highest.
    shares: of the cells that were present, those in each category, or in each bin that ends at an edge.
    digest: tells whether another table has the same cells, in whatever order.

    A file of version 1 knows at most the typical value and the range, so it has no shares and no digest.
    """

    typical: float
    missing: float = 0.0
    edges: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()
    digest: str = ""

    @property
    def low(self) -> float:
        """The lowest number, or the first category's position."""
        return self.edges[0] if self.edges else 0.0

    @property
    def high(self) -> float:
        """The highest number, or the last category's position."""
        return self.edges[-1] if self.edges else len(self.shares) - 1.0

    def shares_in(self, cells: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The `shares` of other cells. The end bins take what lies beyond, and none an unseen category."""
        present = ~np.isnan(cells)
        cells, weights = cells[present], None if weights is None else weights[present]
        if self.edges:  # with so few edges, comparing with each is several times as fast as a binary search
            bins = np.ones(len(cells), np.min_scalar_type(len(self.edges)))
            for edge in self.edges[:-1]:
                bins += cells > edge
        else:
            bins = cells.astype(np.int64) + 1
        totals = np.bincount(bins, weights, len(self.shares) + 1)
        return totals[1:] / (totals.sum() or 1.0)

    def cells_at(self, places: np.ndarray) -> np.ndarray:
        """Cells that are spread like the training cells if `places` are spread evenly from 0 to 1."""
        ends = self.missing + (1 - self.missing) * np.cumsum(self.shares) / (sum(self.shares) or 1.0)
        if self.edges:
            cells = np.interp(places, ends, self.edges)
            cells = cells if np.mod(self.edges, 1).any() else np.ceil(cells)
        else:
            cells = np.searchsorted(ends[:-1], places)
        return np.where(places < self.missing, np.nan, cells)


# The models of a front read the same few columns of one table.
_known: WeakKeyDictionary[TrainingData, dict[int, Profile]] = WeakKeyDictionary()


def profile_of(data: TrainingData, place: int) -> Profile:
    known = _known.setdefault(data, {})
    if place not in known:
        known[place] = _measured(data, place)
    return known[place]


def digest_of(cells: np.ndarray) -> str:
    return f"{hashes_of(cells[:, None]).sum():016x}"[:10]


def _measured(data: TrainingData, place: int) -> Profile:
    column, cells, weights = data.columns[place], np.ascontiguousarray(data.cells[:, place]), data.weights
    missing = _rounded(weights[np.isnan(cells)].sum() / weights.sum())
    if np.isnan(cells).all():
        return Profile(0.0, 1.0, digest=digest_of(cells))
    if column.kind == "category":
        shares = Profile(0.0, shares=(0.0,) * len(column.categories)).shares_in(cells, weights)
        typical = np.searchsorted(shares.cumsum(), shares.sum() / 2) if column.ordered else shares.argmax()
        edges: tuple[float, ...] = ()
    else:
        quantiles = quantiles_of(cells[None], weights, _QUANTILES)[0]
        typical, edges = quantiles[_QUANTILES.index(0.5)], tuple(np.unique(quantiles).tolist())
        shares = Profile(0.0, 0.0, edges, edges).shares_in(cells, weights)
    return Profile(float(typical), missing, edges, tuple(map(_rounded, shares)), digest_of(cells))


def _rounded(share: float) -> float:
    return float(f"{share:.3g}")
