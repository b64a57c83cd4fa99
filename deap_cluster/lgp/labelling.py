"""The rules that turn programs' raw outputs into scores, and so into labels."""

import math
from typing import NamedTuple

import numpy as np

from ..data.statistics import moments_of
from .measures import ROUNDING, TINY, membership_width

_WIDEST_GAP = 100  # standard deviations between the means, so that two constants get a finite slope
_ZERO_IS_IN = 1e-12  # a bias that gives an output of exactly 0 to class 1


class Rule(NamedTuple):
    """A score is slope * output + bias or, where there are `centres`, slope * (output - centre)² + bias.

    Each array is shaped (individuals, programs).
    """

    slopes: np.ndarray
    biases: np.ndarray
    centres: np.ndarray | None = None

    def labels(self, outputs: np.ndarray) -> np.ndarray:
        """Class numbers shaped (individuals, rows), for outputs shaped (individuals, programs, rows)."""
        with np.errstate(all="ignore"):
            scores = outputs if self.centres is None else (outputs - self.centres[..., None]) ** 2
            if (self.slopes != 1).any() or self.biases.any():
                scores = scores * self.slopes[..., None]
                scores += self.biases[..., None]
        return labels_of(scores)


def labels_of(scores: np.ndarray) -> np.ndarray:
    """Class numbers for scores shaped (..., scores, rows). With one score they are booleans."""
    return scores[..., 0, :] > 0 if scores.shape[-2] == 1 else scores.argmax(axis=-2)


def by_sign(shape: tuple[int, ...], zero_is_in: bool = False) -> Rule:
    """The output is the score."""
    return Rule(np.ones(shape), np.full(shape, _ZERO_IS_IN * zero_is_in))


def by_nearer_mean(outputs: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> Rule:
    """The score is the log-odds of two equally wide Gaussians, around the class's mean and the others'."""
    (mean_in, sd_in), (mean_out, sd_out) = (
        _moments(outputs, side * weights) for side in (inside, 1 - inside)
    )
    gaps = mean_in - mean_out
    differ = np.abs(gaps) > np.maximum(ROUNDING * np.maximum(np.abs(mean_in), np.abs(mean_out)), TINY)
    variances = np.maximum((sd_in**2 + sd_out**2) / 2, (gaps / _WIDEST_GAP) ** 2)
    slopes = np.divide(gaps, variances, out=np.zeros_like(gaps), where=differ)
    return Rule(slopes, -slopes * (mean_in + mean_out) / 2)


def by_membership(outputs: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> Rule:
    """The score is log(2 × membership), which is positive where the membership is above a half."""
    means, deviations = _moments(outputs, inside * weights)
    widths = np.vectorize(membership_width, [np.float64])(means, deviations**2)
    return Rule(-0.5 / widths**2, np.full(means.shape, math.log(2.0)), means)


def _moments(outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Means and then deviations, shaped (2, individuals, programs). Each program has its own `weights`."""
    return np.stack([moments_of(outputs[:, k], each) for k, each in enumerate(weights)], axis=-1)
