"""`LGPClassifier` and `LGPRegressor`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .. import lgp
from ..data.training import TrainingData
from ..evolution import Run, Stack, Toolbox
from ..evolution.objective import Fitness
from ..fitted import Model
from ..lgp import regression
from ..lgp.compilation import RULES
from ..model.primitives import ARITHMETIC, PrimitiveLike
from ..settings import check_choice
from .base import EvolvedClassifier, EvolvedRegressor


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


@dataclass(kw_only=True, repr=False, eq=False)
class LGPRegressor(EvolvedRegressor):
    """Symbolic regression: one free-form formula, which is the exact law if the search finds one.

    Short programs evolve as the parts of a weighted sum, or of a product of powers. Constants are tuned by
    Levenberg-Marquardt, and a part must explain enough to pay for its length. The run ends early when a
    formula is exact. To search for a set time, give `generations=10**6` and `max_time`.

    primitives: built-in names and functions of one to three floats. One that is listed twice is drawn twice
        as often.
    program_length, max_parts: the most instructions in a part, and the most parts.
    extrapolate: let a noisy formula follow its columns beyond their training range. A law always does.

    `is_exact_` says whether the formula fits the training rows to rounding. The other parameters and the
    fitted attributes are those of every estimator here: see docs/estimators.md.
    """

    primitives: Iterable[PrimitiveLike] = regression.PRIMITIVES
    program_length: int = 12
    max_parts: int = 20
    extrapolate: bool = False
    population_size: int = 500
    generations: int = 800
    max_rows: int | None = 10_000

    def _make_toolbox(self, data: TrainingData, seed: int) -> Toolbox:
        return regression.make_toolbox(data, self.primitives, self.program_length, self.max_parts, seed)

    def _evolve(self, population: Stack, toolbox: Toolbox, hooks: list[Any], **control: Any) -> None:
        regression.evolve(population, toolbox, self.generations, hooks=hooks, **control)

    def _model_of(self, run: Run) -> Model:
        toolbox = run.toolbox
        formula, names = toolbox.search.best.candidate, toolbox.space.layout["primitives"]
        self.is_exact_ = formula.is_exact
        return regression.finished_model(formula, toolbox.data, names, self.extrapolate)
