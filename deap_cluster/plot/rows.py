"""What a model does on a table: its outputs by class, each term's effect, and its decision boundary."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from ..data.schema import read_cells
from ..data.targets import checked_numbers, positions_among
from ..fitted import Model
from ..model.conditions import operands_of
from .canvas import LITERAL, axes_for, checked_model, colours, folded, legend_beside, score_title

_BINS = 50
_TAIL = 0.01  # the share of each class, at each end, that the axis need not reach
_HEAVY_TAILS = 40  # the shown range in median distances, past which most rows would share a few bars
_GRID = 250
_MAX_POINTS = 5000
_LABEL_WIDTH = 44
_LINEAR_EFFECTS = 10.0
_WEIGHT_STYLE: dict[str, Any] = {"va": "center", "fontsize": "x-small", "color": "0.35"}


def _axis(model: Model, X: Any) -> tuple[np.ndarray, list[float], str]:
    """Each row's place along a lone term or else along the score, where the label changes, and a title."""
    cutoff = model.cutoff[1]
    if len(model.terms) != 1 or not model.weights.any():
        return model.scores(X)[:, 0], [cutoff], "score"
    term, threshold = model.terms[0], (cutoff - model.biases[0]) / model.weights[0, 0]
    roots = set(operands_of(term, "square") or operands_of(term, "mul"))
    if len(roots) != 1 or threshold <= 0:
        return model.term_values(X)[:, 0], [threshold], "program output"
    # The Gaussian rule's term is the squared distance from a class's mean, and the class lies on both sides.
    distances = model.replace(terms=list(roots), weights=[1.0], biases=[0.0]).scores(X)[:, 0]
    return distances, [-math.sqrt(threshold), math.sqrt(threshold)], "program output, centred"


class _Squeeze(NamedTuple):
    """An axis that is straight within `width` of 0, and ever more compressed beyond. None is all straight."""

    width: float | None

    def forwards(self, values: Any) -> Any:
        return np.arcsinh(np.arcsinh(values / self.width)) if self.width else values

    def backwards(self, places: Any) -> Any:
        return self.width * np.sinh(np.sinh(np.clip(places, -7, 7))) if self.width else places

    def ticks(self, low: float, high: float) -> dict[float, str]:
        """0 and powers of ten, as many as have room."""
        ticks, room = {0.0: "0"}, (self.forwards(high) - self.forwards(low)) / 9
        for sign, end in (("-", -low), ("", high)):
            last = 0.0
            for power in range(-300, 301):
                if 10.0**power <= end and (place := self.forwards(10.0**power)) >= last + room:
                    ticks[float(f"{sign}1e{power}")], last = f"${sign}10^{{{power}}}$", place
        return ticks


def _bin_edges(sides: Sequence[np.ndarray], thresholds: list[float]) -> tuple[np.ndarray, _Squeeze]:
    """Edges, one of them at the first threshold, and the axis along which they are evenly spaced."""
    ends = [np.quantile(side, _TAIL, method="higher") for side in sides] + thresholds
    ends += [np.quantile(side, 1 - _TAIL, method="lower") for side in sides]
    low, high, outputs = min(ends), max(ends), np.concatenate(sides)
    middle = np.median(outputs)
    is_heavy = (
        high - low > _HEAVY_TAILS * np.median(np.abs(outputs - middle)) > 0 and abs(middle) < high - low
    )
    axis = _Squeeze(float(np.median(np.abs(outputs[outputs != 0]))) if is_heavy else None)
    low, high, origin, places = map(axis.forwards, (low, high, thresholds[0], outputs))
    margin = (high - low) / 4
    low, high = np.histogram_bin_edges(np.r_[places.clip(low - margin, high + margin), low, high], 1) - origin
    bar = (high - low) / _BINS
    return axis.backwards(origin + bar * np.arange(math.floor(low / bar), math.ceil(high / bar) + 1)), axis


