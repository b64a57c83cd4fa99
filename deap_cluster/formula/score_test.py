"""The fitness of an evolved term: the loss that it would remove beside the formula and the plain columns."""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..data.training import TrainingData
from ..model.terms import Term
from .complexity import Prices
from .factors import LOG, Factor, Product
from .fit import Fit
from .proposers import paired, scanned
from .variables import NUMBER, Variable, term_values

_MOST_INPUTS = 10
_SAMPLE_ROWS = 400


class ScoreTest:
    """Judges terms against the residuals of one score, on a sample of the rows.

    inputs: the number columns to build on, which are those that the formula reads most.
    judged: how many candidates it has seen.
    """

    def __init__(self, fit: Fit, generator: np.random.Generator) -> None:
        self.fit, self.judged = fit, 0
        self.residuals = self._on_all_rows = fit.least_sure_residuals()
        variables, reads = fit.problem.basis.variables, fit.reads
        numbers = [v for v, each in enumerate(variables) if each.kind == NUMBER and len(each.knots) > 1]
        numbers.sort(key=(generator.random(len(reads)) - reads).__getitem__)
        self.inputs: list[Variable] = [variables[v] for v in numbers[:_MOST_INPUTS]]
        plain: list[Product] = [(Factor(v),) for v in numbers[:_MOST_INPUTS]]
        plain += [
            (Factor(v, LOG, shift),) for ((v, *_),) in plain if (shift := variables[v].log_shift) is not None
        ]
        self._known = list(dict.fromkeys([*self.residuals.products, *plain]))
        self.residuals = self.residuals.thinned(len(self.residuals.rows) // _SAMPLE_ROWS or 1)

    @cached_property
    def on_all_rows(self) -> "ScoreTest":
        """The same test without the sampling."""
        other = copy.copy(self)
        other.residuals = self._on_all_rows
        for name in ("_projection", "one_output_data"):
            vars(other).pop(name, None)
        return other

    @cached_property
    def one_output_data(self) -> TrainingData:
        """The test's rows as a regression on the residuals, for a toolbox of your own."""
        data, residuals = self.fit.problem.data.take(self.residuals.rows), self.residuals
        return replace(
            data, targets=residuals.values / residuals.curvatures, classes=None, class_factors=None
        )

    def gains_of_outputs(self, outputs: np.ndarray, length: float = 0.0) -> np.ndarray:
        """The nats that raw outputs shaped (terms, rows) gain, less `length`. The shape is (terms, 1).

        A term whose spread comes from a few far values gains nothing.
        """
        outputs = np.reshape(outputs, (-1, len(self.residuals.rows)))
        self.judged += len(outputs)
        with np.errstate(all="ignore"):
            centred = outputs - outputs[:, :1]
            centred = (centred / np.abs(centred).max(axis=1, keepdims=True)).astype(np.float32)
            centred -= centred.mean(axis=1, keepdims=True)
            squares = centred * centred
            rows_at_work = np.square(squares.sum(axis=1)) / np.vecdot(squares, squares)
            gains = self._gains(centred * np.sqrt(self.residuals.curvatures, dtype=np.float32))
        enough = min(self.fit.problem.support, outputs.shape[1] / 40)
        return np.where(rows_at_work >= enough, gains, 0.0)[:, None] - length

    def gains_of(self, terms: list[Term]) -> np.ndarray:
        """The nats that each term gains."""
        return self.gains_of_outputs(term_values(terms, self.one_output_data.cells))[:, 0]

    def gain_of_best_step(self, term: Term) -> float:
        """The nats that a step in the term gains, at the best of some of its quantiles."""
        values = term_values([term], self.one_output_data.cells)
        knots = np.quantile(values, np.linspace(0.05, 0.95, 19))
        return self.gains_of_outputs(1.0 * (values > knots[:, None])).max()

    @cached_property
    def best_plain_gain(self) -> float:
        """The most that a term which the scans propose would gain."""
        residuals, generator = self.residuals, np.random.default_rng(0)
        offers = [
            each for propose in (scanned, paired) for each in propose(residuals, Prices(1.0), generator)
        ]
        offers = self.fit.problem.constraints.allowed(offers, self.fit.basis)
        return self._gains(residuals.design(self.fit.basis.records(offers))[0].matrix).max(initial=0.0)

    def _gains(self, weighted: np.ndarray) -> np.ndarray:
        """For terms that are multiplied by the root of each row's curvature."""
        overlaps, squares = weighted @ self._projection.T, np.vecdot(weighted, weighted)
        unexplained = np.maximum(squares - np.square(overlaps[:, 1:]).sum(axis=1), 0) + 1e-3 * squares
        gains = 0.5 * overlaps[:, 0] ** 2 / (unexplained + 1e-30)
        if self.fit.problem.data.classes is not None:
            return gains
        # A number's noise is whatever the term leaves, so an exact term gains far more than a close one.
        left = 1 - gains / (0.5 * self._projection[0] @ self._projection[0] + 1e-30)
        return -0.5 * self.residuals.weights.sum() * np.log(np.maximum(left, 1e-3))

    @cached_property
    def _projection(self) -> np.ndarray:
        """What the known terms leave of the residuals, and then an orthonormal basis of those terms."""
        design, pulls = self.residuals.design(self.fit.basis.records(self._known))
        known = np.vstack([np.sqrt(self.residuals.curvatures), design.matrix])
        gram = known @ known.T
        gram.flat[:: len(gram) + 1] += 1e-5 * gram.diagonal() + 1e-9
        basis = np.linalg.inv(np.linalg.cholesky(gram)) @ known
        return np.vstack([pulls - basis @ pulls @ basis, basis]).astype(np.float32)
