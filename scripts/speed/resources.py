"""Threads, growth with the table, memory, time limits and start-up."""

import os
import resource
import sys
import tempfile
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from deap_cluster.evolution import Hook

from .harness import Bench, estimator, in_fresh_process, report, report_ratio, warm_up


def threads(bench: Bench) -> None:
    """Two threads against one on magic, at default settings unless stated"""
    X, y = bench.public_table("magic")
    wall = replace(bench, cpu_time=False)
    runs = [(name, name, {}) for name in bench.classifiers]
    if "LGPClassifier" in bench.estimators:
        runs.append(
            ("LGPClassifier, 1000 × 200", "LGPClassifier", {"population_size": 1000, "generations": 200})
        )
    for label, name, settings in runs:
        fits = [estimator(name, n_jobs=n_jobs, **settings).fit for n_jobs in (1, 2)]
        one, two = np.median([[wall.timed(fit, X, y)[0] for fit in fits] for _ in bench.seeds], axis=0)
        report_ratio(f"{label}: {one:.2f} s on one, {two:.2f} s on two", one / two, least=1.7)


def rows(bench: Bench) -> None:
    """Fit time for a hundredth, a tenth and all of the tall table"""
    X, y = bench.table("tall")
    counts = [len(y) // 100, len(y) // 10, len(y)]
    for name in bench.estimators:
        fitted = estimator(name)
        seconds = [bench.seconds(fitted.fit, X[:count], y[:count]) for count in counts]
        growth = max(seconds[1] / seconds[0], seconds[2] / seconds[1])
        report_ratio(f"{name}: {', '.join(f'{each:.2f} s' for each in seconds)}", growth, most=11)
        if name == "FormulaClassifier":
            boosting = bench.seconds(HistGradientBoostingClassifier(random_state=0).fit, X, y)
            report_ratio(
                f"against histogram gradient boosting, {boosting:.2f} s", seconds[2] / boosting, most=2
            )


def _peak_megabytes() -> float:
    # On Linux, ru_maxrss would start at the peak of the process that spawned this one.
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def _peak_of_fit(bench: Bench, name: str) -> tuple[float, float]:
    X, y = bench.table("tall")
    estimator(name).fit(X, y).predict(X)
    return _peak_megabytes(), X.nbytes / 1e6


class _Peaks(Hook):
    def __init__(self) -> None:
        self.peaks: list[float] = []

    def after_generation(self, run) -> bool:
        if run.generation % max(run.ngen // 10, 1) == 0:
            self.peaks.append(_peak_megabytes())
        return False


def _peaks_of_long_run(bench: Bench, name: str) -> list[float]:
    warm_up(replace(bench, estimators=(name,)))
    watcher = _Peaks()
    settings = {"population_size": 100, "generations": bench.scaled(10_000), "hooks": [watcher]}
    estimator(name, **settings).fit(*bench.table("small"))
    return watcher.peaks


def memory(bench: Bench) -> None:
    """Peak memory of a whole process that fits and predicts the tall table, and over a long run"""
    for name in bench.estimators:
        peak, table = in_fresh_process(_peak_of_fit, bench, name)
        allowed = 4 * table + 400
        report(f"{name}, table of {table:.0f} MB", f"{peak:.0f} MB", f"under {allowed:.0f}", peak < allowed)
    for name in bench.estimators:
        peaks = in_fresh_process(_peaks_of_long_run, bench, name)
        early, last = peaks[min(1, len(peaks) - 1)], peaks[-1]
        what = f"{name}, generations={bench.scaled(10_000):,}: {early:.0f} MB after a tenth"
        report(what, f"{last:.0f} MB at the end", "within 5%", last < 1.05 * early)


def time_limit(bench: Bench) -> None:
    """Wall time of fits that only max_time can end"""
    for shape in bench.shapes:
        X, y = bench.table(shape)
        for name in bench.estimators:
            for limit in (1.0,) if bench.quick else (1.0, 5.0):
                endless = estimator(name, generations=10**6, max_time=limit)
                took, allowed = (
                    replace(bench, cpu_time=False).timed(endless.fit, X, y)[0],
                    max(limit / 10, 0.5),
                )
                what = f"{name}, {shape}, max_time={limit:g}"
                report(what, f"{took:.2f} s", f"under {limit + allowed:g}", took <= limit + allowed)


def _kernel_seconds(bench: Bench, name: str) -> float:
    """How much longer this process's first fit and prediction take than its second."""
    X, y = bench.table("small")
    small = estimator(name, population_size=50, generations=4)
    first, second = (bench.timed(lambda: small.fit(X, y).predict(X))[0] for _ in range(2))
    return first - second


def start(bench: Bench) -> None:
    """Time spent on kernels by the first process after installing, and by the next"""
    for name in bench.estimators:
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            for what, allowed in (("compiling", 25), ("loading", 1)):
                seconds = in_fresh_process(_kernel_seconds, bench, name)
                report(f"{name}, {what}", f"{seconds:.2f} s", f"under {allowed}", seconds < allowed)
