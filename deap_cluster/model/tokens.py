"""Splits a formula's text into tokens, and steps through them."""

import difflib
import math
import re
from collections.abc import Iterable
from itertools import islice
from typing import NoReturn

from .spelling import RESERVED, unquoted

MAX_TOKENS = 1_000_000
END, NUMBER, NAME, TEXT, PRIMES, SYMBOL, STRAY = "end", "number", "name", "text", "primes", "symbol", "stray"
COMMA_IN_NUMBER = "a number has no comma: write 1.5 or 1500, and put a space after a comma that separates"

_TOKEN = re.compile(
    r"""(?P<comment>\#.*)
    | (?P<number>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)
    | (?P<symbol>\*\*|[=!<>]=|[-+*/^<>=(){}\[\],:≤≥≠×−])
    | (?P<name>`(?:[^`\\\n]|\\.)*+`|[^\W\d](?:[\w.]|[^\s\x00-\x7f≤≥≠×−])*+)
    | (?P<primes>(?<=[\w`)])'++)
    | (?P<text>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
    | (?P<stray>\S)""",
    re.VERBOSE,
)
_SYNONYMS = {"**": "^", "≤": "<=", "≥": ">=", "≠": "!=", "×": "*", "−": "-"}
_MOST_COMPARED = 5000  # names that a misspelt one is held against


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message that names the nearest known word, if any is near."""
    spellings = {each.lower(): each for each in islice(known, _MOST_COMPARED) if len(each) <= 100}
    nearest = difflib.get_close_matches(word[:100].lower(), spellings, 1)
    return f"; did you mean {spellings[nearest[0]]!r}?" if nearest else ""


class Tokens:
    """A position in a text. The token there is `word`, of the kind `kind`; `previous` is the one before."""

    def __init__(self, text: str) -> None:
        self.text, self._left = text, MAX_TOKENS
        self.kind, self.word, self.previous, self._start, self._end = END, "", "", 0, 0
        self.take()

    @property
    def lines_before(self) -> int:
        return self.text.count("\n", 0, self._start)

    @property
    def following(self) -> str:
        """The token after `word`."""
        match = _TOKEN.search(self.text, self._end)
        return _SYNONYMS.get(match[0], match[0]) if match and match.lastgroup != "comment" else ""

    @property
    def splits_number(self) -> bool:
        """Whether `word` is a comma between two digits, as in 1,5 or 1,500."""
        return bool(re.fullmatch(r"\d,\d", self.text[self._start - 1 : self._start + 2]))

    def take(self) -> str:
        """The present token. The position moves on to the next."""
        self.previous, self._left = self.word, self._left - 1
        if self._left < 0:
            raise ValueError(f"the text is too long: it may have {MAX_TOKENS:,} names, numbers and signs")
        while (match := _TOKEN.search(self.text, self._end)) and match.lastgroup == "comment":
            self._end = match.end()
        self.kind, self.word = (
            (str(match.lastgroup), _SYNONYMS.get(match[0], match[0])) if match else (END, "")
        )
        self._start, self._end = match.span() if match else (self._start, len(self.text))
        if self.kind == STRAY:
            if self.word in "\"'`":
                raise ValueError(f"the quote {self.word} is not closed")
            if self.word in "\u2018\u2019\u201c\u201d\u201e":
                raise ValueError(f'the quote {self.word} is curly; type a straight one, "')
            raise ValueError(f"{self.word!r} has no meaning here; put a name that holds it between backticks")
        return self.previous

    def accept(self, phrase: str) -> bool:
        """Take the phrase's words if the first of them comes next."""
        first, *rest = phrase.split()
        if self.word != first:
            return False
        self.take()
        for word in rest:
            self.expect(word)
        return True

    def expect(self, phrase: str) -> None:
        if not self.accept(phrase):
            self.fail(repr(phrase))

    def finish(self) -> None:
        if self.kind != END:
            self.fail("an operator or the end of the line")

    def fail(self, wanted: str) -> NoReturn:
        if self.splits_number:
            raise ValueError(COMMA_IN_NUMBER)
        place = f" after {self.previous[:40]!r}" if self.previous else ""
        found = "the line ends" if self.kind == END else f"found {self.word[:40]!r}"
        raise ValueError(f"expected {wanted}{place}, but {found}")

    def number(self) -> float:
        sign = -1.0 if self.word in ("+", "-") and self.take() == "-" else 1.0
        if self.kind != NUMBER:
            self.fail("a number")
        if math.isinf(value := float(self.take())):
            raise ValueError(f"the number {self.previous[:40]} is too large")
        return sign * value

    def name(self) -> str:
        if self.kind != NAME or self.word in RESERVED - {"baseline"}:
            self.fail("a name")
        return unquoted(self.take()) if self.word[0] == "`" else self.take()

    def quoted_text(self) -> str:
        if self.kind != TEXT:
            self.fail("a text in quotes")
        return unquoted(self.take())

    def label(self) -> str | bool | int | float:
        """A text in quotes, True, False or a number."""
        if self.kind == TEXT:
            return self.quoted_text()
        if self.word in ("True", "False"):
            return self.take() == "True"
        if self.kind != NUMBER and self.word != "-":
            self.fail("a text in quotes or a number")
        number = self.number()
        return int(math.copysign(1, number)) * int(self.previous) if self.previous.isdigit() else number
