"""Networks that predict numbers, read coded categories, or follow a fitness of the user's."""

import numpy as np
import pandas as pd
import pytest
from deap import tools
from estimator_cases import curved_table
from twins import inputs_of, network_loss, network_scores, scaled_error

from deap_cluster import PUNNClassifier, PUNNRegressor, punn
from deap_cluster.punn import Network
from deap_cluster.punn.refinement import Residuals

GENERATOR = np.random.default_rng(0)
X = GENERATOR.uniform(1, 5, (1100, 3))
Y = 3 * X[:, 0] ** 2 / X[:, 1] + 40
SMALL = {"population_size": 100, "generations": 30, "random_state": 0}


def evolved(toolbox, ngen=10):
    return tools.selBest(punn.evolve(toolbox.population(n=50), toolbox, ngen)[0], 5)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e9)])
def test_the_fitness_is_the_error_of_the_best_line_in_any_units(scale, offset):
    y, weights = scale * Y + offset, np.arange(1100) % 3 + 1.0
    toolbox = punn.make_toolbox(X, y, "mse", sample_weight=weights, random_state=0)
    for network in toolbox.population(n=10) + evolved(toolbox):
        outputs = network_scores(network, inputs_of(toolbox))[:, 1]
        np.testing.assert_allclose(toolbox.outputs(network), outputs, rtol=1e-9, atol=1e-9)
        error = scaled_error(outputs, y, weights) / weights.sum()
        assert toolbox.evaluate(network)[0] == pytest.approx(error, rel=1e-4, abs=0)


def test_a_constant_or_broken_network_explains_nothing():
    toolbox = punn.make_toolbox(X, Y)
    for value in (0.0, 1e30, np.nan):
        network = toolbox.individual()
        network.weights = np.full(len(network.weights), value)
        assert toolbox.evaluate(network)[0] == pytest.approx(Y.var(), rel=1e-5)


def test_the_jacobian_of_the_squared_error_matches_finite_differences():
    toolbox = punn.make_toolbox(X[:50], Y[:50], random_state=0)
    network = evolved(toolbox)[0]
    residuals, weights = Residuals(network, toolbox.evaluation), network.weights
    differences = [
        (residuals(weights + shift) - residuals(weights - shift)) / 2e-6
        for shift in 1e-6 * np.eye(len(weights))
    ]
    np.testing.assert_allclose(residuals.jacobian(weights)[1], differences, rtol=1e-4, atol=1e-5)


def test_refinement_recovers_a_power_law_from_unscaled_columns():
    toolbox = punn.make_toolbox(X, Y, scale_inputs=False)
    start = Network.from_weights(toolbox.space, [[1, -2, 0.5]], [[-1]], [1])
    refined = toolbox.refine(start, tolerance=1e-12)
    np.testing.assert_allclose(refined.exponents, [[2, -1, 0]], atol=1e-5)
    np.testing.assert_allclose(toolbox.compile(refined).predict(10 * X), 10 * (Y - 40) + 40, rtol=1e-4)


def test_a_column_that_is_not_positive_is_scaled_all_the_same():
    toolbox = punn.make_toolbox(X - [0, 3, 0], Y, scale_inputs=False)
    assert [each.is_scaled for each in toolbox.space.inputs] == [False, True, False]


def test_the_penalty_prices_connections_and_exponents_and_refinement_obeys_it():
    noise = GENERATOR.normal(0, 10, 40)
    plain, priced = (punn.make_toolbox(X[:40], Y[:40] + noise, each) for each in ("mse", "penalised_mse"))
    network = Network.from_weights(plain.space, [[4, -2, 0], [0, 0, 6]], [[1], [0.1]], [1])
    assert priced.evaluate(network)[0] == pytest.approx(
        plain.evaluate(network)[0] * np.exp((2 * 6 + 56 / 4) / 40)
    )
    assert priced.evaluate(priced.refine(network)) < priced.evaluate(plain.refine(network, tolerance=1e-6))


