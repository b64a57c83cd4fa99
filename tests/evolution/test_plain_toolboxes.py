"""`evolve`, `evolve_islands` and `HEPCD` on toolboxes that know nothing of this package."""

import array
import operator
import random
import signal
import time
from functools import partial

import numpy as np
import pytest
from deap import algorithms, base, benchmarks, creator, gp, tools
from joblib import parallel_config
from probe import Probe

import deap_cluster
from deap_cluster import HEPCD, evolve, evolve_islands
from deap_cluster.evolution import WORST

creator.create("Lowest", base.Fitness, weights=(-1.0,))
creator.create("BothLowest", base.Fitness, weights=(-1.0, -1.0))
creator.create("AsList", list, fitness=creator.Lowest)
creator.create("AsArray", array.array, typecode="d", fitness=creator.Lowest)
creator.create("AsNumpy", np.ndarray, fitness=creator.Lowest)
creator.create("AsTree", gp.PrimitiveTree, fitness=creator.Lowest)
creator.create("TwoObjectives", list, fitness=creator.BothLowest)
creator.create("Strategy", array.array, typecode="d")
SEQUENCES = [creator.AsList, creator.AsArray, creator.AsNumpy]


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def sphere(kind=creator.AsList):
    toolbox = base.Toolbox()
    toolbox.register("individual", lambda: kind([random.uniform(-2, 2) for _ in range(4)]))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", benchmarks.sphere)
    toolbox.register("mate", tools.cxBlend, alpha=0.3)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.3, indpb=0.5)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("refine", halve)
    return toolbox


def halve(individual):
    for place in range(len(individual)):
        individual[place] /= 2


def trees():
    primitives, points = gp.PrimitiveSet("main", 1), np.linspace(-1, 1, 9)
    for function in (operator.add, operator.mul):
        primitives.addPrimitive(function, 2)
    toolbox = base.Toolbox()
    toolbox.register("individual", lambda: creator.AsTree(gp.genFull(primitives, 1, 2)))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("errors", lambda tree: gp.compile(tree, primitives)(points) - points**3 - points)
    toolbox.register("evaluate", lambda tree: (np.mean(toolbox.errors(tree) ** 2),))
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutNodeReplacement, pset=primitives)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("refine", gp.mutShrink)
    return toolbox


def contents(population):
    return [(type(each), list(each), each.fitness.values) for each in population]


@pytest.mark.parametrize("make", [*(partial(sphere, kind) for kind in SEQUENCES), trees])
def test_without_an_elite_it_is_ea_simple_to_the_last_bit(make):
    results, toolbox = [], make()
    for loop in (partial(evolve, elitism=0), partial(algorithms.eaSimple, verbose=False)):
        random.seed(1)
        famous = tools.HallOfFame(3, similar=lambda a, b: list(a) == list(b))
        population, log = loop(
            toolbox.population(n=20), toolbox, ngen=6, cxpb=0.6, mutpb=0.3, halloffame=famous
        )
        results.append((contents(population), contents(famous), log.select("nevals")))
    assert results[0] == results[1]


@pytest.mark.parametrize("kind", SEQUENCES)
def test_the_log_follows_the_best_of_a_minimised_fitness_which_the_elite_keeps(kind):
    toolbox = sphere(kind)
    returned, log = evolve(population := toolbox.population(n=30), toolbox, 25)
    best = log.select("best")
    assert returned is population
    assert best == sorted(best, reverse=True)
    assert best[-1] == min(map(toolbox.evaluate, population))[0] < best[0] / 10
    assert len(set(map(id, population))) == 30


def test_nsga2_picks_survivors_and_a_tournament_picks_parents():
    toolbox, sizes = sphere(creator.TwoObjectives), []
    toolbox.register("evaluate", lambda x: (np.sum(np.square(x)), np.sum(np.square(np.add(x, 1)))))
    toolbox.register("select", lambda pool, k: sizes.append(len(pool)) or tools.selNSGA2(pool, k))
    population, _ = evolve(toolbox.population(n=20), toolbox, 30, mutpb=0.8)
    assert len(tools.sortNondominated(population, 20, first_front_only=True)[0]) == 20
    assert max(sizes) > 30
    toolbox.register("select", tools.selLexicase)
    random.seed(2)
    ours = evolve(toolbox.population(n=10), toolbox, 3, elitism=0)[0]
    random.seed(2)
    assert ours == algorithms.eaSimple(toolbox.population(n=10), toolbox, 0.5, 0.2, 3, verbose=False)[0]


