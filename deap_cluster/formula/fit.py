"""A formula on its way to its targets, and what each of its scores has left to explain."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ..model.losses import LogLoss, Loss
from ..model.terms import size_of
from .basis import SIZE, Basis, Design
from .complexity import WEIGHT_SIZE
from .factors import Product
from .problem import Problem

_LONGEST_STEP = 20  # the most that one row may ask its score to move
_SURE_ROW = 1 / 40  # a row whose gradient and curvature add up to less may be left out of a step
_FEWEST_ROWS = 500


class Score(NamedTuple):
    """A bias and weighted products. `ridge` pulls on each weight, measured by its term's typical value."""

    products: tuple[Product, ...]
    weights: np.ndarray
    bias: float
    ridge: float = 1.0

    @classmethod
    def unweighted(cls, products: Sequence[tuple[Product, ...]], biases: np.ndarray) -> tuple["Score", ...]:
        """A score for each bias, whose products all have weight 0."""
        return tuple(
            cls(own, np.zeros(len(own)), bias) for own, bias in zip(products, biases.tolist(), strict=True)
        )


class Residuals(NamedTuple):
    """What is left to explain in one score. `figures` stacks `values`, `curvatures` and `weights`."""

    fit: "Fit"
    number: int
    loss: Loss
    rows: np.ndarray
    figures: np.ndarray

    @property
    def products(self) -> tuple[Product, ...]:
        return self.fit.scores[self.number].products

    @property
    def values(self) -> np.ndarray:
        return self.figures[0]

    @property
    def curvatures(self) -> np.ndarray:
        return self.figures[1]

    @property
    def weights(self) -> np.ndarray:
        return self.figures[2]

    def thinned(self, stride: int) -> "Residuals":
        """Only every so many of the rows."""
        return self._replace(rows=self.rows[::stride].copy(), figures=self.figures[:, ::stride].copy())

    def design(self, records: np.ndarray) -> tuple[Design, np.ndarray]:
        """The design of some products, and the residuals that go with it."""
        problem, on_rows = self.fit.problem, (self.rows, self.curvatures, self.weights)
        if self.fit.is_projection and problem.budget.threads > 1:  # no runs keep the threads busy
            parts = np.array_split(records, problem.budget.threads)
            designs = problem.side_by_side([partial(self.fit.basis.design, each, *on_rows) for each in parts])
            design = Design(*map(np.concatenate, zip(*designs, strict=True)))
        else:
            design = self.fit.basis.design(records, *on_rows)
        return design, (self.values / np.sqrt(self.curvatures)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class OneClassLoss(LogLoss):
    """Cross-entropy in one class's score while the others stay as they are. Targets are probabilities.

    `rivals` is the logarithm of the other classes' summed odds. A constant is left out of the values.
    """

    rivals: np.ndarray | float = 0.0

    def values(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        lead = scores[0] - self.rivals
        return np.log1p(np.exp(-np.abs(lead))) + np.maximum(lead, 0) - targets * lead

    def derivatives(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = 1 / (1 + _exp(self.rivals - scores))
        return own - targets, own * (1 - own)


def _exp(values: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(values, 300.0))


def score_values(basis: Basis, scores: Sequence[Score]) -> np.ndarray:
    """Shaped (scores, rows)."""
    return np.array([basis.weighted_sum(basis.records(each.products), *each[1:3]) for each in scores])


class Fit:
    """A formula's `scores` and their `values`, on their way to `targets`.

    weights: each row's evidence, which is 0 for a held-out row. noise: the loss that counts as one nat.
    targets: shaped like the values; numbers or probabilities. The problem's own are the default.

    `uses` counts the scores that each product is in, `reads` the products that read each variable, and
    `kept` holds the products that must stay.
    """

    def __init__(
        self,
        problem: Problem,
        basis: Basis,
        scores: Sequence[Score],
        weights: np.ndarray,
        noise: float,
        targets: np.ndarray | None = None,
    ) -> None:
        self.problem, self.basis = problem, basis
        self.weights, self.noise = weights, noise
        self.loss = problem.loss if targets is None else problem.loss_to_reference
        self.targets = problem.score_targets if targets is None else targets
        self.is_projection = targets is not None
        self.kept = basis.given
        self.judged = 0
        self.restore(scores)

    def restore(self, scores: Sequence[Score]) -> None:
        self.scores, self.values = list(scores), score_values(self.basis, scores)
        self.uses = Counter(product for each in scores for product in each.products)
        self._survey()

    @property
    def model_size(self) -> int:
        """`Model.size` without the biases."""
        return size_of([*dict.fromkeys(map(self.basis.term_of, self.uses))]) + WEIGHT_SIZE * self.uses.total()

    @property
    def size(self) -> float:
        """A quick upper limit on `model_size`, which counts a part that two terms share only once."""
        return self.basis.records(list(self.uses))[:, :, SIZE].sum() + sum(
            len(product) - 1 + WEIGHT_SIZE * count for product, count in self.uses.items()
        )

    def each_score(self, numbers: Iterable[int] | None = None) -> Iterator[Residuals]:
        """The residuals of these scores, or of all, given the changes to those before it."""
        self._survey()
        if len(self.scores) == 1:
            yield self._residuals(0, self._only_loss)
            return
        shift = self.values.max(axis=0)
        total = np.exp(self.values - shift).sum(axis=0)
        for number in range(len(self.scores)) if numbers is None else numbers:
            values = self.values[number]
            rest = np.maximum(total - _exp(values - shift), 1e-14 * total)
            yield self._residuals(number, OneClassLoss(rivals=np.log(rest) + shift))
            total = rest + _exp(values - shift)

    def least_sure_residuals(self) -> Residuals:
        """The residuals of the score that has the most left to explain."""
        if len(self.scores) == 1:
            return self._residuals(0, self._only_loss)
        number = int((np.abs(self.loss.predictions(self.values) - self.targets) @ self.weights).argmax())
        return self._residuals(
            number, OneClassLoss(rivals=logsumexp(np.delete(self.values, number, 0), axis=0))
        )

    @property
    def _only_loss(self) -> Loss:
        return OneClassLoss() if isinstance(self.loss, LogLoss) else self.loss

    def _residuals(self, number: int, loss: Loss) -> Residuals:
        """A weighted sample of the rows, which thins out those that the score is sure of."""
        gradients, curvatures = (
            each[0] for each in loss.derivatives(self.values[number, None], self.targets[number])
        )
        sizes = np.abs(gradients)
        curvatures = np.maximum(curvatures, sizes / _LONGEST_STEP + 1e-30)
        importance = (sizes + curvatures) * self.weights
        importance /= min(_SURE_ROW, importance.sum() / _FEWEST_ROWS)
        rows = (self.problem.draws < importance).nonzero()[0]
        figures = np.empty((3, len(rows)))
        figures[2] = self.weights[rows]
        worth = figures[2] / (np.minimum(importance[rows], 1.0) * self.noise)
        figures[0], figures[1] = -gradients[rows] * worth, curvatures[rows] * worth
        return Residuals(self, number, loss, rows, figures)

    def _survey(self) -> None:
        read = [factor.variable for product in self.uses for factor in product]
        self.reads = (
            np.bincount(read, minlength=len(self.basis.variables))
            if read
            else np.zeros(len(self.basis.variables), np.int64)
        )

    def adopt(self, number: int, score: Score, values: np.ndarray) -> None:
        self.uses.update(score.products)
        for product in self.scores[number].products:
            self.uses[product] -= 1
            if not self.uses[product]:
                del self.uses[product]
        self.scores[number], self.values[number] = score, values
