"""Reads a file's rows: for training by what its cells hold, or for a model by that model's columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import inputs
from .cells import Cells
from .column import Column
from .frames import TypedTable
from .schema import read_cells
from .sheets import Sheet, read_sheet


@dataclass(frozen=True)
class Source:
    """A table's file, or "-" for standard input, and what the user says about it. `decimal` is "." or ","."""

    path: str | Path
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool = True


@dataclass
class Rows:
    """A file's rows. `target` is spelt as the file has it, and `groups` has a number for each row's group."""

    X: TypedTable
    sheet: Sheet
    target: str | None = None
    task: str | None = None
    y: Any = None
    weights: np.ndarray | None = None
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
    """Type a file's columns. Without a `task`, the target's values decide it."""
    sheet = read_sheet(source.path, [target], sheet=source.sheet, encoding=source.encoding)
    ignore = [*ignore, *([group] if group else [])]
    options: Any = {"categories": categories, "numbers": numbers, "weight": weight, "decimal": source.decimal}
    data = inputs.training_rows(sheet, target, ignore=ignore, task=task, **options)
    cells = np.full((len(data.y), len(data.columns)), np.nan)
    used = [place for place, column in enumerate(data.columns) if column.kind != "ignored"]
    cells[:, used] = read_cells(data.X, data.columns, used)
    weights = inputs._numbers(sheet, sheet.find(weight), source.decimal) if weight else None
    groups = Cells(sheet, sheet.find(group)).codes if group else None
    task = "regression" if data.y.dtype.kind == "f" else "classification"
    return Rows(TypedTable(data.columns, cells), sheet, sheet.find(target), task, data.y, weights, groups)


def read_rows(
    source: Source,
    columns: Sequence[Column],
    used: Sequence[int],
    *,
    target: str | None = None,
    classes: Any = None,
    weight: str | None = None,
    trained_with_comma: bool = False,
) -> Rows:
    """Read the `used` ones of a model's `columns`. With a `target`, `y` holds `classes`, or else numbers."""
    read = tuple(columns[place] for place in used)
    names = [column.name for column in read or columns]
    sheet = read_sheet(source.path, names, sheet=source.sheet, encoding=source.encoding)
    sheet.trained_with_comma = trained_with_comma
    cells = read_cells(inputs.model_rows(sheet, read, source.decimal), read, range(len(read)))
    rows = Rows(TypedTable(read, cells), sheet)
    if target is not None:
        rows.target = sheet.find(target)
        rows.task = "regression" if classes is None else "classification"
        if classes is None:
            rows.y = inputs._numbers(sheet, rows.target, source.decimal)
        else:
            by_text = {str(label): label for label in classes}
            rows.y = np.array([by_text[t] for t in Cells(sheet, rows.target).categories(list(by_text))])
    rows.weights = inputs._numbers(sheet, sheet.find(weight), source.decimal) if weight else None
    return rows
