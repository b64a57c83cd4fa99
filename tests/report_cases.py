"""Hand-written models and generated tables for the tests of the report."""

import numpy as np
import pandas as pd

import deap_cluster

MARKUP = '<img src=x onerror="document.title=1"></svg></style>&amp;{{7*7}}'
LONG = "a_very_long_name_" * 6
COLUMNS = f"""
column age: number, missing as 40, kept within [18, 80]
column `{MARKUP}`: number, missing as 2000000, kept within [1000, 90000000]
column {LONG}: category {{"<b>own</b>", "rent", "{LONG}"}}
column smokes: number, missing as 0, kept within [0, 1]
"""
TERMS = f"""
  + 0.05 * max(age - 50, 0)
  + 0.9 * (age > 30.5)
  - 0.4 * log(`{MARKUP}`)
  + 1.2 * ({LONG} == "<b>own</b>")
  + 0.7 * smokes
  + 4
"""
TEXTS = {
    "two classes": f'classes "no", "<i>yes</i>"\nscore ={TERMS}',
    "many classes": 'classes "a", "b", "<c>"\nscore["a"] = 0\n'
    f'score["b"] ={TERMS}score["<c>"] = 0.05 * age - 3\n',
    "regression": f"loss squared\nscore ={TERMS}",
}


def table(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": np.where(random.random(rows) < 0.05, np.nan, random.uniform(18, 80, rows).round(1)),
            MARKUP: np.exp(random.normal(14, 1.5, rows)).clip(1000, 9e7),
            LONG: random.choice(["<b>own</b>", "rent", LONG], rows),
            "smokes": random.integers(2, size=rows),
        }
    )


def written_model(kind, extra=""):
    return deap_cluster.parse(f"format 2\ntarget `<u>y</u>`\n{TEXTS[kind]}{extra}{COLUMNS}")


def outcomes(model, X, seed=0):
    """Outcomes that follow the model."""
    random = np.random.default_rng(seed)
    if model.classes is None:
        return model.predict(X) + random.normal(0, 0.5, len(X))
    return model.classes[(model.predict_proba(X).cumsum(axis=1) > random.random((len(X), 1))).argmax(axis=1)]


def fitted_case(kind):
    """A model with a record of its training rows, and those rows."""
    X, written = table(), written_model(kind)
    y = outcomes(written, X)
    return written.refit(X, y), X, y
