"""`compare` gives every method the same folds, resumes, and tests differences validly."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimator_cases import curved_table
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from deap_cluster import LGPClassifier, compare
from deap_cluster.experiments import corrected_t_test

X, Y = curved_table()
METHODS = {"linear": LogisticRegression(), "constant": DummyClassifier(), "tree": DecisionTreeClassifier()}


def test_the_runs_are_those_of_scikit_learns_cross_validation():
    result = compare(METHODS, {"curved": (X, Y)}, folds=5, repeats=2)
    expected = cross_val_score(
        LogisticRegression(), X, Y, cv=RepeatedStratifiedKFold(n_repeats=2, random_state=0)
    )
    linear = result.runs[result.runs.method == "linear"]
    assert linear.accuracy.tolist() == pytest.approx(expected)
    assert linear[["repeat", "fold"]].to_numpy().tolist() == [[r, f] for r in range(2) for f in range(5)]
    summary = result.summary.set_index("method").loc["linear"]
    assert (summary.accuracy, summary.accuracy_sd) == pytest.approx((expected.mean(), expected.std(ddof=1)))
    test = result.tests.set_index(["method", "other"]).loc["linear", "constant"]
    assert test.difference == pytest.approx(expected.mean() - 0.5)
    assert test.p == pytest.approx(corrected_t_test(expected - 0.5, 0.25))
    assert test.p <= test.p_holm < 1e-4


def test_the_corrected_test_widens_the_plain_one_by_the_folds_overlap():
    differences = np.random.default_rng(0).normal(1, 1, 10)
    expected = 2 * stats.t.sf(stats.ttest_1samp(differences, 0).statistic / np.sqrt(1 + 10 / 9), 9)
    assert corrected_t_test(differences, 1 / 9) == pytest.approx(expected)
    assert corrected_t_test(-differences, 1 / 9) == pytest.approx(expected)
    assert corrected_t_test(np.zeros(10), 1 / 9) == 1


def test_several_tables_also_get_one_test_over_all_of_them():
    tables = {f"table {seed}": curved_table(60, seed=seed) for seed in range(6)}
    overall = compare(METHODS, tables, folds=2).tests.query("table == 'all tables'").iloc[0]
    assert (overall.method, overall.other, overall.test) == ("linear", "constant", "Wilcoxon")
    assert overall.p == pytest.approx(2 / 2**6)


def test_regressors_are_measured_by_r2():
    result = compare(
        {"ridge": Ridge(0.1), "mean": DummyRegressor()}, {"diabetes": load_diabetes(return_X_y=True)}
    )
    assert result.summary.r2.tolist() == pytest.approx([0.48, 0], abs=0.05)
    assert result.tests.metric.tolist() == ["r2"]


def test_unseeded_estimators_repeat_on_any_frame_and_number_of_processes():
    methods = {"ours": make_pipeline(LGPClassifier(population_size=20, generations=2))}
    frame = pd.DataFrame(X, index=np.arange(150)[::-1]).add_prefix("x")
    first, second = (
        compare(methods, {"curved": (rows, pd.Series(Y, frame.index))}, folds=2, seeds=3, n_jobs=jobs).runs
        for rows, jobs in [(frame, 1), (pl.from_pandas(frame), 2)]
    )
    assert first.log_loss.tolist() == second.log_loss.tolist()
    assert first.log_loss.nunique() == 6


def test_a_stored_run_is_reused_only_for_the_same_settings_rows_and_measure(tmp_path):
    def figures(strength, shift, factor):
        def measure(estimator, X, *_):
            return {
                "figure": factor * (estimator.C + X.min().round()),
                "chance": np.random.default_rng().random(),
            }

        methods, table = {"linear": LogisticRegression(C=strength)}, (np.zeros_like(X) + shift, Y)
        return compare(methods, {"t": table}, folds=2, measure=measure, checkpoint=tmp_path).runs

    for strength, shift, factor in [(1, 0, 1), (2, 0, 1), (2, 5, 1), (2, 5, 3)]:
        assert figures(strength, shift, factor).figure.tolist() == [factor * (strength + shift)] * 2
    assert figures(1, 0, 1).equals(figures(1, 0, 1))


@pytest.mark.parametrize(
    ("methods", "options", "cause"),
    [
        ([Ridge()], {}, "methods must be a dict"),
        ({"a": Ridge(), "b": DummyClassifier()}, {}, "mix classifiers"),
        (METHODS, {"folds": 1}, "folds"),
        (METHODS, {"metric": "auc"}, "not among the measured"),
        ({"bad": LGPClassifier(generations=-1)}, {}, "while fitting 'bad' to fold 0 of 'curved'"),
    ],
)
def test_a_mistake_is_named(methods, options, cause):
    with pytest.raises(ValueError, match=cause):
        compare(methods, {"curved": (X, Y)}, **options)


def test_groups_stay_whole_and_any_scorer_can_be_tested():
    groups = np.arange(len(Y)) % 7
    result = compare(METHODS, {"curved": (X, Y, groups)}, folds=GroupKFold(3), metric="roc_auc")
    expected = cross_val_score(LogisticRegression(), X, Y, groups=groups, cv=GroupKFold(3), scoring="roc_auc")
    assert result.runs.query("method == 'linear'").roc_auc.tolist() == pytest.approx(expected)
    assert result.tests.difference[0] == pytest.approx(expected.mean() - 0.5)
    with pytest.raises(ValueError, match="GroupKFold"):
        compare(METHODS, {"curved": (X, Y, groups)})


def test_a_misspelt_metric_is_refused_before_any_fit():
    with pytest.raises(ValueError, match="'acuracy' is not among"):
        compare({"unfittable": LogisticRegression(C=-1)}, {"curved": (X, Y)}, metric="acuracy")


def test_a_fold_without_a_figure_is_not_left_out_of_the_mean_or_the_test():
    figures = iter([1, 2, np.nan, 3, 1, 5])
    methods = {"failing": DummyClassifier(), "sound": DummyClassifier()}
    result = compare(methods, {"curved": (X, Y)}, folds=3, measure=lambda *_: {"error": next(figures)})
    assert result.summary.error.tolist() == pytest.approx([np.nan, 10 / 3], nan_ok=True)
    assert result.tests.p.isna().tolist() == [True]


def test_a_pipeline_has_its_models_size():
    ours = LGPClassifier(population_size=20, generations=2, random_state=0)
    sizes = compare({"bare": ours, "piped": make_pipeline(ours)}, {"curved": (X, Y)}, folds=2).summary["size"]
    assert sizes[0] == sizes[1] > 0
