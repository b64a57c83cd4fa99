"""How each database spells the graph's operations.

SQLGlot translates one set of templates into any dialect. The engines on which the tests run then replace
those templates whose translation would run, but give other values than the model does.
"""

import re
from functools import cache
from typing import NamedTuple

import sqlglot

from .inputs import USUAL_BLANKS
from .sql_arithmetic import SMALLEST_CELL

_DECIMAL = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$'"
# PostgreSQL would stop at a code such as 1e999.
_MODEST_DECIMAL = _DECIMAL.replace("[0-9]+)?$", "[0-9][0-9]?)?$")
_WORD = "LOWER(TRIM(CAST({0} AS TEXT)))"
_TRIM_SPACES = "TRIM({0}, ' ')"  # DuckDB would otherwise trim no-break spaces too
_HELD = "WHEN {0} < {2} THEN {2} WHEN {0} > {3} THEN {3} ELSE COALESCE({0}, {1})"
_WITHOUT_UNDERFLOW = "CASE WHEN SQRT(ABS({0})) @ SQRT(ABS({1})) < 1.572e-162 THEN 0.0 ELSE ({0}) @ ({1}) END"

# Standard SQL, which needs no translation.
_STANDARD = {
    "where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "flag": "CASE WHEN {0} THEN 1.0 ELSE 0.0 END",
    "logical_not": "NOT ({0})",
    "held": f"CASE {_HELD} END",
    "untrimmed": "{0}",
    "is_missing": "{0} IS NULL",
    "member": "{0} IN {1}",
    "not_member": "{0} NOT IN {1}",
    "lookup": "CASE {0} {1} ELSE {2} END",
}
# As PostgreSQL has them. The last two are parts of the readers of numbers.
_TRANSLATED = {
    **{name: f"{name.upper()}({{0}})" for name in ("abs", "exp", "sqrt", "tanh", "sin", "cos", "floor")},
    **{name: f"{name.upper()}({{0}})" for name in ("trim", "lower")},
    "log": "LN({0})",
    "arctan": "ATAN({0})",
    "power": "POWER({0}, {1})",
    "minimum": "LEAST({0}, {1})",
    "maximum": "GREATEST({0}, {1})",
    "clip": "LEAST(GREATEST({0}, {1}), {2})",
    "double": "CAST({0} AS DOUBLE PRECISION)",
    "text": "COALESCE(CAST({0} AS TEXT), {1})",
    "replace": "REPLACE({0}, {1}, {2})",
    "decimal": f"CASE WHEN {{0}} ~ {_MODEST_DECIMAL} THEN CAST({{0}} AS DOUBLE PRECISION) ELSE {{1}} END",
    "word": _WORD,
    "cast": "CAST({0} AS DOUBLE PRECISION)",
}


class Engine(NamedTuple):
    """What sets a database apart.

    templates: those that replace SQLGlot's. Among them `cast` reads a cell that is not missing as a number,
        `cast_boolean` one that may be a boolean and `cast_duration` one that may be a duration.
    infinity: what stands for a cell that is not a finite number.
    stage: a named query that is computed once. Engines otherwise paste a step into each use, and the work
        grows exponentially.
    """

    templates: dict[str, str]
    infinity: str = "9e999"
    stage: str = "{0} AS MATERIALIZED (\n{1}\n)"
    stops_at_underflow: bool = False
    max_stages: int | None = None


