"""The printed and the typeset formula."""

import math
import re
from functools import reduce

import numpy as np
import pytest
from hypothesis import assume, given
from IPython.core.formatters import DisplayFormatter
from model_shapes import AGE, COLUMNS, GRADE, RED, X1, awkward_model, binary, deep_model, examples, models

from deap_cluster.data.schema import Column
from deap_cluster.fitted import Model
from deap_cluster.model.conditions import compared, either
from deap_cluster.model.losses import PoissonLoss
from deap_cluster.model.spelling import format_number
from deap_cluster.model.terms import Feature, step
from deap_cluster.model.text import format_term

LONG = step("mul", step("abs", step("sub", AGE, 3.0)), step("max", X1, 0.0))
SCALED = Feature(3, fill=0.5, offset=2.34567891, scale=1.23456789, low=1.0, high=2.0)


def test_two_classes_print_one_term_a_line_then_the_rule_and_a_legend():
    terms = [step("max", AGE, 45.0), step("mul", step("add", AGE, -3.0), RED), step("pow", SCALED, -1.5)]
    assert str(binary(terms, [0.0123456789, -2.0, 1.23456789], -0.987654321)).splitlines() == [
        "score = 0.01235 * max(age, 45)",
        '      - 2 * (age - 3) * (colour == "red")',
        "      + 1.235 * x1'^-1.5",
        "      - 0.9877",
        "",
        'Predict "yes" if score > 0, else "no".',
        'P("yes") = 1 / (1 + exp(-score))',
        "",
        "x1' = (x1 - 2.346) / 1.235, kept within [1, 2]",
        "A condition counts as 1 where it holds, and otherwise as 0.",
        "Missing cells count as age = 38, x1 = 0.5",
    ]


def test_a_long_term_of_several_classes_is_named_once_and_not_like_a_column():
    long = reduce(lambda product, _: step("mul", product, X1), range(9), AGE)
    model = Model(COLUMNS, [1, 2, 3], [long, RED], [[1.5, 0], [-2, 3], [0, 0]], [0, 1, 0])
    assert str(model).split("\n\n")[:4] == [
        "score[1] =\n    1.5 * s2",
        'score[2] =\n    -2 * s2\n  + 3 * (colour == "red")\n  + 1',
        "score[3] =\n    0",
        "where\n  s2 = age" + " * x1" * 9,
    ]


def test_the_legend_states_directions_ranks_ranges_and_only_the_protections_that_can_act():
    held = AGE._replace(low=18.0, high=90.0)
    terms = [step("log", held), step("div", GRADE, X1)]
    model = binary(terms).replace(monotonic={"age": 1}, info={"class_weighted": 1})
    assert str(model).split("\n\n")[-1].splitlines() == [
        "The classes were weighted, so a probability is not how often a class really occurs.",
        "The score never falls as age rises.",
        "log is the natural logarithm, which a spreadsheet calls LN.",
        "A division by 0, or by anything within 1e-9 of it, gives 1.",
        'grade ranks from 0 upwards as "low", "mid", "high", "top"',
        "Columns are held within their training range. A value beyond it is capped:",
        "  age from 18 to 90",
        'Missing cells count as age = 38, x1 = 0.5, grade = "mid"',
    ]


def test_a_column_that_is_held_only_from_below_says_so():
    logarithm = step("log", AGE._replace(low=18.0))
    assert "  age at least 18" in str(binary([logarithm])).splitlines()
    both = binary([logarithm, AGE])
    assert both.term_names == ["log(age')", "age"]
    assert "age' = age, kept at least 18" in str(both).splitlines()


def test_a_duration_names_its_unit():
    assert "Counted in seconds: wait" in str(binary([AGE], columns=[Column("wait", duration=True)]))


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e9])
def test_a_regression_prints_the_same_digits_in_any_unit(unit):
    model = Model(COLUMNS, None, [X1], [1.23456789 * unit], [9.87654321 * unit], target="sale price")
    score, rule, _ = str(model).split("\n\n")
    assert [float(number) / unit for number in re.findall(r"(?<= )\d\S*", score)] == pytest.approx(
        [1.235, 9.877]
    )
    assert rule == "The predicted `sale price` is the score."
    assert "The prediction is exp(score)." in str(model.replace(loss=PoissonLoss(), target=None))


def test_a_model_without_terms_prints_its_bias():
    assert str(binary([], bias=-0.25)).startswith("score = -0.25\n\nPredict")


