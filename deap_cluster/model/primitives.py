"""The operations that terms are made of.

Each is one plain function of floats with a single `return`. The interpreter compiles that function
and the exports translate it, so the two cannot disagree. Every result is then limited to ±LIMIT,
and a NaN or an exception from a user's function becomes 0.
"""

import inspect
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import cloudpickle
import numpy as np

from .limits import LIMIT as LIMIT
from .limits import protect

MAX_ARITY = 3


def add(a: float, b: float) -> float:
    return a + b


def sub(a: float, b: float) -> float:
    return a - b


def mul(a: float, b: float) -> float:
    return a * b


def div(a: float, b: float) -> float:
    return a / b if abs(b) > 1e-9 else 1.0


def minimum(a: float, b: float) -> float:
    return min(a, b)


def maximum(a: float, b: float) -> float:
    return max(a, b)


def absolute(a: float) -> float:
    return abs(a)


def exp(a: float) -> float:
    return math.exp(min(a, 50.0))


def log(a: float) -> float:
    return math.log(max(abs(a), 1e-9))


def sqrt(a: float) -> float:
    return math.sqrt(abs(a))


def tanh(a: float) -> float:
    return math.tanh(a)


def if_positive(a: float, b: float, c: float) -> float:
    return b if a > 0.0 else c


def greater(a: float, b: float) -> float:
    return 1.0 if a > b else 0.0


def softsign(a: float) -> float:
    return a / (1.0 + abs(a))


def power(a: float, b: float) -> float:
    return math.exp(min(b * math.log(max(a, 1e-9)), 230.0))


def sin(a: float) -> float:
    return math.sin(a)


def cos(a: float) -> float:
    return math.cos(a)


def square(a: float) -> float:
    return a * a


def at_most(a: float, b: float) -> float:
    return 1.0 if a <= b else 0.0


def both(a: float, b: float) -> float:
    return 1.0 if a > 0.0 and b > 0.0 else 0.0


def opposite(a: float) -> float:
    return 0.0 if a > 0.0 else 1.0


@dataclass(frozen=True)
class Primitive:
    """A named function of one to three floats. `symbol` is set for those that print between operands."""

    name: str
    function: Callable[..., float]
    arity: int
    symbol: str | None = None

    @property
    def is_builtin(self) -> bool:
        return BUILTINS.get(self.name) is self

    def __call__(self, *operands: float) -> float:
        """Apply to plain floats, with the interpreter's protection."""
        operands = tuple(map(float, operands))
        if self.is_builtin:
            return protect(self.function(*operands))
        from .loops import value_of  # only users' primitives need numba

        return value_of(self, operands)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_builtin:
            return as_primitive, (self.name,)
        # By value, so that a function from a notebook reaches a spawned process.
        return _unpickle, (self.name, cloudpickle.dumps(self.function), self.arity)


BUILTINS = {
    primitive.name: primitive
    for primitive in (
        Primitive("add", add, 2, "+"),
        Primitive("sub", sub, 2, "-"),
        Primitive("mul", mul, 2, "*"),
        Primitive("div", div, 2, "/"),
        Primitive("min", minimum, 2),
        Primitive("max", maximum, 2),
        Primitive("abs", absolute, 1),
        Primitive("exp", exp, 1),
        Primitive("log", log, 1),
        Primitive("sqrt", sqrt, 1),
        Primitive("tanh", tanh, 1),
        Primitive("if", if_positive, 3),
        Primitive("gt", greater, 2, ">"),
        Primitive("softsign", softsign, 1),
        Primitive("pow", power, 2, "^"),
        Primitive("sin", sin, 1),
        Primitive("cos", cos, 1),
        Primitive("square", square, 1),
        Primitive("le", at_most, 2, "<="),
        Primitive("and", both, 2, "and"),
        Primitive("not", opposite, 1),
    )
}
# Library functions that compute just what a built-in does.
_SAME_AS_BUILTIN: dict[Any, str] = {
    function: name
    for name, functions in {
        "add": (operator.add, np.add),
        "sub": (operator.sub, np.subtract),
        "mul": (operator.mul, np.multiply),
        "min": (min, np.minimum),
        "max": (max, np.maximum),
        "abs": (abs, operator.abs, math.fabs, np.abs, np.fabs),
        "tanh": (math.tanh, np.tanh),
        "sin": (math.sin, np.sin),
        "cos": (math.cos, np.cos),
        "square": (np.square,),
        "gt": (operator.gt, np.greater),
        "le": (operator.le, np.less_equal),
    }.items()
    for function in functions
}
_UNSTATED_ARITIES: dict[Any, int] = {math.log: 1, math.hypot: 2, pow: 2, round: 1}
OWN_PREFIX = "own_"  # tells a user's function from the built-in of the same name
ARITHMETIC = ("add", "sub", "mul", "div")

