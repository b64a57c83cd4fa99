"""Ridge fits, in which every term has a small weight in every score. Many weak effects need that."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import compress, count

import numpy as np
from scipy.optimize import Bounds, minimize

from .basis import Basis
from .factors import Product
from .fit import Fit, Score
from .problem import Problem
from .reference import LARGEST_SHARE
from .scan import CUT, STRAIGHT, Scan
from .state import Runs
from .variables import NUMBER

_MOST_PLAIN = 200
_RIDGES = (30, 6, 1.2, 0.25, 0.05)
_LATE_STEPS = 3  # after the deadline, so that a hurried fit is more than a constant
_OPTIONS = {"maxiter": 18, "ftol": 3e-4}  # for each ridge, which starts where the last one ended


def ridge_runs(problem: Problem, basis: Basis, lists: Sequence[Sequence[Product]]) -> Runs:
    """For each run, weights on its list of products, under the ridge with the lowest held-out loss.

    A Hessian over all classes would be too large, so all runs descend together by L-BFGS.
    """
    loss, n_rows, n_runs = problem.loss, basis.n_rows, len(lists)
    products = list(dict.fromkeys(product for each in lists for product in each))
    allowed = np.array([[product in own for product in products] for own in map(set, lists)], bool)
    design = basis.design(basis.records(products), np.arange(n_rows), np.ones(n_rows), problem.data.weights)
    matrix = np.vstack([design.matrix, np.ones(n_rows, np.float32)])
    base = problem.baseline.astype(np.float32)[:, None]
    blocks = [
        (
            matrix[:, rows],
            np.tile(problem.targets[rows], n_runs),
            problem.seen[:, rows].astype(np.float32).ravel(),
        )
        for rows in problem.blocks_of(n_rows)
    ]
    shape, is_free = (loss.n_scores, n_runs, len(matrix)), np.column_stack([allowed, np.ones(n_runs)])
    is_weight = np.arange(len(matrix)) < len(products)
    pace = np.sqrt(loss.n_scores / problem.evidence)  # the optimiser's first step has length 1

    def effects_of(slopes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return (slopes.reshape(-1, len(values)).astype(np.float32) @ values).reshape(loss.n_scores, -1)

    def on_block(
        slopes: np.ndarray, values: np.ndarray, targets: np.ndarray, seen: np.ndarray
    ) -> tuple[float, np.ndarray]:
        scores = effects_of(slopes, values) + base
        gradients = (loss.derivatives(scores, targets)[0] * seen).astype(np.float32, copy=False)
        return float(loss.values(scores, targets) @ seen), gradients.reshape(-1, values.shape[1]) @ values.T

    def objective(parameters: np.ndarray, ridge: float) -> tuple[float, np.ndarray]:
        slopes = (parameters * pace).reshape(shape)
        losses, gradients = zip(
            *problem.side_by_side([partial(on_block, slopes, *each) for each in blocks]), strict=True
        )
        pulls = ridge * slopes * is_weight
        gradient = (reduce(np.add, gradients).reshape(shape) + pulls) * is_free
        return sum(losses) + np.vdot(pulls, slopes) / 2, gradient.ravel() * pace

    signs = np.tile(np.append(problem.constraints.signs_of(products, basis), 0), loss.n_scores * n_runs)
    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)) if signs.any() else None

    def stop_at_deadline(_: np.ndarray) -> None:
        if problem.budget.seconds_left() <= 0 and next(late_steps) >= _LATE_STEPS:
            raise StopIteration

    late_steps, settings = count(), {"bounds": bounds, "options": _OPTIONS, "callback": stop_at_deadline}
    best, best_loss = np.zeros(len(signs)), np.inf
    for ridge in _RIDGES:
        strength = ridge * problem.prior_loss[1]
        found = minimize(objective, best, (strength,), "L-BFGS-B", True, **settings).x
        effects = effects_of(found * pace, matrix)[:, problem.held_out.ravel() > 0]
        held_loss = min(problem.held_out_loss_of(base + share * effects)[0] for share in (1, LARGEST_SHARE))
        if not held_loss < best_loss:
            break
        best, gain, best_loss = found, best_loss - held_loss, held_loss
        if gain < 1e-3 * best_loss or problem.budget.seconds_left() <= 0:
            break
    slopes = (best * pace).reshape(shape)
    weights = slopes[:, :, :-1] / design.scales
    biases = slopes[:, :, -1] + problem.baseline[:, None] - weights @ design.means
    runs = []
    for run, mask in enumerate(allowed):
        own = tuple(compress(products, mask))
        runs.append(
            tuple(
                Score(own, each[run, mask], float(bias[run]))
                for each, bias in zip(weights, biases, strict=True)
            )
        )
    return tuple(runs)


def plain_lists(problem: Problem) -> list[list[Product]]:
    """Each run's plain terms: on a wide table, those of the columns that look best on the run's own rows."""
    basis, plain = problem.basis, problem.plain
    if len(plain) <= _MOST_PLAIN:
        return [plain] * len(problem.seen)
    owners = np.array([product[0].variable for product in plain])
    counts, lists = np.bincount(owners, minlength=len(basis.variables)), []
    constant = Score.unweighted([()] * problem.loss.n_scores, problem.baseline)
    for weights in problem.seen:
        scores = Fit(problem, basis, constant, weights, 1.0).each_score()
        gains = np.sum(
            [Scan(basis, [()], each.rows, each.figures, 0.0, 1.0).gains[0] for each in scores], axis=0
        )
        order = np.argsort(-np.where(basis.kinds == NUMBER, gains[:, STRAIGHT], gains[:, CUT]), kind="stable")
        order = order[counts[order] <= _MOST_PLAIN]
        lists.append(list(compress(plain, np.isin(owners, order[counts[order].cumsum() <= _MOST_PLAIN]))))
    return lists
