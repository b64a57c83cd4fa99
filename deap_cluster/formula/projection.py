"""Chooses the formula: the terms that follow the reference closely enough to be worth their size.

The formula is fitted to the reference's predictions, so its terms are chosen without the targets' noise.
This is projection in the sense of Piironen and Vehtari (2017).
"""

import math
from collections.abc import Iterator

import numpy as np

from .basis import Basis
from .complexity import Prices
from .factors import Factor
from .fit import Fit, Score, score_values
from .fitting import improve, prune, settle
from .problem import Problem
from .proposers import edited, recombined, scanned, shared
from .reference import Reference, blend
from .search import Search
from .state import State

# Nats, times a power of the number of rows. A long table could pay for more terms than anyone reads.
_NODE_PRICE = 0.0006
_NAT_SHARE = 0.2  # of a node's price; of equal terms, the plainer wins
_COLUMN_SIZE = 5  # nodes; each column is one more thing to collect and explain
_ODDS_SHARE = 0.7  # the reference has shrunk a column already, so it need not pay the full odds
_ROWS_TO_TELL = 2000
_NEGLIGIBLE = 0.04  # of a number's variance; it is no use to chase a much smaller error
_CHANCE_GAIN = 5.0  # nats; a held-out gain that pure noise rarely reaches. A short table needs less
_POLISHING_STEPS = 3
_KEPT_SHARE = 0.75  # of the terms, from one pruning to the next
_PRUNING_STEPS = 500  # over all scores, so that many classes are pruned in fewer, larger cuts


def node_price(problem: Problem, state: State) -> float:
    """What a unit of size costs in the chosen formula, in nats."""
    rows = problem.evidence
    if problem.data.classes is not None:
        # A row says less where its label is sure, and a person reads one class's score at a time.
        doubt = min(max(2 * state.best_loss, 0.05), 1.0)
        rows *= doubt**0.5 * _certainty(problem) ** 0.25 / max(problem.loss.n_scores - 1, 1) ** 1.5
    return _NODE_PRICE * rows**0.75


def chosen_fit(search: Search, state: State, room: int) -> Fit:
    """The formula that a search's state stands for, within a size of `room`."""
    problem, basis = search.problem, search.basis_of(state)
    start, reference = _references(search, state)
    per_node = node_price(problem, state)
    per_column = max(_COLUMN_SIZE * per_node, _odds_against_a_column(search, state)) * _certainty(problem)
    prices = Prices(_NAT_SHARE * per_node, per_node, per_column)
    prior_loss, prior_noise = problem.prior_loss
    gain = (prior_loss - reference.loss) * problem.held_out.sum() / prior_noise
    has_signal = _has_begun(search, state) and (
        gain >= min(_CHANCE_GAIN, (problem.evidence / 100) ** 1.5) or problem.is_tiny
    )
    fit = _projected(problem, basis, start, reference, prices) if has_signal else None
    if fit is None or not fit.uses:
        given = [tuple(each for each in score.products if each in basis.given) for score in state.best[0]]
        fit = Fit(
            problem, basis, Score.unweighted(given, problem.baseline), problem.data.weights, reference.noise
        )
        settle(fit, prices)
    if fit.model_size > room:
        included = problem.constraints.included
        fit.kept = basis.given & {
            (Factor(v),) for v, each in enumerate(basis.variables) if each.term in included
        }
        next(None for _ in pruning(fit, per_node) if fit.model_size <= room)
        _polish(fit, prices._replace(room=room), has_signal * (_POLISHING_STEPS + 1))
    return fit


def pruning(fit: Fit, per_node: float, stride: int = 1) -> Iterator[None]:
    """Drop terms at a rising price until only those that must stay are left. Yields after each cut."""
    while fit.uses.keys() - fit.kept and per_node < 1e100:
        before, hurry = fit.uses.total(), 4 if fit.problem.budget.seconds_left() <= 0 else 1
        kept_share = min(_KEPT_SHARE, max(before, 30) ** (-len(fit.scores) / _PRUNING_STEPS)) ** stride
        kept_share = max(kept_share**hurry if before > 8 else kept_share, 0.02)
        rise = kept_share**-2.5  # a term's worth falls about this fast with its rank
        prune(fit, per_node * rise, 1 - kept_share)
        if fit.uses.total() > (1 + kept_share) / 2 * before:
            per_node *= rise
        if fit.uses.total() < before:
            yield


def _has_begun(search: Search, state: State) -> bool:
    """Whether more than the given terms is wanted. If time ran out before any round, the ridge fit serves."""
    return state.round > 0 or search.problem.budget.seconds_left() <= 0


def _certainty(problem: Problem) -> float:
    """From 0 to 1: how well the table can tell a weak column from noise. A number says more than a label."""
    return min(problem.evidence * (4 if problem.data.classes is None else 1) / _ROWS_TO_TELL, 1.0)


def _odds_against_a_column(search: Search, state: State) -> float:
    """In nats. If few columns predict better than all of them do, any other is probably noise."""
    problem = search.problem
    if not state.round or problem.budget.seconds_left() <= 0 or search.linear_loss <= state.best_loss:
        return 0.0
    read = [
        {factor.variable for score in run for each in score.products for factor in each} for run in state.best
    ]
    n_needed = len(set.intersection(*read))
    return _ODDS_SHARE * math.log(max(len(problem.basis.variables) - n_needed, 1) / (n_needed + 1))


def _references(search: Search, state: State) -> tuple[Reference, Reference]:
    """The blend to start from, and the one to follow. They differ only with many classes."""
    problem, basis = search.problem, search.basis_of(state)
    members = [state.best, state.runs] if state.best_round < state.round else [state.best]
    if _has_begun(search, state):
        members.append(search.linear)
    if not state.round or problem.budget.seconds_left() <= 0 or search.trails_linear(state):
        return (blend(problem, basis, members),) * 2
    reference = blend(problem, basis, [*members, search.dense(state)])
    return reference if problem.loss.n_scores == 1 else blend(problem, basis, members), reference


def _projected(problem: Problem, basis: Basis, start: Reference, reference: Reference, prices: Prices) -> Fit:
    noise = reference.noise + _NEGLIGIBLE * problem.prior_loss[1] * (problem.data.classes is None)
    targets = problem.loss.predictions(score_values(basis, reference.scores))
    fit = Fit(problem, basis, start.scores, problem.data.weights, noise, targets)
    if problem.budget.seconds_left() > 0:
        improve(fit, Prices(*(each / 4 for each in prices)))
    improve(fit, prices)
    n_steps = _POLISHING_STEPS if start is reference else 2 * _POLISHING_STEPS
    _polish(fit, prices, min(n_steps, _PRUNING_STEPS // (3 * len(fit.scores))))
    return fit


def _polish(fit: Fit, prices: Prices, n_steps: int) -> None:
    """Look for terms that say the same in less room."""
    generator = np.random.default_rng(0)
    for _ in range(n_steps):
        if fit.problem.budget.seconds_left() > 0:
            improve(fit, prices, [scanned, edited, recombined, shared], generator)
    if n_steps and fit.problem.budget.seconds_left() > 0:
        improve(fit, prices)
