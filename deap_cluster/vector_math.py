"""exp, log, tanh, sin and cos as short polynomials, within a few units in the last place.

numba leaves the C library's versions as one call for each row. These vectorise.
"""

import math
from typing import Any

import numpy as np

from .jit import fused

_LN2_HIGH = 0.693145751953125  # few enough bits that a whole multiple of it is exact
_LN2_LOW = 1.42860682030941723212e-6
_BEYOND_PI = 1.2246467991473532e-16  # what math.pi lacks


def _exponentials(real: Any, integer: Any, degree: int, bound: float) -> dict[str, Any]:
    mantissa_bits, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    taylor = tuple(real(1 / math.factorial(power)) for power in range(degree, 0, -1))
    # Adding this rounds to a whole number and leaves the biased exponent in the low bits.
    rounder = real(1.5 * 2**mantissa_bits + bias)
    one, two = real(1), real(2)
    to_zero, to_infinity = real(-bias * math.log(2)), real((bias + 1) * math.log(2))

    @fused
    def split(x: Any, low: Any, high: Any) -> tuple[Any, Any, Any]:
        """exp(x) is scale * (1 + rest * series), once x is held between `low` and `high`."""
        x = low if x < low else x
        x = high if x > high else x
        shifted = real(x * real(1 / math.log(2.0)) + rounder)
        twos = shifted - rounder
        rest = x - twos * real(_LN2_HIGH) - twos * real(_LN2_LOW)
        return integer(shifted.view(integer) << mantissa_bits).view(real), rest, _horner(taylor, rest)

    @fused
    def exp(x: Any) -> Any:
        scale, rest, series = split(real(x), to_zero, to_infinity)
        return (series * rest + one) * scale

    @fused
    def bounded_exp(x: Any) -> Any:
        scale, rest, series = split(x, real(-bound), real(bound))
        return (series * rest + one) * scale

    @fused
    def tanh(x: Any) -> Any:
        scale, rest, series = split(two * real(x), real(-40), real(40))
        growth = scale * (rest * series) + (scale - one)  # exp(2x) - 1, with all its digits near 0
        return growth / (growth + two)

    return {"exp": exp, "bounded_exp": bounded_exp, "tanh": tanh}


def _logarithms(real: Any, integer: Any, terms: int) -> dict[str, Any]:
    mantissa_bits, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    series = tuple(real(2 / power) for power in range(2 * terms - 1, 0, -2))
    root_half = real(math.sqrt(0.5)).view(integer)
    lift, fraction = real(1).view(integer) - root_half, integer(2**mantissa_bits - 1)
    # A whole number put in this one's low bits becomes a float, which AVX2 has no instruction for.
    whole, biased_zero = real(2**mantissa_bits).view(integer), real(2**mantissa_bits + bias)
    one = real(1)

    @fused
    def positive_log(x: Any) -> Any:
        bits = integer(real(x).view(integer) + lift)
        twos = (
            integer(np.uint64(bits) >> np.uint64(mantissa_bits) | np.uint64(whole)).view(real) - biased_zero
        )
        mantissa = integer((bits & fraction) + root_half).view(real)  # between 1/sqrt(2) and sqrt(2)
        s = (mantissa - one) / (mantissa + one)
        return s * _horner(series, s * s) + twos * real(math.log(2.0))

    @fused
    def log(x: Any) -> Any:
        x = real(x)
        finite = positive_log(x)
        value = finite if x < real(np.inf) else x
        return value if x > real(0) else real(-np.inf) if x == real(0) else real(np.nan)

    return {"log": log, "positive_log": positive_log}


def _waves(real: Any, integer: Any, terms: int, largest: float) -> dict[str, Any]:
    mantissa_bits, sign_bit = np.finfo(real).nmant, np.finfo(real).bits - 1
    taylor = tuple(real((-1) ** k / math.factorial(2 * k + 1)) for k in range(terms - 1, -1, -1))
    rounder, grid = real(1.5 * 2**mantissa_bits), 2 ** (mantissa_bits // 2 - 1)
    pi_high = real(math.floor(math.pi * grid) / grid)
    pi_middle, pi_low = real(math.pi) - pi_high, real(math.pi - float(real(math.pi)) + _BEYOND_PI)

    @fused
    def wave(x: Any, phase: Any) -> Any:
        """sin(x + phase * pi), or NaN where x is too large to reduce to half a turn this way."""
        shifted = real(real(x * real(1 / math.pi) + phase) + rounder)
        turns = (shifted - rounder) - phase
        rest = x - turns * pi_high - turns * pi_middle - turns * pi_low
        value = real(rest * _horner(taylor, rest * rest))
        signed = integer(value.view(integer) ^ shifted.view(integer) << sign_bit).view(real)
        return signed if abs(x) <= real(largest) else real(np.nan)

    return {"sin": fused(lambda x: wave(real(x), real(0))), "cos": fused(lambda x: wave(real(x), real(0.5)))}


@fused
def _horner(coefficients: tuple[Any, ...], x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


# By precision and name. `bounded_exp` never gives 0 or infinity, and `positive_log` takes neither.
POLYNOMIALS = {
    np.float32: _exponentials(np.float32, np.int32, 6, 80.0)
    | _logarithms(np.float32, np.int32, 4)
    | _waves(np.float32, np.int32, 6, 1e5),
    np.float64: _exponentials(np.float64, np.int64, 12, 300.0)
    | _logarithms(np.float64, np.int64, 10)
    | _waves(np.float64, np.int64, 11, 1e7),
}
exp32, log32 = POLYNOMIALS[np.float32]["bounded_exp"], POLYNOMIALS[np.float32]["positive_log"]
exp64 = POLYNOMIALS[np.float64]["bounded_exp"]
