"""Variation that edits a program as an expression, so that every change reaches the output."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..jit import exact, kernel
from ..randomness import below, normal, uniform
from .graph import SPACING, compiled_reference, copying_instruction, node_of, pack, unpack
from .liveness import N_FIELDS, OPERAND, PRIMITIVE, THE_CONSTANT, VALUE
from .program import MAX_REGISTERS, ProgramSpace


class Chances(NamedTuple):
    """How edits are drawn. The first three are running totals for the edits, and the next four for operands.

    An edit passes an operand through a new instruction, replaces it, skips an instruction, or changes a
    primitive. A new operand is an input, a constant, a new instruction on those, a piece of the donor, or
    else an earlier result. With the chance `again`, another edit follows. With the chance `adjust`, a new
    function of one operand gets that operand times or plus a constant, as in `sin(2 * x)`.
    """

    wrap: float = 0.6
    replace: float = 0.78
    skip: float = 0.9
    input: float = 0.48
    constant: float = 0.65
    instruction: float = 0.79
    donated: float = 0.95
    again: float = 0.45
    adjust: float = 0.4


class Menu(NamedTuple):
    """The primitives, by their positions, and the constants that new instructions draw from."""

    primitives: np.ndarray
    constants: np.ndarray


_WRAP, _REPLACE, _SKIP, _INPUT, _CONSTANT, _INSTRUCTION, _DONATED, _AGAIN, _ADJUST = range(
    len(Chances._fields)
)
_as_array = cache(partial(np.array, dtype=np.float64))


class Rewiring:
    """Edits programs of one space, which needs a primitive that `can_copy`."""

    def __init__(self, space: ProgramSpace) -> None:
        self.space = space
        self._copying = copying_instruction(space.primitives)
        names = [primitive.name for primitive in space.primitives]
        self._adjusting = np.array(
            [names.index(each) for each in ("mul", "mul", "add") if each in names], np.int64
        )
        self._machine = (space.arities, space.n_registers, len(space.inputs), self._copying)

    def inputs(self, numbers: np.ndarray) -> np.ndarray:
        """Programs whose outputs are the inputs with these numbers."""
        programs = np.tile(self._copying, (len(numbers), self.space.shape[1], 1))
        programs[..., OPERAND] = self.space.n_registers + numbers[:, None]
        return programs

    def edit(
        self,
        programs: np.ndarray,
        rows: np.ndarray,
        donors: np.ndarray,
        donor_rows: np.ndarray,
        menu: Menu,
        chances: Chances,
        seed: int,
        mutual: bool = False,
    ) -> None:
        """Edit these rows of `programs` in place, each with its donor. If `mutual`, edit the donors too."""
        _edit_all(
            programs,
            rows,
            donors,
            donor_rows,
            int(mutual),
            *self._machine,
            self._adjusting,
            *menu,
            _as_array(chances),
            seed,
        )

    def counts(self, programs: np.ndarray) -> np.ndarray:
        """Each program's numbers of operations, of references to inputs, and of constants."""
        counts = np.zeros((len(programs), 3))
        _count(programs, *self._machine, counts)
        return counts


@exact
def _copy(source: np.ndarray, target: np.ndarray, first_line: int) -> None:
    for line in range(first_line, len(source)):
        for field in range(N_FIELDS):
            target[line, field] = source[line, field]


