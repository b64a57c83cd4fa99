"""Training rows in the form that the searches use: cells, targets and weights."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..settings import check_choice
from .frames import rows_of
from .sampling import deal_folds, hashes_of, sample_rows, scrambled
from .schema import Column, learn_columns
from .targets import checked_labels, checked_numbers, number_classes
from .weights import (
    WEIGHT_MEANINGS,
    checked_weights,
    class_factors_of,
    compared_values,
    credible_counts,
    observation_weights,
    within_range,
)

TASKS = ("classification", "regression", "novelty")


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A table's cells, and each row's target and weight.

    classes: the labels that `targets` index, or None if the targets are numbers to predict.
    weights: as the user gave them, or after `condensed`, how many observations each row is worth.
    class_factors: how much more each class matters than its weights say. None is no more than any other.
    weight_meaning: "counts" if the weights are known to count observations, "importance" if they are known
        not to, and otherwise "auto".
    target_name: the name of the series that the targets came in, if it had one.
    whole_ends: the `ends` of the table, if these rows are a sample of it.
    """

    columns: tuple[Column, ...]
    cells: np.ndarray
    classes: Any
    targets: np.ndarray
    weights: np.ndarray
    class_factors: np.ndarray | None = None
    weight_meaning: str = "counts"
    target_name: str | None = None
    whole_ends: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        task: str = "classification",
        weight_meaning: str = "auto",
    ) -> "TrainingData":
        """Check and encode a user's rows, in their order, without those of weight 0.

        An `X` that is `TrainingData` already is returned as it is. For "novelty", every row gets class 0.
        """
        if isinstance(X, TrainingData):
            if y is not None or sample_weight is not None:
                raise ValueError(
                    "TrainingData has its own labels and weights; give no y or sample_weight with it"
                )
            return X
        check_choice("task", task, TASKS)
        check_choice("weight_meaning", weight_meaning, WEIGHT_MEANINGS)
        name = getattr(y, "name", None)
        columns, cells = learn_columns(X)
        if task == "novelty":
            y = np.zeros(len(cells), np.int64)
        y = checked_numbers(y, len(cells)) if task == "regression" else checked_labels(y, len(cells))
        weights = checked_weights(sample_weight, len(cells))
        if not weights.all():
            # Learnt again, so that a row of weight 0 leaves no trace among the categories either.
            kept = np.flatnonzero(weights)
            columns, cells = learn_columns(rows_of(X, kept))
            y, weights = y[kept], weights[kept]
        if weight_meaning == "auto" and (weights % 1).any():
            weight_meaning = "importance"
        classes, targets = (None, y) if task == "regression" else number_classes(y)
        if task == "classification" and classes is not None and len(classes) < 2:
            raise ValueError(
                f"y holds only one class, {classes.tolist()[0]!r}; a classifier needs at least 2"
            )
        # A series that was computed from one of the inputs inherits that input's name.
        name = name if isinstance(name, str) and name not in ("", *(each.name for each in columns)) else None
        return cls(columns, cells, classes, targets, within_range(weights), None, weight_meaning, name)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def class_totals(self) -> np.ndarray:
        return np.bincount(self.targets, self.weights, len(self.classes))

    @property
    def class_shifts(self) -> np.ndarray:
        """What to add to each class's log-probability, so that a fit to `weights` obeys `class_factors`."""
        return np.zeros(len(self.classes)) if self.class_factors is None else np.log(self.class_factors)

    @property
    def ends(self) -> np.ndarray:
        """Each column's lowest and highest cell before any sampling, shaped (2, columns)."""
        if self.whole_ends is not None:
            return self.whole_ends
        return np.array([np.fmin.reduce(self.cells), np.fmax.reduce(self.cells)])

    def take(self, rows: np.ndarray, weights: np.ndarray | None = None) -> Self:
        weights = self.weights[rows] if weights is None else weights
        return replace(self, cells=self.cells[rows], targets=self.targets[rows], weights=weights)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.columns, self.weight_meaning, self.classes)).encode())
        for part in (hashes_of(self.cells), self.targets, self.weights):
            digest.update(part.tobytes())
        return digest.hexdigest()

    def folds(self, count: int, seed: int = 0) -> np.ndarray:
        """Each row's fold, spread evenly over the classes. Rows with equal inputs share one."""
        strata = np.zeros(len(self.targets)) if self.classes is None else -self.class_totals[self.targets]
        return deal_folds(hashes_of(self.cells), strata + 1e-6 * self._labels, count, seed)

    def condensed(self, max_rows: int | None = None) -> Self:
        """The distinct rows, weighted by their evidence, or a sample if there are more than `max_rows`.

        Within a class the rows keep their relative weights. Between classes `class_factors` restores them.
        The result does not depend on the order of the rows, nor on whether they were repeated or weighted.
        """
        hashes = hashes_of(self.cells)
        order = np.argsort(hashes)
        if (repeats := hashes[order[1:]] == hashes[order[:-1]]).any():
            order = np.lexsort((self.weights, self.targets, hashes))
        targets = self.targets[order]
        starts = np.flatnonzero(np.r_[True, ~repeats | (targets[1:] != targets[:-1])])
        rows, groups = order[starts], np.r_[0, np.cumsum(~repeats)][starts]
        given, labels = np.add.reduceat(self.weights[order], starts), self._labels[rows]

        weights = given
        if self.weight_meaning != "counts":
            counts = given if self.weight_meaning == "auto" else np.diff(starts, append=len(order)) * 1.0
            if counts.max() > 1:
                values = compared_values(self.columns, self.cells)
                if self.classes is None:  # each number to predict is one more measurement
                    counts = credible_counts(
                        [(self.targets, True), *values], rows, labels, np.arange(len(rows)), counts
                    )
                else:
                    counts = credible_counts(values, rows, labels, groups, counts)
            weights = given / observation_weights(labels, given, counts)[labels]
        totals, whole_ends = np.bincount(labels, given), self.whole_ends
        if max_rows is not None and len(rows) > max_rows:
            places = (np.arange(len(rows)) - groups.searchsorted(groups)).astype(np.uint64)
            kept, weights = sample_rows(scrambled(hashes[rows] + places), labels, weights, max_rows)
            rows, labels, whole_ends = rows[kept], labels[kept], self.ends
        condensed = replace(self.take(rows, weights), weight_meaning="counts", whole_ends=whole_ends)
        if self.classes is None:
            return condensed
        factors = np.ones(len(self.classes))
        factors[: len(totals)] = np.maximum(totals, 1e-300) / np.maximum(np.bincount(labels, weights), 1e-300)
        return condensed._with_factors(factors)

    def with_class_weight(self, class_weight: Any) -> Self:
        """These rows, with scikit-learn's `class_weight` among their `class_factors`."""
        if class_weight is None:
            return self
        return self._with_factors(
            class_factors_of(class_weight, self.classes, self.by_importance().class_totals)
        )

    def by_importance(self) -> Self:
        """These rows with `class_factors` multiplied into their weights, whose total stays the same."""
        if self.class_factors is None:
            return self
        weights = self.weights * self.class_factors[self.targets]
        return replace(self, weights=weights * (self.weights.sum() / weights.sum()), class_factors=None)

    def repeated(self, max_rows: int = 200_000) -> Self:
        """Rows of weight 1, each repeated about as often as its weight says, and at least once."""
        counts = self.weights * min(
            max_rows / self.weights.sum(), max(1 / np.quantile(self.weights, 0.1), 1.0)
        )
        repeats = np.maximum(np.diff(np.r_[0, counts.cumsum()].round()), 1).astype(np.int64)
        return self.take(np.arange(len(counts)).repeat(repeats), np.ones(repeats.sum()))

    @property
    def _labels(self) -> np.ndarray:
        """Class numbers. Numbers to predict are all in one class."""
        return np.zeros(len(self.targets), np.int64) if self.classes is None else self.targets

    def _with_factors(self, factors: np.ndarray) -> Self:
        factors = factors if self.class_factors is None else factors * self.class_factors
        return replace(
            self,
            class_factors=None if np.allclose(factors / factors[0], 1, 1e-12, 0) else factors / factors[0],
        )
