"""FormulaClassifier as users see it: what it finds, what it leaves out, and how it reads."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from deap import algorithms, tools
from estimator_cases import curved_table
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score

from deap_cluster import FormulaClassifier, formula
from deap_cluster.model.runner import Runner
from deap_cluster.model.terms import Feature, step

RULES = {
    "ratio": (lambda g, n: g.uniform(0.5, 3, (n, 32)), lambda X: X[:, 0] / X[:, 1] > 1.2),
    "skewed ratio": (lambda g, n: g.lognormal(size=(n, 32)), lambda X: X[:, 0] / X[:, 1] > 1.5),
    "xor": (lambda g, n: g.normal(size=(n, 32)), lambda X: (X[:, 0] > 0) ^ (X[:, 1] > 0)),
    "xor of bits": (lambda g, n: g.integers(2, size=(n, 32)), lambda X: X[:, 0] != X[:, 1]),
    "thresholds": (lambda g, n: g.normal(size=(n, 32)), lambda X: (X[:, 0] > -0.3) & (X[:, 1] < 0.5)),
}


def fitted(X, y, **settings):
    return FormulaClassifier(random_state=0, **settings).fit(X, y)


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


@pytest.mark.parametrize("shape", [(500, 30, 2), (200, 5, 2), (400, 10, 3)])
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
    assert cross_val_score(FormulaClassifier(random_state=0), X, y, cv=folds).mean() >= 0.98


def test_probabilities_are_calibrated():
    generator = np.random.default_rng(3)
    X = generator.normal(size=(23_000, 6))
    truth = 1 / (1 + np.exp(-X[:, 0] - X[:, 1] * X[:, 2] + 0.5 * np.abs(X[:, 3])))
    y = generator.random(len(X)) < truth
    said = fitted(X[:3000], y[:3000]).predict_proba(X[3000:])[:, 1]
    assert log_loss(y[3000:], said) < log_loss(y[3000:], truth[3000:]) + 0.015
    for rows in np.array_split(said.argsort(), 8):
        assert said[rows].mean() == pytest.approx(truth[3000:][rows].mean(), abs=0.04)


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
    front = FormulaClassifier(generations=14, random_state=0).fit(X, y, np.full(24, 1e6)).front_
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
    assert all(model.info["validation_loss"] > loss for model, loss in zip(front, losses, strict=True))


def test_a_large_formula_that_is_out_of_time_still_gets_a_front(monkeypatch):
    monkeypatch.setattr("deap_cluster.formula.front._HURRIED_SIZE", 10)
    X, y = curved_table(600, classes=4)
    start = fitted(X, y).population_
    front = fitted(X, y, initial_population=start, max_time=1e-6).front_
    assert len(front) > 1
    assert [model.size for model in front] == sorted({model.size for model in front})
    assert np.mean(front[-1].predict(X) == y) > 0.8


def test_the_print_uses_names_categories_and_the_columns_own_units():
    generator = np.random.default_rng(4)
    X = pd.DataFrame(
        {"age": generator.integers(18, 90, 1500), "colour": generator.choice(["red", "green", "blue"], 1500)}
    )
    text = str(fitted(X, (X["age"] >= 60) & (X["colour"] == "red")).model_)
    assert 'colour == "red"' in text
    assert re.search(r"age [<>] (59(\.\d+)?|60)\b", text)
    assert "'" not in text  # no scaled copies of columns


def test_terms_come_in_order_of_importance_and_have_no_dead_parts():
    X, y = load_breast_cancer(return_X_y=True)
    model = fitted(X, y).model_
    effects = np.abs(model.weights[0]) * model.term_values(X).std(axis=0)
    assert (np.diff(effects) < 1e-6).all()
    for each in model.steps:
        values, *operands = Runner([each, *each.operands]).values(X)
        assert values.std() > 0
        assert not any(np.array_equal(values, operand) for operand in operands)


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


@pytest.mark.parametrize("rule", [np.logical_xor, np.logical_and])
@pytest.mark.parametrize("copies", [3, 5, 8])
def test_a_repeated_truth_table_is_learnt(rule, copies):
    X = np.array(list(itertools.product([0, 1], repeat=2)) * copies)
    assert fitted(X, rule(*X.T)).score(X, rule(*X.T)) == 1


def test_missing_cells_can_carry_the_signal():
    generator = np.random.default_rng(5)
    X, y = generator.normal(size=(300, 4)), generator.random(300) < 0.4
    X[y, 2] = np.nan
    assert fitted(X, y).model_.terms == (Feature(2, "missing"),)


def test_a_table_without_a_varying_column_gives_the_priors():
    assert fitted(np.ones((20, 2)), np.arange(20) < 5).predict_proba([[1, 1]])[0] == pytest.approx(
        [0.75, 0.25]
    )


def test_the_scale_of_weights_does_not_decide_the_size():
    X, y = curved_table()
    plain = str(fitted(X, y).model_)
    assert str(FormulaClassifier(random_state=0).fit(X, y, np.full(len(y), 2.0**-10)).model_) == plain
    assert str(fitted(X, y, class_weight={0: 64, 1: 64}).model_) == plain


def test_uneven_weights_are_rarely_taken_for_evidence():
    def finds_terms(seed):
        generator = np.random.default_rng(seed)
        X, y = generator.normal(size=(600, 10)), generator.random(600) < 0.4
        weights = generator.lognormal(size=600)
        return bool(
            FormulaClassifier(generations=10, random_state=0).fit(X, y, weights / weights.mean()).model_.terms
        )

    assert sum(map(finds_terms, range(10))) <= 2


def test_class_weights_are_not_taken_for_evidence():
    generator = np.random.default_rng(7)
    X, y = generator.normal(size=(600, 10)), generator.random(600) < 0.05
    classifier = fitted(X, y, class_weight="balanced")
    assert classifier.model_.terms == ()
    assert classifier.predict_proba(X[:1])[0] == pytest.approx([0.5, 0.5], abs=1e-4)


@pytest.mark.parametrize("rows", [4, 6, 8, 12])
def test_a_toy_table_is_learnt(rows):
    X, y = np.arange(rows)[:, None], np.arange(rows) >= rows / 2
    assert fitted(X, y).score(X, y) == 1


def test_primitives_limit_the_terms_and_may_be_the_users_own():
    def wave(a):
        return np.cos(3 * a)

    X = np.random.default_rng(6).normal(size=(600, 3))
    y = np.cos(3 * (X[:, 1] - X[:, 1].mean()) / X[:, 1].std()) > 0
    classifier = fitted(X, y, primitives=["add", "mul", wave])
    assert {each.primitive.name for each in classifier.model_.steps} <= {"add", "sub", "mul", "wave"}
    assert classifier.score(X, y) > 0.97


def test_a_replaced_search_supplies_the_terms():
    X, y = curved_table(400)
    toolbox, product = formula.make_toolbox(X, y, random_state=0), step("mul", Feature(1), Feature(2))
    toolbox.register("evolve_programs", lambda test, generator: [product])
    population, log = formula.evolve(toolbox.population(n=1), toolbox, 3)
    assert product in toolbox.compile(population[0]).terms
    assert log[-1]["max"] > log[0]["max"] + 0.3


def test_a_stock_deap_loop_evolves_formulas():
    X, y = curved_table(400)
    toolbox, famous = formula.make_toolbox(X, y, search_size=30, random_state=0), tools.HallOfFame(2)
    algorithms.eaMuPlusLambda(
        toolbox.population(n=2), toolbox, 2, 2, 0, 1, 6, halloffame=famous, verbose=False
    )
    assert np.mean(toolbox.compile(famous[0]).predict(X) == y) > 0.92
