"""Weka's ARFF, dense or sparse. No well-kept library reads all of it, so this splits lines as Weka does."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from ..frames import MAX_SPARSE_CELLS
from ..parsing import is_number, reading
from ..sheets import Sheet
from .layout import check_width
from .stored import numbered

_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}'"]|[^\s,{}%'"][^\s,{}%]*+""")
_SPECIAL = re.compile(r"""[%'"{]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")


def read_arff(text: Iterable[str]) -> Sheet:
    lines = _token_lines(text)
    names, kinds, zeros = zip(*_attributes(lines), strict=True)
    check_width(len(names))
    rows: list[list[str]] = []
    weights, numbers = [], []
    for number, tokens in lines:
        weight = 1.0
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens, weight = tokens[:-3], reading(tokens[-2])[0]
        if tokens[0] == "{":
            if (len(rows) + 1) * len(names) > MAX_SPARSE_CELLS:
                raise ValueError(f"with its zeros it has more than the limit of {MAX_SPARSE_CELLS:,} cells")
            tokens = _dense(tokens, zeros, number)
        if len(tokens) != len(names):
            raise ValueError(f"line {number} has {len(tokens)} values for {len(names)} attributes")
        rows.append(tokens)
        weights.append(weight)
        numbers.append(number)
    frame = pd.DataFrame(rows, columns=range(len(names)), dtype=object)
    sheet = numbered(
        pd.DataFrame({place: _values(frame[place], kind) for place, kind in enumerate(kinds)}).set_axis(
            list(names), axis=1
        )
    )
    sheet.cells.index = pd.Index(numbers)
    if set(weights) - {1.0}:
        sheet.weights = pd.Series(weights, numbers)
    return sheet


def _token_lines(text: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and tokens, which keep their quotes. Commas and spaces both separate them."""
    for number, line in enumerate(text, 1):
        if not _SPECIAL.search(line):
            tokens = line.replace(",", " ").split()
        elif {"'", '"'}.intersection(tokens := [each for each in _TOKEN.findall(line) if each[0] != "%"]):
            raise ValueError(f"line {number} has a quotation mark that is never closed")
        if tokens:
            yield number, tokens


def _attributes(lines: Iterator[tuple[int, list[str]]]) -> list[tuple[str, str, str]]:
    """Each attribute's name, its type, and the value that a sparse row leaves out."""
    attributes: list[tuple[str, str, str]] = []
    for number, (keyword, *rest) in lines:
        if keyword.lower() == "@data" and attributes:
            return attributes
        if keyword.lower() == "@relation":
            continue
        if keyword.lower() != "@attribute" or len(rest) < 2:
            raise ValueError(f"line {number} should declare an @attribute with its name and type")
        if (kind := rest[1].lower().partition("[")[0]) not in (*_NUMERIC, "string", "date", "{"):
            raise ValueError(f"line {number}: attributes of the type {rest[1]!r} cannot be read")
        while kind == "{" and "}" not in rest and (more := next(lines, None)):
            rest += more[1]
        zero = rest[2] if kind == "{" and len(rest) > 3 else "0" if kind in _NUMERIC else "?"
        attributes.append((_unquoted(rest[0]), kind, zero))
    raise ValueError("it has no @data line")


def _dense(tokens: list[str], zeros: Sequence[str], number: int) -> list[str]:
    row, places = list(zeros), tokens[1:-1:2]
    if tokens[-1] != "}" or len(tokens) % 2 or not all(p.isdecimal() and int(p) < len(row) for p in places):
        raise ValueError(f"line {number} should hold pairs of an attribute's position and its value")
    for place, value in zip(places, tokens[2:-1:2], strict=True):
        row[int(place)] = value
    return row


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escaped: _ESCAPES.get(escaped[1], escaped[1]), token[1:-1])


def _values(tokens: pd.Series, kind: str) -> Any:
    codes, found = pd.factorize(tokens)
    texts = [None if token == "?" else _unquoted(token) for token in found]
    values = pd.Series(texts, dtype="category" if kind == "{" else object)
    if kind in _NUMERIC and all(text is None or is_number(text) for text in texts):
        # Declared numbers have a decimal point, and are never codes.
        values = pd.Series([text if text is None else _number(text) for text in texts], dtype=object)
    return values.take(codes).reset_index(drop=True)


def _number(text: str) -> float:
    return int(text) if len(text) < 100 and text.removeprefix("-").isdecimal() else reading(text)[0]
