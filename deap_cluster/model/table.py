"""Training rows laid out for the kernels."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..data.training import TrainingData
from ..jit import aligned_zeros
from .runner import Runner
from .terms import Feature, Term

ROW_PADDING = 64  # whole vectors, so that kernels have no scalar remainder to finish
DENSE = -1
_CELLS_AT_ONCE = 2**20  # while a table is filled, so that it is never held twice
_LINES_AT_ONCE = 4
_FLOAT32_RANGE = 1e8  # the fourth power of a number within this, or its inverse, is still a float32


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
        self._allocate(len(values), targets, weights, dtype, coding)
        self._fill(0, values)

    def _allocate(
        self, n_lines: int, targets: np.ndarray, weights: np.ndarray, dtype: type, coding: Any
    ) -> None:
        self.n_rows = len(targets)
        self.lines = aligned_zeros(n_lines + 2, -(-self.n_rows // ROW_PADDING) * ROW_PADDING, dtype)
        self.lines[-2, : self.n_rows] = targets
        self.lines[-1, : self.n_rows] = weights
        coding = coding or (np.arange(n_lines), np.full(n_lines, DENSE), np.zeros((n_lines, 2)))
        self.line_of, self.code_of, self.levels = coding
        self.n_inputs = len(self.line_of)

    def _fill(self, first: int, values: np.ndarray) -> None:
        lines = self.lines[first : first + len(values)]
        lines[:, : self.n_rows] = values
        lines[:, self.n_rows :] = values[:, :1]

    @classmethod
    def of(
        cls,
        data: TrainingData,
        inputs: Sequence[Term],
        dtype: type = np.float64,
        *,
        dense_categories: float = 4,
        transform: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> "Table":
        """The `transform` of each input. A column of more than `dense_categories` stays one line of codes."""
        coded = {
            i: each
            for i, each in enumerate(inputs)
            if isinstance(each, Feature)
            and each.kind == "in"
            and len(each.categories) == 1
            and len(data.columns[each.column].categories) > dense_categories
        }
        dense = [i for i in range(len(inputs)) if i not in coded]
        columns = dict.fromkeys(each.column for each in coded.values())
        column_lines = {column: line for line, column in enumerate(columns, len(dense))}
        line_of, code_of = np.empty(len(inputs), np.int64), np.full(len(inputs), DENSE)
        levels = np.zeros((len(inputs), 2))
        line_of[dense] = np.arange(len(dense))
        if coded:
            places = list(coded)
            line_of[places] = [column_lines[each.column] for each in coded.values()]
            code_of[places] = [each.categories[0] for each in coded.values()]
            levels[places] = transform(
                np.array([(each.scaled(0), each.scaled(1)) for each in coded.values()])
            )
        table = cls.__new__(cls)
        table._allocate(
            len(dense) + len(columns), data.targets, data.weights, dtype, (line_of, code_of, levels)
        )
        at_once = max(_CELLS_AT_ONCE // table.n_rows, _LINES_AT_ONCE)
        for first in range(0, len(dense), at_once):
            terms = [inputs[i] for i in dense[first : first + at_once]]
            table._fill(first, transform(Runner(terms).values(data.cells)))
        for column, line in column_lines.items():
            table._fill(line, np.fmax(data.cells[None, :, column], -1))  # a missing cell matches no code
        return table

    def take(self, rows: np.ndarray, weights: np.ndarray | None = None) -> "Table":
        """A table of the given rows, with their own weights or with `weights`."""
        lines, coding = self.lines.take(rows, axis=1), (self.line_of, self.code_of, self.levels)
        weights = lines[-1] if weights is None else weights
        return Table(lines[:-2], lines[-2], weights, lines.dtype.type, coding)

    @cached_property
    def fits_float32(self) -> bool:
        """Whether no line is too large, too small or too narrow for float32."""
        low, high = (extreme(self.lines[:, : self.n_rows], axis=1) for extreme in (np.min, np.max))
        size, span = np.maximum(high, -low), high - low
        span[-1] = size[-1]  # weights need not differ
        narrow = (span > 0) & (span < np.maximum(size / _FLOAT32_RANGE**0.5, 1 / _FLOAT32_RANGE))
        return not narrow.any() and bool(size.max() <= _FLOAT32_RANGE)

    def in_float32(self) -> "Table":
        """A copy in float32."""
        rounded = Table.__new__(Table)
        vars(rounded).update(vars(self))
        rounded.lines = aligned_zeros(len(self.lines), self.lines.shape[1], np.float32)
        rounded.lines[...] = self.lines
        return rounded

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
