"""`make_toolbox`: the product-unit operators, bound to a training table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.training import TrainingData
from ..evolution.budget import Budget
from ..evolution.clustering import KMeansClustering
from ..evolution.objective import SCALED, Fitness, read_task
from ..evolution.table_toolbox import SELECTIONS, TableToolbox
from ..model.features import plain_features, positive_features
from ..model.runner import Runner
from ..model.terms import Term
from ..settings import check_choice, check_count, check_number
from .algorithm import EitherMutation, Replication
from .annealing import WEIGHT_LIMIT, Annealing, ParametricMutation, SuccessRule
from .evaluation import CROSS_ENTROPY, HITS, SMALLEST_INPUT, NetworkEvaluation
from .network import Compilation, Network, NetworkSpace
from .refinement import Refinement
from .structure import STRUCTURAL_MUTATIONS, StructuralMutation, StructureChange, grows_freely


def make_toolbox(
    X: Any,
    y: Any = None,
    fitness: Fitness | None = None,
    *,
    task: str | None = None,
    fitness_weights: Sequence[float] | None = None,
    selection: str = "replication",
    tournament_size: int = 4,
    size_objective: bool = False,
    max_nodes: int = 6,
    max_links: int = 16,
    exponent_range: float = 5.0,
    coefficient_range: float = 10.0,
    exponent_variance: float = 0.01,
    coefficient_variance: float = 0.1,
    growth: float | None = None,
    clusters: int = 4,
    tolerance: float | None = None,
    scale_inputs: bool = True,
    inputs: Sequence[Term] | None = None,
    sample_weight: Any = None,
    random_state: Any = None,
    budget: Budget | None = None,
) -> TableToolbox:
    """A toolbox for product-unit networks, at the paper's settings by default.

    It has DEAP's usual aliases but `mate`, and `compile`, `outputs`, `case_errors`, `on`,
    `mutate_parametric`, `mutate_structural`, the five structural mutations, `accept`, `cluster` and `refine`.
    `toolbox.success_rule` holds the current mutation variances.

    X, y: raw rows and their labels or numbers, or `TrainingData` alone.
    fitness: for labels "cross_entropy" (the default), which maximises 1 / (1 + cross-entropy), or "hits"; for
        numbers "mse", the mean squared error of the best line through the outputs, or "penalised_mse", which
        adds a price for connections and steep exponents; or your function of (outputs, y), where y is the
        numbers or each row's position among the classes.
    task: "classification" or "regression". Without it the fitness decides, or else y's values do.
    fitness_weights: DEAP's weights for what your function returns. By default one value is maximised.
    selection: the paper's "replication" of the best tenth, "tournament" or "lexicase".
    size_objective: also minimise the number of connections. Several objectives select by NSGA-II.
    max_links: the most inputs that one node may have.
    exponent_range, coefficient_range: new weights are uniform within plus or minus these.
    growth: how often connections are added for each output, from 0 to 1, against how often they are
        removed. The paper leaves this open. A higher value gives larger networks. The default is 1/8, or 1
        for more than three classes and for "penalised_mse".
    tolerance: `refine` stops at a step that gains less than this share. The default is 0.01, or 0.001 in
        those cases.
    scale_inputs: whether every column is scaled to [1, 2], or only those that are not positive.
    inputs: positive terms for the networks to read, in place of the columns.
    random_state: without one, the operators follow `random.seed`.
    budget: another toolbox's, to share its deadline and threads.
    """
    ranges = (
        check_number("exponent_range", exponent_range, 1e-3, WEIGHT_LIMIT),
        check_number("coefficient_range", coefficient_range, 1e-3, WEIGHT_LIMIT),
    )
    variances = (
        check_number("exponent_variance", exponent_variance, 0, 1e3),
        check_number("coefficient_variance", coefficient_variance, 0, 1e3),
    )
    sizes = (check_count("max_nodes", max_nodes, 1, 100), check_count("max_links", max_links, 1, 256))
    check_choice("selection", selection, ("replication", *SELECTIONS))
    data, objective = read_task(
        X,
        y,
        fitness,
        builtins={"classification": (CROSS_ENTROPY, HITS), "regression": SCALED},
        task=task,
        fitness_weights=fitness_weights,
        size_objective=size_objective,
        sample_weight=sample_weight,
    )
    n_outputs = 1 if data.classes is None else len(data.classes) - 1
    space = NetworkSpace(_inputs_of(data, inputs, scale_inputs), n_outputs, *sizes, objective.weights)
    evaluation = NetworkEvaluation(space, data, objective, budget or Budget())
    usual_growth, usual_tolerance = (1.0, 0.001) if grows_freely(evaluation) else (0.125, 0.01)
    growth = usual_growth if growth is None else check_number("growth", growth, 0, 1)
    tolerance = usual_tolerance if tolerance is None else check_number("tolerance", tolerance, 1e-15, 1)
    settings = {
        "network": (ranges, variances, sizes, growth, clusters),
        "search": (objective, selection, tournament_size),
        "inputs": (inputs, scale_inputs),
    }
    toolbox = TableToolbox(data, random_state, settings, evaluation.budget)
    randomness = toolbox.randomness
    toolbox.success_rule = toolbox.stateful["success_rule"] = rule = SuccessRule(variances)
    changes = {name: StructureChange(name, space, ranges, randomness) for name in STRUCTURAL_MUTATIONS}

    prototype = Network(np.zeros(space.shape), space, objective.new_fitness())
    toolbox.define_individuals(prototype, changes["add_node"].randomise)
    toolbox.define_evaluation(evaluation)
    if selection == "replication" and len(objective.weights) == 1:
        toolbox.register("select", Replication())
    else:
        toolbox.define_selection("lexicase" if selection == "lexicase" else "tournament", tournament_size)
    for name, change in changes.items():
        toolbox.register(name, change)
    toolbox.register("mutate_parametric", ParametricMutation(space.links, rule, randomness))
    toolbox.register("mutate_structural", StructuralMutation(toolbox, growth))
    toolbox.register("mutate", EitherMutation(toolbox))
    toolbox.register("accept", Annealing(toolbox, rule))
    toolbox.register("cluster", KMeansClustering(randomness, clusters))
    toolbox.register("refine", Refinement(toolbox), tolerance=tolerance)
    toolbox.register("compile", Compilation(toolbox.evaluation))
    return toolbox


def _inputs_of(data: TrainingData, given: Sequence[Term] | None, scale_inputs: bool) -> Sequence[Term]:
    if given is not None:
        if len(given) and not Runner(given).values(data.cells).min() > 0:
            raise ValueError("the inputs of product units must be positive")
        return list(given) or [1.0]
    inputs = positive_features(data)
    if not scale_inputs:
        is_positive = np.fmin.reduce(data.cells, axis=0) > SMALLEST_INPUT
        inputs = [
            plain if plain.kind == "number" and is_positive[plain.column] else scaled
            for plain, scaled in zip(plain_features(data), inputs, strict=True)
        ]
    return inputs or [1.0]
