"""Rows that read without a fault, but are no data or would give a misleading score."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .frames import TypedTable
from .kinds import FEW_VALUES
from .parsing import NO_NUMBER, is_number
from .sheets import Sheet, fold, listing

_LOOKED_AT = (20_000, 100)  # rows and columns that are searched for copies
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|totale|totaal|average|mean):?")


def extra_rows(sheet: Sheet) -> dict[int, str]:
    """A first row of units, and last rows of remarks and totals, by row number."""
    cells, found = sheet.cells, {}
    if len(cells) <= FEW_VALUES:
        return {}
    head = cells.iloc[: FEW_VALUES + 1, :50].to_numpy(object).T
    tops = [column[0] for column in head if sum(map(is_number, column[1:])) > FEW_VALUES / 2]
    if len(tops) > 1 and not any(map(is_number, tops)) and any(map(_is_word, tops)):
        found[cells.index[0]] = "units"
    for back in range(1, FEW_VALUES):
        filled = cells.iloc[-back].notna().to_numpy().nonzero()[0]
        column = cells.iloc[:, filled[0] if len(filled) else 0]
        is_total = _TOTAL.fullmatch(fold(first := column.iloc[-back]))
        is_remark = len(filled) == 1 and cells.shape[1] > 2 and _is_word(first)
        if not (is_total or is_remark) or (column == first).sum() > 1:
            break
        found[cells.index[-back]] = "totals" if is_total else "only a remark"
    return found


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and not is_number(cell) and cell.strip().lower() not in NO_NUMBER


def order_notes(X: TypedTable) -> list[str]:
    """Number columns that follow the rows' order, which gives the label away if the rows are grouped."""
    pairs = zip(X.columns, X.cells.T, strict=True)
    names = [column.name for column, values in pairs if column.kind == "number" and _is_sorted(values)]
    if not names:
        return []
    return [
        f"The rows are in the order of {listing(names)}. A time stamp or batch number can give the "
        "label away; leave it out with --ignore."
    ]


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool(np.count_nonzero(steps) >= FEW_VALUES and (steps.min() >= 0 or steps.max() <= 0))


def group_notes(X: TypedTable) -> list[str]:
    """Columns with many more categories than rows in each, such as customers with a row for each month."""
    return [
        f"Column {column.name!r} has {len(column.categories):,} values with a few rows each. If one value's "
        "rows belong together, as a customer's do, give it as --group, or the score will be too good."
        for column in X.columns
        if len(column.categories) > 2 * max(FEW_VALUES, len(X) ** 0.5)
    ]


def copy_notes(X: TypedTable) -> list[str]:
    """Rows that repeat far more often than chance would have it, and so stand on both sides of a split."""
    head = pd.DataFrame(X.cells[: _LOOKED_AT[0]]).dropna(axis=1, how="all")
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
