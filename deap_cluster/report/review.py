"""`Review`: a model and a table's rows, which every part of the page is worked out from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.frames import TypedTable
from ..data.schema import read_cells
from ..data.targets import checked_numbers, positions_among
from ..data.training import TrainingData
from ..data.weights import checked_weights
from ..fitted import Model
from ..model.profiles import Profile, profile_of
from ..model.terms import columns_of

_SAMPLE = 80  # rows over which the effect of a column is averaged, where it depends on other columns


@dataclass(frozen=True)
class Review:
    """`X` holds the model's used columns. `truth` holds class numbers or numbers, or is None if unknown.

    `trained` has the profiles of training. Where one is lacking, `model` has this table's in its place.
    """

    model: Model
    trained: Mapping[int, Profile]
    X: TypedTable
    truth: Any
    weights: np.ndarray

    @classmethod
    def of(cls, model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> "Review":
        cells = read_cells(X, model.columns, model.used_columns)
        weights = checked_weights(sample_weight, len(cells))
        if y is None or model.classes is None:
            truth = None if y is None else checked_numbers(y, len(cells))
        else:
            truth = positions_among(model.plain_classes, y, len(cells))
        kept = slice(None) if weights.all() else weights > 0
        table = TypedTable(tuple(model.columns[place] for place in model.used_columns), cells[kept])
        rows = TrainingData(table.columns, table.cells, None, np.zeros(len(table)), weights[kept])
        full = {place: each for place, each in model.profiles.items() if each.shares}
        profiles = {
            place: full.get(place) or profile_of(rows, position)
            for position, place in enumerate(model.used_columns)
        }
        return cls(
            model.replace(profiles=profiles),
            model.profiles,
            table,
            None if truth is None else truth[kept],
            weights[kept],
        )

    @cached_property
    def predicted(self) -> np.ndarray:
        """Each row's probabilities, or its number."""
        return (self.model.predict if self.model.classes is None else self.model.predict_proba)(self.X)

    @cached_property
    def labels(self) -> list[str]:
        return list(map(str, self.model.plain_classes))

    @cached_property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def cells_of(self, place: int) -> np.ndarray:
        """The cells of the column at this position among the model's."""
        return self.X.cells[:, self.model.used_columns.index(place)]

    def share(self, rows: np.ndarray) -> float:
        """The weighted share of the rows where `rows` is true."""
        return float(self.weights @ rows / self.weights.sum())

    def span_of(self, place: int) -> tuple[float, float]:
        """The lowest and highest value of a number column."""
        edges = self.model.profiles[place].edges or (0.0,)
        return edges[0], edges[-1]

    def effects_by_row(self, place: int, cells: Any) -> np.ndarray:
        """How scores change as one column goes from its typical value to each of `cells`.

        Shaped (rows, cells, scores). The rows are a sample if the column has `partners`, and else just one.
        """
        position, typical = self.model.used_columns.index(place), self.model.typical_cells
        starts = self._sample if self.partners[place] else typical[None]
        rows = starts[:, None].repeat(len(cells) + 1, axis=1)
        rows[:, :, position] = np.r_[typical[position], cells]
        scores = self.model.scores(TypedTable(self.X.columns, rows.reshape(-1, len(typical))))
        scores = scores.reshape(*rows.shape[:2], -1)
        return scores[:, 1:] - scores[:, :1]

    def effects_of(self, place: int, cells: Any) -> np.ndarray:
        """The mean of `effects_by_row`, shaped (cells, scores)."""
        return self.effects_by_row(place, cells).mean(axis=0)

    @cached_property
    def partners(self) -> dict[int, list[int]]:
        """For each used column, the others that share a term with it."""
        found: dict[int, set[int]] = {place: set() for place in self.model.used_columns}
        for term in self.model.terms:
            for place in (together := columns_of([term])):
                found[place].update(together)
        return {place: sorted(others - {place}) for place, others in found.items()}

    @cached_property
    def _sample(self) -> np.ndarray:
        """Rows at even steps of weight through the order of the predictions."""
        order = np.argsort(self.predicted.reshape(len(self.X), -1)[:, -1], kind="stable")
        reached = self.weights[order].cumsum()
        return self.X.cells[order[reached.searchsorted((np.arange(_SAMPLE) + 0.5) / _SAMPLE * reached[-1])]]

    @cached_property
    def typical_scores(self) -> np.ndarray:
        return self.model.scores(TypedTable(self.X.columns, self.model.typical_cells[None]))[0]

    @cached_property
    def importances(self) -> np.ndarray:
        return self.model.importances

    @cached_property
    def ranked_columns(self) -> list[int]:
        """The used columns' positions, the most important first."""
        return sorted(self.model.used_columns, key=lambda place: -self.importances[place])
