"""`LGPRegressor`: exact laws, noisy tables, and its least squares against direct fits."""

import benchmark_laws
import numpy as np
import pandas as pd
import pytest
from estimator_cases import outcome

from deap_cluster import LGPRegressor
from deap_cluster.data.training import TrainingData
from deap_cluster.evolution import Hook
from deap_cluster.lgp import regression
from deap_cluster.lgp.algebra import WeightedSum, smallest_equal
from deap_cluster.lgp.regression.combination import Combination
from deap_cluster.lgp.regression.forms import PRODUCT, STANDARDISED_SUM, SUM
from deap_cluster.lgp.regression.tidying import tidied
from deap_cluster.model.syntax import parse_term


def columns(rows=300, seed=0, low=1.0, high=4.0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(low, high, (rows, 4)), columns=list("abcd"))


def noise(rows=300, seed=1):
    return np.random.default_rng(seed).standard_normal(rows)


@pytest.mark.parametrize(
    ("law", "size"),
    [
        ("-3 * a**2 / (b * sqrt(c))", 10),
        ("a * b - 2 * c + 5", 10),
        ("a * (b - c) / (d + 1)", 13),
        ("a * exp(-0.37 * b / c)", 12),
        ("sqrt(a**2 + 2 * b * c)", 12),
        ("a * sin(b / 2) + c", 11),
    ],
)
def test_a_law_is_recovered_and_holds_beyond_the_training_range(law, size):
    X, wider = columns(), columns(seed=1, low=0.5, high=9.0)
    fitted = LGPRegressor(generations=2000, random_state=0).fit(X, X.eval(law))
    assert fitted.is_exact_
    assert len(fitted.logbook_) < 2000
    assert fitted.predict(wider) == pytest.approx(wider.eval(law).to_numpy(), rel=1e-8)
    assert fitted.size_ <= size + 3


@pytest.mark.parametrize(("unit", "target_unit"), [(1e-19, 1e-30), (1e12, 1e40), (1.0, 1e-200)])
def test_a_law_is_found_in_any_units(unit, target_unit):
    X = columns()
    y = X.eval("a / b + c * d") * target_unit
    fitted = LGPRegressor(random_state=0).fit(X * unit, y)
    assert fitted.predict(X * unit) / y.to_numpy() == pytest.approx(1, rel=1e-9)


@pytest.mark.parametrize(
    ("roundabout", "plain"),
    [
        ("b * (a * c / b + d) / (a + b)", "(a * c + b * d) / (a + b)"),
        ("(a**4 + a**2) / (a**2 * (b + 1))", "(a**2 + 1) / (b + 1)"),
        ("sqrt(a) * sqrt(a) * tanh(b) / tanh(b)", "a"),
        ("c / pow(a * b, -0.5)", "c * sqrt(a * b)"),
        ("exp(log(a)) * min(b, 9) * sin(-c)", "a * b * sin(c)"),
    ],
)
def test_a_finished_formula_loses_what_cancels_on_the_training_rows(roundabout, plain):
    data = TrainingData.of(columns(), noise(), task="regression")
    total, wanted = (WeightedSum.of(parse_term(each, data.columns)) for each in (roundabout, plain))
    assert (
        smallest_equal(total, tidied(total, data.cells, regression.PRIMITIVES), data.cells).size
        == wanted.size
    )


def test_a_noisy_law_keeps_its_shape():
    X = columns()
    fitted = LGPRegressor(generations=100, random_state=0).fit(X, X.eval("6 * sqrt(a / b)") + 0.05 * noise())
    assert not fitted.is_exact_
    assert (fitted.size_, fitted.model_.used_columns) == (6, (0, 1))
    assert fitted.model_.weights[0] == pytest.approx([6], abs=0.02)


@pytest.mark.parametrize("y", [noise(), np.full(300, 2.5), np.zeros(300)], ids=["noise", "constant", "zero"])
def test_with_nothing_to_explain_the_model_is_the_mean(y):
    fitted = LGPRegressor(generations=60, random_state=0).fit(columns(), y)
    assert fitted.predict(columns(seed=1)) == pytest.approx(np.full(300, y.mean()))


def test_a_noisy_table_with_categories_and_gaps_is_fitted_and_logged():
    def table(seed):
        X = columns(1000, seed, -2, 2).assign(kind=np.resize(list("uvwxyz"), 1000))
        y = X.a.clip(0) * 3 + X.b * (X.kind == "v") * 2 + X.c**2 + 0.3 * noise(1000, seed + 9)
        return X.assign(d=X.d.where(X.d < 1)), y

    X, y = table(0)
    fitted = LGPRegressor(generations=120, random_state=0).fit(X, y)
    assert fitted.score(*table(1)) > 0.97
    assert fitted.logbook_[-1]["best"] == pytest.approx(np.mean((fitted.predict(X) - y) ** 2))


