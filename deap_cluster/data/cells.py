"""Reads numbers and categories as people write them. Each different cell is looked at once."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from .schema import FEW_VALUES, category_text
from .sheets import PLAIN_NUMBER, Sheet, clean, fold, listing, rows_from

MISSING = {"", "?", "n/a", "nan", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
MISSING_NUMBER = MISSING | {"na", "n.a.", "none", "null", "missing", "-", "--", "\u2013", "\u2014", "."}
_ANSWERS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "infinity": math.inf, "∞": math.inf}
_DECORATED = re.compile(r"([-+(]?) ?[$€£¥₹]? ?(-?)(.+?) ?([%$€£¥₹]?) ?([-)]?)")
_WITH_UNIT = re.compile(
    r"(.*\d) ?((?<= )[ghlmst]|(?<= )m[23]|[μmck]m[23]?|[μmk]g|[μmcd]l|ms|sec|min|ft|lbs?|oz|mph|km/h|m/s"
    r"|mmhg|bpm|kcal|kwh?|°[cf]?|m(?:g|mol)/d?l"
    r"|(?:second|minute|hour|day|week|month|year)s?|yrs?|usd|eur|gbp|chf)"
)
_DIGITS = {
    mark: re.compile(
        rf"(\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}|(?=[{mark}]\d))"
        rf"(?:[{mark}](\d*))?(e[-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_CLEAR_FRACTION = re.compile(r"\.(?![0-9]{3}$)|^-?0\.", re.MULTILINE)

Readings = dict[str, float]


def _text_and_unit(cell: Any) -> tuple[str, str]:
    text = unicodedata.normalize("NFKC", clean(cell)).lower()
    if parts := _WITH_UNIT.fullmatch(text):
        return parts[1], parts[2].removesuffix("s") if len(parts[2]) > 2 else parts[2]
    return text, ""


def readings(cell: Any) -> Readings:
    """The number that a cell is under each decimal mark that can read it. Words have none."""
    if isinstance(cell, Number | np.bool_):
        return dict.fromkeys(".,", float(cell))  # type: ignore[arg-type]
    text, _ = _text_and_unit(cell)
    if text in MISSING_NUMBER:
        return dict.fromkeys(".,", math.nan)
    if not (parts := _DECORATED.fullmatch(text.replace("−", "-").replace("\u2013", "-"))):
        return {}
    before, inner, digits, unit, after = parts.groups()
    if (signs := before + inner + after) not in ("", "+", "-", "()"):
        return {}
    sign = -1.0 if signs in ("-", "()") else 1.0
    if digits in _WORDS:
        return dict.fromkeys(".,", sign * _WORDS[digits])
    found = {}
    for mark, pattern in _DIGITS.items():
        if number := pattern.fullmatch(digits):
            whole, fraction, exponent = number.groups("")
            power = int(exponent[1:] or 0) - 2 * (unit == "%")
            found[mark] = sign * float(f"{''.join(filter(str.isdigit, whole))}.{fraction}e{power}")
    return found


def plain_numbers(values: pd.Series, decimal: str | None) -> np.ndarray | None:
    """The quick way for most number columns: None unless no cell needs a closer look."""
    kind = "floating" if values.dtype.kind in "biuf" else pd.api.types.infer_dtype(values)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal"):
        return values.to_numpy(np.float64, na_value=np.nan)
    present = (values.notna() & ~values.isin(["NA", "?"])).to_numpy() if kind == "string" else None
    if present is None or not len(texts := values.to_numpy(object)[present]):
        return None
    joined = "\n".join(texts)
    mark = decimal or ("," if "," in joined else ".")
    if {".": ",", ",": "."}[mark] in joined:
        return None
    joined = joined.replace(",", ".")
    may_be_thousands = not decimal and "." in joined and not _CLEAR_FRACTION.search(joined)
    cells = joined.split("\n")
    if may_be_thousands or len(cells) != len(texts) or not all(map(PLAIN_NUMBER.fullmatch, cells)):
        return None
    numbers = np.full(len(values), np.nan)
    numbers[present] = list(map(float, cells))
    return numbers


def _shown_mark(cells: Sequence[Readings]) -> str | None:
    """The decimal mark that cells such as 1.5 or 1.234,5 give away, if they agree."""
    marks = {mark for found in cells if len(found) == 1 for mark in found}
    return marks.pop() if len(marks) == 1 else None


class Cells:
    """One column as its different cells (`distinct`), and each row's position among them (`codes`)."""

    def __init__(self, sheet: Sheet, name: str) -> None:
        self.sheet, self.name, self.values = sheet, name, sheet.cells[name]
        try:
            self.codes, distinct = pd.factorize(self.values)
        except TypeError:  # lists and records, as Parquet allows
            self.codes, distinct = pd.factorize(self.values.map(str, na_action="ignore"))
        self.distinct = distinct.tolist()
        self.counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.distinct))

    @cached_property
    def readings(self) -> list[Readings]:
        return [readings(cell) for cell in self.distinct]

    @cached_property
    def units(self) -> dict[str, list[int]]:
        """The positions of the numbers that are written with each unit, such as 5 cm."""
        units = defaultdict(list)
        for position, (cell, found) in enumerate(zip(self.distinct, self.readings, strict=True)):
            if (
                found
                and isinstance(cell, str)
                and not cell[-2:].isdigit()
                and (unit := _text_and_unit(cell)[1])
            ):
                units[unit].append(position)
        return units

    def row_of(self, position: int) -> int:
        return int(self.values.index[(self.codes == position).argmax()])

    def numbers(self, decimal: str | None) -> np.ndarray:
        """Each row's number. A word is a missing cell, and is noted."""
        if len(self.units) > 1:
            first, second, *_ = (positions[0] for positions in self.units.values())
            raise ValueError(
                f"column {self.name!r}, row {self.row_of(second)}: {self.distinct[second]!r} has another "
                f"unit than {self.distinct[first]!r}; convert them to one"
            )
        for positions in self.units.values():
            self.note(positions, "read without its unit")
        mark = decimal or _shown_mark(self.readings)
        numbers, words = [], []
        for position, found in enumerate(self.readings):
            if decimal:
                found = {decimal: found[decimal]} if decimal in found else {}
            if not found:
                words.append(position)
            elif len(found) == 2 and abs(found["."] - found[","]) > 0:
                mark = mark or self._mark_from_table(position)
                found = {mark: found[mark]}
            numbers.append(next(iter(found.values()), math.nan))
        self.note(words, "not a number, so read as missing")
        self.sheet.has_decimal_comma |= mark == ","
        self._note_lost_percent_signs(numbers)
        return np.array([*numbers, math.nan])[self.codes]

    def _note_lost_percent_signs(self, numbers: Sequence[float]) -> None:
        signed = np.array([isinstance(cell, str) and "%" in cell for cell in self.distinct], bool)
        if signed.any():
            bare = np.flatnonzero(~signed & (np.abs(numbers) > 1)).tolist()
            self.note(bare, "without the % of other cells, so not divided by 100")

    def _mark_from_table(self, position: int) -> str:
        cell = self.distinct[position]
        sample = self.sheet.cells.head(1000).to_numpy(object).ravel()
        texts = {each for each in sample if isinstance(each, str)}
        if parsed := self.sheet.parsed_mark:
            texts |= {category_text(each).replace(".", parsed) for each in sample if isinstance(each, float)}
        if mark := _shown_mark(list(map(readings, texts))):
            return mark
        if self.sheet.trained_with_comma:
            self.note([position], "read with a decimal comma, as in training (see --decimal)")
            return ","
        if "." in cell and self.sheet.separator != ";":
            return "."
        found = self.readings[position]
        raise ValueError(
            f"column {self.name!r}, row {self.row_of(position)}: {cell!r} could be {found['.']:g} or "
            f"{found[',']:g}; give --decimal point or --decimal comma"
        )

    def categories(self, known: Sequence[str] | None = None) -> pd.Categorical:
        """Each row's text. Another spelling is read as the `known` one, or else as the usual one."""
        texts = [None if text.lower() in MISSING else text for text in map(clean, self.distinct)]
        if known is None:
            if all(text is None or PLAIN_NUMBER.fullmatch(text) for text in texts):
                texts = [category_text(float(t)) if t and not t.lstrip("-").isdigit() else t for t in texts]
            spelling = self._usual_spellings(texts)
            self.note([p for p, text in enumerate(texts) if text in spelling], "read as the usual spelling")
        else:
            exact, by_fold = set(known), defaultdict(list)
            for category in known:
                by_fold[fold(category)].append(category)
            texts = [
                cell if cell in exact else t for cell, t in zip(map(str, self.distinct), texts, strict=True)
            ]
            others = {text: by_fold[fold(text)] for text in texts if text is not None and text not in exact}
            spelling = {text: alike[0] for text, alike in others.items() if len(alike) == 1}
            unseen = [p for p, text in enumerate(texts) if text in others and text not in spelling]
            self.note(unseen, "not a category that the model knows")
        respelled = pd.Series([*(text and spelling.get(text, text) for text in texts), None], dtype=object)
        return pd.Categorical(respelled).take(self.codes)

    def _usual_spellings(self, texts: Sequence[str | None]) -> dict[str, str]:
        groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
        is_answer = len(texts) <= FEW_VALUES and {text.lower() for text in texts if text} in _ANSWERS
        for text, count in zip(texts, self.counts, strict=True):
            # In other short codes, such as the genotypes Aa and aa, case is the meaning.
            if text is not None and (len(text) > 2 or is_answer or text.lower() in ("no", "ok")):
                groups[fold(text)][text] += count
        return {
            text: group.most_common(1)[0][0]
            for group in groups.values()
            for text in group
            if text != group.most_common(1)[0][0]
        }

    def note(self, positions: Sequence[int], what: str) -> None:
        if positions:
            cells = listing([str(self.distinct[position])[:40] for position in positions], 3)
            where = rows_from(self.counts[positions].sum(), self.row_of(positions[0]))
            verb = "is" if len(positions) == 1 else "are each"
            self.sheet.notes.append(f"Column {self.name!r}, {where}: {cells} {verb} {what}.")
