"""The constants in a combination's parts: tuning them, adding them, and rounding them."""

import numpy as np

from ..constants import Linearisation, live_constants, simple_number, tuned
from ..liveness import VALUE
from ..rewiring import Chances, Menu
from .combination import Combination

SNAP = 1e-7  # how near a simple number a constant of an exact formula must be
_TUNING_STEPS = 20
_NEARLY_NEUTRAL = {"mul": 1.001, "add": 0.01, "pow": 1.001}
_ONLY_CONSTANTS = Chances(wrap=1, replace=1, skip=1, input=0, constant=1, instruction=1, donated=1, again=0)
_PLACES = 96  # tried for each kind of constant
_MOST_NEW = 4
_LEAST_PROMISE = 0.1  # share of the squared error


def _constants_of(combination: Combination) -> np.ndarray:
    """The instructions with a constant that has been paid for. The 0 that makes `x + 0` a part has not."""
    form, programs = combination.form, combination.parts.programs
    return live_constants(form.interpreter.space, programs) & (form.rewiring.counts(programs)[:, 2:] > 0)


def with_tuned_constants(combination: Combination) -> Combination:
    """Levenberg-Marquardt on the constants, with the weights projected out as in Kaufman's method."""
    form, parts, n_fixed = combination.form, combination.parts, combination.n_fixed

    def residuals_of(columns: np.ndarray) -> Linearisation:
        fit = Combination(form, parts, n_fixed, columns)

        def changes_of(changes: np.ndarray, owners: np.ndarray) -> np.ndarray:
            changes = changes * fit.weights()[1 + owners, None] / form.unit
            return changes @ fit.basis.T @ fit.basis - changes

        return fit.residuals, changes_of

    def values_of(programs: np.ndarray, owners: np.ndarray) -> np.ndarray:
        return form.columns(programs, parts.logged[owners])

    tolerance = 1 / form.evidence  # a smaller share of the error is worth less than a nat
    programs = tuned(
        parts.programs, _constants_of(combination), values_of, residuals_of, tolerance, _TUNING_STEPS
    )
    better = Combination(form, parts._replace(programs=programs), n_fixed).pruned()
    return better if better.length <= combination.length else combination


def with_new_constants(combination: Combination, generator: np.random.Generator) -> Combination:
    """With a factor, shift or exponent put in wherever one pays, as in `sin(1.7 * x)` for `sin(x)`.

    A constant that changes almost nothing is tried in many places. The change that it makes to a part is the
    slope along it, so one pass finds the place where tuning has the most to gain.
    """
    for _ in range(_MOST_NEW):
        form, parts, n_fixed = combination.form, combination.parts, combination.n_fixed
        names = [primitive.name for primitive in form.interpreter.space.primitives]
        menus = [
            Menu(np.array([names.index(k)]), np.array([v])) for k, v in _NEARLY_NEUTRAL.items() if k in names
        ]
        if combination.is_exact or not len(combination) or not menus:
            break
        owners = np.resize(np.arange(n_fixed, len(parts.costs)), len(menus) * _PLACES)
        variants = parts.programs[owners]
        for menu, rows in zip(menus, np.arange(len(owners)).reshape(len(menus), -1), strict=True):
            form.rewiring.edit(
                variants, rows, variants, rows, menu, _ONLY_CONSTANTS, int(generator.integers(2**63))
            )
        gains = combination.gains(form.columns(variants, parts.logged[owners]) - combination.columns[owners])
        if gains.max() < _LEAST_PROMISE:
            break
        programs, best = parts.programs.copy(), gains.argmax()
        programs[owners[best]] = variants[best]
        trial = Combination(form, form.parts(programs, parts.logged), n_fixed)
        if trial.length == np.inf or (trial := with_tuned_constants(trial)).length >= combination.length:
            break
        combination = trial
    return combination


def with_simple_constants(combination: Combination) -> Combination:
    """An exact combination, with each constant that can be made a simple number made one."""
    for place in np.argwhere(_constants_of(combination)).tolist():
        programs = combination.parts.programs.copy()
        value = float(programs[*place, VALUE])
        for simple in dict.fromkeys([0.0, 1.0, simple_number(value, SNAP)]):
            programs[*place, VALUE] = simple
            trial = Combination(combination.form, combination.parts._replace(programs=programs))
            if trial.is_exact and trial.length < np.inf:
                combination = trial
                break
    return combination
