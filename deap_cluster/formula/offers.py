"""Puts proposed terms before the head, which takes those that pay."""

from collections.abc import Iterable

import numpy as np

from ..model.terms import Term
from .head import Head
from .pool import Pool
from .refit import NewtonStep, settled
from .scoring import ScoreTest
from .tuning import T
from .variants import simpler


def offer(test: ScoreTest, found: Iterable[Term], plain: Pool | None, to_simplify: Iterable[int], max_adds: int) -> Head:
    """Refit with the best of `found` and `plain`, and with simpler forms of the head's terms `to_simplify`."""
    head, costs = test.head, test.costs
    own = head.pool
    originals = {edit: i for i in to_simplify for edit in simpler(own.terms[i])}
    known = set(own.terms)
    new = [term for term in dict.fromkeys([*originals, *found]) if term not in known and not isinstance(term, float)]
    extra = Pool.of(new, head.data)
    # With more than two classes, a present term may enter another score, and its nodes are paid for.
    elsewhere = np.full(head.weights.T.shape, -1.0)
    if len(head.biases) > 1:
        gains = test.gains(own.values, costs.of(own.terms)[0], np.zeros(len(own.terms)))
        elsewhere = np.where(head.weights.T == 0, gains, -1.0)
    gains = np.vstack([elsewhere, test.gains(extra.values, *costs.of(new))])
    entries = max(T.entries, 2 * max_adds)
    if plain is not None:
        known.update(new)
        plain_gains = test.gains(plain.values, *costs.of(plain.terms))
        best = plain_gains.max(axis=1)
        top = [i for i in np.argsort(-best)[:entries].tolist() if best[i] > 0 and plain.terms[i] not in known]
        gains, extra = np.vstack([gains, plain_gains[top]]), extra.join(plain.take(np.array(top, np.int64)))
    wanted = gains >= np.sort(gains, axis=None)[-entries:][:1].max(initial=0.0)
    # A simpler form gains nothing beside its original, but it may take its place.
    for row, term in enumerate(new):
        if (original := originals.get(term)) is not None and _alike(extra.values[row], own.values[original]):
            wanted[len(own.terms) + row] |= head.weights[:, original] != 0
    useful = np.flatnonzero(wanted[len(own.terms) :].any(axis=1))
    wanted = np.vstack([wanted[: len(own.terms)], wanted[len(own.terms) + useful]])
    head, gain = NewtonStep(head, costs, extra.take(useful), wanted.T).improve(max_adds)
    return settled(head, costs, T.newton if gain > T.prog else 0, T.prog)


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    return float(first @ second) ** 2 > 0.5 * float(first @ first) * float(second @ second)
