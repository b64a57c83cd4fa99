"""A run that stops, for any reason, resumes to exactly what it would have been."""

import os
import random
import shutil
import signal
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import released_samples
from deap import tools
from estimator_cases import curved_table, outcome
from probe import Probe
from sklearn.model_selection import GridSearchCV

from deap_cluster import LGPClassifier, PUNNClassifier, lgp, punn
from deap_cluster.evolution import checkpoint
from deap_cluster.evolution.checkpoint import read_checkpoint

X, Y = curved_table()
pytestmark = pytest.mark.filterwarnings("error:Starting afresh")
COSTS = {"alarm": 1, "miss": 1}
CONFIG = SimpleNamespace(costs=SimpleNamespace(miss=1))
SAMPLE = Path(__file__).parents[1] / "released" / "checkpoint_version_1.npz"


@pytest.mark.parametrize("classes", [2, 3])
def test_an_interrupted_fit_resumes_and_a_finished_one_is_not_run_again(make_estimator, classes, tmp_path):
    table = curved_table(classes=classes)
    whole = make_estimator().fit(*table)
    last = len(whole.logbook_) - 1
    with pytest.raises(KeyboardInterrupt):
        make_estimator(checkpoint=tmp_path, hooks=[Probe(last - 1)]).fit(*table)
    for expected in ([last - 1, last], []):
        resumed = make_estimator(checkpoint=tmp_path, hooks=[probe := Probe()], n_jobs=2, max_time=1e6)
        assert outcome(resumed.fit(*table), X) == outcome(whole, X)
        assert probe.seen == expected
    assert len(list(tmp_path.iterdir())) == 1


def test_a_resumed_run_asks_the_hook_that_stopped_it_again(make_estimator, tmp_path):
    (flag := tmp_path / "stop").touch()
    stopped = make_estimator(checkpoint=tmp_path, hooks=[lambda gen, *_: gen == 2 and flag.exists()])
    assert outcome(stopped.fit(X, Y), X) == outcome(stopped.fit(X, Y), X)
    flag.unlink()
    assert outcome(stopped.fit(X, Y), X) == outcome(make_estimator().fit(X, Y), X)


def test_fits_cut_short_by_max_time_add_up_to_a_whole_one(make_estimator, tmp_path, monkeypatch):
    whole, ticks = outcome(make_estimator().fit(X, Y), X), iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    for max_time in range(0, 120, 7):
        make_estimator(checkpoint=tmp_path, max_time=max_time).fit(X, Y)
    assert outcome(make_estimator(checkpoint=tmp_path).fit(X, Y), X) == whole


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_killed_at_random_moments_resumes_to_the_same_model(make_estimator, tmp_path, monkeypatch):
    whole = outcome(make_estimator(generations=40).fit(X, Y), X)
    monkeypatch.setattr(checkpoint, "_SHORTEST_INTERVAL", 0)
    monkeypatch.setattr(checkpoint, "_WORK_PER_SAVE", 0)  # so that most kills fall in the middle of a save

    class Killer(Probe):
        def after_generation(self, run):
            super().after_generation(run)
            if len(self.seen) == 2:
                signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
                signal.setitimer(signal.ITIMER_REAL, self.delay)

    endings = []
    for delay in np.random.default_rng(0).uniform(1e-4, 6e-3, 5):
        killer = Killer()
        killer.delay = delay
        if not (child := os.fork()):
            with suppress(BaseException):
                make_estimator(generations=40, checkpoint=tmp_path, hooks=[killer]).fit(X, Y)
            os._exit(0)
        endings.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    killer.delay = 0
    killer.after_generation = lambda run: killer.seen.append(run.generation)
    assert outcome(make_estimator(generations=40, checkpoint=tmp_path, hooks=[killer]).fit(X, Y), X) == whole
    assert -signal.SIGKILL in endings
    assert 0 not in killer.seen
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("random_state", [0, None])
def test_evolve_resumes_its_generators_log_hall_of_fame_variances_and_set_b(method, random_state, tmp_path):
    def run(probe, folder):
        random.seed(5)
        toolbox = method.make_toolbox(X, Y, random_state=random_state)
        toolbox.register("select", tools.selTournament, tournsize=3)
        stats = tools.MultiStatistics(size=tools.Statistics(len))
        stats.register("mean", np.mean)
        famous, stages = tools.HallOfFame(5), [punn.HEPCD(toolbox, [2, 9])] if method is punn else []
        control = {"stats": stats, "halloffame": famous, "hooks": [*stages, probe], "checkpoint": folder}
        population, log = method.evolve(toolbox.population(n=300), toolbox, 12, **control)
        archives = [stage.archive for stage in stages]
        return population, list(log), list(log.chapters["size"]), list(famous), archives, toolbox.state()

    with pytest.raises(KeyboardInterrupt):
        run(Probe(7), tmp_path)
    assert run(probe := Probe(), tmp_path) == run(Probe(), None)
    assert probe.seen[0] == 7


