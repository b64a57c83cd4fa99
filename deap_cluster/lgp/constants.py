"""Tunes the constants of programs by Levenberg-Marquardt, and rounds them to simple numbers."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np

from ..evolution.levenberg_marquardt import levenberg_marquardt
from .liveness import OPERAND, PRIMITIVE, THE_CONSTANT, VALUE
from .program import ProgramSpace

_STEP = 1e-7  # of a constant's size, for finite differences
_SMALLEST_SIZE = 1e-3
_PRECISION = 1e-15  # a law's constants are wanted to the last digit
_LARGEST_DENOMINATOR = 24

# From programs' values shaped (programs, rows) to residuals, and to a function that turns small changes of
# single programs' values into changes of the residuals.
Linearisation = tuple[np.ndarray, Callable[[np.ndarray, np.ndarray], np.ndarray]]


def live_constants(space: ProgramSpace, programs: np.ndarray) -> np.ndarray:
    """Which instructions are live and read their constant, shaped (programs, instructions)."""
    is_read = np.arange(VALUE - OPERAND) < space.arities[programs[..., PRIMITIVE, None].astype(np.int64)]
    return space.live(programs) & (is_read & (programs[..., OPERAND:VALUE] == THE_CONSTANT)).any(axis=-1)


def tuned(
    programs: np.ndarray,
    tunable: np.ndarray,
    values_of: Callable[[np.ndarray, np.ndarray], np.ndarray],
    residuals_of: Callable[[np.ndarray], Linearisation],
    tolerance: float,
    max_nfev: int,
) -> np.ndarray:
    """Copies of `programs` with the constants that gave the lowest sum of squared residuals.

    `tunable` marks their instructions. `values_of(variants, owners)` runs variants of the programs numbered
    `owners`.
    """
    owners, lines = np.nonzero(tunable)
    if not len(owners):
        return programs.copy()

    def programs_at(point: np.ndarray) -> np.ndarray:
        changed = programs.copy()
        changed[owners, lines, VALUE] = point
        return changed

    @lru_cache(maxsize=1)  # the Jacobian is wanted where the residuals just were
    def linearised(*point: float) -> tuple[np.ndarray, Linearisation]:
        values = values_of(programs_at(np.array(point)), np.arange(len(programs)))
        return values, residuals_of(values)

    def residuals(point: np.ndarray) -> np.ndarray:
        return linearised(*point)[1][0]

    def jacobian(point: np.ndarray) -> np.ndarray:
        values, (_, changes_of) = linearised(*point)
        steps, variants = _STEP * np.maximum(np.abs(point), _SMALLEST_SIZE), programs_at(point)[owners]
        variants[np.arange(len(owners)), lines, VALUE] += steps
        return changes_of(values_of(variants, owners) - values[owners], owners).T / steps

    start = np.nan_to_num(programs[owners, lines, VALUE])
    return programs_at(levenberg_marquardt(residuals, jacobian, start, tolerance, max_nfev, _PRECISION))


def simple_number(value: float, tolerance: float) -> float:
    """A short decimal, a small fraction, or one times or over π, within a share `tolerance` of `value`.

    If there is none, the result is `value`.
    """
    if not 0 < abs(value) < math.inf:
        return value
    fractions = (
        float(Fraction(value / unit).limit_denominator(_LARGEST_DENOMINATOR)) * unit
        for unit in (1.0, math.pi, 1 / math.pi)
    )
    options = (float(round(value)), *fractions, float(f"{value:.6g}"))
    return next((each for each in options if abs(each - value) <= tolerance * abs(value)), value)
