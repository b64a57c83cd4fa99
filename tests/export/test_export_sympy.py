"""The SymPy export under `lambdify`, `subs` and algebra."""

import math

import sympy
from export_cases import NO_WAVES, ROWS
from export_engines import assert_agrees, from_sympy, run_sympy
from hypothesis import given
from model_shapes import AGE, COLUMNS, GRADE, RED, X1, binary, examples, models, tables

from deap_cluster.fitted import Model
from deap_cluster.model.losses import PoissonLoss
from deap_cluster.model.terms import Feature, step

age, x1, grade = sympy.symbols("age x1 grade")


@examples(30)
@given(models(NO_WAVES), tables())
def test_it_agrees_when_lambdify_renames_the_symbols(model, table):
    """It does so for every column whose name is not a Python identifier."""
    assert_agrees(model, table, run_sympy(model, table, dummify=True))


def test_it_can_compare_the_result_of_a_condition():
    power = step("pow", step("div", 45.0, step("if", AGE, AGE, X1)), -3.5)
    model = binary([step("if", power, RED, X1)], bias=0.1)
    assert_agrees(model, ROWS, run_sympy(model, ROWS, dummify=True))


def test_it_takes_raw_cells_through_subs():
    terms = [step("div", AGE, X1), step("mul", step("max", AGE, 45.0), RED), Feature(1, "missing")]
    terms += [step("and", Feature(1, "in", (0, 1)), step("le", AGE, 30.0))]
    model = binary(terms, [0.01, -0.02, 0.3, 0.5], 0.1)
    score = model.to_sympy()
    assert score.free_symbols == set(sympy.symbols("age colour x1"))
    values = [float(score.subs(row)) for row in ROWS.fillna(math.nan).to_dict("records")]
    assert_agrees(model, ROWS, from_sympy(model, [values]))


def test_it_turns_into_stock_functions_and_differentiates():
    score = binary([step("mul", step("max", AGE, 45.0), X1)], [2.0]).to_sympy()
    assert score.doit() == 2.0 * x1 * sympy.Max(age, 45.0)
    assert float(score.diff(age).subs({age: 50, x1: 3})) == 6


def test_a_law_comes_out_as_plain_algebra():
    law = Model(COLUMNS, None, [step("mul", step("square", AGE), step("sin", X1))], [[0.5]], [0.0])
    assert law.to_sympy().doit() == 0.5 * age**2 * sympy.sin(x1)
    counts = Model(COLUMNS, None, [AGE._replace(low=0.0, high=9.0)], [[0.5]], [0.0], loss=PoissonLoss())
    assert float(counts.to_sympy().doit().subs(age, 4)) == math.exp(2)


def test_sets_ranks_and_conditions_have_stock_forms():
    terms = [Feature(5, "in", (0, 3)), GRADE, step("and", step("gt", GRADE, 1.5), step("le", AGE, 30.0))]
    score = binary(terms, [10.0, 1.0, 100.0]).to_sympy().doit()
    levels = dict(zip(sympy.symbols("low mid high top"), range(4), strict=True))
    assert [float(score.subs(levels).subs({grade: level, age: 20})) for level in range(4)] == [
        10,
        1,
        102,
        113,
    ]
