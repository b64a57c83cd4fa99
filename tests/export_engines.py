"""Runs each export the way that its user would. An engine returns labels and probabilities."""

import sqlite3
import subprocess
from contextlib import closing

import duckdb
import numpy as np
import pyarrow as pa
import sympy
from python_calamine import CalamineWorkbook
from scipy.special import softmax


def python_module(model):
    module = {}
    exec(model.to_python(), module)
    return module


def run_python(model, table):
    module = python_module(model)
    return module["predict"](table), module["predict_proba"](table)


def from_scores(model, scores):
    scores = np.array([np.zeros_like(scores[0]), *scores] if len(scores) == 1 else scores, float).T
    return model.classes[scores.argmax(axis=1)].tolist(), softmax(scores, axis=1)


def run_sympy(model, table, dummify=False):
    symbols = [sympy.Symbol(name) for name in table]
    function = sympy.lambdify(symbols, model.to_sympy(), dummify=dummify, docstring_limit=0)
    with np.errstate(all="ignore"):
        scores = function(*(table[name].to_numpy() for name in table))
    scores = scores if isinstance(scores, tuple) else [scores]
    return from_scores(model, [np.broadcast_to(score, len(table)) for score in scores])


def query_sqlite(query, table):
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("data", connection, index=False)
        return connection.execute(query).fetchall()


def query_duckdb(query, table):
    # NaN stays NaN in a float column, which DuckDB tells apart from NULL.
    arrays = {name: pa.array(cells, from_pandas=cells.dtype.kind != "f") for name, cells in table.items()}
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("data", pa.table(arrays))
        return connection.execute(query).fetchall()


def _split(rows):
    return [row[0] for row in rows], [row[1:] for row in rows]


def run_sqlite(model, table):
    return _split(query_sqlite(model.to_sql("data"), table))


def run_duckdb(model, table):
    return _split(query_duckdb(model.to_sql("data"), table))


ENGINES = [run_python, run_sympy, run_sqlite, run_duckdb]


def recalculated(paths, folder):
    """The rows of each workbook's first sheet, after LibreOffice has calculated it."""
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out", *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    books = [CalamineWorkbook.from_path(folder / "out" / path.name) for path in paths]
    return [book.get_sheet_by_index(0, load_merged_cells=False).to_python() for book in books]


def assert_agrees(model, table, answers):
    labels, probabilities = answers
    np.testing.assert_allclose(np.array(probabilities, float), model.predict_proba(table), rtol=0, atol=1e-9)
    assert list(labels) == model.predict(table).tolist()
