"""A model as a Python module that needs only the standard library."""

from ..model.names import Names
from ..model.predictor import Predictor
from .graph import Node
from .program import score_nodes
from .writer import write

_TEMPLATES = {
    **{name: f"math.{name}({{0}})" for name in ("exp", "log", "sqrt", "tanh", "sin", "cos")},
    "arctan": "math.atan({0})",
    "floor": "float(math.floor({0}))",
    "power": "math.pow({0}, {1})",
    "negative": "(-({0}))",
    "abs": "abs({0})",
    "minimum": "min({0}, {1})",
    "maximum": "max({0}, {1})",
    "clip": "_clip({0}, {1}, {2})",
    "where": "({1} if {0} else {2})",
    "equal": "{0} == {1}",
    "logical_and": "({0} and {1})",
    "logical_or": "({0} or {1})",
    "logical_not": "(not {0})",
    "filled": "_filled({0}, {1})",
    "equals": "float({0} == {1})",
    "missing": "float({0} is None)",
}

_MODULE = '''\
"""A classifier exported by deap-cluster.

`columns` maps each name in COLUMNS to that column's raw values, as a dict of lists or a data frame does.
"""

import math

CLASSES = {classes!r}
COLUMNS = {columns!r}


def predict(columns):
    """The label of each row."""
    return [CLASSES[scores.index(max(scores))] for scores in map(_scores, _rows(columns))]


def predict_proba(columns):
    """Each row's probabilities, in the order of CLASSES."""
    return [_softmax(_scores(row)) for row in _rows(columns)]


def _scores(row):
{body}


def _softmax(scores):
    top = max(scores)
    odds = [math.exp(score - top) for score in scores]
    total = sum(odds)
    return [each / total for each in odds]


def _clip(value, low, high):
    return min(max(value, low), high)


def _filled(value, fill):
    return fill if value is None else value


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
    values = values.tolist() if hasattr(values, "tolist") else values
    return [values] if isinstance(values, str) or not hasattr(values, "__iter__") else list(values)


def _is_missing(cell):
    return cell is None or type(cell).__name__ == "NAType" or cell != cell or cell == ""


def _number(row, name):
    cell = row[name]
    if _is_missing(cell):
        return None
    try:
        value = math.inf if isinstance(cell, str) and "_" in cell else float(cell)
    except (OverflowError, TypeError, ValueError):
        value = math.inf
    if math.isinf(value):
        raise ValueError(f"column {{name!r}} must hold finite numbers, but holds {{cell!r}}")
    return None if math.isnan(value) else value


def _category(row, name):
    cell = row[name].item() if hasattr(row[name], "item") else row[name]
    if _is_missing(cell):
        return None
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
'''


def _leaf(node: Node) -> str:
    return f"_{node.value.kind}(row, {node.value.name!r})" if node.operation == "cell" else repr(node.value)


def to_python(model: Predictor) -> str:
    assignments, scores = write(score_nodes(model), _TEMPLATES, _leaf, Names().numbered, width=70)
    lines = [f"{name} = {text}" for name, text, _ in assignments]
    lines.append(f"return [{', '.join(['0.0', *scores] if len(scores) == 1 else scores)}]")
    return _MODULE.format(
        classes=model.plain_classes,
        columns=[model.columns[place].name for place in model.used_columns],
        body="\n".join(f"    {line}" for line in lines),
    )
