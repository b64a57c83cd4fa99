"""Finds the header among a grid's first rows, and the table under it."""

from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..parsing import NO_NUMBER, is_number, reading
from ..sheets import MAX_COLUMNS, Sheet, clean, fold

HEAD_ROWS = 100  # the header must be among these
_COMPARED_COLUMNS = 200

Grid = Sequence[Sequence[Any]]


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has {columns:,} columns; the limit is {MAX_COLUMNS:,}")


def head_of(rows: Iterable[Sequence[Any]]) -> Grid:
    """The rows that may hold the header. A table that is too wide is refused at its first such row."""
    head = []
    for row in islice(rows, HEAD_ROWS):
        check_width(len(row))
        head.append(row)
    return head


def count_filled(row: Sequence[Any]) -> int:
    return sum(map(bool, map(str.strip, map(str, row))))


class Search(NamedTuple):
    """The folded names that the header should have, and whether there is one."""

    wanted: set[str]
    has_header: bool

    def best_row(self, head: Grid) -> tuple[int, int]:
        """How many wanted names the likeliest header has, and its position. Titles fill few cells."""
        filled = [count_filled(row) for row in head]
        half, wanted = max(filled, default=0) / 2, self.wanted if self.has_header else set()
        ranks = []
        for position, (row, count) in enumerate(zip(head, filled, strict=True)):
            is_full = count > half if self.has_header else count > 0
            ranks.append((len(wanted.intersection(map(fold, row))), is_full, -position))
            if ranks[-1][:2] == (len(wanted), True):
                break
        matches, _, position = max(ranks, default=(0, False, 0))
        return matches, -position

    def names_and_start(self, head: Grid) -> tuple[list[str], int]:
        """The columns' names, and the position of the first row of data."""
        if not any(map(count_filled, head)):
            raise ValueError(f"its first {HEAD_ROWS} rows are empty")
        if not self.has_header:
            start = self.best_row(head)[1]
            return [str(place + 1) for place in range(len(head[start]))], start
        for search in (self, Search(set(), True)):
            if not self._is_data(head, position := search.best_row(head)[1]):
                return [clean(cell) for cell in head[position]], position + 1
        raise ValueError(
            f"row {position + 1} holds data, not column names; give --no-header to number the columns from 1"
        )

    def _is_data(self, head: Grid, position: int) -> bool:
        """Whether a row's cells are like those of the other rows. Under a full row, less likeness will do."""
        row = [fold(cell) for cell in head[position]]
        follows_row = position > 0 and count_filled(head[position - 1]) >= count_filled(row) > 1
        if not follows_row and row in ([str(first + n) for n in range(len(row))] for first in (0, 1)):
            return False  # numbered columns
        others = [each[:_COMPARED_COLUMNS] for each in head if list(each) != list(head[position])]
        pairs = zip(row, zip_longest(*others, fillvalue=""), strict=False)
        fits = [(cell, _fits(cell, column)) for cell, column in pairs if cell]
        mostly = sum(fit for _, fit in fits) > len(fits) / 2
        named = [fit or (mostly and is_number(cell)) for cell, fit in fits if cell in self.wanted]
        return all(named) and (mostly or (follows_row and bool(named)))


def _fits(cell: str, column: Sequence[Any]) -> bool:
    """Whether a cell recurs in a column, or is a number near the column's numbers."""
    if not is_number(cell):
        return cell in NO_NUMBER or list(map(fold, column)).count(cell) > 1
    numbers = np.array([np.fmin(*reading(each)[:2]) for each in (cell, *column)])
    if not len(found := numbers[1:][np.isfinite(numbers[1:])]):
        return False
    return bool(found.min() - np.ptp(found) <= numbers[0] <= found.max() + np.ptp(found))


def tidy(names: Sequence[str], body: pd.DataFrame, separator: str = "") -> Sheet:
    """Name the columns, and drop empty rows, repeats of the header and nameless empty columns."""
    places = [place for place, name in enumerate(names) if name or not is_blank(body.iloc[:, place]).all()]
    empty = np.ones(len(body), bool)
    for place in places:
        if empty.any():
            empty[empty] = is_blank(body.iloc[:, place][empty])
    # In a single column, an empty row between others is a missing cell.
    keep = ~empty if len(places) > 1 else (~empty)[::-1].cumsum()[::-1] > 0
    if len(places) > 1 and (last := body.iloc[:, places[-1]]).dtype == object:
        repeats = [cell for cell in last.dropna().unique() if str(cell).strip() == names[places[-1]]]
        for row in last.isin(repeats).to_numpy().nonzero()[0]:
            keep[row] = [clean(cell) for cell in body.iloc[row].fillna("")] != list(names)
    cells = body.iloc[keep, places] if not keep.all() or len(places) < len(names) else body
    return Sheet(cells.set_axis([names[p] or f"Unnamed: {p}" for p in places], axis=1), separator)


def is_blank(values: pd.Series) -> np.ndarray:
    if values.dtype != object:
        return values.isna().to_numpy()
    return values.isna().to_numpy() | np.array(
        [type(c) is str and c.isspace() for c in values.tolist()], bool
    )
