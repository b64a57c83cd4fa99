"""Puts proposed terms before the head, which takes those that pay."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..model.terms import Term
from .head import Head
from .pool import Pool
from .refit import UNSETTLED, NewtonStep, settled
from .scoring import ScoreTest
from .variants import simpler

_ALIKE = 0.7  # the correlation with its original that makes a simpler form worth a try
_MOST_SWAPS = 200  # weights of simpler forms in one step
_ENTRIES = 40  # new weights that one step weighs against each other


class Offer(NamedTuple):
    """Terms and their gains, shaped (terms, scores). An infinite gain is always considered."""

    pool: Pool
    gains: np.ndarray


def best_of(test: ScoreTest, pool: Pool) -> Offer:
    gains = test.gains_of(pool)
    best = np.argsort(-gains.max(axis=1))[:_ENTRIES]
    best = best[gains[best].max(axis=1) > 0]
    return Offer(pool.take(best), gains[best])


def new_terms(test: ScoreTest, terms: Iterable[Term]) -> Offer:
    return best_of(test, Pool.of(list(dict.fromkeys(terms)), test.head.data))


def simplifications(head: Head, originals: Iterable[int]) -> Offer:
    """Simpler forms of some of the head's terms. They gain nothing beside these, but may take their place."""
    edits = {edit: i for i in originals for edit in simpler(head.pool.terms[i], head.data.cells)}
    pool, sources = Pool.of(list(edits), head.data), np.array(list(edits.values()), np.int64)
    old, new = head.pool.values[sources], pool.values
    likeness = np.vecdot(old, new) ** 2 / np.maximum(np.vecdot(old, old) * np.vecdot(new, new), 1e-20)
    alike = np.argsort(-likeness)
    n_weights = np.count_nonzero(head.weights, axis=0)[sources[alike]].cumsum()
    alike = alike[(likeness[alike] > _ALIKE**2) & (n_weights <= _MOST_SWAPS)]
    return Offer(pool.take(alike), np.where(head.weights.T[sources[alike]] != 0, np.inf, -1.0))


def take_up(test: ScoreTest, offers: Sequence[Offer], max_adds: int) -> Head:
    """The head after a refit in which the best of the offers may enter. Of equal terms, the first counts."""
    head, costs = test.head, test.costs
    own, elsewhere = head.pool, np.full(head.weights.T.shape, -1.0)
    if len(head.biases) > 1:  # a present term may enter another score, and its nodes are paid for
        gains = test.gains(own.values, costs.of(own.shapes)[0], np.zeros(len(own.terms)))
        elsewhere = np.where(head.weights.T == 0, gains, -1.0)
    known, new = set(own.terms), []
    for pool, gains in offers:
        rows = np.array([row for row, term in enumerate(pool.terms) if term not in known], np.int64)
        new.append(Offer(pool.take(rows), gains[rows]))
        known.update(pool.terms)
    gains = np.vstack([elsewhere, *(each.gains for each in new)])
    best = np.sort(gains[(gains >= 0) & (gains < np.inf)])[-max(_ENTRIES, 2 * max_adds) :]
    wanted = gains >= (best[0] if len(best) else 0.0)
    head, gain = NewtonStep(head, costs, own.join(*(each.pool for each in new)), wanted.T).improve(max_adds)
    return settled(head, costs, steps=int(gain > UNSETTLED))
