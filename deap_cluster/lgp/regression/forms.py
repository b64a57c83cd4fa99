"""The forms that a formula can take. Each makes some function of the target a weighted sum of parts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..interpreter import Interpreter
from ..rewiring import Rewiring

SIMPLE_NUMBERS = np.array([1, 1, 1, 1, 2, 2, 0.5, 0.5, 3, -1, math.pi, 2 * math.pi])
STANDARD_SCORES = np.array([NormalDist().inv_cdf(k / 32) for k in range(1, 32)])

# Description lengths in nats. An input costs the logarithm of their number.
OPERATION_COST, _CONSTANT_COST, WEIGHT_COST = 2.0, 2.0, 2.0
LAW_ROWS = 128  # without noise, a few rows tell as much as many
_SMALLEST = 1e-300


class Shape(NamedTuple):
    """The weighted sum stands for `transform(y)`. The primitive `undo` turns it back, and `needs` others."""

    name: str
    transform: Callable[[np.ndarray], np.ndarray] = np.asarray
    undo: str | None = None
    needs: tuple[str, ...] = ()
    standardised: bool = False


def logarithms(values: np.ndarray) -> np.ndarray:
    """Of the values' sizes, and finite at 0."""
    sizes = np.abs(values)
    sizes += _SMALLEST
    return np.log(sizes, out=sizes)


PRODUCT = Shape("product", logarithms, needs=("mul", "div"))
SUM = Shape("sum")
STANDARDISED_SUM = Shape("standardised sum", standardised=True)
ROOT = Shape("root of a sum", np.square, "sqrt", ("add", "mul", "sqrt"))
RECIPROCAL = Shape("reciprocal of a sum", np.reciprocal, "div", ("add", "mul", "div"))
LOGARITHM = Shape("logarithm of a sum", np.exp, "log", ("add", "mul", "log"))


class Parts(NamedTuple):
    """Programs, whether the logarithm of each is what is summed, and their description lengths."""

    programs: np.ndarray
    logged: np.ndarray
    costs: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Parts":
        return Parts(*(each[which] for each in self))

    def joined(self, other: "Parts") -> "Parts":
        return Parts(*map(np.concatenate, zip(self, other, strict=True)))


@dataclass(frozen=True, eq=False)
class Form:
    """A shape on some rows: a least-squares problem whose columns are parts.

    target: the transformed target divided by `unit`, and times `factors`.
    factors: the square root of each row's weight in the sum of squares.
    evidence: the number of observations that the rows stand for.
    """

    shape: Shape
    interpreter: Interpreter
    rewiring: Rewiring
    target: np.ndarray
    unit: float
    factors: np.ndarray
    evidence: float

    @classmethod
    def of(cls, shape: Shape, interpreter: Interpreter, rewiring: Rewiring, relative: bool) -> "Form":
        """`relative` weighs large targets less, so that a few rows do not hide the shape of the others."""
        table = interpreter.table
        y, weights = table.lines[-2:, : table.n_rows]
        target = shape.transform(y)
        unit = float(np.abs(target).max()) or 1.0
        target, factors = target / unit, np.sqrt(weights / weights.mean())
        if relative and shape != PRODUCT:
            factors = factors / np.hypot(target, np.abs(target).mean() or 1.0)
        return cls(shape, interpreter, rewiring, target * factors, unit, factors, float(weights.sum()))

    def costs(self, programs: np.ndarray) -> np.ndarray:
        prices = [OPERATION_COST, math.log(len(self.interpreter.space.inputs)), _CONSTANT_COST]
        return self.rewiring.counts(programs) @ prices + WEIGHT_COST

    def parts(self, programs: np.ndarray, logged: np.ndarray) -> Parts:
        """In a product, a part that is not logged stands in an exponential, which is one more operation."""
        return Parts(programs, logged, self.costs(programs) + self.surcharge(logged))

    def surcharge(self, logged: np.ndarray) -> np.ndarray:
        return OPERATION_COST * ~logged * (self.shape == PRODUCT)

    @property
    def readings(self) -> tuple[bool, ...]:
        """The values of `logged` that a part can have."""
        if self.shape != PRODUCT:
            return (False,)
        names = {primitive.name for primitive in self.interpreter.space.primitives}
        return (True, False) if "exp" in names else (True,)

    def columns(self, programs: np.ndarray, logged: np.ndarray) -> np.ndarray:
        """The parts' values times `factors`, shaped (parts, rows)."""
        outputs = self.interpreter.outputs(programs)
        if logged.any():
            outputs[logged] = logarithms(outputs[logged])
        return outputs * self.factors
