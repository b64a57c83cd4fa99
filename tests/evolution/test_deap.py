"""The toolboxes work in stock DEAP, and our loops obey whatever is registered in them."""

import copy
import functools
import math
import multiprocessing
import pickle
import random

import numpy as np
import pytest
from deap import algorithms, base, gp, tools
from estimator_cases import curved_table

from deap_cluster import lgp, punn
from deap_cluster.evolution import WORST
from deap_cluster.punn.structure import STRUCTURAL_MUTATIONS

SHARED = ("individual", "clone", "map", "evaluate", "mutate", "select")
PUNN_ONLY = ("mutate_parametric", "mutate_structural", *STRUCTURAL_MUTATIONS, "accept", "cluster", "refine")
ALIASES = [pytest.param(lgp, alias, id=f"lgp-{alias}") for alias in (*SHARED, "mate")] + [
    pytest.param(punn, alias, id=f"punn-{alias}") for alias in SHARED + PUNN_ONLY
]


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def ea_simple(toolbox, size=40, ngen=8, **records):
    cxpb = 0.5 if hasattr(toolbox, "mate") else 0.0
    return algorithms.eaSimple(toolbox.population(n=size), toolbox, cxpb, 0.6, ngen, verbose=False, **records)


def assert_current(toolbox, population):
    fresh = np.array([toolbox.evaluate(each) for each in population])
    np.testing.assert_allclose([each.fitness.values for each in population], fresh, rtol=1e-12)


def test_ea_simple_improves_and_keeps_a_hall_of_fame(toolbox):
    famous, stats = tools.HallOfFame(5), tools.Statistics(lambda each: each.fitness.values[0])
    stats.register("mean", np.mean)
    population, log = ea_simple(toolbox, halloffame=famous, stats=stats)
    assert isinstance(toolbox, base.Toolbox)
    assert log[-1]["mean"] > log[0]["mean"]
    assert len({each.genes.tobytes() for each in famous}) == 5
    assert_current(toolbox, population + list(famous))


def test_mu_plus_lambda_with_nsga2_fills_a_pareto_front():
    X, _ = curved_table()
    toolbox, front = lgp.make_toolbox(X, X.sum(axis=1) > 0, size_objective=True), tools.ParetoFront()
    toolbox.register("select", tools.selNSGA2)
    algorithms.eaMuPlusLambda(toolbox.population(n=30), toolbox, 30, 30, 0.4, 0.5, 8, None, front, False)
    assert len(front) > 1
    assert not any(a.fitness.dominates(b.fitness) for a in front for b in front)
    assert_current(toolbox, front)


def test_mig_ring_moves_the_best_to_the_next_island(toolbox):
    islands = [ea_simple(toolbox, 10, 1)[0] for _ in range(3)]
    best = [tools.selBest(island, 1)[0] for island in islands]
    tools.migRing(islands, 1, tools.selBest)
    assert all(best[number - 1] in island for number, island in enumerate(islands))


@pytest.mark.parametrize("loop", ["stock", "ours"])
def test_history_records_a_genealogy(loop):
    toolbox, history = lgp.make_toolbox(*curved_table()), tools.History()
    toolbox.decorate("mate", history.decorator)
    toolbox.decorate("mutate", history.decorator)
    history.update(population := toolbox.population(n=20))
    if loop == "stock":
        algorithms.eaSimple(population, toolbox, 0.7, 0.9, 5, verbose=False)
    else:
        lgp.evolve(population, toolbox, 5)
    assert all(history.genealogy_history[each.history_index] == each for each in population)
    assert max(len(history.getGenealogy(each)) for each in population) > 5


def test_a_static_limit_holds_in_our_loop():
    toolbox = lgp.make_toolbox(*curved_table())
    for alias in ("mate", "mutate"):
        toolbox.decorate(alias, gp.staticLimit(len, 4))
    population = [each for each in toolbox.population(n=200) if len(each) <= 4]
    assert max(map(len, lgp.evolve(population, toolbox, 15)[0])) == 4