@pytest.mark.parametrize(
    ("term", "text"),
    [
        (step("sub", AGE, -3.0), "age + 3"),
        (step("add", AGE, step("mul", -2.0, X1)), "age - 2 * x1"),
        (step("sub", AGE, step("add", -2.0, X1)), "age - (-2 + x1)"),
        (step("sub", step("sub", AGE, X1), 1.0), "age - x1 - 1"),
        (step("sub", AGE, step("sub", X1, 1.0)), "age - (x1 - 1)"),
        (step("div", step("mul", AGE, X1), 2.0), "age * x1 / 2"),
        (step("div", AGE, step("mul", X1, 2.0)), "age / (x1 * 2)"),
        (step("mul", AGE, step("div", 2.0, X1)), "age * (2 / x1)"),
        (step("gt", step("add", AGE, X1), 3.5), "age + x1 > 3.5"),
        (step("gt", RED, X1), '(colour == "red") > x1'),
        (step("pow", -2.0, AGE), "(-2)^age"),
        (step("pow", step("pow", AGE, 2.5), X1), "(age^2.5)^x1"),
        (step("pow", AGE, 2.0), "pow(age, 2)"),
        (step("square", step("sub", AGE, 1.0)), "(age - 1)^2"),
        (step("and", RED, step("le", AGE, 13.0)), 'colour == "red" and age <= 13'),
        (step("gt", 3.0, AGE), "age < 3"),
        (step("not", RED), 'colour != "red"'),
        (Feature(1, "in", (1, 2)), 'colour in {"blue", "red"}'),
        (step("not", Feature(1, "in", (1, 2))), 'colour not in {"blue", "red"}'),
        (step("not", Feature(0, "missing")), "age is not missing"),
        (step("not", step("gt", AGE, X1)), "not (age > x1)"),
        (either(step("and", RED, X1), compared(AGE, "!=", 3.0)), '(colour == "red" and x1) or age != 3'),
        (step("gt", GRADE, 1.5), 'grade > "mid"'),
        (step("le", 1.5, GRADE), 'grade >= "high"'),
        (step("gt", GRADE._replace(fill=1.7), 1.5), "rank(grade) > 1.5"),
        (step("mul", GRADE, AGE._replace(low=18.0, high=90.0)), "rank(grade) * age"),
        (step("mul", step("abs", AGE), step("abs", AGE)), "abs(age) * abs(age)"),
        (step("mul", LONG, LONG), "s2 * s2 where s2 = abs(age - 3) * max(x1, 0)"),
        (step("gt", Feature(0, fill=40.7126), 40.712345678), "age > 40.7123457"),
    ],
)
def test_terms_have_the_brackets_and_digits_that_they_need(term, text):
    assert format_term(binary([term]), term) == text


def test_features_are_told_apart():
    features = [RED, Feature(0, "missing"), X1, SCALED, SCALED._replace(scale=2.0), RED._replace(offset=-1.0)]
    assert [format_term(binary(features), feature) for feature in features] == [
        *('colour == "red"', "age is missing", "x1", "x1'", "x1''", '(colour == "red")\'')
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [(45.0, "45"), (1234.567, "1234.567"), (math.pi, "3.142"), (-0.0, "0"), (1e-7 / 3, "3.333e-8")],
)
def test_short_numbers_print_exactly(value, text):
    assert format_number(value) == text


def printed_score(model, **cells):
    """Evaluate the printed formula as Python."""
    score, *blocks = str(model).split("\n\n")
    for line in blocks[0].splitlines()[1:] if blocks[0].startswith("where") else ():
        exec(line.strip(), cells)
    return eval(" ".join(score.split()).removeprefix("score = "), cells)


def test_rounding_survives_a_bias_that_cancels_a_large_term():
    weight = 0.123456789123
    model = binary([Feature(0, fill=1.7e9)], [weight], 0.3 - weight * 1.7e9, [Column("time")])
    assert printed_score(model, time=1.7e9 + 5) == pytest.approx(0.3 + 5 * weight, abs=0.01)


@examples(40)
@given(models(primitives=("add", "sub", "mul", "min", "max", "abs", "gt")))
def test_the_printed_formula_reads_as_the_model_computes(model):
    assume(len(model.classes) == 2 and "'" not in str(model) and not re.search("missing|grade", str(model)))
    row = {"age": 1.37, "x1": -0.61, "s1": 0.83, "colour": "red"}
    assert printed_score(model, **row) == pytest.approx(model.scores(row).item(), rel=0.01, abs=0.02)


def test_a_deep_program_prints_each_step_once():
    model = deep_model()
    assert len(str(model)) < 30 * len(model.steps)
    assert len(model.to_latex()) < 80 * len(model.steps)


def test_odd_names_are_quoted_on_one_line():
    model, _ = awkward_model()
    text = str(model)
    for shown in ("`line\\nbreak`", "`a b`", "`\\``", "年齢", '"say \\"hi\\""', "score_["):
        assert shown in text


def test_latex_has_fractions_powers_and_escaped_names():
    columns = [Column("a_b"), Column("50%")]
    terms = [step("div", Feature(0), Feature(1)), step("pow", Feature(0), -1.5)]
    latex = binary(terms, [2.0, -1e-7], columns=columns).to_latex()
    assert r"2 \cdot \frac{\text{a}\_\text{b}}{\text{`50}\%\text{`}}" in latex
    assert r"- 1{\times}10^{-7} \cdot {\text{a}\_\text{b}}^{-1.5}" in latex


def test_no_name_becomes_a_latex_command():
    latex = awkward_model()[0].to_latex()
    ours = "begin end text left right frac cdot quad sum backslash wedge sim times"
    assert set(re.findall(r"\\([a-zA-Z]+)", latex)) <= set(ours.split())
    bare = re.sub(r"\\.", "", latex)
    assert not set("%$#") & set(bare)
    depth = np.cumsum([{"{": 1, "}": -1}.get(character, 0) for character in bare])
    assert depth.min() == depth[-1] == 0


def test_notebooks_typeset_a_model_unless_it_is_huge():
    small, huge = binary([AGE]), deep_model(2000)
    assert DisplayFormatter().format(small)[0] == {
        "text/plain": str(small),
        "text/latex": f"$${small.to_latex()}$$",
    }
    assert DisplayFormatter().format(huge)[0] == {"text/plain": str(huge)}
