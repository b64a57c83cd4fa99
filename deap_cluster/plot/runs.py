"""How a search went: its convergence, the clusters of a stage, and the front of sizes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..fitted import Model
from .canvas import axes_for, checked_model, colours, legend, legend_beside, shortened

if TYPE_CHECKING:
    from ..punn import Stage

_NOT_FITNESS = ("gen", "nevals", "evals", "stage", "std")
_FIELD_NAMES = {"max": "best", "avg": "population mean"}


def convergence(
    logbooks: Any,
    ax: Axes | None = None,
    *,
    fields: str | Sequence[str] | None = None,
    label: str | None = None,
) -> Axes:
    """Fitness by generation from a DEAP `Logbook`, or its median and quartiles over a list of them.

    fields: what to draw, with "chapter.field" for a chapter's. By default "max", or else the first statistic.
    label: a name for these runs, to compare several calls on the same axes.

    A run that ended early keeps its last value. Each HEPCD stage is marked at the fitness that it reached.
    """
    runs = [logbooks] if len(logbooks) and isinstance(logbooks[0], dict) else list(logbooks)
    if not runs or not all(len(run) for run in runs):
        raise ValueError("a logbook is empty, so there is nothing to draw")
    fields = [_default_field(runs[0])] if fields is None else [fields] if isinstance(fields, str) else fields
    curves = [_aligned([_series(run, field) for run in runs]) for field in fields]
    ax = axes_for(ax)
    for field, (generations, values) in zip(fields, curves, strict=True):
        low, median, high = np.percentile(values, [25, 50, 75], axis=0)
        name = _FIELD_NAMES.get(field, field)
        name = name if label is None else label if len(fields) == 1 else f"{label}, {name}"
        (line,) = ax.plot(generations, median, marker="o" if len(median) == 1 else "", label=name, gid="run")
        if len(runs) > 1:
            ax.fill_between(generations, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    _mark_stages(ax, runs)
    ax.set(xlabel="generation", ylabel="fitness")
    if len(runs) > 1:
        ax.set_ylabel(f"fitness: median and quartiles of {len(runs)} runs")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    named = [each for each in ax.lines if each.get_gid() == "run"]
    legend(ax, named, [each.get_label() for each in named])
    return ax


def _fields_of(logbook: Any) -> list[str]:
    chapters = getattr(logbook, "chapters", {}).items()
    return [*logbook[0], *(f"{name}.{field}" for name, chapter in chapters for field in _fields_of(chapter))]


def _default_field(logbook: Any) -> str:
    statistics = [field for field in _fields_of(logbook) if field.rpartition(".")[2] not in _NOT_FITNESS]
    if not statistics:
        raise ValueError("the logbook holds no statistics; give the algorithm stats=tools.Statistics(...)")
    preferred = ("max", "fitness.max", "min", "fitness.min")
    return next((field for field in preferred if field in statistics), statistics[0])


def _series(logbook: Any, field: str) -> dict[float, float]:
    """A field by generation. A statistic of several objectives gives the first."""
    if field not in _fields_of(logbook):
        raise ValueError(f"the logbook has no field {shortened(field)!r}; it has {_fields_of(logbook)}")
    entries = logbook
    while field not in entries[0]:
        chapter, _, field = field.partition(".")
        entries = entries.chapters[chapter]
    return {
        outer.get("gen", number): float(np.ravel(entry[field])[0])
        for number, (outer, entry) in enumerate(zip(logbook, entries, strict=False))
        if field in entry
    }


def _aligned(series: list[dict[float, float]]) -> tuple[list[float], np.ndarray]:
    generations = sorted(set().union(*series))
    curves = (np.array(sorted(each.items())) for each in series)
    return generations, np.array([np.interp(generations, each[:, 0], each[:, 1]) for each in curves])


def _mark_stages(ax: Axes, runs: list[Any]) -> None:
    reached: dict[float, list[float]] = {}
    for run in runs:
        for number, entry in enumerate(run):
            if "stage" in entry:
                reached.setdefault(entry.get("gen", number), []).append(entry["stage"])
    if reached:
        colour, medians = ax.lines[-1].get_color(), [np.median(each) for each in reached.values()]
        ax.plot(list(reached), medians, "D", color=colour, label="refined at a stage", gid="run")
    for generation in reached:
        ax.axvline(generation, color="0.7", linestyle=":", linewidth=1, zorder=0)


def stage_clusters(stage: "Stage", ax: Axes | None = None) -> Axes:
    """The networks of one HEPCD stage, placed so that those which get the same rows right lie together.

    The axes are the first two principal components of the vectors that k-means saw.
    """
    centred = stage.correct - stage.correct.mean(axis=0)
    left, spreads, _ = np.linalg.svd(centred, full_matrices=False)
    points = np.pad(left * spreads, [(0, 0), (0, 1)])[:, :2]
    ax = axes_for(ax, 7.6)
    handles, labels = [], []
    for chosen, refined, colour in zip(
        stage.chosen, stage.refined_accuracies, colours(len(stage.chosen)), strict=True
    ):
        x, y = points[stage.clusters == stage.clusters[chosen]].T
        handles.append(ax.scatter(x, y, s=18, color=colour, alpha=0.5, linewidths=0))
        ax.scatter(
            points[chosen, 0], points[chosen, 1], s=170, marker="*", color=colour, ec="black", zorder=3
        )
        labels.append(f"{len(x)}: {stage.accuracies[chosen]:.1%} → {refined:.1%}")
    title = "Networks in the cluster:\ntraining accuracy of its ★\nbefore → after refinement"
    legend_beside(ax, handles, labels, title=title, title_fontsize="small")
    ax.set(xlabel="first principal component", ylabel="second principal component")
    ax.set_title(f"Clusters at generation {stage.generation}")
    return ax


def front(models: Sequence[Model], ax: Axes | None = None) -> Axes:
    """Size against validation loss for each model of a `front_`, with a ring around the chosen one."""
    if not len(models) or not all("validation_loss" in checked_model(model).info for model in models):
        raise ValueError("give models that have info['validation_loss'], such as a fitted front_")
    models = sorted(models, key=lambda model: model.size)
    sizes, losses = [model.size for model in models], [model.info["validation_loss"] for model in models]
    ax = axes_for(ax)
    ax.plot(sizes, losses, "o-", markersize=4)
    for model, size, loss in zip(models, sizes, losses, strict=True):
        if model.info.get("chosen") == 1.0:
            ring = ax.plot(size, loss, "o", markersize=13, fillstyle="none", color="C3", markeredgewidth=2)
            legend(ax, ring, [f"chosen: size {size}"], borderpad=0.8)
    ax.set(xlabel="size of the formula", ylabel="estimated validation loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return ax
