"""Instructions by name, and their translation to and from genes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real

from ..model.primitives import BUILTINS, MAX_ARITY, Primitive
from .liveness import THE_CONSTANT

_NAME = re.compile(r"([rx])([0-9]{1,9})")


@dataclass(frozen=True)
class Instruction:
    """`destination = primitive(*operands)`, such as `Instruction("mul", "r1", ("x2", 2.5))`.

    The destination is a register: "r0", "r1" and so on. An operand is a register, an input such as "x0", or a
    number. An instruction holds only one number. `dataclasses.replace` makes a changed copy.
    """

    primitive: str
    destination: str
    operands: tuple[str | float, ...]
    # The genes that it was read from, so that the unused ones travel with it.
    genes: tuple[float, ...] = field(default=(0, 0, -1, -1, -1, 0), compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "operands", tuple(self.operands))

    def __str__(self) -> str:
        operands = [each if isinstance(each, str) else f"{each:.4g}" for each in self.operands]
        symbol = BUILTINS[self.primitive].symbol if self.primitive in BUILTINS else None
        value = f" {symbol} ".join(operands) if symbol else f"{self.primitive}({', '.join(operands)})"
        return f"{self.destination} = {value}"


def decode(genes: Sequence[float], primitives: Sequence[Primitive], n_registers: int) -> Instruction:
    number, destination, *operands, constant = genes
    primitive = primitives[int(number)]
    names = (
        constant if each == THE_CONSTANT else f"r{each}" if each < n_registers else f"x{each - n_registers}"
        for each in map(int, operands[: primitive.arity])
    )
    return Instruction(primitive.name, f"r{destination:.0f}", tuple(names), tuple(genes))


def encode(
    instruction: Instruction, primitives: Sequence[Primitive], n_registers: int, n_inputs: int
) -> list[float]:
    """The genes of an instruction, which must use only what a toolbox's programs have."""
    if not isinstance(instruction, Instruction):
        raise TypeError(f"a program holds lgp.Instruction objects, not {type(instruction).__name__}")
    names = [primitive.name for primitive in primitives]
    if instruction.primitive not in names:
        raise ValueError(f"unknown primitive {instruction.primitive!r}; this toolbox has {', '.join(names)}")
    old_number, _, *old_operands, old_constant = instruction.genes
    is_unchanged = names[int(old_number) % len(names)] == instruction.primitive  # it may be listed twice
    number = int(old_number) % len(names) if is_unchanged else names.index(instruction.primitive)
    if len(instruction.operands) != (arity := primitives[number].arity):
        raise ValueError(f"{instruction.primitive!r} takes {arity} operand(s), got {instruction.operands!r}")
    constants = {float(each) for each in instruction.operands if isinstance(each, Real)}
    if len(constants) > 1:
        raise ValueError(f"an instruction holds only one number, got {instruction.operands!r}")

    def number_of(name: object, n_inputs: int) -> int:
        found = _NAME.fullmatch(str(name))
        if not found or int(found[2]) >= (n_registers if found[1] == "r" else n_inputs):
            inputs = f" or an input from x0 to x{n_inputs - 1}" * bool(n_inputs)
            raise ValueError(f"{name!r} must be a register from r0 to r{n_registers - 1}{inputs}")
        return int(found[2]) + n_registers * (found[1] == "x")

    operands = [
        THE_CONSTANT if isinstance(each, Real) else number_of(each, n_inputs) for each in instruction.operands
    ]
    unused = [
        each if each < n_registers + n_inputs else THE_CONSTANT for each in old_operands[arity:MAX_ARITY]
    ]
    return [
        number,
        number_of(instruction.destination, 0),
        *operands,
        *unused,
        max(constants, default=old_constant),
    ]
