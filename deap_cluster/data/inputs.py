"""Turns a sheet into typed frames: for training by what the cells look like, for a model by its columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .cells import Cells, plain_numbers, readings
from .checks import copy_notes, order_notes
from .schema import FEW_VALUES, MAX_CLASSES, Column, are_codes, learn_columns, mostly_numbers
from .sheets import Sheet, clean, fold, listing

_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|totale|totaal|average|mean):?")
_DATE_NAME = re.compile(r"(^|[\W_])(?i:date|datum)([\W_]|$)|[a-z]Date$")
_SAMPLE = 1000  # cells that stand for a column
_SERIAL_DAYS = (10_000, 80_000)  # 1927 to 2119, as spreadsheets count


@dataclass
class Training:
    """Rows to fit. `X` has floats and categories; `columns` also lists the columns that were left out."""

    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    columns: tuple[Column, ...]
    has_decimal_comma: bool


def training_rows(
    sheet: Sheet,
    target: str,
    *,
    ignore: Collection[str] = (),
    categories: Collection[str] = (),
    numbers: Collection[str] = (),
    weight: str | None = None,
    decimal: str | None = None,
    task: str | None = "classification",
) -> Training:
    """Type a sheet's columns. Rows that cannot be used are dropped from the sheet, with a note."""
    target, weight = sheet.find(target), weight and sheet.find(weight)
    for name in sheet.cells.columns[sheet.cells.columns.duplicated()]:
        sheet.find(name)
    ignore, categories, numbers = ({sheet.find(n) for n in names} for names in (ignore, categories, numbers))
    if target == weight or target in ignore:
        raise ValueError(f"the target {target!r} cannot also be the weight or be ignored")
    sheet.has_decimal_comma |= decimal == ","
    if both := categories & numbers:
        raise ValueError(f"column {both.pop()!r} cannot be both a category and a number")

    for row, what in _extra_rows(sheet).items():
        _drop(sheet, sheet.cells.index == row, f"as it holds {what}")
    labels = Cells(_unnoted(sheet), target)
    if task is None and len(labels.distinct) > FEW_VALUES and _number_share(labels.distinct) > 0.9:
        task = "regression"
    if (
        task != "regression" and len(labels.distinct) > 20 * MAX_CLASSES
    ):  # too many to be spellings, and slow to tidy
        _check_classes(target, labels.distinct, len(sheet.cells), trusted=target in categories)
    _drop(sheet, labels.categories().isna(), f"without a label in {target!r}")
    _drop(sheet, _footnotes(sheet, target), f"with only a remark in {target!r}")
    if weight:
        _drop(sheet, _weights(_unnoted(sheet), weight, decimal) == 0, "with a weight of 0")
    y = (
        _numbers(sheet, target, decimal)
        if task == "regression"
        else _labels(sheet, target, trusted=target in categories)
    )

    typed: dict[str, Any] = {}
    decided: dict[str, Column] = {}
    inputs = [name for name in sheet.cells.columns if name not in (target, weight)]
    for name in inputs:
        if name in ignore:
            decided[name] = Column(name, "ignored", reason="as asked")
        elif name in numbers:
            typed[name] = _numbers(sheet, name, decimal)
        elif name in categories or isinstance(sheet.cells[name].dtype, pd.CategoricalDtype):
            typed[name] = Cells(sheet, name).categories()
        elif _is_numbered_date(name, values := _by_appearance(sheet, name, decimal)):
            decided[name] = Column(name, "ignored", reason="dates or times")
        else:
            typed[name] = values
    if typed:
        decided |= {column.name: column for column in learn_columns(pd.DataFrame(typed, copy=False))[0]}
    # Settled here for all rows, so that every fold reads a column in the same way.
    X = {
        name: pd.Categorical(values) if decided[name].kind == "category" else _floats(values)
        for name, values in typed.items()
        if decided[name].kind != "ignored"
    }
    if not X:
        reasons = "".join(f"; {name!r} is left out ({decided[name].reason})" for name in inputs[:10])
        raise ValueError(f"there is no column to predict {target!r} from{reasons}")
    weights = _weights(sheet, weight, decimal) if weight else None
    frame = pd.DataFrame(X, copy=len(X) > len(y))  # a copy joins the columns, which pays if they are many
    sheet.notes += order_notes({n: v for n, v in X.items() if isinstance(v, np.ndarray)}) + copy_notes(frame)
    return Training(frame, y, weights, tuple(decided[name] for name in inputs), sheet.has_decimal_comma)


