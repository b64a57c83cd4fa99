"""Train novelty detectors on each table's largest class, and score them on held-out rows of every class."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import reproduction
from reproduction import section
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

from deap_cluster import LGPNoveltyDetector, datasets

QUICK = {"population_size": 20, "generations": 5}
OURS = "LGPNoveltyDetector"


def measure(detector: Any, X: Any, is_normal: np.ndarray, X_test: Any, truth: np.ndarray) -> dict[str, Any]:
    record = {"auc": 100 * roc_auc_score(truth, detector.fit(X[is_normal]).score_samples(X_test))}
    if isinstance(detector, LGPNoveltyDetector):
        record["size"] = detector.size_
        record["false_alarms"] = 100 * np.mean(detector.predict(X_test)[truth] == -1)
    return record


def report(runs: pd.DataFrame) -> str:
    figures = runs.pivot_table("auc", "table", "method", sort=False)
    ours = runs[runs.method == OURS].groupby("table")
    figures["our false alarms, %"] = ours.false_alarms.mean()
    figures["our size"] = ours["size"].mean()
    figures.loc["mean"] = figures.mean()
    cells = figures.map("{:.1f}".format).assign(**{"our size": figures["our size"].map("{:.0f}".format)})
    lines = cells.reset_index().to_dict("records")
    note = "Mean ROC AUC over the folds, in percent. False alarms are held-out normal rows labelled novel."
    return section("Novelty detection", note, lines)


def benchmark(options: argparse.Namespace) -> None:
    if options.data_dir is None:
        options.tables = datasets.TABLES
        tables = reproduction.load_tables(options)
    else:
        tables = reproduction.tables_under(options.data_dir)
    tables = {name: (X, y == pd.Series(y).mode()[0]) for name, (X, y) in tables.items()}
    methods = {OURS: LGPNoveltyDetector(**(QUICK if options.quick else {}))}
    for peer in (IsolationForest(), OneClassSVM(), LocalOutlierFactor(novelty=True)):
        methods[type(peer).__name__] = make_pipeline(reproduction.encoder(), peer)
    folds = StratifiedKFold(2 if options.quick else 5, shuffle=True, random_state=0)
    result = reproduction.run(methods, tables, options, folds=folds, measure=measure)
    reproduction.publish([report(result.runs)], options)


def main(argv: Sequence[str] | None = None) -> int:
    return reproduction.run_script(benchmark, reproduction.make_parser(__doc__, "novelty"), argv)


if __name__ == "__main__":
    sys.exit(main())
