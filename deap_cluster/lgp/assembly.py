"""From a term to a program: its instructions, their order and their registers."""

from collections.abc import Sequence

import numpy as np

from ..model.terms import Feature, Step, Term, step, steps_of
from .graph import NO_PRIMITIVE, copying_instruction, pack_all, reference
from .liveness import OPERAND, THE_CONSTANT, VALUE
from .program import ProgramSpace


class DoesNotFit(ValueError):
    """A term needs primitives, instructions or registers that a toolbox's programs do not have."""


def assemble(space: ProgramSpace, term: Term) -> np.ndarray:
    """A program whose output is `term`, which is made of the space's inputs."""
    # A value that is used twice holds a register meanwhile, so the second attempt computes it twice.
    for sharing in (True, False):
        builder = _GraphBuilder(space, sharing)
        if (output := builder.operand(term)) >= THE_CONSTANT:
            builder.finish_with(output, term)
        program = np.zeros(space.shape[1:])
        program[:, OPERAND:VALUE] = THE_CONSTANT
        if pack_all(np.array(builder.nodes), space.arities, space.n_registers, program):
            return program
    raise DoesNotFit(f"this formula needs more than {space.n_registers} registers; raise n_registers")


class _GraphBuilder:
    """Writes a term as nodes, with other primitives in place of missing ones where that is simple."""

    def __init__(self, space: ProgramSpace, sharing: bool) -> None:
        self.space, self.sharing = space, sharing
        self.nodes: list[list[float]] = []
        self._known = {term: space.n_registers + i for i, term in enumerate(space.inputs)}
        self._numbers = {primitive.name: number for number, primitive in enumerate(space.primitives)}
        self._needs: dict[Term, int] = {}

    def operand(self, term: Term) -> int:
        if isinstance(term, float):
            return THE_CONSTANT
        if term in self._known:
            return self._known[term]
        assert isinstance(term, Step)
        if term not in self._needs:
            self._count_registers(term)
        name, operands = self._available(term.primitive.name, list(term.operands))
        # Sethi and Ullman's order: the operand that needs the most registers is computed first.
        ordered = sorted(dict.fromkeys(operands), key=lambda each: -self._needs.get(each, 0))
        constant, *others = [each for each in ordered if isinstance(each, float)] or [0.0]
        places = {each: self._constant(each) if each in others else self.operand(each) for each in ordered}
        node = self._node(self._numbers[name], [places[each] for each in operands], constant)
        if self.sharing:
            self._known[term] = node
        return node

    def finish_with(self, operand: int, term: Term) -> None:
        """Add the node that a bare input or constant needs to reach the output."""
        primitive, *_, neutral = copying_instruction(self.space.primitives).tolist()
        if isinstance(term, float):
            self._constant(term)
        elif primitive == NO_PRIMITIVE:
            raise DoesNotFit(
                "none of this toolbox's primitives can pass a column on unchanged; include 'add'"
            )
        else:
            self._node(int(primitive), [operand, THE_CONSTANT], neutral)

    def _count_registers(self, term: Step) -> None:
        steps = [each for each in steps_of([term]) if each not in self._known]
        if len(steps) > self.space.shape[1]:
            raise self._too_long()
        for each in steps:
            needs = sorted((self._needs.get(operand, 0) for operand in set(each.operands)), reverse=True)
            self._needs[each] = max(1, *(need + held for held, need in enumerate(needs) if need), 1)

    def _node(self, primitive: int, operands: Sequence[int], constant: float) -> int:
        if len(self.nodes) == self.space.shape[1]:
            raise self._too_long()
        unused = [THE_CONSTANT] * (VALUE - OPERAND - len(operands))
        self.nodes.append([primitive, 0, *operands, *unused, float(constant)])
        return reference(len(self.nodes) - 1)

    def _too_long(self) -> DoesNotFit:
        return DoesNotFit(
            f"this formula does not fit {self.space.shape[1]} instructions and {self.space.n_registers} "
            "registers; raise program_length or n_registers"
        )

    def _constant(self, value: Term) -> int:
        """A node that is a constant, since an instruction has only one of its own."""
        assert isinstance(value, float)
        for number, primitive in enumerate(self.space.primitives):
            for constant in (value, value / 2):
                if primitive(*[constant] * primitive.arity) == value:
                    return self._node(number, [THE_CONSTANT] * primitive.arity, constant)
        raise DoesNotFit(f"none of this toolbox's primitives can make the constant {value:g}; include 'add'")

    def _available(self, name: str, operands: list[Term]) -> tuple[str, list[Term]]:
        first, last = operands[0], operands[-1]
        options: list[tuple[str, list[Term]]] = [(name, operands)]
        if name in ("add", "mul") and isinstance(first, float):
            first, last = last, first
        if name == "square":
            options.append(("mul", [first, first]))
        elif name == "le" and "gt" in self._numbers:
            options.append(("sub", [1.0, step("gt", first, last)]))
        elif name in ("add", "sub") and isinstance(last, float):
            options.append(("sub" if name == "add" else "add", [first, -last]))
        elif name in ("mul", "div") and isinstance(last, float) and 1e-8 < abs(last) < 1e8:
            options.append(("div" if name == "mul" else "mul", [first, 1 / last]))
        elif name in ("not", "and") and all(
            isinstance(each, Feature) and each.is_indicator for each in operands
        ):
            options.append(("sub", [1.0, first]) if name == "not" else ("mul", operands))
        if name == "mul" and last == -1.0:
            options.append(("sub", [0.0, first]))
        for option in options:
            if option[0] in self._numbers:
                return option
        raise DoesNotFit(
            f"this formula needs the primitive {name!r}; the toolbox has {', '.join(self._numbers)}"
        )
