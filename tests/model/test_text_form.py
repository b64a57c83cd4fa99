"""`to_text` is exact and complete, and `parse` reads it back, edited or not."""

import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import (
    AGE,
    GRADE,
    RED,
    X1,
    any_models,
    awkward_model,
    binary,
    deep_model,
    examples,
    tables,
    wide_model,
)

from deap_cluster import Model, load, parse
from deap_cluster.data.column import Column
from deap_cluster.model.profiles import Profile
from deap_cluster.model.terms import Feature, step

TEXT = """\
format 2
target state
classes "no", "yes"  # the score is the log-odds of the second
increasing age

score =
  + 0.1 * max(age - 40, 0)
  - 2 * (colour == "red" and grade > "mid")
  + 0.30000000000000004 * x1'^1.5
  - 1

x1' = (x1 + 2) / 4, kept within [1, 2]

column age: number, missing as 38, kept within [18, 90]
column colour: category {"Red", "blue", "red"}, match exact
column note: ignored, reason "empty"
column x1: number, missing as 0.5
column s1: number
column grade: ordered {"low", "mid", "high", "top"}, missing as "mid"

# What follows serves explanations and reports. No prediction depends on it.
rows 50
profile age: typical 38, missing 0.1, edges [18, 38, 90], shares [0.02, 0.48, 0.5], digest "0a"
"""
ROWS = {
    "age": [50.0, 200.0],
    "colour": ["red", "Red"],
    "x1": [-5.0, 0.0],
    "grade": ["top", "top"],
    "s1": [1, 2],
}


def test_the_text_of_a_worked_example():
    terms = [
        step("max", step("sub", AGE._replace(low=18.0, high=90.0), 40.0), 0.0),
        step("and", RED, step("gt", GRADE, 1.0)),
        step("pow", X1._replace(offset=-2.0, scale=4.0, low=1.0, high=2.0), 1.5),
    ]
    profile = Profile(38.0, 0.1, (18.0, 38.0, 90.0), (0.02, 0.48, 0.5), "0a")
    model = binary(terms, [0.1, -2.0, 0.1 + 0.2], -1.0).replace(
        target="state",
        monotonic={"age": 1},
        profiles={0: profile},
        training_rows=50,
        info={"validation_loss": 1},
    )
    assert model.to_text() == TEXT
    parsed = parse(TEXT)
    for name in ("columns", "terms", "target", "monotonic", "profiles", "training_rows", "plain_classes"):
        assert getattr(parsed, name) == getattr(model, name)
    assert parsed.info == {}
    assert parsed.scores(ROWS)[:, 0] == pytest.approx([1 - 2 + 0.3 - 1, 5 + 0.3 - 1])


def assert_reads_back(model, table):
    parsed = parse(model.to_text())
    np.testing.assert_array_equal(parsed.scores(table), model.scores(table))
    assert (repr(parsed.plain_classes), parsed.loss) == (repr(model.plain_classes), model.loss)


@examples(150)
@given(any_models, tables(rows=6))
def test_any_model_reads_back_to_the_last_bit(model, table):
    assert_reads_back(model, table)


def test_awkward_deep_and_wide_models_read_back():
    assert_reads_back(*awkward_model())
    assert_reads_back(deep_model(2000), ROWS)
    assert_reads_back(*wide_model())


KEYWORDS = [
    "score",
    "score_",
    "column",
    "format",
    "rows",
    "rank",
    "missing",
    "in",
    "not",
    "s1",
    "a' = b",
    "x,",
    "#",
]
texts = st.sampled_from(KEYWORDS) | st.text(max_size=6) | st.text("\"'`\\#,= \n\r\x85\u2028n", max_size=5)


@examples(150)
@given(
    st.lists(texts, min_size=4, max_size=4, unique=True), st.lists(texts, min_size=3, max_size=3, unique=True)
)
def test_any_names_categories_and_labels_read_back(names, words):
    columns = [
        Column(names[0], duration=True),
        Column(names[1], "category", tuple(words), ordered=True, aliases=(("other spelling", words[1]),)),
        Column(names[2], "date", reason=words[0]),
    ]
    scaled, member = Feature(0, offset=1.0), Feature(1, "in", (0, 2), scale=2.0)
    terms = [step("log", Feature(0)), scaled, member, Feature(1, "rank", scale=3.0), Feature(2, "missing")]
    model = Model(columns, np.array(words, object), terms, np.ones((3, 5)), [1, 2, 3], target=names[3])
    parsed = parse(model.to_text())
    assert (parsed.columns, parsed.terms, parsed.plain_classes) == (model.columns, model.terms, words)
    assert parsed.target == names[3]


def halve(a):
    return a / 2


