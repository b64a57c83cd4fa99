"""Generated names that never collide with a user's."""

import unicodedata
from collections import Counter
from collections.abc import Iterable


def _folded(name: str) -> str:
    # SQL and Excel ignore case, and Python normalises identifiers.
    return unicodedata.normalize("NFKC", name).casefold()


class Names:
    """Hands out names that differ from `taken` and from each other."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(map(_folded, taken))
        self._counts: Counter[str] = Counter()

    def fresh(self, name: str) -> str:
        """`name`, followed by as many underscores as it takes."""
        while _folded(name) in self._taken:
            name += "_"
        self._taken.add(_folded(name))
        return name

    def numbered(self, stem: str) -> str:
        """The next free name of stem1, stem2 and so on."""
        self._counts[stem] += 1
        while _folded(f"{stem}{self._counts[stem]}") in self._taken:
            self._counts[stem] += 1
        return self.fresh(f"{stem}{self._counts[stem]}")
