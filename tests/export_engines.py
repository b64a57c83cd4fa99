"""Runs each export the way that its user would. An engine takes a model and a table, and gives `Answers`."""

import sqlite3
import subprocess
from contextlib import closing
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import sympy
from database_servers import program
from python_calamine import CalamineWorkbook
from scipy.special import softmax


class Answers(NamedTuple):
    predictions: list
    probabilities: list | None = None
    scores: list | None = None


def assert_agrees(model, table, answers):
    predictions, probabilities, scores = answers
    if scores is not None:
        np.testing.assert_allclose(np.array(scores, float), model.scores(table), rtol=1e-9, atol=1e-9)
    if model.classes is None:
        np.testing.assert_allclose(np.array(predictions, float), model.predict(table), rtol=1e-9, atol=1e-9)
    else:
        expected = model.predict_proba(table)
        np.testing.assert_allclose(np.array(probabilities, float), expected, rtol=0, atol=1e-9)
        assert list(predictions) == model.predict(table).tolist()


def from_rows(model, rows):
    """Answers from rows that start with the prediction, the probabilities and the scores."""
    at = 1 + len(model.plain_classes)
    parts = [(row[0], row[1:at], row[at : at + len(model.biases)]) for row in rows]
    return Answers(*zip(*parts, strict=True))


def python_module(model):
    module = {}
    exec(model.to_python(), module)
    return module


def run_python(model, table):
    module = python_module(model)
    probabilities = None if model.classes is None else module["predict_proba"](table)
    return Answers(module["predict"](table), probabilities, module["scores"](table))


def from_sympy(model, values):
    if model.classes is None:
        return Answers(values[0])
    scores = np.array([np.zeros_like(values[0]), *values] if len(values) == 1 else values, float).T
    return Answers(model.classes[scores.argmax(axis=1)].tolist(), softmax(scores, axis=1))


def run_sympy(model, table, dummify=False):
    symbols = [sympy.Symbol(name) for name in table]
    function = sympy.lambdify(symbols, model.to_sympy(), dummify=dummify, docstring_limit=0)
    with np.errstate(all="ignore"):
        values = function(*(table[name].to_numpy() for name in table))
    values = values if isinstance(values, tuple) else [values]
    return from_sympy(model, [np.broadcast_to(each, len(table)) for each in values])


class Database:
    """An engine that stores a frame as `schema`.data, each column in the type that suits its dtype."""

    schema = "main"

    def __init__(self, dialect):
        self.dialect = dialect

    def rows(self, model, table, keep=()):
        return self.query(model.to_sql(f"{self.schema}.data", keep, dialect=self.dialect), table)

    def __call__(self, model, table):
        rows = self.rows(model, table.assign(position=range(len(table))), ["position"])
        return from_rows(model, [row[1:] for row in sorted(rows)])


class SQLite(Database):
    def query(self, sql, table):
        seconds = {name: cells.dt.total_seconds() for name, cells in table.items() if cells.dtype.kind == "m"}
        with closing(sqlite3.connect(":memory:")) as connection:
            table.assign(**seconds).to_sql("data", connection, index=False)
            return connection.execute(sql).fetchall()


class DuckDB(Database):
    def query(self, sql, table):
        # NaN stays NaN in a float column, which DuckDB tells apart from NULL.
        arrays = {name: pa.array(cells, from_pandas=cells.dtype.kind != "f") for name, cells in table.items()}
        with duckdb.connect(config={"threads": 1}) as connection:
            connection.from_arrow(pa.table(arrays)).create("data")
            return connection.execute(sql).fetchall()


class Server(Database):
    def __init__(self, dialect, connection):
        self.dialect, self.cursor = dialect, connection.cursor()
        self.schema, self.quote = ("public", '"') if dialect == "postgres" else ("tests", "`")

    def _type(self, dtype):
        types = {"b": "BOOLEAN", "i": "BIGINT", "f": "FLOAT(53)", "M": "DATE"}
        types["m"] = "INTERVAL" if self.dialect == "postgres" else "TIME(6)"
        return "FLOAT(24)" if dtype == np.float32 else types.get(dtype.kind, "TEXT")

    def _cells(self, cells):
        has_nan = self.dialect == "postgres" and cells.dtype in (np.float32, np.float64)
        plain = [None if pd.isna(cell) and not has_nan else cell for cell in cells.tolist()]
        return [cell.to_pytimedelta() if isinstance(cell, pd.Timedelta) else cell for cell in plain]

    def query(self, sql, table):
        names = (self.quote + name.replace(self.quote, 2 * self.quote) + self.quote for name in table)
        columns = (f"{name} {self._type(dtype)}" for name, dtype in zip(names, table.dtypes, strict=True))
        self.cursor.execute("DROP TABLE IF EXISTS data")
        self.cursor.execute(f"CREATE TABLE data ({', '.join(columns)})")
        rows = zip(*(self._cells(cells) for _, cells in table.items()), strict=True)
        places = ", ".join([f"({', '.join(['%s'] * table.shape[1])})"] * len(table))
        self.cursor.execute(f"INSERT INTO data VALUES {places}", [cell for row in rows for cell in row])
        self.cursor.execute(sql)
        return list(map(tuple, self.cursor.fetchall()))


def recalculated(paths, folder):
    """The rows of each workbook's first sheet, after LibreOffice has calculated it."""
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    options = ["--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    subprocess.run(
        [program("soffice"), profile, *options, *paths], check=True, capture_output=True, timeout=300
    )
    books = [CalamineWorkbook.from_path(folder / "out" / path.name) for path in paths]
    return [book.get_sheet_by_index(0, load_merged_cells=False).to_python() for book in books]
