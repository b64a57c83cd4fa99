"""Built-in and users' primitives give one value, in the interpreter and on plain floats."""

import functools
import itertools
import math
import operator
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
from deap_cluster.vector_math import POLYNOMIALS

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


def polynomial(real, name, values):
    function = POLYNOMIALS[real][name]
    return numba.vectorize(lambda x: function(x))(np.asarray(values, real))


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sin", "cos"])
def test_a_polynomial_is_within_a_few_units_in_the_last_place(name, real):
    reach = {"exp": 0.9 * np.log(np.finfo(real).max), "log": np.finfo(real).max / 2, "tanh": 1e30}.get(
        name, 3e3
    )
    sizes = np.r_[np.geomspace(1e-30, reach, 3000), np.linspace(0.01, 7, 3000)]
    edges = [0, np.nan] if name in ("sin", "cos") else [0, np.nan, np.inf, -np.inf, 1e4, -1e4]
    values = np.r_[sizes, -sizes, edges].astype(real)
    with np.errstate(all="ignore"):
        expected, found = getattr(np, name)(values.astype(float)).astype(real), polynomial(real, name, values)
    unit = np.finfo(real).eps
    np.testing.assert_allclose(found, expected, rtol=6 * unit, atol=unit if name in ("sin", "cos") else 0)


def protected_division(left, right):
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def square(a):
    return a * abs(a)


def power_series(a):
    total = pow(a, -3)
    for exponent in range(-1, 2):
        total += a**exponent
    total **= 1
    return total


@pytest.mark.parametrize(
    ("function", "name", "rows", "expected"),
    [
        (operator.add, "add", [(1, 2)], [3]),
        (math.sin, "sin", [1], [math.sin(1)]),
        (np.maximum, "max", [(1, 2)], [2]),
        (operator.neg, "neg", [2], [-2]),
        (operator.truediv, "truediv", [(1, 1e-12), (-1, 0), (0, 0)], [1e12, -LIMIT, 0]),
        (operator.lt, "lt", [(1, 2), (2, 2)], [1, 0]),
        (operator.pow, "own_pow", [(-2, 2), (-2, 0.5)], [4, 0]),
        (math.log, "own_log", [2, -2, 0], [math.log(2), 0, -LIMIT]),
        (math.hypot, "hypot", [(3, 4)], [5]),
        (np.exp, "own_exp", [60, 1000], [math.exp(60), LIMIT]),
        (np.arctan2, "arctan2", [(1, 2)], [math.atan2(1, 2)]),
        (protected_division, "protected_division", [(3, 2), (3, 0), (0, 0), (1, 1e-12)], [1.5, 1, 1, 1e12]),
        (square, "own_square", [-3], [-9]),
        (power_series, "power_series", [2, 0], [3.625, LIMIT]),
    ],
)
def test_functions_as_in_deaps_examples_are_primitives(function, name, rows, expected):
    primitive = as_primitive(function)
    assert primitive.name == name
    assert primitive == as_primitive(function)
    assert interpreted(primitive, rows).tolist() == expected
    assert [primitive(*np.ravel(row)) for row in rows] == expected
    assert pickle.loads(pickle.dumps(primitive)).name == name


def test_a_set_of_primitives_has_the_same_order_in_every_process():
    assert [each.name for each in as_primitives(set(BUILTINS))] == sorted(BUILTINS)
