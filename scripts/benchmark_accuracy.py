"""Compare our estimators with their peers on the same folds of every table under a folder.

Each fit has one thread. Above 2,000 rows only the first two folds are used.
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import reproduction
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import deap_cluster
from deap_cluster.experiments import held_out_scores
from deap_cluster.files import atomic_path

METHODS = {
    "formula": (deap_cluster.FormulaClassifier(), deap_cluster.FormulaRegressor()),
    "formula-40": (deap_cluster.FormulaClassifier(max_size=40), deap_cluster.FormulaRegressor(max_size=40)),
    "forest": (RandomForestClassifier(), RandomForestRegressor()),
    "boosting": (HistGradientBoostingClassifier(), HistGradientBoostingRegressor()),
    "linear": (LogisticRegression(max_iter=1000), Ridge()),
    "tree": (DecisionTreeClassifier(max_leaf_nodes=16), DecisionTreeRegressor(max_leaf_nodes=16)),
    "lgp": (deap_cluster.LGPClassifier(), deap_cluster.LGPRegressor()),
    "punn": (deap_cluster.PUNNClassifier(), deap_cluster.PUNNRegressor()),
}
FAR_BELOW = {"accuracy": 0.02, "r2": 0.03}
SUMMARY = {"accuracy": "mean", "log_loss": "mean", "r2": "mean", "size": "median", "seconds": "median"}
FORMATS = {"accuracy": "{:.2%}", "log_loss": "{:.3f}", "r2": "{:.3f}", "size": "{:,.0f}", "seconds": "{:.3f}"}
LARGE_TABLE = 2000  # rows

_warmed_up: set[type] = set()


@dataclass
class Folds:
    splitter: Any
    every_fold: bool

    def split(self, X: Any, y: np.ndarray) -> Iterator[Any]:
        return itertools.islice(
            self.splitter.split(X, y), None if self.every_fold or len(y) <= LARGE_TABLE else 2
        )


def size_of(fitted: Any) -> int:
    """A peer's nodes or parameters. scikit-learn has no public way to count those of its boosting."""
    if hasattr(fitted, "estimators_"):
        return sum(map(size_of, fitted.estimators_))
    if hasattr(fitted, "tree_"):
        return fitted.tree_.node_count
    if hasattr(fitted, "coef_"):
        return fitted.coef_.size + np.size(fitted.intercept_)
    return sum(len(tree.nodes) for trees in fitted._predictors for tree in trees)


def measure(estimator: Any, X: Any, y: np.ndarray, X_test: Any, y_test: np.ndarray) -> dict[str, float]:
    """The peers' fit times leave the encoding out, while ours include it."""
    with threadpool_limits(1):
        if type(estimator).__module__.startswith("deap_cluster"):
            if type(estimator) not in _warmed_up:  # loads the kernels before anything is timed
                _warmed_up.add(type(estimator))
                clone(estimator).fit(X, y)
            return held_out_scores(estimator, X, y, X_test, y_test)
        encoder = reproduction.encoder().fit(X)
        scores = held_out_scores(estimator, encoder.transform(X), y, encoder.transform(X_test), y_test)
        return scores | {"size": size_of(estimator)}


def report(runs: pd.DataFrame) -> None:
    figures = {figure: how for figure, how in SUMMARY.items() if figure in runs}
    tables = runs.groupby(["method", "table"], sort=False).agg(figures)
    for figure in figures:
        by_method = tables[figure].unstack(0).rename_axis(figure)
        print(by_method.to_string(float_format=FORMATS[figure].format), end="\n\n")
    summary = tables.groupby("method", sort=False).agg(figures)
    summary["ninth decile of size"] = tables["size"].groupby("method").quantile(0.9).round()
    if "forest" in summary.index:
        summary["time / forest's"] = (summary["seconds"] / summary["seconds"]["forest"]).round(2)
    if "linear" in summary.index:
        scores = tables[metric := next(iter(figures))].unstack(0)
        summary["tables far below linear"] = scores.lt(scores["linear"] - FAR_BELOW[metric], axis=0).sum()
    print("Means over the tables; medians for size and seconds")
    print(summary.to_string(formatters={figure: FORMATS[figure].format for figure in figures}))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data-dir", type=Path, nargs="+", required=True, help="CSV files with labels in a column 'class'")
    add("--regression", action="store_true", help="use the tables with numbers in a column 'target' instead")
    add("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:6])
    add("--seeds", type=reproduction.positive, default=1, help="fits on each fold (default: 1)")
    add("--folds", type=int, default=5)
    add("--every-fold", action="store_true", help="also on large tables")
    add("--fold-seed", type=int, default=0)
    add("--n-jobs", type=int, default=1, help="processes (default: 1)")
    add("--checkpoint", type=Path, help="keep each fit's figures in this folder, and resume from it")
    add("--out", type=Path, help="write every fit's figures to this CSV file")
    options = parser.parse_args(arguments)
    target, kind = ("target", KFold) if options.regression else ("class", StratifiedKFold)
    try:
        found = [
            each for folder in options.data_dir for each in reproduction.tables_under(folder, target).items()
        ]
    except ValueError as error:
        parser.error(str(error))
    runs = deap_cluster.compare(
        {name: METHODS[name][options.regression] for name in options.methods},
        {name: (X, y.astype(float) if options.regression else y) for name, (X, y) in found},
        folds=Folds(kind(options.folds, shuffle=True, random_state=options.fold_seed), options.every_fold),
        seeds=options.seeds,
        measure=measure,
        checkpoint=options.checkpoint,
        n_jobs=options.n_jobs,
        verbose=True,
    ).runs
    if options.out:
        with atomic_path(options.out) as temporary:
            runs.to_csv(temporary, index=False)
    report(runs)


if __name__ == "__main__":
    main()
