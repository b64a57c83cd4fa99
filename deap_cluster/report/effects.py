"""What each column does to the typical row's score: a curve for a number, and bars for categories."""

from typing import NamedTuple

import numpy as np

from ..data.column import UNSEEN
from ..model.terms import columns_of
from .charts import Axis, Chart
from .review import Review

MOST_COLUMNS = 24
MOST_CLASSES = 6
_MOST_LEVELS = 14
_GRID, _BINS = 400, 30


class Level(NamedTuple):
    """Categories that have the same effect on each score. `others` says what else has that effect."""

    categories: list[str]
    others: list[str]
    effects: np.ndarray
    share: float


class Effect(NamedTuple):
    """One column's effect on the scores of the classes in `labels`, as a `chart` or as `levels`."""

    name: str
    importance: float
    partners: list[str]
    labels: list[str]
    chart: Chart | None
    levels: list[Level]
    levels_left_out: int
    missing: float | None


def has_levels(review: Review, place: int) -> bool:
    """Whether a column holds categories, dates, or only the numbers 0 and 1."""
    if review.model.columns[place].kind != "number":
        return True
    cells = review.cells_of(place)
    return review.model.profiles[place].edges == (0, 1) and bool(
        np.isin(cells[~np.isnan(cells)], (0, 1)).all()
    )


def levels_of(review: Review, place: int) -> list[Level]:
    """The levels of a column that has them, with those of missing and of unseen cells."""
    column, cells = review.model.columns[place], review.cells_of(place)
    names = ("0", "1") if column.kind == "number" else column.categories
    count = len(names)
    effects = review.effects_of(place, np.r_[np.arange(count), UNSEEN, np.nan])
    codes = np.where(np.isnan(cells), count + 1, np.where(cells < 0, count, np.minimum(cells, count)))
    shares = np.bincount(codes.astype(np.int64), review.weights, count + 2) / review.weights.sum()
    members: dict[bytes, list[int]] = {}
    for code, row in enumerate(effects):
        if code != count or column.kind != "number":
            members.setdefault(row.tobytes(), []).append(code)
    others = {count: "any date" if column.kind == "date" else "any other", count + 1: "missing"}
    return [
        Level(
            [names[code] for code in codes if code < count],
            [others[code] for code in codes if code >= count],
            effects[codes[0]],
            float(shares[codes].sum()),
        )
        for codes in members.values()
    ]


def column_effects(review: Review) -> tuple[list[Effect], float]:
    """The effects of the most important columns, and the largest size among them, which sets their scale."""
    model, places = review.model, review.ranked_columns[:MOST_COLUMNS]
    grids = {place: _grid(review, place) for place in places if not has_levels(review, place)}
    levels = {place: levels_of(review, place) for place in places if place not in grids}
    changes = {place: review.effects_of(place, grid) for place, grid in grids.items()}
    changes |= {place: np.array([level.effects for level in each]) for place, each in levels.items()}
    if not places:
        return [], 1.0
    ends = [0.0, *(end for each in changes.values() for end in (each.min(), each.max()))]
    shared = Axis.around("change in the score", ends)
    read_together = [columns_of([term]) for term in model.terms]

    effects = []
    for place in places:
        moved = np.ptp(changes[place], axis=0)
        scores = np.sort(np.argsort(-moved, kind="stable")[: np.count_nonzero(moved).clip(1, MOST_CLASSES)])
        labels = [review.labels[score] for score in scores] if len(model.biases) > 1 else []
        chart, missing, shown = None, None, []
        if place in grids:
            axis = Axis.around(shared.label, np.r_[0, changes[place].ravel()]) if labels else shared
            chart = _curves(review, place, grids[place], changes[place], axis, scores)
            if not labels and np.isnan(review.cells_of(place)).any():
                missing = float(review.effects_of(place, [np.nan])[0, 0])
        else:
            seen = [each for each in levels[place] if each.categories or each.share]
            commonest = sorted(seen, key=lambda level: -level.share)[:_MOST_LEVELS]
            shown = [each._replace(effects=each.effects[scores]) for each in commonest]
            shown.sort(key=lambda level: -level.effects[0])
        partners = {other for columns in read_together if place in columns for other in columns} - {place}
        effects.append(
            Effect(
                model.columns[place].name,
                float(review.importances[place]),
                [model.columns[other].name for other in sorted(partners)],
                labels,
                chart,
                shown,
                0 if chart else len(seen) - len(shown),
                missing,
            )
        )
    return effects, float(np.abs(ends).max()) or 1.0


def _grid(review: Review, place: int) -> np.ndarray:
    """Values over the training range, less any long thin tail, which would squeeze all the rest."""
    low, high = review.span_of(place)
    if (profile := review.model.profiles[place]).edges:
        first, last = np.interp([0.01, 0.99], np.cumsum(profile.shares), profile.edges)
        if first < last:
            low, high = max(low, first - (last - first) / 3), min(high, last + (last - first) / 3)
    return np.linspace(low, high, _GRID)


def _curves(
    review: Review, place: int, grid: np.ndarray, changes: np.ndarray, axis: Axis, scores: np.ndarray
) -> Chart:
    chart = Chart(Axis.around("", grid), axis)
    cells = review.cells_of(place)
    present = ~np.isnan(cells)
    few = np.unique(cells[present][:2000])
    bins = _BINS
    span = (chart.x.low, chart.x.high)
    if (
        len(few) and not (few % 1).any() and 2 * _BINS > grid[-1] - grid[0] > 10
    ):  # or the bars would be a comb
        span = (np.floor(grid[0]) - 0.5, np.ceil(grid[-1]) + 0.5)
        bins = round(span[1] - span[0])
    heights, edges = np.histogram(cells[present], bins, span, weights=review.weights[present])
    chart.histogram(edges, heights, 0.3)
    chart.line(chart.x[1:3], [0, 0], "guide")
    for number, score in enumerate(scores):
        # A class keeps its colour from chart to chart, if there are colours enough.
        colour = score if changes.shape[1] <= MOST_CLASSES else number
        chart.line(grid, changes[:, score], f"line c{colour}")
        if changes.shape[1] > 1:
            chart.legend.append((colour, review.labels[score]))
    return chart
