"""The functions of Python, `math`, `operator` and NumPy that a primitive may call and still be exported."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_SAME_NAME = ("exp", "log", "sqrt", "tanh", "sin", "cos", "floor")
_NUMPY_ONLY = ("add", "subtract", "multiply", "divide", "negative", "minimum", "maximum")

# Each of these is one operation of the graph.
FUNCTIONS: dict[Any, str] = {
    **{getattr(module, name): name for module in (math, np) for name in _SAME_NAME},
    **{getattr(np, name): name for name in _NUMPY_ONLY},
    **dict.fromkeys((abs, operator.abs, math.fabs, np.abs, np.fabs), "abs"),
    **dict.fromkeys((pow, operator.pow, math.pow, np.power), "power"),
    **dict.fromkeys((math.atan, np.arctan), "arctan"),
}
# These are translated like a user's own functions.
COMPOSED: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys((float, np.float64, operator.pos, np.positive), lambda a: a),
    **dict.fromkeys((math.ceil, np.ceil), lambda a: -math.floor(-a)),
    **dict.fromkeys((math.expm1, np.expm1), lambda a: a if abs(a) < 1e-12 else math.exp(a) - 1),
    **dict.fromkeys((math.log1p, np.log1p), lambda a: a if abs(a) < 1e-12 else math.log(1 + a)),
    **dict.fromkeys((math.log2, np.log2), lambda a: math.log(a) / math.log(2)),
    **dict.fromkeys((math.log10, np.log10), lambda a: math.log(a) / math.log(10)),
    **dict.fromkeys((math.tan, np.tan), lambda a: math.sin(a) / math.cos(a)),
    **dict.fromkeys((math.hypot, np.hypot), lambda a, b: math.sqrt(a * a + b * b)),
    **dict.fromkeys((operator.gt, np.greater), lambda a, b: a > b),
    **dict.fromkeys((operator.ge, np.greater_equal), lambda a, b: a >= b),
    **dict.fromkeys((operator.lt, np.less), lambda a, b: a < b),
    **dict.fromkeys((operator.le, np.less_equal), lambda a, b: a <= b),
    **dict.fromkeys((operator.eq, np.equal), lambda a, b: a == b),
    **dict.fromkeys((operator.ne, np.not_equal), lambda a, b: a != b),
    operator.add: lambda a, b: a + b,
    operator.sub: lambda a, b: a - b,
    operator.mul: lambda a, b: a * b,
    operator.truediv: lambda a, b: a / b,
    operator.neg: lambda a: -a,
    operator.not_: lambda a: not a,
    np.reciprocal: lambda a: np.divide(1, a),
    np.square: lambda a: a * a,
    np.sign: lambda a: 1 if a > 0 else -1 if a < 0 else a,
}