def model_rows(sheet: Sheet, columns: Sequence[Column], decimal: str | None = None) -> pd.DataFrame:
    """Every row of the sheet, read as `columns` were when the model was fitted."""
    sheet.notes += [
        f"Row {row} seems to hold {what}; it is kept." for row, what in _extra_rows(sheet).items()
    ]
    typed = {
        column.name: _numbers(sheet, sheet.find(column.name), decimal)
        if column.kind == "number"
        else Cells(sheet, sheet.find(column.name)).categories(column.categories)
        for column in columns
    }
    return pd.DataFrame(typed or {"": np.zeros(len(sheet.cells))})


def _floats(values: Any) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.to_numpy(np.float64, na_value=np.nan)


def _unnoted(sheet: Sheet) -> Sheet:
    """For a first look at a column, whose notes would otherwise be made twice."""
    return replace(sheet, notes=[])


def _drop(sheet: Sheet, rows: np.ndarray, why: str) -> None:
    if rows.all():
        raise ValueError(f"no rows are left after dropping those {why}")
    if rows.any():
        numbers = sheet.cells.index[rows].tolist()
        count = "1 row" if len(numbers) == 1 else f"{len(numbers):,} rows"
        sheet.notes.append(f"Left out {count} {why}: row {listing(numbers)}.")
        sheet.cells = sheet.cells[~rows]


def _extra_rows(sheet: Sheet) -> dict[int, str]:
    """A first row of units and a last row of totals, by row number."""
    cells, found = sheet.cells, {}
    if len(cells) <= FEW_VALUES:
        return {}
    head = cells.iloc[: FEW_VALUES + 1, :50].to_numpy(object).T
    tops = [column[0] for column in head if all(_is_number(cell) for cell in column[1:])]
    if not any(map(_is_number, tops)) and sum(isinstance(top, str) for top in tops) > 1:
        found[cells.index[0]] = "units"
    if len(filled := cells.iloc[-1].notna().to_numpy().nonzero()[0]):
        column = cells.iloc[:, filled[0]]
        if _TOTAL.fullmatch(fold(column.iloc[-1])) and (column == column.iloc[-1]).sum() == 1:
            found[cells.index[-1]] = "totals"
    return found


def _footnotes(sheet: Sheet, target: str) -> np.ndarray:
    """The last rows, if they hold nothing but a label that no row above them has."""
    labels, end = sheet.cells[target], len(sheet.cells)
    while (
        sheet.cells.shape[1] > 2
        and end > max(len(labels) - FEW_VALUES, 1)
        and sheet.cells.iloc[end - 1].count() == 1
    ):
        end -= 1
    return np.r_[np.zeros(end, bool), ~labels.iloc[end:].isin(labels.iloc[:end].unique())]


def _is_number(cell: Any) -> bool:
    return any(number == number for number in readings(cell).values())


