"""The points table of an additive model, from which a row can be scored by hand."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..data.schema import LIMIT
from ..model.terms import columns_of, features_of, uses_of
from .charts import round_steps
from .effects import MOST_CLASSES, Level, has_levels, levels_of
from .metrics import plain_number
from .review import Review

DOUBLING = 20  # points that double the odds, or a predicted count
_MOST_ADDED = 24  # values that are listed to follow a curve
_CHANCES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 0.99)


class Points(NamedTuple):
    """A row's total is `base` plus the points of one level of each column, rounded to `decimals`.

    `chances` pairs totals with the probabilities that they mean, if there are two classes.
    """

    base: np.ndarray
    columns: dict[str, list[Level]]
    decimals: int
    chances: list[tuple[float, float]]


def points_table(review: Review) -> Points | None:
    """None if a term reads several columns, or if there are too many classes for a page's width."""
    model = review.model
    if not model.terms or len(model.biases) > MOST_CLASSES or any(review.partners.values()):
        return None
    if model.loss.link == "identity":  # the points are in the target's own units
        reach = np.ptp(review.predicted) or abs(review.typical_scores[0]) or 1.0
        factor, decimals = 1.0, max(2 - math.floor(math.log10(reach)), 0)
        tolerance = max(10.0**-decimals, reach / 300)
    else:
        factor, decimals = DOUBLING / math.log(2), 0
        tolerance = 0.5 / factor
    columns = {}
    for place in review.ranked_columns:
        levels = (
            levels_of(review, place)
            if has_levels(review, place)
            else _number_levels(review, place, tolerance)
        )
        columns[model.columns[place].name] = [each._replace(effects=factor * each.effects) for each in levels]
    chances = [(factor * math.log(p / (1 - p)), p) for p in _CHANCES] if len(review.labels) == 2 else []
    return Points(factor * review.typical_scores, columns, decimals, chances)


def _number_levels(review: Review, place: int, tolerance: float) -> list[Level]:
    """Values between which the points run straight, with a flat stretch as one level."""
    values = _listed_values(review, place, tolerance)
    low, high = values[0], values[-1]
    effects = review.effects_of(place, _with_neighbours(values)).reshape(len(values), 3, -1)
    jumps = np.abs(effects - effects[:, 1:2]).max(axis=2) > tolerance / 100
    entries = [
        (float(value), side - 1, effects[number, side])
        for number, value in enumerate(values)
        for side in range(3)
        if side == 1 or jumps[number, side]
    ]
    far = (high - low) or 1.0
    below, above, missing = review.effects_of(place, [low - far, high + far, np.nan])
    runs = [list(run) for _, run in groupby(entries, lambda entry: entry[2].tobytes())]
    levels = []
    for run in runs:
        open_below = run is runs[0] and (run[0][2] == below).all()
        open_above = run is runs[-1] and (run[0][2] == above).all()
        levels.append(Level([], [_stretch(run[0][:2], run[-1][:2], open_below, open_above)], run[0][2], 0.0))
    return [*levels, Level([], ["missing"], missing, 0.0)]


def _listed_values(review: Review, place: int, tolerance: float) -> np.ndarray:
    """The ends, some round values, the formula's own thresholds, and as many more as a curve needs."""
    model, cells = review.model, review.cells_of(place)
    own = [term for term in model.terms if place in columns_of([term])]
    # After an edit or a refit, the range in which the column is held may be wider than the profile's.
    held = [each for each in features_of(own) if each.kind == "number" and not each.is_scaled]
    ends = [
        *review.span_of(place),
        *(end for each in held for end in (each.low, each.high) if abs(end) < LIMIT),
    ]
    low, high = min(ends), max(ends)
    is_whole = not (np.r_[cells[~np.isnan(cells)], model.profiles[place].edges] % 1).any()
    constants = np.array([term for term in uses_of(own) if isinstance(term, float)])
    constants = np.r_[constants, -constants]

    def usable(values: np.ndarray) -> np.ndarray:
        values = np.r_[np.floor(values), np.ceil(values)] if is_whole else values
        return np.unique(values[(low <= values) & (values <= high)])

    values = usable(np.r_[low, high, round_steps(low, high), constants])
    # Two digits above the low end are close together where a logarithm bends most.
    near_low = [float(f"{value:.2g}") for value in low + (high - low) * np.geomspace(1e-6, 1, 200)]
    candidates = usable(np.r_[values, round_steps(low, high, 100), near_low])
    curves = review.effects_of(place, candidates).T
    for _ in range(_MOST_ADDED):
        sides = _with_neighbours(values)
        at_sides = review.effects_of(place, sides).T
        errors = np.max(
            [np.abs(np.interp(candidates, sides, a) - b) for a, b in zip(at_sides, curves, strict=True)],
            axis=0,
        )
        if errors.max() <= tolerance:
            break
        values = np.union1d(values, [candidates[errors.argmax()]])
    return values


def _with_neighbours(values: np.ndarray) -> np.ndarray:
    """Each value between its two neighbours in floating point, which show whether the points jump there."""
    return np.column_stack([np.nextafter(values, -np.inf), values, np.nextafter(values, np.inf)]).ravel()


def _stretch(first: tuple[float, int], last: tuple[float, int], open_below: bool, open_above: bool) -> str:
    """Words for the values from `first` to `last`. Each is a number and a side: -1 is just under it."""
    start, end = (plain_number(value, 7) for value, _ in (first, last))
    if open_below and open_above:
        return "any number"
    if open_below:
        return f"under {end}" if last[1] < 0 else f"{end} or less"
    if open_above:
        return f"over {start}" if first[1] > 0 else f"{start} or more"
    if first == last:
        return ("just under ", "", "just over ")[first[1] + 1] + start
    return f"{'over ' * (first[1] > 0)}{start} to {'under ' * (last[1] < 0)}{end}"
