"""What the sections share: tables, clocks, fresh processes and printing."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

import deap_cluster

ESTIMATORS = (
    "LGPClassifier",
    "LGPRegressor",
    "PUNNClassifier",
    "PUNNRegressor",
    "FormulaClassifier",
    "FormulaRegressor",
    "LGPNoveltyDetector",
)
# Rows, columns, classes, and the levels of each column if they are categories.
SHAPES = {
    "small": (600, 10, 2, 0),
    "tall": (1_000_000, 20, 2, 0),
    "wide": (500, 5_000, 2, 0),
    "many-class": (5_000, 16, 26, 0),
    "many-category": (5_000, 50, 2, 100),
}


class Table(NamedTuple):
    """Rows with a label and a number to predict."""

    X: Any
    labels: np.ndarray
    numbers: np.ndarray

    def for_estimator(self, name: str) -> tuple[Any, np.ndarray]:
        return self.X, self.numbers if name.endswith("Regressor") else self.labels

    def head(self, count: int) -> "Table":
        return Table(*(each[:count] for each in self))


@dataclass(frozen=True)
class Bench:
    """The command line's settings."""

    data_dir: Path | None = None
    quick: bool = False
    cpu_time: bool = False
    estimators: tuple[str, ...] = ESTIMATORS
    shapes: tuple[str, ...] = tuple(SHAPES)

    @property
    def seeds(self) -> range:
        return range(1 if self.quick else 3)

    @property
    def predictors(self) -> list[str]:
        return [name for name in self.estimators if not name.endswith("Detector")]

    def scaled(self, count: int) -> int:
        """A number of rows or generations, which a quick run cuts to a twentieth."""
        return max(count // 20, 2) if self.quick else count

    def clock(self) -> float:
        return time.process_time() if self.cpu_time else time.perf_counter()

    def timed(self, function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
        started = self.clock()
        result = function(*arguments)
        return self.clock() - started, result

    def seconds(self, function: Callable[..., Any], *arguments: Any) -> float:
        """The median over repeats."""
        return statistics.median(self.timed(function, *arguments)[0] for _ in self.seeds)

    def rate(self, run: Callable[[int], float]) -> float:
        """The median over seeds of the work that `run(seed)` reports, divided by its time."""
        return statistics.median(work / took for took, work in (self.timed(run, s) for s in self.seeds))

    def public_table(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A numeric table with medians in its missing cells, and its last column cut into two classes."""
        path = next(self.data_dir.rglob(f"{name}.csv"), None) if self.data_dir else None
        if path is None:
            raise SystemExit(f"this section needs {name}.csv in the folder given as --data-dir")
        frame = pd.read_csv(path)
        ranks = np.unique(frame.pop(frame.columns[-1]), return_inverse=True)[1]
        return frame.fillna(frame.median()).to_numpy(np.float64), (ranks > ranks.mean()).astype(np.int64)

    def table(self, shape: str, most_rows: int = 10**9) -> Table:
        rows, *others = SHAPES[shape]
        return generated_table(min(self.scaled(rows) if shape == "tall" else rows, most_rows), *others)


def generated_table(rows: int, columns: int, classes: int = 2, levels: int = 0) -> Table:
    """Gaussian columns, or categories. The targets are noisy functions of the first six."""
    generator = np.random.default_rng(7)
    if levels:
        codes, names = (
            generator.integers(levels, size=(columns, rows)),
            [f"v{code}" for code in range(levels)],
        )
        X = pd.DataFrame({f"c{i}": pd.Categorical.from_codes(each, names) for i, each in enumerate(codes)})
        x = generator.standard_normal(levels)[codes[:6]]
    else:
        X = generator.standard_normal((rows, columns))
        x = X.T[:6]
    numbers = x[0] * x[1] + x[2] ** 2 - 1 + x[3] - 0.5 * x[4] + np.abs(x[5]) - 0.8
    numbers += 0.5 * generator.standard_normal(rows)
    if classes == 2:
        return Table(X, (numbers > 0).astype(np.int64), numbers)
    scores = np.column_stack([*x, x[0] * x[1]]) @ generator.standard_normal((7, classes))
    return Table(X, (3 * scores + generator.gumbel(size=scores.shape)).argmax(axis=1), numbers)


def estimator(name: str, **settings: Any) -> Any:
    return getattr(deap_cluster, name)(**{"random_state": 0} | settings)


def warm_up(*names: str) -> None:
    """Load these estimators' kernels, which only the `start` section should time."""
    for name in names:
        for table in (generated_table(300, 6), generated_table(300, 6, 3, 5)):
            X, y = table.for_estimator(name)
            estimator(name, population_size=300, generations=4).fit(X, y).predict(X)


def in_fresh_process(function: Callable[..., Any], *arguments: Any, **variables: str) -> Any:
    """The result of a call in a new process, with one BLAS thread and these environment variables."""
    variables |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with (
        patch.dict(os.environ, variables),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *arguments).result()


def report(what: str, figure: str, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"  {what:<70}{figure:>16}  {target:<24}{verdict}".rstrip(), flush=True)


def report_ratio(
    what: str,
    ratio: float,
    *,
    least: float | None = None,
    most: float | None = None,
    goal: float | None = None,
) -> None:
    target, met = (f"at least {least:g}", ratio >= least) if least else (f"at most {most:g}", ratio <= most)
    report(what, f"{ratio:.2f} ×", target + (f", goal {goal:g}" if goal else ""), met)
