"""The formula's toolbox, and its kernels against naive twins."""

import itertools

import numpy as np
import pandas as pd
import pytest
import released_samples
from deap import algorithms, tools
from estimator_cases import curved_table, outcome

import deap_cluster
from deap_cluster import FormulaClassifier, formula, lgp
from deap_cluster.data.schema import Column
from deap_cluster.formula.factors import ABOVE, AT_MOST, FALL, LINE, LOG, MEMBER, RISE, Factor, times
from deap_cluster.formula.knots import round_knots
from deap_cluster.formula.scan import CUT, Scan
from deap_cluster.formula.selection import Candidates, select
from deap_cluster.formula.trends import direction_of, interval_of
from deap_cluster.formula.variables import NUMBER, term_values
from deap_cluster.model.primitives import BUILTINS
from deap_cluster.model.terms import Feature, size_of, step


@pytest.fixture(scope="module")
def toolbox():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": np.where(generator.random(300) < 0.2, np.nan, generator.normal(size=300)),
            "b": generator.poisson(3, 300),
            "kind": generator.choice(["p", "q", "r", "s", None], 300),
        }
    )
    return formula.make_toolbox(X, generator.random(300) < 0.5, random_state=0)


def factors_of(basis):
    for v, each in enumerate(basis.variables):
        if each.kind == NUMBER:
            yield from (
                Factor(v, *pair)
                for pair in itertools.product((LINE, RISE, FALL, ABOVE, AT_MOST), each.knots[::7])
            )
            yield Factor(v) if each.log_shift is None else Factor(v, LOG, each.log_shift)
        else:
            sets = ["".join(flags) for flags in itertools.product("01", repeat=each.n_bins)][1:-1]
            yield from (Factor(v, MEMBER, 0.0, members) for members in sets)


def test_the_kernels_products_are_the_models_terms(toolbox):
    basis, generator = toolbox.search.problem.basis, np.random.default_rng(0)
    factors = list(factors_of(basis))
    products = [(each,) for each in factors]
    for _ in range(2):
        products += filter(
            None,
            (times(each, factors[generator.integers(len(factors))]) for each in products[-len(factors) :]),
        )
    terms = list(map(basis.term_of, products))
    np.testing.assert_allclose(basis.values(products), term_values(terms, toolbox.data.cells), atol=1e-12)
    assert [basis.variables[each.variable].size_of(each) for each in factors] == [
        size_of([each]) for each in terms[: len(factors)]
    ]
    assert toolbox.space.unpack(toolbox.space.pack(terms)) == terms


