"""`LGPNoveltyDetector`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from .. import lgp, novelty
from ..data.training import TrainingData
from ..evolution import Run, Stack, Toolbox
from ..fitted import Model
from ..model.primitives import PrimitiveLike
from ..settings import check_number
from .base import EvolvedEstimator


@dataclass(kw_only=True, repr=False, eq=False)
class LGPNoveltyDetector(OutlierMixin, EvolvedEstimator):
    """Learns from normal rows alone, and labels a new row 1 if it is like them and -1 if it is novel.

    Linear programs predict each input from the other columns. A row's membership is the product of the
    Gaussian memberships of its inputs and of those programs' errors.

    contamination: the share of new normal rows that are labelled novel. The threshold is set on rows that the
        programs did not see, so fewer of the training rows fall below it.
    max_programs, primitives, program_length: see `novelty.make_toolbox`.

    Fitting also sets `offset_`, the threshold on `score_samples`. The other parameters and fitted
    attributes are those of every estimator here: see docs/estimators.md.
    """

    _task = "novelty"
    # For `check_estimator(detector, expected_failed_checks=...)`.
    EXPECTED_FAILED_CHECKS: ClassVar[dict[str, str]] = dict.fromkeys(
        ("check_outliers_train", "check_outliers_fit_predict"),
        "contamination is the share of false alarms on new rows, not on the training rows",
    )

    contamination: float = 0.05
    max_programs: int = 64
    primitives: Iterable[PrimitiveLike] = novelty.PRIMITIVES
    program_length: int = 16
    population_size: int = 100
    generations: int = 60
    max_rows: int | None = 50_000

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the normal rows in X, which may hold text and missing cells. `y` is ignored."""
        return self._fit(X, None, sample_weight)

    @property
    def offset_(self) -> float:
        """The threshold on `score_samples`."""
        return self._fitted_model().info["threshold"]

    def predict(self, X: Any) -> np.ndarray:
        """1 for each normal row and -1 for each novel one."""
        return self._model_for(X).predict(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """`score_samples` less `offset_`: positive for a normal row."""
        return self._model_for(X).scores(X)[:, 0]

    def score_samples(self, X: Any) -> np.ndarray:
        """The logarithm of each row's membership: 0 at best, and lower the more novel the row is."""
        return self.decision_function(X) + self.offset_

    def _make_toolbox(self, data: TrainingData, seed: int) -> Toolbox:
        check_number("contamination", self.contamination, 0, 0.5)
        return novelty.make_toolbox(
            data,
            max_programs=self.max_programs,
            primitives=self.primitives,
            program_length=self.program_length,
            random_state=seed,
        )

    def _evolve(self, population: Stack, toolbox: Toolbox, hooks: list[Any], **control: Any) -> None:
        lgp.evolve(population, toolbox, self.generations, hooks=hooks, **control)

    def _model_of(self, run: Run) -> Model:
        return run.toolbox.compile(run.best.individuals()[0], contamination=self.contamination)
