"""Model files: versioned JSON that holds data only. docs/formats.md describes the format."""

import hashlib
import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..data.schema import Column
from ..files import atomic_path
from .predictor import Predictor
from .primitives import BUILTINS, LIMIT, Primitive, PrimitiveLike, as_primitive
from .terms import Feature, Term, features_of, step

FORMAT = "deap-cluster model"
VERSION = 1
MAX_BYTES = 32_000_000
MAX_BRACKETS = 1_000_000  # an empty list takes 2 bytes in a file and 64 in memory
MAX_WEIGHT = 1e200  # so that a sum of weighted terms stays finite
_INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_LABEL_TYPES = ["object", "str", "bool", "float16", "float32", "float64", *_INTEGER_TYPES]


_Model = TypeVar("_Model", bound=Predictor)


class _Feature(NamedTuple):
    column: int
    kind: Literal["number", "equals", "missing"] = "number"
    category: int = 0
    fill: float = 0.0
    offset: float = 0.0
    scale: float = 1.0
    low: float = -LIMIT
    high: float = LIMIT


class _Step(NamedTuple):
    primitive: str
    operands: tuple[str | float, ...]


class _Contents(NamedTuple):
    columns: tuple[Column, ...]
    classes: tuple[str | bool | int | float, ...]
    class_type: str
    features: tuple[_Feature, ...]
    steps: tuple[_Step, ...]
    terms: tuple[str, ...]
    weights: tuple[tuple[float, ...], ...]
    biases: tuple[float, ...]
    info: dict[str, float | Literal["nan", "inf", "-inf"]]


def save(model: Predictor, path: str | os.PathLike[str]) -> None:
    """Write `model` to `path`, which is replaced only by a complete file that `load` accepts."""
    features = features_of(model.terms)
    names: dict[Term, str] = {feature: f"f{number}" for number, feature in enumerate(features)}
    names |= {each: f"s{number}" for number, each in enumerate(model.steps)}
    contents = {
        "columns": [column._asdict() for column in model.columns],
        "classes": model.classes.tolist(),
        "class_type": "str" if model.classes.dtype.kind == "U" else model.classes.dtype.name,
        "features": [
            _Feature(
                f.column,
                f.kind.replace("in", "equals") if f.kind == "in" else f.kind,
                sum(f.categories),
                *f[3:],
            )._asdict()
            for f in features
        ],
        "steps": [
            {"primitive": each.primitive.name, "operands": [names.get(o, o) for o in each.operands]}
            for each in model.steps
        ],
        "terms": [names[term] for term in model.terms],
        "weights": model.weights.tolist(),
        "biases": model.biases.tolist(),
        "info": {name: value if np.isfinite(value) else str(value) for name, value in model.info.items()},
    }
    try:
        contents = json.loads(json.dumps(contents, allow_nan=False, default=_plain))
        document = {"format": FORMAT, "version": VERSION, **contents, "checksum": _checksum(contents)}
        data = _layout(document).encode(errors="backslashreplace")
        _build(Predictor, _parse(data), {each.primitive.name: each.primitive for each in model.steps})
    except ValueError as error:
        raise ValueError(f"cannot save the model to {path}: {error}") from None
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)


