"""`make_toolbox`: linear GP's operators, bound to a training table."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..evolution.budget import Budget
from ..evolution.objective import MSE, Fitness, read_task
from ..evolution.operators import Crossover, Operator
from ..evolution.table_toolbox import TableToolbox
from ..model.features import plain_features, standardised_features
from ..model.losses import n_scores_for
from ..model.primitives import ARITHMETIC, PrimitiveLike, as_primitives
from ..model.table import Table
from ..model.terms import Term
from ..settings import check_count
from .compilation import Compilation
from .expressions import ExpressionCrossover, ExpressionMutation
from .fitness import FITNESSES, ProgramEvaluation
from .graph import can_copy
from .instructions import Instruction
from .interpreter import Interpreter
from .liveness import N_FIELDS
from .parsing import Parsing
from .program import MAX_LENGTH, MAX_REGISTERS, Program, ProgramSpace
from .refinement import Refinement
from .simplification import Simplification
from .variation import ProgramMutation, SegmentCrossover


class RandomInstruction(Operator):
    """`instruction()` returns a random `Instruction`."""

    def __init__(self, mutation: ProgramMutation) -> None:
        self.mutation = mutation

    def __call__(self) -> Instruction:
        genes = np.zeros((1, 1, 3, N_FIELDS))  # the last instruction always writes the output
        self.mutation.randomise(genes)
        return self.mutation.space.decode(genes[0, 0, 0])


def make_toolbox(
    X: Any,
    y: Any = None,
    fitness: Fitness | None = None,
    *,
    task: str | None = None,
    fitness_weights: Sequence[float] | None = None,
    primitives: Iterable[PrimitiveLike] = ARITHMETIC,
    program_length: int = 32,
    n_registers: int = 4,
    selection: str = "tournament",
    tournament_size: int = 4,
    size_objective: bool = False,
    scale_inputs: bool | None = None,
    inputs: Sequence[Term] | None = None,
    sample_weight: Any = None,
    random_state: Any = None,
    budget: Budget | None = None,
) -> TableToolbox:
    """A DEAP toolbox of linear programs for a table.

    It has DEAP's usual aliases, and `compile`, `outputs`, `case_errors`, `on`, `parse`, `simplify`, `refine`
    and `instruction`.

    X, y: raw rows and their labels or numbers, or `TrainingData` alone. Above two classes, an individual has
        one program for each.
    fitness: for labels "cluster" (the default), "hits", "square" or "gaussian"; for numbers "mse", the mean
        squared error of the best line through the outputs; or your function of (outputs, y), where y is the
        numbers, or 1 for the program's class and 0 for the rest.
    task: "classification" or "regression". Without it the fitness decides, or else y's values do.
    fitness_weights: DEAP's weights for what your function returns. By default one value is maximised.
    primitives: built-in names and functions of one to three floats, which are compiled.
    program_length, n_registers: each program's numbers of instructions, live or not, and of registers.
    selection: "tournament" or "lexicase".
    size_objective: also minimise the number of live instructions. Several objectives select by NSGA-II.
    scale_inputs: whether programs read standardised columns. By default they do unless y is numbers.
    inputs: the terms that programs read, in place of the columns.
    random_state: without one, the operators follow `random.seed`.
    budget: another toolbox's, to share its deadline and threads.
    """
    primitives = as_primitives(primitives)
    check_count("program_length", program_length, 1, MAX_LENGTH)
    check_count("n_registers", n_registers, 1, MAX_REGISTERS)
    if scale_inputs not in (None, True, False):
        raise ValueError(f"scale_inputs must be True, False or None, got {scale_inputs!r}")
    data, objective = read_task(
        X,
        y,
        fitness,
        builtins={"classification": tuple(FITNESSES), "regression": (MSE,)},
        task=task,
        fitness_weights=fitness_weights,
        size_objective=size_objective,
        sample_weight=sample_weight,
    )
    scale_inputs = data.classes is not None if scale_inputs is None else bool(scale_inputs)
    settings = {
        "fitness": objective.fitness,
        "fitness_weights": objective.weights,
        "primitives": primitives,
        "program_length": program_length,
        "n_registers": n_registers,
        "selection": selection,
        "tournament_size": tournament_size,
        "size_objective": size_objective,
        "scale_inputs": scale_inputs,
        "inputs": inputs,
    }
    toolbox = TableToolbox(data, random_state, settings, budget)
    if inputs is None:
        inputs = standardised_features(data) if scale_inputs else plain_features(data)
    n_programs = 1 if data.classes is None else n_scores_for(len(data.classes))
    space = ProgramSpace(list(inputs) or [0.0], primitives, n_registers, (n_programs, program_length))
    drawing = ProgramMutation(space, toolbox.randomness)
    mutation: ProgramMutation | ExpressionMutation = drawing
    crossover: Crossover = SegmentCrossover(toolbox.randomness)
    if data.classes is None and can_copy(primitives):
        mutation = ExpressionMutation(space, toolbox.randomness)
        crossover = ExpressionCrossover(mutation)
    prototype = Program(np.zeros(space.shape), space, objective.new_fitness())
    toolbox.interpreter = Interpreter(space, Table.of(data, space.inputs), toolbox.budget)
    evaluation = ProgramEvaluation(toolbox.interpreter, data, objective)

    toolbox.define_individuals(prototype, mutation.randomise)
    toolbox.define_evaluation(evaluation)
    toolbox.define_selection(selection, tournament_size)
    toolbox.register("mate", crossover)
    toolbox.register("mutate", mutation)
    toolbox.register("compile", Compilation(evaluation))
    toolbox.register("parse", Parsing(prototype, data.columns))
    toolbox.register("simplify", Simplification(evaluation))
    toolbox.register("refine", Refinement(toolbox, evaluation))
    toolbox.register("instruction", RandomInstruction(drawing))
    return toolbox
