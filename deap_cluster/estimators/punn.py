"""`PUNNClassifier` and `PUNNRegressor`."""

from dataclasses import dataclass
from typing import Any

from .. import punn
from ..data.training import TrainingData
from ..evolution import Run, Stack, Toolbox
from ..evolution.objective import PENALISED_MSE
from ..fitted import Model
from .base import EvolvedClassifier, EvolvedEstimator, EvolvedRegressor


@dataclass(kw_only=True, repr=False, eq=False)
class _NetworkEstimator(EvolvedEstimator):
    max_nodes: int = 6
    growth: float | None = None
    clusters: int = 4
    tolerance: float | None = None
    schedule: Any = None
    min_variance: float | None = None
    population_size: int = 1000
    generations: int = 200
    max_rows: int | None = 20_000

    def _make_toolbox(self, data: TrainingData, seed: int) -> Toolbox:
        return punn.make_toolbox(
            data,
            fitness=PENALISED_MSE if data.classes is None else None,
            max_nodes=self.max_nodes,
            growth=self.growth,
            clusters=self.clusters,
            tolerance=self.tolerance,
            random_state=seed,
        )

    def _evolve(self, population: Stack, toolbox: Toolbox, hooks: list[Any], **control: Any) -> None:
        hooks = [punn.HEPCD(toolbox, self.schedule, keep_start=self.initial_population is not None), *hooks]
        punn.evolve(
            population, toolbox, self.generations, min_variance=self.min_variance, hooks=hooks, **control
        )

    def _model_of(self, run: Run) -> Model:
        stage = run.hooks[0]
        self.network_, self.archive_, self.stages_ = stage.best, stage.archive, stage.stages
        return run.toolbox.compile(self.network_, capped=self._task == "regression")


@dataclass(kw_only=True, repr=False, eq=False)
class PUNNClassifier(_NetworkEstimator, EvolvedClassifier):
    """A product-unit network evolved by HEPCD, at the paper's settings.

    max_nodes, growth, clusters, tolerance: see `punn.make_toolbox`. schedule: see `deap_cluster.HEPCD`.
    min_variance: the paper's second stop rule, off by default.

    Fitting also sets `network_`, `archive_` (set B) and `stages_`. The other parameters and fitted
    attributes are those of every estimator here: see docs/estimators.md.
    """


@dataclass(kw_only=True, repr=False, eq=False)
class PUNNRegressor(_NetworkEstimator, EvolvedRegressor):
    """A weighted sum of products of powers of the columns, evolved by HEPCD to lower the squared error.

    The fitness is "penalised_mse" (see `punn.make_toolbox`), and the stages cluster networks by their
    residuals. In the model, no product rises above its highest training value. Parameters and fitted
    attributes are `PUNNClassifier`'s, without `class_weight`.
    """
