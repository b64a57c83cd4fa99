"""Held-out scores of a method, beside those of its peers and of a baseline that reads no column."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier

from ..data.frames import TypedTable
from ..data.training import TrainingData
from ..report.metrics import baseline_scores, constant_prediction, headline, mean_of, scores_of
from .folds import Part, Split
from .peers import Answer, peer_answers

SHORTEST_FIT = 0.01  # seconds
PEER_SHARE = 0.3  # of a fold's time


class Outcome(NamedTuple):
    """What the formula and its peers predict for `test` rows that they never saw."""

    test: Part
    answers: dict[str, Answer]
    size: int


@cache
def _load_kernels(method: type) -> None:
    """A toy fit. Loading or compiling would otherwise use up the time of the first fit, which is kept."""
    X, toy = np.random.default_rng(0).normal(size=(60, 3)), method(population_size=20, generations=5)
    y = X[:, 0] * X[:, 1] - X[:, 2]
    toy.set_params(random_state=0).fit(X, y > 0 if is_classifier(toy) else y)


def time_shares(estimator: Any, max_time: float | None, fits: int) -> Iterator[float | None]:
    """For each fit in turn, an equal share of the time that is left."""
    if max_time is None:
        yield from [None] * fits
        return
    _load_kernels(estimator.__class__)
    deadline = time.monotonic() + max_time
    for left in range(fits, 0, -1):
        yield max((deadline - time.monotonic()) / left, SHORTEST_FIT)


def fit_part(estimator: Any, data: TrainingData, part: Part | None, seconds: float | None) -> Any:
    """Fit the estimator to a part of the rows, or to all of them."""
    if seconds is not None:
        estimator.set_params(max_time=seconds)
    data = data if part is None else data.take(*part)
    y = data.targets if data.classes is None else data.classes[data.targets]
    with redirect_stdout(sys.stderr):  # what a hook prints is no part of the report
        return estimator.fit(TypedTable(data.columns, data.cells), y, sample_weight=data.weights)


def run_fold(
    estimator: Any, data: TrainingData, split: Split, seconds: float | None, peers: bool, model: Any = None
) -> Outcome:
    """Test the peers and a fresh fit, or else the `model` that was fitted to this split already."""
    train, test = data.take(*split.train), data.cells[split.test.rows]
    if data.classes is not None:  # a fold may have taken all the rows of a rare class
        seen, targets = np.unique(train.targets, return_inverse=True)
        train = replace(train, classes=data.classes[seen], targets=targets)
        if len(seen) == 1:
            certain = Answer(_widened(np.ones((len(test), 1)), train, data), False)
            return Outcome(split.test, dict.fromkeys(["formula", *["linear", "forest"] * peers], certain), 1)
    if seconds is not None:
        _load_kernels(estimator.__class__)  # a worker has its own
    start, answers = time.monotonic(), {}
    if peers:
        allowed = seconds and seconds * (PEER_SHARE if model is None else 1)
        class_weight = getattr(estimator, "class_weight", None)
        answers = peer_answers(train, test, class_weight, estimator.random_state, allowed)
    if model is None:
        folder = estimator.checkpoint and estimator.checkpoint / "folds"  # apart from the kept model's
        # A given population may have seen the test rows.
        fresh = clone(estimator).set_params(initial_population=None, checkpoint=folder)
        left = seconds and max(start + seconds - time.monotonic(), seconds / 2)
        model = fit_part(fresh, train, None, left).model_
    predict = model.predict if data.classes is None else model.predict_proba
    answers["formula"] = Answer(predict(TypedTable(data.columns, test)), False)
    widened = {who: Answer(_widened(each, train, data), cut) for who, (each, cut) in answers.items()}
    return Outcome(split.test, widened, model.size)


def _widened(predicted: np.ndarray, train: TrainingData, data: TrainingData) -> np.ndarray:
    """Probabilities of all classes. One that the training rows lack gets the share of half a row."""
    if data.classes is None or len(train.classes) == len(data.classes):
        return predicted
    widened = np.full((len(predicted), len(data.classes)), 0.5 / len(train.targets))
    widened[:, np.isin(data.classes, train.classes)] = predicted
    return widened / widened.sum(axis=1, keepdims=True)


def summarise(
    data: TrainingData, outcomes: Sequence[Outcome], positive: int | None, threshold: float | None
) -> dict[str, Any]:
    """The scores of all the folds, as plain data."""
    rows, weights = map(np.concatenate, zip(*(each.test for each in outcomes), strict=True))

    def scored(who: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Over all held-out rows, and by fold."""
        parts = [(each.test, each.answers[who].predicted) for each in outcomes]
        parts.insert(0, (Part(rows, weights), np.concatenate([predicted for _, predicted in parts])))
        pooled, *folds = (
            scores_of(data.classes, data.targets[test.rows], predicted, test.weights, positive, threshold)
            for test, predicted in parts
        )
        return pooled if data.classes is None else pooled | _mean_auc(pooled, folds), folds

    peers = {
        who: headline(scored(who)[0]) | {"cut_short": any(each.answers[who].cut_short for each in outcomes)}
        for who in ("linear", "forest")
        if all(who in each.answers for each in outcomes)
    }
    overall, folds = scored("formula")
    constant = constant_prediction(data.classes, data.targets, data.weights)
    return {
        "kind": "cross-validated" if len(outcomes) > 1 else "held-out",
        "rows": len(np.unique(rows)),
        **overall,
        "baseline": baseline_scores(data.classes, data.targets[rows], constant, weights),
        "peers": peers,
        "folds": [
            {"rows": len(each.test.rows), **headline(scores), "size": each.size}
            for each, scores in zip(outcomes, folds, strict=True)
        ],
    }


def _mean_auc(pooled: dict[str, Any], folds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The AUC as a mean over the folds that define it.

    Pooled, it is too low: a fold with more of a class is tested by a model that saw less of it.
    """
    areas = {
        label: mean_of([fold["class_auc"][label] for fold in folds], area)
        for label, area in pooled["class_auc"].items()
    }
    return {"auc": mean_of(areas.values()), "class_auc": areas}
