"""The estimator that the options describe."""

import os
import pkgutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import deap_cluster

from .arguments import METHODS

_SETTINGS = ("max_size", "population_size", "generations", "stall", "class_weight", "checkpoint")


def make_estimator(options: Namespace) -> Any:
    if options.max_size is not None and options.method != "formula":
        raise ValueError("--max-size works only with --method formula")
    given = {name: value for name in _SETTINGS if (value := getattr(options, name)) is not None}
    if options.hook:
        given["hooks"] = [_hook(name) for name in options.hook]
    if start := getattr(options, "start_from", None):
        given["initial_population"] = _checkpoint_file(start)
    return getattr(deap_cluster, METHODS[options.method])(random_state=options.seed, **given)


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
