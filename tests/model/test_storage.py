"""Model files give back the same bits, and anything else gets a clear error."""

import hashlib
import json
import math
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import AGE, COLUMNS, any_models, awkward_model, binary, deep_model, examples, tables

from deap_cluster import load
from deap_cluster.fitted import Model
from deap_cluster.model.storage import MAX_BYTES
from deap_cluster.model.terms import step

SAMPLE = Path(__file__).parents[1] / "released" / "model_version_1.json"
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
    def collect(model, table):
        cases.append((model, table))

    collect()
    for number, (model, table) in enumerate(cases):
        model.save(tmp_path / f"{number}.json")
        table.to_pickle(tmp_path / f"{number}.rows")
    subprocess.run([sys.executable, "-c", FRESH_PROCESS, tmp_path], check=True)
    for number, (model, table) in enumerate(cases):
        assert np.load(tmp_path / f"{number}.npy").tobytes() == model.scores(table).tobytes()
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


def edited(folder, place, value, reseal):
    """The sample with one value replaced and, with `reseal`, the checksum that the docs describe."""
    document = holder = json.loads(SAMPLE.read_bytes())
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


@examples(400)
@given(
    place=st.sampled_from(places_in(json.loads(SAMPLE.read_bytes()))),
    value=st.sampled_from(
        [None, True, -1, 0, 2, 10**30, 10**400, 1e308, "", "f0", "s9", "missing", [], [[]], {}]
    ),
)
def test_any_edit_is_refused_or_gives_a_working_model(tmp_path_factory, place, value):
    try:
        model = load(edited(tmp_path_factory.getbasetemp(), place, value, reseal=True))
    except ValueError as error:
        assert str(error).startswith("cannot load")
    else:
        rows = {column.name: [1.0, None] for column in model.columns}
        assert np.isfinite(model.predict_proba(rows)).all()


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
