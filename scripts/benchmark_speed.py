"""Measure speed and memory against their targets, with the peers in the same run.

    python scripts/benchmark_speed.py --data-dir tables            # every section
    python scripts/benchmark_speed.py prediction sweep --quick     # these need no files

The peers come with the `bench` extra. Everything but the `threads` section runs on one thread.
"""

import argparse
import platform
import time
from pathlib import Path

from speed import resources, start_up, sweep, throughput
from speed.harness import ESTIMATORS, SHAPES, Bench
from threadpoolctl import threadpool_limits

SECTIONS = {
    section.__name__.replace("_", "-"): section
    for section in (
        throughput.individuals,
        start_up.cold_predict,
        resources.threads,
        throughput.lexicase,
        throughput.batches,
        throughput.instructions,
        throughput.stock_loop,
        throughput.product_units,
        throughput.prediction,
        resources.rows,
        resources.memory,
        resources.time_limit,
        resources.categories,
        start_up.start,
        sweep.sweep,
    )
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:<15}{each.__doc__}" for name, each in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="section", help="default: all")
    parser.add_argument("--data-dir", type=Path, help="with breast-w, magic, red-wine and vertebral.csv")
    parser.add_argument("--quick", action="store_true", help="short runs, too short to judge the targets by")
    parser.add_argument("--cpu-time", action="store_true", help="process time, for a busy machine")
    parser.add_argument("--estimators", nargs="+", choices=ESTIMATORS, default=ESTIMATORS)
    parser.add_argument(
        "--shapes", nargs="+", choices=SHAPES, default=SHAPES, help="for sweep and time-limit"
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"unknown section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    bench = Bench(
        options.data_dir, options.quick, options.cpu_time, tuple(options.estimators), tuple(options.shapes)
    )
    print(f"{platform.platform()}, Python {platform.python_version()}")
    with threadpool_limits(1):
        for name in options.sections or SECTIONS:
            print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
            started = time.perf_counter()
            SECTIONS[name](bench)
            print(f"  (took {time.perf_counter() - started:.0f} s)")


if __name__ == "__main__":
    main()
