"""A graph of elementary operations in which each node knows the range of its values.

The ranges remove the limits and branches that no row can reach, which keeps exports short.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

MIRRORED = {
    "greater": "less",
    "greater_equal": "less_equal",
    "less": "greater",
    "less_equal": "greater_equal",
}
CONDITIONS = (*MIRRORED, "equal", "logical_and", "logical_or", "logical_not", "member", "not_member")
_HAVE_OPPOSITES = {"logical_not", "member", "not_member"}
OPERATIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("add", "subtract", "multiply", "divide", "negative", "abs", "minimum", "maximum", "clip", "floor"),
        *("power", "exp", "log", "sqrt", "tanh", "sin", "cos", "arctan", "where"),
        *(*MIRRORED, "equal", "logical_and", "logical_or", "logical_not"),
    )
} | {"flag": lambda condition: np.where(condition, 1.0, 0.0), "variable": lambda value: value}


@dataclass(eq=False, repr=False)
class Node:
    """An operation on `operands`, or a leaf: a "constant", the "cell" of a column, or some other "literal".

    A "variable" is its operand under the name in `value`. Any other node may be computed ahead only if it has
    a `stem` for a name. Without one it may be safe only inside the branch that holds it, as a quotient is.
    """

    operation: str
    operands: tuple["Node", ...] = ()
    low: float = -math.inf
    high: float = math.inf
    value: Any = None
    stem: str | None = None

    @property
    def is_constant(self) -> bool:
        return self.operation == "constant"

    def named(self, stem: str) -> "Node":
        """Allow this node a name. A flag passes that on to its condition, which others may use directly."""
        node = self.operands[0] if self.operation == "flag" else self
        if node.operands and node.stem is None:
            node.stem = stem
        return self


def constant(value: float) -> Node:
    value = float(value)
    return Node("constant", (), value, value, value)


def variable(name: str, node: Node) -> Node:
    return Node("variable", (node,), node.low, node.high, name)


def apply(operation: str, *arguments: Node | float) -> Node:
    """The operation's node, or a simpler one that has the same value on every row."""
    operands = tuple(each if isinstance(each, Node) else constant(each) for each in arguments)
    if (simpler := _simpler(operation, *operands)) is not None:
        return simpler
    with np.errstate(all="ignore"):
        low, high = _range(operation, operands)
    # A zero keeps its operation: the range cannot tell which sign it has.
    settled = low == high and (low != 0 or operation not in ("multiply", "divide", "negative"))
    if math.isfinite(low) and (settled or (low == high and all(each.is_constant for each in operands))):
        return constant(low)
    return Node(operation, operands, low, high)


def _simpler(operation: str, a: Node, *others: Node) -> Node | None:
    if operation == "logical_not":
        return _opposite(a)
    if not others:
        return a if operation == "abs" and a.low >= 0 else None
    b, last = others[0], others[-1]
    if operation == "where" and a.is_constant:
        return b if a.value else last
    if operation == "where" and b.is_constant and last.is_constant and {b.value, last.value} == {0, 1}:
        return apply("flag", a if b.value else apply("logical_not", a))
    if operation == "greater" and a.operation == "flag" and b.is_constant and b.value == 0:
        return a.operands[0]
    if operation in MIRRORED and a.is_constant and not b.is_constant:
        return apply(MIRRORED[operation], b, a)
    if operation in ("logical_and", "logical_or") and (a.is_constant or b.is_constant):
        known, other = (a, b) if a.is_constant else (b, a)
        return other if bool(known.value) == (operation == "logical_and") else known
    if operation in ("minimum", "maximum") and (a.high <= b.low or b.high <= a.low):
        return a if (a.high <= b.low) == (operation == "minimum") else b
    if operation == "clip" and (a.low >= b.high or a.high <= last.low):
        return apply("minimum", apply("maximum", a, b), last)
    if operation in ("add", "subtract") and b.is_constant and b.value <= 0:
        return apply("add" if operation == "subtract" else "subtract", a, -b.value) if b.value else a
    if operation in ("multiply", "divide") and b.is_constant and b.value == 1:
        return a
    if a.is_constant and (operation, a.value) in (("add", 0), ("multiply", 1)):
        return b
    return None


def _opposite(condition: Node) -> Node | None:
    if condition.operation == "logical_not":
        return condition.operands[0]
    if condition.operation in ("member", "not_member"):
        operation = "member" if condition.operation == "not_member" else "not_member"
        return Node(operation, condition.operands, 0.0, 1.0, stem=condition.stem)
    parts = {each.operation for each in condition.operands}
    if condition.operation == "logical_and" and parts - {"member"} and parts <= _HAVE_OPPOSITES:
        return apply("logical_or", *(apply("logical_not", each) for each in condition.operands))
    return None


def _range(operation: str, operands: tuple[Node, ...]) -> tuple[float, float]:
    a, b = operands[0], operands[-1]
    if not all(each.is_constant for each in operands):
        if operation == "where":
            return min(operands[1].low, b.low), max(operands[1].high, b.high)
        if operation == "abs":
            return max(a.low, -a.high, 0.0), max(-a.low, a.high)
        if operation == "multiply" and a is b:
            low, high = _range("abs", (a,))
            return low * low, high * high
        if operation in ("sin", "cos"):
            return -1.0, 1.0
        if operation == "equal":
            return 0.0, float(a.low <= b.high and b.low <= a.high)
        if operation == "power" or (operation == "divide" and b.low <= 0 <= b.high):
            return -math.inf, math.inf
    # Every other operation is monotonic in each operand, so its extremes lie at the corners.
    corners = np.array(list(itertools.product(*((each.low, each.high) for each in operands))))
    values = OPERATIONS[operation](*corners.T).astype(float)
    return (-math.inf, math.inf) if np.isnan(values).any() else (float(values.min()), float(values.max()))


def in_order(roots: Iterable[Node]) -> list[Node]:
    """Every node under `roots`, once, after its operands."""
    ordered: dict[Node, None] = {}
    pending = [(root, iter(root.operands)) for root in reversed(list(roots))]
    while pending:
        node, operands = pending[-1]
        if (operand := next((each for each in operands if each not in ordered), None)) is not None:
            pending.append((operand, iter(operand.operands)))
        else:
            ordered[node] = None
            pending.pop()
    return list(ordered)


def evaluate(root: Node, inputs: dict[Node, Any]) -> Any:
    """The value of `root`, given those of the nodes that read the input."""
    values = dict(inputs)
    with np.errstate(all="ignore"):
        for node in in_order([root]):
            if node not in values:
                operands = [values[each] for each in node.operands]
                values[node] = OPERATIONS[node.operation](*operands) if operands else node.value
    return values[root]
