"""`toolbox.compile`: from an individual's raw outputs to labels, by the paper's rule or a fitted head."""

import math

import numpy as np

from ..data.statistics import moments_of
from ..data.training import TrainingData
from ..evolution.operators import Operator
from ..fitted import Model
from ..model.losses import LogLoss
from ..model.newton import fit_head, rows_for_head
from ..model.runner import Runner
from ..model.terms import Term, step
from ..settings import check_choice
from .measures import ROUNDING, TINY, membership_width
from .program import Program

RULES = ("head", "paper")
_WIDEST_GAP = 100  # standard deviations between the means, so that two constants get a finite slope
_ZERO_IS_IN = 1e-12  # a bias that gives an output of exactly 0 to class 1


class Compilation(Operator):
    """`compile(individual, rule="paper")` returns a `Model`. `rule="head"` fits a logistic head."""

    def __init__(self, data: TrainingData, fitness: str) -> None:
        self.data = data
        self.fitness = fitness

    def __call__(self, individual: Program, rule: str = "paper") -> Model:
        check_choice("rule", rule, RULES)
        data, terms = self.data, individual.terms()
        outputs, inside = (
            Runner(terms).values(data.cells),
            LogLoss(len(data.classes)).indicators(data.targets),
        )
        readings = [
            self._read(*each, fitted=rule == "head") for each in zip(terms, outputs, inside, strict=True)
        ]
        terms = [term for term, _, _ in readings]
        if rule == "head":
            sample = rows_for_head(data)
            weights, biases = fit_head(Runner(terms).values(sample.cells), sample)
        else:
            weights = np.diag([weight for _, weight, _ in readings])
            biases = np.array([bias for _, _, bias in readings])
        return Model.trained(data, terms, weights, biases)

    def _read(
        self, term: Term, outputs: np.ndarray, inside: np.ndarray, fitted: bool
    ) -> tuple[Term, float, float]:
        """The term that the fitness looked at, with the weight and bias of the paper's rule.

        Hits and squared error leave the outputs' size free, so a fitted head sees their wrappers.
        """
        if self.fitness == "hits":
            return step("gt", term, 0.0) if fitted else term, 1.0, 0.0
        if self.fitness == "square":
            return step("tanh", step("mul", 0.5, term)) if fitted else term, 1.0, _ZERO_IS_IN
        (mean_in, sd_in), (mean_out, sd_out) = (
            map(float, np.ravel(moments_of(outputs[None], self.data.weights * side)))
            for side in (inside, 1 - inside)
        )
        if self.fitness == "gaussian":
            distance, factor = step("sub", term, mean_in), -0.5 / membership_width(mean_in, sd_in**2) ** 2
            square = step("mul", distance, distance)
            # The score is log(2 × membership), positive where the membership is above a half.
            return step("exp", step("mul", factor, square)) if fitted else square, factor, math.log(2.0)
        gap = mean_in - mean_out
        if abs(gap) <= max(ROUNDING * max(abs(mean_in), abs(mean_out)), TINY):
            return term, 0.0, 0.0
        # The nearer mean wins. The slope makes the score the log-odds of two equally wide Gaussians.
        slope = gap / max((sd_in**2 + sd_out**2) / 2, (gap / _WIDEST_GAP) ** 2)
        return term, slope, -slope * (mean_in + mean_out) / 2
