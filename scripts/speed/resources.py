"""Threads, growth with the table, memory and time limits."""

import resource
import sys
from dataclasses import replace

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from deap_cluster.evolution import Hook

from .harness import Bench, Table, estimator, generated_table, in_fresh_process, report, report_ratio, warm_up

_LONG_RUN_SECONDS = 4.0


def threads(bench: Bench) -> None:
    """Two threads against one on magic and on 30,000 generated rows, at default settings"""
    X, y = bench.public_table("magic")
    wall, generated = replace(bench, cpu_time=False), generated_table(bench.scaled(30_000), 20)
    warm_up(*bench.predictors)
    for name in bench.predictors:
        tables = {"magic": (X, y)} if name.endswith("Classifier") else {}
        if name.startswith("Formula") or not tables:
            tables["generated"] = generated.for_estimator(name)
        for label, table in tables.items():
            fits = [estimator(name, n_jobs=n_jobs).fit for n_jobs in (1, 2)]
            repeats = bench.seeds if name.startswith("Formula") else range(1)
            one, two = np.median([[wall.timed(fit, *table)[0] for fit in fits] for _ in repeats], axis=0)
            what = f"{name}, {label}: {one:.2f} s on one, {two:.2f} s on two"
            report_ratio(what, one / two, least=1.6, goal=1.9)


def rows(bench: Bench) -> None:
    """Fit time for a hundredth, a tenth and all of the tall table"""
    table = bench.table("tall")
    warm_up(*bench.estimators)
    for name in bench.estimators:
        parts = (table.head(len(table.X) // share).for_estimator(name) for share in (100, 10, 1))
        seconds = [bench.timed(estimator(name).fit, *part)[0] for part in parts]
        growth = max(seconds[1] / seconds[0], seconds[2] / seconds[1])
        report_ratio(f"{name}: {', '.join(f'{each:.2f} s' for each in seconds)}", growth, most=11)
        if name == "FormulaClassifier":
            boosting = bench.timed(HistGradientBoostingClassifier(random_state=0).fit, *table[:2])[0]
            report_ratio(
                f"against histogram gradient boosting, {boosting:.2f} s", seconds[2] / boosting, most=2
            )


def _peak_megabytes() -> float:
    # On Linux, ru_maxrss would start at the peak of the process that spawned this one.
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


class _Peaks(Hook):
    def __init__(self) -> None:
        self.peaks: list[float] = []

    def after_generation(self, run) -> bool:
        self.peaks.append(_peak_megabytes())
        return False


def _peaks(bench: Bench, name: str) -> tuple[list[float], float, float]:
    """The peak after each generation of a long run; then that after a tall table, and the table's size."""
    warm_up(name)
    watcher, seconds = _Peaks(), _LONG_RUN_SECONDS / (10 if bench.quick else 1)
    long_run = estimator(name, population_size=100, generations=10_000, max_time=seconds, hooks=[watcher])
    long_run.fit(*bench.table("small").for_estimator(name))
    X, y = bench.table("tall").for_estimator(name)
    estimator(name).fit(X, y).predict(X)
    return watcher.peaks, _peak_megabytes(), X.nbytes / 1e6


def memory(bench: Bench) -> None:
    """Peak memory of a whole process over a long run, and after fitting and predicting the tall table"""
    warm_up(*bench.estimators)
    for name in bench.estimators:
        peaks, peak, table = in_fresh_process(_peaks, bench, name)
        early, allowed = peaks[len(peaks) // 10], 4 * table + 400
        what = f"{name}, {len(peaks) - 1:,} generations: {early:.0f} MB after a tenth, and at the end"
        report(what, f"{peaks[-1]:.0f} MB", "within 5%", peaks[-1] < 1.05 * early)
        report(f"{name}, table of {table:.0f} MB", f"{peak:.0f} MB", f"under {allowed:.0f}", peak < allowed)


def _limited_seconds(name: str, table: Table, limit: float) -> float:
    endless = estimator(name, generations=10**6, max_time=limit)
    return Bench().timed(endless.fit, *table.for_estimator(name))[0]


def _report_limit(what: str, took: float, limit: float) -> None:
    allowed = limit + max(limit / 10, 0.5)
    report(f"{what}, max_time={limit:g}", f"{took:.2f} s", f"under {allowed:g}", took <= allowed)


def time_limit(bench: Bench) -> None:
    """Wall time of fits with a million generations and max_time=1"""
    warm_up(*bench.estimators)
    for shape in bench.shapes:
        table = bench.table(shape)
        for name in bench.estimators:
            _report_limit(f"{name}, {shape}", _limited_seconds(name, table, 1.0), 1.0)


def _on_categories(bench: Bench, name: str) -> tuple[float, float, float, float]:
    warm_up(name)
    few, many = (generated_table(bench.scaled(30_000), 200, 2, levels) for levels in (10, 100))
    seconds = [bench.timed(estimator(name).fit, *table.for_estimator(name))[0] for table in (few, many)]
    return seconds[0], seconds[1], _limited_seconds(name, many, 1.0), _peak_megabytes()


def categories(bench: Bench) -> None:
    """30,000 rows × 200 category columns of 100 levels: memory, time against 10 levels, and max_time"""
    warm_up(*bench.estimators)
    for name in bench.estimators:
        few, many, limited, peak = in_fresh_process(_on_categories, bench, name)
        report(name, f"{peak:.0f} MB", "under 1500", peak < 1500)
        report_ratio(f"{name}: {many:.2f} s against {few:.2f} s", many / few, most=2)
        _report_limit(name, limited, 1.0)
