"""Reads a primitive's Python source into graph nodes, so that no export restates what it computes."""

import ast
import builtins
import inspect
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from numbers import Real
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from . import unbounded
from .graph import Node, apply, constant
from .library import COMPOSED, FUNCTIONS

_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"}
_ORDERS = {ast.Gt: "greater", ast.GtE: "greater_equal", ast.Lt: "less", ast.LtE: "less_equal"}


class Untranslatable(Exception):
    """The function holds something that exports have no form for."""


class _Statement(NamedTuple):
    """A statement, and inside a `try` all that runs in its place if it raises."""

    syntax: ast.stmt
    rescue: Sequence["_Statement"] = ()


@lru_cache(maxsize=1024)
def _syntax(function: Any) -> ast.FunctionDef | ast.Lambda:
    code = function.__code__
    try:
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        raise Untranslatable("its source is not available; define it in a file or a notebook") from None
    spans = set(code.co_positions())
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if (node.decorator_list[0] if node.decorator_list else node).lineno == code.co_firstlineno:
                return node
        elif isinstance(node, ast.Lambda) and code.co_name == "<lambda>":
            parts = (each for each in ast.walk(node.body) if isinstance(each, ast.expr))
            if any((p.lineno, p.end_lineno, p.col_offset, p.end_col_offset) in spans for p in parts):
                return node
    raise Untranslatable("its source file has changed since it was defined")


def is_nan(node: Node) -> Node:
    return apply("equal", node, unbounded.NAN)


def _flag(condition: Node) -> Node:
    return apply("flag", condition)


def _is_flag(node: Node) -> bool:
    return node.operation == "flag" or (node.is_constant and node.value in (0.0, 1.0))


def _truth(node: Node) -> Node:
    if node.operation == "flag":
        return node.operands[0]
    return apply("logical_not", apply("equal", node, 0.0))


