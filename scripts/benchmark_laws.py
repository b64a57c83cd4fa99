"""How often symbolic regression recovers a formula exactly.

    python scripts/benchmark_laws.py laws --data-dir DIR --peer     # DIR/laws.txt, and pyoperon beside it
    python scripts/benchmark_laws.py nguyen --runs 10
    python scripts/benchmark_laws.py symbreg --runs 10              # DEAP's example: trees against programs

laws.txt has a header, and then a name, a formula and ranges such as `m:1:5 v:1:2` on each line, between tabs.
A formula is recovered if the RMSE on new rows is below 1e-9 of the target's standard deviation.
"""

import argparse
import ast
import math
import operator
import random
import time
import zlib
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from deap import algorithms, base, creator, gp, tools
from joblib import Parallel, delayed
from speed.peers import tree_operators

from deap_cluster import LGPRegressor, lgp

RECOVERED = 1e-9
TEST_ROWS = 1000
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
FUNCTIONS = {
    name: getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "arcsin", "arccos")
}


class Law(NamedTuple):
    name: str
    formula: str
    ranges: dict[str, tuple[float, float]]
    rows: int = 1000

    def draw(self, rows, generator):
        X = pd.DataFrame({name: generator.uniform(*ends, rows) for name, ends in self.ranges.items()})
        return X, np.asarray(value_of(ast.parse(self.formula, mode="eval").body, X))

    @property
    def size(self):
        """The operations, constants and column references of the formula as it is written."""
        nodes = list(ast.walk(ast.parse(self.formula)))
        return sum(isinstance(node, ast.BinOp | ast.UnaryOp | ast.Name | ast.Constant) for node in nodes)


NGUYEN = [
    Law(f"Nguyen-{number}", formula, {"x": ends}, 20)
    for number, (formula, ends) in enumerate(
        [
            *((" + ".join([*(f"x**{k}" for k in range(top, 1, -1)), "x"]), (-1, 1)) for top in (3, 4, 5, 6)),
            ("sin(x**2) * cos(x) - 1", (-1, 1)),
            ("sin(x) + sin(x + x**2)", (-1, 1)),
            ("log(x + 1) + log(x**2 + 1)", (0, 2)),
            ("sqrt(x)", (0, 4)),
        ],
        1,
    )
]


def value_of(node, X):
    match node:
        case ast.BinOp(left, op, right):
            return OPERATORS[type(op)](value_of(left, X), value_of(right, X))
        case ast.UnaryOp(op, operand):
            return OPERATORS[type(op)](value_of(operand, X))
        case ast.Call(ast.Name(name), [argument]):
            return FUNCTIONS[{"ln": "log"}.get(name, name)](value_of(argument, X))
        case ast.Name(name):
            return math.pi if name == "pi" else X[name].to_numpy()
        case ast.Constant(value):
            return float(value)
    raise ValueError(f"cannot read {ast.unparse(node)}")


def read_laws(path):
    laws = []
    for name, formula, ranges in pd.read_csv(path, sep="\t").itertuples(index=False):
        parts = (each.split(":") for each in ranges.split())
        laws.append(Law(name, formula, {column: (float(low), float(high)) for column, low, high in parts}))
    return laws


def fit_ours(X, y, options, seed):
    fitted = LGPRegressor(generations=options.generations, max_time=options.seconds, random_state=seed).fit(
        X, y
    )
    return fitted.predict, fitted.size_


def fit_operon(X, y, options, seed):
    from pyoperon.sklearn import SymbolicRegressor

    fitted = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,constant,variable",
        generations=10**6,
        max_evaluations=10**12,
        max_time=math.ceil(options.seconds),
        optimizer_iterations=5,
        n_threads=1,
        random_state=seed + 1,
    ).fit(np.array(X, order="F"), np.array(y))
    return lambda rows: fitted.predict(np.array(rows, order="F")), fitted.stats_["model_complexity"]


def trial(method, law, seed, options):
    generator = np.random.default_rng([seed, zlib.crc32(law.name.encode())])
    (X, y), (X_test, y_test) = law.draw(law.rows, generator), law.draw(TEST_ROWS, generator)
    started = time.process_time()
    predict, size = {"LGPRegressor": fit_ours, "pyoperon": fit_operon}[method](X, y, options, seed)
    seconds = time.process_time() - started
    error = float(np.sqrt(np.mean((predict(X_test) - y_test) ** 2)) / y_test.std())
    return {
        "method": method,
        "law": law.name,
        "error": error,
        "size": size,
        "true": law.size,
        "seconds": seconds,
    }


