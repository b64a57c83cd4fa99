"""The linear-GP toolbox beyond one maximised fitness of two classes: regression, costs and case errors."""

import operator
import random

import numpy as np
import pytest
from deap import algorithms, tools
from estimator_cases import curved_table
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import examples
from twins import inputs_of, run_program

from deap_cluster import LGPClassifier, lgp


def numbers(rows=80, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.uniform(1, 5, (rows, 3))
    return X, 7 * X[:, 0] * X[:, 1] - 40 + generator.standard_normal(rows)


def cost(outputs, y):
    """A missed positive costs five false alarms."""
    return np.mean(np.where(y == 1, 5 * (outputs <= 0), outputs > 0))


def test_mse_is_that_of_the_best_line_through_the_raw_outputs():
    (X, y), weights = numbers(), np.arange(80) % 3 + 1
    toolbox = lgp.make_toolbox(X, y, "mse", sample_weight=weights, random_state=0)
    assert np.array_equal(inputs_of(toolbox), X.T)
    for program in toolbox.population(n=30):
        outputs = toolbox.outputs(program)
        design = np.column_stack([np.ones(80), outputs]) * weights[:, None] ** 0.5
        fitted = design @ np.linalg.lstsq(design, y * weights**0.5, rcond=1e-10)[0] / weights**0.5
        assert toolbox.evaluate(program)[0] == pytest.approx(np.average((fitted - y) ** 2, weights=weights))
        assert toolbox.compile(program).predict(X) == pytest.approx(fitted)
        assert toolbox.case_errors(program) == pytest.approx((fitted - y) ** 2)


def test_an_own_error_is_minimised_on_raw_outputs():
    X, y = numbers()
    settings = {"task": "regression", "fitness_weights": (-1,), "random_state": 0}
    toolbox = lgp.make_toolbox(X, y, lambda outputs, y: np.abs(outputs - y).mean(), **settings)
    population, log = lgp.evolve(toolbox.population(n=100), toolbox, 20)
    best = tools.selBest(population, 1)[0]
    assert np.abs(toolbox.compile(best).predict(X) - y).mean() == pytest.approx(best.fitness.values[0])
    assert log[-1]["best"] < 0.7 * log[0]["best"]


@pytest.mark.parametrize("unary", [[], [operator.neg, "sin", "cos"]])
def test_the_stock_loop_solves_a_quartic(unary):
    x, solved = np.arange(-10, 10) / 10, 0
    toolbox = lgp.make_toolbox(
        x[:, None], x**4 + x**3 + x**2 + x, "mse", primitives=["add", "sub", "mul", "div", *unary]
    )
    for seed in range(5):
        random.seed(seed)
        best = tools.HallOfFame(1)
        algorithms.eaSimple(toolbox.population(n=300), toolbox, 0.5, 0.1, 40, halloffame=best, verbose=False)
        solved += best[0].fitness.values[0] < 1e-20
    assert solved >= 4


@examples(40)
@given(
    st.integers(0, 99),
    st.integers(1, 12),
    st.integers(1, 5),
    st.sampled_from([("abs", "div", "if"), ("sin", "pow")]),
)
def test_a_regressions_variation_keeps_programs_valid(seed, length, registers, primitives):
    settings = {"program_length": length, "n_registers": registers, "random_state": seed}
    toolbox = lgp.make_toolbox(*numbers(20), primitives=primitives, **settings)
    first, second = toolbox.population(n=2)
    for _ in range(20):
        toolbox.mate(first, second)
        toolbox.mutate(first, edits=2)
        first[seed % length] = toolbox.instruction()
        rewritten = toolbox.clone(second)
        rewritten[:] = second[:]
        assert rewritten == second
    expected = run_program(second.genes[0], toolbox.space, inputs_of(toolbox))
    assert np.isclose(toolbox.outputs(second), expected, rtol=1e-6).mean() > 0.8


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fitness", [*lgp.FITNESSES, lambda outputs, y: -cost(outputs, y)])
def test_case_errors_are_the_mistakes_of_the_compiled_model(fitness, classes):
    toolbox = lgp.make_toolbox(*curved_table(classes=classes), fitness, random_state=0)
    population = lgp.evolve(toolbox.population(n=30), toolbox, 8)[0][:10]
    X, y = curved_table(classes=classes, seed=1)
    mistakes = [toolbox.compile(each).predict(X) != y for each in population]
    assert np.array_equal(toolbox.on(X, y).case_errors(population), mistakes)


def test_a_cost_that_labels_by_sign_keeps_its_labels():
    X, y = curved_table(400)
    y = y * (np.arange(400) % 3 > 0)
    toolbox = lgp.make_toolbox(X, y, cost, fitness_weights=(-1,), random_state=0)
    best = tools.selBest(lgp.evolve(toolbox.population(n=100), toolbox, 20)[0], 1)[0]
    assert cost(toolbox.compile(best).predict(X), y) == best.fitness.values[0]
    assert cost(toolbox.compile(best, rule="mean").predict(X), y) > best.fitness.values[0]
    fitted = LGPClassifier(lambda *given: -cost(*given), population_size=100, generations=20, random_state=0)
    assert cost(fitted.fit(X, y).predict(X), y) == pytest.approx(-fitted.program_.fitness.values[0])


@pytest.mark.parametrize("sign", ["", "-"])
def test_a_fitness_of_separation_labels_by_the_nearer_mean(sign):
    X, y = curved_table()
    toolbox = lgp.make_toolbox(X, y, lambda outputs, y: abs(np.corrcoef(outputs, y)[0, 1]))
    program = toolbox.parse(f"{sign}{toolbox.data.columns[0].name}")
    assert np.array_equal(
        toolbox.compile(program).predict(X), toolbox.compile(program, rule="mean").predict(X)
    )
