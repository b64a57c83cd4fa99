"""`compare`: several methods on the same folds of several tables, with paired tests."""

import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone, is_classifier
from sklearn.metrics import (
    get_scorer,
    get_scorer_names,
    mean_absolute_error,
    r2_score,
    recall_score,
    root_mean_squared_error,
)
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from . import __version__
from .data.frames import rows_of
from .evolution.fingerprint import fingerprint
from .files import atomic_path
from .settings import check_count

ALL_TABLES = "all tables"
_LABELS = ["table", "method", "repeat", "fold", "seed"]
_TEST_COLUMNS = ["table", "method", "other", "metric", "difference", "test", "p", "p_holm"]
_FIGURES = ("accuracy", "balanced_accuracy", "log_loss", "r2", "rmse", "mae", "seconds", "size")
_SMALLEST_PROBABILITY = 1e-15

Measure = Callable[..., Mapping[str, Any] | list[dict[str, Any]]]


class Comparison(NamedTuple):
    """What `compare` found, as three data frames.

    runs: a row for each fit, with its table, method, repeat, fold and seed, and its figures.
    summary: a row for each table and method, with each figure's mean, and the metric's standard deviation.
    tests: a row for each table and pair of methods. `difference` is `method` less `other` in the metric, and
        `p_holm` is `p` adjusted for the other pairs on that table.
    """

    runs: pd.DataFrame
    summary: pd.DataFrame
    tests: pd.DataFrame


class _Fit(NamedTuple):
    labels: dict[str, Any]
    estimator: Any
    train: np.ndarray
    test: np.ndarray


