"""Proposes products of powers by a short run of the product-unit toolbox."""

from dataclasses import replace

import numpy as np

from .. import punn
from ..evolution.operators import Operator
from ..model.terms import Term, step
from .columns import Columns
from .scoring import ScoreTest, TermEvaluation
from .tuning import T


class UnitSearch(Operator):
    """`evolve_units(test)` returns promising terms."""

    def __init__(self, columns: Columns, size: int) -> None:
        self.columns, self.size = columns, size

    def __call__(self, test: ScoreTest, generator: np.random.Generator) -> list[Term]:
        if len(self.columns.positive) < 2:
            return []
        costs, data = test.costs, test.head.data
        chosen = np.sort(generator.permutation(len(self.columns.positive))[: T.maxin])
        inputs = [self.columns.positive[each] for each in chosen]
        toolbox = punn.make_toolbox(
            replace(data, labels=np.minimum(data.labels, 1), classes=np.arange(2)),
            max_nodes=1,
            max_links=4,
            growth=1.0,
            exponent_range=1.5,
            exponent_variance=0.05,
            inputs=[step("mul", each.scale, each.term) for each in inputs],
            random_state=generator,
        )
        links = toolbox.space.links
        factor_costs = costs.of([each.term for each in inputs]) + [[2 * T.op + T.const], [3 * costs.node_price]]

        def describe(genes: np.ndarray) -> np.ndarray:
            sources, exponents = genes[:, 0, :links].astype(np.int64), genes[:, 0, links : 2 * links]
            return (factor_costs[:, sources] * (exponents != 0)).sum(axis=2) - [[T.op], [costs.node_price]]

        def term_of(node: np.ndarray) -> Term:
            product: Term = 1.0
            for source, exponent in sorted(zip(node[:links].tolist(), node[links : 2 * links].round(1).tolist())):
                if exponent:
                    base = inputs[int(source)].term
                    product = step("mul", product, base if exponent == 1 else step("pow", base, exponent))
            return product

        evaluation = TermEvaluation(test, toolbox.evaluation.first_nodes, describe)
        toolbox.register("evaluate", evaluation)
        punn.evolve(toolbox.random_stack(self.size), toolbox, T.pu_gens)
        return [term_of(genes[0]) for genes in evaluation.shortlist(3)]
