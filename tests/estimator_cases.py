"""The estimators that every estimator-level test runs on, at sizes that fit in a few milliseconds."""

from functools import partial

import numpy as np

import deap_cluster

SMALL = {"population_size": 40, "generations": 8, "random_state": 0}
CLASSIFIERS = {
    "lgp": partial(deap_cluster.LGPClassifier, **SMALL),
    "punn": partial(deap_cluster.PUNNClassifier, **SMALL),
    "formula": partial(deap_cluster.FormulaClassifier, **SMALL),
}
REGRESSORS = {
    "lgp-regressor": partial(deap_cluster.LGPRegressor, **SMALL),
    "punn-regressor": partial(deap_cluster.PUNNRegressor, **SMALL),
    "formula-regressor": partial(deap_cluster.FormulaRegressor, **SMALL),
}
ESTIMATORS = CLASSIFIERS | REGRESSORS | {"novelty": partial(deap_cluster.LGPNoveltyDetector, **SMALL)}


def curved_table(rows=150, classes=2, seed=0):
    """Five Gaussian columns, and equally large classes cut from a noisy, curved score."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((rows, 5))
    score = 2 * X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * generator.standard_normal(rows)
    return X, score.argsort().argsort() * classes // rows


def outcome(fitted, X):
    """Everything about a fit that equal runs share, down to the last bit."""
    return str(fitted.model_), fitted.model_.scores(X).tobytes(), list(fitted.logbook_)
