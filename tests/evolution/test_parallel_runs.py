"""Threads, processes and islands never change a result."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from deap import tools
from estimator_cases import ESTIMATORS, curved_table, outcome
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from deap_cluster import lgp, punn
from deap_cluster.evolution import Budget, evolve_islands

X, Y = curved_table(5000)  # enough work for threads to be used
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def fit(name, n_jobs=None, **settings):
    return outcome(ESTIMATORS[name](n_jobs=n_jobs, **settings).fit(X, Y), X)


def in_child(start_method, function, *arguments):
    with multiprocessing.get_context(start_method).Pool(1) as pool:
        return pool.apply_async(function, arguments).get(timeout=240)


@pytest.mark.parametrize("classes", [2, 3])
def test_any_n_jobs_gives_the_same_model(make_estimator, classes):
    table = curved_table(5000, classes)
    fits = [outcome(make_estimator(n_jobs=n_jobs).fit(*table), X) for n_jobs in (None, 2, 5, -1)]
    assert fits[1:] == fits[:-1]


def test_work_is_shared_among_the_threads_and_done_once():
    meeting, done = threading.Barrier(3, timeout=60), []

    def task(start, stop):
        if threading.get_ident() not in {thread for thread, _ in done}:
            meeting.wait()
        done.extend((threading.get_ident(), item) for item in range(start, stop))

    with (budget := Budget()).limited(n_jobs=3):
        budget.in_chunks(task, 100, seconds_each=1e-3)
    assert sorted(item for _, item in done) == list(range(100))
    assert len({thread for thread, _ in done}) == 3


def test_an_error_on_any_thread_is_raised():
    with (budget := Budget()).limited(n_jobs=2), pytest.raises(ZeroDivisionError):
        budget.in_chunks(lambda start, stop: 1 / (100 - stop), 100, seconds_each=1e-3)


def test_blas_threads_are_restored_by_whichever_run_ends_last():
    pools, first, second = threadpool_info(), Budget().limited(), Budget().limited()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {1}
        other.submit(second.__exit__, None, None, None).result()
    assert threadpool_info() == pools


def test_two_fits_at_once_equal_one_and_restore_the_blas_threads(estimator_name):
    alone, pools = fit(estimator_name), threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit, [estimator_name] * 2, [2, 2])) == [alone, alone]
    assert threadpool_info() == pools


@needs_fork
def test_threads_work_after_a_fork_also_from_inside_a_run(estimator_name):
    alone, forked = fit(estimator_name, 2), []
    assert in_child("fork", fit, estimator_name, 2) == alone

    def fork_once(gen, population, logbook):
        if gen == 1:
            forked.append(in_child("fork", fit, estimator_name))

    assert fit(estimator_name, 2, hooks=[fork_once]) == alone
    assert forked == [alone]


def test_threads_work_inside_a_parallel_grid_search(make_classifier):
    scores = []
    for n_jobs in (1, 2):
        search = GridSearchCV(make_classifier(n_jobs=n_jobs), {"generations": [2, 4]}, cv=2, n_jobs=n_jobs)
        with parallel_config(backend="threading"):
            scores.append(search.fit(X, Y).cv_results_["mean_test_score"].tolist())
    assert scores[0] == scores[1]


def islands(method, n_jobs=None, migrants=2, ngen=7):
    toolbox = method.make_toolbox(X[:100], Y[:100], random_state=0)
    populations = [toolbox.population(n=20) for _ in range(3)]
    return evolve_islands(
        populations, toolbox, method.evolve, ngen, interval=3, migrants=migrants, n_jobs=n_jobs
    )


def test_migration_spreads_each_islands_best_to_the_next(method):
    populations, logs = islands(method)
    assert [len(population) for population in populations] == [20] * 3
    for number, log in enumerate(logs):
        assert log.select("gen") == list(range(8))
        assert log[4]["max"] >= logs[number - 1][3]["max"]
        assert log[-1]["max"] == tools.selBest(populations[number], 1)[0].fitness.values[0]
    assert populations != islands(method, migrants=0)[0]


def everything(folder):
    """Each estimator's model with two threads, and the name of its checkpoint."""
    return [fit(name, 2, checkpoint=folder) for name in ESTIMATORS], sorted(os.listdir(folder))


def test_a_seed_gives_the_same_models_and_checkpoint_names_in_a_spawned_process(tmp_path):
    assert everything(tmp_path / "here") == in_child("spawn", everything, tmp_path / "there")


def test_islands_and_a_grid_search_give_the_same_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    search = partial(GridSearchCV, ESTIMATORS["lgp"](n_jobs=2), {"generations": [2, 4]}, cv=2)

    def results(n_jobs):
        scores = search(n_jobs=n_jobs).fit(X, Y).cv_results_["mean_test_score"].tolist()
        return islands(lgp, n_jobs), islands(punn, n_jobs), scores

    expected = results(None)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster,
        distributed.Client(cluster),
        parallel_config(backend="dask"),
    ):
        assert results(2) == expected


def test_an_islands_log_keeps_its_chapters():
    toolbox = lgp.make_toolbox(X, Y, random_state=0)
    stats = tools.MultiStatistics(size=tools.Statistics(len))
    stats.register("max", max)
    evolve = partial(lgp.evolve, stats=stats)
    (island,), (log,) = evolve_islands([toolbox.population(n=10)], toolbox, evolve, 5, interval=2)
    assert log.chapters["size"].select("gen") == list(range(6))
    assert log.chapters["size"][-1]["max"] == max(map(len, island))
