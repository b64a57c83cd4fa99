"""Small edits of what the formula has already: a part cut out, a constant moved, a slope made a step."""

from collections.abc import Iterator

import numpy as np

from ..model.runner import Runner
from ..model.terms import Step, Term, step, steps_of
from .folding import fold, is_rescaling, is_test, rounded, to_three_digits
from .head import Head

_SCALE_ROWS = 256
_CONSTANTS_AT_ONCE = 3
_NUDGES = ((0.01, 0.1), (0.03, 0.3))  # in deviations of what the constant meets
_FINE = 0.02  # deviations by which rounding may move a fitted constant
_FEW_TERMS = 3


def rebuilt(steps: list[Step], changes: dict[Term, Term]) -> dict[Term, Term]:
    """`changes`, and the new form of every step above them."""
    changes = dict(changes)
    for each in steps:
        if each not in changes and any(operand in changes for operand in each.operands):
            changes[each] = step(
                each.primitive, *(changes.get(operand, operand) for operand in each.operands)
            )
    return changes


def _editable(steps: list[Step]) -> list[Step]:
    """All but the shifts that keep the argument of a log or a power positive."""
    fixed = {each.operands[0] for each in steps if each.primitive.name in ("log", "pow")}
    return [each for each in steps if each not in fixed]


def simpler(term: Term, cells: np.ndarray) -> Iterator[Term]:
    """The term with one step replaced by one of its operands, scaled and shifted to fit."""
    steps = steps_of([term])
    cuts: list[tuple[Step, Term]] = [
        (each, part) for each in _editable(steps) for part in each.operands if not isinstance(part, float)
    ]
    if not cuts:
        return
    values = (
        Runner([each for cut in cuts for each in cut]).values(cells[:_SCALE_ROWS]).reshape(len(cuts), 2, -1)
    )
    means, spreads = values.mean(axis=2), values.std(axis=2)
    products = ((values[:, 0] - means[:, :1]) * (values[:, 1] - means[:, 1:])).mean(axis=1)
    for (each, part), (mean, own_mean), (spread, own_spread), product in zip(
        cuts, means.tolist(), spreads.tolist(), products.tolist(), strict=True
    ):
        if (
            each is not term
            and not is_rescaling(each)
            and not is_test(each)
            and min(spread, own_spread) > 1e-100
        ):
            slope = to_three_digits(product / own_spread**2)
            part = step("add", step("mul", slope, part), rounded(mean - slope * own_mean, spread * _FINE))
        yield from fold(rebuilt(steps, {each: part})[term])


def nudged(term: Term, cells: np.ndarray, generator: np.random.Generator) -> Iterator[Term]:
    """The term with one of its constants a little higher or lower."""
    steps = steps_of([term])
    constants = [
        (each, place, operand)
        for each in _editable(steps)
        for place, operand in enumerate(each.operands)
        if isinstance(operand, float) and not is_test(each.operands[place - 1])
    ]
    constants = [constants[i] for i in generator.permutation(len(constants))[:_CONSTANTS_AT_ONCE]]
    if not constants:
        return
    neighbours = Runner([each.operands[place - 1] for each, place, _ in constants]).values(
        cells[:_SCALE_ROWS]
    )
    for (each, place, constant), values in zip(constants, neighbours, strict=True):
        name, mean, spread = each.primitive.name, float(values.mean()), float(values.std())
        scale = abs(constant) if name in ("mul", "div", "pow") else spread
        for share in _NUDGES[generator.integers(len(_NUDGES))] if min(scale, spread) > 1e-100 else ():
            for distance in (-scale * share, scale * share):
                operands = list(each.operands)
                operands[place] = moved = rounded(constant + distance, abs(distance))
                new = step(each.primitive, *operands)
                if name == "mul":  # a boundary turns about the middle of the rows, or it would leave them
                    new = step("add", new, rounded((constant - moved) * mean, abs(distance) * spread))
                edited = rebuilt(steps, {each: new})[term]
                yield from fold(edited) if name == "mul" else [edited]


def sharpened(head: Head) -> Iterator[Term]:
    """A short two-class formula as one test. A hard rule with some wrong labels first looks like a slope."""
    terms = head.pool.terms
    if len(head.biases) == 1 and 0 < len(terms) <= _FEW_TERMS and not any(map(is_test, terms)):
        (means, deviations), weights = head.pool.moments.T, head.weights[0] / np.abs(head.weights).max()
        score: Term = float(head.biases[0] / np.abs(head.weights).max() - weights @ (means / deviations))
        for term, weight in zip(terms, (weights / deviations).tolist(), strict=True):
            score = step("add", score, step("mul", weight, term))
        yield from fold(step("gt", score, 0.0), tolerance=_FINE / 2)


def with_round_thresholds(terms: list[Term], cells: np.ndarray) -> list[Term]:
    """Move each test's constant to a round number amid the gap that it lies in. No row changes side."""
    for _ in range(2):  # a test inside another is rebuilt by the first pass
        steps = steps_of(terms)
        tests = [each for each in steps if each.primitive.name == "gt" and float in map(type, each.operands)]
        if not tests:
            break
        sides = [int(isinstance(each.operands[0], float)) for each in tests]
        values = Runner([each.operands[side] for each, side in zip(tests, sides, strict=True)]).values(cells)
        changes: dict[Term, Term] = {}
        for each, side, own in zip(tests, sides, values, strict=True):
            below = own < each.operands[0] if side else own <= each.operands[1]
            low, high = own[below].max(initial=-np.inf), own[~below].min(initial=np.inf)
            if 1e-9 * abs(low) < high - low < np.inf:
                middle = rounded(float(low + high) / 2, 0.9 * float(high - low))  # stays inside
                tested = each.operands[side]
                new = step("gt", middle, tested) if side else step("gt", tested, middle)
                if new is not each and len(repr(middle)) <= len(repr(each.operands[1 - side])):
                    changes[each] = new
        if not changes:
            break
        changes = rebuilt(steps, changes)
        terms = [changes.get(term, term) for term in terms]
    return terms
