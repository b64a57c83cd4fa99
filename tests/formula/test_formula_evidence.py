"""Weights, copies, rare classes and columns of many categories."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from estimator_cases import curved_table
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from deap_cluster import FormulaClassifier
from deap_cluster.model.terms import features_of

YES_NO_RULES = {
    "xor": lambda B: B[:, 0] ^ B[:, 1],
    "parity": lambda B: B[:, 0] ^ B[:, 1] ^ B[:, 2],
    "either": lambda B: np.where(B[:, 0], B[:, 1], B[:, 2]),
}


def fitted(X, y, weights=None, **settings):
    return FormulaClassifier(random_state=0, **settings).fit(X, y, weights)


def logistic_table(rows, bias=0.0, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, 8))
    return X, X[:, 0] - X[:, 1] + 0.5 * X[:, 2] + bias + generator.logistic(size=rows) > 0


@pytest.mark.parametrize("rule", [np.logical_xor, np.logical_and])
@pytest.mark.parametrize("copies", [3, 5, 8])
def test_a_repeated_truth_table_is_learnt(rule, copies):
    X = np.array(list(itertools.product([0, 1], repeat=2)) * copies)
    assert fitted(X, rule(*X.T)).score(X, rule(*X.T)) == 1


@pytest.mark.parametrize("wrong_labels", [0.0, 0.1])
@pytest.mark.parametrize("name", YES_NO_RULES)
def test_a_rule_on_few_distinct_rows_is_learnt_exactly(name, wrong_labels):
    generator = np.random.default_rng(0)
    flags = generator.random((400, 3)) < 0.5
    X, truth = pd.DataFrame(np.where(flags, "yes", "no")), YES_NO_RULES[name](flags)
    assert fitted(X, truth ^ (generator.random(400) < wrong_labels)).score(X, truth) == 1


def test_a_frequency_table_gives_its_probabilities():
    X = pd.DataFrame(itertools.product("mf", "abc", ["young", "old"]), columns=["sex", "deck", "age"])
    odds = np.exp(1.5 * (X.sex == "f") - (X.deck == "c") + 0.8 * (X.age == "young") * (X.sex == "m") - 0.5)
    shares = (odds / (1 + odds)).to_numpy()
    counts = np.r_[300 * shares, 300 * (1 - shares)].round()
    classifier = fitted(pd.concat([X, X]), np.arange(24) < 12, counts)
    assert classifier.predict_proba(X)[:, 1] == pytest.approx(shares, abs=0.03)


@pytest.mark.parametrize("weights", [np.random.default_rng(0).uniform(1000, 3000, 500), np.full(500, 3)])
def test_large_weights_are_not_evidence(weights):
    (X, y), (new, truth) = logistic_table(500), logistic_table(5000, seed=1)
    plain, weighted = fitted(X, y), fitted(X, y, weights)
    assert weighted.size_ <= 2 * plain.size_
    aucs = [roc_auc_score(truth, each.decision_function(new)) for each in (plain, weighted)]
    assert aucs[1] > aucs[0] - 0.02


def test_a_weight_on_one_class_only_moves_the_bias():
    X, y = logistic_table(3000, -4)
    plain, weighted = fitted(X, y).model_, fitted(X, y, np.where(y, 100, 1)).model_
    assert weighted.terms == plain.terms
    assert weighted.biases - plain.biases == pytest.approx(np.log(100))


def test_the_scale_of_weights_changes_nothing():
    X, y = curved_table()
    plain = fitted(X, y).decision_function(X)
    assert np.array_equal(fitted(X, y, np.full(len(y), 2.0**-10)).decision_function(X), plain)
    assert np.array_equal(fitted(X, y, class_weight={0: 64, 1: 64}).decision_function(X), plain)


def test_uneven_weights_are_rarely_taken_for_evidence():
    def finds_terms(seed):
        generator = np.random.default_rng(seed)
        X, y = generator.normal(size=(600, 10)), generator.random(600) < 0.4
        return bool(fitted(X, y, generator.lognormal(size=600), generations=10).model_.terms)

    assert sum(map(finds_terms, range(10))) <= 2


def test_class_weights_are_not_taken_for_evidence():
    generator = np.random.default_rng(7)
    X, y = generator.normal(size=(600, 10)), generator.random(600) < 0.05
    classifier = fitted(X, y, class_weight="balanced")
    assert classifier.model_.terms == ()
    assert classifier.model_.info["class_weighted"] == 1
    assert classifier.predict_proba(X[:1])[0] == pytest.approx([0.5, 0.5], abs=1e-4)


def test_a_sample_keeps_what_a_rare_class_says_and_how_rare_it_is():
    (X, y), (new, truth) = logistic_table(100_000, -7), logistic_table(100_000, -7, seed=1)
    said = fitted(X, y, max_rows=2000).predict_proba(new)[:, 1]
    assert roc_auc_score(truth, said) > roc_auc_score(truth, new[:, :3] @ [1, -1, 0.5]) - 0.01
    assert said.mean() == pytest.approx(truth.mean(), rel=0.25)


def test_every_one_of_500_categories_can_enter():
    codes = np.random.default_rng(0).integers(500, size=20_000)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes]})
    assert fitted(X, codes % 2).score(X, codes % 2) == 1


def test_a_random_column_of_many_categories_stays_out():
    X, y = logistic_table(3000)
    frame = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(zone=[f"z{code}" for code in np.random.default_rng(0).integers(400, size=3000)])
    )
    assert 8 not in fitted(frame, y).model_.used_columns


def test_memory_grows_with_cells_and_not_with_categories():
    def peak(levels):
        codes = np.random.default_rng(0).integers(levels, size=(6000, 20))
        X = pd.DataFrame(codes).add_prefix("c").astype("category")
        tracemalloc.start()
        try:
            assert (
                fitted(X, codes[:, 0] < levels // 5, generations=6).score(X, codes[:, 0] < levels // 5) == 1
            )
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # loads the kernels
    assert peak(200) < 2 * peak(20)


def test_ordered_categories_form_runs_of_neighbours():
    generator = np.random.default_rng(0)
    level = generator.integers(12, size=600)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(level, list("LKJIHGFEDCBA"), ordered=True)})
    (feature,) = features_of(fitted(X, abs(level - 5) < 2).model_.terms)
    assert (feature.kind, feature.categories) == ("in", (4, 5, 6))


def test_a_sparse_pipeline_fits():
    codes = np.random.default_rng(0).integers(6, size=(500, 3))
    y = (codes[:, 0] == 2) | (codes[:, 1] == 4)
    assert (
        make_pipeline(OneHotEncoder(), FormulaClassifier(random_state=0)).fit(codes, y).score(codes, y) == 1
    )
