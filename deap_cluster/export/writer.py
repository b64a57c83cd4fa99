"""Prints a graph as assignments, each short and shallow enough for any parser."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .graph import Node, in_order

MAX_NESTING = 6  # SQLite's parser overflows at about 16 levels of CASE
_SUM, _PRODUCT, _ATOM = range(3)
_INFIX = {"add": ("+", _SUM), "subtract": ("-", _SUM), "multiply": ("*", _PRODUCT), "divide": ("/", _PRODUCT)}
_SHARED = {name: f"{{0}} {symbol} {{1}}" for name, (symbol, _) in _INFIX.items()} | {
    "negative": "(0 - ({0}))",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
}


class Assignment(NamedTuple):
    name: str
    text: str
    reads: frozenset[str]  # the earlier names in `text`


class _Printed(NamedTuple):
    text: str
    binding: int = _ATOM
    nesting: int = 0
    reads: frozenset[str] = frozenset()


def write(
    roots: Sequence[Node],
    templates: Mapping[str, str],
    leaf: Callable[[Node], str],
    new_name: Callable[[str], str],
    width: int,
) -> tuple[list[Assignment], list[str]]:
    """The assignments in order, and the name of each root.

    A template holds {0}, {1} and so on for the operands, and must be safe as an operand itself. `leaf`
    spells a constant, a text or a cell. A part gets a name if it would be printed twice, is nested too
    deeply, or is longer than `width`.
    """
    templates = {**_SHARED, **templates}
    nodes = in_order(roots)
    copies: Counter[Node] = Counter(roots)
    for node in reversed(nodes):
        for place, operand in enumerate(node.operands):
            copies[operand] += templates[node.operation].count(f"{{{place}}}") * (
                1 if node.stem else copies[node]
            )

    assignments: list[Assignment] = []
    printed: dict[Node, _Printed] = {}
    results = set(roots)
    for node in nodes:
        if node.operands:
            part = _combine(node, templates[node.operation], [printed[each] for each in node.operands])
        else:
            text = leaf(node)
            part = _Printed(f"({text})" if node.is_constant and text.startswith("-") else text)
        unwieldy = copies[node] > 1 or part.nesting >= MAX_NESTING or len(part.text) > width
        if node in results or node.stem == "c" or (node.stem and unwieldy):
            name = new_name("score" if node in results and node.stem in (None, "sum") else node.stem or "")
            assignments.append(Assignment(name, part.text, part.reads))
            part = _Printed(name, reads=frozenset([name]))
        printed[node] = part
    return assignments, [printed[root].text for root in roots]


def _combine(node: Node, template: str, operands: list[_Printed]) -> _Printed:
    binding, nesting = _ATOM, 1 + max(operand.nesting for operand in operands)
    if node.operation in _INFIX:
        binding = _INFIX[node.operation][1]
        # Rounding depends on the order, so a + (b + c) keeps its brackets.
        operands = [
            each._replace(text=f"({each.text})", nesting=each.nesting + 1)
            if each.binding < binding + side
            else each
            for side, each in enumerate(operands)
        ]
        nesting = max(operand.nesting for operand in operands)
    reads = frozenset[str]().union(*(operand.reads for operand in operands))
    return _Printed(template.format(*(operand.text for operand in operands)), binding, nesting, reads)
