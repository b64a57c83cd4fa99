"""Random numbers: one seed for each operator call, and a small generator inside the kernels."""

import math
import random
import secrets
from typing import Any

import numpy as np

from .jit import exact
from .settings import check_count

_GOLDEN = 0x9E3779B97F4A7C15
_SEED_BITS = 63


class Randomness:
    """A source of seeds. Without a `random_state` they come from `random`, as in the rest of DEAP."""

    def __init__(self, random_state: Any = None) -> None:
        self.reseed(random_state)

    def reseed(self, random_state: Any) -> None:
        self.origin = None if random_state is None else as_seed(random_state)
        self.drawn = 0

    def seed(self) -> int:
        if self.origin is None:
            return random.getrandbits(_SEED_BITS)
        self.drawn += 1
        # An odd step unrelated to the kernels' own, so that no call replays part of another's stream.
        return (self.origin + self.drawn * 0x5851F42D4C957F2D) % 2**_SEED_BITS

    def stream(self) -> np.ndarray:
        """A new state for `uniform`, for a kernel that cannot allocate one."""
        return np.array([self.seed()], np.uint64)

    def generator(self) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(self.seed()))

    def state(self) -> Any:
        return [self.origin, self.drawn]

    def restore(self, state: Any) -> None:
        self.origin, self.drawn = state


def as_seed(random_state: Any) -> int:
    """A well-mixed seed from an integer, a NumPy generator, or the system's entropy for None."""
    if random_state is None:
        return secrets.randbits(_SEED_BITS)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8)) >> 1
    return random.Random(check_count("random_state", random_state, 0)).getrandbits(_SEED_BITS)


@exact
def mix(value: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: every input bit affects every output bit."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@exact
def uniform(stream: np.ndarray) -> float:
    """A number in [0, 1). `stream` is one uint64, which starts as the seed."""
    stream[0] += np.uint64(_GOLDEN)
    return float(np.int64(mix(stream[0]) >> np.uint64(11))) * 2.0**-53


@exact
def below(stream: np.ndarray, count: int) -> int:
    return int(uniform(stream) * count)


@exact
def normal(stream: np.ndarray) -> float:
    return math.sqrt(-2.0 * math.log(1.0 - uniform(stream))) * math.cos(2.0 * math.pi * uniform(stream))
