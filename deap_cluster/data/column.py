"""How a model reads one column, and the rule by which a cell finds its category. Every export repeats it.

A cell's *key* is its text, changed as the column's `match` says:

    "exact"                not at all
    "trimmed"              without the spaces (U+0020) at either end
    "caseless", "number"   the same, and with A to Z in lower case, which is all that every database can fold

NULL and NaN are missing. Any other cell is looked up by its key in `Column.codes`, which gives a category's
position, or None for a word that means missing. A key that is not there is an unseen category.

Where `match` is "number", `codes` has only words, such as "true". A key that is a `DECIMAL` belongs to the
category within whose `Column.bounds` it lies, so that 2134 is 02134, and 0.1 is 0.1 in either precision.
"""

import math
import re
import string
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

MISSING = ("", "?", "n/a", "#n/a", "nan")  # unless one of them is a category
UNSEEN = -1
DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?")
_TRUTHS = {"true": "1", "false": "0"}
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

Match = Literal["exact", "trimmed", "caseless", "number"]


class Column(NamedTuple):
    """How one input column is read.

    kind: a "number" is read as one, and a "category" as its position in `categories`. Of a "date", a model
        knows only whether it is missing. An "ignored" column is not read. `reason` says why, for those two.
    ordered: whether `categories` run from lowest to highest.
    match: how closely a cell must agree with a category; see `key`.
    aliases: other spellings that the training rows had, each with its category, or with "" if it is missing.
    duration: whether the numbers are lengths of time, counted in seconds.
    """

    name: str
    kind: Literal["number", "category", "date", "ignored"] = "number"
    categories: tuple[str, ...] = ()
    reason: str = ""
    ordered: bool = False
    match: Match = "exact"
    aliases: tuple[tuple[str, str], ...] = ()
    duration: bool = False

    def key(self, cell: Any) -> str:
        """The text under which a cell is looked up in `codes`."""
        text = category_text(cell) if self.match == "exact" else category_text(cell).strip(" ")
        if self.match in ("exact", "trimmed"):
            return text
        return text.lower() if text.isascii() else text.translate(_LOWER)

    @property
    def has_order(self) -> bool:
        """Whether a score can be said to rise or fall with this column."""
        return self.ordered or [each.lower() for each in self.categories] in ([], ["false", "true"])

    @property
    def codes(self) -> dict[str, int | None]:
        """For each known key, the position of its category, or None if it means a missing cell."""
        return _codes(self)

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """The lowest and highest number of each category, where `match` is "number"."""
        return [_bounds(self.key(category)) for category in self.categories]

    def read(self, cells: Sequence[Any]) -> np.ndarray:
        """The position of each cell's category, NaN for a word that means missing, or else UNSEEN."""
        keys, codes = list(map(self.key, cells)), self.codes
        found = np.array([codes.get(key, UNSEEN) for key in keys], np.float64)
        if self.match == "number":
            numbers = np.array([float(key) if DECIMAL.fullmatch(key) else math.nan for key in keys])
            order, lows, highs = _sorted_bounds(self)
            nearest = lows.searchsorted(numbers, "right") - 1
            found = np.where((nearest >= 0) & (numbers <= highs[nearest]), order[nearest], found)
        return found


def category_text(cell: Any) -> str:
    """A cell as text. A whole number has no decimals."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def loosest_match(categories: Sequence[str]) -> Match:
    """The most forgiving `Column.match` that still tells these categories apart."""
    keys = set(map(Column("", match="caseless").key, categories))
    if len(keys) < len(categories):
        return "trimmed" if len({text.strip(" ") for text in categories}) == len(categories) else "exact"
    if not keys or not all(key in _TRUTHS or DECIMAL.fullmatch(key) for key in keys):
        return "caseless"
    ends = np.array(sorted(map(_bounds, keys)))
    return "number" if np.abs(ends).max() < 2**53 and (ends[1:, 0] > ends[:-1, 1]).all() else "caseless"


def _bounds(key: str) -> tuple[float, float]:
    number = float(_TRUTHS.get(key, key))
    margin = abs(number) * 2**-23 if number % 1 > 0 else 0.0  # covers rounding to single precision
    return number - margin, number + margin


@lru_cache(maxsize=1024)
def _sorted_bounds(column: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    lows, highs = np.array(column.bounds).T
    return (order := lows.argsort()), lows[order], highs[order]


@lru_cache(maxsize=1024)
def _codes(column: Column) -> dict[str, int | None]:
    position = {category: code for code, category in enumerate(column.categories)}
    # Later entries win, so that no guess takes the key of a category.
    spellings = [
        *((spelled, None) for word in (*MISSING, "NaN", "NA", "NULL") for spelled in (word, word.upper())),
        *((spelled, code) for text, code in position.items() for spelled in _spellings(text, column.match)),
        *((spelled, position.get(text)) for spelled, text in column.aliases),
        *position.items(),
    ]
    codes = {column.key(spelled): code for spelled, code in spellings}
    return {key: codes[key] for key in codes if column.match != "number" or not DECIMAL.fullmatch(key)}


def _spellings(text: str, match: Match) -> list[str]:
    """What other software makes of a category: another type of number, or other forms of accented letters."""
    if (digits := _TRUTHS.get(text.lower(), text)).isascii() and digits.isdigit():
        whole = digits.lstrip("0") or "0"
        return [whole, f"{whole}.0", *{"0": ("false", "False"), "1": ("true", "True")}.get(whole, ())]
    if text.isascii() or match != "caseless":
        return []
    cases = (text, text.lower(), text.upper(), text.title(), text.capitalize())
    return [unicodedata.normalize("NFD", text), *(unicodedata.normalize("NFC", each) for each in cases)]
