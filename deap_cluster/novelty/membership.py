"""`toolbox.compile`: a team as a `Model` whose score is a row's log membership above a threshold."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ..data.statistics import moments_of
from ..data.training import TrainingData
from ..evolution.operators import Operator
from ..fitted import Model
from ..lgp.program import Program
from ..model.runner import Runner
from ..model.terms import Feature, Term, features_of, step
from ..settings import check_number
from .fitness import FIXED_COST, TeamEvaluation

NOVEL, NORMAL = -1, 1
# The least widths: in standard deviations of a number, and for an indicator, where a rare category would
# otherwise outweigh the whole rest of the row.
_NUMBER_WIDTH, _INDICATOR_WIDTH = 0.05, 0.3
_CONSTANT_WIDTH = 1e-6  # as a share of the constant
_DECISIVE = 1e12  # a fall in log membership that no other part of a row makes up for
_MARGIN = 1e-9  # keeps the rows that lie on the threshold normal, whatever the rounding
_RARE = 3  # rows of a category
_TAIL_ROWS, _ERRATIC_ROWS, _LEAST_RANK = 20, 4, 0.1


class _Part(NamedTuple):
    """Weighted terms of the log membership, and their sum on each row if that row had been left out."""

    terms: list[Term]
    weights: list[float]
    left_out: np.ndarray


class Membership(Operator):
    """`compile(team, contamination=0.05)` returns a `Model` that labels that share of new normal rows -1.

    Its `info["threshold"]` is the log membership at which its score is 0. `is_unseen` marks the rows of
    `data` that the programs never saw.
    """

    def __init__(
        self, data: TrainingData, is_unseen: np.ndarray, features: list[Feature], evaluation: TeamEvaluation
    ) -> None:
        self.data = data
        self.is_unseen = is_unseen
        self.features = features
        self.evaluation = evaluation

    def __call__(self, team: Program, contamination: float = 0.05) -> Model:
        check_number("contamination", contamination, 0, 0.5)
        data, errors = self.data, self._errors(team)
        # A number that no program predicts is its own error, and so counts twice.
        unpredicted = set(self.evaluation.targets) - set(errors)
        numbers = [each for each in self.features if each.kind == "number"]
        parts = [
            *(
                self._gaussian(each, _NUMBER_WIDTH, data.weights, 1 + (each in unpredicted))
                for each in numbers
            ),
            *(
                self._gaussian(error, _least_width(target), data.weights * self.is_unseen)
                for target, error in errors.items()
            ),
            *self._constants(),
            *self._categories(contamination),
        ]
        rows = self.is_unseen if errors else slice(None)
        logs = sum((part.left_out for part in parts), np.zeros(len(data.weights)))
        lowest_normal = _lower_tail(logs[rows], data.weights[rows], contamination)
        threshold = lowest_normal - _MARGIN * (1 + abs(lowest_normal))
        terms = [term for part in parts for term in part.terms]
        weights = [weight for part in parts for weight in part.weights]
        labelled = replace(data, classes=np.array([NOVEL, NORMAL]))
        return Model.trained(labelled, terms, weights, -threshold, info={"threshold": threshold})

    def _errors(self, team: Program) -> dict[Feature, Term]:
        """Each target less its prediction, where the program pays both on its own rows and on the others."""
        evaluation, errors = self.evaluation, {}
        rows, unseen = evaluation.rows, self.data.take(np.flatnonzero(self.is_unseen))
        for k in np.flatnonzero(evaluation.parts(team.genes[None])[0] > 0).tolist():
            if (target := evaluation.targets[k]).kind != "missing" and self.is_unseen.any():
                output = team.space.term(evaluation.blinded(team.genes[k], k))
                values = Runner([output, target]).values(rows.cells)
                variance, covariance = np.cov(values, aweights=rows.weights, ddof=0)[0].tolist()
                error = step("sub", target, step("mul", covariance / variance, output))
                before, after = moments_of(Runner([target, error]).values(unseen.cells), unseen.weights)[1]
                if after**2 < before**2 * np.exp(-FIXED_COST / len(unseen.weights)):
                    errors[target] = error
        return errors

    def _gaussian(self, term: Term, least_width: float, weights: np.ndarray, times: int = 1) -> _Part:
        """The term's squared distance from its mean, which is 0 where a cell that it reads is missing."""
        columns = sorted({feature.column for feature in features_of([term])})
        flags: list[Term] = [Feature(each, "missing") for each in columns]
        is_missing = reduce(partial(step, "max"), flags)
        values, gaps = Runner([term, is_missing]).values(self.data.cells)
        weights = weights * (gaps == 0)
        if not (total := weights.sum()):
            return _Part([], [], np.zeros(len(values)))
        mean = float(values @ weights / total)
        deviations = (values - mean) * (gaps == 0)
        squares = float(deviations**2 @ weights)
        # Without one observation, the mean moves away from it and the spread shrinks.
        own = np.minimum(weights, 1) * (total > 1.5)
        stretch = total / (total - own)
        variances = np.maximum((squares - own * stretch * deviations**2) / (total - own), least_width**2)
        left_out = -times * 0.5 * (stretch * deviations) ** 2 / variances

        width = max(np.sqrt(squares / total), least_width)
        square = step("square", step("sub", term, 0.0 if abs(mean) < 1e-12 * width else mean))
        masked = step("if", is_missing, 0.0, square) if len(columns) > 1 else square
        return _Part([masked], [-times * 0.5 / width**2], left_out)

    def _constants(self) -> Iterator[_Part]:
        """A number that never varies on normal rows gives no feature, but a change in it is novel."""
        lows, highs = self.data.ends.tolist()
        for i, column in enumerate(self.data.columns):
            if column.kind == "number" and lows[i] == highs[i]:
                width = max(_CONSTANT_WIDTH * abs(lows[i]), 1e-9)
                yield self._gaussian(Feature(i, fill=lows[i]), width, self.data.weights)

    def _categories(self, contamination: float) -> Iterator[_Part]:
        """Twice the logarithm of how much rarer a category is than the commonest, as numbers count twice.

        An unseen one is novel by itself, unless new normal rows would bring them too often for that. They do
        about as often as the training rows hold a category just once (Good and Turing), or twice, and so on.
        """
        data, own = self.data, np.minimum(self.data.weights, 1)
        counted = {}
        for i, column in enumerate(data.columns):
            if column.kind == "category":
                present = data.cells[:, i] >= 0
                codes = data.cells[present, i].astype(np.int32)
                counted[i] = present, codes, np.bincount(codes, data.weights[present], 1)
        rare = {i: counts[counts <= _RARE].sum() / _RARE for i, (_, _, counts) in counted.items()}
        are_seldom = sum(rare.values()) <= contamination / 4 * data.weights.sum()
        for i, (present, codes, counts) in counted.items():
            if not len(codes):
                continue
            rarity = partial(_rarity, commonest=counts.max(), decisive=are_seldom or not rare[i])
            left_out = np.zeros(len(present))
            left_out[present] = -rarity(counts[codes] - own[present] * (len(codes) > 1))
            seen = np.flatnonzero(counts)
            rarities = rarity(counts[seen])
            levels = [level for level in np.unique(rarities).tolist() if level]
            terms: list[Term] = [Feature(i, "in", tuple(seen[rarities == each].tolist())) for each in levels]
            known = step("max", Feature(i, "in", tuple(seen.tolist())), Feature(i, "missing"))
            weights = [*(-level for level in levels), -rarity(np.zeros(1)).item()]
            yield _Part([*terms, step("not", known)], weights, left_out)


