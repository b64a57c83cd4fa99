"""The commands that search: `fit` and `evaluate`."""

import math
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from ..data.reading import Rows, read_training
from ..data.sheets import listing
from ..data.training import TrainingData
from ..files import atomic_path
from ..parallel import StopWhenCancelled, workers
from ..report.leaks import telling_columns
from ..report.record import CONTENDERS, front_entries, held_out_entries
from . import folds, scoring, summary
from .files import check_output, check_threshold, class_number, facing, save_model, source_of, writing
from .search import check_search, make_estimator


class _Job(NamedTuple):
    """A table, the estimator for it, and the `result` that is printed in the end."""

    rows: Rows
    data: TrainingData
    positive: int | None
    estimator: Any
    result: dict[str, Any]


def fit(options: Namespace) -> None:
    check_output(options.out, options.table, options.start_from)
    if options.plots and options.plots.exists() and not options.plots.is_dir():
        raise ValueError(f"--plots must name a folder, but {options.plots} is a file")
    job = rows, data, positive, estimator, result = _prepare(options)
    estimator.set_params(n_jobs=options.n_jobs, verbose=_shows_progress(options))
    splits = [] if options.folds == 0 else folds.make_splits(data, rows.groups, options.folds, options.seed)
    is_huge = len(data.targets) >= folds.REFIT_BELOW
    fit_once = is_huge and len(splits) == 1 and not options.start_from
    if options.start_from and splits:
        result["notes"].insert(0, "The score is of fresh runs: the given population may have seen any row.")
    shares = scoring.time_shares(estimator, options.max_time, 1 + len(splits))
    result |= {"score": None, "interrupted": False, "files": []}

    # The model comes first, so that an interruption while scoring costs only the score.
    try:
        seconds = next(shares)
        if fit_once and seconds:  # it has both halves of the time, less what the peers need
            seconds *= 2 * (1 - scoring.PEER_SHARE * options.peers)
        scoring.fit_part(estimator, data, splits[0].train if fit_once else None, seconds)
    except KeyboardInterrupt:
        if not hasattr(estimator, "model_"):
            raise
        result["interrupted"] = True
    model = facing(estimator.model_.profiled(data), positive).replace(
        threshold=options.threshold, target=rows.target, weight_column=rows.weight_column
    )
    model.info |= front_entries(getattr(estimator, "front_", ()))
    if rows.sheet.has_decimal_comma:
        model.info["decimal_comma"] = 1.0
    if not model.used_columns:
        result["notes"].append("The formula uses no column, so it gives every row the same prediction.")
    result |= {"formula": str(model), "size": model.size}
    try:
        if options.out:
            save_model(model, options.out)
            result["files"].append(str(options.out))
        if result["interrupted"]:
            raise KeyboardInterrupt
        estimator.set_params(verbose=False)
        tested = estimator.model_ if fit_once else None
        outcomes = [
            scoring.run_fold(estimator, data, split, next(shares), options.peers, tested)
            for split in _progress(splits, len(splits), options)
        ]
        _add_score(job, outcomes, options)
        if options.out and result["score"]:
            save_model(model.replace(info=model.info | held_out_entries(result["score"])), options.out)
        if options.plots:
            result["files"] += _write_plots(options.plots, estimator, model, rows)
    finally:
        summary.show(result, summary.of_search, options.json)


def evaluate(options: Namespace) -> None:
    job = rows, data, _, estimator, result = _prepare(options)
    estimator.set_params(hooks=[*(estimator.hooks or ()), StopWhenCancelled()])
    splits = folds.make_splits(data, rows.groups, options.folds, options.seed)
    with workers(options.n_jobs, options.scheduler) as slots:
        seconds = options.max_time and options.max_time / math.ceil(len(splits) / slots)
        outcomes = Parallel(return_as="generator", batch_size=1)(
            delayed(scoring.run_fold)(estimator, data, split, seconds, options.peers) for split in splits
        )
        _add_score(job, list(_progress(outcomes, len(splits), options)), options)
    summary.show(result, summary.of_search, options.json)


