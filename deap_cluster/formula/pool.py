"""Terms with their standardised values on the training rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.training import TrainingData
from ..jit import doubles_at, kernel, reordered
from ..model.runner import Runner
from ..model.terms import Term
from .shapes import shapes_of


class Pool(NamedTuple):
    """`values` are float32 with mean 0 and deviation 1, and `moments` the two that were taken out.

    A term that does not vary has deviation 0 and values 0. `shapes` has a row for each term.
    """

    terms: list[Term]
    values: np.ndarray
    moments: np.ndarray
    shapes: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[Term], data: TrainingData) -> "Pool":
        raw = Runner(terms).values(data.cells) if terms else np.empty((0, len(data.cells)))
        return cls(list(terms), *standardise(raw, data.weights), shapes_of(terms))

    @property
    def sizes(self) -> np.ndarray:
        return self.shapes[:, 1]

    def take(self, rows: np.ndarray) -> "Pool":
        terms = [self.terms[row] for row in rows.tolist()]
        return Pool(terms, self.values[rows], self.moments[rows], self.shapes[rows])

    def on(self, rows: np.ndarray | slice) -> "Pool":
        """The same terms on some of the table's rows."""
        return self._replace(values=np.ascontiguousarray(self.values[:, rows]))

    def join(self, *others: "Pool") -> "Pool":
        terms, *arrays = zip(self, *others, strict=True)
        return Pool([term for each in terms for term in each], *map(np.concatenate, arrays))


def standardise(raw: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Pool`'s values and moments for float64 rows, which may have gaps between them."""
    values, moments = np.empty(raw.shape, np.float32), np.empty((len(raw), 2))
    _standardise(raw.ctypes.data, raw.strides[0], weights, values, moments)
    return values, moments


@reordered
def _standardise_row(address: int, weights: np.ndarray, out: np.ndarray, moments: np.ndarray) -> None:
    raw = doubles_at(address)
    total = mean = squares = 0.0
    for i in range(len(weights)):
        total += weights[i]
        mean += weights[i] * raw[i]
    mean /= total
    for i in range(len(weights)):
        squares += weights[i] * (raw[i] - mean) ** 2
    deviation = np.sqrt(squares / total)
    factor = 1 / deviation if deviation > max(1e-11 * abs(mean), 1e-60) else 0.0
    for i in range(len(weights)):
        out[i] = (raw[i] - mean) * factor
    moments[0], moments[1] = mean, deviation if factor else 0.0


@kernel
def _standardise(
    raw: int, row_bytes: int, weights: np.ndarray, values: np.ndarray, moments: np.ndarray
) -> None:
    for row in range(len(values)):
        _standardise_row(raw + row * row_bytes, weights, values[row], moments[row])
