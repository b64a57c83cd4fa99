"""Fitted models, and not only generated ones, export and save with the same answers."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from export_cases import NO_WAVES
from export_engines import assert_agrees, run_python, run_sympy
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import examples, extremes

import deap_cluster
from deap_cluster.data.training import TrainingData
from deap_cluster.model.features import plain_features

SEARCH = {"population_size": 100, "generations": 15}
CLASSIFIERS = {
    "programs": ("LGPClassifier", SEARCH | {"primitives": list(NO_WAVES)}),
    "paper": ("LGPClassifier", SEARCH | {"rule": "paper"}),
    "units": ("PUNNClassifier", SEARCH),
    "formula": ("FormulaClassifier", {}),
}
REGRESSORS = {
    "law": ("LGPRegressor", SEARCH),
    "network": ("PUNNRegressor", SEARCH),
    "squared": ("FormulaRegressor", {}),
    "huber": ("FormulaRegressor", {"loss": "huber", "extrapolate": True}),
    "poisson": ("FormulaRegressor", {"loss": "poisson"}),
}
CASES = [
    *((name, classes) for name in CLASSIFIERS for classes in (2, 3)),
    *((name, 0) for name in REGRESSORS),
]


def table_of(rows, seed):
    generator = np.random.default_rng(seed)
    levels = pd.CategoricalDtype(["school", "college", "doctorate"], ordered=True)
    return pd.DataFrame(
        {
            "age": np.where(generator.random(rows) < 0.1, np.nan, generator.normal(40, 12, rows).round()),
            "net income": generator.lognormal(10, 1, rows),
            "hair colour": generator.choice(np.array(["red", "None", "dark brown", None]), rows),
            "education": pd.Series(generator.choice(levels.categories, rows), dtype=levels),
            "zip": generator.choice(["02134", "10001", "00501"], rows),
            "smoker": generator.random(rows) < 0.3,
        }
    )


@cache
def fitted(name, classes):
    X = table_of(300, 0)
    signal = X["age"].fillna(60) / 12 + np.log(X["net income"]) + 2 * X["hair colour"].isin(["red"])
    signal += X["education"].cat.codes + (X["zip"] == "02134") * (1 + X["smoker"])
    y = np.array(["low", "high", "top"])[pd.qcut(signal, classes, labels=False)] if classes else signal
    kind, options = (CLASSIFIERS | REGRESSORS)[name]
    return getattr(deap_cluster, kind)(random_state=0, **options).fit(X, y).model_


@pytest.fixture(scope="module")
def new_rows():
    table = table_of(60, 1).astype({"education": object})
    table.loc[: len(extremes) - 1, "age"] = extremes
    table.loc[6 : len(extremes) + 5, "net income"] = extremes
    table.loc[::9, ["hair colour", "education", "zip"]] = "unseen"
    return table


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_a_fitted_model_gives_the_same_answers_in_every_form(name, classes, engine, new_rows):
    model = fitted(name, classes)
    assert model.terms
    assert_agrees(model, new_rows, engine(model, new_rows))


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_a_saved_model_exports_the_same(name, classes, new_rows, tmp_path):
    model = fitted(name, classes)
    model.save(tmp_path / "model.json")
    loaded = deap_cluster.load(tmp_path / "model.json")
    assert np.array_equal(loaded.scores(new_rows), model.scores(new_rows))
    assert (str(loaded), loaded.to_sql()) == (str(model), model.to_sql())


@pytest.mark.parametrize("dialect", [None, "sqlite", "duckdb", "postgres", "mysql"])
def test_a_default_formulas_sql_is_under_three_times_as_long_as_its_text(dialect):
    for model in (fitted("formula", 2), fitted("squared", 0)):
        assert len(model.to_sql(dialect=dialect)) < 3 * len(model.to_text())


def as_text(cells):
    return cells.astype(object).map(str, na_action="ignore")


def padded(cells):
    return as_text(cells).map(" {}  ".format, na_action="ignore")


RESPELT = [as_text, padded, lambda cells: as_text(cells).str.upper(), lambda cells: padded(cells).str.title()]
DISGUISES = {
    "age": [*RESPELT, "Int64", "float32", lambda cells: as_text(cells).fillna("N/A")],
    "net income": [as_text, padded],
    "hair colour": [*RESPELT, "string", lambda cells: cells.fillna("")],
    "education": RESPELT,
    "zip": [padded, "int64", "float64", "float32", lambda cells: cells.astype(float).astype(str)],
    "smoker": [*RESPELT, "boolean", "int8", "float64", lambda cells: cells.astype(int).astype(str)],
}


@cache
def model_of_every_feature():
    data = TrainingData.of(table_of(300, 0), np.arange(300) % 2, None, task="classification")
    terms = plain_features(data)
    weights = np.random.default_rng(0).normal(size=len(terms)) / [1 + term.fill for term in terms]
    return deap_cluster.Model.trained(data, terms, [weights], [0.0])


def test_other_case_padding_and_dtypes_change_no_prediction(engine):
    model, table = model_of_every_feature(), table_of(25, 2)
    assert len(model.used_columns) == len(DISGUISES)

    @examples(4 if engine is run_sympy else 12)
    @given(st.fixed_dictionaries({name: st.sampled_from(ways) for name, ways in DISGUISES.items()}))
    def unchanged(ways):
        other = pd.DataFrame(
            {
                name: way(table[name]) if callable(way) else table[name].astype(way)
                for name, way in ways.items()
            }
        )
        assert np.array_equal(model.scores(other), model.scores(table))
        assert_agrees(model, table, engine(model, other))
        if engine is run_python:
            assert_agrees(model, table, engine(model, pl.from_pandas(other)))

    unchanged()
