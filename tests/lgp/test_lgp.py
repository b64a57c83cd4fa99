"""Linear GP: the paper's equations on worked values, and the kernels against their twins."""

import math

import numpy as np
import pytest
from deap import tools
from estimator_cases import curved_table
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import examples
from twins import inputs_of, run_program, team_fitness

from deap_cluster import LGPClassifier, lgp
from deap_cluster.evolution import WORST
from deap_cluster.model.newton import fit_head
from deap_cluster.model.primitives import BUILTINS
from deap_cluster.model.runner import Runner
from deap_cluster.model.terms import Feature


def reading(outputs, y, fitness, **settings):
    """A toolbox and a program whose raw outputs are the given ones."""
    X = np.array(outputs, np.float64)[:, None]
    toolbox = lgp.make_toolbox(X, y, fitness, inputs=[Feature(0)], **settings)
    program = toolbox.individual()
    program.genes[..., 1] = 1  # nothing writes to the output register, which starts as the input
    return toolbox, program


def fitness_of(outputs, y, fitness, **settings):
    toolbox, program = reading(outputs, y, fitness, **settings)
    return toolbox.evaluate(program)[0]


def labels_of(new, *training, **settings):
    toolbox, program = reading(*training, **settings)
    return toolbox.compile(program).predict(np.array(new)[:, None]).tolist()


def test_hits_counts_rows_on_the_right_side_of_zero():
    training = ([-1.0, 0.0, 2.0, 0.0, 3.0], [0, 0, 0, 1, 1], "hits")
    assert fitness_of(*training) == 3
    assert fitness_of(*training, sample_weight=[1, 2, 3, 4, 5]) == 8
    assert labels_of([-0.1, 0.0, 0.1], *training) == [0, 0, 1]


def test_square_sums_the_errors_of_the_tansig_wrapper():
    # The wrapper gives 0.5, 0 and 0.5, against targets of 1, 1 and -1.
    training = ([math.log(3), 0.0, math.log(3)], [1, 1, 0], "square")
    assert fitness_of(*training) == pytest.approx(-(0.25 + 1 + 2.25))
    assert labels_of([-0.1, 0.0, 0.1], *training) == [0, 1, 1]


def test_cluster_separation_is_the_gap_over_the_spread():
    # Means 0 and 10, standard deviations 3 and 4.
    training = ([-3.0, 3.0, 6.0, 14.0], [0, 0, 1, 1], "cluster")
    assert fitness_of(*training) == pytest.approx(2.0)
    assert labels_of([-99.0, 4.9, 5.1, 99.0], *training) == [0, 0, 1, 1]


def test_gaussian_membership_is_scored_and_labelled_around_the_class_mean():
    # Class 1 has mean 0 and deviation 1, so its membership falls to a half at 1.177.
    training = ([-1.0, 1.0, 2.0], [1, 1, 0], "gaussian")
    assert fitness_of(*training) == pytest.approx(-(2 * (1 - math.exp(-0.5)) ** 2 + math.exp(-2) ** 2))
    assert labels_of([-1.2, -1.1, 1.1, 1.2], *training) == [0, 1, 1, 0]


def test_a_constant_scores_zero_and_two_constants_a_finite_best():
    assert fitness_of([0.1] * 7, [0, 1, 0, 1, 1, 0, 0], "cluster") == 0
    assert fitness_of([0.1] * 3 + [0.7] * 3, [0, 0, 0, 1, 1, 1], "cluster") == 1e9


@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("first", [0.0, 1e7])
def test_separation_survives_a_large_offset_and_a_light_outlier(offset, first):
    y = np.arange(5000) // 2500
    outputs, weights = offset + y + np.random.default_rng(0).standard_normal(5000), np.ones(5000)
    outputs[0], weights[0] = outputs[0] + first, 1e-14
    toolbox, program = reading(outputs, y, "cluster", sample_weight=weights)
    assert toolbox.evaluate(program)[0] == pytest.approx(team_fitness("cluster", program, toolbox), rel=1e-6)


