"""Search and prediction speed against peers that run in the same process."""

import random
import timeit
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
from deap import algorithms, base, tools
from sklearn.ensemble import RandomForestClassifier

from deap_cluster import lgp, punn
from deap_cluster.evolution import Hook

from . import peers
from .harness import Bench, estimator, generated_table, in_fresh_process, report, report_ratio, warm_up
from .plain_hepcd import PlainHEPCD

GENERATIONS = {"vertebral": 100, "breast-w": 100, "red-wine": 100, "magic": 50}
# Each set of primitives, with its floor and its goal.
PRIMITIVE_SETS = {
    "+ - × ÷": (peers.ARITHMETIC, 10, 20),
    "with exp, log, tanh": ((*peers.ARITHMETIC, "exp", "log", "tanh"), 5, 10),
}
VECTOR_PATHS = {
    "native": {},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"},
}


def _our_rates(bench: Bench) -> dict[tuple[str, str], float]:
    rates = {}
    for name, generations in GENERATIONS.items():
        X, y = bench.public_table(name)
        for label, (primitives, _, _) in PRIMITIVE_SETS.items():

            def run(seed, generations=generations, primitives=primitives, X=X, y=y):
                settings = {"population_size": 1000, "generations": bench.scaled(generations)}
                fitted = estimator("LGPClassifier", primitives=primitives, random_state=seed, **settings)
                return fitted.fit(X, y).n_evaluations_

            run(0, generations=2)  # loads the kernels
            rates[name, label] = bench.rate(run)
    return rates


def individuals(bench: Bench) -> None:
    """Whole fits of LGPClassifier with 1000 individuals against pyoperon, in individuals a second"""
    tables = {name: bench.public_table(name) for name in GENERATIONS}
    ours = {
        path: in_fresh_process(_our_rates, bench, **variables) for path, variables in VECTOR_PATHS.items()
    }
    for label, (primitives, floor, goal) in PRIMITIVE_SETS.items():
        for name, (X, y) in tables.items():
            peer = partial(peers.operon, X, y, 1000, bench.scaled(GENERATIONS[name]), primitives=primitives)
            theirs = bench.rate(lambda seed, peer=peer: peer(seed)[0])
            for path, rates in ours.items():
                rate, what = rates[name, label], f"{label}, {name} ({len(y):,} rows), {path}"
                what += f": {rate / 1e3:,.0f}k, {theirs / 1e3:,.1f}k"
                report_ratio(what, rate / theirs, least=floor, goal=goal)
    theirs = bench.rate(lambda seed: peers.gplearn(*tables["breast-w"], 1000, bench.scaled(5), seed)[0])
    report_ratio("against gplearn on breast-w", ours["native"]["breast-w", "+ - × ÷"] / theirs, least=100)


def lexicase(bench: Bench) -> None:
    """Selecting 500 of 500 programs on breast-w's rows, against DEAP's selLexicase on the same errors"""
    X, y = bench.public_table("breast-w")
    toolbox = lgp.make_toolbox(X, y, "hits", selection="lexicase", random_state=0)
    population, _ = lgp.evolve(toolbox.population(n=500), toolbox, 5)
    errors = type("Errors", (base.Fitness,), {"weights": (-1.0,) * len(y)})
    stock = [
        SimpleNamespace(fitness=errors(tuple(each))) for each in toolbox.case_errors(population).tolist()
    ]
    random.seed(0)
    picks = bench.scaled(20)  # DEAP would take minutes over 500
    theirs = bench.timed(tools.selLexicase, stock, picks)[0] / picks * 500
    ours = bench.seconds(toolbox.select, population, 500)
    report_ratio(f"{ours * 1e3:.1f} ms with the errors, against {theirs:.1f} s", theirs / ours, least=50)


def batches(bench: Bench) -> None:
    """A generation of 500 on a batch of 1% of magic, against one on all of it"""
    X, y = bench.public_table("magic")

    def seconds_a_generation(method, batch_size):
        toolbox, generations, moments = (
            method.make_toolbox(X, y, random_state=0),
            bench.scaled(50),
            _Moments(bench),
        )
        method.evolve(toolbox.population(n=500), toolbox, generations, batch_size=batch_size, hooks=[moments])
        return np.median(np.diff(moments.times))

    for name, method in (("lgp", lgp), ("punn", punn)):
        whole, batch = (seconds_a_generation(method, size) for size in (None, len(y) // 100))
        report_ratio(f"{name}: {batch * 1e3:.2f} ms against {whole * 1e3:.2f} ms", whole / batch, least=10)


class _Moments(Hook):
    """Notes when each generation ends."""

    def __init__(self, bench: Bench) -> None:
        self.clock, self.times = bench.clock, []

    def after_generation(self, run) -> bool:
        self.times.append(self.clock())
        return False


def instructions(bench: Bench) -> None:
    """Linear GP, 500 × 50 on magic, in billions of executed instructions × rows a second"""
    X, y = bench.public_table("magic")
    generations, billions = bench.scaled(50), len(y) / 1e9

    def run(seed):
        toolbox = lgp.make_toolbox(X, y, random_state=seed)
        lgp.evolve(toolbox.population(n=500), toolbox, generations)
        return toolbox.interpreter.executed

    warm_up("LGPClassifier")
    ours, rivals = bench.rate(run), []
    report("lgp.evolve", f"{ours * billions:.2f}")
    for name, peer in (("pyoperon", peers.operon), ("DEAP trees on NumPy columns", peers.deap_trees)):
        rivals.append(
            replace(bench, quick=True).rate(lambda seed, peer=peer: peer(X, y, 500, generations, seed)[1])
        )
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

    warm_up("LGPClassifier")
    ours, theirs = bench.rate(run), bench.rate(lambda seed: peers.deap_trees(X, y, 500, generations, seed)[0])
    report("our toolbox", f"{ours:,.0f}")
    report("DEAP trees on NumPy columns", f"{theirs:,.0f}")
    report_ratio("against DEAP trees", ours / theirs, least=15)


def product_units(bench: Bench) -> None:
    """HEPCD, 1000 × 200 with three stages on breast-w, in seconds"""
    X, y = bench.public_table("breast-w")
    generations = bench.scaled(200)
    warm_up("PUNNClassifier")
    classifier = estimator("PUNNClassifier", generations=generations)
    ours = bench.seconds(classifier.fit, X, y)
    theirs, accuracy = bench.timed(PlainHEPCD(X, y, seed=0).fit, 1000, generations)
    report(f"PUNNClassifier (training accuracy {classifier.score(X, y):.3f})", f"{ours:.2f}")
    report(f"plain NumPy twin (training accuracy {accuracy:.3f})", f"{theirs:.2f}")
    report_ratio("against the twin", theirs / ours, least=20)


def prediction(bench: Bench) -> None:
    """Model.predict on the tall table and on one row, after training on 5,000 rows"""
    X = bench.table("tall").X
    training = generated_table(5000, X.shape[1], 2)
    theirs = bench.timed(RandomForestClassifier(random_state=0).fit(*training[:2]).predict, X)[0]
    report(f"random forest, {len(X):,} rows", f"{theirs:.3f} s")
    for name in bench.predictors:
        model = estimator(name).fit(*training.for_estimator(name)).model_
        ours = bench.seconds(model.predict, X)
        one_row = min(timeit.repeat(partial(model.predict, X[:1]), number=500, repeat=5)) / 500 * 1e6
        report(f"{name} (size {model.size}), {len(X):,} rows", f"{ours:.3f} s")
        report_ratio("against the forest", theirs / ours, least=10)
        report("one row", f"{one_row:.1f} µs", "under 100", one_row < 100)
