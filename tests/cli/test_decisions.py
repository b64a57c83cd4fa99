"""From a fitted model to decisions: the positive class, thresholds, reasons, scores, edits and refits."""

import io
import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import deap_cluster

QUICK = ["--population-size", "40", "--generations", "3", "--folds", "0"]


def loans(seed=0, rows=600):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "key": np.arange(rows) + 1,
            "debt": random.gamma(3, 10, rows).round(1),
            "years": random.integers(0, 30, rows),
            "home": random.choice(["Own", "Rent", "Other"], rows),
        }
    )
    risk = 0.08 * frame.debt - 0.12 * frame.years + 1.8 * (frame.home == "Rent") - 2.8
    return frame.assign(state=np.where(risk + random.logistic(size=rows) > 0, "bad", "good"))


@pytest.fixture
def model(run):
    loans().to_csv("t.csv", index=False)
    loans(1).to_csv("new.csv", index=False)
    run("fit", "t.csv", "--target", "state", *QUICK, "--out", "m.json")
    return deap_cluster.load("m.json")


@pytest.fixture
def as_json(run):
    return lambda command, *more: json.loads(run(*command.split(), *more, "--json").out)


def test_the_formula_refers_to_the_rarer_class_and_python_to_the_second(run, model, as_json):
    assert model.classes.tolist() == ["bad", "good"]
    assert 'P("bad")' in run("export", "m.json").out
    assert 'P("good")' in run("export", "m.json", "--positive", "GOOD").out
    result = as_json("fit t.csv --target state --positive good --out good.json", *QUICK)
    assert (result["positive"], result["formula"]) == ("good", str(model))
    assert as_json("predict good.json new.csv") == as_json("predict m.json new.csv")


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_constraints_refer_to_the_positive_class(run, model, positive):
    options = ["--increasing", "debt", "years", "--positive", positive, "--max-interaction", "1"]
    run("fit", "t.csv", "--target", "state", *QUICK, *options, "--out", "c.json")
    fitted, rises = deap_cluster.load("c.json"), {}
    for name in ("debt", "years"):
        grid = pd.DataFrame({"debt": 30, "years": 10, "home": "Own"} | {name: np.arange(60)})
        steps = np.diff(fitted.predict_proba(grid)[:, int(positive == "good")])
        assert steps.min() >= 0
        rises[name] = steps.max() > 0
    assert rises == {"debt": positive == "bad", "years": positive == "good"}


def test_score_agrees_with_scikit_learn_at_any_threshold(model, as_json):
    rows = loans(1).assign(w=np.random.default_rng(0).random(600))
    rows.to_csv("w.csv", index=False)
    chances, is_bad = model.predict_proba(rows)[:, 0], rows.state == "bad"
    score = as_json("score m.json w.csv --threshold 0.2 --weight w")
    weighted = {"sample_weight": rows.w}
    assert score["auc"] == pytest.approx(metrics.roc_auc_score(is_bad, chances, **weighted))
    assert score["log_loss"] == pytest.approx(metrics.log_loss(is_bad, chances, **weighted))
    assert score["recall"]["bad"] == pytest.approx(metrics.recall_score(is_bad, chances >= 0.2, **weighted))
    assert score["precision"]["bad"] == pytest.approx(
        metrics.precision_score(is_bad, chances >= 0.2, **weighted)
    )
    assert as_json("predict m.json w.csv --threshold 0.2")["predictions"] == list(
        np.where(chances >= 0.2, "bad", "good")
    )
    assert (score["training_rows"], as_json("score m.json t.csv")["training_rows"]) == (False, True)


def test_a_table_of_one_class_has_no_auc(model, as_json):
    loans(1).query("state == 'good'").to_csv("good.csv", index=False)
    assert as_json("score m.json good.csv")["auc"] is None


def test_a_model_that_does_not_name_its_target_is_scored_on_the_one_column_left(run, model, as_json):
    model.replace(target=None).save("nameless.json")
    assert as_json("score nameless.json new.csv")["auc"] == as_json("score m.json new.csv")["auc"]
    assert "ROC curve" in run("report", "nameless.json", "new.csv").out
    loans().assign(state="unknown").to_csv("open.csv", index=False)
    assert "has no outcomes" in run("report", "nameless.json", "open.csv").out
    loans().assign(other=1).to_csv("two.csv", index=False)
    assert "give --target" in run("score", "nameless.json", "two.csv", status=1).err


def test_reasons_are_the_columns_that_push_each_row_its_way(run, model, as_json):
    parts = model.contributions(loans(1), by="column", label="bad").drop(columns="baseline")
    reasons = as_json("predict m.json new.csv --reasons 2")["reasons"]
    written = pd.read_csv(io.StringIO(run("predict", "m.json", "new.csv", "--reasons", "5").out))
    assert written.reason_5.isna().all()
    for (_, row), given, (_, cells) in zip(parts.iterrows(), reasons, written.iterrows(), strict=True):
        way = 1 if row.sum() > 0 else -1
        expected = (way * row)[way * row > 0].nlargest(2)
        assert {each["column"]: way * each["contribution"] for each in given} == pytest.approx(dict(expected))
        assert [each["value"] for each in given] == list(cells[expected.index])
        assert not given or cells.reason_1.startswith(f"{expected.index[0]} = ")


