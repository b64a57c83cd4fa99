"""Notes on rows that read without a fault, but would give a misleading score or prediction."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from .schema import FEW_VALUES
from .sheets import Sheet, listing, rows_from

_LOOKED_AT = (20_000, 100)  # rows and columns that are searched for copies
_FAR = 3  # widths of the training range, beyond its ends


def order_notes(columns: Mapping[str, np.ndarray]) -> list[str]:
    """Number columns that follow the rows' order, which gives the label away if the rows are grouped."""
    names = [name for name, values in columns.items() if _is_sorted(values)]
    if not names:
        return []
    return [
        f"The rows are in the order of {listing(names)}. A time stamp or batch number can give the "
        "label away; leave it out with --ignore."
    ]


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool(np.count_nonzero(steps) >= FEW_VALUES and (steps.min() >= 0 or steps.max() <= 0))


def copy_notes(X: pd.DataFrame) -> list[str]:
    """Rows that repeat far more often than chance would have it, and so stand on both sides of a split."""
    head = X.iloc[: _LOOKED_AT[0]]
    part = head.iloc[:, : _LOOKED_AT[1]]
    # Short scales that move together, such as grades from 1 to 10, repeat without being copies.
    if part.duplicated().mean() < 0.1 or part.nunique().max() <= FEW_VALUES:
        return []
    chance = np.prod([(cells.value_counts(True, dropna=False) ** 2).sum() for _, cells in part.items()])
    if (copies := head.duplicated().sum()) < max(0.1 * len(head), 10 * chance * len(head) ** 2 / 2):
        return []
    return [
        f"{copies / len(head):.0%} of the rows repeat an earlier one. If they are copies, remove them: "
        "they make the score too high and the formula too long."
    ]


def ranges_of(X: pd.DataFrame, names: Collection[str]) -> dict[str, float]:
    """The ends of the named number columns, as entries of `Model.info`."""
    return {f"{end} of {name}": float(X[name].agg(end)) for name in names for end in ("min", "max")}


def range_notes(sheet: Sheet, rows: pd.DataFrame, info: Mapping[str, float]) -> list[str]:
    """Numbers far from all training values, such as 25 where the model learnt from 25%."""
    notes = []
    for name, values in rows.items():
        low, high = (info.get(f"{end} of {name}", np.nan) for end in ("min", "max"))
        if not low < high:
            continue
        margin = _FAR * (high - low)
        if len(far := np.flatnonzero((values < low - margin) | (values > high + margin))):
            notes.append(
                f"Column {name!r}, {rows_from(len(far), sheet.cells.index[far[0]])}: "
                f"{values.iloc[far[0]]:g} is far outside the training values, {low:g} to {high:g}."
            )
    return notes
