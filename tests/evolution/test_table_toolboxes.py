"""What both toolboxes offer an algorithm: outputs, case errors, held-out rows, batches and any fitness."""

import copy
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from deap import base, tools
from estimator_cases import curved_table
from sklearn.metrics import mean_squared_error

import deap_cluster
from deap_cluster import lgp, punn
from deap_cluster.evolution import BatchFitness, Hook
from deap_cluster.evolution.batches import Batches
from deap_cluster.evolution.scaling import best_lines

X, Y = curved_table()
NEW_X, NEW_Y = curved_table(60, seed=1)


def numbers_of(table):
    return 100 + 7 * table[:, 0] + table[:, 1] * table[:, 2]


def fittest(method, toolbox, ngen=10, **control):
    return tools.selBest(method.evolve(toolbox.population(n=60), toolbox, ngen, **control)[0], 1)[0]


def absolute_error(outputs, y):
    return np.abs(outputs - y).mean()


@pytest.mark.parametrize(("classes", "shape"), [(2, (7, 60)), (3, (7, 3, 60))])
def test_outputs_on_new_rows_use_the_training_scale(method, classes, shape):
    toolbox = method.make_toolbox(*curved_table(classes=classes), random_state=0)
    population = toolbox.population(n=7)
    outputs = toolbox.outputs(population, X[:60])
    assert outputs.shape == shape
    np.testing.assert_allclose(outputs, toolbox.outputs(population)[..., :60], rtol=1e-12)
    np.testing.assert_allclose(toolbox.outputs(population[3], X[:1]), outputs[3, ..., :1], rtol=1e-12)
    assert toolbox.outputs([]).shape == (0, *shape[1:-1], 150)


@pytest.mark.parametrize("classes", [2, 3])
def test_case_errors_mark_the_rows_that_the_model_gets_wrong_also_when_held_out(method, classes):
    names = np.array(["low", "mid", "top"])
    tables = [
        (pd.DataFrame(x).add_prefix("x"), names[y])
        for x, y in (curved_table(n, classes, n) for n in (150, 60))
    ]
    toolbox = method.make_toolbox(*tables[0], "hits", random_state=0)
    best = fittest(method, toolbox)
    for box, (table, y) in zip(
        (toolbox, toolbox.on(tables[1][0].iloc[:, ::-1], tables[1][1])), tables, strict=True
    ):
        assert box.case_errors([best])[0].tolist() == (toolbox.compile(best).predict(table) != y).tolist()


def test_a_regression_is_scaled_on_the_training_rows_wherever_it_is_scored(method):
    weights = np.arange(150) % 3 + 1
    toolbox = method.make_toolbox(X, numbers_of(X), sample_weight=weights, random_state=0)
    best, shifted = fittest(method, toolbox), numbers_of(NEW_X) + 5
    model, held_out = toolbox.compile(best), toolbox.on(NEW_X, shifted)
    assert best.fitness.weights == (-1.0,)
    error = mean_squared_error(numbers_of(X), model.predict(X), sample_weight=weights)
    assert best.fitness.values[0] == pytest.approx(error, rel=1e-4)
    assert error < np.var(numbers_of(X)) / 4
    np.testing.assert_allclose(held_out.case_errors(best), (model.predict(NEW_X) - shifted) ** 2, atol=1e-6)
    assert held_out.evaluate(best)[0] == pytest.approx(mean_squared_error(shifted, model.predict(NEW_X)))


def test_another_tables_toolbox_points_to_on(toolbox, method):
    best = fittest(method, toolbox)
    assert method.make_toolbox(X, Y).evaluate(best) == toolbox.on(X, Y).evaluate(best) == best.fitness.values
    for alias in ("evaluate", "outputs", "case_errors"):
        with pytest.raises(ValueError, match=r"toolbox\.on"):
            getattr(method.make_toolbox(NEW_X, NEW_Y), alias)([best])


@pytest.mark.parametrize(("y", "cause"), [(NEW_Y + 1, "holds 2, which is not among"), (Y, "inconsistent")])
def test_held_out_labels_are_checked(toolbox, y, cause):
    with pytest.raises(ValueError, match=cause):
        toolbox.on(NEW_X, y)


