import io
import random

import matplotlib
import numpy as np
import pandas as pd
import pytest
from deap import algorithms, tools
from matplotlib import pyplot
from sklearn.datasets import load_iris, make_moons

from deap_cluster import LGPClassifier, Model, PUNNClassifier, lgp, plot
from deap_cluster.data.schema import Column
from deap_cluster.model.terms import Feature, step
from deap_cluster.plot.canvas import folded, shortened

matplotlib.use("Agg")

SMALL = {"population_size": 60, "generations": 12, "random_state": 0}
MOONS = make_moons(120, noise=0.2, random_state=0)
IRIS = load_iris(return_X_y=True, as_frame=True)
A, B = Feature(0), Feature(1)


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.close("all")  # the docs' examples leave theirs open
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def hepcd():
    return PUNNClassifier(**SMALL).fit(*IRIS)


def model_of(terms, weights, bias=0.0, names=("a", "b"), classes=("no", "yes"), **info):
    return Model([Column(name) for name in names], classes, terms, weights, [bias], info)


def logbook_of(values, **more):
    log = tools.Logbook()
    for gen, value in enumerate(values):
        log.record(gen=gen, max=value, **more)
    return log


def upright_lines(ax):
    return [line.get_xdata()[0] for line in ax.lines]


def texts(ax):
    return [text.get_text() for text in ax.texts if text.get_text()]


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_every_plot_draws_on_given_axes_and_takes_dollars_and_underscores_literally(hepcd):
    names, classes = (r"$\oops$", "_b"), ("_low", r"$\worse$")
    X, y = pd.DataFrame(MOONS[0] + 3, columns=names), np.take(classes, MOONS[1])
    model = model_of([step("mul", A, step("pow", B, -2.0))], [1], -0.3, names, classes, validation_loss=0.5)
    drawings = {
        "class_outputs": (model, X, y),
        "column_effect": (model, X, names[0]),
        "convergence": (hepcd.logbook_,),
        "data_flow": (model,),
        "decision": (model, X.iloc[0]),
        "decision_boundary": (model, X, y),
        "front": ([model],),
        "network": (model,),
        "stage_clusters": (hepcd.stages_[0],),
        "term_effects": (model, X),
    }
    assert {*drawings, "column_effects"} == set(plot.__all__)
    figure, grid = pyplot.subplots(2, 5)
    axes = dict(zip(drawings, grid.flat, strict=True))
    for name, arguments in drawings.items():
        assert getattr(plot, name)(*arguments, ax=axes[name]) is axes[name]
    figure.savefig(io.BytesIO())
    assert pyplot.get_fignums() == [figure.number]
    assert legend_texts(axes["decision_boundary"]) == list(classes)


def test_convergence_draws_median_and_quartiles_and_a_short_run_keeps_its_last_value():
    ax = plot.convergence([logbook_of([0, 1, 2]), logbook_of([2, 3, 8]), logbook_of([4, 5])])
    assert ax.lines[0].get_ydata().tolist() == [2, 3, 5]
    band = ax.collections[0].get_paths()[0].vertices
    assert set(band[band[:, 0] == 2, 1]) == {3.5, 6.5}


def test_convergence_marks_each_stage_at_the_fitness_it_reached(hepcd):
    (marks,) = (line for line in plot.convergence(hepcd.logbook_).lines if line.get_marker() == "D")
    assert list(marks.get_xdata()) == [6, 9, 12]
    assert list(marks.get_ydata()) == [network.fitness.values[0] for network in hepcd.archive_]


def test_convergence_reads_a_stock_loops_chapters_and_compares_labelled_runs():
    random.seed(0)
    toolbox = lgp.make_toolbox(*MOONS)
    stats = tools.MultiStatistics(size=tools.Statistics(len), fitness=tools.Statistics(toolbox.evaluate))
    stats.register("max", np.max)
    _, log = algorithms.eaSimple(toolbox.population(n=10), toolbox, 0.5, 0.5, 3, stats, verbose=False)
    ax = plot.convergence(log, label="fitness")
    plot.convergence(log, ax, fields="size.max", label="size")
    assert legend_texts(ax) == ["fitness", "size"]
    for line, chapter in zip(ax.lines, ["fitness", "size"], strict=True):
        assert line.get_ydata().tolist() == log.chapters[chapter].select("max")