def _number_share(cells: Sequence[Any]) -> float:
    return float(np.mean([_is_number(cell) for cell in cells[:: len(cells) // _SAMPLE + 1]]))


def _plain(sheet: Sheet, values: pd.Series, decimal: str | None) -> np.ndarray | None:
    numbers = plain_numbers(values, decimal)
    if numbers is not None and values.dtype.kind == "O" and not sheet.has_decimal_comma:
        sheet.has_decimal_comma = "," in "".join(map(str, values.iloc[:_SAMPLE].tolist()))
    return numbers


def _numbers(sheet: Sheet, name: str, decimal: str | None) -> np.ndarray:
    numbers = _plain(sheet, sheet.cells[name], decimal)
    return _finite(sheet, name, Cells(sheet, name).numbers(decimal) if numbers is None else numbers)


def _finite(sheet: Sheet, name: str, numbers: np.ndarray) -> np.ndarray:
    if (infinite := np.isinf(numbers)).any():
        raise ValueError(
            f"column {name!r}, row {sheet.cells.index[infinite.argmax()]}: the value is infinite; "
            "give a number or leave the cell empty"
        )
    return numbers


def _by_appearance(sheet: Sheet, name: str, decimal: str | None) -> pd.Series | np.ndarray:
    """Numbers if the column mostly holds them, and otherwise text."""
    if (values := sheet.cells[name]).dtype.kind in "mM":
        return values.reset_index(drop=True)
    if (numbers := _plain(sheet, values, decimal)) is None:
        cells = Cells(sheet, name)
        if len(cells.distinct) > max(_SAMPLE, cells.counts.sum() / 2) and _number_share(cells.distinct) < 0.1:
            return cells.values.reset_index(drop=True)  # will be left out, so needs no tidying
        is_word = np.array([not found for found in cells.readings], bool)
        is_number = np.array([any(n == n for n in found.values()) for found in cells.readings], bool)
        written = is_word | is_number
        if not is_number.any():  # not yet the category dtype, as the text may be dates
            return pd.Series(cells.categories()).astype(object)
        are_steps = len(cells.units) > 1 and len(cells.distinct) <= FEW_VALUES  # 6 months, 1 year
        is_measure = mostly_numbers(is_number[written], cells.counts[written])
        if are_steps or are_codes(cells.distinct, cells.counts) or not is_measure:
            if cells.counts[is_number].sum() > cells.counts[is_word].sum():
                why = "not a number, so the column is read as text (see --number)"
                cells.note(is_word.nonzero()[0].tolist(), why)
            return pd.Series(cells.categories())
        numbers = cells.numbers(decimal)
    present = _finite(sheet, name, numbers)[~np.isnan(numbers)]
    is_whole = (present == present.round()).all() and (abs(present) < 2**62).all()
    return pd.Series(numbers, dtype="Int64") if is_whole else numbers


def _is_numbered_date(name: str, values: Any) -> bool:
    """Whether numbers are a spreadsheet's count of days, or are written as 20240131."""
    if values.dtype.kind == "i" and len(days := values.dropna().to_numpy(np.int64)):
        parts = ((days // 10_000, 1900, 2100), (days // 100 % 100, 1, 12), (days % 100, 1, 31))
        if all(low <= part.min() and part.max() <= high for part, low, high in parts):
            return True
    is_named = values.dtype.kind in "if" and _DATE_NAME.search(name)
    return bool(is_named and pd.Series(values).dropna().between(*_SERIAL_DAYS).all())


def _weights(sheet: Sheet, name: str, decimal: str | None) -> np.ndarray:
    weights = _numbers(sheet, name, decimal)
    if (bad := ~(weights >= 0)).any():
        row = sheet.cells.index[bad.argmax()]
        raise ValueError(f"weight column {name!r}, row {row}: a weight must be a number of at least 0")
    return weights / (weights.mean() or 1.0)


def _labels(sheet: Sheet, target: str, trusted: bool) -> np.ndarray:
    labels = Cells(sheet, target).categories()
    classes = [clean(label) for label in labels.categories]
    _check_classes(target, classes, len(labels), trusted)
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", label) for label in classes)
    return (np.array(list(map(int, classes))) if whole else np.array(classes, object))[labels.codes]


def _check_classes(target: str, classes: Sequence[Any], rows: int, trusted: bool) -> None:
    if len(classes) < 2:
        raise ValueError(f"the target {target!r} has only one class, {classes[0]!r}; at least 2 are needed")
    if not trusted and len(classes) > FEW_VALUES:
        advice = f"if they really are classes, give --category {target!r}"
        found = f"{len(classes):,} different values in {rows:,} rows"
        if _number_share(classes) >= 0.9 and (
            len(classes) > min(rows / 5, 50)
            or any(min(readings(c).values(), default=0) % 1 > 0 for c in classes)
        ):
            advice = f", or {advice}" if len(classes) <= MAX_CLASSES else " into classes"
            raise ValueError(f"the target {target!r} looks continuous ({found}); group them{advice}")
        if rows / 2 < len(classes) <= MAX_CLASSES:
            raise ValueError(f"the target {target!r} looks like identifiers ({found}); {advice}")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"the target {target!r} has {len(classes):,} classes; the limit is {MAX_CLASSES}")
