"""One schema: the same cells give the same columns, in any order and through any container."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from deap_cluster.data.column import Column, loosest_match
from deap_cluster.data.frames import TypedTable, rows_of
from deap_cluster.data.reading import Source, read_rows, read_training
from deap_cluster.data.schema import learn_columns, read_cells

NAN = np.nan
ROWS = 150
RANDOM = np.random.default_rng(0)
INCOMES = RANDOM.choice(np.arange(20_000, 200_000), ROWS, replace=False)
DAYS = pd.date_range("2023-12-01", periods=ROWS)


def drawn(*values):
    return [values[place] for place in RANDOM.integers(len(values), size=ROWS)]


def learned(name, values):
    return learn_columns(pd.DataFrame({name: values, "other": 0.5}))[0][0]


KINDS = {
    "income": (np.sort(INCOMES), "number"),
    "price_index": (INCOMES, "number"),
    "paid_to_date": (INCOMES // 4 + 10_000, "number"),
    "year": (np.arange(1874, 2024), "number"),
    "height": (np.arange(60, 210), "number"),
    "amount_paid": (INCOMES % 9000 + 1000, "number"),
    "cost": ([f"${income:,}.50" for income in INCOMES], "number"),
    "late": ([*(str(n // 2) for n in range(ROWS - 1)), "n/a"], "number"),
    "wait": (pd.to_timedelta(INCOMES, "s"), "number"),
    "row": (np.arange(ROWS) * 3, "ignored"),
    "counter": (np.arange(1, ROWS + 1), "ignored"),
    "CARDNUM": (INCOMES + 5_000_000, "ignored"),
    "holder": (INCOMES * 1000 + 600_000_000, "ignored"),
    "serial": ([f"KX {n}" if n % 9 == 0 else str(n) for n in INCOMES], "ignored"),
    "opened": (DAYS.strftime("%Y%m%d").astype(int), "ignored"),
    "closed": (DAYS.where(INCOMES > 60_000), "date"),
    "store_id": (drawn(3, 17, 40, 41), "category"),
    "area": ([str(n) for n in range(10_001, 10_011)] * 14 + ["02134"] * 10, "category"),
    "term": (drawn("36 months", "60 months"), "category"),
    "answer": (drawn("Yes", "yes", "YES ", "No", "no", "?"), "category"),
    "maker": (["Acme"] * 40 + [f"maker {n}" for n in range(ROWS - 40)], "category"),
    "dose": (drawn("1.5", "2", "2.25", "NA"), "number"),
    "skin": (drawn("rough", "smooth", "NA"), "category"),
}
TABLE = pd.DataFrame({name: values for name, (values, _) in KINDS.items()})


def test_each_column_gets_its_kind():
    columns = {column.name: column for column in learn_columns(TABLE)[0]}
    assert {name: column.kind for name, column in columns.items()} == {
        n: kind for n, (_, kind) in KINDS.items()
    }
    assert columns["skin"].categories == ("rough", "smooth")
    assert len(columns["maker"].categories) == ROWS - 39
    assert [text.lower() for text in columns["answer"].categories] in (["no", "yes"], ["yes", "no"])


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.permutations(range(ROWS)))
def test_shuffled_rows_give_the_same_schema_in_frames_and_files(tmp_path_factory, order):
    columns, cells = learn_columns(TABLE)
    shuffled, path = TABLE.iloc[order], tmp_path_factory.getbasetemp() / "shuffled.csv"
    shuffled.assign(y=np.arange(ROWS) % 2).to_csv(path, index=False)
    for X in (shuffled, pl.from_pandas(shuffled), read_training(Source(path), "y").X):
        assert learn_columns(X)[0] == columns
        assert_array_equal(learn_columns(X)[1], cells[order])


TRAINED = {
    "city": ["Oslo", "New York", "Zürich", None],
    "zip": ["02134", "10001", "07030", None],
    "on": pd.Categorical([True, False, True, None]),
    "rate": pd.Categorical(np.float32([0.1, 0.7, 2, NAN])),
    "size": [1.5, 0.0, 1.0, None],
}
RETYPED = {
    "city": [["OSLO ", " new york", "ZÜRICH", ""], ["oslo", "NEW YORK", "Zu\u0308rich", "N/A"]],
    "zip": [[2134, 10001, 7030, None], [2134.0, 10001.0, 7030.0, NAN], [" 2134", "10001.0", "007030 ", "NA"]],
    "on": [[1, 0, 1, None], [1.0, 0.0, 1.0, NAN], ["TRUE", "false ", "True", ""], [True, False, True, None]],
    "rate": [[0.1, 0.7, 2.0, None], ["0.10", ".7", "2", "nan"], [*map(Decimal, ("0.1", "0.7", "2.0")), None]],
    "size": [[" 1.5", "0", "1e0 ", "NA"], ["1.50", "false", "TRUE", "?"], [1.5, 0.0, 1.0, NAN]],
}


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.fixed_dictionaries({name: st.sampled_from(forms) for name, forms in RETYPED.items()}))
def test_other_case_padding_and_dtypes_give_the_same_cells_on_every_path(tmp_path_factory, table):
    columns, cells = learn_columns(TRAINED)
    table = {name: table[name] for name in TRAINED}
    frame, used, folder = pd.DataFrame(table), range(len(columns)), tmp_path_factory.getbasetemp()
    for X in (
        table,
        frame,
        frame.convert_dtypes(),
        frame.to_numpy(object),
        pl.DataFrame(table),
        pa.table(table),
    ):
        assert_array_equal(read_cells(X, columns, used), cells)
    frame = frame.assign(other="x")
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_parquet(folder / "t.parquet")
    frame.to_json(folder / "t.jsonl", orient="records", lines=True)
    for name in ("t.csv", "t.parquet", "t.jsonl"):
        assert_array_equal(read_rows(Source(folder / name), columns, used).X.cells, cells)


@pytest.mark.parametrize(
    ("categories", "match"),
    [
        (["a", "a "], "exact"),
        (["Aa", "aa"], "trimmed"),
        (["1.1", "1.10"], "caseless"),
        (["01", "1"], "caseless"),
        (["12345678901234567890", "7"], "caseless"),
        (["False", "True"], "number"),
        (["02134", "0.5"], "number"),
    ],
)
def test_matching_is_as_loose_as_keeps_categories_apart(categories, match):
    assert loosest_match(categories) == match
    assert Column("a", "category", tuple(categories), match=match).read([*categories, "new"]).tolist() == [
        0,
        1,
        -1,
    ]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text("aAéÉ01.e -?", max_size=3), min_size=1, max_size=6, unique=True))
def test_each_category_matches_itself_alone(categories):
    column = Column("a", "category", tuple(categories), match=loosest_match(categories))
    assert column.read(categories).tolist() == list(range(len(categories)))


def test_spellings_seen_in_training_hold_later():
    column = learned("a", ["O'Neil"] * 3 + ["O\u2019Neil", "o'neil.", "Roe", "Roe\xa0"])
    assert column.categories == ("O'Neil", "Roe")
    assert column.read(["O\u2019NEIL", "O'Neil.", "roe\xa0", "Doe"]).tolist() == [0, 0, 1, -1]


def test_a_column_that_matches_almost_nowhere_is_refused():
    columns = [learned("smoker", ["yes", "no"])]
    assert (read_cells({"smoker": ["Y"] * 19 + [None] * 9}, columns, [0])[:19] == -1).all()
    assert (read_cells({"smoker": ["Y"] * 30 + ["no"] * 9}, columns, [0])[:30] == -1).all()
    with pytest.raises(ValueError, match="'smoker' holds 'Y', 'N', but the model knows 'no', 'yes'"):
        read_cells({"smoker": ["Y", "N"] * 20 + ["no"]}, columns, [0])


def test_an_ordered_category_keeps_its_order_and_its_unused_levels():
    levels, values = ["low", "mid", "high", "top"], ["top", "low", None, "mid"]
    for X in (
        {"a": pd.Categorical(values, levels, ordered=True)},
        pl.DataFrame({"a": pl.Series(values, dtype=pl.Enum(levels))}),
    ):
        (column,), cells = learn_columns(X)
        assert (column.categories, column.ordered) == (tuple(levels), True)
        assert_array_equal(cells[:, 0], [3, 0, NAN, 1])


def test_a_duration_is_its_seconds():
    waits = [datetime.timedelta(minutes=5), datetime.timedelta(days=2, seconds=1.5), None]
    frame = pd.DataFrame({"a": waits})
    for X in (
        frame,
        frame.astype("timedelta64[ms]").convert_dtypes(dtype_backend="pyarrow"),
        pl.DataFrame({"a": waits}),
        {"a": np.array(waits, object)},
        {"a": ["0:05:00", "48:00:01.5", ""]},
    ):
        columns, cells = learn_columns(X)
        assert columns == (Column("a", duration=True),)
        assert_array_equal(cells[:, 0], [300, 172_801.5, NAN])
    assert read_cells({"a": [90]}, columns, [0]) == 90
    with pytest.raises(ValueError, match="'a' must hold numbers"):
        read_cells(frame, [Column("a")], [0])
    with pytest.raises(ValueError, match="'a' must hold durations"):
        read_cells({"a": ["5 min"]}, columns, [0])


@pytest.mark.parametrize("gap", [None, "", "NaT", "-"])
def test_a_date_says_whether_it_is_missing(gap):
    columns, cells = learn_columns({"a": ["2024-01-05", gap, "2024-02-01"]})
    assert_array_equal(cells[:, 0], [0, NAN, 0])
    assert_array_equal(
        read_cells({"a": pd.to_datetime([None, "2030-01-01"], utc=True)}, columns, [0]), [[NAN], [0]]
    )


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.dia_array])
def test_a_sparse_matrix_reads_as_its_dense_form(kind):
    dense = np.array([[0, 2, 0], [1, 0, 0], [0, 3, 4]])
    columns, cells = learn_columns(kind(dense))
    assert_array_equal(cells, dense)
    assert_array_equal(read_cells(kind(dense), columns, [2, 0]), dense[:, [2, 0]])
    assert_array_equal(rows_of(kind(dense), np.array([2])), dense[[2]])


def test_only_the_used_columns_of_a_sparse_matrix_must_fit_in_memory():
    columns = [Column(f"x{i}") for i in range(50_000)]
    assert read_cells(sparse.eye_array(50_000), columns, [7]).sum() == 1
    assert read_cells(sparse.eye_array(50_000), columns, []).shape == (50_000, 0)


def test_a_typed_table_is_not_typed_again():
    columns = (Column("id"), Column("b", "category", ("x", "y", "z")))
    X = TypedTable(columns, np.column_stack([np.arange(40.0), np.tile([0, 2, -1, NAN], 10)]))
    assert learn_columns(rows_of(X, np.arange(20)))[0] == columns
    other = [Column("b", "category", ("z", "q"))]
    assert_array_equal(read_cells(X[:4], other, [0])[:, 0], [-1, 0, -1, NAN])
