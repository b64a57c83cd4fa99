"""`toolbox.parse`: from a formula in the columns' own units to a program."""

from collections.abc import Sequence

from ..data.column import Column
from ..evolution.individual import clone
from ..evolution.operators import Operator
from ..model.syntax import parse_term
from ..model.terms import Feature, Term, step, steps_of
from .algebra import WeightedSum
from .assembly import assemble
from .program import Program


class Parsing(Operator):
    """`parse(text)` returns the program for a formula in the columns' own names and units.

    With more than two classes, give a list with one formula for each.
    """

    def __init__(self, prototype: Program, columns: Sequence[Column]) -> None:
        self.prototype = prototype
        self.columns = columns

    def __call__(self, text: str | Sequence[str]) -> Program:
        space, texts = self.prototype.space, [text] if isinstance(text, str) else list(text)
        if len(texts) != space.shape[0]:
            raise ValueError(
                f"this toolbox needs {space.shape[0]} formula(s), one a program; got {len(texts)}"
            )
        own = [primitive for primitive in dict.fromkeys(space.primitives) if not primitive.is_builtin]
        program = clone(self.prototype)
        program.genes[:] = [
            assemble(space, self._of_inputs(parse_term(each, self.columns, own))) for each in texts
        ]
        return program

    def _of_inputs(self, term: Term) -> Term:
        """The same term, made of the programs' inputs, which may be scaled."""
        inputs = {each[:3]: each for each in self.prototype.space.inputs if isinstance(each, Feature)}
        made: dict[Term, Term] = {}

        def convert(part: Term) -> Term:
            return self._feature(part, inputs) if isinstance(part, Feature) else made.get(part, part)

        for each in steps_of([term]):
            column = next((inputs.get(part[:3]) for part in each.operands if isinstance(part, Feature)), None)
            has_constant = any(isinstance(part, float) for part in each.operands)
            if each.primitive.name in ("gt", "le") and column and has_constant:
                # Scaling the threshold, rather than unscaling the column, keeps a tie a tie.
                sides = (column.scaled(part) if isinstance(part, float) else column for part in each.operands)
                made[each] = step(each.primitive, *sides)
            else:
                made[each] = step(each.primitive, *map(convert, each.operands))
        return convert(term)

    def _feature(self, feature: Feature, inputs: dict[tuple, Feature]) -> Term:
        if found := inputs.get(feature[:3]):
            return step("mul", step("add", found, found.offset / found.scale), found.scale)
        column = self.columns[feature.column]
        members = {
            code: inputs.get((feature.column, "in", (code,))) for code in range(len(column.categories))
        }
        if len(members) == 2 and members[1] and not members[0]:
            members[0] = step("sub", 1.0, members[1])  # type: ignore[assignment]
        if summands := [each for code in feature.categories if (each := members[code])]:
            return WeightedSum(dict.fromkeys(summands, 1.0)).term()
        raise ValueError(
            f"this use of column {column.name!r} is not an input: it never varies in the training rows"
        )
