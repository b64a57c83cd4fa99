"""Reads one cell as a number, however people write it."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .column import MISSING

SPREADSHEET_ERRORS = {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_BLANKS = {"na", "n.a.", "nat", "none", "null", "\\n", "missing", "-", "--", "\u2013", "\u2014", "."}
NO_NUMBER = {*MISSING, *SPREADSHEET_ERRORS, *_BLANKS}
DURATION = "duration"  # the unit of a length of time, which is counted in seconds
_NOTHING = (math.nan, math.nan, "")
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "infinity": math.inf, "∞": math.inf}
_SIMPLE = re.compile(r"-?[0-9]+(\.(?![0-9]{3}(?![0-9]))[0-9]+)?")
_CLOCK = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_DECORATED = re.compile(r"([-+(]?) ?[$€£¥₹]? ?(-?)(.+?) ?([%$€£¥₹]?) ?([-)]?)")
_WITH_UNIT = re.compile(
    r"(.*\d) ?((?<= )[ghlmst]|(?<= )m[23]|[μmck]m[23]?|[μmk]g|[μmcd]l|ms|sec|min|ft|lbs?|oz|mph|km/h|m/s"
    r"|mmhg|bpm|kcal|kwh?|°[cf]?|m(?:g|mol)/d?l"
    r"|(?:second|minute|hour|day|week|month|year)s?|yrs?|usd|eur|gbp|chf)"
)
_DIGITS = [
    re.compile(
        rf"(\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}|(?=[{mark}]\d))"
        rf"(?:[{mark}](\d*))?(?:e([-+]?\d{{1,9}}))?"
    )
    for mark, group in (".,", ",.")
]


def reading(cell: Any) -> tuple[float, float, str]:
    """A cell's number if decimals follow a point, its number if they follow a comma, and its unit.

    The number is NaN under a mark that cannot read the cell, so a word or a missing cell has two NaNs.
    """
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return (seconds := cell / np.timedelta64(1, "s")), seconds, DURATION
    if isinstance(cell, int):  # through text, which makes a huge one infinite
        cell = str(cell)
    if not isinstance(cell, str):
        return (float(cell), float(cell), "") if isinstance(cell, Real | Decimal | np.bool_) else _NOTHING
    if simple := _SIMPLE.fullmatch(cell):
        return float(cell), math.nan if simple[1] else float(cell), ""
    text = unicodedata.normalize("NFKC", cell).strip().strip("\0\ufeff\u200b").lower()
    if text[:1].isalpha() and text not in _WORDS:
        return _NOTHING
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = map(float, clock.groups("0"))
        seconds += 60 * (minutes + 60 * (hours + 24 * days))
        return seconds, seconds, DURATION
    text, unit = parts.groups() if (parts := _WITH_UNIT.fullmatch(text)) else (text, "")
    if not (parts := _DECORATED.fullmatch(text.replace("−", "-").replace("\u2013", "-"))):
        return _NOTHING
    before, inner, digits, symbol, after = parts.groups()
    if (signs := before + inner + after) not in ("", "+", "-", "()"):
        return _NOTHING
    sign = -1.0 if signs in ("-", "()") else 1.0
    point, comma = (sign * _size(digits, pattern, symbol == "%") for pattern in _DIGITS)
    return point, comma, "%" if symbol == "%" else unit.removesuffix("s") if len(unit) > 2 else unit


def is_number(cell: Any) -> bool:
    point, comma, _ = reading(cell)
    return point == point or comma == comma


def _size(digits: str, pattern: re.Pattern[str], is_percent: bool) -> float:
    if not (number := pattern.fullmatch(digits)):
        return _WORDS.get(digits, math.nan)
    whole, fraction, exponent = number.groups("0")
    return float(f"{''.join(filter(str.isdigit, whole))}.{fraction}e{int(exponent) - 2 * is_percent}")