@exact
def _new_operand(
    nodes: np.ndarray,
    node: int,
    donated: int,
    first: int,
    primitives: np.ndarray,
    n_registers: int,
    n_inputs: int,
    constants: np.ndarray,
    chances: np.ndarray,
    stream: np.ndarray,
) -> int:
    """An operand for `node`. The `donated` nodes lie before `first`, and node 0 is free."""
    draw = uniform(stream)
    if chances[_INPUT] <= draw < chances[_CONSTANT]:
        nodes[node, VALUE] = constants[below(stream, len(constants))]
        return THE_CONSTANT
    if chances[_CONSTANT] <= draw < chances[_INSTRUCTION]:
        nodes[0, PRIMITIVE] = primitives[below(stream, len(primitives))]
        nodes[0, VALUE] = constants[below(stream, len(constants))]
        for field in range(OPERAND, VALUE):
            is_constant = field > OPERAND and uniform(stream) < chances[_CONSTANT] - chances[_INPUT]
            nodes[0, field] = THE_CONSTANT if is_constant else n_registers + below(stream, n_inputs)
        return compiled_reference(np.int64(0))
    if chances[_INSTRUCTION] <= draw < chances[_DONATED] and donated:
        return compiled_reference(node_of(np.int64(0), min(below(stream, 2 * donated), donated - 1)))
    if draw >= chances[_DONATED] and node >= first + SPACING:
        return compiled_reference(node_of(first, below(stream, (node - first) // SPACING)))
    return n_registers + below(stream, n_inputs)


@exact
def _edit(
    nodes: np.ndarray,
    donated: int,
    first: int,
    count: int,
    arities: np.ndarray,
    n_registers: int,
    n_inputs: int,
    adjusting: np.ndarray,
    primitives: np.ndarray,
    constants: np.ndarray,
    chances: np.ndarray,
    stream: np.ndarray,
) -> None:
    """Change one operand or primitive. The node after the `count` others holds the output as its operand."""
    chosen = below(stream, count + 1)
    node, draw = node_of(first, chosen), uniform(stream)
    arity = arities[int(nodes[node, PRIMITIVE])] if chosen < count else 1
    field = OPERAND + below(stream, arity)
    old = int(nodes[node, field])
    target, start, stop = node, field, field + 1
    if old == THE_CONSTANT and draw < chances[_SKIP]:
        if draw < chances[_WRAP]:
            nodes[node, VALUE] *= np.exp(0.3 * normal(stream))
        else:
            nodes[node, VALUE] = constants[below(stream, len(constants))]
        return
    if chances[_REPLACE] <= draw < chances[_SKIP] and old < THE_CONSTANT:
        inner = compiled_reference(old)
        kept = nodes[inner, OPERAND + below(stream, arities[int(nodes[inner, PRIMITIVE])])]
        if kept != THE_CONSTANT:
            nodes[node, field] = kept
        return
    if draw >= chances[_SKIP] and chosen < count:
        nodes[node, PRIMITIVE] = primitives[below(stream, len(primitives))]
        start, stop = OPERAND + arity, OPERAND + arities[int(nodes[node, PRIMITIVE])]
    elif draw < chances[_WRAP] or draw >= chances[_SKIP]:
        target = node - 1
        nodes[target, PRIMITIVE], nodes[target, VALUE] = (
            primitives[below(stream, len(primitives))],
            nodes[node, VALUE],
        )
        start, stop = OPERAND, OPERAND + arities[int(nodes[target, PRIMITIVE])]
    for each in range(start, stop):
        nodes[target, each] = _new_operand(
            nodes, target, donated, first, primitives, n_registers, n_inputs, constants, chances, stream
        )
    if target != node:
        nodes[target, start + below(stream, stop - start)] = old
        nodes[node, field] = compiled_reference(target)
    is_new_function = (target != node or draw >= chances[_SKIP]) and arities[
        int(nodes[target, PRIMITIVE])
    ] == 1
    if is_new_function and len(adjusting) and uniform(stream) < chances[_ADJUST]:
        inner = node - 2
        nodes[inner, PRIMITIVE] = adjusting[below(stream, len(adjusting))]
        nodes[inner, VALUE] = constants[below(stream, len(constants))]
        nodes[inner, OPERAND], nodes[inner, OPERAND + 1] = nodes[target, OPERAND], THE_CONSTANT
        nodes[inner, OPERAND + 2], nodes[target, OPERAND] = THE_CONSTANT, compiled_reference(inner)


@kernel
def _edit_all(
    programs: np.ndarray,
    rows: np.ndarray,
    donors: np.ndarray,
    donor_rows: np.ndarray,
    mutual: int,
    arities: np.ndarray,
    n_registers: int,
    n_inputs: int,
    copying: np.ndarray,
    adjusting: np.ndarray,
    primitives: np.ndarray,
    constants: np.ndarray,
    chances: np.ndarray,
    seed: int,
) -> None:
    length, stream = programs.shape[1], np.full(1, seed, np.uint64)
    nodes, spare = np.empty((2 * SPACING * (length + 1), N_FIELDS)), np.empty((2, length, N_FIELDS))
    work, child, original = np.empty(len(nodes) + MAX_REGISTERS, np.int64), spare[0], spare[1]
    for turn in range(len(rows) << mutual):
        program, donor = programs[rows[turn >> mutual]], donors[donor_rows[turn >> mutual]]
        if turn & mutual:
            program, donor = donor, original
        elif mutual:
            _copy(program, original, np.int64(0))
        donated, _ = unpack(donor, arities, n_registers, n_inputs, copying, work, nodes, np.int64(0))
        first = SPACING * (donated + 1)
        while True:
            count, output = unpack(program, arities, n_registers, n_inputs, copying, work, nodes, first)
            last = node_of(first, count)
            for field in range(N_FIELDS):
                nodes[last, field] = copying[field]
            nodes[last, OPERAND] = output
            _edit(
                nodes,
                donated,
                first,
                count,
                arities,
                n_registers,
                n_inputs,
                adjusting,
                primitives,
                constants,
                chances,
                stream,
            )
            output = int(nodes[last, OPERAND])
            if output != THE_CONSTANT:
                root = compiled_reference(output) if output < THE_CONSTANT else last
                _copy(child, program, pack(nodes, root, arities, n_registers, work, child))
            if uniform(stream) > chances[_AGAIN]:
                break


@kernel
def _count(
    programs: np.ndarray,
    arities: np.ndarray,
    n_registers: int,
    n_inputs: int,
    copying: np.ndarray,
    counts: np.ndarray,
) -> None:
    nodes = np.zeros((SPACING * programs.shape[1], N_FIELDS))
    work = np.zeros(programs.shape[1] + MAX_REGISTERS, np.int64)
    for p in range(len(programs)):
        count, _ = unpack(programs[p], arities, n_registers, n_inputs, copying, work, nodes, np.int64(0))
        counts[p, 0], counts[p, 1] = count, count == 0
        for node in range(SPACING - 1, SPACING * count, SPACING):
            for field in range(OPERAND, OPERAND + arities[int(nodes[node, PRIMITIVE])]):
                counts[p, 1] += nodes[node, field] >= 0
                counts[p, 2] += nodes[node, field] == THE_CONSTANT
