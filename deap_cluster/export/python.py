"""A model as a Python module that needs only the standard library."""

import keyword
from functools import partial

from ..data.column import DECIMAL
from ..data.parsing import NO_NUMBER
from ..model.names import Names
from ..model.predictor import Predictor
from ..model.summary import CLASS_WEIGHTED
from .graph import Node
from .program import linked, score_nodes, term_nodes
from .writer import Language, identifier, write

_TEMPLATES = {
    **{name: f"{name}({{0}})" for name in ("abs", "exp", "log", "sqrt", "tanh", "sin", "cos")},
    "arctan": "math.atan({0})",
    "floor": "float(math.floor({0}))",
    "power": "math.pow({0}, {1})",
    "minimum": "min({0}, {1})",
    "maximum": "max({0}, {1})",
    "clip": "_clip({0}, {1}, {2})",
    "where": "({1} if {0} else {2})",
    "flag": "({0})",
    "equal": "{0} == {1}",
    "logical_and": "{0} and {1}",
    "logical_or": "{0} or {1}",
    "logical_not": "not ({0})",
    **dict.fromkeys(("number", "yes_or_no"), "_number({0})"),
    "seconds": "_seconds({0})",
    "held": "_held({0}, {1}, {2}, {3})",
    "is_missing": "{0} is None",
    "text": "_text({0}, {1})",
    "untrimmed": "{0}",
    "trim": "{0}.strip(' ')",
    "lower": "{0}.lower()",
    "replace": "{0}.replace({1}, {2})",
    "decimal": "_decimal({0}, {1})",
    "member": "{0} in {1}",
    "not_member": "{0} not in {1}",
    "lookup": "{1}.get({0}, {2})",
}
_FUNCTIONS = ("float", "min", "max", "abs", "exp", "log", "sqrt", "tanh", "sin", "cos")
_RESERVED = (*keyword.kwlist, *_FUNCTIONS, "row", "math")

_FORMULA = '''\
"""A model exported by deap-cluster.{warning}

`columns` maps each name in COLUMNS to that column's raw values, as a dict of lists or a data frame does.
"""

import math
import re
from math import cos, exp, log, sin, sqrt, tanh

CLASSES = {classes!r}
COLUMNS = {columns!r}


def _formula(row):
    """One row's scores, and what they predict."""
{body}


def scores(columns):
    """Each row's list of scores."""
    return [list(map(float, _formula(row)[0])) for row in _rows(columns)]
'''

_FOR_CLASSES = '''
def predict(columns):
    """The label of each row."""
    return [CLASSES[row[0] {} {!r} if len(row) == 1 else row.index(max(row))] for row in scores(columns)]


def predict_proba(columns):
    """Each row's probabilities, in the order of CLASSES."""
    return [_formula(row)[1] for row in _rows(columns)]
'''

_FOR_NUMBERS = '''
def predict(columns):
    """The predicted number of each row."""
    return [float(_formula(row)[1][0]) for row in _rows(columns)]
'''

_READING = f'''
_NO_NUMBER = {sorted(NO_NUMBER)!a}


def _clip(value, low, high):
    return min(max(value, low), high)


def _held(value, fill, low, high):
    return fill if value is None else _clip(value, low, high)


def _rows(columns):
    keys = {{str(key): key for key in getattr(columns, "columns", columns)}}
    absent = [name for name in COLUMNS if name not in keys]
    if absent:
        raise ValueError(f"the table lacks columns that the formula uses: {{absent}}")
    names = COLUMNS or list(keys)[:1]
    cells = [_cells(columns[keys[name]]) for name in names]
    if len(set(map(len, cells))) > 1:
        raise ValueError("the columns differ in length")
    return (dict(zip(names, row)) for row in zip(*cells))


def _cells(values):
    if str(getattr(values, "dtype", "")).startswith("timedelta64"):
        values = values.astype("timedelta64[us]")  # NumPy lists nanoseconds as plain integers
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        return [values]
    return [_cells(cell)[0] if hasattr(cell, "tolist") else cell for cell in values]


def _is_null(cell):
    return cell is None or type(cell).__name__ == "NAType" or cell != cell


def _text(row, name, stand_in):
    cell = row[name]
    if _is_null(cell):
        return stand_in
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _decimal(text, default):
    return float(text) if re.fullmatch(r"{DECIMAL.pattern}", text) else default


def _number(row, name):
    cell = row[name]
    if isinstance(cell, str):
        word = cell.strip().lower()
        if word in _NO_NUMBER:
            return None
        value = {{"true": 1.0, "false": 0.0}}.get(word, _decimal(word, math.inf))
    elif _is_null(cell):
        return None
    else:
        try:
            value = float(cell)
        except (OverflowError, TypeError):
            value = math.inf
    if math.isinf(value):
        raise ValueError(f"column {{name!r}} must hold finite numbers, but holds {{cell!r}}")
    return value


def _seconds(row, name):
    cell = row[name]
    is_duration = hasattr(cell, "total_seconds") and not _is_null(cell)
    return cell.total_seconds() if is_duration else _number(row, name)
'''


def _leaf(node: Node) -> str:
    if node.operation == "cell":
        return f"row, {node.value.name!r}"
    if isinstance(node.value, tuple):
        return "{" + ", ".join(map(repr, node.value)) + "}"
    return repr(node.value)


def to_python(model: Predictor) -> str:
    """Source that defines `predict`, `scores` and, for classes, `predict_proba`."""
    name = partial(identifier, names=Names(_RESERVED))
    scores = score_nodes(model, term_nodes(model))
    results = linked(model, scores).values
    assignments, printed = write([*scores, *results], Language(_TEMPLATES, _leaf, name, 100, "\n        "))
    # The cells come first, so that the formula stands in one piece.
    lines = [
        f"{variable} = (\n        {part.text}\n    )" if "\n" in part.text else f"{variable} = {part.text}"
        for variable, part in sorted(assignments.items(), key=lambda item: bool(item[1].reads))
    ]
    lists = (", ".join(printed[node].text for node in nodes) for nodes in (scores, results))
    lines.append("return [{}], [{}]".format(*lists))
    formula = _FORMULA.format(
        warning=f"\n\n{CLASS_WEIGHTED}" if model.info.get("class_weighted") else "",
        classes=None if model.classes is None else model.plain_classes,
        columns=[model.columns[place].name for place in model.used_columns],
        body="\n".join(f"    {line}" for line in lines),
    )
    functions = _FOR_NUMBERS if model.classes is None else _FOR_CLASSES.format(*model.cutoff)
    return "\n".join([formula, functions, _READING])
