"""Folds, peers and the note on leaks."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from deap_cluster.cli.folds import make_splits
from deap_cluster.cli.peers import peer_answers
from deap_cluster.data.training import TrainingData
from deap_cluster.report.leaks import telling_columns

QUICK = ["--target", "y", "--population-size", "40", "--generations", "3", "--json"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def evaluate(run):
    def evaluate(frame, *options):
        frame.to_csv("t.csv", index=False)
        return json.loads(run("evaluate", "t.csv", *QUICK, *options).out)["score"]

    return evaluate


def survivors():
    """A frequency table of 3,600 people, and each row's true chance."""
    rows = list(itertools.product("mf", ["1st", "2nd", "3rd"], ["child", "adult"], [0, 1]))
    frame = pd.DataFrame(rows, columns=["sex", "deck", "age", "y"])
    chance = 1 / (
        1 + np.exp(1.2 - 2 * (frame.sex == "f") - (frame.deck == "1st") - 0.7 * (frame.age == "child"))
    )
    return frame.assign(n=(300 * np.where(frame.y, chance, 1 - chance)).round().astype(int)), chance


@pytest.mark.parametrize("copies", [2, 3, 8])
@pytest.mark.parametrize("columns", [1, 4])
def test_copies_and_groups_stay_on_one_side(random, copies, columns):
    originals = np.arange(200).repeat(copies)
    X, y = random.normal(size=(200, columns))[originals], random.integers(2, size=len(originals))
    for groups in (None, np.arange(len(y)) // 4 if copies == 8 else originals // 5):
        splits = make_splits(TrainingData.of(X, y), groups, 5, 0)
        assert sorted(np.concatenate([test.rows for _, test in splits])) == list(range(len(y)))
        for (train, test), names in itertools.product(
            splits, [originals, originals if groups is None else groups]
        ):
            assert set(names[train.rows]).isdisjoint(names[test.rows])


def test_one_row_that_all_groups_share_does_not_chain_them(random):
    X, groups = random.normal(size=(600, 3)), np.arange(600) // 10
    X[::10] = 0
    splits = make_splits(TrainingData.of(X, X[:, 0] > 0), groups, 5, 0)
    assert [len(test.rows) for _, test in splits] == [120] * 5


def test_the_people_of_a_frequency_table_are_dealt_one_by_one():
    frame, _ = survivors()
    splits = make_splits(TrainingData.of(frame.iloc[:, :3], frame.y, frame.n), None, 5, 0)
    for train, test in splits:
        assert np.bincount(np.r_[train.rows, test.rows], np.r_[train.weights, test.weights]).tolist() == list(
            frame.n
        )
        assert test.weights.sum() == pytest.approx(720, rel=0.15)


def test_heavy_weights_on_measurements_are_never_divided(random):
    X = random.normal(size=(100, 2))
    for train, test in make_splits(
        TrainingData.of(X, X[:, 0] > 0, random.integers(500, 3000, 100)), None, 5, 0
    ):
        assert set(train.rows).isdisjoint(test.rows)


@pytest.mark.parametrize("as_counts", [True, False])
def test_a_table_of_few_values_gets_the_score_of_the_true_chances(evaluate, as_counts):
    frame, chance = survivors()
    people = frame.loc[frame.index.repeat(frame.n)].drop(columns="n")
    score = evaluate(frame, "--weight", "n") if as_counts else evaluate(people)
    best = roc_auc_score(frame.y, chance, sample_weight=frame.n)
    for each in (score, *score["peers"].values()):
        assert each["auc"] == pytest.approx(best, abs=0.025)


def test_copies_of_noise_fool_no_contender(evaluate, random):
    frame = pd.DataFrame(random.normal(size=(150, 4))).add_prefix("x").assign(y=random.integers(2, size=150))
    score = evaluate(pd.concat([frame] * 4))
    assert max(each["auc"] for each in (score, *score["peers"].values())) < 0.62


def test_a_model_that_knows_nothing_has_an_auc_of_one_half(evaluate):
    score = evaluate(pd.DataFrame({"x": 1.5, "y": ["a"] * 22 + ["b"] * 18}))
    assert [each["auc"] for each in (score, score["baseline"], *score["peers"].values())] == [0.5] * 4


def test_the_peers_do_not_depend_on_the_targets_units(random):
    X = random.normal(size=(200, 2))
    for unit in (1e-12, 1e40):
        data = TrainingData.of(X, unit * X[:, 0], task="regression")
        for predicted, _ in peer_answers(data, X, None, 0, None).values():
            assert np.mean((predicted / unit - X[:, 0]) ** 2) < 0.1


def test_groups_take_away_what_the_forest_knows_of_each_customer(evaluate, random):
    customers = np.arange(80).repeat(6)
    X = random.normal(size=(80, 4))[customers] + random.normal(0, 0.01, (480, 4))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=random.integers(2, size=80)[customers])
    grouped = evaluate(frame.assign(who=customers), "--group", "who")
    assert evaluate(frame)["peers"]["forest"]["auc"] > 0.95
    assert grouped["peers"]["forest"]["auc"] < 0.7
    assert grouped["groups"] == 80