def class_outputs(model: Model, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Two classes along the model's score, with their means and the threshold between the labels.

    A model of one term is drawn along that term. Outputs that span many powers of ten get an axis that is
    compressed away from 0. The end bars collect any lone outliers.
    """
    if len(checked_model(model).plain_classes) != 2:
        found = "is a regression" if model.classes is None else f"has {len(model.classes)}"
        raise ValueError(f"class_outputs draws two classes, and this model {found}")
    outputs, thresholds, title = _axis(model, X)
    numbers = positions_among(model.plain_classes, y, len(outputs))
    sides = {number: outputs[numbers == number] for number in np.unique(numbers).tolist()}
    edges, axis = _bin_edges(list(sides.values()), thresholds)

    ax = axes_for(ax, 7.6)
    if axis.width:
        ticks = axis.ticks(edges[0], edges[-1])
        ax.set_xscale("function", functions=(axis.forwards, axis.backwards))
        ax.set_xticks(list(ticks), list(ticks.values()))
        title += " (compressed away from 0)"
    handles: list[Any] = []
    labels = []
    for number, side in sides.items():
        colour, name = colours(2)[number], model.plain_classes[number]
        counts = np.histogram(side.clip(edges[0], edges[-1]), edges)[0]
        handles.append(ax.stairs(counts, edges, fill=True, color=colour, alpha=0.5))
        place = np.clip(side.mean(), edges[0], edges[-1])
        handles.append(ax.axvline(place, color=colour, linestyle="--"))
        labels += [
            name,
            f"mean of {name}" + ("" if place == side.mean() else f": {side.mean():.2g}, off scale"),
        ]
    lines = [ax.axvline(threshold, color="black") for threshold in thresholds]
    legend_beside(ax, [*handles, lines[0]], [*labels, "threshold"])
    ax.set(xlabel=title, ylabel="rows")
    return ax


def term_effects(model: Model, X: Any, ax: Axes | None = None, *, max_terms: int = 15) -> Axes:
    """How far each term moves the scores from their means over the rows, with the strongest term on top.

    A box spans the middle half of the rows, and its whiskers the middle 90%. Its weight is beside it.
    """
    values = checked_model(model).term_values(X)
    values -= values.mean(axis=0)
    spans = np.percentile(values, [5, 25, 50, 75, 95], axis=0).reshape(5, -1)
    strengths = values.std(axis=0) * np.abs(model.weights).sum(axis=0)
    order = np.argsort(-strengths, kind="stable")[:max_terms]
    names = model.term_names
    labels = [folded(names[term], _LABEL_WIDTH) for term in order]
    boxes = np.count_nonzero(model.weights[:, order], axis=0)
    heights = (
        np.maximum(np.minimum(0.5 * boxes, 4), [0.8 * label.count("\n") + 0.8 for label in labels]) + 0.5
    )
    centres = heights.cumsum() - heights / 2

    ax = axes_for(ax, 8.4, 1.4 + 0.22 * heights.sum())
    palette = colours(len(model.weights))
    for term, centre, height in zip(order, centres, heights, strict=True):
        scores = np.flatnonzero(model.weights[:, term])
        pitch = min((height - 0.5) / max(len(scores), 1), 0.8)
        for place, score in enumerate(scores):
            level = centre + pitch * (place - (len(scores) - 1) / 2)
            first, low, median, high, last = np.sort(model.weights[score, term] * spans[:, term])
            ax.hlines(level, first, last, color=palette[score], linewidth=1.2)
            ax.barh(level, high - low, 0.8 * pitch, low, color=palette[score])
            ax.vlines(median, level - 0.4 * pitch, level + 0.4 * pitch, color="black", linewidth=1)
            weight = f"weight {model.weights[score, term]:+.3g}"
            ax.annotate(weight, (last, level), (4, 0), textcoords="offset points", **_WEIGHT_STYLE)
    ax.use_sticky_edges = False
    ax.margins(x=0.22)
    # One huge term would flatten all the others.
    if model.loss.link != "identity" and np.abs(ax.get_xlim()).max() > 10 * _LINEAR_EFFECTS:
        ax.set_xscale("symlog", linthresh=_LINEAR_EFFECTS)
        ax.locator_params("x", numticks=7)
    ax.axvline(0, color="0.7", linewidth=1, zorder=0)
    ax.set_yticks(centres, labels, fontsize="small", **LITERAL)
    ax.set_ylim(max(heights.sum(), 1), 0)
    ax.set_xlabel(folded(f"effect on {score_title(model)}", 60), **LITERAL)
    if len(model.weights) > 1:
        legend_beside(ax, [Patch(color=colour) for colour in palette], model.plain_classes)
    if not model.terms:
        ax.set_title("The formula has no terms")
    elif len(order) < len(model.terms):
        ax.set_title(f"The {len(order)} strongest of {len(model.terms)} terms")
    return ax


def decision_boundary(
    model: Model, X: Any, y: Any = None, ax: Axes | None = None, *, columns: Sequence[str | int] | None = None
) -> Axes:
    """The label over the plane of two number columns, under the rows, coloured by `y` or else by label.

    `columns` are names or positions, by default the first two that the model reads. Any other column is held
    at its median or commonest category, so a row can be labelled rightly and still lie on another colour.
    For a regression, the colours are its predictions.
    """
    pair = _two_columns(checked_model(model), columns)
    held = [column for column in model.used_columns if column not in pair]
    cells = pd.DataFrame(read_cells(X, model.columns, [*pair, *held]))
    numbers = _colour_numbers(model, model.predict(X) if y is None else y, len(cells))
    names = [model.columns[column].name for column in pair]
    if cells[[0, 1]].isna().all().any():
        raise ValueError(f"one of the columns {names} is empty in these rows")
    ticks = [np.linspace(*_padded(cells[place].min(), cells[place].max()), _GRID) for place in (0, 1)]
    grid = pd.DataFrame({name: each.ravel() for name, each in zip(names, np.meshgrid(*ticks), strict=True)})
    typical = {}
    for place, column in enumerate((model.columns[each] for each in held), start=2):
        known = cells[place][cells[place] >= 0] if column.kind == "category" else cells[place].dropna()
        is_text = column.kind == "category" and len(known)
        typical[column.name] = column.categories[int(known.mode()[0])] if is_text else known.median()
    grid = grid.join(pd.DataFrame(typical, index=grid.index))
    regions = _colour_numbers(model, model.predict(grid), len(grid)).reshape(_GRID, _GRID)

    ax = axes_for(ax, 7.0, 4.6)
    extent = (ticks[0][0], ticks[0][-1], ticks[1][0], ticks[1][-1])
    style: dict[str, Any] = {
        "origin": "lower",
        "aspect": "auto",
        "interpolation": "nearest",
        "extent": extent,
    }
    if model.classes is None:
        scale: dict[str, Any] = {"cmap": "viridis", "vmin": numbers.min(), "vmax": numbers.max()}
        bar = ax.figure.colorbar(ax.imshow(regions, **scale, **style), ax=ax)
        bar.set_label(folded(model.target or "prediction", 45), **LITERAL)
    else:
        palette = colours(len(model.classes))
        scale = {"cmap": ListedColormap(palette), "vmin": -0.5, "vmax": len(palette) - 0.5}
        ax.imshow(regions, alpha=0.2, **scale, **style)
        legend_beside(ax, [Patch(color=colour) for colour in palette], model.plain_classes)
    drawn = np.random.default_rng(0).permutation(len(cells))[:_MAX_POINTS]
    points = cells.iloc[drawn]
    ax.scatter(points[0], points[1], 16, numbers[drawn], edgecolors="white", lw=0.4, **scale)
    ax.set_xlabel(folded(names[0], 60), **LITERAL)
    ax.set_ylabel(folded(names[1], 45), **LITERAL)
    if held:
        ax.set_title("Other columns are held at typical values", fontsize="medium")
    return ax


def _colour_numbers(model: Model, y: Any, n_rows: int) -> np.ndarray:
    return (
        checked_numbers(y, n_rows)
        if model.classes is None
        else positions_among(model.plain_classes, y, n_rows)
    )


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = (high - low) / 20 or max(abs(low) / 20, 0.5)
    return low - margin, high + margin


def _two_columns(model: Model, wanted: Sequence[str | int] | None) -> list[int]:
    numeric = {column.name: place for place, column in enumerate(model.columns) if column.kind == "number"}
    if wanted is None:
        wanted = sorted(numeric.values(), key=lambda place: place not in model.used_columns)[:2]
    pair = [numeric.get(each, -1) if isinstance(each, str) else each for each in wanted]
    if len(pair) != 2 or len(set(pair) & set(numeric.values())) != 2:
        raise ValueError(f"a boundary needs two different number columns out of {list(numeric)[:20]}")
    return pair
