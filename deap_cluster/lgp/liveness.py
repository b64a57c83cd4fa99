"""The fields of an instruction, and which instructions can reach the output."""

import numpy as np

from ..jit import doubles_at, exact, integers_at, kernel, start_of

PRIMITIVE, DESTINATION, OPERAND, VALUE, N_FIELDS = 0, 1, 2, 5, 6
THE_CONSTANT = -1


@exact
def find_live(program: np.ndarray, arities: np.ndarray, n_registers: int, lines: np.ndarray) -> int:
    """Put the live instructions in `lines`, which is int64, last first, and return their number."""
    needed, count, found, registers = 1, 0, integers_at(start_of(lines)), (1 << n_registers) - 1
    # Masks stand in for branches, which the processor would guess wrong at every other line.
    for line in range(len(program) - 1, -1, -1):
        instruction = doubles_at(start_of(program) + line * program.strides[0])
        primitive, register = np.uint64(int(instruction[PRIMITIVE])), int(instruction[DESTINATION]) & 63
        if_live = needed << (63 - register) >> 63
        if primitive >= np.uint64(len(arities)):
            if if_live:
                raise ValueError("a program uses a primitive that this toolbox does not have")
            continue
        arity = arities[primitive]
        read = _bit(instruction[OPERAND]) | _bit(instruction[OPERAND + arity - 1])
        if arity > 2:
            read |= _bit(instruction[OPERAND + 1])
        needed = needed & ~(1 << register) | read & registers & if_live
        found[count] = line
        count -= if_live
        if not needed:
            break
    return count


@exact
def _bit(operand: float) -> int:
    """A register's bit. The constant and the inputs get bits beyond the registers'."""
    return 1 << (int(operand if operand < 63.0 else 63.0) & 63)


@kernel
def mark_live(programs: np.ndarray, arities: np.ndarray, n_registers: int, live: np.ndarray) -> None:
    lines = np.empty(programs.shape[1], np.int64)
    for p in range(len(programs)):
        for line in range(programs.shape[1]):
            live[p, line] = False
        for found in range(find_live(programs[p], arities, n_registers, lines)):
            live[p, lines[found]] = True
