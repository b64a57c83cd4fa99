"""What each command does."""

import json
import math
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

import deap_cluster

from ..data.checks import range_notes, ranges_of
from ..data.inputs import Training, model_rows, training_rows
from ..data.sheets import read_sheet
from ..data.writing import output_format, write_table
from ..files import atomic_path
from ..parallel import StopWhenCancelled, workers
from . import report, scoring
from .arguments import FORMATS
from .search import make_estimator

_DECIMAL_COMMA = "decimal_comma"  # an entry of `Model.info`


def fit(options: Namespace) -> None:
    _check_output(options.out, options.table)
    if options.plots and options.plots.exists() and not options.plots.is_dir():
        raise ValueError(f"--plots must name a folder, but {options.plots} is a file")
    estimator = make_estimator(options).set_params(n_jobs=options.n_jobs, verbose=_shows_progress(options))
    data, result = _read_training(options)
    if options.folds is None:
        tests = scoring.default_tests(data.y, options.seed)
    else:
        tests = scoring.deal_folds(data.y, options.folds, options.seed)
    fit_once = options.folds is None and len(data.y) >= scoring.REFIT_BELOW and not options.start_from
    folds = [] if fit_once else tests
    if options.start_from and folds:
        result["notes"].append("The score is of fresh runs, as the given population may have seen any row.")
    shares = scoring.time_shares(estimator, options.max_time, 1 + len(folds))
    result |= {"score": None, "interrupted": False, "files": []}

    # The model comes first, so that an interruption while scoring costs only the score.
    try:
        rows = scoring.other_rows(data, tests[0]) if fit_once else slice(None)
        scoring.fit_rows(estimator, data, rows, next(shares))
    except KeyboardInterrupt:
        if not hasattr(estimator, "model_"):
            raise
        result["interrupted"] = True
    model = estimator.model_
    used = [model.columns[place] for place in model.used_columns]
    model.info |= ranges_of(data.X, [column.name for column in used if column.kind == "number"])
    if data.has_decimal_comma:
        model.info[_DECIMAL_COMMA] = 1.0
    if not used:
        result["notes"].append("The formula uses no column, so it gives every row the same class.")
    result |= {"formula": str(model), "size": model.size}
    try:
        if options.out:
            model.save(options.out)
            result["files"].append(str(options.out))
        if result["interrupted"]:
            raise KeyboardInterrupt
        estimator.set_params(verbose=False)
        outcomes = [scoring.outcome_of(model, data, tests[0])] if fit_once else []
        for test in _progress(folds, len(folds), options):
            outcomes.append(scoring.run_fold(estimator, data, test, next(shares)))
        if outcomes:
            result["score"] = scoring.summarise(data, outcomes)
        if options.plots:
            result["files"] += _write_plots(options.plots, estimator, data)
    finally:
        _print(result, options)


def evaluate(options: Namespace) -> None:
    estimator = make_estimator(options)
    estimator.set_params(hooks=[*(estimator.hooks or ()), StopWhenCancelled()])
    data, result = _read_training(options)
    tests = scoring.deal_folds(data.y, options.folds, options.seed)
    with workers(options.n_jobs, options.scheduler) as slots:
        seconds = options.max_time and options.max_time / math.ceil(len(tests) / slots)
        outcomes = Parallel(return_as="generator", batch_size=1)(
            delayed(scoring.run_fold)(estimator, data, test, seconds) for test in tests
        )
        result["score"] = scoring.summarise(data, list(_progress(outcomes, len(tests), options)))
    _print(result, options)


