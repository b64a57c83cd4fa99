"""How numbers, names and texts are written in a formula, and read back."""

import re
import sys
from typing import Any

DIGITS = 4
SHORT_DIGITS = 7  # a constant that needs no more than these prints exactly
RESERVED = frozenset(("and", "or", "not", "in", "is", "True", "False", "baseline"))

_BARE_NAME = re.compile(r"[^\W\d]\w*")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def format_number(value: float, digits: int = DIGITS) -> str:
    """Round to `digits` significant digits, unless the value is short as it is."""
    if float(f"{value:.{SHORT_DIGITS}g}") != value:
        value = float(f"{value:.{digits}g}")
    return exact_number(value)


def exact_number(value: float) -> str:
    """The shortest text that reads back as `value`."""
    return repr(float(value) + 0.0).removesuffix(".0").replace("e+", "e").replace("e-0", "e-")


def quoted(text: str, quote: str = '"') -> str:
    """Text on one line between quotes, with control characters spelled out."""
    escaped = "".join(c if c.isprintable() and c != "\\" else repr(c)[1:-1] for c in text)
    return quote + escaped.replace(quote, "\\" + quote) + quote


def unquoted(text: str) -> str:
    """The reverse of `quoted`. A backslash that starts no escape stands for itself."""

    def character(escape: re.Match[str]) -> str:
        if len(code := escape[1]) > 1 and int(code[1:], 16) <= sys.maxunicode:
            return chr(int(code[1:], 16))
        return code if code in "\\\"'`" else _CONTROLS.get(code, escape[0])

    return _ESCAPE.sub(character, text[1:-1])


def format_name(name: str) -> str:
    """A column's name, between backticks unless it is one plain word."""
    return name if _BARE_NAME.fullmatch(name) and name not in RESERVED else quoted(name, "`")


def format_label(label: Any) -> str:
    """A class or a category: text between quotes, and anything else bare."""
    return quoted(label) if isinstance(label, str) else str(label)
