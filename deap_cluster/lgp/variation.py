"""Random programs, crossover and mutation. All of them keep the length."""

import numpy as np

from ..evolution.operators import Crossover, Mutation
from ..evolution.stack import Stack
from ..jit import embedded, exact, lean_kernel, prefetch, start_of
from ..randomness import Randomness, below, normal, uniform
from ..settings import check_count
from .liveness import DESTINATION, N_FIELDS, OPERAND, PRIMITIVE, THE_CONSTANT, VALUE, find_live
from .program import ProgramSpace, as_programs

_REGISTER_SHARE = 0.5
_CONSTANT_SHARE = 0.15
_LIVE_SHARE = 0.8  # of mutations; the rest may fall on dead code, which lets it drift


class ProgramMutation(Mutation):
    """`mutate(individual, edits=1)` gives each program a new instruction, field or nudge of a constant."""

    def __init__(self, space: ProgramSpace, randomness: Randomness) -> None:
        self.space = space
        self.randomness = randomness

    def on_stack(self, stack: Stack, rows: np.ndarray, edits: int = 1) -> None:
        space = self.space
        edits = edits if edits == 1 else check_count("edits", edits)
        _mutate(
            stack.genes,
            rows,
            space.arities,
            space.n_registers,
            len(space.inputs),
            edits,
            np.empty(stack.genes.shape[2], np.int64),
            self.randomness.stream(),
        )

    def randomise(self, genes: np.ndarray) -> None:
        space = self.space
        _randomise(
            as_programs(genes),
            len(space.arities),
            space.n_registers,
            len(space.inputs),
            self.randomness.stream(),
        )


class SegmentCrossover(Crossover):
    """Swaps the instructions between two random cut points, which are the same in both parents."""

    def __init__(self, randomness: Randomness) -> None:
        self.randomness = randomness

    def cross(
        self, first: np.ndarray, first_rows: np.ndarray, second: np.ndarray, second_rows: np.ndarray
    ) -> None:
        _swap_segments(first, first_rows, second, second_rows, self.randomness.stream())


@exact
def _random_operand(stream: np.ndarray, n_registers: int, n_inputs: int) -> int:
    draw = uniform(stream)
    if draw < _CONSTANT_SHARE:
        return THE_CONSTANT
    if draw < _CONSTANT_SHARE + _REGISTER_SHARE:
        return below(stream, n_registers)
    return n_registers + below(stream, n_inputs)


@exact
def _random_instruction(
    instruction: np.ndarray, stream: np.ndarray, n_primitives: int, n_registers: int, n_inputs: int
) -> None:
    instruction[PRIMITIVE] = below(stream, n_primitives)
    instruction[DESTINATION] = below(stream, n_registers)
    for place in range(OPERAND, VALUE):
        instruction[place] = _random_operand(stream, n_registers, n_inputs)
    instruction[VALUE] = 2.0 * (uniform(stream) - uniform(stream))  # the span of a standardised input


@lean_kernel
def _randomise(
    programs: np.ndarray, n_primitives: int, n_registers: int, n_inputs: int, stream: np.ndarray
) -> None:
    for p in range(len(programs)):
        for line in range(programs.shape[1]):
            _random_instruction(programs[p, line], stream, n_primitives, n_registers, n_inputs)
        programs[p, -1, DESTINATION] = 0


@embedded
def _edit(
    program: np.ndarray,
    arities: np.ndarray,
    n_registers: int,
    n_inputs: int,
    lines: np.ndarray,
    stream: np.ndarray,
) -> None:
    live = 0 if uniform(stream) > _LIVE_SHARE else find_live(program, arities, n_registers, lines)
    if live == 0:
        _random_instruction(program[below(stream, len(program))], stream, len(arities), n_registers, n_inputs)
        return
    line = lines[below(stream, live)]
    instruction = program[line]
    arity, draw = arities[int(instruction[PRIMITIVE])], uniform(stream)
    has_constant = False
    for place in range(arity):
        has_constant |= instruction[OPERAND + place] == THE_CONSTANT
    if has_constant and uniform(stream) < 0.5:
        instruction[VALUE] += normal(stream) * (0.5 if draw < 0.5 else 0.1)
    elif draw < 0.2:
        instruction[PRIMITIVE] = below(stream, len(arities))
    elif draw < 0.65:
        instruction[OPERAND + below(stream, arity)] = _random_operand(stream, n_registers, n_inputs)
    elif draw < 0.75:
        _random_instruction(instruction, stream, len(arities), n_registers, n_inputs)
    else:
        _extend(program, line, lines[:live], stream, len(arities), n_registers, n_inputs)


@exact
def _extend(
    program: np.ndarray,
    line: int,
    live: np.ndarray,
    stream: np.ndarray,
    n_primitives: int,
    n_registers: int,
    n_inputs: int,
) -> None:
    """Pass a line's result through one new instruction, in the room of a dead one (the first, if none is)."""
    room = len(program) - 1
    for each in live:
        room -= each == room
    room, register = max(room, 0), program[line, DESTINATION]
    target = line + 1 if room > line else line
    direction = 1 if room < target else -1
    for moved in range(room, target, direction):
        for field in range(N_FIELDS):
            program[moved, field] = program[moved + direction, field]
    _random_instruction(program[target], stream, n_primitives, n_registers, n_inputs)
    program[target, DESTINATION] = program[target, OPERAND] = register


@lean_kernel
def _mutate(
    genes: np.ndarray,
    rows: np.ndarray,
    arities: np.ndarray,
    n_registers: int,
    n_inputs: int,
    edits: int,
    lines: np.ndarray,
    stream: np.ndarray,
) -> None:
    for place, row in enumerate(rows):
        for k in range(genes.shape[1]):
            prefetch(start_of(genes[rows[min(place + 1, len(rows) - 1)], k]), genes.strides[1])
            for _ in range(edits):
                _edit(genes[row, k], arities, n_registers, n_inputs, lines, stream)


@lean_kernel
def _swap_segments(
    first: np.ndarray, first_rows: np.ndarray, second: np.ndarray, second_rows: np.ndarray, stream: np.ndarray
) -> None:
    for pair in range(len(first_rows)):
        for k in range(first.shape[1]):
            mother, father = first[first_rows[pair], k], second[second_rows[pair], k]
            one, other = below(stream, len(mother)), below(stream, len(mother))
            for line in range(min(one, other), max(one, other) + 1):
                for field in range(N_FIELDS):
                    mother[line, field], father[line, field] = father[line, field], mother[line, field]
