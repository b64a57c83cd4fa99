"""What every estimator promises about its input, its place in scikit-learn and its errors."""

import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimator_cases import curved_table, outcome
from scipy.special import log_expit, log_softmax
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from deap_cluster import LGPClassifier, PUNNClassifier

X, Y = curved_table()


def messy_frame(rows=200):
    """The label follows a text column, and a number column's missing cells."""
    generator = np.random.default_rng(0)
    colour = generator.choice(["red", "green", "NA"], rows)
    gap = generator.random(rows) < 0.3
    frame = pd.DataFrame(
        {
            "colour": colour,
            "size": pd.Categorical(generator.choice(["S", "L", None], rows)),
            "weight": np.where(gap, np.nan, generator.normal(-5, 2, rows)),
            "zero": 0.0,
        }
    )
    return frame, np.where((colour == "red") | gap, "None", "kept")


def rare_table(seed, rows=1000):
    """5% positives, which overlap the rest."""
    generator = np.random.default_rng(seed)
    y = np.arange(rows) % 20 == 0
    return generator.standard_normal((rows, 4)) + np.outer(y, [2.0, 1.0, 0, 0]), y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks_pass(make_estimator):
    estimator = make_estimator()
    expected = getattr(estimator, "EXPECTED_FAILED_CHECKS", None)
    results = check_estimator(estimator, expected_failed_checks=expected, on_fail=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


def test_a_seed_repeats_and_leaves_the_global_generators_alone(make_estimator):
    before = random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2]
    fits = [outcome(make_estimator(random_state=seed).fit(X, Y), X) for seed in (0, None, 0)]
    assert fits[0] == fits[2]
    assert before == (random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2])


def test_other_seeds_and_no_seed_give_other_runs():
    seeds = (0, 1, None, None, np.random.RandomState(0), np.random.default_rng(0))
    fits = [LGPClassifier(generations=0, random_state=seed).fit(X, Y) for seed in seeds]
    assert len({each.logbook_[0]["avg"] for each in fits}) == len(seeds)


def test_fitted_attributes_describe_the_run(make_estimator):
    fitted = make_estimator().fit(X, Y)
    assert fitted.size_ == fitted.model_.size
    assert fitted.n_evaluations_ == sum(fitted.logbook_.select("nevals")) > fitted.population_size
    assert fitted.logbook_.select("gen") == list(range(len(fitted.logbook_)))


def test_a_pickled_estimator_predicts_the_same_bits(make_estimator):
    fitted = make_estimator().fit(X, Y)
    assert outcome(pickle.loads(pickle.dumps(fitted)), X) == outcome(fitted, X)


def test_pandas_and_polars_frames_give_one_model_that_names_their_columns(make_classifier):
    frame, y = messy_frame()
    fitted = make_classifier(population_size=100, generations=20).fit(frame, y)
    assert fitted.score(frame, y) > 0.95
    assert "colour" in str(fitted.model_)
    assert fitted.feature_names_in_.tolist() == list(frame)
    assert fitted.classes_.tolist() == ["None", "kept"]
    polars = pl.from_pandas(frame)
    assert outcome(clone(fitted).fit(polars, pl.Series(y)), polars) == outcome(fitted, frame)
    assert np.array_equal(fitted.predict(frame[list(frame)[::-1]]), fitted.predict(frame))


def test_unseen_categories_and_far_values_get_finite_probabilities(make_classifier):
    fitted = make_classifier().fit(*messy_frame())
    new = pd.DataFrame({"colour": ["mauve", None], "size": "XL", "weight": [1e300, -1e300], "zero": 7.0})
    np.testing.assert_allclose(fitted.predict_proba(new).sum(axis=1), 1)


