"""Pictures of column effects and of one decision show the model's own numbers."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from deap_cluster import parse, plot

matplotlib.use("Agg")

COLUMNS = """
column age: number, missing as 40
column dose: number, missing as 1
column site: category {"$a$", "b", "c"}
column left: date
"""
SCORE = 'score = 0.1 * max(age - 50, 0) + 2 * dose * (site == "b") - (left is missing) - 1'
MODEL = parse(f'format 2\nclasses "no", "yes"\n{SCORE}{COLUMNS}')
THREE = parse("format 2\nclasses 1, 2, 3\nscore[1] = 0\nscore[2] = 0.1 * age\nscore[3] = dose" + COLUMNS)
X = pd.DataFrame(
    {
        "age": np.arange(20.0, 80),
        "dose": np.linspace(0.5, 1.5, 60),
        "site": ["$a$", "b", "b", "other", None, "b"] * 10,
        "left": pd.to_datetime(["2020-01-01", None] * 30),
    }
)


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.close("all")
    yield
    pyplot.close("all")


def labels(texts):
    return [text.get_text() for text in texts]


def test_a_numbers_effect_is_a_curve_over_its_spread():
    ax = plot.column_effect(MODEL, X, "age")
    ages, effects = ax.lines[0].get_data()
    assert (ages.min(), ages.max()) == (20, 79)
    assert effects == pytest.approx(0.1 * np.maximum(ages - 50, 0))
    assert ax.patches and not ax.collections


def test_a_categorys_effect_has_dots_where_it_depends_on_another_column():
    ax = plot.column_effect(MODEL, X, "site")
    assert labels(ax.get_xticklabels()) == ["(unseen)", "$a$", "b", "(missing)"]
    assert ax.lines[0].get_ydata().tolist() == [0, 0, 2, 0]
    drawn = np.sort(ax.collections[0].get_offsets()[:, 1].tolist())
    assert drawn == pytest.approx(np.sort(MODEL.contributions(X, "column").site))


def test_the_figure_has_the_strongest_columns_first_and_a_curve_for_each_class():
    figure = plot.column_effects(MODEL, X)
    assert [ax.get_xlabel() for ax in figure.axes] == ["site", "age", "left", "dose"]
    figure.savefig(io.BytesIO())
    first, _ = plot.column_effects(THREE, X, ["age", "dose"]).axes
    assert [np.ptp(line.get_ydata()) for line in first.lines[:3]] == pytest.approx([0, 5.9, 0])


@pytest.mark.parametrize("row", [X.iloc[59], X.iloc[[59]], X.iloc[59].to_dict(), X.iloc[59].tolist()])
def test_a_decision_leads_from_the_typical_score_to_the_rows(row):
    ax = plot.decision(MODEL, row)
    assert labels(ax.get_yticklabels())[:3] == ["typical row", "age = 79", "site = b"]
    assert ax.lines[1].get_xdata()[0] == pytest.approx(MODEL.scores(X)[59, 0])
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(MODEL.scores(X)[59, 0] + 1)
    assert ax.get_title() == "Predicts yes, probability 98%"


def test_a_decision_sums_up_small_parts_and_explains_the_predicted_class():
    ax = plot.decision(MODEL, X.iloc[59], by="term", max_parts=1)
    assert labels(ax.get_yticklabels()) == ["typical row", 'dose * (site == "b")', "2 others", "this row"]
    assert plot.decision(THREE, X.iloc[0]).get_xlabel() == "score of 2"


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: plot.column_effect(MODEL, X, "agee"), "did you mean 'age'"),
        (lambda: plot.column_effect(THREE, X, "age", label=4), "no class 4"),
        (lambda: plot.column_effects(MODEL, X, []), "no column to draw"),
        (lambda: plot.decision(MODEL, X), "one row"),
    ],
)
def test_a_wrong_argument_is_named_and_leaves_no_empty_figure(draw, cause):
    with pytest.raises(ValueError, match=cause):
        draw()
    assert not pyplot.get_fignums()