def test_a_fitness_with_an_order_of_its_own_decides_the_elite():
    class NearestOne(base.Fitness):
        weights = (-1.0,)

        def __lt__(self, other):
            return abs(self.values[0] - 1) > abs(other.values[0] - 1)

    toolbox = sphere()
    for each in (population := toolbox.population(n=20)):
        each.fitness = NearestOne()
    gaps = np.abs(np.subtract(evolve(population, toolbox, 10)[1].select("best"), 1)).tolist()
    assert gaps == sorted(gaps, reverse=True)


def test_nan_is_the_worst_also_when_minimising():
    toolbox = sphere()
    toolbox.register("evaluate", lambda x: (np.nan if x[0] < 0 else x[0],))
    population, log = evolve(toolbox.population(n=20), toolbox, 0)
    assert max(each.fitness.values[0] for each in population) == -WORST
    assert 0 < log[0]["best"] < 1


def test_it_stops_for_time_a_stall_a_hook_and_ctrl_c(monkeypatch):
    toolbox, calls = sphere(), []
    toolbox.register("evaluate", lambda x: calls.append(1) or (1.0,))
    run = partial(evolve, toolbox=toolbox, ngen=10**6)
    assert len(run(toolbox.population(n=5), stall=3)[1]) == 4
    assert len(run(toolbox.population(n=5), hooks=[lambda gen, *_: gen == 2])[1]) == 3
    with pytest.raises(KeyboardInterrupt):
        run(population := toolbox.population(n=5), hooks=[lambda gen, *_: gen and signal.raise_signal(2)])
    assert all(each.fitness.valid for each in population)
    calls.clear()
    monkeypatch.setattr(time, "monotonic", lambda: float(len(calls)))
    run(toolbox.population(n=10), max_time=35)
    assert len(calls) in (35, 36)


def test_a_function_serves_as_validation_and_rows_cannot():
    toolbox = sphere()
    _, log = evolve(toolbox.population(n=10), toolbox, 3, validation=lambda x: 2 * toolbox.evaluate(x)[0])
    assert log.select("validation") == [2 * each for each in log.select("best")]
    for keywords, cause in [
        ({"validation": ([[1]], [1])}, "function of an"),
        ({"batch_size": 5}, "make_toolbox"),
    ]:
        with pytest.raises(ValueError, match=cause):
            evolve(toolbox.population(n=10), toolbox, 3, **keywords)


@pytest.mark.parametrize("kind", SEQUENCES)
def test_sequences_of_numbers_resume_with_their_attributes_and_archive(kind, tmp_path):
    def run(interrupt, folder):
        random.seed(3)
        np.random.seed(3)
        toolbox = sphere(kind)
        toolbox.register("mutate", tools.mutESLogNormal, c=1.0, indpb=0.5)
        toolbox.register("refine", lambda x: (np.random.random() < 0.7 and halve(x)) or None)
        for each in (population := toolbox.population(n=12)):
            each.strategy = creator.Strategy([0.3] * 4)
        stage = HEPCD(toolbox, [2, 6], share=0.5)
        _, log = evolve(population, toolbox, 8, hooks=[stage, interrupt], checkpoint=folder)
        return contents(population + stage.archive), [(type(x.strategy), x.strategy) for x in population], log

    with pytest.raises(KeyboardInterrupt):
        run(Probe(5), tmp_path)
    assert run(resumed := Probe(), tmp_path) == run(Probe(), None)
    assert resumed.seen == [5, 6, 7, 8]


def test_a_checkpoint_of_trees_is_refused_before_any_work(tmp_path):
    toolbox = trees()
    with pytest.raises(TypeError, match="sequences of numbers, and this AsTree holds a"):
        evolve(population := toolbox.population(n=5), toolbox, 3, checkpoint=tmp_path)
    assert not population[0].fitness.valid


def test_another_global_seed_does_not_resume(tmp_path):
    toolbox = sphere()
    start = toolbox.population(n=10)

    def run(seed, folder):
        random.seed(seed)
        return evolve(list(map(toolbox.clone, start)), toolbox, 4, checkpoint=folder)

    run(1, tmp_path)
    with pytest.warns(UserWarning, match="seeded differently"):
        assert run(2, tmp_path) == run(2, None)


