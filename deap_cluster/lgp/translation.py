"""From a program's live instructions to machine code."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..jit import doubles_at, exact, integers_at, kernel, start_of
from ..model import loops
from ..model.machine import FALLBACK, LOOP, N_WORDS, NUMBERS, SLOT_BYTES, SOURCE, TARGET
from ..model.primitives import BUILTINS, Primitive, protect
from ..model.table import DENSE, Table
from .program import DESTINATION, N_FIELDS, OPERAND, PRIMITIVE, THE_CONSTANT, VALUE

MOST_CODE = 4  # machine instructions for one of a program's: itself, and one to prepare each operand
SPARE_SLOTS = 5  # besides the registers': the constant, three coded operands, and the next result
_CONSTANT_SLOT = 0
_ADD, _SUB, _MUL = 1, 2, 3
_AFFINE_FORMS = {BUILTINS["add"]: _ADD, BUILTINS["sub"]: _SUB, BUILTINS["mul"]: _MUL}
_protect = exact(protect)


@lru_cache(maxsize=64)
def instruction_set(primitives: Sequence[Primitive], precision: type, vector: bool) -> np.ndarray:
    """For each primitive: its loop, the loop that takes over, its arity, and its form with a constant.

    A last row holds the loops that fill, scale and indicate.
    """
    rows = [
        (
            loops.address_of_primitive(each, precision, vector),
            loops.address_of_primitive(each, precision),
            each.arity,
            _AFFINE_FORMS.get(each, 0),
        )
        for each in primitives
    ]
    others = (loops.address_of_loop(each, precision) for each in (loops.fill, loops.affine, loops.indicate))
    return np.array([*rows, (*others, 0)], np.int64)


def layout_of(table: Table, n_registers: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the constant, each register and each input is at the start; and what makes each coded input.

    A coded input has no place of its own, and ~(2 * its number + 1) marks it. The second array holds its
    two levels, its code and the place of its line of codes.
    """
    places, coded = np.empty(1 + n_registers + table.n_inputs, np.int64), np.empty((table.n_inputs, 4))
    _lay_out(table.line_of, table.code_of, table.levels, table.lines.strides[0], places, coded)
    return places, coded


@kernel
def _lay_out(
    line_of: np.ndarray,
    code_of: np.ndarray,
    levels: np.ndarray,
    line_bytes: int,
    places: np.ndarray,
    coded: np.ndarray,
) -> None:
    first = len(places) - len(line_of)
    for i in range(len(line_of)):
        line = ~(line_of[i] * line_bytes)
        places[first + i] = line if code_of[i] == DENSE else ~(2 * i + 1)
        coded[i, 0], coded[i, 1], coded[i, 2], coded[i, 3] = levels[i, 0], levels[i, 1], code_of[i], line
    places[0] = _CONSTANT_SLOT
    for register in range(first - 1):
        places[register + 1] = places[first + register % len(line_of)]


@exact
def _emit(at: int, loop: int, target: int, a: int, b: int, c: int, number: float, factor: float) -> int:
    words, numbers = integers_at(at), doubles_at(at)
    words[LOOP], words[TARGET] = loop, target
    words[SOURCE], words[SOURCE + 1], words[SOURCE + 2] = a, b, c
    numbers[NUMBERS], numbers[NUMBERS + 1] = number, factor
    return at + N_WORDS * 8


@exact
def _is_coded(place: int) -> bool:
    return (place < 0) & (place & 1 == 0)


@exact
def _decode(at: int, place: int, slot: int, indicate: int, coded: int) -> tuple[int, int]:
    """Where the code goes on, and where an operand is: a coded one is first made into numbers in `slot`."""
    if not _is_coded(place):
        return at, place
    recipe, slot = doubles_at(coded + (~place >> 1) * 4 * 8), slot * SLOT_BYTES
    line = int(recipe[3])
    doubles_at(at)[NUMBERS + 2] = recipe[2]
    return _emit(at, indicate, slot, line, line, line, recipe[0], recipe[1]), slot


@exact
def translate(
    program: np.ndarray,
    lines: np.ndarray,
    operations: np.ndarray,
    first_places: np.ndarray,
    coded: int,
    n_registers: int,
    places: np.ndarray,
    code: int,
) -> int:
    """Write machine code for `lines`, given last first, at the address `code`, and return its length.

    `places[operand + 1]` is where an operand is; the registers' places are reset from `first_places`.
    Each result goes to a slot that nothing refers to, as the machine requires.
    """
    fill, affine, indicate = operations[-1, 0], operations[-1, 1], operations[-1, 2]
    place = integers_at(start_of(places) + 8)
    for register in range(n_registers):
        place[register] = first_places[register + 1]
    at, spare, unused = code, (SPARE_SLOTS - 1) * SLOT_BYTES, SPARE_SLOTS * SLOT_BYTES
    for found in range(len(lines) - 1, -1, -1):
        instruction = doubles_at(start_of(program) + lines[np.uint64(found)] * N_FIELDS * 8)
        operation = integers_at(start_of(operations) + int(instruction[PRIMITIVE]) * 4 * 8)
        loop, arity, form, register = operation[0], operation[2], operation[3], int(instruction[DESTINATION])
        first, second = int(instruction[OPERAND]), int(instruction[OPERAND + (arity > 1)])
        third = int(instruction[OPERAND + arity - 1])
        lowest, highest = min(first, second, third), max(first, second, third)
        if (
            (lowest < THE_CONSTANT)
            | (highest >= len(places) - 1)
            | (np.uint64(register) >= np.uint64(n_registers))
        ):
            raise ValueError("a program uses a register or input that this toolbox does not have")
        a, b, c, number, factor = place[first], place[second], place[third], 0.0, 1.0
        if _is_coded(a) | _is_coded(b) | _is_coded(c):
            at, a = _decode(at, a, np.int64(1), indicate, coded)
            at, b = _decode(at, b, np.int64(2), indicate, coded) if arity > 1 else (at, a)
            at, c = _decode(at, c, np.int64(3), indicate, coded) if arity > 2 else (at, b)
        if lowest == THE_CONSTANT:
            number = _protect(instruction[VALUE])
            if form and highest > lowest:
                if form == _MUL:
                    factor, number = number, -0.0  # adding -0.0 changes no bit
                elif form == _SUB:
                    factor, number = (-1.0, number) if first == THE_CONSTANT else (1.0, -number)
                loop, a = affine, b if first == THE_CONSTANT else a
            else:
                at = _emit(at, fill, np.int64(_CONSTANT_SLOT), a, a, a, number, factor)
        integers_at(at)[FALLBACK] = operation[1]
        at = _emit(at, loop, spare, a, b, c, number, factor)
        place[register], spare = spare, place[register]
        spare, unused = (unused, unused + SLOT_BYTES) if spare < 0 else (spare, unused)
    if at == code:
        at, a = _decode(at, place[0], np.int64(1), indicate, coded)
        at = _emit(at, affine, spare, a, a, a, -0.0, 1.0)
    return (at - code) // (N_WORDS * 8)
