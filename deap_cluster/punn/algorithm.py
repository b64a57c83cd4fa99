"""The evolutionary-programming generation of section 3 (steps 2a to 2e), and its stop rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import tools

from ..evolution import dispatch, generation
from ..evolution.loop import checked_hooks, run_generations
from ..evolution.operators import Mutation, Selection
from ..evolution.run import Hook, Run
from ..evolution.stack import Stack, ranking_of
from ..evolution.toolbox import Toolbox
from ..settings import check_number
from .annealing import keep_survivors

ELITE_SHARE = 0.1


def evolve(
    population: Any,
    toolbox: Toolbox,
    ngen: int = 200,
    *,
    min_variance: float | None = None,
    hooks: Any = None,
    **control: Any,
) -> tuple[Any, tools.Logbook]:
    """Evolve `population` in place, and return it with a log.

    `min_variance` turns on the paper's second stop rule, for which it gives 1e-4. With several objectives,
    every network is mutated and parents compete with their offspring. `control` takes the keywords of
    `deap_cluster.evolve` from `stats` on.
    """
    hooks = checked_hooks(hooks)
    if min_variance is not None:
        hooks.append(Converged(check_number("min_variance", min_variance)))
    if len(toolbox.prototype.fitness.weights) > 1:
        return generation.evolve(population, toolbox, ngen, mutpb=1.0, hooks=hooks, **control)
    return run_generations(population, toolbox, ngen, Generation(toolbox), hooks=hooks, **control)


def _tenth_of(size: int) -> int:
    return max(round(ELITE_SHARE * size), 1)


class Replication(Selection):
    """`select(individuals, k)`, steps 2d and 2e: the best k in order; the best tenth replace the worst."""

    def rows(self, scores: np.ndarray, k: int) -> np.ndarray:
        ranking, tenth = np.resize(ranking_of(scores), k), min(_tenth_of(k), k // 2)
        return np.concatenate([ranking[:tenth].repeat(2), ranking[tenth : k - tenth]])


class EitherMutation(Mutation):
    """`mutate`, for stock loops: parametric or structural mutation, each half of the time."""

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox

    def on_stack(self, stack: Stack, rows: np.ndarray) -> None:
        parametric = np.array([self.toolbox.randomness.seed() >> 62 for _ in rows], np.bool_)
        dispatch.mutate(self.toolbox.mutate_parametric, stack, rows[parametric])
        dispatch.mutate(self.toolbox.mutate_structural, stack, rows[~parametric])


@dataclass
class Generation:
    """Makes the next population for `evolve`. A replaced `toolbox.mutate` stands in for both mutations."""

    toolbox: Toolbox

    def __call__(self, parents: Stack) -> tuple[Stack, int]:
        toolbox, size = self.toolbox, len(parents)
        ranking, tenth, rows = parents.ranking(), _tenth_of(size), np.arange(size)
        children = dispatch.copies(toolbox, parents, ranking)
        if isinstance(dispatch.unwrap(toolbox.mutate)[0], EitherMutation):
            dispatch.mutate(toolbox.mutate_parametric, children, rows[:tenth])
            dispatch.mutate(toolbox.mutate_structural, children, rows[tenth:])
        else:
            dispatch.mutate(toolbox.mutate, children, rows)
        nevals = dispatch.evaluate(toolbox, children)
        keep_survivors(toolbox, parents.take(ranking[:tenth]), children)
        nevals += dispatch.evaluate(toolbox, children)  # a user's `accept` may return a new network
        children.put(children.scores[:, 0].argmin(axis=0, keepdims=True), parents.take(ranking[:1]))
        return dispatch.select(toolbox, children, size), nevals


@dataclass
class Converged(Hook):
    """Ends the run when the fitness of the best tenth varies by less than `min_variance`."""

    min_variance: float

    def after_generation(self, run: Run) -> bool:
        best = np.sort(run.population.scores[:, 0])[-max(_tenth_of(len(run.population)), 2) :]
        return run.generation > 0 and bool(best.var() < self.min_variance)

    def settings(self) -> Any:
        return self.min_variance
