"""Improves and prunes a formula, one score at a time."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .complexity import Prices
from .factors import Product
from .fit import Fit, Residuals
from .newton_step import NewtonStep

_MOST_STEPS = 10
_FEW_SCORES = 30  # with more, a second pass would double the time of a long pruning

Proposer = Callable[[Residuals, Prices, np.random.Generator], Iterable[Product]]


def improve(fit: Fit, prices: Prices, proposers: Sequence[Proposer] = (), generator: Any = None) -> None:
    """Give each score one step, in which the proposers' terms may enter."""
    for residuals in fit.each_score():
        offers = [each for propose in proposers for each in propose(residuals, prices, generator)]
        step = NewtonStep(residuals, offers, prices)
        fit.judged += len(step.products) - len(residuals.products)
        if (result := step.if_better()) is not None:
            fit.adopt(residuals.number, *result)
        if proposers and not fit.is_projection:
            fit.problem.budget.check_time()


def prune(fit: Fit, per_node: float, share: float) -> None:
    """Drop up to a `share` of each score's terms, if they are not worth this price."""
    spare = max(fit.uses.total() - 1, 1)
    numbers = [number for number, score in enumerate(fit.scores) if score.products]
    for residuals in fit.each_score(numbers):
        count = len(residuals.products)
        step = NewtonStep(residuals, [], Prices(0.0, per_node))
        score, values = step.with_drops(min(round(share * count) or 1, spare))
        fit.adopt(residuals.number, score, values)
        spare -= count - len(score.products)
    if len(fit.scores) > 1 and _soften(fit) and len(fit.scores) <= _FEW_SCORES:
        improve(fit, Prices(0.0))


def _soften(fit: Fit) -> bool:
    """Halve all weights while that helps. Large ones that balanced each other cannot fall singly."""
    base, share = fit.problem.baseline[:, None], 1.0

    def loss_at(share: float) -> float:
        values = base + share * (fit.values - base)
        first_class = fit.loss.values(values, np.zeros(values.shape[1], np.int64)) + values[0]
        return (first_class - (fit.targets * values).sum(axis=0)) @ fit.weights

    loss = loss_at(share)
    while share > 1e-6 and (halved := loss_at(share / 2)) < loss:
        share, loss = share / 2, halved
    if share < 1:
        biases = fit.problem.baseline * (1 - share) + share * np.array([each.bias for each in fit.scores])
        pairs = zip(fit.scores, biases.tolist(), strict=True)
        fit.restore([each._replace(weights=share * each.weights, bias=bias) for each, bias in pairs])
    return share < 1


def settle(fit: Fit, prices: Prices) -> None:
    """Take steps until the values stand still."""
    for _ in range(_MOST_STEPS if fit.uses else 0):
        before = fit.values.copy()
        improve(fit, prices)
        if np.abs(fit.values - before).mean() < 0.01:
            break
