"""One column of a frame or a file, as numbers or as categories. Each different cell is looked at once."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .column import UNSEEN, Column
from .parsing import DURATION, NO_NUMBER, reading
from .sheets import Sheet, clean, listing, rows_from

_ENOUGH_CELLS, _FEWEST_MATCHES = 20, 0.05  # with fewer matches, this is not the column that was learnt


class Cells:
    """A column's `values`. Those of a file have a `sheet`, which takes a note where a frame gets an error.

    `stored` has the values as floats if they need no parsing. `distinct` has the different cells, `counts`
    their numbers of rows, and `codes` each row's position among them, or -1 for a null.
    """

    def __init__(self, name: str, values: Any, sheet: Sheet | None = None) -> None:
        self.name, self.values, self.sheet = name, values, sheet
        if values.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: column {name!r}")
        if values.dtype.kind == "m":
            values = pd.Series(values).dt.total_seconds()
        is_stored = values.dtype.kind in "biuf" or pd.api.types.infer_dtype(values) == "floating"
        self.stored = pd.Series(values).to_numpy(np.float64, na_value=np.nan) if is_stored else None

    @cached_property
    def _factors(self) -> tuple[np.ndarray, list[Any]]:
        try:
            codes, found = pd.factorize(self.values)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise TypeError(f"column {self.name!r}: each argument must be a string or a number") from error
        # As one of Python's floats, a float32 0.1 would gain digits.
        return codes, list(singles) if (singles := np.asarray(found)).dtype == np.float32 else found.tolist()

    codes = property(lambda self: self._factors[0])
    distinct = property(lambda self: self._factors[1])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    @cached_property
    def readings(self) -> np.ndarray:
        """For each different cell, its `point` and `comma` numbers and its `unit`."""
        return np.array(list(map(reading, self.distinct)), [("point", "f8"), ("comma", "f8"), ("unit", "O")])

    @cached_property
    def is_number(self) -> np.ndarray:
        return ~(np.isnan(self.readings["point"]) & np.isnan(self.readings["comma"]))

    @cached_property
    def is_word(self) -> np.ndarray:
        """Which different cells are neither a number nor a way to say that one is missing."""
        words = ~self.is_number
        words[words] = [clean(self.distinct[place]).lower() not in NO_NUMBER for place in words.nonzero()[0]]
        return words

    @cached_property
    def units(self) -> set[str]:
        if self.stored is not None:
            return {DURATION} if self.values.dtype.kind == "m" else set()
        return set(self.readings["unit"][self.is_number]) - {"", "%"}

    def read(self, column: Column) -> np.ndarray:
        """Each row's cell as a model with this `column` takes it."""
        if column.kind == "number":
            if self.units and column.duration != (DURATION in self.units):
                raise ValueError(
                    f"column {self.name!r} must hold {'durations' if column.duration else 'numbers'}"
                )
            return self.numbers
        if column.kind == "ignored":
            return np.full(len(self.values), np.nan)
        found = column.read(self.distinct)
        return np.append(found * 0 if column.kind == "date" else found, np.nan)[self.codes]

    def matched(self, column: Column) -> np.ndarray:
        """`read` for new rows, which are refused if nearly all their categories are unseen."""
        found = self.read(column)
        if column.kind == "category" and (unseen := found == UNSEEN).any():
            cells = np.bincount(self.codes[unseen], minlength=len(self.distinct)) > 0
            present = np.count_nonzero(~np.isnan(found))
            if present >= _ENOUGH_CELLS and present - unseen.sum() <= _FEWEST_MATCHES * present:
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
            unclear = ~np.isnan(point) & ~np.isnan(comma) & (point != comma)
            with_comma = unclear.any() and self._decimal_mark(unclear) == ","
            numbers = np.where(np.isnan(point) | (unclear & with_comma), comma, point)
        words = self.is_word | (self.is_number & np.isnan(numbers))
        if self.sheet:
            self.sheet.has_decimal_comma |= bool((~np.isnan(numbers) & (numbers != point)).any())
        elif words.any():
            raise ValueError(
                f"column {self.name!r} must hold numbers, but holds {self._listed(words)}; replace that with "
                "a number or NaN, or train with the category dtype"
            )
        self.note(words, "not a number, so read as missing")
        self.note(np.isin(unit, list(self.units - {DURATION})), "read without its unit")
        if (unit == "%").any():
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
                texts = sheet.cells.select_dtypes(exclude="number").items()
                sheet.shown_marks = set(sheet.parsed_mark).union(
                    *(Cells(*each).shown_marks() for each in texts)
                )
            marks = sheet.shown_marks
        if len(marks) == 1:
            return min(marks)
        if sheet and sheet.trained_with_comma:
            self.note(unclear, "read with a decimal comma, as in training (see --decimal)")
            return ","
        if (sheet and sheet.separator == ";") or any("," in self.distinct[p] for p in unclear.nonzero()[0]):
            point, comma, _ = self.readings[first := unclear.argmax()]
            advice = "give --decimal point or --decimal comma" if sheet else "convert the column to numbers"
            cell = self.distinct[first]
            raise ValueError(
                f"column {self.where(unclear)}: {cell!r} could be {point:g} or {comma:g}; {advice}"
            )
        return "."

    def note(self, cells: np.ndarray, what: str) -> None:
        """Tell a file's user `what` the marked ones among the different cells are."""
        if self.sheet and cells.any():
            verb = "is" if cells.sum() == 1 else "are each"
            self.sheet.note(f"Column {self.where(cells)}: {self._listed(cells)} {verb} {what}.")

    def where(self, cells: np.ndarray) -> str:
        """The column's name, and in a file the rows that hold the marked cells."""
        if not self.sheet:
            return repr(self.name)
        rows = self.values.index[np.append(cells, False)[self.codes]]
        return f"{self.name!r}, {rows_from(len(rows), rows[0])}"

    def _listed(self, cells: np.ndarray) -> str:
        return listing([str(self.distinct[place])[:40] for place in cells.nonzero()[0]], 3)
