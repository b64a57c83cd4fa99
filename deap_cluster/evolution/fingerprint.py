"""Fingerprints of data, settings and code that are the same in every process."""

import array
import hashlib
import os
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np

from .individual import Individual
from .operators import Operator
from .run import Hook, Run
from .stack import ObjectStack
from .toolbox import Toolbox

_MAX_DEPTH = 12
_MAX_DOTS = 3  # in a chain such as config.costs.miss
_CONSTANTS = (bool, int, float, complex, str, bytes, np.generic, type(None))
_CONTAINERS = (np.ndarray, array.array, tuple, list, dict, set, frozenset)


def fingerprint(*parts: Any) -> str:
    """32 hexadecimal digits. Functions count by their code and by the values that they refer to."""
    return hashlib.sha256(repr(_describe(parts, 0, {})).encode()).hexdigest()[:32]


def fingerprint_of_run(run: Run, *settings: Any) -> str:
    """The starting population is a part, so that runs which differ only in `random.seed` stay apart."""
    toolbox, population = run.toolbox, run.population
    start = population.state()["objects"] if isinstance(population, ObjectStack) else population.genes
    rows = toolbox.data.fingerprint() if "data" in vars(toolbox) else None
    aliases = {name: alias for name, alias in toolbox.aliases().items() if name != "map"}
    famous = type(run.halloffame), getattr(run.halloffame, "maxsize", None)
    method = (toolbox.settings, aliases, toolbox.state(), population.weights, run.ngen, settings)
    return fingerprint(
        rows, start, method, describe_hooks(run.hooks), getattr(run.stats, "fields", None), famous
    )


def describe_hooks(hooks: list[Any]) -> list[Any]:
    """A plain hook counts by its name and code alone, since what it holds may change as it watches."""
    return [(type(hook), hook.settings()) if isinstance(hook, Hook) else _code_of(hook) for hook in hooks]


def _code_of(function: Any) -> Any:
    if isinstance(function, partial):
        return _code_of(function.func)
    return getattr(function, "__code__", None) or (
        type(function),
        getattr(function.__call__, "__code__", None),
    )


def captured_by(function: Any) -> dict[str, Any]:
    """The values, by name, that a callable holds or refers to."""
    if isinstance(function, partial):
        return captured_by(function.func) | {"args": function.args} | function.keywords
    if isinstance(function, MethodType):
        return captured_by(function.__func__) | getattr(function.__self__, "__dict__", {})
    if not isinstance(function, FunctionType):
        return captured_by(function.__call__) if isinstance(function.__call__, MethodType) else {}
    code = function.__code__
    defaults = zip(
        reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
    )
    return _globals_of(function) | _enclosed_by(function) | dict(defaults) | (function.__kwdefaults__ or {})


def _describe(value: Any, depth: int, seen: dict[int, Any]) -> Any:
    """Nested plain data. An object in `seen` has been described already."""
    if isinstance(value, _CONSTANTS):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Individual):
        value = value.genes
    if isinstance(value, type | ModuleType):
        return value.__name__
    if isinstance(value, Operator | Toolbox) or depth > _MAX_DEPTH:
        return type(value).__name__  # a toolbox's settings stand for its built-in operators
    if isinstance(value, np.ndarray | array.array) or hasattr(type(value), "to_numpy"):
        return joblib.hash(np.asarray(value))
    if isinstance(value, os.PathLike | range):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(each, depth + 1, dict(seen))) for each in value)
    if not isinstance(value, (*_CONTAINERS, CodeType)):
        if id(value) in seen:
            return list(seen).index(id(value))
        seen[id(value)] = value  # held, so that no other object gets its id
    return [_describe(each, depth + 1, seen) for each in _parts_of(getattr(value, "py_func", value))]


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
            return value.__qualname__, _enclosed_by(value)
        return value.__code__, captured_by(value)
    return type(value), getattr(value, "__name__", None), getattr(value, "__dict__", None)


def _enclosed_by(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    return found


def _globals_of(function: FunctionType) -> dict[str, Any]:
    """The data and functions that `function` names, also through objects and modules, as in `config.cost`.

    A function from another module counts by its code alone.
    """
    names, found = dict.fromkeys(_names_in(function.__code__)), {}
    namespaces = {"": function.__globals__}
    for _ in range(_MAX_DOTS):
        inner = {}
        for prefix, namespace in namespaces.items():
            for name in filter(namespace.__contains__, names):
                value = namespace[name]
                value = vars(value).get("py_func", value) if hasattr(value, "__dict__") else value
                if isinstance(value, FunctionType):
                    is_helper = value.__module__ == function.__module__ and value is not function
                    found[prefix + name] = value if is_helper else value.__code__
                elif isinstance(value, (*_CONSTANTS, *_CONTAINERS)) or hasattr(type(value), "to_numpy"):
                    found[prefix + name] = value
                elif not isinstance(value, Toolbox):
                    inner[f"{prefix}{name}."] = getattr(value, "__dict__", {})
        namespaces = inner
    return found


def _names_in(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]
