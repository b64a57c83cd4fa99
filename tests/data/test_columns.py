import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from deap_cluster.data.schema import MAX_COLUMNS, Column, learn_columns, read_cells

NAN = np.nan
DATA = {"size": [1.5, None, 3.0], "colour": ["NA", "None", None], "on": [True, False, None]}
ROWS = [list(row) for row in zip(*DATA.values(), strict=True)]


def learned(values, name="a"):
    return learn_columns(pd.DataFrame({name: values, "other": 0.5}))[0][0]


@pytest.mark.parametrize(
    "table",
    [
        DATA,
        ROWS,
        np.array(ROWS, object),
        [dict(zip(DATA, row, strict=True)) for row in ROWS],
        pd.DataFrame(DATA),
        pd.DataFrame(DATA).convert_dtypes(),
        pd.DataFrame(DATA).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(DATA).astype({"colour": "category"}),
        pl.DataFrame(DATA),
        pl.DataFrame(DATA).cast({"colour": pl.Categorical}),
        np.array([["1.5", "NA", "1"], ["", "None", "0"], ["3", "", ""]]),
    ],
)
def test_every_kind_of_table_gives_the_same_cells(table):
    columns, cells = learn_columns(table)
    assert [column[1:3] for column in columns] == [
        ("number", ()),
        ("category", ("NA", "None")),
        ("number", ()),
    ]
    assert_array_equal(cells, [[1.5, 0, 1], [NAN, 1, 0], [3, NAN, NAN]])
    assert_array_equal(read_cells(table, columns, [2, 1]), cells[:, [2, 1]])
    assert json.loads(json.dumps(columns))[1][2] == ["NA", "None"]


def test_a_float_array_is_not_copied():
    X = np.array([[1.0, NAN], [2.0, NAN]])
    columns, cells = learn_columns(X)
    assert cells is X
    assert columns == (Column("x0"), Column("x1", "ignored", reason="empty"))


def test_masked_cells_are_missing():
    assert_array_equal(learn_columns(np.ma.array([[1], [2]], mask=[[0], [1]]))[1], [[1], [NAN]])


def test_frames_are_matched_by_name_and_need_only_used_columns():
    columns, _ = learn_columns(pd.DataFrame(DATA))
    assert_array_equal(read_cells({"extra": "x", "colour": "new", "size": 2}, columns, [0, 1]), [[2, -1]])
    with pytest.raises(ValueError, match=r"lacks .* 'size'"):
        read_cells(pd.DataFrame({"a": [1], "b": [1], "c": [1]}), columns, [0])


def test_a_model_without_names_reads_a_frame_by_position():
    columns, _ = learn_columns(np.eye(2))
    assert_array_equal(read_cells(pd.DataFrame({"a": [1], "b": [2]}), columns, [1]), [[2]])


@pytest.mark.parametrize("cell", [3, 3.0, "3", np.int8(3), np.float32(3)])
def test_a_number_matches_its_category_however_it_is_typed(cell):
    columns, _ = learn_columns(pd.DataFrame({"doors": pd.Categorical([2.0, 3.0, None])}))
    assert columns[0].categories == ("2", "3")
    assert read_cells({"doors": [cell]}, columns, [0]) == read_cells(np.array([[cell]]), columns, [0]) == 1


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from([None, NAN, "", 3, 3.0, "3", "03", 2.5, "2.5", "a", "NA"]), max_size=8))
def test_a_row_alone_reads_as_in_the_table(values):
    values = [*values, "word", "other"]
    columns, cells = learn_columns({"a": values})
    for value, row in zip(values, cells, strict=True):
        assert_array_equal(read_cells(pd.DataFrame({"a": [value]}), columns, [0]), [row])
        assert_array_equal(read_cells(np.array([[value]], object), columns, [0]), [row])


