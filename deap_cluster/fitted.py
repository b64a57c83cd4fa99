"""`Model`: a fitted predictor with everything that a user can do with it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .model import storage
from .model.predictor import Predictor
from .model.primitives import PrimitiveLike
from .model.summary import format_model
from .model.syntax import known_primitives

_MAX_TYPESET_SIZE = 1000


class Model(Predictor):
    """A bias plus weighted terms, which predicts, prints, exports and saves."""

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
    """Read a model that `Model.save` wrote. `primitives` supplies your own functions, matched by name."""
    known = known_primitives(primitives)
    with Path(path).open("rb") as file:
        data = file.read(storage.MAX_BYTES + 1)
    try:
        return storage.from_json(Model, data, known)
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None
