"""Proposes terms by a short run of linear GP, whose inputs include the formula's own terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import lgp
from ..evolution.operators import Operator
from ..jit import kernel
from ..lgp.program import DESTINATION, OPERAND, PRIMITIVE, THE_CONSTANT, find_live
from ..model.primitives import Primitive
from ..model.terms import Feature, Step, Term, step
from .columns import Columns
from .folding import Affine, fold, is_test
from .pool import Pool
from .scoring import USELESS, ScoreTest, TermEvaluation
from .tuning import T


class ProgramSearch(Operator):
    """`evolve_programs(test)` returns promising terms."""

    def __init__(self, columns: Columns, primitives: Sequence[Primitive], size: int) -> None:
        self.columns, self.primitives, self.size = columns, primitives, size
        self._plain = set(columns.pool.terms)

    def __call__(self, test: ScoreTest, generator: np.random.Generator) -> list[Term]:
        inputs, values = self._inputs(test, generator)
        data = test.head.data
        toolbox = lgp.make_toolbox(
            replace(data, cells=values.T, labels=np.minimum(data.labels, 1), classes=np.arange(2)),
            primitives=self.primitives,
            program_length=T.length,
            n_registers=T.regs,
            tournament_size=T.tour,
            inputs=[Feature(i) for i in range(len(inputs))],
            random_state=generator,
        )
        input_costs = test.costs.of([each.term for each in inputs])
        input_costs += np.outer([T.aff, 2 * test.costs.node_price], [.5 * (bool(each.shift) + (each.scale != 1)) for each in inputs])
        sums = np.array([each.name in ("add", "sub") for each in self.primitives])

        def describe(genes: np.ndarray) -> np.ndarray:
            costs = np.empty((2, len(genes)))
            _describe(genes, toolbox.space.arities, sums, T.regs, input_costs, test.costs.node_price, T.op, T.const, costs)
            return costs

        evaluation = TermEvaluation(test, lambda genes: toolbox.interpreter.outputs(genes[:, 0]), describe)
        toolbox.register("evaluate", evaluation)
        first = toolbox.random_stack(int(T.first / 100 * self.size))
        self._seed(first.genes[:, 0, -1], values, test, generator)
        first.scores[:] = evaluation.values(first.genes)
        distinct = np.unique(-first.scores[:, 0].round(4), return_index=True)[1]
        lgp.evolve(first.take(np.resize(distinct, self.size)), toolbox, T.gens, cxpb=T.cx, mutpb=1.0)
        programs = [toolbox.space.term(genes[0]) for genes in evaluation.shortlist(T.short)]
        return [term for each in programs for term in fold(each, lambda leaf: inputs[leaf.column], T.tol)]

    def _inputs(self, test: ScoreTest, generator: np.random.Generator) -> tuple[list[Affine], np.ndarray]:
        """A sample of columns and present terms, scaled to deviation 1, and their values."""
        plain, own, costs = self.columns.pool, test.head.pool, test.costs
        rows = generator.permutation(self.columns.n_inputs)
        if len(rows) > T.maxin:
            used = costs.columns_of(own.terms)
            favour = [2.0 * (costs.shape(term).columns[0] in used) for term in plain.terms[: len(rows)]]
            rows = np.argsort(-generator.gumbel(favour))[: T.maxin]
        reusable = [i for i, term in enumerate(own.terms) if term not in self._plain and costs.shape(term).size < T.deep]
        pool = plain.take(rows).join(own.take(generator.permutation(np.array(reusable, np.int64))[: T.reuse]))
        return _placed(pool, generator)

    def _seed(self, last: np.ndarray, values: np.ndarray, test: ScoreTest, generator: np.random.Generator) -> None:
        """Make most programs one instruction long, and start the first few as the best products of two inputs."""
        simple = last[: int(len(last) * T.simple)]
        operands = T.regs + generator.integers(len(values), size=(len(simple), 2))
        operands[generator.random(len(simple)) < T.pconst, 1] = THE_CONSTANT
        simple[:, OPERAND : OPERAND + 2] = operands
        names = [each.name for each in self.primitives]
        if "mul" in names:
            residuals, _, noise = test.head.lines[:, generator.integers(len(test.head.biases))]
            squares = values * values
            fits = np.triu((values * residuals) @ values.T) ** 2 / ((squares * noise) @ squares.T + 1e-6)
            best = np.argsort(-fits, axis=None)[: min(T.pairs, len(last))]
            last[: len(best), PRIMITIVE] = names.index("mul")
            last[: len(best), OPERAND : OPERAND + 2] = T.regs + np.column_stack(np.divmod(best, len(values)))


def _placed(pool: Pool, generator: np.random.Generator) -> tuple[list[Affine], np.ndarray]:
    """Choose where each term's 0 lies, which decides what a product with it means."""
    values, (means, deviations) = pool.values, pool.moments.T
    deviations = np.where(deviations > 0, deviations, 1.0)
    lows, highs = values.min(axis=1), values.max(axis=1)
    sample = values[:, :256]
    at_low, at_high = (sample == lows[:, None]).mean(axis=1), (sample == highs[:, None]).mean(axis=1)
    natural = -means / deviations
    is_step = np.array([isinstance(each, Step) and each.primitive.name != "log" for each in pool.terms])
    draw = generator.random(len(values))
    two = (at_low + at_high == 1) & (highs > lows)
    flip = (is_step & ~two & (at_high > np.maximum(at_low, 0.1))) | (two & (draw < T.flip))
    zeros = np.where((draw < T.unc) & (natural <= lows + 1e-4) & (natural > -8), natural, 0.0)
    zeros = np.where(two | (is_step & (at_low > 0.1)), lows, zeros)
    zeros = np.where(flip, highs, zeros)
    scales = np.where(flip, -1.0, 1.0) / np.where(two, highs - lows, 1.0)
    affines = [
        (Affine(term, -1.0, 1.0) if scale < 0 else Affine(term)) if test and both else Affine(term, scale / deviation, scale * (origin - zero) if abs(origin - zero) > 1e-4 else 0.0)
        for term, test, both, scale, deviation, origin, zero in zip(pool.terms, map(is_test, pool.terms), two.tolist(), scales.tolist(), deviations.tolist(), natural.tolist(), zeros.tolist())
    ]
    return affines, (values - zeros.astype(np.float32)[:, None]) * scales.astype(np.float32)[:, None]


@kernel
def _describe(genes, arities, sums, n_registers, input_costs, node_price, op, const, costs):
    """The lengths and prices that `Costs` will give these programs once they are folded, near enough."""
    lines = np.empty(genes.shape[2], np.int64)
    for p in range(len(genes)):
        program = genes[p, 0]
        live = find_live(program, arities, n_registers, lines)
        written, length, price = 0, 0.0, 0.0
        for found in range(live - 1, -1, -1):
            instruction = program[lines[found]]
            length, price = length + op, price + node_price
            for place in range(arities[int(instruction[PRIMITIVE])]):
                operand = int(instruction[OPERAND + place])
                if operand == THE_CONSTANT:
                    length, price = length + const, price + node_price
                elif operand >= n_registers or not (written >> operand) & 1:
                    source = operand - n_registers if operand >= n_registers else operand % input_costs.shape[1]
                    length, price = length + input_costs[0, source], price + input_costs[1, source]
            written |= 1 << int(instruction[DESTINATION])
        # A bare column is offered anyway, and a sum is the head's job.
        useless = live == 0 or sums[int(program[lines[0], PRIMITIVE])]
        costs[0, p], costs[1, p] = length, USELESS if useless else price
