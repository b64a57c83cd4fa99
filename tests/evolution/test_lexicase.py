"""Compiled lexicase picks as DEAP's does."""

import itertools
import random
from collections import Counter
from functools import partial

import numba
import numpy as np
import pytest
from deap import tools
from estimator_cases import curved_table
from scipy.stats import chi2_contingency, chisquare

from deap_cluster.evolution import Individual, Lexicase
from deap_cluster.evolution.individual import fitness_with
from deap_cluster.evolution.lexicase import _median
from deap_cluster.randomness import Randomness

GENERATOR = np.random.default_rng(0)
MISTAKES = GENERATOR.permuted([[0, 0, 1, 1, 1]] * 9, axis=1)[[0, 0, 0, *range(9)]]
DISTANCES = GENERATOR.exponential(size=(9, 5)).round(1)[[0, 0, *range(9)]]


def individuals_with(errors, weights=None):
    made = [Individual(np.array([row]), None) for row in range(len(errors))]
    for individual, values in zip(made, errors.tolist(), strict=True):
        individual.fitness = fitness_with(weights or (-1.0,) * errors.shape[1])
        individual.fitness.values = values
    return made


def counts_of(picked, individuals):
    counts = Counter(map(id, picked))
    return np.array([counts[id(each)] for each in individuals])


def assert_alike(ours, theirs):
    ever = ours + theirs > 0
    assert ever.sum() > 2
    assert chi2_contingency([ours[ever], theirs[ever]]).pvalue > 1e-3


@pytest.mark.parametrize(
    ("errors", "epsilon"), [(MISTAKES, 0), (DISTANCES, 0), (DISTANCES, 0.45), (DISTANCES, "auto")]
)
def test_each_individual_is_picked_as_often_as_every_order_of_the_cases_says(errors, epsilon):
    chances = np.zeros(len(errors))
    for order in itertools.permutations(errors.T):
        pool = np.arange(len(errors))
        for case in order:
            margin = np.median(abs(case[pool] - np.median(case[pool]))) if epsilon == "auto" else epsilon
            pool = pool[case[pool] <= case[pool].min() + margin]
        chances[pool] += 1 / len(pool)
    counts = np.bincount(Lexicase(Randomness(0)).rows(-errors, 50_000, epsilon), minlength=len(errors))
    assert not counts[chances == 0].any()
    assert chisquare(counts[chances > 0], 50_000 * chances[chances > 0] / chances.sum()).pvalue > 1e-3


@pytest.mark.parametrize(
    ("epsilon", "stock"),
    [
        (0, tools.selLexicase),
        (0.45, partial(tools.selEpsilonLexicase, epsilon=0.45)),
        ("auto", tools.selAutomaticEpsilonLexicase),
    ],
)
def test_it_stands_in_for_deaps_selections_with_cases_in_either_direction(epsilon, stock):
    random.seed(0)
    individuals = individuals_with(DISTANCES, (-1.0, 1.0, -1.0, 1.0, -1.0))
    ours, theirs = Lexicase()(individuals, 20_000, epsilon=epsilon), stock(individuals, 1500)
    assert_alike(counts_of(ours, individuals), counts_of(theirs, individuals))


@pytest.mark.parametrize("is_regression", [False, True])
def test_a_toolboxs_lexicase_takes_its_rows_as_cases(method, is_regression):
    random.seed(0)
    X, y = curved_table(20)
    toolbox = method.make_toolbox(X, X[::-1, 0] if is_regression else y, selection="lexicase")
    population = toolbox.population(n=16)
    twins = individuals_with(toolbox.case_errors(population))
    stock = tools.selAutomaticEpsilonLexicase if is_regression else tools.selLexicase
    assert_alike(
        counts_of(toolbox.select(population, 20_000), population), counts_of(stock(twins, 1000), twins)
    )


def test_registered_case_errors_steer_the_search_and_nan_loses(method):
    toolbox = method.make_toolbox(*curved_table(), selection="lexicase", random_state=0)
    toolbox.register("case_errors", lambda some: [[np.nan if len(each) % 2 else -len(each)] for each in some])
    population = toolbox.population(n=30)
    longest = max(length for length in map(len, population) if length % 2 == 0)
    assert {len(each) for each in toolbox.select(population, 30)} == {longest}
    assert np.median(list(map(len, method.evolve(population, toolbox, 20)[0]))) > longest


def test_the_median_is_numpys_with_or_without_ties():
    median = numba.njit(lambda values, count: _median(values, count))
    for count, digits in itertools.product(range(1, 80), (0, 1, 9)):
        values = GENERATOR.normal(size=count + 3).round(digits)
        assert median(values.copy(), count) == np.median(values[:count])
