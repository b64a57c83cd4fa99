"""What each column does to the score: a curve for a number, and bars for categories."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.column import UNSEEN
from .charts import Axis, Chart
from .review import Review

MOST_COLUMNS = 24
MOST_CLASSES = 6
_MOST_LEVELS = 14
_GRID, _BINS = 250, 30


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
    chart: Chart | None = None
    levels: Sequence[Level] = ()
    levels_left_out: int = 0
    missing: float | None = None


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


class _Curve(NamedTuple):
    """The mean effects over a grid, and with one score and partners, the ends of the middle 90% of rows."""

    grid: np.ndarray
    means: np.ndarray
    band: np.ndarray


def column_effects(review: Review) -> tuple[list[Effect], float]:
    """The effects of the most important columns, and the largest effect of a level, which scales the bars."""
    model, places = review.model, review.ranked_columns[:MOST_COLUMNS]
    levels = {place: levels_of(review, place) for place in places if has_levels(review, place)}
    curves = {place: _curve(review, place) for place in places if place not in levels}
    ends = np.concatenate([[0], *(np.r_[each.means.ravel(), each.band.ravel()] for each in curves.values())])
    effects = []
    for place in places:
        changes = (
            curves[place].means if place in curves else np.array([each.effects for each in levels[place]])
        )
        moved = np.ptp(changes, axis=0)
        scores = np.sort(
            np.argsort(-moved, kind="stable")[: np.clip(np.count_nonzero(moved), 1, MOST_CLASSES)]
        )
        labels = [review.labels[score] for score in scores] if len(model.biases) > 1 else []
        partners = [model.columns[other].name for other in review.partners[place]]
        effect = Effect(model.columns[place].name, float(review.importances[place]), partners, labels)
        if place in curves:
            # One score has one scale for all its curves, so that they can be compared.
            axis = Axis.around("change in the score", np.r_[0, changes.ravel()] if labels else ends)
            effect = effect._replace(chart=_chart(review, place, curves[place], axis, scores))
            if not labels and np.isnan(review.cells_of(place)).any():
                effect = effect._replace(missing=float(review.effects_of(place, [np.nan])[0, 0]))
        else:
            seen = [
                each._replace(effects=each.effects[scores])
                for each in levels[place]
                if each.categories or each.share
            ]
            commonest = sorted(seen, key=lambda level: -level.share)[:_MOST_LEVELS]
            commonest.sort(key=lambda level: -level.effects[0])
            effect = effect._replace(levels=commonest, levels_left_out=len(seen) - len(commonest))
        effects.append(effect)
    sizes = [abs(level.effects[0]) for effect in effects for level in effect.levels]
    return effects, float(max(sizes, default=0)) or 1.0


def _curve(review: Review, place: int) -> _Curve:
    grid = _grid(review, place)
    by_row = review.effects_by_row(place, grid)
    has_band = len(by_row) > 1 and by_row.shape[2] == 1
    return _Curve(grid, by_row.mean(axis=0), np.quantile(by_row[:, :, 0], [0.05, 0.95] * has_band, axis=0))


def _grid(review: Review, place: int) -> np.ndarray:
    """Values over the training range, less any long thin tail, which would squeeze all the rest."""
    low, high = review.span_of(place)
    if (profile := review.model.profiles[place]).edges:
        first, last = np.interp([0.01, 0.99], np.cumsum(profile.shares), profile.edges)
        if first < last:
            low, high = max(low, first - (last - first) / 3), min(high, last + (last - first) / 3)
    return np.linspace(low, high, _GRID)


def _chart(review: Review, place: int, curve: _Curve, axis: Axis, scores: np.ndarray) -> Chart:
    grid, changes, band = curve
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
    if len(band):
        chart.line(np.r_[grid, grid[::-1]], np.r_[band[0], band[1, ::-1]], "band")
    chart.line(chart.x[1:3], [0, 0], "guide")
    for number, score in enumerate(scores):
        # A class keeps its colour from chart to chart, if there are colours enough.
        colour = score if changes.shape[1] <= MOST_CLASSES else number
        chart.line(grid, changes[:, score], f"line c{colour}")
        if changes.shape[1] > 1:
            chart.legend.append((colour, review.labels[score]))
    return chart
