"""What the plots share: new axes, colours, and users' words drawn as they are."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes

from ..fitted import Model

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # or text between two $ would be typeset
MAX_LEGEND_ENTRIES = 20


def axes_for(ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    if ax is None:
        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def checked_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise TypeError(
            f"expected a Model, such as estimator.model_ or toolbox.compile(best), not {type(model).__name__}"
        )
    return model


def shortened(label: Any, width: int = 40) -> str:
    """A label on one line of at most `width` characters. Both ends stay, to tell similar names apart."""
    text = str(label) if str(label).isprintable() else repr(str(label))[1:-1]
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def folded(label: Any, width: int = 40, most_lines: int = 5) -> str:
    """A label on as many lines as it needs. Only one that would fill more than `most_lines` is shortened."""
    pieces = re.findall(r"[^ _]*[ _]?", shortened(label, width * most_lines))
    lines = [""]
    for piece in (each[start : start + width] for each in pieces for start in range(0, len(each), width)):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def score_title(model: Model, label: Any = None) -> str:
    """What a score is, to follow "effect on"."""
    if model.classes is None:
        return (
            "the "
            + "logarithm of the " * (model.loss.link == "log")
            + (f"predicted {model.target}" if model.target else "prediction")
        )
    if len(model.classes) == 2:
        return f"the log-odds of {model.plain_classes[1] if label is None else label}"
    return "each class's score" if label is None else f"the score of {label}"


def colours(count: int) -> list[Any]:
    if count <= 10:
        return [f"C{number}" for number in range(count)]
    return [colormaps["turbo"](number / (count - 1)) for number in range(count)]


def legend(ax: Axes, handles: Sequence[Any], labels: Iterable[Any], **placement: Any) -> None:
    """The labels are set afterwards, because matplotlib leaves out those that start with an underscore."""
    shown = handles[:MAX_LEGEND_ENTRIES]
    box = ax.legend(shown, ["label"] * len(shown), fontsize="small", **placement)
    for text, label in zip(box.get_texts(), labels, strict=False):
        text.set(text=folded(label), **LITERAL)


def legend_beside(ax: Axes, handles: Sequence[Any], labels: Iterable[Any], **options: Any) -> None:
    legend(ax, handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, **options)
