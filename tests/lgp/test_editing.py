"""Programs that people read and edit: instructions, parsing, simplifying and refining."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from deap import algorithms, tools
from estimator_cases import curved_table
from hypothesis import given
from hypothesis import strategies as st
from model_shapes import examples

from deap_cluster import lgp
from deap_cluster.lgp import Instruction
from deap_cluster.model.primitives import ARITHMETIC, BUILTINS
from deap_cluster.model.terms import Feature


def people(rows=200, seed=0):
    generator = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": generator.integers(18, 60, rows).astype(float),
            "mass": generator.uniform(50, 110, rows),
            "debt": generator.exponential(900, rows) * (generator.random(rows) < 0.7),
            "town": generator.choice(["east", "north", "west"], rows),
            "owner": generator.choice(["no", "yes"], rows),
        }
    )


def toolbox_of_people(task, **settings):
    X = people()
    y = X.age * X.mass + 0.5
    return X, lgp.make_toolbox(X, y if task == "regression" else y > y.median(), random_state=0, **settings)


def test_instructions_read_and_write_by_name():
    toolbox = lgp.make_toolbox(*curved_table(), program_length=3, n_registers=2)
    program = toolbox.individual()
    program.fitness.values = (1.0,)
    program[:] = [
        Instruction("add", "r0", ("x0", "x0")),
        Instruction("mul", "r1", ["x2", 2.5]),
        Instruction("sub", "r0", ("r1", "x4")),
    ]
    assert not program.fitness.valid
    assert (str(program), program.live, len(program)) == ("r1 = x2 * 2.5\nr0 = r1 - x4", [1, 2], 2)
    assert program[-2] == list(program)[1] == Instruction("mul", "r1", ("x2", 2.5))
    program[2] = replace(program[2], primitive="div")
    assert program.genes[0, 2, :4].tolist() == [3, 0, 1, 6]


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        (Instruction("sin", "r0", ("x0",)), "unknown primitive 'sin'"),
        (Instruction("add", "x0", ("x0", "x1")), "register from r0 to r3"),
        (Instruction("add", "r0", ("x5", "x1")), "x0 to x4"),
        (Instruction("add", "r0", ("x1",)), "takes 2"),
        (Instruction("add", "r0", (1, 2)), "only one number"),
    ],
)
def test_an_instruction_that_the_toolbox_cannot_run_is_refused(instruction, message):
    program = lgp.make_toolbox(*curved_table()).individual()
    with pytest.raises(ValueError, match=message):
        program[0] = instruction


@pytest.mark.parametrize("registers", [1, 4])
@pytest.mark.parametrize("classes", [2, 3])
def test_deleting_an_inserted_instruction_restores_the_outputs(classes, registers):
    toolbox = lgp.make_toolbox(*curved_table(classes=classes), n_registers=registers, random_state=0)
    for program in toolbox.population(n=20):
        before, end, doubling = (
            toolbox.outputs(program),
            program.n_instructions,
            Instruction("mul", "r0", ("r0", 2)),
        )
        program.insert(end, doubling)
        assert (program[-1], program.n_instructions) == (doubling, end)
        assert np.array_equal(np.atleast_2d(toolbox.outputs(program))[-1], 2 * np.atleast_2d(before)[-1])
        del program[-1]
        assert np.array_equal(toolbox.outputs(program), before)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "cross", [tools.cxOnePoint, tools.cxTwoPoint, lambda a, b: tools.cxUniform(a, b, 0.5)]
)
def test_stock_crossovers_exchange_instructions(cross, classes):
    random.seed(0)
    toolbox = lgp.make_toolbox(*curved_table(classes=classes))
    for first, second in zip(toolbox.population(n=30), toolbox.population(n=30), strict=True):
        before = np.array([first.genes, second.genes])
        cross(first, second)
        kept = (first.genes == before[0]).all(axis=-1, keepdims=True)
        assert not kept.all()
        assert np.array_equal([first.genes, second.genes], np.where(kept, before, before[::-1]))
    toolbox.register("mate", cross)
    for loop in (
        lambda each: algorithms.eaSimple(each, toolbox, 0.9, 0.2, 5, verbose=False),
        lambda each: lgp.evolve(each, toolbox, 5),
    ):
        start = toolbox.population(n=40)
        at_first = np.mean(toolbox.evaluate(start))
        assert np.mean(toolbox.evaluate(loop(start)[0])) > at_first


def test_programs_hash_by_value():
    toolbox = lgp.make_toolbox(*curved_table(), random_state=0)
    first, second = toolbox.population(n=2)
    assert len({first, toolbox.clone(first), second}) == 2


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("age * mass", lambda X: X.age * X.mass),
        ("mass", lambda X: X.mass),
        ("2.5", lambda X: 0 * X.mass + 2.5),
        ("-age**2 / (mass - 3) + sqrt(debt)", lambda X: -(X.age**2) / (X.mass - 3) + X.debt**0.5),
        ("(age > 30) - (age <= 41)", lambda X: 1.0 * (X.age > 30) - (X.age <= 41)),
        ('mass * (town in {"east", "west"})', lambda X: X.mass * (X.town != "north")),
        ('(owner == "no") + (town != "east")', lambda X: 1.0 * (X.owner == "no") + (X.town != "east")),
    ],
)
def test_a_parsed_formula_is_in_the_columns_own_units(text, value, task):
    _, toolbox = toolbox_of_people(task, primitives=[*ARITHMETIC, "sqrt", "gt"])
    new = people(seed=1)
    assert toolbox.outputs(toolbox.parse(text), new) == pytest.approx(value(new).to_numpy(), rel=1e-12)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("sin(age)", {}, "needs the primitive 'sin'"),
        ("age * mass * debt", {"program_length": 1}, "program_length"),
        ("age * mass + debt / age", {"n_registers": 1}, "n_registers"),
        (["age", "mass"], {}, "needs 1 formula"),
    ],
)
def test_a_formula_that_does_not_fit_says_why(text, settings, message):
    with pytest.raises(ValueError, match=message):
        toolbox_of_people("regression", **settings)[1].parse(text)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_what_cancels_is_gone_from_the_program_and_the_model(task):
    X, toolbox = toolbox_of_people(task)
    program = toolbox.parse("age + mass - mass + (debt * mass - mass * debt)")
    assert len(toolbox.simplify(program)) <= len(toolbox.parse("age")) < len(program)
    assert toolbox.compile(program).terms == (Feature(0, fill=X.age.quantile(0.5, "lower")),)


def test_a_linear_winner_is_a_weighted_sum_in_the_columns_own_units():
    _, toolbox = toolbox_of_people("classification", fitness="hits")
    model = toolbox.compile(toolbox.parse("2 * (age - 30) - (mass + age) / 4"))
    assert not any(term.is_scaled for term in model.terms)
    assert [*model.weights[0], *model.biases] == pytest.approx([1.75, -0.25, -60])


def test_a_protected_division_is_not_cancelled():
    X, toolbox = toolbox_of_people("regression")
    simple = toolbox.simplify(toolbox.parse("age * debt / debt"))
    assert toolbox.outputs(simple) == pytest.approx(np.where(X.debt == 0, 1, X.age))


@examples(60)
@given(
    st.integers(0, 10**6),
    st.sampled_from([ARITHMETIC, ("add", "sub", "mul"), tuple(BUILTINS)]),
    st.booleans(),
)
def test_simplifying_changes_no_output_beyond_rounding(seed, primitives, scale_inputs):
    X = people(60, seed)[["age", "debt", "owner"]]
    settings = {
        "primitives": primitives,
        "scale_inputs": scale_inputs,
        "n_registers": 2,
        "random_state": seed,
    }
    toolbox = lgp.make_toolbox(X, np.arange(60) % 2, "hits", **settings)
    population = toolbox.population(n=6)
    toolbox.mutate(population, edits=30)
    for program in population:
        outputs, simple = toolbox.interpreter.outputs(program.genes, exact=True)[0], toolbox.simplify(program)
        model, near = (
            toolbox.compile(program),
            pytest.approx(outputs, 1e-9, 1e-9 * np.median(np.abs(outputs)) + 1e-9),
        )
        assert len(simple) <= len(program)
        assert toolbox.interpreter.outputs(simple.genes, exact=True)[0] == near
        assert model.scores(X)[:, 0] == near
        assert np.array_equal(model.predict(X), outputs > 0)


def test_refining_finds_the_constants_of_a_law():
    x = np.linspace(0, 3, 50)[:, None]
    toolbox = lgp.make_toolbox(
        x, 4 * np.exp(-0.7 * x[:, 0]) / (x[:, 0] + 1.3) + 2, "mse", primitives=[*ARITHMETIC, "exp"]
    )
    name = toolbox.data.columns[0].name
    guess = toolbox.parse(f"exp(-0.2 * {name}) / ({name} + 2)")
    before = guess.genes.copy()
    tuned = toolbox.refine(guess)
    assert np.array_equal(guess.genes, before)
    assert tuned.fitness.values[0] < 1e-20
    assert sorted(
        each for k in tuned.live for each in tuned[k].operands if isinstance(each, float)
    ) == pytest.approx([-0.7, 1.3])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fitness", [*lgp.FITNESSES, lambda outputs, y: -np.abs(outputs - y).mean()])
def test_refining_never_lowers_the_fitness_and_often_raises_it(fitness, classes):
    toolbox = lgp.make_toolbox(*curved_table(60, classes), fitness, random_state=0)
    population = toolbox.population(n=12)
    toolbox.mutate(population, edits=10)
    gains = [toolbox.refine(each).fitness.values[0] - toolbox.evaluate(each)[0] for each in population]
    assert min(gains) >= 0 < max(gains)


def test_refining_follows_a_registered_evaluate():
    _, toolbox = toolbox_of_people("regression")
    program = toolbox.parse("age * (mass + 50)")
    assert toolbox.refine(program) != program
    toolbox.register("evaluate", lambda each: (float(each != program),))
    assert toolbox.refine(program) == program
