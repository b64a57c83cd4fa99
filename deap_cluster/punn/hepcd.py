"""HEPCD's stages (steps 2f to 2h and 3), as a hook for our loop or a user's."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..evolution import dispatch
from ..evolution.budget import in_chunks
from ..evolution.hooks import Hook
from ..evolution.individual import clone
from ..evolution.run import Run
from ..evolution.stack import Stack
from ..evolution.toolbox import Toolbox
from ..settings import check_count, check_number
from .network import Network
from .refinement import Refinement

_CLUSTERING_ROWS = 2000
_ROWS_WORTH_THREADS = 4000  # on fewer, a refinement mostly holds the GIL


class Stage(NamedTuple):
    """What one stage saw. `correct`, `accuracies` and `clusters` have a row for each clustered network.

    `correct` covers a sample of the rows on a large table. `chosen` are the networks that were refined, and
    `refined_accuracies` what they reached.
    """

    generation: int
    correct: np.ndarray
    accuracies: np.ndarray
    clusters: np.ndarray
    chosen: np.ndarray
    refined_accuracies: np.ndarray


class HEPCD(Hook):
    """At each stage, cluster the best networks, refine each cluster's most accurate, and keep the best.

    schedule: the generations with a stage, or a function of the generation that says whether it has one.
        By default, 50, 75 and 100% of the run. Our loop also ends with a stage, however it ends.
    share: the part of the population that is clustered.
    ngen: the length of a run in a user's own loop, where `stage(gen, population, logbook)` cannot see it.

    `archive` is the paper's set B, and `stages` the record of each stage. Clustering and local search are
    `toolbox.cluster(vectors)` and `toolbox.refine(network)`.
    """

    def __init__(
        self,
        toolbox: Toolbox,
        schedule: Iterable[int] | Callable[[int], bool] | None = None,
        *,
        share: float = 0.25,
        ngen: int = 200,
    ) -> None:
        if isinstance(schedule, Iterable):
            schedule = tuple(check_count("each generation in schedule", gen, 0) for gen in schedule)
        elif not (schedule is None or callable(schedule)):
            raise ValueError(f"schedule must be a list of generations or a function, got {schedule!r}")
        self.toolbox = toolbox
        self.schedule = schedule
        self.share = check_number("share", share, 0, 1)
        self.ngen = check_count("ngen", ngen, 0)
        self.archive: list[Network] = []
        self.stages: list[Stage] = []
        self._fittest: Stack | None = None

    @property
    def best(self) -> Network:
        """Step 3: set B's most accurate network, or the fittest evolved one if no stage has run."""
        if self.archive:
            archive = Stack.of(self.archive)
            return self.archive[_most_accurate(self._correctness(archive)[1], archive)]
        if self._fittest is None:
            raise ValueError("this hook has not seen a population yet; pass it in hooks=[...] or call it")
        return self._fittest.individuals()[0]

    def __call__(self, gen: int, population: Sequence[Network], logbook: Any = None) -> bool:
        """The form for a user's loop. The population is left as it is."""
        stack = self.toolbox.stack_of(population)
        dispatch.evaluate(self.toolbox, stack)
        self._observe(gen, stack, logbook)
        return False

    def run_stage(self, population: Sequence[Network] | Stack, gen: int = 0, logbook: Any = None) -> Network:
        """Run a stage now, and return the network that it adds to set B."""
        population = self.toolbox.stack_of(population)
        dispatch.evaluate(self.toolbox, population)
        leaders = population.take(population.ranking()[: max(math.ceil(self.share * len(population)), 1)])
        correct, accuracies = self._correctness(leaders)
        stride = math.ceil(correct.shape[1] / _CLUSTERING_ROWS)
        correct = np.ascontiguousarray(correct[:, ::stride])
        # A row that stands for several counts that often in the squared distance.
        clusters = np.asarray(self.toolbox.cluster(correct * np.sqrt(self.toolbox.data.weights[::stride])))
        if clusters.shape != (len(leaders),):
            raise ValueError(f"cluster(vectors) must return a number for each of {len(leaders)} vectors")
        members = (np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters))
        chosen = np.array([rows[accuracies[rows].argmax()] for rows in members])

        refined = self._refine(leaders.take(chosen))
        reached = self._correctness(refined)[1]
        self.archive += refined.individuals([_most_accurate(reached, refined)])
        self.stages.append(Stage(gen, correct, accuracies, clusters, chosen, reached))
        if logbook and logbook[-1].get("gen", gen) == gen:
            logbook[-1] = logbook[-1] | {"stage": self.archive[-1].fitness.values[0]}
        return self.archive[-1]

    def start(self, run: Run) -> None:
        self.ngen = run.ngen

    def after_generation(self, run: Run) -> bool:
        self._observe(run.generation, run.population, run.logbook)
        return False

    def finish(self, run: Run) -> None:
        self._fittest = run.best
        if not self.stages or self.stages[-1].generation != run.generation:
            self.run_stage(run.population, run.generation, run.logbook)

    def settings(self) -> Any:
        return self.schedule, self.share

    def state(self) -> Any:
        archive = Stack.of(self.archive).state() if self.archive else None
        return {"archive": archive, "stages": [list(stage) for stage in self.stages]}

    def restore(self, state: Any, run: Run) -> None:
        self.archive = run.population.like(state["archive"]).individuals() if state["archive"] else []
        self.stages = [Stage(*stage) for stage in state["stages"]]
        self._fittest = run.best

    def _observe(self, gen: int, population: Stack, logbook: Any) -> None:
        row = population.best_row()
        if self._fittest is None or population.scores[row, 0] > self._fittest.scores[0, 0]:
            self._fittest = population.take(np.array([row]))
        schedule = self.schedule
        if schedule is None:
            schedule = (math.ceil(self.ngen / 2), math.ceil(3 * self.ngen / 4), self.ngen)
        if schedule(gen) if callable(schedule) else gen in schedule:
            self.run_stage(population, gen, logbook)

    def _correctness(self, networks: Stack) -> tuple[np.ndarray, np.ndarray]:
        """Which rows each network gets right, and its CCR."""
        correct, weights = self.toolbox.evaluation.correct(networks.genes), self.toolbox.data.weights
        return correct, np.array([weights @ each for each in correct]) / weights.sum()

    def _refine(self, starts: Stack) -> Stack:
        """A refinement that fails, or that lowers the fitness, leaves its start in place."""
        networks = starts.individuals()

        def refine(first: int, stop: int) -> None:
            for place in range(first, stop):
                network = clone(networks[place])
                try:
                    result = self.toolbox.refine(network)
                except (ArithmeticError, np.linalg.LinAlgError):
                    continue
                if result is None:  # changed in place
                    result = network
                elif isinstance(result, tuple):  # returned as DEAP's mutations do
                    result = result[0]
                if np.isfinite(result.genes).all():
                    networks[place] = result

        thread_safe = isinstance(dispatch.unwrap(self.toolbox.refine)[0], Refinement)  # a user's may not be
        if thread_safe and len(self.toolbox.data.targets) > _ROWS_WORTH_THREADS:
            in_chunks(refine, len(networks), seconds_each=0.005)
        else:
            refine(0, len(networks))
        refined = Stack.of(networks)
        refined.scores[:] = np.nan
        dispatch.evaluate(self.toolbox, refined)
        worse = np.flatnonzero(refined.scores[:, 0] < starts.scores[:, 0])
        refined.put(worse, starts.take(worse))
        return refined


def _most_accurate(accuracies: np.ndarray, networks: Stack) -> int:
    """Ties go to the fitter network."""
    return int(np.lexsort((-networks.scores[:, 0], -accuracies))[0])
