"""`toolbox.simplify`: the same outputs from fewer instructions."""

import numpy as np

from ..evolution.individual import clone
from ..evolution.operators import Operator
from .algebra import WeightedSum, rewritings, same_values
from .assembly import DoesNotFit, assemble
from .fitness import ProgramEvaluation
from .program import Program


class Simplification(Operator):
    """`simplify(program)` returns a copy with the same outputs, and fewer live instructions if it can."""

    def __init__(self, evaluation: ProgramEvaluation) -> None:
        self.evaluation = evaluation

    def __call__(self, program: Program) -> Program:
        self.evaluation.check(program)
        shorter = clone(program)
        shorter.genes[:] = [self._shortest(each) for each in program.genes]
        if shorter != program:
            del shorter.fitness.values
        return shorter

    def _shortest(self, program: np.ndarray) -> np.ndarray:
        space, data = self.evaluation.space, self.evaluation.data
        term, options = space.term(program), [program]
        for each in [term, *(total.term() for total in rewritings(WeightedSum.of(term)))]:
            try:
                options.append(assemble(space, each))
            except DoesNotFit:
                continue
        programs = np.array(options)
        outputs = self.evaluation.interpreter.outputs(programs)
        same = np.array([same_values(each, outputs[0]) for each in outputs])
        if data.classes is not None:
            same &= (np.sign(outputs) == np.sign(outputs[0])).all(axis=1)
        return programs[np.where(same, space.live(programs).sum(axis=1), np.inf).argmin()]
