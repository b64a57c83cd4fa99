"""Hypothesis strategies for every shape of model, and for raw rows that strain them."""

import math

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from deap_cluster.data.schema import Column
from deap_cluster.fitted import Model
from deap_cluster.model.conditions import compared, either
from deap_cluster.model.losses import HuberLoss, PoissonLoss, SquaredLoss
from deap_cluster.model.primitives import BUILTINS, as_primitive
from deap_cluster.model.terms import Feature, step

COLUMNS = (
    Column("age"),
    Column("colour", "category", ("Red", "blue", "red")),
    Column("note", "ignored", reason="empty"),
    Column("x1"),
    Column("s1"),
    Column("grade", "category", ("low", "mid", "high", "top"), ordered=True, match="caseless"),
)
AGE, RED, X1 = Feature(0, fill=38.0), Feature(1, "in", (2,)), Feature(3, fill=0.5)
GRADE = Feature(5, "rank", fill=1.0)
LOSSES = (SquaredLoss(), HuberLoss(1.5), PoissonLoss())
LABELS = (["no", "yes", "None", "NA"], [0, 1, 7, -3], [0.5, 1.0, 2.5, 1e20], [False, True])
AWKWARD = (
    *("lambda", "select", "E", "I", "pi", "exp", "log", "abs", "greater", "Clip", "math", "row", "source"),
    *(
        "score",
        "s1",
        "c1",
        "stage1",
        "prediction",
        "total",
        "a b",
        " padded ",
        "it's",
        'say "hi"',
        "`",
        "50%",
    ),
    *(
        "a_b",
        "line\nbreak",
        "back\\",
        "年齢",
        "größe",
        "=1+1",
        "@SUM(A1)",
        "{0}",
        "#",
        "$x$",
        "1st",
        "_x0041_",
    ),
    *('"; DROP TABLE data; --', '"""', "<r><t>x</t></r>", "\\input{x}", "?", ":name"),
)


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )


def _random_numbers(low, high):
    """Values that need all 17 digits, which `st.floats` seldom gives."""
    return st.integers(0, 10**6).map(lambda seed: float(np.random.default_rng(seed).uniform(low, high)))


constants = st.sampled_from([-3.0, -1.0, 0.0, 0.5, 2.0, 45.0]) | _random_numbers(-5, 5)
weights = st.sampled_from([0.0, 1.0, -1.0]) | _random_numbers(-2, 2)
extremes = [0.0, -0.0, 1e-9, -1e-9, 1e-300, 1e7, -1e30, 1e100, -1e100, 1e308, -1e308, math.nan]
number_cells = st.sampled_from(extremes) | constants | _random_numbers(-100, 100)
category_cells = st.sampled_from(["red", "Red", "blue", "RED", " red", "unseen", "", None])
grade_cells = st.sampled_from(["low", "mid", "high", "top", " High", "unseen", None])


@st.composite
def features(draw, scaling):
    numbers = [(0, "number"), (3, "number"), (4, "number"), (5, "rank")]
    column, kind = draw(st.sampled_from([*numbers, (1, "in"), (5, "in"), (0, "missing"), (1, "missing")]))
    members = draw(st.sets(st.integers(0, 2), min_size=1)) if kind == "in" else ()
    fill = draw(constants) if kind == "number" else float(kind == "rank")
    feature = Feature(column, kind, tuple(sorted(members)), fill)
    if scaling == "none" and kind == "number" and draw(st.booleans()):
        feature = feature._replace(low=draw(st.sampled_from([-7.5, 0.25])), high=60.0)
    if scaling != "none":
        feature = feature._replace(offset=draw(constants), scale=draw(_random_numbers(0.1, 30)))
    return feature._replace(low=1.0, high=2.0) if scaling == "unit" else feature


@st.composite
def programs(draw, scaling, length, primitives):
    """A register program: each step reads recent ones, so that steps are shared."""
    values = draw(st.lists(features(scaling), min_size=1, max_size=3))
    for _ in range(draw(st.integers(0, length))):
        primitive = as_primitive(draw(st.sampled_from(primitives)))
        others = st.sampled_from(values[-3:]) | features(scaling) | constants
        operands = [values[-1], *(draw(others) for _ in range(primitive.arity - 1))]
        values.append(step(primitive, *draw(st.permutations(operands))))
    return values[-1]


