"""The rounds of the search. Each lowers the price of terms, until the held-out loss stops falling."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..evolution.toolbox import Toolbox
from ..model.terms import Term
from .basis import Basis
from .complexity import Prices
from .factors import Factor
from .fitting import Fit
from .individual import Formula, FormulaSpace, size_limit
from .problem import Problem
from .proposers import edited, evolved, paired, scanned, shared
from .score_test import ScoreTest
from .state import Runs, State
from .step import Score
from .variables import values_of

Result = TypeVar("Result")

PROPOSERS = (scanned, edited, evolved, shared)
_PAIRING_ROUNDS = 4
_EVOLVING_ROUNDS = (2, 6)
_FIRST_PRICE = 0.01  # of a score's loss before it has any term
_FAIR_PRICE, _LOWEST_PRICE = 1.0, 0.05  # at the first, a term that chance made rarely enters
_PATIENCE = 3
_SECONDS_A_CELL = 1e-7


class Search:
    """A toolbox's `evaluate` and `mutate`. `judged` counts the candidate terms."""

    def __init__(self, toolbox: Toolbox, problem: Problem, space: FormulaSpace, table: str) -> None:
        self.toolbox, self.problem, self.space, self.table = toolbox, problem, space, table
        self.judged = 0

    def evaluate(self, individual: Formula) -> tuple[float]:
        """Minus the lowest held-out loss that the formula's search has reached."""
        return (-self.state_of(individual).best_loss * self.problem.loss_unit,)

    def mutate(self, individual: Formula) -> tuple[Formula]:
        """Give the formula one round of the search, in place."""
        if not (state := self.state_of(individual)).is_finished:
            individual.search = state = self._next(state)
            if state.best_round == state.round:
                basis = self.basis_of(state)
                self.space.write(
                    individual.genes, [[*map(basis.term_of, each.products)] for each in state.best[0]]
                )
        del individual.fitness.values
        return (individual,)

    def state_of(self, individual: Formula) -> State:
        """The individual's state. Without one for this table, a search starts from the genes' terms."""
        if individual.search is None or individual.search[0] != self.table:
            self.space.check(individual.genes[None])
            with self.problem.budget.until(np.inf):
                individual.search = self._first(self.space.read(individual.genes))
        individual.search = State.of(individual.search)
        return individual.search

    def basis_of(self, state: State) -> Basis:
        return self.problem.basis_with(self.space.unpack(state.given), self.space.unpack(state.evolved))

    def each_run(self, task: Callable[[int], Result]) -> list[Result]:
        """`task` of each run's number, on the toolbox's threads."""
        problem = self.problem
        results: list[Any] = [None] * len(problem.held_out)

        def some(start: int, stop: int) -> None:
            results[start:stop] = map(task, range(start, stop))

        # On a short table the threads would mostly wait for Python's lock.
        seconds = problem.basis.n_rows * _SECONDS_A_CELL * (100 if problem.basis.n_rows > 2000 else 0.01)
        problem.budget.in_chunks(some, len(results), seconds)
        return results

    def fit_of(self, run: int, runs: Runs, basis: Basis, noise: float) -> Fit:
        problem = self.problem
        return Fit(
            problem, basis, runs[run], np.maximum(problem.data.weights - problem.held_out[run], 0), noise
        )

    def _first(self, terms: Sequence[Sequence[Term]]) -> State:
        problem, constraints = self.problem, self.problem.constraints
        terms = [
            list(
                dict.fromkeys(
                    [
                        *constraints.included,
                        *(each for each in own if not np.isnan(constraints.sign_of(each))),
                    ]
                )
            )
            for own in terms
        ]
        given = list(dict.fromkeys(term for own in terms for term in own))
        basis = problem.basis_with(given, [])
        products = {term: (Factor(v),) for v, term in enumerate(given, len(problem.basis.variables))}
        scores = tuple(
            Score(tuple(products[term] for term in own), np.zeros(len(own)), bias)
            for own, bias in zip(terms, problem.baseline.tolist(), strict=True)
        )
        runs = (scores,) * len(problem.held_out)
        loss, noise = problem.prior_loss
        per_nat = max(_FIRST_PRICE * loss * problem.evidence / noise / len(scores), 1.25 * _FAIR_PRICE)
        if given:
            fits = self.each_run(lambda run: self.fit_of(run, runs, basis, noise).settled(Prices(per_nat)))
            runs, (loss, noise) = _runs_of(fits), problem.held_out_loss([each.values for each in fits])
        packed = self.space.pack(given), self.space.pack([])
        return State(self.table, *packed, 0, per_nat, runs, loss, noise, runs, loss, 0)

    def _next(self, state: State) -> State:
        problem, number = self.problem, state.round + 1
        if number in _EVOLVING_ROUNDS:
            state = self._with_evolved(state)
        basis, prices = self.basis_of(state), Prices(state.per_nat)
        proposers = [*PROPOSERS, *[paired] * (number <= _PAIRING_ROUNDS)]

        def improved(run: int) -> Fit:
            fit = self.fit_of(run, state.runs, basis, state.noise)
            # Seeded by the place alone, so that the user's seed changes nothing but the evolved terms.
            fit.improve(prices, proposers, np.random.default_rng((number, run, 0)))
            return fit

        fits = self.each_run(improved)
        self.judged += sum(each.judged for each in fits)
        runs, (loss, noise) = _runs_of(fits), problem.held_out_loss([each.values for each in fits])
        per_nat = state.per_nat * (0.5 if state.per_nat > 2 * _FAIR_PRICE else 0.8)
        if state.per_nat <= 2 * _FAIR_PRICE and loss < (1 - 0.02) * state.loss:
            per_nat = state.per_nat
        state = state._replace(round=number, runs=runs, loss=loss, noise=noise, per_nat=per_nat)
        if loss < state.best_loss:
            state = state._replace(best=runs, best_loss=loss, best_round=number)
        has_turned = number - state.best_round >= _PATIENCE and per_nat < 0.6 * _FAIR_PRICE
        is_full = max(each.size for each in fits) > 1.0 * size_limit(len(runs[0]))
        return state._replace(is_finished=has_turned or is_full or per_nat < _LOWEST_PRICE)

    def _with_evolved(self, state: State) -> State:
        """The state with the terms that the toolbox's two searches find, as further variables."""
        toolbox, known = self.toolbox, self.space.unpack(state.evolved)
        fit = Fit(self.problem, self.basis_of(state), state.runs[0], self.problem.data.weights, state.noise)
        test = ScoreTest(fit, toolbox.randomness.generator())
        found = [
            term
            for search in (toolbox.evolve_programs, toolbox.evolve_units)
            for term in search(test, toolbox.randomness.generator())
        ]
        self.judged += test.judged
        new = [term for term in dict.fromkeys(found) if term not in known]
        new = [
            term
            for term, values in zip(new, values_of(new, self.problem.data.cells), strict=True)
            if np.ptp(values)
        ]
        return state._replace(evolved=self.space.pack([*known, *new]))


def _runs_of(fits: Sequence[Fit]) -> Runs:
    return tuple(tuple(each.scores) for each in fits)
