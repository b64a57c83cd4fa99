"""Compare FormulaClassifier with its peers on the same folds of every table under a folder, on one core."""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from reproduction import Split, positive, table_paths
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from deap_cluster import FormulaClassifier, LGPClassifier, PUNNClassifier, datasets
from deap_cluster.files import atomic_path

METHODS: dict[str, Callable[[int], Any]] = {
    "formula": lambda seed: FormulaClassifier(random_state=seed),
    "formula-40": lambda seed: FormulaClassifier(max_size=40, random_state=seed),
    "forest": lambda seed: RandomForestClassifier(random_state=seed),
    "boosting": lambda seed: HistGradientBoostingClassifier(random_state=seed),
    "logistic": lambda seed: LogisticRegression(max_iter=1000),
    "tree": lambda seed: DecisionTreeClassifier(max_leaf_nodes=16, random_state=seed),
    "lgp": lambda seed: LGPClassifier(random_state=seed),
    "punn": lambda seed: PUNNClassifier(random_state=seed),
}
SUMMARY = {"accuracy": "mean", "balanced": "mean", "log_loss": "mean", "size": "median", "seconds": "median"}
FORMATS = {
    "accuracy": "{:.2f}",
    "balanced": "{:.2f}",
    "log_loss": "{:.3f}",
    "size": "{:,.0f}",
    "seconds": "{:.3f}",
}


def size_of(fitted: Any) -> int:
    """Nodes or parameters."""
    if isinstance(fitted, RandomForestClassifier):
        return sum(map(size_of, fitted.estimators_))
    if isinstance(fitted, DecisionTreeClassifier):
        return fitted.tree_.node_count
    if isinstance(fitted, HistGradientBoostingClassifier):
        return sum(len(tree.nodes) for trees in fitted._predictors for tree in trees)
    if isinstance(fitted, LogisticRegression):
        return fitted.coef_.size + fitted.intercept_.size
    return fitted.size_


def measure(classifier: Any, X: Any, y: np.ndarray, X_test: Any, y_test: np.ndarray) -> dict[str, float]:
    started = time.perf_counter()
    classifier.fit(X, y)
    seconds = time.perf_counter() - started
    predicted = classifier.predict(X_test)
    truth = (classifier.predict_proba(X_test) * (y_test[:, None] == classifier.classes_)).sum(axis=1)
    return {
        "accuracy": 100 * np.mean(predicted == y_test),
        "balanced": 100 * recall_score(y_test, predicted, labels=np.unique(y_test), average="macro"),
        "log_loss": -np.log(np.maximum(truth, 1e-15)).mean(),
        "size": size_of(classifier),
        "seconds": seconds,
    }


def run_table(path: Path, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    X, y = datasets.read_csv(path)
    folds = StratifiedKFold(options.folds, shuffle=True, random_state=options.fold_seed)
    for fold, (train, test) in enumerate(folds.split(X, y)):
        raw = Split.of(X, y, train, test)
        numeric = raw.encoded()  # the peers' fit times leave this step out, while ours include it
        for method in options.methods:
            for seed in range(options.seeds):
                classifier = METHODS[method](seed)
                inputs = raw if type(classifier).__module__.startswith("deap_cluster") else numeric
                figures = measure(classifier, *inputs)
                yield {"table": path.stem, "method": method, "fold": fold, "seed": seed} | figures


def report(runs: pd.DataFrame) -> None:
    tables = runs.groupby(["method", "table"], sort=False).agg(SUMMARY)
    for figure, form in FORMATS.items():
        print(tables[figure].unstack(0).rename_axis(figure).to_string(float_format=form.format), end="\n\n")
    summary = tables.groupby("method", sort=False).agg(SUMMARY)
    if "forest" in summary.index:
        summary["time / forest's"] = (summary["seconds"] / summary["seconds"]["forest"]).round(2)
    if "logistic" in summary.index:
        accuracy = tables["accuracy"].unstack(0)
        summary["3 points below logistic"] = accuracy.lt(accuracy["logistic"] - 3, axis=0).sum()
    print("Means over the tables; medians for size and seconds")
    print(summary.to_string(formatters={figure: form.format for figure, form in FORMATS.items()}))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data-dir", type=Path, required=True, help="CSV files with labels in a column 'class'"
    )
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:6])
    parser.add_argument("--seeds", type=positive, default=3, help="fits on each fold (default: 3)")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--fold-seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="write every fit's figures to this CSV file")
    options = parser.parse_args(arguments)
    try:
        paths = table_paths(options.data_dir)
    except ValueError as error:
        parser.error(str(error))
    rows = np.random.default_rng(0).uniform(1, 2, (60, 3))
    with threadpool_limits(1):
        for method in options.methods:  # loads the kernels before anything is timed
            METHODS[method](0).fit(rows, rows[:, 0] > 1.5)
        runs = pd.DataFrame([run for path in tqdm(paths, disable=None) for run in run_table(path, options)])
    if options.out:
        with atomic_path(options.out) as temporary:
            runs.to_csv(temporary, index=False)
    report(runs)


if __name__ == "__main__":
    main()
