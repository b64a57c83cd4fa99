"""`toolbox.evaluate`: a built-in measure or a user's function of the raw outputs, and optionally size."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Self

import numpy as np

from ..data.training import TrainingData
from ..evolution.objective import MSE, Objective
from ..evolution.stack import Stack
from ..evolution.table_evaluation import DataOrMaker, TableEvaluation
from ..model.losses import LogLoss
from ..model.table import Table
from . import labelling, measures
from .interpreter import Interpreter
from .labelling import Rule
from .leaders import check_leaders, corrected
from .program import as_programs

FITNESSES = {
    "cluster": measures.CLUSTER,
    "hits": measures.HITS,
    "square": measures.SQUARE,
    "gaussian": measures.GAUSSIAN,
}


class ProgramEvaluation(TableEvaluation):
    """An individual's fitness is the mean of its programs', each for its class against the rest."""

    rounding = measures.ROUNDING

    def __init__(self, interpreter: Interpreter, data: DataOrMaker, objective: Objective) -> None:
        super().__init__(interpreter.space, data, objective, interpreter.budget)
        self.interpreter = interpreter
        self.n_programs = interpreter.space.shape[0]

    def on(self, data: TrainingData) -> Self:
        return type(self)(self.interpreter.on(Table.of(data, self.space.inputs)), data, self.objective)

    def take(self, rows: np.ndarray) -> Self:
        interpreter = self.interpreter.on(self.interpreter.table.take(rows))
        return type(self)(interpreter, partial(self.data.take, rows), self.objective)

    def outputs(self, genes: np.ndarray) -> np.ndarray:
        self.space.check(genes)
        return self.interpreter.outputs(as_programs(genes)).reshape(*genes.shape[:2], len(self.data.targets))

    def sizes(self, genes: np.ndarray) -> np.ndarray:
        return self.space.live(genes).sum(axis=(1, 2))

    def measure(self, genes: np.ndarray) -> np.ndarray:
        measured = self.by_program(genes)
        return measured[:, 0] if self.n_programs == 1 else measured.mean(axis=1)

    def by_program(self, genes: np.ndarray) -> np.ndarray:
        """Each program's fitness, shaped (individuals, programs, objectives)."""
        self.space.check(genes)
        if isinstance(self.objective.fitness, str):
            return self._measured(genes, np.arange(len(genes)))[..., None]
        return np.stack([self._own_by_program(genes[:, k], y) for k, y in enumerate(self.wanted)], 1)

    def _measured(self, genes: np.ndarray, rows: np.ndarray, screen: bool = False) -> np.ndarray:
        """A built-in fitness of each program of the given individuals, shaped (rows, programs)."""
        fitness, count = str(self.objective.fitness), self.n_programs
        chosen = rows if count == 1 else (rows[:, None] * count + np.arange(count)).ravel()
        measure = measures.SCALED_ERROR if fitness == MSE else FITNESSES[fitness]
        scores = self.interpreter.scores(
            as_programs(genes), measure, int(count == 1), count, chosen=chosen, screen=screen
        ).reshape(len(rows), count)
        return self.limited(scores / -self.data.weights.sum() + 0.0) if fitness == MSE else scores

    def _own_by_program(self, programs: np.ndarray, y: np.ndarray) -> np.ndarray:
        run, weight = self.interpreter, self.objective.weights[0]
        values = self.own_fitness(programs, run.outputs, y)
        if run.approximates and len(values):
            leading = values[:, :1] * weight

            def as_the_model(rows: np.ndarray) -> np.ndarray:
                exact = self.own_fitness(programs[rows], partial(run.outputs, exact=True), y)
                values[rows] = corrected(values[rows], exact)
                return values[rows, 0] * weight

            check_leaders(leading, as_the_model)
        return values

    @cached_property
    def wanted(self) -> np.ndarray:
        """Each program's `y`: the numbers to predict, or 1 for its class and 0 for the rest."""
        if self.data.classes is None:
            return self.read_only_targets[None]
        wanted = LogLoss(len(self.data.classes)).indicators(self.data.targets).astype(np.int64)
        wanted.flags.writeable = False
        return wanted

    def parts(self, genes: np.ndarray) -> np.ndarray:
        """Each program's weighted fitness, shaped (individuals, programs)."""
        return self.by_program(genes)[..., 0] * self.objective.weights[0]

    @property
    def screens(self) -> bool:
        """Whether `screen` has left any score in float32."""
        return self.interpreter.has_screened

    def screen(self, stack: Stack, rows: np.ndarray) -> None:
        """As `on_stack`, but quicker: scores other than the best ones may be in float32."""
        fitness, weight = self.objective.fitness, self.objective.weights[0]
        # The interpreter checks the highest values of its own measures, and knows no subclass's.
        is_measure = isinstance(fitness, str) and type(self).by_program is ProgramEvaluation.by_program
        if not (is_measure and (weight > 0) != (fitness == MSE) and self._sums_parts(stack)):
            self.on_stack(stack, rows)
            return
        self.space.check(stack.genes)
        if self.n_programs == 1:
            stack.scores[rows] = self._measured(stack.genes, rows, screen=True) * weight
            return
        self._store_parts(stack, rows, lambda some: self._measured(stack.genes, some, screen=True) * weight)

        def precisely(places: np.ndarray) -> np.ndarray:
            self.on_stack(stack, rows[places])
            return stack.scores[rows[places], 0]

        if self.screens:  # the best team need not hold any class's best program
            check_leaders(stack.scores[rows], precisely)

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        if self.n_programs > 1 and self._sums_parts(stack):
            self._store_parts(stack, rows, lambda some: self.parts(stack.genes[some]))
        else:
            super().on_stack(stack, rows)

    def _sums_parts(self, stack: Stack) -> bool:
        """Whether the stack's one score is the mean of its programs' fitness on these rows."""
        return len(stack.weights) == 1 and stack.weights == self.objective.weights and not self.held_out_from

    def _store_parts(
        self, stack: Stack, rows: np.ndarray, parts_of: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        if stack.parts is None:  # lost whenever the population has been a list
            stack.parts = parts_of(np.arange(len(stack)))
        else:
            stack.parts[rows] = parts_of(rows)
        stack.scores[rows] = stack.parts[rows].mean(axis=1, keepdims=True)

    def labels(self, genes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The labels that `compile` would give."""
        on_training_rows = self.training.outputs(genes) if self.held_out_from else outputs
        return self.training.rule_for(on_training_rows).labels(outputs)

    def rule_for(self, outputs: np.ndarray, name: str = "paper") -> Rule:
        """A rule fitted to outputs on these rows: "sign", "mean", or the fitness's own, which is "paper"."""
        fitness = self.objective.fitness if name == "paper" else {"sign": "hits", "mean": "cluster"}[name]
        if fitness in ("hits", "square"):
            return labelling.by_sign(outputs.shape[:2], zero_is_in=fitness == "square")
        if fitness == "gaussian":
            return labelling.by_membership(outputs, self.wanted, self.data.weights)
        nearer = labelling.by_nearer_mean(outputs, self.wanted, self.data.weights)
        if fitness == "cluster":
            return nearer
        signs = labelling.labels_of(outputs)
        # A fitness that likes the opposite labels as much measures separation, and ignores the sign.
        rivals = zip(self.merits(nearer.labels(outputs)), self.merits(signs, -1.0), strict=True)
        wins = np.array([[own > max(others)] for own, others in zip(self.merits(signs), rivals, strict=True)])
        return Rule(np.where(wins, 1.0, nearer.slopes), np.where(wins, 0.0, nearer.biases))

    def merits(self, labels: np.ndarray, inside: float = 1.0) -> list[list[float]]:
        """The user's weighted fitness of outputs that are `inside` for a label's class and else -`inside`."""
        values = [
            self.own_fitness(np.where(labels == k, inside, -inside), np.asarray, y)
            for k, y in enumerate(self.wanted, int(self.n_programs == 1))
        ]
        return (np.mean(values, axis=0) * self.objective.measure_weights).tolist()