def test_it_learns_three_text_classes_in_a_pipeline_inside_a_grid_search(make_classifier):
    iris = load_iris()
    pipeline = make_pipeline(StandardScaler(), make_classifier(population_size=200))
    grid = {f"{pipeline.steps[-1][0]}__generations": [15, 30]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(
        iris.data, iris.target_names[iris.target]
    )
    assert search.best_score_ > 0.85


def test_with_5_percent_positives_it_matches_the_majority_baseline(make_classifier):
    fitted = make_classifier(population_size=200, generations=30).fit(*rare_table(0))
    assert fitted.score(*rare_table(1, 4000)) >= 0.95


@pytest.mark.parametrize("class_weight", ["balanced", {True: 20}])
def test_class_weight_raises_the_rare_classs_recall(make_classifier, class_weight):
    new, truth = rare_table(1, 4000)
    plain, weighted = (
        recall_score(truth, make_classifier(class_weight=each).fit(*rare_table(0)).predict(new))
        for each in (None, class_weight)
    )
    assert weighted > plain + 0.15


@pytest.mark.parametrize("fitness", ["hits", "square", "gaussian", lambda out, y: np.mean((out > 0) == y)])
def test_class_weight_raises_recall_under_every_fitness(fitness):
    new, truth = rare_table(1, 4000)
    settings = {"population_size": 60, "generations": 10, "random_state": 0}
    plain, weighted = (
        recall_score(
            truth, LGPClassifier(fitness, class_weight=each, **settings).fit(*rare_table(0)).predict(new)
        )
        for each in (None, "balanced")
    )
    assert weighted > plain + 0.2


@pytest.mark.parametrize("fitness", ["hits", "square"])
def test_a_class_of_almost_no_weight_is_not_predicted_even_where_a_program_has_memorised_it(fitness):
    noise, y = curved_table(30, 3, seed=1)[0], curved_table(30, 3)[1]
    fitted = LGPClassifier(fitness, class_weight={0: 1e7}, random_state=0).fit(noise, y)
    assert set(fitted.predict(X)) == {0}


def test_weights_equal_repeated_rows_in_any_order(make_estimator):
    counts = np.arange(len(Y)) % 4
    repeated = np.random.default_rng(0).permutation(np.repeat(np.arange(len(Y)), counts))
    weighted = make_estimator().fit(X, Y, sample_weight=counts)
    assert outcome(weighted, X) == outcome(make_estimator().fit(X[repeated], Y[repeated]), X)


@pytest.mark.parametrize("scale", [1e-300, 1e-6, 1e6, 1e300])
def test_weights_of_any_scale_work(make_classifier, scale):
    assert make_classifier().fit(X, Y, sample_weight=scale * (1 + np.arange(len(Y)) % 3)).score(X, Y) > 0.75


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "table",
    [np.zeros_like(X), np.full_like(X, np.nan), X * 1e-200, X * 1e99, X + 1e12, X.astype(np.float32), X > 0],
    ids=["constant", "empty", "tiny", "huge", "offset", "float32", "boolean"],
)
def test_odd_numbers_fit_without_a_warning(make_classifier, table):
    fitted = make_classifier().fit(table, Y)
    assert np.isfinite(fitted.predict_proba(table)).all()
    assert fitted.score(table, Y) >= (0.7 if np.ptp(table * 1.0) > 0 else 0.5)


def test_a_class_of_one_row_survives_also_in_a_sample(make_classifier):
    table, y = curved_table(1500)
    y[7] = 2
    fitted = make_classifier(max_rows=300).fit(table, y)
    assert fitted.predict_proba(table).shape == (1500, 3)
    assert fitted.score(table, y) > 0.75


