"""`FormulaClassifier`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import formula
from ..evolution import Run, Stack, Toolbox
from ..formula.algorithm import ROUNDS
from ..formula.toolbox import PRIMITIVES, SEARCH_SIZE
from ..model.head import n_scores_for
from ..model.model import Model
from ..model.primitives import PrimitiveLike
from ..model.training import TrainingData
from .base import EvolvedClassifier


class FormulaClassifier(EvolvedClassifier):
    """A sum of evolved terms under one softmax head. It finds its own size.

    max_size: a hard cap on `size_`.
    primitives: what evolved programs are made of; see `lgp.make_toolbox`.
    population_size: the individuals in each run that looks for terms.
    generations: the rounds, each of which looks for terms and refits the formula.

    `front_` holds the best `Model` found at each size, from one term up to `model_`. The other parameters and
    fitted attributes are those of every estimator here: see docs/estimators.md.
    """

    def __init__(
        self,
        *,
        max_size: int | None = None,
        primitives: Iterable[PrimitiveLike] = PRIMITIVES,
        population_size: int = SEARCH_SIZE,
        generations: int = ROUNDS,
        class_weight: Any = None,
        max_rows: int | None = 30_000,
        initial_population: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        stall: int | None = None,
        hooks: Any = None,
        checkpoint: Any = None,
        verbose: bool = False,
    ) -> None:
        self.max_size = max_size
        self.primitives = primitives
        self.population_size = population_size
        self.generations = generations
        self.class_weight = class_weight
        self.max_rows = max_rows
        self.initial_population = initial_population
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.stall = stall
        self.hooks = hooks
        self.checkpoint = checkpoint
        self.verbose = verbose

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
        shifts = np.log(super()._weigh(data).class_totals / data.class_totals)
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
