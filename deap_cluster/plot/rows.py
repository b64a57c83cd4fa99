"""What a model does on a table: its outputs by class, each term's effect, and its decision boundary."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from ..data.schema import read_cells
from ..fitted import Model
from ..model.terms import Step
from ..model.text import format_term
from .canvas import LITERAL, axes_for, checked_model, colours, legend_beside, shortened

_BINS = 50
_GRID = 250
_MAX_POINTS = 5000
_LABEL_WIDTH = 44
_LINEAR_EFFECTS = 10.0
_WEIGHT_STYLE: dict[str, Any] = {"va": "center", "fontsize": "x-small", "color": "0.35"}


def _class_numbers(model: Model, y: Any, n_rows: int) -> np.ndarray:
    labels = np.ravel(y)
    if len(labels) != n_rows:
        raise ValueError(f"X and y have inconsistent lengths: {n_rows} rows and {len(labels)} labels")
    numbers = pd.Index(model.plain_classes).get_indexer(labels)
    if (numbers < 0).any():
        stranger = labels[numbers < 0].tolist()[0]
        raise ValueError(f"y holds {stranger!r}, but the model's classes are {model.plain_classes}")
    return numbers


def _axis(model: Model, X: Any) -> tuple[np.ndarray, list[float]]:
    """Each row's place along the program's output, or else along the score, and where the label changes."""
    if len(model.terms) != 1:
        return model.scores(X)[:, 0], [0.0]
    threshold = -model.biases[0] / model.weights[0, 0]
    match model.terms[0]:
        case Step(operands=(Step(operands=(output, float() as mean)) as distance, again)) if (
            again is distance and model.biases[0] == math.log(2)
        ):  # the Gaussian rule, whose term is the squared distance of the output from a class's mean
            bare = Model(model.columns, model.classes, [output], [1.0], [0.0])
            return bare.scores(X)[:, 0], [mean - math.sqrt(threshold), mean + math.sqrt(threshold)]
    return model.term_values(X)[:, 0], [threshold]


def class_outputs(model: Model, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Two classes along the program's output, with their means and the threshold between the labels.

    A model of several terms is drawn along its score. The end bars collect any far outliers.
    """
    if len(checked_model(model).classes) != 2:
        raise ValueError(f"class_outputs draws two classes, and this model has {len(model.classes)}")
    outputs, thresholds = _axis(model, X)
    numbers = _class_numbers(model, y, len(outputs))
    sides = {number: outputs[numbers == number] for number in np.unique(numbers).tolist()}
    bulk = np.concatenate([np.percentile(side, [15, 85]) for side in sides.values()])
    reach = np.ptp(bulk) or np.inf
    shown = np.clip(outputs, bulk.min() - reach, bulk.max() + reach)
    low, high = np.histogram_bin_edges(np.r_[shown, thresholds], 1) - thresholds[0]
    width = (high - low) / _BINS
    # The threshold is an edge, so that no bar mixes the two labels.
    edges = thresholds[0] + width * np.arange(math.floor(low / width), math.ceil(high / width) + 1)

    ax = axes_for(ax, 7.6)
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
    ax.set(xlabel="program output" if len(model.terms) == 1 else "score", ylabel="rows")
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
    labels = [
        textwrap.fill(format_term(model, model.terms[term]), _LABEL_WIDTH, max_lines=3, placeholder=" …")
        for term in order
    ]
    boxes = np.count_nonzero(model.weights[:, order], axis=0)
    heights = (
        np.maximum(np.minimum(0.5 * boxes, 4), [0.8 * label.count("\n") + 0.8 for label in labels]) + 0.5
    )
    centres = heights.cumsum() - heights / 2

    ax = axes_for(ax, 8.4, 1.4 + 0.22 * heights.sum())
    palette = colours(len(model.weights))
    for term, centre, height in zip(order, centres, heights, strict=True):
        scores = np.flatnonzero(model.weights[:, term])
        pitch = min((height - 0.5) / len(scores), 0.8)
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
    if np.abs(ax.get_xlim()).max() > 10 * _LINEAR_EFFECTS:  # one huge term would flatten all the others
        ax.set_xscale("symlog", linthresh=_LINEAR_EFFECTS)
        ax.locator_params("x", numticks=7)
    ax.axvline(0, color="0.7", linewidth=1, zorder=0)
    ax.set_yticks(centres, labels, fontsize="small", **LITERAL)
    ax.set_ylim(max(heights.sum(), 1), 0)
    if len(model.weights) == 1:
        ax.set_xlabel(f"effect on the log-odds of {shortened(model.plain_classes[-1])}", **LITERAL)
    else:
        ax.set_xlabel("effect on each class's score")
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
    """
    pair = _two_columns(checked_model(model), columns)
    held = [column for column in model.used_columns if column not in pair]
    cells = pd.DataFrame(read_cells(X, model.columns, [*pair, *held]))
    numbers = _class_numbers(model, model.predict(X) if y is None else y, len(cells))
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
    regions = _class_numbers(model, model.predict(grid), len(grid)).reshape(_GRID, _GRID)

    ax = axes_for(ax, 7.0, 4.6)
    palette = colours(len(model.classes))
    extent = (ticks[0][0], ticks[0][-1], ticks[1][0], ticks[1][-1])
    style: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest", "alpha": 0.2}
    ax.imshow(regions, ListedColormap(palette), vmin=-0.5, vmax=len(palette) - 0.5, extent=extent, **style)
    drawn = np.random.default_rng(0).permutation(len(cells))[:_MAX_POINTS]
    points = cells.iloc[drawn]
    ax.scatter(points[0], points[1], 16, [palette[n] for n in numbers[drawn]], edgecolors="white", lw=0.4)
    legend_beside(ax, [Patch(color=colour) for colour in palette], model.plain_classes)
    ax.set_xlabel(shortened(names[0]), **LITERAL)
    ax.set_ylabel(shortened(names[1]), **LITERAL)
    if held:
        ax.set_title("Other columns are held at typical values", fontsize="medium")
    return ax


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