PrimitiveLike = str | Primitive | Callable[..., float]


def as_primitive(primitive: PrimitiveLike) -> Primitive:
    """Look up a built-in by name, or wrap a function of the user's, or of operator, math or NumPy.

    A function keeps its name, with "own_" in front if a built-in has that name.
    """
    if isinstance(primitive, Primitive):
        return primitive
    if isinstance(primitive, str) and primitive in BUILTINS:
        return BUILTINS[primitive]
    if not callable(primitive):
        raise ValueError(f"unknown primitive {primitive!r}; give a function or one of {', '.join(BUILTINS)}")
    function = getattr(primitive, "py_func", primitive)
    name = getattr(function, "__name__", repr(function))
    if inspect.isbuiltin(function) or isinstance(function, np.ufunc):
        if function in _SAME_AS_BUILTIN:
            return BUILTINS[_SAME_AS_BUILTIN[function]]
        function = _calling(function)
    if not inspect.isfunction(function):
        raise ValueError(f"primitive {name!r} must be a plain Python function; wrap it in a def")
    arity = _checked_arity(name, function.__code__.co_argcount - len(function.__defaults__ or ()))
    name = "custom" if name == "<lambda>" else OWN_PREFIX + name if name in BUILTINS else name
    return Primitive(name, function, arity)


def _checked_arity(name: str, arity: int) -> int:
    if not 1 <= arity <= MAX_ARITY:
        raise ValueError(f"primitive {name!r} must take 1 to {MAX_ARITY} numbers, but takes {arity}")
    return arity


@cache  # so that a library function is the same primitive each time
def _calling(function: Any) -> Callable[..., float]:
    """A plain function that calls a library's. Its source can be compiled and exported like a user's."""

    def of_one(a: float) -> float:
        return function(a)

    def of_two(a: float, b: float) -> float:
        return function(a, b)

    def of_three(a: float, b: float, c: float) -> float:
        return function(a, b, c)

    arity = getattr(function, "nin", None) or _UNSTATED_ARITIES.get(function)
    if arity is None:
        arity = sum(each.default is each.empty for each in inspect.signature(function).parameters.values())
    return (of_one, of_two, of_three)[_checked_arity(function.__name__, arity) - 1]


def as_primitives(primitives: Iterable[PrimitiveLike]) -> tuple[Primitive, ...]:
    """Resolve a primitive set. Listing a primitive twice doubles its chance of being drawn."""
    if isinstance(primitives, str) or not isinstance(primitives, Iterable):
        raise ValueError(f"primitives must be a list of names or functions, got {primitives!r}")
    resolved = tuple(map(as_primitive, primitives))
    if isinstance(
        primitives, set | frozenset
    ):  # its order changes between processes, and a seeded run with it
        resolved = tuple(sorted(resolved, key=lambda primitive: primitive.name))
    if not resolved:
        raise ValueError("primitives must hold at least one primitive")
    names = [primitive.name for primitive in set(resolved)]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"two different primitives are named {repeated[0]!r}; define each with its own def")
    return resolved


@lru_cache(maxsize=256)
def _unpickle(name: str, function: bytes, arity: int) -> Primitive:
    # Cached, so that a worker compiles a primitive once and not once for each batch.
    return Primitive(name, cloudpickle.loads(function), arity)
