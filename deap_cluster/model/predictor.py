"""`Predictor`: a fitted model as plain data, which knows nothing of evolution or of exports."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..data.schema import Column, read_cells
from ..data.training import TrainingData
from .losses import LogLoss, Loss, default_loss
from .runner import Runner
from .terms import Term, features_of, size_of, steps_of


class Predictor:
    """Scores that are a bias plus weighted terms, and the `loss` that says what they predict.

    `weights` is shaped (scores, terms). Two classes have one score, the log-odds of `classes[1]`; more
    have one each. The label is the first class with the highest score. A regression has one score, and
    its `classes` are None. `info` holds figures that the fit measured, such as a validation loss.

    `monotonic` gives 1 or -1 for each named column in which the score only rises or only falls. That holds
    term by term, so it lasts as long as the weights of the terms that read the column keep their signs.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        classes: Any,
        terms: Sequence[Term],
        weights: Any,
        biases: Any,
        info: dict[str, float] | None = None,
        *,
        loss: Loss | None = None,
        monotonic: Mapping[str, int] | None = None,
    ) -> None:
        self.biases = np.array(biases, np.float64).reshape(-1)
        merged: dict[Term, np.ndarray] = {}
        by_term = np.array(weights, np.float64).reshape(len(self.biases), len(terms)).T
        for term, weight in zip(terms, by_term, strict=True):
            if isinstance(term, float):
                self.biases += weight * term
            else:
                merged[term] = merged.get(term, 0.0) + weight
        terms = tuple(term for term, weight in merged.items() if weight.any())
        # Steps are set before terms, so that pickling never recurses down a long program.
        self.steps = tuple(steps_of(terms))
        self.terms = terms
        self.weights = np.array([merged[term] for term in terms]).reshape(len(terms), len(self.biases)).T
        self.columns = tuple(columns)
        self.classes: Any = None if classes is None else np.asarray(classes)
        self.info = dict(info or {})
        self.loss = loss or default_loss(self.classes)
        self.monotonic = dict(monotonic or {})

    @classmethod
    def trained(
        cls, data: TrainingData, terms: Sequence[Term], weights: Any, biases: Any, **options: Any
    ) -> Self:
        """The model of a fit to `data`. `options` are the constructor's."""
        return cls(data.columns, data.classes, terms, weights, biases, **options)

    @cached_property
    def size(self) -> int:
        """What a reader must read: the terms' nodes, 2 for each non-zero weight and 1 for each bias."""
        return size_of(self.terms) + int(2 * np.count_nonzero(self.weights) + np.count_nonzero(self.biases))

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        """Positions in `columns` of those that the formula reads."""
        return tuple(sorted({feature.column for feature in features_of(self.terms)}))

    @property
    def plain_classes(self) -> list[Any]:
        """`classes` as Python's own str, int, float or bool."""
        return [label.item() if isinstance(label, np.generic) else label for label in self.classes.tolist()]

    def term_values(self, X: Any) -> np.ndarray:
        """Each term's value on each row, shaped (rows, terms)."""
        return self._runner.values(read_cells(X, self.columns, self.used_columns)).T

    def scores(self, X: Any) -> np.ndarray:
        """The scores before the softmax, shaped (rows, scores)."""
        return self._runner.scores(read_cells(X, self.columns, self.used_columns), self._head).T

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row, or for a regression its number."""
        scores = self.scores(X)
        if self.classes is None:
            return self.loss.predictions(scores.T)[0]
        return self.classes.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities shaped (rows, classes), in the order of `classes`."""
        if not isinstance(self.loss, LogLoss):
            raise ValueError("a regression has no probabilities; call predict")
        return self.loss.probabilities(self.scores(X).T).T

    def __repr__(self) -> str:
        kind = "regression" if self.classes is None else f"{len(self.classes)} classes"
        return f"<Model: {kind}, {len(self.terms)} terms, size {self.size}>"

    def __getstate__(self) -> dict[str, Any]:
        # A runner holds addresses that mean nothing in another process.
        return {name: value for name, value in vars(self).items() if name != "_runner"}

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self.terms, self.used_columns)

    @cached_property
    def _head(self) -> np.ndarray:
        return np.ascontiguousarray(np.column_stack([self.biases, self.weights]))
