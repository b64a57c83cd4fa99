"""`Model` computes what its parts say."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from model_shapes import AGE, COLUMNS, RED, X1, binary, deep_model, examples, models, tables
from released_samples import FOLDER

from deap_cluster.fitted import Model
from deap_cluster.model.terms import step

ROWS = {"age": [2.0, None], "colour": ["red", "green"], "x1": [4.0, 0.0]}


def test_a_worked_example():
    model = binary([step("div", AGE, X1), RED], [2.0, -3.0], 0.5)
    assert model.term_values(ROWS).tolist() == [[0.5, 1.0], [1.0, 0.0]]
    assert model.scores(ROWS).tolist() == [[-1.5], [2.5]]
    assert model.predict(ROWS).tolist() == ["no", "yes"]
    assert model.predict_proba(ROWS)[:, 1] == pytest.approx([0.1824255, 0.9241418])


def test_a_tie_goes_to_the_first_class():
    assert binary([]).predict(ROWS).tolist() == ["no", "no"]
    assert Model(COLUMNS, [5, 6, 7], [], [[], [], []], [0, 1, 1]).predict(ROWS).tolist() == [6, 6]


def test_equal_terms_merge_constants_fold_and_unweighted_terms_go():
    model = binary([AGE, 3.0, AGE, X1], [1.0, 2.0, 0.5, 0.0], 1.0)
    assert (model.terms, model.weights.tolist(), model.biases.tolist()) == ((AGE,), [[1.5]], [7.0])
    assert model.used_columns == (0,)


def test_size_counts_a_shared_step_once():
    shared = step("add", AGE, 1.0)
    assert binary([step("mul", shared, shared)], bias=1.0).size == 3 + 1 + 2 + 1


@examples(60)
@given(models(), tables())
def test_probabilities_sum_to_one_and_name_the_label(model, table):
    probabilities = model.predict_proba(table)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1.0, atol=1e-12)
    assert np.array_equal(model.classes[probabilities.argmax(axis=1)], model.predict(table))
    assert np.array_equal(model.scores(table[3:4]), model.scores(table)[3:4])


def test_a_deep_model_pickles_after_use():
    model = deep_model(2000)
    scores = model.scores(ROWS)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).scores(ROWS), scores)


LIGHT_USE = """
import sys, deap_cluster
model = deap_cluster.load(sys.argv[1])
rows = {"age": [30], "colour": ["red"], "grade": ["low"]}
deap_cluster.parse(model.to_text()).predict(rows), model.contributions(rows, "column"), str(model)
print({"matplotlib", "numba", "scipy", "sklearn", "sympy", "xlsxwriter"} & set(sys.modules))
"""


def test_loading_predicting_and_explaining_import_no_heavy_library():
    command = [sys.executable, "-c", LIGHT_USE, FOLDER / "model_version_2.json"]
    assert subprocess.check_output(command, text=True).strip() == "set()"
