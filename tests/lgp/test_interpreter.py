"""The interpreter's measures and inputs against naive twins."""

import math
from math import cos

import numpy as np
import pandas as pd
import pytest
from estimator_cases import curved_table
from twins import program_fitness, run_program, scaled_error

from deap_cluster import lgp
from deap_cluster.data.training import TrainingData
from deap_cluster.evolution import BatchFitness
from deap_cluster.lgp import measures
from deap_cluster.lgp.interpreter import Interpreter
from deap_cluster.lgp.leaders import TOLERANCE
from deap_cluster.lgp.program import ProgramSpace
from deap_cluster.model.features import standardised_features
from deap_cluster.model.primitives import ARITHMETIC, BUILTINS, as_primitives
from deap_cluster.model.runner import Runner
from deap_cluster.model.table import Table
from deap_cluster.model.terms import Feature

FIRST_INPUT = np.array([[[0, 1, 0, 0, 0, 0.0]]])  # register 0 is never written


def scaled_error_of(outputs, targets, weights):
    space = ProgramSpace([Feature(0)], as_primitives(ARITHMETIC), 2, (1, 1))
    interpreter = Interpreter(space, Table(outputs[None], targets, weights, np.float64))
    return -interpreter.scores(FIRST_INPUT, measures.SCALED_ERROR)[0]


@pytest.mark.parametrize("rows", [7, 300, 5000])
@pytest.mark.parametrize("noise", [1.0, 1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e3, 1), (0, 1e90), (0, -1e-60)])
def test_the_scaled_error_tells_a_tiny_error_whatever_the_outputs_units(rows, noise, offset, scale):
    generator = np.random.default_rng(rows)
    signal, weights = np.sort(generator.standard_normal(rows)), generator.exponential(size=rows)
    outputs, targets = offset + scale * signal, 5 + 3 * signal + noise * generator.standard_normal(rows)
    expected = scaled_error(outputs, targets, weights)
    assert scaled_error_of(outputs, targets, weights) == pytest.approx(
        expected, rel=1e-8 + 1e-13 / noise, abs=0
    )


@pytest.mark.parametrize("wobble", [0.0, 1e-4])
def test_an_output_that_varies_by_rounding_alone_explains_nothing(wobble):
    targets = np.random.default_rng(0).standard_normal(5000)
    found = scaled_error_of(1e9 / 3 + wobble * targets, targets, np.ones(5000))
    assert found == pytest.approx(5000 * targets.var())


def test_coded_categories_and_a_batch_give_the_outputs_and_errors_of_dense_rows():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({name: generator.choice([*"abcdefghi", None], 700) for name in "uvw"})
    X["x"] = generator.standard_normal(700)
    toolbox = lgp.make_toolbox(
        X, X.x > 0, primitives=[*ARITHMETIC, "if", "abs"], program_length=6, random_state=0
    )
    data = TrainingData.of(X, X.x**2, generator.integers(1, 4, 700), task="regression")
    inputs, space = standardised_features(data), toolbox.space
    table, rows = Table.of(data, inputs), generator.permutation(700)[:90]
    assert (len(inputs), len(table.lines)) == (31, 9)
    programs = np.array([each.genes[0] for each in toolbox.population(n=200)])
    expected = np.array([run_program(each, space, Runner(inputs).values(data.cells)) for each in programs])
    interpreter = Interpreter(space, table)
    assert np.array_equal(interpreter.outputs(programs), expected)
    batch = interpreter.on(table.take(rows))
    assert np.array_equal(batch.outputs(programs), expected[:, rows])
    varying = expected[:, rows].std(axis=1) > 1e-6
    errors = [
        scaled_error(each, data.targets[rows], data.weights[rows]) for each in expected[varying][:, rows]
    ]
    np.testing.assert_allclose(-batch.scores(programs[varying], measures.SCALED_ERROR), errors)


def ripple(a, b):
    if b > 2.5:
        raise ValueError
    return math.exp(-a * a) * cos(1e7 * b) + np.log(a) + math.tanh(1)


def through_an_array(a):
    return np.exp(-(np.array([a]) ** 2))[0]  # the polynomials take no array


def programs_of(toolbox, count):
    return toolbox.random_stack(count).genes[:, 0]


@pytest.mark.parametrize(
    "primitive", ["exp", "log", "tanh", "pow", "sin", "cos", ripple, through_an_array, np.log]
)
def test_the_searchs_outputs_are_near_the_models_and_exact_outputs_are_the_same(primitive):
    X = np.random.default_rng(0).standard_normal((3000, 2)) * np.repeat([0.1, 1, 1e9], 1000)[:, None]
    inputs = [Feature(0), Feature(1)]
    toolbox = lgp.make_toolbox(X, X[:, 0] > 0, primitives=[primitive], program_length=1, inputs=inputs)
    programs = np.array([[[0, 0, 0, 1, 0, 0.0]]])
    expected = Runner([toolbox.space.term(programs[0])]).values(toolbox.data.cells)
    assert np.array_equal(toolbox.interpreter.outputs(programs, exact=True), expected)
    np.testing.assert_allclose(toolbox.interpreter.outputs(programs), expected, rtol=2e-13, atol=1e-15)
    assert toolbox.interpreter.approximates == (primitive is not through_an_array)
    assert toolbox.interpreter.outputs(programs[:0]).shape == (0, 3000)


