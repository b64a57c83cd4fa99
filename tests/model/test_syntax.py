"""`parse_term` reads what the printer prints and what people type."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import AGE, AWKWARD, COLUMNS, GRADE, RED, X1, binary, examples

from deap_cluster.data.column import Column
from deap_cluster.model.spelling import format_name, quoted
from deap_cluster.model.syntax import parse_term
from deap_cluster.model.terms import Feature, step

ROWS = {
    "age": [10.0, 30.0, None],
    "x1": [-2.0, 0.5, 3.0],
    "colour": ["red", "blue", None],
    "grade": ["low", "high", None],
}


def values(text):
    term = parse_term(text, COLUMNS, features={0: AGE, 5: GRADE})
    return binary([term]).scores(ROWS)[:, 0].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age - 2 * x1 - 1", [13, 28, 31]),
        ("age / 2 / 5", [1, 3, 3.8]),
        ("x1**2", [4, 0.25, 9]),
        ("-x1^3", [8, -0.125, -27]),
        ("x1 ** -2", [0.25, 4, 1 / 9]),
        ("2^x1^2", [16, 2**0.25, 512]),
        ("age^0.5 × −1", [-(10**0.5), -(30**0.5), -(38**0.5)]),
        ("max(age - 20, 0, 1e1 * x1)", [0, 10, 30]),
        ("if(x1, 1, .5)", [0.5, 1, 1]),
        ("age < 30", [1, 0, 0]),
        ("age ≥ 30", [0, 1, 1]),
        ("10 < age <= 30", [0, 1, 0]),
        ("age == 30", [0, 1, 0]),
        ("age != 30", [1, 0, 1]),
        ("age not in (10, 38)", [0, 1, 0]),
        ("x1 in [-2, 3]", [1, 0, 1]),
        ("age is missing", [0, 0, 1]),
        ("colour is not missing", [1, 1, 0]),
        ("colour = 'red'", [1, 0, 0]),
        ('`colour` != "red"', [0, 1, 1]),
        ("colour in {'red', \"blue\"}", [1, 1, 0]),
        ('not colour == "red" and x1 > 1 or age < 20', [1, 0, 1]),
        ('grade >= "MID"', [0, 1, 1]),
        ('rank(grade) * (grade != "low")  # a comment', [0, 2, 1]),
    ],
)
def test_a_typed_term_has_its_ordinary_meaning(text, expected):
    assert values(text) == pytest.approx(expected)


def test_a_name_stands_for_the_given_feature():
    assert parse_term('age * (colour == "red")', COLUMNS, features={0: AGE}) is step("mul", AGE, RED)
    assert parse_term("age", COLUMNS) == Feature(0)


def halve(a):
    return a / 2


def test_own_primitives_are_called_by_name():
    assert parse_term("halve(x1)", COLUMNS, ["add", halve], {3: X1}) is step(halve, X1)


@examples(200)
@given(st.sampled_from([*AWKWARD, "and", "rank", "True", "a.b", "हिन्दी"]) | st.text())
def test_any_name_and_category_reads_back(text):
    assert parse_term(f"log({format_name(text)})", [Column(text)]) is step("log", Feature(0))
    assert parse_term(text, [Column(text)]) == Feature(0)
    column = Column("c", "category", (f"not {text}", text))
    assert parse_term(f"c == {quoted(text)}", [column]) == Feature(0, "in", (1,))


def test_dotted_names_and_codes_are_read_as_people_type_them():
    columns = [Column("Sepal.Length"), Column("zip", "category", ("02134", "10001"), match="number")]
    assert parse_term("Sepal.Length * (zip == 2134)", columns) is step(
        "mul", Feature(0), Feature(1, "in", (0,))
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("agee + 1", "no column 'agee'; did you mean 'age'"),
        ("lgo(age)", "no function 'lgo'"),
        ("log(age, 2)", "log takes 1 number, not 2"),
        ("age +", "expected a number, a name or a bracket after '\\+', but the line ends"),
        ("(age + 1", "expected '\\)'"),
        ("age x1", "expected an operator"),
        ("colour * 2", "'colour' is a category and no number"),
        ("colour > 'red'", "no order"),
        ("colour == 'bleu'", "no category 'bleu'; did you mean 'blue'"),
        ("colour == red", "a text in quotes"),
        ("colour == 'red", "quote ' is not closed"),
        ("age == 'old'", "can only follow a category column"),
        ("note + 1", r"left out \(empty\)"),
        ("age'", "prime"),
        ("1e999", "too large"),
        ("1e101 * age", "beyond"),
        ("age; x1", "';' has no meaning"),
        ("__import__('os').getcwd()", "no function '__import__'"),
        ("", "expected a number"),
        *((opening * 10_000 + "age", "nested more than") for opening in ("(", "-", "not ", "2^", "abs(")),
    ],
    ids=lambda each: each[:20],
)
def test_a_mistake_gets_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_term(text, COLUMNS)


WORDS = """age colour grade note rank log max if ( ) { } , + - * / ^ < >= ==
in not and or is missing 2 0 -1.5 "red" ' `"""


@examples(400)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=8))
def test_any_words_give_a_term_or_a_value_error(words):
    try:
        assert np.isfinite(values(" ".join(words))).all()
    except ValueError as error:
        assert str(error).startswith("cannot read")
