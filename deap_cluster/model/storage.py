"""Model files: versioned JSON that holds data only. docs/file-formats.md describes the format."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from ..data.column import Column, loosest_match
from ..files import atomic_path
from .losses import HuberLoss
from .predictor import Predictor
from .primitives import LIMIT, OWN_PREFIX, Primitive
from .profiles import Profile
from .terms import Feature, Term, features_of, step
from .typed_json import typed
from .validity import (
    MAX_WEIGHT,
    check_column,
    check_feature,
    check_labels,
    check_monotonic,
    check_profile,
    loss_named,
    require,
)

FORMAT = "deap-cluster model"
VERSION = 2
MAX_BYTES = 32_000_000
MAX_BRACKETS = 1_000_000  # an empty list takes 2 bytes in a file and 64 in memory
_INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_LABEL_TYPES = ["object", "str", "bool", "float16", "float32", "float64", *_INTEGER_TYPES]
_BUILT_IN_SINCE_VERSION_2 = ("sin", "cos", "square", "le", "and", "not")

_Model = TypeVar("_Model", bound=Predictor)


class _Step(NamedTuple):
    primitive: str
    operands: tuple[str | float, ...]


class _Loss(NamedTuple):
    name: str
    delta: float | None = None


class _Contents(NamedTuple):
    columns: tuple[Column, ...]
    target: str | None
    classes: tuple[str | bool | int | float, ...] | None
    class_type: str | None
    loss: _Loss
    monotonic: dict[str, int]
    features: tuple[Feature, ...]
    steps: tuple[_Step, ...]
    terms: tuple[str, ...]
    weights: tuple[tuple[float, ...], ...]
    biases: tuple[float, ...]
    training_rows: int
    profiles: dict[str, Profile]
    info: dict[str, float | Literal["nan", "inf", "-inf"]]
    threshold: float | None = None
    weight_column: str | None = None


def stored_columns(model: Predictor) -> list[Column]:
    """The model's columns, without the categories of those that the formula does not read."""
    read = set(model.used_columns)
    return [
        column if place in read else Column(column.name, column.kind, (), column.reason)
        for place, column in enumerate(model.columns)
    ]


def save(model: Predictor, path: str | os.PathLike[str]) -> None:
    """Write `model` to `path`, which is replaced only by a complete file that `from_json` accepts."""
    try:
        contents = json.loads(json.dumps(_contents_of(model), allow_nan=False, default=_plain))
        document = {"format": FORMAT, "version": VERSION, **contents, "checksum": _checksum(contents)}
        data = _layout(document).encode(errors="backslashreplace")
        from_json(Predictor, data, {each.primitive.name: each.primitive for each in model.steps})
    except ValueError as error:
        raise ValueError(f"cannot save the model to {path}: {error}") from None
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)


