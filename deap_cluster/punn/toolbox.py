"""`make_toolbox`: the product-unit operators, bound to a training table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.training import TrainingData
from ..evolution.toolbox import Toolbox
from ..model.features import positive_features
from ..model.runner import Runner
from ..model.table import Table
from ..model.terms import Term
from ..settings import check_count, check_number
from .algorithm import EitherMutation, Replication
from .annealing import WEIGHT_LIMIT, Annealing, ParametricMutation, SuccessRule
from .clustering import KMeansClustering
from .evaluation import NetworkEvaluation
from .network import Compilation, Network, NetworkSpace
from .refinement import Refinement
from .structure import FEW_CLASSES, STRUCTURAL_MUTATIONS, StructuralMutation, StructureChange


def make_toolbox(
    X: Any,
    y: Any = None,
    *,
    max_nodes: int = 6,
    max_links: int = 16,
    exponent_range: float = 5.0,
    coefficient_range: float = 10.0,
    exponent_variance: float = 0.01,
    coefficient_variance: float = 0.1,
    growth: float | None = None,
    clusters: int = 4,
    tolerance: float | None = None,
    inputs: Sequence[Term] | None = None,
    sample_weight: Any = None,
    random_state: Any = None,
) -> Toolbox:
    """A toolbox for product-unit networks, at the paper's settings by default.

    Its aliases are individual, population, clone, map, evaluate, select, compile, mutate, mutate_parametric,
    mutate_structural, the five structural mutations, accept, cluster and refine. `toolbox.success_rule`
    holds the current mutation variances.

    X, y: raw rows and labels, or `TrainingData` alone.
    max_links: the most inputs that one node may have.
    exponent_range, coefficient_range: new weights are uniform within plus or minus these.
    growth: how often connections are added for each output, from 0 to 1, against how often they are
        removed. The paper leaves this open. A higher value gives larger networks. The default is 1/8, or 1
        for more than three classes.
    tolerance: `refine` stops at a step that gains less than this share. The default is 0.01, or 0.001 for
        more than three classes.
    inputs: positive terms for the networks to read, in place of the columns scaled to [1, 2].
    random_state: without one, the operators follow `random.seed`.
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
    data = TrainingData.of(X, y, sample_weight)
    usual_growth, usual_tolerance = (1.0, 0.001) if len(data.classes) > FEW_CLASSES else (0.125, 0.01)
    growth = usual_growth if growth is None else check_number("growth", growth, 0, 1)
    tolerance = usual_tolerance if tolerance is None else check_number("tolerance", tolerance, 1e-15, 1)
    settings = {"network": (ranges, variances, sizes, growth, clusters), "inputs": inputs}
    toolbox = Toolbox(data, random_state, settings)
    inputs = list(positive_features(data) if inputs is None else inputs) or [1.0]
    values = Runner(inputs).values(data.cells)
    if not values.min() > 0:
        raise ValueError("the inputs of product units must be positive")
    table = Table(np.log(values, out=values), data.targets, data.weights / data.weights.mean(), np.float32)
    space = NetworkSpace(inputs, len(data.classes) - 1, *sizes)
    randomness = toolbox.randomness
    toolbox.success_rule = toolbox.stateful["success_rule"] = rule = SuccessRule(variances)
    toolbox.evaluation = NetworkEvaluation(space, table)

    changes = {name: StructureChange(name, space, ranges, randomness) for name in STRUCTURAL_MUTATIONS}
    toolbox.define_individuals(Network(np.zeros(space.shape), space), changes["add_node"].randomise)
    for name, change in changes.items():
        toolbox.register(name, change)
    toolbox.register("evaluate", toolbox.evaluation)
    toolbox.register("mutate_parametric", ParametricMutation(space.links, rule, randomness))
    toolbox.register("mutate_structural", StructuralMutation(toolbox, growth))
    toolbox.register("mutate", EitherMutation(toolbox))
    toolbox.register("accept", Annealing(toolbox, rule))
    toolbox.register("select", Replication())
    toolbox.register("cluster", KMeansClustering(randomness, clusters))
    toolbox.register("refine", Refinement(table), tolerance=tolerance)
    toolbox.register("compile", Compilation(data))
    return toolbox