@pytest.mark.parametrize("registers", [1, 4, 9])
@pytest.mark.parametrize("primitives", [["add", "sub", "mul", "div"], list(BUILTINS)], ids=["plain", "all"])
def test_random_programs_give_their_twins_outputs_in_evolution_and_in_a_model(primitives, registers):
    X, y = curved_table(2300)  # more than one tile of rows, and a part of a block
    toolbox = lgp.make_toolbox(X, y, "hits", primitives=primitives, n_registers=registers, random_state=0)
    population, inputs = toolbox.population(n=40), inputs_of(toolbox)
    outputs = toolbox.interpreter.outputs(np.array([each.genes[0] for each in population]), exact=True)
    for individual, found in zip(population, outputs, strict=True):
        expected = run_program(individual.genes[0], toolbox.space, inputs)
        # NumPy's exp, log and tanh differ in the last bit, which a comparison or a division can magnify.
        assert np.isclose(found, expected, rtol=1e-6, atol=1e-9).mean() > 0.99
        assert len(primitives) > 4 or np.array_equal(found, expected)
        assert np.array_equal(Runner(individual.terms()).values(toolbox.data.cells)[0], found)
        assert np.allclose(toolbox.compile(individual).scores(X)[:, 0], found, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("rows", "classes"), [(150, 2), (2300, 3)])
@pytest.mark.parametrize("fitness", lgp.FITNESSES)
def test_random_and_evolved_programs_have_their_twins_fitness(fitness, rows, classes):
    weights = np.random.default_rng(1).integers(1, 4, rows)
    toolbox = lgp.make_toolbox(*curved_table(rows, classes), fitness, sample_weight=weights, random_state=0)
    evolved, log = lgp.evolve(toolbox.population(n=60), toolbox, 40)
    assert log[-1]["max"] > log[0]["max"]
    for individual in toolbox.population(n=15) + tools.selBest(evolved, 8):
        expected = team_fitness(fitness, individual, toolbox)
        found = individual.fitness.values or toolbox.evaluate(individual)
        # Means may lie as close as 1e-10 of their size, where float64 leaves their gap about six digits.
        assert found[0] == pytest.approx(expected, rel=5e-6 if fitness == "cluster" else 1e-7, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_evolution_finds_no_rounding_to_exploit_in_noise(seed):
    X, y = curved_table(40, seed=seed)
    toolbox = lgp.make_toolbox(X.round(), np.random.default_rng(seed).permutation(y), random_state=seed)
    winner = tools.selBest(lgp.evolve(toolbox.population(n=300), toolbox, 100)[0], 1)[0]
    assert winner.fitness.values[0] == pytest.approx(team_fitness("cluster", winner, toolbox), rel=1e-6)


def test_dead_instructions_are_skipped_and_not_listed():
    toolbox = lgp.make_toolbox(*curved_table(), program_length=4, n_registers=2)
    program = toolbox.individual()
    program.genes[0] = [[0, 0, 2, 3, 0, 0], [2, 1, 4, -1, 0, 2.5], [1, 0, 1, 6, 0, 0], [3, 1, 0, 0, 0, 0]]
    toolbox.evaluate(program)
    assert (len(program), toolbox.interpreter.executed) == (2, 2)
    assert str(program) == "r1 = x2 * 2.5\nr0 = r1 - x4"


@pytest.mark.parametrize(("field", "value"), [(0, 4), (0, -1), (2, 99), (2, -2)])
def test_genes_that_point_outside_the_machine_are_refused(field, value):
    toolbox = lgp.make_toolbox(*curved_table())
    program = toolbox.individual()
    program.genes[0, -1, field] = value
    with pytest.raises(ValueError, match="this toolbox does not have"):
        toolbox.evaluate(program)


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e300])
@pytest.mark.parametrize("fitness", lgp.FITNESSES)
def test_a_broken_constant_still_gives_a_finite_fitness(fitness, value):
    toolbox = lgp.make_toolbox(*curved_table(), fitness, primitives=["mul", "min", "if"], random_state=0)
    population = toolbox.population(n=50)
    for program in population:
        program.genes[..., -1] = value
    assert np.isfinite(toolbox.evaluate(population)).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_an_own_fitness_sees_raw_outputs_one_by_one_or_in_batches(classes):
    def hits(outputs, y):
        return np.sum((outputs > 0) == y, axis=-1)

    results = []
    for fitness in ("hits", hits, lgp.BatchFitness(hits)):
        toolbox = lgp.make_toolbox(*curved_table(classes=classes), fitness, random_state=0)
        results.append(lgp.evolve(toolbox.population(n=30), toolbox, 5))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_an_own_fitness_that_is_not_finite_scores_worst(value):
    assert fitness_of([0.0, 1.0], [0, 1], lambda outputs, y: value) == WORST


