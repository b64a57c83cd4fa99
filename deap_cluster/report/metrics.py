"""How good predictions are, as plain data. The commands and the report all score through here."""

from collections.abc import Iterable
from typing import Any

import numpy as np

_SMALLEST_CHANCE = 1e-15  # keeps the log loss finite
# Each headline measure's name and number format, in the order in which they are shown.
MEASURES = {
    "auc": ("AUC", "{:.3f}"),
    "log_loss": ("log loss", "{:.3f}"),
    "accuracy": ("accuracy", "{:.1%}"),
    "balanced_accuracy": ("balanced accuracy", "{:.1%}"),
    "r2": ("R²", "{:.3f}"),
    "rmse": ("RMSE", None),
    "mae": ("MAE", None),
}


def plain_number(value: float, digits: int = 4) -> str:
    """A number for people: rounded to `digits` significant digits, with an exponent only if it is extreme."""
    if value and not 1e-5 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    if abs(value) >= 10 ** (digits - 1) or (abs(value) >= 10_000 and not value % 1):
        return f"{value:,.0f}"
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")


def shown(measure: str, value: float | None) -> str:
    """One of the `MEASURES` as text. A dash stands for one that these rows do not define."""
    if value is None:
        return "-"
    form = MEASURES[measure][1]
    return form.format(value) if form else plain_number(value)


def decide(probabilities: np.ndarray, positive: int | None = None, threshold: float | None = None) -> Any:
    """Each row's class number: the likeliest, or `positive` where its probability reaches `threshold`."""
    if threshold is None or positive is None:
        return probabilities.argmax(axis=1)
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def roc_of(is_member: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> tuple[Any, Any] | None:
    """The shares of other rows and of members that each threshold flags, or None without both kinds."""
    if is_member.all() or not is_member.any():
        return None
    # Importing scikit-learn for its `roc_curve` would take longer than all the rest of `score`.
    order = np.argsort(-chances)
    last_of_ties = np.r_[np.diff(chances[order]) != 0, True]
    others, members = (
        np.r_[0, (weights * each)[order].cumsum()[last_of_ties]] for each in (~is_member, is_member)
    )
    return others / others[-1], members / members[-1]


def auc_of(is_member: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> float | None:
    """How often a member has a higher chance than another row. A tie counts half."""
    curve = roc_of(is_member, chances, weights)
    return None if curve is None else float(np.trapezoid(curve[1], curve[0]))


def mean_of(values: Iterable[float | None], default: float | None = None) -> float | None:
    """The mean of the values that are not None, or `default` if there are none."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else default


def class_scores(
    classes: Any, truth: np.ndarray, probabilities: np.ndarray, decided: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """The scores of a classifier. `truth` and `decided` are positions in `classes`.

    Above two classes, the AUC is the mean over the classes of each against all the others.
    """
    count = len(classes)
    confusion = np.bincount(truth * count + decided, weights, count**2).reshape(count, count)
    right, actual, named = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    areas = {str(classes[k]): auc_of(truth == k, probabilities[:, k], weights) for k in range(count)}
    chances = np.maximum(probabilities[np.arange(len(truth)), truth], _SMALLEST_CHANCE)
    recall, precision = (
        {str(classes[k]): float(right[k] / totals[k]) for k in np.flatnonzero(totals)}
        for totals in (actual, named)
    )
    return {
        "auc": mean_of(areas.values()),
        "log_loss": float(np.average(-np.log(chances), weights=weights)),
        "accuracy": float(right.sum() / actual.sum()),
        "balanced_accuracy": float(np.mean(list(recall.values()))),
        "class_auc": areas,
        "recall": recall,
        "precision": precision,
        "confusion": confusion.tolist(),
    }


def number_scores(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """The scores of a regression. R² is None if all the true numbers are equal."""
    squared = np.average((predicted - truth) ** 2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return {
        "r2": float(1 - squared / variance) if np.ptp(truth) and variance else None,
        "rmse": float(np.sqrt(squared)),
        "mae": float(np.average(np.abs(predicted - truth), weights=weights)),
    }


def scores_of(
    classes: Any,
    truth: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    positive: int | None = None,
    threshold: float | None = None,
) -> dict[str, Any]:
    """The scores of `predicted` probabilities, or of predicted numbers if `classes` is None."""
    if classes is None:
        return number_scores(truth, predicted, weights)
    return class_scores(classes, truth, predicted, decide(predicted, positive, threshold), weights)


def headline(scores: dict[str, Any]) -> dict[str, Any]:
    """Only the `MEASURES` among some scores."""
    return {name: scores[name] for name in MEASURES if name in scores}


def constant_prediction(classes: Any, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What is best to predict without any column: the classes' shares, or the mean."""
    if classes is None:
        return np.asarray(np.average(truth, weights=weights))
    return np.bincount(truth, weights, len(classes)) / weights.sum()


def baseline_scores(
    classes: Any, truth: np.ndarray, constant: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """The headline scores of giving every row the same prediction."""
    return headline(
        scores_of(classes, truth, np.broadcast_to(constant, truth.shape + constant.shape), weights)
    )
