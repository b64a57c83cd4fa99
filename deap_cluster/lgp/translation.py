"""From a program's live instructions to machine code."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..jit import doubles_at, embedded, exact, integers_at, kernel, start_of
from ..model import loops
from ..model.machine import FALLBACK, LOOP, N_WORDS, NUMBERS, SLOT_BYTES, SOURCE, TARGET
from ..model.primitives import ARITHMETIC, Primitive
from ..model.table import DENSE, Table
from .liveness import DESTINATION, N_FIELDS, OPERAND, PRIMITIVE, THE_CONSTANT, VALUE

MOST_CODE = 4  # machine instructions for one of a program's: itself, and one to prepare each operand
SPARE_SLOTS = 5  # besides the registers': the constant, three coded operands, and the next result
_CONSTANT_SLOT = 0
_ARITY, _TAKES_OVER, _LOOPS, _N_COLUMNS = 0, 1, 2, 6  # the columns of an instruction set


@lru_cache(maxsize=64)
def instruction_set(primitives: Sequence[Primitive], precision: type, vector: bool) -> np.ndarray:
    """For each primitive: its arity, the loop that takes over, and four loops, or 0 where there is none.

    They are for no constant operand, a constant first, a constant last, and both. A last row starts with the
    loops that fill, copy and indicate.
    """
    rows = np.zeros((len(primitives) + 1, _N_COLUMNS), np.int64)
    for row, each in zip(rows, primitives, strict=False):
        row[_ARITY], row[_TAKES_OVER] = each.arity, loops.address_of_primitive(each, precision)
        row[_LOOPS] = loops.address_of_primitive(each, precision, vector)
        if each.name in ARITHMETIC:
            row[_LOOPS + 1 : -1] = [
                loops.address_with_constant(each, precision, first) for first in (True, False)
            ]
    rows[-1, :3] = [
        loops.address_of_loop(each, precision) for each in (loops.fill, loops.copy, loops.indicate)
    ]
    return rows


def layout_of(table: Table, n_registers: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the constant, each register and each input is at the start; and what makes each coded input.

    A coded input has no place of its own, and ~(2 * its number + 1) marks it. The second array holds its
    two levels, its code and the place of its line of codes, and is empty if no input is coded.
    """
    places, coded = np.empty(1 + n_registers + table.n_inputs, np.int64), np.empty((table.n_inputs, 4))
    _lay_out(table.line_of, table.code_of, table.levels, table.lines.strides[0], places, coded)
    return places, coded if (table.code_of != DENSE).any() else coded[:0]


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
def _emit(at: int, loop: int, target: int, a: int, b: int, c: int, number: float) -> int:
    words, numbers = integers_at(at), doubles_at(at)
    words[LOOP], words[TARGET] = loop, target
    words[SOURCE], words[SOURCE + 1], words[SOURCE + 2] = a, b, c
    numbers[NUMBERS] = number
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
    doubles_at(at)[NUMBERS + 1], doubles_at(at)[NUMBERS + 2] = recipe[1], recipe[2]
    return _emit(at, indicate, slot, line, line, line, recipe[0]), slot


@embedded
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
    `coded` is the address of the coded inputs, or 0.
    Each result goes to a slot that nothing refers to, as the machine requires.
    """
    fill, copy, indicate = operations[-1, 0], operations[-1, 1], operations[-1, 2]
    place = integers_at(start_of(places) + 8)
    for register in range(n_registers):
        place[register] = first_places[register + 1]
    at, spare, unused = code, (SPARE_SLOTS - 1) * SLOT_BYTES, SPARE_SLOTS * SLOT_BYTES
    for found in range(len(lines) - 1, -1, -1):
        instruction = doubles_at(start_of(program) + lines[np.uint64(found)] * N_FIELDS * 8)
        operation = integers_at(start_of(operations) + int(instruction[PRIMITIVE]) * _N_COLUMNS * 8)
        arity, register = operation[_ARITY], int(instruction[DESTINATION])
        first, second = int(instruction[OPERAND]), int(instruction[OPERAND + (arity > 1)])
        third = int(instruction[OPERAND + arity - 1])
        # As unsigned numbers, negative ones are too high as well.
        highest = max(np.uint64(first + 1), np.uint64(second + 1), np.uint64(third + 1))
        if highest >= np.uint64(len(places)) or np.uint64(register) >= np.uint64(n_registers):
            raise ValueError("a program uses a register or input that this toolbox does not have")
        a, b, c, number = place[first], place[second], place[third], instruction[VALUE]
        if coded and (_is_coded(a) or _is_coded(b) or _is_coded(c)):
            at, a = _decode(at, a, np.int64(1), indicate, coded)
            at, b = _decode(at, b, np.int64(2), indicate, coded) if arity > 1 else (at, a)
            at, c = _decode(at, c, np.int64(3), indicate, coded) if arity > 2 else (at, b)
        loop = operation[_LOOPS + (first == THE_CONSTANT) + 2 * (min(second, third) == THE_CONSTANT)]
        if not loop:
            at, loop = _emit(at, fill, np.int64(_CONSTANT_SLOT), a, a, a, number), operation[_LOOPS]
        integers_at(at)[FALLBACK] = operation[_TAKES_OVER]
        at = _emit(at, loop, spare, a, b, c, number)
        place[register], spare = spare, place[register]
        if_input = spare >> 63  # a mask, which spares the processor a guess
        spare, unused = spare & ~if_input | unused & if_input, unused + (SLOT_BYTES & if_input)
    if at == code:
        at, a = _decode(at, place[0], np.int64(1), indicate, coded)
        at = _emit(at, copy, spare, a, a, a, 0.0)
    return (at - code) // (N_WORDS * 8)
