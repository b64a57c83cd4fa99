"""`FormulaClassifier` and `FormulaRegressor`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .. import formula
from ..data.training import TrainingData
from ..evolution import Run, Stack, Toolbox
from ..fitted import Model
from ..formula.algorithm import ROUNDS
from ..formula.problem import LOSSES
from ..formula.toolbox import PRIMITIVES, SEARCH_SIZE
from ..model.primitives import PrimitiveLike
from ..settings import check_choice
from .base import EvolvedClassifier, EvolvedEstimator, EvolvedRegressor


@dataclass(kw_only=True, repr=False, eq=False)
class FormulaEstimator(EvolvedEstimator):
    """What the two formula estimators share."""

    max_size: int | None = None
    monotonic_cst: Any = None
    max_interaction: int | None = None
    include: Iterable[str] | None = None
    extrapolate: bool = False
    primitives: Iterable[PrimitiveLike] = PRIMITIVES
    population_size: int = SEARCH_SIZE
    generations: int = ROUNDS
    max_rows: int | None = 30_000

    def _make_toolbox(self, data: TrainingData, seed: int, loss: str | None = None) -> Toolbox:
        return formula.make_toolbox(
            data,
            loss=loss,
            max_size=self.max_size,
            monotonic_cst=self.monotonic_cst,
            max_interaction=self.max_interaction,
            include=self.include,
            extrapolate=self.extrapolate,
            primitives=self.primitives,
            search_size=self.population_size,
            random_state=seed,
        )

    def _n_individuals(self) -> int:
        return 1

    def _evolve(self, population: Stack, toolbox: Toolbox, hooks: list[Any], **control: Any) -> None:
        formula.evolve(population, toolbox, self.generations, hooks=hooks, **control)

    def _model_of(self, run: Run) -> Model:
        best = run.population.best_row()
        self.front_ = run.toolbox.front(run.population.individuals([best])[0])
        model = self.front_[-1]
        terms = [
            [term for term, weight in zip(model.terms, own, strict=True) if weight] for own in model.weights
        ]
        run.toolbox.space.write(run.population.genes[best], terms)  # for a warm start from `population_`
        return model


@dataclass(kw_only=True, repr=False, eq=False)
class FormulaClassifier(FormulaEstimator, EvolvedClassifier):
    """A short sum of readable terms for the log-odds of each class. It finds its own size.

    max_size: a hard cap on `size_`.
    monotonic_cst: 1 or -1 for each column in which the probability of `classes_[1]` may only rise or only
        fall, as a dict by name or a list with 0 for a free column. It needs two classes.
    max_interaction: the most columns in one term. With 1 the formula is additive.
    include: terms that must stay, as text, such as ["log(Income)"].
    extrapolate: let a number outside its training range count as it is, and not as the nearer end.
    primitives: what evolved terms are made of; see `lgp.make_toolbox`.
    population_size: the individuals in each run that evolves terms.
    generations: the most rounds. The search ends sooner once the held-out loss stops falling.

    `front_` holds smaller models, from one term up to `model_`. The other parameters and fitted attributes
    are those of every estimator here: see docs/estimators.md.
    """

    def _weigh(self, data: TrainingData) -> TrainingData:
        """Class weights only move the biases, by Bayes' rule. In the search they would pass for evidence."""
        return data.with_class_weight(self.class_weight)


@dataclass(kw_only=True, repr=False, eq=False)
class FormulaRegressor(FormulaEstimator, EvolvedRegressor):
    """A short sum of readable terms that predicts a number. It finds its own size.

    loss: "squared"; "huber", which a few wild targets do not sway; or "poisson", for counts and amounts that
        are never negative, where the formula gives the logarithm of the prediction.

    The other parameters and `front_` are those of `FormulaClassifier`. Directions in `monotonic_cst` are
    those of the prediction.
    """

    loss: str = "squared"

    def _make_toolbox(self, data: TrainingData, seed: int, loss: str | None = None) -> Toolbox:
        return super()._make_toolbox(data, seed, check_choice("loss", self.loss, LOSSES))