def predict(options: Namespace) -> None:
    _check_output(options.out, options.table, options.model)
    to_csv = not options.json and output_format(options.out) == "csv"
    model = deap_cluster.load(options.model)
    used = [model.columns[place] for place in model.used_columns]
    names = [column.name for column in used or model.columns]
    categories = [column.name for column in used if column.kind == "category"]
    with_comma = _DECIMAL_COMMA in model.info
    sheet = read_sheet(
        options.table,
        names,
        sheet=options.sheet,
        encoding=options.encoding,
        as_text=categories if (to_csv or options.json) and not (options.decimal or with_comma) else None,
        with_lines=to_csv,
    )
    sheet.trained_with_comma = with_comma
    rows = model_rows(sheet, used, options.decimal)
    labels, probabilities = model.predict(rows), model.predict_proba(rows)
    for note in sheet.notes + range_notes(sheet, rows, model.info):
        print(note, file=sys.stderr)
    if options.json:
        answers = {"classes": model.classes, "predictions": labels, "probabilities": probabilities}
        print(json.dumps({name: values.tolist() for name, values in answers.items()}))
        return
    added = {"prediction": labels} | {
        f"probability_{label}": values for label, values in zip(model.classes, probabilities.T, strict=True)
    }
    while not added.keys().isdisjoint(sheet.cells.columns):
        added = {f"new_{name}": values for name, values in added.items()}
    write_table(sheet, pd.DataFrame(added, sheet.cells.index), options.out)


def export(options: Namespace) -> None:
    by_suffix = {suffix: name for name, suffix in FORMATS.items()}
    form = options.format or by_suffix.get(options.out.suffix.lower() if options.out else "", "text")
    out = options.out
    if form == "excel" and out is None and (out := options.model.with_suffix(".xlsx")).exists():
        raise ValueError(f"{out} exists; name the workbook with --out")
    _check_output(out, options.model)
    model = deap_cluster.load(options.model)
    if form == "excel":
        model.to_excel(out)
        print(f"Wrote {out}", file=sys.stderr)
        return
    writers = {
        "text": model.__str__,
        "latex": model.to_latex,
        "python": model.to_python,
        "sql": lambda: model.to_sql(options.table),
    }
    text = writers[form]().rstrip("\n") + "\n"
    if out is None:
        sys.stdout.write(text)
        return
    with atomic_path(out) as temporary:
        temporary.write_text(text, "utf-8", newline="")


def _check_output(out: Path | None, *inputs: str | Path) -> None:
    """Refuse a bad output path before any work is done."""
    if out is None:
        return
    if out.exists() and any(Path(path).exists() and out.samefile(path) for path in inputs):
        raise ValueError(f"refusing to overwrite the input {out}; give another --out")
    if out.exists() and not out.is_file():
        raise ValueError(f"cannot write {out}: it is not an ordinary file")
    if not os.access(folder := out.resolve().parent, os.W_OK):
        raise ValueError(f"cannot write {out}: the folder {folder} does not exist or is read-only")


def _read_training(options: Namespace) -> tuple[Training, dict[str, Any]]:
    sheet = read_sheet(
        options.table,
        [options.target],
        sheet=options.sheet,
        encoding=options.encoding,
        as_text=None if options.decimal else [options.target, *options.category],
    )
    data = training_rows(
        sheet,
        options.target,
        ignore=options.ignore,
        categories=options.category,
        numbers=options.number,
        weight=options.weight,
        decimal=options.decimal,
    )
    run = {"target": sheet.find(options.target), "method": options.method, "seed": options.seed}
    return data, run | report.describe(data, sheet.notes)


def _shows_progress(options: Namespace) -> bool:
    return sys.stderr.isatty() if options.progress is None else options.progress


def _progress(folds: Iterable[Any], count: int, options: Namespace) -> Iterable[Any]:
    return tqdm(folds, "scoring", count, leave=False, unit="fold", disable=not _shows_progress(options))


def _print(result: dict[str, Any], options: Namespace) -> None:
    print(json.dumps(result, indent=2) if options.json else report.as_text(result))


def _write_plots(folder: Path, estimator: Any, data: Training) -> list[str]:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    from .. import plot

    drawn: dict[str, Any] = {"convergence": plot.convergence(estimator.logbook_)}
    if estimator.model_.terms:
        drawn["term-effects"] = plot.term_effects(estimator.model_, data.X)
    if hasattr(estimator, "front_"):
        drawn["front"] = plot.front(estimator.front_)
    folder.mkdir(parents=True, exist_ok=True)
    for name, axes in drawn.items():
        with atomic_path(folder / f"{name}.png") as temporary:
            axes.figure.savefig(temporary, dpi=150, bbox_inches="tight")
        pyplot.close(axes.figure)
    return [str(folder / f"{name}.png") for name in drawn]
