"""The commands that set a model against a table's known outcomes: `score`, `refit` and `report`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.reading import Rows
from ..fitted import Model
from ..report.metrics import baseline_scores, constant_prediction, scores_of
from ..report.page import render
from ..report.record import held_out_of
from . import summary
from .files import check_output, open_model, rows_for, save_model, sorted_classes, source_of, write_text
from .predicting import notes_on


def score(options: Namespace) -> None:
    model = open_model(options)
    rows = _labelled_rows(model, options)
    summary.show(_scored(model, rows), summary.of_score, options.json)


def refit(options: Namespace) -> None:
    check_output(options.out, options.table, options.model)
    before = open_model(options)
    if options.class_weight and before.classes is None:
        raise ValueError("--class-weight needs classes, but this is a regression")
    rows = _labelled_rows(before, options)
    model = before.refit(
        rows.X, rows.y, rows.weights, class_weight=options.class_weight, weight_meaning=options.weight_meaning
    ).replace(target=rows.target, weight_column=rows.weight_column)
    save_model(model, options.out)
    result = _scored(model, rows)
    result |= {"formula": str(model), "size": model.size}
    result |= {"before": _scored(before, rows), "files": [str(options.out)]}
    result["notes"] += _idle_term_notes(model, rows)
    if before.info.get("class_weighted") and not options.class_weight:
        result["notes"].append("The old weights were fitted with class weights, and the new ones without.")
    summary.show(result, summary.of_score, options.json)


def _idle_term_notes(model: Model, rows: Rows) -> Iterator[str]:
    """The terms whose weights a refit could not take from the rows."""
    for name, values, weights in zip(
        model.term_names, model.term_values(rows.X).T, model.weights.T, strict=True
    ):
        if values.min() == values.max():
            yield (
                f"The term {name} is {values[0]:g} on every row, so it keeps its old weight. "
                "Check its numbers, and the ranges that its columns are kept within."
            )
        elif model.monotonic and not weights.any():
            yield f"The term {name} has the weight 0, since the rows push it against a constraint."


def report(options: Namespace) -> None:
    check_output(options.out, options.table, options.model)
    if options.out and options.out.suffix.lower() not in ("", ".html", ".htm"):
        raise ValueError("the report is a web page, so end its name in .html; a browser can save it as a PDF")
    model = open_model(options)
    rows = _labelled_rows(model, options, required=options.target is not None)
    page = render(
        model.replace(target=rows.target or model.target),
        rows.X,
        rows.y,
        rows.weights,
        title=options.title,
        model_name=options.model.name,
        table_name="standard input" if options.table == "-" else Path(options.table).name,
        notes=rows.notes,
    )
    write_text(page, options.out)
    if options.out:
        print(f"Wrote {options.out}", file=sys.stderr)


def _labelled_rows(model: Model, options: Namespace, required: bool = True) -> Rows:
    read = partial(
        rows_for,
        model,
        source_of(options),
        weight=options.weight,
        usual_weight=model.weight_column if options.weight is None else None,
    )
    if target := options.target or model.target:
        return read(target=target, target_optional=not required)
    # A model from Python or from release 0.1.0 may lack its target's name, but it knows the other columns.
    rows, known = read(), {options.weight, model.weight_column, *(column.name for column in model.columns)}
    others = [name for name in rows.sheet.cells.columns if name not in known]
    if len(others) == 1 and options.table != "-":
        with suppress(ValueError):  # its cells are not the model's classes
            rows = read(target=others[0])
            rows.notes.append(f"Column {others[0]!r} is taken for the outcomes; --target names another.")
            return rows
    if required:
        raise ValueError(f"{options.model} does not name its target column; give --target")
    rows.notes.append("The model does not name its target column; --target does.")
    return rows


def _scored(model: Model, rows: Rows) -> dict[str, Any]:
    """The scores on these rows, with the classes in sorted order, as `fit` gives them."""
    ordered = sorted_classes(model)
    classes, weights = ordered.classes, np.ones(len(rows.y)) if rows.weights is None else rows.weights
    truth = rows.y if classes is None else pd.Index(classes).get_indexer(rows.y)
    positive = int(ordered is model) if classes is not None and len(classes) == 2 else None
    predicted = (ordered.predict if classes is None else ordered.predict_proba)(rows.X)
    counts = None if classes is None else np.bincount(truth, minlength=len(classes)).tolist()
    return {
        "target": rows.target,
        "task": rows.task,
        "rows": len(truth),
        "classes": counts and dict(zip(map(str, classes), counts, strict=True)),
        "positive": None if positive is None else str(classes[positive]),
        "threshold": model.threshold,
        "weighted": rows.weights is not None,
        "class_weighted": bool(model.info.get("class_weighted")),
        "training_rows": model.is_training_table(rows.X),
        **scores_of(classes, truth, predicted, weights, positive, model.threshold),
        "baseline": baseline_scores(classes, truth, constant_prediction(classes, truth, weights), weights),
        "held_out": held_out_of(model),
        "notes": notes_on(model, rows),
    }
