"""The formula search's parts, against direct computations."""

import numpy as np
import pytest
from deap_cluster.formula.folding import Affine, fold
from deap_cluster.formula.pool import Pool
from deap_cluster.formula.refit import NewtonStep
from deap_cluster.formula.variants import with_round_thresholds
from estimator_cases import curved_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from deap_cluster import formula, lgp
from deap_cluster.formula import selection
from deap_cluster.formula.individual import FormulaSpace, Progress, progress_of
from deap_cluster.model.losses import LogLoss
from deap_cluster.model.runner import Runner
from deap_cluster.model.terms import Feature, step

AGE, WEIGHT = Feature(0), Feature(1)
seeds = st.integers(0, 2**32 - 1)
quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def random_term(seed, primitives):
    toolbox = lgp.make_toolbox(
        *curved_table(20),
        primitives=primitives,
        program_length=4,
        n_registers=2,
        inputs=[Feature(i) for i in range(3)],
        random_state=seed,
    )
    return toolbox.individual().terms()[0]


def grown(classes):
    toolbox = formula.make_toolbox(*curved_table(300, classes), random_state=0)
    (individual,), _ = formula.evolve(toolbox.population(n=1), toolbox, 12)
    return toolbox.round.problem.open(individual.genes)


def test_folding_moves_a_threshold_into_the_columns_units():
    assert fold(step("max", AGE, 0.5), lambda _: Affine(AGE, 0.1, -5.0), 0.05) == [step("max", AGE, 55.0)]
    assert fold(step("gt", AGE, 0.5), lambda _: Affine(AGE, -0.1, 5.0), 0.05) == [step("gt", 45.0, AGE)]


def test_folding_takes_a_test_out_of_a_comparison():
    red = Feature(1, "in", (0,))
    product = step("mul", red, step("sub", AGE, 53.0))
    assert fold(step("gt", product, 3.0)) == [step("mul", red, step("gt", AGE, 56.0))]
    assert fold(step("gt", product, -3.0)) == [step("mul", red, step("gt", 50.0, AGE))]


def test_folding_merges_constants_and_leaves_sums_to_the_head():
    assert fold(step("gt", step("mul", 2.0, step("add", AGE, 1.0)), 8.0)) == [step("gt", AGE, 3.0)]
    assert fold(step("sub", step("mul", 3.0, AGE), step("add", WEIGHT, 1.0))) == [AGE, WEIGHT]


@quick
@given(seeds)
def test_folded_terms_span_the_program(seed):
    program = random_term(seed, ["add", "sub", "mul", "min", "max", "abs", "tanh"])
    scales, shifts = np.array([0.1, -2.0, 30.0]), np.array([-5.0, 1.0, 0.0])
    standard = np.random.default_rng(seed).normal(size=(200, 3))
    terms = fold(program, lambda leaf: Affine(leaf, scales[leaf.column].item(), shifts[leaf.column].item()))
    wanted = Runner([program]).values(standard)[0]
    design = Runner([1.0, *terms]).values((standard - shifts) / scales).T
    error = design @ np.linalg.lstsq(design, wanted)[0] - wanted
    assert error.std() <= 0.03 * wanted.std() + 1e-9  # ratios keep three digits


def test_a_threshold_moves_to_a_round_number_between_the_same_rows():
    cells = np.array([[1.0], [2.0], [3.0], [4.0]])
    terms = [step("gt", AGE, 2.96), step("gt", 1.07, AGE), step("gt", AGE, 3.0)]
    assert with_round_thresholds(terms, cells) == [
        step("gt", AGE, 2.5),
        step("gt", 1.5, AGE),
        step("gt", AGE, 3.5),
    ]


