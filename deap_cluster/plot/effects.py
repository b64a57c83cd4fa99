"""Why a model scores as it does: each column's effect, and the way from the typical row to one decision."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.column import Column
from ..data.schema import read_cells
from ..fitted import Model
from ..model.contributions import by_column
from ..model.effects import curve_points, effects_at, used_column
from ..model.terms import columns_of
from .canvas import LITERAL, axes_for, checked_model, colours, folded, legend_beside, score_title

_MAX_POINTS = 1500
_MAX_CATEGORIES = 12
_SPREAD_BARS, _SPREAD_HEIGHT = 40, 0.18  # the height is a share of the axes
_GREY = "0.85"
_KEY = "Lines: the other columns are typical. Grey: the rows."
_DOTS = "Dots: single rows, since the effect depends on other columns."
_NOTE: dict[str, Any] = {"fontsize": "small", "color": "0.35"}


def column_effect(model: Model, X: Any, column: str, ax: Axes | None = None, *, label: Any = None) -> Axes:
    """How one column moves the typical row's score, above grey bars that show the column's spread in `X`.

    If the column shares a term with others, dots show what it contributes to rows of `X`.
    label: the class whose score is drawn. Above two classes, the default is all of them.
    """
    place, labels = used_column(checked_model(model), column), _labels(model, label)
    cells = read_cells(X, model.columns, model.used_columns)
    ax = axes_for(ax)
    handles = _draw_column(ax, model, cells, place, labels)
    ax.set_ylabel(folded(f"effect on {score_title(model, label)}"), **LITERAL)
    if len(labels) > 1:
        legend_beside(ax, handles, labels)
    if ax.collections:
        ax.set_title(_DOTS, loc="right", **_NOTE)
    return ax


def column_effects(
    model: Model, X: Any, columns: Sequence[str] | None = None, *, label: Any = None, max_columns: int = 12
) -> Figure:
    """A figure with a `column_effect` for each of `columns`, by default those that move the scores most.

    The panels share their vertical scale, so that the columns can be compared.
    """
    labels = _labels(checked_model(model), label)
    cells = read_cells(X, model.columns, model.used_columns)
    if columns is None:
        parts = (by_column(model, _sample(cells), *model.weights_for(each))[1:] for each in labels)
        spreads = np.sum([np.abs(each - each.mean(axis=1, keepdims=True)).mean(axis=1) for each in parts], 0)
        places = [model.used_columns[i] for i in np.argsort(-spreads, kind="stable")[:max_columns]]
    else:
        places = [used_column(model, name) for name in ([columns] if isinstance(columns, str) else columns)]
    if not places:
        raise ValueError("there is no column to draw: the formula reads none, or none was named")
    across = min(len(places), 2 if len(places) == 4 else 3)
    down = math.ceil(len(places) / across)
    figure = pyplot.figure(figsize=(0.8 + 3.6 * across, 0.4 + 2.9 * down), layout="constrained")
    for number, place in enumerate(places):
        ax = figure.add_subplot(down, across, number + 1, sharey=figure.axes[0] if number else None)
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelleft=number % across == 0)
        handles = _draw_column(ax, model, cells, place, labels)
    figure.supylabel(
        folded(f"effect on {score_title(model, label)}", 30 * down), fontsize="medium", **LITERAL
    )
    if len(labels) > 1:
        legend_beside(figure.axes[across - 1], handles, labels)
    figure.supxlabel(_KEY + f"\n{_DOTS}" * any(each.collections for each in figure.axes), **_NOTE)
    if columns is None and len(places) < len(model.used_columns):
        figure.suptitle(f"The {len(places)} strongest of {len(model.used_columns)} columns")
    return figure


def _labels(model: Model, label: Any) -> list[Any]:
    if label is None and len(model.biases) > 1:
        return model.plain_classes
    model.weights_for(label)  # refuses a wrong label before there is a figure
    return [label]


def _sample(cells: np.ndarray) -> np.ndarray:
    return cells[np.random.default_rng(0).choice(len(cells), min(len(cells), _MAX_POINTS), replace=False)]


def _draw_column(ax: Axes, model: Model, cells: np.ndarray, place: int, labels: list[Any]) -> list[Any]:
    """Draw one panel, and return each label's handle for a legend."""
    column, position = model.columns[place], model.used_columns.index(place)
    own, sample = cells[:, position], _sample(cells)
    is_curve = column.kind == "number" and np.fmax.reduce(own) > np.fmin.reduce(own)
    if is_curve:
        points = _number_axis(ax, own[~np.isnan(own)])
        across, dots = points, sample[:, position]
    else:
        points = _category_axis(ax, column, own)
        across = np.arange(len(points))
        dots = pd.Index(points).get_indexer(sample[:, position]).astype(np.float64)
        dots = np.where(dots < 0, np.nan, dots + np.random.default_rng(0).uniform(-0.2, 0.2, len(dots)))
    interacts = any(place in read and len(read) > 1 for read in (columns_of([term]) for term in model.terms))
    style: dict[str, Any] = (
        {"linewidth": 2} if is_curve else {"linestyle": "", "marker": "_", "ms": 18, "mew": 2.5}
    )
    handles, title = [], column.name
    for label, colour in zip(labels, colours(len(labels)), strict=True):
        handles += ax.plot(across, effects_at(model, place, points, label), color=colour, zorder=3, **style)
        if interacts and len(labels) == 1:
            parts = by_column(model, sample, *model.weights_for(label))[1 + position]
            shown = (dots >= across[0] - 0.5 * (not is_curve)) & (dots <= across[-1] + 0.5 * (not is_curve))
            ax.scatter(dots[shown], parts[shown], 5, "C1", alpha=0.35, linewidths=0, zorder=2)
    title = folded(title)
    if is_curve and len(labels) == 1 and (missing := np.isnan(own).mean()):
        effect = effects_at(model, place, np.array([np.nan]), labels[0]).item()
        title += f"\n(missing in {_percent(missing)} of rows: effect {_amount(effect, '+')})" * (effect != 0)
    ax.set_xlabel(title, **LITERAL)
    ax.axhline(0, color="0.6", linewidth=0.8, zorder=1)
    ax.use_sticky_edges = False
    ax.margins(y=0.1)
    return handles