def test_held_out_rows_of_one_class_get_a_finite_fitness(toolbox):
    assert np.isfinite(toolbox.on(X[Y == 1], Y[Y == 1]).evaluate(toolbox.population(n=5))).all()


@pytest.mark.parametrize("control", [{"validation": (NEW_X, NEW_Y)}, {"batch_size": 20}])
def test_a_replaced_evaluate_is_not_passed_off_as_scoring_other_rows(toolbox, method, control):
    toolbox.register("evaluate", lambda individual: (len(individual),))
    with pytest.raises(ValueError, match="replaced or decorated `evaluate`"):
        fittest(method, toolbox, **control)


@pytest.mark.parametrize("batched", [False, True])
def test_a_minimised_function_gets_raw_outputs_and_the_log_its_lowest_value(method, batched):
    fitness = BatchFitness(lambda outputs, y: np.abs(outputs - y).mean(axis=1)) if batched else absolute_error
    toolbox = method.make_toolbox(X, X[:, 0], fitness, fitness_weights=(-1,), random_state=0)
    population, log = method.evolve(toolbox.population(n=40), toolbox, 10)
    errors = [absolute_error(each, X[:, 0]) for each in toolbox.outputs(population)]
    assert [each.fitness.values[0] for each in population] == pytest.approx(errors)
    assert log[0]["best"] >= log[-1]["best"] == pytest.approx(min(errors))
    assert pickle.loads(pickle.dumps(population[0])).fitness.values == population[0].fitness.values


