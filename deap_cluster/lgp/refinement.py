"""`toolbox.refine`: Levenberg-Marquardt on a program's constants."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ..evolution.budget import OutOfTime
from ..evolution.individual import clone
from ..evolution.operators import Operator
from ..settings import check_count, check_number
from .constants import Linearisation, live_constants, tuned
from .fitness import ProgramEvaluation
from .program import Program

# From one program's outputs, its `y` and the square roots of the rows' weights.
Residuals = Callable[[np.ndarray, np.ndarray, np.ndarray], Linearisation]


def _raw(outputs: np.ndarray, y: np.ndarray, roots: np.ndarray) -> Linearisation:
    return roots * (outputs - y), lambda changes, _: roots * changes


def _squashed(outputs: np.ndarray, y: np.ndarray, roots: np.ndarray) -> Linearisation:
    """The errors of the "square" fitness."""
    squashed = np.tanh(outputs / 2)
    return roots * (squashed - (2 * y - 1)), lambda changes, _: roots * (1 - squashed**2) / 2 * changes


def _scaled(outputs: np.ndarray, y: np.ndarray, roots: np.ndarray) -> Linearisation:
    """What the best line through the outputs leaves. On 0s and 1s, less of that is a better separation."""
    basis, triangle = np.linalg.qr(np.column_stack([roots, roots * outputs]))
    along = basis.T @ (roots * y)
    slope = along[-1] / triangle[-1, -1]

    def changes_of(changes: np.ndarray, _: np.ndarray) -> np.ndarray:
        changes = slope * roots * changes
        return changes - changes @ basis @ basis.T

    return basis @ along - roots * y, changes_of


class Refinement(Operator):
    """`refine(program, tolerance=1e-6, max_nfev=50)` returns an evaluated copy with tuned constants.

    They are fitted by least squares, and kept only if `toolbox.evaluate` finds them better. The search stops
    when a step lowers the squared error by less than the share `tolerance`.
    """

    def __init__(self, toolbox: Any, evaluation: ProgramEvaluation) -> None:
        self.toolbox = toolbox
        self.evaluation = evaluation

    def __call__(self, program: Program, tolerance: float = 1e-6, max_nfev: int = 50) -> Program:
        check_number("tolerance", tolerance, 1e-15, 1)
        check_count("max_nfev", max_nfev)
        best = self._evaluated(clone(program))
        with suppress(OutOfTime):
            for k in range(len(program.genes)):
                for residuals in self._kinds():
                    trial = clone(best)
                    trial.genes[k] = self._tuned(program.genes[k], k, residuals, tolerance, max_nfev)
                    if trial != best and self._evaluated(trial).fitness > best.fitness:
                        best = trial
        return best

    def _kinds(self) -> list[Residuals]:
        """The squared errors that may serve the fitness."""
        fitness, is_regression = self.evaluation.objective.fitness, self.evaluation.data.classes is None
        unscaled = _raw if is_regression else _squashed
        if not isinstance(fitness, str):
            return [unscaled, _scaled]
        return [unscaled if fitness in ("hits", "square") else _scaled]

    def _evaluated(self, program: Program) -> Program:
        program.fitness.values = self.toolbox.evaluate(program)
        return program

    def _tuned(self, program: np.ndarray, k: int, residuals: Residuals, *limits: Any) -> np.ndarray:
        evaluation = self.evaluation
        y, roots = evaluation.wanted[k], np.sqrt(evaluation.data.weights)

        def values_of(programs: np.ndarray, _: np.ndarray) -> np.ndarray:
            evaluation.budget.check_time()
            return evaluation.interpreter.outputs(programs)

        return tuned(
            program[None],
            live_constants(evaluation.space, program[None]),
            values_of,
            lambda out: residuals(out[0], y, roots),
            *limits,
        )[0]
