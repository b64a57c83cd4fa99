"""Fitted models, and not only generated ones, export and save with the same answers."""

import numpy as np
import pandas as pd
import pytest
from export_engines import ENGINES, assert_agrees
from model_shapes import extremes

import deap_cluster
from deap_cluster.model.primitives import BUILTINS

ESTIMATORS = [
    ("LGPClassifier", {"primitives": list(BUILTINS)}),
    ("LGPClassifier", {"rule": "paper"}),
    ("PUNNClassifier", {}),
]


def table_of(rows, seed):
    generator = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": np.where(generator.random(rows) < 0.1, np.nan, generator.normal(40, 12, rows).round()),
            "net income": generator.lognormal(10, 1, rows),
            "hair colour": generator.choice(np.array(["red", "None", "dark brown", None]), rows),
        }
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("name", "options"), ESTIMATORS)
def test_a_fitted_model_gives_the_same_answers_in_every_form(name, options, classes, tmp_path):
    X = table_of(200, 0)
    signal = X["age"].fillna(60) / 12 + np.log(X["net income"]) + 2 * X["hair colour"].isin(["red"])
    y = np.array(["low", "high", "top"])[pd.qcut(signal, classes, labels=False)]
    estimator = getattr(deap_cluster, name)(population_size=100, generations=15, random_state=0, **options)
    model = estimator.fit(X, y).model_
    assert model.terms

    table = table_of(100, 1)
    table.loc[: len(extremes) - 1, "age"] = extremes
    table.loc[6 : len(extremes) + 5, "net income"] = extremes
    table.loc[::9, "hair colour"] = "unseen"
    for engine in ENGINES:
        assert_agrees(model, table, engine(model, table))
    model.save(tmp_path / "model.json")
    loaded = deap_cluster.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict_proba(table), model.predict_proba(table))
    assert str(loaded) == str(model)
