"""`toolbox.evaluate`: a built-in measure or a user's function of the raw outputs, and optionally size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.training import TrainingData
from ..evolution.budget import check_time
from ..evolution.operators import Evaluation, finite
from ..evolution.stack import Stack
from ..model.losses import LogLoss, n_scores_for
from . import measures
from .interpreter import Interpreter
from .program import as_programs

FITNESSES = {
    "hits": measures.HITS,
    "square": measures.SQUARE,
    "cluster": measures.CLUSTER,
    "gaussian": measures.GAUSSIAN,
}
_OUTPUTS_AT_ONCE = 2**18  # numbers; a batch of outputs stays near the cache


@dataclass(frozen=True)
class BatchFitness:
    """Marks `function(outputs, y)` as mapping outputs shaped (programs, rows) to a value for each."""

    function: Callable[[np.ndarray, np.ndarray], Any]


Fitness = str | BatchFitness | Callable[[np.ndarray, np.ndarray], Any]


class ProgramEvaluation(Evaluation):
    """An individual's fitness is the mean of its programs', each for its class against the rest."""

    def __init__(
        self, interpreter: Interpreter, data: TrainingData, fitness: Fitness, with_size: bool
    ) -> None:
        self.interpreter = interpreter
        self.fitness = fitness
        self.with_size = with_size
        self.n_programs = n_scores_for(len(data.classes))
        if not isinstance(fitness, str):
            self._targets = LogLoss(len(data.classes)).indicators(data.targets).astype(np.int64)
            self._targets.flags.writeable = False

    def parts(self, genes: np.ndarray) -> np.ndarray:
        """Each program's fitness, shaped (individuals, programs)."""
        self.interpreter.space.check(genes)
        if not isinstance(self.fitness, str):
            return np.column_stack([self._own_fitness(genes[:, k], y) for k, y in enumerate(self._targets)])
        first_class = int(self.n_programs == 1)
        scores = self.interpreter.scores(
            as_programs(genes), FITNESSES[self.fitness], first_class, self.n_programs
        )
        return scores.reshape(len(genes), self.n_programs)

    def values(self, genes: np.ndarray) -> np.ndarray:
        return self._combine(genes, self.parts(genes))

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        if self.n_programs == 1 or self.with_size:
            super().on_stack(stack, rows)
            return
        if stack.parts is None:  # lost whenever the population has been a list
            stack.parts = self.parts(stack.genes)
        else:
            with stack.gathered(rows) as (genes, order):
                stack.parts[order] = self.parts(genes)
        stack.scores[rows] = self._combine(stack.genes, stack.parts[rows])

    def _combine(self, genes: np.ndarray, parts: np.ndarray) -> np.ndarray:
        score = parts if self.n_programs == 1 else parts.mean(axis=1, keepdims=True)
        if not self.with_size:
            return score
        return np.column_stack([score, self.interpreter.space.live(genes).sum(axis=(1, 2))])

    def _own_fitness(self, programs: np.ndarray, y: np.ndarray) -> np.ndarray:
        fitness: Any = self.fitness
        scores = np.empty(len(programs))
        at_once = max(_OUTPUTS_AT_ONCE // len(y), 1)
        for start in range(0, len(programs), at_once):
            if start:
                check_time()
            outputs = self.interpreter.outputs(np.ascontiguousarray(programs[start : start + at_once]))
            with np.errstate(all="ignore"):  # random programs overflow, and then simply score worst
                batch = isinstance(fitness, BatchFitness)
                results = fitness.function(outputs, y) if batch else [fitness(each, y) for each in outputs]
            if np.size(results) != len(outputs):
                raise ValueError("fitness(outputs, y) must return one number for each program")
            scores[start : start + at_once] = np.ravel(results)
        return finite(scores)