def _prepare(options: Namespace) -> _Job:
    settings = check_search(options)
    rows = read_training(
        source_of(options),
        options.target,
        task=options.task,
        ignore=options.ignore,
        categories=options.category,
        numbers=options.number,
        weight=options.weight,
        group=options.group,
    )
    task = str(rows.task)
    data = TrainingData.of(rows.X, rows.y, rows.weights, task=task, weight_meaning=options.weight_meaning)
    check_threshold(data.classes, options.threshold)
    positive = None
    if options.positive is not None:
        positive = class_number(data.classes, options.positive)
    elif data.classes is not None and len(data.classes) == 2:
        positive = int(data.class_totals[1] <= data.class_totals[0])
    estimator = make_estimator(options, settings, rows, positive)

    counts = None if data.classes is None else np.bincount(data.targets).tolist()
    missing = np.isnan(data.cells).sum(axis=0).tolist()
    result = {
        "target": rows.target,
        "task": task,
        "method": options.method,
        "seed": options.seed,
        "rows": len(data.targets),
        "classes": counts and dict(zip(map(str, data.classes), counts, strict=True)),
        "positive": None if positive is None else str(data.classes[positive]),
        "class_weighted": options.class_weight is not None,
        "columns": [
            column._asdict() | {"missing": None if column.kind == "ignored" else count}
            for column, count in zip(data.columns, missing, strict=True)
        ],
        "notes": [*rows.notes, *_leak_notes(data), *[summary.CLASS_WEIGHTED] * bool(options.class_weight)],
    }
    return _Job(rows, data, positive, estimator, result)


def _leak_notes(data: TrainingData) -> list[str]:
    if not (names := telling_columns(data)):
        return []
    subject = f"Column {listing(names)}" if len(names) == 1 else f"Each of the columns {listing(names)}"
    return [
        f"{subject} alone nearly gives the target away. If it is known only after the outcome, "
        "it is a leak: leave it out with --ignore."
    ]


def _add_score(job: _Job, outcomes: Sequence[scoring.Outcome], options: Namespace) -> None:
    if not outcomes:
        job.result["score"] = None
        return
    score = job.result["score"] = scoring.summarise(job.data, outcomes, job.positive, options.threshold) | {
        "weighted": job.rows.weights is not None,
        "groups": None if job.rows.groups is None else len(np.unique(job.rows.groups)),
        "threshold": options.threshold,
    }
    if options.peers and (
        absent := [CONTENDERS[who] for who in ("linear", "forest") if who not in score["peers"]]
    ):
        job.result["notes"].append(f"--max-time left no time for the {' or the '.join(absent)}.")


def _shows_progress(options: Namespace) -> bool:
    return sys.stderr.isatty() if options.progress is None else options.progress


def _progress(splits: Iterable[Any], count: int, options: Namespace) -> Iterable[Any]:
    return tqdm(splits, "scoring", count, leave=False, unit="fold", disable=not _shows_progress(options))


def _write_plots(folder: Path, estimator: Any, model: Any, rows: Rows) -> list[str]:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    from .. import plot

    drawn: dict[str, Any] = {"convergence": plot.convergence(estimator.logbook_)}
    if model.terms:
        drawn["term-effects"] = plot.term_effects(model, rows.X)
    if hasattr(estimator, "front_"):
        drawn["front"] = plot.front(estimator.front_)
    folder.mkdir(parents=True, exist_ok=True)
    for name, axes in drawn.items():
        with writing(folder / f"{name}.png"), atomic_path(folder / f"{name}.png") as temporary:
            axes.figure.savefig(temporary, dpi=150, bbox_inches="tight")
        pyplot.close(axes.figure)
    return [str(folder / f"{name}.png") for name in drawn]
