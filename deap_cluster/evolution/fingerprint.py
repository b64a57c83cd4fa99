"""Fingerprints of data and settings that are the same in every process."""

import hashlib
import os
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np

from .hooks import Hook
from .individual import Individual
from .operators import Operator
from .run import Run
from .toolbox import Toolbox

_MAX_DEPTH = 12
_CONSTANTS = (bool, int, float, str, bytes, np.generic, type(None))
_CONTAINERS = (np.ndarray, tuple, list, dict, set, frozenset)


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(repr(_describe(parts, 0)).encode()).hexdigest()[:32]


def fingerprint_of_run(run: Run, step: Any, stats: Any) -> str:
    """The starting population is a part, so that runs which differ only in `random.seed` stay apart."""
    toolbox = run.toolbox
    aliases = {name: alias for name, alias in toolbox.aliases().items() if name != "map"}
    records = (getattr(stats, "fields", None), type(run.halloffame), getattr(run.halloffame, "maxsize", None))
    method = (toolbox.settings, aliases, toolbox.state(), step, run.ngen, describe_hooks(run.hooks), records)
    return fingerprint(toolbox.data.fingerprint(), run.population.genes, method)


def describe_hooks(hooks: list[Any]) -> list[Any]:
    """A plain hook counts by its name and code alone, since what it holds changes as it watches."""
    return [
        (type(hook), hook.settings()) if isinstance(hook, Hook) else getattr(hook, "__code__", type(hook))
        for hook in hooks
    ]


def _describe(value: Any, depth: int) -> Any:
    """Nested plain data. Functions count by their code and the values that they refer to."""
    if isinstance(value, _CONSTANTS):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Individual):
        value = value.genes
    if isinstance(value, type | ModuleType):
        return value.__name__
    if isinstance(value, np.ndarray) or hasattr(value, "to_numpy"):
        return joblib.hash(np.asarray(value))
    if isinstance(value, Operator | Toolbox) or depth > _MAX_DEPTH:
        return type(value).__name__  # a toolbox's settings stand for its built-in operators
    if isinstance(value, os.PathLike | range):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(each, depth + 1)) for each in value)
    return [_describe(each, depth + 1) for each in _parts_of(getattr(value, "py_func", value))]


def _parts_of(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return sorted(value.items(), key=lambda item: repr(item[0]))
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, CodeType):
        return value.co_qualname, value.co_code, value.co_consts, value.co_names
    if isinstance(value, FunctionType):
        if str(value.__module__).startswith(("deap_cluster.", "deap.")):
            return value.__qualname__, [cell.cell_contents for cell in value.__closure__ or ()]
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, enclosed, _globals_of(value)
    return type(value), getattr(value, "__name__", None), getattr(value, "__dict__", None)


def _globals_of(function: FunctionType) -> list[Any]:
    """The data and functions that `function` names. One from another module counts by its code alone."""
    found: list[Any] = []
    for name in _names_in(function.__code__):
        value = function.__globals__.get(name)
        value = getattr(value, "py_func", value)
        if isinstance(value, FunctionType):
            is_helper = value.__module__ == function.__module__ and value is not function
            found.append(value if is_helper else value.__code__)
        elif isinstance(value, (*_CONSTANTS, *_CONTAINERS)) or hasattr(value, "to_numpy"):
            found.append(value)
    return found


def _names_in(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]
