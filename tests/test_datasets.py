from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest

from deap_cluster import datasets

DOWNLOADED = [name for name in datasets.TABLES if name != "balance-scale"]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(**_):
        raise URLError("no route")

    monkeypatch.setattr(datasets, "fetch_openml", refuse)


def stand_in(name):
    """Generated rows with a table's shape, class counts and coded columns."""
    source = datasets.TABLES[name]
    labels = np.repeat([f"kind {number}" for number in range(len(source.class_counts))], source.class_counts)
    names = [*source.codes, *(f"x{number}" for number in range(source.n_columns - len(source.codes)))]
    cells = (
        np.random.default_rng(0).integers(1, 5, (len(labels), len(names))) + 2 * (labels == "kind 0")[:, None]
    )
    return pd.DataFrame(cells, columns=names).assign(**{"class": labels})


def test_balance_scale_follows_its_rule_without_a_file_or_a_connection(tmp_path):
    for folder in (None, tmp_path):
        X, y = datasets.load("balance-scale", folder)
        assert len(X.drop_duplicates()) == 625
        left, right = (X[f"{side}-weight"] * X[f"{side}-distance"] for side in ("left", "right"))
        assert y.tolist() == np.where(left > right, "L", np.where(left < right, "R", "B")).tolist()


@pytest.mark.parametrize("name", DOWNLOADED)
def test_a_folder_and_openml_give_the_same_table(name, tmp_path, monkeypatch):
    table = stand_in(name).assign(x0=lambda rows: ["NA", "None", None, *["yes"] * (len(rows) - 3)])
    table.to_csv(tmp_path / f"{name}.csv", index=False)
    asked = {}

    def fetch(**request):
        asked.update(request)
        nominal = table.astype({"x1": str}).astype({"x0": "category", "x1": "category", "class": "category"})
        return nominal.drop(columns="class"), nominal["class"].cat.add_categories("unused")

    monkeypatch.setattr(datasets, "fetch_openml", fetch)
    (X, y), (downloaded, labels) = datasets.load(name, tmp_path), datasets.load(name)
    pd.testing.assert_frame_equal(X, downloaded, check_dtype=False)
    assert y.tolist() == labels.tolist() == table["class"].tolist()
    assert X.x0.isna().sum() == 1
    assert downloaded.x1.dtype.kind == "i"
    assert tuple(X.select_dtypes("category")) == datasets.TABLES[name].codes
    assert asked["data_id"] == datasets.TABLES[name].openml_id
    assert (asked["target_column"] == "selector") == (name == "liver")


def test_a_failed_download_says_what_to_do():
    with pytest.raises(ConnectionError, match=r"no route.*heart-c\.csv.*--data-dir"):
        datasets.load("heart-c")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[1:], r"shape \(285, 9\)"),
        (lambda table: table.drop(columns="x1"), r"shape \(286, 8\)"),
        (lambda table: table.assign(**{"class": np.arange(286) % 2}), r"counts \[143, 143\]"),
        (lambda table: table.assign(**{"class": np.arange(286) % 3}), r"counts \[95, 95, 96\]"),
        (lambda table: table.rename(columns={"class": "label"}), "needs a column 'class'"),
        (lambda table: table.replace("kind 0", None), "a label in every row"),
        (lambda table: table.rename(columns={"deg-malig": "grade"}), "no column 'deg-malig'"),
    ],
)
def test_another_table_under_the_name_is_refused(spoil, message, tmp_path):
    spoil(stand_in("breast-cancer")).to_csv(tmp_path / "breast-cancer.csv", index=False)
    with pytest.raises(ValueError, match=message):
        datasets.load("breast-cancer", tmp_path)


def test_an_unknown_name_and_a_missing_or_empty_file_are_named(tmp_path):
    with pytest.raises(ValueError, match=r"unknown table 'iris'.*'liver'"):
        datasets.load("iris")
    with pytest.raises(FileNotFoundError, match=r"liver\.csv"):
        datasets.load("liver", tmp_path)
    (tmp_path / "liver.csv").touch()
    with pytest.raises(ValueError, match=r"cannot read .*liver\.csv"):
        datasets.load("liver", tmp_path)
