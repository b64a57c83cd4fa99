"""How a search went: its convergence, the clusters of a stage, and the front of sizes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..fitted import Model
from ..settings import check_choice
from .canvas import axes_for, checked_model, colours, legend, legend_beside, shortened

if TYPE_CHECKING:
    from ..evolution import Stage

_NOT_FITNESS = ("gen", "nevals", "evals", "stage", "std")
_FIELD_NAMES = {"avg": "population mean", "validation": "best, on held-out rows"}
_AXES = {"generations": "generation", "evaluations": "evaluations", "seconds": "seconds"}
_DASHES = ("-", "--", ":", "-.")
_MOST_POINTS = 2000


def convergence(
    logbooks: Any,
    ax: Axes | None = None,
    *,
    x: str = "generations",
    field: str | None = None,
    fields: str | Sequence[str] | None = None,
    label: str | None = None,
) -> Axes:
    """Fitness over a run from a DEAP `Logbook`, or its median and quartiles over a list of them.

    >>> plot.convergence({"tournament": logs, "lexicase": more_logs}, x="evaluations", field="validation")

    logbooks: one, a list, or a dict that gives a label to each of several.
    x: "generations", "evaluations" or "seconds". Only our loops record seconds.
    field, fields: what to draw, with "chapter.field" for a chapter's. By default the best fitness.
    label: a name for these runs, to compare several calls on the same axes.

    A run that ended early keeps its last value. Each HEPCD stage is marked at the fitness that it reached.
    """
    check_choice("x", x, _AXES)
    if field is not None and fields is not None:
        raise ValueError("give field or fields, not both")
    wanted = field or fields
    given = logbooks if isinstance(logbooks, Mapping) else {label: logbooks}
    groups = {name: _runs_of(each) for name, each in given.items() or [(None, [])]}
    curves = []
    for name, runs in groups.items():
        own = [wanted or _default_field(runs[0])] if isinstance(wanted, str | None) else wanted
        for each in own:
            what = _FIELD_NAMES.get(each, each)
            title = what if name is None else name if len(own) == 1 else f"{name}, {what}"
            curves.append((name, title, each, runs, *_aligned([_series(run, each, x) for run in runs])))

    ax = axes_for(ax)
    drawn: dict[Any, list[Line2D]] = {name: [] for name in groups}
    for name, title, each, runs, places, values in curves:
        low, median, high = np.percentile(values, [25, 50, 75], axis=0)
        style: dict[str, Any] = {"marker": "o" if len(median) == 1 else ""}
        if name is not None and (kin := drawn[name]):  # a group has one colour, and its fields differ in dash
            style |= {"color": kin[0].get_color(), "linestyle": _DASHES[len(kin) % len(_DASHES)]}
        (line,) = ax.plot(places, median, label=title, gid="run", **style)
        drawn[name].append(line)
        if len(runs) > 1:
            ax.fill_between(places, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        if each in ("best", "max", "min"):
            _mark_stages(ax, runs, x)
    quantities = {_quantity_of(curve[2]) for curve in curves}
    quantity = ", ".join(sorted(quantities - {"held-out fitness"} or quantities))
    counts = {len(runs) for runs in groups.values()}
    if counts != {1}:
        quantity += ": median and quartiles" + f" of {max(counts)} runs" * (len(counts) == 1)
    ax.set(xlabel=_AXES[x], ylabel=quantity)
    if x != "seconds":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter("{x:,.0f}")
    named = [each for each in ax.lines if each.get_gid() == "run"]
    legend(ax, named, [each.get_label() for each in named])
    return ax


def _quantity_of(field: str) -> str:
    """A chapter's statistics are of what the chapter is named for."""
    return "held-out fitness" if field == "validation" else field.rpartition(".")[0] or "fitness"


def _runs_of(logbooks: Any) -> list[Any]:
    runs = [logbooks] if len(logbooks) and isinstance(logbooks[0], dict) else list(logbooks)
    if not runs or not all(len(run) for run in runs):
        raise ValueError("a logbook is empty, so there is nothing to draw")
    return runs


def _fields_of(logbook: Any) -> list[str]:
    chapters = getattr(logbook, "chapters", {}).items()
    return [*logbook[0], *(f"{name}.{field}" for name, chapter in chapters for field in _fields_of(chapter))]


