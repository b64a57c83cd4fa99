import random
import runpy

import numpy as np
import pandas as pd
import pytest
from deap import algorithms, tools
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import deap_cluster
from deap_cluster import LGPNoveltyDetector, novelty
from deap_cluster.model.runner import Runner
from deap_cluster.model.terms import features_of


def fitted(X, **settings):
    return LGPNoveltyDetector(**{"population_size": 60, "generations": 20, "random_state": 0} | settings).fit(
        X
    )


def related_rows(rows, seed):
    """The third column is nearly the product of the first two, which no linear method can see."""
    X = np.random.default_rng(seed).standard_normal((rows, 4))
    X[:, 2] = X[:, 0] * X[:, 1] + 0.05 * X[:, 2]
    return X


@parametrize_with_checks(
    [LGPNoveltyDetector(population_size=10, generations=2)],
    expected_failed_checks=lambda each: each.EXPECTED_FAILED_CHECKS,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_broken_relation_is_novel_although_each_column_looks_normal():
    detector, normal = fitted(related_rows(400, 0)), related_rows(400, 1)
    broken = normal.copy()
    broken[:, 2] = np.roll(broken[:, 2], 1)
    scores = detector.score_samples(np.vstack([normal, broken]))
    assert roc_auc_score(np.arange(800) < 400, scores) > 0.85
    assert 0.02 < np.mean(detector.predict(normal) == -1) < 0.1


def test_other_wines_are_novel():
    X, y = load_wine(return_X_y=True)
    train = (y == 1) & (np.arange(len(y)) % 3 > 0)
    assert roc_auc_score(y[~train] == 1, fitted(X[train]).score_samples(X[~train])) > 0.9


def test_unrelated_columns_get_no_program_and_a_plain_gaussian_membership():
    X = np.random.default_rng(0).normal([5, -300], [0.1, 20], (400, 2))
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    # An input that no program predicts is its own error, so it counts twice.
    assert fitted(X).score_samples(X) == pytest.approx(-np.sum(standard**2, axis=1), abs=1e-9)


def wide_rows(rows, seed):
    return np.random.default_rng(seed).standard_normal((rows, 30))


def category_rows(rows, seed):
    """Five columns with a long tail of rare categories."""
    codes = np.random.default_rng(seed).zipf(1.6, (rows, 5)).clip(max=25)
    return pd.DataFrame(codes).add_prefix("c").map("v{}".format)


@pytest.mark.parametrize("contamination", [0.01, 0.05, 0.3])
@pytest.mark.parametrize("draw", [related_rows, wide_rows, category_rows])
def test_new_normal_rows_raise_the_given_share_of_alarms(draw, contamination):
    new, settings = draw(3000, 99), {"contamination": contamination, "population_size": 20, "generations": 5}
    rows = max(200, round(5 / contamination))  # with fewer, the threshold rests on one or two rows
    alarms = [np.mean(fitted(draw(rows, seed), **settings).predict(new) == -1) for seed in range(8)]
    assert contamination / 1.5 < np.mean(alarms) < contamination * 1.5


def test_no_contamination_keeps_every_training_row_and_the_offset_is_the_threshold():
    X = related_rows(200, 0)
    detector, rows = fitted(X, contamination=0, generations=2), np.vstack([X, 9 * X])
    assert (detector.predict(X) == 1).all()
    assert np.array_equal(detector.predict(rows) == 1, detector.score_samples(rows) > detector.offset_)


def test_a_missing_cell_breaks_no_relation():
    detector, new = fitted(related_rows(600, 0)), related_rows(2000, 1)
    before = np.mean(detector.predict(new) == -1)
    for column in range(4):
        gapped = np.where(np.arange(4) == column, np.nan, new)
        assert np.mean(detector.predict(gapped) == -1) <= before


def test_an_unseen_category_a_changed_constant_and_a_far_value_are_novel_but_a_missing_cell_is_not():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"size": generator.normal(size=200), "year": 2020.0, "site": "north"})
    X["valve"] = generator.choice(["open", "shut"], 200)
    detector, usual = fitted(X), {"size": 0.0, "year": 2020.0, "site": "north", "valve": "open"}
    changes = {
        1: [{}, {"size": np.nan}, {"year": np.nan}, {"site": None}, {"valve": None}],
        -1: [{"valve": "stuck"}, {"site": "south"}, {"year": 2021.0}, {"size": 9.0}, {"size": -1e300}],
    }
    for label, each in changes.items():
        rows = pd.DataFrame([usual | change for change in each])
        assert detector.predict(rows).tolist() == [label] * len(rows)
        assert np.isfinite(detector.score_samples(rows)).all()


