"""Contributions, importances, effects, profiles and terms in words."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from model_shapes import AGE, COLUMNS, GRADE, X1, any_models, awkward_model, binary, examples, tables

from deap_cluster import Model, load, parse
from deap_cluster.data.column import Column
from deap_cluster.data.training import TrainingData
from deap_cluster.model.effects import curve_points, effects_at, used_column
from deap_cluster.model.syntax import parse_term
from deap_cluster.model.terms import Feature, step

generator = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "a": generator.normal(10, 1, 2001),
        "b": generator.integers(1, 10, 2001) * 1.0,
        "c": np.where(generator.random(2001) < 0.2, np.nan, generator.lognormal(size=2001)),
        "site": generator.choice(["east", "north", "south"], 2001, p=[0.2, 0.7, 0.1]),
        "email": generator.choice([f"person{i}@example.com" for i in range(20)], 2001),
    }
)
DATA = TrainingData.of(TABLE, pd.Series(TABLE.a > 10, name="ill"))


def trained(*texts, weights=None):
    terms = [parse_term(text, DATA.columns) for text in texts]
    return Model.trained(DATA, terms, weights or [1.0] * len(terms), [0.5])


def assert_sums_to_the_scores(model, table):
    labels = model.plain_classes if len(model.biases) > 1 else [None]
    for label, scores in zip(labels, model.scores(table).T, strict=True):
        terms = model.contributions(table, label=label)
        for frame in (terms, model.contributions(table, "column", label)):
            assert frame.columns.is_unique
            errors = np.abs(frame.sum(axis=1) - scores)
            assert (errors <= 1e-9 * (1 + terms.abs().sum(axis=1))).all()


@examples(120)
@given(any_models, tables(rows=6))
def test_contributions_sum_to_the_score_and_are_named_as_they_print(model, table):
    assert_sums_to_the_scores(model, table)
    assert all(name.partition(" #")[0] in str(model) for name in model.term_names)
    assert len(model.term_descriptions) == len(model.terms)


def test_awkward_names_sum_too():
    model, table = awkward_model()
    assert_sums_to_the_scores(
        model.replace(classes=None, weights=model.weights.sum(0), biases=[1], loss=None), table
    )


def test_contributions_are_measured_from_the_typical_training_row():
    model = trained("a", 'site == "south"', "c is missing", weights=[2.0, 3.0, 5.0])
    assert model.typical_row == {
        "a": TABLE.a.median(),
        "c": pytest.approx(TABLE.c.median(), 0.01),
        "site": "north",
    }
    rows = pd.DataFrame(
        {"a": TABLE.a.median() + np.array([0, 1]), "c": [1, None], "site": ["north", "south"]}, [7, 9]
    )
    frame = model.contributions(rows)
    assert list(frame) == ["baseline", "a", '(site == "south")', "(c is missing)"]
    assert frame.baseline.to_dict() == dict.fromkeys([7, 9], 0.5 + 2 * TABLE.a.median())
    assert frame.to_numpy()[:, 1:] == pytest.approx(np.array([[0, 0, 0], [2, 3, 5]]))
    assert model.contributions(rows, label=False).equals(-frame)


@pytest.mark.parametrize("text", ["a / b", 'a * c * (site == "east")', "(a > 9 and b < 4) + max(c, b)"])
def test_columns_get_their_mean_gain_over_all_orders(text):
    model, rows = trained(text), TABLE.head(15)
    expected = pd.DataFrame(0.0, rows.index, list(model.typical_row))
    orders = list(permutations(model.typical_row))
    for order in orders:
        moved = pd.DataFrame(model.typical_row, rows.index)
        for name in order:
            before, moved[name] = model.scores(moved), rows[name]
            expected[name] += (model.scores(moved) - before)[:, 0] / len(orders)
    pd.testing.assert_frame_equal(model.contributions(rows, "column").iloc[:, 1:], expected, atol=1e-12)


def test_a_term_of_many_columns_is_split_exactly_where_they_interact_in_pairs():
    columns = [Column(name) for name in "abcdef"]
    model = binary([parse_term("a - 2 * b + c * d + e * f", columns)], columns=columns)
    assert model.contributions([[1, 2, 3, 4, 5, 0]], "column").iloc[0].tolist() == [0, 1, -4, 6, 6, 0, 0]


def test_a_program_that_is_huge_between_two_rows_still_sums():
    columns = [Column("a"), Column("b")]
    model = binary([parse_term("exp(a - b) + a", columns)], columns=columns)
    assert model.contributions([[49, 49]], "column").iloc[0].tolist() == pytest.approx([1, 24.5, 24.5])


def test_names_stay_apart():
    columns = [Column("baseline")]
    model = binary(
        [Feature(0), step("mul", 0.123456789, Feature(0)), step("mul", 0.123456788, Feature(0))],
        columns=columns,
    )
    assert list(model.contributions([[1]])) == [
        "baseline",
        "`baseline`",
        "0.1235 * `baseline`",
        "0.1235 * `baseline` #2",
    ]
    assert list(model.contributions([[1]], "column")) == ["baseline", "`baseline`"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "pass label="), ({"label": 4}, "no class 4"), ({"by": "row"}, "'term' or 'column'")],
)
def test_a_wrong_argument_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        Model(COLUMNS, [1, 2, 3], [AGE], [1, 2, 3], [0, 0, 0]).contributions({"age": 1}, **options)


def test_importances_are_close_to_the_spread_of_the_training_rows_contributions():
    model = trained("a * b", "log(c)", 'site == "south"', weights=[0.1, 0.1, 5.0])
    frame = model.contributions(TABLE, "column").iloc[:, 1:]
    spread = (frame - frame.mean()).abs().mean().reindex(TABLE.columns, fill_value=0)
    assert model.importances == pytest.approx((spread / spread.sum()).to_numpy(), abs=0.02)
    assert trained().importances.tolist() == [0] * 5


def test_what_every_class_shares_has_no_importance():
    model = trained("a", "b").replace(
        classes=[1, 2, 3], weights=[[5, 1], [5, 2], [5, 0]], biases=[0, 0, 0], loss=None
    )
    assert model.importances.tolist() == [0, 1, 0, 0, 0]


def test_an_effect_curve_spans_the_training_range():
    model = trained("max(b - 5, 0)", 'site == "east"', weights=[2.0, 3.0])
    values = curve_points(np.array(model.profiles[1].edges))
    effects = effects_at(model, 1, values)
    assert (values.tolist(), effects.tolist()) == (list(range(1, 10)), [0, 0, 0, 0, 0, 2, 4, 6, 8])
    assert effects_at(model, used_column(model, "site"), np.arange(3)).tolist() == [3, 0, 0]


def test_a_profile_measures_drift_and_follows_the_weights():
    profile = trained("c").profiles[2]
    assert (profile.low, profile.high) == (TABLE.c.min(), TABLE.c.max())
    assert profile.missing == pytest.approx(TABLE.c.isna().mean(), abs=1e-3)
    assert profile.shares == pytest.approx([0, 0.01, 0.09, *[0.1] * 8, 0.09, 0.01], abs=2e-3)
    assert profile.shares_in(np.array([-1, 1e9, 1e9, 1e9, np.nan])).tolist() == [0.25, *[0] * 11, 0.75]
    weighted = TrainingData.of(TABLE, TABLE.a > 10, np.where(TABLE.site == "south", 20, 1))
    assert trained('site == "east"').profiled(weighted).typical_row == {"site": "south"}


def test_the_training_table_is_recognised_in_any_order():
    model = trained("a", 'site == "east"')
    assert model.is_training_table(TABLE[["site", "a"]].sample(frac=1, random_state=0))
    assert model.is_training_table(TABLE[1:]) is False
    assert binary([AGE]).is_training_table({"age": 1}) is None


def test_both_files_keep_the_profiles_and_nothing_of_unread_columns(tmp_path):
    model = trained("a * c", 'site == "east"')
    model.save(tmp_path / "m.json")
    for copy in (load(tmp_path / "m.json"), parse(model.to_text())):
        assert (copy.profiles, copy.training_rows, copy.target) == (model.profiles, 2001, "ill")
        assert np.array_equal(copy.scores(TABLE.to_numpy()), model.scores(TABLE))
    assert "example.com" not in (tmp_path / "m.json").read_text() + model.to_text()


def test_a_turned_model_predicts_the_same_about_the_other_class():
    model = trained("a", weights=[-0.05]).replace(monotonic={"a": -1})
    turned = parse(model.turned().to_text())
    assert (turned.plain_classes, turned.monotonic) == ([True, False], {"a": 1})
    assert turned.predict_proba(TABLE) == pytest.approx(model.predict_proba(TABLE)[:, ::-1])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('colour == "red" and age <= 13', '1 if colour is "red" and age is at most 13, otherwise 0'),
        ("max(age - 40, 0)", "how far age is above 40 (0 if it is not)"),
        ("max(40 - age, 0)", "how far age is below 40 (0 if it is not)"),
        ("min(age, 65) * (x1 is missing)", "age, capped at 65, counted only if x1 is missing"),
        ("log(age) * x1", "[the logarithm of age] times x1"),
        ("age / x1 > 2", "1 if [age divided by x1] is above 2, otherwise 0"),
        (
            'grade >= "high" or colour not in {"red", "blue"}',
            '1 if grade is at least "high", or colour is none of "blue", "red", otherwise 0',
        ),
        ("tanh(age)", "tanh(age)"),
    ],
)
def test_a_term_in_words(text, words):
    assert binary([parse_term(text, COLUMNS, features={0: AGE, 3: X1, 5: GRADE})]).term_descriptions == [
        words
    ]
