"""What the estimators share: reading the table, run control, and prediction through `model_`."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..data.frames import TypedTable
from ..data.schema import Column
from ..data.training import TrainingData
from ..evolution.blas import one_blas_thread
from ..evolution.budget import now
from ..evolution.checkpoint import Checkpoint
from ..evolution.fingerprint import describe_hooks, fingerprint
from ..evolution.hooks import Hook
from ..evolution.interrupts import watching_for_ctrl_c
from ..evolution.loop import checked_hooks
from ..evolution.resuming import stored_population
from ..evolution.run import Run
from ..evolution.stack import Stack
from ..evolution.toolbox import Toolbox
from ..fitted import Model
from ..randomness import as_seed
from ..settings import check_count

_MOST_LISTED = 10
_NOT_IN_FINGERPRINT = ("max_time", "n_jobs", "verbose", "checkpoint", "random_state", "initial_population")


class _RunKeeper(Hook):
    """Keeps the run, so that the model can be built even after Ctrl-C."""

    run: Run | None = None

    def start(self, run: Run) -> None:
        self.run = run


def _warn_of_left_out(columns: tuple[Column, ...]) -> None:
    left_out = [
        f"{each.name!r} ({each.reason}{', but for whether one is missing' * (each.kind == 'date')})"
        for each in columns
        if each.reason not in ("", "empty")
    ]
    if left_out:
        listed = ", ".join(left_out[:_MOST_LISTED]) + ", ..." * (len(left_out) > _MOST_LISTED)
        advice = "Drop them to silence this, or give one that holds measurements a float dtype."
        warnings.warn(f"These columns are left out: {listed}. {advice}", stacklevel=4)


def _has_names(X: Any) -> bool:
    """Whether a table's columns are named by text, so that they are matched by name."""
    if isinstance(X, TypedTable):
        return True
    record = X[0] if isinstance(X, list | tuple) and X else X
    names = record if isinstance(record, Mapping) else getattr(X, "column_names", getattr(X, "columns", [0]))
    return all(isinstance(name, str) for name in names)


