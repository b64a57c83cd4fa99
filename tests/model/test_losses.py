"""Each loss against finite differences, and the Newton solver against scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.linear_model import LinearRegression, PoissonRegressor

from deap_cluster.data.training import TrainingData
from deap_cluster.model.losses import HuberLoss, LogLoss, PoissonLoss, SquaredLoss
from deap_cluster.model.newton import fit_weights

LOSSES = [LogLoss(2), LogLoss(4), SquaredLoss(), HuberLoss(0.7), PoissonLoss()]
X = np.random.default_rng(0).standard_normal((200, 3))
WEIGHTS = 1.0 + np.arange(200) % 3
COUNTS = np.random.default_rng(1).poisson(np.exp(X @ [0.5, -0.4, 0.0])).astype(float)


def targets_for(loss):
    return np.arange(200) % loss.n_classes if isinstance(loss, LogLoss) else COUNTS


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_gradients_and_hessians_match_finite_differences(loss):
    targets, owners = targets_for(loss), np.arange(3) % loss.n_scores
    membership, start, nudges = owners == np.arange(loss.n_scores)[:, None], np.full(3, 0.3), 1e-6 * np.eye(3)

    def total(parameters):
        return loss.values((membership * parameters) @ X.T, targets) @ WEIGHTS

    def gradient(parameters):
        return ((loss.derivatives((membership * parameters) @ X.T, targets)[0] * WEIGHTS) @ X)[
            owners, range(3)
        ]

    def slopes(function):
        return np.array([function(start + each) - function(start - each) for each in nudges]) / 2e-6

    np.testing.assert_allclose(gradient(start), slopes(total), rtol=1e-5)
    hessian = loss.hessian(X.T, owners, (membership * start) @ X.T, targets, WEIGHTS)
    if isinstance(loss, HuberLoss):  # an upper bound
        assert np.linalg.eigvalsh(hessian - slopes(gradient)).min() > 0
    else:
        np.testing.assert_allclose(hessian, slopes(gradient), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_baseline_is_the_best_constant(loss):
    targets = targets_for(loss)
    scores = loss.baseline(targets, WEIGHTS)[:, None].repeat(200, axis=1)
    np.testing.assert_allclose(loss.derivatives(scores, targets)[0] @ WEIGHTS, 0, atol=1e-8)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("loss", "peer"),
    [(SquaredLoss(), LinearRegression()), (PoissonLoss(), PoissonRegressor(alpha=0, tol=1e-9))],
)
def test_fitted_weights_predict_as_scikit_learns_do_in_any_unit(loss, peer, unit):
    data = TrainingData.of(X, COUNTS * unit, WEIGHTS, task="regression")
    weights, biases = fit_weights(X.T, data, loss, ridge=1e-9)
    found = loss.predictions(weights @ X.T + biases[:, None])[0] / unit
    np.testing.assert_allclose(found, peer.fit(X, COUNTS, WEIGHTS).predict(X), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_weights_with_a_sign_are_non_negative_least_squares(seed):
    generator = np.random.default_rng(seed)
    values = generator.standard_normal((6, 6)) @ generator.standard_normal((6, 80))
    y = generator.standard_normal(6) @ values + generator.standard_normal(80)
    data = TrainingData.of(values.T, y, task="regression")
    weights = fit_weights(values, data, SquaredLoss(), signs=np.ones((1, 6)), ridge=1e-9)[0][0]
    np.testing.assert_allclose(weights, nnls(values.T - values.mean(axis=1), y - y.mean())[0], atol=1e-3)


def test_poisson_refuses_negative_targets():
    with pytest.raises(ValueError, match="at least 0"):
        PoissonLoss().baseline(np.array([1.0, -1.0]), np.ones(2))
