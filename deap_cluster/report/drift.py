"""How far each column of the table has moved from the training rows."""

from typing import Any, NamedTuple

import numpy as np

from ..data.statistics import quantiles_of
from ..model.profiles import Profile
from .review import Review

SOME, LARGE = 0.1, 0.25  # the customary limits of the population stability index
_FEWEST_ROWS = 50
_BANDS = 10


class Drift(NamedTuple):
    """One column in training and in this table.

    trained, here: a number's lowest, median and highest value, or the commonest category; None if unknown.
    outside: the share of rows beyond the training range, or in an unseen category.
    psi: the population stability index.
    verdict: "none", "some" or "large"; empty if there are too few rows, or no record of training.
    """

    name: str
    kind: str
    trained: Any
    here: Any
    trained_missing: float | None
    missing: float
    outside: float | None
    psi: float | None
    verdict: str


def drift_rows(review: Review) -> list[Drift]:
    return [_drift(review, place) for place in review.ranked_columns]


def _drift(review: Review, place: int) -> Drift:
    column, profile = review.model.columns[place], review.trained.get(place)
    cells, weights = review.cells_of(place), review.weights
    missing = review.share(np.isnan(cells))
    trained: Any = None
    here: Any = None
    outside = None
    if column.kind == "number":
        if not np.isnan(cells).all():
            here = np.nanmin(cells), quantiles_of(cells[None], weights, [0.5]).item(), np.nanmax(cells)
        if profile and profile.edges:
            trained = profile.low, profile.typical if profile.shares else None, profile.high
            outside = review.share((cells < profile.low) | (cells > profile.high))
    elif column.kind == "category":
        outside = review.share(cells < 0)
        if (seen := cells >= 0).any():
            here = column.categories[np.bincount(cells[seen].astype(np.int64), weights[seen]).argmax()]
        if profile and profile.shares:
            trained = column.categories[int(np.argmax(profile.shares))]
    if profile is None or not (profile.shares or profile.missing):  # release 0.1.0 kept only the range
        return Drift(column.name, column.kind, trained, here, None, missing, outside, None, "")
    index, by_chance = _stability(review, profile, cells, missing, outside or 0.0)
    verdict = "large" if index - by_chance >= LARGE else "some" if index - by_chance >= SOME else "none"
    verdict *= len(cells) >= _FEWEST_ROWS
    return Drift(column.name, column.kind, trained, here, profile.missing, missing, outside, index, verdict)


def _stability(
    review: Review, profile: Profile, cells: np.ndarray, missing: float, outside: float
) -> tuple[float, float]:
    """The index, and what chance alone would add to it. Missing and outside cells are two more bands."""
    before, now = np.array([1 - profile.missing]), np.array([1 - missing - outside])
    if profile.shares:
        inside = ~((cells < profile.low) | (cells > profile.high))
        shares = np.array([profile.shares, profile.shares_in(cells[inside], review.weights[inside])])
        # Rare categories are pooled, or their noise would pass for drift.
        shares = shares if profile.edges else shares[:, np.argsort(-shares[0], kind="stable")]
        is_few = shares.shape[1] <= _BANDS + 3
        bands = (
            np.arange(shares.shape[1]) if is_few else (_BANDS * (shares[0].cumsum() - shares[0])).astype(int)
        )
        before, now = before * np.bincount(bands, shares[0]), now * np.bincount(bands, shares[1])
    floor = 0.5 / min(len(cells), review.model.training_rows or len(cells))
    before, now = (
        np.maximum(each, floor) for each in (np.r_[before, profile.missing, 0], np.r_[now, missing, outside])
    )
    freedom = max(int((before > floor).sum()) - 1, 0)
    by_chance = (freedom + 2 * np.sqrt(2 * freedom)) / len(cells)  # chi-squared: its mean and two deviations
    return float((now - before) @ np.log(now / before)), float(by_chance)
