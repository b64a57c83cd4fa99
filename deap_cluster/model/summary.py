"""The printed model: its formula, and sentences that say how to read it."""

from collections.abc import Sequence

from .conditions import is_condition
from .predictor import Predictor
from .primitives import LIMIT
from .spelling import format_label, format_name, format_number
from .terms import Feature, Step, Term, features_of, uses_of
from .text import Printer, digits_for

CLASS_WEIGHTED = "The classes were weighted, so a probability is not how often a class really occurs."
_WIDTH = 80
_TINY = 1e-9  # the protected primitives' own threshold
_NOTES = {
    "div": "A division by 0, or by anything within 1e-9 of it, gives 1.",
    "log": "log(a) is the natural logarithm of abs(a), or of 1e-9 if that is larger.",
    "sqrt": "sqrt(a) is the square root of abs(a).",
    "exp": "exp(a) stops growing at a = 50.",
    "pow": "In pow(a, b), and in a^b unless b is whole, a counts as at least 1e-9.",
    "softsign": "softsign(a) is a / (1 + abs(a)).",
    "if": "if(a, b, c) is b where a > 0, and otherwise c.",
    "logic": 'Beside "and", "or" and "not", a number counts as true if it is above 0.',
}


def format_model(model: Predictor) -> str:
    """The scores, their named steps, the rule that gives a prediction, and a legend."""
    printer, blocks = Printer(model), []
    for name, (first, *rest) in printer.scores():
        first = first[2:] if first[0] == "+" else f"-{first[2:]}"
        if len(model.biases) == 1:
            blocks.append([f"{name} = {first}", *(" " * (len(name) + 1) + line for line in rest)])
        else:
            blocks.append([f"{name} =", f"    {first}", *(f"  {line}" for line in rest)])
    if printer.definitions:
        blocks.append(["where", *(f"  {name} = {text}" for name, text in printer.definitions)])
    blocks.append(rule(model, printer.score_name))
    blocks.append([*(f"{name} = {text}" for name, text in scalings(printer)), *legend(model)])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def rule(model: Predictor, score: str = "score") -> list[str]:
    """How the scores become a prediction."""
    if model.classes is None:
        subject = "The prediction" if model.target is None else f"The predicted {format_name(model.target)}"
        return [f"{subject} is {f'exp({score})' if model.loss.link == 'log' else f'the {score}'}."]
    if len(model.classes) == 2:
        no, yes = map(format_label, model.plain_classes)
        test = f"{score} > 0"
        if model.threshold is not None:
            test = f"P({yes}) >= {model.threshold:.15g}, that is {score} >= {format_number(model.cutoff[1])}"
        return [f"Predict {yes} if {test}, else {no}.", f"P({yes}) = 1 / (1 + exp(-{score}))"]
    return [
        "Predict the class with the highest score.",
        f"P(class) = exp({score}[class]) / the sum of exp({score}) over all classes.",
    ]


def scalings(printer: Printer) -> list[tuple[str, str]]:
    """Each feature with a prime, and what it stands for."""
    lines = []
    for feature in sorted(printer.primes):
        text = printer.scaling(feature).text
        if feature.is_held and not feature.is_indicator:
            low, high = printer.constant(feature.low).text, printer.constant(feature.high).text
            is_one_sided = LIMIT in (-feature.low, feature.high)
            text += (
                printer.words(f", kept {_range(feature)}")
                if is_one_sided
                else f"{printer.words(', kept within ')}[{low}, {high}]"
            )
        lines.append((printer.phrases[feature].text, text))
    return lines


