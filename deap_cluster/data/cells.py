"""One column of a frame or a file, as numbers or as categories. Each different cell is looked at once."""

import sys
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .column import UNSEEN, Column
from .parsing import DURATION, NO_NUMBER, reading
from .sheets import Sheet, clean, listing, rows_from

ENOUGH_CELLS, _FEWEST_MATCHES = 20, 0.05  # with fewer matches, this is not the column that was learnt


def plain_cells(column: Column, cells: list[Any]) -> Any:
    """What `Cells.read` gives, if the cells are all text for a category, or all floats or integers."""
    if column.kind == "category":
        return column.read(cells) if all(type(cell) is str for cell in cells) else None
    are_plain = all(type(cell) in (float, int) and not abs(cell) > sys.float_info.max for cell in cells)
    return cells if are_plain and column.kind == "number" else None


class Cells:
    """A column's `values`. Those of a file have a `sheet`, which takes a note where a frame gets an error.

    `stored` has the values as floats if they need no parsing. `distinct` has the different cells, and `codes`
    each row's position among them, or -1 for a null. Other arrays have an entry for each different cell.
    """

    def __init__(self, name: str, values: Any, sheet: Sheet | None = None) -> None:
        self.name, self.values, self.sheet, self.stored = name, values, sheet, None
        if values.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: column {name!r}")
        if values.dtype.kind in "biufm" or pd.api.types.infer_dtype(values) == "floating":
            values = pd.Series(values).dt.total_seconds() if values.dtype.kind == "m" else values
            self.stored = pd.array(values, copy=False).to_numpy(np.float64, na_value=np.nan)

    @cached_property
    def _factors(self) -> tuple[np.ndarray, list[Any]]:
        try:
            codes, found = pd.factorize(self.values)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise TypeError(f"column {self.name!r}: each argument must be a string or a number") from error
        # As one of Python's floats, a float32 0.1 would gain digits.
        return codes, list(singles) if (singles := np.asarray(found)).dtype == np.float32 else found.tolist()

    @property
    def codes(self) -> np.ndarray:
        return self._factors[0]

    @property
    def distinct(self) -> list[Any]:
        return self._factors[1]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1)[1:]

    @cached_property
    def texts(self) -> list[str]:
        return list(map(clean, self.distinct))

    @cached_property
    def readings(self) -> np.ndarray:
        fields = [("point", float), ("comma", float), ("unit", object)]
        return np.array(list(map(reading, self.distinct)), fields)

    @cached_property
    def either(self) -> np.ndarray:
        """The number under either decimal mark, or NaN."""
        return np.fmin(self.readings["point"], self.readings["comma"])

    @property
    def is_number(self) -> np.ndarray:
        return ~np.isnan(self.either)

    @cached_property
    def is_blank(self) -> np.ndarray:
        """Whether the cell is a way to say that a number is missing."""
        return np.array([text.lower() in NO_NUMBER for text in self.texts], bool)

    @property
    def is_word(self) -> np.ndarray:
        return ~self.is_number if self.is_number.all() else ~self.is_number & ~self.is_blank

    @cached_property
    def units(self) -> set[str]:
        if self.stored is not None:
            return {DURATION} if self.values.dtype.kind == "m" else set()
        return set(self.readings["unit"][self.is_number]) - {"", "%"}

    def read(self, column: Column) -> np.ndarray:
        """Each row's cell as a model with this `column` takes it."""
        if column.kind == "ignored":
            return np.full(len(self.values), np.nan)
        if column.kind != "number":
            found = column.read(self.distinct)
            return np.append(found if column.kind == "category" else abs(found) * 0, np.nan)[self.codes]
        if self.units and column.duration != (DURATION in self.units):
            raise ValueError(
                f"column {self.name!r} must hold {'durations' if column.duration else 'numbers'}"
            )
        return self.numbers

    def matched(self, column: Column) -> np.ndarray:
        """`read` for new rows, which are refused if nearly all their categories are unseen."""
        found = self.read(column)
        if column.kind == "category" and (unseen := found == UNSEEN).any():
            cells = np.bincount(self.codes[unseen], minlength=len(self.distinct)) > 0
            present = np.count_nonzero(~np.isnan(found))
            if present >= ENOUGH_CELLS and present - unseen.sum() <= _FEWEST_MATCHES * present:
                raise ValueError(
                    f"column {self.name!r} holds {self._listed(cells)}, but the model knows "
                    f"{listing(column.categories)}: {unseen.sum():,} of {present:,} cells match no category"
                )
            self.note(cells, "not a category that the model knows")
        return found

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each row's number, or NaN."""
        numbers = self.stored if self.stored is not None else np.append(self._parse(), np.nan)[self.codes]
        if (infinite := np.isinf(numbers)).any():
            row = f" in row {self.values.index[infinite.argmax()]}" if self.sheet else ""
            raise ValueError(f"column {self.name!r} holds an infinite value{row}; give a number or no value")
        return numbers

    def _parse(self) -> np.ndarray:
        point, comma, unit = (self.readings[field] for field in ("point", "comma", "unit"))
        if len(self.units) > 1:
            raise ValueError(f"column {self.name!r} mixes the units {listing(sorted(self.units))}; use one")
        if self.sheet and self.sheet.decimal:
            numbers = comma if self.sheet.decimal == "," else point
        else:
            unclear = np.minimum(point, comma) < np.maximum(point, comma)
            with_comma = unclear.any() and self._decimal_mark(unclear) == ","
            numbers = np.where(unclear, comma if with_comma else point, self.either)
        words = self.is_word | (self.is_number & np.isnan(numbers))
        if self.sheet:
            self.sheet.has_decimal_comma |= bool((~np.isnan(numbers) & (numbers != point)).any())
        elif words.any():
            advice = "replace that with a number or NaN, or train with the category dtype"
            raise ValueError(
                f"column {self.name!r} must hold numbers, but holds {self._listed(words)}; {advice}"
            )
        self.note(words, "not a number, so read as missing")
        if self.units - {DURATION}:
            self.note(unit == min(self.units), "read without its unit")
        if "%" in unit:
            self.note(
                (unit != "%") & (abs(numbers) > 1), "without the % of other cells, so not divided by 100"
            )
        return numbers

    def shown_marks(self) -> set[str]:
        """The decimal marks that cells such as 1.5 or 1.234,5 give away."""
        others = {".": self.readings["comma"], ",": self.readings["point"]}
        return {mark for mark, other in others.items() if (self.is_number & np.isnan(other)).any()}

    def _decimal_mark(self, unclear: np.ndarray) -> str:
        """The mark of cells such as 1,234: as the column shows it, or else the table, or else training."""
        marks, sheet = self.shown_marks(), self.sheet
        if len(marks) != 1 and sheet:
            if sheet.shown_marks is None:
                texts = (Cells(*each) for each in sheet.cells.select_dtypes(exclude="number").items())
                sheet.shown_marks = set(sheet.parsed_mark).union(*map(Cells.shown_marks, texts))
            marks = sheet.shown_marks
        if len(marks) == 1:
            return min(marks)
        if sheet and sheet.trained_with_comma:
            self.note(unclear, "read with a decimal comma, as in training (see --decimal)")
            return ","
        if (sheet and sheet.separator == ";") or any("," in self.texts[p] for p in unclear.nonzero()[0]):
            point, comma, _ = self.readings[first := unclear.argmax()]
            advice = "give --decimal point or --decimal comma" if sheet else "convert the column to numbers"
            choice = f"{self.texts[first]!r} could be {point:g} or {comma:g}"
            raise ValueError(f"column {self.where(unclear)}: {choice}; {advice}")
        return "."

    def note(self, cells: Any, what: str) -> None:
        """Tell a file's user `what` the marked ones among the different cells are."""
        if self.sheet and (count := np.count_nonzero(cells)):
            verb = "is" if count == 1 else "are each"
            self.sheet.note(f"Column {self.where(cells)}: {self._listed(cells)} {verb} {what}.")

    def where(self, cells: Any) -> str:
        """The column's name, and in a file the rows that hold the marked cells."""
        rows = self.values.index[np.append(cells, False)[self.codes]] if self.sheet else []
        return f"{self.name!r}, {rows_from(len(rows), rows[0])}" if len(rows) else repr(self.name)

    def _listed(self, cells: Any) -> str:
        return listing([str(self.distinct[place])[:40] for place in np.flatnonzero(cells)], 3)
