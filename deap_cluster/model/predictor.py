"""`Predictor`: a fitted model as plain data, which knows nothing of evolution or of exports."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..data.schema import Column, read_cells
from ..data.training import TrainingData
from .losses import LogLoss, Loss, default_loss
from .profiles import Profile, digest_of, profile_of
from .runner import Runner
from .terms import Term, columns_of, features_of, size_of, steps_of

# These are not measurements, so they are still true after an edit.
LASTING_INFO = ("class_weighted", "decimal_comma", "positive")
_ARGUMENTS = (
    *("columns", "classes", "terms", "weights", "biases", "info"),
    *("loss", "monotonic", "threshold", "target", "weight_column", "profiles", "training_rows"),
)


def checked_threshold(threshold: float | None, classes: Any) -> float | None:
    if threshold is None:
        return None
    if classes is None or len(classes) != 2:
        raise ValueError("a threshold needs a model of two classes")
    if not 0 <= threshold <= 1:
        raise ValueError(f"a threshold must be a probability from 0 to 1, got {threshold!r}")
    return float(threshold)


class Predictor:
    """Scores that are a bias plus weighted terms, and the `loss` that says what they predict.

    `weights` is shaped (scores, terms). Two classes have one score, the log-odds of `classes[1]`; more
    have one each. The label is the first class with the highest score. A regression has one score, and
    its `classes` are None. `info` holds figures that the fit measured, such as a validation loss.

    `monotonic` gives 1 or -1 for each named column in which the score only rises or only falls. That holds
    term by term, so it lasts as long as the weights of the terms that read the column keep their signs.

    With a `threshold`, the second of two classes is predicted from that probability on.

    `target` and `weight_column` name the table's outcomes and row weights, if they are known. `profiles`
    describes each used column, by position, as it was in the `training_rows` rows of the fit. Predictions
    depend on none of these four.

    Equal terms are merged. One whose weights are all 0 is dropped, unless `keep_unweighted` is set.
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
        threshold: float | None = None,
        target: str | None = None,
        weight_column: str | None = None,
        profiles: Mapping[int, Profile] | None = None,
        training_rows: int = 0,
        keep_unweighted: bool = False,
    ) -> None:
        self.biases = np.array(biases, np.float64).reshape(-1)
        merged: dict[Term, np.ndarray] = {}
        by_term = np.array(weights, np.float64).reshape(len(self.biases), len(terms)).T
        for term, weight in zip(terms, by_term, strict=True):
            if isinstance(term, float):
                self.biases += weight * term
            else:
                merged[term] = merged.get(term, 0.0) + weight
        terms = tuple(term for term, weight in merged.items() if keep_unweighted or weight.any())
        # Steps are set before terms, so that pickling never recurses down a long program.
        self.steps = tuple(steps_of(terms))
        self.terms = terms
        self.weights = np.array([merged[term] for term in terms]).reshape(len(terms), len(self.biases)).T
        self.columns = tuple(columns)
        self.classes: Any = None if classes is None else np.asarray(classes)
        self.info = dict(info or {})
        self.loss = loss or default_loss(self.classes)
        self.monotonic = dict(monotonic or {})
        self.threshold = checked_threshold(threshold, self.classes)
        self.target, self.weight_column = target, weight_column
        self.profiles = {i: profiles[i] for i in self.used_columns if i in profiles} if profiles else {}
        self.training_rows = training_rows

    @classmethod
    def trained(
        cls, data: TrainingData, terms: Sequence[Term], weights: Any, biases: Any, **options: Any
    ) -> Self:
        """The model of a fit to `data`. `options` are the constructor's."""
        options.setdefault("target", data.target_name)
        return cls(data.columns, data.classes, terms, weights, biases, **options).profiled(data)

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for some of the constructor's arguments, such as `target="price"`."""
        arguments = {name: getattr(self, name) for name in _ARGUMENTS}
        arguments["keep_unweighted"] = "weights" not in changes
        return type(self)(**arguments | changes)

    def profiled(self, data: TrainingData) -> Self:
        """A copy that takes `data` for its training rows, for a fit that saw only a sample of them."""
        profiles = {place: profile_of(data, place) for place in self.used_columns}
        return self.replace(profiles=profiles, training_rows=len(data.cells))

    def turned(self) -> Self:
        """The same two-class model with its classes swapped, so that the score refers to the other one."""
        if self.classes is None or len(self.classes) != 2:
            raise ValueError("only a model of two classes can be turned")
        return self.replace(
            classes=self.classes[::-1],
            weights=0.0 - self.weights,
            keep_unweighted=True,
            biases=0.0 - self.biases,
            monotonic={name: -direction for name, direction in self.monotonic.items()},
            # In decimal, so that turning twice gives the same number.
            threshold=None if self.threshold is None else float(1 - Decimal(repr(self.threshold))),
            info={name: 1 - value if name == "positive" else value for name, value in self.info.items()},
        )

    @property
    def cutoff(self) -> tuple[str, float]:
        """The relation, > or >=, and the number that a score must pass for the second of two classes."""
        if self.threshold is None:
            return ">", 0
        if self.threshold in (0, 1):
            return ">=", math.copysign(1e300, self.threshold - 0.5)
        return ">=", math.log(self.threshold / (1 - self.threshold))

    @cached_property
    def size(self) -> int:
        """What a reader must read: the terms' nodes, 2 for each non-zero weight and 1 for each bias."""
        return size_of(self.terms) + int(2 * np.count_nonzero(self.weights) + np.count_nonzero(self.biases))

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        """Positions in `columns` of those that the formula reads."""
        return tuple(columns_of(self.terms))

    @property
    def plain_classes(self) -> list[Any]:
        """`classes` as Python's own str, int, float or bool. A regression has none."""
        labels = [] if self.classes is None else self.classes.tolist()
        return [label.item() if isinstance(label, np.generic) else label for label in labels]

    @cached_property
    def typical_cells(self) -> np.ndarray:
        """The typical training row, as the cells of the used columns. A mostly empty column is missing.

        Without a profile, it is what a missing cell counts as, or else the first category that no term tests.
        """
        features = features_of(self.terms)
        tested = {(each.column, code) for each in features for code in each.categories}
        cells = {}
        for place in self.used_columns:
            untested = (c for c in range(len(self.columns[place].categories)) if (place, c) not in tested)
            cells[place] = float(next(untested, 0))
        cells |= {each.column: each.fill for each in features if not each.is_indicator}
        cells |= {i: np.nan if each.missing > 0.5 else each.typical for i, each in self.profiles.items()}
        return np.array(list(cells.values()), np.float64)

    @property
    def typical_row(self) -> dict[str, Any]:
        """Each used column's median or commonest category in training, or None if it was mostly empty."""
        row: dict[str, Any] = {}
        for place, cell in zip(self.used_columns, self.typical_cells.tolist(), strict=True):
            column = self.columns[place]
            if column.kind == "category":
                row[column.name] = (
                    column.categories[int(cell)] if 0 <= cell < len(column.categories) else None
                )
            else:
                row[column.name] = cell if cell == cell else None
        return row

    def is_training_table(self, X: Any) -> bool | None:
        """Whether `X` is the training table, in any order of rows. None if the model does not record that."""
        if not self.profiles or not all(each.digest for each in self.profiles.values()):
            return None
        cells = read_cells(X, self.columns, list(self.profiles))
        return [digest_of(each) for each in cells.T] == [each.digest for each in self.profiles.values()]

    def weights_for(self, label: Any = None) -> tuple[np.ndarray, float]:
        """The weights and the bias of one class's score. A model with one score needs no label."""
        labels = self.plain_classes
        if label is not None and label not in labels:
            known = f"the classes are {labels}" if labels else "a regression has no classes"
            raise ValueError(f"there is no class {label!r}: {known}")
        if label is None and len(self.biases) > 1:
            raise ValueError(f"each class has a score of its own; pass label=, one of {labels}")
        score = labels.index(label) if len(self.biases) > 1 else 0
        sign = -1.0 if len(labels) == 2 and label == labels[0] else 1.0
        return sign * self.weights[score], sign * float(self.biases[score])

    def term_values(self, X: Any) -> np.ndarray:
        """Each term's value on each row, shaped (rows, terms)."""
        return self._runner.values(read_cells(X, self.columns, self.used_columns)).T

    def scores(self, X: Any) -> np.ndarray:
        """The bias plus the weighted terms, shaped (rows, scores)."""
        return self._runner.scores(read_cells(X, self.columns, self.used_columns), self._head).T

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row, or for a regression its number."""
        scores = self.scores(X)
        if self.classes is None:
            return self.loss.predictions(scores.T)[0]
        if scores.shape[1] > 1:
            return self.classes.take(scores.argmax(axis=1))
        relation, cutoff = self.cutoff
        return self.classes.take(scores[:, 0] > cutoff if relation == ">" else scores[:, 0] >= cutoff)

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
