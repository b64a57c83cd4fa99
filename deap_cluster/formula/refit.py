"""Proximal Newton steps, which refit the head and choose its weights at once."""

import math
from typing import Any

import numpy as np

from ..evolution.budget import seconds_left
from ..model.losses import LogLoss
from . import selection
from .blocks import sum_over_rows
from .costs import RIDGE, Costs
from .head import Head
from .pool import Pool
from .selection import shrinkage

UNSETTLED = 1.0  # nats; after a step that gains more, another is worth its time
_RESTART = 1e-4
_LUCK = 1.25  # the gap between held-out and training loss, for each nat of shrinkage
_SHARES = (1.0, 0.5, 0.2, 0.05, 0.01)  # of a step, tried in turn


class NewtonStep:
    """A quadratic model of the loss in the biases, the head's weights, and the `wanted` (scores, terms) ones.

    `pool` starts with the head's own terms. One model serves one step.
    """

    def __init__(
        self, head: Head, costs: Costs, pool: Pool | None = None, wanted: np.ndarray | None = None
    ) -> None:
        self.head = head
        self.pool = pool = head.pool if pool is None else pool
        n_scores = len(head.biases)
        weights = np.zeros((n_scores, len(pool.terms)))
        weights[:, : head.weights.shape[1]] = head.weights
        places = np.argwhere(weights)
        if wanted is not None:
            places = np.vstack([places, np.argwhere(wanted & (weights == 0))])
        self.owners, self.terms = owners, terms = places.T
        self.start = np.concatenate([head.biases, weights[owners, terms]])
        seconds_a_row = 2e-11 * len(self.start) * (len(self.start) + 100)
        self.hessian, slopes, noise_sums = sum_over_rows(
            self.derivatives, len(head.data.targets), seconds_a_row
        )
        lassos, knees = costs.penalties(pool.shapes, head.spreads(noise_sums))
        self.ridges = np.full(len(self.start), 1e-6)
        self.ridges[n_scores:] = RIDGE
        # The last two keep the matrix positive despite float32 rounding and the softmax's free constant.
        self.hessian.flat[:: len(self.start) + 1] += self.ridges + 1e-5 * self.hessian.diagonal() + 1e-4
        self.table = np.zeros((selection.N_ROWS, len(self.start)))
        self.table[selection.WEIGHT] = self.start
        self.table[selection.SLOPE] = slopes - self.ridges * self.start
        self.table[selection.KNEE] = 1
        own = self.table[:, n_scores:]
        own[selection.LASSO] = lassos[owners, terms]
        own[selection.KNEE] = knees[owners, terms]
        own[selection.PRICE] = 2 * costs.node_price
        own[selection.TERM_PRICE] = costs.of(pool.shapes)[1, terms]
        own[selection.TERM_SIZE] = pool.sizes[terms]
        own[selection.TERM] = np.unique(terms, return_inverse=True)[1] + 1

    def derivatives(self, rows: slice) -> tuple[Any, Any, Any]:
        """The loss's Hessian and downhill slopes on these rows, and the terms' `Head.noise_sums`."""
        head, n_scores = self.head, len(self.head.biases)
        owners = np.concatenate([np.arange(n_scores), self.owners])
        values, weights = self.pool.values[:, rows], head.data.weights[rows].astype(np.float32)
        design = np.ones((len(owners), len(weights)), np.float32)
        np.take(values, self.terms, axis=0, out=design[n_scores:], mode="clip")
        slopes = (design @ head.lines[0, :, rows].T)[np.arange(len(owners)), owners]
        hessian = LogLoss(len(head.data.classes)).hessian(
            design, owners, head.scores[:, rows], head.data.targets[rows], weights
        )
        return hessian.astype(np.float64), slopes, head.noise_sums(values, rows)

    def _penalty(self, parameters: np.ndarray) -> float:
        lassos, knees = self.table[selection.LASSO], self.table[selection.KNEE]
        return float(shrinkage(parameters, lassos, knees).sum() + self.ridges @ parameters**2 / 2)

    def _head_at(self, parameters: np.ndarray) -> Head:
        n_scores = len(self.head.biases)
        weights = np.zeros((n_scores, len(self.pool.terms)))
        weights[self.owners, self.terms] = parameters[n_scores:]
        return Head.of(self.head.data, self.pool, weights, parameters[:n_scores])

    def improve(self, max_adds: int = 0) -> tuple[Head, float]:
        """The head after the step, and by how many nats that changed it."""
        selection.choose_weights(self.hessian, self.table, max_adds, math.inf)
        start, target = self.start, self.table[selection.WEIGHT]
        before = self.head.loss + self._penalty(start)
        dropped = (start != 0) & (target == 0)
        refund = (self.table[selection.PRICE] + self.table[selection.TERM_PRICE]) @ dropped
        for share in _SHARES:
            trial = target if share == 1 else start + share * (target - start)
            head = self._head_at(trial)
            if (gain := before - head.loss - self._penalty(trial)) >= -1e-3 - refund:
                return head, abs(gain)
        return self.head, 0.0

    def cut(self, max_size: int) -> tuple[Head, float]:
        """The head with at most `max_size` nodes in terms and weights, and the last node's worth in nats."""
        worth = selection.choose_weights(self.hessian, self.table, 0, float(max_size))
        target = self.table[selection.WEIGHT]
        start = np.where(target == 0, 0.0, self.start)
        # Far from the optimum the model misleads, so the remaining weights may do better to stay or shrink.
        heads = map(self._head_at, (target, (start + target) / 2, start / 2))
        best, priors = min(heads, key=lambda head: head.loss), Head.empty(self.head.data)
        if best.loss > priors.loss:  # large weights that cancelled; Newton's method recovers best from near 0
            best = Head(best.data, best.pool, best.weights * _RESTART, priors.biases)
        return best, worth


def settled(head: Head, costs: Costs, steps: int = 4, tolerance: float = UNSETTLED) -> Head:
    """The head after Newton steps that add nothing, until one gains under `tolerance` nats or time is up."""
    for _ in range(steps):
        head, gain = NewtonStep(head, costs).improve()
        if gain < tolerance or seconds_left() <= 0:
            break
    return head


def shrinkage_of(head: Head, costs: Costs) -> float:
    """What the head's weights pay for their size, in nats."""
    spreads = head.spreads(head.noise_sums(head.pool.values))
    return float(shrinkage(head.weights, *costs.penalties(head.pool.shapes, spreads)).sum())


def objective_of(head: Head, costs: Costs) -> float:
    """What the steps minimise, but for the ridge."""
    prices = costs.of(head.pool.shapes)[1].sum() + 2 * costs.node_price * np.count_nonzero(head.weights)
    return head.loss + shrinkage_of(head, costs) + float(prices)


def validation_loss(head: Head, costs: Costs) -> float:
    """An estimate of the mean log loss on new rows. The luck in a fit is near the shrinkage that it paid."""
    return (head.loss + _LUCK * shrinkage_of(head, costs)) / float(head.data.weights.sum())
