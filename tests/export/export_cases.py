"""Models and rows that more than one file of export tests uses."""

import math

import numpy as np
import pandas as pd
from model_shapes import AGE, COLUMNS, X1, binary, extremes

from deap_cluster.data.column import Column, loosest_match
from deap_cluster.fitted import Model
from deap_cluster.model.conditions import either
from deap_cluster.model.primitives import BUILTINS
from deap_cluster.model.terms import Feature, step

# The sine of a huge number turns on its last bit, in which NumPy's exp and a spreadsheet's differ from C's.
NO_WAVES = tuple(name for name in BUILTINS if name not in ("sin", "cos"))
ROWS = pd.DataFrame(
    {
        "age": [20.0, -3.5, math.nan, 0.0, 61.25],
        "colour": ["red", "Red", None, "green", "red"],
        "x1": [0.75, 0.0, 2.0, math.nan, -1.5],
    }
)
PAIRS = pd.DataFrame([(a, b) for a in [*extremes, 2.5] for b in [*extremes, -0.7]], columns=["age", "x1"])


def every_primitive(names=tuple(BUILTINS)):
    """One class for each built-in, squashed so that each one's extremes show in the probabilities."""
    terms = [step(name, *(AGE, X1, 3.0)[: BUILTINS[name].arity]) for name in names]
    terms = [step("softsign", step("log", term)) for term in terms]
    return Model(COLUMNS, names, terms, np.eye(len(terms)), np.arange(len(terms)) / 100)


def coded(*categories, **fields):
    """A model with another score for each category, for a missing cell and for an unseen one."""
    column = Column("code", "category", categories, ordered=True, match=loosest_match(categories), **fields)
    terms = [Feature(0, "in", (code,)) for code in range(len(categories))]
    terms += [Feature(0, "in", (0, 1)), Feature(0, "missing"), Feature(0, "rank", fill=0.5)]
    return binary(terms, (np.arange(1, len(terms) + 1) / 37).tolist(), -0.05, [column])


TEXT_CELLS = [
    (coded("yes", "no", "a  b"), ["Yes", " YES  ", "no", "nö", "\tno", "A  B", "a b", "N/A", " ", "?", None]),
    (coded("Aa", "aa", "nan"), ["Aa", " aa ", "AA", "nan", "NaN", "", None]),
    (coded("a", "a ", " a"), ["a", "a ", " a", "a  ", "A", " ", None]),
    (coded("Café", "cafe", "ÉTÉ"), ["CAFé", "CAFÉ", "Cafe", "cafè", "été", "éTÉ", "ete", "e\u0301te"]),
    (coded("a\xa0", "b"), ["A\xa0 ", "a", "b\xa0", "b"]),
    (coded("a*", "a?", "%", "_"), ["ab", "a*", "A?", "%", "x", "_"]),
    (
        coded("02134", "7", "0.1"),
        ["2134", " 02134", "7.0", "+7e0", ".1", "7-7", "1.2.3", "e", "7x", "1e999", "?", None],
    ),
    (coded("False", "True"), ["TRUE", "false", "1", "0.0", "yes", ""]),
    (coded("01", "2.5", "x"), ["1", "01", "2.5", "X", "1.0"]),
    (coded("male", "female", aliases=(("m.", "male"), ("unknown", ""))), ["M.", "Unknown", "f."]),
]
TYPED_CELLS = [
    (coded("02134", "7", "0.1", "-3"), [2134, 7, -3, 8, 2**53 + 1]),
    (coded("02134", "7", "0.1", "-3"), [2134.0, 0.1, -3.0, 0.11, math.nan]),
    (coded("02134", "7", "0.1", "-3"), np.float32([2134, 0.1, 7, math.nan])),
    (coded("False", "True"), [True, False]),
    (coded("False", "True"), [1, 0, 2]),
    (coded("0", "1", "2"), [True, False]),
    (coded("01", "2.5", "x"), [1.0, 2.5, math.nan]),
    (coded("False", "True", "maybe"), [True, False]),
]


def scorecard():
    """A formula of the default kind: conditions, a hinge and a logarithm of columns held in range."""
    job = Column("job", "category", ("a", "b", "c"), match="caseless")
    age, income, amount = (
        Feature(place, fill=fill, low=low, high=high)
        for place, fill, low, high in [(1, 36.0, 18.0, 68.0), (2, 125.0, 0.0, 959.0), (3, 1e3, 100.0, 5e3)]
    )
    terms = [
        step("and", Feature(0, "in", (0, 1)), step("le", age, 30.0)),
        step("max", step("sub", income, 120.0), 0.0),
        step("log", amount),
        either(step("not", Feature(0, "in", (2,))), step("gt", age, 60.0)),
    ]
    columns = [job, Column("age"), Column("income"), Column("amount")]
    return binary(terms, [0.8, -0.01, 0.3, 0.5], -1.5, columns)


APPLICANTS = pd.DataFrame(
    {
        "job": ["a", " B", "c", None, "other", "c"],
        "age": [25, 30, 75, 40, 31, 12],
        "income": [100.0, 5e-324, 2000.0, math.nan, 121.5, -5.0],
        "amount": [800.0, -1.0, 9000.0, 1000.0, math.nan, 0.0],
    }
)
