"""Checks parsed JSON against type annotations."""

from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from .validity import require

_fields = cache(get_type_hints)


def typed(value: Any, kind: Any, place: str) -> Any:
    """A JSON value as the annotated type `kind`, or an error that says where it differs.

    A list becomes a tuple of any length, or a pair, of one type. An object becomes a dict or a named tuple.
    """
    if kind is float:
        if type(value) in (int, float) and abs(value) < 1.7e308:
            return float(value)
    elif type(value) is kind:
        return value
    elif (origin := get_origin(kind)) in (Union, UnionType):
        for option in sorted(get_args(kind), key=lambda option: option is not type(value)):
            try:
                return typed(value, option, place)
            except ValueError:
                continue
    elif origin is Literal:
        if value in get_args(kind):
            return value
    elif origin is tuple and isinstance(value, list):
        first, second = get_args(kind)
        if second is Ellipsis or len(value) == 2:
            return tuple(typed(item, first, f"{place}[{i}]") for i, item in enumerate(value))
    elif origin is dict and isinstance(value, dict):
        return {key: typed(item, get_args(kind)[1], f"{place}.{key}") for key, item in value.items()}
    elif hasattr(kind, "_fields") and isinstance(value, dict):
        for name in kind._fields:
            require(name in value or name in kind._field_defaults, f"{place} lacks {name!r}")
        for name in value:
            require(name in kind._fields, f"{place} has the unknown entry {name[:40]!r}")
        return kind(**{key: typed(item, _fields(kind)[key], f"{place}.{key}") for key, item in value.items()})
    shown = "a list or an object" if isinstance(value, list | dict) else repr(value)[:40]
    raise ValueError(f"{place} cannot be {shown}")
