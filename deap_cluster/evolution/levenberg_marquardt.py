"""SciPy's Levenberg-Marquardt, made safe for what evolution gives it."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.optimize import least_squares

from .budget import OutOfTime

_OVERFLOW = 1e150
_IDLE_SLOPE = 1e-200  # below any real column's norm, so that pivoting leaves it last


def levenberg_marquardt(
    residuals_at: Callable[[np.ndarray], np.ndarray],
    jacobian_at: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    tolerance: float,
    max_nfev: int,
    precision: float = 1e-8,
) -> np.ndarray:
    """The best point seen, by its sum of squared residuals, even if the search fails or time runs out.

    It stops at a step that gains less than the share `tolerance`, or moves less than the share `precision`.

    One more parameter and residual are tied to nothing and stay 0. If the Jacobian's last column depends on
    the others, SciPy 1.17's steps vary with what else is in memory, and a seed then gives several models. The
    idle parameter's column is always last and never dependent. Residuals of 0 make up the number required.
    """
    best, least = start, np.inf

    def residuals(padded: np.ndarray) -> np.ndarray:
        nonlocal best, least
        found = np.nan_to_num(residuals_at(padded[:-1]), nan=_OVERFLOW).clip(-_OVERFLOW, _OVERFLOW)
        if (error := found @ found) < least:
            best, least = padded[:-1].copy(), error
        return np.append(found, np.zeros(max(len(padded) - len(found), 1)))

    def jacobian(padded: np.ndarray) -> np.ndarray:
        found = np.nan_to_num(jacobian_at(padded[:-1]), posinf=0.0, neginf=0.0)
        slopes = np.zeros((max(len(found) + 1, len(padded)), len(padded)))
        slopes[: len(found), :-1], slopes[-1, -1] = found, _IDLE_SLOPE
        return slopes

    limits = {"ftol": tolerance, "xtol": precision, "gtol": precision, "max_nfev": max_nfev}
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, OutOfTime):
        least_squares(residuals, np.append(start, 0.0), jacobian, method="lm", x_scale="jac", **limits)
    return best
