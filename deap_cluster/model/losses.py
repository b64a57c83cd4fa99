"""What a model minimises, and how its scores become predictions.

Scores are shaped (scores, rows). Targets are class numbers or the numbers to predict, one for each row.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

LARGEST_LOG = 230.0  # keeps a predicted count below 1e100


def n_scores_for(n_classes: int) -> int:
    """Two classes share one score, the log-odds of the second. More have one each."""
    return 1 if n_classes == 2 else n_classes


class Loss(ABC):
    """A row's loss as a function of its scores. `link` names the way from scores to `predictions`."""

    name: ClassVar[str]
    link: ClassVar[str] = "identity"

    @property
    def n_scores(self) -> int:
        return 1

    @abstractmethod
    def baseline(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The constant scores with the lowest loss."""

    @abstractmethod
    def values(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's loss, which is 0 for a perfect prediction."""

    @abstractmethod
    def derivatives(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's gradient and curvature in each score, shaped like `scores`."""

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """What each score predicts: a number, or the probability of its class."""
        return scores

    def dispersion(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        """The noise that these scores leave. A loss divided by it is in nats, whatever the target's units."""
        gradients, curvatures = self.derivatives(scores, targets)
        return float(gradients[0] ** 2 @ weights / (curvatures[0] @ weights))

    def hessian(
        self,
        design: np.ndarray,
        owners: np.ndarray,
        scores: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        """The summed loss's Hessian, where parameter p multiplies `design[p]` in score `owners[p]`."""
        scaled = design * np.sqrt(weights * self.derivatives(scores, targets)[1][0]).astype(design.dtype)
        return scaled @ scaled.T


@dataclass(frozen=True)
class LogLoss(Loss):
    """Cross-entropy under a softmax."""

    n_classes: int = 2
    name = "log"
    link = "softmax"

    @property
    def n_scores(self) -> int:
        return n_scores_for(self.n_classes)

    def indicators(self, targets: np.ndarray) -> np.ndarray:
        """Whether each row is of each score's class, shaped (scores, rows)."""
        return targets == np.arange(self.n_classes)[-self.n_scores :, None]

    def scores_of(self, logs: np.ndarray) -> np.ndarray:
        """The scores that make the classes' probabilities proportional to `exp(logs)`."""
        return (logs - logs[0])[-self.n_scores :]

    def baseline(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(targets, weights, self.n_classes)
        return self.scores_of(np.log(np.maximum(totals, 1e-12 * totals.sum())))

    def values(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if len(scores) == 1:
            wrong = np.where(targets == 0, scores[0], -scores[0])
            return np.log1p(np.exp(-np.abs(wrong))) + np.maximum(wrong, 0)
        shifted = scores - scores.max(axis=0)
        return np.log(np.exp(shifted).sum(axis=0)) - shifted[targets, np.arange(len(targets))]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Every class's probability, shaped (classes, rows)."""
        odds = np.vstack([np.zeros_like(scores), scores]) if len(scores) == 1 else scores.copy()
        odds -= odds.max(axis=0)
        # A loser by less than rounding must not tie with the class of the highest score.
        np.minimum(odds, -1e-15 * (odds < 0), out=odds, casting="same_kind")
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=0)
        return odds

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self.probabilities(scores)[-len(scores) :]

    def derivatives(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self.predictions(scores)
        return own - self.indicators(targets), own * (1 - own)

    def dispersion(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        return 1.0

    def hessian(
        self,
        design: np.ndarray,
        owners: np.ndarray,
        scores: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        if len(scores) == 1:
            return super().hessian(design, owners, scores, targets, weights)
        probabilities = self.predictions(scores)
        scaled = design * (probabilities * np.sqrt(weights)).astype(design.dtype)[owners]
        hessian = -(scaled @ scaled.T)
        for score, own in enumerate(probabilities):
            members = np.flatnonzero(owners == score)
            block = design[members] * np.sqrt(weights * own * (1 - own)).astype(design.dtype)
            hessian[members[:, None], members] = block @ block.T
        return hessian


@dataclass(frozen=True)
class SquaredLoss(Loss):
    """Half the squared error."""

    name = "squared"

    def baseline(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.array([np.average(targets, weights=weights)])

    def values(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return 0.5 * (scores[0] - targets) ** 2

    def derivatives(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return scores - targets, np.ones_like(scores)


@dataclass(frozen=True)
class HuberLoss(Loss):
    """Half the squared error up to an error of `delta`, in the target's units, and a straight line beyond."""

    delta: float = 1.0
    name = "huber"

    def baseline(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        low, high = float(targets.min()), float(targets.max())
        for _ in range(60):  # the gradient rises with the score, so bisection finds its zero
            middle = np.array([[(low + high) / 2]])
            too_high = self.derivatives(middle, targets)[0][0] @ weights > 0
            low, high = (low, middle.item()) if too_high else (middle.item(), high)
        return np.array([low])

    def values(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        errors = np.abs(scores[0] - targets)
        inner = np.minimum(errors, self.delta)
        return inner * (errors - inner / 2)

    def derivatives(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curvature is that of the parabola which touches the loss from above, so it is never 0."""
        errors = scores - targets
        return errors.clip(-self.delta, self.delta), self.delta / np.maximum(np.abs(errors), self.delta)


@dataclass(frozen=True)
class PoissonLoss(Loss):
    """Half the Poisson deviance. The score is the logarithm of the prediction."""

    name = "poisson"
    link = "log"

    def baseline(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if targets.min() < 0 or not targets.any():
            raise ValueError("the Poisson loss needs targets of at least 0, and one above 0")
        return np.log([np.average(targets, weights=weights)])

    def values(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        logs = np.log(np.where(targets > 0, targets, 1))
        return self.predictions(scores)[0] - targets + targets * (logs - np.minimum(scores[0], LARGEST_LOG))

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(scores, LARGEST_LOG, dtype=np.float64))

    def derivatives(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = self.predictions(scores)
        return means - targets, means


def default_loss(classes: np.ndarray | None) -> Loss:
    """Cross-entropy for classes, and squared error where there are none."""
    return SquaredLoss() if classes is None else LogLoss(len(classes))