@pytest.mark.parametrize("kind", SEQUENCES)
def test_hepcd_refines_the_fittest_of_each_cluster_and_leaves_the_population_alone(kind):
    toolbox = sphere(kind)
    population = evolve(toolbox.population(n=80), toolbox, 0)[0]
    before, hook = contents(population), HEPCD(toolbox, describe=lambda x: np.sign(x), clusters=3)
    added = hook.run_stage(population)
    [stage] = hook.stages
    assert stage.vectors.tolist() == np.sign(tools.selBest(population, 20)).tolist()
    assert stage.merits[stage.chosen].tolist() == [stage.merits[stage.clusters == k].min() for k in range(3)]
    assert stage.refined_merits == pytest.approx(stage.merits[stage.chosen] / 4)
    assert added.fitness.values == toolbox.evaluate(added) == (min(stage.refined_merits),)
    assert contents(population) == before


def test_hepcd_takes_trees_with_a_description_and_never_keeps_a_harmful_refinement():
    toolbox = trees()
    with pytest.raises(ValueError, match="describe"):
        evolve(toolbox.population(n=20), toolbox, 0, hooks=[HEPCD(toolbox)])
    _, log = evolve(
        toolbox.population(n=40), toolbox, 8, hooks=[hook := HEPCD(toolbox, describe=toolbox.errors)]
    )
    assert [stage.generation for stage in hook.stages] == [4, 6, 8]
    assert hook.best.fitness.values == toolbox.evaluate(hook.best) <= (log[-1]["best"],)


def test_a_slow_refinement_at_the_deadline_is_kept_and_no_other_is_begun(monkeypatch):
    toolbox, clock = sphere(), [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    toolbox.register("refine", lambda x: clock.__setitem__(0, clock[0] + 100) or halve(x))
    _, log = evolve(toolbox.population(n=40), toolbox, 9, hooks=[hook := HEPCD(toolbox, [1])], max_time=5)
    assert (clock, len(log)) == ([100], 2)
    assert hook.best.fitness.values[0] == pytest.approx(log[-1]["best"] / 4)


def test_hepcd_names_a_missing_or_wrong_local_search():
    toolbox = sphere()
    toolbox.register("refine", lambda x: [0.0] * 4)
    with pytest.raises(TypeError, match="refine must return an individual"):
        HEPCD(toolbox).run_stage(toolbox.population(n=5))
    toolbox.unregister("refine")
    with pytest.raises(ValueError, match="`refine`"):
        evolve(toolbox.population(n=5), toolbox, hooks=[HEPCD(toolbox)])


def test_islands_repeat_in_other_processes_and_pass_on_their_best():
    def run(n_jobs):
        random.seed(4)
        toolbox = sphere()
        populations = [toolbox.population(n=10) for _ in range(3)]
        return evolve_islands(populations, toolbox, ngen=6, interval=3, migrants=1, mutpb=0.5, n_jobs=n_jobs)

    islands, logs = run(1)
    with parallel_config(backend="loky"):
        elsewhere = run(2)
    assert elsewhere == (islands, logs)
    assert type(elsewhere[0][0][0]) is creator.AsList is SEQUENCES[0]
    for number, log in enumerate(logs):
        assert log[4]["best"] <= logs[number - 1][3]["best"]
        assert log.select("seconds") == sorted(log.seconds)
        assert len(log.seconds) == len(log) == 7


def test_islands_end_on_time_and_refuse_what_would_see_one_stretch():
    toolbox = sphere()
    populations = [toolbox.population(n=10) for _ in range(2)]
    assert list(map(len, deap_cluster.evolve_islands(populations, toolbox, ngen=10**6, max_time=0)[1])) == [
        1,
        1,
    ]
    with pytest.raises(ValueError, match="halloffame"):
        evolve_islands(populations, toolbox, halloffame=tools.HallOfFame(1))


def test_islands_run_deaps_own_loops():
    toolbox = sphere()
    populations = [toolbox.population(n=10) for _ in range(2)]
    settings = {"cxpb": 0.5, "mutpb": 0.2, "verbose": False}
    _, logs = evolve_islands(populations, toolbox, algorithms.eaSimple, 5, interval=2, **settings)
    assert [log.select("gen") for log in logs] == [list(range(6))] * 2


def test_hepcd_asks_for_a_description_before_the_run_starts():
    toolbox, seen = sphere(), []
    toolbox.register("refine", lambda individual: individual)
    population = toolbox.population(n=10)
    population[0].append(1.0)
    hooks = [lambda gen, *_: seen.append(gen), deap_cluster.HEPCD(toolbox)]
    with pytest.raises(ValueError, match="describe"):
        deap_cluster.evolve(population, toolbox, 20, hooks=hooks)
    assert seen == []
