"""Model files give back the same bits, and anything else gets a clear error."""

import hashlib
import json
import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import AGE, COLUMNS, any_models, awkward_model, binary, deep_model, examples, tables
from released_samples import FOLDER, METHODS, table

from deap_cluster import load, parse
from deap_cluster.fitted import Model
from deap_cluster.model.storage import MAX_BYTES
from deap_cluster.model.terms import step

SAMPLE = FOLDER / "model_version_1.json"
SAMPLE_2 = FOLDER / "model_version_2.json"
ROWS = {"age": [50.0, None], "colour": ["red", "green"], "x1": [4.0, 0.0]}
FRESH_PROCESS = """
import pathlib, sys, numpy, pandas, deap_cluster
for path in pathlib.Path(sys.argv[1]).glob("*.json"):
    table = pandas.read_pickle(path.with_suffix(".rows"))
    numpy.save(path.with_suffix(".npy"), deap_cluster.load(path).scores(table))
"""


def test_a_fresh_process_gives_the_same_bits(tmp_path):
    cases = [awkward_model(), (deep_model(2000), pd.DataFrame(ROWS))]

    @examples(60)
    @given(any_models, tables())
    def collect(model, rows):
        cases.append((model, rows))

    collect()
    for number, (model, rows) in enumerate(cases):
        model.save(tmp_path / f"{number}.json")
        rows.to_pickle(tmp_path / f"{number}.rows")
    subprocess.run([sys.executable, "-c", FRESH_PROCESS, tmp_path], check=True)
    for number, (model, rows) in enumerate(cases):
        assert np.load(tmp_path / f"{number}.npy").tobytes() == model.scores(rows).tobytes()
        loaded = load(tmp_path / f"{number}.json")
        assert (loaded.loss, loaded.terms, loaded.info) == (model.loss, model.terms, model.info)
        assert all(loaded.columns[place] == model.columns[place] for place in model.used_columns)
        assert str(loaded) == str(model)


@pytest.mark.parametrize(
    "labels",
    [
        ["None", "NA"],
        ["1", "\ud800"],
        [False, True],
        [1.0, 2.0],
        [0, 2**62 + 1],
        np.array([0.1, 2], np.float32),
        np.array([3, 4], np.uint8),
        np.array(["a", np.int64(2)], object),
        np.array([False, True], object),
    ],
)
def test_labels_keep_their_type(labels, tmp_path):
    model = Model(COLUMNS, labels, [AGE], [[1.0]], [0.0])
    model.save(tmp_path / "m.json")
    loaded = load(tmp_path / "m.json")
    assert loaded.classes.dtype == model.classes.dtype
    assert repr(loaded.plain_classes) == repr(model.plain_classes)


def test_figures_that_are_not_finite_are_stored_as_strict_json(tmp_path):
    Model(COLUMNS, [0, 1], [], [[]], [0.0], {"a": math.inf, "b": math.nan, "c": 3}).save(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_bytes())["info"] == {"a": "inf", "b": "nan", "c": 3}
    assert repr(load(tmp_path / "m.json").info) == "{'a': inf, 'b': nan, 'c': 3.0}"


def test_the_version_1_sample_loads():
    model = load(SAMPLE)
    # 0.5 + 0.1 * (age - 3) * (colour == "red") - 2 * (age - 3) / x1', with x1' = x1 / 2 + 1 within [1, 2]
    assert model.scores(ROWS)[:, 0] == pytest.approx([0.5 + 4.7 - 47, 0.5 - 70])
    assert (model.classes.tolist(), model.info) == (["no", "yes"], {"validation_loss": 0.25})
    assert np.array_equal(model.scores(ROWS | {"colour": [" red ", "GREEN"]}), model.scores(ROWS))


@pytest.mark.parametrize("method", METHODS)
def test_a_released_file_opens_whole_and_scores_as_stored_in_every_form(method, tmp_path):
    model, (X, _) = load(FOLDER / f"{method}.json"), table()
    stored = json.loads((FOLDER / f"{method}.json").read_bytes())
    assert (model.plain_classes, model.info) == (stored["classes"], stored["info"])
    assert [list(column.categories) for column in model.columns] == [
        c["categories"] for c in stored["columns"]
    ]
    model.save(tmp_path / "m.json")
    for form in (model, load(tmp_path / "m.json"), parse(model.to_text())):
        np.testing.assert_allclose(form.scores(X), np.load(FOLDER / "scores.npz")[method], rtol=1e-12)
    assert model.contributions(X, "column").sum(axis=1).to_numpy() == pytest.approx(model.scores(X)[:, 0])


def test_a_range_that_the_version_1_command_line_recorded_becomes_a_profile(tmp_path):
    model = load(edited(tmp_path, ("info",), {"min of age": 18.0, "max of age": 90.0}, reseal=True))
    assert (model.profiles[0].low, model.profiles[0].high, model.is_training_table(ROWS)) == (18, 90, None)
    assert parse(model.to_text()).profiles == model.profiles


def square(a):
    return -a


def test_an_own_primitive_of_version_1_is_not_taken_for_a_newer_built_in(tmp_path):
    path = edited(tmp_path, ("steps", 0), {"primitive": "square", "operands": ["f0"]}, reseal=True)
    with pytest.raises(ValueError, match="your own primitive"):
        load(path)
    assert load(path, [square]).scores(ROWS)[0, 0] == pytest.approx(0.5 - 5 + 50)


