"""Decides what kind of column some cells make. No rule here depends on the order of the rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import compress, filterfalse, islice

import numpy as np
import pandas as pd

from .cells import Cells
from .column import MISSING, UNSEEN, Column, loosest_match
from .parsing import DURATION, NO_NUMBER, SPREADSHEET_ERRORS, reading
from .sheets import clean, fold

FEW_VALUES = 10  # this many different values can always be categories
_ANSWERS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
# These are searched for in a name's words, in lower case with a space between them.
_CODE_NAME = re.compile(r"^id |\b(u?id|zip|(zip|post|postal)? ?code)$")
_ID_NAME = re.compile(
    r"\b(key|no|nr|ref)$|#$|^unnamed|^(row|record|case|sample|serial)? ?(index|idx|no|num|number)?$"
    r"|(account|claim|client|cust|customer|employee|invoice|loan|order|patient|phone|policy|ticket)"
    r" ?(id|no|nr|num|number)$"
)
_MAYBE_ID_NAME = re.compile(r"((?<!pa)(?<!b)id|no|nr|num|number|account|phone|ticket|voucher)$")
_DATE_NAME = re.compile(r"(?<!\bto )\b(date|datum)\b")
_CODE = re.compile(r"0\d+|(?=.*\d)[^\W\d].*")  # 02134, or ZQ 2327
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([01]?\d|2[0-3]):\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[+-]\d\d:?\d\d)?"
_DATE = re.compile(
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ t]{_TIME})?|{_TIME}",
    re.IGNORECASE,
)


def column_of(cells: Cells, missing: Collection[str], by_name: bool) -> Column:
    """`missing` is from `missing_words`. Only `by_name` may whole numbers be codes, identifiers or dates."""
    dtype = cells.values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return category_of(cells, missing, trusted=bool(dtype.ordered))
    is_dated = dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype)
    if is_dated or (cells.stored is None and _are_dates(cells)):
        return _date_of(cells)
    if cells.stored is None and not _are_measurements(cells):
        if cells.counts[cells.is_number].sum() > cells.counts[cells.is_word].sum():
            cells.note(cells.is_word, "not a number, so the column is read as text (see --number)")
        return category_of(cells, missing, trusted=False)
    if by_name and not cells.units and (dtype.kind != "f" or cells.sheet):
        whole = cells.numbers[~np.isnan(cells.numbers)]
        words = " ".join(re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", cells.name).lower()))
        if len(whole) and (whole == whole.round()).all():
            if _are_identifiers(words, whole):
                return Column(cells.name, "ignored", reason="a row number or identifier")
            if _are_numbered_dates(words, whole):
                return _date_of(cells)
            if _CODE_NAME.search(words):
                return category_of(cells, NO_NUMBER, trusted=False)
    return Column(cells.name, duration=DURATION in cells.units)


def missing_words(table: Iterable[Cells]) -> set[str]:
    """The words that mean missing among a table's categories: also those that it has for a missing number."""
    words = {*MISSING, *SPREADSHEET_ERRORS}
    for cells in table:
        if cells.stored is None and cells.values.dtype.kind != "M" and cells.values.dtype != "category":
            found = {text.lower() for text in compress(cells.texts, cells.is_blank)} - words
            words |= found if found and _are_measurements(cells) else set()
    return words


def category_of(cells: Cells, missing: Collection[str], trusted: bool) -> Column:
    """Each category takes its most common spelling. If not `trusted`, the cells may be identifiers."""
    rows: Counter[str] = Counter()
    for text, count in zip(cells.texts, cells.counts.tolist(), strict=True):
        rows[text] = rows.get(text, 0) + count
    usual = {text: "" for text in compress(cells.texts, cells.is_blank) if text.lower() in missing}
    for text in usual:
        del rows[text]
    are_rare = sum(count for count in rows.values() if count >= FEW_VALUES) < 0.2 * rows.total()
    if not trusted and are_rare and len(rows) > max(FEW_VALUES, rows.total() / 2):
        return Column(cells.name, "ignored", reason="identifiers or free text")
    # In other short codes, such as the genotypes Aa and aa, case is the meaning.
    is_answer = {text.lower() for text in rows} in _ANSWERS
    first: dict[str, str] = {}
    for text in sorted(rows, key=lambda text: (-rows[text], text)):
        folds = len(text) > 2 or is_answer or text.lower() in ("no", "ok")
        usual[text] = first.setdefault(fold(text) if folds else text, text)
    categories = sorted(first.values())
    if ordered := bool(getattr(cells.values.dtype, "ordered", False)):
        levels = [usual.get(text, text) for text in map(clean, cells.values.dtype.categories.to_numpy())]
        categories = list(filter(None, dict.fromkeys(levels)))
    cells.note([usual[text] not in ("", text) for text in cells.texts], "read as the usual spelling")
    cells.note([usual[t] == "" and t.lower() not in MISSING for t in cells.texts], "read as missing")
    column = Column(cells.name, "category", tuple(categories), "", ordered, loosest_match(categories))
    return _with_aliases(column, cells, usual)


