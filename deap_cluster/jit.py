"""How this package compiles: numba options, raw pointers, the disk cache and the first-run notice.

Kernels take arrays and scalars and return at most a scalar. Returning an array runs Python code
inside numba's wrapper, which would turn a Ctrl-C into a SystemError.
"""

import sys
import time
import zlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, is_jitted, overload

# These flags allow vector sums and, unlike fastmath=True, leave NaN and infinity detectable.
REORDER = {"reassoc", "contract", "nsz"}
ROUTINE = types.int64(*[types.int64] * 6)  # the signature of all code that is called by address
_CACHE_LINE = 64


class _Compilations:
    """`seconds` is the time spent compiling or loading kernels, which time limits do not count."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._said = False

    def add(self, started: float) -> None:
        """Count the time since `started`, a reading of `clock`. Threads that wait together count it once."""
        self.seconds += max(self.clock() - started, 0.0)

    def clock(self) -> float:
        return time.monotonic() - self.seconds

    def announce(self, outlook: str) -> None:
        if not self._said:
            self._said = True
            print(f"deap_cluster: compiling kernels for this machine; {outlook}.", file=sys.stderr)


compilations = _Compilations()


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first call, release the GIL, and cache on disk where a folder is writable."""
    compiled = _cached(numba.njit, function, nogil=True, **options)
    versions = compiled.overloads

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        started, known = compilations.clock(), len(versions)
        if not known:
            _announce_if_new(compiled)
        result = compiled(*arguments, **keywords)
        if len(versions) > known:
            compilations.add(started)
        return result

    overload(call, strict=False)(lambda *_: lambda *arguments: compiled(*arguments))  # for other kernels
    call.py_func = function  # type: ignore[attr-defined]
    return call


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that cannot allocate. In return it counts no references, which costs two locks a slice."""
    return kernel(function, _nrt=False)


def routine(function: Callable[..., int], **options: Any) -> Any:
    """Compile or load a function of six integers now. Kernels call its `address` while it is alive."""
    return _cached(lambda each, **settings: numba.cfunc(ROUTINE, **settings)(each), function, **options)


def compiled_once(make: Callable[..., Any]) -> Callable[..., Any]:
    """Keep what `make` first returns for each set of arguments for good, since kernels hold its address."""
    made: dict[Any, Any] = {}

    @wraps(make)
    def get(*arguments: Any) -> Any:
        if arguments not in made:
            started = compilations.clock()
            made.setdefault(arguments, make(*arguments))  # another thread may have been quicker
            compilations.add(started)
        return made[arguments]

    return get


def _cached(compiler: Callable[..., Any], function: Callable[..., Any], **options: Any) -> Any:
    # numba watches only the function's own file, and names the cache after this.
    function.__qualname__ += f"_{_checksum_of_callees(function):08x}"
    try:
        return compiler(function, error_model="numpy", cache=True, **options)
    except RuntimeError:
        return compiler(function, error_model="numpy", **options)


def _announce_if_new(compiled: Any) -> None:
    folder, checksum = compiled.stats.cache_path, compiled.py_func.__qualname__[-8:]
    if folder is None:
        compilations.announce("no cache folder is writable, so set NUMBA_CACHE_DIR to keep them")
    elif not any(Path(folder).glob(f"*{compiled.py_func.__name__}_{checksum}*")):
        compilations.announce("later runs reuse them")


def _checksum_of_callees(function: Callable[..., Any]) -> int:
    """Of this file, and of every one whose compiled functions `function` can reach."""
    names = {__name__, function.__module__}
    pending = [function.__globals__]
    while pending:
        for callee in (each.py_func for each in list(pending.pop().values()) if _is_compiled(each)):
            if callee.__module__ not in names:
                names.add(callee.__module__)
                pending.append(callee.__globals__)
    paths = (Path(str(getattr(sys.modules[name], "__file__", ""))) for name in sorted(names))
    return zlib.crc32(b"".join(path.read_bytes() for path in paths if path.is_file()))


def _is_compiled(value: Any) -> bool:
    return is_jitted(value) or (isinstance(value, FunctionType) and hasattr(value, "py_func"))


def variant(function: Any, label: str, real: Any = float, /, **names: Any) -> Any:
    """A copy of a function in which `names` replace globals, and float constants have the type `real`.

    numba can cache such copies, one for each `label`, where it could not cache closures.
    """
    code = function.__code__
    constants = tuple(real(each) if isinstance(each, float) else each for each in code.co_consts)
    copy = FunctionType(code.replace(co_consts=constants), function.__globals__ | names, function.__name__)
    copy.__qualname__ = f"{function.__qualname__}_{label}"
    return copy


def _callee(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **options)


# Functions that only kernels call. Without reference counting they cannot allocate, and calls cost less.
exact = _callee(fastmath=False, _nrt=False)
reordered = _callee(fastmath=REORDER, _nrt=False)
fused = _callee(fastmath={"contract"}, _nrt=False, forceinline=True)
embedded = _callee(fastmath=False, _nrt=False, forceinline=True)  # exact, and part of its caller's loop
inlined = _callee(inline="always")


def allocating(function: Callable[..., Any], error_model: str) -> Any:
    """Compile a callee that may make arrays or catch errors, although its caller cannot."""
    options: Any = {"error_model": error_model, "forceinline": True, "_nrt": True}
    return numba.njit(function, **options)


def _pointer_to(element: Any) -> Any:
    pointer = types.CPointer(element)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return intrinsic(lambda _context, address: (pointer(types.int64), generate))


# Typed pointers to an integer address. Unlike slices, they cost nothing to make and to index.
doubles_at = _pointer_to(types.float64)
floats_at = _pointer_to(types.float32)
integers_at = _pointer_to(types.int64)
POINTERS = {np.float32: floats_at, np.float64: doubles_at}


def _generate_call(_context: Any, address: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        signature = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 6)
        return builder.call(builder.inttoptr(arguments[0], signature.as_pointer()), arguments[1:])

    return types.int64(*[types.int64] * 7), generate


call_routine: Any = intrinsic(_generate_call)  # (address, six integers)


def _generate_prefetch(_context: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])

    return types.void(types.int64), generate


_prefetch_line: Any = intrinsic(_generate_prefetch)


@exact
def prefetch(address: int, size: int) -> None:
    """Start to bring `size` bytes into the cache."""
    for offset in range(0, size, _CACHE_LINE):
        _prefetch_line(address + offset)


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
