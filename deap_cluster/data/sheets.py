"""Finds the table in a file: its sheet or separator, its header and its rows. Cells stay as written."""

import csv
import io
import re
import sys
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import arff
import chardet
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from .schema import MAX_COLUMNS, category_text

HEAD_ROWS = 100  # the header must be among these
SEPARATORS = (",", ";", "\t", "|", " ")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
NEEDS_PARQUET = "Parquet needs pyarrow; run: pip install 'deap-cluster[parquet]'"
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_PLAIN_CELLS = re.compile(rf"(?:{PLAIN_NUMBER.pattern}\0)++")
_HARMLESS_CELL = r'(?>[^-+=@\s,"][^,]*+|-[0-9][0-9.]*+(?:[eE][-+]?[0-9]++)?|"(?![-+=@\s])[^"]*+"|)'
_ENCODINGS: dict[str, Any] = {"encoding_era": chardet.EncodingEra.MODERN_WEB, "prefer_superset": True}
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")  # undoes autocorrection
_ARFF_DATE = re.compile(r"""^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""", re.IGNORECASE)

Rows = Sequence[Sequence[Any]]


@dataclass
class Sheet:
    """A table's cells, indexed by row number in the file, and what a reader should know about them.

    `lines` has each row as the file wrote it, if they were asked for and can all be copied to a CSV output.
    """

    cells: pd.DataFrame
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    lines: list[str] | None = None
    parsed_mark: str = ""  # the decimal mark of the floats that were parsed from text
    has_decimal_comma: bool = False  # whether a number column has been read with one
    trained_with_comma: bool = False  # whether the model's training table was

    def find(self, name: str) -> str:
        """The column that a user means by `name`, in whatever case it was typed."""
        names = list(self.cells.columns)
        found = [name] * names.count(name) or [each for each in names if fold(each) == fold(name)]
        if len(found) > 1:
            raise ValueError(f"duplicate column name {found[0]!r}; rename one of them")
        if not found:
            raise ValueError(f"no column is named {name!r}; the columns are {listing(names, 60)}")
        return str(found[0])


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
    text = " ".join(unicodedata.normalize("NFKC", clean(cell)).casefold().translate(_STRAIGHT).split())
    return category_text(float(text)) if "." in text and PLAIN_NUMBER.fullmatch(text) else text.rstrip(".")


def read_sheet(
    path: str | Path,
    expected: Collection[str],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    as_text: Collection[str] | None = None,
    with_lines: bool = False,
) -> Sheet:
    """Read the table whose header has the `expected` names. The path "-" is standard input.

    If `as_text` is given, the plain numbers in a text file's other columns are parsed at once, saving memory.
    `with_lines` allows that only where `Sheet.lines` can keep the rows as written.
    """
    data = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    suffix = Path(path).suffix.lower()
    wanted = {fold(name) for name in expected}
    if sheet is not None and suffix not in WORKBOOKS:
        raise ValueError(f"{path} is not a workbook, so it has no sheet {sheet!r}")
    if not data or data.isspace():
        raise ValueError(f"{path} is empty")
    try:
        if suffix in WORKBOOKS:
            table = _read_workbook(data, wanted, sheet)
        elif suffix in PARQUET:
            table = _read_parquet(data)
        else:
            encoding = encoding or chardet.detect(data, max_bytes=len(data), **_ENCODINGS)["encoding"]
            if encoding is None:
                raise ValueError("it is not text; tables can be CSV, TSV, Excel, Parquet or ARFF files")

            def text() -> io.TextIOWrapper:
                return io.TextIOWrapper(io.BytesIO(data), encoding)

            if suffix == ".arff":
                table = _read_arff(text())
            else:
                table = _read_delimited(text, wanted, as_text, with_lines)
            if not data.isascii() and not encoding.lower().startswith("utf"):
                table.notes.append(f"Read the text as {encoding}; if letters look wrong, give --encoding.")
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding} text ({error}); give its --encoding") from error
    except (ValueError, LookupError, csv.Error, CalamineError, arff.ArffException) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    if not len(table.cells):
        raise ValueError(f"{path} has a header but no rows")
    return table


def _filled(row: Sequence[Any]) -> int:
    return sum(map(bool, map(str.strip, map(str, row))))


