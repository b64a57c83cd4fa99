"""Fits the weights of given terms under any `Loss`, by Newton's method with a ridge on each weight."""

import numpy as np
from scipy.linalg.lapack import dposv

from ..data.statistics import moments_of
from ..data.training import TrainingData
from .losses import Loss, default_loss, n_scores_for

_MAX_STEPS, _MAX_HALVINGS = 100, 40
_TOLERANCE = 1e-6  # on the Newton decrement, in nats
_FULL_HEAD_CLASSES = 10
_LARGEST_DESIGN = 10**6  # numbers
_ROWS_PER_PARAMETER = 50


def minimise(
    loss: Loss,
    design: np.ndarray,
    owners: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    ridges: np.ndarray,
    start: np.ndarray,
    signs: np.ndarray | None = None,
    tolerance: float = _TOLERANCE,
) -> np.ndarray:
    """The parameters with the lowest summed loss plus ridge * parameter² / 2.

    Parameter p multiplies `design[p]` in score `owners[p]`. It stays at or above 0 if `signs[p]` is 1, and at
    or below 0 if that is -1. The search ends when a step would gain less than `tolerance` nats.
    """
    signs = np.zeros(len(owners)) if signs is None else signs
    membership = owners == np.arange(loss.n_scores)[:, None]

    def measure(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        parameters = np.where(parameters * signs < 0, 0.0, parameters)
        scores = (membership * parameters) @ design
        return parameters, scores, float(loss.values(scores, targets) @ weights + ridges @ parameters**2 / 2)

    parameters, scores, objective = measure(start)
    for _ in range(_MAX_STEPS):
        slopes = (loss.derivatives(scores, targets)[0] * weights) @ design.T
        gradient = slopes[owners, np.arange(len(owners))] + ridges * parameters
        hessian = loss.hessian(design, owners, scores, targets, weights).astype(np.float64, copy=False)
        # The last part keeps the matrix positive where terms, or a softmax's biases, are redundant.
        hessian.flat[:: len(owners) + 1] += ridges + 1e3 * np.finfo(design.dtype).eps * hessian.diagonal()
        newton = _newton_step(hessian, gradient, signs * (parameters == 0))
        if gradient @ newton <= tolerance * loss.dispersion(scores, targets, weights):
            break
        for _ in range(_MAX_HALVINGS):
            if (trial := measure(parameters - newton))[2] < objective:
                parameters, scores, objective = trial
                break
            newton /= 2
        else:
            break
    return parameters


def _newton_step(hessian: np.ndarray, gradient: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The step to subtract. A parameter at its bound, whose sign `bounds` gives, stays rather than cross."""
    free = bounds * gradient <= 0
    while free.any():
        newton = np.zeros(len(gradient))
        newton[free], failed = dposv(hessian[free][:, free], gradient[free])[1:]
        if failed:
            break
        if not (crossing := bounds * newton > 0).any():
            return newton
        free &= ~crossing
    return np.zeros(len(gradient))


def fit_weights(
    values: np.ndarray,
    data: TrainingData,
    loss: Loss,
    *,
    allowed: np.ndarray | None = None,
    signs: np.ndarray | None = None,
    ridge: float = 0.1,
) -> tuple[np.ndarray, np.ndarray]:
    """Weights shaped (scores, terms) and biases, for term `values` shaped (terms, rows).

    allowed, signs: shaped like the weights; which may differ from 0, and the sign that each must keep.
    ridge: the pull on the weight of a standardised term. It does not depend on the target's units.
    """
    n_scores, baseline = loss.n_scores, loss.baseline(data.targets, data.weights)
    # On balanced classes: a term that is constant on a much heavier class would otherwise escape the ridge.
    balanced = data.weights if data.classes is None else data.weights / data.class_totals[data.targets]
    means, deviations = moments_of(values, balanced)
    varies = deviations > 1e-12 * np.abs(means)
    owners, terms = np.nonzero(varies & (np.ones((n_scores, 1), bool) if allowed is None else allowed))
    standard = (values[terms] - means[terms, None]) / deviations[terms, None]
    if loss.link == "log":  # its curvature is in the target's units
        ridge *= float(np.exp(baseline[0]))
    parameters = minimise(
        loss,
        np.vstack([np.ones((n_scores, len(data.targets))), standard]),
        np.r_[np.arange(n_scores), owners],
        data.targets,
        data.weights,
        np.r_[np.zeros(n_scores), np.full(len(terms), ridge)],
        np.r_[baseline, np.zeros(len(terms))],
        None if signs is None else np.r_[np.zeros(n_scores), signs[owners, terms]],
    )
    weights = np.zeros((n_scores, len(values)))
    weights[owners, terms] = parameters[n_scores:] / deviations[terms]
    return weights, parameters[:n_scores] - weights @ means


def rows_for_head(data: TrainingData) -> TrainingData:
    """A sample if the head is large and the table long, so that a fit still ends soon after its deadline."""
    n_scores = 1 if data.classes is None else n_scores_for(len(data.classes))
    n_parameters = n_scores * (n_scores + 1 if n_scores <= _FULL_HEAD_CLASSES else 2)
    max_rows = max(_LARGEST_DESIGN // n_parameters, _ROWS_PER_PARAMETER * n_parameters)
    return data if len(data.targets) <= max_rows else data.condensed(max_rows).by_importance()


def fit_head(values: np.ndarray, data: TrainingData, ridge: float = 0.1) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases for one term a score. With few classes, every score may use every term."""
    allowed = np.eye(len(values), dtype=bool) | (len(values) <= _FULL_HEAD_CLASSES)
    return fit_weights(values, data, default_loss(data.classes), allowed=allowed, ridge=ridge)