def test_a_function_of_two_values_gives_a_front(method):
    def rates(outputs, y):
        return np.mean(outputs[y == 1] > 0), np.mean(outputs[y == 0] > 0)

    toolbox, front = (
        method.make_toolbox(X, Y, rates, fitness_weights=(1, -1), random_state=0),
        tools.ParetoFront(),
    )
    method.evolve(toolbox.population(n=40), toolbox, 10, halloffame=front)
    assert [each.fitness.values for each in front] == [rates(each, Y) for each in toolbox.outputs(front)]
    assert len({each.fitness.values for each in front}) > 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"task": "ranking"}, "unknown task"),
        ({"fitness": "hits", "task": "regression"}, "is for classification"),
        ({"fitness": "mse", "fitness_weights": (1,)}, "minimised"),
        ({"fitness": absolute_error, "fitness_weights": (0,)}, "fitness_weights"),
        ({"fitness": absolute_error, "fitness_weights": (1, 1)}, "2 numbers"),
        ({"selection": "best"}, "unknown selection"),
    ],
)
def test_a_contradiction_is_named(method, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        fittest(method, method.make_toolbox(X, Y, **arguments), 0)


def test_validation_logs_each_generations_best_on_the_held_out_rows_and_changes_nothing(method):
    toolbox, expected = method.make_toolbox(X, Y, random_state=0), []
    held_out = toolbox.on(NEW_X, NEW_Y)
    hooks = [lambda gen, population, log: expected.extend(held_out.evaluate(tools.selBest(population, 1)[0]))]
    plain = fittest(method, copy.deepcopy(toolbox))
    population, log = method.evolve(
        toolbox.population(n=60), toolbox, 10, validation=(NEW_X, NEW_Y), hooks=hooks
    )
    assert log.select("validation") == expected
    assert tools.selBest(population, 1) == [plain]
    assert log.select("gen", "seconds") == (list(range(11)), sorted(log.seconds))
    assert "seconds" not in log[0]


@pytest.mark.parametrize("selection", ["tournament", "lexicase"])
def test_a_batch_saves_the_work_and_the_results_are_scored_on_every_row(method, selection):
    seen, famous = [], tools.HallOfFame(3)

    def accuracy(outputs, y):
        seen.append(len(y))
        return np.mean((outputs > 0) == y)

    toolbox = method.make_toolbox(X, Y, accuracy, selection=selection, random_state=0)
    population, log = method.evolve(toolbox.population(n=50), toolbox, 20, batch_size=15, halloffame=famous)
    assert set(seen) - {150} == {15}
    assert seen.count(15) >= 21 * 50
    assert selection == "lexicase" or seen.count(150) <= 21 + 50
    for each in (*population, *famous):
        assert each.fitness.values == toolbox.evaluate(each)
    assert famous[0].fitness.values[0] >= max(log.select("best")) > 0.7


@pytest.mark.parametrize("size", [3, 10, 149])
def test_a_batch_holds_every_class_no_row_twice_and_in_time_every_row(size):
    y = np.r_[2, 1, 1, np.zeros(147, int)]
    toolbox = lgp.make_toolbox(X, y, random_state=0)
    batches, drawn = Batches.of(toolbox, size), set()
    for _ in range(3000 // size):
        with batches.fresh():
            data = toolbox.evaluation.data
        assert (len(set(data.cells[:, 0])), set(data.targets)) == (size, {0, 1, 2})
        drawn |= set(data.cells[:, 0])
    assert len(drawn) >= 148


def test_a_run_with_batches_and_stages_resumes(method, tmp_path):
    class Interrupt(Hook):
        def after_generation(self, run):
            if run.generation in self.at:
                raise KeyboardInterrupt

    def run(folder, *at):
        toolbox, interrupt = method.make_toolbox(X, numbers_of(X), random_state=0), Interrupt()
        stage, interrupt.at = deap_cluster.HEPCD(toolbox), at
        control = {"batch_size": 30, "validation": (NEW_X, numbers_of(NEW_X)), "checkpoint": folder}
        result = method.evolve(toolbox.population(n=30), toolbox, 8, hooks=[stage, interrupt], **control)
        assert stage.best.fitness.values == pytest.approx(toolbox.evaluate(stage.best))
        return result, stage.archive

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, 5)
    assert run(tmp_path, 4) == run(None)


@pytest.mark.parametrize("is_regression", [False, True])
def test_hepcd_needs_no_arguments_and_clusters_behaviour(method, is_regression):
    toolbox = method.make_toolbox(X, numbers_of(X) if is_regression else Y, random_state=0)
    population, hook = method.evolve(toolbox.population(n=60), toolbox, 3)[0], deap_cluster.HEPCD(toolbox)
    leaders = tools.selBest(population, 15)
    assert hook.run_stage(population).fitness >= leaders[0].fitness
    vectors = hook.stages[0].vectors
    np.testing.assert_allclose(
        vectors**2 if is_regression else ~vectors, toolbox.case_errors(leaders), atol=1e-9
    )


def test_screened_offspring_come_back_with_their_exact_fitness():
    toolbox, famous = lgp.make_toolbox(*curved_table(3000), random_state=0), tools.HallOfFame(30)
    population, _ = lgp.evolve(toolbox.population(n=300), toolbox, 5, halloffame=famous)
    assert toolbox.evaluation.screens
    everyone = [*population, *famous]
    np.testing.assert_allclose([each.fitness.values for each in everyone], toolbox.evaluate(everyone), 1e-10)


@pytest.mark.parametrize("select", [tools.selRoulette, tools.selStochasticUniversalSampling])
@pytest.mark.parametrize(("fitness", "cause"), [("square", "negative"), ("mse", "minimised")])
def test_a_roulette_refuses_a_fitness_that_is_no_share(select, fitness, cause):
    toolbox = lgp.make_toolbox(X, Y, fitness)
    toolbox.register("select", select)
    with pytest.raises(ValueError, match=f"this one is {cause}"):
        fittest(lgp, toolbox)


def test_a_selection_that_returns_too_few_is_an_error(toolbox, method):
    toolbox.register("select", lambda population, k: population[1:])
    with pytest.raises(ValueError, match="must return the 60 individuals"):
        fittest(method, toolbox)


class Ranked(base.Fitness):
    weights = (1.0,)
    rank = "new"

    def __deepcopy__(self, memo):
        return copy.copy(self)


class Constrained(base.ConstrainedFitness):
    weights = (1.0,)


def test_a_fitness_keeps_the_state_that_its_class_copies(toolbox, method, tmp_path):
    random.seed(0)
    for each in (population := toolbox.population(n=10)):
        each.fitness = Ranked()
        each.fitness.rank = "old"
    assert toolbox.clone(population[0]).fitness.rank == "old"
    for _ in range(2):
        evolved = method.evolve(list(population), copy.deepcopy(toolbox), 3, checkpoint=tmp_path)[0]
        assert {each.fitness.rank for each in evolved} == {"old"}


def test_a_constrained_fitness_clones_compares_and_is_cleared(toolbox, method):
    for each in (population := toolbox.population(n=10)):
        each.fitness = Constrained(constraint_violation=[False])
    assert toolbox.clone(population[0]).fitness.constraint_violation is None
    assert toolbox.mutate(population[0])[0].fitness.constraint_violation is None
    assert max(each.fitness for each in method.evolve(population, toolbox, 3)[0]).valid


def test_individuals_hash_by_value(toolbox):
    population = toolbox.population(n=5)
    assert len({*population, *map(toolbox.clone, population)}) == 5


def test_the_general_loop_runs_a_toolbox_without_crossover():
    toolbox = punn.make_toolbox(X, Y, selection="tournament", random_state=0)
    best = deap_cluster.evolve(toolbox.population(n=50), toolbox, 20)[1].select("best")
    assert best[-1] > best[0]


def test_with_batches_the_log_follows_the_best_so_far_which_is_also_returned(method):
    toolbox, held_out = method.make_toolbox(X, numbers_of(X), random_state=0), (NEW_X, numbers_of(NEW_X))
    population, log = method.evolve(toolbox.population(n=40), toolbox, 20, batch_size=4, validation=held_out)
    best = tools.selBest(population, 1)[0]
    assert log.select("best") == sorted(log.select("best"), reverse=True)
    assert log[-1]["best"] == pytest.approx(best.fitness.values[0])
    assert log[-1]["validation"] == pytest.approx(toolbox.on(*held_out).evaluate(best)[0])


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (numbers_of(X).round(), None),
        (np.arange(-75, 75) ** 2, None),
        (np.arange(150) % 50, 50),
        (np.resize([3.0, 5.0, 8.0], 150), 3),
    ],
)
def test_whole_numbers_are_classes_unless_they_look_measured(method, y, classes):
    toolbox = method.make_toolbox(X, y, absolute_error)
    assert toolbox.outputs(toolbox.individual()).shape == ((classes, 150) if classes else (150,))


