"""IEEE arithmetic written with finite numbers, for the operations inside a user's primitive.

A user's function may overflow, divide by zero or take the root of a negative number. Compiled, it goes
on with an infinity or a NaN, whereas Python, SQL and spreadsheets each fail in their own way. So the
translator replaces each such operation by its namesake here, where INF and NAN are just large numbers.
These functions are translated and never run. The translator itself passes NAN operands through.
"""

import math

INF = 8e307  # two of these still have a finite sum, and a spreadsheet accepts the literal
NAN = 8.5e307
_LOG_INF = 708.97


def _bounded(a: float) -> float:
    return min(max(a, -INF), INF)


def add(a: float, b: float) -> float:
    if abs(a) >= INF:
        return NAN if b == -a else a
    return b if abs(b) >= INF else _bounded(a + b)


def subtract(a: float, b: float) -> float:
    if abs(a) >= INF:
        return NAN if b == a else a
    return -b if abs(b) >= INF else _bounded(a - b)


def multiply(a: float, b: float) -> float:
    infinite = abs(a) >= INF or abs(b) >= INF
    if infinite and (a == 0.0 or b == 0.0):
        return NAN
    if infinite or (abs(a) * 1e-154) * (abs(b) * 1e-154) >= 0.8:
        return INF if (a > 0.0) == (b > 0.0) else -INF
    return _bounded(a * b)


def divide(a: float, b: float) -> float:
    if abs(b) >= INF:
        return NAN if abs(a) >= INF else 0.0
    if a == 0.0:
        return NAN if b == 0.0 else 0.0
    if abs(a) >= min(abs(b), 1.0) * INF:
        return INF if (a > 0.0) == (b >= 0.0) else -INF
    return _bounded(a / b)


def power(a: float, b: float) -> float:
    if b == 0.0:
        return 1.0
    growth = min(max(b, -1e300), 1e300) * math.log(max(abs(a), 1e-307))
    if a == 0.0 or abs(a) >= INF or abs(growth) > _LOG_INF:
        size = INF if growth > 0.0 else 0.0
    else:
        size = min(max(math.pow(abs(a), b), 0.0), INF)
    if a >= 0.0:
        return size
    if math.floor(b) != b:
        return NAN if a > -INF else size
    return size if math.floor(b / 2.0) == b / 2.0 else -size


def exp(a: float) -> float:
    return INF if a > _LOG_INF else math.exp(min(a, _LOG_INF))


def log(a: float) -> float:
    if a <= 0.0:
        return NAN if a < 0.0 else -INF
    return INF if a >= INF else math.log(max(a, 3e-308))


def sqrt(a: float) -> float:
    if a < 0.0:
        return NAN
    return INF if a >= INF else math.sqrt(abs(a))


def sin(a: float) -> float:
    return NAN if abs(a) >= INF else math.sin(a)


def cos(a: float) -> float:
    return NAN if abs(a) >= INF else math.cos(a)
