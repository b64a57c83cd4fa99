"""Fit a formula to scikit-learn's bundled breast-cancer table, and score it on held-out rows."""

import argparse
import time
from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from deap_cluster import FormulaClassifier, plot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="also draw the front and the terms' effects"
    )
    picture = parser.parse_args().plot

    table = load_breast_cancer(as_frame=True)
    X, y = table.data.rename(columns=lambda name: name.replace(" ", "_")), table.target_names[table.target]
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    FormulaClassifier(generations=2).fit(X_train, y_train)  # compiles or loads the kernels
    started = time.perf_counter()
    classifier = FormulaClassifier(random_state=0).fit(X_train, y_train)
    seconds = time.perf_counter() - started
    forest = RandomForestClassifier(random_state=0).fit(X_train, y_train)
    nodes = sum(tree.tree_.node_count for tree in forest.estimators_)

    print(classifier.model_, end="\n\n")
    print(f"Found in {seconds:.2f} s on {len(y_train)} rows. Held-out accuracy on {len(y_test)} others:")
    print(f"  formula        {classifier.score(X_test, y_test):.1%}  (size {classifier.size_})")
    print(f"  random forest  {forest.score(X_test, y_test):.1%}  ({nodes:,} nodes)")
    if picture:
        import matplotlib.pyplot as plt

        figure, (left, right) = plt.subplots(
            1, 2, figsize=(12, 3.6), width_ratios=(1, 2), layout="constrained"
        )
        plot.front(classifier.front_, ax=left)
        plot.term_effects(classifier.model_, X_train, ax=right)
        figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main()
