"""What a new process waits for."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from .harness import Bench, estimator, generated_table, in_fresh_process, report, report_ratio


def _process_seconds(bench: Bench, folder: str, *arguments: str) -> float:
    # With bytecode kept, as after an install. Compiling pandas from source would flatter the ratio.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    before = os.times()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=variables)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]) if bench.cpu_time else after.elapsed - before.elapsed


def cold_predict(bench: Bench) -> None:
    """deap-cluster predict on 300 rows and export, each in a new process, against importing pandas"""
    X, y, _ = generated_table(300, 10)
    frame = pd.DataFrame(X).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        model, table, out = (str(Path(folder, name)) for name in ("model.json", "table.csv", "out.csv"))
        estimator("FormulaClassifier").fit(frame, y).model_.save(model)
        frame.to_csv(table, index=False)
        commands = [
            ("-c", "import pandas"),
            ("-m", "deap_cluster", "predict", model, table, "--out", out),
            ("-m", "deap_cluster", "export", model, "--format", "python"),
        ]
        rounds = [
            [_process_seconds(bench, folder, *each) for each in commands]
            for _ in range(2 * len(bench.seeds) + 2)
        ]
    pandas, predict, export = map(statistics.median, zip(*rounds[1:], strict=True))
    report_ratio(f"predict: {predict:.2f} s against {pandas:.2f} s", predict / pandas, most=2.5, goal=1.5)
    report(f"export as Python: {export:.2f} s", f"{export / pandas:.2f} ×")


def _kernel_seconds(bench: Bench, name: str) -> float:
    """How much longer this process's first fit and prediction take than its second."""
    X, y = bench.table("small").for_estimator(name)
    default = estimator(name)
    first, second = (bench.timed(lambda: default.fit(X, y).predict(X))[0] for _ in range(2))
    return first - second


def start(bench: Bench) -> None:
    """Time spent on kernels by the first fit after installing, and by that of the next process"""
    for name in bench.estimators:
        with tempfile.TemporaryDirectory() as cache:
            for what, allowed in (("compiling", 25), ("loading", 1)):
                seconds = in_fresh_process(_kernel_seconds, bench, name, NUMBA_CACHE_DIR=cache)
                report(f"{name}, {what}", f"{seconds:.2f} s", f"under {allowed}", seconds < allowed)
