"""`toolbox.evaluate`: how much each program of a team narrows the membership of the input it predicts."""

from collections.abc import Sequence

import numpy as np

from ..data.statistics import moments_of
from ..data.training import TrainingData
from ..evolution.budget import Budget
from ..evolution.objective import Objective
from ..lgp.fitness import ProgramEvaluation
from ..lgp.interpreter import Interpreter
from ..lgp.liveness import OPERAND, THE_CONSTANT, VALUE
from ..lgp.measures import ROUNDING, TINY
from ..lgp.program import ProgramSpace
from ..model.runner import Runner
from ..model.table import Table
from ..model.terms import Feature

_MOST_EXPLAINED = 0.99  # beyond this share of the variance, only a shorter program is a better one
FIXED_COST = 20  # in instructions; the best of many programs fits some noise, and must beat that
_PROGRAMS_AT_ONCE = 256


class TeamEvaluation(ProgramEvaluation):
    """Program k scores log(variance of `targets[k]` / variance of its error) - instructions / rows.

    The error is what the best straight line through the program's output leaves. The first part is twice
    the gain in mean log density, so a program above 0 pays for its length. A team scores its programs' mean.
    """

    def __init__(
        self, space: ProgramSpace, rows: TrainingData, targets: Sequence[Feature], budget: Budget
    ) -> None:
        super().__init__(
            Interpreter(space, Table.of(rows, space.inputs), budget), rows, Objective("gaussian")
        )
        self.rows, self.targets = rows, tuple(targets)
        self._shares = rows.weights / rows.weights.sum()
        values = Runner(targets).values(rows.cells)
        means, deviations = moments_of(values, rows.weights)
        self._wanted = self._shares * (values - means[:, None]) / np.maximum(deviations, TINY)[:, None]
        # By operand number. The registers, and the constant at -1, belong to no column.
        columns = [each.column if isinstance(each, Feature) else -1 for each in space.inputs]
        self._columns = np.array([-1] * space.n_registers + columns + [-1])

    def blinded(self, programs: np.ndarray, k: int) -> np.ndarray:
        """Copies of programs for target k that read their constant wherever they name the target's column."""
        programs = programs.copy()
        operands = programs[..., OPERAND:VALUE]
        operands[self._columns[operands.astype(np.int64)] == self.targets[k].column] = THE_CONSTANT
        return programs

    def by_program(self, genes: np.ndarray) -> np.ndarray:
        space = self.interpreter.space
        space.check(genes)
        explained = np.zeros(genes.shape[:2])
        for start in range(0, len(genes), _PROGRAMS_AT_ONCE):
            teams = slice(start, start + _PROGRAMS_AT_ONCE)
            for k in range(len(self.targets)):
                self.budget.check_time()
                explained[teams, k] = self._explained(self.blinded(genes[teams, k], k), k)
        costs = (space.live(genes).sum(axis=2) + FIXED_COST) / len(self._shares)
        return (-np.log1p(-np.minimum(explained, _MOST_EXPLAINED)) - costs)[..., None]

    def _explained(self, programs: np.ndarray, k: int) -> np.ndarray:
        """Each program's squared correlation with target k. One that varies by rounding alone gets 0."""
        outputs = self.interpreter.outputs(programs)
        means = np.einsum("ij,j->i", outputs, self._shares)
        outputs -= means[:, None]
        variances = np.einsum("ij,ij,j->i", outputs, outputs, self._shares)
        covariances = np.einsum("ij,j->i", outputs, self._wanted[k])
        return covariances**2 / (variances + ROUNDING * (1 + means**2))
