"""`LGPClassifier`."""

from collections.abc import Iterable
from typing import Any

from .. import lgp
from ..evolution import Run, Stack, Toolbox
from ..lgp.fitness import Fitness
from ..lgp.rules import RULES
from ..model.model import Model
from ..model.primitives import ARITHMETIC, PrimitiveLike
from ..model.training import TrainingData
from ..settings import check_choice
from .base import EvolvedClassifier


class LGPClassifier(EvolvedClassifier):
    """Linear genetic programming: the best program ever seen, one a class for more than two.

    fitness: "hits", "square", "cluster", "gaussian", or a function of (outputs, y) to maximise. A function
        cannot see weights, so it gets each row repeated by its weight, in an order of ours.
    rule: "head" fits a weighted logistic head to the outputs; "paper" labels by the fitness's own rule.
    primitives, program_length, n_registers, tournament_size: see `lgp.make_toolbox`.

    The other parameters and the fitted attributes are those of every estimator here: see docs/estimators.md.
    """

    def __init__(
        self,
        fitness: Fitness = "cluster",
        *,
        rule: str = "head",
        primitives: Iterable[PrimitiveLike] = ARITHMETIC,
        program_length: int = 32,
        n_registers: int = 4,
        tournament_size: int = 4,
        population_size: int = 500,
        generations: int = 50,
        class_weight: Any = None,
        max_rows: int | None = 50_000,
        initial_population: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        stall: int | None = None,
        hooks: Any = None,
        checkpoint: Any = None,
        verbose: bool = False,
    ) -> None:
        self.fitness = fitness
        self.rule = rule
        self.primitives = primitives
        self.program_length = program_length
        self.n_registers = n_registers
        self.tournament_size = tournament_size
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
