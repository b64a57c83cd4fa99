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
from deap import algorithms, base, tools

import deap_cluster
from deap_cluster import lgp, punn
from deap_cluster.cli import main
from deap_cluster.evolution import MaxFitness

from .harness import Bench, Table, estimator, generated_table, warm_up

_MOST_ROWS = 100_000
# Individuals and generations of each loop.
_RUNS = {
    "small": (500, 20),
    "tall": (100, 3),
    "wide": (500, 10),
    "many-class": (100, 3),
    "many-category": (300, 5),
}


def bump(a, b):
    return math.exp(-(a - b) * (a - b))


def agreement(outputs, y):
    return np.count_nonzero((outputs > 0) == y)


def nudge(individual):
    """A replacement for either method's mutation: the last gene is a constant or a bias."""
    individual.genes.flat[-1] += random.gauss(0, 0.1)
    return (individual,)


_TOOLBOX_FEATURES = {
    "plain": {},
    "regression": {"fitness": "mse"},
    "lexicase": {"selection": "lexicase"},
    "primitive": {"primitives": ["add", "sub", "mul", "div", bump]},
    "fitness": {"fitness": agreement},
}
_LOOP_FEATURES = ("batches", "validation", "hook", "checkpoint")  # which eaSimple lacks
_FEATURES = (*_TOOLBOX_FEATURES, "mutation", "Statistics", "HallOfFame", *_LOOP_FEATURES)