def test_the_version_2_sample_loads_and_is_written_back_the_same(tmp_path):
    model = load(SAMPLE_2)
    # score = 0.02 * max(age - 40, 0) - 0.3 * (colour in {"blue", "red"}) + 0.1 * rank(grade) + 0.5
    rows = {"age": [200, None], "colour": ["RED", "green"], "grade": ["high", None]}
    assert model.predict(rows) == pytest.approx(np.exp([0.5 + 1 - 0.3 + 0.2, 0.5 + 0.1]))
    assert (model.target, model.monotonic, model.classes) == ("claims", {"age": 1}, None)
    model.save(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_bytes()) == json.loads(SAMPLE_2.read_bytes())


def test_other_line_ends_indentation_and_a_byte_order_mark_are_no_edit(tmp_path):
    text = json.dumps(json.loads(SAMPLE.read_bytes()), indent=3, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "m.json").write_bytes(text.encode("utf-8-sig"))
    assert str(load(tmp_path / "m.json")) == str(load(SAMPLE))


def halve(a):
    return a / 2


def test_an_own_primitive_is_stored_by_name(tmp_path):
    binary([step(halve, AGE)]).save(tmp_path / "m.json")
    with pytest.raises(ValueError, match=r"primitive 'halve'.*primitives=\["):
        load(tmp_path / "m.json")
    assert load(tmp_path / "m.json", primitives=["add", halve]).scores(ROWS).tolist() == [[25.0], [19.0]]


def test_every_truncation_is_refused(tmp_path):
    data = SAMPLE.read_bytes().rstrip()
    for length in range(0, len(data), 7):
        (tmp_path / "m.json").write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"m\.json: it is cut short"):
            load(tmp_path / "m.json")


def edited(folder, place, value, reseal, sample=SAMPLE):
    """The sample with one value replaced and, with `reseal`, the checksum that the docs describe."""
    document = holder = json.loads(sample.read_bytes())
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    if reseal:
        contents = {
            key: item for key, item in document.items() if key not in ("format", "version", "checksum")
        }
        canonical = json.dumps(contents, sort_keys=True, separators=(",", ":"))
        document["checksum"] = hashlib.sha256(canonical.encode()).hexdigest()
    (folder / "m.json").write_text(json.dumps(document))
    return folder / "m.json"


def test_an_edited_weight_is_refused(tmp_path):
    with pytest.raises(ValueError, match="edited or damaged"):
        load(edited(tmp_path, ("weights", 0, 0), 0.2, reseal=False))


@pytest.mark.parametrize(
    ("place", "value", "complaint"),
    [
        (("version",), 3, "version 3; upgrade"),
        (("format",), "other", "not a model file"),
        (("weights", 0, 0), math.nan, r"weights\[0\]\[0\] cannot be nan"),
        (("weights", 0), [1.0], "do not match"),
        (("classes",), ["a", "a"], "all different"),
        (("class_type",), "int8", "not of type int8"),
        (("columns", 0, "kind"), "time", r"columns\[0\].kind cannot be 'time'"),
        (("columns", 0, "unit"), "kg", "unknown entry 'unit'"),
        (("features", 0, "column"), -1, "column that does not exist"),
        (("features", 1, "category"), 3, "does not fit column 'colour'"),
        (("features", 0, "scale"), 0, "scale"),
        (("steps", 0, "operands", 0), "s0", "'s0' is not a feature or an earlier step"),
        (("steps", 0, "operands"), ["f0"], "1 operands, not 2"),
        (("steps", 0, "primitive"), "os.getcwd", "own primitive 'os.getcwd'"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused_with_the_cause(tmp_path, place, value, complaint):
    with pytest.raises(ValueError, match=complaint):
        load(edited(tmp_path, place, value, reseal=True))


def places_in(value, place=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, item in items for found in [(*place, key), *places_in(item, (*place, key))]]


@examples(900)
@given(
    sample_place=st.sampled_from(
        [(each, place) for each in (SAMPLE, SAMPLE_2) for place in places_in(json.loads(each.read_bytes()))]
    ),
    value=st.sampled_from(
        [None, True, -1, 0, 2, 10**30, 10**400, 1e308, "", "f0", "s9", "missing", [], [[]], {}]
    ),
)
def test_any_edit_is_refused_or_gives_a_working_model(tmp_path_factory, sample_place, value):
    sample, place = sample_place
    try:
        model = load(edited(tmp_path_factory.getbasetemp(), place, value, True, sample))
    except ValueError as error:
        assert str(error).startswith("cannot load")
    else:
        rows = {column.name: [1.0, None] for column in model.columns}
        assert np.isfinite(model.scores(rows)).all()
        assert np.isfinite(model.contributions(rows, "column").to_numpy()).all()


@pytest.mark.parametrize(
    ("piece", "count", "complaint"),
    [
        (b" ", MAX_BYTES * 2, "at most 32 MB"),
        (b"[],", 5_000_000, "lists and objects"),
        (b"[", 500_000, "nested"),
    ],
)
def test_a_file_past_a_limit_is_refused_in_little_memory(tmp_path, piece, count, complaint):
    (tmp_path / "m.json").write_bytes(b"[" + piece * count)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=complaint):
            load(tmp_path / "m.json")
        assert tracemalloc.get_traced_memory()[1] < 1.5 * MAX_BYTES
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("model", [binary([AGE], [math.inf]), Model(COLUMNS, [b"a", b"b"], [], [[]], [0.0])])
def test_a_model_that_could_not_be_loaded_does_not_replace_a_file(model, tmp_path):
    (tmp_path / "m.json").write_text("mine")
    with pytest.raises(ValueError, match="cannot save"):
        model.save(tmp_path / "m.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