@pytest.mark.parametrize("X", [[[1.0, 2.0]], [[1.0, 2.0]] * 9, [[1.0, 2.0], [2.0, 4.0]]])
def test_the_smallest_tables_give_a_working_detector(X):
    assert fitted(X).predict([*X, [50.0, -50.0]]).tolist() == [1] * len(X) + [-1]


def test_fitness_matches_a_plain_recomputation_and_no_program_reads_its_own_column():
    X = pd.DataFrame(related_rows(150, 0)).assign(kind=np.resize(["a", "b", "c"], 150))
    toolbox = novelty.make_toolbox(X, random_state=0)
    evaluation = toolbox.evaluate.func
    for team in toolbox.population(n=20):
        scores = []
        for k, target in enumerate(evaluation.targets):
            output = team.space.term(evaluation.blinded(team.genes[k], k))
            assert target.column not in {feature.column for feature in features_of([output])}
            values = Runner([output, target]).values(evaluation.rows.cells)
            explained = np.corrcoef(values)[0, 1] ** 2 if values[0].std() > 1e-9 else 0
            scores.append(
                -np.log(1 - min(explained, 0.99)) - (team.space.live(team.genes[k]).sum() + 20) / 75
            )
        assert toolbox.evaluate(team) == pytest.approx((np.mean(scores),), abs=1e-6)


def test_inputs_beyond_max_programs_are_still_watched():
    X = np.random.default_rng(0).standard_normal((300, 12))
    detector = fitted(X, max_programs=3, generations=2)
    assert len(detector.population_[0].genes) == 3
    assert (detector.predict(20 * np.eye(12)) == -1).all()


def test_the_toolbox_runs_in_a_stock_loop():
    random.seed(0)
    X = related_rows(200, 0)
    toolbox, best = novelty.make_toolbox(X), tools.HallOfFame(1)
    population = toolbox.population(n=30)
    first = max(toolbox.evaluate(population))
    algorithms.eaSimple(population, toolbox, 0.5, 0.9, 10, halloffame=best, verbose=False)
    assert best[0].fitness.values > first
    assert (
        0.05
        < np.mean(toolbox.compile(best[0], contamination=0.1).predict(related_rows(2000, 1)) == -1)
        < 0.15
    )


def test_the_model_is_saved_and_exported_like_any_other(tmp_path):
    X = pd.DataFrame(related_rows(200, 0), columns=list("abcd")).assign(kind=np.resize(["u", "v"], 200))
    detector, rows = fitted(X), X.assign(kind=np.resize(["u", "v", "w"], 200))
    detector.model_.save(tmp_path / "model.json")
    (tmp_path / "exported.py").write_text(detector.model_.to_python(), encoding="utf-8")
    expected = detector.predict(rows).tolist()
    assert set(expected) == {-1, 1}
    assert deap_cluster.load(tmp_path / "model.json").predict(rows).tolist() == expected
    assert list(runpy.run_path(tmp_path / "exported.py")["predict"](rows.to_dict("list"))) == expected


def test_a_stopped_run_resumes_from_its_checkpoint_to_the_same_model(tmp_path):
    X, stop_at = related_rows(200, 0), iter([False] * 4 + [True])

    def hook(gen, population, logbook):
        return next(stop_at, False)

    settings = {"generations": 8, "hooks": [hook], "checkpoint": tmp_path}
    assert len(fitted(X, **settings).logbook_) == 5
    assert str(fitted(X, **settings).model_) == str(fitted(X, generations=8).model_)


def test_a_time_limit_still_gives_a_model():
    X = related_rows(200, 0)
    detector = fitted(X, generations=10**6, max_time=1e-3)
    assert 0.02 < np.mean(detector.predict(related_rows(2000, 1)) == -1) < 0.1


@pytest.mark.parametrize(
    "setting", [{"contamination": 0.6}, {"contamination": "auto"}, {"max_programs": 0}, {"program_length": 0}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        fitted(related_rows(20, 0), **setting)


def test_no_usable_column_and_no_fit_are_errors():
    with pytest.raises(ValueError, match="no column can be used"):
        fitted(np.full((5, 2), np.nan))
    with pytest.raises(NotFittedError):
        LGPNoveltyDetector().score_samples([[0.0]])
