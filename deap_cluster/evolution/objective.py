"""What a toolbox optimises: the task, the fitness, and which way each of its values should go."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.training import TrainingData
from ..settings import check_choice
from .individual import fitness_with

MSE, PENALISED_MSE = SCALED = ("mse", "penalised_mse")


@dataclass(frozen=True)
class BatchFitness:
    """Marks `function(outputs, y)` as taking many individuals' outputs at once, along the first axis."""

    function: Callable[[np.ndarray, np.ndarray], Any]


Fitness = str | BatchFitness | Callable[[np.ndarray, np.ndarray], Any]


@dataclass(frozen=True)
class Objective:
    """A built-in fitness's name or a user's function, and DEAP's `weights`. The last is for size, if any."""

    fitness: Fitness
    weights: tuple[float, ...] = (1.0,)
    with_size: bool = False

    @property
    def is_scaled(self) -> bool:
        """Whether outputs pass through their best straight line before they are judged."""
        return self.fitness in SCALED

    @property
    def measure_weights(self) -> tuple[float, ...]:
        """The weights of what `fitness` gives."""
        return self.weights[:-1] if self.with_size else self.weights

    def new_fitness(self) -> Any:
        """An empty DEAP fitness for an individual."""
        return fitness_with(self.weights)


def read_task(
    X: Any,
    y: Any,
    fitness: Fitness | None,
    *,
    builtins: Mapping[str, Sequence[str]],
    task: str | None = None,
    fitness_weights: Sequence[float] | None = None,
    size_objective: bool = False,
    sample_weight: Any = None,
) -> tuple[TrainingData, Objective]:
    """Check the arguments of a `make_toolbox`. `builtins` names each task's, the default first."""
    tasks = {name: each for each, names in builtins.items() for name in names}
    is_named = fitness is not None and not callable(fitness) and not isinstance(fitness, BatchFitness)
    named_task = tasks[check_choice("fitness", fitness, tasks)] if is_named else None
    if task is not None:
        check_choice("task", task, builtins)
    data = TrainingData.of(X, y, sample_weight, task=task or named_task or _task_of(y))
    found = "regression" if data.classes is None else "classification"
    if task not in (None, found):
        raise ValueError(f"task is {task!r}, but the training data is for {found}")
    if named_task not in (None, found):
        raise ValueError(
            f"fitness {fitness!r} is for {named_task}; for {found} choose from {builtins[found]}"
        )
    fitness = builtins[found][0] if fitness is None else fitness
    weights = _weights_for(fitness, fitness_weights, size_objective)
    return data, Objective(fitness, weights, bool(size_objective))


def _task_of(y: Any) -> str:
    """Whole numbers are classes, unless they have gaps and more values than each has rows on average."""
    targets = np.asarray(y)
    if targets.dtype.kind not in "iuf":
        return "classification"
    values = np.unique(targets[np.isfinite(targets)])
    are_measured = len(values) > 2 and len(values) ** 2 > targets.size and np.diff(values).max() > 1
    return "regression" if are_measured or (values % 1).any() else "classification"


def _weights_for(fitness: Fitness, given: Any, with_size: bool) -> tuple[float, ...]:
    usual, for_size = -1.0 if fitness in SCALED else 1.0, (-1.0,) * bool(with_size)
    if given is None:
        return (usual, *for_size)
    weights = np.ravel(given)
    if (
        weights.dtype.kind not in "iuf"
        or not len(weights)
        or not (np.isfinite(weights) & (weights != 0)).all()
    ):
        raise ValueError(
            f"fitness_weights must be numbers, above 0 to maximise and below 0 to minimise, got {given!r}"
        )
    if isinstance(fitness, str) and (len(weights) > 1 or weights[0] * usual < 0):
        direction = "minimised" if usual < 0 else "maximised"
        raise ValueError(
            f"fitness {fitness!r} is one {direction} value, so fitness_weights cannot be {given!r}"
        )
    return (*map(float, weights), *for_size)