def test_an_inexact_formula_stays_in_bounds_on_strange_rows():
    X = columns().assign(b=lambda X: X.a + 0.2 + X.b / 4)
    y = 1 / (X.b - X.a) + X.c**3 / 50 + 0.02 * noise()
    strange = pd.concat([columns(5000, 1), columns(100, 2, -1e6, 1e6)])
    settings = {"generations": 100, "random_state": 0}
    assert np.abs(LGPRegressor(**settings).fit(X, y).predict(strange)).max() < 5 * y.max()
    assert np.abs(LGPRegressor(extrapolate=True, **settings).fit(X, y).predict(strange)).max() > 100 * y.max()


@pytest.mark.parametrize("primitives", [["add", "mul"], ["mul", "div"], ["sin"]])
def test_only_the_given_primitives_appear(primitives):
    X = columns()
    fitted = LGPRegressor(primitives=primitives, generations=60, population_size=200, random_state=0)
    model = fitted.fit(X, X.eval("a**3 * sqrt(b) + sin(c)")).model_
    assert {each.primitive.name for each in model.steps} <= {*primitives, "add", "sub", "mul", "min", "max"}


class Interrupter(Hook):
    def __init__(self, at):
        self.at, self.seen = at, []

    def after_generation(self, run):
        self.seen.append(run.generation)
        if run.generation == self.at:
            raise KeyboardInterrupt
        return False


@pytest.mark.parametrize("seed", [0, None])
def test_a_run_resumes_in_the_middle_of_a_later_attempt(seed, tmp_path):
    X = columns(600, low=-2)
    y = X.eval("abs(a) * b + c") + 0.1 * noise(600)
    settings = {"generations": 100, "population_size": 100, "random_state": seed}
    for at, first in ((45, 0), (80, 45)):
        with pytest.raises(KeyboardInterrupt):
            LGPRegressor(checkpoint=tmp_path, hooks=[hook := Interrupter(at)], **settings).fit(X, y)
        assert hook.seen[0] == first
    resumed = LGPRegressor(checkpoint=tmp_path, hooks=[hook := Interrupter(None)], **settings).fit(X, y)
    assert hook.seen == list(range(80, 101))
    assert seed is None or outcome(resumed, X) == outcome(LGPRegressor(**settings).fit(X, y), X)


def test_a_warm_start_begins_at_the_earlier_formula():
    X = columns(600, low=-2)
    y = X.eval("abs(a) * b + sin(2 * c) * d") + 0.1 * noise(600)
    first = LGPRegressor(generations=100, random_state=0).fit(X, y)
    second = LGPRegressor(generations=0, initial_population=first.population_, random_state=1).fit(X, y)
    assert second.score(X, y) >= first.score(X, y) - 1e-3


@pytest.mark.parametrize("shape", [SUM, PRODUCT, STANDARDISED_SUM], ids=lambda shape: shape.name)
@pytest.mark.parametrize("max_parts", [3, 4])
def test_predicted_lengths_are_those_of_refitting_each_move(shape, max_parts):
    X = columns(100)
    data = TrainingData.of(X, X.eval("a * b + c / d"), np.arange(100) % 3 + 1, task="regression")
    toolbox = regression.make_toolbox(data, ["add", "mul", "sin", "exp"], 6, 4, 0)
    start = toolbox.search.problem.start(shape, np.arange(100))
    form, programs = start.form, toolbox.random_stack(60).genes[:, 0]
    present = start.adopting(programs[:40], 3, 3)
    assert len(present) >= 2
    for logged, predicted in zip(form.readings, present.lengths_with(programs[40:], max_parts), strict=True):
        for program, length in zip(programs[40:], predicted, strict=True):
            offer, count = form.parts(program[None], np.array([logged])), len(present.parts.costs)
            places = range(present.n_fixed, count + (len(present) < max_parts))
            moves = (present.parts.take(np.arange(count) != place).joined(offer) for place in places)
            direct = min(Combination(form, parts, present.n_fixed).length for parts in moves)
            assert length == pytest.approx(direct, abs=1e-3) or direct > present.length < length


def test_the_benchmark_reads_laws_and_counts_those_recovered(tmp_path, capsys):
    lines = ["name\tformula\tranges", "easy\t2*pi*m/r**2\tm:1:5 r:1:2", "hard\tsin(77*m**3)\tm:1:2"]
    (tmp_path / "laws.txt").write_text("\n".join(lines))
    benchmark_laws.main(["laws", "--data-dir", str(tmp_path), "--generations", "3"])
    assert "1 of 2 recovered (50%), at a median 0.67 times the true size" in capsys.readouterr().out
