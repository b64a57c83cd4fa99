"""What the commands print: their plain data as JSON for scripts, or the same as text for people."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..data.sheets import listing
from ..report.metrics import MEASURES, headline, shown
from ..report.record import CONTENDERS, contenders_of

LISTED_COLUMNS = 30  # in a wider table, the number columns are only counted
CLASS_WEIGHTED = (
    "The model is class-weighted: its probabilities overstate the rare classes, and are not real chances."
)

Sections = Iterator[list[str]]


def show(result: dict[str, Any], sections: Callable[[dict[str, Any]], Sections], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, indent=2))
        return
    written = [f"Wrote {path}" for path in result.get("files", ())]
    print("\n\n".join("\n".join(lines) for lines in [*sections(result), written] if lines))


def of_search(result: dict[str, Any]) -> Sections:
    """The text of `fit` and `evaluate`."""
    yield _opening(result)
    yield ["Columns", *_aligned(list(_columns(result["columns"])))]
    if "formula" in result:
        stopped = ", the best when the search was interrupted" if result["interrupted"] else ""
        yield [f"Formula (size {result['size']}{stopped})", result["formula"]]
    if not (score := result["score"]):
        yield ["Not scored."]
        return
    yield [_how_held_out(score | {"folds": len(score["folds"])}), *_comparison(contenders_of(score))]
    yield _decisions(score, result["positive"])
    if "formula" not in result:
        names = list(headline(score))
        rows = [
            [
                str(number),
                f"{fold['rows']:,}",
                *(shown(name, fold[name]) for name in names),
                str(fold["size"]),
            ]
            for number, fold in enumerate(score["folds"], 1)
        ]
        yield _aligned([["fold", "rows", *(MEASURES[name][0] for name in names), "size"], *rows])


def of_score(result: dict[str, Any]) -> Sections:
    """The text of `score` and `refit`."""
    yield _opening(result)
    contenders = contenders_of(result)
    if "formula" in result:
        yield [f"Formula (size {result['size']})", result["formula"]]
        contenders = {"formula": result, "old weights": result["before"], "baseline": result["baseline"]}
    seen = ". They are the training rows, so expect less on new ones" if result["training_rows"] else ""
    yield [f"Scores on these rows{' (weighted)' * result['weighted']}{seen}", *_comparison(contenders)]
    yield _decisions(result, result["positive"])
    if held_out := result["held_out"]:
        yield [f"{_how_held_out(held_out)} when the model was fitted", *_comparison(held_out["scores"])]


def _opening(result: Mapping[str, Any]) -> list[str]:
    target = _printable(result["target"])
    if result["classes"] is None:
        return [f"{result['rows']:,} rows. Regression of {target}.", *result["notes"]]
    classes = ", ".join(f"{_printable(label)} ({count:,})" for label, count in result["classes"].items())
    positive = "" if result["positive"] is None else f". Positive class: {_printable(result['positive'])}"
    return [f"{result['rows']:,} rows. Classes of {target}: {classes}{positive}", *result["notes"]]


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _columns(columns: Sequence[dict[str, Any]]) -> Iterator[list[str]]:
    listed = [column for column in columns if len(columns) <= LISTED_COLUMNS or column["kind"] != "number"]
    for column in listed:
        reading = {
            "number": "duration in seconds" if column["duration"] else "number",
            "category": f"{'ordered ' * column['ordered']}category: {listing(column['categories'])}",
            "date": "date: only whether it is missing",
            "ignored": f"left out: {column['reason']}",
        }[column["kind"]]
        missing = f" ({column['missing']:,} missing)" if column["missing"] else ""
        yield [_printable(column["name"]), reading + missing]
    if len(listed) < len(columns):
        yield [f"{len(columns) - len(listed):,} {'other ' if listed else ''}columns", "number"]


def _how_held_out(setup: Mapping[str, Any]) -> str:
    is_single = setup["folds"] == 1
    details = [f"{setup['rows']:,.0f} rows" if is_single else f"{setup['folds']:.0f} folds"]
    if setup["groups"]:
        details.append(f"{setup['groups']:,.0f} groups kept apart")
    if setup["weighted"]:
        details.append("weighted")
    if setup["threshold"] is not None:
        details.append(f"threshold {setup['threshold']:g}")
    return f"{'Held-out' if is_single else 'Cross-validated'} scores ({', '.join(details)})"


def _comparison(contenders: Mapping[str, Any]) -> list[str]:
    names = list(headline(contenders["formula"]))
    rows = [
        [
            CONTENDERS.get(who, who),
            *(shown(name, scores.get(name)) for name in names),
            "cut short by --max-time" if scores.get("cut_short") else "",
        ]
        for who, scores in contenders.items()
    ]
    return _aligned([["", *(MEASURES[name][0] for name in names), ""], *rows])


def _decisions(score: Mapping[str, Any], positive: str | None) -> list[str]:
    if "recall" not in score:
        return []
    heading = "Predicting the likeliest class"
    if positive is not None:
        heading = f"Predicting {_printable(positive)} from a probability of {score['threshold'] or 0.5:g}"
    rows = [
        [_printable(label), f"{recall:.1%}", shown("accuracy", score["precision"].get(label))]
        for label, recall in score["recall"].items()
    ]
    lines = [heading, *_aligned([["class", "recall", "precision"], *rows])]
    if score["threshold"] is None and score["recall"].get(positive, 1) < 0.25 and (score["auc"] or 0) > 0.6:
        lines.append("Few rows reach 0.5, as is usual for a rare class. A lower --threshold finds more.")
    return lines