def test_a_run_of_screened_many_class_programs_resumes(tmp_path):
    table, fit = (
        curved_table(3000, 3),
        partial(LGPClassifier, population_size=200, generations=6, random_state=0),
    )
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path, hooks=[Probe(4)]).fit(*table)
    whole = fit().fit(*table)
    for _ in range(2):
        resumed = fit(checkpoint=tmp_path, hooks=[Probe()]).fit(*table)
        assert outcome(resumed, X) == outcome(whole, X)
        assert [each.fitness for each in resumed.population_] == [each.fitness for each in whole.population_]


def test_each_fold_and_setting_of_a_grid_search_has_its_own_file(make_classifier, tmp_path):
    search = GridSearchCV(make_classifier(checkpoint=tmp_path), {"population_size": [10, 12]}, cv=2)
    search.fit(X, Y)
    assert len(list(tmp_path.iterdir())) == 2 * 2 + 1


def test_any_change_to_data_seed_or_own_functions_gives_another_file(tmp_path):
    def scaled(factor):
        return lambda outputs, y: factor * np.mean((outputs > 0) == y)

    edited = X.copy()
    edited[5, 2] += 1e-9
    fits = [
        ({}, (X, Y)),
        ({}, (edited, Y)),
        ({}, (X, 1 - Y)),
        ({}, (X, Y, np.arange(len(Y)) % 2 + 1)),
        ({"random_state": 1}, (X, Y)),
        ({"primitives": ["add"]}, (X, Y)),
        ({"fitness": scaled(1)}, (X, Y)),
        ({"fitness": scaled(-1)}, (X, Y)),
        ({"fitness": lambda outputs, y: outputs @ y}, (X, Y)),
    ]
    for settings, data in fits * 2:
        small = {"population_size": 5, "generations": 1, "random_state": 0, "checkpoint": tmp_path}
        LGPClassifier(**small | settings).fit(*data)
    assert len(list(tmp_path.iterdir())) == len(fits)


def cost_of(mistakes):
    return sum(COSTS[kind] * count for kind, count in mistakes.items())


def costly(outputs, y):
    return -cost_of({"alarm": np.sum((outputs > 0) > y), "miss": np.sum((outputs > 0) < y)})


def test_a_global_that_an_own_function_reads_through_a_helper_counts_as_a_setting(tmp_path, monkeypatch):
    for miss in (1, 5, 1):
        monkeypatch.setitem(COSTS, "miss", miss)
        LGPClassifier(costly, population_size=5, generations=1, random_state=0, checkpoint=tmp_path).fit(X, Y)
    assert len(list(tmp_path.iterdir())) == 2


def by_attribute(outputs, y):
    return -np.sum((outputs > 0) > y) - CONFIG.costs.miss * np.sum((outputs > 0) < y)


def by_environment(outputs, y):
    return -np.sum((outputs > 0) > y) - int(os.getenv("COST_OF_A_MISS")) * np.sum((outputs > 0) < y)


@pytest.mark.parametrize("fitness", [by_attribute, by_environment])
@pytest.mark.filterwarnings("always:Starting afresh")
def test_a_cost_that_the_code_does_not_show_still_gives_a_fresh_fit(fitness, tmp_path, monkeypatch, recwarn):
    fit = partial(LGPClassifier, fitness, population_size=20, generations=5, random_state=0)
    for miss in (1, 20):
        monkeypatch.setattr(CONFIG.costs, "miss", miss)
        monkeypatch.setenv("COST_OF_A_MISS", str(miss))
        assert outcome(fit(checkpoint=tmp_path).fit(X, Y), X) == outcome(fit().fit(X, Y), X)
    assert fitness is by_attribute or "now get another fitness" in str(recwarn.pop().message)


def stop_at(last, gen, population, logbook):
    return gen >= last


class StopAt:
    def __init__(self, last):
        self.last, self.seen = last, []

    def __call__(self, gen, population, logbook):
        self.seen.append(gen)
        return gen >= self.last


@pytest.mark.parametrize(
    "hook_for",
    [
        StopAt,
        lambda last: StopAt(last).__call__,
        lambda last: partial(stop_at, last),
        lambda last: lambda gen, *_: gen >= last,
        lambda last: lambda gen, *_, limits={"last": last}: gen >= limits["last"],
    ],
)
def test_a_plain_hook_with_another_setting_starts_afresh_and_says_so(hook_for, tmp_path):
    fit = partial(LGPClassifier, population_size=10, random_state=0, checkpoint=tmp_path)
    fit(hooks=[hook_for(9)]).fit(X, Y)
    with pytest.warns(UserWarning, match="Starting afresh.* of plain hook 1 has changed"):
        assert len(fit(hooks=[hook_for(2)]).fit(X, Y).logbook_) == 3


