"""Redraw Table 2 of George and Heywood (2006): linear GP under each fitness, with the paper's labelling."""

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import reproduction
from matplotlib.figure import Figure
from reproduction import section
from sklearn.model_selection import StratifiedShuffleSplit

from deap_cluster import LGPClassifier

QUICK = {"population_size": 100, "generations": 10}
PAPER_FITNESSES = ("hits", "square", "cluster", "gaussian")
QUARTILES = [25, 50, 75]
# The paper's Table 2: quartiles of the rows classified correctly.
PAPER = {
    "breast-w": {
        "hits": {"train": (344, 423, 510), "test": (114, 145, 167)},
        "square": {"train": (202, 291, 356), "test": (70, 90, 122)},
        "cluster": {"train": (383, 442, 462), "test": (126, 145, 154)},
    },
    "heart-c": {
        "hits": {"train": (105, 122, 167), "test": (34, 40, 56)},
        "square": {"train": (106, 123, 123), "test": (34, 41, 41)},
        "cluster": {"train": (147, 159, 168), "test": (43, 51, 56)},
    },
    "liver": {
        "hits": {"train": (109, 130, 187), "test": (36, 45, 54)},
        "square": {"train": (109, 111, 150), "test": (36, 37, 50)},
        "cluster": {"train": (147, 150, 151), "test": (44, 50, 50)},
    },
}
LIVER_CAVEAT = (
    "Liver's label is its `selector` column, as in the literature of the time. That column is a train/test "
    "flag and no diagnosis (McDermott and Forsyth, 2016)."
)


def measure(classifier: LGPClassifier, X: Any, y: Any, X_test: Any, y_test: Any) -> list[dict[str, Any]]:
    classifier.fit(X, y)
    sides = {"train": (X, y), "test": (X_test, y_test)}
    return [
        {"side": side, "correct": int(np.sum(classifier.predict(rows) == labels)), "rows": len(labels)}
        for side, (rows, labels) in sides.items()
    ]


@dataclass
class Splits:
    """Stratified splits that test on a quarter of the rows, rounded as the paper's counts suggest."""

    count: int

    def split(self, X: Any, y: np.ndarray) -> Iterator[Any]:
        return StratifiedShuffleSplit(self.count, test_size=round(len(y) / 4), random_state=0).split(X, y)


def _sources(runs: pd.DataFrame, side: str) -> Iterator[tuple[dict[str, str], pd.DataFrame, dict[str, Any]]]:
    """For each table and fitness: its labels, its runs, and our and the paper's quartiles of the counts."""
    for (table, fitness), group in runs[runs.side == side].groupby(["table", "method"], sort=False):
        quartiles = {"ours": np.percentile(group.correct, QUARTILES)}
        if paper := PAPER.get(table, {}).get(fitness):
            quartiles["paper"] = np.array(paper[side])
        yield {"table": table, "fitness": fitness}, group, quartiles


def quartile_section(runs: pd.DataFrame, side: str) -> str:
    lines = []
    for labels, group, quartiles in _sources(runs, side):
        line = labels | {"rows": group.rows.iloc[0]}
        for source, counts in quartiles.items():
            line[source] = " / ".join(f"{count:g}" for count in counts)
            line[f"{source}, %"] = " / ".join(f"{100 * count / line['rows']:.1f}" for count in counts)
        lines.append(line)
    note = "First quartile / median / third quartile of the rows classified correctly."
    return section(f"Table 2, {side} rows", note, lines)


def spread_section(runs: pd.DataFrame) -> str:
    lines = []
    for labels, group, quartiles in _sources(runs, "test"):
        within = np.sqrt(group.groupby("fold").percent.var().mean())
        line = labels | {"SD within a split": "" if np.isnan(within) else f"{within:.1f}"}
        for source, (first, _, third) in quartiles.items():
            line[f"{source}, IQR"] = f"{100 * (third - first) / group.rows.iloc[0]:.1f}"
        lines.append(line)
    note = "In points of test accuracy. Only the seed differs within a split; the IQR is over all splits."
    return section("Spread between runs", note, lines)


def box_plot(runs: pd.DataFrame) -> Figure:
    tables = list(runs.table.unique())
    figure = Figure((max(3.4 * len(tables), 5), 3.8), layout="constrained")
    axes = dict(zip(tables, figure.subplots(1, len(tables), squeeze=False)[0], strict=True))
    shown = {}
    for labels, group, quartiles in _sources(runs, "test"):
        ax, place = axes[labels["table"]], list(PAPER_FITNESSES).index(labels["fitness"])
        style = {
            "patch_artist": True,
            "boxprops": {"facecolor": "#9ecae9"},
            "medianprops": {"color": "black"},
        }
        shown["ours"] = ax.boxplot(group.percent, positions=[place], widths=0.4, **style)["boxes"][0]
        if "paper" in quartiles:
            first, median, third = 100 * quartiles["paper"] / group.rows.iloc[0]
            reach = [[median - first], [third - median]]
            shown["paper: median and quartiles"] = ax.errorbar(place + 0.35, median, reach, fmt="D", c="C1")
        ax.set_xticks(range(len(PAPER_FITNESSES)), PAPER_FITNESSES)
        ax.set_title(labels["table"])
    axes[tables[0]].set_ylabel("test accuracy, %")
    figure.legend(shown.values(), shown, loc="outside lower center", ncols=2, frameon=False)
    return figure


def reproduce(options: argparse.Namespace) -> None:
    tables = reproduction.load_tables(options)
    settings, n_splits = QUICK if options.quick else {}, options.splits or (2 if options.quick else 10)
    methods = {fitness: LGPClassifier(fitness, rule="paper", **settings) for fitness in PAPER_FITNESSES}
    seeds = math.ceil((options.runs or (4 if options.quick else 50)) / n_splits)
    runs = reproduction.run(
        methods, tables, options, folds=Splits(n_splits), seeds=seeds, measure=measure
    ).runs
    runs["percent"] = 100 * runs.correct / runs.rows
    sections = [quartile_section(runs, "test"), quartile_section(runs, "train"), spread_section(runs)]
    reproduction.publish(sections + [LIVER_CAVEAT] * ("liver" in tables), options, accuracy=box_plot(runs))


def main(argv: Sequence[str] | None = None) -> int:
    parser = reproduction.make_parser(__doc__, "lgp")
    reproduction.add_tables_option(parser, PAPER)
    parser.add_argument("--runs", type=reproduction.positive, help="for each table and fitness (default: 50)")
    parser.add_argument("--splits", type=reproduction.positive, help="that the runs share (default: 10)")
    return reproduction.run_script(reproduce, parser, argv)


if __name__ == "__main__":
    sys.exit(main())
