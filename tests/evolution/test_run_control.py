"""Time limits, stalls, hooks, progress, starting populations and Ctrl-C."""

import itertools
import signal
import threading
import time

import numpy as np
import pytest
from deap import tools
from estimator_cases import curved_table, outcome
from probe import Probe
from sklearn.model_selection import GridSearchCV

from deap_cluster import LGPClassifier, PUNNClassifier, lgp
from deap_cluster.evolution import Budget, Hook
from deap_cluster.jit import compilations

X, Y = curved_table()
ENDLESS = 10**7


def interrupt_at(generation):
    def hook(gen, population, logbook):
        if gen == generation:
            signal.raise_signal(signal.SIGINT)

    return hook


@pytest.mark.parametrize("max_time", [0, 0.1])
def test_max_time_ends_an_endless_fit_with_a_model(make_estimator, max_time):
    fitted = make_estimator(generations=ENDLESS, max_time=max_time).fit(X, Y)
    assert np.isfinite(fitted.model_.scores(X)).all()
    assert len(fitted.logbook_) < ENDLESS


def test_work_outside_the_loop_such_as_building_the_model_is_finished_after_the_deadline():
    done = []
    with (budget := Budget()).limited(max_time=0):
        budget.in_chunks(lambda start, stop: done.extend(range(start, stop)), 5, seconds_each=1)
    assert done == list(range(5))