def recover(laws, options):
    """Fit each law, and print each law's result and each method's summary."""
    LGPRegressor(generations=10).fit(*NGUYEN[5].draw(20, np.random.default_rng(0)))  # compiles the kernels
    methods = ["LGPRegressor", *["pyoperon"] * options.peer]
    trials = [(each, law, seed) for each in methods for law in laws for seed in range(options.runs)]
    runs = pd.DataFrame(Parallel(options.n_jobs)(delayed(trial)(*each, options) for each in trials))
    runs["recovered"] = runs["error"] < RECOVERED
    columns = {"recovered": "mean", "error": "median", "size": "median", "true": "first", "seconds": "mean"}
    print(runs.groupby(["method", "law"], sort=False).agg(columns).to_string(float_format="{:.3g}".format))
    for method, own in runs.groupby("method", sort=False):
        found = own[own["recovered"]]
        print(
            f"{method}: {len(found)} of {len(own)} recovered ({own['recovered'].mean():.0%}), at a median "
            f"{(found['size'] / found['true']).median():.2f} times the true size; "
            f"{(own['error'] < 1e-5).sum()} within 1e-5, which allows for float32; "
            f"{own['seconds'].mean():.2f} CPU-seconds a fit"
        )


def protected_division(a, b):
    try:
        return a / b
    except ZeroDivisionError:
        return 1.0


BINARY = (operator.add, operator.sub, operator.mul, protected_division)
UNARY = (operator.neg, math.cos, math.sin)


def tree_toolbox(x, y):
    """Trees, with the primitives, operators and limits of DEAP's example."""
    primitives = gp.PrimitiveSet("main", 1)
    for function in BINARY:
        primitives.addPrimitive(function, 2)
    for function in UNARY:
        primitives.addPrimitive(function, 1)
    primitives.addEphemeralConstant("number", partial(random.randint, -1, 1))
    cases = list(zip(x.tolist(), y.tolist(), strict=True))

    def error(tree):
        function = gp.compile(tree, primitives)
        return (math.fsum((function(at) - wanted) ** 2 for at, wanted in cases) / len(cases),)

    toolbox = tree_operators(primitives, error)
    toolbox.register("individual", lambda: creator.Tree(gp.genHalfAndHalf(primitives, 1, 2)))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    return toolbox


def symbreg(options):
    """x⁴ + x³ + x² + x on 20 points, by `eaSimple` with 300 individuals for 40 generations."""
    x = np.arange(-10, 10) / 10
    y = x**4 + x**3 + x**2 + x
    creator.create("Error", base.Fitness, weights=(-1.0,))
    creator.create("Tree", gp.PrimitiveTree, fitness=creator.Error)
    makers = {
        "trees": lambda: tree_toolbox(x, y),
        "programs, + - * /": lambda: lgp.make_toolbox(x[:, None], y, "mse"),
        "programs, the trees' primitives": lambda: lgp.make_toolbox(
            x[:, None], y, "mse", primitives=[*BINARY, *UNARY]
        ),
    }
    for name, make in makers.items():
        solved, seconds = 0, []
        for seed in range(options.runs):
            random.seed(seed)
            started, toolbox, best = time.process_time(), make(), tools.HallOfFame(1)
            algorithms.eaSimple(
                toolbox.population(n=300), toolbox, 0.5, 0.1, 40, halloffame=best, verbose=False
            )
            seconds.append(time.process_time() - started)
            solved += math.sqrt(best[0].fitness.values[0]) < RECOVERED * y.std()
        print(f"{name}: {solved} of {options.runs} solved, in a median {np.median(seconds):.3f} CPU-seconds")


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", choices=["laws", "nguyen", "symbreg"])
    parser.add_argument("--data-dir", type=Path, help="the folder that holds laws.txt")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the laws to fit (default: all)")
    parser.add_argument("--seconds", type=float, default=10, help="the time limit of a fit (default: 10)")
    parser.add_argument("--generations", type=int, default=10**6, help="a limit that makes runs repeatable")
    parser.add_argument("--runs", type=int, default=1, help="seeds for each formula (default: 1)")
    parser.add_argument("--peer", action="store_true", help="also run pyoperon")
    parser.add_argument("--n-jobs", type=int, default=1, help="processes, each fit on one core")
    options = parser.parse_args(arguments)
    if options.suite == "symbreg":
        symbreg(options)
        return
    if options.suite == "laws" and options.data_dir is None:
        parser.error("laws needs --data-dir")
    laws = read_laws(options.data_dir / "laws.txt") if options.suite == "laws" else NGUYEN
    recover([law for law in laws if options.only is None or law.name in options.only], options)


if __name__ == "__main__":
    main()
