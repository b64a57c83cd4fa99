"""A formula as a DEAP individual, and what its genes mean.

Genes are rows of (kind, a, b, c, value, ...). Row 0 is the `Progress`. Then come the nodes, each
after its operands: a constant, a feature (column a, kind b, category c, fill `value`, then its scaling), or a
primitive with the rows of its operands. Then come the weights (node a, score b) of the standardised terms,
and the biases (score b).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..evolution.individual import Individual, Space
from ..model.primitives import BUILTINS, Primitive
from ..model.terms import Feature, Step, Term, step, steps_of

MAX_SIZE = 3000
_UNUSED, _CONSTANT, _FEATURE, _WEIGHT, _BIAS, _FIRST_PRIMITIVE = range(6)
_FEATURE_KINDS: Any = ("number", "in", "missing")


class Progress(NamedTuple):
    """Where a formula's search stands. The last `fresh` terms entered in the latest round."""

    rounds: int = 0
    lenient: bool = False
    node_price: float = 0.0
    fresh: int = 0


class FormulaSpace(Space):
    """The primitives and dimensions that a toolbox's formulas share."""

    shape = (MAX_SIZE + 2, 1 + len(Feature._fields))

    def __init__(self, primitives: Sequence[Primitive], n_columns: int, n_scores: int) -> None:
        own = [each for each in dict.fromkeys(primitives) if not each.is_builtin]
        self.primitives = (*BUILTINS.values(), *own)
        self.n_columns, self.n_scores = n_columns, n_scores
        self.layout = {
            "columns": n_columns,
            "scores": n_scores,
            "own primitives": [each.name for each in own],
        }
        self._kinds = {each.name: kind for kind, each in enumerate(self.primitives, _FIRST_PRIMITIVE)}

    def write(
        self,
        genes: np.ndarray,
        terms: Sequence[Term],
        weights: np.ndarray,
        biases: np.ndarray,
        progress: Progress,
    ) -> None:
        rows: list[tuple[float, ...]] = [(_UNUSED, *progress)]
        places: dict[Term, int] = {}

        def place(term: Term) -> int:
            if term not in places:
                places[term] = len(rows)
                if isinstance(term, Feature):
                    rows.append(
                        (
                            _FEATURE,
                            term.column,
                            _FEATURE_KINDS.index(term.kind),
                            sum(term.categories),
                            *term[3:],
                        )
                    )
                elif not isinstance(term, Step):
                    rows.append((_CONSTANT, 0, 0, 0, term))
            return places[term]

        for each in steps_of(terms):
            if each.primitive.name not in self._kinds:
                raise ValueError(f"a term uses {each.primitive.name!r}; add it to the toolbox's primitives")
            operands = list(map(place, each.operands))
            place(each)
            rows.append((self._kinds[each.primitive.name], *operands))
        for node, column in zip(list(map(place, terms)), weights.T.tolist(), strict=True):
            rows += [(_WEIGHT, node, score, 0, weight) for score, weight in enumerate(column) if weight]
        rows += [(_BIAS, 0, score, 0, bias) for score, bias in enumerate(biases.tolist())]
        genes[:] = 0
        genes[: len(rows)] = [row + (0,) * (self.shape[1] - len(row)) for row in rows]

    def read(self, genes: np.ndarray) -> tuple[list[Term], np.ndarray, np.ndarray]:
        """The terms, their weights shaped (scores, terms), and the biases."""
        nodes: dict[int, Term] = {}
        weights: dict[Term, np.ndarray] = {}
        biases = []
        for row in np.flatnonzero(genes[:, 0]).tolist():
            (kind, a, b, c), value = genes[row, :4].astype(np.int64).tolist(), genes[row, 4].item()
            if kind == _CONSTANT:
                nodes[row] = value
            elif kind == _BIAS:
                biases.append(value)
            elif kind == _FEATURE and a < self.n_columns:
                nodes[row] = Feature(a, _FEATURE_KINDS[b], (c,) * (b == 1), *genes[row, 4:].tolist())
            elif kind == _WEIGHT and b < self.n_scores:
                weights.setdefault(nodes[a], np.zeros(self.n_scores))[b] = value
            elif 0 <= kind - _FIRST_PRIMITIVE < len(self.primitives):
                primitive = self.primitives[kind - _FIRST_PRIMITIVE]
                nodes[row] = step(primitive, *(nodes[each] for each in (a, b, c)[: primitive.arity]))
            else:
                break
        if len(biases) != self.n_scores:
            raise ValueError("this formula was found for a table with other columns, classes or primitives")
        return list(weights), np.array(list(weights.values())).reshape(-1, self.n_scores).T, np.array(biases)


def progress_of(genes: np.ndarray) -> Progress:
    rounds, lenient, node_price, fresh = genes[0, 1:5].tolist()
    return Progress(int(rounds), bool(lenient), node_price, int(fresh))


class Formula(Individual):
    """A sum of weighted terms. `len` is their number, and `toolbox.compile` makes it a `Model`."""

    space: FormulaSpace

    def terms(self) -> list[Term]:
        return self.space.read(self.genes)[0]

    def __len__(self) -> int:
        return len(self.terms())

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Formula: {len(self)} terms, fitness {self.fitness.values}>"
