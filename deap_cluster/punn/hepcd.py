"""HEPCD as its paper has it, which judges networks by their accuracy."""

import numpy as np

from ..evolution import hepcd
from ..evolution.stack import Stack
from .evaluation import follows_own_loss


class Stage(hepcd.Stage):
    """A stage's record, with the paper's names for its fields too."""

    __slots__ = ()

    @property
    def correct(self) -> np.ndarray:
        """Whether each clustered network labels each row correctly, or each of a sample on a large table."""
        return self.vectors

    @property
    def accuracies(self) -> np.ndarray:
        """Each clustered network's share of correct labels."""
        return self.merits

    @property
    def refined_accuracies(self) -> np.ndarray:
        """That share for each chosen network, after refinement."""
        return self.refined_merits


class HEPCD(hepcd.HEPCD):
    """`deap_cluster.HEPCD`, but the best network of a cluster or of the archive is the most accurate one.

    The archive is the paper's set B. A regression, and any fitness but the default, is judged by its fitness.
    """

    stage_type = Stage

    def _measure(self) -> str:
        by_accuracy = follows_own_loss(self.toolbox) and self.toolbox.data.classes is not None
        return "accuracy" if by_accuracy else "fitness"

    def _judge(self, stack: Stack) -> tuple[np.ndarray, np.ndarray]:
        if self._measure() != "accuracy":
            return super()._judge(stack)
        weights = self.toolbox.data.weights
        correct = self.toolbox.evaluation.correct(stack.genes)
        accuracies = np.array([weights @ each for each in correct]) / weights.sum()
        return np.lexsort((-stack.scores[:, 0], -accuracies)), accuracies  # ties go to the fitter
