"""The interpreter's measures and inputs against naive twins."""

import numpy as np
import pandas as pd
import pytest
from twins import run_program, scaled_error

from deap_cluster import lgp
from deap_cluster.data.training import TrainingData
from deap_cluster.lgp import measures
from deap_cluster.lgp.interpreter import Interpreter
from deap_cluster.lgp.program import ProgramSpace
from deap_cluster.model.features import standardised_features
from deap_cluster.model.primitives import ARITHMETIC, as_primitives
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
    errors = (expected - data.targets)[:, rows] ** 2 @ data.weights[rows]
    np.testing.assert_allclose(interpreter.on(table.take(rows)).scores(programs, measures.ERROR), -errors)
