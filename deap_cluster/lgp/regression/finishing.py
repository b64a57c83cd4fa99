"""The model of a formula: simplified and, unless it is exact, safe on rows unlike the training rows."""

from collections.abc import Collection

import numpy as np

from ...data.training import TrainingData
from ...fitted import Model
from ...model.runner import Runner
from ...model.terms import Term, features_of, step, steps_of
from ..algebra import WeightedSum, simplified, smallest_equal
from ..constants import simple_number
from .formulas import Formula
from .tidying import tidied

_PROBE_CELLS = 2**21
_MOST_PROBES = 20_000
_ROUNDING = 1e-12
_SLACK = 1.0  # how far a term may stray beyond its training range, in widths of that range


def finished_model(formula: Formula, data: TrainingData, names: Collection[str], extrapolate: bool) -> Model:
    """`names` are the primitives that it may use."""
    total = simplified(formula.total, data.cells)
    total = smallest_equal(total, tidied(total, data.cells, names), data.cells)
    if formula.is_exact:
        total = smallest_equal(total, _with_simple_weights(total), data.cells)
    terms = list(total.weights)
    if not formula.is_exact and not extrapolate:
        terms = _bounded(_with_held_columns(terms, data.cells), data.cells)
    return Model.trained(data, terms, list(total.weights.values()), [total.bias])


def _with_simple_weights(total: WeightedSum) -> list[WeightedSum]:
    weights = {term: simple_number(weight, _ROUNDING) for term, weight in total.weights.items()}
    return [WeightedSum(weights), WeightedSum(weights, simple_number(total.bias, _ROUNDING))]


def _with_held_columns(terms: list[Term], cells: np.ndarray) -> list[Term]:
    """The same terms, in which a number beyond its training range counts as the nearer end."""
    made: dict[Term, Term] = {}
    for feature in features_of(terms):
        if feature.kind == "number":
            ends = np.nanmin(cells[:, feature.column]), np.nanmax(cells[:, feature.column])
            low, high = sorted(feature.scaled(float(end)) for end in ends)
            made[feature] = feature._replace(low=low, high=high)
    for each in steps_of(terms):
        made[each] = step(each.primitive, *(made.get(operand, operand) for operand in each.operands))
    return [made.get(term, term) for term in terms]


def _bounded(terms: list[Term], cells: np.ndarray) -> list[Term]:
    """Limit to its training range each term that strays far from it on new mixtures of the columns' values.

    That finds the poles of quotients, and products of columns that are never large together.
    """
    columns = sorted({feature.column for feature in features_of(terms)})
    numbers = {feature.column for feature in features_of(terms) if feature.kind == "number"}
    generator, count = np.random.default_rng(0), min(_MOST_PROBES, _PROBE_CELLS // max(len(columns), 1))
    probes = np.empty((count, len(columns)))
    for place, column in enumerate(columns):
        values = np.unique(cells[:, column])
        probes[:, place] = generator.choice(values, count)
        if column in numbers:
            probes[::2, place] = generator.uniform(np.nanmin(values), np.nanmax(values), len(probes[::2]))
    bounded = []
    for term, seen, probed in zip(
        terms, Runner(terms).values(cells), Runner(terms, columns).values(probes), strict=True
    ):
        low, high = float(seen.min()), float(seen.max())
        if probed.min() < low - _SLACK * (high - low):
            term = step("max", term, low)
        if probed.max() > high + _SLACK * (high - low):
            term = step("min", term, high)
        bounded.append(term)
    return bounded
