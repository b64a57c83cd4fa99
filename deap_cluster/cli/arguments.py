"""The commands' options."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__

METHODS = {"formula": "Formula", "lgp": "LGP", "punn": "PUNN"}  # how each one's estimators are named
FORMATS = {".txt": "editable", ".tex": "latex", ".py": "python", ".sql": "sql", ".xlsx": "excel"}
_COLUMNS: dict[str, Any] = {"action": "extend", "nargs": "+", "metavar": "COLUMN"}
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


def _count(low: int, high: int = 2**32 - 1) -> Callable[[str], int]:
    return _checked(int, lambda value: low <= value <= high, f"a whole number from {low} to {high}")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="deap-cluster", description="Evolve models small enough to read.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    fit = command("fit", "find a formula for a table, and score it on held-out rows")
    _add_training(fit)
    fit.add_argument(
        "--out", type=Path, metavar="MODEL", help="save the model as JSON, or as text in a .txt file"
    )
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

    evaluate = command("evaluate", "cross-validate a method on a table")
    _add_training(evaluate)
    evaluate.add_argument("--folds", type=_count(2), default=5, metavar="K", help="(default: 5)")
    evaluate.add_argument("--scheduler", metavar="ADDRESS", help="run the folds on this Dask cluster")

    predict = command("predict", "add a model's prediction to each row of a table")
    _add_model(predict)
    _add_table(predict)
    predict.add_argument("--reasons", type=_count(0, 100), metavar="N", help="add each row's N main reasons")
    output = predict.add_mutually_exclusive_group()
    output.add_argument("--out", type=Path, help="a .csv, .tsv, .xlsx or .parquet file (default: print CSV)")
    output.add_argument("--json", action="store_true", help="print the predictions as JSON")

    score = command("score", "score a model on a table whose outcomes are known")
    _add_outcomes(score)
    score.add_argument("--json", action="store_true", help="print the scores as JSON")

    refit = command("refit", "keep a model's terms, and fit their weights to a table")
    _add_outcomes(refit)
    _add_weighting(refit)
    refit.add_argument("--out", type=Path, required=True, metavar="MODEL", help="a JSON or .txt file")
    refit.add_argument("--json", action="store_true", help="print the result as JSON")

    report = command("report", "write an HTML page about a model and a table, to read, print and sign")
    _add_outcomes(report)
    report.add_argument("--out", type=Path, metavar="PAGE", help="the HTML file (default: print)")
    report.add_argument("--title", metavar="TEXT", help="the page's heading")

    _add_export(command("export", "write a model as text, LaTeX, Python, SQL or an Excel workbook"))
    return parser


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model's JSON file or editable text")
    _add_positive(parser, "the model's")
    _add_threshold(parser, "the model's, or 0.5")


def _add_positive(parser: argparse.ArgumentParser, default: str) -> None:
    summary = f"of two classes, the one that the score refers to (default: {default})"
    parser.add_argument("--positive", metavar="LABEL", help=summary)


def _add_threshold(parser: Any, default: str) -> None:
    parser.add_argument(
        "--threshold",
        type=_checked(float, lambda value: 0 <= value <= 1, "a probability from 0 to 1"),
        metavar="P",
        help=f"predict the positive class from this probability on (default: {default})",
    )


def _add_outcomes(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    table = _add_table(parser)
    table.add_argument("--target", metavar="COLUMN", help="the column of outcomes (default: the model's)")
    table.add_argument("--weight", metavar="COLUMN", help="the column of row weights (default: the model's)")


def _add_weighting(parser: Any) -> None:
    parser.add_argument(
        "--weight-meaning",
        choices=["auto", "counts", "importance"],
        default="auto",
        help="whether a weight counts observations or only says how much its row matters (default: auto)",
    )
    parser.add_argument("--class-weight", choices=["balanced"], help="make every class count equally")


def _add_export(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    add = parser.add_argument
    add(
        "--format",
        choices=["text", *FORMATS.values()],
        help="text is rounded; editable is exact and can be read back (default: by --out's suffix, or text)",
    )
    add("--out", type=Path, help="write to this file (default: print; excel writes MODEL.xlsx)")
    add("--table", default="data", help="the table or schema.table that the SQL reads (default: data)")
    add("--dialect", metavar="NAME", help="sqlite, duckdb, postgres, mysql or another of SQLGlot's")
    add("--keep", **_COLUMNS, default=[], help="columns that the SQL passes on, such as a key")
    add("--rows", metavar="TABLE", help="fill the workbook with this table's rows")
    _add_reading(parser)


def _add_table(parser: argparse.ArgumentParser) -> Any:
    parser.add_argument("table", metavar="TABLE", help="a file such as CSV, Excel or Parquet; - reads CSV")
    return _add_reading(parser)


def _add_reading(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("reading the table")
    group.add_argument(
        "--no-header", dest="header", action="store_false", help="name the columns by position, from 1"
    )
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
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    parser.add_argument(
        "--task", choices=["classification", "regression"], help="(default: by the target's values)"
    )
    _add_positive(parser, "the rarer")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    table = _add_table(parser)
    for option, summary in (
        ("--ignore", "leave these columns out"),
        ("--category", "read these columns as categories"),
        ("--number", "read these columns as numbers"),
    ):
        table.add_argument(option, **_COLUMNS, default=[], help=summary)
    table.add_argument("--weight", metavar="COLUMN", help="the column of row weights")
    _add_weighting(table)

    scoring = parser.add_argument_group("the score")
    scoring.add_argument("--group", metavar="COLUMN", help="keep rows with the same value in the same fold")
    _add_threshold(scoring, "0.5")
    scoring.add_argument(
        "--no-peers", dest="peers", action="store_false", help="skip the linear model and the forest"
    )

    add = parser.add_argument_group("the formula (method formula only)").add_argument
    add("--increasing", **_COLUMNS, help="the score may only rise with these columns")
    add("--decreasing", **_COLUMNS, help="the score may only fall with these columns")
    add("--max-interaction", type=_count(1), metavar="N", help="the most columns in a term; 1 is additive")
    add("--max-size", type=_count(1), metavar="N", help="limit the formula's size")
    add(
        "--include", action="extend", nargs="+", metavar="TERM", help="terms that must stay, such as log(pay)"
    )
    add(
        "--extrapolate", action="store_true", default=None, help="do not hold columns in their training range"
    )
    add("--loss", choices=["squared", "huber", "poisson"], help="of a regression (default: squared)")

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
    add("--population-size", type=_count(1), metavar="N", help="individuals in a generation")
    add("--generations", type=_count(0), metavar="N", help="generations in a run")
    add("--stall", type=_count(1), metavar="N", help="stop a run after N generations without improvement")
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
