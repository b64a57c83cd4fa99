"""Proposes products of powers by a short run of the product-unit toolbox."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from .. import punn
from ..evolution.operators import Operator
from ..model.terms import Term, step
from .evaluation import TermEvaluation
from .inputs import MOST_COLUMNS
from .plain import PlainTerms
from .scoring import ScoreTest
from .shapes import OPERATION_LENGTH, THRESHOLD_LENGTH, shapes_of

_GENERATIONS = 6
_SHORTLIST = 3


@dataclass
class UnitSearch(Operator):
    """`evolve_units(test, generator)` evolves networks of one node, and returns promising nodes as terms."""

    plain: PlainTerms
    size: int

    def __call__(self, test: ScoreTest, generator: np.random.Generator) -> list[Term]:
        positive, costs = self.plain.positive, test.costs
        if len(positive) < 2:
            return []
        inputs = [positive[i] for i in np.sort(generator.permutation(len(positive))[:MOST_COLUMNS])]
        toolbox = punn.make_toolbox(
            test.one_output_data,
            max_nodes=1,
            max_links=4,
            growth=1.0,
            exponent_range=1.5,
            exponent_variance=0.05,
            inputs=[step("mul", each.scale, each.term) for each in inputs],
            random_state=generator,
        )
        links, bases = toolbox.space.links, [each.term for each in inputs]
        product_cost = np.array([[OPERATION_LENGTH], [costs.node_price]])
        factor_costs = (
            costs.of(shapes_of(bases)) + product_cost + [[THRESHOLD_LENGTH], [2 * costs.node_price]]
        )

        def describe(genes: np.ndarray) -> np.ndarray:
            sources, exponents = genes[:, 0, :links].astype(np.int64), genes[:, 0, links : 2 * links]
            return (factor_costs[:, sources] * (exponents != 0)).sum(axis=2) - product_cost

        def term_of(genes: np.ndarray) -> Term:
            sources, exponents = (each[0] for each in toolbox.space.split(genes)[:2])
            powers = sorted(zip(sources.astype(np.int64).tolist(), exponents.round(1).tolist(), strict=True))
            factors = [
                bases[i] if power == 1 else step("pow", bases[i], power) for i, power in powers if power
            ]
            return reduce(partial(step, "mul"), factors) if factors else 1.0

        evaluation = TermEvaluation(test, toolbox.evaluation.first_nodes, describe)
        with evaluation.registered(toolbox):
            punn.evolve(toolbox.random_stack(self.size), toolbox, _GENERATIONS)
        return list(map(term_of, evaluation.shortlist(_SHORTLIST)))
