import os
import signal
import socket
import sys
import time

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn.datasets import load_iris

from deap_cluster import LGPClassifier, parallel
from deap_cluster.cli import main
from deap_cluster.parallel import StopWhenCancelled, workers

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster.scheduler_address


def test_a_seed_gives_the_same_model_on_a_cluster_even_if_a_worker_is_killed(scheduler, tmp_path):
    X, y = load_iris(return_X_y=True)
    here, killed = os.getpid(), tmp_path / "killed"

    def fit(X, y, seed):
        if seed == 2 and os.getpid() != here and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        model = LGPClassifier(population_size=30, generations=3, random_state=seed).fit(X, y).model_
        return os.getpid(), model

    expected = [fit(X, y, seed)[1] for seed in range(5)]
    with workers(scheduler=scheduler) as slots:
        results = Parallel()(delayed(fit)(X, y, seed) for seed in range(5))
    assert slots == 2
    assert killed.exists()
    for (process, model), local in zip(results, expected, strict=True):
        assert process != here
        assert str(model) == str(local)
        assert np.array_equal(model.predict_proba(X), local.predict_proba(X))


def test_evaluate_reports_the_same_on_a_cluster_and_on_local_processes(scheduler, tmp_path, capsys):
    load_iris(as_frame=True).frame.to_csv(tmp_path / "iris.csv", index=False)
    command = ["evaluate", str(tmp_path / "iris.csv"), "--target", "target", "--json", "--method", "lgp"]
    reports = []
    for where in ([], ["--scheduler", scheduler], ["--n-jobs", "2"]):
        assert main([*command, "--population-size", "30", "--generations", "3", *where]) == 0
        reports.append(capsys.readouterr().out)
    assert reports[0] == reports[1] == reports[2]


def test_a_run_ends_when_its_client_has_gone(scheduler, tmp_path):
    def fit():
        hooks = [lambda *_: (tmp_path / "started").touch(), StopWhenCancelled()]
        try:
            LGPClassifier(population_size=10, generations=10**9, hooks=hooks).fit(*load_iris(return_X_y=True))
        finally:
            (tmp_path / "ended").touch()

    def appears(name):
        return any((tmp_path / name).exists() or time.sleep(0.05) for _ in range(2400))

    with workers(scheduler=scheduler):
        pending = Parallel(return_as="generator")([delayed(fit)()])
        assert appears("started")
    assert appears("ended")
    with pytest.raises(ConnectionError, match="dropped a task"):
        next(pending)


def test_a_task_that_fails_raises_its_own_error(scheduler):
    with workers(scheduler=scheduler), pytest.raises(ValueError, match="invalid literal"):
        Parallel()(delayed(int)(text) for text in ("1", "x"))


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"cannot reach .* {address}"), workers(scheduler=address):
            pass


def test_without_dask_the_error_says_what_to_install(scheduler, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"deap-cluster\[dask\]"), workers(scheduler=scheduler):
        pass
