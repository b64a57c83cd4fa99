"""Fixed-length register programs, and what their genes mean.

Genes are shaped (programs, instructions, 6): one program for two classes, and one a class for more.
An instruction is (primitive, destination register, a, b, c, constant). An operand is a register's number,
`n_registers` plus an input's number, or THE_CONSTANT. Register r starts as input r, and register 0 is
the output.
"""

import inspect
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..evolution.individual import Individual, Space
from ..model.primitives import Primitive, protect
from ..model.terms import Term, step
from . import instructions
from .graph import NO_PRIMITIVE, copying_instruction
from .instructions import Instruction
from .liveness import DESTINATION, N_FIELDS, OPERAND, PRIMITIVE, THE_CONSTANT, VALUE, mark_live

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
        mark_live(programs, self.arities, self.n_registers, live)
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

    def decode(self, genes: np.ndarray) -> Instruction:
        """One instruction's genes, by name."""
        return instructions.decode(genes.tolist(), self.primitives, self.n_registers)

    def encode(self, instruction: Instruction) -> list[float]:
        """The genes of an instruction."""
        return instructions.encode(instruction, self.primitives, self.n_registers, len(self.inputs))

    def padding(self) -> np.ndarray:
        """The genes of an instruction that does nothing at the end of a program."""
        genes = copying_instruction(self.primitives)
        if genes[PRIMITIVE] == NO_PRIMITIVE and self.n_registers == 1:
            raise ValueError(
                "with one register, this needs a primitive that can pass a value on, such as 'add'"
            )
        genes[PRIMITIVE] = max(genes[PRIMITIVE], 0)
        genes[DESTINATION] = genes[OPERAND] = self.n_registers - 1
        return genes


class Program(Individual):
    """A linear-GP individual. `len` is its number of live instructions, which `str` lists.

    A live instruction is one that can reach the output. Subscripts and iteration cover all `n_instructions`,
    live or dead, and give `Instruction` objects. Above two classes, the classes' programs follow one another.
    Every edit keeps the number of instructions, and clears the fitness.
    """

    space: ProgramSpace

    @property
    def n_instructions(self) -> int:
        """The number of instructions, live or dead."""
        return self.genes.size // N_FIELDS

    @property
    def live(self) -> list[int]:
        """The positions of the live instructions."""
        return np.flatnonzero(self.space.live(self.genes)).tolist()

    def terms(self) -> list[Term]:
        """Each program's output as a term."""
        return [self.space.term(program) for program in self.genes]

    def insert(self, position: int, instruction: Instruction) -> None:
        """Put an instruction before `position`. The first dead one makes room, or else the very first."""
        at_end = position == self.n_instructions
        k, line = self._place(position - at_end)
        line += at_end
        longer = np.insert(self.genes[k], line, self.space.encode(instruction), axis=0)
        priorities = self.space.live(longer).astype(np.int64)
        priorities[line] = 2
        self.genes[k] = np.delete(longer, priorities.argmin(), axis=0)
        del self.fitness.values

    def __delitem__(self, position: int) -> None:
        """Remove an instruction. The later ones move up, and one that does nothing fills the end."""
        k, line = self._place(position)
        self.genes[k, line:] = np.vstack([self.genes[k, line + 1 :], self.space.padding()])
        del self.fitness.values

    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return [self[each] for each in range(self.n_instructions)[position]]
        return self.space.decode(self.genes[self._place(position)])

    def __setitem__(self, position: int | slice, new: Any) -> None:
        if isinstance(position, slice):
            positions, new = range(self.n_instructions)[position], list(new)
            if len(new) != len(positions):
                raise ValueError(
                    f"a program keeps its length: {len(new)} instructions cannot replace {len(positions)}"
                )
        else:
            positions, new = range(position, position + 1), [new]
        for each, genes in zip(positions, list(map(self.space.encode, new)), strict=True):
            self.genes[self._place(each)] = genes
        del self.fitness.values

    def _place(self, position: int) -> tuple[int, int]:
        if not -self.n_instructions <= operator.index(position) < self.n_instructions:
            raise IndexError(f"there is no instruction {position} among {self.n_instructions}")
        return divmod(position % self.n_instructions, self.genes.shape[1])

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self[:])

    def __reversed__(self) -> Iterator[Instruction]:
        return iter(self[::-1])

    def __len__(self) -> int:
        # DEAP asks `len` two things: an individual's size, as in `staticLimit` and `selDoubleTournament`, and
        # where it may be cut. Only its crossovers and mutations mean the second.
        frame: Any = inspect.currentframe()
        if frame.f_back.f_globals.get("__name__") in ("deap.tools.crossover", "deap.tools.mutation"):
            return self.n_instructions
        return int(np.count_nonzero(self.space.live(self.genes)))

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        live = self.space.live(self.genes)
        listings = (
            map(self.space.decode, program[kept]) for program, kept in zip(self.genes, live, strict=True)
        )
        return "\n\n".join("\n".join(map(str, listing)) or "r0 = x0" for listing in listings)

    def __repr__(self) -> str:
        return f"<Program: {len(self)} live instructions, fitness {self.fitness.values}>"


def as_programs(genes: np.ndarray) -> np.ndarray:
    """Any stack of genes as (programs, instructions, fields)."""
    return genes.reshape(-1, *genes.shape[-2:])
