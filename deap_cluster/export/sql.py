"""A model as one SELECT over named steps, in the SQL that SQLite and DuckDB share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..data.schema import Column
from ..model.names import Names
from ..model.predictor import Predictor
from .graph import Node, apply, constant
from .program import output_names, score_nodes
from .writer import Assignment, write

_TEMPLATES = {
    **{name: f"{name}({{0}})" for name in ("abs", "exp", "sqrt", "tanh", "sin", "cos", "floor")},
    "log": "ln({0})",
    "arctan": "atan({0})",
    "power": "power({0}, {1})",
    # The two engines have no name in common for the least of two values.
    "minimum": "CASE WHEN {1} < {0} THEN {1} ELSE {0} END",
    "maximum": "CASE WHEN {1} > {0} THEN {1} ELSE {0} END",
    "clip": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
    "where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "equal": "{0} = {1}",
    "logical_and": "({0} AND {1})",
    "logical_or": "({0} OR {1})",
    "logical_not": "(NOT {0})",
    "filled": "coalesce({0}, {1})",
    "equals": "CASE WHEN {0} = {1} THEN 1e0 ELSE 0e0 END",
    "missing": "CASE WHEN {0} IS NULL THEN 1e0 ELSE 0e0 END",
}
_NO_NUMBER = "{0} IS NULL OR lower(CAST({0} AS TEXT)) IN ('', 'nan', '-nan')"
_CELLS = {
    "number": f"CASE WHEN {_NO_NUMBER} THEN NULL ELSE CAST({{0}} AS DOUBLE) END",
    "category": (
        "CASE WHEN lower(substr(typeof({0}), 1, 7)) IN ('real', 'float', 'double', 'decimal') THEN"
        f"\n      CASE WHEN {_NO_NUMBER} THEN NULL"
        "\n      WHEN abs(CAST({0} AS DOUBLE)) < 9e18 AND CAST({0} AS DOUBLE) = floor(CAST({0} AS DOUBLE))"
        "\n      THEN CAST(CAST({0} AS BIGINT) AS TEXT) ELSE CAST({0} AS TEXT) END"
        "\n    WHEN typeof({0}) = 'BOOLEAN' THEN replace(replace(CAST({0} AS TEXT), 't', 'T'), 'f', 'F')"
        "\n    ELSE nullif(CAST({0} AS TEXT) || '', '') END"
    ),
}
# SQLite casts a word to 0 without complaint, but the word then differs from its cast.
_UNREADABLE = (
    f"WHEN CASE WHEN {_NO_NUMBER} THEN 0 WHEN {{0}} <> CAST({{0}} AS DOUBLE) "
    "OR abs(CAST({0} AS DOUBLE)) / 2 > 9e307 THEN 1 END = 1 THEN 0"
)


def _identifier(name: str) -> str:
    if "\0" in name:
        raise ValueError(f"SQL cannot hold the name {name!r}; rename it")
    return '"' + name.replace('"', '""') + '"'


def _source(name: str) -> str:
    # Qualified, because SQLite reads an unknown quoted name as text.
    return f"source.{_identifier(name)}"


def _literal(value: Any) -> str:
    if isinstance(value, str):
        if "\0" in value:
            raise ValueError(f"SQL cannot hold the text {value!r}; rename it")
        return "'" + value.replace("'", "''") + "'"
    # Without an exponent DuckDB reads a decimal, and both engines read 2 as an integer.
    return (
        repr(value).removesuffix(".0") + "e0"
        if isinstance(value, float) and "e" not in repr(value)
        else str(value)
    )


def _leaf(node: Node) -> str:
    if isinstance(node.value, Column):
        return _CELLS[node.value.kind].format(_source(node.value.name))
    return _literal(node.value)


def _highest(scores: Sequence[Node]) -> Node:
    if len(scores) == 1:
        return scores[0]
    half = len(scores) // 2
    return apply("maximum", _highest(scores[:half]), _highest(scores[half:])).named("top")


def to_sql(model: Predictor, table: str | Sequence[str], keep: Sequence[str]) -> str:
    parts = [table] if isinstance(table, str) else list(table)
    keep = list(dict.fromkeys([keep] if isinstance(keep, str) else keep))
    used = [model.columns[place] for place in model.used_columns]
    folded: dict[bytes, str] = {}
    for name in [*(column.name for column in used), *keep]:
        if (twin := folded.setdefault(name.encode().lower(), name)) != name:
            raise ValueError(f"SQL cannot tell the columns {twin!r} and {name!r} apart; rename one of them")

    names = Names([*parts, *keep])
    headings = [_identifier(name) for name in output_names(model, names)]
    scores = score_nodes(model)
    scores = [constant(0.0), *scores] if len(scores) == 1 else scores
    top = _highest(scores)
    odds = [apply("exp", apply("maximum", apply("subtract", s, top), -700.0)).named("odds") for s in scores]
    assignments, roots = write([top, *scores, *odds], _TEMPLATES, _leaf, names.numbered, width=1000)
    score_names, odds_names = roots[1 : len(scores) + 1], roots[len(scores) + 1 :]

    readable = names.fresh("readable")
    kept = {names.numbered("kept"): name for name in keep}
    checks = "".join(f"\n      {_UNREADABLE.format(_source(c.name))}" for c in used if c.kind == "number")
    first = {readable: f"CASE{checks}\n      ELSE 1 END" if checks else "1"}
    first |= {alias: _source(name) for alias, name in kept.items()}
    assignments = [Assignment(name, text, frozenset()) for name, text in first.items()] + assignments
    stages, last = _stages(assignments, [*first, *roots], ".".join(map(_identifier, parts)), names)

    labels = model.plain_classes
    if len({isinstance(label, str) for label in labels}) > 1:  # a result column has one type
        labels = list(map(str, labels))
    cases = "".join(
        f"\n    WHEN {score} = {roots[0]} THEN {_literal(label)}"
        for score, label in zip(score_names, labels, strict=True)
    )
    total = names.fresh("total")
    results = [
        *(f"{alias} AS {_identifier(name)}" for alias, name in kept.items()),
        f"CASE WHEN {readable} = 0 THEN NULL{cases}\n  END AS {headings[0]}",
        *(f"{name} / {total} AS {heading}" for name, heading in zip(odds_names, headings[1:], strict=True)),
    ]
    totals = f"SELECT *, CASE WHEN {readable} = 1 THEN {' + '.join(odds_names)} END AS {total} FROM {last}"
    return f"WITH {stages}\nSELECT\n  " + ",\n  ".join(results) + f"\nFROM ({totals}) AS result"


def _stages(assignments: list[Assignment], results: list[str], table: str, names: Names) -> tuple[str, str]:
    """Common table expressions that each pass on only what is still needed, and the last one's name."""
    level: dict[str, int] = {}
    last_read: dict[str, int] = {}
    by_level = defaultdict(list)
    for name, text, reads in assignments:
        level[name] = 1 + max((level[read] for read in reads), default=-1)
        by_level[level[name]].append((name, text))
        for read in reads:
            last_read[read] = max(last_read.get(read, 0), level[name])
    last_read |= dict.fromkeys(results, len(by_level))

    stages, source = [], f"{table} AS source"
    live: list[str] = []
    for depth in range(len(by_level)):
        live = [name for name in live if last_read.get(name, 0) > depth]
        items = [", ".join(live)] * bool(live) + [f"{text} AS {name}" for name, text in by_level[depth]]
        stage = names.numbered("stage")
        # Without MATERIALIZED the engines paste a step into each use, and the work grows exponentially.
        stages.append(
            f"{stage} AS MATERIALIZED (\n  SELECT\n    " + ",\n    ".join(items) + f"\n  FROM {source}\n)"
        )
        live += [name for name, _ in by_level[depth]]
        source = stage
    return ",\n".join(stages), source
