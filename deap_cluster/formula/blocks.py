"""Splits the search's work the same way for any number of threads."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from ..evolution.budget import in_chunks

_BLOCK = 8192  # rows at most
_Result = TypeVar("_Result")


def each_of(tasks: Sequence[Callable[[], _Result]], seconds_each: float) -> list[_Result]:
    """The results of independent tasks, which share the run's threads."""
    results: dict[int, _Result] = {}

    def run(first: int, stop: int) -> None:
        results.update((number, tasks[number]()) for number in range(first, stop))

    in_chunks(run, len(tasks), seconds_each)
    return [results[number] for number in range(len(tasks))]


def sum_over_rows(task: Callable[[slice], Sequence[Any]], n_rows: int, seconds_a_row: float) -> Sequence[Any]:
    """The sums of the parts that `task(rows)` returns for each block of rows."""
    if n_rows <= _BLOCK:
        return task(slice(None))
    count = 2 * math.ceil(n_rows / (2 * _BLOCK))  # even, for two threads
    size = math.ceil(n_rows / count)
    blocks = [partial(task, slice(start, start + size)) for start in range(0, n_rows, size)]
    return [sum(parts) for parts in zip(*each_of(blocks, size * seconds_a_row), strict=True)]
