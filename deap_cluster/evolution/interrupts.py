"""Python drops a KeyboardInterrupt that lands in a finaliser or C callback, and numba compiles in many."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_pressed = False


def _note_and_raise(number: int, frame: Any) -> None:
    global _pressed
    _pressed = True
    raise KeyboardInterrupt


def raise_if_dropped() -> None:
    """Raise a Ctrl-C again, unless it is being handled."""
    on_main_thread = _pressed and threading.current_thread() is threading.main_thread()
    if on_main_thread and not isinstance(sys.exception(), KeyboardInterrupt):
        raise KeyboardInterrupt


@contextmanager
def watching_for_ctrl_c() -> Iterator[None]:
    """A block that ends in KeyboardInterrupt if Ctrl-C was pressed. A user's own handler is left alone."""
    global _pressed
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    try:
        signal.signal(signal.SIGINT, _note_and_raise)
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is _note_and_raise:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            raise_if_dropped()
        finally:
            _pressed = False