def test_under_cluster_separation_the_threshold_lies_midway_between_the_means():
    model = LGPClassifier(rule="paper", **SMALL).fit(*MOONS).model_
    ax, outputs = plot.class_outputs(model, *MOONS), model.scores(MOONS[0])[:, 0]
    outputs = model.term_values(MOONS[0])[:, 0] if len(model.terms) == 1 else outputs
    means = [outputs[MOONS[1] == label].mean() for label in (0, 1)]
    assert upright_lines(ax) == pytest.approx([*means, np.mean(means)], abs=1e-9)
    assert [bars.get_data().values.sum() for bars in ax.patches] == [60, 60]


def test_under_gaussian_membership_two_thresholds_enclose_the_class():
    classifier = LGPClassifier("gaussian", rule="paper", **SMALL).fit(*MOONS)
    outputs = model_of(classifier.program_.terms(), [1]).scores(MOONS[0])[:, 0]
    _, mean, low, high = upright_lines(plot.class_outputs(classifier.model_, *MOONS))
    assert mean == pytest.approx(0, abs=1e-9) == low + high
    distances = np.abs(outputs - outputs[MOONS[1] == 1].mean())
    inside = classifier.predict(MOONS[0]) == 1
    assert distances[inside].max() < distances[~inside].min()
    assert high == pytest.approx(np.sqrt(-classifier.model_.biases[0] / classifier.model_.weights[0, 0]))


def test_one_huge_output_does_not_squeeze_the_rest_into_one_bar():
    X = np.column_stack([np.r_[np.linspace(-1, 1, 99), 1e12], np.zeros(100)])
    ax = plot.class_outputs(model_of([A], [1]), X, np.where(X[:, 0] > 0, "yes", "no"))
    assert ax.get_xlim()[1] < 5
    assert sum(bars.get_data().values.sum() for bars in ax.patches) == 100
    assert "mean of yes: 2e+10, off scale" in legend_texts(ax)


def test_outputs_over_many_powers_of_ten_make_no_spike():
    generator = np.random.default_rng(0)
    X = np.column_stack([generator.standard_cauchy(1000) ** 3, np.zeros(1000)])
    ax = plot.class_outputs(model_of([A], [1]), X, np.where(X[:, 0] > 0, "yes", "no"))
    counts = sum(bars.get_data().values for bars in ax.patches)
    assert counts.sum() == 1000
    assert counts.max() < 200
    assert max(counts[0], counts[-1]) < 10


def test_a_network_shows_every_exponent_and_coefficient():
    units = [step("mul", step("pow", A, 2.5), step("pow", B, -1.5)), step("pow", B, 0.25)]
    shown = texts(plot.network(model_of(units, [7, -4], 0.5)))
    assert sorted(shown) == sorted(
        ["a", "b", " Π ", " Π ", "score of yes\nbias 0.5", "2.5", "-1.5", "0.25", "7", "-4"]
    )


def test_data_flow_draws_a_shared_step_once_and_left_of_its_readers():
    shared = step("sub", A, B)
    ax = plot.data_flow(model_of([step("div", step("tanh", shared), shared)], [2]))
    places = {text.get_text(): text.get_position()[0] for text in ax.texts}
    order = ["a", "s1 =\na - b", "s2 =\ntanh(s1)", "s3 =\ns2 / s1", "score of yes\nbias 0"]
    assert [places[box] for box in order] == [0, 1, 2, 3, 4]
    assert len(texts(ax)) == len(order) + 2


def test_stage_clusters_draws_each_clustered_network_and_a_star_a_cluster(hepcd):
    stage = hepcd.stages_[0]
    counts = [len(points.get_offsets()) for points in plot.stage_clusters(stage).collections]
    assert counts[::2] == np.unique(stage.clusters, return_counts=True)[1].tolist()
    assert counts[1::2] == [1] * len(stage.chosen)


def test_a_decision_boundary_colours_the_plane_by_label_and_holds_other_columns_at_their_median():
    X = pd.DataFrame({"a": [0.0, 1, 10], "b": [0.0, 5, 10], "c": [0.0, 2, 90]})
    model = model_of([A, B, Feature(2)], [1, -1, 1], names="abc")
    image = plot.decision_boundary(model, X, columns=["b", "a"]).images[0]
    left, right, bottom, top = image.get_extent()
    b, a = np.meshgrid(np.linspace(left, right, 250), np.linspace(bottom, top, 250))
    assert np.array_equal(image.get_array(), a - b + 2 > 0)


