"""Every executable export gives `predict`'s answers."""

import math

import numpy as np
import pandas as pd
import pytest
from export_cases import NO_WAVES, PAIRS, ROWS, TEXT_CELLS, TYPED_CELLS, every_primitive
from export_engines import DuckDB, assert_agrees, run_sympy
from hypothesis import given
from model_shapes import (
    AGE,
    COLUMNS,
    X1,
    awkward_model,
    binary,
    deep_model,
    examples,
    models,
    tables,
    wide_model,
)

from deap_cluster.data.column import Column
from deap_cluster.fitted import Model
from deap_cluster.model.losses import PoissonLoss
from deap_cluster.model.primitives import BUILTINS
from deap_cluster.model.terms import Feature, step


def check(engine, model, table):
    assert_agrees(model, table, engine(model, table))


def test_every_shape_of_model_agrees(engine):
    primitives = NO_WAVES if engine is run_sympy else tuple(BUILTINS)

    @examples(30)
    @given(models(primitives) | models(primitives, regression=True), tables())
    def agrees(model, table):
        check(engine, model, table)

    agrees()


def test_every_primitive_agrees_on_extreme_values(engine):
    check(engine, every_primitive(), PAIRS)


def test_results_too_small_or_large_for_a_double_are_no_error(engine):
    tiny = step("mul", step("square", AGE), X1)
    terms = [
        tiny,
        step("if", tiny, 1.0, -1.0),
        step("div", AGE, X1),
        step("exp", AGE),
        AGE._replace(scale=1e-250),
    ]
    table = pd.DataFrame({"age": [1e-200, 1e-160, 1e-300, -746.0, 1e90], "x1": [3.0, 0.5, 1e90, 1e-300, 0.0]})
    check(engine, binary(terms, [1e-30, 0.5, 1e-9, 1e-22, 1e-101]), table)
    check(engine, Model(COLUMNS, None, [AGE], [[2.0]], [0.0], loss=PoissonLoss()), table)


def test_arithmetic_on_conditions_is_in_doubles(engine):
    third = step("div", step("gt", AGE, 0.0), step("if", X1, 3.0, 7.0))
    model = Model(COLUMNS, None, [third, step("log", step("if", AGE, 0.1, 0.3))], [[1e6, 1e6]], [0.0])
    check(engine, model, ROWS)


def test_any_name_category_or_label_stays_text(engine):
    model, table = awkward_model()
    if getattr(engine, "dialect", "") == "mysql":  # it has no names that end in a space
        model = model.replace(columns=[each._replace(name=each.name.strip()) for each in model.columns])
        table = table.rename(columns=str.strip)
    check(engine, model, table)
    assert len(set(model.predict(table))) == len(model.classes)


def test_long_names_that_start_alike_stay_apart(engine):
    names = [f"{'how satisfied are you with the ' * 2}"[:60] + end for end in "ab"]
    model = binary([Feature(0), Feature(1)], [0.1, -0.2], columns=list(map(Column, names)))
    check(engine, model, pd.DataFrame([[1.0, 2.0], [5.0, math.nan]], columns=names))


def test_a_deep_program_with_shared_steps_agrees(engine):
    model = deep_model(400)
    assert len(model.steps) > 256
    check(engine, model, ROWS)


def test_many_classes_and_columns_agree(engine):
    check(engine, *wide_model(steps=104))


def test_a_long_sum_agrees(engine):
    terms = [step("gt", AGE, cut) for cut in np.linspace(-5, 70, 1200).tolist()]
    check(engine, binary(terms, np.sin(np.arange(1200)).tolist()), ROWS)


def test_cells_of_any_spelling_and_type_match_categories_as_in_predict(engine):
    for model, cells in [*TEXT_CELLS, *TYPED_CELLS]:
        check(engine, model, pd.DataFrame({"code": cells}))


@pytest.mark.parametrize(
    "cells",
    [
        [7, -2, 0, 2**53 + 1],
        [True, False],
        np.float32([0.1, math.nan]),
        ["7", " -2.5 ", "", " ", "NaN", "n/a", "NULL", "1e3", "True", None],
    ],
    ids=["integers", "booleans", "single", "text"],
)
def test_cells_of_any_type_are_read_as_numbers(engine, cells):
    model = Model(COLUMNS, None, [step("div", 1.0, AGE), AGE], [[1.0, 0.5]], [-0.1])
    check(engine, model, pd.DataFrame({"age": cells}))


def test_a_duration_is_its_seconds(engine):
    model = Model([Column("wait", duration=True)], None, [Feature(0, fill=60.0)], [[0.5]], [0.0])
    check(engine, model, pd.DataFrame({"wait": [90.5, math.nan]}))
    if not (isinstance(engine, DuckDB) and engine.dialect is None):  # SQLite has no INTERVAL to share
        check(engine, model, pd.DataFrame({"wait": pd.to_timedelta(["90.5s", "2 days 3h", "-1min", None])}))


def test_a_date_tells_only_whether_it_is_missing(engine):
    model = binary([Feature(0, "missing")], bias=-0.5, columns=[Column("closed", "date", match="caseless")])
    check(engine, model, pd.DataFrame({"closed": pd.to_datetime(["2020-01-31", None])}))
    check(engine, model, pd.DataFrame({"closed": ["31 Jan 2020", "", "N/A", None]}))
