"""What the sections share: tables, clocks, fresh processes and printing."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import deap_cluster
from deap_cluster.datasets import read_csv

ESTIMATORS = ("LGPClassifier", "PUNNClassifier", "FormulaClassifier", "LGPNoveltyDetector")
SHAPES = {
    "small": (600, 10, 2),
    "tall": (1_000_000, 20, 2),
    "wide": (500, 5_000, 2),
    "many-class": (5_000, 16, 26),
}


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
    def classifiers(self) -> list[str]:
        return [name for name in self.estimators if name.endswith("Classifier")]

    def scaled(self, count: int) -> int:
        """A number of rows or generations, which a quick run cuts to a twentieth."""
        return max(count // 20, 2) if self.quick else count

    def timed(self, function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
        clock = time.process_time if self.cpu_time else time.perf_counter
        started = clock()
        result = function(*arguments)
        return clock() - started, result

    def seconds(self, function: Callable[..., Any], *arguments: Any) -> float:
        """The median over repeats."""
        return statistics.median(self.timed(function, *arguments)[0] for _ in self.seeds)

    def rate(self, run: Callable[[int], float]) -> float:
        """The median over seeds of the work that `run(seed)` reports, divided by its time."""
        return statistics.median(work / took for took, work in (self.timed(run, s) for s in self.seeds))

    def public_table(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A numeric table with medians in its missing cells, which the peers cannot take."""
        path = next(self.data_dir.rglob(f"{name}.csv"), None) if self.data_dir else None
        if path is None:
            raise SystemExit(f"this section needs {name}.csv in the folder given as --data-dir")
        frame, y = read_csv(path)
        labels = np.unique(y, return_inverse=True)[1]
        return frame.fillna(frame.median()).to_numpy(np.float64), labels

    def table(self, shape: str) -> tuple[np.ndarray, np.ndarray]:
        rows, columns, classes = SHAPES[shape]
        return generated_table(self.scaled(rows) if shape == "tall" else rows, columns, classes)


def generated_table(rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian columns. The label is a noisy function of the first six, with a product and a square."""
    generator = np.random.default_rng(7)
    X = generator.standard_normal((rows, columns))
    if classes == 2:
        score = X[:, 0] * X[:, 1] + X[:, 2] ** 2 - 1 + X[:, 3] - 0.5 * X[:, 4] + np.abs(X[:, 5]) - 0.8
        return X, (score + 0.5 * generator.standard_normal(rows) > 0).astype(np.int64)
    scores = X[:, :6] @ generator.standard_normal((6, classes))
    scores += (X[:, :1] * X[:, 1:2]) * generator.standard_normal(classes)
    return X, (3 * scores + generator.gumbel(size=scores.shape)).argmax(axis=1)


def estimator(name: str, **settings: Any) -> Any:
    return getattr(deap_cluster, name)(**{"random_state": 0} | settings)


def warm_up(bench: Bench) -> None:
    """Load the kernels, which only the `start` section should time."""
    for name in bench.estimators:
        for classes in (2, 3):
            X, y = generated_table(200, 6, classes)
            estimator(name, population_size=20, generations=2).fit(X, y).predict(X)


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(what: str, figure: str, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"  {what:<66}{figure:>22}  {target:<18}{verdict}".rstrip(), flush=True)


def report_ratio(what: str, ratio: float, *, least: float | None = None, most: float | None = None) -> None:
    target, met = (f"at least {least:g}", ratio >= least) if least else (f"at most {most:g}", ratio <= most)
    report(what, f"{ratio:.2f} ×", target, met)