@st.composite
def conditions(draw, depth=2):
    if depth and draw(st.booleans()):
        left, right = draw(conditions(depth - 1)), draw(conditions(depth - 1))
        return draw(st.sampled_from([step("and", left, right), either(left, right), step("not", left)]))
    feature, relation = draw(features("none")), draw(st.sampled_from([">", "<=", "<", ">=", "==", "!="]))
    return feature if feature.is_indicator else compared(feature, relation, draw(constants))


@st.composite
def product_units(draw):
    unit = 1.0
    for feature in draw(st.lists(features("unit"), min_size=1, max_size=5)):
        unit = step("mul", unit, step("pow", feature, draw(constants)))
    return unit


@st.composite
def models(draw, primitives=tuple(BUILTINS), regression=False):
    labels = draw(st.sampled_from(LABELS))
    labels = labels[: draw(st.integers(2, len(labels)))]
    scores = 1 if len(labels) == 2 or regression else len(labels)
    kind = draw(st.sampled_from(["formula", "linear", "formula", "linear", "conditions", "units", "priors"]))
    terms = draw(
        {
            "linear": st.lists(programs("standard", 13, primitives), min_size=scores, max_size=scores),
            "units": st.lists(product_units(), min_size=1, max_size=4),
            "formula": st.lists(programs("none", 3, primitives), min_size=1, max_size=8),
            "conditions": st.lists(conditions(), min_size=1, max_size=5),
            "priors": st.just([]),
        }[kind]
    )
    head = np.array([[draw(weights) for _ in range(len(terms) + 1)] for _ in range(scores)])
    if kind == "units" and scores > 1:
        head[-1] = 0.0
    labels, loss = (None, draw(st.sampled_from(LOSSES))) if regression else (labels, None)
    return Model(COLUMNS, labels, terms, head[:, 1:], head[:, 0], {"loss": draw(constants)}, loss=loss)


any_models = models() | models(regression=True)


@st.composite
def tables(draw, rows=12):
    cells = {"age": number_cells, "colour": category_cells, "x1": number_cells, "s1": number_cells}
    cells["grade"] = grade_cells
    return pd.DataFrame(
        {name: draw(st.lists(each, min_size=rows, max_size=rows)) for name, each in cells.items()}
    )


def binary(terms, weights=None, bias=0.0, columns=COLUMNS):
    return Model(columns, ["no", "yes"], terms, [weights or [1.0] * len(terms)], [bias])


def awkward_model():
    """Every awkward text as a column name, a category and a label, with rows to match."""
    generator = np.random.default_rng(0)
    columns = [*map(Column, AWKWARD), Column("kind\t'", "category", AWKWARD)]
    terms = [step(["exp", "log", "abs"][i % 3], Feature(i)) for i in range(len(AWKWARD))]
    terms = [step("div", term, step("max", Feature(i), 0.5)) for i, term in enumerate(terms)]
    terms += [Feature(len(AWKWARD), "in", (i,)) for i in range(len(AWKWARD))]
    head = np.hstack([np.diag(generator.normal(size=len(AWKWARD)) / 9), 5 * np.eye(len(AWKWARD))])
    table = pd.DataFrame(generator.normal(size=(len(AWKWARD),) * 2), columns=AWKWARD)
    table["kind\t'"] = AWKWARD
    return Model(columns, AWKWARD, terms, head, np.zeros(len(AWKWARD))), table


def deep_model(depth=256):
    """Each step reads the two before it, so the expansion is astronomically large."""
    before, last = AGE, X1
    for level in range(depth):
        name = ("add", "div", "sub", "softsign", "max", "sub", "tanh")[level % 7]
        before, last = last, step(name, *(last, before)[: BUILTINS[name].arity])
    return binary([last])


def wide_model(classes=26, steps=1000, width=5000):
    generator = np.random.default_rng(1)
    terms = []
    for _ in range(classes):
        term = Feature(int(generator.integers(width)))
        for _ in range(steps // classes):
            feature = Feature(int(generator.integers(width)), offset=0.25, scale=1.5)
            term = step(str(generator.choice(["add", "sub", "mul", "div"])), term, feature)
        terms.append(term)
    columns = [Column(f"x{i}") for i in range(width)]
    model = Model(
        columns, range(classes), terms, generator.normal(size=(classes, classes)), np.zeros(classes)
    )
    names = [columns[place].name for place in model.used_columns]
    return model, pd.DataFrame(generator.normal(size=(5, len(names))), columns=names)
