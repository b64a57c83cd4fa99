"""What is signed is what is deployed, and a slip on the way there does not pass in silence."""

import json
import re
import sqlite3
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import deap_cluster

QUICK = ["--population-size", "40", "--generations", "3", "--folds", "0"]
TEXT = """format 2
target state
classes "good", "bad"
increasing debt
score =
  + 0.05 * max(debt - 20, 0)
  - 2
column debt: number, missing as 30, kept within [0, 100]
column home: category
"""


@pytest.fixture
def loans(run):
    random = np.random.default_rng(0)
    debt = random.uniform(10, 100, 400).round(1)
    state = np.where(0.05 * debt + random.logistic(size=400) > 4, "bad", "good")
    table = pd.DataFrame({"debt": debt, "home": random.choice(["own", "rent"], 400), "state": state})
    table.to_csv("t.csv", index=False)
    Path("m.txt").write_text(TEXT)
    return table


@pytest.mark.parametrize("threshold", [0, 0.3, 1])
@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("saved", ["signed.json", "signed.txt"])
def test_a_threshold_reaches_every_form_of_the_model(run, loans, threshold, positive, saved):
    run("refit", "m.txt", "t.csv", "--threshold", str(threshold), "--positive", positive, "--out", saved)
    model = deap_cluster.load(saved)
    chances = model.predict_proba(loans)[:, model.plain_classes.index(positive)]
    expected = np.where(chances >= threshold, positive, "good" if positive == "bad" else "bad").tolist()
    assert model.predict(loans).tolist() == expected
    assert json.loads(run("predict", saved, "t.csv", "--json").out)["predictions"] == expected
    assert json.loads(run("score", saved, "t.csv", "--json").out)["threshold"] == threshold
    loans.to_sql("data", connection := sqlite3.connect(":memory:"))
    query = run("export", saved, "--dialect", "sqlite").out
    assert [row[0] for row in connection.execute(query)] == expected
    connection.close()
    run("export", saved, "--out", "exported.py")
    assert run_path("exported.py")["predict"](loans) == expected


def test_the_report_states_and_fingerprints_its_threshold(run, loans):
    run("export", "m.txt", "--threshold", "0.3", "--out", "signed.txt")
    plain, asked, kept = (
        run("report", name, "t.csv", *more).out
        for name, *more in (["m.txt"], ["m.txt", "--threshold", "0.3"], ["signed.txt"])
    )
    codes = [re.search(r"fingerprint <code>(\w+)", page)[1] for page in (plain, asked, kept)]
    assert codes[0] != codes[1] == codes[2]
    assert "score &gt;= -0.8473" in kept
    assert "score &gt; 0" not in kept
    assert ".html" in run("report", "m.txt", "t.csv", "--out", "r.pdf", status=1).err


@pytest.mark.parametrize("saved", ["m.json", "m.txt"])
def test_later_commands_weight_the_rows_as_fit_did(run, saved):
    table = pd.DataFrame({"old": [0, 0, 1, 1], "ill": ["no", "yes"] * 2, "n": [900, 100, 300, 200]})
    table.to_csv("t.csv", index=False)
    run("fit", "t.csv", "--target", "ill", "--weight", "n", *QUICK, "--out", saved)
    assert "weighted by 'n'" in run("refit", saved, "t.csv", "--out", "again.json").out
    assert_allclose(deap_cluster.load("again.json").predict_proba(table)[::2, 1], [0.1, 0.4], atol=0.01)
    assert json.loads(run("score", "again.json", "t.csv", "--json").out)["weighted"]
    assert not json.loads(run("score", saved, "t.csv", "--weight", "", "--json").out)["weighted"]
    table.drop(columns="n").to_csv("bare.csv", index=False)
    assert "but these are not" in run("score", saved, "bare.csv").out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("debt - 20", "20,5 - debt", "line 6: a number has no comma"),
        ("debt - 20", "debt - 1,500", "line 6: a number has no comma"),
        ("0.05", "0,05", "line 6: a number has no comma"),
        ("- 2\n", "+ (home == \u201cown\u201d)\n", "line 7: the quote \u201c is curly"),
        ("- 2\n", '+ (home == "own")\n', "line 7: .* list all its categories"),
        ("score =", "threshold 30\nscore =", "line 5: a threshold must be a probability"),
    ],
)
def test_a_slip_in_an_edit_is_explained(old, new, message):
    with pytest.raises(ValueError, match=message):
        deap_cluster.parse(TEXT.replace(old, new))


def test_a_comma_without_a_space_still_separates_two_numbers():
    assert deap_cluster.parse(TEXT.replace("20, 0", "20,0")).term_names == ["max(debt - 20, 0)"]


def test_refit_names_the_terms_that_the_rows_gave_no_weight(run, loans):
    Path("m.txt").write_text(TEXT.replace("- 2\n", "+ 0.5 * (debt > 150)\n+ 0 * (debt < 50 and debt < 40)\n"))
    loans.assign(state=np.where(loans.debt < 40, "bad", loans.state)).to_csv("t.csv", index=False)
    notes = json.loads(run("refit", "m.txt", "t.csv", "--out", "n.json", "--json").out)["notes"]
    assert any("(debt > 150) is 0 on every row" in note for note in notes)
    assert any("debt < 40) has the weight 0" in note for note in notes)


def test_a_column_in_another_unit_is_noted(run, loans):
    run("refit", "m.txt", "t.csv", "--out", "m.json")
    loans.assign(debt=loans.debt / 1000).to_csv("small.csv", index=False)
    assert "400 of 400 rows are outside" in run("predict", "m.json", "small.csv").err
    assert "outside" not in run("predict", "m.json", "t.csv").err


def test_fit_suggests_a_group_and_speaks_of_its_own_options(run, loans):
    loans.assign(customer=[f"C{row // 4}" for row in range(400)]).to_csv("t.csv", index=False)
    fit = ["fit", "t.csv", "--target", "state", *QUICK]
    assert "give it as --group" in run(*fit).out
    assert "--group" not in run(*fit, "--group", "customer").out
    assert "cannot be --increasing" in run(*fit, "--increasing", "home", status=1).err


@pytest.mark.filterwarnings("ignore:These columns")
def test_text_keeps_a_date_column_and_a_direction_on_a_yes_no_category():
    X = pd.DataFrame(
        {"left": ["2024-01-05", "None", "2023-11-30"] * 40, "flag": pd.Categorical([False, True] * 60)}
    )
    y = 5.0 * (X.left == "None") + 2.0 * X.flag.astype(bool)
    estimator = deap_cluster.FormulaRegressor(random_state=0, generations=3, monotonic_cst={"flag": 1})
    model = estimator.fit(X, y).model_
    assert model.used_columns == (0, 1)
    assert_allclose(deap_cluster.parse(model.to_text()).predict(X), model.predict(X))
