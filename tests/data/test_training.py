"""The rows, features and head that the searches are built on."""

import numpy as np
import pytest
from estimator_cases import curved_table
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import examples
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from deap_cluster import lgp
from deap_cluster.data.statistics import quantiles_of
from deap_cluster.data.training import TrainingData
from deap_cluster.model.features import positive_features, standardised_features
from deap_cluster.model.newton import fit_head
from deap_cluster.model.runner import Runner


def test_equal_rows_merge_into_weights():
    data = TrainingData.of([[0.0], [-0.0], [np.nan], [np.nan], [0.0]], [0, 0, 1, 1, 1]).condensed()
    rows = zip(np.nan_to_num(data.cells[:, 0], nan=9), data.targets, data.weights, strict=True)
    assert sorted(rows) == [(0, 0, 2), (0, 1, 1), (9, 1, 2)]


def test_a_sample_keeps_class_shares_weighted_means_and_rare_classes():
    X, y = curved_table(20_000)
    y[:5] = 2
    data = TrainingData.of(X, y, np.where(X[:, 3] > 1, 10, 1))
    sample = data.condensed(4000).by_importance()
    assert 3990 < len(sample.targets) < 4010
    assert np.count_nonzero(sample.targets == 2) == 5
    np.testing.assert_allclose(
        sample.class_totals / sample.weights.sum(), data.class_totals / data.weights.sum()
    )
    means = [np.average(each.cells, axis=0, weights=each.weights) for each in (sample, data)]
    np.testing.assert_allclose(*means, atol=0.05)


def test_features_are_filled_with_the_median_and_scaled_on_training_rows():
    data = TrainingData.of([[-2.0], [0.0], [6.0], [np.nan]], [0, 1, 0, 1])
    standard, missing = Runner(standardised_features(data)).values(data.cells)
    np.testing.assert_allclose(standard, [-1, -1 / 3, 5 / 3, -1 / 3])
    assert missing.tolist() == [0, 0, 0, 1]
    new = np.array([[-2.0], [np.nan], [6.0], [-99.0], [99.0]])
    assert Runner(positive_features(data)).values(new)[0].tolist() == [1, 1.25, 2, 1, 2]


@examples(40)
@given(st.lists(st.tuples(st.integers(-5, 5) | st.just(np.nan), st.integers(1, 5)), max_size=9))
def test_weighted_quantiles_are_those_of_the_repeated_cells(cells):
    values, weights = np.array([(0, 1), *cells], np.float64).T
    repeated, shares = values.repeat(weights.astype(int)), [0, 0.25, 0.5, 1]
    expected = np.nanquantile(repeated, shares, method="inverted_cdf").tolist()
    assert quantiles_of(values[None], weights, shares)[0].tolist() == expected
    assert quantiles_of(repeated[None], np.ones(len(repeated)), shares)[0].tolist() == expected


@pytest.mark.parametrize("classes", [2, 3])
def test_the_head_is_weighted_logistic_regression(classes):
    X, y = curved_table(classes=classes)
    values, weights = X[:, : 1 if classes == 2 else classes], np.arange(len(y)) % 3 + 1
    slopes, biases = fit_head(values.T, TrainingData.of(X, y, weights), ridge=1e-8)
    scores = values @ slopes.T + biases
    expected = LogisticRegression(C=np.inf, tol=1e-9).fit(values, y, weights).predict_proba(values)
    found = softmax(np.pad(scores, ((0, 0), (classes - scores.shape[1], 0))), axis=1)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@examples(30)
@given(st.sets(st.integers(0, 99), max_size=60))
def test_gathering_rows_finds_each_once_and_leaves_the_stack_as_it_was(skipped):
    stack = lgp.make_toolbox(*curved_table(20), random_state=0).random_stack(100)
    before, rows = stack.genes.copy(), np.setdiff1d(np.arange(100), list(skipped))
    with stack.gathered(rows) as (genes, order):
        assert sorted(order) == rows.tolist()
        assert np.array_equal(genes, before[order])
    assert np.array_equal(stack.genes, before)


@pytest.mark.parametrize("extra", [{"y": [1, 0]}, {"sample_weight": [1, 2]}])
def test_labels_or_weights_beside_training_data_are_refused(extra):
    with pytest.raises(ValueError, match="its own labels and weights"):
        TrainingData.of(TrainingData.of([[0.0], [1.0]], [0, 1]), **extra)
