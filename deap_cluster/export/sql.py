"""A model as one SELECT over named stages: the cells, the inputs, any steps, and the scores."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlglot import Dialect, exp

from ..model.names import Names
from ..model.predictor import Predictor
from ..model.summary import CLASS_WEIGHTED
from .graph import Node, in_order
from .inputs import NUMBER_READERS
from .program import linked, result_names, score_nodes, term_nodes
from .sql_arithmetic import in_doubles, mark_underflows
from .sql_dialects import Engine, engine_of
from .writer import Language, Phrase, identifier, write

_TABLE = "t"  # qualifies each column, because SQLite reads an unknown quoted name as text
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "sqlserver": "tsql", "mssql": "tsql"}
_GUIDE = "/* The stages read the cells, fill and limit the numbers, and add up the score. */"
_EXACT_DECIMAL = 9  # characters; DuckDB can miss the last bit when it turns a longer decimal into a double


class _Spelling:
    """Names and values in one dialect. All of a user's text goes through SQLGlot here."""

    def __init__(self, dialect: str | None, taken: Iterable[str]) -> None:
        self.generator = Dialect.get_or_raise(dialect).generator()
        self.names = Names([_TABLE, *taken])

    def _quoted(self, text: str, expression: exp.Expression) -> str:
        if "\0" in text:
            raise ValueError(f"SQL cannot hold the text {text!r}; rename it")
        return self.generator.generate(expression)

    def column(self, name: str) -> str:
        return self._quoted(name, exp.to_identifier(name, quoted=True))

    def table(self, parts: Sequence[str]) -> str:
        alias = self.generator.generate(exp.table_("x", alias=_TABLE)).removeprefix("x")
        return ".".join(map(self.column, parts)) + alias

    def variable(self, node: Node) -> str:
        name = identifier(node, self.names)
        return self.column(name) if node.operation == "variable" else name

    def label(self, value: Any) -> str:
        if isinstance(value, str):
            return self._quoted(value, exp.Literal.string(value))
        if isinstance(value, float):  # without an exponent it would be a decimal
            return repr(value) if "e" in repr(value) else f"{value!r}e0"
        return self.generator.generate(exp.convert(value))

    def value(self, value: Any) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(self.value, value))})"
        if isinstance(value, dict):
            return " ".join(f"WHEN {self.value(key)} THEN {self.value(each)}" for key, each in value.items())
        is_short = isinstance(value, float) and len(repr(value)) <= _EXACT_DECIMAL
        return repr(value) if is_short else self.label(value)

    def leaf(self, node: Node) -> str:
        return self.cell(node.value.name) if node.operation == "cell" else self.value(node.value)

    def cell(self, name: str) -> str:
        return f"{_TABLE}.{self.column(name)}"


