"""What the linear-GP and product-unit toolboxes share: outputs, case errors, held-out rows and selection."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from deap import tools

from ..data.schema import read_cells
from ..data.targets import checked_labels, checked_numbers
from ..data.training import TrainingData
from ..data.weights import checked_weights
from ..settings import check_choice
from .dispatch import unwrap
from .individual import Individual
from .lexicase import RowLexicase
from .operators import Tournament
from .stack import Stack
from .table_evaluation import TableEvaluation
from .toolbox import Toolbox

SELECTIONS = ("tournament", "lexicase")


class TableToolbox(Toolbox):
    """A toolbox whose individuals give an output for each row. `evaluation` is its built-in `evaluate`."""

    evaluation: Any

    def define_evaluation(self, evaluation: TableEvaluation) -> None:
        """Register `evaluate`, which also serves `outputs`, `case_errors` and `on`."""
        self.evaluation = evaluation
        self.register("evaluate", evaluation)

    def define_selection(self, selection: str, tournament_size: int) -> None:
        """Register `select`. With several objectives, NSGA-II takes the tournament's place."""
        tournament = Tournament(self.randomness, tournament_size)
        if check_choice("selection", selection, SELECTIONS) == "lexicase":
            self.register("select", RowLexicase(self))
        elif len(self.evaluation.objective.weights) > 1:
            self.register("select", tools.selNSGA2, nd="log")
        else:
            self.register("select", tournament)

    @property
    def targets(self) -> np.ndarray:
        """The numbers or class numbers of the rows that `outputs` covers, which may be a batch."""
        return self.evaluation.read_only_targets

    def outputs(self, population: Any, X: Any = None) -> np.ndarray:
        """Raw outputs on the toolbox's rows or on `X`, shaped (individuals, rows).

        Above two classes the shape is (individuals, classes, rows). One individual gives no first axis.
        """
        evaluation = self.evaluation if X is None else self.evaluation.on(_unlabelled(self.data, X))
        outputs = evaluation.outputs(self._genes_of(population))
        outputs = outputs[:, 0] if outputs.shape[1] == 1 else outputs
        return outputs[0] if isinstance(population, Individual) else outputs

    def case_errors(self, population: Any) -> np.ndarray:
        """Errors shaped (individuals, rows): 1 for a wrong label and 0 for a right one, or squared errors."""
        errors = self.evaluation.case_errors(self._genes_of(population))
        return errors[0] if isinstance(population, Individual) else errors

    def on(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """This toolbox with `evaluate`, `outputs` and `case_errors` on other rows, such as held-out ones.

        The columns are read and scaled as in training, and so are a regression's outputs. `compile` and
        `refine` still use the training rows.
        """
        self._check_evaluate("toolbox.on")
        other = copy.copy(self)
        other.__dict__.pop("case_errors", None)  # a registered one would go on reading the old rows
        other.data = _labelled(self.data, X, y, sample_weight)
        other.space = copy.copy(self.space)  # so that `evolve` does not trust a fitness from other rows
        other.define_evaluation(self.evaluation.on(other.data))
        other.evaluation.held_out_from = self.evaluation.training
        selection, keywords = unwrap(self.select)
        if isinstance(selection, RowLexicase):
            other.register("select", RowLexicase(other), **keywords)
        return other

    @contextmanager
    def on_batch(self, rows: np.ndarray) -> Iterator[None]:
        """A block in which `evaluate` and `case_errors` see only the rows with these numbers."""
        self._check_evaluate("batch_size")
        whole = self.evaluation, self.evaluate  # type: ignore[has-type]
        try:
            self.define_evaluation(self.evaluation.take(rows))
            yield
        finally:
            self.evaluation, self.evaluate = whole

    def _check_evaluate(self, needed_by: str) -> None:
        if unwrap(self.evaluate)[0] is not self.evaluation:
            raise ValueError(
                f"{needed_by} cannot move a replaced or decorated `evaluate` to other rows; give your "
                "function of (outputs, y) to make_toolbox as `fitness`"
            )

    def _genes_of(self, population: Any) -> np.ndarray:
        if isinstance(population, Stack):
            return population.genes
        listed = [population] if isinstance(population, Individual) else list(population)
        if not listed:
            return np.empty((0, *self.space.shape))
        genes = self.stack_of(listed).genes
        self.evaluation.check(listed)
        return genes


def _unlabelled(training: TrainingData, X: Any) -> TrainingData:
    used = [place for place, column in enumerate(training.columns) if column.kind != "ignored"]
    read = read_cells(X, training.columns, used)
    if not len(read):
        raise ValueError("X has no rows")
    cells = np.full((len(read), len(training.columns)), np.nan, order="F")
    cells[:, used] = read
    targets = np.zeros(len(cells), training.targets.dtype)
    return replace(training, cells=cells, targets=targets, weights=np.ones(len(cells)), class_factors=None)


def _labelled(training: TrainingData, X: Any, y: Any, sample_weight: Any) -> TrainingData:
    rows = _unlabelled(training, X)
    n_rows = len(rows.cells)
    if training.classes is None:
        targets = checked_numbers(y, n_rows)
    else:
        labels = checked_labels(y, n_rows)
        targets = pd.Index(training.classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
        if targets.min() < 0:
            unknown = labels.tolist()[targets.argmin()]
            raise ValueError(f"y holds {unknown!r}, which is not among {training.classes.tolist()}")
    weights = checked_weights(sample_weight, n_rows)
    return replace(rows, targets=targets, weights=weights).take(np.flatnonzero(weights))
