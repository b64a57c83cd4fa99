"""Text with one row a line and a separator between cells."""

import csv
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from ..parsing import is_number
from ..sheets import Sheet, fold
from .layout import Grid, Search, count_filled, head_of, tidy
from .unpacking import text_of

SEPARATORS = (",", ";", "\t", "|", " ")
# Before 3.1 pandas rounds floats unless it is told not to; from then on it warns of the option.
_EXACT = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}
_PLAIN_CELLS = re.compile(r"(?: *-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)? *\0)++")
_HARMLESS_CELL = r'(?>[^-+=@\s,"][^,]*+|-[0-9][0-9.]*+(?:[eE][-+]?[0-9]++)?|"(?![-+=@\s])[^"]*+"|)'


@dataclass
class Delimited:
    """A text file, in UTF-8, and how it is laid out. `start` rows stand above the data."""

    data: bytes
    separator: str
    start: int = 0
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        # Otherwise spaces after a separator stay, so that the cell can be written out as it came.
        self.skips_spaces = self.separator == " " or f'{self.separator} "'.encode() in self.data

    def rows(self) -> Iterator[list[str]]:
        text = text_of(self.data)
        return csv.reader(text, delimiter=self.separator, skipinitialspace=self.skips_spaces)

    def body(self, width: int, parsed: Collection[int] = (), mark: str = ".", **options: Any) -> pd.DataFrame:
        """The rows of data by row number. Cells are text, except in `parsed` columns of numbers."""
        text = text_of(self.data)
        skipped = csv.reader(
            iter(text.readline, ""), delimiter=self.separator, skipinitialspace=self.skips_spaces
        )
        next(islice(skipped, self.start, self.start), None)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            body = pd.read_csv(
                text,
                sep=self.separator,
                header=None,
                names=range(width),
                dtype={place: object for place in range(width) if place not in parsed},
                decimal=mark,
                **_EXACT,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=self.skips_spaces,
                **options,
            )
        return body.set_axis(pd.RangeIndex(len(body)) + self.start + 1)

    def as_written(self) -> pd.DataFrame:
        """The table with every cell as text."""
        width = max(len(self.names), *map(len, head_of(islice(self.rows(), self.start, None))))
        return tidy(self.names, self.body(width).iloc[:, : len(self.names)]).cells

    def copyable_lines(self, cells: pd.DataFrame) -> list[str] | None:
        """The lines of these rows, if each is a whole row of CSV in which a spreadsheet would run nothing."""
        if self.separator != "," or self.skips_spaces or not 1 < cells.shape[1] == len(self.names):
            return None
        text = text_of(self.data)
        next(islice(csv.reader(text), self.start, self.start), None)
        is_copyable = re.compile(
            rf"{_HARMLESS_CELL}(?:,{_HARMLESS_CELL}){{{len(self.names) - 1}}}+"
        ).fullmatch
        lines = [line.rstrip("\r\n") for line in text]
        if not all(map(is_copyable, filter(None, lines))):
            return None
        return [lines[row] for row in (cells.index - self.start - 1).tolist()]


