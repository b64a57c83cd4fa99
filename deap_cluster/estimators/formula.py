"""`FormulaClassifier`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .. import formula
from ..data.training import TrainingData
from ..evolution import Run, Stack, Toolbox
from ..fitted import Model
from ..formula.algorithm import ROUNDS
from ..formula.toolbox import PRIMITIVES, SEARCH_SIZE
from ..model.losses import n_scores_for
from ..model.primitives import PrimitiveLike
from .base import EvolvedClassifier


@dataclass(kw_only=True, repr=False, eq=False)
class FormulaClassifier(EvolvedClassifier):
    """A sum of evolved terms under one softmax head. It finds its own size.

    max_size: a hard cap on `size_`.
    primitives: what evolved programs are made of; see `lgp.make_toolbox`.
    population_size: the individuals in each run that looks for terms.
    generations: the rounds, each of which looks for terms and refits the formula.

    `front_` holds the best `Model` found at each size, from one term up to `model_`. The other parameters and
    fitted attributes are those of every estimator here: see docs/estimators.md.
    """

    max_size: int | None = None
    primitives: Iterable[PrimitiveLike] = PRIMITIVES
    population_size: int = SEARCH_SIZE
    generations: int = ROUNDS
    max_rows: int | None = 30_000

    def _make_toolbox(self, data: TrainingData, seed: int) -> Toolbox:
        return formula.make_toolbox(
            data,
            max_size=self.max_size,
            primitives=self.primitives,
            search_size=self.population_size,
            random_state=seed,
        )

    def _weigh(self, data: TrainingData) -> TrainingData:
        """Class weights only move the biases, by Bayes' rule. In the search they would pass for evidence."""
        shifts = data.with_class_weight(self.class_weight).class_shifts
        self._bias_shifts = (shifts - shifts[0])[-n_scores_for(len(shifts)) :]
        return data

    def _n_individuals(self) -> int:
        return 1

    def _evolve(self, population: Stack, toolbox: Toolbox, hooks: list[Any], **control: Any) -> None:
        formula.evolve(population, toolbox, self.generations, hooks=hooks, **control)

    def _model_of(self, run: Run) -> Model:
        front = run.toolbox.front(run.population.individuals([run.population.best_row()])[0])
        self.front_ = [
            Model(
                each.columns,
                each.classes,
                each.terms,
                each.weights,
                each.biases + self._bias_shifts,
                each.info,
            )
            for each in front
        ]
        return self.front_[-1]
