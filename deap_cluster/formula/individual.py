"""A formula as a DEAP individual, and what its genes mean.

Genes are rows of (kind, a, b, c, value, ...), and hold the formula's terms. Each node comes after its
operands: a constant; a feature (column a, kind b, last category c, fill `value`, then its scaling), after a
row for each other category in its set; or a primitive with the rows of its operands. Then a row (node a,
score b) puts a term in a score, and a bias row stands for each score. Rows of kind 0 mean nothing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..evolution.individual import Individual, Space
from ..model.primitives import BUILTINS, Primitive
from ..model.terms import Feature, Step, Term, step, steps_of

_MEMBER, _UNUSED, _CONSTANT, _FEATURE, _WEIGHT, _BIAS, _FIRST_PRIMITIVE = range(-1, 6)
_FEATURE_KINDS: Any = ("number", "in", "missing", "rank")
_WIDTH = 1 + len(Feature._fields)
_BEFORE_OWN = 15  # built-in primitives; a user's own keep the numbers that follow when more are added


def size_limit(n_scores: int) -> int:
    """The size that no formula exceeds."""
    return min(max(3000, 400 * n_scores), 40_000)


class FormulaSpace(Space):
    """The primitives and dimensions that a toolbox's formulas share."""

    def __init__(self, primitives: Sequence[Primitive], n_columns: int, n_scores: int) -> None:
        own, builtins = (
            [each for each in dict.fromkeys(primitives) if not each.is_builtin],
            [*BUILTINS.values()],
        )
        self.primitives = (*builtins[:_BEFORE_OWN], *own, *builtins[_BEFORE_OWN:])
        self.n_columns, self.n_scores = n_columns, n_scores
        self.shape = (size_limit(n_scores) + 2, _WIDTH)
        self.layout = {
            "columns": n_columns,
            "scores": n_scores,
            "own primitives": [each.name for each in own],
        }
        self._kinds = {each.name: kind for kind, each in enumerate(self.primitives, _FIRST_PRIMITIVE)}

    def upgrade(self, genes: np.ndarray) -> np.ndarray:
        if genes.shape[2:] != (_WIDTH,) or genes.shape[1] != size_limit(1) + 2:
            return genes
        return np.pad(genes, [(0, 0), (0, self.shape[0] - genes.shape[1]), (0, 0)])

    def rows_of(self, scores: Sequence[Sequence[Term]]) -> np.ndarray:
        """As many rows of genes as each score's terms need."""
        rows: list[tuple[float, ...]] = []
        places: dict[Term, int] = {}

        def place(term: Term) -> int:
            if term not in places:
                if isinstance(term, Feature):
                    *others, last = term.categories or (0,)
                    rows.extend((_MEMBER, each) for each in others)
                    rows.append((_FEATURE, term.column, _FEATURE_KINDS.index(term.kind), last, *term[3:]))
                elif not isinstance(term, Step):
                    rows.append((_CONSTANT, 0, 0, 0, term))
                places[term] = len(rows) - 1
            return places[term]

        for each in steps_of(term for terms in scores for term in terms):
            if each.primitive.name not in self._kinds:
                raise ValueError(f"a term uses {each.primitive.name!r}; add it to the toolbox's primitives")
            rows.append((self._kinds[each.primitive.name], *map(place, each.operands)))
            place(each)
        for score, terms in enumerate(scores):
            rows += [*[(_WEIGHT, place(term), score) for term in terms], (_BIAS, 0, score)]
        return np.array([row + (0,) * (_WIDTH - len(row)) for row in rows], np.float64)

    def write(self, genes: np.ndarray, scores: Sequence[Sequence[Term]]) -> None:
        """Put each score's terms in the genes, unless they are too many."""
        if len(rows := self.rows_of(scores)) <= len(genes):
            genes[: len(rows)], genes[len(rows) :] = rows, 0

    def read(self, genes: np.ndarray) -> list[list[Term]]:
        """Each score's terms."""
        nodes: dict[int, Term] = {}
        scores: list[list[Term]] = [[] for _ in range(self.n_scores)]
        members: list[int] = []
        n_biases, used = 0, np.flatnonzero(genes[:, 0])
        for row, numbers in zip(used.tolist(), genes[used].tolist(), strict=True):
            kind, a, b, c = map(int, numbers[:4])
            if kind == _CONSTANT:
                nodes[row] = numbers[4]
            elif kind == _MEMBER:
                members.append(a)
            elif kind == _BIAS:
                n_biases += 1
            elif kind == _FEATURE and a < self.n_columns:
                nodes[row], members = (
                    Feature(a, _FEATURE_KINDS[b], (*members, c) * (b == 1), *numbers[4:]),
                    [],
                )
            elif kind == _WEIGHT and b < self.n_scores:
                scores[b].append(nodes[a])
            elif 0 <= kind - _FIRST_PRIMITIVE < len(self.primitives):
                primitive = self.primitives[kind - _FIRST_PRIMITIVE]
                nodes[row] = step(primitive, *(nodes[each] for each in (a, b, c)[: primitive.arity]))
            else:
                break
        if n_biases != self.n_scores:
            raise ValueError("this formula was found for a table with other columns, classes or primitives")
        return scores

    def pack(self, terms: Sequence[Term]) -> np.ndarray:
        """A list of terms as rows of genes."""
        return self.rows_of([terms, *[[]] * (self.n_scores - 1)])

    def unpack(self, rows: np.ndarray) -> list[Term]:
        return self.read(rows)[0]


class Formula(Individual):
    """A sum of weighted terms. `len` is their number, and `toolbox.compile` makes it a `Model`.

    Its genes hold the terms of the best formula so far. Once it has been evaluated or mutated, `search` holds
    the `State` from which the next round goes on.
    """

    space: FormulaSpace
    search: Any = None

    def terms(self) -> list[Term]:
        """The terms in the genes."""
        return list(dict.fromkeys(term for terms in self.space.read(self.genes) for term in terms))

    def __len__(self) -> int:
        return len(self.terms())

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Formula: {len(self)} terms, fitness {self.fitness.values}>"
