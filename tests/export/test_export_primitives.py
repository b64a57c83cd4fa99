"""A user's own primitive exports with the compiled function's values, or is named in the error."""

import importlib
import math
import operator

import numba
import numpy as np
import pandas as pd
import pytest
from export_engines import assert_agrees, from_rows, recalculated, run_python
from IPython.core.interactiveshell import InteractiveShell
from model_shapes import AGE, COLUMNS, X1, binary

from deap_cluster.fitted import Model
from deap_cluster.model.primitives import as_primitive
from deap_cluster.model.terms import step

SLOPE = 0.01
VALUES = [-1e308, -800.0, -3.0, -0.4, 0.0, 0.6, 2.0, 705.0, 720.0, 1e60]
PAIRS = pd.DataFrame([(a, b) for a in VALUES for b in VALUES], columns=["age", "x1"])


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def softplus(a):
    return math.log1p(math.exp(a))


def leaky(a, b, margin=1.0):
    """Statements, a global, a default and a chained comparison."""
    gap = a - b
    gap *= 2
    if -margin < gap <= margin and not b:
        return 0.0
    elif gap < 0 or a == 2:
        gap = SLOPE * gap
    return gap


def unprotected(a, b):
    return max(np.sqrt(a), np.log(b)) + min(1, a / b)


def powers(a, b):
    return a**5 - (b + 1) ** -2 if a > 1 else a**b


@numba.njit
def squared(a):
    return a * a


def make_bump(width):
    return lambda a, b: math.exp(-squared(a) / width) * np.sign(b) + math.cos(math.atan(b)) * (a > math.pi)


def protected_div(left, right):
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def rescued(a, b):
    """An error counts only where it is reached, and one outside the `try` makes the result 0."""
    try:
        ratio = 5.0
        ratio += a**-1 if b > 0 else a > 1 and 3 / b
    except ZeroDivisionError:
        ratio += 2
    return ratio / (a - 2)


def own_model():
    primitives = [sigmoid, softplus, leaky, unprotected, powers, make_bump(3.0), protected_div, rescued]
    primitives = map(as_primitive, [*primitives, operator.neg, operator.truediv, operator.lt, math.log])
    terms = [step("softsign", step("log", step(p, *(AGE, X1)[: p.arity]))) for p in primitives]
    return Model(COLUMNS, range(len(terms)), terms, np.eye(len(terms)), np.arange(len(terms)) / 100)


@pytest.fixture(scope="module")
def model():
    return own_model()


def test_own_primitives_agree_through_overflow_and_nan(engine, model):
    assert_agrees(model, PAIRS, engine(model, PAIRS))


def test_own_primitives_agree_in_a_workbook(model, tmp_path):
    model.to_excel(tmp_path / "own.xlsx", PAIRS)
    [(_, *rows)] = recalculated([tmp_path / "own.xlsx"], tmp_path)
    assert_agrees(model, PAIRS, from_rows(model, [row[2:] for row in rows]))


def test_a_primitive_from_a_notebook_cell_exports(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell()
    shell.run_cell("import math\nk = 3\ndef wave(a):\n    return math.tanh(a / k)\n")
    model = binary([step(shell.user_ns["wave"], AGE)], bias=0.1)
    assert_agrees(model, PAIRS, run_python(model, PAIRS))


def looping(a):
    for _ in range(3):
        a = a / 2
    return a


def special(a):
    return math.erf(a)


@pytest.mark.parametrize(("function", "cause"), [(looping, "for _ in range"), (special, "math.erf")])
def test_a_primitive_that_cannot_export_is_named_but_still_prints(function, cause, tmp_path):
    model = binary([step(function, AGE)])
    for export in (
        model.to_python,
        model.to_sympy,
        model.to_sql,
        lambda: model.to_excel(tmp_path / "m.xlsx"),
    ):
        with pytest.raises(ValueError, match=f"primitive '{function.__name__}'.*{cause}"):
            export()
    assert f"{function.__name__}(age)" in str(model)
    assert function.__name__ in model.to_latex()


def test_a_primitive_without_source_is_named():
    with pytest.raises(ValueError, match=r"'custom'.*source is not available"):
        binary([step(eval("lambda a: a + 1"), AGE)]).to_python()


def test_source_that_was_edited_after_import_is_not_exported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited_primitive.py").write_text("def shift(a):\n    return a + 1\n")
    model = binary([step(importlib.import_module("edited_primitive").shift, AGE)])
    (tmp_path / "edited_primitive.py").write_text("def shift(a):\n    return a + 25\n")
    with pytest.raises(ValueError, match=r"'shift'.*compiled function"):
        model.to_python()
