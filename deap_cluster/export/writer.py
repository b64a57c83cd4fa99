"""Prints a graph as assignments, each short and shallow enough for any parser."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..model.names import Names
from .graph import CONDITIONS, Node, in_order

MAX_NESTING = 6  # SQLite's parser overflows at about 16 levels of CASE
MAX_SUM = 4000  # characters; parsers recurse along a sum, and a workbook's formula may have 8,192
SHORT = 48  # characters; up to here a part is easier to read again than to look up

_OR, _AND, _COMPARISON, _SUM, _PRODUCT, _ATOM = range(6)
_INFIX = {
    "logical_or": ("OR", _OR),
    "logical_and": ("AND", _AND),
    "greater": (">", _COMPARISON),
    "greater_equal": (">=", _COMPARISON),
    "less": ("<", _COMPARISON),
    "less_equal": ("<=", _COMPARISON),
    "equal": ("=", _COMPARISON),
    "add": ("+", _SUM),
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
}
_SHARED = {name: f"{{0}} {symbol} {{1}}" for name, (symbol, _) in _INFIX.items()} | {
    "negative": "-({0})",
    "variable": "{0}",
}


class Language(NamedTuple):
    """How a graph is spelt.

    templates: for each operation, text with {0}, {1} and so on for its operands. Unless it is an infix
        operator or a condition, it must be safe as an operand itself.
    leaf: spells a constant, a literal or a cell.
    name: gives the spelling of a new variable for a node.
    width: a longer step gets a name.
    term_break: stands before each term of a score.
    """

    templates: Mapping[str, str]
    leaf: Callable[[Node], str]
    name: Callable[[Node], str]
    width: int
    term_break: str = " "


class Phrase(NamedTuple):
    """Printed code, the variables that it reads, and how it binds and nests."""

    text: str
    reads: frozenset[str] = frozenset()
    binding: int = _ATOM
    nesting: int = 0
    flag: str = ""  # the variable that holds a condition as 1 or 0


def identifier(node: Node, names: Names) -> str:
    """A new name for a node. Of a user's name it keeps what every language takes, such as 63 bytes."""
    if node.operation != "variable":
        return names.numbered(node.stem or "")
    kept = "".join(c if f"_{c}".isidentifier() and ord(c) < 2**16 else "_" for c in node.value)
    kept = kept.encode()[:48].decode(errors="ignore")
    return names.fresh(kept if kept[:1].isalpha() else f"x{kept}")


def write(roots: Sequence[Node], language: Language) -> tuple[dict[str, Phrase], dict[Node, Phrase]]:
    """The assignments in order, and how to refer to each node once they are made.

    Besides the variables, a part gets a name if it would be printed twice, is nested too deeply or is long.
    """
    templates = {**_SHARED, **language.templates}
    nodes = in_order(roots)
    copies: Counter[Node] = Counter(roots)
    for node in reversed(nodes):
        times = 1 if node.stem or node.operation == "variable" else copies[node]
        for place, operand in enumerate(node.operands):
            copies[operand] += times * templates[node.operation].count(f"{{{place}}}")

    assignments: dict[str, Phrase] = {}
    printed: dict[Node, Phrase] = {}
    for node in nodes:
        if not node.operands:
            printed[node] = Phrase(language.leaf(node))
            continue
        template = templates[node.operation]
        if node.stem == "sum" and node.operation in ("add", "subtract"):
            template = template.replace(" ", language.term_break, 1)
        part = _combine(node.operation, template, [printed[each] for each in node.operands])
        longest = SHORT if copies[node] > 1 else MAX_SUM if node.stem == "sum" else language.width
        unwieldy = len(part.text) > longest or part.nesting >= MAX_NESTING
        if node.operation == "variable" or (node.stem and unwieldy):
            name = language.name(node)
            if node.operation in CONDITIONS:  # not every language has variables that are true or false
                assignments[name] = _combine("flag", templates["flag"], [part])
                part = Phrase(f"{name} > 0", frozenset([name]), _COMPARISON, flag=name)
            else:
                assignments[name], part = part, Phrase(name, frozenset([name]))
        printed[node] = part
    return assignments, printed


def _combine(operation: str, template: str, operands: list[Phrase]) -> Phrase:
    reads = frozenset[str]().union(*(operand.reads for operand in operands))
    if operation == "flag" and operands[0].flag:
        return Phrase(operands[0].flag, reads)
    binding, nesting = _ATOM, 1 + max(operand.nesting for operand in operands)
    if operation in _INFIX and template.startswith("{0}"):
        binding = _INFIX[operation][1]
        # Rounding depends on the order, so a + (b + c) keeps its brackets.
        operands = [
            each._replace(text=f"({each.text})", nesting=each.nesting + 1)
            if each.binding < binding + side
            else each
            for side, each in enumerate(operands)
        ]
        nesting = max(operand.nesting for operand in operands)
    return Phrase(template.format(*(operand.text for operand in operands)), reads, binding, nesting)
