"""The fields of an instruction, and which instructions can reach the output."""

import numpy as np

from ..jit import doubles_at, exact, integers_at, kernel, start_of

PRIMITIVE, DESTINATION, OPERAND, VALUE, N_FIELDS = 0, 1, 2, 5, 6
THE_CONSTANT = -1


@exact
def _bit(operand: float, n_registers: int) -> int:
    number = np.uint64(int(operand))
    return int(number < np.uint64(n_registers)) << (int(operand) & 63)


@exact
def find_live(program: np.ndarray, arities: np.ndarray, n_registers: int, lines: np.ndarray) -> int:
    """Put the live instructions in `lines`, which is int64, last first, and return their number."""
    needed, count, found = 1, 0, integers_at(start_of(lines))
    for line in range(len(program) - 1, -1, -1):
        instruction = doubles_at(start_of(program) + line * program.strides[0])
        written = 1 << (int(instruction[DESTINATION]) & 63)
        if needed & written:
            primitive = np.uint64(int(instruction[PRIMITIVE]))
            if primitive >= np.uint64(len(arities)):
                raise ValueError("a program uses a primitive that this toolbox does not have")
            arity = arities[primitive]
            read = _bit(instruction[OPERAND], n_registers)
            if arity > 1:
                read |= _bit(instruction[OPERAND + 1], n_registers)
            if arity > 2:
                read |= _bit(instruction[OPERAND + 2], n_registers)
            needed = needed ^ written | read
            found[count] = line
            count += 1
    return count


@kernel
def mark_live(programs: np.ndarray, arities: np.ndarray, n_registers: int, live: np.ndarray) -> None:
    lines = np.empty(programs.shape[1], np.int64)
    for p in range(len(programs)):
        for line in range(programs.shape[1]):
            live[p, line] = False
        for found in range(find_live(programs[p], arities, n_registers, lines)):
            live[p, lines[found]] = True
