"""A model as SymPy expressions that `lambdify` and `subs` evaluate on raw cells.

Stock Piecewise, Min and Max rework their arguments whenever they are rebuilt, at a cost that grows
exponentially with their nesting, and SymPy has no missing value or text to compare. So these parts are
held as functions that carry a NumPy implementation, and `doit()` replaces them by their stock forms.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import sympy
from sympy.core.symbol import Str
from sympy.logic.boolalg import BooleanAtom

from ..data.schema import Column, read_cells
from ..model.names import Names
from ..model.predictor import Predictor
from .graph import OPERATIONS, READERS, Node, evaluate, in_order
from .program import score_nodes

# SymPy walks a shared part once for each use, so a step that expands beyond these stays one function.
MAX_EXPANSION = 600
MAX_DEPTH = 40

_STOCK: dict[str, Callable[..., Any]] = {
    "abs": sympy.Abs,
    "arctan": sympy.atan,
    "greater": sympy.Gt,
    **{name: getattr(sympy, name) for name in ("exp", "log", "sqrt", "tanh", "sin", "cos", "floor")},
}
_HELD: dict[str, Callable[..., Any]] = {
    "minimum": sympy.Min,
    "maximum": sympy.Max,
    "clip": lambda a, low, high: sympy.Min(sympy.Max(a, low), high),
    "where": lambda test, a, b: sympy.Piecewise((a, test), (b, True)),
    "power": sympy.Pow,
    "greater_equal": sympy.Ge,
    "equal": sympy.Eq,
    "logical_and": sympy.And,
    "logical_or": sympy.Or,
    "logical_not": sympy.Not,
}


class _OrderedSum(sympy.Add):
    """Prints, and so lambdifies, in the order that the model adds."""

    func = sympy.Add

    def as_ordered_terms(self, order: Any = None, data: bool = False) -> Any:
        return super().as_ordered_terms(order, data) if data else list(self.args)


class _Held(sympy.Function):
    """A function that `_imp_` computes and `stock` spells out."""

    is_real = is_commutative = True
    _imp_: Callable[..., Any]
    stock: Callable[..., Any]
    symbols: tuple[Any, ...] = ()  # set if the arguments are raw cells

    @classmethod
    def eval(cls, *arguments: Any) -> Any:
        if cls.stock is _HELD["where"] and isinstance(arguments[0], BooleanAtom):
            return arguments[1] if arguments[0] else arguments[2]
        values: list[Any] = []
        for place, argument in enumerate(arguments):
            if isinstance(argument, BooleanAtom):
                values.append(bool(argument))
            elif cls.symbols and cls.symbols[place][1].kind == "category" and not argument.is_Number:
                if not _is_text(argument) or argument == cls.symbols[place][0]:
                    return None
                values.append(argument.name)
            elif getattr(argument, "is_Number", False) or (
                getattr(argument, "is_number", False) and argument.is_real
            ):
                values.append(float(argument))
            else:
                return None
        result = np.asarray(cls._imp_(*values)).item()
        return sympy.sympify(result) if isinstance(result, bool) else _number(result)

    def doit(self, **hints: Any) -> Any:
        return type(self).stock(*(argument.doit(**hints) for argument in self.args))

    def _eval_derivative(self, symbol: Any) -> Any:
        return self.doit().diff(symbol)


def _is_text(argument: Any) -> bool:
    """subs turns the text "red" into a plain symbol, but so are the stand-ins that lambdify swaps in."""
    if type(argument) is sympy.Symbol:
        return not re.fullmatch(r"_*Dummy_\d+", argument.name)
    return isinstance(argument, Str)


def _number(value: float) -> Any:
    # lambdify prints a Float to its precision, and 17 digits always give the same double back.
    short = float(f"{value:.15g}") == value
    return sympy.Float(value, 15 if short else 17)


def _read(node: Node, values: Any) -> np.ndarray:
    """What a reader node makes of its column's raw values."""
    column, feature = node.operands[0].value, node.value
    raw = np.asarray(values, None if hasattr(values, "dtype") else object)
    cells = read_cells({column.name: raw.reshape(-1)}, [column], [0]).reshape(raw.shape)
    if node.operation == "filled":
        return np.where(np.isnan(cells), feature.fill, cells)
    return (np.isnan(cells) if node.operation == "missing" else np.isin(cells, feature.categories)).astype(
        float
    )


