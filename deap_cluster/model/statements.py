"""Splits a model text into statements, and gives each mistake the number of its line."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .tokens import END, NAME, Tokens
from .validity import require

MAX_CHARACTERS = 16_000_000
MAX_LINES = 200_000
_ONCE = ("format", "target", "weight", "classes", "threshold", "loss", "rows")
_KEYWORDS = (*_ONCE, "column", "increasing", "decreasing", "note", "profile")
_SCORE = re.compile(r"score_*")
_SCALING = re.compile(r"' *=(?!=)")

_Statement = tuple[int, str]  # the number of its first line, and its text


def _statements(text: str) -> Iterator[_Statement]:
    """Lines without the empty ones and the comments. One that ends in a comma goes on in the next."""
    pending: list[str] = []
    for number, line in enumerate([*map(str.strip, text.split("\n")), ""], start=1):
        if pending or line[:1] not in ("", "#"):
            pending.append(line)
            if not line.endswith(","):
                yield number + 1 - len(pending), "\n".join(pending)
                pending = []


class Statements:
    """A text's statements by kind: a keyword, "score", "step" or "scaling".

    While one is being read, `tokens` steps through it and `line` is where it starts.
    """

    def __init__(self, text: str) -> None:
        require(len(text) <= MAX_CHARACTERS, f"a model text may have at most {MAX_CHARACTERS:,} characters")
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        require(text.count("\n") <= MAX_LINES, f"a model text may have at most {MAX_LINES:,} lines")
        has_format = re.search(r"(?m)^[ \t]*format\b", text)
        require(has_format, "it is not a model: it lacks the format line that to_text() writes")
        self.tokens, self.line = Tokens(""), 0
        with self._reading((1, text)):  # refuses too many tokens before anything is built from them
            while self.tokens.kind != END:
                self.tokens.take()
        self._by_kind: dict[str, list[_Statement]] = {k: [] for k in (*_KEYWORDS, "score", "step", "scaling")}
        awaits_term = False
        for statement in _statements(text):
            with self._reading(statement):
                kind = self._kind(awaits_term)
                require(kind not in _ONCE or not self._by_kind[kind], f"there is a second {kind} line")
            self._by_kind[kind].append(statement)
            awaits_term = kind == "score" and statement[1].endswith("=")

    def read_each(self, kind: str, read: Callable[[], Any]) -> list[Any]:
        """Call `read` on each statement of a kind. It starts after any keyword, and must reach the end."""
        results = []
        for statement in self._by_kind[kind]:
            with self._reading(statement):
                if kind in _KEYWORDS:
                    self.tokens.take()
                results.append(read())
                self.tokens.finish()
        return results

    def read_one(self, kind: str, read: Callable[[], Any]) -> Any:
        return next(iter(self.read_each(kind, read)), None)

    @property
    def opens_score(self) -> bool:
        return bool(_SCORE.fullmatch(self.tokens.word)) and self.tokens.following in ("=", "[")

    @contextmanager
    def _reading(self, statement: _Statement) -> Iterator[None]:
        self.line, text = statement
        tokens = None
        try:
            self.tokens = tokens = Tokens(text)
            yield
        except ValueError as error:
            raise ValueError(f"line {self.line + (tokens.lines_before if tokens else 0)}: {error}") from None

    def _kind(self, awaits_term: bool) -> str:
        word, following = self.tokens.word, self.tokens.following
        if word in ("+", "-") or self.opens_score:
            return "score"
        if self.tokens.kind == NAME and following == "=":
            return "step"
        if word in _KEYWORDS and not following.startswith("'"):
            return word
        if _SCALING.search(self.tokens.text):
            return "scaling"
        if not awaits_term:
            self.tokens.fail(f"+ or - before a term, 'name =', or one of {', '.join(_KEYWORDS)}")
        return "score"
