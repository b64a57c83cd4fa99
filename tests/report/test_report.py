"""The report's figures and statements."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from report_cases import LONG, MARKUP, TEXTS, fitted_case, outcomes, table, written_model
from sklearn import metrics

import deap_cluster
from deap_cluster.cli import main
from deap_cluster.model.profiles import Profile
from deap_cluster.report import performance
from deap_cluster.report.charts import round_steps
from deap_cluster.report.drift import drift_rows
from deap_cluster.report.metrics import scores_of
from deap_cluster.report.page import fingerprint, render
from deap_cluster.report.points import DOUBLING, points_table
from deap_cluster.report.review import Review
from deap_cluster.report.terms import term_rows


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", page, flags=re.DOTALL)).split())


@pytest.fixture(scope="module")
def case():
    return fitted_case("two classes")


@pytest.mark.parametrize("count", [2, 4])
def test_the_auc_is_scikit_learns_with_ties_and_weights(count):
    random = np.random.default_rng(0)
    probabilities, weights = (
        random.dirichlet(np.ones(count), 12)[random.integers(12, size=300)],
        random.random(300),
    )
    truth = random.integers(count, size=300)
    chances = probabilities[:, 1] if count == 2 else probabilities
    expected = metrics.roc_auc_score(truth, chances, sample_weight=weights, multi_class="ovr")
    assert scores_of(np.arange(count), truth, probabilities, weights)["auc"] == pytest.approx(expected)


@settings(max_examples=200, derandomize=True)
@given(st.floats(-1e100, 1e100), st.floats(0, 1e100))
def test_an_axis_has_a_few_rising_ticks_within_it(low, width):
    ticks, slack = round_steps(low, low + width), 1e-8 * width + 1e-13 * abs(low)
    assert 1 <= len(ticks) <= 7
    assert (np.diff(ticks) > 0).all()
    assert low - slack <= ticks[0] <= ticks[-1] <= low + width + slack


def test_each_term_has_its_odds_ratio_and_its_rows():
    X = table()
    hinge, step, logarithm, owns, smokes = term_rows(Review.of(written_model("two classes"), X))
    assert (hinge.step, hinge.rows, hinge.weights[0].ratio) == (
        10,
        (X.age > 50).sum(),
        pytest.approx(np.exp(0.5)),
    )
    assert (step.step, step.rows) == (None, (X.age.fillna(40) > 30.5).sum())
    assert (owns.weights[0].ratio, owns.share) == pytest.approx(
        (np.exp(1.2), (X[LONG] == "<b>own</b>").mean())
    )
    assert (logarithm.rows, smokes.step, smokes.rows) == (len(X), 1, X.smokes.sum())


def test_a_term_of_weight_zero_is_still_listed():
    model = written_model("two classes", extra="  + 0 * (age > 70)\n")
    assert term_rows(Review.of(model, table()))[-1].weights[0].ratio == 1
    assert "age is above 70" in words_of(render(model, table()))


def points_by_hand(levels, cell):
    """Reads one column of the points table as a person would."""
    values, points = [], []
    for level in levels:
        if (
            cell in level.categories
            or f"{cell}" in level.categories
            or (cell != cell and "missing" in level.others)
        ):
            return level.effects
        for side, number in re.findall(r"(over |under )?(\d[\d,.]*)", " ".join(level.others)):
            values.append(float(number.replace(",", "")) + {"over ": 1e-6, "under ": -1e-6, "": 0}[side])
            points.append(level.effects)
    return np.array([np.interp(cell, values, each) for each in np.transpose(points)])


@pytest.mark.parametrize("kind", TEXTS)
def test_rows_scored_by_hand_from_the_points_table_get_the_formulas_score(kind):
    model, X, _ = fitted_case(kind)
    points, rows = points_table(Review.of(model, X)), table(200, seed=1)
    totals = [
        points.base + sum(points_by_hand(levels, row[name]) for name, levels in points.columns.items())
        for _, row in rows.iterrows()
    ]
    factor, tolerance = (1, 0.03) if model.classes is None else (DOUBLING / np.log(2), 1)
    assert_allclose(totals, factor * model.scores(rows), atol=tolerance)
    if kind != "many classes":
        assert [level.others for level in points.columns["age"][:2]] == [
            ["30.5 or less"],
            ["over 30.5 to 50"],
        ]


def test_a_model_with_an_interaction_has_no_points_table():
    model = written_model("regression", extra="  + 0.01 * age * smokes\n")
    assert "Points table" not in words_of(page := render(model, table()))
    assert "also depends on smokes" in words_of(page)


def test_an_effect_that_the_typical_row_lacks_is_averaged_over_the_rows():
    X, model = table(), written_model("regression", extra="  + 1 * age * smokes\n")
    X["smokes"] = (np.arange(len(X)) % 4 == 0) * 1
    (change,) = np.diff(Review.of(model, X).effects_of(0, [20, 30])[:, 0])
    assert change == pytest.approx(10 / 4, rel=0.1)


def test_thresholds_and_calibration_follow_the_rows(case):
    model, X, y = case
    review, is_positive, chances = Review.of(model, X, y), y == model.classes[1], model.predict_proba(X)[:, 1]
    cuts = performance.cuts_of(review, 0.33)
    assert 0.33 in [cut.threshold for cut in cuts]
    for cut in cuts:
        flagged = chances >= cut.threshold
        rates = [score(is_positive, flagged) for score in (metrics.recall_score, metrics.precision_score)]
        assert cut[1:5] == pytest.approx((flagged.mean(), *rates, flagged[~is_positive].mean()))
    bands = performance.bands_of(review, chances, is_positive * 1.0)
    expected = pd.Series(is_positive).groupby(pd.qcut(chances, 10), observed=True).mean()
    assert_allclose([band.actual for band in bands], expected, atol=0.01)


def test_drift_is_found_where_it_is_and_not_in_a_small_fresh_sample(case):
    def verdicts(X):
        return {row.name: row.verdict for row in drift_rows(Review.of(case[0], X))}

    assert {verdict for seed in range(1, 9) for verdict in verdicts(table(100, seed)).values()} == {"none"}
    assert set(verdicts(table(10)).values()) == {""}
    fresh = table(seed=1)
    changes = [
        ("age", fresh.age + 20),
        ("age", fresh.age.where(fresh.smokes == 1)),
        (MARKUP, fresh[MARKUP] / 1000),
        (LONG, fresh[LONG].replace("rent", "lease")),
        ("smokes", fresh.smokes * (fresh.age > 65)),
    ]
    for name, cells in changes:
        assert verdicts(fresh.assign(**{name: cells})) == dict.fromkeys(fresh, "none") | {name: "large"}


def test_the_page_says_whether_these_are_the_training_rows(case):
    model, X, y = case
    assert "These are the training rows" in words_of(render(model, X[::-1], y[::-1]))
    assert "This is not the training table" in words_of(render(model, table(seed=1), y))
    assert "It is not known whether" in words_of(render(written_model("two classes"), X, y))


def test_the_fingerprint_follows_the_model_and_not_its_file(case):
    model, X, y = case
    assert fingerprint(model) == fingerprint(deap_cluster.parse(model.to_text()))
    assert fingerprint(model) != fingerprint(model.refit(X[:1000], y[:1000]))


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("rows", ["one", "equal", "empty", "weighted"])
def test_odd_tables_give_a_page_without_a_stray_value(kind, rows):
    fitted, X, y = fitted_case(kind)
    X = {"one": X[:1], "equal": X.iloc[[0] * 60], "empty": X[:60].assign(age=np.nan), "weighted": X[:60]}[
        rows
    ]
    weights = np.arange(60) if rows == "weighted" else None
    constant = fitted.replace(terms=[], weights=np.zeros((len(fitted.biases), 0)))
    for model in (fitted, written_model(kind), constant):
        for known in (y[: len(X)], None):
            page = render(model, X, known, weights)
            assert page.startswith("<!DOCTYPE html>")
            assert not re.search(r"\b(nan|inf|None)\b", page)
            assert ("has no outcomes" in page) == (known is None)


def test_a_model_that_records_only_its_ranges_has_no_drift_index(case):
    model, X, _ = case
    model = model.replace(profiles={0: Profile(40.0, edges=(20.0, 60.0))})
    (age,) = (row for row in drift_rows(Review.of(model, X)) if row.name == "age")
    assert (age.psi, age.outside) == (None, pytest.approx(((X.age < 20) | (X.age > 60)).mean()))
    assert "20 to 60" in words_of(render(model, X))


@pytest.mark.parametrize("method", ["formula", "lgp", "punn"])
def test_the_saved_model_carries_its_held_out_scores_to_the_page(method, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X = table(500)
    X.assign(y=outcomes(written_model("two classes"), X)).to_csv("t.csv", index=False)
    X.to_csv("new.csv", index=False)
    fit = (
        f"fit t.csv --target y --method {method} --population-size 40 --generations 3 --folds 2 --out m.json"
    )
    assert main(fit.split()) == 0
    forest = re.search(r"random forest +(\S+)", capsys.readouterr().out)[1]
    assert main(["export", "m.json", "--out", "m.txt"]) == 0
    for model, rows in (("m.json", "t.csv"), ("m.json", "new.csv"), ("m.txt", "t.csv")):
        assert main(["report", model, rows]) == 0
        words = words_of(capsys.readouterr().out)
        assert (f"Random forest {forest}" in words) == (model == "m.json")
        assert ("Size against accuracy" in words) == (model == "m.json" and method == "formula")
        assert ("ROC curve" in words) == (rows == "t.csv")
