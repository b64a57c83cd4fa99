"""Proposes terms by a short run of the linear-GP toolbox."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import lgp
from ..evolution.operators import Operator
from ..jit import kernel
from ..lgp.program import DESTINATION, OPERAND, PRIMITIVE, THE_CONSTANT, find_live
from ..model.primitives import Primitive
from ..model.terms import Feature, Term
from .evaluation import TermEvaluation
from .folding import fold
from .inputs import draw_inputs
from .plain import PlainTerms
from .scoring import USELESS, ScoreTest
from .shapes import OPERATION_LENGTH, RESCALING_LENGTH, THRESHOLD_LENGTH, shapes_of

_LENGTH = 3  # terms grow longer by being the inputs of later rounds
_REGISTERS = 2
_GENERATIONS = 5
_DRAWS = 3  # random programs for each one that starts the run
_SIMPLE_SHARE = 0.85
_CONSTANT_SHARE = 0.6
_PRODUCTS = 8
_SHORTLIST = 16
_ROUNDING = 0.1  # deviations by which a rounded constant may move


@dataclass
class ProgramSearch(Operator):
    """`evolve_programs(test, generator)` returns promising terms, in the columns' own units."""

    plain: PlainTerms
    primitives: Sequence[Primitive]
    size: int

    def __call__(self, test: ScoreTest, generator: np.random.Generator) -> list[Term]:
        inputs, values = draw_inputs(self.plain, test, generator)
        toolbox = lgp.make_toolbox(
            replace(test.one_output_data, cells=values.T),
            primitives=self.primitives,
            program_length=_LENGTH,
            n_registers=_REGISTERS,
            inputs=[Feature(i) for i in range(len(inputs))],
            random_state=generator,
        )
        node_price = test.costs.node_price
        rescalings = [(bool(each.shift) + (each.scale != 1)) / 2 for each in inputs]  # about half fold away
        input_costs = test.costs.of(shapes_of(each.term for each in inputs))
        input_costs += np.outer([RESCALING_LENGTH, 2 * node_price], rescalings)
        sums = np.array([each.name in ("add", "sub") for each in self.primitives])

        def describe(genes: np.ndarray) -> np.ndarray:
            costs = np.empty((2, len(genes)))
            _describe(genes, toolbox.space.arities, sums, input_costs, node_price, costs)
            return costs

        evaluation = TermEvaluation(test, lambda genes: toolbox.interpreter.outputs(genes[:, 0]), describe)
        drawn = toolbox.random_stack(_DRAWS * self.size)
        self._seed(drawn.genes[:, 0, -1], values, test, generator)
        drawn.scores[:] = evaluation.values(drawn.genes)
        distinct = np.unique(-drawn.scores[:, 0].round(4), return_index=True)[1]
        with evaluation.registered(toolbox):
            lgp.evolve(drawn.take(np.resize(distinct, self.size)), toolbox, _GENERATIONS, cxpb=0.3, mutpb=1.0)
        programs = [toolbox.space.term(genes[0]) for genes in evaluation.shortlist(_SHORTLIST)]
        return [term for each in programs for term in fold(each, lambda leaf: inputs[leaf.column], _ROUNDING)]

    def _seed(
        self, last: np.ndarray, values: np.ndarray, test: ScoreTest, generator: np.random.Generator
    ) -> None:
        """Make most `last` instructions whole programs, and the first few the best products of two inputs.

        An XOR gives a search no slope to climb, but one matrix product tries every pair.
        """
        simple = last[: int(len(last) * _SIMPLE_SHARE)]
        operands = _REGISTERS + generator.integers(len(values), size=(len(simple), 2))
        operands[generator.random(len(simple)) < _CONSTANT_SHARE, 1] = THE_CONSTANT
        simple[:, OPERAND : OPERAND + 2] = operands
        names = [each.name for each in self.primitives]
        if "mul" in names:
            residuals, _, noise = test.head.lines[:, generator.integers(len(test.head.biases))]
            squares = values * values
            fits = np.triu((values * residuals) @ values.T) ** 2 / ((squares * noise) @ squares.T + 1e-6)
            best = np.argsort(-fits, axis=None)[: min(_PRODUCTS, len(last))]
            last[: len(best), PRIMITIVE] = names.index("mul")
            last[: len(best), OPERAND : OPERAND + 2] = _REGISTERS + np.transpose(np.divmod(best, len(values)))


@kernel
def _describe(
    genes: np.ndarray,
    arities: np.ndarray,
    sums: np.ndarray,
    input_costs: np.ndarray,
    node_price: float,
    costs: np.ndarray,
) -> None:
    """About the lengths and prices that `Costs` will give these programs once they are folded."""
    lines = np.empty(genes.shape[2], np.int64)
    for p in range(len(genes)):
        program = genes[p, 0]
        live = find_live(program, arities, _REGISTERS, lines)
        written, length, price = 0, live * OPERATION_LENGTH, live * node_price
        for found in range(live - 1, -1, -1):
            instruction = program[lines[found]]
            for place in range(arities[int(instruction[PRIMITIVE])]):
                operand = int(instruction[OPERAND + place])
                if operand == THE_CONSTANT:
                    length, price = length + THRESHOLD_LENGTH - OPERATION_LENGTH, price + node_price
                elif operand >= _REGISTERS or not (written >> operand) & 1:
                    source = operand - _REGISTERS if operand >= _REGISTERS else operand % input_costs.shape[1]
                    length, price = length + input_costs[0, source], price + input_costs[1, source]
            written |= 1 << int(instruction[DESTINATION])
        # A bare column is offered anyway, and an outermost sum is the head's job.
        useless = live == 0 or sums[int(program[lines[0], PRIMITIVE])]
        costs[0, p], costs[1, p] = length, USELESS if useless else price
