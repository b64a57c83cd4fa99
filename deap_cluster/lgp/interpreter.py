"""Runs stacks of programs on a table: drop dead instructions, then execute and measure tile by tile."""

from typing import Any

import numpy as np

from ..evolution.budget import in_chunks
from ..jit import aligned_start_of, exact, kernel, start_of
from ..model.machine import BLOCK, N_WORDS, execute
from ..model.table import Table
from . import measures
from .measures import (
    CLUSTER,
    ERROR,
    GAUSSIAN,
    HITS,
    MEAN,
    N_SUMS,
    OUTPUTS,
    SCALED_ERROR,
    SQUARE,
    SQUARES,
    TOTAL,
    WEIGHT,
)
from .program import ProgramSpace, find_live
from .translation import first_places, inputs_of, translate

_TILE = 4 * BLOCK  # rows whose inputs stay in the second-level cache while a group of programs runs
_GROUP = 16
_SECONDS_PER_LINE_AND_ROW = 5e-11  # rough, dead lines included; it only sizes the chunks of work
_membership_width = exact(measures.membership_width)


class Interpreter:
    """`executed` counts the live instructions that have been run, each on every row."""

    def __init__(self, space: ProgramSpace, table: Table, budget: Any = None) -> None:
        self.budget = budget
        self.space = space
        self.table = table
        self.executed = 0
        self._opcodes = np.array([primitive.opcode for primitive in space.primitives], np.int64)
        self._places = first_places(space.n_registers, table.n_inputs)
        self._inputs = inputs_of(table)
        slow = any(
            not each.is_builtin or each.name in ("exp", "log", "tanh", "pow") for each in space.primitives
        )
        self._seconds_each = (
            (table.n_rows + 500) * space.shape[1] * _SECONDS_PER_LINE_AND_ROW * (8 if slow else 1)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Interpreter, (
            self.space,
            self.table,
            self.budget,
        )  # opcodes of users' primitives are addresses

    def on(self, table: Table) -> "Interpreter":
        """The same interpreter on other rows, such as `table.take(rows)`."""
        return Interpreter(self.space, table, self.budget)

    def scores(
        self, programs: np.ndarray, measure: int, first_class: int = 1, n_classes: int = 1
    ) -> np.ndarray:
        """Each program's fitness, where more is better.

        Program p is measured on class `first_class + p % n_classes` against the rest, or on numeric targets.
        """
        return self._run(programs, measure, first_class, n_classes, np.empty((len(programs), 1)))[:, 0]

    def outputs(self, programs: np.ndarray) -> np.ndarray:
        """Raw outputs shaped (programs, rows)."""
        out = np.empty((len(programs), self.table.lines.shape[1]))
        return self._run(programs, OUTPUTS, 0, 1, out)[:, : self.table.n_rows]

    def _run(
        self, programs: np.ndarray, measure: int, first: int, n_classes: int, out: np.ndarray
    ) -> np.ndarray:
        programs = np.require(programs, np.float64, ["C", "A", "W"])
        machine = (
            self._opcodes,
            self.space.arities,
            self._places,
            self._inputs,
            self.space.n_registers,
            self.table.lines,
        )
        counts: list[int] = []

        def task(start: int, stop: int) -> None:
            counts.append(_run(programs, start, stop, *machine, measure, first, n_classes, out))

        in_chunks(task, len(programs), self._seconds_each)
        self.executed += sum(counts)
        return out


@kernel
def _run(
    programs: np.ndarray,
    start: int,
    stop: int,
    opcodes: np.ndarray,
    arities: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    n_registers: int,
    table: np.ndarray,
    measure: int,
    first_class: int,
    n_classes: int,
    out: np.ndarray,
) -> int:
    n_lines, n_rows, line_bytes = len(table) - 2, table.shape[1], table.strides[0]
    group, longest = min(_GROUP, stop - start), 4 * programs.shape[1]
    code = np.empty((group, longest, N_WORDS), np.int64)
    lengths, places = np.empty(group, np.int64), starts.copy()
    lines, sums = np.empty(programs.shape[1], np.int64), np.empty((group, N_SUMS))
    memory = np.empty(_TILE + (n_registers + 6) * BLOCK)
    buffer = aligned_start_of(memory)
    scratch = buffer + _TILE * 8
    executed = 0
    for first in range(start, stop, group):
        members = min(group, stop - first)
        for m in range(members):
            live = find_live(programs[first + m], arities, n_registers, lines)
            lengths[m] = translate(
                programs[first + m],
                lines[:live],
                opcodes,
                arities,
                sources,
                n_registers,
                places,
                start_of(code[m]),
            )
            executed += live
            for field in range(N_SUMS):
                sums[m, field] = 0.0
        # Membership needs the class's mean and spread first, so it takes a second sweep.
        for sweep in range(2 if measure == GAUSSIAN else 1):
            for tile in range(0, n_rows, _TILE):
                rows, inputs = min(_TILE, n_rows - tile), start_of(table) + tile * 8
                for m in range(members):
                    result = start_of(out[first + m]) + tile * 8 if measure == OUTPUTS else buffer
                    for row in range(0, rows, BLOCK):
                        offset, count = row * 8, min(BLOCK, rows - row)
                        execute(
                            start_of(code[m]), lengths[m], scratch, inputs + offset, result + offset, count
                        )
                    positive, labels = (
                        float(first_class + (first + m) % n_classes),
                        inputs + n_lines * line_bytes,
                    )
                    _measure(measure, sweep, result, labels, labels + line_bytes, rows, positive, sums[m])
        for m in range(members if measure != OUTPUTS else 0):
            if measure == SCALED_ERROR:
                sums[m, TOTAL] = -measures.error_of_line(sums[m])
            out[first + m, 0] = measures.separation(sums[m]) if measure == CLUSTER else sums[m, TOTAL]
    memory[0] = 0.0  # keeps the buffer alive while its address is in use
    return executed


@exact
def _measure(
    measure: int,
    sweep: int,
    outputs: int,
    labels: int,
    weights: int,
    rows: int,
    positive: float,
    sums: np.ndarray,
) -> None:
    if measure == HITS:
        sums[TOTAL] += measures.add_hits(outputs, labels, weights, rows, positive)
    elif measure == SQUARE:
        sums[TOTAL] -= measures.add_squared_error(outputs, labels, weights, rows, positive)
    elif measure == ERROR:
        sums[TOTAL] -= measures.add_error(outputs, labels, weights, rows)
    elif measure == SCALED_ERROR:
        measures.add_line(outputs, labels, weights, rows, sums)
    elif sweep == 1:
        mean = sums[MEAN + 1]
        width = _membership_width(mean, sums[SQUARES + 1] / sums[WEIGHT + 1])
        sums[TOTAL] -= measures.add_membership_error(outputs, labels, weights, rows, positive, mean, width)
    elif measure != OUTPUTS:
        measures.add_moments(outputs, labels, weights, rows, positive, sums)
