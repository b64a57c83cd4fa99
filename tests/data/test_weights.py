"""How much evidence weighted, copied and sampled rows stand for."""

import itertools

import numpy as np
import pandas as pd
import pytest
from estimator_cases import curved_table
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_cluster.data.training import TrainingData

X, Y = curved_table(400)


def evidence(*arguments, **options):
    return TrainingData.of(*arguments, **options).condensed().weights.sum()


def yes_no_rows(columns, wrong, rows=400, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.random((rows, columns)) < 0.5
    return X, X[:, 0] ^ X[:, 1] ^ (generator.random(rows) < wrong)


@pytest.mark.parametrize("task", ["classification", "regression", "novelty"])
@pytest.mark.parametrize("columns", [1, 5])
def test_copies_of_measured_rows_are_no_evidence(task, columns):
    assert evidence(X[:, :columns].repeat(3, axis=0), Y.repeat(3), task=task) == 400
    assert evidence(X[:, :columns], Y, np.full(400, 2000), task=task) == 400


@pytest.mark.parametrize("whole", [False, True])
def test_survey_weights_are_worth_about_kishs_sample_size(whole):
    weights = 2000 * np.random.default_rng(0).lognormal(0, 0.8, 400)
    kish = weights.sum() ** 2 / (weights**2).sum()
    assert 0.7 * kish < evidence(X, Y, weights.round() if whole else weights) < 1.3 * kish


def test_survey_weights_on_a_table_of_categories_are_no_head_count():
    generator = np.random.default_rng(0)
    cells = generator.integers(4, size=(1000, 4))
    y = generator.random(1000) < 0.2 + 0.15 * cells[:, 0]
    assert 400 < evidence(cells, y, generator.integers(1000, 3000, 1000)) < 2000


def test_the_scale_of_fractional_weights_changes_nothing():
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 400)
    small, large = (TrainingData.of(X, Y, weights * scale).condensed() for scale in (1e-3, 2000))
    np.testing.assert_allclose(small.weights, large.weights)
    np.testing.assert_allclose(small.class_shifts, large.class_shifts)


@pytest.mark.parametrize("cost", [100, 100.5])
def test_a_cost_on_one_class_moves_its_odds_and_not_the_evidence(cost):
    data = TrainingData.of(X, Y, np.where(Y, cost, 1)).condensed()
    np.testing.assert_allclose(data.weights, 1)
    np.testing.assert_allclose(data.class_shifts, [0, np.log(cost)])


def test_a_frequency_table_counts_its_people():
    cells = pd.DataFrame(itertools.product("mf", "abc", [0, 1]))
    counts = np.array([20, 280, 150, 150, 90, 210, 260, 40, 33, 267, 120, 180])
    assert evidence(cells[[0, 1]], cells[2], counts) == counts.sum()


@pytest.mark.parametrize("wrong", [0, 0.1])
@pytest.mark.parametrize("columns", [2, 3, 6])
def test_rows_that_recur_by_chance_all_count(columns, wrong):
    assert evidence(*yes_no_rows(columns, wrong)) >= 300


def test_the_user_can_say_what_weights_mean():
    assert evidence(X, Y, np.full(400, 3), weight_meaning="counts") == 1200
    assert evidence(*yes_no_rows(2, 0.1), np.full(400, 2000), weight_meaning="importance") == 400
    with pytest.raises(ValueError, match="weight_meaning"):
        TrainingData.of(X, Y, weight_meaning="survey")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.integers(0, 3)] * 3, st.integers(0, 6)), min_size=1, max_size=30), st.booleans()
)
def test_whole_weights_equal_copies_in_any_order_and_keep_their_proportions(rows, regression):
    table, task = (
        np.array([(0, 0, 0, 1), (1, 1, 1, 2), *rows]),
        "regression" if regression else "classification",
    )
    copies = np.random.default_rng(0).permutation(table.repeat(table[:, 3], axis=0))
    given = TrainingData.of(table[:, :2], table[:, 2], table[:, 3], task=task)
    weighted, copied = given.condensed(), TrainingData.of(copies[:, :2], copies[:, 2], task=task).condensed()
    for field in ("cells", "targets", "weights", "class_factors"):
        np.testing.assert_array_equal(getattr(weighted, field), getattr(copied, field))
    assert weighted.weights.sum() <= len(copies) + 1e-9
    means = [
        np.average(each.cells, axis=0, weights=each.weights) for each in (weighted.by_importance(), given)
    ]
    np.testing.assert_allclose(*means)


def test_a_sample_keeps_a_rare_class_at_full_weight_and_remembers_its_odds():
    X, y = curved_table(50_000)[0], np.arange(50_000) % 500 == 0
    sample = TrainingData.of(X, y).condensed(2000)
    np.testing.assert_allclose(sample.class_totals, [1900, 100], atol=1)
    np.testing.assert_array_equal(sample.ends, [X.min(axis=0), X.max(axis=0)])
    totals = sample.by_importance().class_totals
    assert totals[1] / totals.sum() == pytest.approx(y.mean())


def test_rows_with_equal_inputs_share_a_fold_whatever_their_label():
    data = TrainingData.of(np.vstack([X, X]), np.r_[Y, np.roll(Y, 1)])
    folds = data.folds(5, seed=3)
    assert np.array_equal(folds[:400], folds[400:])
    assert np.bincount(folds).tolist() == [160] * 5


def test_folds_spread_a_rare_class():
    y = np.arange(400) < 10
    assert np.bincount(TrainingData.of(X, y).folds(5)[y]).tolist() == [2] * 5
