"""HEPCD's stages (steps 2f to 2h and 3 of its paper), as a hook for any DEAP toolbox."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..settings import check_count, check_number
from . import dispatch
from .budget import OutOfTime
from .clustering import KMeansClustering
from .individual import Individual
from .operators import Operator, finite
from .run import Hook, Run
from .stack import Stack
from .table_toolbox import TableToolbox
from .toolbox import as_toolbox

_CLUSTERING_ROWS = 2000
_SECONDS_TO_REFINE = 0.005  # rough; it only sizes the chunks of work


class Stage(NamedTuple):
    """What one stage saw. `vectors`, `merits` and `clusters` have a row for each clustered individual.

    `chosen` are the rows that were refined, and `refined_merits` what they reached. `measure` says what a
    merit is: "accuracy", or the first value of the "fitness".
    """

    generation: int
    vectors: np.ndarray
    merits: np.ndarray
    clusters: np.ndarray
    chosen: np.ndarray
    refined_merits: np.ndarray
    measure: str = "accuracy"


class HEPCD(Hook):
    """At each stage, cluster the fittest individuals, refine the best of each cluster, and keep the winner.

    >>> stage = HEPCD(toolbox, describe=lambda individual: list(individual))
    >>> evolve(population, toolbox, ngen=100, hooks=[stage])
    >>> stage.best

    `toolbox.refine(individual)` is the local search. It gets a copy, and returns it or a better one.
    `toolbox.evaluate` judges the result. `toolbox.cluster(vectors)`, if there is one, replaces k-means.

    schedule: the generations with a stage, or a function of the generation that says whether it has one.
        By default, 50, 75 and 100% of the run. Our loops also end with a stage, however they end.
    describe: the vector of numbers by which an individual is clustered. By default that is the individual
        itself; on our toolboxes it is the rows that it labels correctly, or its residuals.
    share: the part of the population that is clustered.
    clusters: their number, which is 4 by default.
    keep_start: begin the archive with the first individual or a better one, and never answer with a worse.
    ngen: the length of a run in a user's own loop, where `stage(gen, population, logbook)` cannot see it.

    `archive` holds each stage's winner, and `stages` its record. The population is left as it is.
    """

    stage_type: ClassVar[type[Stage]] = Stage

    def __init__(
        self,
        toolbox: Any,
        schedule: Iterable[int] | Callable[[int], bool] | None = None,
        *,
        describe: Callable[[Any], Any] | None = None,
        share: float = 0.25,
        clusters: int | None = None,
        keep_start: bool = False,
        ngen: int = 200,
    ) -> None:
        if isinstance(schedule, Iterable):
            schedule = tuple(check_count("each generation in schedule", gen, 0) for gen in schedule)
        elif not (schedule is None or callable(schedule)):
            raise ValueError(f"schedule must be a list of generations or a function, got {schedule!r}")
        if not (describe is None or callable(describe)):
            raise ValueError(f"describe must be a function of an individual, got {describe!r}")
        self.toolbox = as_toolbox(toolbox)
        self.schedule = schedule
        self.describe = describe
        self.share = check_number("share", share, 0, 1)
        self.clusters = None if clusters is None else check_count("clusters", clusters)
        self.keep_start = keep_start
        self.ngen = check_count("ngen", ngen, 0)
        self.archive: list[Any] = []
        self.stages: list[Stage] = []
        self._fittest: Stack | None = None
        self._is_approximate = False

    @property
    def best(self) -> Any:
        """Step 3: the archive's best, or the fittest evolved individual if no stage has run."""
        if self.archive:
            return self.archive[self._best_row(Stack.of(self.archive), self.keep_start)]
        if self._fittest is None:
            raise ValueError("this hook has not seen a population yet; pass it in hooks=[...] or call it")
        return self._fittest.individuals()[0]

    def __call__(self, gen: int, population: Sequence[Any], logbook: Any = None) -> bool:
        """The form for a user's loop."""
        stack = self._evaluated(population)
        row = stack.best_row()
        if self._fittest is None or stack.beats(row, self._fittest):
            self._fittest = stack.keep(row)
        self._observe(gen, stack, logbook)
        return False

    def run_stage(self, population: Sequence[Any] | Stack, gen: int = 0, logbook: Any = None) -> Any:
        """Run a stage now, and return the individual that it adds to the archive."""
        self._check_refine()
        population = self._evaluated(population)
        leaders = population.take(population.ranking()[: max(math.ceil(self.share * len(population)), 1)])
        if self._is_approximate:
            leaders = dispatch.evaluated_afresh(self.toolbox, leaders)
        vectors, importance = self._vectors(leaders)
        clusters = self._cluster(vectors * np.sqrt(importance))
        order, merits = self._judge(leaders)
        chosen = order[np.unique(clusters[order], return_index=True)[1]]

        refined = self._refine(leaders.take(chosen))
        order, reached = self._judge(refined)
        self.archive += refined.individuals(order[:1])
        self.stages.append(self.stage_type(gen, vectors, merits, clusters, chosen, reached, self._measure()))
        if logbook and logbook[-1].get("gen", gen) == gen:
            logbook[-1] = logbook[-1] | {"stage": self.archive[-1].fitness.values[0]}
        return self.archive[-1]

    def start(self, run: Run) -> None:
        self._check_refine()
        if self.describe is None and not isinstance(self.toolbox, TableToolbox):
            self._vectors(run.population)  # refuses trees now, and not half way through the run
        self.ngen = run.ngen
        if getattr(self.toolbox, "plain", None) is getattr(run.toolbox, "plain", run):
            self.toolbox = run.toolbox  # the view whose budget has the run's deadline

    def after_generation(self, run: Run) -> bool:
        self._fittest, self._is_approximate = run.best, run.is_approximate
        self._observe(run.generation, run.population, run.logbook)
        return False

    def finish(self, run: Run) -> None:
        self._fittest, self._is_approximate = run.best, run.is_approximate
        try:
            if not self.stages or self.stages[-1].generation != run.generation:
                self.run_stage(run.population, run.generation, run.logbook)
        finally:
            run.answer = Stack.of([self.best])

    def settings(self) -> Any:
        return self.schedule, self.describe, self.share, self.clusters, self.keep_start

    def state(self) -> Any:
        archive = Stack.of(self.archive).state() if self.archive else None
        return {"archive": archive, "stages": [list(stage) for stage in self.stages]}

    def restore(self, state: Any, run: Run) -> None:
        self.archive = run.population.like(state["archive"]).individuals() if state["archive"] else []
        self.stages = [self.stage_type(*stage) for stage in state["stages"]]

    def _measure(self) -> str:
        return "fitness"

    def _judge(self, stack: Stack) -> tuple[np.ndarray, np.ndarray]:
        """The rows from best to worst, and each row's merit."""
        return stack.ranking(), stack.scores[:, 0] / stack.weights[0]

    def _best_row(self, stack: Stack, as_fit_as_first: bool) -> int:
        first = stack.take(np.zeros(1, np.int64))
        order = self._judge(stack)[0].tolist()
        return next(
            row for row in order if not (as_fit_as_first and first.beats(0, stack.take(np.array([row]))))
        )

    def _observe(self, gen: int, population: Stack, logbook: Any) -> None:
        if self.keep_start and not self.archive:
            start = (
                dispatch.evaluated_afresh(self.toolbox, population) if self._is_approximate else population
            )
            self.archive = start.keep(self._best_row(start, as_fit_as_first=True)).individuals()
        schedule = self.schedule
        if schedule is None:
            schedule = (math.ceil(self.ngen / 2), math.ceil(3 * self.ngen / 4), self.ngen)
        if schedule(gen) if callable(schedule) else gen in schedule:
            self.run_stage(population, gen, logbook)

    def _check_refine(self) -> None:
        if not hasattr(self.toolbox, "refine"):
            raise ValueError("HEPCD needs a local search; register one in the toolbox as `refine`")

    def _evaluated(self, population: Any) -> Stack:
        dispatch.evaluate(self.toolbox, stack := self.toolbox.stack_of(population))
        return stack

    def _vectors(self, stack: Stack) -> tuple[np.ndarray, Any]:
        """A vector for each individual, and how often each of its places counts in the squared distance."""
        if self.describe is None and isinstance(self.toolbox, TableToolbox):
            data = self.toolbox.data
            rows = np.arange(0, len(data.targets), math.ceil(len(data.targets) / _CLUSTERING_ROWS))
            residuals = self.toolbox.evaluation.take(rows).residuals(stack.genes)
            return residuals if data.classes is None else residuals == 0, data.weights[rows]
        described = list(map(self.describe, stack.individuals())) if self.describe else stack.individuals()
        try:
            return finite(np.array(described, np.float64).reshape(len(stack), -1)), 1.0
        except (TypeError, ValueError) as error:
            raise ValueError(
                "HEPCD clusters vectors of numbers, all of one length; give it a `describe(individual)` that "
                f"returns one ({error})"
            ) from None

    def _cluster(self, vectors: np.ndarray) -> np.ndarray:
        cluster = getattr(self.toolbox, "cluster", None) or KMeansClustering(self.toolbox.randomness)
        clusters = np.asarray(
            cluster(vectors) if self.clusters is None else cluster(vectors, k=self.clusters)
        )
        if clusters.shape != (len(vectors),):
            raise ValueError(f"cluster(vectors) must return a number for each of {len(vectors)} vectors")
        return clusters

    def _refine(self, starts: Stack) -> Stack:
        """A refinement that fails, lowers the fitness or comes too late leaves its start in place."""
        toolbox, individuals, fittest_first = self.toolbox, starts.individuals(), starts.ranking()
        budget = toolbox.budget

        def refine(first: int, stop: int) -> None:
            for row in fittest_first[first:stop].tolist():
                if row == fittest_first[0] or budget.seconds_left() > 0:
                    individuals[row] = _refined(toolbox, individuals[row])

        operator = dispatch.unwrap(toolbox.refine)[0]
        if isinstance(operator, Operator) and operator.gains_from_threads():
            with suppress(OutOfTime):
                budget.in_chunks(refine, len(starts), _SECONDS_TO_REFINE)
        else:
            refine(0, len(starts))
        with budget.until(math.inf):  # the work is done, and must not be lost now
            refined = dispatch.evaluated_afresh(toolbox, Stack.of(individuals))
        worse = np.flatnonzero(
            [starts.beats(row, refined.take(np.array([row]))) for row in range(len(starts))]
        )
        if len(worse):
            refined.put(worse, dispatch.copies(toolbox, starts, worse))
        return refined


def _refined(toolbox: Any, start: Any) -> Any:
    twin = toolbox.clone(start)
    try:
        result = toolbox.refine(twin)
    except (ArithmeticError, np.linalg.LinAlgError):
        return start
    if result is None:  # changed in place
        result = twin
    elif isinstance(result, tuple) and not hasattr(result, "fitness"):  # as DEAP's mutations return it
        result = result[0]
    if not hasattr(result, "fitness"):
        raise TypeError(
            f"refine must return an individual, or change it in place, but gave {type(result).__name__}"
        )
    return start if isinstance(result, Individual) and not np.isfinite(result.genes).all() else result