def _default_field(logbook: Any) -> str:
    """Our loops log the best. A stock loop's log does not say which end that is, but it shows."""
    statistics = [field for field in _fields_of(logbook) if field.rpartition(".")[2] not in _NOT_FITNESS]
    if not statistics:
        raise ValueError("the logbook holds no statistics; give the algorithm stats=tools.Statistics(...)")
    if "best" in statistics:
        return "best"
    for chapter in ("", "fitness."):
        ends = [name for name in (f"{chapter}max", f"{chapter}min") if name in statistics]
        if len(ends) == 2:
            highest, lowest = (_series(logbook, name, "generations")[1] for name in ends)
            rise = highest[-1] - highest[0]
            # The best end ought not to fall back, while mutation throws the other one about.
            return ends[int(lowest[-1] < lowest[0] and (rise <= 0 or _wobble(lowest) < _wobble(highest)))]
        if ends:
            return ends[0]
    return statistics[0]


def _wobble(values: np.ndarray) -> float:
    return float(np.abs(np.diff(values)).sum() - abs(values[-1] - values[0]))


def _places(logbook: Any, x: str) -> np.ndarray:
    """Each entry's place along the x axis."""
    if x == "generations":
        return np.array([entry.get("gen", number) for number, entry in enumerate(logbook)])
    if x == "seconds":
        places = logbook.select("seconds") if hasattr(logbook, "select") else [None]
    else:
        places = [entry.get("nevals", entry.get("evals")) for entry in logbook]
    if None in places:
        raise ValueError(f"the logbook does not record {x}; those of deap_cluster's loops do")
    return np.array(places) if x == "seconds" else np.array(places).cumsum()


def _series(logbook: Any, field: str, x: str) -> tuple[np.ndarray, np.ndarray]:
    """The places and values of a field. A statistic of several objectives gives the first."""
    if field not in _fields_of(logbook):
        advice = "; give the loop validation=(X, y)" * (field == "validation")
        raise ValueError(
            f"the logbook has no field {shortened(field)!r}; it has {_fields_of(logbook)}{advice}"
        )
    entries = logbook
    while field not in entries[0]:
        chapter, _, field = field.partition(".")
        entries = entries.chapters[chapter]
    having = [number for number, entry in enumerate(entries) if field in entry]
    return _places(logbook, x)[having], np.array(
        [np.ravel(entries[each][field])[0] for each in having], float
    )


def _aligned(series: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """What each run had last reached at common places, from the first at which all have a value."""
    places = np.unique(np.concatenate([own for own, _ in series]))
    places = places[places >= max(own[0] for own, _ in series)]
    places = places[np.linspace(0, len(places) - 1, min(len(places), _MOST_POINTS)).round().astype(np.int64)]
    return places, np.array([values[own.searchsorted(places, "right") - 1] for own, values in series])


def _mark_stages(ax: Axes, runs: list[Any], x: str) -> None:
    reached: dict[float, list[tuple[float, float]]] = {}
    for run in runs:
        for generation, place, entry in zip(_places(run, "generations"), _places(run, x), run, strict=True):
            if "stage" in entry:
                reached.setdefault(generation, []).append((place, entry["stage"]))
    if reached:
        places, values = np.transpose([np.median(each, axis=0) for each in reached.values()])
        ax.plot(places, values, "D", color=ax.lines[-1].get_color(), label="refined at a stage", gid="run")
        for place in places:
            ax.axvline(place, color="0.7", linestyle=":", linewidth=1, zorder=0)


def stage_clusters(stage: "Stage", ax: Axes | None = None) -> Axes:
    """The individuals of one HEPCD stage, placed so that those which behave alike lie together.

    The axes are the first two principal components of the vectors that were clustered. A star marks the one
    in each cluster that was refined, and the legend says what it gained.
    """
    centred = stage.vectors - stage.vectors.mean(axis=0)
    left, spreads, _ = np.linalg.svd(centred, full_matrices=False)
    points = np.pad(left * spreads, [(0, 0), (0, 1)])[:, :2]
    ax = axes_for(ax, 7.6)
    form = ".1%" if stage.measure == "accuracy" else ".4g"
    handles: list[Any] = []
    labels = []
    refinements = zip(stage.chosen, stage.refined_merits, colours(len(stage.chosen)), strict=True)
    for chosen, refined, colour in refinements:
        x, y = points[stage.clusters == stage.clusters[chosen]].T
        handles.append(ax.scatter(x, y, s=18, color=colour, alpha=0.5, linewidths=0))
        ax.scatter(
            points[chosen, 0], points[chosen, 1], s=170, marker="*", color=colour, ec="black", zorder=3
        )
        gain = f"{stage.merits[chosen]:{form}} to {refined:{form}}"
        labels.append(f"cluster of {len(x)}, refined from {stage.measure} {gain}")
    handles.append(Line2D([], [], linestyle="", marker="*", markersize=12, color="white", mec="black"))
    legend_beside(ax, handles, [*labels, "the member that was refined"], labelspacing=1.0)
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
    ax.set(xlabel="size of the formula", ylabel="held-out loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return ax
