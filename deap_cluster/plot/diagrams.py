"""A model as boxes and arrows, read from left to right."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ..fitted import Model
from ..model.conditions import is_condition
from ..model.spelling import format_number
from ..model.terms import Feature, Step, Term, features_of
from ..model.text import format_term
from .canvas import LITERAL, axes_for, checked_model, folded

_FILLS = {"input": "#dbe9f6", "step": "#f2f2f2", "output": "#fde3c8"}
_MAX_BOXES = 300
_BOX_WIDTH = 22  # characters
_CHARACTER_INCHES = 0.07
_LABEL_SHARES = np.array([0.5, 0.43, 0.57, 0.36, 0.64, 0.71, 0.29])  # along an arrow, the most wanted first


class _Box(NamedTuple):
    text: str
    role: str
    layer: int


class _Arrow(NamedTuple):
    source: Hashable
    target: Hashable
    weight: float | None = None


def network(model: Model, ax: Axes | None = None) -> Axes:
    """A product-unit network: exponents on the arrows into each unit, and coefficients on those out of it."""
    boxes, arrows = _input_boxes(checked_model(model)), []
    for number, term in enumerate(model.terms):
        text = " Π "
        match term:
            case Step(operands=(product, float() as cap)) if term.primitive.name == "min":
                term, text = product, f"Π\nat most {format_number(cap, 3)}"
        boxes[number] = _Box(text, "step", 1)
        arrows += [_Arrow(feature, number, exponent) for feature, exponent in _factors(term)]
    _add_scores(model, list(range(len(model.terms))), boxes, arrows)
    return _draw(boxes, arrows, ax, 2.6, "Π multiplies its inputs, each to the power on its arrow. ")


def _factors(term: Term) -> list[tuple[Feature, float]]:
    match term:
        case Feature():
            return [(term, 1.0)]
        case Step(operands=(Feature() as base, float() as exponent)) if term.primitive.name == "pow":
            return [(base, exponent)]
        case Step() if term.primitive.name == "mul":
            return [factor for operand in term.operands for factor in _factors(operand)]
    raise ValueError("this model has terms other than product units; draw it with data_flow")


def data_flow(model: Model, ax: Axes | None = None) -> Axes:
    """Each live step of a model's programs, from the columns to the scores. A shared step is drawn once."""
    boxes, arrows = _input_boxes(checked_model(model)), []
    names: dict[Term, str] = {}
    for feature in features_of(model.terms):
        name = boxes[feature].text
        names[feature] = f"({name})" if is_condition(feature) else name
    for number, each in enumerate(model.steps, start=1):
        sources = list(dict.fromkeys(operand for operand in each.operands if not isinstance(operand, float)))
        operands = [format_number(o, 3) if isinstance(o, float) else names[o] for o in each.operands]
        symbol = each.primitive.symbol
        gap = " " if sum(map(len, operands)) <= _BOX_WIDTH else "\n"
        name = each.primitive.name
        call = f"{gap}{symbol} ".join(operands) if symbol else f"{name}({f',{gap}'.join(operands)})"
        names[each] = f"s{number}"
        boxes[each] = _Box(f"s{number} =\n{call}", "step", 1 + max(boxes[source].layer for source in sources))
        arrows += [_Arrow(source, each) for source in sources]
    _add_scores(model, list(model.terms), boxes, arrows)
    for key in reversed(list(boxes)):  # beside its first reader, so that few arrows cross other layers
        if readers := [boxes[arrow.target].layer for arrow in arrows if arrow.source == key]:
            boxes[key] = boxes[key]._replace(layer=min(readers) - 1)
    return _draw(boxes, arrows, ax, 1.8)


def _input_boxes(model: Model) -> dict[Any, _Box]:
    features = sorted(features_of(model.terms))
    if len(features) + len(model.terms) + len(model.steps) // 2 > _MAX_BOXES:
        raise ValueError(f"a model of size {model.size} is too large for a diagram; print it instead")
    # A box sets a name apart, so it needs no backticks.
    names = {feature: format_term(model, feature).replace("`", "") for feature in features}
    return {feature: _Box(folded(name, _BOX_WIDTH), "input", 0) for feature, name in names.items()}


