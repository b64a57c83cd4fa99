"""Levenberg-Marquardt refinement, and the stages that use it."""

import numpy as np
import pytest
from deap import algorithms, tools
from estimator_cases import curved_table
from twins import network_loss

from deap_cluster import PUNNClassifier, punn
from deap_cluster.punn import Network
from deap_cluster.punn.refinement import Residuals


def toolbox_for(rows=150, classes=2, **settings):
    return punn.make_toolbox(*curved_table(rows, classes), random_state=0, **settings)


def evolved(toolbox, ngen=10):
    return punn.evolve(toolbox.population(n=60), toolbox, ngen)[0]


def accuracy(toolbox, network):
    return np.mean(toolbox.compile(network).predict(toolbox.data.cells) == toolbox.data.targets)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_jacobian_matches_finite_differences_and_the_squares_the_loss(classes):
    toolbox = toolbox_for(classes=classes, sample_weight=np.arange(150) % 3 + 1)
    for network in tools.selBest(evolved(toolbox), 10)[::3]:
        residuals, weights = Residuals(network, toolbox.evaluation), network.weights
        differences = [
            (residuals(weights + shift) - residuals(weights - shift)) / 2e-6
            for shift in 1e-6 * np.eye(len(weights))
        ]
        np.testing.assert_allclose(residuals.jacobian(weights)[1], differences, rtol=1e-4, atol=1e-6)
        assert np.mean(residuals(weights) ** 2) / 2 == pytest.approx(network_loss(network, toolbox), rel=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_refinement_lowers_the_loss_of_a_copy_and_adds_no_connection(classes):
    toolbox = toolbox_for(classes=classes)
    for network in toolbox.population(n=3) + evolved(toolbox)[:3]:
        before = toolbox.clone(network)
        refined = toolbox.refine(network)
        assert network == before
        assert network_loss(refined, toolbox) < network_loss(network, toolbox)
        assert not refined.exponents[network.exponents == 0].any()


def test_refinement_moves_a_saturated_network():
    toolbox = toolbox_for()
    network = Network.from_weights(toolbox.space, [[1, 0, 0, 0, 0]], [[20_000]], [-30_000])
    assert (Residuals(network, toolbox.evaluation)(network.weights) == 0).sum() > 30
    assert network_loss(toolbox.refine(network), toolbox) < network_loss(network, toolbox) / 2


def test_refinement_takes_more_parameters_than_rows():
    toolbox = toolbox_for(rows=4)
    network = Network.from_weights(toolbox.space, np.eye(5)[:3] + 0.1, [[1], [-1], [1]], [1])
    assert network_loss(toolbox.refine(network), toolbox) < network_loss(network, toolbox) / 2


def test_a_stage_clusters_the_best_quarter_and_refines_each_clusters_most_accurate():
    toolbox = toolbox_for()
    population, hook = evolved(toolbox, 3), punn.HEPCD(toolbox)
    before, leaders = list(map(toolbox.clone, population)), tools.selBest(population, 15)
    added = hook.run_stage(population)
    [stage] = hook.stages
    assert stage.accuracies == pytest.approx([accuracy(toolbox, each) for each in leaders])
    assert stage.correct.mean(axis=1) == pytest.approx(stage.accuracies)
    best_of_each = [stage.accuracies[stage.clusters == cluster].max() for cluster in range(4)]
    assert stage.accuracies[stage.chosen].tolist() == best_of_each
    assert accuracy(toolbox, added) == pytest.approx(max(stage.refined_accuracies))
    assert (population, hook.archive) == (before, [added])


def test_clustering_goes_by_euclidean_distance_between_correctness_vectors():
    vectors = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], [1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1]])
    clusters = toolbox_for(clusters=2).cluster(vectors)
    assert clusters[0] == clusters[2] != clusters[1] == clusters[3]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e-200, 1, 1e100])
def test_clustering_takes_any_scale_and_does_not_part_rows_that_differ_by_rounding(scale):
    vectors = scale * (np.eye(2).repeat(4, axis=0) + 1e-14 * np.arange(8)[:, None])
    assert toolbox_for().cluster(vectors).tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize(
    ("settings", "generations"),
    [
        ({}, [10, 15, 20]),
        ({"schedule": [3, 20]}, [3, 20]),
        ({"schedule": lambda gen: gen % 8 == 7}, [7, 15, 20]),
        ({"hooks": [lambda gen, population, logbook: gen == 4]}, [4]),
    ],
)
def test_stages_follow_the_schedule_and_end_every_run(settings, generations):
    X, y = curved_table()
    fitted = PUNNClassifier(population_size=40, generations=20, random_state=0, **settings).fit(X, y)
    assert [stage.generation for stage in fitted.stages_] == generations
    assert len(fitted.archive_) == len(generations)


def test_the_answer_is_set_bs_most_accurate():
    toolbox = toolbox_for()
    hook = punn.HEPCD(toolbox, range(8))
    punn.evolve(toolbox.population(n=40), toolbox, 7, hooks=[hook])
    assert accuracy(toolbox, hook.best) == max(accuracy(toolbox, each) for each in hook.archive)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1, 2, 40])
def test_a_stage_survives_a_converged_population(size):
    toolbox = toolbox_for()
    hook, network = punn.HEPCD(toolbox), evolved(toolbox)[0]
    hook.run_stage([toolbox.clone(network) for _ in range(size)])
    assert len(hook.stages[0].chosen) == 1
    assert hook.best.fitness >= network.fitness


def failing(network):
    raise np.linalg.LinAlgError


def spoiling(network, value):
    network.weights = np.full(len(network.weights), value)
    return network


@pytest.mark.parametrize("refine", [failing, lambda n: spoiling(n, np.nan), lambda n: spoiling(n, 20.0)])
def test_a_refinement_that_fails_or_harms_leaves_its_start(refine):
    toolbox = toolbox_for()
    toolbox.register("refine", refine)
    population = evolved(toolbox)
    assert punn.HEPCD(toolbox).run_stage(population) in population


def test_clustering_and_local_search_can_be_replaced():
    toolbox, refined = toolbox_for(), []
    toolbox.register("cluster", lambda vectors: np.arange(len(vectors)) % 6)
    toolbox.register("refine", lambda network: refined.append(network) or network)
    punn.HEPCD(toolbox).run_stage(evolved(toolbox))
    assert len(refined) == 6


def test_the_hook_works_in_a_users_own_loop():
    toolbox = toolbox_for()
    population, hook = toolbox.population(n=200), punn.HEPCD(toolbox, ngen=8)
    for gen in range(9):
        population, log = algorithms.eaSimple(population, toolbox, 0.0, 1.0, 1, verbose=False)
        assert not hook(gen, population, log)
        assert bool(hook.archive) == (gen >= 4)
        assert hook.best.fitness.valid
    assert [stage.generation for stage in hook.stages] == [4, 6, 8]
    assert accuracy(toolbox, hook.best) > 0.75


def test_refining_redundant_weights_does_not_depend_on_freed_memory():
    generator = np.random.default_rng(0)
    X = np.column_stack([generator.normal(size=45), generator.integers(2, size=45)])
    toolbox = punn.make_toolbox(X, X[:, 0] > 0.4, random_state=0)

    def refined_after_freeing(litter, network):
        count = len(network.weights)
        blocks = [np.full(size, litter) for size in range(count**2, (count + 3) ** 2) for _ in range(8)]
        blocks.clear()
        return toolbox.refine(network)

    for network in toolbox.population(n=60):
        assert refined_after_freeing(0.0, network) == refined_after_freeing(1e30, network)
