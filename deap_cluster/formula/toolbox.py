"""`make_toolbox`: the operators that grow a formula, bound to a training table."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from deap import tools

from ..data.training import TrainingData
from ..evolution.fingerprint import fingerprint
from ..evolution.toolbox import Toolbox
from ..model.primitives import PrimitiveLike, as_primitives
from ..model.terms import size_of
from ..settings import check_choice, check_count
from .complexity import WEIGHT_SIZE
from .evolved import ProgramSearch, UnitSearch
from .front import Front
from .individual import Formula, FormulaSpace, size_limit
from .problem import LOSSES, Problem
from .search import Search

PRIMITIVES = ("add", "sub", "mul", "div", "abs")
SEARCH_SIZE = 100


def make_toolbox(
    X: Any,
    y: Any = None,
    *,
    loss: str | None = None,
    max_size: int | None = None,
    monotonic_cst: Any = None,
    max_interaction: int | None = None,
    include: Iterable[str] | None = None,
    extrapolate: bool = False,
    primitives: Iterable[PrimitiveLike] = PRIMITIVES,
    search_size: int = SEARCH_SIZE,
    sample_weight: Any = None,
    random_state: Any = None,
) -> Toolbox:
    """A toolbox with individual, population, clone, map, evaluate, mutate, select, compile and front.

    An individual starts as a constant, and `mutate` gives it one round of the search. Some rounds call
    `evolve_programs` and `evolve_units`, each of which takes a `ScoreTest` and a NumPy generator and
    returns a list of terms.

    X, y: raw rows and targets, or `TrainingData` alone.
    loss: "squared", "huber" or "poisson" for a regression. Without one, y holds classes.
    search_size: the population of each run that evolves terms.
    random_state: without one, the operators follow `random.seed`.

    `FormulaClassifier` describes the other parameters.
    """
    task = "classification" if loss is None else "regression"
    data = TrainingData.of(X, y, sample_weight, task=task)
    if loss is not None and data.classes is not None:
        raise ValueError(f"loss {loss!r} is for a regression, but the training data has classes")
    if not isinstance(extrapolate, bool | np.bool_):
        raise ValueError(f"extrapolate must be True or False, got {extrapolate!r}")
    loss = check_choice("loss", loss or "squared", LOSSES)
    primitives, search_size = as_primitives(primitives), check_count("search_size", search_size, 2)
    toolbox = Toolbox(data if data is X else data.condensed(), random_state, {})
    rules = {"monotonic_cst": monotonic_cst, "max_interaction": max_interaction, "include": include}
    problem = Problem(toolbox.data, loss, extrapolate, toolbox.budget, primitives=primitives, **rules)
    constraints, room = problem.constraints, _room(problem, max_size)
    toolbox.settings |= {"loss": loss, "extrapolate": extrapolate, "primitives": primitives}
    toolbox.settings |= {"monotonic": constraints.monotonic, "max_interaction": max_interaction}
    toolbox.settings |= {"include": list(constraints.included.values())}
    table = fingerprint(toolbox.data.fingerprint(), toolbox.settings)
    toolbox.settings |= {"room": room, "search_size": search_size}

    space = FormulaSpace(primitives, len(data.columns), problem.loss.n_scores)
    constant = Formula(np.zeros(space.shape), space)
    space.write(constant.genes, [[]] * space.n_scores)
    toolbox.define_individuals(constant, partial(np.copyto, src=constant.genes))
    toolbox.search = Search(toolbox, problem, space, table)
    front = Front(toolbox.search, room)
    toolbox.register("evaluate", toolbox.search.evaluate)
    toolbox.register("mutate", toolbox.search.mutate)
    toolbox.register("evolve_programs", ProgramSearch(primitives, search_size))
    toolbox.register("evolve_units", UnitSearch(search_size))
    toolbox.register("select", tools.selBest)
    toolbox.register("compile", front.compile)
    toolbox.register("front", front.models)
    return toolbox


def _room(problem: Problem, max_size: int | None) -> int:
    """The size that is left for terms and weights."""
    n_scores, included = problem.loss.n_scores, list(problem.constraints.included)
    limit, n_biases = size_limit(n_scores), max(n_scores - 1, 1)
    room = (limit if max_size is None else min(check_count("max_size", max_size), limit)) - n_biases
    if room < 0:
        raise ValueError(f"max_size is {max_size}, but the biases of {n_biases + 1} classes take {n_biases}")
    if (needed := size_of(included) + WEIGHT_SIZE * n_scores * len(included)) > room:
        raise ValueError(f"max_size is {room + n_biases}, but include and the bias need {needed + n_biases}")
    return room
