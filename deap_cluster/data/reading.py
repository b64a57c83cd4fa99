"""Reads a file's rows: for training by what its cells hold, or for a model by that model's columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .cells import Cells
from .checks import copy_notes, extra_rows, group_notes, order_notes
from .column import Column
from .formats import Source as Source
from .formats import read_sheet
from .frames import TypedTable
from .kinds import category_of, missing_words
from .labels import learn_labels, match_labels, task_of
from .parsing import DURATION
from .schema import typed
from .sheets import Sheet, rows_from


@dataclass
class Rows:
    """A file's rows. `target` is spelt as the file has it, and `groups` has a number for each row's group."""

    X: TypedTable
    sheet: Sheet
    target: str | None = None
    task: str | None = None
    y: Any = None
    weights: np.ndarray | None = None
    weight_column: str | None = None
    groups: np.ndarray | None = None

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the file was read."""
        return self.sheet.notes


def read_training(
    source: Source,
    target: str,
    *,
    task: str | None = None,
    ignore: Collection[str] = (),
    categories: Collection[str] = (),
    numbers: Collection[str] = (),
    weight: str | None = None,
    group: str | None = None,
) -> Rows:
    """Type a file's columns. Without a `task`, the target decides it. Unusable rows are dropped and noted."""
    sheet = read_sheet(source, [target], [target, *categories, *filter(None, [group])])
    target, weight, group = sheet.find(target), weight and sheet.find(weight), group and sheet.find(group)
    for name in sheet.cells.columns[sheet.cells.columns.duplicated()]:
        sheet.find(name)
    ignore, categories, numbers = ({sheet.find(n) for n in names} for names in (ignore, categories, numbers))
    if target in (weight, group, *ignore):
        raise ValueError(f"the target {target!r} cannot also be the weight or the group, or be ignored")
    if both := categories & numbers:
        raise ValueError(f"column {both.pop()!r} cannot be both a category and a number")
    _drop_unusable(sheet, target, weight)
    cells = _cells_of(sheet)
    missing = missing_words(each for name, each in cells.items() if name not in {*categories, *ignore})
    task = task or ("classification" if target in categories else "regression" if target in numbers else None)
    task = task or task_of(cells[target])
    if task == "regression":
        if not cells[target].is_number.any():
            raise ValueError(f"the target {target!r} holds no numbers, which a regression needs")
        y = _labelled(sheet, target, cells[target].numbers)
    else:
        y = _labelled(sheet, target, learn_labels(cells[target], missing, target in categories))
    cells = cells if len(y) == len(cells[target].values) else _cells_of(sheet)

    settled = {name: Column(name, duration=DURATION in cells[name].units) for name in numbers}
    settled |= {name: category_of(cells[name], missing, trusted=True) for name in categories - {target}}
    settled |= {name: Column(name, "ignored", reason="as asked") for name in ignore}
    settled |= {group: Column(group, "ignored", reason="the group")} if group else {}
    inputs = [each for name, each in cells.items() if name not in (target, weight)]
    X = TypedTable(*typed(inputs, settled, missing, len(inputs) > 1)) if inputs else TypedTable((), y)
    if all(column.kind == "ignored" for column in X.columns):
        reasons = "".join(f"; {column.name!r} is left out ({column.reason})" for column in X.columns[:10])
        raise ValueError(f"there is no column to predict {target!r} from{reasons}")
    sheet.notes += order_notes(X) + copy_notes(X) + ([] if group else group_notes(X))
    groups = _groups(cells[group], missing) if group else None
    return Rows(X, sheet, target, task, y, _weights(sheet, weight), weight or None, groups)