def _number_axis(ax: Axes, values: np.ndarray) -> np.ndarray:
    """Draw the spread, and return the points of a curve. A thin tail longer than all the rest is left out."""
    low, high = np.quantile(values, [0.005, 0.995])
    if high > low:
        values = values[(values >= low - (high - low) / 2) & (values <= high + (high - low) / 2)]
    points = curve_points(values)
    if len(points) <= _SPREAD_BARS and not (points % 1).any() and np.ptp(points) <= _SPREAD_BARS:
        counts, edges = np.histogram(values, np.arange(points[0] - 0.5, points[-1] + 1))
        ax.locator_params("x", integer=True)
    else:
        counts, edges = np.histogram(values, _SPREAD_BARS)
    _draw_spread(ax, (edges[1:] + edges[:-1]) / 2, counts, edges[1] - edges[0])
    return points


def _category_axis(ax: Axes, column: Column, cells: np.ndarray) -> np.ndarray:
    """Name and draw the commonest different cells, and return them."""
    if column.kind == "date":
        cells = cells * 0
    distinct, counts = np.unique(cells, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES])
    names = [folded(_cell_text(column, cell), 18, 3) for cell in distinct[kept]]
    longest = max(len(line) for name in names for line in name.split("\n"))
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(
        range(len(kept)), names, size="small", **LITERAL, **(slant if longest * len(kept) > 40 else {})
    )
    ax.set_xlim(-0.6, len(kept) - 0.4)
    if len(kept) < len(distinct):
        ax.set_title(f"the {len(kept)} commonest of {len(distinct)}", size="small")
    _draw_spread(ax, np.arange(len(kept)), counts[kept], 0.7)
    return distinct[kept]