def models_fitness(toolbox, fitness, genes):
    """Each program's fitness by the twin, from the outputs of its term."""
    data, first = toolbox.data, int(len(genes) == 1)
    outputs = Runner([toolbox.space.term(program) for program in genes]).values(data.cells)
    if fitness == "mse":
        return scaled_error(outputs[0], data.targets, data.weights) / data.weights.sum()
    return [
        program_fitness(fitness, each, data.targets == k, data.weights)
        for k, each in enumerate(outputs, first)
    ]


@pytest.mark.parametrize("primitives", [ARITHMETIC, list(BUILTINS)], ids=["plain", "all"])
@pytest.mark.parametrize("measure", range(measures.OUTPUTS))
def test_screened_scores_are_near_and_their_leaders_exact(measure, primitives):
    X, y = curved_table(5000, 3)
    weights = np.random.default_rng(0).exponential(size=5000)
    toolbox = lgp.make_toolbox(X, y, primitives=primitives, sample_weight=weights, random_state=0)
    run, programs = toolbox.interpreter, programs_of(toolbox, 600)
    screened, precise = (
        run.scores(programs, measure, 0, 3, screen=each).reshape(-1, 3) for each in (True, False)
    )
    assert run.has_screened
    assert np.isfinite(screened).all()
    assert np.isclose(screened, precise, rtol=1e-3, atol=1e-5).mean() > 0.97
    leaders = screened.argmax(axis=0), np.arange(3)
    np.testing.assert_allclose(screened[leaders], precise[leaders], rtol=TOLERANCE)
    np.testing.assert_allclose(screened[leaders], precise.max(axis=0), rtol=1e-4)


@pytest.mark.parametrize(("offset", "scale"), [(1e7, 1), (0, 1e-20), (0, 1e20)])
def test_a_table_that_float32_cannot_hold_is_not_screened(offset, scale):
    X, y = curved_table(2000)
    toolbox = lgp.make_toolbox(offset + scale * X, y, scale_inputs=False, random_state=0)
    toolbox.interpreter.scores(programs_of(toolbox, 100), measures.CLUSTER, screen=True)
    assert not toolbox.interpreter.has_screened


def test_screening_tells_an_error_of_a_billionth_of_the_targets_spread():
    X = np.random.default_rng(0).standard_normal((2000, 3))
    inputs = [Feature(column) for column in range(3)]
    toolbox = lgp.make_toolbox(X, X[:, 0] + X[:, 1], "mse", program_length=3, inputs=inputs)
    wobbles = np.geomspace(1e-2, 1e-10, 100)
    programs = np.array(
        [[[2, 2, 2, -1, 0, each], [0, 0, 0, 1, 0, 0], [0, 0, 0, 2, 0, 0]] for each in wobbles]
    )
    errors = -toolbox.interpreter.scores(programs, measures.SCALED_ERROR, screen=True)
    assert toolbox.interpreter.has_screened
    np.testing.assert_allclose(np.sqrt(errors / 2000), wobbles * X[:, 2].std(), rtol=5e-3)


def separation(outputs, y):
    return [program_fitness("cluster", each, y == 1, np.ones(len(y))) for each in outputs]


@pytest.mark.parametrize("fitness", ["cluster", "hits", "mse", BatchFitness(separation)])
@pytest.mark.parametrize("seed", range(2))
def test_every_generations_best_has_its_models_fitness_even_where_only_rounding_can_win(fitness, seed):
    generator = np.random.default_rng(seed)
    X, y = generator.standard_normal((150, 3)), generator.permutation(150) % 2
    primitives = ["sub", "mul", "exp", "log", "tanh", "sin", "gt"]
    toolbox, found, expected = (
        lgp.make_toolbox(X, y, fitness, primitives=primitives, random_state=seed),
        [],
        [],
    )
    name = fitness if isinstance(fitness, str) else "cluster"

    def note(gen, population, logbook):
        best = max(population, key=lambda individual: individual.fitness)
        found.append(best.fitness.values[0])
        expected.append(np.mean(models_fitness(toolbox, name, best.genes)))

    lgp.evolve(toolbox.population(n=1000 if fitness == name else 60), toolbox, 30, hooks=[note])
    np.testing.assert_allclose(found, expected, rtol=10 * TOLERANCE)
    assert toolbox.interpreter.has_screened == (fitness == name)


@pytest.mark.parametrize("selection", ["tournament", "lexicase"])
def test_a_screened_run_logs_and_returns_precise_values_whatever_its_threads(selection):
    runs = []
    for n_jobs in (1, 2):
        toolbox = lgp.make_toolbox(
            *curved_table(900, 3), primitives=[*ARITHMETIC, "tanh"], selection=selection, random_state=0
        )
        population, log = lgp.evolve(toolbox.population(n=100), toolbox, 8, n_jobs=n_jobs)
        runs.append([each.fitness.values[0] for each in population])
    assert toolbox.interpreter.has_screened
    assert runs[0] == runs[1]
    expected = [np.mean(models_fitness(toolbox, "cluster", each.genes)) for each in population]
    np.testing.assert_allclose(runs[0], expected, rtol=1e-6)
    assert log[-1]["best"] == pytest.approx(max(expected), rel=TOLERANCE)
