"""`Sheet`: a file's table with its cells as written, and what its reader should be told."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from .column import category_text

MAX_COLUMNS = 100_000
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")  # undoes autocorrection


@dataclass
class Sheet:
    """A table's `cells`, indexed by row number in the file."""

    cells: pd.DataFrame
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    original: Any = None  # a `Delimited` or an Arrow table, from which rows can be written out unchanged
    weights: pd.Series | None = None  # if the format has its own
    decimal: str | None = None  # the decimal mark that the user gave
    parsed_mark: str = ""  # the one shown by floats that were parsed as the file was read
    shown_marks: set[str] | None = None  # those that any cell shows, once that is needed
    has_decimal_comma: bool = False  # whether a number column has been read with one
    trained_with_comma: bool = False  # whether the model's training table was

    def named(self, name: str) -> list[str]:
        """The columns that a user may mean by `name`, in whatever case it was typed."""
        names = self.cells.columns
        if name in names:
            return [name] * (1 if names.is_unique else list(names).count(name))
        return [each for each in names if fold(each) == fold(name)]

    def find(self, name: str) -> str:
        found, names = self.named(name), self.cells.columns
        if len(found) > 1:
            raise ValueError(f"duplicate column name {found[0]!r}; rename one of them")
        if not found:
            advice = (
                "; if its first row is data, give --no-header" if name.isdigit() and "1" not in names else ""
            )
            raise ValueError(f"no column is named {name!r}; the columns are {listing(names, 60)}{advice}")
        return str(found[0])

    def note(self, text: str) -> None:
        if text not in self.notes[-1000:]:
            self.notes.append(text)

    def drop(self, rows: np.ndarray, why: str) -> None:
        """Leave out the marked rows, with a note."""
        if rows.all():
            raise ValueError(f"no rows are left after dropping those {why}")
        if numbers := self.cells.index[rows].tolist():
            count = "1 row" if len(numbers) == 1 else f"{len(numbers):,} rows"
            self.note(f"Left out {count} {why}: row {listing(numbers)}.")
            self.cells = self.cells[~rows]


def listing(items: Collection[Any], most: int = 5) -> str:
    shown = ", ".join(map(repr, islice(items, most)))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def rows_from(count: int, first: int) -> str:
    return f"row {first}" if count == 1 else f"{count:,} rows from row {first} on"


def clean(cell: Any) -> str:
    """A cell's text without what cannot be seen: outer spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", category_text(cell)).strip().strip("\0\ufeff\u200b")


def fold(cell: Any) -> str:
    """What spellings of one name or value have in common."""
    text = unicodedata.normalize("NFKC", clean(cell)).casefold()
    return " ".join((text if text.isascii() else text.translate(_STRAIGHT)).split()).rstrip(".")