def test_a_scan_finds_the_best_cut_and_the_best_set(toolbox):
    basis, generator = toolbox.search.problem.basis, np.random.default_rng(1)
    parent = (Factor(0, RISE, basis.variables[0].knots[3]),)
    n = basis.n_rows
    figures = np.array([generator.normal(size=n), generator.uniform(0.5, 1, n), np.ones(n)])
    scan, values = Scan(basis, [parent], np.arange(n), figures, 1e-9, 0.0), basis.values([parent])[0]
    values /= np.sqrt(figures[1] @ values**2 / (figures[1] @ (values != 0)))

    def gain(factor):
        flags, curvatures = basis.values([(factor,)])[0], figures[1] * values**2
        centred = flags - np.average(flags, weights=curvatures)
        return (figures[0] @ (values * centred)) ** 2 / (curvatures @ centred**2 + 1) / 2

    for v, each in enumerate(basis.variables):
        cuts = [Factor(v, ABOVE, knot) for knot in each.knots] or [
            f for f in factors_of(basis) if f.variable == v
        ]
        assert scan.gains[0, v, CUT] == pytest.approx(max(map(gain, cuts)), rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_no_add_drop_or_swap_improves_a_selection(seed):
    generator = np.random.default_rng(seed)
    design = generator.normal(size=(9, 9)) @ generator.normal(size=(9, 40))
    gram, slopes, prices = (
        design @ design.T,
        design @ generator.normal(size=40) * 2,
        generator.uniform(0.5, 2, 9),
    )

    def objective(chosen):
        chosen = sorted(chosen)
        return (
            prices[chosen].sum()
            - slopes[chosen] @ np.linalg.solve(gram[chosen][:, chosen], slopes[chosen]) / 2
        )

    chosen, weights = select(gram, slopes, Candidates(prices, np.ones(9), np.zeros(9)), 3, 99, 99, np.inf)
    np.testing.assert_allclose(gram[chosen][:, chosen] @ weights, slopes[chosen])
    for leaving, entering in itertools.product([None, *chosen], [None, *range(9)]):
        assert objective({*chosen, entering} - {leaving, None}) > objective(chosen) - 2e-3


def test_knots_are_round_and_cut_the_values_apart():
    values = np.sort(np.random.default_rng(0).lognormal(8, 1, 400))
    knots = round_knots(values)
    assert (np.diff(values.searchsorted(knots, "right"), prepend=0, append=400) > 0).all()
    assert all(knot == float(f"{knot:.3g}") for knot in knots)


def test_intervals_and_directions_hold_for_random_terms():
    generator, columns = np.random.default_rng(0), [Column("a"), Column("b")]
    terms = [Feature(0, low=-2.0, high=3.0), Feature(1, low=0.5, high=4.0), Feature(0, low=1.0), 2.0, -1.5]
    for primitive in generator.choice(list(BUILTINS.values()), 400):
        terms.append(
            step(
                primitive, *(terms[int(generator.random() ** 3 * len(terms))] for _ in range(primitive.arity))
            )
        )
    cells = generator.uniform(-5, 5, (300, 2))
    before, after = term_values(terms, cells), term_values(terms, cells + np.array([0.7, 0]))
    directions = [direction_of(term, 0, columns) for term in terms]
    assert {-1, 0, 1} <= set(directions)
    for term, direction, values, moved in zip(terms, directions, before, after, strict=True):
        low, high = interval_of(term)
        assert low <= values.min() <= values.max() <= high
        assert (
            np.isnan(direction)
            or (
                np.sign(moved - values) * np.sign(moved - values) <= direction * np.sign(moved - values)
            ).all()
        )


def test_a_replaced_search_supplies_the_terms():
    X, _ = curved_table(400)
    toolbox, wave = (
        formula.make_toolbox(X, np.sin(X[:, 1] * X[:, 2] * 3) > 0, random_state=0),
        step("sin", step("mul", step("mul", Feature(1), Feature(2)), 3.0)),
    )
    toolbox.register("evolve_units", lambda test, generator: [wave])
    population, log = formula.evolve(toolbox.population(n=1), toolbox, 5)
    assert wave in toolbox.compile(population[0]).steps
    assert log[-1]["max"] > log[0]["max"] + 0.3


def test_the_score_test_serves_as_a_fitness_for_linear_gp():
    def evolve_programs(test, generator):
        gain = lgp.BatchFitness(lambda outputs, _: test.gains_of_outputs(outputs, length=10).max(axis=1))
        inner, best = (
            lgp.make_toolbox(test.one_output_data, fitness=gain, program_length=2, random_state=generator),
            tools.HallOfFame(2),
        )
        lgp.evolve(inner.population(n=100), inner, ngen=4, halloffame=best)
        gains.append(best[0].fitness.values[0])
        return [program.terms()[0] for program in best]

    (X, _), gains = curved_table(400), []
    toolbox = formula.make_toolbox(
        X, X[:, 0] * X[:, 1] * X[:, 2], loss="squared", max_interaction=1, random_state=0
    )
    toolbox.register("evolve_programs", evolve_programs)
    formula.evolve(toolbox.population(n=1), toolbox, 2)
    assert gains[0] > 20


def test_a_stock_deap_loop_evolves_formulas():
    X, y = curved_table(400)
    toolbox, famous = formula.make_toolbox(X, y, search_size=30, random_state=0), tools.HallOfFame(2)
    algorithms.eaMuPlusLambda(
        toolbox.population(n=2), toolbox, 2, 2, 0, 1, 6, halloffame=famous, verbose=False
    )
    assert np.mean(toolbox.compile(famous[0]).predict(X) == y) > 0.92


def test_threads_change_nothing():
    X, y = curved_table(3200)
    assert outcome(FormulaClassifier(random_state=0, n_jobs=2).fit(X, y), X) == outcome(
        FormulaClassifier(random_state=0).fit(X, y), X
    )


@pytest.mark.parametrize("generations", [0, 10])
def test_a_checkpoint_of_release_0_1_0_keeps_its_terms(generations):
    X, y = released_samples.table()
    start = released_samples.FOLDER / "formula.npz"
    old = deap_cluster.load(released_samples.FOLDER / "formula.json")
    new = (
        released_samples.estimator("formula", initial_population=start, generations=generations)
        .fit(X, y)
        .model_
    )
    assert set(old.terms) <= set(new.terms)
    assert np.mean(new.predict(X) == old.predict(X)) > 0.95
