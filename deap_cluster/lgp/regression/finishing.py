"""The model of a formula: simplified and, unless it is a law, safe on rows unlike the training rows."""

from collections.abc import Collection

import numpy as np

from ...data.training import TrainingData
from ...fitted import Model
from ...model.runner import Runner
from ...model.terms import Term, features_of, step, substituted
from ..algebra import WeightedSum, simplified, smallest_equal
from ..constants import simple_number
from .candidates import Candidate
from .tidying import tidied

_PROBE_CELLS = 2**21
_MOST_PROBES = 20_000
_ROUNDING = 1e-12
_TERM_SLACK, _SUM_SLACK = 1.0, 3.0  # how far each may stray beyond its training range, in widths of that


def finished_model(
    candidate: Candidate, data: TrainingData, names: Collection[str], extrapolate: bool
) -> Model:
    """`names` are the primitives that it may use."""
    total = simplified(candidate.total, data.cells)
    total = smallest_equal(total, tidied(total, data.cells, names), data.cells)
    if candidate.is_exact:
        total = smallest_equal(total, _with_simple_weights(total), data.cells)
    if not candidate.is_law and not extrapolate:
        terms = _with_held_columns(list(total.weights), data)
        total = _bounded(
            WeightedSum(dict(zip(terms, total.weights.values(), strict=True)), total.bias), data.cells
        )
    return Model.trained(data, list(total.weights), list(total.weights.values()), [total.bias])


def _with_simple_weights(total: WeightedSum) -> list[WeightedSum]:
    weights = {term: simple_number(weight, _ROUNDING) for term, weight in total.weights.items()}
    return [WeightedSum(weights), WeightedSum(weights, simple_number(total.bias, _ROUNDING))]


def _with_held_columns(terms: list[Term], data: TrainingData) -> list[Term]:
    """The same terms, in which a number beyond its training range counts as the nearer end."""
    held = {}
    for feature in features_of(terms):
        if feature.kind == "number":
            low, high = map(feature.scaled, data.ends[:, feature.column].tolist())
            held[feature] = feature._replace(low=low, high=high)
    return [substituted(term, held) for term in terms]


def _bounded(total: WeightedSum, cells: np.ndarray) -> WeightedSum:
    """Limit to its training range each term that strays far from it on new mixtures of the columns' values.

    That finds the poles of quotients. If large terms cancel only on the training rows, it limits the sum.
    """
    features = features_of(list(total.weights))
    columns = sorted({feature.column for feature in features})
    probes = _probes(cells, columns, {feature.column for feature in features if feature.kind == "number"})

    def limited(term: Term, slack: float) -> Term:
        seen, probed = Runner([term]).values(cells)[0], Runner([term], columns).values(probes)[0]
        low, high = float(seen.min()), float(seen.max())
        term = step("max", term, low) if probed.min() < low - slack * (high - low) else term
        return step("min", term, high) if probed.max() > high + slack * (high - low) else term

    total = WeightedSum(
        {limited(term, _TERM_SLACK): weight for term, weight in total.weights.items()}, total.bias
    )
    whole = limited(total.term(), _SUM_SLACK)
    return total if whole == total.term() else WeightedSum.of(whole)


def _probes(cells: np.ndarray, columns: list[int], numbers: set[int]) -> np.ndarray:
    """Rows whose cells are drawn independently. Half of the numbers lie anywhere in their range."""
    generator, count = np.random.default_rng(0), min(_MOST_PROBES, _PROBE_CELLS // max(len(columns), 1))
    probes = np.empty((count, len(columns)))
    for place, column in enumerate(columns):
        probes[:, place] = generator.choice(cells[:, column], count)
        if column in numbers:
            anywhere = generator.random(count) < 0.5
            ends = np.nanmin(cells[:, column]), np.nanmax(cells[:, column])
            probes[anywhere, place] = generator.uniform(*ends, np.count_nonzero(anywhere))
    return probes
