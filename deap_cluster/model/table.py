"""Training rows laid out for the kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..data.training import TrainingData
from ..jit import aligned_zeros
from .runner import Runner
from .terms import Feature, Term

ROW_PADDING = 64  # whole vectors, so that kernels have no scalar remainder to finish
DENSE = -1


class Table:
    """`lines` holds the inputs, then the targets, then the weights: aligned, and padded with weight 0.

    Input i is line `line_of[i]` itself where `code_of[i]` is DENSE. Otherwise it is an indicator without a
    line of its own: that line holds a column's category codes, and the input is `levels[i, 1]` where the code
    is `code_of[i]` and `levels[i, 0]` elsewhere.
    """

    def __init__(
        self,
        values: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        dtype: type,
        coding: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None,
    ) -> None:
        n_lines, self.n_rows = values.shape
        self.lines = aligned_zeros(n_lines + 2, -(-self.n_rows // ROW_PADDING) * ROW_PADDING, dtype)
        self.lines[:-2, : self.n_rows] = values
        self.lines[:-2, self.n_rows :] = values[:, :1]
        self.lines[-2, : self.n_rows] = targets
        self.lines[-1, : self.n_rows] = weights
        all_dense = np.arange(n_lines), np.full(n_lines, DENSE), np.zeros((n_lines, 2))
        self.line_of, self.code_of, self.levels = coding or all_dense
        self.n_inputs = len(self.line_of)

    @classmethod
    def of(
        cls,
        data: TrainingData,
        inputs: Sequence[Term],
        dtype: type = np.float64,
        *,
        dense_categories: float = np.inf,
        transform: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> "Table":
        """The `transform` of each input. A column of more than `dense_categories` stays one line of codes."""
        coded = {
            i: each
            for i, each in enumerate(inputs)
            if isinstance(each, Feature)
            and len(each.categories) == 1
            and len(data.columns[each.column].categories) > dense_categories
        }
        dense = [i for i in range(len(inputs)) if i not in coded]
        columns = dict.fromkeys(each.column for each in coded.values())
        column_lines = {column: line for line, column in enumerate(columns, len(dense))}
        line_of, code_of = np.empty(len(inputs), np.int64), np.full(len(inputs), DENSE)
        levels = np.zeros((len(inputs), 2))
        line_of[dense] = np.arange(len(dense))
        values = transform(Runner([inputs[i] for i in dense]).values(data.cells))
        if coded:
            places = list(coded)
            line_of[places] = [column_lines[each.column] for each in coded.values()]
            code_of[places] = [each.categories[0] for each in coded.values()]
            levels[places] = transform(
                np.array([(each.scaled(0), each.scaled(1)) for each in coded.values()])
            )
            values = np.vstack([values, np.nan_to_num(data.cells[:, list(columns)].T, copy=False, nan=-1)])
        return cls(values, data.targets, data.weights, dtype, (line_of, code_of, levels))

    def input_values(self, inputs: np.ndarray) -> np.ndarray:
        """The values of the inputs with these numbers, shaped (inputs, rows)."""
        values = self.lines[self.line_of[inputs], : self.n_rows]
        for row, each in enumerate(inputs):
            if self.code_of[each] != DENSE:
                values[row] = self.levels[each].take(values[row] == self.code_of[each])
        return values

    def __deepcopy__(self, memo: Any) -> "Table":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Rebuilt, because unpickled arrays lose their alignment and may be read-only.
        rows = self.lines[:, : self.n_rows]
        return _unpickle, (rows, (self.line_of, self.code_of, self.levels))


def _unpickle(rows: np.ndarray, coding: Any) -> Table:
    return Table(rows[:-2], rows[-2], rows[-1], rows.dtype.type, tuple(map(np.array, coding)))  # type: ignore[arg-type]
