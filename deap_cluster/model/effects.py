"""How the score changes along one column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .contributions import by_term
from .predictor import Predictor
from .runner import Runner
from .terms import Feature, Term, columns_of, features_of, uses_of
from .tokens import suggestion

_CURVE_POINTS = 400
_PROBES = 48  # values of the column, and as many settings of the others
_TERMS_AT_ONCE = 100


def used_column(model: Predictor, name: str) -> int:
    """The position in `model.columns` of a column that the formula reads."""
    places = {model.columns[place].name: place for place in model.used_columns}
    if name not in places:
        advice = suggestion(str(name), places) or f"; it reads {list(places)[:20]}"
        raise ValueError(f"the formula does not read a column {name!r}{advice}")
    return places[name]


def curve_points(seen: np.ndarray) -> np.ndarray:
    """Rising numbers over the range of those `seen`: dense where those are, and whole if they are."""
    even = np.linspace(0, 1, _CURVE_POINTS // 2)
    points = np.r_[np.linspace(seen.min(), seen.max(), len(even)), np.quantile(seen, even)]
    return np.unique(points if (seen % 1).any() else points.round())


def effects_at(model: Predictor, place: int, cells: np.ndarray, label: Any = None) -> np.ndarray:
    """How far the typical row's score moves when one column takes each of these cells."""
    rows = np.tile(model.typical_cells, (len(cells), 1))
    rows[:, model.used_columns.index(place)] = cells
    return by_term(model, rows, *model.weights_for(label))[1:].sum(axis=0)


def reads_value(term: Term, place: int) -> bool:
    """Whether the term depends on more of a column than whether it is missing."""
    return any(each.column == place and each.kind != "missing" for each in features_of([term]))


def directions_of(model: Predictor, place: int) -> tuple[np.ndarray, np.ndarray]:
    """Whether each term is seen to rise anywhere as a column rises, and whether it is seen to fall.

    This is a search at the terms' thresholds, between them and beyond them, so it accuses no term wrongly.
    """
    rises, falls = np.zeros((2, len(model.terms)), bool)
    readers = [number for number, term in enumerate(model.terms) if reads_value(term, place)]
    generator = np.random.default_rng(0)
    for start in range(0, len(readers), _TERMS_AT_ONCE):
        numbers = readers[start : start + _TERMS_AT_ONCE]
        terms = [model.terms[number] for number in numbers]
        probes = _probes(model, terms)
        cells = np.empty((_PROBES, len(probes[place]), len(probes)))
        for position, (column, own) in enumerate(probes.items()):
            cells[:, :, position] = own if column == place else generator.choice([*own, np.nan], (_PROBES, 1))
        values = Runner(terms, list(probes)).values(cells.reshape(-1, len(probes)))
        values = values.reshape(len(terms), _PROBES, -1)
        changes, rounding = np.diff(values), 1e-9 * np.abs(values[:, :, 1:])
        rises[numbers], falls[numbers] = (changes > rounding).any((1, 2)), (changes < -rounding).any((1, 2))
    return rises, falls


def _probes(model: Predictor, terms: Sequence[Term]) -> dict[int, np.ndarray]:
    """For each column that the terms read, rising cells at which they may do something new."""
    constants = np.array([each for each in uses_of(terms) if isinstance(each, float)])
    features: dict[int, list[Feature]] = {place: [] for place in columns_of(terms)}
    for feature in features_of(terms):
        features[feature.column].append(feature)
    probes = {}
    for place, own in features.items():
        if categories := model.columns[place].categories:
            cells = np.arange(len(categories), dtype=np.float64)
        else:
            limits = [end * each.scale + each.offset for each in own for end in (each.low, each.high)]
            marks = np.unique(np.r_[0.0, own[0].fill, limits, constants, -constants].clip(-1e15, 1e15))
            cells = np.unique(np.r_[marks, (marks[1:] + marks[:-1]) / 2])
        probes[place] = cells[np.unique(np.linspace(0, len(cells) - 1, _PROBES).astype(np.int64))]
    return probes