def _head(rows: Iterable[Sequence[Any]]) -> Rows:
    """The rows that may hold the header. A table that is too wide is refused at its first such row."""
    head = []
    for row in islice(rows, HEAD_ROWS):
        if len(row) > MAX_COLUMNS:
            raise ValueError(f"it has {len(row):,} columns; the limit is {MAX_COLUMNS:,}")
        head.append(row)
    return head


def _find_header(head: Rows, wanted: set[str]) -> tuple[int, int]:
    """How many wanted names the header has, and its position. Titles and group names fill few cells."""
    filled = [_filled(row) for row in head]
    half = max(filled, default=0) / 2
    ranks = []
    for position, (row, count) in enumerate(zip(head, filled, strict=True)):
        ranks.append((len(wanted.intersection(map(fold, row))), count > half, -position))
        if ranks[-1][:2] == (len(wanted), True):
            break
    matches, _, position = max(ranks, default=(0, False, 0))
    return matches, -position


def _read_delimited(
    text: Callable[[], io.TextIOWrapper], wanted: set[str], as_text: Collection[str] | None, with_lines: bool
) -> Sheet:
    def attempt(separator: str) -> tuple[tuple[int, float], str, int, Rows]:
        head = _head(csv.reader(text(), delimiter=separator, skipinitialspace=True))
        matches, header = _find_header(head, wanted)
        widths = [len(row) for row in head[header:] if row] or [0]
        regular = widths.count(widths[0]) / len(widths) * min(widths[0], 2)
        return (matches, regular), separator, header, head

    csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole row is one field
    _, separator, header, head = max(map(attempt, SEPARATORS), key=lambda tried: tried[0])
    if not any(map(_filled, head)):
        raise ValueError(f"its first {HEAD_ROWS} rows are empty")
    names, sample = head[header], head[header + 1 :]
    width = max(map(len, head[header:]))
    lines = _copyable_lines(text(), header, len(names)) if with_lines and separator == "," else None
    if with_lines and lines is None:
        as_text = None
    mark = "," if separator != "," and _has_comma(sample) else "."
    plain = set() if as_text is None else _plain_columns(names, sample, as_text, separator, mark)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        body = pd.read_csv(
            text(),
            sep=separator,
            header=None,
            names=range(width),
            skiprows=header + 1,
            dtype={place: object for place in range(width) if place not in plain},
            decimal=mark,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    unparsed = body[list(plain)].select_dtypes(exclude="number")
    if mark == "." and any("," in str(cell) for _, values in unparsed.items() for cell in values.unique()):
        return _read_delimited(text, wanted, None, with_lines)  # the points may have marked thousands
    body.index = pd.RangeIndex(header + 2, header + 2 + len(body))
    if len(too_long := body.index[body.iloc[:, len(names) :].notna().any(axis=1)]):
        raise ValueError(
            f"row {too_long[0]} has more cells than the header's {len(names)}; "
            f"put quotes around any cell that holds {separator!r}"
        )
    table = _tidy(names, body.iloc[:, : len(names)], separator)
    table.parsed_mark = mark
    table.has_decimal_comma = mark == "," and len(plain) > unparsed.shape[1]
    if sum(1 for _ in text()) > header + 1 + len(body):
        table.notes += _swallowed_rows(body, separator)
    if lines is not None:
        if table.cells.shape[1] < len(names):  # the lines have a column that the table has not
            return _read_delimited(text, wanted, None, with_lines=False)
        table.lines = [lines[row] for row in (table.cells.index - header - 2).tolist()]
    return table


def _has_comma(rows: Rows) -> bool:
    return any("," in "".join(row) for row in rows)


def _plain_columns(
    names: Sequence[str], sample: Rows, as_text: Collection[str], separator: str, mark: str
) -> set[int]:
    """The places of the columns whose first cells are numbers with only one reading."""
    kept, places = {fold(name) for name in as_text}, set()
    in_doubt = separator == ";" or _has_comma(sample)
    shows_mark = re.compile(rf"[{mark}](?![0-9]{{3}}$)").search
    for place, (name, cells) in enumerate(zip(names, zip_longest(*sample), strict=False)):
        written = list(filter(None, cells))
        if fold(name) in kept or not any(map(shows_mark, written) if in_doubt else written):
            continue
        if _PLAIN_CELLS.fullmatch("\0".join([*written, ""]).replace(mark, ".")):
            places.add(place)
    return places


def _swallowed_rows(body: pd.DataFrame, separator: str) -> list[str]:
    """A note for each cell that a stray quotation mark seems to have stretched over the next rows."""
    return [
        f"A cell in row {row} seems to hold the next rows too; check its quotation marks."
        for _, values in body.select_dtypes(exclude="number").items()
        for row, cell in values.items()
        if isinstance(cell, str) and 0 < cell.count("\n") * (body.shape[1] - 1) == cell.count(separator)
    ][:5]


def _copyable_lines(text: io.TextIOWrapper, header: int, width: int) -> list[str] | None:
    """The lines under the header, if each is a whole row in which a spreadsheet would run nothing."""
    next(islice(csv.reader(text, skipinitialspace=True), header, None))
    is_copyable = re.compile(rf"{_HARMLESS_CELL}(?:,{_HARMLESS_CELL}){{{width - 1}}}+").fullmatch
    lines = [line.removesuffix("\n") for line in text]
    return lines if width > 1 and all(map(is_copyable, filter(None, lines))) else None


def _read_workbook(data: bytes, wanted: set[str], name: str | None) -> Sheet:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if name is None:
        names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    elif not (names := [each.name for each in sheets if fold(each.name) == fold(name)]):
        raise ValueError(f"no sheet is named {name!r}; the sheets are {listing(book.sheet_names, 60)}")

    def attempt(name: str) -> tuple[tuple[int, bool], str, int, Any]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        matches, header = _find_header(sheet.to_python(nrows=HEAD_ROWS), wanted)
        return (matches, sheet.width > 1), name, header, sheet

    _, name, header, sheet = max(map(attempt, names), key=lambda tried: tried[0])
    if not (rows := sheet.to_python()):
        raise ValueError(f"the sheet {name!r} is empty")
    # A worksheet stores every number as a float, but the 12 that it shows must not come back as 12.0.
    cells = [
        [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell
            for cell in row
        ]
        for row in rows[header + 1 :]
    ]
    body = pd.DataFrame(cells, columns=range(len(rows[header])), dtype=object)
    body.index += sheet.start[0] + header + 2
    table = _tidy(rows[header], body.where(body != ""))
    if len(names) > 1:
        table.notes.append(f"Read the sheet {name!r}; the workbook has {listing(names)} (see --sheet).")
    return table


def _tidy(header: Sequence[Any], body: pd.DataFrame, separator: str = "") -> Sheet:
    """Name the columns, and drop empty rows, repeats of the header and nameless empty columns."""
    names = [clean(cell) for cell in header]
    present = body.notna().to_numpy()
    places = [place for place, name in enumerate(names) if name or present[:, place].any()]
    counts = present.sum(axis=1)
    # In a single column, an empty row between others is a missing cell.
    keep = counts > 0 if len(places) > 1 else counts[::-1].cumsum()[::-1] > 0
    if len(places) > 1:
        for row in (body.iloc[:, places[-1]] == header[places[-1]]).to_numpy().nonzero()[0]:
            keep[row] = [clean(cell) for cell in body.iloc[row].fillna("")] != names
    cells = body.iloc[keep, places] if not keep.all() or len(places) < len(names) else body
    return Sheet(cells.set_axis([names[p] or f"Unnamed: {p}" for p in places], axis=1), separator)


def _read_parquet(data: bytes) -> Sheet:
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except ImportError as error:
        raise ImportError(NEEDS_PARQUET) from error
    return _numbered(frame.reset_index(drop=not any(frame.index.names)))


def _read_arff(text: io.TextIOWrapper) -> Sheet:
    lines = (_ARFF_DATE.sub(r"\1string", line) for line in text)  # the library has no date type
    content = arff.load(lines, return_type=arff.DENSE_GEN)
    (names,) = _head([[name for name, _ in content["attributes"]]])
    frame = pd.DataFrame(content["data"], columns=names)
    nominal = [name for name, kind in content["attributes"] if isinstance(kind, list)]
    return _numbered(frame.astype(dict.fromkeys(nominal, "category")))


def _numbered(frame: pd.DataFrame) -> Sheet:
    frame.index += 1
    return Sheet(frame.rename(columns=clean))
