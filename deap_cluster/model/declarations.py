"""Reads the comma-separated settings on a model text's `column`, `profile` and scaling lines."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

from ..data.column import Column, Match
from .profiles import Profile
from .text_writer import usual_match
from .tokens import TEXT, Tokens
from .validity import check_column, check_profile, require

_KINDS = {"ordered": "category", "duration": "number"} | {
    k: k for k in ("number", "category", "date", "ignored")
}


def read_column(tokens: Tokens, name: str) -> tuple[Column, dict[str, float]]:
    """A column, and the fields of the feature that its name stands for."""
    kind = one_of(tokens, list(_KINDS))
    categories = _listed(tokens, tokens.quoted_text, "{}") if tokens.word == "{" else ()
    require(not categories or _KINDS[kind] == "category", f"a {kind} column has no categories")
    column = Column(name, _KINDS[kind], categories, ordered=kind == "ordered", duration=kind == "duration")  # type: ignore[arg-type]

    def alias() -> tuple[str, str]:
        spelling = tokens.quoted_text()
        tokens.expect(":")
        return spelling, tokens.quoted_text()

    readers = _limit_readers(tokens, column) | {
        "match": lambda: one_of(tokens, get_args(Match)),
        "aliases": lambda: _listed(tokens, alias, "{}"),
        "reason": tokens.quoted_text,
    }
    settings: dict[str, Any] = {"match": usual_match(column)} | _settings(tokens, readers)
    column = column._replace(**{key: value for key, value in settings.items() if key in Column._fields})
    check_column(column)
    return column, _feature_fields(settings)


def read_limits(tokens: Tokens, column: Column) -> dict[str, float]:
    """The fields of a feature that `missing as` and `kept within` give."""
    return _feature_fields(_settings(tokens, _limit_readers(tokens, column)))


def read_profile(tokens: Tokens, column: Column) -> Profile:
    tokens.expect("typical")
    readers: dict[str, Callable[[], Any]] = {
        "missing": tokens.number,
        "edges": lambda: tuple(sorted(_listed(tokens, tokens.number))),
        "shares": lambda: _listed(tokens, tokens.number),
        "digest": tokens.quoted_text,
    }
    profile = Profile(_cell(tokens, column), **_settings(tokens, readers))
    try:
        check_profile(profile, column)
    except ValueError as error:
        raise ValueError(f"{error}; delete this line, and a refit will write it again") from None
    return profile


def one_of(tokens: Tokens, words: Any) -> str:
    if tokens.word not in words:
        tokens.fail(f"one of {', '.join(words)}")
    return tokens.take()


def _settings(tokens: Tokens, readers: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
    """Each setting starts with a comma and a phrase, which picks its reader."""
    settings = {}
    while tokens.accept(","):
        phrase = next((phrase for phrase in readers if tokens.accept(phrase)), None)
        if phrase is None:
            tokens.fail(" or ".join(map(repr, readers)))
        require(phrase not in settings, f"{phrase!r} is given twice")
        settings[phrase] = readers[phrase]()
    return settings


def _listed(tokens: Tokens, read: Callable[[], Any], brackets: str = "[]") -> tuple[Any, ...]:
    tokens.expect(brackets[0])
    items = [read()]
    while tokens.accept(","):
        items.append(read())
    tokens.expect(brackets[1])
    return tuple(items)


def _cell(tokens: Tokens, column: Column) -> float:
    if tokens.kind != TEXT:
        return tokens.number()
    text = tokens.quoted_text()
    require(text in column.categories, f"the column {column.name!r} lists no category {text[:60]!r}")
    return float(column.categories.index(text))


def _limit_readers(tokens: Tokens, column: Column) -> dict[str, Callable[[], Any]]:
    return {
        "missing as": lambda: _cell(tokens, column),
        "kept within": lambda: _listed(tokens, tokens.number),
    }


def _feature_fields(settings: Mapping[str, Any]) -> dict[str, float]:
    fields = {"fill": settings["missing as"]} if "missing as" in settings else {}
    if "kept within" in settings:
        require(
            len(settings["kept within"]) == 2, "'kept within' takes two numbers, the lowest and the highest"
        )
        fields["low"], fields["high"] = settings["kept within"]
    return fields
