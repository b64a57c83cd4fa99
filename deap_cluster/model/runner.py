"""Runs terms on a matrix of raw cells. Small jobs run as plain Python, which spares them loading numba."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .encoding import KINDS, encode
from .primitives import LIMIT
from .terms import Feature, Term, features_of, steps_of

if TYPE_CHECKING:
    from .compiled_runner import CompiledRunner

# Work is counted in operations on one row. Past this much, loading the kernel would have been quicker.
_WORTH_COMPILING = 3_000_000
_LEAST_WORK = 100_000  # of a call, so that a process which serves single rows soon gets the kernel too


class Runner:
    """Computes terms. Plain Python and the kernel apply the same functions, and give the same bits.

    A cell matrix is float64 with NaN for a missing cell and a category's number for a text cell.
    `columns` lists the table columns that it holds, if not all of them.
    """

    _plain_work = 0  # of the whole process

    def __init__(self, terms: Sequence[Term], columns: Sequence[int] | None = None) -> None:
        self._terms = list(terms)
        self._position = {column: place for place, column in enumerate(columns or ())}

    def values(self, cells: np.ndarray) -> np.ndarray:
        """Each term's value on each row, shaped (terms, rows)."""
        return self._compiled.values(cells) if self._needs_kernel(len(cells)) else self.plain_values(cells)

    def scores(self, cells: np.ndarray, head: np.ndarray) -> np.ndarray:
        """Bias plus weighted terms, added in order, shaped (scores, rows). A row of `head` is bias first."""
        if self._needs_kernel(len(cells)):
            return self._compiled.scores(cells, head)
        return self.plain_scores(cells, head)

    def plain_values(self, cells: np.ndarray) -> np.ndarray:
        """`values` without the kernel, for terms of built-in primitives."""
        known: dict[Term, list[float]] = {}

        def read(term: Term) -> list[float]:
            return [term] * len(cells) if isinstance(term, float) else known[term]

        for feature in features_of(self._terms):
            known[feature] = _encoded(feature, cells[:, self._position.get(feature.column, feature.column)])
        for each in steps_of(self._terms):
            results = list(map(each.primitive.function, *map(read, each.operands)))
            known[each] = np.clip(results, -LIMIT, LIMIT).tolist()
        return np.array([read(term) for term in self._terms]).reshape(len(self._terms), len(cells))

    def plain_scores(self, cells: np.ndarray, head: np.ndarray) -> np.ndarray:
        """`scores` without the kernel, for terms of built-in primitives."""
        scores = head[:, :1].repeat(len(cells), axis=1)
        with np.errstate(all="ignore"):
            for weights, values in zip(head.T[1:], self.plain_values(cells), strict=True):
                scores[weights != 0] += weights[weights != 0, None] * values
        return scores

    def _needs_kernel(self, n_rows: int) -> bool:
        if "numba" in sys.modules:
            return True
        steps = steps_of(self._terms)
        Runner._plain_work += max(n_rows * (len(steps) + 5 * len(features_of(self._terms))), _LEAST_WORK)
        return Runner._plain_work > _WORTH_COMPILING or not all(each.primitive.is_builtin for each in steps)

    @cached_property
    def _compiled(self) -> "CompiledRunner":
        from .compiled_runner import CompiledRunner

        return CompiledRunner(self._terms, self._position)


def _encoded(feature: Feature, cells: np.ndarray) -> list[float]:
    kind, members = KINDS[feature.kind], set(feature.categories)
    numbers = feature.fill, feature.offset, feature.scale, feature.low, feature.high
    return [encode(cell, kind, cell in members, *numbers) for cell in cells.astype(np.float64).tolist()]
