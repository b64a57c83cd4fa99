"""Keeps BLAS on one thread during a run, because its sums depend on the thread count."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is done once."""
    return ThreadpoolController()


def _release_setting() -> None:
    """threadpoolctl 3.8 lets one thread set BLAS until it leaves a block. Another may need to restore it."""
    with _thread_pools().limit():
        pass


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is process-wide, so concurrent runs share it and the last to end restores it."""
    global _users
    with _lock:
        if not _users:
            _limit.callback(_release_setting)
            _limit.callback(_thread_pools().limit(limits=1, user_api="blas").restore_original_limits)
            _release_setting()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


def _renew_lock() -> None:
    """A forked child has none of its parent's threads, so it must not wait for their lock."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
