"""What the scripts that reproduce the papers share: options, tables, resumable runs and the report."""

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from deap_cluster import datasets
from deap_cluster.experiments import Comparison, compare
from deap_cluster.files import atomic_path
from deap_cluster.parallel import workers

Tables = dict[str, tuple[pd.DataFrame, np.ndarray]]
INTERRUPTED = 130


def encoder() -> Any:
    """For scikit-learn's peers: imputes, standardises and one-hot codes."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, got {text!r}")
    return int(text)


def make_parser(description: str | None, out: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--quick", action="store_true", help="a few small runs, to try the script")
    add("--data-dir", type=Path, help="a folder of <table>.csv files, with labels in a column 'class'")
    add("--out", type=Path, default=Path("results", out), help="for runs and report (default: %(default)s)")
    add("--n-jobs", type=int, default=-1, help="local processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    return parser


def add_tables_option(parser: argparse.ArgumentParser, default: Iterable[str]) -> None:
    parser.add_argument(
        "--tables",
        nargs="+",
        choices=datasets.TABLES,
        default=list(default),
        help="by default the paper's; without --data-dir they come from OpenML",
    )


def load_tables(options: argparse.Namespace) -> Tables:
    """A table that cannot be downloaded is left out, with a warning, as long as another remains."""
    tables = {}
    for name in options.tables:
        try:
            tables[name] = datasets.load(name, options.data_dir)
        except ConnectionError as error:
            print(f"warning: {error}", file=sys.stderr)
    if not tables:
        raise ConnectionError("no table could be loaded; give --data-dir, or try --tables balance-scale")
    return tables


def tables_under(folder: Path, target: str = datasets.LABEL) -> Tables:
    """Every CSV file under the folder that has the target column, by name."""
    paths = [path for path in sorted(folder.rglob("*.csv")) if target in pd.read_csv(path, nrows=0)]
    if not paths:
        raise ValueError(f"{folder} holds no CSV file with a column {target!r}")
    return {path.stem: datasets.read_csv(path, target) for path in paths}


def run(methods: dict[str, Any], tables: Tables, options: argparse.Namespace, **protocol: Any) -> Comparison:
    """`compare`, on the workers that the options name, with its runs kept in the output folder.

    Dask's workers have the package but not this folder, so a `measure` must use nothing from this module.
    """
    with workers(options.n_jobs, options.scheduler):
        result = compare(methods, tables, checkpoint=options.out / "runs", verbose=True, **protocol)
    _write(options.out / "runs.csv", result.runs.to_csv(index=False, lineterminator="\n"))
    return result


def _write(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def section(title: str, note: str, rows: Sequence[dict[str, Any]]) -> str:
    """A Markdown table under a heading, with columns that also line up in a terminal."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [names, *([str(row.get(name, "")) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in cells)
    return "\n".join([f"## {title}", "", note, "", *lines])


def publish(sections: Sequence[str], options: argparse.Namespace, **figures: Figure) -> None:
    """Print the report, and write it and the figures to the output folder."""
    caveat = ["These are --quick runs, too few and too small to compare with anything."] * options.quick
    report = "\n\n".join([*caveat, *sections])
    _write(options.out / "report.md", report + "\n")
    for name, figure in figures.items():
        with atomic_path(options.out / f"{name}.png") as temporary:
            figure.savefig(temporary, dpi=110)
    print(report)
    print(f"\nThe report and every run's figures are in {options.out}", file=sys.stderr)


def run_script(
    work: Callable[[argparse.Namespace], None], parser: argparse.ArgumentParser, argv: Sequence[str] | None
) -> int:
    """Return the exit status of `work`, with its failures as one line."""
    options = parser.parse_args(argv)
    try:
        work(options)
    except KeyboardInterrupt:
        print(f"\n{parser.prog}: interrupted; the same command resumes", file=sys.stderr)
        return INTERRUPTED
    except (ValueError, OSError, ImportError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    return 0
