"""Two changes to a graph, made in place, after which a database computes as the interpreter does."""

import math
from collections.abc import Sequence

from .graph import Node, apply, in_order

SMALLEST_CELL = 1e-307  # `small_held` reads anything smaller as 0, which spares most products a guard
_SMALLEST = math.ulp(0.0)
_CHOICES = ("where", "minimum", "maximum", "clip")
_ARITHMETIC = (
    *("add", "subtract", "multiply", "divide", "negative", "abs", "floor", "power", "variable"),
    *("exp", "log", "sqrt", "tanh", "sin", "cos", "arctan"),
)


def _choices(node: Node) -> tuple[Node, ...]:
    return node.operands[1:] if node.operation == "where" else node.operands


def in_doubles(roots: Sequence[Node]) -> list[Node]:
    """Cast to double wherever a database would compute with literals alone, which it takes for decimals."""
    decimals: set[Node] = set()

    def double(node: Node) -> Node:
        return Node("double", (node,), node.low, node.high) if node in decimals else node

    for node in in_order(roots):
        operations = [each.operation for each in node.operands]
        if (
            node.operation in ("constant", "flag", "lookup")
            or (node.operation == "multiply" and operations == ["constant", "flag"])  # exact in either type
            or (node.operation in _CHOICES and decimals.issuperset(_choices(node)))
        ):
            decimals.add(node)
        elif node.operation in _ARITHMETIC and decimals.issuperset(node.operands):
            node.operands = (double(node.operands[0]), *node.operands[1:])
    return list(map(double, roots))


def mark_underflows(roots: Sequence[Node]) -> None:
    """Guard each result that can round to 0, which is an error in PostgreSQL. Templates `small_` do so."""
    least: dict[Node, float] = {}
    for node in in_order(roots):
        size = max(_least(node, least), node.low, -node.high)
        least[node] = max(size, _SMALLEST)
        if not size and node.operation == "multiply" and node.operands[0].is_constant:
            weight, term = node.operands
            too_small = apply("less", apply("abs", term), _SMALLEST / abs(weight.value))
            node.operands = (weight, apply("where", too_small, 0.0, term))
        elif (not size and node.operation in ("multiply", "divide", "exp")) or (
            node.operation == "held" and node.low <= 0 <= node.high
        ):
            node.operation = f"small_{node.operation}"


def _least(node: Node, least: dict[Node, float]) -> float:
    """A lower bound on the size of the node's values other than 0."""
    sizes = [least[each] for each in node.operands]
    match node.operation:
        case "constant":
            return abs(node.value) or 1.0
        case "flag" | "floor":
            return 1.0
        case "lookup":
            return min(1.0, sizes[-1])
        case "held":
            return min(SMALLEST_CELL, *sizes[1:])
        case "multiply":
            return sizes[0] * sizes[1]
        case "divide":
            return sizes[0] / max(-node.operands[1].low, node.operands[1].high, _SMALLEST)
        case "add" | "subtract":
            # What is left after cancelling is at least the last digit of an operand that is not 0.
            never_zero = [least[each] for each in node.operands if each.low > 0 or each.high < 0]
            return max(never_zero, default=min(sizes)) * 2**-54
        case "log" | "cos":
            return 1e-20
        case "sqrt" | "tanh" | "arctan":
            return min(sizes[0], 1.0) / 2
        case "variable" | "double" | "abs" | "negative" | "where" | "minimum" | "maximum" | "clip":
            return min(least[each] for each in _choices(node))
    return 0.0
