"""Tunes the constants of programs by Levenberg-Marquardt, and rounds them to simple numbers."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from scipy.optimize import least_squares

from .liveness import OPERAND, PRIMITIVE, THE_CONSTANT, VALUE
from .program import ProgramSpace

_STEP = 1e-7  # of a constant's size, for finite differences
_SMALLEST_SIZE = 1e-3
_LARGEST_RESIDUAL = 1e100
_IDLE_SLOPE = 1e-200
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
    best, least = programs.copy(), np.inf
    latest: dict[bytes, tuple[np.ndarray, np.ndarray, Linearisation]] = {}

    def at(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, Linearisation]:
        nonlocal best, least
        if (key := point.tobytes()) not in latest:
            trial = programs.copy()
            trial[owners, lines, VALUE] = point[:-1]
            values = values_of(trial, np.arange(len(trial)))
            latest.clear()
            latest[key] = trial, values, residuals_of(values)
            if (error := float(np.square(latest[key][2][0]).sum())) < least:
                best, least = trial, error
        return latest[key]

    # One more constant and residual, tied to nothing, keep SciPy's steps repeatable when constants are
    # redundant. Further residuals of 0 make up the number that it requires.
    def residuals(point: np.ndarray) -> np.ndarray:
        found = np.nan_to_num(at(point)[2][0], nan=_LARGEST_RESIDUAL)
        return np.r_[found.clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL), np.zeros(len(point))]

    def jacobian(point: np.ndarray) -> np.ndarray:
        trial, values, (found, changes_of) = at(point)
        steps = _STEP * np.maximum(np.abs(point[:-1]), _SMALLEST_SIZE)
        variants = trial[owners]
        variants[np.arange(len(owners)), lines, VALUE] += steps
        slopes = np.zeros((len(found) + len(point), len(point)))
        changes = changes_of(values_of(variants, owners) - values[owners], owners)
        slopes[: len(found), :-1] = np.nan_to_num(changes.T / steps, posinf=0.0, neginf=0.0)
        slopes[-1, -1] = _IDLE_SLOPE
        return slopes

    if len(owners):
        start = np.r_[np.nan_to_num(programs[owners, lines, VALUE]), 0.0]
        limits = {"ftol": tolerance, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": max_nfev}
        with np.errstate(all="ignore"):
            least_squares(residuals, start, jacobian, method="lm", x_scale="jac", **limits)
    return best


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
