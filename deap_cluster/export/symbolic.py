"""A model as SymPy expressions that `lambdify` and `subs` evaluate on raw cells.

Stock Piecewise, Min and Max rework their arguments whenever they are rebuilt, at a cost that grows
exponentially with their nesting, and SymPy has no missing value or text to compare. So these parts are
held as functions that carry a NumPy implementation, and `doit()` replaces them by their stock forms.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy.core.symbol import Str
from sympy.logic.boolalg import BooleanAtom

from ..data.schema import Column, read_cells
from ..model.names import Names
from ..model.predictor import Predictor
from ..model.primitives import LIMIT
from ..model.terms import Feature
from .graph import OPERATIONS, Node, evaluate, in_order
from .inputs import scaled
from .program import linked, score_nodes, term_nodes

# SymPy walks a shared part once for each use, so a step that expands beyond these stays one function.
MAX_EXPANSION = 600
MAX_DEPTH = 40

_STOCK: dict[str, Callable[..., Any]] = {
    "abs": sympy.Abs,
    "arctan": sympy.atan,
    **{name: getattr(sympy, name) for name in ("exp", "log", "sqrt", "tanh", "sin", "cos", "floor")},
}
_HELD: dict[str, Callable[..., Any]] = {
    "minimum": sympy.Min,
    "maximum": sympy.Max,
    "clip": lambda a, low, high: sympy.Min(sympy.Max(a, low), high),
    "where": lambda test, a, b: sympy.Piecewise((a, test), (b, True)),
    "power": sympy.Pow,
    "greater": sympy.Gt,
    "greater_equal": sympy.Ge,
    "less": sympy.Lt,
    "less_equal": sympy.Le,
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
            elif cls.symbols and cls.symbols[place][1].kind != "number" and not argument.is_Number:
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


class _Base(NamedTuple):
    """What a feature makes of its column's raw values, before it is scaled."""

    column: Column
    feature: Feature

    @property
    def name(self) -> str:
        members = "_or_".join(self.column.categories[code] for code in self.feature.categories[:3])
        suffix = {"number": "filled", "in": f"is_{members}"}.get(self.feature.kind, self.feature.kind)
        return f"{self.column.name}_{suffix}"

    def node(self) -> Node:
        ends = (0.0, 1.0) if self.feature.is_indicator else (-np.inf, np.inf)
        return scaled(self.feature, Node("cell", (), *ends, value=self))

    def read(self, values: Any) -> np.ndarray:
        raw = np.asarray(values, None if hasattr(values, "dtype") else object)
        cells = read_cells({self.column.name: raw.reshape(-1)}, [self.column], [0]).reshape(raw.shape)
        if self.feature.kind == "in":
            return np.isin(cells, self.feature.categories).astype(float)
        if self.feature.kind == "missing":
            return np.isnan(cells).astype(float)
        return np.where(
            cells >= 0 if self.feature.kind == "rank" else ~np.isnan(cells), cells, self.feature.fill
        )

    def stock(self, cell: Any) -> Any:
        def equals(code: int) -> Any:
            return sympy.Eq(cell, sympy.Symbol(self.column.categories[code]))

        if self.feature.kind == "in":
            return sympy.Piecewise((1, sympy.Or(*map(equals, self.feature.categories))), (0, True))
        if self.feature.kind == "rank":
            ranks = ((code, equals(code)) for code in range(len(self.column.categories)))
            return sympy.Piecewise(*ranks, (_number(self.feature.fill), True))
        return cell if self.feature.kind == "number" else sympy.Integer(0)


def _only_limits(node: Node) -> bool:
    ends = [each.value for each in node.operands[1:]]
    return (node.operation, ends) in (("clip", [-LIMIT, LIMIT]), ("minimum", [LIMIT]), ("maximum", [-LIMIT]))


class _Builder:
    def __init__(self, model: Predictor) -> None:
        self.columns = {model.columns[place].name for place in model.used_columns}
        self.names = Names(self.columns)
        self.operation = cache(self._operation)
        self.limit = self._function("Limited", lambda a: np.clip(a, -LIMIT, LIMIT), lambda a: a)
        self.expressions: dict[Node, Any] = {}
        self.extents: dict[Node, tuple[int, int]] = {}

    def add(self, node: Node) -> None:
        size, depth = 1, 0
        if node.is_constant:
            expression = _number(node.value)
        elif not node.operands:
            base = node.value
            expression = self._of_cells(base.name, [base.column], base.read, base.stock)
        else:
            operands = [self.expressions[each] for each in node.operands]
            expression = self._combine("limit" if _only_limits(node) else node.operation, *operands)
            sizes, depths = zip(*(self.extents[each] for each in node.operands), strict=True)
            size, depth = 1 + sum(sizes), 1 + max(depths)
            if node.stem in ("s", "t") and (size > MAX_EXPANSION or depth > MAX_DEPTH):
                expression, size, depth = self._named_step(node, expression), 1, 0
        self.expressions[node], self.extents[node] = expression, (size, depth)

    def _combine(self, operation: str, a: Any, *others: Any) -> Any:
        match operation:
            case "variable":
                return a
            case "limit":
                return self.limit(a, evaluate=False)
            case "flag":
                return self._combine("where", a, sympy.Integer(1), sympy.Integer(0))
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
        readers = [each for each in in_order([node]) if each.operation == "cell"]
        columns = list(dict.fromkeys(each.value.column for each in readers))
        symbols = [sympy.Symbol(column.name) for column in columns]

        def compute(*values: Any) -> Any:
            raw = dict(zip(columns, values, strict=True))
            return evaluate(node, {each: each.value.read(raw[each.value.column]) for each in readers})

        def stock(*values: Any) -> Any:
            return expression.xreplace(dict(zip(symbols, values, strict=True))).doit()

        return self._of_cells(f"step{len(self.expressions)}", columns, compute, stock)


def to_sympy(model: Predictor) -> Any:
    """A regression's prediction, the one score of two classes, or a `Tuple` of the scores of more."""
    scores = score_nodes(model, term_nodes(model, lambda f: _Base(model.columns[f.column], f).node()))
    results, builder = linked(model, scores).values if model.classes is None else scores, _Builder(model)
    for node in in_order(results):
        builder.add(node)
    expressions = [builder.expressions[result] for result in results]
    return expressions[0] if len(expressions) == 1 else sympy.Tuple(*expressions)
