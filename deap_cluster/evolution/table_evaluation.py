"""`toolbox.evaluate` for individuals that give an output for each row of a table."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..data.training import TrainingData
from . import scaling
from .budget import Budget
from .individual import Individual
from .objective import BatchFitness, Objective
from .operators import Evaluation, finite

_OUTPUTS_AT_ONCE = 2**18  # numbers; they stay near the cache
_ROUNDING = 1e-10  # a spread below this share of the outputs' size may be rounding alone

DataOrMaker = TrainingData | Callable[[], TrainingData]


class TableEvaluation(Evaluation):
    """A method supplies `outputs`, `measure` and `on`, and gets case errors, batches and held-out rows.

    `training` is the evaluation whose rows fix what is fitted to the outputs, such as their scaling. It is
    this one, unless these rows are held out.
    """

    rounding = _ROUNDING

    def __init__(self, space: Any, data: DataOrMaker, objective: Objective, budget: Budget) -> None:
        self.space = space
        self._data = data
        self.objective = objective
        self.budget = budget
        self.held_out_from: Self | None = None

    @cached_property
    def data(self) -> TrainingData:
        """The rows. A batch's are copied only now, since the built-in measures seldom read them."""
        return self._data() if callable(self._data) else self._data

    @property
    def training(self) -> Self:
        """The evaluation on the training rows."""
        return self.held_out_from or self

    @abstractmethod
    def outputs(self, genes: np.ndarray) -> np.ndarray:
        """Raw outputs shaped (individuals, scores, rows)."""

    @abstractmethod
    def measure(self, genes: np.ndarray) -> np.ndarray:
        """Finite values of the fitness, without size, shaped (individuals, objectives)."""

    @abstractmethod
    def on(self, data: TrainingData) -> Self:
        """The same evaluation of the same inputs, on other rows."""

    def take(self, rows: np.ndarray) -> Self:
        """The same evaluation on some of its rows. A run with batches calls this every generation."""
        return self.on(self.data.take(rows))

    def sizes(self, genes: np.ndarray) -> np.ndarray:
        """What the size objective counts."""
        raise NotImplementedError

    def labels(self, genes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The class numbers that these individuals' `outputs` stand for, shaped (individuals, rows)."""
        return outputs[:, 0] > 0 if outputs.shape[1] == 1 else outputs.argmax(axis=1)

    def values(self, genes: np.ndarray) -> np.ndarray:
        if not self.held_out_from:
            measures = self.measure(genes)
        elif self.objective.is_scaled:
            measures = self.limited(np.average(self.case_errors(genes), 1, self.data.weights)[:, None])
        else:  # these rows may lack a class that the measure needs
            measures = self.limited(self.measure(genes))
        return np.column_stack([measures, self.sizes(genes)]) if self.objective.with_size else measures

    def case_errors(self, genes: np.ndarray) -> np.ndarray:
        """Shaped (individuals, rows): 1 for a wrong label and 0 for a right one, or the squared residual."""
        return self.residuals(genes, squared=True)

    def residuals(self, genes: np.ndarray, squared: bool = False) -> np.ndarray:
        """Shaped (individuals, rows): each prediction less its target, or 1 for a wrong label."""
        targets = self.data.targets
        residuals = np.empty((len(genes), len(targets)))
        for some in self.slices_of(genes):
            outputs = self.outputs(genes[some])
            if self.data.classes is not None:
                residuals[some] = self.labels(genes[some], outputs) != targets
            else:
                lines = self.scaling(genes[some]) if self.held_out_from else self._lines(outputs[:, 0])
                scaling.write_residuals(outputs[:, 0], lines, targets, squared, residuals[some])
        return residuals

    def scaling(self, genes: np.ndarray) -> np.ndarray:
        """The slopes and the intercepts on the training rows: 1 and 0 unless the fitness scales."""
        training = self.training
        return np.hstack(
            [training._lines(training.outputs(genes[some])[:, 0]) for some in training.slices_of(genes)]
        )

    def _lines(self, outputs: np.ndarray) -> np.ndarray:
        if not self.objective.is_scaled:
            return np.repeat([[1.0], [0.0]], len(outputs), axis=1)
        return scaling.best_lines(outputs, self.data.targets, self.data.weights, self.rounding)

    def own_fitness(
        self, genes: np.ndarray, outputs_of: Callable[[np.ndarray], np.ndarray], y: np.ndarray
    ) -> np.ndarray:
        """The user's function of `outputs_of(genes)` and `y`, shaped (individuals, objectives)."""
        fitness: Any = self.objective.fitness
        values = np.empty((len(genes), len(self.objective.measure_weights)))
        for some in self.slices_of(genes):
            outputs = outputs_of(np.ascontiguousarray(genes[some]))
            with np.errstate(all="ignore"):  # random individuals overflow, and then simply score worst
                batch = isinstance(fitness, BatchFitness)
                results = fitness.function(outputs, y) if batch else [fitness(each, y) for each in outputs]
            if batch and isinstance(results, tuple):  # an array for each objective
                results = np.transpose(results)
            if np.size(results) != values[some].size or np.asarray(results).dtype == object:
                count = "one number" if values.shape[1] == 1 else f"{values.shape[1]} numbers"
                raise ValueError(
                    f"fitness(outputs, y) must return {count} for each program or network, "
                    "as many as there are fitness_weights"
                )
            values[some] = np.reshape(results, values[some].shape)
        return self.limited(values)

    def limited(self, measures: np.ndarray) -> np.ndarray:
        """`measures` within ±1e100, with NaN and infinity made the worst value."""
        signs = np.sign(self.objective.measure_weights)
        return finite(measures * signs) * signs

    def slices_of(self, genes: np.ndarray) -> Iterator[slice]:
        """Groups of individuals whose outputs take little memory. The deadline is checked between them."""
        at_once = max(_OUTPUTS_AT_ONCE // len(self.data.targets), 1)
        for start in range(0, len(genes), at_once):
            if start:
                self.budget.check_time()
            yield slice(start, start + at_once)

    @cached_property
    def read_only_targets(self) -> np.ndarray:
        """The targets, for a user's function."""
        targets = self.data.targets.view()
        targets.flags.writeable = False
        return targets

    def check(self, individuals: Any) -> None:
        """Refuse individuals whose inputs were scaled on another table: their genes mean other things."""
        listed = [individuals] if isinstance(individuals, Individual) else individuals
        for space in {each.space for each in listed} - {self.space}:
            if space.inputs != self.space.inputs:
                raise ValueError(
                    "this individual comes from a toolbox that scaled another table's columns; to score it "
                    "on these rows, use its own toolbox: toolbox.on(X, y).evaluate(individual)"
                )

    def __call__(self, individuals: Any) -> Any:
        self.check(individuals)
        return super().__call__(individuals)
