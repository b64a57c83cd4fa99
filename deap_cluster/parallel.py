"""Chooses where independent runs go: local processes or a Dask cluster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import effective_n_jobs, parallel_config

from .evolution.run import Hook

CONNECT_SECONDS = 10


class StopWhenCancelled(Hook):
    """Frees a Dask worker whose client has gone, as after Ctrl-C. Dask itself lets a task run to its end."""

    def after_generation(self, run: Any) -> bool:
        if sys.modules.get("distributed"):  # otherwise this is no worker, and Dask may not be installed
            from .dask_backend import is_cancelled

            if is_cancelled():  # returning True would mark a checkpoint as finished
                raise InterruptedError("the task was cancelled")
        return False


@contextmanager
def workers(n_jobs: int | None = 1, scheduler: str | None = None) -> Iterator[int]:
    """Make `joblib.Parallel()` use `n_jobs` local processes, or the Dask cluster at the address `scheduler`.

    Yields how many tasks can run at once.
    """
    if scheduler is None:
        with parallel_config(backend="loky", n_jobs=n_jobs):
            yield effective_n_jobs(n_jobs)
        return
    try:
        from distributed import Client

        from .dask_backend import ClusterBackend
    except ImportError as error:
        raise ImportError("a scheduler needs Dask; run: pip install 'deap-cluster[dask]'") from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise ConnectionError(f"the Dask scheduler at {scheduler} has no workers") from error
        backend = ClusterBackend(client)
        with parallel_config(backend=backend, n_jobs=-1):
            yield backend.slots