def _least_width(feature: Feature) -> float:
    return _INDICATOR_WIDTH if feature.is_indicator else _NUMBER_WIDTH


def _rarity(counts: np.ndarray, commonest: float, decisive: bool) -> np.ndarray:
    """In whole quarters, so that categories fall into a few sets."""
    rarities = np.round(8 * np.log((commonest + 0.5) / (counts + 0.5))) / 4
    return np.where(decisive & (counts < 1e-9), _DECISIVE, rarities)


def _lower_tail(logs: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The value below which `share` of new rows fall: the i-th lowest of n leaves i / (n + 1) of them.

    The very lowest values are erratic, so an exponential tail that is fitted to more rows stands in for them.
    """
    usual = logs > -_DECISIVE / 2  # the others are novel whatever the threshold
    rank = max(share * (weights.sum() + 1) - weights[~usual].sum(), _LEAST_RANK)
    if not usual.any():
        return 0.0
    order = np.flatnonzero(usual)[np.argsort(logs[usual])]
    logs, weights, ranks = logs[order], weights[order], weights[order].cumsum()
    if rank >= _ERRATIC_ROWS:
        return float(logs[min(ranks.searchsorted(rank - 0.5), len(logs) - 1)])
    edge = min(int(ranks.searchsorted(min(_TAIL_ROWS, ranks[-1] / 2))) + 1, len(logs) - 1)
    depth = np.average(logs[edge] - logs[:edge], weights=weights[:edge]) if edge else 0.0
    fitted = float(logs[edge] - depth * np.log(ranks[edge] / rank))
    return fitted if rank > _LEAST_RANK else min(fitted, float(logs[0]))