class Reader:
    """Runs a function on nodes in place of numbers.

    With `guarded`, no operation can fail and each may be named. The built-ins guard themselves.
    With `zero_raises`, a division by zero is an error, and `raised` is the condition that one is uncaught.
    """

    def __init__(self, guarded: bool, zero_raises: bool = False) -> None:
        self.guarded, self.zero_raises = guarded, zero_raises
        self.raised = constant(0.0)

    def run(self, function: Any, operands: Sequence[Node]) -> Node:
        syntax = _syntax(function)
        try:
            arguments = inspect.signature(function).bind(*operands)
        except TypeError:
            raise Untranslatable("it calls a function with the wrong number of arguments") from None
        arguments.apply_defaults()
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        enclosing = dict(zip(function.__code__.co_freevars, cells, strict=True))
        scope = vars(builtins) | function.__globals__ | enclosing | arguments.arguments
        if isinstance(syntax, ast.Lambda):
            return self._number(syntax.body, scope)
        return self._block(list(map(_Statement, syntax.body)), scope)

    def _block(self, statements: Sequence[_Statement], scope: dict[str, Any]) -> Node:
        if not statements:
            raise Untranslatable("it can end without returning a number")
        (syntax, rescue), *rest = statements

        def followed(body: Sequence[ast.stmt], rescue: Sequence[_Statement] = rescue) -> list[_Statement]:
            return [*(_Statement(each, rescue) for each in body), *rest]

        def with_value(expression: ast.expr, go_on: Callable[[Node], Node]) -> Node:
            if not rescue:
                return go_on(self._number(expression, scope))
            value, raised = self._attempt(lambda: self._number(expression, scope))
            return self._branch(_flag(raised), lambda: self._block(rescue, scope), lambda: go_on(value))

        def assigned(name: str) -> Callable[[Node], Node]:
            return lambda value: self._block(rest, scope | {name: value})

        match syntax:
            case ast.Return(ast.expr() as value):
                return with_value(value, lambda result: result)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                return with_value(value, assigned(name))
            case ast.AugAssign(ast.Name(name) as target, operator, value):
                return with_value(ast.BinOp(target, operator, value), assigned(name))
            case ast.If(test, body, orelse):
                yes, no = (partial(self._block, followed(branch), scope) for branch in (body, orelse))
                return with_value(test, lambda holds: self._branch(holds, yes, no))
            case ast.Try(body, [handler], [], []):
                return self._block(followed(body, followed(handler.body)), scope)
            case ast.Expr(ast.Constant()) | ast.Pass():
                return self._block(rest, scope)
        raise Untranslatable(f"exports have no form for `{ast.unparse(syntax).splitlines()[0]}`")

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
                a, b = read(left, right)
                self._note_division(operator, a, b)
                return self._operate(_OPERATORS[type(operator)], a, b)
            case ast.UnaryOp(ast.USub(), operand):
                return self._operate("negative", *read(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._number(operand, scope)
            case ast.UnaryOp(ast.Not(), operand):
                return _flag(apply("logical_not", _truth(*read(operand))))
            case ast.IfExp(test, body, orelse):
                yes, no = (partial(self._number, branch, scope) for branch in (body, orelse))
                return self._branch(self._number(test, scope), yes, no)
            case ast.BoolOp(operator, [first, *others]):
                both, joined = isinstance(operator, ast.And), self._number(first, scope)
                for other in others:
                    reached = _truth(joined) if both else apply("logical_not", _truth(joined))
                    joined = self._join(
                        both, joined, self._where(reached, partial(self._number, other, scope))
                    )
                return joined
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
        raise Untranslatable(f"exports have no form for `{ast.unparse(syntax)}`")

    def _call(self, callee: Any, operands: list[Node]) -> Node | None:
        if callee in (min, max) and len(operands) > 1:
            return reduce(
                lambda a, b: self._extreme("minimum" if callee is min else "maximum", a, b), operands
            )
        if callee in FUNCTIONS:
            fits = len(operands) == getattr(np, FUNCTIONS[callee]).nin
            return self._operate(FUNCTIONS[callee], *operands) if fits else None
        function = COMPOSED.get(callee, getattr(callee, "py_func", callee))
        return self.run(function, operands) if inspect.isfunction(function) else None

    def _finish(self, node: Node) -> Node:
        return node.named("t") if self.guarded else node

    def _choose(self, test: Node, *branches: Node) -> Node:
        return self._finish(apply("where", _truth(test), *branches))

    def _attempt(self, compute: Callable[[], Node]) -> tuple[Node, Node]:
        """A value, and the condition that computing it raises."""
        before, self.raised = self.raised, constant(0.0)
        value = compute()
        raised, self.raised = self.raised, before
        return value, raised

    def _where(self, reached: Node, compute: Callable[[], Node]) -> Node:
        value, raised = self._attempt(compute)
        self.raised = apply("logical_or", self.raised, apply("logical_and", reached, raised))
        return value

    def _branch(self, test: Node, yes: Callable[[], Node], no: Callable[[], Node]) -> Node:
        holds = _truth(test)
        if holds.is_constant:
            return yes() if holds.value else no()
        return self._choose(test, self._where(holds, yes), self._where(apply("logical_not", holds), no))

    def _note_division(self, operator: ast.operator, a: Node, b: Node) -> None:
        is_reciprocal = isinstance(operator, ast.Pow) and b.is_constant and b.value < 0
        if self.zero_raises and (isinstance(operator, ast.Div) or is_reciprocal):
            self.raised = apply("logical_or", self.raised, apply("equal", a if is_reciprocal else b, 0.0))

    def _join(self, both: bool, a: Node, b: Node) -> Node:
        if _is_flag(a) and _is_flag(b):
            return _flag(apply("logical_and" if both else "logical_or", _truth(a), _truth(b)))
        return self._choose(a, b, a) if both else self._choose(a, a, b)

    def _any_nan(self, *operands: Node) -> Node:
        tests = map(is_nan, operands) if self.guarded else ()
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
                raise Untranslatable("exports have no form for `in` and `is`")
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
        result = Reader(guarded=False).run(guard, operands) if guard else apply(operation, *operands)
        return self._finish(apply("where", self._any_nan(*operands), unbounded.NAN, result))

    def _whole_power(self, base: Node, exponent: int) -> Node:
        """By squaring, in the order that numba multiplies."""
        result = constant(1.0)
        for bit in reversed(f"{abs(exponent):b}"):
            if bit == "1":
                result = self._operate("multiply", result, base)
            base = self._operate("multiply", base, base)
        return self._operate("divide", constant(1.0), result) if exponent < 0 else result
