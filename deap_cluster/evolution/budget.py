"""The time and threads that a run may use. Work is split the same way whatever they are."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from joblib import cpu_count

from ..jit import compilations
from ..settings import check_count, check_number
from .blas import one_blas_thread
from .interrupts import watching_for_ctrl_c

_LONGEST_CHUNK = 0.02  # seconds between chances to notice a deadline or Ctrl-C
_WORTH_THREADS = 3e-4  # seconds of work; waking a thread costs about a fifth of that


class OutOfTime(Exception):
    """The deadline passed in the middle of a generation, which the loop then discards."""


def now() -> float:
    """The clock of all deadlines. It skips compilation, which would otherwise use up a first fit's time."""
    return compilations.clock()


@dataclass(eq=False)
class Budget:
    """A deadline and a number of threads. A toolbox shares one with its operators, and a run sets it.

    Outside a run there is no deadline and one thread. A copy or a pickle starts that way too.
    """

    deadline: float = math.inf
    max_time: float = math.inf
    threads: int = 1
    pool: ThreadPoolExecutor | None = None
    may_abandon: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Budget, ()

    def seconds_left(self) -> float:
        """The time until the deadline, which is negative after it."""
        return self.deadline - now()

    def check_time(self) -> None:
        """Raise `OutOfTime` after the deadline, if the work can be done without. Building a model cannot."""
        if self.may_abandon and self.deadline <= now():
            raise OutOfTime

    def for_one_thread(self) -> "Budget":
        """An independent budget with this deadline, for an inner run that goes on beside others."""
        return replace(self, threads=1, pool=None)

    @contextmanager
    def limited(
        self, max_time: float | None = None, n_jobs: int | None = None, since: float | None = None
    ) -> Iterator[None]:
        """A block with a time limit, counted from `since`, and a thread count. None keeps what is set.

        Threads live only as long as the block, so none outlasts Ctrl-C.
        """
        with watching_for_ctrl_c(), one_blas_thread(), ExitStack() as cleanup:
            if max_time is not None:
                max_time = check_number("max_time", max_time)
                deadline = min(self.deadline, (now() if since is None else since) + max_time)
                cleanup.enter_context(self._changed(deadline=deadline, max_time=max_time))
            if n_jobs is not None:
                threads = _thread_count(n_jobs)
                pool = ThreadPoolExecutor(threads - 1, "deap_cluster") if threads > 1 else None
                cleanup.enter_context(
                    self._changed(threads=threads, pool=pool and cleanup.enter_context(pool))
                )
            yield

    def until(self, deadline: float) -> AbstractContextManager[None]:
        """A block with another deadline, earlier or later than the run's."""
        return self._changed(deadline=deadline)

    def abandonable(self) -> AbstractContextManager[None]:
        """A block whose caller catches `OutOfTime`."""
        return self._changed(may_abandon=True)

    def in_chunks(self, task: Callable[[int, int], Any], count: int, seconds_each: float) -> None:
        """Call `task(start, stop)` over range(count), on the run's threads. Items must be independent."""
        size = max(int(_LONGEST_CHUNK / seconds_each), 1)
        pool = self.pool if count > 1 and count * seconds_each > _WORTH_THREADS else None
        if pool is None and count <= size:
            task(0, count)
            return
        chunks, start = [], 0
        while start < count:
            if pool is not None:  # ever smaller, so that the threads finish together
                share = math.ceil((count - start) / (2 * self.threads))
                size = min(size, max(share, int(_WORTH_THREADS / 2 / seconds_each)))
            chunks.append((start, start := min(start + size, count)))
        chunks.reverse()
        helpers = [pool.submit(self._work, task, chunks) for _ in range(self.threads - 1)] if pool else []
        try:
            self._work(task, chunks)
        finally:
            # One that has not begun may never do so: its thread is running this call, or was lost in a fork.
            begun = [helper for helper in helpers if not helper.cancel()]
            wait(begun)
        for helper in begun:
            helper.result()

    def _work(self, task: Callable[[int, int], Any], chunks: list[tuple[int, int]]) -> None:
        try:
            while chunks:
                try:
                    chunk = chunks.pop()
                except IndexError:  # another thread took the last
                    return
                task(*chunk)
                if chunks:
                    self.check_time()
        finally:
            chunks.clear()

    @contextmanager
    def _changed(self, **values: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in values}
        try:
            vars(self).update(values)
            yield
        finally:
            vars(self).update(before)


def _thread_count(n_jobs: Any) -> int:
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one thread or -1 for all cores")
    count = check_count("n_jobs", n_jobs, -1024, 1024)
    return count if count > 0 else max(cpu_count() + 1 + count, 1)
