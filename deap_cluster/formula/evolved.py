"""Evolves what no scan can find, by short runs of the two toolboxes.

That is ratios, differences, products of powers and users' primitives, of number columns only.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations, permutations

import numpy as np

from .. import lgp, punn
from ..evolution.operators import Evaluation, Operator
from ..lgp.liveness import DESTINATION, OPERAND, PRIMITIVE
from ..model.primitives import Primitive
from ..model.terms import Feature, Step, Term, features_of, size_of, step, steps_of
from .score_test import ScoreTest
from .trends import fixed_sign, interval_of
from .variables import Variable, term_values

_GENERATIONS, _REGISTERS = 4, 2
_SHORTLIST, _MOST_ADMITTED = 6, 2
_NODE_LENGTH = 2.0  # nats
_LEAD = 1.1  # how many times the best plain term's gain an evolved one must have
_COMPARING = ("add", "sub", "min", "max", "gt", "le")
_LIKE_SIZES = 4  # two things that are compared must be of the same size, within this factor


class TermEvaluation(Evaluation):
    """Stands in for another toolbox's `evaluate`, and remembers what it has judged."""

    def __init__(
        self,
        test: ScoreTest,
        outputs: Callable[[np.ndarray], np.ndarray],
        sizes: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.test, self.outputs, self.sizes = test, outputs, sizes
        self._seen: list[tuple[np.ndarray, np.ndarray]] = []

    def values(self, genes: np.ndarray) -> np.ndarray:
        gains = self.test.gains_of_outputs(self.outputs(genes))
        # As a share, so that the shorter of two equal terms wins however much they gain.
        gains *= 0.97 ** self.sizes(genes)[:, None]
        self._seen.append((genes.copy(), gains[:, 0]))
        return gains

    def shortlist(self) -> np.ndarray:
        """The genes of the best distinct terms."""
        genes, gains = (np.concatenate(each) for each in zip(*self._seen, strict=True))
        return genes[np.unique(-gains.round(2), return_index=True)[1][:_SHORTLIST]]


@dataclass
class ProgramSearch(Operator):
    """`evolve_programs(test, generator)` returns the linear programs that clearly beat every plain term."""

    primitives: Sequence[Primitive]
    size: int

    def __call__(self, test: ScoreTest, generator: np.random.Generator) -> list[Term]:
        if len(test.inputs) < (
            1 if any(each.arity == 1 and each.name != "abs" for each in self.primitives) else 2
        ):
            return []
        toolbox = lgp.make_toolbox(
            test.one_output_data,
            primitives=self.primitives,
            program_length=3,
            n_registers=_REGISTERS,
            inputs=[_never_negative(each) for each in test.inputs],
            budget=test.fit.problem.budget.for_one_thread(),
            random_state=generator,
        )
        evaluation = TermEvaluation(
            test,
            lambda genes: toolbox.interpreter.outputs(genes[:, 0]),
            lambda genes: 2 * toolbox.space.live(genes).sum(axis=(1, 2)),
        )
        toolbox.register("evaluate", evaluation)
        drawn = toolbox.random_stack(3 * self.size)
        self._start_with_pairs(drawn.genes[:, 0], len(test.inputs), generator)
        drawn.scores[:] = evaluation.values(drawn.genes)
        distinct = np.unique(-drawn.scores[:, 0].round(3), return_index=True)[1]
        lgp.evolve(drawn.take(np.resize(distinct, self.size)), toolbox, _GENERATIONS, cxpb=0.3, mutpb=1.0)
        programs = [
            _tidied(toolbox.space.term(genes[0]), bare)
            for genes in evaluation.shortlist()
            for bare in (True, False)
        ]
        ratios, longer = self._of_main_inputs(toolbox.space.inputs[:3])
        # A rule such as a / b > 1.2 gains nothing as a line, so the ratios are also tried with a step.
        return _admitted([*ratios, *longer, *steps_of(programs)], test, to_cut=ratios)

    def _of_main_inputs(self, main: Sequence[Term]) -> tuple[list[Term], list[Term]]:
        """Their ratios, and forms such as a / b / c and (a - b) / c, which a short run may miss."""
        names = {each.name for each in self.primitives}
        if "div" not in names:
            return [], []
        ratios = [
            step("div", *(pair if fixed_sign(pair[1], 2e-9) == 1 else pair[::-1]))
            for pair in combinations(main, 2)
        ]
        longer = [step("div", step("div", a, b), c) for a, b in permutations(main, 2) for c in main if c != a]
        if "sub" in names:
            longer += [step("div", step("sub", a, b), c) for a, b in combinations(main, 2) for c in main]
        return ratios, longer

    def _start_with_pairs(self, programs: np.ndarray, n_inputs: int, generator: np.random.Generator) -> None:
        """Make up to half the programs a step on two inputs, or a function of their difference."""
        numbers = {each.name: i for i, each in enumerate(self.primitives)}
        starts = []
        for name, i in numbers.items():
            if self.primitives[i].arity == 1 and "sub" in numbers:
                starts += [(numbers["sub"], *pair, i) for pair in combinations(range(n_inputs), 2)]
            elif name not in ("add", "sub", "mul"):  # the weights make sums, and the scans products
                starts += [(i, *pair, -1) for pair in permutations(range(n_inputs), 2)]
        for program, (inner, a, b, outer) in zip(
            programs[: len(programs) // 2], generator.permutation(starts), strict=False
        ):
            first = program[-1 if outer < 0 else -2]
            first[[PRIMITIVE, DESTINATION, OPERAND, OPERAND + 1]] = inner, 0, _REGISTERS + a, _REGISTERS + b
            if outer >= 0:
                program[-1, [PRIMITIVE, DESTINATION, OPERAND]] = outer, 0, 0


@dataclass
class UnitSearch(Operator):
    """`evolve_units(test, generator)` returns the products of powers that clearly beat every plain term."""

    size: int

    def __call__(self, test: ScoreTest, generator: np.random.Generator) -> list[Term]:
        positive = [each for each in test.inputs if each.low >= 1e-6 and each.values.max() < 1e12]
        if len(positive) < 2:
            return []
        bases = [_never_negative(each) for each in positive]
        toolbox = punn.make_toolbox(
            test.one_output_data,
            max_nodes=1,
            max_links=3,
            growth=1.0,
            exponent_range=2.0,
            exponent_variance=0.1,
            inputs=[step("div", base, each.middle) for base, each in zip(bases, positive, strict=True)],
            budget=test.fit.problem.budget.for_one_thread(),
            random_state=generator,
        )
        links = toolbox.space.links

        def term_of(genes: np.ndarray) -> Term:
            sources, exponents = (each[0] for each in toolbox.space.split(genes)[:2])
            halves = sorted(
                zip(sources.astype(int).tolist(), ((2 * exponents).round() / 2).tolist(), strict=True)
            )
            above, below = (
                _product((bases[i], sign * power) for i, power in halves if sign * power > 0)
                for sign in (1, -1)
            )
            return step("div", above, below)

        evaluation = TermEvaluation(
            test,
            toolbox.evaluation.first_nodes,
            lambda genes: 4 * np.count_nonzero(genes[:, 0, links : 2 * links], axis=1),
        )
        toolbox.register("evaluate", evaluation)
        punn.evolve(toolbox.random_stack(self.size), toolbox, _GENERATIONS)
        return _admitted(map(term_of, evaluation.shortlist()), test)


def _product(powers: Iterable[tuple[Term, float]]) -> Term:
    named = {0.5: "sqrt", 2.0: "square"}
    factors = (
        base if power == 1 else step(named[power], base) if power in named else step("pow", base, power)
        for base, power in powers
    )
    return reduce(partial(step, "mul"), [1.0, *factors])


def _never_negative(variable: Variable) -> Term:
    """A positive column stays positive when it is not held, so that it is safe to divide by."""
    assert isinstance(variable.term, Feature)
    return variable.term._replace(low=variable.low) if variable.low > 0 else variable.term


def _tidied(term: Term, bare: bool) -> Term:
    """The term with two digits in each constant, and if `bare` with no constant factor."""
    if isinstance(term, Step):
        scales = bare and term.primitive.name in ("mul", "div")
        return step(
            term.primitive,
            *(1.0 if scales and isinstance(each, float) else _tidied(each, bare) for each in term.operands),
        )
    return term if isinstance(term, Feature) else float(f"{term:.2g}")


def _admitted(candidates: Iterable[Term], test: ScoreTest, to_cut: Sequence[Term] = ()) -> list[Term]:
    """The few terms that are safe and readable, pay for their length, and clearly beat the plain ones."""
    test, problem = test.on_all_rows, test.fit.problem
    terms: list[Term] = [each for each in dict.fromkeys(candidates) if _is_new(each) and _has_no_pole(each)]
    steps = [test.gain_of_best_step(each) - 2 * _NODE_LENGTH if each in to_cut else 0.0 for each in terms]
    gains = np.maximum(test.gains_of(terms), steps) - _NODE_LENGTH * np.array(
        [size_of([each]) for each in terms]
    )
    admitted: list[Term] = []
    values: list[np.ndarray] = []
    for place in np.argsort(-gains).tolist():
        if (
            gains[place] <= 0
            or gains[place] <= _LEAD * test.best_plain_gain
            or len(admitted) == _MOST_ADMITTED
        ):
            break
        own = term_values([terms[place]], problem.data.cells)[0]
        if _compares_like_with_like(terms[place], test.one_output_data.cells) and all(
            abs(np.corrcoef(own, each)[0, 1]) < 0.9 for each in values
        ):
            admitted.append(terms[place] if problem.extrapolate else _held(terms[place], own))
            values.append(own)
    # A difference gains nothing by itself, but a cut of it may say more simply what the whole term says.
    return [
        *admitted,
        *(
            each
            for each in steps_of(admitted)
            if each.primitive.name == "sub" and all(isinstance(operand, Feature) for operand in each.operands)
        ),
    ]


def _is_new(term: Term) -> bool:
    """Whether the term is more than arithmetic on one column, which the scans' shapes say more plainly."""
    names = {each.primitive.name for each in steps_of([term])}
    return len(features_of([term])) > 1 or bool(names - {"add", "sub", "mul", "div", "abs", "square"})


def _has_no_pole(term: Term) -> bool:
    """Whether every divisor, and whatever is logged, stays clear of 0 on any input."""
    risky = (each.operands[-1] for each in steps_of([term]) if each.primitive.name in ("div", "log"))
    return all(fixed_sign(each, 2e-9) in (1, -1) for each in risky)


def _compares_like_with_like(term: Term, cells: np.ndarray) -> bool:
    """Columns have no units, so things that are added or compared must at least be of one size."""
    for each in steps_of([term]):
        if each.primitive.name in _COMPARING and not any(
            isinstance(operand, float) for operand in each.operands
        ):
            small, large = sorted(np.abs(term_values(list(each.operands), cells)).mean(axis=1))
            if large > _LIKE_SIZES * small:
                return False
    return True


def _held(term: Term, values: np.ndarray) -> Term:
    """The term, with a limit if a new mix of the columns could take it far from its training values."""
    (lowest, highest), low, high = interval_of(term), values.min().item(), values.max().item()
    unit = 10.0 ** math.floor(math.log10((high - low) / 2))
    if highest > high + 2 * (high - low):
        term = step("min", term, float(f"{math.ceil(high / unit) * unit:.12g}"))
    if lowest < low - 2 * (high - low):
        term = step("max", term, float(f"{math.floor(low / unit) * unit:.12g}"))
    return term