def test_time_spent_compiling_does_not_count_against_max_time(toolbox, method, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(compilations, "seconds", 0.0)

    def compile_slowly(gen, population, logbook):
        compilations.seconds += 60
        clock[0] += 61

    _, log = method.evolve(toolbox.population(n=10), toolbox, 9, max_time=3, hooks=[compile_slowly])
    assert len(log) == 3


def test_a_generous_max_time_changes_nothing(make_estimator):
    assert outcome(make_estimator(max_time=1e6).fit(X, Y), X) == outcome(make_estimator().fit(X, Y), X)


@pytest.mark.parametrize(("max_time", "generations"), [(5, 1), (50, 3)])
def test_max_time_cuts_into_a_slow_generation(toolbox, method, monkeypatch, max_time, generations):
    evaluate, calls = toolbox.evaluate, []
    monkeypatch.setattr(time, "monotonic", lambda: float(len(calls)))  # an evaluation takes a second
    toolbox.register("evaluate", lambda individual: calls.append(1) or evaluate(individual))
    population, log = method.evolve(toolbox.population(n=16), toolbox, ENDLESS, max_time=max_time)
    assert max_time <= len(calls) <= max_time + 1
    assert len(log) == generations
    assert all(each.fitness.valid for each in population)


def test_a_stall_ends_the_run_that_many_generations_after_the_last_gain(toolbox, method):
    _, log = method.evolve(toolbox.population(n=10), toolbox, ENDLESS, stall=4)
    best = log.select("max")
    assert best.index(max(best)) == len(best) - 5
    assert max(len(list(equal)) for _, equal in itertools.groupby(best)) == 5


def test_an_estimator_takes_a_stall(make_estimator):
    assert len(make_estimator(population_size=6, generations=5000, stall=2).fit(X, Y).logbook_) < 5000


def test_hooks_see_every_generation_and_any_of_them_can_stop_the_run(make_estimator):
    seen = []

    def watch(gen, population, logbook):
        seen.append((gen, len(logbook), all(each.fitness.valid for each in population)))

    fitted = make_estimator(hooks=[lambda gen, population, logbook: gen == 1, watch]).fit(X, Y)
    assert seen == [(0, 1, True), (1, 2, True)]
    assert len(fitted.logbook_) == 2


@pytest.mark.parametrize("classes", [2, 3])
def test_a_hook_that_only_watches_changes_nothing(make_estimator, classes):
    table = curved_table(classes=classes)
    watched = make_estimator(hooks=[lambda gen, population, logbook: None]).fit(*table)
    assert outcome(watched, X) == outcome(make_estimator().fit(*table), X)


def test_an_individual_that_a_hook_adds_is_evaluated_and_can_be_the_answer():
    champion = LGPClassifier(generations=30, random_state=0).fit(X, Y).program_
    del champion.fitness.values

    def add(gen, population, logbook):
        population[0] = champion

    fitted = LGPClassifier(population_size=5, generations=0, hooks=[add], random_state=0).fit(X, Y)
    assert fitted.program_ == champion
    assert fitted.n_evaluations_ == 6


def test_a_hook_object_is_started_shown_each_generation_and_finished(toolbox, method):
    events = []

    class Recorder(Hook):
        def start(self, run):
            events.append("start")

        def after_generation(self, run):
            events.append(run.generation)

        def finish(self, run):
            events.append("finish")

    method.evolve(toolbox.population(n=10), toolbox, 2, hooks=[Recorder()])
    assert events == ["start", 0, 1, 2, "finish"]


def test_progress_goes_to_standard_error_only_when_asked(make_estimator, capsys):
    quiet = outcome(make_estimator().fit(X, Y), X)
    assert "gen" not in capsys.readouterr().err
    assert outcome(make_estimator(verbose=True).fit(X, Y), X) == quiet
    shown = capsys.readouterr()
    assert "gen" in shown.err
    assert not shown.out


@pytest.mark.parametrize("source", ["list", "checkpoint"])
@pytest.mark.parametrize("kind", [LGPClassifier, PUNNClassifier])
def test_a_fit_can_start_from_an_earlier_population(kind, source, tmp_path):
    earlier = kind(population_size=40, generations=20, random_state=0, checkpoint=tmp_path).fit(X, Y)
    start = earlier.population_[::-1] if source == "list" else next(tmp_path.iterdir())
    kept = [each.genes.copy() for each in earlier.population_]
    later = kind(population_size=10, generations=2, initial_population=start).fit(X, Y)
    assert later.logbook_[0]["max"] == tools.selBest(earlier.population_, 1)[0].fitness.values[0]
    assert later.logbook_[0]["max"] >= earlier.logbook_[-1]["max"]
    assert np.array_equal(kept, [each.genes for each in earlier.population_])


def test_another_methods_population_is_refused():
    with pytest.raises(ValueError, match="a toolbox with other"):
        PUNNClassifier(initial_population=lgp.make_toolbox(X, Y).population(n=3)).fit(X, Y)


def test_ctrl_c_keeps_the_best_model_leaves_no_thread_and_is_raised_again(make_classifier):
    table, threads = curved_table(3000), set(threading.enumerate())
    stopped = make_classifier(generations=50, n_jobs=2, hooks=[interrupt_at(3)])
    with pytest.raises(KeyboardInterrupt):
        stopped.fit(*table)
    assert len(stopped.logbook_) == 4
    assert stopped.score(*table) > 0.65
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize("delay", [0.0, 0.002, 0.011])
def test_ctrl_c_in_the_middle_of_a_generation_keeps_a_whole_one(method, delay):
    toolbox = method.make_toolbox(*curved_table(5000), random_state=0)
    population = toolbox.population(n=200)
    timer = threading.Timer(delay, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))

    class Trigger(Hook):
        def after_generation(self, run):
            if run.generation == 1:
                timer.start()

    with pytest.raises(KeyboardInterrupt):
        method.evolve(population, toolbox, ENDLESS, n_jobs=2, hooks=[Trigger()])
    timer.join()
    assert [each.fitness.values for each in population] == toolbox.evaluate(population)
    assert len(tools.selBest(population, 200)) == 200


def test_ctrl_c_leaves_exact_scores_even_if_the_hooks_grace_has_passed(monkeypatch):
    monkeypatch.setattr("deap_cluster.evolution.loop._SHORTEST_GRACE", 0.0)
    toolbox = lgp.make_toolbox(*curved_table(5000), random_state=0)
    population = toolbox.population(n=200)
    with pytest.raises(KeyboardInterrupt):
        lgp.evolve(population, toolbox, ENDLESS, n_jobs=2, hooks=[Probe(1)])
    assert [each.fitness.values for each in population] == toolbox.evaluate(population)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_ctrl_c_that_python_drops_in_a_finaliser_still_ends_the_fit(make_estimator):
    class Finaliser:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    stopped = make_estimator(hooks=[lambda gen, population, logbook: gen == 1 and not Finaliser()])
    with pytest.raises(KeyboardInterrupt):
        stopped.fit(X, Y)
    assert len(stopped.logbook_) == 2
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert len(make_estimator().fit(X, Y).logbook_) > 2


def test_ctrl_c_ends_a_surrounding_grid_search(make_classifier):
    starts = []
    hooks = [lambda gen, population, logbook: starts.append(gen), interrupt_at(0)]
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(make_classifier(hooks=hooks), {"generations": [2, 3]}, cv=2).fit(X, Y)
    assert starts == [0]