def legend(model: Predictor) -> list[str]:
    """Lines of plain text on all that the formula does not show: constraints, limits and missing cells."""
    printer, lines = Printer(model, features_of(model.terms)), []
    if model.info.get("class_weighted"):
        lines.append(CLASS_WEIGHTED)
    for name, direction in model.monotonic.items():
        lines.append(f"The score never {'falls' if direction > 0 else 'rises'} as {format_name(name)} rises.")
    if any(map(is_condition, uses_of(model.terms))):
        lines.append("A condition counts as 1 where it holds, and otherwise as 0.")
    lines += _reading_aids(model) + protections(model)
    graded = sorted(feature for feature in features_of(model.terms) if not feature.is_indicator)
    for column in dict.fromkeys(model.columns[each.column] for each in graded if each.kind == "rank"):
        opening = f"{format_name(column.name)} ranks from 0 upwards as"
        lines += wrapped(opening, list(map(format_label, column.categories)))
    if durations := [model.columns[i].name for i in model.used_columns if model.columns[i].duration]:
        lines += wrapped("Counted in seconds:", list(map(format_name, durations)))
    held = [each for each in graded if each.is_held and each.kind == "number" and each not in printer.primes]
    if held:
        lines.append("Columns are held within their training range. A value beyond it is capped:")
        lines += wrapped(" ", [f"{printer.base(each).text} {_range(each)}" for each in held])
    if graded:
        lines += wrapped("Missing cells count as", list(dict.fromkeys(_fill(model, each) for each in graded)))
    return lines


def _reading_aids(model: Predictor) -> list[str]:
    """What a reader who does not program is likely to misread."""
    aids = []
    if any(each.primitive.name == "max" and each.operands[1] == 0.0 for each in model.steps):
        aids.append("max(a - b, 0) is how far a lies above b, and 0 where it does not.")
    if any(each.primitive.name == "log" and not _needs_note(each) for each in model.steps):
        aids.append("log is the natural logarithm, which a spreadsheet calls LN.")
    features = features_of(model.terms)
    filled = {each.column for each in features if not each.is_indicator}
    if any(each.kind == "missing" and each.column in filled for each in features):
        aids.append('A term with "is missing" applies on top of what a missing cell counts as.')
    return aids


def protections(model: Predictor) -> list[str]:
    """What each primitive in use does where ordinary mathematics has no answer, if that can happen."""
    names = {
        "logic" if _tests_a_number(each) else each.primitive.name for each in model.steps if _needs_note(each)
    }
    return [note for name, note in _NOTES.items() if name in names]


def _tests_a_number(each: Step) -> bool:
    return each.primitive.name in ("and", "not") and not all(map(is_condition, each.operands))


def _needs_note(each: Step) -> bool:
    if each.primitive.name not in ("div", "log", "sqrt", "pow"):
        return True
    return not _is_positive(each.operands[each.primitive.name == "div"])


def _is_positive(term: Term) -> bool:
    """Whether the term is plainly above 0: a constant, or a held column with or without a shift."""
    if not isinstance(term, Step):
        return (term.low if isinstance(term, Feature) else term) > _TINY
    lows = [each.low if isinstance(each, Feature) else each for each in term.operands]
    match term.primitive.name, term.operands, lows:
        case ("add", _, [float(), float()]) | ("sub", (_, float()), [float(), _]):
            return term.primitive(*lows) > _TINY  # type: ignore[arg-type]
    return False


def _range(feature: Feature) -> str:
    span = feature.high - feature.low
    low, high = (format_number(end, digits_for(end, span)) for end in (feature.low, feature.high))
    if feature.high == LIMIT:
        return f"at least {low}"
    return f"at most {high}" if feature.low == -LIMIT else f"from {low} to {high}"


def _fill(model: Predictor, feature: Feature) -> str:
    column = model.columns[feature.column]
    if feature.kind == "number":
        value = format_number(feature.fill, digits_for(feature.fill, feature.scale * 10))
    elif feature.fill in range(len(column.categories)):
        value = format_label(column.categories[int(feature.fill)])
    else:
        value = f"rank {format_number(feature.fill)}"
    return f"{format_name(column.name)} = {value}"


def wrapped(opening: str, items: Sequence[str], indent: str = "  ", width: int = _WIDTH) -> list[str]:
    """A list with commas, broken into lines only after a comma."""
    lines = [f"{opening} {items[0]}"]
    for item in items[1:]:
        if len(lines[-1]) + len(item) + 3 > width:
            lines[-1] += ","
            lines.append(indent + item)
        else:
            lines[-1] += f", {item}"
    return lines
