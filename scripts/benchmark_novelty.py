"""Train novelty detectors on each table's largest class, and score them on held-out rows of every class."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import reproduction
from reproduction import Split, Tables, Task, section
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

from deap_cluster import LGPNoveltyDetector, datasets

QUICK = {"population_size": 20, "generations": 5}
OURS = "LGPNoveltyDetector"


def measure(detector: Any, X: Any, _: Any, X_test: Any, is_normal: np.ndarray) -> list[dict[str, Any]]:
    record = {"auc": 100 * roc_auc_score(is_normal, detector.fit(X).score_samples(X_test))}
    if isinstance(detector, LGPNoveltyDetector):
        record["size"] = detector.size_
        record["false_alarms"] = 100 * np.mean(detector.predict(X_test)[is_normal] == -1)
    return [record]


def tasks(tables: Tables, options: argparse.Namespace) -> Iterator[Task]:
    for table, (X, y) in tables.items():
        classes, counts = np.unique(y, return_counts=True)
        normal = y == classes[counts.argmax()]
        folds = StratifiedKFold(2 if options.quick else 5, shuffle=True, random_state=0)
        for fold, (train, test) in enumerate(folds.split(X, normal)):
            split = Split.of(X, normal, train[normal[train]], test)
            labels = {"table": table, "fold": fold}
            ours = LGPNoveltyDetector(random_state=fold, **(QUICK if options.quick else {}))
            yield Task(labels | {"method": OURS}, measure, ours, split)
            numbers = split.encoded()
            for peer in (IsolationForest(random_state=fold), OneClassSVM(), LocalOutlierFactor(novelty=True)):
                yield Task(labels | {"method": type(peer).__name__}, measure, peer, numbers)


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
        tables = {path.stem: datasets.read_csv(path) for path in reproduction.table_paths(options.data_dir)}
    reproduction.publish([report(reproduction.run_tasks(tasks(tables, options), options))], options)


def main(argv: Sequence[str] | None = None) -> int:
    return reproduction.run_script(benchmark, reproduction.make_parser(__doc__, "novelty"), argv)


if __name__ == "__main__":
    sys.exit(main())
