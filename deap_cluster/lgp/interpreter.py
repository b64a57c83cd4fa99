"""Runs stacks of programs on a table, in the cheapest arithmetic that leaves the best of them right.

There are three. The model's is float64 with the C library's functions. The search's has polynomials in their
place (see `vector_math`). Screening is the same in float32. Evolution exploits whatever rounding it is shown,
so the leaders under each are run again under the one before.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np

from ..evolution.budget import Budget
from ..model.table import Table
from .execution import run_programs
from .leaders import check_leaders, corrected
from .measures import OUTPUTS, sweeps_of
from .program import ProgramSpace
from .translation import instruction_set, layout_of

# With fewer programs, or fewer programs times rows, checking the leaders costs what screening saves.
_LEAST_PROGRAMS, _LEAST_CELLS = 64, 2**17
_CHECKED_SHARE = 0.005  # of screened programs, at the least
_SECONDS_PER_LINE_AND_ROW = 5e-11  # rough, dead lines included; it only sizes the chunks of work


class Interpreter:
    """Scores programs of one space on one table. `executed` counts the live instructions of those run.

    `approximates` says whether any primitive has a polynomial, and `has_screened` whether float32 was used.
    """

    def __init__(self, space: ProgramSpace, table: Table, budget: Budget | None = None) -> None:
        self.space = space
        self.table = table
        self.budget = budget or Budget()
        self.executed = 0
        self.has_screened = False
        self._quick = _Arithmetic(space, table, vector=True)
        exact = instruction_set(space.primitives, self._quick.precision, False)
        self.approximates = exact.tobytes() != self._quick.operations.tobytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return Interpreter, (self.space, self.table, self.budget)  # addresses mean nothing elsewhere

    def on(self, table: Table) -> "Interpreter":
        """The same interpreter on other rows, such as `table.take(rows)`."""
        return Interpreter(self.space, table, self.budget)

    def scores(
        self,
        programs: np.ndarray,
        measure: int,
        first_class: int = 1,
        n_classes: int = 1,
        *,
        chosen: np.ndarray | None = None,
        screen: bool = False,
    ) -> np.ndarray:
        """The fitness of each program, or of the `chosen` ones. More is better.

        Program p is measured on class `first_class + p % n_classes` against the rest, or on numeric targets.
        The best for each class is within `leaders.TOLERANCE` of its model.
        With `screen`, most others are in float32.
        """
        chosen = np.arange(len(programs)) if chosen is None else chosen

        def under(arithmetic: _Arithmetic, places: np.ndarray | None = None) -> np.ndarray:
            some = chosen if places is None else chosen[places]
            out = np.empty((len(some), 1))
            self._run(arithmetic, programs, some, out, measure, first_class, n_classes, places is None)
            return out[:, 0]

        def as_the_model(places: np.ndarray) -> np.ndarray:
            return corrected(values[places], under(self._exact, places))

        enough = len(chosen) >= _LEAST_PROGRAMS and len(chosen) * self.table.n_rows >= _LEAST_CELLS
        if screen and enough and self._screening is not None:
            values, self.has_screened = under(self._screening), True
            least = int(_CHECKED_SHARE * len(values) / n_classes) + 1
            check_leaders(values.reshape(-1, n_classes), partial(under, self._quick), least)
        else:
            values = under(self._quick)
        if self.approximates and len(values):
            check_leaders(values.reshape(-1, n_classes), as_the_model)
        return values

    def outputs(self, programs: np.ndarray, exact: bool = False) -> np.ndarray:
        """Raw outputs in float64, shaped (programs, rows). With `exact` they have their models' very bits."""
        out = np.empty((len(programs), self.table.lines.shape[1]))
        arithmetic = self._exact if exact else self._quick
        return self._run(arithmetic, programs, np.arange(len(out)), out, OUTPUTS)[:, : self.table.n_rows]

    @cached_property
    def _exact(self) -> "_Arithmetic":
        return _Arithmetic(self.space, self.table, vector=False)

    @cached_property
    def _screening(self) -> "_Arithmetic | None":
        if not (self.table.fits_float32 and all(each.is_builtin for each in self.space.primitives)):
            return None
        return _Arithmetic(self.space, self.table.in_float32(), vector=True)

    def _run(
        self,
        arithmetic: "_Arithmetic",
        programs: np.ndarray,
        chosen: np.ndarray,
        out: np.ndarray,
        measure: int,
        first_class: int = 0,
        n_classes: int = 1,
        counted: bool = True,
    ) -> np.ndarray:
        programs = np.require(programs, np.float64, ["C", "A", "W"])
        settings = (
            *arithmetic.machine,
            measure,
            sweeps_of(measure, arithmetic.precision),
            first_class,
            n_classes,
        )
        counts: list[int] = []

        def task(start: int, stop: int) -> None:
            counts.append(run_programs(programs, chosen[start:stop], out[start:stop], *settings))

        self.budget.in_chunks(task, len(chosen), arithmetic.seconds_each)
        self.executed += sum(counts) if counted else 0
        return out


class _Arithmetic:
    """What the kernel needs to run a space's programs on a table, in the table's precision."""

    def __init__(self, space: ProgramSpace, table: Table, vector: bool) -> None:
        self.precision: Any = table.lines.dtype.type
        self.operations = instruction_set(space.primitives, self.precision, vector)  # type: ignore[arg-type]
        layout, lines = layout_of(table, space.n_registers), table.lines
        self.machine = (
            space.arities,
            space.n_registers,
            self.operations,
            *layout,
            lines.view(np.uint8),
            lines.itemsize,
        )
        self.seconds_each = (
            (table.n_rows + 500) * space.shape[1] * _SECONDS_PER_LINE_AND_ROW * lines.itemsize / 8
        )
        if not (vector and all(each.is_builtin for each in space.primitives)):  # it may call the C library
            self.seconds_each *= 8
