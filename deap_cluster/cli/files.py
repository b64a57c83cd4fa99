"""The files that commands read and write: tables, models, and outputs that must harm no input."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.column import Column, loosest_match
from ..files import atomic_path
from ..fitted import Model, load

if TYPE_CHECKING:
    from ..data.reading import Rows, Source

_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".zip")


def check_output(out: Path | None, *inputs: str | Path | None, holds_table: bool = False) -> None:
    """Refuse a bad output path before any work is done. `holds_table`: it keeps the input's cells."""
    if out is None:
        return
    if out.exists():
        if any(_is_read_from(out, path) for path in inputs if path is not None):
            raise ValueError(f"refusing to overwrite the input {out}; give another --out")
        # Nothing tells where a pipe's rows came from.
        if "-" in inputs and not holds_table and out.suffix.lower() in _TABLE_SUFFIXES:
            raise ValueError(f"refusing to overwrite {out}, which may be the input; give another --out")
        if not out.is_file():
            raise ValueError(f"cannot write {out}: it is not an ordinary file")
    if not os.access(folder := out.resolve().parent, os.W_OK):
        raise ValueError(f"cannot write {out}: the folder {folder} does not exist or is read-only")


def _is_read_from(out: Path, path: str | Path) -> bool:
    try:
        return os.path.samestat(out.stat(), os.stat(sys.stdin.fileno() if path == "-" else path))
    except OSError:  # an absent input is reported when it is read
        return False


@contextmanager
def writing(path: Path | None) -> Iterator[None]:
    """Make a failed write name the user's file, and not a temporary one or none."""
    try:
        yield
    except OSError as error:
        if path is None:
            raise
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(text: str, path: Path | None) -> None:
    """Write to a file, or else to standard output."""
    text = text.rstrip("\n") + "\n"
    if path is None:
        sys.stdout.write(text)
        return
    with writing(path), atomic_path(path) as temporary:
        temporary.write_text(text, "utf-8", errors="backslashreplace", newline="")


def class_number(classes: Any, label: str) -> int:
    """The position among two `classes` of the one that --positive names."""
    if classes is None or len(classes) != 2:
        advice = "" if classes is None else "; for one against the rest, make a yes/no column the target"
        raise ValueError(f"--positive needs two classes, but {_kind_of(classes)}{advice}")
    names = tuple(map(str, classes.tolist()))
    (found,) = Column("", "category", names, match=loosest_match(names)).read([label])
    if not found >= 0:
        raise ValueError(
            f"--positive {label!r} is not a class; the classes are {names[0]!r} and {names[1]!r}"
        )
    return int(found)


def check_threshold(classes: Any, threshold: float | None) -> None:
    if threshold is not None and (classes is None or len(classes) != 2):
        raise ValueError(f"--threshold needs two classes, but {_kind_of(classes)}")


def _kind_of(classes: Any) -> str:
    return "this is a regression" if classes is None else f"there are {len(classes)}"


def facing(model: Model, positive: int | None) -> Model:
    """The model with the class at position `positive` second, so that its score refers to that class."""
    if positive is None:
        return model
    model = model.replace(info=model.info | {"positive": float(positive)})
    return model if positive else model.turned()


def open_model(options: Namespace) -> Model:
    """The command's model, facing its positive class, and with the threshold that was asked for."""
    model = load(options.model)
    check_threshold(model.classes, options.threshold)
    if options.positive is not None:
        model = facing(model, class_number(model.classes, options.positive))
    elif model.info.get("positive") == 0 and len(model.plain_classes) == 2:
        model = model.turned()
    return model if options.threshold is None else model.replace(threshold=options.threshold)


def sorted_classes(model: Model) -> Model:
    """The model with its classes in the order that an estimator gives them."""
    is_turned = model.classes is not None and len(model.classes) == 2 and model.classes[0] > model.classes[1]
    return facing(model, 1).turned() if is_turned else model


def save_model(model: Model, path: Path) -> None:
    """Write editable text to a .txt file, and otherwise JSON."""
    if path.suffix.lower() == ".txt":
        write_text(model.to_text(), path)
        return
    with writing(path):
        sorted_classes(model).save(path)


def source_of(options: Namespace, path: str | None = None) -> "Source":
    from ..data.reading import Source  # `export` seldom reads a table

    return Source(path or options.table, options.sheet, options.encoding, options.decimal, options.header)


def rows_for(model: Model, source: "Source", **outcomes: Any) -> "Rows":
    """A table's rows, read as the model's training rows were. `outcomes` name its target and weights."""
    from ..data.reading import read_rows

    return read_rows(
        source,
        model.columns,
        model.used_columns,
        classes=model.classes,
        trained_with_comma=bool(model.info.get("decimal_comma")),
        **outcomes,
    )
