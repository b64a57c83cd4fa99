"""Reads a primitive's Python source into graph nodes, so that no export restates what it computes."""

import ast
import builtins
import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np

from ..model.primitives import LIMIT, Primitive
from . import unbounded
from .graph import Node, apply, constant, evaluate

_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"}
_ORDERS = {ast.Gt: "greater", ast.GtE: "greater_equal", ast.Lt: "less", ast.LtE: "less_equal"}
_SAME_NAME = ("exp", "log", "sqrt", "tanh", "sin", "cos", "floor")
_FUNCTIONS: dict[Any, str] = {
    **{getattr(module, name): name for module in (math, np) for name in _SAME_NAME},
    **dict.fromkeys((abs, math.fabs, np.abs, np.fabs), "abs"),
    **dict.fromkeys((pow, math.pow, np.power), "power"),
    **dict.fromkeys((math.atan, np.arctan), "arctan"),
    np.minimum: "minimum",
    np.maximum: "maximum",
}
# These are translated like a user's own functions.
_COMPOSED: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys((float, np.float64), lambda a: a),
    **dict.fromkeys((math.ceil, np.ceil), lambda a: -math.floor(-a)),
    **dict.fromkeys((math.expm1, np.expm1), lambda a: a if abs(a) < 1e-12 else math.exp(a) - 1),
    **dict.fromkeys((math.log1p, np.log1p), lambda a: a if abs(a) < 1e-12 else math.log(1 + a)),
    **dict.fromkeys((math.log2, np.log2), lambda a: math.log(a) / math.log(2)),
    **dict.fromkeys((math.log10, np.log10), lambda a: math.log(a) / math.log(10)),
    math.hypot: lambda a, b: math.sqrt(a * a + b * b),
    np.hypot: lambda a, b: math.hypot(a, b),
    np.square: lambda a: a * a,
    np.sign: lambda a: 1 if a > 0 else -1 if a < 0 else a,
}
_PROBES = (-LIMIT, -800.0, -2.5, -1.0, 0.0, 1e-12, 0.3, 1.0, 2.0, 37.0, LIMIT)


class _Untranslatable(Exception):
    pass


def translate(primitive: Primitive, operands: Sequence[Node]) -> Node:
    """The node for one step, with the interpreter's protection."""
    if not primitive.is_builtin:
        _verify(primitive)
    return _protected(primitive, operands)


def _protected(primitive: Primitive, operands: Sequence[Node]) -> Node:
    result = _Reader(guarded=not primitive.is_builtin).run(primitive.function, operands)
    if not primitive.is_builtin:
        result = apply("where", _is_nan(result), 0.0, result)
    return apply("clip", result, -LIMIT, LIMIT)


@lru_cache(maxsize=256)
def _verify(primitive: Primitive) -> None:
    """Refuse a user's function that cannot be read, or whose source is no longer what was compiled."""
    inputs = [Node("cell", (), -LIMIT, LIMIT) for _ in range(primitive.arity)]
    expected = {probe: primitive(*probe) for probe in itertools.product(_PROBES, repeat=primitive.arity)}
    try:
        values = evaluate(
            _protected(primitive, inputs), dict(zip(inputs, np.array(list(expected)).T, strict=True))
        )
        if not np.allclose(values, list(expected.values()), rtol=1e-11, atol=1e-13):
            raise _Untranslatable(
                "its source, as read now, does not give the values of the compiled function"
            )
    except (_Untranslatable, RecursionError) as error:
        reason = "it calls itself" if isinstance(error, RecursionError) else error
        raise ValueError(f"cannot export primitive {primitive.name!r}: {reason}") from None


@lru_cache(maxsize=1024)
def _syntax(function: Any) -> ast.FunctionDef | ast.Lambda:
    code = function.__code__
    try:
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        raise _Untranslatable("its source is not available; define it in a file or a notebook") from None
    spans = set(code.co_positions())
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if (node.decorator_list[0] if node.decorator_list else node).lineno == code.co_firstlineno:
                return node
        elif isinstance(node, ast.Lambda) and code.co_name == "<lambda>":
            parts = (each for each in ast.walk(node.body) if isinstance(each, ast.expr))
            if any((p.lineno, p.end_lineno, p.col_offset, p.end_col_offset) in spans for p in parts):
                return node
    raise _Untranslatable("its source file has changed since it was defined")


def _is_nan(node: Node) -> Node:
    return apply("equal", node, unbounded.NAN)


def _flag(condition: Node) -> Node:
    return apply("flag", condition)


def _is_flag(node: Node) -> bool:
    return node.operation == "flag" or (node.is_constant and node.value in (0.0, 1.0))


def _truth(node: Node) -> Node:
    if node.operation == "flag":
        return node.operands[0]
    return apply("logical_not", apply("equal", node, 0.0))


