"""Search and prediction speed against peers that run in the same process."""

import timeit
from functools import partial

from deap import algorithms
from sklearn.ensemble import RandomForestClassifier

from deap_cluster import lgp

from . import peers
from .harness import Bench, estimator, generated_table, report, report_ratio
from .plain_hepcd import PlainHEPCD


def individuals(bench: Bench) -> None:
    """LGPClassifier, 1000 × 200 on breast-w, in individuals a second"""
    X, y = bench.public_table("breast-w")
    generations = bench.scaled(200)

    def run(seed):
        settings = {"population_size": 1000, "generations": generations, "random_state": seed}
        return estimator("LGPClassifier", **settings).fit(X, y).n_evaluations_

    ours = bench.rate(run)
    report("LGPClassifier", f"{ours:,.0f}")
    # gplearn would take minutes over 200 generations.
    for name, peer, length, target in (
        ("pyoperon", peers.operon, generations, 10),
        ("gplearn", peers.gplearn, bench.scaled(20), 100),
    ):
        theirs = bench.rate(lambda seed, peer=peer, length=length: peer(X, y, 1000, length, seed)[0])
        report(f"{name}, {length} generations", f"{theirs:,.0f}")
        report_ratio(f"against {name}", ours / theirs, least=target)


def instructions(bench: Bench) -> None:
    """Linear GP, 500 × 50 on magic, in billions of executed instructions × rows a second"""
    X, y = bench.public_table("magic")
    generations, billions = bench.scaled(50), len(y) / 1e9

    def run(seed):
        toolbox = lgp.make_toolbox(X, y, random_state=seed)
        lgp.evolve(toolbox.population(n=500), toolbox, generations)
        return toolbox.interpreter.executed

    ours, rivals = bench.rate(run), []
    report("lgp.evolve", f"{ours * billions:.2f}")
    for name, peer in (("pyoperon", peers.operon), ("DEAP trees on NumPy columns", peers.deap_trees)):
        rivals.append(bench.rate(lambda seed, peer=peer: peer(X, y, 500, generations, seed)[1]))
        report(f"{name}, operator nodes", f"{rivals[-1] * billions:.2f}")
    report_ratio("against the better peer", ours / max(rivals), least=4)


def stock_loop(bench: Bench) -> None:
    """Stock eaSimple, 500 × 30 on breast-w, in individuals a second"""
    X, y = bench.public_table("breast-w")
    generations = bench.scaled(30)

    def run(seed):
        toolbox = lgp.make_toolbox(X, y, tournament_size=3, random_state=seed)
        _, log = algorithms.eaSimple(toolbox.population(n=500), toolbox, 0.7, 0.3, generations, verbose=False)
        return sum(log.select("nevals"))

    ours, theirs = bench.rate(run), bench.rate(lambda seed: peers.deap_trees(X, y, 500, generations, seed)[0])
    report("our toolbox", f"{ours:,.0f}")
    report("DEAP trees on NumPy columns", f"{theirs:,.0f}")
    report_ratio("against DEAP trees", ours / theirs, least=15)


def product_units(bench: Bench) -> None:
    """HEPCD, 1000 × 200 with three stages on breast-w, in seconds"""
    X, y = bench.public_table("breast-w")
    generations = bench.scaled(200)
    classifier = estimator("PUNNClassifier", generations=generations)
    ours = bench.seconds(classifier.fit, X, y)
    theirs, accuracy = bench.timed(PlainHEPCD(X, y, seed=0).fit, 1000, generations)
    report(f"PUNNClassifier (training accuracy {classifier.score(X, y):.3f})", f"{ours:.2f}")
    report(f"plain NumPy twin (training accuracy {accuracy:.3f})", f"{theirs:.2f}")
    report_ratio("against the twin", theirs / ours, least=20)


def prediction(bench: Bench) -> None:
    """Model.predict on the tall table and on one row, after training on 5,000 rows"""
    X, _ = bench.table("tall")
    training = generated_table(5000, X.shape[1], 2)
    theirs = bench.timed(RandomForestClassifier(random_state=0).fit(*training).predict, X)[0]
    report(f"random forest, {len(X):,} rows", f"{theirs:.3f} s")
    for name in bench.classifiers:
        model = estimator(name).fit(*training).model_
        ours = bench.seconds(model.predict, X)
        one_row = min(timeit.repeat(partial(model.predict, X[:1]), number=500, repeat=5)) / 500 * 1e6
        report(f"{name} (size {model.size}), {len(X):,} rows", f"{ours:.3f} s")
        report_ratio("against the forest", theirs / ours, least=10)
        report("one row", f"{one_row:.1f} µs", "under 100", one_row < 100)
