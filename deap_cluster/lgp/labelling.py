"""The rules that turn programs' raw outputs into scores, and so into labels."""

import math
from typing import NamedTuple

import numpy as np

from ..evolution.scaling import means_and_deviations
from ..jit import kernel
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
    """Class numbers for scores shaped (individuals, scores, rows). With one score they are booleans."""
    if scores.shape[1] == 1:
        return scores[:, 0] > 0
    labels = np.zeros((len(scores), scores.shape[2]), np.int64)
    _highest(np.ascontiguousarray(scores), labels)
    return labels


@kernel
def _highest(scores: np.ndarray, labels: np.ndarray) -> None:
    """`argmax` over the middle axis, where NumPy's does not vectorise."""
    for n in range(len(scores)):
        best, label = scores[n, 0].copy(), labels[n]
        for k in range(1, scores.shape[1]):
            score = scores[n, k]
            for i in range(len(best)):
                label[i] = k if score[i] > best[i] else label[i]
                best[i] = max(best[i], score[i])


def by_sign(shape: tuple[int, ...], zero_is_in: bool = False) -> Rule:
    """The output is the score."""
    return Rule(np.ones(shape), np.full(shape, _ZERO_IS_IN * zero_is_in))


def by_nearer_mean(outputs: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> Rule:
    """The score is the log-odds of two equally wide Gaussians, around the class's mean and the others'."""
    outputs = np.ascontiguousarray(outputs)
    (mean_in, sd_in), (mean_out, sd_out) = (
        means_and_deviations(outputs, side * weights) for side in (inside, 1 - inside)
    )
    gaps = mean_in - mean_out
    differ = np.abs(gaps) > np.maximum(ROUNDING * np.maximum(np.abs(mean_in), np.abs(mean_out)), TINY)
    variances = np.maximum((sd_in**2 + sd_out**2) / 2, (gaps / _WIDEST_GAP) ** 2)
    slopes = np.divide(gaps, variances, out=np.zeros_like(gaps), where=differ)
    return Rule(slopes, -slopes * (mean_in + mean_out) / 2)


def by_membership(outputs: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> Rule:
    """The score is log(2 × membership), which is positive where the membership is above a half."""
    means, deviations = means_and_deviations(outputs, inside * weights)
    widths = np.vectorize(membership_width, [np.float64])(means, deviations**2)
    return Rule(-0.5 / widths**2, np.full(means.shape, math.log(2.0)), means)
