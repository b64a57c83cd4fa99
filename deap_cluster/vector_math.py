"""exp and log as short polynomials. numba leaves the library's versions as scalar calls; these vectorise."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .jit import fused

_LN2_HIGH = 0.693145751953125  # few enough bits that a whole multiple of it is exact
_LN2_LOW = 1.42860682030941723212e-6


def _exp_for(real: Any, integer: Any, degree: int, bound: float) -> Callable[[Any], Any]:
    mantissa_bits, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    taylor = tuple(real(1 / math.factorial(power)) for power in range(degree, -1, -1))
    # Adding this rounds to a whole number and leaves the biased exponent in the low bits.
    rounder = real(1.5 * 2**mantissa_bits + bias)

    @fused
    def exp(x: Any) -> Any:
        x = min(max(x, real(-bound)), real(bound))
        shifted = real(x * real(1 / math.log(2.0)) + rounder)
        twos = shifted - rounder
        rest = x - twos * real(_LN2_HIGH) - twos * real(_LN2_LOW)
        series = real(0.0)
        for coefficient in taylor:
            series = series * rest + coefficient
        return series * integer(shifted.view(integer) << mantissa_bits).view(real)

    return exp


exp32 = _exp_for(np.float32, np.int32, 6, 80.0)
exp64 = _exp_for(np.float64, np.int64, 12, 300.0)


@fused
def log32(x: np.float32) -> np.float32:
    """The logarithm of a positive, normal float32."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa between 1/sqrt(2) and sqrt(2)
    mantissa = np.int32(bits - (twos << 23)).view(np.float32)
    s = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    z = s * s
    series = np.float32(2) + z * (np.float32(2 / 3) + z * (np.float32(2 / 5) + z * np.float32(2 / 7)))
    return s * series + np.float32(twos) * np.float32(math.log(2.0))