def test_a_spawned_pool_serves_as_map():
    def halved(a):
        return a / 2

    makers = [functools.partial(lgp.make_toolbox, primitives=["add", "mul", halved]), punn.make_toolbox]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for make, method in zip(makers, (lgp, punn), strict=True):
            results = []
            for pooled in (False, True):
                random.seed(1)
                toolbox = make(*curved_table())
                if pooled:
                    toolbox.register("map", pool.map)
                population, log = method.evolve(ea_simple(toolbox, 12, 2)[0], toolbox, 2)
                results.append((population, list(log)))
            assert results[0] == results[1]


def test_individuals_are_values_that_own_their_genes(toolbox, method):
    population, _ = method.evolve(toolbox.population(n=10), toolbox, 2)
    assert all(each.genes.flags.owndata for each in population)
    original = population[0]
    original.notes = [1]
    for twin in (toolbox.clone(original), copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        assert (twin == original) is True
        assert (twin.fitness, twin.notes) == (original.fitness, [1])
        twin.notes.append(2)
        for _ in range(5):
            assert toolbox.mutate(twin)[0] is twin
        assert (twin != original, twin.fitness.valid) == (True, False)
        assert (original.fitness.valid, original.notes) == (True, [1])


def test_operators_take_a_whole_population(toolbox):
    population = toolbox.population(n=20)
    assert toolbox.evaluate(population) == [toolbox.evaluate(each) for each in population]
    mutants = toolbox.mutate(list(map(toolbox.clone, population)))
    assert sum(a != b for a, b in zip(population, mutants, strict=True)) > 10
    assert toolbox.evaluate([]) == toolbox.mutate([]) == list(toolbox.map(toolbox.evaluate, [])) == []


def test_random_seed_repeats_a_run_even_after_make_toolbox(method):
    runs = []
    for seed in (3, 3, 4):
        toolbox = method.make_toolbox(*curved_table())
        random.seed(seed)
        runs.append(method.evolve(toolbox.population(n=20), toolbox, 4))
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize("how", ["register", "decorate"])
@pytest.mark.parametrize(("method", "alias"), ALIASES)
def test_our_loops_call_a_replaced_or_decorated_alias(method, alias, how):
    toolbox, calls = method.make_toolbox(*curved_table(classes=3), random_state=0), []

    def counted(function):
        @functools.wraps(function)
        def wrapper(*arguments, **keywords):
            calls.append(alias)
            return function(*arguments, **keywords)

        return wrapper

    if how == "register":
        toolbox.register(alias, counted(getattr(toolbox, alias)))
    else:
        toolbox.decorate(alias, counted)
    hooks = [punn.HEPCD(toolbox)] if method is punn else []
    population, log = method.evolve(toolbox.population(n=20), toolbox, 4, hooks=hooks)
    assert calls
    assert log[-1]["max"] >= log[0]["max"]
    assert_current(toolbox, population)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_replaced_evaluation_steers_the_search(method, classes):
    toolbox = method.make_toolbox(*curved_table(classes=classes), random_state=0)
    toolbox.register("evaluate", lambda individual: (1 - 1 / (1 + len(individual)),))
    population = toolbox.population(n=40)
    longest = max(map(len, population))
    method.evolve(population, toolbox, 25)
    assert np.median(list(map(len, population))) > longest
    assert_current(toolbox, population)


def test_a_replaced_mutation_that_changes_nothing_leaves_only_the_first_individuals(toolbox, method):
    toolbox.register("mutate", lambda individual: (individual,))
    toolbox.register("mate", lambda first, second: (first, second))
    first = toolbox.population(n=10)
    assert all(each in first for each in method.evolve(list(first), toolbox, 5)[0])


def test_keywords_given_when_registering_reach_a_builtin_operator():
    toolbox = lgp.make_toolbox(*curved_table(), random_state=0)
    toolbox.register("select", toolbox.select, tournsize=500)
    population, _ = lgp.evolve(toolbox.population(n=10), toolbox, 1, cxpb=0, mutpb=0)
    assert all(each == population[0] for each in population)


@pytest.mark.parametrize("broken", [math.nan, math.inf])
def test_no_nan_or_infinity_from_a_replaced_evaluation_reaches_a_fitness(toolbox, method, broken):
    toolbox.register("evaluate", lambda individual: (broken if len(individual) % 2 else 0.5,))
    population, log = method.evolve(toolbox.population(n=20), toolbox, 0)
    assert {each.fitness.values for each in population} == {(0.5,), (WORST,)}
    assert log[0]["max"] == 0.5


@pytest.mark.parametrize(
    ("alias", "function", "cause"),
    [
        ("mutate", lambda individual: individual, "tuple of 1 individual"),
        ("evaluate", lambda individual: (1, 2), "1 value"),
        ("evaluate", lambda individual: None, "1 value"),
        ("select", lambda population, k: [], "empty"),
    ],
)
def test_an_operator_that_breaks_deaps_protocol_is_explained(toolbox, method, alias, function, cause):
    toolbox.register(alias, function)
    with pytest.raises((TypeError, ValueError), match=cause):
        method.evolve(toolbox.population(n=10), toolbox, 1)


def test_our_loop_fills_statistics_and_halls_of_fame_as_deap_would(toolbox, method):
    ours, expected, sizes = tools.HallOfFame(4), tools.HallOfFame(4), []
    stats = tools.MultiStatistics(size=tools.Statistics(len))
    stats.register("max", max)

    def watch(gen, population, logbook):
        expected.update(population)
        sizes.append(max(map(len, population)))

    _, log = method.evolve(toolbox.population(n=30), toolbox, 10, stats=stats, halloffame=ours, hooks=[watch])
    assert list(ours) == list(expected)
    assert log.chapters["size"].select("max") == sizes
    assert log.select("gen") == list(range(11))
    assert "nevals" in str(log)


def test_a_population_from_other_rows_is_evaluated_afresh_and_compiles_on_the_new_scale(toolbox, method):
    X, y = curved_table(seed=1)
    other = method.make_toolbox(10 * X + 5, y, random_state=0)
    population, _ = method.evolve(toolbox.population(n=30), toolbox, 10)
    assert_current(other, method.evolve(population, other, 0)[0])
    model = other.compile(tools.selBest(population, 1)[0])
    assert np.mean(model.predict(10 * X + 5) == y) > 0.7


@pytest.mark.parametrize("settings", [{"program_length": 8}, {"size_objective": True}])
def test_a_population_of_another_shape_is_refused(settings):
    population = lgp.make_toolbox(*curved_table(), **settings).population(n=5)
    with pytest.raises(ValueError, match=r"another toolbox|a toolbox with other"):
        lgp.evolve(population, lgp.make_toolbox(*curved_table()), 1)


def test_the_papers_product_unit_generation_can_be_written_from_public_aliases():
    toolbox = punn.make_toolbox(*curved_table())

    def evaluated(network):
        network.fitness.values = toolbox.evaluate(network)
        return network

    def generation(population):
        ranked, tenth = tools.selBest(population, len(population)), len(population) // 10
        children = []
        for parent in ranked[:tenth]:
            (child,) = toolbox.mutate_parametric(toolbox.clone(parent))
            children.append(toolbox.accept(parent, evaluated(child)))
        for parent in ranked[tenth:]:
            (child,) = toolbox.mutate_structural(toolbox.clone(parent))
            children.append(evaluated(child))
        survivors = tools.selBest([*children, ranked[0]], len(population) - tenth)
        return survivors + list(map(toolbox.clone, survivors[:tenth]))

    population = list(map(evaluated, toolbox.population(n=100)))
    first = max(each.fitness for each in population)
    for _ in range(30):
        population = generation(population)
    assert max(each.fitness for each in population).values[0] > max(first.values[0], 0.7)
    assert toolbox.success_rule.variances != (0.01, 0.1)


def test_no_fitness_is_carried_over_from_other_labels_even_within_a_mixed_population(toolbox, method):
    X, y = curved_table()
    other = method.make_toolbox(X, y[::-1], random_state=0)
    own, foreign = (method.evolve(each.population(n=10), each, 2)[0] for each in (other, toolbox))
    population, log = method.evolve(own + foreign, other, 0)
    assert_current(other, population)
    assert log.select("nevals") == [10]


def test_a_population_that_cannot_be_updated_is_refused_before_the_run(toolbox, method):
    with pytest.raises(TypeError, match="list of individuals, not tuple"):
        method.evolve(tuple(toolbox.population(n=5)), toolbox, 1)
