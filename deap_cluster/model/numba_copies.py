"""Copies of a primitive's function that numba compiles as we need. The user's own is never changed."""

import dis
import math
import operator
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ..vector_math import POLYNOMIALS

WAVES = {"sin", "cos"}
_NAMES = {"exp", "log", "tanh", *WAVES}
_DIVISION_ERRORS = ("ZeroDivisionError", "ArithmeticError")
_MATMUL = next(each.arg for each in dis.get_instructions(lambda a, b: a @ b) if each.argrepr == "@")


def vector_functions_in(function: Any) -> set[str]:
    """The names of the functions of `vector_math` that could serve this function."""
    code = function.__code__
    outside = [*map(function.__globals__.get, code.co_names), *_closure_of(function)]
    return _NAMES & {*code.co_names, *map(_library_name, outside)}


def with_vector_math(function: Any, precision: Any) -> Any:
    """A copy that calls polynomials in place of math's and NumPy's exp, log, tanh, sin and cos."""
    polynomials = {name: POLYNOMIALS[precision][name] for name in _NAMES}

    def replaced(value: Any) -> Any:
        if value is math or value is np:
            module = ModuleType(value.__name__)
            vars(module).update(vars(value), **polynomials)
            return module
        return polynomials.get(_library_name(value), value)

    used = {
        name: function.__globals__[name]
        for name in function.__code__.co_names
        if name in function.__globals__
    }
    names = {name: replaced(value) for name, value in used.items()}
    return _copy(function, function.__code__, names, map(replaced, _closure_of(function)))


def catches_division(function: Any) -> bool:
    """Whether the function expects a division by zero to raise, and not to be infinite."""
    return any(name in function.__code__.co_names for name in _DIVISION_ERRORS)


def for_numba(function: Any) -> Any:
    """A copy that gets round two habits of numba's.

    It can catch only `Exception`, which here takes the name of `ZeroDivisionError`. And it raises on
    `0.0 ** -2` even where `1.0 / 0.0` is infinite, so each `**` becomes an `@`, which `_power` defines.
    """
    if catches_division(function):
        return _copy(function, function.__code__, dict.fromkeys(_DIVISION_ERRORS, Exception))
    bytecode = bytearray(function.__code__.co_code)
    for each in dis.get_instructions(function):
        if each.opname == "BINARY_OP" and each.argrepr in ("**", "**="):
            bytecode[each.offset + 1] = _MATMUL or 0
    names = {} if "pow" in function.__globals__ else {"pow": operator.matmul}
    return _copy(function, function.__code__.replace(co_code=bytes(bytecode)), names)


@overload(operator.matmul, jit_options={"error_model": "numpy"})
def _power(base, exponent):  # type: ignore[no-untyped-def]
    """Only for two scalars, between which `@` otherwise means nothing."""
    if isinstance(base, types.Float) and isinstance(exponent, types.Integer):
        return lambda base, exponent: 1.0 / base**-exponent if exponent < 0 else base**exponent
    if isinstance(base, types.Number | types.Boolean) and isinstance(exponent, types.Number):
        return lambda base, exponent: base**exponent
    return None


def _library_name(value: Any) -> str:
    return next((name for name in _NAMES if value is getattr(math, name) or value is getattr(np, name)), "")


def _closure_of(function: Any) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _copy(function: Any, code: Any, names: dict[str, Any], closure: Any = None) -> Callable[..., float]:
    cells = function.__closure__ if closure is None else tuple(map(CellType, closure))
    return FunctionType(code, function.__globals__ | names, function.__name__, function.__defaults__, cells)