def read(kind: type[_Model], path: str | os.PathLike[str], primitives: Iterable[PrimitiveLike]) -> _Model:
    """The model in a file that `save` wrote."""
    supplied = {primitive.name: primitive for primitive in map(as_primitive, primitives)}
    with Path(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    try:
        return _build(kind, _parse(data), BUILTINS | supplied)
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise ValueError(f"a model file holds text, numbers and booleans, but not {value!r}")


def _checksum(contents: dict[str, Any]) -> str:
    # Of the values and not the bytes, so that other line ends or indentation change nothing.
    return hashlib.sha256(json.dumps(contents, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _layout(document: dict[str, Any]) -> str:
    """JSON with one column, feature, step or row of weights a line."""
    dump = json.JSONEncoder(ensure_ascii=False).encode

    def entry(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], list | dict):
            return "[\n    " + ",\n    ".join(map(dump, value)) + "\n  ]"
        return dump(value)

    return "{\n" + ",\n".join(f'  "{key}": {entry(value)}' for key, value in document.items()) + "\n}\n"


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def _parse(data: bytes) -> _Contents:
    _require(len(data) <= MAX_BYTES, f"a model file may have at most {MAX_BYTES // 10**6} MB")
    brackets = data.count(b"[") + data.count(b"{")
    _require(brackets <= MAX_BRACKETS, f"a model file may have at most {MAX_BRACKETS:,} lists and objects")
    try:
        document = json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply to be a model file") from None
    except ValueError as error:
        raise ValueError(f"it is cut short or is not JSON ({error})") from None
    _require(isinstance(document, dict) and document.pop("format", None) == FORMAT, "it is not a model file")
    version = _typed(document.pop("version", None), int, "version")
    _require(version <= VERSION, f"it has format version {version}; upgrade deap-cluster to read it")
    _require(version == VERSION, f"there is no format version {version}")
    checksum = document.pop("checksum", None)
    contents = _typed(document, _Contents, "model")
    _require(checksum == _checksum(document), "it was edited or damaged: its checksum does not match")
    return contents


_fields = cache(get_type_hints)


def _typed(value: Any, kind: Any, place: str) -> Any:
    """A JSON value as the annotated type `kind`, or an error that says where it differs."""
    if kind is float:
        if type(value) in (int, float) and abs(value) < 1.7e308:
            return float(value)
    elif type(value) is kind:
        return value
    elif (origin := get_origin(kind)) in (Union, UnionType):
        for option in sorted(get_args(kind), key=lambda option: option is not type(value)):
            try:
                return _typed(value, option, place)
            except ValueError:
                continue
    elif origin is Literal:
        if value in get_args(kind):
            return value
    elif origin is tuple and isinstance(value, list):
        item_kind = get_args(kind)[0]
        return tuple(_typed(item, item_kind, f"{place}[{i}]") for i, item in enumerate(value))
    elif origin is dict and isinstance(value, dict):
        return {key: _typed(item, get_args(kind)[1], f"{place}.{key}") for key, item in value.items()}
    elif hasattr(kind, "_fields") and isinstance(value, dict):
        for name in kind._fields:
            _require(name in value or name in kind._field_defaults, f"{place} lacks {name!r}")
        for name in value:
            _require(name in kind._fields, f"{place} has the unknown entry {name[:40]!r}")
        return kind(
            **{key: _typed(item, _fields(kind)[key], f"{place}.{key}") for key, item in value.items()}
        )
    shown = "a list or an object" if isinstance(value, list | dict) else repr(value)[:40]
    raise ValueError(f"{place} cannot be {shown}")


def _check_feature(feature: _Feature, columns: tuple[Column, ...], name: str) -> None:
    _require(0 <= feature.column < len(columns), f"feature {name} reads a column that does not exist")
    column = columns[feature.column]
    fits = {
        "number": column.kind not in ("category", "ignored"),
        "equals": column.kind == "category" and feature.category < len(column.categories),
        "missing": column.kind != "ignored",
    }
    _require(
        fits[feature.kind] and 0 <= feature.category <= len(column.categories),
        f"feature {name} does not fit column {column.name!r}",
    )
    in_range = -LIMIT <= feature.low <= feature.high <= LIMIT and feature.scale != 0
    _require(in_range, f"feature {name} has a scale or limits out of range")


def _labels(contents: _Contents) -> np.ndarray:
    labels, kind = list(contents.classes), contents.class_type
    _require(kind in _LABEL_TYPES, f"labels must be text, numbers or booleans, not {kind[:40]}")
    _require(len(set(labels)) == len(labels) > 1, "it needs two or more classes, all different")
    if kind == "str":
        # NumPy pads every label to the longest.
        _require(len(labels) * max(len(str(label)) for label in labels) <= MAX_BYTES, "a label is too long")
    try:
        classes = np.array(labels, kind)
    except (OverflowError, ValueError):
        classes = np.array([])
    _require(classes.tolist() == labels, f"its classes are not of type {kind}")
    return classes


def _build(kind: type[_Model], contents: _Contents, primitives: dict[str, Primitive]) -> _Model:
    classes = _labels(contents)
    scores = 1 if len(classes) == 2 else len(classes)
    rows_fit = all(len(row) == len(contents.terms) for row in contents.weights)
    _require(
        len(contents.weights) == len(contents.biases) == scores and rows_fit,
        "its weights and biases do not match its classes and terms",
    )
    head = np.column_stack([contents.biases, contents.weights])
    _require(np.all(np.abs(head) <= MAX_WEIGHT), f"a weight or a bias is beyond ±{MAX_WEIGHT:g}")
    _require(len({c.name for c in contents.columns}) == len(contents.columns), "two columns have one name")
    for column in contents.columns:
        distinct = len(set(column.categories)) == len(column.categories)
        _require(distinct, f"column {column.name!r} lists a category twice")
    missing = sorted({each.primitive for each in contents.steps} - set(primitives))
    _require(
        not missing,
        f"it needs your own primitive {', '.join(map(repr, missing[:20]))}; "
        "pass the function to load(path, primitives=[...])",
    )

    known: dict[str, Term] = {}

    def resolve(operand: str | float) -> Term:
        if isinstance(operand, float):
            _require(abs(operand) <= LIMIT, f"a constant is beyond ±{LIMIT:g}")
            return operand
        _require(operand in known, f"{operand[:40]!r} is not a feature or an earlier step")
        return known[operand]

    for number, feature in enumerate(contents.features):
        _check_feature(feature, contents.columns, f"f{number}")
        is_set = feature.kind == "equals"
        known[f"f{number}"] = Feature(
            feature.column, "in" if is_set else feature.kind, (feature.category,) * is_set, *feature[3:]
        )
    for number, (name, operands) in enumerate(contents.steps):
        arity = primitives[name].arity
        _require(
            len(operands) == arity, f"step s{number} gives {name!r} {len(operands)} operands, not {arity}"
        )
        known[f"s{number}"] = step(primitives[name], *map(resolve, operands))
    terms = [resolve(term) for term in contents.terms]
    info = {name: float(value) for name, value in contents.info.items()}
    return kind(contents.columns, classes, terms, contents.weights, contents.biases, info)
