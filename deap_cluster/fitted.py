"""`Model`: a fitted predictor with everything that a user can do with it."""

import codecs
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from .model import contributions, storage
from .model.predictor import Predictor
from .model.primitives import PrimitiveLike
from .model.summary import format_model
from .model.syntax import known_primitives
from .model.text import term_names
from .model.text_reader import from_text
from .model.text_writer import to_text
from .model.words import describe_term

_MAX_TYPESET_SIZE = 1000


class Model(Predictor):
    """A formula that predicts, explains itself, exports, saves, and can be edited as text and refitted.

    Get one from `estimator.model_`, `toolbox.compile(best)`, `deap_cluster.load` or `deap_cluster.parse`, and
    print it. Its score is a bias plus weighted `terms`. Two classes share one score, the log-odds of
    `classes[1]`, and more have one each. A regression has one score, and its `classes` are None.
    """

    @property
    def term_names(self) -> list[str]:
        """Each term as it prints, in the order of `terms`."""
        return term_names(self)

    @property
    def term_descriptions(self) -> list[str]:
        """Each term in plain words, in the order of `terms`."""
        return [describe_term(self, term) for term in self.terms]

    def contributions(self, X: Any, by: str = "term", label: Any = None) -> pd.DataFrame:
        """Why each row gets its score: a frame whose rows sum to the scores.

        Its first column, "baseline", is the score of `typical_row`. Each other one says how far a term, or
        with `by="column"` an input column that the formula reads, moves the row's score away from that. A
        term of several columns is split between them by Shapley's rule, so a typical cell contributes 0.

        label: the class whose score is explained. Above two classes it is needed; else it is `classes[1]`.
        """
        return contributions.contributions(self, X, by, label)

    @property
    def importances(self) -> np.ndarray:
        """Each input column's share of how much the score varies, in the order of `columns`.

        It is the mean distance of the column's contribution from its average, with each column spread as in
        training and independent of the others. The shares sum to 1, unless the score is constant.
        """
        return contributions.importances(self)

    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        class_weight: Any = None,
        weight_meaning: str = "auto",
    ) -> Self:
        """A new model with the same terms, loss and monotone directions, and weights fitted to these rows.

        Thresholds, the ranges that columns are held in and what missing cells count as all stay. A term that
        is the same on every row keeps its weight. The other arguments mean what they do for the estimators.
        """
        from .model.refit import refit  # needs SciPy, which predicting does not

        return refit(self, X, y, sample_weight, class_weight, weight_meaning)

    def to_text(self) -> str:
        """The whole model as exact text, one term a line, to edit and give to `deap_cluster.parse`."""
        return to_text(self)

    # The exports import on first use: SymPy alone takes longer to import than most fits take to run.

    def to_sympy(self) -> Any:
        """The formula as SymPy expressions of symbols named as the columns, for `lambdify` or `subs`.

        A regression gives its prediction, two classes the log-odds of `classes[1]`, and more a `Tuple` of
        scores. `doit()` turns the result into SymPy's own functions, for algebra.
        """
        from .export.symbolic import to_sympy

        return to_sympy(self)

    def to_latex(self) -> str:
        """The printed formula as LaTeX for math mode, rounded as the text is."""
        from .export.latex import to_latex

        return to_latex(self)

    def to_python(self) -> str:
        """Source that needs no package, and defines `predict`, `scores` and for classes `predict_proba`."""
        from .export.python import to_python

        return to_python(self)

    def to_sql(
        self, table: str | Sequence[str] = "data", keep: Sequence[str] = (), *, dialect: str | None = None
    ) -> str:
        """A query for the `keep` columns, the prediction, any probabilities and the score of each row.

        `table` is a name, "schema.name", or a tuple of such parts if one holds a dot. `dialect` is "sqlite",
        "duckdb", "postgres", "mysql" or another of SQLGlot's. The default suits SQLite and DuckDB.
        """
        from .export.sql import to_sql

        return to_sql(self, table, keep, dialect)

    def to_excel(self, path: str | os.PathLike[str], X: Any = None) -> None:
        """Write a workbook of live formulas, filled with the rows of `X` or else with the typical row."""
        from .export.excel import to_excel

        to_excel(self, path, X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that `deap_cluster.load` reads."""
        storage.save(self, path)

    def _repr_latex_(self) -> str | None:
        # A browser stalls on typesetting more, and the notebook then shows the plain text.
        return f"$${self.to_latex()}$$" if self.size <= _MAX_TYPESET_SIZE else None

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def __str__(self) -> str:
        return format_model(self)


def load(path: str | os.PathLike[str], primitives: Iterable[PrimitiveLike] = ()) -> Model:
    """Read a file that `Model.save` wrote, or one that holds the text of `Model.to_text`.

    `primitives` supplies your own functions, matched by name. Nothing in the file is run as code.
    """
    known = known_primitives(primitives)
    with Path(path).open("rb") as file:
        data = file.read(storage.MAX_BYTES + 1)
    try:
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's > writes
        encoding = "utf-16" if is_utf16 else "utf-8-sig"
        if len(data) > storage.MAX_BYTES or data[:1000].decode(encoding, "ignore").lstrip()[:1] in "{[":
            return storage.from_json(Model, data, known)
        return from_text(Model, data.decode(encoding), known)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"cannot load {path}: it is not a model, or line {line} is not saved as UTF-8"
        ) from None
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def parse(text: str, primitives: Iterable[PrimitiveLike] = ()) -> Model:
    """The model in a text that `Model.to_text` wrote, and that you may have edited.

    `primitives` supplies your own functions, matched by name. Nothing in the text is run as code. A mistake
    raises a ValueError that gives its line and cause.
    """
    if not isinstance(text, str):
        raise TypeError(f"parse takes a model's text, not {type(text).__name__}; open a file with load")
    return from_text(Model, text, known_primitives(primitives))
