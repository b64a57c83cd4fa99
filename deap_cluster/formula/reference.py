"""The reference: the runs' formulas and a linear model of the plain columns, blended as held-out rows prefer.

It predicts better than any one of them and is too long to read. The final formula is fitted to its
predictions, and so is chosen without seeing the noise in the targets (Piironen and Vehtari's projection).
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from .basis import Basis
from .factors import Product
from .fitting import values_of
from .problem import Problem
from .state import Runs
from .step import Score

_MOST_PLAIN = 200
_MOST_ITERATIONS, _PATIENCE = 60, 4
_LARGEST_SHARE = 1.1


class Reference(NamedTuple):
    """The blend's scores, its mean held-out loss, and the loss that counts as one nat."""

    scores: list[Score]
    loss: float
    noise: float


def blend(problem: Problem, basis: Basis, members: Sequence[Runs]) -> Reference:
    """Mix the members in the shares with the lowest held-out loss. The rest goes to a constant."""
    base, (targets, weights) = problem.baseline, problem.held_out_rows
    effects = np.array([problem.on_held_out([values_of(basis, run) for run in runs]) for runs in members])
    effects -= base[:, None]
    loss, unit = problem.loss, min(problem.held_out_loss_of(each + base[:, None])[1] for each in effects)
    even, pull = np.full(len(members), 1 / len(members)), 0.0

    def objective(shares: np.ndarray) -> tuple[float, np.ndarray]:
        scores = np.tensordot(shares, effects, 1) + base[:, None]
        gradients = loss.derivatives(scores, targets)[0] * weights
        return loss.values(scores, targets) @ weights / unit + pull * (shares - even) @ (
            shares - even
        ) / 2, np.tensordot(effects, gradients, 2) / unit + pull * (shares - even)

    bounds = Bounds(0, _LARGEST_SHARE)
    shares = minimize(
        objective, even, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 12, "gtol": 0.1}
    ).x
    scores = []
    for number, bias in enumerate(((1 - shares.sum()) * base).tolist()):
        summed: dict[Product, float] = defaultdict(
            float, dict.fromkeys(basis.given.intersection(members[0][0][number].products), 0.0)
        )
        for share, runs in zip(shares.tolist(), members, strict=True):
            for run in runs if share else ():
                bias += share / len(runs) * run[number].bias
                for product, weight in zip(run[number].products, run[number].weights.tolist(), strict=True):
                    summed[product] += share / len(runs) * weight
        ridge = 0.05 * min(run[number].ridge for run in members[0])
        scores.append(Score(tuple(summed), np.array(list(summed.values())), bias, ridge))
    return Reference(scores, *problem.held_out_loss_of(np.tensordot(shares, effects, 1) + base[:, None]))


def linear_runs(problem: Problem) -> Runs:
    """For each run, weights on all plain columns, from a descent that stops at the lowest held-out loss."""
    basis, loss, weights = problem.basis, problem.loss, problem.data.weights
    products = _strongest(problem, problem.plain)
    n_rows, n_runs = basis.n_rows, len(problem.held_out)
    design = basis.design(basis.records(products), np.arange(n_rows), np.ones(n_rows), weights)
    matrix = np.vstack([design.matrix, np.ones(n_rows, np.float32)])
    held = problem.held_out.astype(np.float32).ravel()
    seen = np.maximum(weights - problem.held_out, 0).astype(np.float32).ravel()
    targets, base = np.tile(problem.targets, n_runs), problem.baseline.astype(np.float32)[:, None]
    history: list[tuple[float, np.ndarray]] = []
    pace = 1 / np.sqrt(problem.evidence)  # the optimiser's first step has length 1
    ridge = 0.3 * problem.prior_loss[1]

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = (parameters * pace).reshape(-1, len(matrix))
        scores = (slopes.astype(np.float32) @ matrix).reshape(loss.n_scores, -1) + base
        losses, gradients = loss.values(scores, targets), loss.derivatives(scores, targets)[0] * seen
        history.append((float(losses @ held), slopes))
        gradient = gradients.reshape(-1, n_rows).astype(np.float32, copy=False) @ matrix.T + ridge * slopes
        return float(losses @ seen + ridge * np.square(slopes).sum() / 2), gradient.ravel() * pace

    def stop_if_past_best(_: Any) -> None:
        lowest = [each[0] for each in history]
        if (
            min(lowest[-_PATIENCE:]) > (1 - 1e-3) * min(lowest[:-_PATIENCE], default=np.inf)
            or problem.budget.seconds_left() <= 0
        ):
            raise StopIteration

    signs = np.tile(np.append(problem.constraints.signs_of(products, basis), 0), loss.n_scores * n_runs)
    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)) if signs.any() else None
    options = {"maxiter": _MOST_ITERATIONS}
    minimize(
        objective,
        np.zeros(len(signs)),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        callback=stop_if_past_best,
        options=options,
    )
    slopes = min(history, key=lambda each: each[0])[1].reshape(loss.n_scores, n_runs, -1)
    own = slopes[:, :, :-1] / design.scales
    biases = slopes[:, :, -1] + problem.baseline[:, None] - own @ design.means
    return tuple(
        tuple(
            Score(tuple(products), own[number, run], biases[number, run].item())
            for number in range(loss.n_scores)
        )
        for run in range(n_runs)
    )


def _strongest(problem: Problem, products: list[Product]) -> list[Product]:
    """As many of the plain terms as a linear model may have, by their slopes at the constant model."""
    if len(products) <= _MOST_PLAIN:
        return products
    basis, weights = problem.basis, problem.data.weights
    residuals = (problem.score_targets - problem.loss.predictions(problem.baseline[:, None])) * weights
    strengths = []
    for (factor,) in products:
        values = basis.values([(factor,)])[0]
        strengths.append(np.square(residuals @ (values - values.mean())).sum() / values.var())
    return [products[i] for i in np.sort(np.argsort(strengths)[-_MOST_PLAIN:])]
