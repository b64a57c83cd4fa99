"""The least-squares sum of some parts, and what adding, swapping or dropping a part would do to it."""

from functools import cached_property

import numpy as np
from scipy.linalg import qr
from scipy.linalg.lapack import dtrtri

from .forms import Form, Parts, logarithms

EXACT = 1e-22  # a share of the target's variance that only rounding leaves unexplained
LEAST_GAIN = 0.1  # nats
_ROUNDING = 1e-29  # the same, as a share of the target's squares
_INDEPENDENT = 1e-13  # the least share of a part's squares that the other parts must leave unexplained
_RESOLVED = 1e-9  # a predicted error below this share of the present one may really be 0
_SUPPORT = 0.5  # of a part's cost
_MOST_REFUSALS = 4
_VALUES_AT_ONCE = 2**16
_SECONDS_PER_VALUE = 3e-9


class Combination:
    """A constant plus weighted `parts`, of which the first `n_fixed` always stay.

    `length` is a description length in nats: half the evidence times the logarithm of the unexplained share
    of the variance, plus the parts' costs. Less is better. It is infinite unless the parts are independent.
    """

    def __init__(self, form: Form, parts: Parts, n_fixed: int = 0, columns: np.ndarray | None = None) -> None:
        self.form, self.parts, self.n_fixed = form, parts, n_fixed
        self.columns = form.columns(parts.programs, parts.logged) if columns is None else columns
        design = np.vstack([form.factors, self.columns])
        self._norms = np.sqrt(np.einsum("ij,ij->i", design, design)) + 1e-300
        design /= self._norms[:, None]
        basis, self._triangle = qr(design.T, overwrite_a=True, mode="economic", check_finite=False)
        self.basis = basis.T
        self._along = self.basis @ form.target
        self.residuals = form.target - self._along @ self.basis
        self.error = float(self.residuals @ self.residuals)
        variance = self.error + self._along[1:] @ self._along[1:]
        self.floor = EXACT * variance + _ROUNDING * (variance + self._along[0] ** 2) + 1e-300
        self._variance = variance + self.floor
        self.cost = float(parts.costs[n_fixed:].sum())
        self.independent = np.abs(self._triangle.diagonal()[1:]) ** 2 > _INDEPENDENT
        is_sound = len(self.independent) == len(parts.costs) and self.independent.all()
        self.length = float(self._length(self.error, self.cost)) if is_sound else np.inf

    def __len__(self) -> int:
        return len(self.parts.costs) - self.n_fixed

    @property
    def is_exact(self) -> bool:
        return self.error <= self.floor

    def _length(self, error: np.ndarray | float, cost: np.ndarray | float) -> np.ndarray:
        return self.form.evidence / 2 * np.log(np.maximum(error, self.floor) / self._variance) + cost

    @cached_property
    def _inverse(self) -> np.ndarray:
        return dtrtri(self._triangle)[0]

    @cached_property
    def _own_directions(self) -> np.ndarray:
        """For each part that may go, the unit vector in `basis` that no other part can supply."""
        rows = self._inverse[1 + self.n_fixed :]
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def weights(self) -> np.ndarray:
        """The constant and then each part's weight, in the units of the transformed target."""
        return self._inverse @ self._along / self._norms * self.form.unit

    def keeping(self, kept: np.ndarray) -> "Combination":
        """The parts that the mask `kept` marks."""
        n_fixed = int(kept[: self.n_fixed].sum())
        return Combination(self.form, self.parts.take(kept), n_fixed, self.columns[kept])

    def pruned(self) -> "Combination":
        """Without the parts that do not pay for their cost."""
        current = self
        while current.length == np.inf:
            first = int(np.argmin(np.r_[current.independent, False]))
            current = current.keeping(np.arange(len(current.columns)) != first)
        while len(current):
            errors = current.error + (current._own_directions @ current._along) ** 2
            lengths = current._length(errors, current.cost - current.parts.costs[current.n_fixed :])
            if lengths.min() >= current.length:
                break
            current = current.keeping(np.arange(len(current.columns)) != current.n_fixed + lengths.argmin())
        return current

    def _last_part_has_support(self) -> bool:
        """Whether the last part still pays if each row's residual stands for its noise, as in White's test.

        A part that fits a few outliers lowers the squared error much, but fails here.
        """
        if not self.form.shape.standardised or self.is_exact:
            return True
        direction, along = self.basis[-1], self._along[-1]
        noise = np.square(direction * (self.residuals + along * direction)).sum()
        repeats = self.form.evidence / len(direction)
        return bool(along**2 * repeats / 2 >= _SUPPORT * self.parts.costs[-1] * noise)

    def _products(self, columns: np.ndarray) -> np.ndarray:
        """Each column's products with the basis, the residuals and itself, shaped (products, columns)."""
        return np.vstack([self._probes @ columns.T, np.einsum("ij,ij->i", columns, columns)])

    @cached_property
    def _probes(self) -> np.ndarray:
        return np.vstack([self.basis, self.residuals])

    def gains(self, columns: np.ndarray) -> np.ndarray:
        """The share of the squared error that each of these columns would remove if it were added."""
        *inside, fit, squares = self._products(columns)
        outside = squares - np.square(inside).sum(axis=0)
        return fit**2 / np.where(outside > _INDEPENDENT * squares, outside, np.inf) / self.error

    def _moves(self, products: np.ndarray, costs: np.ndarray, may_add: bool) -> np.ndarray:
        """The length after each candidate replaces each part or, in the last row, is added."""
        inside, fit, squares = products[:-2], products[-2], products[-1]
        outside = squares - np.einsum("ij,ij->j", inside, inside)
        directions = np.vstack([self._own_directions, np.zeros(len(inside))])
        lost, shared = (directions @ self._along)[:, None], directions @ inside
        before, new = self.error + lost**2, outside + shared**2
        new[new <= _INDEPENDENT * squares] = np.inf
        errors = before - (fit + shared * lost) ** 2 / new
        errors *= errors > _RESOLVED * before
        freed = np.r_[self.parts.costs[self.n_fixed :], 0.0 if may_add else -np.inf]
        return self._length(errors, (self.cost - freed)[:, None] + costs)

    def lengths_with(self, programs: np.ndarray, max_parts: int) -> np.ndarray:
        """About the best length that each program can give as a part, shaped (readings, programs)."""
        form, n_rows = self.form, len(self.residuals)
        readings, at_once = form.readings, max(_VALUES_AT_ONCE // n_rows, 16)
        products = np.empty((len(readings), len(self._probes) + 1, len(programs)))
        is_weighted = (form.factors != 1).any()

        def task(start: int, stop: int) -> None:
            # Fixed blocks, since the last bits of a matrix product depend on its shape.
            for first in range(start * at_once, stop * at_once, at_once):
                outputs = form.interpreter.outputs(programs[first : first + at_once])
                for k, logged in enumerate(readings):
                    values = logarithms(outputs) if logged else outputs
                    if is_weighted:
                        values *= form.factors
                    products[k, :, first : first + at_once] = self._products(values)

        form.interpreter.budget.in_chunks(
            task, -(-len(programs) // at_once), at_once * n_rows * _SECONDS_PER_VALUE
        )
        costs = form.costs(programs) + form.surcharge(np.array(readings))[:, None]
        lengths = self._moves(np.hstack(list(products)), costs.ravel(), len(self) < max_parts)
        return lengths.min(axis=0).reshape(costs.shape)

    def adopting(self, programs: np.ndarray, max_parts: int, max_moves: int) -> "Combination":
        """After the best moves with these programs, one by one, for as long as they shorten the length."""
        readings = np.array(self.form.readings)
        offers = self.form.parts(np.tile(programs, (len(readings), 1, 1)), readings.repeat(len(programs)))
        columns = self.form.columns(offers.programs, offers.logged)
        current, costs = self, offers.costs.copy()
        moves = 0
        for _ in range(max_moves + _MOST_REFUSALS):
            lengths = current._moves(current._products(columns), costs, len(current) < max_parts)
            place, offer = np.unravel_index(lengths.argmin(), lengths.shape)
            if moves == max_moves or lengths[place, offer] > current.length - LEAST_GAIN:
                break
            costs[offer] = np.inf
            kept = np.arange(len(current.columns)) != current.n_fixed + place
            parts = current.parts.take(kept).joined(offers.take(slice(offer, offer + 1)))
            trial = Combination(
                self.form, parts, self.n_fixed, np.vstack([current.columns[kept], columns[offer]])
            )
            if trial.length < current.length - LEAST_GAIN and trial._last_part_has_support():
                current, moves = trial.pruned(), moves + 1
        return current