def test_term_effects_puts_the_strongest_term_first_with_its_weight():
    ax = plot.term_effects(model_of([A, B], [0.1, -3]), MOONS[0])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "a"]
    assert texts(ax) == ["weight -3", "weight +0.1"]
    assert ax.patches[0].get_width() == pytest.approx(3 * np.ptp(np.percentile(MOONS[0][:, 1], [25, 75])))


def test_a_front_is_sorted_by_size_and_rings_the_chosen_model():
    models = [
        model_of([A, B], [1, 1], validation_loss=0.2, chosen=1.0),
        model_of([A], [1], validation_loss=0.4),
    ]
    curve, ring = plot.front(models).lines
    assert curve.get_xydata().tolist() == [[3, 0.4], [6, 0.2]]
    assert ring.get_xydata().tolist() == [[6, 0.2]]


def test_a_model_without_terms_can_be_drawn():
    model = model_of([], [], 1.0)
    assert texts(plot.network(model)) == texts(plot.data_flow(model)) == ["score of yes\nbias 1"]
    assert plot.term_effects(model, MOONS[0]).get_title() == "The formula has no terms"
    assert upright_lines(plot.class_outputs(model, MOONS[0], ["no", "yes"] * 60)) == [1, 1, 0]


def test_diagrams_show_long_names_whole():
    names = ("worst_concave_points_of_the_left_lobe", "mean fractal dimension of the right lobe")
    shown = "|".join(texts(plot.data_flow(model_of([step("mul", A, B)], [1], names=names))))
    assert [shown.replace("\n", "").replace(" ", "").count(name.replace(" ", "")) for name in names] == [2, 2]
    assert folded("x" * 50, 20) == "\n".join(["x" * 20, "x" * 20, "x" * 10])


def test_a_regression_is_drawn_or_clearly_refused():
    model = model_of([A, step("pow", B, 0.5)], [300, 2], classes=None).replace(target="price")
    X = MOONS[0] + 3
    assert "score\nbias 0" in texts(plot.network(model))
    assert plot.term_effects(model, X).get_xlabel() == "effect on the predicted price"
    image = plot.decision_boundary(model, X, model.predict(X)).images[0]
    assert image.get_array()[0, 0] == pytest.approx(model.predict([image.get_extent()[::2]]).item())
    with pytest.raises(ValueError, match="is a regression"):
        plot.class_outputs(model, X, model.predict(X))


def test_long_names_stay_apart():
    names = ["worst concave points", "worst concave points error", "mean concave points error"]
    assert len({shortened(name, 14) for name in names}) == 3
    assert {len(shortened(name, 14)) for name in names} == {14}


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda _: plot.convergence(tools.Logbook()), "empty"),
        (lambda _: plot.convergence([{"gen": 0, "nevals": 5}]), "no statistics"),
        (lambda _: plot.convergence(logbook_of([1]), fields="min"), "no field 'min'"),
        (lambda fitted: plot.network(fitted), r"estimator\.model_"),
        (lambda _: plot.network(model_of([step("sub", A, B)], [1])), "data_flow"),
        (lambda fitted: plot.class_outputs(fitted.model_, *IRIS), "has 3"),
        (lambda _: plot.class_outputs(model_of([A], [1]), *MOONS), "y holds 0"),
        (lambda _: plot.class_outputs(model_of([A], [1]), MOONS[0], ["no"]), "inconsistent lengths"),
        (lambda _: plot.decision_boundary(model_of([A], [1]), MOONS[0], columns=["a", "z"]), "two different"),
        (lambda fitted: plot.front([fitted.model_]), "validation_loss"),
    ],
)
def test_a_wrong_argument_is_named_and_leaves_no_empty_figure(draw, message, hepcd):
    with pytest.raises((ValueError, TypeError), match=message):
        draw(hepcd)
    assert not pyplot.get_fignums()


def test_a_network_shows_a_products_cap():
    capped = step("min", step("mul", step("pow", A, 2.5), B), 40.0)
    assert {"Π\nat most 40", "2.5"} <= set(texts(plot.network(model_of([capped], [7]))))


@pytest.mark.parametrize(
    ("terms", "weights", "place"), [([A, B], [1, 1], np.log(3)), ([A], [2], np.log(3) / 2)]
)
def test_the_threshold_is_drawn_where_the_model_has_it(terms, weights, place):
    model = model_of(terms, weights, 0.0).replace(threshold=0.75)
    assert upright_lines(plot.class_outputs(model, MOONS[0], ["no", "yes"] * 60))[-1] == pytest.approx(place)
