"""A linear model and a random forest, which show what a formula gains or gives up.

Each takes training rows, the cells of test rows and a deadline, and its work is bounded on any table.
"""

import math
import time
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from ..data.statistics import medians_of, moments_of
from ..data.training import TrainingData

TREES = 50
_TREES_AT_ONCE = 5  # and then discarded, since every node holds a number for each class
_ROWS_PER_TREE = 10_000
_MOST_TRIED_COLUMNS = 12  # at a node of a regression tree, unless the root of their number is more
_STEPS, _ROUNDS = 25, 4  # of L-BFGS; the deadline is checked between rounds
_MOST_ROWS, _MOST_CELLS, _MOST_SCORES = 50_000, 4_000_000, 1_500_000
_FARTHEST = 1e6  # standard deviations; a tree works in single precision


class Answer(NamedTuple):
    """Probabilities or numbers for the test rows, and whether the deadline ended the fit early."""

    predicted: np.ndarray
    cut_short: bool


def peer_answers(
    train: TrainingData, test: np.ndarray, class_weight: Any, seed: int, seconds: float | None
) -> dict[str, Answer]:
    """The answers of "linear" and "forest". One for which no time is left is absent."""
    start, seconds = time.monotonic(), math.inf if seconds is None else seconds
    n_classes = 1 if train.classes is None else len(train.classes)
    most = min(_MOST_ROWS, _MOST_CELLS // len(train.columns), _MOST_SCORES // n_classes)
    train = train.condensed(max(most, 10 * n_classes, 500)).with_class_weight(class_weight).by_importance()
    cells = np.vstack([train.cells, test])
    mean, spread = 0.0, 1.0
    if train.classes is None:  # a tree takes a very small variance for none
        (mean,), (spread,) = moments_of(train.targets[None], train.weights)
        train = replace(train, targets=(train.targets - mean) / (spread or 1))
    answers = {}
    for name, peer, share in (("linear", _linear, 0.4), ("forest", _forest, 1.0)):
        if time.monotonic() < start + seconds:
            predicted, cut_short = peer(train, cells, seed, start + share * seconds)
            answers[name] = Answer(mean + spread * predicted, cut_short)
    return answers


def _places(train: TrainingData, kind: str) -> list[int]:
    is_filled = ~np.isnan(train.cells).all(axis=0)
    return [place for place, column in enumerate(train.columns) if column.kind == kind and is_filled[place]]


def _numbers(train: TrainingData, cells: np.ndarray) -> np.ndarray:
    """Number columns, filled and standardised; whether they or dates are missing; and a constant."""
    places, n_train = _places(train, "number"), len(train.targets)
    numbers = cells[:, places]
    numbers = np.where(np.isnan(numbers), medians_of(train.cells, places, train.weights), numbers)
    means, deviations = moments_of(numbers[:n_train].T, train.weights)
    numbers = ((numbers - means) / np.where(deviations > 0, deviations, 1)).clip(-_FARTHEST, _FARTHEST)
    gaps = np.isnan(cells[:, places + _places(train, "date")])
    parts = [numbers, gaps[:, gaps[:n_train].any(axis=0)], np.zeros((len(cells), int(not places)))]
    return np.hstack(parts, dtype=np.float32)


def _codes(train: TrainingData, cells: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Each category column as numbers from 0, with unseen and missing first, and how many there are."""
    return [
        (
            np.nan_to_num(cells[:, place], nan=-2).astype(np.int64) + 2,
            len(train.columns[place].categories) + 2,
        )
        for place in _places(train, "category")
    ]


def _linear(train: TrainingData, cells: np.ndarray, seed: int, deadline: float) -> Answer:
    design: Any = _numbers(train, cells)
    if codes := _codes(train, cells):
        indicators = [sparse.eye(count, dtype=np.float32, format="csr")[each] for each, count in codes]
        design = sparse.hstack([sparse.csr_matrix(design), *indicators], format="csr")
    known, new = design[: len(train.targets)], design[len(train.targets) :]
    if train.classes is None:
        ridge = Ridge(solver="lsqr", tol=1e-6, max_iter=300).fit(known, train.targets, train.weights)
        return Answer(ridge.predict(new).astype(np.float64), False)
    model = LogisticRegression(max_iter=_STEPS, warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for _ in range(_ROUNDS):
            has_converged = model.fit(known, train.targets, train.weights).n_iter_.max() < _STEPS
            if has_converged or (is_late := time.monotonic() > deadline):
                break
    return Answer(model.predict_proba(new).astype(np.float64), not has_converged and is_late)


def _forest(train: TrainingData, cells: np.ndarray, seed: int, deadline: float) -> Answer:
    n_train, weights = len(train.targets), train.weights
    outcome = train.targets if train.classes is None else train.targets == train.class_totals.argmax()
    mean = np.average(outcome, weights=weights)
    # With categories in the order of their mean outcome, one cut can divide them well.
    ranks = []
    for codes, count in _codes(train, cells):
        known = codes[:n_train]
        means = np.bincount(known, weights * (outcome - mean), count) / (
            np.bincount(known, weights, count) + 1
        )
        ranks.append(means.argsort().argsort()[codes].astype(np.float32))
    design = np.column_stack([_numbers(train, cells), *ranks])
    known, new, width = design[:n_train], design[n_train:], design.shape[1]

    settings = {"max_samples": min(_ROWS_PER_TREE, n_train), "random_state": np.random.RandomState(seed)}
    total: Any
    if train.classes is None:
        tried = max(min(math.ceil(width / 2), _MOST_TRIED_COLUMNS), math.isqrt(width))
        forest = RandomForestRegressor(_TREES_AT_ONCE, max_features=tried, min_samples_leaf=2, **settings)
        total, votes, predict = 0.0, 0.0, forest.predict
    else:
        forest = RandomForestClassifier(_TREES_AT_ONCE, **settings)
        # The classes' shares get one vote, so that no probability is 0.
        total, votes, predict = train.class_totals / weights.sum(), 1.0, forest.predict_proba
    for grown in range(_TREES_AT_ONCE, TREES + 1, _TREES_AT_ONCE):
        forest.fit(known, train.targets, weights)
        total, votes = total + _TREES_AT_ONCE * predict(new), votes + _TREES_AT_ONCE
        if grown < TREES and time.monotonic() > deadline:
            return Answer(total / votes, True)
    return Answer(total / votes, False)
