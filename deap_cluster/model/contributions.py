"""Why a row gets its score: what each term, or each column, adds to the score of the typical training row."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..data.schema import read_cells
from .predictor import Predictor
from .profiles import Profile
from .runner import Runner
from .spelling import quoted
from .terms import Term, columns_of, features_of, step, substituted
from .text import term_names

BASELINE = "baseline"
_MOST_EXACT_COLUMNS = 4  # in one term; trying every order takes twice as long for each column more
_IMPORTANCE_ROWS = 4096


def contributions(model: Predictor, X: Any, by: str = "term", label: Any = None) -> pd.DataFrame:
    if by not in ("term", "column"):
        raise ValueError(f"by must be 'term' or 'column', got {by!r}")
    weights, bias = model.weights_for(label)
    cells = read_cells(X, model.columns, model.used_columns)
    if by == "term":
        names, parts = term_names(model), by_term(model, cells, weights, bias)
    else:
        names = [model.columns[place].name for place in model.used_columns]
        names = [quoted(name, "`") if name == BASELINE else name for name in names]
        parts = by_column(model, cells, weights, bias)
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame(parts.T, index, [BASELINE, *names], copy=False)


def by_term(model: Predictor, cells: np.ndarray, weights: np.ndarray, bias: float) -> np.ndarray:
    """The baseline and then each term's contribution, shaped (1 + terms, rows)."""
    runner = Runner([0.0, *model.terms], model.used_columns)
    parts, typical = runner.values(cells), runner.values(model.typical_cells[None])[1:, 0]
    parts[0] = bias + weights @ typical
    for part, weight, value in zip(parts[1:], weights, typical, strict=True):
        part *= weight
        part -= weight * value
    return parts


def by_column(model: Predictor, cells: np.ndarray, weights: np.ndarray, bias: float) -> np.ndarray:
    """The baseline and then each used column's contribution, shaped (1 + columns, rows)."""
    changes = [each for each in _changes(model) if weights[each[0]]]
    head = np.zeros((1 + len(model.used_columns), 1 + len(changes)))
    head[0, 0] = by_term(model, model.typical_cells[None], weights, bias)[0, 0]
    for number, (term, position, share, _) in enumerate(changes, start=1):
        head[1 + position, number] = share * weights[term]
    parts = Runner([change for *_, change in changes], model.used_columns).scores(cells, head)
    if any(share < 1 for _, _, share, _ in changes):
        _mend_lost_sums(
            parts, Runner(model.terms, model.used_columns).scores(cells, np.r_[bias, weights][None])[0]
        )
    return parts


def _changes(model: Predictor) -> Iterator[tuple[int, int, float, Term]]:
    """Shapley's split of each term between its columns, as (term, position of the column, share, change).

    A change is what the term gains when that column goes from its typical value to the row's, after some of
    the others have. A term of many columns is split along two orders only, forwards and backwards, which
    gives the same result wherever its columns interact in pairs.
    """
    features = features_of(model.terms)
    values = Runner(features, model.used_columns).values(model.typical_cells[None])[:, 0]
    typical = dict(zip(features, values.tolist(), strict=True))
    positions = {place: position for position, place in enumerate(model.used_columns)}
    for number, term in enumerate(model.terms):
        own, partial = features_of([term]), {}
        for before, place, share in _orders(columns_of([term])):
            for moved in (before, before | {place}):
                if moved not in partial:
                    partial[moved] = substituted(term, {f: typical[f] for f in own if f.column not in moved})
            yield number, positions[place], share, step("sub", partial[before | {place}], partial[before])


def _orders(places: list[int]) -> Iterator[tuple[frozenset[int], int, float]]:
    """The columns that come before a column, that column, and the share of orders in which they do."""
    for i, place in enumerate(places):
        if len(places) > _MOST_EXACT_COLUMNS:
            yield from ((frozenset(before), place, 0.5) for before in (places[:i], places[i + 1 :]))
            continue
        for count in range(len(places)):
            share = 1 / (len(places) * math.comb(len(places) - 1, count))
            for before in combinations(places[:i] + places[i + 1 :], count):
                yield frozenset(before), place, share


def _mend_lost_sums(parts: np.ndarray, scores: np.ndarray) -> None:
    """A program can be so large between two rows that rounding swallows the sum of its columns' parts.

    Such a row's distance from the baseline is shared out in proportion to the sizes of those parts.
    """
    sizes = np.zeros(len(scores))
    for part in parts[1:]:
        sizes += np.abs(part)
    errors = np.maximum(np.abs(parts.sum(axis=0) - scores), 1e-15 * sizes)
    rows = np.flatnonzero((errors > 1e-10 * (1 + np.abs(parts[0]) + np.abs(scores))) & (sizes > 0))
    parts[1:, rows] = np.abs(parts[1:, rows]) / sizes[rows] * (scores[rows] - parts[0, rows])


def _has_spread(profile: Profile | None) -> bool:
    return profile is not None and len(profile.shares) >= len(profile.edges)


def importances(model: Predictor) -> np.ndarray:
    if lacking := [
        model.columns[i].name for i in model.used_columns if not _has_spread(model.profiles.get(i))
    ]:
        raise ValueError(
            f"the model does not record how {lacking[0]!r} was spread in training; refit it, or take the "
            'spread of contributions(X, by="column") on your own rows'
        )
    generator, even = np.random.default_rng(0), (np.arange(_IMPORTANCE_ROWS) + 0.5) / _IMPORTANCE_ROWS
    cells = np.empty((_IMPORTANCE_ROWS, len(model.used_columns)), order="F")
    for position, profile in enumerate(model.profiles.values()):
        cells[:, position] = profile.cells_at(generator.permutation(even))
    # Adding the same to every class's score changes no prediction.
    weights = model.weights - model.weights.mean(axis=0) * (len(model.weights) > 1)
    changes: dict[int, list[tuple[np.ndarray, Term]]] = {}
    for term, position, share, change in _changes(model):
        changes.setdefault(model.used_columns[position], []).append((share * weights[:, term], change))
    spreads = np.zeros(len(model.columns))
    for place, own in changes.items():
        factors, terms = zip(*own, strict=True)
        parts = np.transpose(factors) @ Runner(terms, model.used_columns).values(cells)
        spreads[place] = np.abs(parts - parts.mean(axis=1, keepdims=True)).sum()
    return spreads / (spreads.sum() or 1.0)