def test_fitting_leaves_read_only_input_alone(make_estimator):
    table = np.asfortranarray(X)
    table.flags.writeable = False
    assert outcome(make_estimator().fit(table, Y), table) == outcome(make_estimator().fit(X, Y), X)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X, np.zeros(len(Y))), "only one class"),
        ((X[:0], Y[:0]), "no rows"),
        ((np.where(X > 2, np.inf, X), Y), "infinite"),
        ((X, Y[1:]), "150 rows and 149 labels"),
        ((X, X[:, 0]), "continuous"),
        ((X, [None, *Y[1:]]), "missing"),
        ((X, Y, -np.ones(len(Y))), "sample_weight"),
        ((X, Y, [1, 2]), "sample_weight"),
    ],
)
def test_bad_data_is_explained_and_leaves_no_model(make_classifier, arguments, cause):
    fitted = make_classifier().fit(X, Y)
    with pytest.raises(ValueError, match=cause):
        fitted.fit(*arguments)
    with pytest.raises(NotFittedError):
        fitted.predict(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("population_size", 1),
        ("population_size", 20.5),
        ("generations", -1),
        ("random_state", "zero"),
        ("n_jobs", 0),
        ("max_time", -1),
        ("max_time", float("nan")),
        ("stall", 0),
        ("hooks", print),
        ("checkpoint", 3),
        ("max_rows", 0),
        ("initial_population", 3),
        ("initial_population", [1, 2]),
    ],
)
def test_a_setting_out_of_range_is_named(make_estimator, name, value):
    with pytest.raises((ValueError, TypeError), match=name.removeprefix("initial_")):
        make_estimator(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (LGPClassifier, "fitness", "accuracy"),
        (LGPClassifier, "rule", "nearest"),
        (LGPClassifier, "program_length", 0),
        (LGPClassifier, "n_registers", 99),
        (LGPClassifier, "tournament_size", 0),
        (LGPClassifier, "class_weight", "even"),
        (LGPClassifier, "class_weight", {"0": 2}),
        (LGPClassifier, "class_weight", {0: -1}),
        (LGPClassifier, "class_weight", {0: "heavy"}),
        (PUNNClassifier, "max_nodes", 0),
        (PUNNClassifier, "clusters", 0),
        (PUNNClassifier, "tolerance", -1),
        (PUNNClassifier, "schedule", 50),
        (PUNNClassifier, "schedule", [0.5, 1.0]),
    ],
)
def test_a_methods_own_setting_out_of_range_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(X, Y)


def test_a_column_that_is_left_out_is_named_in_a_warning(make_classifier):
    X, y = curved_table()
    frame = pd.DataFrame(X).add_prefix("x").assign(dose=np.arange(len(X)))
    with pytest.warns(UserWarning, match=r"left out: 'dose' \(a row number or identifier\)") as caught:
        make_classifier().fit(frame, y)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_names_on_only_one_side_give_scikit_learns_warning(make_estimator):
    frame = pd.DataFrame(X).add_prefix("x")
    named, unnamed = make_estimator().fit(frame, Y), make_estimator().fit(X, Y)
    for table in (frame, pl.from_pandas(frame), frame.to_dict("list"), frame.to_dict("records")):
        assert named.predict(table).tolist() == unnamed.predict(X).tolist()
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        named.predict(X)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        unnamed.predict(frame)


@pytest.mark.parametrize("classes", [2, 3])
def test_decisions_and_log_probabilities_agree(make_classifier, classes):
    fitted = make_classifier().fit(*curved_table(classes=classes))
    scores = fitted.decision_function(X)
    expected = log_expit(np.column_stack([-scores, scores])) if classes == 2 else log_softmax(scores, axis=1)
    np.testing.assert_allclose(fitted.predict_log_proba(X), expected, atol=1e-9)


def test_importances_let_scikit_learn_select_the_column_that_matters(make_classifier):
    selector = SelectFromModel(make_classifier(), max_features=1).fit(X[:, ::-1], Y)
    assert selector.get_support(indices=True).tolist() == [4]


def test_a_model_knows_of_class_weights_and_of_the_whole_table_behind_a_sample(make_classifier):
    table, y = curved_table(1000)
    fitted = make_classifier(max_rows=200, class_weight="balanced").fit(table, y)
    for model in (fitted.model_, *getattr(fitted, "front_", ())):
        assert (model.info["class_weighted"], model.training_rows) == (1.0, 1000)
    assert fitted.model_.profiles[0].high == table[:, 0].max()
    assert "class_weighted" not in make_classifier().fit(X, Y).model_.info
