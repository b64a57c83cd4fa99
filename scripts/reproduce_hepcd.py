"""Redraw Tables 1 and 2 of Martínez-Estudillo et al. (2007), with scikit-learn's peers and an ablation."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import reproduction
from deap import tools
from reproduction import section
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from deap_cluster import PUNNClassifier, punn

QUICK = {"population_size": 100, "generations": 20}
FULL = "HEPCD"
ABLATION = ("evolution alone", "final best refined", "one final stage", FULL)
PEERS = {
    "logistic regression": LogisticRegression(max_iter=1000, random_state=0),
    "tree": DecisionTreeClassifier(random_state=0),
    "AdaBoost": AdaBoostClassifier(random_state=0),
    "forest": RandomForestClassifier(random_state=0),
}
# The paper's Table 1: mean, SD, best and worst on training and test rows; the connections' mean and SD.
# Its two breast rows are swapped back, and two "worst" cells that repeat the SD are left out.
TABLE_1 = {
    "breast-w": ((97.67, 0.26, 98.25, None), (96.71, 1.94, 100.0, None), (10.67, 1.41)),
    "breast-cancer": ((76.44, 1.16, 79.07, 74.03), (73.50, 6.83, 85.71, 57.14), (10.81, 2.14)),
    "balance-scale": ((97.39, 0.95, 100.0, 96.09), (96.10, 2.69, 100.0, 88.70), (19.21, 5.45)),
    "australian": ((87.77, 0.81, 90.50, 85.99), (85.46, 3.99, 95.65, 72.46), (33.96, 12.9)),
}
# The paper's Table 2: mean and SD, in the order of Table 1. Our copy of its second half has breast-w only.
TABLE_2 = {
    "LMT": [(96.18, 2.20), (74.91, 6.29), (89.71, 2.68), (85.04, 3.84)],
    "SLogistic": [(96.21, 2.19), (74.94, 6.25), (88.74, 2.91), (85.04, 3.97)],
    "MLogistic": [(96.50, 2.18), (67.77, 6.92), (89.44, 3.29), (85.33, 3.85)],
    "C4.5": [(95.01, 2.73), (74.28, 6.05), (77.82, 3.42), (85.57, 3.96)],
    "CART": [(94.42, 2.70), (69.40, 5.25), (78.09, 3.97), (84.55, 4.20)],
    "NBTree": [(96.60, 2.04), (70.99, 7.94), (75.83, 5.32), (85.07, 4.03)],
    "LTreeLin": [(96.68, 1.99)],
    "LTreeLog": [(96.75, 2.04)],
    "M5'": [(95.85, 2.15)],
    "ABoost(10)": [(96.08, 2.16)],
    "ABoost(100)": [(96.70, 2.18)],
    FULL: [test[:2] for _, test, _ in TABLE_1.values()],
}


def accuracies(model: Any, X: Any, y: Any, X_test: Any, y_test: Any) -> dict[str, float]:
    return {
        "train": 100 * np.mean(model.predict(X) == y),
        "test": 100 * np.mean(model.predict(X_test) == y_test),
    }


def measure(classifier: Any, X: Any, y: Any, *test: Any) -> list[dict[str, Any]]:
    """No refined network returns to the population, so one run holds every step of the ablation."""
    classifier.fit(X, y)
    if not isinstance(classifier, PUNNClassifier):
        return [accuracies(classifier, X, y, *test)]
    toolbox = punn.make_toolbox(X, y)
    evolved = tools.selBest(classifier.population_, 1)[0]
    networks = (evolved, toolbox.refine(evolved), classifier.archive_[-1], classifier.network_)
    return [
        {"method": method, "connections": network.connections}
        | accuracies(toolbox.compile(network), X, y, *test)
        for method, network in zip(ABLATION, networks, strict=True)
    ]


def _mean_and_sd(mean: float, sd: float) -> str:
    return f"{mean:.2f} ± {sd:.2f}"


def table_1(runs: pd.DataFrame) -> str:
    lines = []
    for table, group in runs[runs.method == FULL].groupby("table", sort=False):
        ours = [group[side].agg(["mean", "std", "max", "min"]).tolist() for side in ("train", "test")]
        sources = {"ours": (*ours, (group.connections.mean(), group.connections.std()))}
        sources |= {"paper": TABLE_1[table]} if table in TABLE_1 else {}
        for source, (train, test, connections) in sources.items():
            line = {"table": table, "source": source}
            for side, (mean, sd, best, worst) in {"train": train, "test": test}.items():
                line[side] = _mean_and_sd(mean, sd)
                line[f"{side} best"] = f"{best:.2f}"
                line[f"{side} worst"] = "" if worst is None else f"{worst:.2f}"
            lines.append(line | {"connections": _mean_and_sd(*connections)})
    return section("Table 1", "Accuracy in percent, with mean ± SD over all folds and runs.", lines)


def table_2(runs: pd.DataFrame) -> str:
    lines = []
    for method in (FULL, *PEERS):
        by_table = runs[runs.method == method].groupby("table", sort=False).test
        cells = {table: _mean_and_sd(test.mean(), test.std()) for table, test in by_table}
        lines.append({"method": method, "source": "ours"} | cells)
    for method, figures in TABLE_2.items():
        pairs = zip(TABLE_1, figures, strict=False)
        if cells := {table: _mean_and_sd(*pair) for table, pair in pairs if table in lines[0]}:
            lines.append({"method": method, "source": "paper"} | cells)
    return section("Table 2", "Test accuracy in percent. Our rows share their folds.", lines)


def ablation(runs: pd.DataFrame) -> str:
    means = runs.groupby(["method", "table"])[["train", "test", "connections"]].mean()
    form = "{train:.2f} / {test:.2f} ({connections:.1f})"
    lines = [
        {"method": method} | {table: form.format(**means.loc[method, table]) for table in runs.table.unique()}
        for method in ABLATION
    ]
    return section("Ablation", "Training / test accuracy in percent (connections), on the same runs.", lines)


def significance(tests: pd.DataFrame, tables: Sequence[str]) -> str:
    lines = []
    for other in (*PEERS, *ABLATION[:-1]):
        line = {"HEPCD against": other}
        pairs = tests[tests.method.isin([FULL, other]) & tests.other.isin([FULL, other])].set_index("table")
        for table, test in pairs.loc[list(tables)].iterrows():
            lead = test.difference if test.method == FULL else -test.difference
            line[str(table)] = f"{lead:+.2f} (p = {test.p:.2g})"
        lines.append(line)
    note = "HEPCD's lead in points of test accuracy. Corrected resampled t-test; p is for one comparison."
    return section("Significance", note, lines)


def reproduce(options: argparse.Namespace) -> None:
    tables = reproduction.load_tables(options)
    methods = {FULL: PUNNClassifier(growth=options.growth, **(QUICK if options.quick else {}))}
    methods |= {name: make_pipeline(reproduction.encoder(), peer) for name, peer in PEERS.items()}
    result = reproduction.run(
        methods,
        tables,
        options,
        folds=3 if options.quick else 10,
        seeds=options.runs or (1 if options.quick else 10),
        random_state=options.fold_seed,
        measure=measure,
        metric="test",
    )
    sections = [part(result.runs) for part in (table_1, table_2, ablation)]
    reproduction.publish([*sections, significance(result.tests, list(tables))], options)


def main(argv: Sequence[str] | None = None) -> int:
    parser = reproduction.make_parser(__doc__, "hepcd")
    reproduction.add_tables_option(parser, TABLE_1)
    add = parser.add_argument
    add("--runs", type=reproduction.positive, help="on each fold (default: 10)")
    add("--fold-seed", type=int, default=0, help="shuffles the rows into folds (default: 0)")
    add("--growth", type=float, help="from 0 to 1; see punn.make_toolbox")
    return reproduction.run_script(reproduce, parser, argv)


if __name__ == "__main__":
    sys.exit(main())