def test_size_as_a_second_objective_gives_a_front():
    toolbox = lgp.make_toolbox(*curved_table(), size_objective=True, random_state=0)
    front = tools.ParetoFront()
    lgp.evolve(toolbox.population(n=60), toolbox, 15, halloffame=front)
    assert all(each.fitness.values[1] == len(each) for each in front)
    assert len({len(each) for each in front}) > 1


@pytest.mark.parametrize("classes", [2, 4])
def test_the_estimator_returns_the_best_program_ever_seen(classes):
    X, y = curved_table(classes=classes)
    fitted = LGPClassifier(population_size=30, generations=20, random_state=0).fit(X, y)
    assert fitted.logbook_.select("max") == sorted(fitted.logbook_.select("max"))
    assert fitted.program_.fitness.values[0] == fitted.logbook_[-1]["max"]
    assert len(fitted.program_.genes) == (1 if classes == 2 else classes)


@pytest.mark.parametrize("rule", ["head", "paper"])
@pytest.mark.parametrize("fitness", lgp.FITNESSES)
def test_each_fitness_and_rule_learns(fitness, rule):
    fitted = LGPClassifier(fitness, rule=rule, population_size=100, generations=20, random_state=0)
    assert fitted.fit(*curved_table()).score(*curved_table(seed=1)) > 0.75


def test_a_large_head_fitted_on_a_sample_is_as_good_as_on_all_rows():
    X, y = curved_table(12_000, 10)
    toolbox = lgp.make_toolbox(X, y, random_state=0)
    best = tools.selBest(lgp.evolve(toolbox.population(n=20), toolbox, 3)[0], 1)[0]
    model = toolbox.compile(best, rule="head")
    values = toolbox.outputs(best)
    weights, biases = fit_head(values, toolbox.data)
    on_all_rows = np.mean((values.T @ weights.T + biases).argmax(axis=1) == y)
    assert np.mean(model.predict(X) == y) == pytest.approx(on_all_rows, abs=0.015)


@examples(40)
@given(st.integers(0, 99), st.integers(1, 12), st.integers(1, 6), st.integers(2, 3))
def test_variation_keeps_programs_valid_and_crossover_only_swaps(seed, length, registers, classes):
    settings = {"program_length": length, "n_registers": registers, "random_state": seed}
    toolbox = lgp.make_toolbox(*curved_table(20, classes), primitives=["abs", "div", "if"], **settings)
    first, second = toolbox.population(n=2)
    for _ in range(20):
        before = np.sort([first.genes, second.genes], axis=0)
        toolbox.mate(first, second)
        assert np.array_equal(np.sort([first.genes, second.genes], axis=0), before)
        toolbox.mutate(first, edits=3)
    primitives, destinations, operands = first.genes[..., 0], first.genes[..., 1], first.genes[..., 2:5]
    assert first.genes.shape[1] == length
    assert set(primitives.flat) <= {0, 1, 2}
    assert set(destinations.flat) <= set(range(registers))
    assert set(operands.flat) <= set(range(-1, registers + 5))
    assert toolbox.evaluate(first)[0] == pytest.approx(team_fitness("cluster", first, toolbox), abs=1e-7)
