"""Writes a model as exact text that a person can edit. docs/file-formats.md describes it."""

from collections.abc import Iterable

from ..data.column import Column, Match
from .losses import HuberLoss
from .predictor import LASTING_INFO, Predictor
from .profiles import Profile
from .spelling import DIGITS, exact_number, format_label, format_name, quoted
from .storage import VERSION, stored_columns
from .summary import wrapped
from .terms import Feature, Term, features_of
from .text import ATOM, POWER, PRODUCT, Phrase, Printer

_WIDTH = 100


class _ExactPrinter(Printer):
    """Every digit, and every bracket that decides the order in which results are rounded."""

    def constant(self, value: float, digits: int = DIGITS) -> Phrase:
        return Phrase(exact_number(value), PRODUCT if value < 0 else ATOM)

    def binding_after(self, symbol: str, binding: int, right: Phrase) -> int:
        if right.text.startswith("-"):
            return super().binding_after(symbol, binding, right)
        return POWER if symbol in "*/" else binding + 1

    def is_ordinary_power(self, base: Term) -> bool:
        return False


def usual_match(column: Column) -> Match:
    """The `match` of a column whose line gives none."""
    return "caseless" if column.categories or column.kind == "date" else "exact"


def to_text(model: Predictor) -> str:
    printer, features = _ExactPrinter(model), features_of(model.terms)
    # A column's line gives the limits of its bare name, and the fill value that its scaled forms share.
    graded = [each for each in features if not each.is_indicator]
    named = {each.column: Feature(each.column, each.kind, fill=each.fill) for each in reversed(graded)}
    named |= {each.column: each for each in graded if each not in printer.primes}

    blocks = [_heading(model)]
    blocks += [[f"{name} =", *(f"  {each}" for each in summands)] for name, summands in printer.scores()]
    blocks.append([f"{name} = {meaning}" for name, meaning in printer.definitions])
    blocks.append([])
    for feature in sorted(printer.primes):
        has_own_fill = not feature.is_indicator and feature.fill != named[feature.column].fill
        parts = [
            printer.scaling(feature).text,
            *_limits(feature, model.columns[feature.column], has_own_fill),
        ]
        blocks[-1].append(f"{printer.phrases[feature].text} = {', '.join(parts)}")
    blocks.append([])
    for place, column in enumerate(stored_columns(model)):
        blocks[-1] += _statement("column", column, _column(column, named.get(place)))
    if model.profiles:
        blocks.append(["# What follows serves explanations and reports. No prediction depends on it."])
        blocks[-1].append(f"rows {model.training_rows}")
        for place, profile in model.profiles.items():
            blocks[-1] += _statement("profile", model.columns[place], _profile(profile, model.columns[place]))
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _heading(model: Predictor) -> list[str]:
    lines = [f"format {VERSION}"]
    if model.target is not None:
        lines.append(f"target {format_name(model.target)}")
    if model.weight_column is not None:
        lines.append(f"weight {format_name(model.weight_column)}")
    if model.classes is None:
        delta = f" {exact_number(model.loss.delta)}" if isinstance(model.loss, HuberLoss) else ""
        remark = "  # the prediction is the exponential of the score" if model.loss.link == "log" else ""
        lines.append(f"loss {model.loss.name}{delta}{remark}")
    else:
        lines += wrapped("classes", list(map(format_label, model.plain_classes)), "    ", _WIDTH)
        lines[-1] += "  # the score is the log-odds of the second" if len(model.classes) == 2 else ""
    if model.threshold is not None:
        lines.append(f"threshold {exact_number(model.threshold)}")
    for name, direction in model.monotonic.items():
        lines.append(f"{'increasing' if direction > 0 else 'decreasing'} {format_name(name)}")
    notes = [f"note {key} {exact_number(model.info[key])}" for key in LASTING_INFO if key in model.info]
    return lines + [note for note in notes if note != "note positive 1"]  # the classes line says as much


def _statement(keyword: str, column: Column, items: list[str]) -> list[str]:
    return wrapped(f"{keyword} {format_name(column.name)}:", items, "    ", _WIDTH)


def _listed(word: str, items: Iterable[str], brackets: str = "[]") -> list[str]:
    """A word and a list in brackets, as pieces between which a line may break."""
    pieces = list(items)
    if pieces:
        pieces[0] = f"{word} {brackets[0]}{pieces[0]}"
        pieces[-1] += brackets[1]
    return pieces


def _column(column: Column, feature: Feature | None) -> list[str]:
    kind = "ordered" if column.ordered else "duration" if column.duration else column.kind
    items = _listed(kind, map(quoted, column.categories), "{}") or [kind]
    if feature is not None:
        items += _limits(feature, column, with_fill=True)
    if column.match != usual_match(column):
        items.append(f"match {column.match}")
    items += _listed(
        "aliases", (f"{quoted(alias)}: {quoted(usual)}" for alias, usual in column.aliases), "{}"
    )
    return [*items, f"reason {quoted(column.reason)}"] if column.reason else items


def _limits(feature: Feature, column: Column, with_fill: bool) -> list[str]:
    items = [f"missing as {_cell(feature.fill, column)}"] if with_fill else []
    if feature.is_held:
        items.append(f"kept within [{exact_number(feature.low)}, {exact_number(feature.high)}]")
    return items


def _cell(cell: float, column: Column) -> str:
    is_category = cell >= 0 and cell % 1 == 0 and cell < len(column.categories)
    return quoted(column.categories[int(cell)]) if is_category else exact_number(cell)


def _profile(profile: Profile, column: Column) -> list[str]:
    return [
        f"typical {_cell(profile.typical, column)}",
        *([f"missing {exact_number(profile.missing)}"] if profile.missing else []),
        *_listed("edges", map(exact_number, profile.edges)),
        *_listed("shares", map(exact_number, profile.shares)),
        *([f"digest {quoted(profile.digest)}"] if profile.digest else []),
    ]
