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
from ..constants import simple_number
from .combination import EXACT, Combination
from .forms import OPERATION_COST, PRODUCT, RECIPROCAL, ROOT, WEIGHT_COST
from .tuning import SNAP, with_simple_constants, with_tuned_constants

_ROUNDED_DATA = 1e-8  # the share of the variance that a law leaves in numbers of about five digits
_FREE_EXPONENT_COST = 4.0  # nats


class Candidate(NamedTuple):
    """A formula, its description length in nats, its mean squared error, and that over the variance.

    A law is exact, or as good as rounded data allow.
    """

    total: WeightedSum
    length: float
    error: float
    unexplained: float
    is_exact: bool
    is_law: bool = False


def candidate_of(combination: Combination, data: TrainingData) -> Candidate:
    """The best formula that a combination gives, judged by its own predictions on `data`."""
    if combination.is_exact:
        combination = with_simple_constants(with_tuned_constants(combination))
    formulas = [_judged(total, cost, data) for total, cost in _totals_of(combination, data)]
    best = min(formulas, key=lambda formula: formula.length)
    is_close = best.unexplained < _ROUNDED_DATA and not combination.form.shape.standardised
    return best._replace(is_law=best.is_exact or is_close)


def _totals_of(combination: Combination, data: TrainingData) -> Iterator[tuple[WeightedSum, float]]:
    """Formulas and their costs, the simplest first. The last resort is the target's mean."""
    form, parts = combination.form, combination.parts
    space, shape = form.interpreter.space, form.shape
    terms = [space.term(program) for program in parts.programs]
    fitted = combination.weights().tolist()
    options = [fitted]
    if combination.is_exact or shape == PRODUCT:
        tolerance = SNAP if combination.is_exact else 0.0
        simple = [simple_number(weight, tolerance) for weight in fitted]
        halves = np.where(np.r_[False, parts.logged], np.round(np.multiply(simple, 2)) / 2, simple).tolist()
        options = [[0.0, *halves[1:]], halves, simple, fitted] if combination.is_exact else [halves, fitted]
    for bias, *weights in dict.fromkeys(map(tuple, options)):
        if shape == PRODUCT:
            names = {primitive.name for primitive in space.primitives}
            whole = _product_of(terms, weights, parts.logged.tolist(), names, data)
            if whole is not None:
                free = sum(bool(weight % 0.5) for weight in weights)
                yield (
                    _scaled(whole, data, combination.is_exact),
                    combination.cost + WEIGHT_COST + _FREE_EXPONENT_COST * free,
                )
            continue
        total = WeightedSum({}, bias)
        for term, weight in zip(terms, weights, strict=True):
            total = total.plus(WeightedSum.of(term), weight)
        if shape.undo:
            whole = step(shape.undo, *[1.0] * (shape == RECIPROCAL), total.term())
            total = WeightedSum.of(whole).times(-1.0 if shape == ROOT and data.targets.sum() < 0 else 1.0)
        yield total, combination.cost + WEIGHT_COST * bool(bias) + OPERATION_COST * bool(shape.undo)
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
    size = max(np.abs(values).max(), 1e-150)
    weighted = values / size * data.weights
    weight = float(weighted @ data.targets / (weighted @ (values / size) or 1.0) / size)
    return WeightedSum.of(term).times(simple_number(weight, 1e-12) if simply else weight)


def _judged(total: WeightedSum, cost: float, data: TrainingData) -> Candidate:
    unit = np.abs(data.targets).max() or 1.0
    y, shares = data.targets / unit, data.weights / data.weights.sum()
    with np.errstate(all="ignore"):
        error = float(np.nan_to_num(shares @ (total.values(data.cells) / unit - y) ** 2, nan=np.inf))
    variance = float(shares @ (y - shares @ y) ** 2)
    floor = EXACT * variance + 1e-29
    length = data.weights.sum() / 2 * math.log(max(error, floor) / (variance + floor)) + cost
    return Candidate(total, length, error * float(unit) ** 2, error / (variance + floor), error <= floor)
