"""What the scripts that reproduce the papers share: options, tables, resumable runs and the report."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tqdm import tqdm

from deap_cluster import __version__, datasets
from deap_cluster.files import atomic_path
from deap_cluster.parallel import workers

Tables = dict[str, tuple[pd.DataFrame, np.ndarray]]
INTERRUPTED = 130


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    @classmethod
    def of(cls, X: pd.DataFrame, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> "Split":
        return cls(X.iloc[train], y[train], X.iloc[test], y[test])

    def encoded(self) -> "Split":
        """For scikit-learn: imputed, standardised and one-hot coded, as learnt on the training rows."""
        numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        encoder = make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        )
        return self._replace(X=encoder.fit_transform(self.X), X_test=encoder.transform(self.X_test))


class Task(NamedTuple):
    """One run. `measure(estimator, *split)` returns records of figures, which are stored with the `labels`.

    Dask's workers have the package but not this folder, so `measure` must use nothing from this module.
    """

    labels: dict[str, Any]
    measure: Callable[..., list[dict[str, Any]]]
    estimator: Any
    split: Split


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


def table_paths(folder: Path) -> list[Path]:
    """Every CSV file under the folder that has a column of labels."""
    paths = [path for path in sorted(folder.rglob("*.csv")) if datasets.LABEL in pd.read_csv(path, nrows=0)]
    if not paths:
        raise ValueError(f"{folder} holds no CSV file with a column {datasets.LABEL!r}")
    return paths


def run_tasks(tasks: Iterable[Task], options: argparse.Namespace) -> pd.DataFrame:
    """Every task's records, in the tasks' order. Each is stored as it finishes, and is not run again."""
    folder = options.out / "runs"
    folder.mkdir(parents=True, exist_ok=True)
    paths = {folder / _file_name(task): task for task in tasks}
    waiting = [path for path in paths if not path.exists()]
    if done := len(paths) - len(waiting):
        print(f"{done} of {len(paths)} runs are already in {folder}", file=sys.stderr)

    def perform(number: int, measure: Callable[..., Any], *arguments: Any) -> Any:
        return number, measure(*arguments)

    calls = (
        joblib.delayed(perform)(number, paths[path].measure, paths[path].estimator, *paths[path].split)
        for number, path in enumerate(waiting)
    )
    with workers(options.n_jobs, options.scheduler):
        finished = joblib.Parallel(return_as="generator_unordered")(calls)
        pause = 0.1 if sys.stderr.isatty() else 10
        for number, records in tqdm(finished, total=len(paths), initial=done, unit="run", mininterval=pause):
            labels = paths[waiting[number]].labels
            _write(waiting[number], json.dumps([labels | record for record in records]))
    runs = pd.DataFrame([record for path in paths for record in _read(path)])
    _write(options.out / "runs.csv", runs.to_csv(index=False, lineterminator="\n"))
    return runs


def _file_name(task: Task) -> str:
    """Other settings or rows give another name, so a stored run never stands in for a different one."""
    rows = [pd.util.hash_pandas_object(pd.DataFrame(part)).to_numpy() for part in task.split]
    digest = joblib.hash([__version__, repr(sorted(task.estimator.get_params().items())), rows])
    return "_".join(map(str, [*task.labels.values(), digest[:10]])).replace(" ", "-") + ".json"


def _read(path: Path) -> list[dict[str, Any]]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged; delete it, and that run is repeated") from error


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
