"""The `deap-cluster` command."""

import io
import os
import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from importlib import import_module

from .arguments import make_parser

INTERRUPTED = 130
PIPE_CLOSED = 141
_HOMES = {
    "fit": ".fitting",
    "evaluate": ".fitting",
    "predict": ".predicting",
    "score": ".reviewing",
    "refit": ".reviewing",
    "report": ".reviewing",
    "export": ".exporting",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = make_parser().parse_args(argv)
    try:
        # Imported late, so that a command waits only for the libraries that it needs.
        getattr(import_module(_HOMES[options.command], __name__), options.command)(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("deap-cluster: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return PIPE_CLOSED
    except (ValueError, OSError, ImportError, MemoryError, BrokenExecutor) as error:
        print(f"deap-cluster: error: {_one_line(error)}", file=sys.stderr)
        return 1
    return 0


def _one_line(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines())
