"""`LGPClassifier`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .. import lgp
from ..data.training import TrainingData
from ..evolution import Run, Stack, Toolbox
from ..evolution.objective import Fitness
from ..fitted import Model
from ..lgp.rules import RULES
from ..model.primitives import ARITHMETIC, PrimitiveLike
from ..settings import check_choice
from .base import EvolvedClassifier


@dataclass(kw_only=True, repr=False, eq=False)
class LGPClassifier(EvolvedClassifier):
    """Linear genetic programming: the best program ever seen, one a class for more than two.

    fitness: "hits", "square", "cluster", "gaussian", or a function of (outputs, y) to maximise. A function
        cannot see weights, so it gets each row repeated by its weight, in an order of ours.
    rule: "head" fits a weighted logistic head to the outputs; "paper" labels by the fitness's own rule;
        "sign" and "mean" by the output's sign and the nearer class mean. "auto" is "head", unless your
        own fitness looks at nothing but the signs, and prefers them.
    primitives, program_length, n_registers, tournament_size: see `lgp.make_toolbox`.

    The other parameters and the fitted attributes are those of every estimator here: see docs/estimators.md.
    """

    fitness: Fitness = field(default="cluster", kw_only=False)
    rule: str = "auto"
    primitives: Iterable[PrimitiveLike] = ARITHMETIC
    program_length: int = 32
    n_registers: int = 4
    tournament_size: int = 4
    population_size: int = 500
    generations: int = 50
    max_rows: int | None = 50_000

    def _weigh(self, data: TrainingData) -> TrainingData:
        data = super()._weigh(data)
        return data if isinstance(self.fitness, str) else data.repeated()

    def _make_toolbox(self, data: TrainingData, seed: int) -> Toolbox:
        check_choice("rule", self.rule, RULES)
        return lgp.make_toolbox(
            data,
            fitness=self.fitness,
            primitives=self.primitives,
            program_length=self.program_length,
            n_registers=self.n_registers,
            tournament_size=self.tournament_size,
            random_state=seed,
        )

    def _evolve(self, population: Stack, toolbox: Toolbox, hooks: list[Any], **control: Any) -> None:
        lgp.evolve(population, toolbox, self.generations, hooks=hooks, **control)

    def _model_of(self, run: Run) -> Model:
        self.program_ = run.best.individuals()[0]
        return run.toolbox.compile(self.program_, rule=self.rule)
