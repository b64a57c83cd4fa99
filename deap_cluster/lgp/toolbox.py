"""`make_toolbox`: linear GP's operators, bound to a training table."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from deap import tools

from ..data.training import TrainingData
from ..evolution.individual import MaxFitness, SizeFitness
from ..evolution.operators import Tournament
from ..evolution.toolbox import Toolbox
from ..model.features import standardised_features
from ..model.losses import n_scores_for
from ..model.primitives import ARITHMETIC, PrimitiveLike, as_primitives
from ..model.table import Table
from ..model.terms import Term
from ..settings import check_choice, check_count
from .fitness import FITNESSES, BatchFitness, Fitness, ProgramEvaluation
from .interpreter import Interpreter
from .program import MAX_LENGTH, MAX_REGISTERS, Program, ProgramSpace
from .rules import Compilation
from .variation import ProgramMutation, SegmentCrossover


def make_toolbox(
    X: Any,
    y: Any = None,
    fitness: Fitness = "cluster",
    *,
    primitives: Iterable[PrimitiveLike] = ARITHMETIC,
    program_length: int = 32,
    n_registers: int = 4,
    tournament_size: int = 4,
    size_objective: bool = False,
    inputs: Sequence[Term] | None = None,
    sample_weight: Any = None,
    random_state: Any = None,
) -> Toolbox:
    """A toolbox with individual, population, clone, map, evaluate, mate, mutate, select and compile.

    X, y: raw rows and labels, or `TrainingData` alone. More than two classes give one program a class.
    fitness: "hits", "square", "cluster", "gaussian", or a function of (outputs, y) to maximise, where y is 1
        for the program's class and 0 for the rest.
    primitives: built-in names and plain functions of one to three floats, which are compiled.
    size_objective: also minimise the number of live instructions; `select` is then NSGA-II.
    inputs: the terms that programs read, in place of the standardised columns.
    random_state: without one, the operators follow `random.seed`.
    """
    if not callable(fitness) and not isinstance(fitness, BatchFitness):
        check_choice("fitness", fitness, FITNESSES)
    settings: dict[str, Any] = {
        "fitness": fitness,
        "primitives": as_primitives(primitives),
        "program_length": check_count("program_length", program_length, 1, MAX_LENGTH),
        "n_registers": check_count("n_registers", n_registers, 1, MAX_REGISTERS),
        "tournament_size": tournament_size,
        "size_objective": size_objective,
        "inputs": inputs,
    }
    data = TrainingData.of(X, y, sample_weight)
    toolbox = Toolbox(data, random_state, settings)
    inputs = list(standardised_features(data) if inputs is None else inputs) or [0.0]
    shape = (n_scores_for(len(data.classes)), program_length)
    space = ProgramSpace(inputs, settings["primitives"], n_registers, shape)
    mutation = ProgramMutation(space, toolbox.randomness)
    model = Program(np.zeros(space.shape), space, SizeFitness() if size_objective else MaxFitness())

    toolbox.define_individuals(model, mutation.randomise)
    toolbox.interpreter = Interpreter(space, Table.of(data, inputs))
    toolbox.register("evaluate", ProgramEvaluation(toolbox.interpreter, data, fitness, size_objective))
    toolbox.register("mate", SegmentCrossover(toolbox.randomness))
    toolbox.register("mutate", mutation)
    toolbox.register("compile", Compilation(data, fitness if isinstance(fitness, str) else "cluster"))
    toolbox.register("select", Tournament(toolbox.randomness, tournament_size))
    if size_objective:
        toolbox.register("select", tools.selNSGA2, nd="log")
    return toolbox
