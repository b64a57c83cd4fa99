"""`toolbox.compile`: a team as a `Model` whose score is a row's log membership above a threshold."""

from functools import partial, reduce

import numpy as np

from ..data.statistics import moments_of, quantiles_of
from ..data.training import TrainingData
from ..evolution.operators import Operator
from ..fitted import Model
from ..lgp.measures import membership_width
from ..lgp.program import Program
from ..model.runner import Runner
from ..model.terms import Feature, Term, step
from ..settings import check_number
from .fitness import TeamEvaluation

NOVEL, NORMAL = -1, 1
# The least widths: in standard deviations of a number, and for an indicator, where a rare category would
# otherwise outweigh the whole rest of the row.
_NUMBER_WIDTH, _INDICATOR_WIDTH = 0.05, 0.3
_MARGIN = 1e-9  # keeps the rows that lie on the threshold normal, whatever the rounding


class Membership(Operator):
    """`compile(team, contamination=0.05)` returns a `Model` that labels that share of the training rows -1.

    Its `info["threshold"]` is the log membership at which its score is 0.
    """

    def __init__(self, data: TrainingData, features: list[Feature], evaluation: TeamEvaluation) -> None:
        self.data = data
        self.features = features
        self.evaluation = evaluation

    def __call__(self, team: Program, contamination: float = 0.05) -> Model:
        check_number("contamination", contamination, 0, 0.5)
        data = self.data
        watched: list[tuple[Term, float]] = [(feature, _least_width(feature)) for feature in self.features]
        watched += zip(self._errors(team), map(_least_width, self.evaluation.targets), strict=True)
        watched += [(term, 0.0) for term in _invariants(data)]
        squares, factors = [], []
        for term, least in watched:
            mean, deviation = np.ravel(moments_of(Runner([term]).values(data.cells), data.weights)).tolist()
            distance = step("sub", term, 0.0 if abs(mean) < 1e-12 * deviation else mean)
            squares.append(step("mul", distance, distance))
            factors.append(-0.5 / max(membership_width(mean, deviation**2), least) ** 2)
        logs = Runner(squares).scores(data.cells, np.array([[0.0, *factors]]))
        last_normal = quantiles_of(logs, data.weights, [contamination + _MARGIN]).item()
        threshold = last_normal - _MARGIN * (1 + abs(last_normal))
        return Model(data.columns, [NOVEL, NORMAL], squares, factors, -threshold, {"threshold": threshold})

    def _errors(self, team: Program) -> list[Term]:
        """Each target less its prediction, or the target itself where the program does not pay."""
        evaluation, weights = self.evaluation, self.data.weights
        errors: list[Term] = list(evaluation.targets)
        for k in np.flatnonzero(evaluation.parts(team.genes[None])[0] > 0).tolist():
            output = team.space.term(evaluation.blinded(team.genes[k], k))
            values = Runner([output, errors[k]]).values(self.data.cells)
            variance, covariance = np.cov(values, aweights=weights, ddof=0)[0].tolist()
            errors[k] = step("sub", errors[k], step("mul", covariance / variance, output))
        return errors


def _least_width(feature: Feature) -> float:
    return _NUMBER_WIDTH if feature.kind == "number" else _INDICATOR_WIDTH


def _invariants(data: TrainingData) -> list[Term]:
    """What never varies on normal rows, and so gives no feature: a constant, or that a category is known."""
    terms: list[Term] = []
    for i, column in enumerate(data.columns):
        seen = np.unique(data.cells[~np.isnan(data.cells[:, i]), i])
        if column.kind == "number" and len(seen) == 1:
            terms.append(Feature(i, fill=seen.item()))
        elif column.kind == "category" and len(column.categories) <= 100:
            known: list[Term] = [Feature(i, "in", (number,)) for number in range(len(column.categories))]
            known.append(Feature(i, "missing"))
            terms.append(reduce(partial(step, "add"), known))
    return terms
