"""Groups of runs along generations, evaluations or seconds."""

import matplotlib
import pytest
from deap import tools
from matplotlib import pyplot

from deap_cluster import plot

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def logbook_of(**fields):
    log = tools.Logbook()
    for gen, values in enumerate(zip(*fields.values(), strict=True)):
        log.record(gen=gen, **dict(zip(fields, values, strict=True)))
    return log


def test_groups_are_labelled_and_aligned_on_the_evaluations_that_each_run_had_used():
    quick = logbook_of(nevals=[10, 10, 10], validation=[1, 2, 3])
    slow = logbook_of(nevals=[10, 30], validation=[3, 9])
    ax = plot.convergence({"both": [quick, slow], "_one": slow}, x="evaluations", field="validation")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["both", "_one"]
    assert ax.lines[0].get_xydata().tolist() == [[10, 2], [20, 2.5], [30, 3], [40, 6]]
    assert ax.get_ylabel().startswith("held-out")


def test_seconds_are_drawn_where_a_log_has_them():
    ax = plot.convergence(logbook_of(best=[1, 2], seconds=[0.1, 0.5]), x="seconds")
    assert ax.lines[0].get_xydata().tolist() == [[0.1, 1], [0.5, 2]]
    with pytest.raises(ValueError, match="does not record seconds"):
        plot.convergence(logbook_of(best=[1, 2]), x="seconds")


@pytest.mark.parametrize(
    ("fields", "drawn"),
    [
        ({"best": [3, 2, 1], "max": [5, 6, 7]}, [3, 2, 1]),
        ({"min": [3, 2, 1], "max": [5, 90, 7]}, [3, 2, 1]),
        ({"min": [3, -9, 1], "max": [5, 6, 7]}, [5, 6, 7]),
    ],
)
def test_the_best_is_drawn_whichever_way_the_fitness_runs(fields, drawn):
    assert plot.convergence(logbook_of(**fields)).lines[0].get_ydata().tolist() == drawn


def test_a_group_has_one_colour_and_a_field_one_dash():
    log = logbook_of(best=[1, 2], validation=[0, 1])
    lines = plot.convergence({"a": log, "b": log}, fields=["best", "validation"]).lines
    colours = [line.get_color() for line in lines]
    assert colours[0] == colours[1] != colours[2] == colours[3]
    assert [line.get_linestyle() for line in lines] == ["-", "--", "-", "--"]


def test_the_axis_is_named_for_a_chapter():
    assert (
        plot.convergence(logbook_of(size=[{"avg": 3}, {"avg": 4}]), field="size.avg").get_ylabel() == "size"
    )
