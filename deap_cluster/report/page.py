"""Gathers the parts of the report, and fills the page's template with them."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from .. import __version__
from ..data.training import TrainingData
from ..fitted import Model
from ..settings import check_number
from . import drift, effects, performance, points
from .charts import signed
from .leaks import telling_columns
from .metrics import (
    MEASURES,
    baseline_scores,
    constant_prediction,
    decide,
    headline,
    plain_number,
    scores_of,
    shown,
)
from .record import CONTENDERS, held_out_of
from .review import Review
from .terms import term_rows


def render(
    model: Model,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    threshold: float | None = None,
    title: str | None = None,
    model_name: str | None = None,
    table_name: str | None = None,
    notes: Sequence[str] = (),
) -> str:
    """The HTML of a report on `model` and the rows of `X`. It needs no other file, and runs no script.

    Without the outcomes `y`, the page shows the predictions' spread in place of their quality. With two
    classes it refers to `classes[1]`, which is predicted from a probability of `threshold` on, or of the
    model's own; pass `model.turned()` for the other. `model_name` and `table_name` say on the page where
    the two came from, and `notes` are added to its points to check.
    """
    if threshold is not None:
        check_number("threshold", threshold, 0, 1)
        model = model.replace(threshold=threshold)
    review, threshold = Review.of(model, X, y, sample_weight), model.threshold
    kind = {0: "regression", 2: "binary"}.get(len(review.labels), "multiclass")
    column_effects, largest_effect = effects.column_effects(review)
    page = _environment().get_template("report.html")
    html = page.render(
        version=__version__,
        title=title,
        model_name=model_name,
        table_name=table_name,
        notes=notes,
        model=model,
        fingerprint=fingerprint(model),
        kind=kind,
        labels=review.labels,
        rows=len(review.X),
        is_weighted=review.is_weighted,
        is_training=model.is_training_table(review.X),
        threshold=0.5 if threshold is None else threshold,
        typical=model.loss.predictions(review.typical_scores[:, None])[:, 0].tolist(),
        terms=term_rows(review),
        is_additive=not any(review.partners.values()),
        points=points.points_table(review),
        effects=column_effects,
        largest_effect=largest_effect,
        held_out=held_out_of(model),
        front=performance.front_chart(review),
        drift=drift.drift_rows(review),
        **_results(review, threshold),
    )
    return html.lstrip()


def fingerprint(model: Model) -> str:
    """A short code for the model's exact text, which any edit or refit changes."""
    return hashlib.sha256(model.to_text().encode(errors="backslashreplace")).hexdigest()[:12]


def _results(review: Review, threshold: float | None) -> dict[str, Any]:
    """What the model predicts for these rows and, if their outcomes are known, how well."""
    classes, truth, weights = review.model.classes, review.truth, review.weights
    results: dict[str, Any] = {"scores": None, "leaks": []}
    if len(review.labels) == 2:
        results["cuts"] = performance.cuts_of(review, 0.5 if threshold is None else threshold)
    if classes is not None:
        decided = decide(review.predicted, 1, threshold)
        results["predicted_shares"] = constant_prediction(classes, decided, weights).tolist()
    results["mean_prediction"] = np.average(review.predicted, axis=0, weights=weights).tolist()
    if truth is None:
        return results | {"spread": performance.spread_chart(review)}
    constant = constant_prediction(classes, truth, weights)
    scores = scores_of(classes, truth, review.predicted, weights, 1, threshold)
    results |= {
        "scores": scores,
        "baseline": baseline_scores(classes, truth, constant, weights),
        "mean_outcome": constant.tolist(),
    }
    if review.X.columns:
        rows = TrainingData(review.X.columns, review.X.cells, classes, truth, weights, weight_meaning="auto")
        results["leaks"] = telling_columns(rows)
    if classes is None:
        bands = performance.bands_of(review, review.predicted, truth)
        return results | {"errors": performance.error_charts(review), "bands": bands}
    mistakes = np.array(scores["confusion"]) * (1 - np.eye(len(classes)))
    return results | {
        "roc": performance.roc_chart(review, scores),
        "calibration": performance.calibration_chart(review),
        "mistaken_for": [review.labels[row.argmax()] if row.any() else "" for row in mistakes],
    }


def _percent(share: float | None) -> str:
    if share is None:
        return "-"
    return "<0.1%" if 0 < share < 0.0005 else "0%" if not share else f"{share:.1%}"


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters |= {
        "number": plain_number,
        "signed": signed,
        "percent": _percent,
        "whole": "{:,.0f}".format,
        "headline": headline,
    }
    environment.globals |= {
        "shown": shown,
        "MEASURES": MEASURES,
        "CONTENDERS": CONTENDERS,
        "DOUBLING": points.DOUBLING,
        "SOME_DRIFT": drift.SOME,
        "LARGE_DRIFT": drift.LARGE,
    }
    return environment
