"""Monotone directions, the most columns in a term, and terms that must stay."""

import numpy as np
import pandas as pd
import pytest

from deap_cluster import FormulaClassifier, FormulaRegressor
from deap_cluster.model.terms import features_of

GRADES = ["low", "middle", "high", "top"]


def table(rows=1200, seed=0, spread=1.0):
    """A target that rises and falls in every column."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(spread * generator.normal(size=(rows, 3)), columns=["a", "b", "c"])
    grade = generator.integers(4, size=rows)
    X["size"] = generator.lognormal(0, spread, rows).clip(1e-3, 1e6)
    X["kind"] = generator.choice(["p", "q", "r"], rows)
    X["grade"] = pd.Categorical.from_codes(grade, GRADES, ordered=True)
    y = X.a + np.sin(3 * X.a) + X.a * X.b - X.b * (X.kind == "p") + X.c**2 + np.log(X["size"]) + grade % 3
    return X, y + 0.3 * generator.normal(size=rows)


@pytest.mark.parametrize("extrapolate", [False, True])
@pytest.mark.parametrize("kind", [FormulaRegressor, FormulaClassifier])
def test_directions_hold_on_any_input_and_after_a_refit(kind, extrapolate):
    directions = {"a": 1, "b": -1, "size": 1, "grade": 1}
    (X, y), (new, _) = table(), table(2000, 1, spread=4)
    y = y > y.median() if kind is FormulaClassifier else y
    model = kind(monotonic_cst=directions, extrapolate=extrapolate, random_state=0).fit(X, y).model_
    assert model.monotonic == directions
    assert {0, 3, 5} <= set(model.used_columns)
    for each in model, model.refit(X, y.to_numpy()[::-1]):
        for name, sign in directions.items():
            higher = np.minimum(new.grade.cat.codes + 1, 3)
            moved = pd.Categorical.from_codes(higher, GRADES) if name == "grade" else new[name] + new.c.abs()
            assert (sign * (each.scores(new.assign(**{name: moved})) - each.scores(new)) >= -1e-9).all()


def test_directions_may_be_a_list():
    X, y = table(300)
    regressor = FormulaRegressor(monotonic_cst=[1, 0, -1], random_state=0).fit(
        X.to_numpy()[:, :3].astype(float), y
    )
    assert regressor.model_.monotonic == {"x0": 1, "x2": -1}


@pytest.mark.parametrize("most", [1, 2])
def test_no_term_reads_more_columns_than_allowed(most):
    X, y = table()
    model = FormulaRegressor(max_interaction=most, random_state=0).fit(X, y + X.a * X.b * X.c).model_
    assert max(len({feature.column for feature in features_of([term])}) for term in model.terms) == most


@pytest.mark.parametrize(
    "settings", [{}, {"max_size": 14}, {"monotonic_cst": {"size": -1}}, {"generations": 0}]
)
@pytest.mark.parametrize("is_noise", [False, True])
def test_included_terms_stay_in_every_model_of_the_front(settings, is_noise):
    X, y = table(400)
    y = np.random.default_rng(0).normal(size=400) if is_noise else y
    regressor = FormulaRegressor(include=["log(size)", 'kind == "r"'], random_state=0, **settings).fit(X, y)
    assert regressor.size_ <= settings.get("max_size", 1000)
    for model in regressor.front_:
        assert {"log(size)", 'kind == "r"'} <= {
            name.removeprefix("(").replace('")', '"') for name in model.term_names
        }


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"monotonic_cst": {"height": 1}}, "'height', which is not a column"),
        ({"monotonic_cst": {"a": 2}}, "-1, 0 or 1"),
        ({"monotonic_cst": [1, 0]}, "each of the 6 columns"),
        ({"monotonic_cst": {"kind": 1}}, "no order"),
        ({"monotonic_cst": {"a": 1, 0: -1}}, "contradict"),
        ({"max_interaction": 0}, "max_interaction"),
        ({"include": "a"}, "list of terms"),
        ({"include": ["log(height)"]}, "height"),
        ({"include": ["2"]}, "reads no column"),
        ({"include": ["a * b"], "max_interaction": 1}, "max_interaction is 1"),
        ({"include": ["a * b"], "monotonic_cst": {"a": 1}}, "contradicts monotonic_cst"),
        ({"include": ["a + c"], "monotonic_cst": {"a": 1, "c": -1}}, "contradicts monotonic_cst"),
        ({"include": ["a * b"], "max_size": 4}, "include and the bias need 6"),
        ({"extrapolate": "no"}, "extrapolate"),
    ],
)
def test_a_constraint_that_cannot_hold_is_explained(settings, cause):
    with pytest.raises(ValueError, match=cause):
        FormulaRegressor(**settings).fit(*table(50))


def test_directions_need_two_classes():
    X, _ = table(60)
    with pytest.raises(ValueError, match="y has 3 classes"):
        FormulaClassifier(monotonic_cst={"a": 1}).fit(X, np.arange(60) % 3)