def _draw_spread(ax: Axes, centres: np.ndarray, counts: np.ndarray, width: float) -> None:
    heights = _SPREAD_HEIGHT * counts / counts.max()
    ax.bar(centres, heights, width, color=_GREY, transform=ax.get_xaxis_transform(), zorder=0)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share > 0.99 else f"{100 * share:.2g}%"


def _cell_text(column: Column, cell: float) -> str:
    if math.isnan(cell):
        return "(missing)"
    if column.kind == "category":
        return column.categories[int(cell)] if cell >= 0 else "(unseen)"
    return "(present)" if column.kind == "date" else _amount(cell)


def _amount(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if 1000 <= abs(value) < 1e12 else f"{value:{sign}.4g}"


def decision(
    model: Model,
    row: Any,
    ax: Axes | None = None,
    *,
    by: str = "column",
    label: Any = None,
    max_parts: int = 12,
) -> Axes:
    """The steps from the typical row's score to one row's, the largest first.

    row: a table of one row, a mapping from names to cells, a pandas series, or a flat array.
    by: "column" or "term", as for `Model.contributions`.
    label: the class whose score is drawn. Above two classes, the default is the predicted one.
    """
    X = _one_row(row)
    cells = read_cells(X, checked_model(model).columns, model.used_columns)
    if len(cells) != 1:
        raise ValueError(f"decision draws one row, and got {len(cells)}; pick one, as in X.iloc[[0]]")
    prediction = model.predict(X).tolist()[0]
    label = prediction if label is None and len(model.biases) > 1 else label
    frame = model.contributions(X, by, label)
    baseline, parts, names = frame.iloc[0, 0], frame.to_numpy()[0, 1:], list(frame.columns[1:])
    if by == "column":
        columns = [model.columns[place] for place in model.used_columns]
        names = [
            f"{each.name} = {_cell_text(each, cell)}" for each, cell in zip(columns, cells[0], strict=True)
        ]
    order = np.argsort(-np.abs(parts), kind="stable")[: np.count_nonzero(parts)]
    steps = [(names[i], parts[i]) for i in order]
    if len(steps) > max_parts + 1:
        steps[max_parts:] = [(f"{len(steps) - max_parts} others", parts[order[max_parts:]].sum())]
    ends = baseline + np.cumsum([0.0, *(part for _, part in steps)])

    ticks = ["typical row", *(folded(name, 44) for name, _ in steps), "this row"]
    ax = axes_for(ax, 8.0, 1.3 + len(ticks) * (0.17 + 0.15 * max(tick.count("\n") + 1 for tick in ticks)))
    text: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": "small"}
    for level, ((_, part), start) in enumerate(zip(steps, ends, strict=False), start=1):
        ax.barh(level, part, 0.6, start, color="C1" if part > 0 else "C0", zorder=2)
        ax.annotate(_amount(part, "+"), (start + max(part, 0), level), (4, 0), **text)
    ax.vlines(ends, np.arange(len(ends)), np.arange(len(ends)) + 1, color="0.5", linewidth=0.8, zorder=1)
    for level, score in ((0, ends[0]), (len(ends), ends[-1])):
        ax.plot(score, level, "o", color="black")
        ax.annotate(_amount(score), (score, level), (7, 0), weight="bold", **text)
    if len(model.plain_classes) == 2:
        ax.axvline(0, color="0.6", linestyle=":", zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    ax.set_yticks(range(len(ticks)), ticks, size="small", **LITERAL)
    ax.set_ylim(len(ticks) - 0.4, -0.6)
    ax.set_xlabel(folded(score_title(model, label).removeprefix("the "), 60), **LITERAL)
    if model.classes is None:
        ax.set_title(f"Predicts {_amount(prediction)}")
    else:
        sureness = (
            ""
            if model.info.get("class_weighted")
            else f", probability {_percent(model.predict_proba(X).max())}"
        )
        ax.set_title(folded(f"Predicts {prediction}{sureness}", 60), **LITERAL)
    return ax


def _one_row(row: Any) -> Any:
    if isinstance(row, pd.Series):
        return row.to_dict()
    is_flat = isinstance(row, np.ndarray | list | tuple) and len(row) and pd.api.types.is_scalar(row[0])
    return [row] if is_flat else row