def test_among_many_classes_the_reasons_set_the_winner_against_the_runner_up(run, as_json):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    X.assign(y=X.idxmax(axis=1)).to_csv("t.csv", index=False)
    run("fit", "t.csv", "--target", "y", *QUICK, "--out", "m.json")
    pd.DataFrame([[2, 0, 0], [0, 2, 0], [0, -3, -0.2]], columns=list("abc")).to_csv("new.csv", index=False)
    answers = as_json("predict m.json new.csv --reasons 1")
    assert answers["predictions"][:2] == [each[0]["column"] for each in answers["reasons"][:2]] == ["a", "b"]
    assert "needs two classes" in run("predict", "m.json", "new.csv", "--threshold", "0.3", status=1).err


@pytest.mark.parametrize("method", ["formula", "lgp", "punn"])
def test_a_continuous_target_is_a_regression(run, as_json, method):
    rows = loans().drop(columns="state")
    rows["cost"] = 3.1 * rows.debt + 40 * (rows.home == "Rent") + np.random.default_rng(0).normal(size=600)
    rows.to_csv("t.csv", index=False)
    result = as_json(f"fit t.csv --target cost --method {method} --out m.json", *QUICK[:4], "--folds", "2")
    assert (result["task"], result["classes"]) == ("regression", None)
    assert result["score"]["r2"] > 0.6
    assert result["score"]["peers"]["linear"]["r2"] > 0.99
    predicted, score = (
        as_json("predict m.json t.csv --reasons 1")["predictions"],
        as_json("score m.json t.csv"),
    )
    assert score["r2"] == pytest.approx(metrics.r2_score(rows.cost, predicted))
    assert score["rmse"] == pytest.approx(metrics.root_mean_squared_error(rows.cost, predicted))
    assert score["mae"] == pytest.approx(metrics.mean_absolute_error(rows.cost, predicted))
    assert score["held_out"]["scores"]["formula"]["r2"] == result["score"]["r2"]


def test_whole_numbers_that_could_be_either_ask_for_the_task(run, as_json):
    loans().to_csv("t.csv", index=False)
    assert "--task" in run("fit", "t.csv", "--target", "years", status=1).err
    assert as_json("fit t.csv --target years --task regression", *QUICK)["task"] == "regression"


def test_class_weighted_probabilities_are_labelled_everywhere(run, model):
    assert "class-weighted" not in run("score", "m.json", "t.csv").out
    fitted = run("fit", "t.csv", "--target", "state", *QUICK, "--class-weight", "balanced", "--out", "b.txt")
    assert "class-weighted" in fitted.out
    assert "class-weighted" in run("predict", "b.txt", "t.csv").err
    for command in ("score", "report"):
        assert "class-weighted" in run(command, "b.txt", "t.csv").out


def test_editable_text_stands_in_for_the_model_and_can_be_refitted(run, model, as_json):
    run("export", "m.json", "--out", "m.txt")
    assert Path("m.txt").read_text("utf-8") == run("export", "m.json", "--format", "editable").out
    for command in ("predict {} new.csv --reasons 2 --threshold 0.3", "export {} --format sql"):
        assert run(*command.format("m.txt").split()).out == run(*command.format("m.json").split()).out
    result = as_json("refit m.txt new.csv --out new.json")
    refitted, expected = deap_cluster.load("new.json"), model.refit(loans(1), loans(1).state)
    assert result["log_loss"] < result["before"]["log_loss"]
    assert_allclose(refitted.predict_proba(loans()), expected.predict_proba(loans()), atol=1e-6)
    assert as_json("score new.json new.csv")["positive"] == "bad"


def test_the_sql_keeps_keys_and_scores_the_positive_class(run, model):
    query = run("export", "m.json", "--dialect", "sqlite", "--table", "main.loans", "--keep", "key").out
    loans(1).to_sql("loans", connection := sqlite3.connect(":memory:"))
    answers = pd.read_sql(query, connection)
    connection.close()
    assert answers.key.tolist() == loans(1).key.tolist()
    assert_allclose(answers.score, -model.scores(loans(1))[:, 0], atol=1e-9)


def test_files_and_frames_give_the_same_predictions_however_the_cells_are_written(run, as_json):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "answer": random.choice(["yes", "no", "Don't know"], 900),
            "member": random.random(900) < 0.5,
            "zip": random.choice(["02134", "10001", "00501"], 900),
            "dose": random.choice([0.5, 1.25, 4.0], 900),
        }
    )
    risk = 1.0 * (rows.answer == "yes") + rows.member + (rows.zip == "02134") + rows.dose / 4
    rows.assign(y=4 * (risk - 1.6) + random.logistic(size=900) > 0).to_csv("t.csv", index=False)
    run("fit", "t.csv", "--target", "y", *QUICK, "--out", "m.json")
    model, expected = deap_cluster.load("m.json"), as_json("predict m.json t.csv")["probabilities"]
    assert len(model.used_columns) == 4
    variants = [
        rows.assign(answer=rows.answer.str.upper(), member=rows.member.astype(int), zip=rows.zip.astype(int)),
        rows.assign(answer=" " + rows.answer.str.title() + " ", dose=rows.dose.astype("float32")),
        rows.assign(member=rows.member.map({True: "TRUE", False: " false"}), zip=rows.zip.astype(float)),
        rows.astype({"answer": "category", "member": float, "dose": str}),
    ]
    for variant in variants:
        variant.to_csv("v.csv", index=False)
        variant.to_parquet("v.parquet")
        for path in ("v.csv", "v.parquet"):
            assert_allclose(as_json(f"predict m.json {path}")["probabilities"], expected, atol=1e-12)
        for frame in (variant, pl.from_pandas(variant)):
            assert_allclose(model.predict_proba(frame), expected, atol=1e-12)