def _contents_of(model: Predictor) -> dict[str, Any]:
    features, classes, loss = features_of(model.terms), model.classes, model.loss
    names: dict[Term, str] = {feature: f"f{number}" for number, feature in enumerate(features)}
    names |= {each: f"s{number}" for number, each in enumerate(model.steps)}
    return {
        "columns": [column._asdict() for column in stored_columns(model)],
        "target": model.target,
        "classes": None if classes is None else classes.tolist(),
        "class_type": None if classes is None else "str" if classes.dtype.kind == "U" else classes.dtype.name,
        "loss": {"name": loss.name} | ({"delta": loss.delta} if isinstance(loss, HuberLoss) else {}),
        "monotonic": model.monotonic,
        "features": [feature._asdict() for feature in features],
        "steps": [
            {"primitive": each.primitive.name, "operands": [names.get(o, o) for o in each.operands]}
            for each in model.steps
        ],
        "terms": [names[term] for term in model.terms],
        "weights": model.weights.tolist(),
        "biases": model.biases.tolist(),
        "training_rows": model.training_rows,
        "profiles": {model.columns[place].name: each._asdict() for place, each in model.profiles.items()},
        "info": {name: value if np.isfinite(value) else str(value) for name, value in model.info.items()},
        **{name: value for name in _Contents._field_defaults if (value := getattr(model, name)) is not None},
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise ValueError(f"a model file holds text, numbers and booleans, but not {value!r}")


def _checksum(contents: dict[str, Any]) -> str:
    # Of the values and not the bytes, so that other line ends or indentation change nothing.
    return hashlib.sha256(json.dumps(contents, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _layout(document: dict[str, Any]) -> str:
    """JSON with one column, feature, step, profile or row of weights a line."""
    dump = json.JSONEncoder(ensure_ascii=False).encode

    def entry(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], list | dict):
            return "[\n    " + ",\n    ".join(map(dump, value)) + "\n  ]"
        if isinstance(value, dict) and any(isinstance(each, dict) for each in value.values()):
            return "{\n    " + ",\n    ".join(dump(dict([each]))[1:-1] for each in value.items()) + "\n  }"
        return dump(value)

    return "{\n" + ",\n".join(f'  "{key}": {entry(value)}' for key, value in document.items()) + "\n}\n"


def from_json(kind: type[_Model], data: bytes, primitives: Mapping[str, Primitive]) -> _Model:
    """The model in the bytes that `save` wrote, in this release or an earlier one."""
    require(len(data) <= MAX_BYTES, f"a model file may have at most {MAX_BYTES // 10**6} MB")
    brackets = data.count(b"[") + data.count(b"{")
    require(brackets <= MAX_BRACKETS, f"a model file may have at most {MAX_BRACKETS:,} lists and objects")
    try:
        document = json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply to be a model file") from None
    except ValueError as error:
        raise ValueError(f"it is cut short or is not JSON ({error})") from None
    require(isinstance(document, dict) and document.pop("format", None) == FORMAT, "it is not a model file")
    version = typed(document.pop("version", None), int, "version")
    require(version <= VERSION, f"it has format version {version}; upgrade deap-cluster to read it")
    require(version >= 1, f"there is no format version {version}")
    checksum = document.pop("checksum", None)
    contents = typed(_from_version_1(document) if version == 1 else document, _Contents, "model")
    require(
        checksum == _checksum(document),
        "it was edited or damaged: its checksum does not match. To edit a model, use its text form",
    )
    model = _build(kind, contents, primitives)
    return _with_recorded_ranges(model) if version == 1 else model


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held only classifiers, tested for one category at a time, and had fewer primitives."""

    def upgraded(old: Any) -> Any:
        if not isinstance(old, dict):
            return old
        new = {key: value for key, value in old.items() if key != "category"}
        if old.get("kind") == "equals":
            new |= {"kind": "in", "categories": [old.get("category")]}
        if old.get("kind") == "category" and type(categories := old.get("categories")) is list:
            new["match"] = loosest_match(list(map(str, categories)))  # as its command line matched them
        if old.get("primitive") in _BUILT_IN_SINCE_VERSION_2:
            new["primitive"] = OWN_PREFIX + old["primitive"]
        return new

    lists = {
        key: list(map(upgraded, document[key]))
        for key in ("columns", "features", "steps")
        if type(document.get(key)) is list
    }
    added = {"target": None, "loss": {"name": "log"}, "monotonic": {}, "training_rows": 0, "profiles": {}}
    return document | added | lists


def _with_recorded_ranges(model: _Model) -> _Model:
    """The command line of version 1 kept each number column's range in `info`. That makes a rough profile."""
    profiles = {}
    for place, median in zip(model.used_columns, model.typical_cells.tolist(), strict=True):
        column = model.columns[place]
        low, high = (model.info.get(f"{end} of {column.name}", np.nan) for end in ("min", "max"))
        if column.kind == "number" and -LIMIT <= low < high <= LIMIT:
            profiles[place] = Profile(median, edges=(low, high))
    return model.replace(profiles=profiles)


def _labels(contents: _Contents) -> np.ndarray | None:
    if contents.classes is None:
        return None
    labels, kind = list(contents.classes), str(contents.class_type)
    require(kind in _LABEL_TYPES, f"labels must be text, numbers or booleans, not {kind[:40]}")
    check_labels(labels)
    if kind == "str":
        # NumPy pads every label to the longest.
        require(len(labels) * max(len(str(label)) for label in labels) <= MAX_BYTES, "a label is too long")
    try:
        classes = np.array(labels, kind)
    except (OverflowError, ValueError):
        classes = np.array([])
    require(classes.tolist() == labels, f"its classes are not of type {kind}")
    return classes


def _build(kind: type[_Model], contents: _Contents, primitives: Mapping[str, Primitive]) -> _Model:
    classes, columns = _labels(contents), contents.columns
    loss = loss_named(*contents.loss, classes)
    rows_fit = all(len(row) == len(contents.terms) for row in contents.weights)
    require(
        len(contents.weights) == len(contents.biases) == loss.n_scores and rows_fit,
        "its weights and biases do not match its classes and terms",
    )
    head = np.column_stack([contents.biases, contents.weights])
    require(np.all(np.abs(head) <= MAX_WEIGHT), f"a weight or a bias is beyond ±{MAX_WEIGHT:g}")
    places = {column.name: place for place, column in enumerate(columns)}
    require(len(places) == len(columns), "two columns have one name")
    for column in columns:
        check_column(column)
    for name in [*contents.monotonic, *contents.profiles]:
        require(name in places, f"it has no column {name[:40]!r}")
    check_monotonic(contents.monotonic, loss)
    for name, profile in contents.profiles.items():
        check_profile(profile, columns[places[name]])
    return kind(
        columns,
        classes,
        _terms(contents, primitives),
        contents.weights,
        contents.biases,
        {name: float(value) for name, value in contents.info.items()},
        loss=loss,
        monotonic=contents.monotonic,
        threshold=contents.threshold,
        target=contents.target,
        weight_column=contents.weight_column,
        profiles={places[name]: profile for name, profile in contents.profiles.items()},
        training_rows=contents.training_rows,
        keep_unweighted=True,
    )


def _terms(contents: _Contents, primitives: Mapping[str, Primitive]) -> list[Term]:
    missing = sorted({each.primitive for each in contents.steps} - set(primitives))
    require(
        not missing,
        f"it needs your own primitive {', '.join(map(repr, missing[:20]))}; "
        "pass the function to load(path, primitives=[...])",
    )

    known: dict[str, Term] = {}

    def resolve(operand: str | float) -> Term:
        if isinstance(operand, float):
            require(abs(operand) <= LIMIT, f"a constant is beyond ±{LIMIT:g}")
            return operand
        require(operand in known, f"{operand[:40]!r} is not a feature or an earlier step")
        return known[operand]

    for number, feature in enumerate(contents.features):
        check_feature(feature, contents.columns, f"feature f{number}")
        known[f"f{number}"] = feature
    for number, (name, operands) in enumerate(contents.steps):
        arity = primitives[name].arity
        require(
            len(operands) == arity, f"step s{number} gives {name!r} {len(operands)} operands, not {arity}"
        )
        known[f"s{number}"] = step(primitives[name], *map(resolve, operands))
    return [resolve(term) for term in contents.terms]