def _run_control(feature, table, folder):
    stats = tools.Statistics(lambda individual: individual.fitness.values[0])
    stats.register("median", np.median)
    return {
        "Statistics": {"stats": stats},
        "HallOfFame": {"halloffame": tools.HallOfFame(10)},
        "batches": {"batch_size": len(table.X) // 10},
        "validation": {"validation": table.head(len(table.X) // 4)[:2]},
        "hook": {"hooks": [lambda gen, population, logbook: False]},
        "checkpoint": {"checkpoint": tempfile.mkdtemp(dir=folder)},
    }.get(feature, {})


def _loop_cost(bench, method, stock, feature, table, run_size, folder):
    """Microseconds an evaluation, or None where the interface lacks the feature."""
    if (feature == "primitive" and method is punn) or (stock and feature in _LOOP_FEATURES):
        return None
    random.seed(0)
    y = table.numbers if feature == "regression" else table.labels
    toolbox = method.make_toolbox(table.X, y, **_TOOLBOX_FEATURES.get(feature, {}))
    if feature == "mutation":
        toolbox.register("mutate", nudge)
    (size, generations), control = run_size, _run_control(feature, table, folder)
    population = toolbox.population(n=size)
    if stock:
        cxpb = 0.5 if method is lgp else 0.0
        run = partial(
            algorithms.eaSimple, population, toolbox, cxpb, 0.9, generations, verbose=False, **control
        )
    else:
        run = partial(method.evolve, population, toolbox, generations, **control)
    seconds, (_, log) = bench.timed(run)
    return seconds / sum(log.select("nevals")) * 1e6


def _loops(bench, table, run_size, folder):
    for name, method in (("lgp", lgp), ("punn", punn)):
        for label, stock in ((f"eaSimple on {name}", True), (f"{name}.evolve", False)):
            yield (
                label,
                [_loop_cost(bench, method, stock, each, table, run_size, folder) for each in _FEATURES],
            )


def _toolboxes(bench, table):
    for name, method in (("lgp", lgp), ("punn", punn)):
        for task, y in (("classes", table.labels), ("numbers", table.numbers)):
            making, toolbox = bench.timed(partial(method.make_toolbox, table.X, y, random_state=0))
            population, _ = method.evolve(toolbox.population(n=50), toolbox, 5)
            best = toolbox.clone(tools.selBest(population, 1)[0])
            calls = [
                (toolbox.outputs, population),
                (toolbox.case_errors, population),
                (toolbox.on, table.X, y),
            ]
            calls += [(toolbox.refine, best), (toolbox.compile, best)]
            yield (
                f"{name}, {task}",
                [1e3 * each for each in (making, *(bench.timed(*call)[0] for call in calls))],
            )


def _command_seconds(bench, *arguments):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        seconds, status = bench.timed(main, list(arguments))
    if status:
        raise SystemExit(errors.getvalue())
    return seconds


def _models(bench, table, folder):
    frame = pd.DataFrame(table.X).add_prefix("x").round(5)
    for name in bench.estimators:
        y = table.for_estimator(name)[1]
        fitting, fitted = bench.timed(estimator(name).fit, frame, y)
        model = fitted.model_
        calls = (fitted.predict, model.contributions if len(model.biases) == 1 else None)
        yield name, [fitting, *(call and bench.timed(call, frame)[0] for call in calls)]
    for task, y in (("classification", table.labels), ("regression", table.numbers)):
        rows, model, out, page = (
            str(Path(folder, each)) for each in ("t.csv", "m.json", "out.csv", "r.html")
        )
        frame.assign(y=y).to_csv(rows, index=False)
        commands = [
            ("fit", rows, "--target", "y", "--task", task, "--seed", "0", "--out", model),
            ("predict", model, rows, "--out", out),
            ("predict", model, rows, "--out", out, "--reasons", "3"),
            ("report", model, rows, "--out", page),
        ]
        yield f"command, {task}", [_command_seconds(bench, *each) for each in commands]


class _Bits(list):
    def __init__(self, bits):
        super().__init__(bits)
        self.fitness = MaxFitness()


def _plain_deap(bench):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda bits: (sum(bits),))
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("refine", lambda bits: _Bits([1, *bits[1:]]))
    generations, rates = bench.scaled(40), {"cxpb": 0.5, "mutpb": 0.2}
    runs = [
        partial(algorithms.eaSimple, ngen=generations, verbose=False, **rates),
        partial(deap_cluster.evolve, ngen=generations, **rates),
        partial(deap_cluster.evolve, ngen=generations, hooks=[deap_cluster.HEPCD(toolbox)], **rates),
    ]
    random.seed(0)
    populations = ([_Bits(random.choices((0, 1), k=100)) for _ in range(300)] for _ in runs)
    yield (
        "100 bits",
        [bench.timed(run, each, toolbox)[0] for run, each in zip(runs, populations, strict=True)],
    )


def _print_table(title, headings, lines):
    print(f"  {title:<26}{''.join(f'{each:>12}' for each in headings)}")
    for label, cells in lines:
        texts = ("" if cell is None else f"{cell:,.2f}" for cell in cells)
        print(f"    {label:<24}{''.join(f'{text:>12}' for text in texts)}".rstrip(), flush=True)


def sweep(bench: Bench) -> None:
    """Each feature through each interface; primitive, fitness and mutation are a user's own"""
    warm_up(*bench.estimators)
    with tempfile.TemporaryDirectory() as folder:
        for tiny in (generated_table(300, 6), generated_table(300, 6, 3, 5)):  # loads the other kernels
            list(_loops(bench, tiny, (10, 1), folder))
            list(_toolboxes(bench, tiny))
        _print_table("a plain DEAP toolbox, s", ("eaSimple", "evolve", "with HEPCD"), _plain_deap(bench))
        for shape in bench.shapes:
            table: Table = bench.table(shape, _MOST_ROWS)
            print(f"\n  {shape}, {table.X.shape[0]:,} × {table.X.shape[1]:,}")
            _print_table("loops, µs an evaluation", _FEATURES, _loops(bench, table, _RUNS[shape], folder))
            calls = ("make", "outputs", "case_errors", "on", "refine", "compile")
            _print_table("50 individuals, ms", calls, _toolboxes(bench, table))
            _print_table("models, s", ("fit", "predict", "explain", "report"), _models(bench, table, folder))