def read_rows(
    source: Source,
    columns: Sequence[Column],
    used: Sequence[int],
    *,
    target: str | None = None,
    target_optional: bool = False,
    classes: Any = None,
    weight: str | None = None,
    usual_weight: str | None = None,
    trained_with_comma: bool = False,
) -> Rows:
    """Read the `used` ones of a model's `columns`. With a `target`, `y` holds `classes`, or else numbers.

    `usual_weight` is the column that weighted the training rows. It weights these too, if they have it.
    """
    read, labels = tuple(columns[place] for place in used), [target] if target else []
    as_text = [column.name for column in read if column.kind == "category" or trained_with_comma] + labels
    sheet = read_sheet(source, [column.name for column in read or columns] + labels, as_text)
    sheet.trained_with_comma = trained_with_comma
    if not source.header and sheet.cells.shape[1] == len(columns):  # so it lacks the target's column
        sheet.cells.columns = [column.name for column in columns]
    if target and target_optional and sheet.cells[sheet.named(target)].isna().all(axis=None):
        target = None
    if usual_weight and sheet.named(usual_weight):
        weight = usual_weight
        sheet.note(f"The rows are weighted by {weight!r}, as in training.")
    elif usual_weight:
        sheet.note(f"The training rows were weighted by {usual_weight!r}, but these are not (see --weight).")
    weight = sheet.find(weight) if weight else None
    task, y = target and ("regression" if classes is None else "classification"), None
    if target:
        target = sheet.find(target)
        _drop_unusable(sheet, target, weight)
        cells = _cells_of(sheet)
        missing = missing_words(cells.values())
        y = cells[target].numbers if classes is None else match_labels(cells[target], classes, missing)
        y = _labelled(sheet, target, y)
    for row, what in extra_rows(sheet).items():
        sheet.note(f"Row {row} seems to hold {what}; it is kept.")
    X = TypedTable(read, np.empty((len(sheet.cells), len(read)), order="F"))
    for place, column in enumerate(read):
        name = sheet.find(column.name)
        X.cells[:, place] = Cells(name, sheet.cells[name], sheet).matched(column)
    if len(read) > 1 and len(empty := sheet.cells.index[np.isnan(X.cells).all(axis=1)]):
        sheet.note(f"Every column that the model uses is missing in {rows_from(len(empty), empty[0])}.")
    return Rows(X, sheet, target, task, y, _weights(sheet, weight), weight)


def _cells_of(sheet: Sheet) -> dict[str, Cells]:
    return {name: Cells(name, values, sheet) for name, values in sheet.cells.items()}


def _drop_unusable(sheet: Sheet, target: str, weight: str | None) -> None:
    for row, what in extra_rows(sheet).items():
        sheet.drop(sheet.cells.index == row, f"as it holds {what}")
    if (weights := _weights(sheet, weight, sheet.cells[target].notna().to_numpy())) is not None:
        sheet.drop(weights == 0, "with a weight of 0")


def _labelled(sheet: Sheet, target: str, y: np.ndarray) -> np.ndarray:
    """`y` without its missing values, whose rows leave the sheet."""
    sheet.drop(absent := pd.isna(y), f"without a label in {target!r}")
    y = y[~absent]
    return y if isinstance(y[0], str) or y.dtype != object else np.array(y.tolist())


def _weights(sheet: Sheet, name: str | None, needed: Any = True) -> np.ndarray | None:
    if name:
        weights = Cells(name, sheet.cells[name], sheet).numbers
    elif sheet.weights is not None:
        weights = sheet.weights.loc[sheet.cells.index].to_numpy()
    else:
        return None
    if (bad := ~(weights >= 0) & needed).any():
        where = f"weight column {name!r}, " * bool(name) + f"row {sheet.cells.index[bad.argmax()]}"
        raise ValueError(f"{where}: a weight must be a number of at least 0")
    return weights


def _groups(cells: Cells, missing: Collection[str]) -> np.ndarray:
    """A number for each row's group. A row that names none is a group of its own."""
    codes = cells.read(category_of(cells, missing, trusted=True))
    return pd.factorize(np.where(np.isnan(codes), -1 - np.arange(len(codes)), codes), sort=True)[0]
