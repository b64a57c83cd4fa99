"""From a program's live instructions to machine code."""

import numpy as np

from ..jit import doubles_at, exact, integers_at, start_of
from ..model.machine import AFFINE, CONSTANT, FACTOR, N_WORDS, NUMBER, OPCODE, SLOT_BYTES, SOURCE, TARGET
from ..model.primitives import BUILTINS, protect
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
def translate(
    program: np.ndarray,
    lines: np.ndarray,
    opcodes: np.ndarray,
    arities: np.ndarray,
    first_places: np.ndarray,
    n_registers: int,
    places: np.ndarray,
    code: int,
) -> int:
    """Write machine code for `lines`, given last first, at the address `code`, and return its length.

    `places[operand + 1]` is where an operand is; the registers' places are reset from `first_places`.
    Each result goes to a slot that nothing refers to, as the machine requires.
    """
    place = integers_at(start_of(places) + 8)
    for register in range(n_registers):
        place[register] = first_places[register + 1]
    at, spare, unused = code, SLOT_BYTES, 2 * SLOT_BYTES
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
        a, b, c, factor = place[first], place[second], place[third], 1.0
        if lowest == THE_CONSTANT:
            if highest > lowest and opcode in (_ADD, _SUB, _MUL):
                if opcode == _MUL:
                    factor, number = number, -0.0  # adding -0.0 changes no bit
                elif opcode == _SUB:
                    factor, number = (-1.0, number) if first == THE_CONSTANT else (1.0, -number)
                opcode, a = AFFINE, place[highest]
            else:
                at = _emit(at, np.int64(CONSTANT), np.int64(_CONSTANT_SLOT), a, a, a, factor, number)
        at = _emit(at, opcode, spare, a, b, c, factor, number)
        place[register], spare = spare, place[register]
        if spare < 0:
            spare, unused = unused, unused + SLOT_BYTES
    if at == code:
        at = _emit(at, np.int64(AFFINE), spare, place[0], spare, spare, 1.0, -0.0)
    return (at - code) // (N_WORDS * 8)


def first_places(n_registers: int, n_inputs: int, line_bytes: int) -> np.ndarray:
    """Where the constant, each register and each input is before a program's first instruction."""
    inputs = ~(np.arange(n_inputs, dtype=np.int64) * line_bytes)
    return np.r_[_CONSTANT_SLOT, np.resize(inputs, n_registers), inputs]