def test_the_linear_peer_is_the_usual_model_and_the_forest_finds_more(random):
    X = random.normal(size=(1200, 3)) * [1, 100, 0.01]
    y = X[:, 0] + X[:, 1] / 100 + 3 * np.abs(X[:, 2] * 100)
    for task, target, usual in (
        ("regression", y, LinearRegression()),
        ("classification", y > 2, LogisticRegression()),
    ):
        answers = peer_answers(TrainingData.of(X[:900], target[:900], task=task), X[900:], None, 0, None)
        usual.fit((X / X.std(axis=0))[:900], target[:900])
        expected = getattr(usual, "predict_proba", usual.predict)((X / X.std(axis=0))[900:])
        assert answers["linear"].predicted == pytest.approx(expected, abs=0.02)
        errors = {
            who: np.mean((each.reshape(300, -1)[:, -1] - target[900:]) ** 2)
            for who, (each, _) in answers.items()
        }
        assert errors["forest"] < errors["linear"] / 2


def test_peers_read_categories_and_gaps_and_give_up_at_the_deadline(random):
    codes = random.integers(100, size=2000)
    data = TrainingData.of(
        pd.DataFrame({"c": codes.astype(str).astype(object) + "x", "gaps": np.nan}), codes % 2
    )
    for predicted, cut_short in peer_answers(
        data.take(np.arange(1500)), data.cells[1500:], None, 0, None
    ).values():
        assert (predicted.argmax(axis=1) == codes[1500:] % 2).all()
        assert not cut_short
    assert peer_answers(data, data.cells, None, 0, 0.0) == {}


@pytest.mark.parametrize("rate", [0.5, 0.03])
def test_a_column_that_gives_the_label_away_is_named(random, rate):
    y = random.random(3000) < rate
    frame = pd.DataFrame({"noise": random.normal(size=3000), "helpful": random.normal(size=3000) + 2 * y})
    frame["shop"] = random.integers(400, size=3000).astype(str).astype(object) + "s"
    assert telling_columns(TrainingData.of(pd.concat([frame] * 3), np.tile(y, 3))) == []
    leaks = {
        "paid": y * random.random(3000),
        "closed": np.where(y, "late", "no"),
        "fee": np.where(y, np.nan, frame.noise),
    }
    for name, leak in leaks.items():
        assert telling_columns(TrainingData.of(frame.assign(**{name: leak}), y)) == [name]


def test_fit_and_the_report_both_point_out_a_leak(run, random):
    paid = random.normal(size=100)
    pd.DataFrame({"paid": paid, "age": random.normal(size=100), "y": paid > 0}).to_csv("t.csv", index=False)
    (note,) = json.loads(run("fit", "t.csv", *QUICK, "--folds", "0", "--out", "m.json").out)["notes"]
    assert note.startswith("Column 'paid' alone nearly gives the target away")
    assert "nearly gives the outcome away" in run("report", "m.json", "t.csv").out
