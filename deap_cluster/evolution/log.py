"""The log of a run, and how a checkpoint keeps it."""

from typing import Any

from deap import tools


class Log(tools.Logbook):
    """A DEAP `Logbook` that also knows its fitness's `weights`, and the `seconds` until each entry.

    The seconds are kept beside the entries, so that the logs of equally seeded runs are equal.
    """

    def __init__(self, weights: tuple[float, ...] = (1.0,)) -> None:
        super().__init__()
        self.weights = weights
        self.seconds: list[float] = []

    def select(self, *names: str) -> Any:
        """The values of each named field, as in DEAP. One more name is "seconds"."""
        columns = []
        for name in names:
            column = super().select(name)
            is_ours = name == "seconds" and all(value is None for value in column)
            columns.append(self.seconds[: len(self)] if is_ours else column)
        return columns[0] if len(names) == 1 else tuple(columns)

    def state(self, length: int) -> dict[str, Any]:
        """The first `length` entries, for a checkpoint."""
        return _entries_of(self, length) | {"seconds": self.seconds[:length]}

    def restore(self, state: dict[str, Any]) -> None:
        """Take up a stored `state`."""
        _extend(self, state)
        self.seconds = list(state["seconds"])


def _entries_of(logbook: tools.Logbook, length: int) -> dict[str, Any]:
    chapters = {name: _entries_of(chapter, length) for name, chapter in logbook.chapters.items()}
    return {"entries": logbook[:length], "chapters": chapters}


def _extend(logbook: tools.Logbook, state: dict[str, Any]) -> None:
    logbook.extend(state["entries"])
    for name, chapter in state["chapters"].items():
        _extend(logbook.chapters[name], chapter)
