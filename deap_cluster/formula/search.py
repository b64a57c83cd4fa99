"""The rounds of the search. Each lowers the price of terms, until the held-out loss stops falling."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from ..evolution.toolbox import Toolbox
from ..model.terms import Term
from .basis import Basis
from .complexity import Prices
from .factors import Factor
from .fit import Fit, Score, score_values
from .fitting import improve, settle
from .individual import Formula, FormulaSpace, size_limit
from .problem import Problem
from .proposers import directed, edited, evolved, paired, recombined, scanned, shared
from .ridge import plain_lists, ridge_runs
from .score_test import ScoreTest
from .state import Runs, State
from .variables import term_values

PROPOSERS = (scanned, edited, recombined, directed, evolved, shared)
_PAIRING_ROUNDS, _PAIRING_STEPS = 4, 40  # with many classes, some column always says something alone
_EVOLVING_ROUNDS = (2, 6)

# Prices for a nat of description length. At 1, a term that chance made rarely enters.
_FIRST_PRICE = 0.01  # of a score's loss before it has any term
_HIGH_PRICE = 2.0  # a higher one halves in each round
_FALL = 0.72
_LOW_PRICE = 0.22  # the search does not end above this
_LOWEST_PRICE = 0.05

_GOOD_PROGRESS = 0.02  # the share of the held-out loss that a round must remove to keep its price
_PATIENCE = 4  # rounds
_STEPS_TO_OVERTAKE = 200  # a run that trails the linear model this long is given up, which takes many classes


class Search:
    """A toolbox's `evaluate` and `mutate`. `judged` counts the candidate terms."""

    def __init__(self, toolbox: Toolbox, problem: Problem, space: FormulaSpace, fingerprint: str) -> None:
        self.toolbox, self.problem, self.space, self.fingerprint = toolbox, problem, space, fingerprint
        self.judged = 0

    def evaluate(self, individual: Formula) -> tuple[float]:
        """Minus the lowest held-out loss that the formula's search has reached."""
        return (-self.state_of(individual).best_loss * self.problem.loss_unit,)

    def mutate(self, individual: Formula) -> tuple[Formula]:
        """Give the formula one round of the search, in place."""
        if not (state := self.state_of(individual)).is_finished:
            individual.search = state = self._next(state)
            if state.best_round == state.round:
                term_of = self.basis_of(state).term_of
                self.space.write(individual.genes, [[*map(term_of, each.products)] for each in state.best[0]])
        del individual.fitness.values
        return (individual,)

    def state_of(self, individual: Formula) -> State:
        """The individual's state. Without one for this table, a search starts from the genes' terms."""
        if individual.search is None or individual.search[0] != self.fingerprint:
            self.space.check(individual.genes[None])
            with self.problem.budget.until(np.inf):
                individual.search = self._first(self.space.read(individual.genes))
        individual.search = State.of(individual.search)
        return individual.search

    def basis_of(self, state: State) -> Basis:
        return self.problem.basis_with(self.space.unpack(state.given), self.space.unpack(state.evolved))

    def fit_of(self, run: int, runs: Runs, basis: Basis, noise: float) -> Fit:
        return Fit(self.problem, basis, runs[run], self.problem.seen[run], noise)

    @cached_property
    def linear(self) -> Runs:
        """For each run, a ridge fit of the plain columns."""
        return ridge_runs(self.problem, self.problem.basis, plain_lists(self.problem))

    def dense(self, state: State) -> Runs:
        """For each run, a ridge fit of its terms and the plain columns, which gives each to every class."""
        pairs = zip(state.runs, self.linear, strict=True)
        lists = [
            [product for score in (*run, linear[0]) for product in score.products] for run, linear in pairs
        ]
        return ridge_runs(self.problem, self.basis_of(state), lists)

    def trails_linear(self, state: State) -> bool:
        """Whether the runs have had their chance, and still do worse than `linear`."""
        is_overdue = state.round * self.problem.loss.n_scores >= _STEPS_TO_OVERTAKE
        return is_overdue and self.linear_loss < state.best_loss

    def _first(self, terms: Sequence[Sequence[Term]]) -> State:
        """The state before any round, in which each score has its `terms` and the included ones."""
        problem, constraints = self.problem, self.problem.constraints
        allowed = ([each for each in own if not np.isnan(constraints.sign_of(each))] for own in terms)
        terms = [list(dict.fromkeys([*constraints.included, *own])) for own in allowed]
        given = list(dict.fromkeys(term for own in terms for term in own))
        products = {term: (Factor(v),) for v, term in enumerate(given, len(problem.basis.variables))}
        scores = Score.unweighted([tuple(products[term] for term in own) for own in terms], problem.baseline)
        runs, (loss, noise) = (scores,) * len(problem.held_out), problem.prior_loss
        per_nat = max(_FIRST_PRICE * loss * problem.evidence / noise / len(scores), 1.0)
        per_nat = _LOW_PRICE if problem.is_tiny else per_nat
        if given:
            fits = [self.fit_of(run, runs, problem.basis_with(given, []), noise) for run in range(len(runs))]
            self.problem.side_by_side([partial(settle, each, Prices(per_nat)) for each in fits])
            runs, loss, noise = self._outcome(fits)
        packed = self.space.pack(given), self.space.pack([])
        return State(self.fingerprint, *packed, 0, per_nat, runs, loss, noise, runs, loss, 0)

    def _next(self, state: State) -> State:
        number, per_nat = state.round + 1, state.per_nat
        self.linear  # noqa: B018 - first, as it is the quickest way to a fair model if time is short
        if number in _EVOLVING_ROUNDS:
            state = self._with_evolved(state)
        is_pairing = number <= min(_PAIRING_ROUNDS, _PAIRING_STEPS / self.problem.loss.n_scores)
        is_pairing |= not any(score.products for score in state.best[0])
        basis, proposers = self.basis_of(state), (*PROPOSERS, paired) if is_pairing else PROPOSERS

        def improved(run: int) -> Fit:
            fit = self.fit_of(run, state.runs, basis, state.noise)
            # Seeded by round and run, so that the user's seed changes nothing but the evolved terms.
            improve(fit, Prices(state.per_nat), proposers, np.random.default_rng((number, run, 0)))
            return fit

        fits = self.problem.side_by_side([partial(improved, run) for run in range(len(state.runs))])
        self.judged += sum(each.judged for each in fits)
        runs, loss, noise = self._outcome(fits)
        if per_nat > _HIGH_PRICE:
            per_nat /= 2
        elif loss >= (1 - _GOOD_PROGRESS) * state.loss:
            per_nat *= _FALL
        state = state._replace(round=number, runs=runs, loss=loss, noise=noise, per_nat=per_nat)
        if loss < state.best_loss:
            state = state._replace(best=runs, best_loss=loss, best_round=number)
        is_full = max(each.size for each in fits) > size_limit(len(runs[0]))
        return state._replace(is_finished=is_full or self._has_ended(state))

    def _outcome(self, fits: Sequence[Fit]) -> tuple[Runs, float, float]:
        loss, noise = self.problem.held_out_loss([each.values for each in fits])
        return tuple(tuple(each.scores) for each in fits), loss, noise

    def _has_ended(self, state: State) -> bool:
        problem = self.problem
        has_turned = state.round - state.best_round >= _PATIENCE and state.per_nat < _LOW_PRICE
        if (has_turned and not problem.is_tiny) or state.per_nat < _LOWEST_PRICE:
            return True
        return self.trails_linear(state)

    @cached_property
    def linear_loss(self) -> float:
        return self.problem.held_out_loss([score_values(self.problem.basis, run) for run in self.linear])[0]

    def _with_evolved(self, state: State) -> State:
        """The state with the terms that the toolbox's two searches find, as further variables."""
        toolbox, data, known = self.toolbox, self.problem.data, self.space.unpack(state.evolved)
        fit = Fit(self.problem, self.basis_of(state), state.runs[0], data.weights, state.noise)
        test = ScoreTest(fit, toolbox.randomness.generator())
        searches = (toolbox.evolve_programs, toolbox.evolve_units)
        found = [term for search in searches for term in search(test, toolbox.randomness.generator())]
        self.judged += test.judged
        new = [term for term in dict.fromkeys(found) if term not in known]
        varying = [
            term for term, values in zip(new, term_values(new, data.cells), strict=True) if np.ptp(values)
        ]
        return state._replace(evolved=self.space.pack([*known, *varying]))
