"""Held-out scores, beside those of always naming the most common class."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..data.inputs import Training

CROSS_VALIDATE_BELOW = 5_000  # rows; from here on, one split has 1,000 test rows
REFIT_BELOW = 100_000  # rows; from here on, a second fit would gain only a tenth more rows
HELD_OUT = 10_000
SHORTEST_FIT = 0.01  # seconds


class Outcome(NamedTuple):
    """What a model that never saw the `rows` predicts for them."""

    rows: np.ndarray
    predicted: np.ndarray
    majority: Any
    size: int


def deal_folds(y: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """Each fold's rows, dealt class by class like cards, so that a class of any size is spread evenly."""
    if count > len(y):
        raise ValueError(f"cannot make {count} folds of {len(y)} rows")
    shuffled = np.random.default_rng(seed).permutation(len(y))
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    return [np.sort(order[fold::count]) for fold in range(count)]


def default_tests(y: np.ndarray, seed: int) -> list[np.ndarray]:
    if len(y) < CROSS_VALIDATE_BELOW:
        return deal_folds(y, min(5, len(y)), seed)
    test = deal_folds(y, 5 if len(y) < REFIT_BELOW else len(y) // HELD_OUT, seed)[0]
    # The model that is kept may be the one that is tested, and it must know every class.
    classes, counts = np.unique(y, return_counts=True)
    return [test[~np.isin(y[test], classes[counts == 1])]]


@cache
def _load_kernels(method: type) -> None:
    """A toy fit. Loading or compiling would otherwise use up the time of the first fit, which is kept."""
    X = np.random.default_rng(0).normal(size=(60, 3))
    method(population_size=20, generations=5, random_state=0).fit(X, X[:, 0] * X[:, 1] > X[:, 2])


def time_shares(estimator: Any, max_time: float | None, fits: int) -> Iterator[float | None]:
    """For each fit in turn, an equal share of the time that is left."""
    if max_time is None:
        yield from [None] * fits
        return
    _load_kernels(estimator.__class__)
    deadline = time.monotonic() + max_time
    for left in range(fits, 0, -1):
        yield max((deadline - time.monotonic()) / left, SHORTEST_FIT)


def fit_rows(estimator: Any, data: Training, rows: Any, seconds: float | None) -> Any:
    if seconds is not None:
        _load_kernels(estimator.__class__)  # a worker has its own
        estimator.set_params(max_time=seconds)
    weights = None if data.weights is None else data.weights[rows]
    with redirect_stdout(sys.stderr):  # what a hook prints is no part of the report
        return estimator.fit(data.X.iloc[rows], data.y[rows], sample_weight=weights)


def other_rows(data: Training, test: np.ndarray) -> np.ndarray:
    return np.delete(np.arange(len(data.y)), test)


def outcome_of(model: Any, data: Training, test: np.ndarray) -> Outcome:
    train = other_rows(data, test)
    classes, codes = np.unique(data.y[train], return_inverse=True)
    majority = classes[np.bincount(codes, None if data.weights is None else data.weights[train]).argmax()]
    if model is None:
        return Outcome(test, np.full(len(test), majority, data.y.dtype), majority, 1)
    return Outcome(test, model.predict(data.X.iloc[test]), majority, model.size)


def run_fold(estimator: Any, data: Training, test: np.ndarray, seconds: float | None) -> Outcome:
    from sklearn.base import clone  # half a second that `predict` and `export` need not wait

    train = other_rows(data, test)
    if (data.y[train] == data.y[train[0]]).all():  # the fold took the only row of the other class
        return outcome_of(None, data, test)
    folder = estimator.checkpoint and estimator.checkpoint / "folds"  # apart from the kept model's
    # A given population may have seen the test rows.
    fresh = clone(estimator).set_params(initial_population=None, checkpoint=folder)
    return outcome_of(fit_rows(fresh, data, train, seconds).model_, data, test)


def summarise(data: Training, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Scores over all held-out rows together, as plain data."""
    classes = np.unique(data.y)
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    confusion, baseline = np.zeros((2, len(classes), len(classes)))
    folds = []
    for rows, predicted, majority, size in outcomes:
        truth = classes.searchsorted(data.y[rows])
        np.add.at(confusion, (truth, classes.searchsorted(predicted)), weights[rows])
        np.add.at(baseline, (truth, classes.searchsorted(majority)), weights[rows])
        accuracy = np.average(predicted == data.y[rows], weights=weights[rows])
        folds.append({"rows": len(rows), "accuracy": float(accuracy), "size": size})
    tested = confusion.sum(axis=1) > 0

    def recall(matrix: np.ndarray) -> np.ndarray:
        return matrix.diagonal()[tested] / matrix.sum(axis=1)[tested]

    def scores(matrix: np.ndarray) -> dict[str, float]:
        return {"accuracy": matrix.trace() / matrix.sum(), "balanced_accuracy": recall(matrix).mean()}

    return {
        "kind": "cross-validated" if len(outcomes) > 1 else "held-out",
        "weighted": data.weights is not None,
        **scores(confusion),
        "baseline": scores(baseline),
        "recall": dict(zip(map(str, classes[tested]), recall(confusion).tolist(), strict=True)),
        "confusion": confusion.tolist(),
        "folds": folds,
    }
