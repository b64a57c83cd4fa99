"""The columns that did most to give each row its prediction."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.column import Column
from ..data.frames import TypedTable
from ..fitted import Model

_NEGLIGIBLE = 1e-9  # of a row's largest contribution; rounding leaves as much


class Reasons(NamedTuple):
    """For each row and rank, a position among the columns of `X` and its contribution, or 0 for no reason."""

    X: TypedTable
    places: np.ndarray
    contributions: np.ndarray

    def as_texts(self) -> list[np.ndarray]:
        """For each rank, every row's reason, such as "Income = 80 (+0.92)"."""
        texts = np.full(self.places.shape, "", object)
        for column, at, values in self._by_column():
            amounts = self.contributions[at]
            # Three digits, or a whole number. Rounded first, so that few different texts must be made.
            units = 10.0 ** np.clip(np.floor(np.log10(np.abs(amounts))) - 2, -300, 0)
            endings = _spelled((amounts / units).round() * units, "{:+.12g})".format)
            texts[at] = _spelled(values, partial(_opening, column)) + endings
        return list(texts.T)

    def as_records(self) -> list[list[dict[str, Any]]]:
        """For each row, its reasons as plain data."""
        records = np.full(self.places.shape, None, object)
        for column, at, values in self._by_column():
            records[at] = [
                {"column": column.name, "value": _value(column, cell), "contribution": amount}
                for cell, amount in zip(values.tolist(), self.contributions[at].tolist(), strict=True)
            ]
        return [[record for record in row if record] for row in records.tolist()]

    def _by_column(self) -> list[tuple[Column, Any, np.ndarray]]:
        places = np.where(self.contributions != 0, self.places, -1)
        found = ((place, np.nonzero(places == place)) for place in np.unique(places[places >= 0]))
        return [(self.X.columns[place], at, self.X.cells[at[0], place]) for place, at in found]


def _spelled(numbers: np.ndarray, spell: Callable[[float], str]) -> np.ndarray:
    codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
    return np.array(list(map(spell, distinct.tolist())), object)[codes]


def _value(column: Column, cell: float) -> Any:
    if math.isnan(cell):
        return None
    if column.kind == "number":
        return cell
    return "present" if column.kind == "date" else column.categories[int(cell)] if cell >= 0 else "other"


def _opening(column: Column, cell: float) -> str:
    if (value := _value(column, cell)) is None:
        return f"{column.name} is missing ("
    return f"{column.name} = {value:.10g} (" if column.kind == "number" else f"{column.name} = {value} ("


def reasons_for(model: Model, X: TypedTable, decided: np.ndarray | None, count: int) -> Reasons:
    """Up to `count` reasons for each row of `X`, which holds the used columns, the strongest first.

    With one score, they are what raises it if the row scores above the typical row or is `decided` positive,
    and otherwise what lowers it. Above two classes, they are what favours the row's class over the runner-up.
    """

    def by_column(rows: Any, label: Any = None) -> np.ndarray:
        return model.contributions(X[rows], by="column", label=label).to_numpy()[:, 1:]

    if len(model.biases) == 1:
        amounts = by_column(slice(None))
        is_raised = (amounts.sum(axis=1) > 0) | (False if decided is None else decided == 1)
        # A row may be positive although every column lowers its score.
        directions = np.where(is_raised & (amounts > 0).any(axis=1), 1, -1)[:, None]
    else:
        scores = model.scores(X)
        scores[np.arange(len(X)), decided] = -np.inf
        runners_up = scores.argmax(axis=1)
        amounts, directions = np.zeros(X.shape), np.ones((len(X), 1))
        for number, label in enumerate(model.plain_classes):
            signs = np.where(decided == number, 1, 0) - (runners_up == number)
            if len(rows := np.flatnonzero(signs)):
                amounts[rows] += signs[rows, None] * by_column(rows, label)
    amounts = np.pad(amounts, [(0, 0), (0, max(count - X.shape[1], 0))])
    places = np.argsort(-directions * amounts, axis=1, kind="stable")[:, :count]
    chosen = np.take_along_axis(amounts, places, axis=1)
    matters = directions * chosen > _NEGLIGIBLE * np.abs(amounts).max(axis=1, keepdims=True)
    return Reasons(X, places, np.where(matters, chosen, 0.0))
