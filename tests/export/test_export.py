"""The executable exports give `predict`'s answers."""

import ast
import math
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sympy
from export_engines import (
    ENGINES,
    assert_agrees,
    from_scores,
    python_module,
    query_duckdb,
    query_sqlite,
    recalculated,
    run_duckdb,
    run_python,
    run_sqlite,
    run_sympy,
)
from hypothesis import given
from model_shapes import (
    AGE,
    RED,
    X1,
    awkward_model,
    binary,
    deep_model,
    examples,
    extremes,
    models,
    tables,
    wide_model,
)

from deap_cluster.data.schema import Column
from deap_cluster.fitted import Model
from deap_cluster.model.primitives import BUILTINS
from deap_cluster.model.terms import Feature, step

each_engine = pytest.mark.parametrize("engine", ENGINES)
each_database = pytest.mark.parametrize("query", [query_sqlite, query_duckdb])
ROWS = pd.DataFrame(
    {
        "age": [20.0, -3.5, math.nan, 0.0, 61.25],
        "colour": ["red", "Red", None, "green", "red"],
        "x1": [0.75, 0.0, 2.0, math.nan, -1.5],
    }
)
PAIRS = pd.DataFrame([(a, b) for a in [*extremes, 2.5] for b in [*extremes, -0.7]], columns=["age", "x1"])


def every_primitive():
    """One class for each built-in, squashed so that each one's extremes show in the probabilities."""
    terms = [step(p, *(AGE, X1, 3.0)[: p.arity]) for p in BUILTINS.values()]
    terms = [step("softsign", step("log", term)) for term in terms]
    biases = np.arange(len(terms)) / 100
    return Model(binary([]).columns, list(BUILTINS), terms, np.eye(len(terms)), biases)


def coded():
    categories = ("01", "2.5", "3", "4.0", "True", "nan")
    terms = [*(Feature(0, "in", (i,)) for i in range(6)), Feature(0, "missing")]
    return binary(terms, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], -0.05, [Column("code", "category", categories)])


@each_engine
@examples(40)
@given(model=models(), table=tables())
def test_every_shape_of_model_agrees(engine, model, table):
    assert_agrees(model, table, engine(model, table))


@each_engine
def test_every_primitive_agrees_on_extreme_values(engine):
    model = every_primitive()
    assert_agrees(model, PAIRS, engine(model, PAIRS))


@each_engine
def test_any_name_category_or_label_stays_text(engine):
    model, table = awkward_model()
    assert_agrees(model, table, engine(model, table))
    assert len(set(model.predict(table))) == len(model.classes)


@each_engine
def test_a_deep_program_with_shared_steps_agrees(engine):
    model = deep_model(400)
    assert len(model.steps) > 256
    assert_agrees(model, ROWS, engine(model, ROWS))


@each_engine
def test_many_classes_and_columns_agree(engine):
    model, table = wide_model(steps=104)
    assert_agrees(model, table, engine(model, table))


@each_engine
@pytest.mark.parametrize(
    "cells",
    [[3, 1, 4], [3.0, 2.5, 4.0, math.nan, 1e300], [True, False], ["3", "3.0", "4.0", "01", " 3", "nan", ""]],
)
def test_cells_of_any_type_match_categories_as_in_predict(engine, cells):
    if engine is run_sqlite and cells[0] is True:
        pytest.skip("SQLite has no booleans")
    table = pd.DataFrame({"code": cells})
    assert_agrees(coded(), table, engine(coded(), table))


@each_engine
@pytest.mark.parametrize("cells", [[7, -2, 0], [True, False], ["7", " -2.5 ", "", "nan", "1e3", None]])
def test_cells_of_any_type_are_read_as_numbers(engine, cells):
    model, table = binary([step("div", 1.0, AGE)], bias=-0.1), pd.DataFrame({"age": cells})
    assert_agrees(model, table, engine(model, table))


def test_a_shared_step_is_written_once():
    shared = step("tanh", step("add", AGE, 1.234567))
    model = binary([step("div", shared, step("max", shared, X1)), shared])
    assert model.to_python().count("1.234567") == model.to_sql("t").count("1.234567") == 1


def test_the_python_export_runs_without_any_package(tmp_path):
    model = binary([step("mul", AGE, RED)], bias=-1.0)
    (tmp_path / "run.py").write_text(
        model.to_python() + "print(predict({'age': [2, None], 'colour': ['red', 'b']}))"
    )
    printed = subprocess.check_output([sys.executable, "-I", "-S", tmp_path / "run.py"], text=True)
    assert ast.literal_eval(printed) == ["yes", "no"]


def test_the_python_export_reads_pandas_gaps_and_single_values():
    model = binary([AGE, RED, Feature(1, "missing")], [0.01, 1.0, -2.0])
    for table in (ROWS.convert_dtypes(), {"age": 3, "colour": "red"}):
        assert_agrees(model, table, run_python(model, table))


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"age": [1]}, "lacks.*x1"),
        ({"age": [1, 2], "x1": [1]}, "differ in length"),
        ({"age": ["old"], "x1": [1]}, "'age'.*'old'"),
        ({"age": [1], "x1": [math.inf]}, "'x1'.*inf"),
    ],
)
def test_the_python_export_refuses_what_predict_refuses(table, complaint):
    model = binary([AGE, X1])
    for predict in (model.predict, python_module(model)["predict"]):
        with pytest.raises(ValueError, match=complaint):
            predict(table)


