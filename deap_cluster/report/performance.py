"""How well the model does on the table's rows: charts, and results by threshold, class or band."""

from typing import Any, NamedTuple

import numpy as np

from ..data.statistics import quantiles_of
from .charts import Axis, Chart
from .effects import MOST_CLASSES
from .metrics import decide, roc_of
from .record import front_of
from .review import Review

_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_MOST_BANDS, _ROWS_PER_BAND = 10, 20
_MOST_DOTS = 1200
_Z = 1.96  # of a 95% interval


class Band(NamedTuple):
    """Rows with similar predictions: their share, mean prediction, mean outcome and mean absolute error."""

    rows: int
    share: float
    predicted: float
    actual: float
    error: float


class Cut(NamedTuple):
    """What one threshold does. The last four are None without outcomes, or where they are not defined."""

    threshold: float
    flagged: float
    found: float | None = None
    right: float | None = None
    false_alarms: float | None = None
    accuracy: float | None = None


def bands_of(review: Review, predicted: np.ndarray, actual: np.ndarray) -> list[Band]:
    """Up to ten bands of about equal weight, from the lowest predictions up."""
    weights = review.weights
    count = _MOST_BANDS if review.is_weighted else np.clip(len(weights) // _ROWS_PER_BAND, 2, _MOST_BANDS)
    edges = quantiles_of(predicted[None], weights, (np.arange(1, count) / count).tolist())[0]
    _, bands, rows = np.unique(edges.searchsorted(predicted), return_inverse=True, return_counts=True)
    totals = np.bincount(bands, weights)
    means = [
        np.bincount(bands, weights * each) / totals for each in (predicted, actual, abs(predicted - actual))
    ]
    return [Band(*each) for each in zip(rows.tolist(), totals / totals.sum(), *means, strict=True)]


def cuts_of(review: Review, chosen: float) -> list[Cut]:
    """The `chosen` threshold, and round ones that flag some rows but not all."""

    def within(rows: np.ndarray, among: np.ndarray) -> float | None:
        return review.share(rows & among) / review.share(among) if among.any() else None

    cuts = []
    for threshold in sorted({*_THRESHOLDS, chosen}):
        flagged = decide(review.predicted, 1, threshold) == 1
        share = review.share(flagged)
        if threshold != chosen and not 0 < share < (0.6 if threshold < 0.05 else 1):
            continue
        if review.truth is None:
            cuts.append(Cut(threshold, share))
            continue
        real = review.truth == 1
        rates = within(flagged, real), within(real, flagged), within(flagged, ~real)
        cuts.append(Cut(threshold, share, *rates, review.share(flagged == real)))
    return cuts


def roc_chart(review: Review, scores: dict[str, Any]) -> Chart | None:
    """The curve of the positive class, or those of the classes that are hardest to tell from the rest."""
    areas = [scores["class_auc"][label] for label in review.labels]
    if not (known := [number for number, area in enumerate(areas) if area is not None]):
        return None
    chart = Chart(Axis("false alarms among the other rows", 0, 1, True), Axis("found", 0, 1, True))
    chart.line([0, 1], [0, 1], "guide")
    drawn = [1] if len(areas) == 2 else sorted(sorted(known, key=areas.__getitem__)[:MOST_CLASSES])
    for colour, number in enumerate(drawn):
        curve: Any = roc_of(review.truth == number, review.predicted[:, number], review.weights)
        chart.line(curve[0], curve[1], f"line c{colour}")
        if len(areas) > 2:
            chart.legend.append((colour, review.labels[number]))
    return chart


def calibration_chart(review: Review) -> Chart:
    """Of the positive class's probability, or above two classes, of the likeliest class's."""
    if len(review.labels) == 2:
        bands = bands_of(review, review.predicted[:, 1], review.truth * 1.0)
    else:
        bands = bands_of(
            review, review.predicted.max(axis=1), 1.0 * (decide(review.predicted) == review.truth)
        )
    rows, _, predicted, actual, _ = np.array(bands).T
    # Wilson's interval
    middles = (actual + _Z**2 / (2 * rows)) / (1 + _Z**2 / rows)
    margins = _Z * np.sqrt(actual * (1 - actual) / rows + (_Z / rows) ** 2 / 4) / (1 + _Z**2 / rows)
    top = (
        min(1.1 * max(predicted.max(), (actual if review.is_weighted else middles + margins).max()), 1.0)
        or 1.0
    )
    chart = Chart(Axis("predicted probability", 0, top, True), Axis("how often it happened", 0, top, True))
    chart.line([0, top], [0, top], "guide")
    if not review.is_weighted:
        for place, middle, margin in zip(predicted, middles, margins, strict=True):
            chart.line([place, place], [middle - margin, middle + margin], "whisker c0")
    chart.dots(predicted, actual)
    return chart


def error_charts(review: Review) -> tuple[Chart, Chart]:
    """A regression's outcomes against its predictions, and its residuals against them."""
    rows = np.random.default_rng(0).permutation(len(review.X))[:_MOST_DOTS]
    predicted, actual = review.predicted[rows], review.truth[rows]
    both = Axis.around("predicted", np.r_[predicted, actual])
    outcomes = Chart(both, both._replace(label="actual"))
    outcomes.dots(predicted, actual, "cloud c0")
    outcomes.line(both[1:3], both[1:3], "guide")
    residuals = Chart(
        Axis.around("predicted", predicted), Axis.around("actual − predicted", np.r_[0, actual - predicted])
    )
    residuals.dots(predicted, actual - predicted, "cloud c0")
    residuals.line(residuals.x[1:3], [0, 0], "guide")
    return outcomes, residuals


def spread_chart(review: Review) -> Chart:
    """How the predictions are spread, for a table without outcomes."""
    if not review.labels:
        values, axis = review.predicted, Axis.around("predicted", review.predicted)
    elif len(review.labels) == 2:
        values, axis = review.predicted[:, 1], Axis("predicted probability", 0, 1, True)
    else:
        values, axis = review.predicted.max(axis=1), Axis("probability of the likeliest class", 0, 1, True)
    heights, edges = np.histogram(values, 25, axis[1:3], weights=review.weights / review.weights.sum())
    chart = Chart(axis, Axis("share of rows", 0, heights.max(), True))
    chart.histogram(edges, heights, style="bars")
    return chart


def front_chart(review: Review) -> Chart | None:
    """Size against validation loss for the formulas that the search weighed, with a ring around this one."""
    front = np.array(front_of(review.model)).reshape(-1, 2)
    if len(front := front[np.isfinite(front).all(axis=1)]) < 2:
        return None
    sizes, losses = front.T
    chart = Chart(Axis.around("size of the formula", sizes), Axis.around("validation loss", losses))
    chart.line(sizes, losses)
    chart.dots(sizes, losses)
    own = np.abs(sizes - review.model.size).argmin()
    chart.dots(sizes[[own]], losses[[own]], "ring c1")
    return chart
