"""What the query returns beside the numbers, and what it refuses."""

import math
import sqlite3

import pandas as pd
import pytest
import sqlglot
from export_cases import APPLICANTS, ROWS, coded, every_primitive, scorecard
from export_engines import DuckDB, SQLite, assert_agrees
from model_shapes import AGE, awkward_model, binary
from sqlglot import exp

from deap_cluster.data.column import Column
from deap_cluster.fitted import Model
from deap_cluster.model.terms import Feature


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "mysql"])
def test_the_query_shows_the_printed_formula(dialect):
    sql = scorecard().to_sql(dialect=dialect).replace('"', "").replace("`", "")
    assert "+ 0.8 * CASE WHEN job IN ('a', 'b') AND age <= 30.0 THEN 1.0 ELSE 0.0 END\n" in sql
    assert "- 0.01 * GREATEST(income - 120.0, 0.0)\n" in sql
    assert "+ 0.3 * LN(amount)\n" in sql


def test_a_scorecard_agrees_in_either_direction(database):
    for model in (scorecard(), scorecard().turned().replace(info={"class_weighted": 1})):
        assert_agrees(model, APPLICANTS, database(model, APPLICANTS))


def test_keys_come_first_and_unchanged(database):
    keys = [2**62 + n for n in range(5)]
    model = binary([AGE])
    rows = database.rows(model, ROWS.assign(prediction=keys), ["prediction", "age"])
    assert sorted((row[0], row[2]) for row in rows) == list(zip(keys, model.predict(ROWS), strict=True))


def test_the_results_are_named():
    def names(model, **options):
        return sqlglot.parse_one(model.to_sql(**options)).named_selects

    assert names(binary([AGE]), keep="id") == [
        "id",
        "prediction",
        "probability_no",
        "probability_yes",
        "score",
    ]
    assert names(every_primitive(("add", "sub", "mul")))[-3:] == ["score_add", "score_sub", "score_mul"]
    regression = Model([Column("age")], None, [AGE], [[1.0]], [0.0])
    assert names(regression, keep=["score"]) == ["score", "prediction", "score_"]


def test_a_tuple_names_a_table_whose_name_has_a_dot():
    assert 'FROM "main"."a.b" AS' in binary([AGE]).to_sql(("main", "a.b"))
    assert 'FROM "db"."main"."my rows" AS' in binary([AGE]).to_sql("db.main.my rows")


def test_a_cell_that_is_not_a_finite_number_gets_no_answer(database):
    cases = {"mysql": [["old", "12 kg", "$5"]], "postgres": [[-math.inf, math.inf]]}
    if isinstance(database, SQLite) or database.dialect == "duckdb":
        cases[database.dialect] = cases["mysql"] + cases["postgres"]
    for cells in cases.get(database.dialect, cases["postgres"]):
        assert set(database.rows(binary([AGE]), pd.DataFrame({"age": cells}))) == {(None,) * 4}


def test_a_table_without_a_needed_column_is_an_error():
    with pytest.raises(sqlite3.OperationalError, match="age"):
        SQLite(None)(binary([AGE]), ROWS[["x1"]])


@pytest.mark.parametrize(
    ("columns", "options", "complaint"),
    [
        ("aA", {}, "'a' and 'A'"),
        (["a", "b\0"], {}, "cannot hold"),
        ("ab", {"table": "schema."}, "schema.name"),
        ("ab", {"dialect": "postgress"}, "postgress"),
    ],
)
def test_what_sql_cannot_say_is_refused(columns, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        binary([Feature(0), Feature(1)], columns=list(map(Column, columns))).to_sql(**options)


def test_labels_keep_their_type():
    for labels in ([False, True], [1, 2], [1.0, 2.5], ["1", "2"]):
        model = Model([Column("age")], labels, [AGE], [[1.0]], [0.0])
        assert type(DuckDB(None)(model, ROWS).predictions[0]) is type(labels[0])


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql", "spark", "oracle"])
def test_another_dialect_parses_with_its_text_intact(dialect):
    model, _ = awkward_model()
    query = sqlglot.parse_one(model.to_sql("s.t", dialect=dialect), dialect)
    assert {each.this for each in query.find_all(exp.Literal)} >= set(model.plain_classes)
    for model in (every_primitive(), coded("1", "2.5")):
        assert sqlglot.parse_one(model.to_sql(dialect=dialect), dialect).named_selects[0] == "prediction"
