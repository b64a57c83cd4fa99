"""Chooses where independent runs go: local processes or a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from joblib import ParallelBackendBase, effective_n_jobs, parallel_config

from .evolution.hooks import Hook

CONNECT_SECONDS = 10
_dask_task: ContextVar[Any] = ContextVar("dask_task", default=None)


class StopWhenCancelled(Hook):
    """Frees a Dask worker whose client has gone, as after Ctrl-C. Dask itself lets a task run to its end."""

    def after_generation(self, run: Any) -> bool:
        if (task := _dask_task.get()) is not None and task.state == "cancelled":
            # Returning True would mark a checkpoint as finished.
            raise InterruptedError("the task was cancelled")
        return False


def _run_on_worker(func: Any) -> Any:
    from distributed import get_worker

    worker = get_worker()
    token = _dask_task.set(worker.state.tasks[worker.get_current_task()])
    try:
        return func()
    finally:
        _dask_task.reset(token)


class _ClusterBackend(ParallelBackendBase):
    """Sends each task with its arguments, so that the scheduler can rerun it when its worker dies.

    joblib's own Dask backend parks large arguments on one worker, where they die with it.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client = client
        self.slots: int = sum(client.nthreads().values())

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(self.slots, 2)  # for 1, joblib would run the tasks in this process

    def submit(self, func: Any, callback: Any = None) -> Any:
        future = self.client.submit(_run_on_worker, func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        from distributed import KilledWorker

        try:
            return out.result()
        except KilledWorker as error:
            raise ChildProcessError(
                "a task killed every Dask worker that ran it; is memory short?"
            ) from error
        except CancelledError as error:
            raise ConnectionError(f"the Dask scheduler dropped a task: {error}") from error
        except RuntimeError as error:
            if self.client.status != "running":  # its loop may close before it cancels the task
                raise ConnectionError(f"the Dask scheduler dropped a task: {error}") from error
            if "deserialization" not in str(error):
                raise
            raise ImportError(
                "the Dask scheduler cannot load the task; install deap-cluster and your hooks' modules there"
            ) from error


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
        backend = _ClusterBackend(client)
        with parallel_config(backend=backend, n_jobs=-1):
            yield backend.slots
