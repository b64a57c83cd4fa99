"""`make_toolbox`: the operators that grow a formula, bound to a training table."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from deap import tools

from ..data.training import TrainingData
from ..evolution.toolbox import Toolbox
from ..model.losses import n_scores_for
from ..model.primitives import PrimitiveLike, as_primitives
from ..settings import check_count
from .front import Compilation, Front
from .individual import MAX_SIZE, Formula, FormulaSpace, Progress
from .problem import FormulaEvaluation, Problem
from .programs import ProgramSearch
from .round import Round
from .units import UnitSearch

PRIMITIVES = ("add", "sub", "mul", "min", "max", "gt")
SEARCH_SIZE = 100


def make_toolbox(
    X: Any,
    y: Any = None,
    *,
    max_size: int | None = None,
    primitives: Iterable[PrimitiveLike] = PRIMITIVES,
    search_size: int = SEARCH_SIZE,
    sample_weight: Any = None,
    random_state: Any = None,
) -> Toolbox:
    """A toolbox with individual, population, clone, map, evaluate, mutate, select, compile and front.

    An individual starts as the class priors, and `mutate` gives it one round of the search. That calls
    `evolve_programs` and `evolve_units`, each of which takes a `ScoreTest` and a NumPy generator and
    returns a list of terms.

    X, y: raw rows and labels, or `TrainingData` alone.
    max_size: the largest `Model.size` allowed. No formula exceeds 3,000.
    primitives: what the evolved programs are made of; see `lgp.make_toolbox`.
    search_size: the population of each run that looks for terms.
    random_state: without one, the operators follow `random.seed`.
    """
    settings: dict[str, Any] = {
        "max_size": MAX_SIZE if max_size is None else min(check_count("max_size", max_size), MAX_SIZE),
        "primitives": as_primitives(primitives),
        "search_size": check_count("search_size", search_size, 2),
    }
    search_size = settings["search_size"]
    data = TrainingData.of(X, y, sample_weight)
    n_biases = len(data.classes) - 1
    if settings["max_size"] < n_biases:
        raise ValueError(f"max_size is {max_size}, but the biases of {n_biases + 1} classes take {n_biases}")
    toolbox = Toolbox(data, random_state, settings)
    space = FormulaSpace(settings["primitives"], len(data.columns), n_scores_for(len(data.classes)))
    problem = Problem(data, space, settings["max_size"] - n_biases)
    priors = Formula(np.zeros(space.shape), space)
    problem.store(priors.genes, problem.priors, Progress())

    toolbox.define_individuals(priors, partial(np.copyto, src=priors.genes))
    toolbox.round = Round(toolbox, problem)
    toolbox.register("evaluate", FormulaEvaluation(problem))
    toolbox.register("mutate", toolbox.round)
    toolbox.register("evolve_programs", ProgramSearch(problem.plain, settings["primitives"], search_size))
    toolbox.register("evolve_units", UnitSearch(problem.plain, search_size))
    toolbox.register("select", tools.selBest)
    toolbox.register("compile", Compilation(problem))
    toolbox.register("front", Front(problem))
    return toolbox
