"""`Model`: a fitted classifier as plain data, which knows nothing about evolution."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .columns import Column, read_cells
from .runner import Runner
from .terms import Term, features_of, size_of, steps_of
from .text import format_model

_MAX_TYPESET_SIZE = 1000


class Model:
    """Scores that are a bias plus weighted terms, and a softmax over them.

    `weights` is shaped (scores, terms). Two classes have one score, the log-odds of `classes[1]`; more
    have one each. The label is the first class with the highest score. `info` holds figures that the fit
    measured, such as a validation loss.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        classes: Any,
        terms: Sequence[Term],
        weights: Any,
        biases: Any,
        info: dict[str, float] | None = None,
    ) -> None:
        self.biases = np.array(biases, np.float64).reshape(-1)
        merged: dict[Term, np.ndarray] = {}
        by_term = np.array(weights, np.float64).reshape(len(self.biases), len(terms)).T
        for term, weight in zip(terms, by_term, strict=True):
            if isinstance(term, float):
                self.biases += weight * term
            else:
                merged[term] = merged.get(term, 0.0) + weight
        terms = tuple(term for term, weight in merged.items() if weight.any())
        # Steps are set before terms, so that pickling never recurses down a long program.
        self.steps = tuple(steps_of(terms))
        self.terms = terms
        self.weights = np.array([merged[term] for term in terms]).reshape(len(terms), len(self.biases)).T
        self.columns = tuple(columns)
        self.classes = np.asarray(classes)
        self.info = dict(info or {})

    @cached_property
    def size(self) -> int:
        """What a reader must read: the terms' nodes, 2 for each non-zero weight and 1 for each bias."""
        return size_of(self.terms) + int(2 * np.count_nonzero(self.weights) + np.count_nonzero(self.biases))

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        """Positions in `columns` of those that the formula reads."""
        return tuple(sorted({feature.column for feature in features_of(self.terms)}))

    @property
    def plain_classes(self) -> list[Any]:
        """`classes` as Python's own str, int, float or bool."""
        return [label.item() if isinstance(label, np.generic) else label for label in self.classes.tolist()]

    def term_values(self, X: Any) -> np.ndarray:
        """Each term's value on each row, shaped (rows, terms)."""
        return self._runner.values(read_cells(X, self.columns, self.used_columns)).T

    def scores(self, X: Any) -> np.ndarray:
        """The scores before the softmax, shaped (rows, scores)."""
        return self._runner.scores(read_cells(X, self.columns, self.used_columns), self._head).T

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        scores = self.scores(X)
        return self.classes.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities shaped (rows, classes), in the order of `classes`."""
        scores = self.scores(X).T
        if len(scores) == 1:
            scores = np.vstack([np.zeros_like(scores), scores])
        scores -= scores.max(axis=0)
        # A loser by less than rounding must not tie with the winner that `predict` names.
        np.minimum(scores, -1e-15, out=scores, where=scores < 0)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=0)
        return scores.T

    # The exports import on first use: SymPy alone takes longer to import than most fits take to run.

    def to_sympy(self) -> Any:
        """The scores as SymPy expressions of symbols named as the columns, for `lambdify` or `subs`.

        Two classes give one expression, the log-odds of `classes[1]`. More give a `Tuple` of scores.
        """
        from .export.symbolic import to_sympy

        return to_sympy(self)

    def to_latex(self) -> str:
        """The printed formula as LaTeX for math mode, rounded as the text is."""
        from .export.latex import to_latex

        return to_latex(self)

    def to_python(self) -> str:
        """Source that defines `predict(columns)` and `predict_proba(columns)` and needs no package."""
        from .export.python import to_python

        return to_python(self)

    def to_sql(self, table: str | Sequence[str] = "data", keep: Sequence[str] = ()) -> str:
        """A query that gives the `keep` columns, the label and the probabilities of each row of `table`.

        Give a table in a schema as `("schema", "table")`.
        """
        from .export.sql import to_sql

        return to_sql(self, table, keep)

    def to_excel(self, path: str | os.PathLike[str], X: Any = None) -> None:
        """Write a workbook of live formulas, filled with the rows of `X` or else with one example row."""
        from .export.excel import to_excel

        to_excel(self, path, X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that `deap_cluster.load` reads."""
        from .storage import save

        save(self, path)

    def _repr_latex_(self) -> str | None:
        # A browser stalls on typesetting more, and the notebook then shows the plain text.
        return f"$${self.to_latex()}$$" if self.size <= _MAX_TYPESET_SIZE else None

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def __str__(self) -> str:
        return format_model(self)

    def __repr__(self) -> str:
        return f"<Model: {len(self.classes)} classes, {len(self.terms)} terms, size {self.size}>"

    def __getstate__(self) -> dict[str, Any]:
        # A runner holds addresses that mean nothing in another process.
        return {name: value for name, value in vars(self).items() if name != "_runner"}

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self.terms, self.used_columns)

    @cached_property
    def _head(self) -> np.ndarray:
        return np.ascontiguousarray(np.column_stack([self.biases, self.weights]))
