"""`refit` finds the best weights for the terms that a model has."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from deap_cluster import parse

generator = np.random.default_rng(0)
X = pd.DataFrame({"x": generator.uniform(0, 10, 2000), "site": generator.choice(["a", "b", "c"], 2000)})
SIGNAL = (0.5 * np.maximum(X.x - 4, 0) - (X.site == "b") - 0.5).to_numpy()
LABELS = np.where(SIGNAL + generator.logistic(size=2000) > 0, "yes", "no")
TERMS = '\n+ 9 * max(x - 4, 0)\n+ 9 * (site == "b")\n'
COLUMNS = 'column x: number, missing as 5\ncolumn site: category {"a", "b", "c"}\ncolumn other: category'


def model_of(heading='classes "no", "yes"', formula=f"score ={TERMS}"):
    return parse(f"format 2\n{heading}\n{formula}\n{COLUMNS}")


def head(model):
    return np.r_[model.weights[0], model.biases]


@pytest.mark.parametrize(
    ("heading", "y", "reference"),
    [
        ('classes "no", "yes"', LABELS, LogisticRegression(C=1e9, tol=1e-8)),
        ("loss squared", 1e6 * (SIGNAL + generator.normal(size=2000)), LinearRegression()),
        ("loss poisson", generator.poisson(np.exp(SIGNAL)), PoissonRegressor(alpha=0, tol=1e-8)),
    ],
)
def test_the_weights_are_those_of_a_linear_model_on_the_terms(heading, y, reference):
    model = model_of(heading)
    refitted = model.refit(X, y)
    reference.fit(model.term_values(X), y)
    assert head(refitted) == pytest.approx(np.r_[np.ravel(reference.coef_), reference.intercept_], rel=0.01)
    assert (refitted.terms, refitted.loss, head(model).tolist()) == (model.terms, model.loss, [9, 9, 0])
    assert refitted.is_training_table(X)


def test_an_exact_law_is_not_shrunk_and_huber_resists_outliers():
    assert head(model_of("loss squared").refit(X[:12], SIGNAL[:12])) == pytest.approx([0.5, -1, -0.5])
    spoilt = SIGNAL + 1000 * (np.arange(2000) % 50 == 0)
    assert head(model_of("loss huber 0.1").refit(X, spoilt)) == pytest.approx([0.5, -1, -0.5], abs=0.01)


def test_a_sharp_rule_is_not_blunted():
    model = model_of(formula="score = (x > 4)").refit(X[:300], np.where(X.x[:300] > 4, "yes", "no"))
    assert model.predict_proba(X).max(axis=1).min() > 0.99


def test_classes_keep_their_order_and_their_own_terms():
    y = np.where(X.site == "c", "maybe", LABELS)
    formula = f'score["yes"] ={TERMS}score["maybe"] = (site == "c")\nscore["no"] = 0'
    model = model_of('classes "yes", "maybe", "no"', formula)
    refitted = model.refit(X, y)
    assert np.array_equal(refitted.weights != 0, model.weights != 0)
    assert refitted.predict_proba(X).mean(axis=0) == pytest.approx(
        [np.mean(y == c) for c in model.classes], 1e-3
    )
    assert head(model_of().turned().refit(X, LABELS)) == pytest.approx(-head(model_of().refit(X, LABELS)))


def test_a_direction_holds_against_the_rows_and_its_term_comes_back_with_other_rows():
    model = model_of('classes "yes", "no"\nincreasing x').refit(X, LABELS)
    assert (model.weights[0, 0], model.monotonic) == (0, {"x": 1})
    model = parse(model.to_text())
    assert model.refit(X, LABELS).weights[0, 0] == 0
    assert model.refit(X, np.where(LABELS == "yes", "no", "yes")).weights[0, 0] == pytest.approx(0.5, abs=0.1)


def test_a_term_added_with_the_weight_0_gets_one():
    model = model_of("loss squared", f"score ={TERMS}+ 0 * x^2").refit(X, SIGNAL + X.x**2)
    assert head(model) == pytest.approx([0.5, -1, 1, -0.5])


def test_a_term_that_the_rows_say_nothing_about_keeps_its_weight():
    rows = (X.site == "b").to_numpy()
    assert head(model_of("loss squared").refit(X[rows], SIGNAL[rows])) == pytest.approx([0.5, 9, -10.5])


def test_a_model_without_terms_gets_the_share_of_each_class():
    refitted = model_of(formula="score = 3").refit(X, LABELS)
    assert refitted.predict_proba(X)[0, 1] == pytest.approx(np.mean(LABELS == "yes"))


def test_whole_weights_are_copies_and_a_heavy_class_shifts_the_bias():
    counts = generator.integers(0, 4, 2000)
    copied = model_of().refit(X.loc[X.index.repeat(counts)], LABELS.repeat(counts))
    assert head(model_of().refit(X, LABELS, counts)) == pytest.approx(head(copied))
    heavy = model_of().refit(X, LABELS, np.where(LABELS == "yes", 100.0, 1.0))
    assert head(heavy) - head(model_of().refit(X, LABELS)) == pytest.approx([0, 0, np.log(100)], abs=1e-6)


def test_class_weights_are_labelled_and_old_measurements_go():
    weighted = model_of().replace(info={"validation_loss": 1.0}).refit(X, LABELS, class_weight={"no": 5})
    assert parse(weighted.to_text()).info == weighted.info == {"class_weighted": 1}
    assert weighted.predict_proba(X)[:, 1].mean() < np.mean(LABELS == "yes") - 0.2
    assert weighted.refit(X, LABELS).info == {}


@pytest.mark.parametrize(
    ("heading", "rows", "y", "cause"),
    [
        ('classes "no", "ja"', X, LABELS, "y holds 'yes', but the model's classes"),
        ('classes "no", "yes"', X, ["no"] * 2000, "only one class"),
        ('classes "no", "yes"', X[["x"]], LABELS, "'site'"),
        ("loss squared", X, LABELS, "must hold numbers"),
        ("loss poisson", X, SIGNAL, "at least 0"),
    ],
)
def test_rows_that_do_not_suit_the_model_are_refused(heading, rows, y, cause):
    with pytest.raises(ValueError, match=cause):
        model_of(heading).refit(rows, y)
