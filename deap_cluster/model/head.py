"""Fits a softmax head to term values by Newton's method, with a ridge on each weight."""

import numpy as np
from scipy.linalg.lapack import dposv

from .features import moments_of
from .training import TrainingData

_MAX_STEPS, _MAX_HALVINGS = 50, 25
_TOLERANCE = 1e-6  # on the Newton decrement, in nats
_BIAS_RIDGE = 1e-4  # softmax biases are only fixed up to a shared constant
_FULL_HEAD_CLASSES = 10
_LARGEST_DESIGN = 10**6  # numbers
_ROWS_PER_PARAMETER = 50


def n_scores_for(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def softmax_loss(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each score's probability, and each row's cross-entropy. A lone score is the log-odds of class 1."""
    if len(scores) == 1:
        small = np.exp(-np.abs(scores[0]))
        losses = np.log1p(small) + np.maximum(scores[0] * (1 - 2 * labels), 0.0)
        return (np.where(scores[0] > 0, 1.0, small) / (1.0 + small))[None], losses
    shifted = scores - scores.max(axis=0)
    probabilities = np.exp(shifted)
    totals = probabilities.sum(axis=0)
    probabilities /= totals
    return probabilities, np.log(totals) - shifted[labels, np.arange(len(labels))]


def targets_of(labels: np.ndarray, n_scores: int) -> np.ndarray:
    """1-of-J coding of the classes that have a score."""
    return (labels == np.arange(n_scores)[:, None] + (n_scores == 1)).astype(np.float64)


def _solve_head(
    design: np.ndarray, owners: np.ndarray, ridges: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Minimise cross-entropy plus ridge. Parameter p multiplies `design[p]` in score `owners[p]`."""
    n_scores = int(owners.max()) + 1
    membership = (owners == np.arange(n_scores)[:, None]).astype(np.float64)
    targets = targets_of(labels, n_scores)

    def measure(parameters: np.ndarray) -> tuple[np.ndarray, float]:
        probabilities, losses = softmax_loss((membership * parameters) @ design, labels)
        return probabilities, float(losses @ weights) + 0.5 * float(ridges @ parameters**2)

    parameters = np.zeros(len(owners))
    probabilities, objective = measure(parameters)
    for _ in range(_MAX_STEPS):
        slopes = ((probabilities - targets) * weights) @ design.T
        gradient = slopes[owners, np.arange(len(owners))] + ridges * parameters
        hessian = hessian_of(design, owners, probabilities, weights)
        hessian.flat[:: len(owners) + 1] += ridges + 1e-10 * hessian.diagonal()
        newton, failed = dposv(hessian, gradient)[1:]
        if failed or gradient @ newton < _TOLERANCE:
            break
        for _ in range(_MAX_HALVINGS):
            trial = measure(parameters - newton)
            if trial[1] < objective:
                parameters, (probabilities, objective) = parameters - newton, trial
                break
            newton = newton / 2
        else:
            break
    return parameters


def hessian_of(
    design: np.ndarray, owners: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The cross-entropy's Hessian, where parameter p multiplies `design[p]` in score `owners[p]`."""
    if len(probabilities) == 1:
        scaled = design * np.sqrt(weights * probabilities[0] * (1 - probabilities[0]))
        return scaled @ scaled.T
    scaled = design * (probabilities * np.sqrt(weights))[owners]
    hessian = -(scaled @ scaled.T)
    for score, own in enumerate(probabilities):
        members = np.flatnonzero(owners == score)
        block = design[members] * np.sqrt(weights * own * (1 - own))
        hessian[members[:, None], members] = block @ block.T
    return hessian


def rows_for_head(data: TrainingData) -> TrainingData:
    """A sample if the head is large and the table long, so that a fit still ends soon after its deadline."""
    n_scores = n_scores_for(len(data.classes))
    n_parameters = n_scores * (n_scores + 1 if n_scores <= _FULL_HEAD_CLASSES else 2)
    max_rows = max(_LARGEST_DESIGN // n_parameters, _ROWS_PER_PARAMETER * n_parameters)
    return data if len(data.labels) <= max_rows else data.condensed(max_rows)


def fit_head(values: np.ndarray, data: TrainingData, ridge: float = 0.1) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases for one term a score. With few classes, every score may use every term."""
    n_scores = len(values)
    # On balanced classes: a term that is constant on a much heavier class would otherwise escape the ridge.
    means, deviations = moments_of(values, data.weights / data.class_totals[data.labels])
    varies = deviations > 1e-12 * np.abs(means)
    allowed = np.eye(n_scores, dtype=bool) | (n_scores <= _FULL_HEAD_CLASSES)
    owners, terms = np.nonzero(allowed & varies)
    standard = (values[terms] - means[terms, None]) / deviations[terms, None]
    parameters = _solve_head(
        np.vstack([np.ones_like(values), standard]),
        np.r_[np.arange(n_scores), owners],
        np.r_[np.full(n_scores, _BIAS_RIDGE), np.full(len(terms), ridge)],
        data.labels,
        data.weights,
    )
    weights = np.zeros((n_scores, n_scores))
    weights[owners, terms] = parameters[n_scores:] / deviations[terms]
    return weights, parameters[:n_scores] - weights @ means
