"""The formula estimators as users see them: what they find, what they leave out, and how they read."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from estimator_cases import curved_table
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score

from deap_cluster import FormulaClassifier, FormulaRegressor
from deap_cluster.model.terms import Feature, features_of

RULES = {
    "ratio": (lambda g, n: g.uniform(0.5, 3, (n, 32)), lambda X: X[:, 0] / X[:, 1] > 1.2),
    "skewed ratio": (lambda g, n: g.lognormal(size=(n, 32)), lambda X: X[:, 0] / X[:, 1] > 1.5),
    "xor": (lambda g, n: g.normal(size=(n, 32)), lambda X: (X[:, 0] > 0) ^ (X[:, 1] > 0)),
    "xor of bits": (lambda g, n: g.integers(2, size=(n, 32)), lambda X: X[:, 0] != X[:, 1]),
    "thresholds": (lambda g, n: g.normal(size=(n, 32)), lambda X: (X[:, 0] > -0.3) & (X[:, 1] < 0.5)),
}


def fitted(X, y, **settings):
    return FormulaClassifier(random_state=0, **settings).fit(X, y)


def regressed(X, y, **settings):
    return FormulaRegressor(random_state=0, **settings).fit(X, y)


def customers(rows, seed=0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": generator.integers(18, 90, rows),
            "income": generator.lognormal(10, 1, rows).round(),
            "colour": generator.choice(["red", "green", "blue"], rows),
            "smokes": generator.choice(["yes", "no"], rows),
        }
    )
    score = np.log(X.income) - 11 + 3 * (X.age < 30) * (X.colour == "red") + (X.smokes == "yes")
    return X, score + generator.logistic(size=rows) > 0


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    return X, y, fitted(X, y)


@pytest.mark.parametrize("wrong_labels", [0.0, 0.05])
@pytest.mark.parametrize("name", RULES)
def test_a_rule_among_thirty_noise_columns_is_recovered(name, wrong_labels):
    (draw, rule), generator = RULES[name], np.random.default_rng(1)
    X = draw(generator, 6000)
    y = rule(X) ^ (generator.random(len(X)) < wrong_labels)
    model = fitted(X[:2000], y[:2000]).model_
    assert np.mean(model.predict(X[2000:]) == y[2000:]) > np.mean(rule(X[2000:]) == y[2000:]) - 0.02
    assert model.used_columns == (0, 1)


@pytest.mark.parametrize("shape", [(500, 30, 2), (200, 5, 2), (400, 10, 3), (120, 1500, 2)])
def test_pure_noise_gives_the_class_priors(shape):
    (rows, columns, classes), generator = shape, np.random.default_rng(2)
    X, y = generator.normal(size=(rows, columns)), generator.binomial(classes - 1, 0.3, rows)
    classifier = fitted(X, y)
    assert classifier.model_.terms == ()
    assert classifier.predict_proba(X[:1])[0] == pytest.approx(np.bincount(y) / rows, abs=1e-4)


def test_the_balance_scale_rule_is_recovered():
    X = np.array(list(itertools.product(range(1, 6), repeat=4)))
    y = np.sign(X[:, 0] * X[:, 1] - X[:, 2] * X[:, 3])
    folds = StratifiedKFold(5, shuffle=True, random_state=1)
    assert cross_val_score(FormulaClassifier(random_state=0), X, y, cv=folds).mean() >= 0.99


def test_probabilities_are_calibrated():
    generator = np.random.default_rng(3)
    X = generator.normal(size=(23_000, 6))
    truth = 1 / (1 + np.exp(-X[:, 0] - X[:, 1] * X[:, 2] + 0.5 * np.abs(X[:, 3])))
    y = generator.random(len(X)) < truth
    said = fitted(X[:3000], y[:3000]).predict_proba(X[3000:])[:, 1]
    assert log_loss(y[3000:], said) < log_loss(y[3000:], truth[3000:]) + 0.015
    for rows in np.array_split(said.argsort(), 8):
        assert said[rows].mean() == pytest.approx(truth[3000:][rows].mean(), abs=0.04)


def test_many_classes_do_as_well_as_logistic_regression():
    generator = np.random.default_rng(0)
    y = generator.integers(60, size=4200)
    X = 1.5 * generator.normal(size=(60, 10))[y] + generator.normal(size=(4200, 10))
    ours, linear = fitted(X[:1200], y[:1200]), LogisticRegression().fit(X[:1200], y[:1200])
    assert ours.score(X[1200:], y[1200:]) > linear.score(X[1200:], y[1200:]) - 0.015


@pytest.mark.parametrize("max_size", [2, 5, 9, 20, 40])
def test_max_size_is_a_hard_cap(wine, max_size):
    X, y, _ = wine
    classifier = fitted(X, y, max_size=max_size, generations=14)
    assert all(model.size <= max_size for model in classifier.front_)
    assert classifier.score(X, y) > (0.93 if max_size >= 20 else 0.55 if max_size >= 5 else 0.39)


def test_the_cap_holds_for_a_formula_that_starts_larger(wine):
    X, y, large = wine
    assert large.size_ > 15
    assert 5 <= fitted(X, y, max_size=15, generations=0, initial_population=large.population_).size_ <= 15


@pytest.mark.parametrize("seed", range(4))
def test_no_model_of_a_separable_tables_front_is_worse_than_the_priors(seed):
    generator = np.random.default_rng(seed)
    X, y = generator.normal(size=(24, 5)), np.arange(24) % 6
    estimator = FormulaClassifier(generations=14, weight_meaning="counts", random_state=0)
    front = estimator.fit(X, y, np.full(24, 1e6)).front_
    assert max(log_loss(y, model.predict_proba(X)) for model in front) < np.log(6) + 1e-3


def test_a_cap_below_the_biases_is_refused(wine):
    with pytest.raises(ValueError, match="max_size is 1, but the biases of 3 classes take 2"):
        fitted(*wine[:2], max_size=1)


def test_the_front_runs_from_one_term_to_the_chosen_model(wine):
    X, y, classifier = wine
    front = classifier.front_
    sizes, losses = [model.size for model in front], [log_loss(y, m.predict_proba(X)) for m in front]
    assert len(front[0].terms) == 1
    assert front[-1] is classifier.model_
    assert sizes == sorted(set(sizes))
    assert losses == sorted(losses, reverse=True)
    assert [model.info["chosen"] for model in front] == [0.0] * (len(front) - 1) + [1.0]


def test_the_fronts_losses_are_close_to_those_on_new_rows():
    X, y = customers(23_000)
    front = fitted(X[:3000], y[:3000]).front_
    said = [model.info["validation_loss"] for model in front]
    assert said == pytest.approx([log_loss(y[3000:], m.predict_proba(X[3000:])) for m in front], abs=0.035)


def test_a_formula_that_is_out_of_time_still_gets_a_front():
    X, y = curved_table(600, classes=4)
    front = fitted(X, y, initial_population=fitted(X, y).population_, max_time=1e-6).front_
    assert [model.size for model in front] == sorted({model.size for model in front})
    assert np.mean(front[-1].predict(X) == y) > 0.8


def test_a_rule_prints_as_a_condition_in_the_columns_own_units():
    X, _ = customers(1500)
    model = fitted(X, (X["age"] >= 60) & (X["colour"] == "red")).model_
    assert [name.strip("()") for name in model.term_names] == ['age > 59 and colour == "red"']


def test_categories_appear_only_in_conditions():
    X, y = customers(4000)
    model = fitted(X, y).model_
    assert any(feature.is_indicator for feature in features_of(model.terms))
    for each in model.steps:
        if any(isinstance(operand, Feature) and operand.is_indicator for operand in each.operands):
            assert each.primitive.name in ("and", "not", "mul")


def test_each_term_rests_on_enough_rows():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(2500, 3))
    y = (X[:, 0] + generator.logistic(size=2500) > 0) & (X[:, 0] < np.sort(X[:, 0])[-7])
    assert np.count_nonzero(fitted(X, y).model_.term_values(X), axis=0).min() >= 25


def test_terms_are_grouped_by_column_with_the_strongest_first():
    generator = np.random.default_rng(0)
    X = generator.uniform(-3, 3, (2000, 3))
    y = 0.2 * np.abs(X[:, 0]) + 3 * np.abs(X[:, 1] - 1) + np.sin(X[:, 2])
    model = regressed(X, y, max_interaction=1, primitives=["mul"]).model_
    columns = [features_of([term])[0].column for term in model.terms]
    assert [column for column, _ in itertools.groupby(columns)] == [1, 2, 0]


def test_seeds_agree_on_the_terms():
    X, y = load_breast_cancer(return_X_y=True)
    terms = [set(FormulaClassifier(random_state=seed).fit(X, y).model_.terms) for seed in range(3)]
    assert len(set.intersection(*terms)) >= len(terms[0]) / 2


@pytest.mark.parametrize("extrapolate", [False, True])
def test_a_logarithm_does_not_mirror_values_below_its_range(extrapolate):
    generator = np.random.default_rng(0)
    income = generator.lognormal(10, 1, (3000, 1))
    classifier = fitted(
        income, 1.5 * np.log(income[:, 0]) + generator.logistic(size=3000) > 15, extrapolate=extrapolate
    )
    assert list(classifier.model_.term_names) == ["log(x0)"]
    lowest, *below, highest, above = classifier.decision_function(
        [[income.min()], [0], [-2e5], [income.max()], [1e9]]
    )
    assert below == [lowest, lowest]
    assert (above > highest) == extrapolate


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_units_of_a_column_do_not_matter(factor):
    X, y = curved_table(1200)
    assert fitted(X[:600] * factor, y[:600]).score(X[600:] * factor, y[600:]) > 0.9


@pytest.mark.parametrize(("rows", "value"), [(25, -9999.0), (25, 99999.0), (1, 1e12)])
def test_a_few_far_values_do_not_hide_a_column(rows, value):
    generator = np.random.default_rng(8)
    X = generator.normal(size=(3500, 4))
    y = X[:, 0] + X[:, 1] + 0.5 * generator.normal(size=len(X)) > 0
    X[:rows, 0] = value
    best = np.mean((X[500:, 0] + X[500:, 1] > 0) == y[500:])
    assert fitted(X[:500], y[:500]).score(X[500:], y[500:]) > best - 0.02


def test_missing_cells_can_carry_the_signal():
    generator = np.random.default_rng(5)
    X, y = generator.normal(size=(300, 4)), generator.random(300) < 0.4
    X[y, 2] = np.nan
    assert fitted(X, y).model_.terms == (Feature(2, "missing"),)


def test_a_table_without_a_varying_column_gives_the_priors():
    assert fitted(np.ones((20, 2)), np.arange(20) < 5).predict_proba([[1, 1]])[0] == pytest.approx(
        [0.75, 0.25]
    )


@pytest.mark.parametrize("rows", [4, 6, 8, 12])
def test_a_toy_table_is_learnt(rows):
    X, y = np.arange(rows)[:, None], np.arange(rows) >= rows / 2
    assert fitted(X * 1.5, y).score(X * 1.5, y) == 1


@pytest.mark.parametrize(
    ("law", "term"),
    [
        (lambda a, b, c: a / b, r"a / b"),
        (lambda a, b, c: a / b**2, r"a / b(\^2| / b)|a / \(b \* b\)"),
        (lambda a, b, c: abs(a - b), r"abs\((a - b|b - a)\)"),
    ],
)
def test_evolution_finds_what_no_scan_can(law, term):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.uniform(1, 5, (1000, 5)), columns=list("abcde"))
    y = law(X.a, X.b, X.c)
    model = regressed(X, y + 0.05 * y.std() * generator.normal(size=1000)).model_
    assert re.search(term, model.term_names[0])
    assert model.size < 15


def test_a_ratio_of_columns_that_move_together_is_limited():
    generator = np.random.default_rng(0)
    price = generator.lognormal(0, 1, 1500)
    X = np.column_stack([price * generator.uniform(0.2, 1, 1500), price])
    regressor = regressed(X, X[:, 0] / price + 0.01 * generator.normal(size=1500))
    assert regressor.score(X, X[:, 0] / price) > 0.99
    assert regressor.predict([[price.max(), price.min()]])[0] < 2


def test_primitives_may_be_the_users_own():
    def wave(a):
        return np.cos(3 * a)

    X = np.random.default_rng(6).normal(size=(600, 3))
    y = np.cos(3 * X[:, 1]) > 0
    classifier = fitted(X, y, primitives=["add", "mul", wave])
    assert "wave" in {each.primitive.name for each in classifier.model_.steps}
    assert classifier.score(X, y) > 0.97


@pytest.mark.parametrize("loss", ["squared", "huber", "poisson"])
def test_the_targets_units_change_no_term(loss):
    X, _ = customers(800)
    y = np.random.default_rng(0).poisson(np.exp(0.02 * X.age + (X.smokes == "yes")))
    first, second = regressed(X, y, loss=loss), regressed(X, y * 1.7e-9, loss=loss)
    assert first.model_.terms == second.model_.terms
    assert second.predict(X) == pytest.approx(first.predict(X) * 1.7e-9, rel=1e-3, abs=1e-12)


def test_the_huber_loss_ignores_wild_targets():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1000, 4))
    truth = 2 * X[:, 0] + np.maximum(X[:, 1], 0)
    y = truth + 0.2 * generator.normal(size=1000) + 500 * (generator.random(1000) < 0.05)
    assert regressed(X, y, loss="huber").score(X, truth) > 0.99


def test_the_poisson_loss_finds_rates_that_multiply():
    X, _ = customers(3000)
    rate = np.exp(0.03 * X.age - 2 + (X.smokes == "yes"))
    regressor = regressed(X, np.random.default_rng(0).poisson(rate), loss="poisson")
    assert regressor.predict(X) == pytest.approx(rate.to_numpy(), rel=0.2)


@pytest.mark.parametrize(("loss", "cause"), [("poisson", "at least 0"), ("absolute", "loss"), (None, "loss")])
def test_a_loss_that_does_not_fit_is_refused(loss, cause):
    with pytest.raises(ValueError, match=cause):
        regressed(np.arange(10.0)[:, None] / 3, np.arange(10) - 1.0, loss=loss)


@pytest.mark.parametrize("loss", ["squared", "huber", "poisson"])
def test_a_constant_target_gives_that_constant(loss):
    X, _ = curved_table(60)
    assert regressed(X, np.full(60, 0.3), loss=loss).predict(X) == pytest.approx(0.3)


def test_a_logarithm_is_in_no_product_and_never_beside_its_line():
    X = np.random.default_rng(0).uniform(0.2, 9, (1500, 3))
    y = X[:, 0] - 4 * np.log(X[:, 0]) + X[:, 2] * np.log(X[:, 1])
    regressor = regressed(X, y, primitives=["sub"])
    names = set(regressor.model_.term_names)
    assert regressor.score(X, y) > 0.99
    assert not any("log" in name and "*" in name for name in names)
    assert not any({f"x{i}", f"log(x{i})"} <= names for i in range(3))