def test_what_a_plain_hook_remembers_does_not_stop_a_run_from_resuming(tmp_path):
    fitted = LGPClassifier(population_size=10, random_state=0, checkpoint=tmp_path, hooks=[hook := StopAt(3)])
    fitted.fit(X, Y).fit(X, Y)
    assert hook.seen == [0, 1, 2, 3, 3]


def test_an_unseeded_fit_resumes_until_it_has_finished_and_then_starts_anew(tmp_path):
    fit = partial(LGPClassifier, population_size=10, generations=5, checkpoint=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        fit(hooks=[Probe(3)]).fit(X, Y)
    first = fit(hooks=[probe := Probe()]).fit(X, Y)
    assert probe.seen == [3, 4, 5]
    with pytest.warns(UserWarning, match="without a random_state"):
        assert fit(hooks=[Probe()]).fit(X, Y).logbook_ != first.logbook_


@pytest.mark.parametrize(("failures", "files"), [(1, 1), (10**6, 0)])
def test_a_save_that_fails_costs_one_warning_and_not_the_fit(
    make_estimator, failures, files, tmp_path, monkeypatch
):
    whole, attempts, replace = outcome(make_estimator().fit(X, Y), X), [], os.replace

    def locked(source, target):
        if str(target).endswith(".npz") and attempts.append(1) is None and len(attempts) <= failures:
            raise PermissionError(13, "Permission denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", locked)
    with pytest.warns(UserWarning, match=r"Could not save .*\(Permission denied\); the run goes on") as said:
        assert outcome(make_estimator(checkpoint=tmp_path).fit(X, Y), X) == whole
    assert (len(said), len(list(tmp_path.iterdir()))) == (1, files)


def flipped(content):
    middle = len(content) // 3
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda c: b"", lambda c: c[: len(c) // 2], flipped, lambda c: b"text"])
def test_a_damaged_file_is_reported_and_left_in_place(make_estimator, damage, tmp_path):
    make_estimator(checkpoint=tmp_path).fit(X, Y)
    [path] = tmp_path.iterdir()
    path.write_bytes(content := damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        make_estimator(checkpoint=tmp_path).fit(X, Y)
    assert path.read_bytes() == content


def test_a_newer_version_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(checkpoint, "VERSION", 2)
        LGPClassifier(generations=1, checkpoint=tmp_path).fit(X, Y)
    with pytest.raises(ValueError, match="format version 2"):
        LGPClassifier(generations=1, checkpoint=tmp_path).fit(X, Y)


def test_what_a_checkpoint_cannot_hold_is_named(tmp_path):
    toolbox, stats = lgp.make_toolbox(X, Y), tools.Statistics(len)
    stats.register("sizes", set)
    with pytest.raises(TypeError, match="cannot hold a set"):
        lgp.evolve(toolbox.population(n=5), toolbox, 1, stats=stats, checkpoint=tmp_path)
    assert not list(tmp_path.iterdir())


def sample_run(folder, ngen):
    toolbox = punn.make_toolbox(X, Y, max_nodes=2, random_state=0)
    stage, famous = punn.HEPCD(toolbox, [1]), tools.HallOfFame(2)
    control = {"hooks": [stage], "halloffame": famous, "checkpoint": checkpoint.Checkpoint(folder, "sample")}
    return *punn.evolve(toolbox.population(n=6), toolbox, ngen, **control), stage, famous


def test_a_stored_version_1_file_still_resumes(tmp_path):
    stored = read_checkpoint(SAMPLE)
    shutil.copy(SAMPLE, tmp_path / "sample.npz")
    population, log, stage, famous = sample_run(tmp_path, 5)
    assert (stored["generation"], log.select("gen")) == (2, list(range(6)))
    assert log[:3] == stored["log"]["entries"]
    assert np.array_equal(stage.archive[0].genes, stored["hooks"][0]["archive"]["genes"][0])
    assert famous[0].fitness.values[0] >= stored["best"]["scores"][0, 0]
    assert PUNNClassifier(max_nodes=2, generations=0, initial_population=SAMPLE).fit(X, Y).score(X, Y) > 0.6
    assert len(population) == 6


@pytest.mark.parametrize("name", ["lgp", "punn", "novelty"])
def test_a_released_checkpoint_opens_whole_and_its_individuals_mean_what_they_did(name):
    path = released_samples.FOLDER / f"{name}.npz"
    stored = read_checkpoint(path)
    assert [entry["best"] for entry in stored["log"]["entries"]] == [
        e["max"] for e in stored["log"]["entries"]
    ]
    resumed = released_samples.estimator(name, generations=0, initial_population=path)
    resumed.fit(*released_samples.table())
    best = stored["answer"] or stored["best"]
    assert any(
        np.array_equal(each.genes, best["genes"][best["scores"].argmax()]) for each in resumed.population_
    )
    if name != "novelty":  # its search now leaves rows out, for the threshold
        assert resumed.logbook_[0]["best"] == pytest.approx(best["scores"].max(), rel=0.02)
