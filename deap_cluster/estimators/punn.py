"""`PUNNClassifier`."""

from typing import Any

from .. import punn
from ..evolution import Run, Stack, Toolbox
from ..model.model import Model
from ..model.training import TrainingData
from .base import EvolvedClassifier


class PUNNClassifier(EvolvedClassifier):
    """A product-unit network evolved by HEPCD, at the paper's settings.

    max_nodes, growth, clusters, tolerance: see `punn.make_toolbox`. schedule: see `punn.HEPCD`.
    min_variance: the paper's second stop rule, off by default.

    Fitting also sets `network_`, `archive_` (set B) and `stages_`. The other parameters and fitted
    attributes are those of every estimator here: see docs/estimators.md.
    """

    def __init__(
        self,
        *,
        max_nodes: int = 6,
        growth: float | None = None,
        clusters: int = 4,
        tolerance: float | None = None,
        schedule: Any = None,
        min_variance: float | None = None,
        population_size: int = 1000,
        generations: int = 200,
        class_weight: Any = None,
        max_rows: int | None = 20_000,
        initial_population: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        stall: int | None = None,
        hooks: Any = None,
        checkpoint: Any = None,
        verbose: bool = False,
    ) -> None:
        self.max_nodes = max_nodes
        self.growth = growth
        self.clusters = clusters
        self.tolerance = tolerance
        self.schedule = schedule
        self.min_variance = min_variance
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
        return punn.make_toolbox(
            data,
            max_nodes=self.max_nodes,
            growth=self.growth,
            clusters=self.clusters,
            tolerance=self.tolerance,
            random_state=seed,
        )

    def _evolve(self, population: Stack, toolbox: Toolbox, hooks: list[Any], **control: Any) -> None:
        hooks = [punn.HEPCD(toolbox, self.schedule), *hooks]
        punn.evolve(
            population, toolbox, self.generations, min_variance=self.min_variance, hooks=hooks, **control
        )

    def _model_of(self, run: Run) -> Model:
        stage = run.hooks[0]
        self.network_, self.archive_, self.stages_ = stage.best, stage.archive, stage.stages
        return run.toolbox.compile(self.network_)
