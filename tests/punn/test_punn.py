"""Product-unit networks: the paper's equations on worked values, and the kernel against its twin."""

import math

import numpy as np
import pytest
from deap import tools
from estimator_cases import curved_table
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import examples
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from twins import inputs_of, network_loss, network_scores

from deap_cluster import PUNNClassifier, punn
from deap_cluster.model.terms import Feature
from deap_cluster.punn import Network
from deap_cluster.punn.structure import STRUCTURAL_MUTATIONS

ROWS = np.array([[2.0, 4.0], [1.0, 1.0], [4.0, 16.0]])


@pytest.fixture
def worked():
    """Nodes a^3 / sqrt(b) and b, which are 4 and 4, 1 and 1, and 16 and 16 on the three rows."""
    toolbox = punn.make_toolbox(ROWS, [1, 2, 0], inputs=[Feature(0), Feature(1)], random_state=0)
    network = Network.from_weights(toolbox.space, [[3, -0.5], [0, 1]], [[0.5, 0], [0.25, -1]], [-2, 3])
    return toolbox, network


def test_equations_1_and_2_give_nodes_and_outputs(worked):
    toolbox, network = worked
    model = toolbox.compile(network)
    np.testing.assert_allclose(model.term_values(ROWS), [[4, 4], [1, 1], [16, 16]])
    np.testing.assert_allclose(model.scores(ROWS), [[0, 1, -1], [0, -1.25, 2], [0, 10, -13]])
    assert network.connections == 3 + 3 + 2


def test_equations_3_and_5_give_probabilities_and_labels(worked):
    toolbox, network = worked
    model = toolbox.compile(network)
    assert model.predict_proba(ROWS)[0] == pytest.approx([0.244728, 0.665241, 0.090031], abs=1e-6)
    assert model.predict(ROWS).tolist() == [1, 2, 1]
    assert toolbox.evaluation.correct(network.genes[None]).tolist() == [[True, True, False]]


def test_equation_4_gives_the_fitness(worked):
    toolbox, network = worked
    cross_entropy = (0.407606 + 0.160514 + 10.000045) / 3
    assert toolbox.evaluate(network)[0] == pytest.approx(1 / (1 + cross_entropy), rel=1e-5)


def test_equation_6_adds_noise_of_the_stated_variances_to_existing_weights_only(worked):
    toolbox, network = worked
    mutants = toolbox.mutate_parametric([toolbox.clone(network) for _ in range(3000)])
    steps = np.array([each.weights for each in mutants]) - network.weights
    np.testing.assert_allclose(steps.var(axis=0), [0.01] * 3 + [0.1] * 5, rtol=0.1)
    np.testing.assert_allclose(steps.mean(axis=0), 0, atol=0.02)


def test_equation_7_fuses_shared_connections_and_tosses_for_the_rest(worked):
    toolbox, network = worked
    fused = toolbox.fuse_nodes([toolbox.clone(network) for _ in range(1000)])
    found = np.array([[*each.exponents.ravel(), *each.coefficients.ravel()] for each in fused])
    assert [set(column) for column in found.T] == [{0, 3}, {(-0.5 + 1) / 2}, {0.5 + 0.25}, {0, -1}]
    np.testing.assert_allclose((found[:, [0, 3]] != 0).mean(axis=0), 0.5, atol=0.06)


@pytest.mark.parametrize(("after", "share"), [(0.9, 1), (0.6, 1), (0.4, math.exp(-0.2 / 0.4))])
def test_annealing_accepts_a_loss_with_probability_exp_of_change_over_temperature(worked, after, share):
    toolbox, parent = worked
    child = toolbox.clone(parent)
    parent.fitness.values, child.fitness.values = (0.6,), (after,)
    accepted = [toolbox.accept(parent, child) is child for _ in range(2000)]
    assert np.mean(accepted) == pytest.approx(share, abs=0 if share == 1 else 0.035)


@pytest.mark.parametrize(("successes", "factor"), [(21, 1.1), (20, 1.0), (19, 0.9)])
def test_the_variances_follow_the_one_fifth_rule(worked, successes, factor):
    toolbox, parent = worked
    parent.fitness.values = (0.5,)
    for trial in range(100):
        child = toolbox.clone(parent)
        child.fitness.values = (0.6 if trial < successes else 0.4,)
        toolbox.accept(parent, child)
    assert toolbox.success_rule.variances == pytest.approx((0.01 * factor, 0.1 * factor))


def test_the_best_tenth_replaces_the_worst(worked):
    toolbox, _ = worked
    population = toolbox.population(n=20)
    for rank, network in enumerate(population):
        network.fitness.values = (rank,)
    assert sorted(each.fitness.values[0] for each in toolbox.select(population, 20)) == sorted(
        [*range(2, 20), 18, 19]
    )