def _add_scores(model: Model, terms: list[Any], boxes: dict[Any, _Box], arrows: list[_Arrow]) -> None:
    layer = 1 + max((box.layer for box in boxes.values()), default=-1)
    titles = [f"score of {label}" for label in model.plain_classes[-len(model.biases) :]] or ["score"]
    for number, (title, weights, bias) in enumerate(
        zip(titles, model.weights.tolist(), model.biases.tolist(), strict=True)
    ):
        key = ("score", number)
        boxes[key] = _Box(f"{folded(title, _BOX_WIDTH)}\nbias {format_number(bias, 3)}", "output", layer)
        arrows += [_Arrow(term, key, weight) for term, weight in zip(terms, weights, strict=True) if weight]


def _positions(boxes: dict[Any, _Box], arrows: list[_Arrow]) -> tuple[dict[Any, tuple[int, float]], int]:
    """Each layer is spread evenly, in the order of its boxes' targets. Also gives the tallest's size."""
    layers, targets = defaultdict(list), defaultdict(list)
    for key, box in boxes.items():
        layers[box.layer].append(key)
    for arrow in arrows:
        targets[arrow.source].append(arrow.target)
    places: dict[Any, tuple[int, float]] = {}
    for layer, keys in sorted(layers.items(), reverse=True):
        keys.sort(key=lambda key: np.mean([places[target][1] for target in targets[key]] or [0]))
        places |= {key: (layer, (rank + 0.5) / len(keys)) for rank, key in enumerate(keys)}
    return places, max(map(len, layers.values()))


def _clearest_spot(lines: np.ndarray, own: int, taken: list[np.ndarray], tallest: int) -> np.ndarray:
    """Where a label on arrow `own` is farthest from other arrows and labels, so that it has one reading."""
    start, end = lines[own]
    spots = start + _LABEL_SHARES[:, None] * (end - start)
    beside = np.delete(lines, own, axis=0)
    beside = beside[(beside[:, 0, 0] == start[0]) & (beside[:, 1, 0] == end[0])]
    heights = beside[:, 0, 1] + _LABEL_SHARES[:, None] * (beside[:, 1, 1] - beside[:, 0, 1])
    from_arrows = 2 * tallest * np.abs(heights - spots[:, 1:])
    from_labels = np.abs((spots[:, None] - np.reshape(taken, (1, -1, 2))) * (2, tallest)).max(axis=2)
    return spots[np.hstack([from_arrows, from_labels]).min(axis=1, initial=0.4).argmax()]


def _draw(
    boxes: dict[Any, _Box], arrows: list[_Arrow], ax: Axes | None, layer_width: float, key_text: str = ""
) -> Axes:
    places, tallest = _positions(boxes, arrows)
    last = max(box.layer for box in boxes.values())
    texts = [box.text.split("\n") for box in boxes.values()]
    layer_width = max(
        layer_width, 0.6 + _CHARACTER_INCHES * max(len(line) for text in texts for line in text)
    )
    box_height = max(0.7, 0.25 + 0.14 * max(map(len, texts)))
    ax = axes_for(ax, min(layer_width * (last + 1), 60), min(max(box_height * tallest, 3), 60))
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, **LITERAL}
    drawn = {}
    for key, box in boxes.items():
        frame = {"boxstyle": "round,pad=0.4", "facecolor": _FILLS[box.role], "edgecolor": "0.4"}
        drawn[key] = ax.text(*places[key], box.text, bbox=frame, zorder=3, **style)
    labelled: list[np.ndarray] = []
    lines = np.reshape([(places[source], places[target]) for source, target, _ in arrows], (-1, 2, 2))
    for number, (source, target, weight) in enumerate(arrows):
        start, end = lines[number]
        colour = "0.45" if weight is None else "C0" if weight > 0 else "C3"
        bend = (
            0.0 if end[0] - start[0] == 1 else np.copysign(0.5 / (end[0] - start[0]), start[1] + end[1] - 1)
        )
        line = {
            "arrowstyle": "-|>",
            "color": colour,
            "connectionstyle": f"arc3,rad={bend}",
            "shrinkA": 4,
            "shrinkB": 4,
        }
        ends = (drawn[target], drawn[source])
        ax.annotate("", (0, 0.5), (1, 0.5), *ends, line, zorder=2, annotation_clip=False)
        if weight is not None:
            labelled.append(_clearest_spot(lines, number, labelled, tallest))
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            x, y = labelled[-1]
            ax.text(x, y, format_number(weight, 3), color=colour, bbox=backing, zorder=5, **style)
    if any(isinstance(key, Feature) and key.is_scaled for key in boxes):
        key_text += "A prime (') marks a scaled input."
    ax.set_title(key_text, fontsize=8, color="0.35", loc="left")
    ax.set(xlim=(-0.5, last + 0.5), ylim=(1.05, -0.05))
    ax.set_axis_off()
    return ax
