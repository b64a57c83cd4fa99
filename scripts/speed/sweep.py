"""Times each feature through each interface on generated tables, to show what stands out."""

import contextlib
import io
import math
import random
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from deap import algorithms, tools

from deap_cluster import lgp, punn
from deap_cluster.cli import main
from deap_cluster.data.training import TrainingData

from .harness import Bench, estimator

_METHODS = {"LGPClassifier": "lgp", "PUNNClassifier": "punn", "FormulaClassifier": "formula"}
_RUNS = {"small": (500, 40), "tall": (50, 4), "wide": (500, 20), "many-class": (100, 5)}


def hypotenuse(a, b):
    return math.sqrt(a * a + b * b)


def agreement(outputs, y):
    return np.count_nonzero((outputs > 0) == y)


def nudge(individual):
    """A replacement for either method's mutation: the last gene is a constant or a bias."""
    individual.genes.flat[-1] += random.gauss(0, 0.1)
    return (individual,)


def _statistics():
    stats = tools.Statistics(lambda individual: individual.fitness.values[0])
    stats.register("median", np.median)
    return stats


_OWN_PARTS = {
    "own primitive": {"primitives": ["add", "sub", "mul", "div", hypotenuse]},
    "own fitness": {"fitness": agreement},
}
_FEATURES = ("plain", *_OWN_PARTS, "own mutation", "Statistics", "HallOfFame", "hook", "checkpoint")


def _run_control(feature, folder):
    return {
        "Statistics": {"stats": _statistics()},
        "HallOfFame": {"halloffame": tools.HallOfFame(10)},
        "hook": {"hooks": [lambda gen, population, logbook: False]},
        "checkpoint": {"checkpoint": tempfile.mkdtemp(dir=folder)},
    }.get(feature, {})


def _loop_cost(bench, method, stock, feature, data, shape, folder):
    """Microseconds an evaluation, or None where the interface lacks the feature."""
    if (feature in _OWN_PARTS and method is punn) or (stock and feature in ("hook", "checkpoint")):
        return None
    random.seed(0)
    toolbox = method.make_toolbox(data, **_OWN_PARTS.get(feature, {}))
    if feature == "own mutation":
        toolbox.register("mutate", nudge)
    size, generations = _RUNS[shape]
    population, control = toolbox.population(n=size), _run_control(feature, folder)
    if stock:
        cxpb = 0.5 if method is lgp else 0.0
        run = partial(
            algorithms.eaSimple, population, toolbox, cxpb, 0.9, generations, verbose=False, **control
        )
    else:
        run = partial(method.evolve, population, toolbox, generations, **control)
    seconds, (_, log) = bench.timed(run)
    return seconds / sum(log.select("nevals")) * 1e6


def _fit_cost(bench, name, feature, X, y, folder):
    settings = _OWN_PARTS.get(feature) or _run_control(feature, folder)
    if (feature != "plain" and not settings) or not settings.keys() <= estimator(name).get_params().keys():
        return None
    return bench.timed(estimator(name, **settings).fit, X, y)[0]


def _command_cost(bench, path, method):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        seconds, status = bench.timed(main, ["fit", path, "--target", "y", "--method", method, "--seed", "0"])
    if status:
        raise SystemExit(errors.getvalue())
    return seconds


def _print_line(label, cells):
    texts = (cell if isinstance(cell, str) else "" if cell is None else f"{cell:,.2f}" for cell in cells)
    print(f"  {label:<30}{''.join(f'{text:>14}' for text in texts)}".rstrip(), flush=True)


def sweep(bench: Bench) -> None:
    """Loops in µs an evaluation on all rows; estimators and commands in seconds at default settings"""
    lgp.make_toolbox(*bench.table("small"), **_OWN_PARTS["own primitive"])  # compiles it
    for shape in bench.shapes:
        X, y = bench.table(shape)
        data = TrainingData.of(X, y)
        _print_line(f"{shape}, {len(X):,} × {X.shape[1]:,}", _FEATURES)
        with tempfile.TemporaryDirectory() as folder:
            for name, method in (("lgp", lgp), ("punn", punn)):
                for label, stock in ((f"eaSimple on {name}", True), (f"{name}.evolve", False)):
                    costs = [
                        _loop_cost(bench, method, stock, each, data, shape, folder) for each in _FEATURES
                    ]
                    _print_line(label, costs)
            for name in bench.estimators:
                _print_line(name, [_fit_cost(bench, name, each, X, y, folder) for each in _FEATURES])
            path = str(Path(folder) / "table.csv")
            pd.DataFrame(X.round(5)).add_prefix("x").assign(y=y).to_csv(path, index=False)
            for method in (_METHODS[name] for name in bench.classifiers):
                _print_line(f"fit --method {method}", [_command_cost(bench, path, method)])
