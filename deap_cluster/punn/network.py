"""Sparse product-unit networks, and what their genes mean.

Genes have a row for each possible hidden node and a last row for the biases. A node's row holds `links`
input numbers, as many exponents, and a coefficient for each output. Links are packed to the front, and a
weight of 0 is an absent connection. Class 0 has no output: its score is 0, which a softmax leaves free.
"""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from functools import partial, reduce
from typing import Any

import numpy as np

from ..evolution.individual import Individual, Space, fitness_with
from ..evolution.operators import Operator
from ..evolution.table_evaluation import TableEvaluation
from ..fitted import Model
from ..model.runner import Runner
from ..model.terms import Term, step


class NetworkSpace(Space):
    """The inputs and dimensions that a toolbox's networks share."""

    def __init__(
        self,
        inputs: Sequence[Term],
        n_outputs: int,
        max_nodes: int,
        max_links: int,
        fitness_weights: tuple[float, ...],
    ) -> None:
        self.fitness_weights = fitness_weights
        self.inputs = tuple(inputs)
        self.n_outputs = n_outputs
        self.max_nodes = max_nodes
        self.links = min(max_links, len(inputs))
        self.shape = (max_nodes + 1, 2 * self.links + n_outputs)
        self.layout = {"inputs": len(inputs), "outputs": n_outputs, "nodes": max_nodes, "links": self.links}

    def split(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Views of one network's input numbers, exponents, coefficients and biases."""
        links = self.links
        return (
            genes[:-1, :links],
            genes[:-1, links : 2 * links],
            genes[:-1, 2 * links :],
            genes[-1, 2 * links :],
        )

    def terms(self, genes: np.ndarray) -> list[Term]:
        """Equation 1 for each hidden node that exists."""
        sources, exponents, _, _ = self.split(genes)
        factors = (
            [step("pow", self.inputs[int(i)], power) for i, power in sorted(zip(*node, strict=True)) if power]
            for node in zip(sources.tolist(), exponents.tolist(), strict=True)
        )
        return [reduce(partial(step, "mul"), each) for each in factors if each]


class Network(Individual):
    """A product-unit individual. `len` is its number of connections."""

    space: NetworkSpace

    @classmethod
    def from_weights(cls, space: NetworkSpace, exponents: Any, coefficients: Any, biases: Any) -> "Network":
        """Build one from dense arrays shaped (nodes, inputs), (nodes, outputs) and (outputs,)."""
        network = cls(np.zeros(space.shape), space, fitness_with(space.fitness_weights))
        sources, powers, outgoing, offsets = space.split(network.genes)
        for node, dense in enumerate(np.asarray(exponents, np.float64)):
            linked = np.flatnonzero(dense)
            if not 1 <= len(linked) <= space.links or len(dense) != len(space.inputs):
                raise ValueError(
                    f"a node needs 1 to {space.links} non-zero exponents among {len(space.inputs)}"
                )
            sources[node, : len(linked)], powers[node, : len(linked)] = linked, dense[linked]
        outgoing[: len(exponents)], offsets[:] = coefficients, biases
        return network

    @property
    def n_nodes(self) -> int:
        """The number of hidden nodes."""
        return int(np.count_nonzero(self.genes[:-1, self.space.links]))

    @property
    def exponents(self) -> np.ndarray:
        """A dense copy, shaped (nodes, inputs)."""
        sources, powers, _, _ = self.space.split(self.genes)
        dense = np.zeros((self.space.max_nodes, len(self.space.inputs)))
        nodes, links = np.nonzero(powers)
        dense[nodes, sources[nodes, links].astype(np.int64)] = powers[nodes, links]
        return dense[powers[:, 0] != 0]

    @property
    def coefficients(self) -> np.ndarray:
        """A copy, shaped (nodes, outputs)."""
        _, powers, coefficients, _ = self.space.split(self.genes)
        return coefficients[powers[:, 0] != 0]

    @property
    def biases(self) -> np.ndarray:
        """A copy, shaped (outputs,)."""
        return self.space.split(self.genes)[3].copy()

    @property
    def weights(self) -> np.ndarray:
        """The existing connections' exponents, then coefficients, then biases. Assign to change them."""
        return self.genes.ravel()[self._weight_places()]

    @weights.setter
    def weights(self, values: np.ndarray) -> None:
        # Exactly 0 would delete a connection and leave a gap among the packed links.
        self.genes.ravel()[self._weight_places()] = np.where(np.asarray(values) == 0, 1e-300, values)
        del self.fitness.values

    @property
    def connections(self) -> int:
        """Non-zero exponents, coefficients and biases."""
        return int(np.count_nonzero(self.genes[:, self.space.links :]))

    def __len__(self) -> int:
        return self.connections

    def __repr__(self) -> str:
        return (
            f"<Network: {self.n_nodes} nodes, {self.connections} connections, fitness {self.fitness.values}>"
        )

    def _weight_places(self) -> np.ndarray:
        places = self.space.split(np.arange(self.genes.size).reshape(self.genes.shape))
        _, exponents, coefficients, _ = self.space.split(self.genes)
        return np.concatenate([places[1][exponents != 0], places[2][coefficients != 0], places[3]])


class Compilation(Operator):
    """`compile(network)` returns a `Model`: equations 2, 3 and 5, or for numbers the scaled output.

    With `capped=True`, a product of several inputs is kept from rising above its highest training value,
    which it would where a new row combines their extremes.
    """

    def __init__(self, evaluation: TableEvaluation) -> None:
        self.evaluation = evaluation

    def __call__(self, network: Network, capped: bool = False) -> Model:
        weights, biases = network.coefficients.T, network.biases
        if self.evaluation.objective.is_scaled:
            self.evaluation.check(network)
            slope, intercept = self.evaluation.scaling(network.genes[None])
            weights, biases = slope * weights, slope * biases + intercept
        elif len(biases) > 1:
            weights, biases = np.vstack([np.zeros_like(weights[0]), weights]), np.r_[0.0, biases]
        data, terms = self.evaluation.data, network.space.terms(network.genes)
        if capped:
            highest, inputs = (
                Runner(terms).values(data.cells).max(axis=1),
                np.count_nonzero(network.exponents, 1),
            )
            terms = [
                step("min", term, _rounded_up(top)) if count > 1 else term
                for term, top, count in zip(terms, highest.tolist(), inputs, strict=True)
            ]
        return Model.trained(data, terms, weights, biases)


def _rounded_up(value: float) -> float:
    return float(Context(prec=2, rounding=ROUND_CEILING).create_decimal_from_float(value))