def compare(
    methods: Mapping[str, Any],
    tables: Mapping[str, tuple[Any, ...]],
    *,
    folds: Any = 5,
    repeats: int = 1,
    seeds: int = 1,
    random_state: int = 0,
    measure: Measure | None = None,
    metric: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate scikit-learn estimators on the same folds of each `(X, y)` table.

    >>> result = compare({"ours": LGPClassifier(), "forest": RandomForestClassifier()}, {"wine": (X, y)})
    >>> result.summary

    folds: a number of shuffled folds, stratified for classifiers, or a scikit-learn splitter. One that needs
        groups takes them from tables of `(X, y, groups)`.
    repeats: how often the rows are shuffled into folds anew, starting from `random_state`.
    seeds: fits on each fold. An estimator whose `random_state` is None gets another for each fit; one that
        has its own keeps it, and is fitted once.
    measure: `measure(estimator, X_train, y_train, X_test, y_test)` fits, and returns a dict of numbers, or a
        list of dicts that each name a "method". The default is `experiments.held_out_scores`.
    metric: the figure that is tested. The default is the first, which is accuracy or R². Without a `measure`,
        it may also name a scikit-learn scorer, such as "roc_auc".
    checkpoint: a folder that keeps each finished fit, so that the same call resumes.
    n_jobs: processes. Any joblib backend works, and none changes the figures but for the times.

    On one table the test is Nadeau and Bengio's corrected resampled t-test, which allows for the rows that
    folds share. Over several it is Wilcoxon's signed-rank test of the tables' means.
    """
    for name, given in (("methods", methods), ("tables", tables)):
        if not isinstance(given, Mapping) or not given:
            raise ValueError(f"{name} must be a dict with at least one entry, by name")
    if len({is_classifier(each) for each in methods.values()}) > 1:
        raise ValueError("the methods mix classifiers with other estimators; compare each kind by itself")
    check_count("seeds", seeds)
    if hasattr(folds, "split") and repeats != 1:
        raise ValueError("a splitter makes its own repeats; give repeats=1, or a number of folds")
    splitter = folds
    if not hasattr(folds, "split"):
        if any(len(table) > 2 for table in tables.values()):
            raise ValueError("tables with groups need a splitter that keeps them whole: folds=GroupKFold()")
        kind = RepeatedStratifiedKFold if is_classifier(next(iter(methods.values()))) else RepeatedKFold
        counts = {"n_splits": check_count("folds", folds, 2), "n_repeats": check_count("repeats", repeats)}
        splitter = kind(**counts, random_state=random_state)
    fits = list(_plan(methods, tables, splitter, repeats, seeds))
    if measure is None and metric not in (None, *_FIGURES):
        if metric not in get_scorer_names():
            raise ValueError(f"{metric!r} is not among the measured {_FIGURES} or scikit-learn's scorers")
        measure = partial(held_out_scores, scorer=metric)
    records = _run(fits, tables, measure or held_out_scores, checkpoint, n_jobs, verbose)
    runs = pd.DataFrame([fit.labels | each for fit, own in zip(fits, records, strict=True) for each in own])

    figures = [name for name in runs.select_dtypes(["number", "bool"]) if name not in _LABELS]
    if (metric := metric or next(iter(figures), None)) not in figures:
        raise ValueError(f"the metric {metric!r} is not among the measured figures, {figures}")
    by_method = runs.groupby(["table", "method"], sort=False)
    summary = by_method[figures].agg(_mean)
    summary.insert(figures.index(metric) + 1, f"{metric}_sd", by_method[metric].std())
    test_shares = {fit.labels["table"]: len(fit.test) / len(fit.train) for fit in fits}
    return Comparison(runs, summary.reset_index(), _paired_tests(runs, str(metric), test_shares))


def held_out_scores(
    estimator: Any, X: Any, y: Any, X_test: Any, y_test: Any, scorer: str | None = None
) -> dict[str, float]:
    """Fit, and measure accuracy, balanced accuracy and log loss, or R², RMSE and MAE; size and time.

    `scorer` names one more figure, from scikit-learn's scorers.
    """
    started = time.perf_counter()
    estimator.fit(X, y)
    others = {"seconds": time.perf_counter() - started}
    final = getattr(estimator, "best_estimator_", estimator)
    if hasattr(final := final[-1] if isinstance(final, Pipeline) else final, "size_"):
        others["size"] = final.size_
    if scorer is not None:
        others[scorer] = get_scorer(scorer)(estimator, X_test, y_test)
    predicted = estimator.predict(X_test)
    if not is_classifier(estimator):
        measures = {"r2": r2_score, "rmse": root_mean_squared_error, "mae": mean_absolute_error}
        return {name: function(y_test, predicted) for name, function in measures.items()} | others
    scores = {
        "accuracy": np.mean(predicted == y_test),
        "balanced_accuracy": recall_score(y_test, predicted, labels=np.unique(y_test), average="macro"),
    }
    if hasattr(estimator, "predict_proba"):  # a class that the training rows lack has probability 0
        truth = (estimator.predict_proba(X_test) * (y_test[:, None] == estimator.classes_)).sum(axis=1)
        scores["log_loss"] = -np.log(np.maximum(truth, _SMALLEST_PROBABILITY)).mean()
    return scores | others


def corrected_t_test(differences: np.ndarray, test_share: float) -> float:
    """The two-sided p-value of Nadeau and Bengio's test, from one difference for each of k splits.

    Training sets overlap, so the variance of the mean is (1/k + test rows / training rows) s², not s²/k.
    """
    k, mean = len(differences), abs(differences.mean())
    if k < 2:
        return np.nan
    error = np.sqrt((1 / k + test_share) * differences.var(ddof=1))
    return float(2 * stats.t.sf(mean / error, k - 1)) if error else float(mean == 0)


def _plan(
    methods: Mapping[str, Any], tables: Mapping[str, Any], splitter: Any, repeats: int, seeds: int
) -> Iterator[_Fit]:
    for table, parts in tables.items():
        splits = list(splitter.split(*parts))
        for (number, split), (method, estimator) in itertools.product(enumerate(splits), methods.items()):
            repeat, fold = divmod(number, len(splits) // repeats)
            settings = estimator.get_params().items()
            unseeded = [name for name, value in settings if name.endswith("random_state") and value is None]
            for seed in range(seeds if unseeded else 1):
                seeded = clone(estimator).set_params(**dict.fromkeys(unseeded, seed * len(splits) + number))
                labels = dict(zip(_LABELS, (table, method, repeat, fold, seed), strict=True))
                yield _Fit(labels, seeded, *split)


def _run(
    fits: list[_Fit], tables: Mapping[str, Any], measure: Measure, folder: Any, n_jobs: Any, verbose: bool
) -> list[list[dict[str, Any]]]:
    """Each fit's records. With a folder, each is stored as it ends and is not run again."""
    records: dict[int, list[dict[str, Any]]] = {}
    if folder is not None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        # Other settings or rows give another name, so a stored fit never stands in for a different one.
        contents = {name: _hash_of(*parts[:2]) for name, parts in tables.items()}
        keys = (
            fingerprint(__version__, contents[labels["table"]], measure, estimator, train, test)
            for labels, estimator, train, test in fits
        )
        paths = [Path(folder, f"{key}.json") for key in keys]
        records = {number: _read(path) for number, path in enumerate(paths) if path.exists()}
        if records and verbose:
            print(f"{len(records)} of {len(fits)} runs are already in {folder}", file=sys.stderr)
    calls = [
        joblib.delayed(_perform)(number, fit, *tables[fit.labels["table"]][:2], measure)
        for number, fit in enumerate(fits)
        if number not in records
    ]
    finished = joblib.Parallel(n_jobs, return_as="generator_unordered")(calls)
    pause = 0.1 if sys.stderr.isatty() else 10
    bar = tqdm(finished, total=len(fits), initial=len(records), mininterval=pause, disable=not verbose)
    for number, text in bar:
        records[number] = json.loads(text)
        if folder is not None:
            with atomic_path(paths[number]) as temporary:
                temporary.write_text(text, "utf-8")
    return [records[number] for number in range(len(fits))]


def _perform(number: int, fit: _Fit, X: Any, y: Any, measure: Measure) -> tuple[int, str]:
    parts = [part for rows in (fit.train, fit.test) for part in (rows_of(X, rows), np.asarray(y)[rows])]
    try:
        figures = measure(clone(fit.estimator), *parts)
    except Exception as error:
        error.add_note("while fitting {method!r} to fold {fold} of {table!r}".format(**fit.labels))
        raise
    return number, json.dumps(figures if isinstance(figures, list) else [figures], default=np.generic.item)


def _hash_of(X: Any, y: Any) -> str:
    """Of the values, since a frame's pickle changes with how it was built."""
    if not isinstance(X, pd.DataFrame):
        return str(joblib.hash((X, np.asarray(y).tolist())))
    kinds = [(str(name), repr(dtype)) for name, dtype in X.dtypes.items()]
    rows = pd.util.hash_pandas_object(X, index=False).to_numpy()
    return str(joblib.hash((repr(kinds), rows, repr(np.asarray(y).tolist()))))


def _read(path: Path) -> list[dict[str, Any]]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged; delete it, and that run is repeated") from error


def _mean(figures: pd.Series) -> float:
    """NaN if any is, since leaving out the folds where a method failed would flatter it."""
    return float(figures.mean(skipna=False))


def _paired_tests(runs: pd.DataFrame, metric: str, test_shares: Mapping[str, float]) -> pd.DataFrame:
    # Fits on one fold share their test rows, so they count as one observation.
    by_table = {
        table: own.pivot_table(metric, ["repeat", "fold"], "method", _mean, dropna=False, sort=False)
        for table, own in runs.groupby("table", sort=False)
    }
    means = pd.DataFrame([scores.mean(skipna=False) for scores in by_table.values()])
    families = [*by_table.items(), *[(ALL_TABLES, means)] * (len(by_table) > 1)]
    rows = []
    for number, (table, scores) in enumerate(families):
        family = []
        for method, other in itertools.combinations(scores, 2):
            differences = (scores[method] - scores[other]).to_numpy()
            if number < len(by_table):
                test, p = "corrected t", corrected_t_test(differences, test_shares[table])
            else:
                test, p = "Wilcoxon", stats.wilcoxon(differences).pvalue if differences.any() else 1.0
            family.append([table, method, other, metric, differences.mean(), test, p])
        adjusted = _holm(np.array([row[-1] for row in family]))
        rows += [[*row, p] for row, p in zip(family, adjusted, strict=True)]
    return pd.DataFrame(rows, columns=_TEST_COLUMNS)


def _holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
