"""The commands' options."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__

METHODS = {"formula": "FormulaClassifier", "lgp": "LGPClassifier", "punn": "PUNNClassifier"}
FORMATS = {"text": ".txt", "latex": ".tex", "python": ".py", "sql": ".sql", "excel": ".xlsx"}
_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _checked(kind: Callable[[str], Any], allowed: Callable[[Any], bool], what: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if allowed(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {what}, got {text!r}")

    return parse


def _count(low: int) -> Callable[[str], int]:
    return _checked(int, lambda value: low <= value < 2**32, f"a whole number from {low} to {2**32 - 1}")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="deap-cluster", description="Evolve classifiers small enough to read.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    fit = command("fit", "find a formula for a table, and score it on held-out rows")
    _add_training(fit)
    fit.add_argument("--out", type=Path, metavar="MODEL", help="save the model to this JSON file")
    fit.add_argument("--plots", type=Path, metavar="FOLDER", help="write plots to this folder")
    fit.add_argument(
        "--start-from",
        type=Path,
        metavar="CHECKPOINT",
        help="begin with the population of an earlier --checkpoint: its folder, or a file in it",
    )
    fit.add_argument(
        "--folds",
        type=_checked(int, lambda value: value == 0 or value > 1, "0, or at least 2"),
        metavar="K",
        help="cross-validate in K folds, or 0 for no score (default: 5, or one split of a large table)",
    )

    predict = command("predict", "add a model's label and probabilities to each row of a table")
    predict.add_argument("model", type=Path, metavar="MODEL", help="a file saved by fit --out")
    _add_table(predict)
    output = predict.add_mutually_exclusive_group()
    output.add_argument("--out", type=Path, help="a .csv, .tsv, .xlsx or .parquet file (default: print CSV)")
    output.add_argument("--json", action="store_true", help="print the labels and probabilities as JSON")

    evaluate = command("evaluate", "cross-validate a method on a table")
    _add_training(evaluate)
    evaluate.add_argument("--folds", type=_count(2), default=5, metavar="K", help="(default: 5)")
    evaluate.add_argument("--scheduler", metavar="ADDRESS", help="run the folds on this Dask cluster")

    export = command("export", "write a model as text, LaTeX, Python, SQL or an Excel workbook")
    export.add_argument("model", type=Path, metavar="MODEL", help="a file saved by fit --out")
    export.add_argument("--format", choices=FORMATS, help="(default: by the suffix of --out, or text)")
    export.add_argument(
        "--out", type=Path, help="write to this file (default: print; excel writes MODEL.xlsx)"
    )
    export.add_argument("--table", default="data", help="the table that the SQL reads (default: data)")
    return parser


def _add_table(parser: argparse.ArgumentParser) -> Any:
    parser.add_argument("table", metavar="TABLE", help="a CSV, TSV, Excel, Parquet or ARFF file; - reads CSV")
    group = parser.add_argument_group("reading the table")
    group.add_argument("--sheet", help="the workbook's sheet (default: the first that has the columns)")
    group.add_argument("--encoding", help="the text's encoding, such as cp1252 (default: detected)")
    group.add_argument(
        "--decimal",
        type=_checked(_MARKS.get, bool, "point or comma"),
        metavar="{point,comma}",
        help="the decimal mark (default: the one that the numbers show)",
    )
    return group


def _add_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column of labels")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    table = _add_table(parser)
    for option, summary in (
        ("--ignore", "leave these columns out"),
        ("--category", "read these columns as categories"),
        ("--number", "read these columns as numbers"),
    ):
        table.add_argument(option, action="extend", nargs="+", default=[], metavar="COLUMN", help=summary)
    table.add_argument("--weight", metavar="COLUMN", help="the column of row weights")

    add = parser.add_argument_group("the search").add_argument
    seconds = _checked(float, lambda value: 0 < value < math.inf, "a positive number of seconds")
    jobs = _checked(int, bool, "a number of cores, or -1 for all")
    add("--method", choices=METHODS, default="formula", help="(default: formula)")
    add(
        "--seed",
        type=_count(0),
        default=0,
        metavar="N",
        help="the same seed gives the same result (default: 0)",
    )
    add("--max-time", type=seconds, metavar="SECONDS", help="limit the whole search, scoring included")
    add("--max-size", type=_count(1), metavar="N", help="limit the formula's size (method formula only)")
    add("--population-size", type=_count(1), metavar="N", help="individuals in a generation")
    add("--generations", type=_count(0), metavar="N", help="generations in a run")
    add("--stall", type=_count(1), metavar="N", help="stop a run after N generations without improvement")
    add("--class-weight", choices=["balanced"], help="make rare classes count as much as common ones")
    add("--checkpoint", type=Path, metavar="FOLDER", help="save progress here, and resume from it")
    add(
        "--hook",
        action="append",
        default=[],
        type=_checked(str, lambda name: ":" in name, "MODULE:FUNCTION"),
        metavar="MODULE:FUNCTION",
        help="call function(gen, population, logbook) after each generation; True stops the run",
    )
    add("--n-jobs", "--jobs", type=jobs, default=1, metavar="N", help="cores to use, -1 for all (default: 1)")
    add("--progress", action=argparse.BooleanOptionalAction, help="show progress (default: on a terminal)")
