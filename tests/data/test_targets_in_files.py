import numpy as np
import pandas as pd
import pytest

from deap_cluster.data.reading import Source, read_rows, read_training


@pytest.fixture
def table(tmp_path):
    def save(y, **columns):
        pd.DataFrame({"a": np.arange(len(y)) % 7 / 4, "y": y, **columns}).to_csv(
            tmp_path / "t.csv", index=False
        )
        return Source(tmp_path / "t.csv")

    return save


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(200) % 20 / 8, "regression"),
        (np.arange(40), "regression"),
        (np.arange(1000) % 80 * 25, "regression"),
        ([0.31, 1.7, 2.45, 9.0], "regression"),
        ([f"${n * 700:,}.00" for n in range(40)], "regression"),
        (np.arange(200) % 10, "classification"),
        ([0.5, 1.5] * 9, "classification"),
        ([f"c{n % 30}" for n in range(200)], "classification"),
    ],
)
def test_the_target_decides_the_task(table, y, task):
    assert read_training(table(y), "y").task == task


@pytest.mark.parametrize("count", [11, 120])
def test_whole_numbers_that_could_be_either_ask_for_the_task(table, count):
    source = table(y := np.arange(1000) % count)
    with pytest.raises(ValueError, match="--task"):
        read_training(source, "y")
    for options, kind in (
        ({"task": "regression"}, "f"),
        ({"task": "classification"}, "i"),
        ({"categories": ["y"]}, "i"),
    ):
        found = read_training(source, "y", **options).y
        assert (found.tolist(), found.dtype.kind) == (y.tolist(), kind)


def test_rows_without_a_number_to_predict_are_dropped(table):
    rows = read_training(table([*np.arange(50) / 3, "NA", "lost"]), "y")
    assert len(rows.y) == len(rows.X) == 50
    assert "2 rows without a label in 'y': row 52, 53" in " ".join(rows.notes)


def test_codes_are_text(table):
    codes = ["1.1", "1.10", "1.2"] * 9
    rows = read_training(table(codes, version=codes), "y", categories=["version"])
    assert rows.y.tolist() == codes
    assert rows.X.columns[1].categories == ("1.1", "1.10", "1.2")


def test_the_group_is_no_input_and_a_row_without_one_stands_alone(table):
    rows = read_training(table([0, 1] * 3, who=["ann", "bob", None, "Ann", None, "bob"]), "y", group="WHO")
    assert rows.X.columns[1].kind == "ignored"
    assert pd.factorize(rows.groups)[0].tolist() == [0, 1, 2, 0, 3, 1]


@pytest.mark.parametrize(
    ("labels", "classes"), [(["YES ", "no", ""], ["yes", "no"]), (["1.0", "0", "?"], [True, False])]
)
def test_labels_match_a_models_classes(table, labels, classes):
    assert read_rows(table(labels), [], [], target="y", classes=np.array(classes)).y.tolist() == classes
    with pytest.raises(ValueError, match="row 5: 'maybe' is none of the classes"):
        read_rows(table([*labels, "maybe"]), [], [], target="y", classes=np.array(classes))


@pytest.mark.parametrize("target", ["y", "outcome"])
def test_an_optional_target_may_be_empty_or_absent(table, target):
    rows = read_rows(table([None] * 3), [], [], target=target, target_optional=True)
    assert (rows.target, rows.y, len(rows.X)) == (None, None, 3)
