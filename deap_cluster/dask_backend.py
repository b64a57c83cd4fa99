"""Runs joblib's tasks on a Dask cluster. Only `parallel` imports this, since Dask is an extra."""

from concurrent.futures import CancelledError
from typing import Any

from distributed import KilledWorker, WorkerPlugin, get_worker
from joblib import ParallelBackendBase


class CancelledTasks(WorkerPlugin):
    """Notes on each worker which of its running tasks no client waits for any more."""

    name = "deap-cluster-cancelled-tasks"
    idempotent = True

    def __init__(self) -> None:
        self.keys: set[Any] = set()

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if start == "executing" and finish in ("released", "cancelled"):
            self.keys.add(key)
        else:
            self.keys.discard(key)


def is_cancelled() -> bool:
    """Whether this thread runs a task of a `ClusterBackend` that has been cancelled."""
    try:
        worker = get_worker()
        key = worker.get_current_task()
    except (ValueError, KeyError):  # not in a task
        return False
    plugin = worker.plugins.get(CancelledTasks.name)
    return isinstance(plugin, CancelledTasks) and key in plugin.keys


class ClusterBackend(ParallelBackendBase):
    """Sends each task with its arguments, so that the scheduler can rerun it when its worker dies.

    joblib's own Dask backend parks large arguments on one worker, where they die with it.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client = client
        self.slots: int = sum(client.nthreads().values())
        client.register_plugin(CancelledTasks())

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(self.slots, 2)  # for 1, joblib would run the tasks in this process

    def submit(self, func: Any, callback: Any = None) -> Any:
        future = self.client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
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