def test_the_best_lines_are_those_of_weighted_least_squares():
    weights, targets = np.random.default_rng(0).uniform(0.1, 3, len(X)), numbers_of(X)
    outputs = np.array([X[:, 0], 1e8 + X[:, 0], 1e12 + 1e-3 * X[:, 0], np.full(len(X), np.inf)])
    slopes, intercepts = best_lines(outputs, targets, weights, rounding=1e-10)
    slope, intercept = np.polyfit(X[:, 0], targets, 1, w=np.sqrt(weights))
    middle = np.average(targets, weights=weights)
    assert slopes == pytest.approx([slope, slope, 0, 0])
    assert intercepts == pytest.approx([intercept, intercept - 1e8 * slope, middle, middle])


def test_registered_case_errors_follow_a_batch_and_never_pose_as_held_out_ones(method):
    toolbox, shapes = method.make_toolbox(X, numbers_of(X), selection="lexicase", random_state=0), set()

    def absolute_errors(population):
        shapes.add((errors := np.abs(toolbox.outputs(population) - toolbox.targets)).shape)
        return errors

    toolbox.register("case_errors", absolute_errors)
    population, _ = method.evolve(toolbox.population(n=20), toolbox, 3, batch_size=10)
    assert shapes == {(20, 10)}
    assert toolbox.targets.tolist() == numbers_of(X).tolist()
    assert toolbox.on(NEW_X, numbers_of(NEW_X)).case_errors(population).shape == (20, 60)


def test_a_run_that_goes_on_with_batches_keeps_its_best(method):
    toolbox = method.make_toolbox(X, numbers_of(X), random_state=0)
    population, first = method.evolve(toolbox.population(n=60), toolbox, 10)
    _, second = method.evolve(population, toolbox, 3, batch_size=2)
    assert second[0]["best"] == pytest.approx(first[-1]["best"])