# A dataclass writes the constructor that scikit-learn wants, which stores its arguments and no more.
@dataclass(kw_only=True, repr=False, eq=False)
class EvolvedEstimator(BaseEstimator, ABC):
    """A subclass supplies its toolbox, its call to an `evolve` function, and the model of a finished run."""

    _task: ClassVar[str]

    population_size: int
    generations: int
    max_rows: int | None
    initial_population: Any = None
    random_state: Any = None
    n_jobs: int | None = None
    max_time: float | None = None
    stall: int | None = None
    hooks: Any = None
    checkpoint: Any = None
    verbose: bool = False
    weight_meaning: str = "auto"

    @abstractmethod
    def _make_toolbox(self, data: TrainingData, seed: int) -> Toolbox: ...

    @abstractmethod
    def _evolve(self, population: Stack, toolbox: Toolbox, hooks: list[Any], **control: Any) -> None: ...

    @abstractmethod
    def _model_of(self, run: Run) -> Model: ...

    def _weigh(self, data: TrainingData) -> TrainingData:
        """The data that the search sees, given the distinct rows or a sample of them."""
        return data

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)  # a failed fit must not leave the last one's model behind
        check_count("population_size", self.population_size, 2, 10**7)
        check_count("generations", self.generations, 0)
        max_rows = None if self.max_rows is None else check_count("max_rows", self.max_rows, 10)
        seed, keeper = as_seed(self.random_state), _RunKeeper()
        hooks = checked_hooks(self.hooks)
        started = now()
        with watching_for_ctrl_c(), one_blas_thread(), ExitStack() as cleanup:
            rows = TrainingData.of(X, y, sample_weight, task=self._task, weight_meaning=self.weight_meaning)
            if not isinstance(X, TypedTable):  # whoever typed it has said so
                _warn_of_left_out(rows.columns)
            toolbox = self._make_toolbox(self._weigh(rows.condensed(max_rows)), seed)
            cleanup.enter_context(toolbox.budget.limited(self.max_time, self.n_jobs, since=started))
            population = self._first_population(toolbox)
            checkpoint = None if self.checkpoint is None else self._checkpoint(rows, seed, population)
            control = {"stall": self.stall, "checkpoint": checkpoint, "verbose": self.verbose}
            try:
                self._evolve(population, toolbox, [keeper, *hooks], **control)
            except KeyboardInterrupt:
                if keeper.run is not None and keeper.run.generation >= 0:
                    self._keep(keeper.run, X, rows)
                raise
            assert keeper.run is not None
            self._keep(keeper.run, X, rows)
        return self

    def _n_individuals(self) -> int:
        return self.population_size

    def _first_population(self, toolbox: Toolbox) -> Stack:
        """Random individuals, with the given ones in place of the first. They are evaluated afresh."""
        population = toolbox.random_stack(self._n_individuals())
        if self.initial_population is None:
            return population
        if isinstance(self.initial_population, str | os.PathLike):
            given = stored_population(self.initial_population, population)
        else:
            given = Stack.of(self.initial_population)
            toolbox.stack_of(given)  # only checks them: their old fitness decides which are the best
        best = np.sort(given.ranking()[: len(population)])
        population.genes[: len(best)] = given.genes[best]
        return population

    def _checkpoint(self, rows: TrainingData, seed: int, population: Stack) -> Checkpoint:
        settings = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if name not in _NOT_IN_FINGERPRINT
        }
        settings["hooks"] = describe_hooks(checked_hooks(self.hooks))
        settings["seed"] = None if self.random_state is None else seed
        settings["start"] = None if self.initial_population is None else population.genes
        name = fingerprint(type(self), settings, rows.fingerprint())
        return Checkpoint(self.checkpoint, name, is_seeded=self.random_state is not None)

    def _keep(self, run: Run, X: Any, rows: TrainingData) -> None:
        model = self._model_of(run)
        self.model_ = self._annotated(model, rows)
        if front := getattr(self, "front_", None):
            self.front_: list[Model] = [
                self.model_ if each is model else self._annotated(each, rows) for each in front
            ]
        self.size_ = self.model_.size
        self.logbook_ = run.logbook
        self.n_evaluations_ = sum(run.logbook.select("nevals"))
        self._last_generation = run.population if run.answer is None else run.population.led_by(run.answer)
        self.n_features_in_ = len(rows.columns)
        if _has_names(X):
            self.feature_names_in_ = np.array([column.name for column in rows.columns], object)

    def _annotated(self, model: Model, rows: TrainingData) -> Model:
        """The model with what its search did not know, such as the spread of the whole table."""
        return model.profiled(rows)

    @property
    def population_(self) -> list[Any]:
        """The last generation, as new individuals. The model's own is first if a stage refined it."""
        self._fitted_model()
        return self._last_generation.individuals()

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of how far the scores move over the training rows."""
        return self._fitted_model().importances

    def _model_for(self, X: Any) -> Model:
        """The model, after scikit-learn's warning if only one of `X` and the training table has names."""
        model = self._fitted_model()
        if _has_names(X) != hasattr(self, "feature_names_in_") and not isinstance(X, TypedTable):
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        return model

    def _fitted_model(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        accepted = tags.input_tags
        accepted.allow_nan = accepted.sparse = accepted.string = accepted.categorical = True
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class EvolvedClassifier(ClassifierMixin, EvolvedEstimator):
    _task = "classification"

    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Evolve a model. Ctrl-C leaves the best one so far in `model_`, and is raised again.

        X may hold text and missing cells. A `sample_weight` of 2 equals a repeated row; `weight_meaning` says
        whether weights and repeats also count as evidence.
        """
        return self._fit(X, y, sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return self._fitted_model().classes

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        return self._model_for(X).predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities shaped (rows, classes), in the order of `classes_`."""
        return self._model_for(X).predict_proba(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Each row's log-odds of `classes_[1]`, or above two classes its scores, shaped (rows, classes)."""
        scores = self._model_for(X).scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _weigh(self, data: TrainingData) -> TrainingData:
        return data.with_class_weight(self.class_weight).by_importance()

    def _annotated(self, model: Model, rows: TrainingData) -> Model:
        if self.class_weight is not None:
            model = model.replace(info=model.info | {"class_weighted": 1.0})
        return super()._annotated(model, rows)


@dataclass(kw_only=True, repr=False, eq=False)
class EvolvedRegressor(RegressorMixin, EvolvedEstimator):
    _task = "regression"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Evolve a model of the numbers `y`. Ctrl-C leaves the best one so far in `model_`."""
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """The number that the model gives each row."""
        return self._model_for(X).predict(X)
