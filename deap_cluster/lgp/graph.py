"""A program as a graph without registers, in which it is easy to build and to rewire.

A node is laid out as an instruction is, but has no destination. Its operands are the constant, inputs and
earlier nodes, and `reference(j)` is the operand that stands for node j.
"""

from collections.abc import Sequence

import numpy as np

from ..jit import exact, kernel
from ..model.primitives import Primitive
from .liveness import DESTINATION, N_FIELDS, OPERAND, PRIMITIVE, THE_CONSTANT, VALUE, find_live

NO_PRIMITIVE = -1
SPACING = 3
_NEUTRAL = {"add": 0.0, "sub": 0.0, "mul": 1.0, "div": 1.0, "max": -1e100, "min": 1e100}


def reference(node: int) -> int:
    """The operand for a node's number, and the number for such an operand."""
    return THE_CONSTANT - 1 - node


compiled_reference = exact(reference)


@exact
def node_of(first: int, instruction: int) -> int:
    """Where `unpack` puts an instruction. The two nodes before it are free for edits."""
    return first + SPACING * instruction + SPACING - 1


def can_copy(primitives: Sequence[Primitive]) -> bool:
    """Whether one of these can pass a value on unchanged."""
    return any(primitive.name in _NEUTRAL for primitive in primitives)


def copying_instruction(primitives: Sequence[Primitive]) -> np.ndarray:
    """An instruction such as `r0 = r0 + 0`. Its primitive is NO_PRIMITIVE if none of these can copy."""
    names = [primitive.name for primitive in primitives]
    name = next((name for name in _NEUTRAL if name in names), None)
    number, neutral = (NO_PRIMITIVE, 0.0) if name is None else (names.index(name), _NEUTRAL[name])
    return np.array([number, 0, 0, THE_CONSTANT, THE_CONSTANT, neutral], np.float64)


@exact
def unpack(
    program: np.ndarray,
    arities: np.ndarray,
    n_registers: int,
    n_inputs: int,
    copying: np.ndarray,
    work: np.ndarray,
    nodes: np.ndarray,
    first: int,
) -> tuple[int, int]:
    """Write the live instructions to the nodes `node_of(first, 0)`, `node_of(first, 1)` and so on.

    Return their number, and the operand that is the output. An instruction like `copying` needs no node.
    `work` is int64, with room for the instructions and then the registers.
    """
    held, count = len(program), 0
    for register in range(n_registers):
        work[held + register] = n_registers + register % n_inputs
    for found in range(find_live(program, arities, n_registers, work) - 1, -1, -1):
        line, node = work[found], node_of(first, count)
        nodes[node, PRIMITIVE], nodes[node, VALUE] = program[line, PRIMITIVE], program[line, VALUE]
        for field in range(DESTINATION, VALUE):
            operand = int(program[line, field])
            if operand < THE_CONSTANT or (field == DESTINATION and not 0 <= operand < n_registers):
                raise ValueError("a program uses a register or input that this toolbox does not have")
            nodes[node, field] = work[held + operand] if 0 <= operand < n_registers else operand
        copies = (
            nodes[node, PRIMITIVE] == copying[PRIMITIVE]
            and nodes[node, VALUE] == copying[VALUE]
            and nodes[node, OPERAND + 1] == THE_CONSTANT != nodes[node, OPERAND]
        )
        result = int(nodes[node, OPERAND]) if copies else compiled_reference(node)
        work[held + int(program[line, DESTINATION])] = result
        count += not copies
    return count, work[held]


@exact
def pack(
    nodes: np.ndarray, root: int, arities: np.ndarray, n_registers: int, work: np.ndarray, program: np.ndarray
) -> int:
    """Write the nodes that node `root` needs to the end of `program`, and return the first line written.

    No register is read before it is written, so the earlier lines are dead. If the nodes do not fit, the
    program is spoilt and the result is its length. `work` is int64, with room for the nodes.
    """
    for node in range(root):
        work[node] = -1
    work[root], busy, line = 0, 1, len(program)
    for node in range(root, -1, -1):
        if work[node] < 0:
            continue
        line -= 1
        if line < 0:
            return len(program)
        busy ^= 1 << work[node]
        for field in range(N_FIELDS):
            program[line, field] = nodes[node, field]
        program[line, DESTINATION] = work[node]
        arity = arities[int(nodes[node, PRIMITIVE])]
        for field in range(OPERAND, VALUE):
            if field >= OPERAND + arity:
                program[line, field] = THE_CONSTANT
            elif nodes[node, field] < THE_CONSTANT:
                source = compiled_reference(int(nodes[node, field]))
                if work[source] < 0:
                    register = 0
                    while (busy >> register) & 1:
                        register += 1
                    if register == n_registers:
                        return len(program)
                    work[source], busy = register, busy | 1 << register
                program[line, field] = work[source]
    return line


@kernel
def pack_all(nodes: np.ndarray, arities: np.ndarray, n_registers: int, program: np.ndarray) -> bool:
    """`pack` with the last node as the output. Returns whether the nodes fit."""
    work = np.empty(len(nodes), np.int64)
    return pack(nodes, len(nodes) - 1, arities, n_registers, work, program) < len(program)
