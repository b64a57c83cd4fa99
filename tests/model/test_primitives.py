"""Built-in and users' primitives give one value, in the interpreter and on plain floats."""

import functools
import itertools
import math
import pickle

import numba
import numpy as np
import pytest
from estimator_cases import curved_table
from twins import operate

from deap_cluster import LGPClassifier, lgp
from deap_cluster.model.primitives import BUILTINS, LIMIT, as_primitive, as_primitives
from deap_cluster.model.runner import Runner
from deap_cluster.model.terms import Feature, step
from deap_cluster.vector_math import exp32, exp64, log32

VALUES = [-1e100, -700.0, -2.5, -1e-9, 0.0, 1e-300, 2e-9, 0.3, 1.0, 51.0, 1e100]


def interpreted(primitive, rows):
    rows = np.array(rows, np.float64).reshape(len(rows), -1)
    return Runner([step(primitive, *map(Feature, range(rows.shape[1])))]).values(rows)[0]


@pytest.mark.parametrize("name", BUILTINS)
def test_a_builtin_agrees_with_its_twin_and_stays_finite(name):
    primitive = BUILTINS[name]
    rows = np.array(list(itertools.product(VALUES, repeat=primitive.arity)))
    expected = operate(name, *rows.T)
    np.testing.assert_allclose(interpreted(name, rows), expected, rtol=1e-12, atol=1e-300)
    np.testing.assert_allclose([primitive(*row) for row in rows.tolist()], expected, rtol=1e-12, atol=1e-300)


def unprotected(a):
    if a == 4.0:
        raise ValueError("not this one")
    return math.log(a) if a < -1 else 1 - a**-2


def test_an_own_primitive_is_limited_and_nan_or_an_exception_gives_zero():
    rows, expected = [2.0, 0.0, -2.0, 4.0, 1e-200, 1.0], [0.75, -LIMIT, 0.0, 0.0, -LIMIT, 0.0]
    assert interpreted(unprotected, rows).tolist() == expected
    assert [as_primitive(unprotected)(value) for value in rows] == expected


def test_an_own_primitive_evolves_prints_and_pickles():
    def bump(a, b):
        return math.exp(-((a - b) ** 2))

    X, _ = curved_table()
    y = np.abs(X[:, 0] - X[:, 1]) < 1
    fitted = LGPClassifier(primitives=["add", bump], generations=10, random_state=0).fit(X, y)
    assert "bump(" in str(fitted.model_)
    assert fitted.score(X, y) > 0.9
    assert np.array_equal(pickle.loads(pickle.dumps(fitted.model_)).scores(X), fitted.model_.scores(X))


def test_a_primitive_that_cannot_compile_is_named():
    def spelled(a):
        return float(repr(object()))

    with pytest.raises(ValueError, match="cannot compile primitive 'spelled'"):
        lgp.make_toolbox(*curved_table(), primitives=[spelled])


@pytest.mark.parametrize(
    ("primitives", "cause"),
    [
        (["plus"], "unknown primitive 'plus'"),
        ("add", "must be a list"),
        ([], "at least one"),
        ([functools.partial(math.pow, 2.0)], "plain Python function"),
        ([lambda: 1.0], "1 to 3 numbers"),
        ([lambda a: a, lambda a: -a], "two different primitives"),
    ],
)
def test_a_bad_primitive_set_is_explained(primitives, cause):
    with pytest.raises(ValueError, match=cause):
        as_primitives(primitives)


@pytest.mark.parametrize(
    ("polynomial", "exact", "values", "tolerance"),
    [
        (exp32, np.exp, np.linspace(-80, 80, 4001, dtype=np.float32), 5e-7),
        (exp64, np.exp, np.linspace(-300, 300, 4001), 1e-14),
        (log32, np.log, np.geomspace(1e-30, 1e30, 4001, dtype=np.float32), 5e-7),
    ],
)
def test_the_polynomials_agree_with_numpy(polynomial, exact, values, tolerance):
    compiled = numba.njit(lambda x: polynomial(x))
    np.testing.assert_allclose(list(map(compiled, values)), exact(values.astype(float)), rtol=tolerance)


def test_a_set_of_primitives_has_the_same_order_in_every_process():
    assert [each.name for each in as_primitives(set(BUILTINS))] == sorted(BUILTINS)
