"""How this package compiles: numba options, raw pointers and the first-run notice.

Kernels take arrays and scalars and return at most a scalar. Returning an array runs Python code
inside numba's wrapper, which would turn a Ctrl-C into a SystemError.
"""

import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import intrinsic, is_jitted

# These flags allow vector sums and, unlike fastmath=True, leave NaN and infinity detectable.
_REORDER = {"reassoc", "contract", "nsz"}
_CACHE_LINE = 64


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, release the GIL, and cache on disk where a folder is writable."""
    # numba watches only the kernel's own file, and names the cache after this.
    function.__qualname__ += f"_{_checksum_of_callees(function):08x}"
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:
        compilations.outlook = "no cache folder is writable, so set NUMBA_CACHE_DIR to keep them"
        return numba.njit(function, nogil=True, error_model="numpy")


def _checksum_of_callees(function: Callable[..., Any]) -> int:
    """Of this file, and of every other one whose compiled functions `function` can reach."""
    names = {__name__, function.__module__}
    pending = [function.__globals__]
    while pending:
        for callee in (each.py_func for each in list(pending.pop().values()) if is_jitted(each)):
            if callee.__module__ not in names:
                names.add(callee.__module__)
                pending.append(callee.__globals__)
    paths = (Path(str(sys.modules[name].__file__)) for name in sorted(names - {function.__module__}))
    return zlib.crc32(b"".join(path.read_bytes() for path in paths if path.is_file()))


def _callee(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **options)


# Functions that only kernels call. Without reference counting they cannot allocate, and calls cost less.
exact = _callee(fastmath=False, _nrt=False)
reordered = _callee(fastmath=_REORDER, _nrt=False)
fused = _callee(fastmath={"contract"}, _nrt=False, forceinline=True)
inlined = _callee(inline="always")
catching = _callee()  # `try` needs the reference-counting runtime


def _pointer_to(element: Any) -> Any:
    pointer = types.CPointer(element)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return intrinsic(lambda _context, address: (pointer(types.int64), generate))


# Typed pointers to an integer address. Unlike slices, they cost nothing to make and to index.
doubles_at = _pointer_to(types.float64)
floats_at = _pointer_to(types.float32)
integers_at = _pointer_to(types.int64)


@inlined
def start_of(array: np.ndarray) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


@inlined
def aligned_start_of(array: np.ndarray) -> int:
    """The first address in `array` on a cache line. The array needs 64 spare bytes."""
    return (start_of(array) + _CACHE_LINE - 1) & -_CACHE_LINE


def aligned_zeros(rows: int, width: int, dtype: type = np.float64) -> np.ndarray:
    """A matrix that starts on a cache line, so that vector loads never straddle two."""
    size = rows * width * np.dtype(dtype).itemsize
    buffer = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE
    return buffer[start : start + size].view(dtype).reshape(rows, width)


class _Compilations(event.Listener):
    """Says once why the first run waits, and times the wait. Loading from the cache raises no event."""

    outlook = "later runs reuse them"
    seconds = 0.0
    _said = False
    _depth = 0
    _started = 0.0

    def on_start(self, started: Any) -> None:
        if not _is_kernel(started.data["dispatcher"]):
            return
        if not self._said:
            self._said = True
            print(f"deap_cluster: compiling kernels for this machine; {self.outlook}.", file=sys.stderr)
        if not self._depth:
            self._started = time.perf_counter()
        self._depth += 1

    def on_end(self, ended: Any) -> None:
        if _is_kernel(ended.data["dispatcher"]):
            self._depth -= 1
            if not self._depth:
                self.seconds += time.perf_counter() - self._started


def _is_kernel(dispatcher: Any) -> bool:
    ours = str(dispatcher.py_func.__module__).startswith("deap_cluster.")
    return ours and bool(dispatcher.targetoptions.get("nogil"))


compilations = _Compilations()
event.register("numba:compile", compilations)