def test_an_own_primitive_is_supplied_by_name():
    text = binary([step(halve, AGE)]).to_text()
    with pytest.raises(ValueError, match=r"line 5: there is no function 'halve'.*primitives="):
        parse(text)
    assert parse(text, [halve]).scores(ROWS).tolist() == [[25.0], [100.0]]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("age - 40", "age - 45", [-0.5, -0.5]),
        ("  + 0.1 * max(age - 40, 0)\n", "", [-1, -5]),
        ("  + 0.1 * max", "0.1*max", [0, 0]),
        ("  - 2 * (", "# - 2 * (", [2, 0]),
        ("  - 1\n", "- 1 + (age >= 60)  # by order of the committee\n+ -2 * 3\n", [-6, -5]),
        ('== "red"', 'in {"red",\n "Red"}', [0, -2]),
        ("[18, 90]", "[18, 100]", [0, 1]),
        ("  - 1\n", "  - 1 + 2 * old\nold = age > 60\n", [0, 2]),
        ("\n", "\r\n", [0, 0]),
    ],
)
def test_an_edit_does_what_it_says(old, new, change):
    assert old in TEXT
    assert (parse(TEXT.replace(old, new)).scores(ROWS) - parse(TEXT).scores(ROWS))[:, 0] == pytest.approx(
        change
    )


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("max(age", "max(aeg", "line 7: there is no column 'aeg'; did you mean 'age'"),
        ("40, 0)", "40, 0", r"line 7: expected '\)' after '0', but the line ends"),
        ("0.1 * max", "0,1 * max", "line 7: a number has no comma"),
        ("0.1 * max", "0.1 max", "line 7: expected an operator"),
        ('"red" and', '"rde" and', "line 8: the column 'colour' lists no category 'rde'"),
        ("  - 2 * (", "  2 * (", r"line 8: expected \+ or -"),
        ("  - 1\n", "  - 1 * age > 3\n", "line 10: a condition goes between brackets"),
        ("  - 1\n", "  - 1 * s1\n", "line 10: say what a missing s1 counts as"),
        ("  - 1\n", "  - 1e250\n", "line 10: a weight or a bias is beyond"),
        ("  - 1\n", "  + __import__('os')\n", "line 10: there is no function"),
        ("+ 0.1 * max", "- 0.1 * max", "line 4: the term on line 7 can make the score fall as 'age' rises"),
        ("  - 1\n", "  + 1e-6 * (60 < age < 60.5)\n", "line 4: the term on line 10"),
        ("increasing age", "increasing colour", "line 4: the values of 'colour' have no order"),
        ("increasing age", "increasing age\ndecreasing age", "line 5: 'age' has a direction already"),
        ("(x1 + 2) / 4", "x1 * x1", "line 12: a scaled column must have the form"),
        ("[18, 90]", "[90, 18]", "line 14: .* limits out of order"),
        ("kept within [18", "\n  within [18", "line 15: expected 'missing as' or"),
        ('"Red", "blue"', '"red", "blue"', "line 15: column 'colour' lists a category twice"),
        ("column s1", "column x1", "line 18: there is a second column 'x1'"),
        ("0.48, 0.5]", "0.48]", "line 23: the profile of 'age' does not fit"),
        ('"no", "yes"', '"no"', "line 3: a classifier needs two"),
        ('"no", "yes"', '"no", "yes", "maybe"', r"line 6: expected '\['"),
        ("score =\n", "", "line 6: this term comes before"),
        ("format 2", "format 3", "line 1: it has format 3; upgrade"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(old, new, complaint):
    assert old in TEXT
    with pytest.raises(ValueError, match=complaint):
        parse(TEXT.replace(old, new))


def test_the_rounded_print_is_not_taken_for_the_text():
    with pytest.raises(ValueError, match="to_text"):
        parse(str(parse(TEXT)))


PIECES = re.findall(r"\s+|[\w.]+|.", TEXT)


@examples(500)
@given(
    st.integers(0, len(PIECES) - 1), st.sampled_from(["", "1e308", "-1", "0", "date", *sorted(set(PIECES))])
)
def test_any_edit_is_refused_or_gives_a_working_model(tmp_path_factory, place, piece):
    try:
        model = parse("".join([*PIECES[:place], piece, *PIECES[place + 1 :]]))
    except ValueError as error:
        assert re.match(r"line \d+: |it (is|needs|lacks)", str(error))
    else:
        assert np.isfinite(model.contributions(ROWS).to_numpy()).all()
        model.save(tmp_path_factory.getbasetemp() / "edited.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load_opens_a_text(tmp_path, encoding):
    (tmp_path / "m.txt").write_text(TEXT.replace("state", "größe"), encoding)
    assert load(tmp_path / "m.txt").target == "größe"


def test_load_names_the_line_of_another_encoding(tmp_path):
    (tmp_path / "m.txt").write_text(TEXT.replace("state", "größe"), "cp1252")
    with pytest.raises(ValueError, match="line 2 is not saved as UTF-8"):
        load(tmp_path / "m.txt")


UNDER_A_CAP = """
import resource, sys
from deap_cluster import parse
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
text = sys.stdin.read()
for lines in ("+ x1\\n" * 10**6, "+" + "(" * 10**4 + "x1" + ")" * 10**4, "+ x1" * 10**6, " " * 10**8):
    try:
        parse(text.replace("  - 1\\n", lines + "\\n"))
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="sets a memory limit")
def test_a_huge_or_deep_text_is_refused_under_a_memory_cap():
    errors = subprocess.check_output([sys.executable, "-c", UNDER_A_CAP], input=TEXT, text=True).splitlines()
    causes = [
        "200,000 lines",
        "line 10: it is nested",
        "line 10: the text is too long",
        "16,000,000 characters",
    ]
    assert [cause in error for cause, error in zip(causes, errors, strict=True)] == [True] * 4
