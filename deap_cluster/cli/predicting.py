"""The `predict` command. It imports only what a small table needs, to start quickly."""

import json
import sys
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from ..data.reading import Rows
from ..data.writing import output_format, write_table
from ..fitted import Model
from ..report.metrics import decide
from .files import check_output, open_model, rows_for, source_of, writing
from .reasons import reasons_for
from .summary import CLASS_WEIGHTED

_FAR = 3  # widths of the training range, beyond its ends
_FEW_ROWS = 10


def predict(options: Namespace) -> None:
    check_output(options.out, options.table, options.model, holds_table=True)
    output_format(options.out)
    model = open_model(options)
    rows = rows_for(model, source_of(options))
    added: dict[str, Any]
    answers: dict[str, Any]
    if model.classes is None:
        decided = None
        added = {"prediction": model.predict(rows.X)}
        answers = {"predictions": added["prediction"]}
    else:
        probabilities = model.predict_proba(rows.X)
        decided = decide(probabilities, 1, model.threshold)
        order = np.argsort(model.classes)  # the same, whichever class is positive
        added = {"prediction": model.classes[decided]}
        added |= {f"probability_{model.classes[k]}": probabilities[:, k] for k in order}
        answers = {
            "classes": model.classes[order],
            "predictions": added["prediction"],
            "probabilities": probabilities[:, order],
            "class_weighted": np.bool(model.info.get("class_weighted")),
        }
    reasons = reasons_for(model, rows.X, decided, options.reasons) if options.reasons else None
    for note in notes_on(model, rows):
        print(note, file=sys.stderr)
    if options.json:
        plain = {name: values.tolist() for name, values in answers.items()}
        print(json.dumps(plain | ({"reasons": reasons.as_records()} if reasons else {})))
        return
    if reasons:
        added |= {f"reason_{rank}": texts for rank, texts in enumerate(reasons.as_texts(), 1)}
    while not added.keys().isdisjoint(rows.sheet.cells.columns):
        added = {f"new_{name}": values for name, values in added.items()}
    with writing(options.out):
        write_table(rows.sheet, pd.DataFrame(added, rows.sheet.cells.index), options.out)


def notes_on(model: Model, rows: Rows) -> list[str]:
    """What the user should know before trusting the model's answers for these rows."""
    notes = [*rows.notes, *[CLASS_WEIGHTED] * bool(model.info.get("class_weighted"))]
    for place, column, cells in zip(model.used_columns, rows.X.columns, rows.X.cells.T, strict=True):
        if column.kind != "number" or not (ends := _training_range(model, place)):
            continue
        # Such as 25, where the model learnt from 25%.
        low, high = ends
        if len(far := np.flatnonzero(np.abs(cells - (low + high) / 2) > (_FAR + 0.5) * (high - low))):
            others = f" and {len(far) - 1:,} more" if len(far) > 1 else ""
            notes.append(
                f"Column {column.name!r}, row {rows.sheet.cells.index[far[0]]}{others}: "
                f"{cells[far[0]]:g} is far outside the training values, {low:g} to {high:g}."
            )
        elif (outside := np.sum((cells < low) | (cells > high))) > max(_FEW_ROWS, len(cells) / 2):
            notes.append(
                f"Column {column.name!r}: {outside:,} of {len(cells):,} rows are outside the training "
                f"values, {low:g} to {high:g}. Check its unit."
            )
    return notes


def _training_range(model: Model, place: int) -> tuple[float, float] | None:
    profile = model.profiles.get(place)
    return (profile.low, profile.high) if profile and profile.low < profile.high else None