class _Reader:
    """Runs a function on nodes in place of numbers.

    With `guarded`, no operation can fail and each may be named. The built-ins guard themselves.
    """

    def __init__(self, guarded: bool) -> None:
        self.guarded = guarded

    def run(self, function: Any, operands: Sequence[Node]) -> Node:
        syntax = _syntax(function)
        try:
            arguments = inspect.signature(function).bind(*operands)
        except TypeError:
            raise _Untranslatable("it calls a function with the wrong number of arguments") from None
        arguments.apply_defaults()
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        enclosing = dict(zip(function.__code__.co_freevars, cells, strict=True))
        scope = vars(builtins) | function.__globals__ | enclosing | arguments.arguments
        if isinstance(syntax, ast.Lambda):
            return self._number(syntax.body, scope)
        return self._block(syntax.body, scope)

    def _block(self, statements: Sequence[ast.stmt], scope: dict[str, Any]) -> Node:
        for place, statement in enumerate(statements):
            match statement:
                case ast.Return(ast.expr() as value):
                    return self._number(value, scope)
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    scope = scope | {name: self._number(value, scope)}
                case ast.AugAssign(ast.Name(name) as target, operator, value):
                    scope = scope | {name: self._number(ast.BinOp(target, operator, value), scope)}
                case ast.If(test, body, orelse):
                    rest = statements[place + 1 :]
                    branches = [self._block([*branch, *rest], scope) for branch in (body, orelse)]
                    return self._choose(self._number(test, scope), *branches)
                case ast.Expr(ast.Constant()) | ast.Pass():
                    continue
                case _:
                    raise _Untranslatable(
                        f"exports have no form for `{ast.unparse(statement).splitlines()[0]}`"
                    )
        raise _Untranslatable("it can end without returning a number")

    def _lookup(self, syntax: ast.expr, scope: dict[str, Any]) -> Any:
        if isinstance(syntax, ast.Name):
            return scope.get(syntax.id)
        if isinstance(syntax, ast.Attribute) and isinstance(
            owner := self._lookup(syntax.value, scope), ModuleType
        ):
            return getattr(owner, syntax.attr, None)
        return syntax.value if isinstance(syntax, ast.Constant) else None

    def _number(self, syntax: ast.expr, scope: dict[str, Any]) -> Node:
        def read(*parts: ast.expr) -> list[Node]:
            return [self._number(part, scope) for part in parts]

        match syntax:
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return self._operate(_OPERATORS[type(operator)], *read(left, right))
            case ast.UnaryOp(ast.USub(), operand):
                return self._operate("negative", *read(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._number(operand, scope)
            case ast.UnaryOp(ast.Not(), operand):
                return _flag(apply("logical_not", _truth(*read(operand))))
            case ast.IfExp(test, body, orelse):
                return self._choose(*read(test, body, orelse))
            case ast.BoolOp(operator, values):
                return reduce(lambda a, b: self._join(isinstance(operator, ast.And), a, b), read(*values))
            case ast.Compare(left, operators, comparators):
                sides = read(left, *comparators)
                tests = map(self._compare, operators, sides, sides[1:])
                return _flag(reduce(lambda a, b: apply("logical_and", a, b), tests))
            case ast.Call(function, arguments, []) if callable(callee := self._lookup(function, scope)):
                if (result := self._call(callee, read(*arguments))) is not None:
                    return result
            case _ if isinstance(value := self._lookup(syntax, scope), Node):
                return value
            case _ if isinstance(value, Real):
                number = min(max(float(value), -unbounded.INF), unbounded.INF)
                if math.isnan(number):
                    return constant(unbounded.NAN)
                return constant(number if self.guarded else float(value))
        raise _Untranslatable(f"exports have no form for `{ast.unparse(syntax)}`")

    def _call(self, callee: Any, operands: list[Node]) -> Node | None:
        if callee in (min, max) and len(operands) > 1:
            return reduce(
                lambda a, b: self._extreme("minimum" if callee is min else "maximum", a, b), operands
            )
        if callee in _FUNCTIONS:
            fits = len(operands) == getattr(np, _FUNCTIONS[callee]).nin
            return self._operate(_FUNCTIONS[callee], *operands) if fits else None
        function = _COMPOSED.get(callee, getattr(callee, "py_func", callee))
        return self.run(function, operands) if inspect.isfunction(function) else None

    def _finish(self, node: Node) -> Node:
        return node.named("t") if self.guarded else node

    def _choose(self, test: Node, *branches: Node) -> Node:
        return self._finish(apply("where", _truth(test), *branches))

    def _join(self, both: bool, a: Node, b: Node) -> Node:
        if _is_flag(a) and _is_flag(b):
            return _flag(apply("logical_and" if both else "logical_or", _truth(a), _truth(b)))
        return self._choose(a, b, a) if both else self._choose(a, a, b)

    def _any_nan(self, *operands: Node) -> Node:
        tests = map(_is_nan, operands) if self.guarded else ()
        return reduce(lambda a, b: apply("logical_or", a, b), tests, constant(0.0))

    def _compare(self, operator: ast.cmpop, a: Node, b: Node) -> Node:
        match operator:
            case ast.NotEq():
                return apply("logical_not", self._compare(ast.Eq(), a, b))
            case ast.Eq():
                test = apply("equal", a, b)
            case _ if type(operator) in _ORDERS:
                test = apply(_ORDERS[type(operator)], a, b)
            case _:
                raise _Untranslatable("exports have no form for `in` and `is`")
        return apply("logical_and", apply("logical_not", self._any_nan(a, b)), test)

    def _extreme(self, operation: str, a: Node, b: Node) -> Node:
        # Python's min and max keep their first argument when either is NaN.
        return self._finish(apply("where", self._any_nan(a, b), a, apply(operation, a, b)))

    def _operate(self, operation: str, *operands: Node) -> Node:
        if not self.guarded:
            return apply(operation, *operands)
        exponent = operands[-1].value if operation == "power" and operands[-1].is_constant else None
        if exponent is not None and exponent.is_integer() and abs(exponent) <= 64:
            return self._whole_power(operands[0], int(exponent))
        guard = getattr(unbounded, operation, None)
        result = _Reader(guarded=False).run(guard, operands) if guard else apply(operation, *operands)
        return self._finish(apply("where", self._any_nan(*operands), unbounded.NAN, result))

    def _whole_power(self, base: Node, exponent: int) -> Node:
        """By squaring, in the order that numba multiplies."""
        result = constant(1.0)
        for bit in reversed(f"{abs(exponent):b}"):
            if bit == "1":
                result = self._operate("multiply", result, base)
            base = self._operate("multiply", base, base)
        return self._operate("divide", constant(1.0), result) if exponent < 0 else result
