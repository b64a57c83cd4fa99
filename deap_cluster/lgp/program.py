"""Fixed-length register programs, and what their genes mean.

Genes are shaped (programs, instructions, 6): one program for two classes, and one a class for more.
An instruction is (primitive, destination register, a, b, c, constant). An operand is a register's number,
`n_registers` plus an input's number, or THE_CONSTANT. Register r starts as input r, and register 0 is
the output.
"""

from collections.abc import Sequence

import numpy as np

from ..evolution.individual import Individual, Space
from ..jit import doubles_at, exact, integers_at, kernel, start_of
from ..model.primitives import Primitive, protect
from ..model.terms import Term, step

PRIMITIVE, DESTINATION, OPERAND, VALUE, N_FIELDS = 0, 1, 2, 5, 6
THE_CONSTANT = -1
MAX_REGISTERS = 32
MAX_LENGTH = 256


class ProgramSpace(Space):
    """The inputs, primitives and dimensions that a toolbox's programs share."""

    def __init__(
        self,
        inputs: Sequence[Term],
        primitives: Sequence[Primitive],
        n_registers: int,
        shape: tuple[int, int],
    ) -> None:
        self.inputs = tuple(inputs)
        self.primitives = tuple(primitives)
        self.n_registers = n_registers
        self.shape = (*shape, N_FIELDS)
        self.arities = np.array([primitive.arity for primitive in primitives], np.int64)
        self.layout = {
            "inputs": len(inputs),
            "primitives": [primitive.name for primitive in primitives],
            "registers": n_registers,
            "programs": shape[0],
            "length": shape[1],
        }

    def live(self, genes: np.ndarray) -> np.ndarray:
        """Which instructions can reach the output, shaped like `genes` without its last axis."""
        programs = as_programs(genes)
        live = np.empty(programs.shape[:2], np.bool_)
        _mark_all(programs, self.arities, self.n_registers, live)
        return live.reshape(genes.shape[:-1])

    def term(self, program: np.ndarray) -> Term:
        """One program's output as a term."""
        registers = [self.inputs[r % len(self.inputs)] for r in range(self.n_registers)]

        def read(operand: float, constant: float) -> Term:
            if operand == THE_CONSTANT:
                return float(protect(constant))
            number = int(operand)
            return registers[number] if number < len(registers) else self.inputs[number - len(registers)]

        for instruction in program[self.live(program)].tolist():
            primitive = self.primitives[int(instruction[PRIMITIVE])]
            operands = [read(each, instruction[VALUE]) for each in instruction[OPERAND:][: primitive.arity]]
            registers[int(instruction[DESTINATION])] = step(primitive, *operands)
        return registers[0]


class Program(Individual):
    """A linear-GP individual. `len` is its number of live instructions, which `str` lists."""

    space: ProgramSpace

    def __len__(self) -> int:
        return int(np.count_nonzero(self.space.live(self.genes)))

    def __bool__(self) -> bool:
        return True

    def terms(self) -> list[Term]:
        return [self.space.term(program) for program in self.genes]

    def __str__(self) -> str:
        live = self.space.live(self.genes)
        listings = (program[kept].tolist() for program, kept in zip(self.genes, live, strict=True))
        return "\n\n".join("\n".join(map(self._line, listing)) or "r0 = x0" for listing in listings)

    def __repr__(self) -> str:
        return f"<Program: {len(self)} live instructions, fitness {self.fitness.values}>"

    def _line(self, instruction: list[float]) -> str:
        primitive, registers = self.space.primitives[int(instruction[PRIMITIVE])], self.space.n_registers

        def name_of(operand: int) -> str:
            if operand == THE_CONSTANT:
                return f"{instruction[VALUE]:.4g}"
            return f"r{operand}" if operand < registers else f"x{operand - registers}"

        operands = [name_of(int(each)) for each in instruction[OPERAND:][: primitive.arity]]
        call = f"{primitive.name}({', '.join(operands)})"
        value = f" {primitive.symbol} ".join(operands) if primitive.symbol else call
        return f"r{instruction[DESTINATION]:.0f} = {value}"


def as_programs(genes: np.ndarray) -> np.ndarray:
    """Any stack of genes as (programs, instructions, fields)."""
    return genes.reshape(-1, *genes.shape[-2:])


@exact
def find_live(program: np.ndarray, arities: np.ndarray, n_registers: int, lines: np.ndarray) -> int:
    """Put the live instructions in `lines`, which is int64, last first, and return their number."""
    needed, count, found = 1, 0, integers_at(start_of(lines))
    registers, last, unknown = (1 << n_registers) - 1, np.uint64(len(arities) - 1), 0
    # Masks stand in for branches, which the processor would guess wrong at every other line.
    for line in range(len(program) - 1, -1, -1):
        instruction = doubles_at(start_of(program) + line * program.strides[0])
        primitive, register = np.uint64(int(instruction[PRIMITIVE])), int(instruction[DESTINATION]) & 63
        arity, live = arities[min(primitive, last)], needed >> register & 1
        read = _bit(instruction[OPERAND])
        read |= _bit(instruction[OPERAND + (arity > 1)]) | _bit(instruction[OPERAND + arity - 1])
        needed ^= (needed ^ (needed & ~(1 << register) | read & registers)) & -live
        unknown |= live & (primitive > last)
        found[count] = line
        count += live
    if unknown:
        raise ValueError("a program uses a primitive that this toolbox does not have")
    return count


@exact
def _bit(operand: float) -> int:
    """A register's bit. The constant and the inputs get bits beyond the registers'."""
    return 1 << np.int64(min(np.uint64(int(operand)), np.uint64(63)))


@kernel
def _mark_all(programs: np.ndarray, arities: np.ndarray, n_registers: int, live: np.ndarray) -> None:
    lines = np.empty(programs.shape[1], np.int64)
    for p in range(len(programs)):
        for line in range(programs.shape[1]):
            live[p, line] = False
        for found in range(find_live(programs[p], arities, n_registers, lines)):
            live[p, lines[found]] = True
