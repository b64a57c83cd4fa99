"""The kernel that runs programs on a table: drop dead instructions, then execute and measure tile by tile."""

import numpy as np

from ..jit import aligned_start_of, call_routine, exact, kernel, prefetch, start_of
from ..model.machine import N_WORDS, SLOT_BYTES, execute
from .liveness import find_live
from .measures import N_SUMS, OUTPUTS, fitness_of
from .translation import MOST_CODE, SPARE_SLOTS, translate

_TILE_BYTES = 4 * SLOT_BYTES  # of each line; these inputs stay in the second-level cache while a group runs
_GROUP = 16


@kernel
def run_programs(
    programs: np.ndarray,
    chosen: np.ndarray,
    out: np.ndarray,
    arities: np.ndarray,
    n_registers: int,
    operations: np.ndarray,
    first_places: np.ndarray,
    coded: np.ndarray,
    table: np.ndarray,
    number_bytes: int,
    measure: int,
    sweeps: np.ndarray,
    first_class: int,
    n_classes: int,
) -> int:
    """Put the fitness or outputs of program `chosen[i]` in `out[i]`, and return the live instructions run.

    `table` is a table's lines as bytes, so that one compiled copy serves both precisions.
    """
    group = max(min(_GROUP, len(chosen)), 1)
    code = np.empty((group, MOST_CODE * programs.shape[1], N_WORDS), np.int64)
    lengths, positives, places = np.empty(group, np.int64), np.empty(group, np.int64), first_places.copy()
    lines, sums = np.empty(programs.shape[1], np.int64), np.empty((group, N_SUMS))
    memory = np.empty((_TILE_BYTES + (n_registers + SPARE_SLOTS + 1) * SLOT_BYTES) // 8)
    executed = 0
    # Work on single programs is left to callees, whose slices count no references.
    for first in range(0, len(chosen), group):
        members = min(group, len(chosen) - first)
        executed += _translate_group(
            programs,
            chosen[first:],
            arities,
            n_registers,
            operations,
            first_places,
            coded,
            places,
            lines,
            code,
            lengths[:members],
        )
        for m in range(members):
            positives[m] = first_class + chosen[first + m] % n_classes
        results = out[first : first + members]
        _run_group(code, lengths, table, number_bytes, measure, sweeps, positives, memory, sums, results)
    return executed


@exact
def _translate_group(
    programs: np.ndarray,
    chosen: np.ndarray,
    arities: np.ndarray,
    n_registers: int,
    operations: np.ndarray,
    first_places: np.ndarray,
    coded: np.ndarray,
    places: np.ndarray,
    lines: np.ndarray,
    code: np.ndarray,
    lengths: np.ndarray,
) -> int:
    """Fill `code` and `lengths` for the first of the chosen programs, and count their live instructions."""
    total, recipes = 0, start_of(coded) if len(coded) else 0
    for m in range(len(lengths)):
        program = programs[chosen[m]]
        prefetch(start_of(programs[chosen[min(m + 1, len(chosen) - 1)]]), programs.strides[0])
        live = find_live(program, arities, n_registers, lines)
        lengths[m] = translate(
            program, lines[:live], operations, first_places, recipes, n_registers, places, start_of(code[m])
        )
        total += live
    return total


@exact
def _run_group(
    code: np.ndarray,
    lengths: np.ndarray,
    table: np.ndarray,
    number_bytes: int,
    measure: int,
    sweeps: np.ndarray,
    positives: np.ndarray,
    memory: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    line_bytes, buffer = table.shape[1], aligned_start_of(memory)
    scratch, to_rows = buffer + _TILE_BYTES, 3 if number_bytes == 8 else 2
    for m in range(len(out)):
        for field in range(N_SUMS):
            sums[m, field] = 0.0
    for sweep in sweeps:
        for tile in range(0, line_bytes, _TILE_BYTES):
            size, inputs = min(_TILE_BYTES, line_bytes - tile), start_of(table) + tile
            targets = inputs + (len(table) - 2) * line_bytes
            for m in range(len(out)):
                result = start_of(out[m]) + tile if measure == OUTPUTS else buffer
                for offset in range(0, size, SLOT_BYTES):
                    rows = min(SLOT_BYTES, size - offset) >> to_rows
                    execute(start_of(code[m]), lengths[m], scratch, inputs + offset, result + offset, rows)
                if measure != OUTPUTS:
                    totals, rows = start_of(sums[m]), size >> to_rows
                    call_routine(sweep, result, targets, targets + line_bytes, totals, rows, positives[m])
    for m in range(len(out) if measure != OUTPUTS else 0):
        out[m, 0] = fitness_of(measure, start_of(sums[m]), number_bytes == 4)
