"""From a combination of parts to a formula in the target's own units."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ...data.training import TrainingData
from ...model.runner import Runner
from ...model.terms import Term, step
from ..algebra import WeightedSum, product
from ..constants import Linearisation, live_constants, simple_number, tuned
from ..liveness import VALUE
from .combination import EXACT, Combination
from .forms import OPERATION_COST, WEIGHT_COST

_SNAP = 1e-7  # how near a simple number a constant of an exact formula must be
_FREE_EXPONENT_COST = 4.0  # nats
_TUNING_STEPS = 20


class Formula(NamedTuple):
    """A formula, its description length in nats, its mean squared error, and that over the variance."""

    total: WeightedSum
    length: float
    error: float
    unexplained: float
    is_exact: bool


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
    better = Combination(form, parts._replace(programs=programs), n_fixed)
    return better.pruned() if better.length < combination.length else combination


def _with_simple_constants(combination: Combination) -> Combination:
    """An exact combination, with each constant that can be made a simple number made one."""
    for place in np.argwhere(_constants_of(combination)).tolist():
        programs = combination.parts.programs.copy()
        value = float(programs[*place, VALUE])
        for simple in dict.fromkeys([0.0, 1.0, simple_number(value, _SNAP)]):
            programs[*place, VALUE] = simple
            trial = Combination(combination.form, combination.parts._replace(programs=programs))
            if trial.is_exact and trial.length < np.inf:
                combination = trial
                break
    return combination


def formula_of(combination: Combination, data: TrainingData) -> Formula:
    """The best formula that a combination gives, judged by its own predictions on `data`."""
    if combination.is_exact:
        combination = _with_simple_constants(combination)
    formulas = [_judged(total, cost, data) for total, cost in _totals_of(combination, data)]
    return min(formulas, key=lambda formula: formula.length)


def _totals_of(combination: Combination, data: TrainingData) -> Iterator[tuple[WeightedSum, float]]:
    """Formulas and their costs, the simplest first. The last resort is the target's mean."""
    form, parts = combination.form, combination.parts
    space, power = form.interpreter.space, form.shape.power
    terms = [space.term(program) for program in parts.programs]
    fitted = combination.weights().tolist()
    options = [fitted]
    if combination.is_exact or power == 0:
        tolerance = _SNAP if combination.is_exact else 0.0
        simple = [simple_number(weight, tolerance) for weight in fitted]
        halves = np.where(np.r_[False, parts.logged], np.round(np.multiply(simple, 2)) / 2, simple).tolist()
        options = [[0.0, *halves[1:]], halves, simple, fitted] if combination.is_exact else [halves, fitted]
    for bias, *weights in dict.fromkeys(map(tuple, options)):
        if power == 0:
            names = {primitive.name for primitive in space.primitives}
            whole = _product_of(terms, weights, parts.logged.tolist(), names, data)
            if whole is not None:
                free = sum(bool(weight % 0.5) for weight in weights)
                yield (
                    _scaled(whole, data, combination.is_exact),
                    combination.cost + _FREE_EXPONENT_COST * free,
                )
            continue
        total = WeightedSum({}, bias)
        for term, weight in zip(terms, weights, strict=True):
            total = total.plus(WeightedSum.of(term), weight)
        if power != 1:
            sign = math.copysign(1.0, data.targets.sum()) if power == 2 else 1.0
            whole = step("sqrt", total.term()) if power == 2 else step("div", 1.0, total.term())
            total = WeightedSum.of(whole).times(sign)
        yield total, combination.cost + WEIGHT_COST * bool(bias) + OPERATION_COST * (power != 1)
    yield WeightedSum({}, float(np.average(data.targets, weights=data.weights))), 0.0


def _product_of(
    terms: list[Term], weights: list[float], logged: list[bool], names: Collection[str], data: TrainingData
) -> Term | None:
    """exp of the weighted sum, as a quotient of powers. None if the primitives `names` cannot write it."""
    exponent, bases = WeightedSum(), defaultdict(list)
    for term, weight, is_logged in zip(terms, weights, logged, strict=True):
        if not is_logged:
            exponent = exponent.plus(WeightedSum.of(term), weight)
        elif weight:
            bases[abs(weight)].append((term, weight > 0))
    sides: dict[bool, list[Term]] = {True: [], False: []}
    for power, members in bases.items():
        above, below = (product(term for term, is_up in members if is_up == side) for side in (True, False))
        if power == 1:
            sides[True].append(above)
            sides[False].append(below)
            continue
        is_up = above != 1.0
        raised = _raised(step("div", above, below) if is_up else below, power, names, data)
        if raised is None:
            return None
        sides[is_up].append(raised)
    above = product([*sides[True], step("exp", exponent.term())])
    return step("div", above, product(sides[False]))


def _raised(base: Term, power: float, names: Collection[str], data: TrainingData) -> Term | None:
    """The size of `base` to a positive power. An odd power keeps its sign."""
    if power == 0.5 and "sqrt" in names:
        return step("sqrt", base)
    if power == 2:
        return step("square", base) if "square" in names else step("mul", base, base)
    has_powers = "pow" in names or ("exp" in names and "log" in names)
    if has_powers and (Runner([base]).values(data.cells) > 1e-9).all():
        return step("pow", base, power)
    if power % 1 == 0 and power < 10:
        return product([base] * int(power))
    if "exp" in names and "log" in names:
        return step("exp", step("mul", power, step("log", base)))
    return None


def _scaled(term: Term, data: TrainingData, simply: bool) -> WeightedSum:
    """The multiple of `term` that fits best."""
    values = Runner([term]).values(data.cells)[0]
    size = np.abs(values).max() or 1.0
    weighted = values / size * data.weights
    weight = float(weighted @ data.targets / (weighted @ (values / size) or 1.0) / size)
    return WeightedSum.of(term).times(simple_number(weight, 1e-12) if simply else weight)


def _judged(total: WeightedSum, cost: float, data: TrainingData) -> Formula:
    unit = np.abs(data.targets).max() or 1.0
    y, shares = data.targets / unit, data.weights / data.weights.sum()
    with np.errstate(all="ignore"):
        error = float(np.nan_to_num(shares @ (total.values(data.cells) / unit - y) ** 2, nan=np.inf))
    variance = float(shares @ (y - shares @ y) ** 2)
    floor = EXACT * variance + 1e-29
    length = data.weights.sum() / 2 * math.log(max(error, floor) / (variance + floor)) + cost
    return Formula(total, length, error * float(unit) ** 2, error / (variance + floor), error <= floor)