def test_the_regressor_learns_a_ratio_and_no_product_explodes_in_an_unseen_corner():
    inside = X[:, 0] - X[:, 1] < 1
    fitted = PUNNRegressor(**SMALL).fit(X[inside], Y[inside])
    assert fitted.score(X[inside], Y[inside]) > 0.99
    seen, unseen = (fitted.model_.term_values(X[rows]).max(axis=0) for rows in (inside, ~inside))
    assert (unseen <= 1.1 * seen).all()
    uncapped = punn.make_toolbox(X[inside], Y[inside]).compile(fitted.network_)
    np.testing.assert_allclose(fitted.predict(X[inside]), uncapped.predict(X[inside]), rtol=1e-6)


def test_coded_categories_score_as_their_indicators_do():
    codes = GENERATOR.integers(12, size=(1100, 2))
    frame = pd.DataFrame(codes).add_prefix("c").astype("category").mask(X[:, :2] > 4.8).assign(x=X[:, 0])
    toolbox = punn.make_toolbox(frame, codes[:, 0] < 3, random_state=0)
    assert len(toolbox.evaluation.table.lines) < 10 < len(toolbox.space.inputs)
    best = evolved(toolbox, 30)[0]
    for network in [*toolbox.population(n=10), best, toolbox.refine(best)]:
        assert toolbox.evaluate(network)[0] == pytest.approx(
            1 / (1 + network_loss(network, toolbox)), rel=1e-4
        )
        np.testing.assert_allclose(
            toolbox.outputs(network), toolbox.compile(network).scores(frame)[:, 0], 1e-8
        )


def test_refine_and_the_answer_follow_a_registered_evaluate():
    table, y = curved_table()
    toolbox = punn.make_toolbox(table, y, random_state=0)

    def benefit(network):
        alarms = toolbox.outputs(network) > 0
        return (-(20 * np.sum(~alarms & (y == 1)) + np.sum(alarms & (y == 0))) / 150,)

    starts = evolved(toolbox)[:3]
    by_likelihood = [benefit(toolbox.refine(each)) for each in starts]
    toolbox.register("evaluate", benefit)
    followed = [benefit(toolbox.refine(each)) for each in starts]
    assert all(
        ours >= max(benefit(start), other)
        for ours, start, other in zip(followed, starts, by_likelihood, strict=True)
    )
    assert followed > by_likelihood
    punn.evolve(toolbox.population(n=20), toolbox, 4, hooks=[hook := punn.HEPCD(toolbox, clusters=2)])
    assert benefit(hook.best) == max(map(benefit, hook.archive))
    assert hook.stages[0].measure == "fitness"


def test_an_evaluate_may_itself_call_refine():
    toolbox = punn.make_toolbox(*curved_table(), random_state=0)
    network, builtin = toolbox.individual(), toolbox.evaluate
    expected = builtin(toolbox.refine(network))
    toolbox.register("evaluate", lambda each: builtin(toolbox.refine(each)))
    assert toolbox.evaluate(network) == expected


def test_size_can_be_a_second_objective():
    toolbox, front = (
        punn.make_toolbox(X[:100], Y[:100], size_objective=True, random_state=0),
        tools.ParetoFront(),
    )
    punn.evolve(toolbox.population(n=40), toolbox, 20, halloffame=front)
    assert len({len(each) for each in front}) > 1
    assert all(each.fitness.values[1] == each.connections for each in front)


@pytest.mark.parametrize("source", ["list", "checkpoint"])
@pytest.mark.parametrize("seed", range(4))
def test_a_warm_start_is_never_worse_than_the_model_that_it_continues(source, seed, tmp_path):
    table, settings = curved_table(seed=seed), {"population_size": 40, "random_state": seed}
    first = PUNNClassifier(generations=500, stall=5, checkpoint=tmp_path, **settings).fit(*table)
    assert first.population_[0] == first.network_
    start = first.population_ if source == "list" else next(tmp_path.iterdir())
    later = PUNNClassifier(generations=3, initial_population=start, **settings).fit(*table)
    assert later.score(*table) >= first.score(*table)
    assert later.network_.fitness >= first.network_.fitness
