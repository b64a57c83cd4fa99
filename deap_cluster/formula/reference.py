"""The reference: the runs' formulas and some ridge fits, blended as the held-out rows prefer.

It predicts better than any one of them, and is too long to read.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import softmax

from .basis import Basis
from .fit import Score, score_values
from .newton_step import LEAST_RIDGE
from .problem import Problem
from .state import Runs

LARGEST_SHARE = 1.5  # above 1, since a member may have shrunk too much
_SHARE_PRICE = 0.3  # nats; keeps out a member that adds next to nothing
_PULL = 30.0  # nats for a squared share
_CLOSE = 1.5  # members count as close within this many roots of the held-out loss, about its standard error
_RIDGE_SHARE = 0.05  # of the runs' ridge, since the reference is shrunk already


class Reference(NamedTuple):
    """The blend's scores, and the lowest held-out loss and its noise, of the blend or any member."""

    scores: list[Score]
    loss: float
    noise: float


def blend(problem: Problem, basis: Basis, members: Sequence[Runs]) -> Reference:
    """Mix the members in the shares with the lowest held-out loss. The rest goes to a constant."""
    base, (targets, weights) = problem.baseline[:, None], problem.held_out_rows
    held_out = np.array([problem.on_held_out([score_values(basis, run) for run in runs]) for runs in members])
    effects, evidence = held_out - base, weights / min(problem.held_out_loss_of(each)[1] for each in held_out)

    # Few rows cannot tell close members apart, so the shares are drawn toward an even mix of those.
    losses = np.array([problem.loss.values(each, targets) @ evidence for each in held_out])
    even = softmax(-losses / (_CLOSE * np.sqrt(losses.min() + 1)))

    def objective(shares: np.ndarray) -> tuple[float, np.ndarray]:
        scores = np.tensordot(shares, effects, 1) + base
        loss = problem.loss.values(scores, targets) @ evidence
        gradient = np.tensordot(effects, problem.loss.derivatives(scores, targets)[0] * evidence, 2)
        pull = _PULL * (shares - even)
        return loss + _SHARE_PRICE * shares.sum() + pull @ (shares - even) / 2, gradient + _SHARE_PRICE + pull

    start, bounds, options = np.eye(len(members))[0], Bounds(0, LARGEST_SHARE), {"maxiter": 12, "gtol": 0.1}
    shares = minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x
    scores = []
    for number, bias in enumerate(((1 - shares.sum()) * problem.baseline).tolist()):
        summed = {each: 0.0 for each in members[0][0][number].products if each in basis.given}
        for share, runs in zip((shares / len(members[0])).tolist(), members, strict=True):
            for score in (run[number] for run in runs if share):
                bias += share * score.bias
                for product, weight in zip(score.products, score.weights.tolist(), strict=True):
                    summed[product] = summed.get(product, 0.0) + share * weight
        ridge = max(_RIDGE_SHARE * min(run[number].ridge for run in members[0]), LEAST_RIDGE)
        scores.append(Score(tuple(summed), np.array(list(summed.values())), bias, ridge))
    mixed = np.tensordot(shares, effects, 1) + base
    return Reference(scores, *min(map(problem.held_out_loss_of, [mixed, *held_out])))
