"""Each primitive as a compiled loop over a block of rows. Only those that are used are ever compiled.

A loop takes the addresses of its result, its three operands and its instruction's floats, and a number of
rows. It returns 1 if it gives up, so that another loop must do the block.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numba
import numpy as np

from ..jit import POINTERS, ROUTINE, allocating, compiled_once, doubles_at, embedded, exact, routine, variant
from ..vector_math import POLYNOMIALS
from .limits import limit, protect
from .numba_copies import WAVES, catches_division, for_numba, vector_functions_in, with_vector_math

# Each compiled loop is a `variant` with its own values for these.
real: Any = np.float64
reals_at = doubles_at
finish = embedded(limit)
operation: Any = None
ARITY = 1
NAN_IS_DOUBT = CONSTANT_FIRST = False

_unlimited, _protect = embedded(lambda value: value), embedded(protect)


class Primitive(Protocol):
    """What a loop is made from. `primitives.Primitive` is one, and calls this module for users' functions."""

    @property
    def name(self) -> str: ...
    @property
    def function(self) -> Callable[..., float]: ...
    @property
    def arity(self) -> int: ...
    @property
    def is_builtin(self) -> bool: ...


def apply(out: int, a: int, b: int, c: int, _numbers: int, rows: int) -> int:
    """A primitive's `operation`."""
    result, first, second, third = reals_at(out), reals_at(a), reals_at(b), reals_at(c)
    doubts = np.int32(0)
    for i in range(rows):
        value = real(operation(*(first[i], second[i], third[i])[:ARITY]))
        if NAN_IS_DOUBT:
            doubts = np.int32(doubts | (value != value))
        result[i] = finish(value)
    return doubts  # type: ignore[return-value]


def fill(out: int, _a: int, _b: int, _c: int, numbers: int, rows: int) -> int:
    """The instruction's first float."""
    result, number = reals_at(out), real(_protect(doubles_at(numbers)[0]))
    for i in range(rows):
        result[i] = number
    return 0


def apply_with_constant(out: int, a: int, b: int, _c: int, numbers: int, rows: int) -> int:
    """An `operation` of two operands, one of which is the instruction's first float."""
    result, other = reals_at(out), reals_at(b if CONSTANT_FIRST else a)
    number = real(_protect(doubles_at(numbers)[0]))
    for i in range(rows):
        result[i] = finish(operation(number, other[i]) if CONSTANT_FIRST else operation(other[i], number))
    return 0


def copy(out: int, a: int, _b: int, _c: int, _numbers: int, rows: int) -> int:
    """Operand a, limited."""
    result, first = reals_at(out), reals_at(a)
    for i in range(rows):
        result[i] = finish(first[i])
    return 0


def indicate(out: int, a: int, _b: int, _c: int, numbers: int, rows: int) -> int:
    """The second float where a is the category that the third names, and the first elsewhere."""
    result, codes, floats = reals_at(out), reals_at(a), doubles_at(numbers)
    outside, inside, code = real(floats[0]), real(floats[1]), real(floats[2])
    for i in range(rows):
        result[i] = inside if codes[i] == code else outside
    return 0


def address_of_loop(loop: Callable[..., int], precision: type = np.float64) -> int:
    """The address of `fill`, `copy` or `indicate`."""
    return _plain_loop(loop, precision).address


def address_of_primitive(primitive: Primitive, precision: type = np.float64, vector: bool = False) -> int:
    """The address of a primitive's loop. By default it gives the very bits that a model predicts.

    With `vector` it uses `vector_math`, and may give up. In float32, which is for built-in primitives,
    results are not limited, and overflow to infinity.
    """
    return _primitive_loop(primitive, precision, vector).address


def address_with_constant(primitive: Primitive, precision: type, constant_first: bool) -> int:
    """The address of a built-in primitive's loop that takes one of its two operands as a number."""
    return _constant_loop(primitive, precision, constant_first).address


def value_of(primitive: Primitive, operands: Sequence[float]) -> float:
    """A user's primitive on one row."""
    row = np.resize(np.array(operands, np.float64), 4)
    at = row.ctypes.data
    _primitive_loop(primitive, np.float64, False).ctypes(at + 24, at, at + 8, at + 16, 0, 1)
    return float(row[3])


@compiled_once
def _plain_loop(loop: Callable[..., int], precision: type) -> Any:
    return _cached_loop(loop, "", precision)


@compiled_once
def _constant_loop(primitive: Primitive, precision: type, constant_first: bool) -> Any:
    names = {
        "operation": embedded(variant(primitive.function, "", precision)),
        "CONSTANT_FIRST": constant_first,
    }
    return _cached_loop(apply_with_constant, primitive.name + "_first" * constant_first, precision, **names)


@compiled_once
def _primitive_loop(primitive: Primitive, precision: Any, vector: bool) -> Any:
    replaced = vector_functions_in(primitive.function) if vector else set()
    if vector and not replaced:
        return _primitive_loop(primitive, precision, False)
    names = {"ARITY": primitive.arity, "NAN_IS_DOUBT": bool(replaced & WAVES)}
    function = variant(primitive.function, "", precision) if primitive.is_builtin else primitive.function
    function = with_vector_math(function, precision) if vector else function
    if primitive.is_builtin:
        # The polynomials are named so that the cached loop notices a change in their file.
        names |= {"operation": embedded(function), **POLYNOMIALS[precision]}
        return _cached_loop(apply, primitive.name + "_vector" * vector, precision, **names)
    try:
        with suppress(numba.NumbaError):  # the copy cannot raise an array to a power
            return _user_loop(for_numba(function), names, vector)
        return _user_loop(function, names, vector)
    except (numba.NumbaError, numba.UnsupportedBytecodeError) as error:
        if vector:  # it passes an array to np.exp, say
            return _primitive_loop(primitive, precision, False)
        raise ValueError(
            f"numba cannot compile primitive {primitive.name!r}: it must map floats to a float with "
            "arithmetic, math, NumPy and other @numba.njit functions only, and catch no error but "
            "ZeroDivisionError or Exception"
        ) from error


def _cached_loop(loop: Callable[..., int], label: str, precision: Any, **names: Any) -> Any:
    names |= {"real": precision, "reals_at": POINTERS[precision]}
    if precision is np.float32:
        names["finish"] = _unlimited
    return routine(variant(loop, f"{label}_{precision.__name__}", **names))


def _user_loop(function: Callable[..., float], names: dict[str, Any], vector: bool) -> Any:
    """A row on which the function raises gives 0. A `vector` loop leaves that to the other one."""
    errors = "python" if catches_division(function) else "numpy"
    compiled = allocating(function, errors)
    unguarded = exact(variant(apply, "own", operation=compiled, finish=_protect, **names))

    @numba.njit
    def fails(out: int, a: int, b: int, c: int, rows: int) -> int:
        try:
            return unguarded(out, a, b, c, np.int64(0), rows)
        except Exception:
            return 1

    def loop(out: int, a: int, b: int, c: int, _numbers: int, rows: int) -> int:
        failed = fails(out, a, b, c, rows)
        if vector or not failed:
            return failed
        for at in range(0, 8 * rows, 8):
            if fails(out + at, a + at, b + at, c + at, np.int64(1)):  # type: ignore[arg-type]
                doubles_at(out + at)[0] = 0.0
        return 0

    return numba.cfunc(ROUTINE)(loop)
