"""The estimator that the options describe."""

import os
import pkgutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import deap_cluster

from ..data.reading import Rows
from .arguments import METHODS

_FORMULA_ONLY = ("max_size", "max_interaction", "increasing", "decreasing", "include", "extrapolate", "loss")
_PASSED_ON = (
    *("max_size", "max_interaction", "include", "extrapolate", "loss"),
    *("population_size", "generations", "stall", "class_weight", "checkpoint", "weight_meaning"),
)


def check_search(options: Namespace) -> dict[str, Any]:
    """The estimator's settings that do not depend on the table, checked before it is read."""
    for name in _FORMULA_ONLY:
        if getattr(options, name) is not None and options.method != "formula":
            raise ValueError(f"--{name.replace('_', '-')} works only with --method formula")
    settings = {name: value for name in _PASSED_ON if (value := getattr(options, name)) is not None}
    if options.hook:
        settings["hooks"] = [_hook(name) for name in options.hook]
    if start := getattr(options, "start_from", None):
        settings["initial_population"] = _checkpoint_file(start)
    return settings | {"random_state": options.seed}


def make_estimator(options: Namespace, settings: dict[str, Any], rows: Rows, positive: int | None) -> Any:
    is_regression = rows.task == "regression"
    if is_regression and options.class_weight:
        raise ValueError("--class-weight needs classes, but this is a regression")
    if not is_regression and options.loss:
        raise ValueError("--loss works only for a regression")
    if directions := _directions(options, rows):
        if not is_regression and positive is None:
            raise ValueError("--increasing and --decreasing need two classes or a regression")
        # An estimator's score refers to the second class.
        flip = -1 if positive == 0 else 1
        settings = settings | {"monotonic_cst": {name: flip * sign for name, sign in directions.items()}}
    kind = "Regressor" if is_regression else "Classifier"
    return getattr(deap_cluster, METHODS[options.method] + kind)(**settings)


def _directions(options: Namespace, rows: Rows) -> dict[str, int]:
    rising, falling = (
        set(map(rows.sheet.find, names or ())) for names in (options.increasing, options.decreasing)
    )
    if both := rising & falling:
        raise ValueError(f"column {both.pop()!r} cannot be both --increasing and --decreasing")
    for column in rows.X.columns:
        if column.name in rising | falling and not column.has_order:
            raise ValueError(
                f"column {column.name!r} holds categories without an order, so it cannot be --increasing "
                "or --decreasing; number them in the table, from lowest to highest"
            )
    return {name: 1 if name in rising else -1 for name in sorted(rising | falling)}


def _hook(name: str) -> Any:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        hook = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise ValueError(f"cannot load --hook {name}: {error}") from error
    if not callable(hook):
        raise ValueError(f"--hook {name} is not a function")
    return hook


def _checkpoint_file(path: Path) -> Path:
    if not path.is_dir():
        return path.resolve(strict=True)
    files = sorted(path.glob("[!.]*.npz"), key=os.path.getmtime)
    if not files:
        raise ValueError(f"--start-from: {path} holds no checkpoint")
    if len(files) > 1:
        raise ValueError(
            f"--start-from: {path} holds {len(files)} runs; name one, such as the latest, {files[-1]}"
        )
    return files[0]