def _with_aliases(column: Column, cells: Cells, usual: Mapping[str, str]) -> Column:
    """The column, with the `usual` spelling of each cell that it would otherwise take for unseen."""
    unseen = compress(zip(cells.distinct, cells.texts, strict=True), column.read(cells.distinct) == UNSEEN)
    return column._replace(
        aliases=tuple(sorted({(column.key(c), usual[t]) for c, t in unseen if t in usual}))
    )


def _date_of(cells: Cells) -> Column:
    column = Column(cells.name, "date", reason="dates or times", match="caseless")
    if cells.values.dtype.kind != "M" and cells.is_blank.any():
        return _with_aliases(column, cells, dict.fromkeys(compress(cells.texts, cells.is_blank), ""))
    return column if pd.isna(cells.values).any() else Column(cells.name, "ignored", reason=column.reason)


def _are_dates(cells: Cells) -> bool:
    """Whether four in five of the different cells are, and no other is a duration such as 36:00:00."""
    written = list(compress(cells.texts, ~cells.is_blank))
    others = list(islice(filterfalse(_DATE.fullmatch, written), (most := len(written) // 5) + 1))
    return bool(written) and len(others) <= most and all(reading(text)[2] != DURATION for text in others)


def _are_measurements(cells: Cells) -> bool:
    """Whether the cells are numbers with at most some stray words, and neither codes nor steps."""
    numbers, words, counts = cells.is_number, cells.is_word, cells.counts
    rows, few = counts[numbers | words].sum(), (numbers | words).sum() <= FEW_VALUES
    if not numbers.any() or (few and cells.units - {DURATION} and counts[numbers].min() > 1):
        return False  # 36 months, 60 months
    if (cells.either == cells.either.round())[numbers].all():
        codes = np.array([bool(_CODE.fullmatch(text)) for text in cells.texts])
        are_padded = counts[codes & numbers].sum() >= (1 if few else max(2, 0.03 * rows))
        if are_padded or (codes & words).sum() > max(2, 0.03 * len(codes)):
            return False
    share = counts[numbers].sum() / rows
    if share >= 0.95 or (numbers.sum() > 3 and counts[words].sum() == 1):
        return True
    return bool(share >= 0.5 and numbers.sum() > max(FEW_VALUES, 2 * words.sum()))


def _are_identifiers(words: str, whole: np.ndarray) -> bool:
    """Whether whole numbers only tell rows apart."""
    count, low, high = len(whole), whole.min(), whole.max()
    if count <= FEW_VALUES or high - low + 1 < 0.9 * count:
        return False
    different = len(pd.unique(whole)) if high < 2**53 else count  # longer ones are rounded
    digits = len(f"{high:.0f}") if low > 0 and len(f"{low:.0f}") == len(f"{high:.0f}") else 0  # if all agree
    if _CODE_NAME.search(words) or _ID_NAME.search(words) or (digits > 3 and _MAYBE_ID_NAME.search(words)):
        return different >= 0.9 * count
    # Measurements spread over this span would repeat, but for a chance of exp(-pairs / span).
    too_dense = high - low + 1 == count or count * (count - 1) / 2 > 9 * (high - low + 1)
    is_scale = 10 < low <= high <= 250 or 1500 <= low <= high <= 2200  # such as ages, or years
    return different == count and (digits > 8 or (too_dense and not is_scale))


def _are_numbered_dates(words: str, whole: np.ndarray) -> bool:
    """Whether numbers are a spreadsheet's count of days, from 1927 to 2119, or are written as 20240131."""
    if not 1900_00_00 < whole.min() <= whole.max() < 2101_00_00:
        return bool(10_000 <= whole.min() <= whole.max() <= 80_000 and _DATE_NAME.search(words))
    return bool(np.isin(whole // 100 % 100, range(1, 13)).all() and np.isin(whole % 100, range(1, 32)).all())