def _stock_reader(node: Node, cell: Any) -> Any:
    if node.operation == "equals":
        return sympy.Piecewise((1, sympy.Eq(cell, sympy.Symbol(node.operands[1].value))), (0, True))
    return cell if node.operation == "filled" else sympy.Integer(0)


class _Builder:
    def __init__(self, model: Predictor) -> None:
        self.columns = {model.columns[place].name for place in model.used_columns}
        self.names = Names(self.columns)
        self.operation = cache(self._operation)
        self.expressions: dict[Node, Any] = {}
        self.extents: dict[Node, tuple[int, int]] = {}

    def add(self, node: Node) -> None:
        size, depth = 1, 0
        if node.is_constant:
            expression = _number(node.value)
        elif not node.operands:
            expression = None
        elif node.operation in READERS:
            column = node.operands[0].value
            suffix = f"is_{node.operands[1].value}" if node.operation == "equals" else node.operation
            expression = self._of_cells(
                f"{column.name}_{suffix}", [column], partial(_read, node), partial(_stock_reader, node)
            )
        else:
            expression = self._combine(node.operation, *(self.expressions[each] for each in node.operands))
            sizes, depths = zip(*(self.extents[each] for each in node.operands), strict=True)
            size, depth = 1 + sum(sizes), 1 + max(depths)
            if node.stem in ("s", "t") and (size > MAX_EXPANSION or depth > MAX_DEPTH):
                expression, size, depth = self._named_step(node, expression), 1, 0
        self.expressions[node], self.extents[node] = expression, (size, depth)

    def _combine(self, operation: str, a: Any, *others: Any) -> Any:
        match operation:
            case "add":
                return _OrderedSum(*(a.args if a.is_Add else [a]), *others, evaluate=False)
            case "subtract":
                return self._combine("add", a, self._combine("negative", *others))
            case "negative":
                return -a if a.is_Number else sympy.Mul(-1, a, evaluate=False)
            case "multiply" | "divide" if a.is_Number and a < 0:
                # The printer would multiply a negative factor into the next one, which rounds differently.
                return self._combine("negative", self._combine(operation, -a, *others))
            case "multiply":
                return sympy.Mul(a, *others, evaluate=False)
            case "divide":
                return sympy.Mul(a, sympy.Pow(*others, -1, evaluate=False), evaluate=False)
        return self.operation(operation)(a, *others, evaluate=False)

    def _operation(self, name: str) -> Any:
        # In lambdify a column named exp would hide the function, so that gets another name.
        if name in _STOCK and name not in self.columns:
            return _STOCK[name]
        # Printers take a class that is named like one of SymPy's own for that one.
        title = f"{name}_" if name in _STOCK else name.title()
        return self._function(title, OPERATIONS[name], (_STOCK | _HELD)[name])

    def _function(self, name: str, compute: Any, stock: Any, symbols: tuple[Any, ...] = ()) -> Any:
        name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)

        def quietly(*arguments: Any) -> Any:
            with np.errstate(all="ignore"):
                return compute(*arguments)

        members = {"_imp_": staticmethod(quietly), "stock": staticmethod(stock), "symbols": symbols}
        return type(self.names.fresh(name), (_Held,), members)

    def _of_cells(self, name: str, columns: list[Column], compute: Any, stock: Any) -> Any:
        symbols = [sympy.Symbol(column.name) for column in columns]
        return self._function(name, compute, stock, tuple(zip(symbols, columns, strict=True)))(*symbols)

    def _named_step(self, node: Node, expression: Any) -> Any:
        readers = [each for each in in_order([node]) if each.operation in READERS]
        columns = list(dict.fromkeys(each.operands[0].value for each in readers))
        symbols = [sympy.Symbol(column.name) for column in columns]

        def compute(*values: Any) -> Any:
            raw = dict(zip(columns, values, strict=True))
            return evaluate(node, {each: _read(each, raw[each.operands[0].value]) for each in readers})

        def stock(*values: Any) -> Any:
            return expression.xreplace(dict(zip(symbols, values, strict=True))).doit()

        return self._of_cells(f"step{len(self.expressions)}", columns, compute, stock)


def to_sympy(model: Predictor) -> Any:
    scores, builder = score_nodes(model), _Builder(model)
    for node in in_order(scores):
        builder.add(node)
    expressions = [builder.expressions[score] for score in scores]
    return expressions[0] if len(expressions) == 1 else sympy.Tuple(*expressions)