# SQLite and DuckDB have no name in common for the least of two values, nor regular expressions.
_SHARED = Engine(
    {
        "minimum": "CASE WHEN {0} < {1} THEN {0} ELSE {1} END",
        "maximum": "CASE WHEN {0} > {1} THEN {0} ELSE {1} END",
        "clip": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
        "trim": _TRIM_SPACES,
        # SQLite casts a word to 0 without complaint, but the word then differs from its cast.
        "cast": "CASE WHEN TYPEOF({0}) = 'text' AND {0} <> CAST({0} AS DOUBLE) THEN 9e999 "
        "ELSE CAST({0} AS DOUBLE) END",
        "decimal": "CASE WHEN TRIM({0}, '0123456789.e+-') <> '' OR {0} GLOB '*[.e]*.*' OR {0} GLOB '*e*e*' "
        "OR {0} GLOB '*[0-9.+-][+-]*' THEN {1} WHEN LTRIM({0}, '+-.') GLOB '[0-9]*' AND {0} GLOB '*[0-9.]' "
        "THEN CAST({0} AS DOUBLE) ELSE {1} END",
    }
)
_MYSQL_CAST = "IF(LOWER(TRIM({0})) REGEXP " + _DECIMAL + ", CAST({0} AS DOUBLE), 1.79e308)"
_ENGINES = {
    None: _SHARED,
    # SQLite's math functions give NULL for text that is not a number, where a cast gives 0.
    "sqlite": Engine(
        {
            "minimum": "MIN({0}, {1})",
            "maximum": "MAX({0}, {1})",
            "clip": "MIN(MAX({0}, {1}), {2})",
            "cast": "COALESCE(POWER({0}, 1), 9e999)",
            "decimal": "COALESCE(POWER({0}, 1), {1})",
        }
    ),
    "duckdb": Engine(
        {
            "trim": _TRIM_SPACES,
            "cast": "COALESCE(TRY_CAST({0} AS DOUBLE), 9e999)",
            "cast_duration": "COALESCE(TRY_CAST({0} AS DOUBLE), EPOCH(TRY_CAST({0} AS INTERVAL)), 9e999)",
        }
    ),
    "postgres": Engine(
        {
            "small_held": f"CASE WHEN ABS({{0}}) < {SMALLEST_CELL} THEN 0.0 {_HELD} END",
            "small_multiply": _WITHOUT_UNDERFLOW.replace("@", "*"),
            "small_divide": _WITHOUT_UNDERFLOW.replace("@", "/"),
            "small_exp": "CASE WHEN {0} < -745.13 THEN 0.0 ELSE EXP({0}) END",
            "lower": 'LOWER({0} COLLATE "C")',
            "cast_boolean": "CASE WHEN PG_TYPEOF({0}) = 'real'::regtype THEN {0}::text::real "
            "ELSE {0}::text::float8 END",
            "cast_duration": "CASE WHEN PG_TYPEOF({0}) = 'interval'::regtype "
            "THEN EXTRACT(EPOCH FROM {0}::text::interval) ELSE {0}::text::float8 END",
        },
        infinity="'Infinity'",
        stops_at_underflow=True,
    ),
    "mysql": Engine(
        {
            # The usual collations ignore case and accents, and even the binary one ignores trailing spaces.
            "text": "COALESCE(CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin, {1})",
            "untrimmed": "CAST({0} AS BINARY)",
            "decimal": "IF({0} REGEXP " + _DECIMAL + ", CAST({0} AS DOUBLE), {1})",
            "cast": _MYSQL_CAST,
            "cast_duration": f"IF({{0}} LIKE '%:%', TIME_TO_SEC({{0}}), {_MYSQL_CAST})",
            # There is no TANH. The series keeps the digits that the quotient would lose near 0.
            "tanh": "IF(ABS({0}) < 0.01, ({0}) * (1 - POWER({0}, 2) / 3 + POWER({0}, 4) / 7.5 "
            "- POWER({0}, 6) * 17 / 315), SIGN({0}) * (1 - 2 / (EXP(2 * LEAST(ABS({0}), 30)) + 1)))",
        },
        infinity="1.79e308",
        stage="{0} AS (\n{1}\n  LIMIT 18446744073709551615\n)",
        max_stages=60,
    ),
}
_ANY_OTHER = Engine({}, infinity="1.79e308", stage="{0} AS (\n{1}\n)")


@cache
def engine_of(dialect: str | None) -> Engine:
    """The engine with a template for every operation. None is the SQL that SQLite and DuckDB share."""
    engine = _ENGINES.get(dialect, _ANY_OTHER)
    translated = {name: _translated(template, dialect) for name, template in _TRANSLATED.items()}
    templates = _STANDARD | translated | engine.templates
    word, cast = templates["word"], templates["cast"]
    boolean = templates.get("cast_boolean", cast)
    words = ", ".join(f"'{each}'" for each in USUAL_BLANKS)
    for reader, value in {
        "number": cast,
        "yes_or_no": f"CASE {word} WHEN 'true' THEN 1.0 WHEN 'false' THEN 0.0 ELSE {boolean} END",
        "seconds": templates.get("cast_duration", cast),
    }.items():
        templates[reader] = f"CASE WHEN {word} NOT IN ({words})\n      THEN {value} END"
    return engine._replace(templates=templates)


def _translated(template: str, dialect: str | None) -> str:
    text = sqlglot.transpile(template.format("operand0", "operand1", "operand2"), "postgres", dialect)[0]
    return re.sub(r"operand(\d)", r"{\1}", text.replace("{", "{{").replace("}", "}}"))
