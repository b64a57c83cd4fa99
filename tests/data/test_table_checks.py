import numpy as np
import pandas as pd
import pytest

from deap_cluster.data.reading import Source, read_training

ROWS = 120
NOISE = np.random.default_rng(0).normal(size=(ROWS, 3))


@pytest.fixture
def train(tmp_path):
    def read(**columns):
        frame = pd.DataFrame({"x": NOISE[:, 0], "label": np.arange(ROWS) < 60} | columns)
        frame.to_csv(tmp_path / "t.csv", index=False)
        rows = read_training(Source(tmp_path / "t.csv"), "label")
        return {column.name: column for column in rows.X.columns}, " ".join(rows.notes)

    return read


@pytest.mark.parametrize("values", [np.arange(ROWS) // 4, 1.7e9 - np.arange(ROWS) / 2])
def test_a_column_in_row_order_is_kept_and_noted(train, values):
    columns, notes = train(batch=values)
    assert columns["batch"].kind == "number"
    assert "in the order of 'batch'" in notes


def test_ordinary_columns_get_no_note(train):
    assert train(group=np.arange(ROWS) // 40, constant=1, share=[f"{v:.0%}" for v in NOISE[:, 1]])[1] == ""


def test_copied_rows_are_noted_but_chance_repeats_are_not(train):
    assert "50% of the rows repeat" in train(x=np.tile(NOISE[:60, 0], 2), z=np.tile(NOISE[:60, 1], 2))[1]
    assert train(x=NOISE[:, 0].round(), z=NOISE[:, 1] > 0)[1] == ""
    assert train(**dict.fromkeys("xabcdefg", NOISE[:, 0].round()))[1] == ""


def test_dates_written_as_whole_numbers_are_left_out(train):
    days = pd.date_range("2023-12-01", periods=30).strftime("%Y%m%d").astype(int)
    columns, _ = train(opened=np.tile(days, 4), amount=np.tile(days, 4) + 50)
    assert columns["opened"].reason == "dates or times"
    assert columns["amount"].kind == "number"


def test_a_number_that_lacks_the_percent_sign_of_its_column_is_noted(train):
    assert "'25' is without the %" in train(rate=["5%", "7.5%", "0.1", "25"] * 30)[1]