def test_a_generation_perturbs_the_best_tenth_restructures_the_rest_and_keeps_the_elite():
    toolbox, seen = punn.make_toolbox(*curved_table(), random_state=0), {}
    for alias in ("mutate_parametric", "mutate_structural"):
        found, mutate = seen.setdefault(alias, []), getattr(toolbox, alias)
        toolbox.register(alias, lambda each, to=found, f=mutate: to.append(each.fitness.values) or f(each))
    _, log = punn.evolve(toolbox.population(n=50), toolbox, 1)
    assert (len(seen["mutate_parametric"]), len(seen["mutate_structural"])) == (5, 45)
    assert min(seen["mutate_parametric"]) >= max(seen["mutate_structural"])
    _, log = punn.evolve(toolbox.population(n=10), toolbox, 40)
    assert log.select("max") == sorted(log.select("max"))


def test_the_variance_rule_ends_a_run_whose_best_tenth_has_converged():
    toolbox = punn.make_toolbox(*curved_table(), random_state=0)
    population, log = punn.evolve(toolbox.population(n=100), toolbox, 200, min_variance=1e-4)
    assert len(log) < 200
    assert np.var([each.fitness.values for each in tools.selBest(population, 10)]) < 1e-4


@pytest.mark.parametrize(
    ("alias", "nodes", "connections"),
    [
        ("add_node", 1, None),
        ("delete_node", -1, None),
        ("add_connection", 0, 1),
        ("delete_connection", 0, -1),
    ],
)
def test_a_structural_mutation_makes_its_one_change(alias, nodes, connections):
    toolbox = punn.make_toolbox(*curved_table(), random_state=0)
    for _ in range(20):
        network = Network.from_weights(toolbox.space, [[1, 2, 0, 0, 0], [0, 3, 4, 0, 0]], [[1], [2]], [3])
        getattr(toolbox, alias)(network)
        assert network.n_nodes == 2 + nodes
        assert connections is None or network.connections == 7 + connections


@examples(60)
@given(
    st.lists(st.sampled_from([*STRUCTURAL_MUTATIONS, "mutate_parametric", "mutate"]), max_size=40),
    st.integers(1, 6),
    st.integers(1, 6),
    st.integers(2, 4),
)
def test_any_mutations_leave_a_well_formed_network(aliases, max_nodes, max_links, classes):
    settings = {"max_nodes": max_nodes, "max_links": max_links, "random_state": len(aliases)}
    toolbox = punn.make_toolbox(*curved_table(20, classes), **settings)
    network = toolbox.individual()
    for alias in aliases:
        getattr(toolbox, alias)(network)
        exponents, coefficients = network.exponents, network.coefficients
        assert 1 <= network.n_nodes <= max_nodes
        assert 1 <= min(np.count_nonzero(exponents, 1)) <= max(np.count_nonzero(exponents, 1)) <= max_links
        assert coefficients.any(axis=1).all()
        assert network.connections == sum(map(np.count_nonzero, (exponents, coefficients, network.biases)))
    assert toolbox.evaluate(network)[0] == pytest.approx(1 / (1 + network_loss(network, toolbox)), abs=1e-4)


@pytest.mark.parametrize(("rows", "classes"), [(150, 2), (1100, 2), (1100, 5)])
def test_random_evolved_and_refined_networks_agree_with_their_twins(rows, classes):
    X, y = curved_table(rows, classes)
    toolbox = punn.make_toolbox(X, y, sample_weight=np.arange(rows) % 3 + 1, random_state=0)
    evolved = tools.selBest(punn.evolve(toolbox.population(n=100), toolbox, 60)[0], 10)
    for network in toolbox.population(n=20) + evolved + [toolbox.refine(evolved[0])]:
        scores, model = network_scores(network, inputs_of(toolbox)), toolbox.compile(network)
        assert toolbox.evaluate(network)[0] == pytest.approx(
            1 / (1 + network_loss(network, toolbox)), rel=1e-4
        )
        np.testing.assert_allclose(model.scores(X)[:, -1], scores[:, -1], rtol=1e-9, atol=1e-9)
        agrees = toolbox.evaluation.correct(network.genes[None])[0] == (scores.argmax(axis=1) == y)
        assert agrees.mean() > 0.998  # float32 may decide a near tie the other way


@pytest.mark.parametrize("classes", [2, 3])
def test_a_network_that_overflows_or_is_broken_has_a_finite_low_fitness(classes):
    toolbox = punn.make_toolbox(*curved_table(classes=classes), random_state=0)
    for value in (1e30, math.inf, math.nan):
        network = toolbox.individual()
        network.weights = np.full(len(network.weights), value)
        assert 0 <= toolbox.evaluate(network)[0] < 1e-6


def test_networks_for_many_classes_keep_enough_nodes_to_tell_them_apart():
    X, y = load_digits(n_class=8, return_X_y=True)
    X = PCA(8, random_state=0).fit_transform(X)
    classifier = PUNNClassifier(population_size=200, random_state=0).fit(X[::4], y[::4])
    assert classifier.network_.n_nodes >= 5
    assert classifier.score(X[1::4], y[1::4]) > 0.8
