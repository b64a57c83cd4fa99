"""Parametric mutation, simulated-annealing acceptance and Rechenberg's 1/5 rule (section 3.1)."""

import math
from typing import Any

import numpy as np

from ..evolution import dispatch
from ..evolution.operators import Mutation, Operator
from ..evolution.stack import Stack
from ..evolution.toolbox import Toolbox
from ..jit import kernel
from ..randomness import Randomness, normal, uniform
from .evaluation import adequacy_of

WEIGHT_LIMIT = 25.0
_WINDOW = 100  # trials between updates: one generation at the paper's settings
_GROW, _SHRINK = 1.1, 0.9
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-4, 1e3


class SuccessRule:
    """The variances α1 (exponents) and α2 (coefficients), which grow while over 1/5 of the steps succeed."""

    def __init__(self, variances: tuple[float, float]) -> None:
        self.initial = variances
        self.scale = 1.0
        self.trials = 0
        self._pending = self._successes = 0

    @property
    def variances(self) -> tuple[float, float]:
        return self.initial[0] * self.scale, self.initial[1] * self.scale

    def record(self, successes: int, trials: int) -> None:
        self.trials += trials
        self._pending += trials
        self._successes += successes
        if self._pending >= _WINDOW:
            surplus = 5 * self._successes - self._pending
            factor = _GROW if surplus > 0 else _SHRINK if surplus < 0 else 1.0
            self.scale = min(max(self.scale * factor, _SMALLEST_SCALE), _LARGEST_SCALE)
            self._pending = self._successes = 0

    def state(self) -> Any:
        return [self.scale, self.trials, self._pending, self._successes]

    def restore(self, state: Any) -> None:
        self.scale, self.trials, self._pending, self._successes = state


class ParametricMutation(Mutation):
    """Equation 6: Gaussian noise on every existing weight, with the success rule's variances."""

    def __init__(self, links: int, rule: SuccessRule, randomness: Randomness) -> None:
        self.links = links
        self.rule = rule
        self.randomness = randomness

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        _perturb(stack.genes, rows, self.links, *map(math.sqrt, self.rule.variances), self.randomness.seed())


class Annealing(Operator):
    """`accept(parent, child)` returns the survivor, and tells the 1/5 rule whether the child was better.

    It also takes two lists. A network without a fitness is evaluated first.
    """

    def __init__(self, toolbox: Toolbox, rule: SuccessRule) -> None:
        self.toolbox = toolbox
        self.rule = rule

    def accepted(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Whether each child survives, given its parent's score and its own."""
        mask = np.empty(len(before), np.bool_)
        before, after = (np.ascontiguousarray(adequacy_of(self.toolbox, each)) for each in (before, after))
        successes = _anneal(before, after, self.toolbox.randomness.seed(), mask)
        self.rule.record(successes, len(mask))
        return mask

    def __call__(self, parent: Any, child: Any) -> Any:
        if not isinstance(parent, list):
            return self([parent], [child])[0]
        for network in (*parent, *child):
            if not network.fitness.valid:
                network.fitness.values = self.toolbox.evaluate(network)
        pairs = list(zip(parent, child, strict=True))
        before, after = (
            np.array([each.fitness.wvalues[0] for each in side], np.float64) for side in (parent, child)
        )
        return [pair[kept] for pair, kept in zip(pairs, self.accepted(before, after).tolist(), strict=True)]


def keep_survivors(toolbox: Toolbox, parents: Stack, children: Stack) -> None:
    """Let `toolbox.accept` decide between each parent and the child in the same row of `children`."""
    rows = np.arange(len(parents))
    before, after = parents.scores[:, 0], children.scores[rows, 0]
    operator = dispatch.unwrap(toolbox.accept)[0]
    if isinstance(operator, Annealing):
        rejected = np.flatnonzero(~operator.accepted(before, after))
        children.put(rejected, parents.take(rejected))
        return
    rule, trials = toolbox.success_rule, toolbox.success_rule.trials
    children.put(rows, Stack.of(list(map(toolbox.accept, parents.individuals(), children.individuals(rows)))))
    if rule.trials == trials:  # a decorated `accept` has told the rule already
        rule.record(int(np.count_nonzero(after > before)), len(rows))


@kernel
def _anneal(before: np.ndarray, after: np.ndarray, seed: int, accepted: np.ndarray) -> int:
    """Accept when ΔA >= 0, and otherwise with probability exp(ΔA / T), where T = 1 - A. Count successes."""
    stream = np.full(1, seed, np.uint64)
    successes = 0
    for i in range(len(before)):
        gain, temperature = after[i] - before[i], 1 - before[i]
        accepted[i] = gain >= 0 or (temperature > 0 and uniform(stream) < math.exp(gain / temperature))
        successes += gain > 0
    return successes


@kernel
def _perturb(
    genes: np.ndarray, rows: np.ndarray, links: int, exponent_sd: float, coefficient_sd: float, seed: int
) -> None:
    stream = np.full(1, seed, np.uint64)
    for row in rows:
        for node in range(genes.shape[1]):
            is_bias = node == genes.shape[1] - 1
            for field in range(2 * links if is_bias else links, genes.shape[2]):
                weight = genes[row, node, field]
                if weight != 0 or is_bias:
                    weight += normal(stream) * (exponent_sd if field < 2 * links else coefficient_sd)
                    genes[row, node, field] = min(max(weight, -WEIGHT_LIMIT), WEIGHT_LIMIT)