@quick
@given(seeds)
def test_genes_hold_any_formula(seed):
    terms = [
        random_term(seed, ["mul", "gt", "if", "log"]),
        Feature(2, "in", (7,)),
        Feature(1, "number", (), 0.25, -3.0, 2.0, 1.0, 2.0),
    ]
    terms = list(dict.fromkeys(term for term in terms if not isinstance(term, float)))
    weights, biases = (
        np.triu(np.random.default_rng(seed).normal(size=(3, len(terms)))),
        np.array([0.0, 1, -2]),
    )
    space = FormulaSpace([], 3, 3)
    genes, progress = np.ones(space.shape), Progress(5, True, 0.3, 2)
    space.write(genes, terms, weights, biases, progress)
    read = space.read(genes)
    assert (read[0], read[1].tolist(), read[2].tolist()) == (terms, weights.tolist(), biases.tolist())
    assert progress_of(genes) == progress


@quick
@given(seeds)
def test_without_prices_or_knees_the_chosen_weights_solve_the_lasso(seed):
    generator = np.random.default_rng(seed)
    design = generator.normal(size=(60, 6)) + 0.3 * generator.normal(size=(60, 1))
    hessian, slopes, lassos = design.T @ design, generator.normal(size=6) * 30, np.r_[0, np.full(5, 15.0)]
    table = np.zeros((selection.N_ROWS, 6))
    table[selection.LASSO], table[selection.KNEE], table[selection.TERM] = lassos, 1e7, np.arange(6)
    for _ in range(3):  # a weight gets one chance in each step
        table[selection.SLOPE] = slopes - hessian @ table[selection.WEIGHT]
        order = np.argsort((table[selection.WEIGHT] == 0) & (lassos > 0), kind="stable")
        active_first = np.ascontiguousarray(table[:, order])
        selection.choose_weights(hessian[np.ix_(order, order)], active_first, 6, np.inf)
        table[:, order] = active_first

    def objective(weights):
        return weights @ hessian @ weights / 2 - slopes @ weights + lassos @ np.abs(weights)

    best = minimize(
        lambda halves: objective(halves[:6] - halves[6:]), np.full(12, 0.1), bounds=[(0, None)] * 12
    )
    assert objective(table[selection.WEIGHT]) <= best.fun + 0.01


@pytest.mark.parametrize("classes", [2, 3])
def test_the_newton_steps_derivatives_match_finite_differences(classes):
    head, costs = grown(classes)
    newton, n_scores = NewtonStep(head, costs), len(head.biases)

    def loss(parameters):
        weights = np.zeros_like(head.weights)
        weights[newton.owners, newton.terms] = parameters[n_scores:]
        scores = weights @ head.pool.values.astype(np.float64) + parameters[:n_scores, None]
        return LogLoss(len(head.data.classes)).values(scores, head.data.targets) @ head.data.weights

    hessian, slopes = newton.derivatives(slice(None))[:2]
    direction = 1e-3 * np.random.default_rng(0).normal(size=len(slopes))
    low, middle, high = (loss(newton.start + sign * direction) for sign in (-1, 0, 1))
    assert slopes @ direction == pytest.approx((low - high) / 2, rel=1e-2)
    assert direction @ hessian @ direction == pytest.approx(low - 2 * middle + high, rel=1e-2)


def test_the_score_test_favours_what_the_head_lacks():
    X, y = curved_table(400)
    toolbox = formula.make_toolbox(X, y, random_state=0)
    (individual,), _ = formula.evolve(toolbox.population(n=1), toolbox, 1)
    head, costs = toolbox.round.problem.open(individual.genes)
    x = [Feature(i) for i in range(5)]
    terms = [step("mul", x[1], x[2]), step("mul", x[3], x[4]), step("mul", 2.0, x[0]), step("gt", x[0], 99.0)]
    test = formula.ScoreTest(head, costs)
    outputs = Runner(terms).values(head.data.cells)
    for gains in test.gains_of(Pool.of(terms, head.data)), test.gains_of_outputs(outputs, length=5):
        assert gains[0, 0] > 5
        assert (gains[1:] < 0).all()
