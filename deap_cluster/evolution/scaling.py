"""Linear scaling, compiled: the best straight line through each individual's outputs, and what it leaves.

`outputs` is shaped (individuals, rows). `lines` holds a row of slopes and a row of intercepts.
"""

import numpy as np

from ..jit import exact, kernel, reordered
from .individual import WORST

_TINY = 1e-100  # below this, squares underflow


def best_lines(outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, rounding: float) -> np.ndarray:
    """By least squares. Outputs whose spread is within the share `rounding` of their mean get slope 0."""
    lines = np.empty((2, len(outputs)))
    _fit(*_flat(outputs, targets, weights), rounding, lines)
    return lines


def means_and_deviations(outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shaped (2, individuals, scores), for outputs shaped (individuals, scores, rows).

    Each score has its own row of `weights`.
    """
    moments = np.empty((2, *outputs.shape[:2]))
    _describe(*_flat(outputs, weights), moments)
    return moments


def write_residuals(
    outputs: np.ndarray, lines: np.ndarray, targets: np.ndarray, squared: bool, out: np.ndarray
) -> None:
    """Each scaled output less its target, kept within ±1e100, or the square of that."""
    _subtract(*_flat(outputs, targets, lines), squared, out)


def _flat(*arrays: np.ndarray) -> list[np.ndarray]:
    return [np.require(each, np.float64, ["C", "W"]) for each in arrays]


@reordered
def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    weighted = total = 0.0
    for i in range(len(values)):
        weighted += weights[i] * values[i]
        total += weights[i]
    return weighted / total


@exact
def _less(value: float, mean: float) -> float:
    """Apart from the sums, which may be reordered and would then cancel."""
    return value - mean


@reordered
def _moments(
    values: np.ndarray, mean: float, targets: np.ndarray, middle: float, weights: np.ndarray
) -> tuple[float, float]:
    """The variance of `values`, and their covariance with the targets."""
    squares = products = total = 0.0
    for i in range(len(values)):
        deviation = _less(values[i], mean)
        squares += weights[i] * deviation * deviation
        products += weights[i] * deviation * _less(targets[i], middle)
        total += weights[i]
    return squares / total, products / total


@kernel
def _fit(
    outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, rounding: float, lines: np.ndarray
) -> None:
    middle = _mean(targets, weights)
    for n in range(len(outputs)):
        mean = _mean(outputs[n], weights)
        variance, covariance = _moments(outputs[n], mean, targets, middle, weights)
        varies = np.sqrt(variance) > max(rounding * abs(mean), _TINY)
        slope = covariance / variance if varies else 0.0
        lines[0, n], lines[1, n] = slope, middle - slope * mean if varies else middle


@kernel
def _describe(outputs: np.ndarray, weights: np.ndarray, moments: np.ndarray) -> None:
    for n in range(len(outputs)):
        for k in range(len(weights)):
            values = outputs[n, k]
            mean = _mean(values, weights[k])
            moments[0, n, k] = mean
            moments[1, n, k] = np.sqrt(_moments(values, mean, values, mean, weights[k])[0])


@kernel
def _subtract(
    outputs: np.ndarray, targets: np.ndarray, lines: np.ndarray, squared: bool, out: np.ndarray
) -> None:
    for n in range(len(outputs)):
        slope, intercept, own, residuals = lines[0, n], lines[1, n], outputs[n], out[n]
        for i in range(len(targets)):
            residual = own[i] * slope + intercept - targets[i]
            residual = residual if abs(residual) <= -WORST else WORST
            residuals[i] = residual * residual if squared else residual
