"""From a program's live instructions to machine code."""

import numpy as np

from ..jit import doubles_at, exact, integers_at, start_of
from ..model.machine import (
    AFFINE,
    CODE,
    CONSTANT,
    FACTOR,
    INDICATOR,
    N_WORDS,
    NUMBER,
    OPCODE,
    SLOT_BYTES,
    SOURCE,
    TARGET,
    protect,
)
from ..model.primitives import BUILTINS
from ..model.table import DENSE, Table
from .program import DESTINATION, N_FIELDS, OPERAND, PRIMITIVE, THE_CONSTANT, VALUE

_ADD, _SUB, _MUL = (BUILTINS[name].opcode for name in ("add", "sub", "mul"))
_CONSTANT_SLOT = 0


@exact
def _emit(at: int, opcode: int, target: int, a: int, b: int, c: int, factor: float, number: float) -> int:
    words, numbers = integers_at(at), doubles_at(at)
    words[OPCODE], words[TARGET] = opcode, target
    words[SOURCE], words[SOURCE + 1], words[SOURCE + 2] = a, b, c
    numbers[FACTOR], numbers[NUMBER] = factor, number
    return at + N_WORDS * 8


@exact
def _read(at: int, place: int, slot: int, inputs: np.ndarray) -> tuple[int, int]:
    """Where an operand can be read. A coded category is first made into numbers in `slot`."""
    if place >= 0:
        return at, place
    line, code = int(inputs[~place, 0]), inputs[~place, 1]
    if code == DENSE:
        return at, line
    doubles_at(at)[CODE] = code
    return _emit(at, np.int64(INDICATOR), slot, line, line, line, inputs[~place, 3], inputs[~place, 2]), slot


@exact
def translate(
    program: np.ndarray,
    lines: np.ndarray,
    opcodes: np.ndarray,
    arities: np.ndarray,
    inputs: np.ndarray,
    n_registers: int,
    places: np.ndarray,
    code: int,
) -> int:
    """Write machine code for `lines`, given last first, at the address `code`, and return its length.

    Each result goes to a slot that nothing refers to, as the machine requires.
    """
    place = integers_at(start_of(places) + 8)
    for register in range(n_registers):
        place[register] = ~(register % len(inputs))
    at, spare, unused = code, 4 * SLOT_BYTES, 5 * SLOT_BYTES
    for found in range(len(lines) - 1, -1, -1):
        instruction = doubles_at(start_of(program) + lines[found] * N_FIELDS * 8)
        primitive, register = np.uint64(instruction[PRIMITIVE]), int(instruction[DESTINATION])
        opcode, arity, number = opcodes[primitive], arities[primitive], protect(instruction[VALUE])
        first = int(instruction[OPERAND])
        second = int(instruction[OPERAND + min(arity - 1, 1)])
        third = int(instruction[OPERAND + arity - 1])
        lowest, highest = min(first, second, third), max(first, second, third)
        if lowest < THE_CONSTANT or highest >= len(places) - 1 or not 0 <= register < n_registers:
            raise ValueError("a program uses a register or input that this toolbox does not have")
        at, a = _read(at, place[first], np.int64(SLOT_BYTES), inputs)
        at, b = _read(at, place[second], np.int64(2 * SLOT_BYTES), inputs) if arity > 1 else (at, a)
        at, c = _read(at, place[third], np.int64(3 * SLOT_BYTES), inputs) if arity > 2 else (at, b)
        factor = 1.0
        if lowest == THE_CONSTANT:
            if highest > lowest and opcode in (_ADD, _SUB, _MUL):
                if opcode == _MUL:
                    factor, number = number, -0.0  # adding -0.0 changes no bit
                elif opcode == _SUB:
                    factor, number = (-1.0, number) if first == THE_CONSTANT else (1.0, -number)
                opcode, a = AFFINE, b if first == THE_CONSTANT else a
            else:
                at = _emit(at, np.int64(CONSTANT), np.int64(_CONSTANT_SLOT), a, a, a, factor, number)
        at = _emit(at, opcode, spare, a, b, c, factor, number)
        place[register], spare = spare, place[register]
        if spare < 0:
            spare, unused = unused, unused + SLOT_BYTES
    if at == code:
        at, a = _read(at, place[0], np.int64(SLOT_BYTES), inputs)
        at = _emit(at, np.int64(AFFINE), spare, a, spare, spare, 1.0, -0.0)
    return (at - code) // (N_WORDS * 8)


def first_places(n_registers: int, n_inputs: int) -> np.ndarray:
    """Where the constant, each register and each input is before a program's first instruction."""
    return np.concatenate([np.full(1 + n_registers, _CONSTANT_SLOT), ~np.arange(n_inputs)])


def inputs_of(table: Table) -> np.ndarray:
    """For each input: the place of its line, its code and its two levels."""
    return np.column_stack([~(table.line_of * table.lines.strides[0]), table.code_of, table.levels])