def to_sql(
    model: Predictor, table: str | Sequence[str], keep: Sequence[str], dialect: str | None = None
) -> str:
    """A query for the `keep` columns, the prediction, any probabilities and the scores of each row."""
    parts = table.split(".") if isinstance(table, str) else list(table)
    if not parts or not all(parts):
        raise ValueError(f"the table must be a name or schema.name, got {table!r}")
    keep = list(dict.fromkeys([keep] if isinstance(keep, str) else keep))
    _refuse_twins([*(model.columns[place].name for place in model.used_columns), *keep])
    dialect = _OTHER_NAMES.get(dialect.lower(), dialect.lower()) if dialect else None
    spelling = _Spelling(dialect, parts)
    engine = engine_of(dialect)

    scores = score_nodes(model, term_nodes(model))
    predicted, top = linked(model, scores)
    roots = in_doubles([*predicted, *scores, *filter(None, [top])])
    if engine.stops_at_underflow:
        mark_underflows(roots)
    language = Language(engine.templates, spelling.leaf, spelling.variable, 1000, "\n      ")
    steps, printed = write(roots, language)
    results = [printed[root] for root in roots[: len(predicted) + len(scores)]]
    if model.classes is not None:
        highest = printed[top] if top else None
        results.insert(0, _label(model, [printed[score] for score in scores], highest, spelling))

    numbers = [
        printed[node].text
        for node in in_order(roots)
        if node.operation == "variable" and node.operands[0].operation in NUMBER_READERS
    ]
    if numbers:
        readable, sizes = spelling.names.fresh("readable"), ", ".join(f"ABS({each})" for each in numbers)
        steps[readable] = Phrase(
            f"CASE WHEN {engine.infinity} IN ({sizes}) THEN 0 ELSE 1 END", frozenset(numbers)
        )
        results = [
            Phrase(f"CASE WHEN {readable} = 1 THEN {r.text} END", r.reads | {readable}) for r in results
        ]

    keys = {spelling.names.numbered("kept"): Phrase(spelling.cell(name)) for name in keep}
    results = [*(Phrase(key, frozenset([key])) for key in keys), *results]
    headings = map(spelling.column, [*keep, *result_names(model, Names(keep))])
    selected = ",\n  ".join(f"{part.text} AS {name}" for part, name in zip(results, headings, strict=True))
    stages, last = _stages(keys | steps, results, spelling.table(parts), spelling.names, engine)
    warning = f"/* {CLASS_WEIGHTED} */\n" if model.info.get("class_weighted") else ""
    return f"WITH {_GUIDE}\n{warning}{stages}\nSELECT\n  {selected}\nFROM {last}"


def _refuse_twins(columns: Sequence[str]) -> None:
    folded: dict[bytes, str] = {}
    for name in columns:
        if (twin := folded.setdefault(name.encode().lower(), name)) != name:
            raise ValueError(f"SQL cannot tell the columns {twin!r} and {name!r} apart; rename one of them")


def _label(model: Predictor, scores: Sequence[Phrase], top: Phrase | None, spelling: _Spelling) -> Phrase:
    classes = model.plain_classes
    if len({isinstance(label, str) for label in classes}) > 1:  # a result column has one type
        classes = list(map(str, classes))
    labels = list(map(spelling.label, classes))
    if top is None:
        relation, cutoff = model.cutoff
        test = f"{scores[0].text} {relation} {spelling.value(cutoff)}"
        return Phrase(f"CASE WHEN {test} THEN {labels[1]} ELSE {labels[0]} END", scores[0].reads)
    cases = "".join(
        f"\n    WHEN {score.text} THEN {label}" for score, label in zip(scores, labels, strict=True)
    )
    return Phrase(f"CASE {top.text}{cases}\n  END", top.reads.union(*(score.reads for score in scores)))


def _stages(
    steps: dict[str, Phrase], results: Sequence[Phrase], table: str, names: Names, engine: Engine
) -> tuple[str, str]:
    """Common table expressions that each pass on only what is still needed, and the last one's name."""
    level: dict[str, int] = {}
    last_read: dict[str, int] = {}
    by_level = defaultdict(list)
    for name, part in steps.items():
        level[name] = 1 + max((level[read] for read in part.reads), default=-1)
        by_level[level[name]].append(name)
        for read in part.reads:
            last_read[read] = max(last_read.get(read, 0), level[name])
    last_read |= {read: len(by_level) for part in results for read in part.reads}

    stages: list[str] = []
    live: list[str] = []
    source = table
    for depth in range(len(by_level)):
        live = [name for name in live if last_read.get(name, 0) > depth]
        items = [", ".join(live)] * bool(live) + [f"{steps[name].text} AS {name}" for name in by_level[depth]]
        query = "  SELECT\n    " + ",\n    ".join(items) + f"\n  FROM {source}"
        if len(stages) == engine.max_stages:  # the limit is on one WITH, so the stages so far move inside
            query, stages = "WITH " + ",\n".join(stages) + f"\n{query}", []
        source = names.numbered("stage")
        stages.append(engine.stage.format(source, query))
        live += by_level[depth]
    return ",\n".join(stages), source
