"""Compiles users' primitives."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba import types

from ..jit import catching, doubles_at, exact
from .machine import protect
from .powers import InfinitePowers


def apply(function: Callable[..., float], operands: tuple[float, ...]) -> float:
    try:
        return float(_compiled(function)(*operands))
    except numba.core.errors.NumbaError as error:
        raise _uncompilable(function) from error
    except Exception:
        return 0.0


# Never evicted: running programs hold the addresses of these loops.
@lru_cache(maxsize=None)  # noqa: UP033
def _compiled(function: Callable[..., float]) -> Any:
    return numba.njit(function, error_model="numpy", pipeline_class=InfinitePowers)


@lru_cache(maxsize=None)  # noqa: UP033
def block_loop(function: Callable[..., float], arity: int) -> Any:
    """Compile a user's function into a loop over a block, which the cached interpreter calls by address."""
    scalar = _compiled(function)

    @exact
    def unguarded(out: int, a: int, b: int, c: int, rows: int) -> None:
        result, first, second, third = doubles_at(out), doubles_at(a), doubles_at(b), doubles_at(c)
        for i in range(rows):
            result[i] = protect(float(scalar(*(first[i], second[i], third[i])[:arity])))

    @catching
    def succeeds(out: int, a: int, b: int, c: int, rows: int) -> bool:
        try:
            unguarded(out, a, b, c, rows)
        except Exception:
            return False
        return True

    def loop(out: int, a: int, b: int, c: int, rows: int) -> None:
        if not succeeds(out, a, b, c, rows):
            for at in range(0, 8 * rows, 8):
                if not succeeds(out + at, a + at, b + at, c + at, np.int64(1)):
                    doubles_at(out + at)[0] = 0.0

    try:
        return numba.cfunc(types.void(*[types.int64] * 5), error_model="numpy")(loop)
    except numba.core.errors.NumbaError as error:
        raise _uncompilable(function) from error


def _uncompilable(function: Callable[..., float]) -> ValueError:
    return ValueError(
        f"numba cannot compile primitive {function.__name__!r}: it must map floats to a float with "
        "arithmetic, math, NumPy and other @numba.njit functions only"
    )
