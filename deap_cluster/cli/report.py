"""The report of `fit` and `evaluate`: plain data for scripts, and the same as text for people."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..data.inputs import Training
from ..data.sheets import listing

LISTED_COLUMNS = 30  # in a wider table, the number columns are only counted


def describe(data: Training, notes: Sequence[str]) -> dict[str, Any]:
    classes, counts = np.unique(data.y, return_counts=True)
    missing = data.X.isna().sum().to_dict()
    return {
        "rows": len(data.y),
        "classes": dict(zip(map(str, classes), counts.tolist(), strict=True)),
        "columns": [column._asdict() | {"missing": missing.get(column.name)} for column in data.columns],
        "notes": list(notes),
    }


def as_text(report: dict[str, Any]) -> str:
    classes = ", ".join(f"{_shown(label)} ({count:,})" for label, count in report["classes"].items())
    sections = [
        [f"{report['rows']:,} rows. Classes of {_shown(report['target'])}: {classes}", *report["notes"]],
        ["Columns", *_aligned(list(_columns(report["columns"])))],
    ]
    if "formula" in report:
        stopped = ", the best when the search was interrupted" if report["interrupted"] else ""
        sections.append([f"Formula (size {report['size']}{stopped})", report["formula"]])
    sections.append(list(_scores(report["score"])) if report["score"] else ["Not scored."])
    if report["score"] and "formula" not in report:
        folds = enumerate(report["score"]["folds"], 1)
        rows = [[str(n), f"{f['rows']:,}", f"{f['accuracy']:.1%}", str(f["size"])] for n, f in folds]
        sections.append(_aligned([["fold", "rows", "accuracy", "size"], *rows]))
    if report.get("files"):
        sections.append([f"Wrote {path}" for path in report["files"]])
    return "\n\n".join("\n".join(lines) for lines in sections)


def _shown(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _columns(columns: Sequence[dict[str, Any]]) -> Iterator[list[str]]:
    listed = [column for column in columns if len(columns) <= LISTED_COLUMNS or column["kind"] != "number"]
    for column in listed:
        reading = {
            "number": "number",
            "category": f"category: {listing(column['categories'])}",
            "ignored": f"left out: {column['reason']}",
        }[column["kind"]]
        missing = f" ({column['missing']:,} missing)" if column["missing"] else ""
        yield [_shown(column["name"]), reading + missing]
    if len(listed) < len(columns):
        yield [f"{len(columns) - len(listed):,} {'other ' if listed else ''}columns", "number"]


def _scores(score: dict[str, Any]) -> Iterator[str]:
    folds, baseline = score["folds"], score["baseline"]
    how = f"{len(folds)} folds" if len(folds) > 1 else f"{folds[0]['rows']:,} rows"
    weighted = ", weighted" if score["weighted"] else ""
    yield (
        f"{score['kind'].capitalize()} accuracy ({how}{weighted}): {score['accuracy']:.1%}; "
        f"majority-class baseline: {baseline['accuracy']:.1%}"
    )
    balanced = f"{score['balanced_accuracy']:.1%} (baseline {baseline['balanced_accuracy']:.1%})"
    recalls = [[f"recall of {_shown(label)}", f"{value:.1%}"] for label, value in score["recall"].items()]
    yield from _aligned([["balanced accuracy", balanced], *recalls])
