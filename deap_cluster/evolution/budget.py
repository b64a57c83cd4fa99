"""The time and threads that a run may use. Work is split the same way whatever they are."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from ..jit import compilations
from ..settings import check_count, check_number
from .interrupts import watching_for_ctrl_c

_LONGEST_CHUNK = 0.02  # seconds between chances to notice a deadline or Ctrl-C
_WORTH_THREADS = 3e-4  # seconds of work; waking a thread costs about a fifth of that


class OutOfTime(Exception):
    """The deadline passed in the middle of a generation, which the loop then discards."""


@dataclass(frozen=True)
class Budget:
    deadline: float = math.inf
    seconds: float = math.inf
    threads: int = 1
    pool: ThreadPoolExecutor | None = None
    abandonable: bool = False


_current: ContextVar[Budget] = ContextVar("budget")
_UNLIMITED = Budget()


def current_budget() -> Budget:
    return _current.get(_UNLIMITED)


def now() -> float:
    """The clock of all deadlines. It skips compilation, which would otherwise use up a first fit's time."""
    return time.monotonic() - compilations.seconds


def seconds_left() -> float:
    return current_budget().deadline - now()


def check_time() -> None:
    """Raise `OutOfTime` after the deadline, if the work can be done without. Building the model cannot."""
    if current_budget().abandonable and seconds_left() <= 0:
        raise OutOfTime


@contextmanager
def _using(budget: Budget) -> Iterator[None]:
    token = _current.set(budget)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def limits(max_time: float | None = None, n_jobs: int | None = None) -> Iterator[None]:
    """Set a time limit and a thread count. What is None is inherited from an enclosing run.

    Threads live only as long as the block, so none outlasts Ctrl-C or is lost in a fork.
    """
    budget = current_budget()
    outermost = _current.get(None) is None
    with watching_for_ctrl_c() if outermost else nullcontext(), ExitStack() as cleanup:
        if outermost:
            cleanup.enter_context(_one_blas_thread())
        if max_time is not None:
            seconds = check_number("max_time", max_time)
            budget = replace(budget, deadline=min(budget.deadline, now() + seconds), seconds=seconds)
        if n_jobs is not None:
            threads = _thread_count(n_jobs)
            pool = (
                cleanup.enter_context(ThreadPoolExecutor(threads - 1, "deap_cluster"))
                if threads > 1
                else None
            )
            budget = replace(budget, threads=threads, pool=pool)
        with _using(budget):
            yield


def until(deadline: float) -> Any:
    """A block with another deadline, earlier or later than the run's."""
    return _using(replace(current_budget(), deadline=deadline))


def abandonable() -> Any:
    """A block whose caller catches `OutOfTime`."""
    return _using(replace(current_budget(), abandonable=True))


def _thread_count(n_jobs: Any) -> int:
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one thread or -1 for all cores")
    count = check_count("n_jobs", n_jobs, -1024, 1024)
    return count if count > 0 else max(cpu_count() + 1 + count, 1)


def in_chunks(task: Callable[[int, int], Any], count: int, seconds_each: float) -> None:
    """Call `task(start, stop)` over range(count), on the run's threads. Items must be independent."""
    budget = current_budget()
    size = max(int(_LONGEST_CHUNK / seconds_each), 1)
    pool = budget.pool if count > 1 and count * seconds_each > _WORTH_THREADS else None
    if pool is None and count <= size:
        task(0, count)
        return
    chunks, start = [], 0
    while start < count:
        if pool is not None:  # ever smaller, so that the threads finish together
            share = math.ceil((count - start) / (2 * budget.threads))
            size = min(size, max(share, int(_WORTH_THREADS / 2 / seconds_each)))
        chunks.append((start, start := min(start + size, count)))
    chunks.reverse()

    def work() -> None:
        with _using(replace(budget, threads=1, pool=None)):  # a task that waited for the pool would deadlock
            try:
                while chunks:
                    try:
                        chunk = chunks.pop()
                    except IndexError:
                        return
                    task(*chunk)
                    if chunks:
                        check_time()
            finally:
                chunks.clear()

    helpers = [pool.submit(copy_context().run, work) for _ in range(budget.threads - 1)] if pool else []
    try:
        work()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()


@cache
def thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


def _give_up_blas() -> None:
    """threadpoolctl 3.8 lets one thread set BLAS until it leaves a block. Another may need to restore it."""
    with thread_pools().limit():
        pass


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """BLAS sums depend on its thread count. The setting is process-wide, so concurrent runs share it."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.callback(_give_up_blas)
            _blas_limit.callback(thread_pools().limit(limits=1, user_api="blas").restore_original_limits)
            _give_up_blas()
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def _forget_the_parents_run() -> None:
    """A forked child has none of its parent's threads, so it must not wait for them or for their lock."""
    global _blas_lock
    _blas_lock = threading.Lock()
    if _current.get(None) is not None:
        _current.set(_UNLIMITED)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_run)