@each_database
def test_sql_passes_on_the_columns_to_keep(query):
    table = ROWS.assign(prediction=range(5))
    model = binary([AGE])
    rows = query(model.to_sql("data", keep=["prediction", "age"]), table)
    assert [(row[0], row[2]) for row in rows] == list(enumerate(model.predict(ROWS)))


def test_sql_gives_no_answer_for_a_cell_that_is_not_a_finite_number():
    sql = binary([AGE]).to_sql(("main", "data"))
    assert query_sqlite(sql, pd.DataFrame({"age": ["old", "12 kg"]})) == [(None, None, None)] * 2
    for query in (query_sqlite, query_duckdb):
        assert query(sql, pd.DataFrame({"age": [-math.inf]})) == [(None, None, None)]


def test_sql_fails_on_a_table_without_a_needed_column():
    with pytest.raises(sqlite3.OperationalError, match="age"):
        run_sqlite(binary([AGE]), ROWS[["x1"]])


def test_sql_refuses_columns_that_differ_only_in_case():
    with pytest.raises(ValueError, match="'a' and 'A'"):
        binary([Feature(0), Feature(1)], columns=[Column("a"), Column("A")]).to_sql("data")


def test_sql_keeps_the_type_of_the_labels():
    for labels in ([False, True], [1, 2], [1.0, 2.5], ["1", "2"]):
        model = Model([Column("age")], labels, [AGE], [[1.0]], [0.0])
        assert type(run_duckdb(model, ROWS)[0][0]) is type(labels[0])


@examples(30)
@given(models(), tables())
def test_sympy_agrees_when_lambdify_renames_the_symbols(model, table):
    """It does so for every column whose name is not a Python identifier."""
    assert_agrees(model, table, run_sympy(model, table, dummify=True))


def test_sympy_can_compare_the_result_of_a_condition():
    power = step("pow", step("div", 45.0, step("if", AGE, AGE, X1)), -3.5)
    model = binary([step("if", power, RED, X1)], bias=0.1)
    assert_agrees(model, ROWS, run_sympy(model, ROWS, dummify=True))


def test_sympy_takes_raw_cells_through_subs():
    terms = [step("div", AGE, X1), step("mul", step("max", AGE, 45.0), RED), Feature(1, "missing")]
    model = binary(terms, [0.01, -0.02, 0.3], 0.1)
    score = model.to_sympy()
    assert score.free_symbols == set(sympy.symbols("age colour x1"))
    values = [float(score.subs(row)) for row in ROWS.fillna(math.nan).to_dict("records")]
    assert_agrees(model, ROWS, from_scores(model, [values]))


def test_sympy_turns_into_stock_functions_and_differentiates():
    age, x1 = sympy.symbols("age x1")
    score = binary([step("mul", step("max", AGE, 45.0), X1)], [2.0]).to_sympy()
    assert {type(f) for f in score.doit().atoms(sympy.Function, sympy.Min, sympy.Max)} == {
        sympy.Min,
        sympy.Max,
    }
    assert float(score.diff(age).subs({age: 50, x1: 3})) == 6


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_recalculated_workbooks_agree(tmp_path):
    cases = [awkward_model(), (every_primitive(), PAIRS), (deep_model(), ROWS), (binary([], bias=0.3), ROWS)]

    @examples(12)
    @given(models(), tables())
    def collect(model, table):
        cases.append((model, table))

    collect()
    paths = [tmp_path / f"{number}.xlsx" for number in range(len(cases) + 1)]
    for (model, table), path in zip(cases, paths, strict=False):
        model.to_excel(path, table)

    # As a user would: paste over the inputs.
    typed = pd.DataFrame({"code": [3, 2.5, True, "true", "01", 4, None, "other"]})
    coded().to_excel(paths[-1], {"code": ["3"] * len(typed)})
    book = openpyxl.load_workbook(paths[-1])
    boolean = '"TRUE";"TRUE";"FALSE"'  # to LibreOffice, a boolean is a number in this format
    for row, cell in enumerate(typed["code"], start=2):
        book["Model"].cell(row, 1).value = cell
        book["Model"].cell(row, 1).number_format = boolean if cell is True else "General"
    book.save(paths[-1])
    cases.append((coded(), typed))

    for (model, table), (headings, *rows) in zip(cases, recalculated(paths, tmp_path), strict=True):
        at = len(model.used_columns)
        assert headings[:at] == [model.columns[place].name for place in model.used_columns]
        answers = [row[at] for row in rows], [row[at + 1 : at + 1 + len(model.classes)] for row in rows]
        assert_agrees(model, table, answers)


def test_a_workbook_starts_with_one_example_row_of_live_formulas(tmp_path):
    binary([AGE, RED]).to_excel(tmp_path / "model.xlsx")
    headings, example = openpyxl.load_workbook(tmp_path / "model.xlsx")["Model"].values
    assert headings[:5] == ("age", "colour", "prediction", "probability_no", "probability_yes")
    assert example[:2] == (38, "red")
    assert all(cell.startswith("=") for cell in example[2:])


def test_a_workbook_past_its_limit_is_refused_and_harms_no_file(tmp_path):
    path = tmp_path / "model.xlsx"
    path.write_text("mine")
    with pytest.raises(ValueError, match="formulas, but the limit"):
        deep_model().to_excel(path, {"age": np.zeros(20_000), "x1": np.zeros(20_000)})
    assert path.read_text() == "mine"