def read_delimited(data: bytes, search: Search, as_text: Collection[str], decimal: str | None) -> Sheet:
    def attempt(separator: str) -> tuple[tuple[int, float], Delimited, Grid]:
        head = head_of((file := Delimited(data, separator)).rows())
        matches, header = search.best_row(head)
        widths = [len(row) for row in head[header:] if row] or [0]
        usual = widths[len(widths) // 2]
        regular = (widths.count(usual) / len(widths) + (widths[0] == usual)) * min(widths[0], usual, 2) ** 2
        # Without a header, 1,5;2,5 splits evenly at its commas too.
        return (matches, regular + (separator in ";\t|" and not search.has_header) / 100), file, head

    csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole row is one field
    _, file, head = max(map(attempt, SEPARATORS), key=lambda tried: tried[0])
    names, file.start = search.names_and_start(head)
    sample = head[file.start :]
    has_row_names = _has_row_names(len(names), sample)
    file.names = names = [""] * has_row_names + names
    width = max(len(names), *map(len, sample), 0)
    mark = decimal or ("," if file.separator != "," and any("," in "".join(row) for row in sample) else ".")
    parsed = set() if mark == file.separator else _plain_columns(names, sample, as_text, mark)
    try:
        body = file.body(width, parsed, mark)
    except pd.errors.ParserError:
        _refuse_uneven_rows(file)
        raise
    last = max((place for place, name in enumerate(names) if name), default=0)
    if body.iloc[:, last].isna().any() or body.iloc[:, len(names) :].notna().any(axis=None):
        _refuse_uneven_rows(file)
    if doubted := _doubted_columns(file, body, parsed, mark):
        body[doubted] = file.body(width, usecols=doubted)
    sheet = tidy(names, body.iloc[:, : len(names)], file.separator)
    sheet.original = file
    if any((values % 1 > 0).any() for _, values in sheet.cells.select_dtypes("float").items()):
        sheet.parsed_mark, sheet.has_decimal_comma = mark, mark == ","
    if has_row_names:
        sheet.note(
            "The header is one cell short, so the first column is read as row names, as R writes them."
        )
    if data.count(b"\n") > file.start + len(body):
        sheet.notes += _swallowed_rows(body, file.separator)
    return sheet


def _has_row_names(width: int, sample: Grid) -> bool:
    rows = [row for row in sample if row]
    is_longer = all(len(row) == width + 1 for row in rows) and any(row[-1].strip() for row in rows)
    return is_longer and len(rows) > 1 and len({row[0] for row in rows}) == len(rows)


def _refuse_uneven_rows(file: Delimited) -> None:
    """pandas would fill a short row at its end, wherever the gap is. Remarks under the table may be short."""
    width, remark = len(file.names), None
    fewest = max((place + 1 for place, name in enumerate(file.names) if name), default=0)
    for number, row in enumerate(islice(file.rows(), file.start, None), file.start + 1):
        if len(row) > width and count_filled(row[width:]):
            raise ValueError(
                f"row {number} has more cells than the table's {width}; "
                f"put quotes around any cell that holds {file.separator!r}"
            )
        if (len(row) < fewest or remark) and count_filled(row):
            remark = remark or (number, len(row))
            is_prose = not is_number(row[0]) and all(cell[:1] in " " for cell in row[1:])
            if len(row) > max(1, fewest / 2) or not is_prose:
                raise ValueError(
                    f"row {remark[0]} has {remark[1]} of the table's {fewest} cells; "
                    f"keep the {file.separator!r} beside a missing cell"
                )


def _plain_columns(names: Sequence[str], sample: Grid, as_text: Collection[str], mark: str) -> set[int]:
    """The places of the columns that start with plain numbers. Parsing them at once saves memory."""
    kept = {fold(name) for name in as_text}
    return {
        place
        for place, (name, cells) in enumerate(zip(names, zip_longest(*sample), strict=False))
        if fold(name) not in kept
        and _PLAIN_CELLS.fullmatch("\0".join([*filter(None, cells), ""]).replace(mark, "."))
    }


def _doubted_columns(file: Delimited, body: pd.DataFrame, parsed: Collection[int], mark: str) -> list[int]:
    """The `parsed` columns whose text may say more than their numbers: words, 02134, or 1.234 for 1234."""
    edge = re.escape(f'{file.separator}"\r\n '.encode())
    has_codes = re.search(b"0(?<![^%b]0)[0-9]+(?![^%b])" % (edge, edge), file.data)
    comma_number = rb'"[^",\n]*[0-9],[0-9]' if file.separator == "," else rb",(?<=[0-9],)[0-9]"
    may_group = mark == "," or file.separator == ";" or re.search(comma_number, file.data)

    def is_doubted(values: np.ndarray) -> bool:
        if values.dtype.kind not in "iuf" or not (has_codes or may_group):
            return values.dtype.kind not in "iuf"
        parts = abs(values[np.modf(values)[0] ** 2 > 0])
        as_thousands = values.dtype.kind == "f" and (parts.round(3).clip(1, 1000) == parts).all()
        return bool((has_codes and not len(parts)) or (may_group and as_thousands))

    return [place for place in sorted(parsed) if is_doubted(body[place].to_numpy())]


def _swallowed_rows(body: pd.DataFrame, separator: str) -> list[str]:
    """A note for each cell that a stray quotation mark seems to have stretched over the next rows."""
    return [
        f"A cell in row {row} seems to hold the next rows too; check its quotation marks."
        for _, values in body.select_dtypes(exclude="number").items()
        for row, cell in values.items()
        if isinstance(cell, str) and 0 < cell.count("\n") * (body.shape[1] - 1) == cell.count(separator)
    ][:5]