def test_short_and_long_arrays_read_alike():
    columns = [Column("a"), Column("b", "category", ("2", "x"))]
    missing = [[cell, cell] for cell in (None, NAN, "", pd.NA, pd.NaT, np.float32(NAN))]
    rows = np.array([*missing, ["1.5", 2.0], [True, "x"], [np.int8(3), "new"]], object)
    expected = [[NAN, NAN]] * len(missing) + [[1.5, 0], [1, 1], [3, -1]]
    for copies in (1, 100):
        assert_array_equal(read_cells(np.tile(rows, (copies, 1)), columns, [0, 1]), expected * copies)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("a", np.arange(1, 101), "row number"),
        ("a", np.random.default_rng(0).permutation(200)[:150], "row number"),
        ("a", [str(i) for i in range(100)], "row number"),
        ("PatientID", np.arange(15)[::-1] * 7919, "row number"),
        *((name, np.arange(15)[::-1] * 7919, "row number") for name in ("Lot No.", "Case #", "loan_number")),
        ("a", [f"P{i}" for i in range(100)], "identifiers"),
        ("a", pd.Categorical([f"P{i}" for i in range(100)]), "identifiers"),
        ("a", pd.date_range("2020-01-01", periods=5), "dates"),
        ("a", [datetime.date(2020, 1, 1)] * 5, "dates"),
        ("a", ["1/2/2024", "2024-03-01 10:00", "5 Jan 2024"] * 9, "dates"),
        ("a", [None, ""], "empty"),
    ],
)
def test_columns_that_cannot_generalise_are_left_out(name, values, reason):
    column = learned(values, name)
    assert column.kind == "ignored"
    assert reason in column.reason


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (np.arange(100.0), "number"),
        (np.random.default_rng(0).permutation(100) * 7919, "number"),
        (np.arange(100) // 2, "number"),
        (["2", "3", "4", "5more"] * 9, "category"),
        (["01", "1"] * 9, "category"),
        (["10-19", "20-29"] * 9, "category"),
    ],
)
def test_measurements_and_codes_are_kept(values, kind):
    assert learned(values).kind == kind


def test_every_category_is_kept():
    column = learned([f"c{i}" for i in range(1000)] * 3 + ["z"] * 4)
    assert len(column.categories) == 1001
    assert "z" in column.categories


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.empty((0, 2)), "no rows"),
        ([], "no rows"),
        (pd.DataFrame({"a": []}), "no rows"),
        (np.empty((3, 0)), "no columns"),
        (np.ones(3), "Reshape your data"),
        (np.ones((2, 2), complex), "Complex data"),
        (np.ones((1, MAX_COLUMNS + 1)), "limit"),
        (sparse.eye_array(10**5), "sparse matrix has 10,000,000,000 cells"),
        ({"a": [1.0], "b": [-np.inf]}, "'b' holds an infinite"),
        ({"a": [NAN, -1e200]}, "'a' .* too large"),
        ({"a": [1, 2], "b": [1]}, "differ in length"),
        ({"a": [{}, 1]}, "argument must be a string or a number"),
        ({"a": [*map(str, np.arange(30) / 7), "oops"]}, "'a' must hold numbers, but holds 'oops'"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "duplicate column name '1'"),
    ],
)
def test_bad_training_tables_are_refused(table, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learn_columns(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.array([[1, np.inf]]), "'x1' holds an infinite"),
        (np.array([[1, "inf"]], object), "'x1' holds an infinite"),
        (np.array([[1, "x"]], object), "'x1' must hold numbers"),
        (np.ones((1, 3)), "X has 3 features, but Model is expecting 2"),
        ({"x1": ["1,500"]}, "'x1': '1,500' could be 1500 or 1.5"),
        (pd.DataFrame([[1, 2]], columns=["x1", "x1"]), "duplicate"),
    ],
)
def test_bad_rows_are_refused_when_predicting(table, message):
    with pytest.raises(ValueError, match=message):
        read_cells(table, learn_columns(np.eye(2))[0], [1])


def test_a_row_alone_is_read_as_it_is_among_many():
    columns = [Column("n"), Column("c", "category", ("a", "b"), match="caseless"), Column("d", "date")]
    cells = [(1, "A ", "2020-01-01"), (2.5, "z", None), (np.nan, "", ""), ("3", None, "x"), (True, "b", 1.5)]
    rows = np.array(cells * 5, object)
    for table in (rows, pd.DataFrame(rows, columns=["n", "c", "d"])):
        alone = [read_cells(table[row : row + 1], columns, range(3)) for row in range(len(rows))]
        np.testing.assert_array_equal(np.vstack(alone), read_cells(table, columns, range(3)))
