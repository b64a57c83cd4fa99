"""A model as boxes and arrows, read from left to right."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ..model.model import Model
from ..model.terms import Feature, Step, Term, features_of
from ..model.text import format_feature, format_number
from .canvas import LITERAL, axes_for, checked_model, shortened

_FILLS = {"input": "#dbe9f6", "step": "#f2f2f2", "output": "#fde3c8"}
_MAX_BOXES = 300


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
        boxes[number] = _Box(" Π ", "step", 1)
        arrows += [_Arrow(feature, number, exponent) for feature, exponent in _factors(term)]
    _add_scores(model, list(range(len(model.terms))), boxes, arrows)
    return _draw(boxes, arrows, ax, layer_width=2.6)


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
    """Each live step of a model's programs, numbered, from the columns to the scores. A shared step is drawn once."""
    boxes, arrows = _input_boxes(checked_model(model)), []
    names: dict[Term, str] = {}
    for feature in features_of(model.terms):
        name = shortened(boxes[feature].text, 14)
        names[feature] = name if feature.kind == "number" else f"({name})"
    for number, each in enumerate(model.steps, start=1):
        sources = list(dict.fromkeys(operand for operand in each.operands if not isinstance(operand, float)))
        operands = [format_number(o, 3) if isinstance(o, float) else names[o] for o in each.operands]
        symbol = each.primitive.symbol
        call = f" {symbol} ".join(operands) if symbol else f"{each.primitive.name}({', '.join(operands)})"
        names[each] = f"s{number}"
        boxes[each] = _Box(f"s{number}\n{call}", "step", 1 + max(boxes[source].layer for source in sources))
        arrows += [_Arrow(source, each) for source in sources]
    _add_scores(model, list(model.terms), boxes, arrows)
    for key in reversed(list(boxes)):  # beside its first reader, so that few arrows cross other layers
        if readers := [boxes[arrow.target].layer for arrow in arrows if arrow.source == key]:
            boxes[key] = boxes[key]._replace(layer=min(readers) - 1)
    return _draw(boxes, arrows, ax, layer_width=1.8)


def _input_boxes(model: Model) -> dict[Any, _Box]:
    features = sorted(features_of(model.terms))
    if len(features) + len(model.terms) + len(model.steps) // 2 > _MAX_BOXES:
        raise ValueError(f"a model of size {model.size} is too large for a diagram; print it instead")
    return {feature: _Box(shortened(format_feature(model, feature), 24), "input", 0) for feature in features}


def _add_scores(model: Model, terms: list[Any], boxes: dict[Any, _Box], arrows: list[_Arrow]) -> None:
    layer = 1 + max((box.layer for box in boxes.values()), default=-1)
    labels = model.plain_classes[-len(model.biases) :]
    for label, weights, bias in zip(labels, model.weights.tolist(), model.biases.tolist(), strict=True):
        key = ("score", label)
        boxes[key] = _Box(f"score of {shortened(label, 20)}\nbias {format_number(bias, 3)}", "output", layer)
        arrows += [_Arrow(term, key, weight) for term, weight in zip(terms, weights, strict=True) if weight]


def _positions(boxes: dict[Any, _Box], arrows: list[_Arrow]) -> tuple[dict[Any, tuple[int, float]], int]:
    """Each layer is spread evenly, in the order of its boxes' targets. Also returns the tallest layer's size."""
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


def _draw(boxes: dict[Any, _Box], arrows: list[_Arrow], ax: Axes | None, layer_width: float) -> Axes:
    places, tallest = _positions(boxes, arrows)
    last = max(box.layer for box in boxes.values())
    ax = axes_for(ax, min(layer_width * (last + 1), 60), min(max(0.7 * tallest, 3), 60))
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, **LITERAL}
    drawn = {}
    for key, box in boxes.items():
        frame = {"boxstyle": "round,pad=0.4", "facecolor": _FILLS[box.role], "edgecolor": "0.4"}
        drawn[key] = ax.text(*places[key], box.text, bbox=frame, zorder=3, **style)
    labelled: list[np.ndarray] = []
    for source, target, weight in arrows:
        start, end = np.array(places[source]), np.array(places[target])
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
        ax.annotate(
            "", (0, 0.5), (1, 0.5), drawn[target], drawn[source], line, zorder=2, annotation_clip=False
        )
        if weight is not None:
            spots = [start + share * (end - start) for share in (0.5, 0.42, 0.58, 0.34, 0.66)]
            room = [
                min((np.abs((spot - other) * (2, tallest)).max() for other in labelled), default=1)
                for spot in spots
            ]
            labelled.append(spots[int(np.minimum(room, 0.3).argmax())])
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            ax.text(*labelled[-1], format_number(weight, 3), color=colour, bbox=backing, zorder=5, **style)
    ax.set(xlim=(-0.5, last + 0.5), ylim=(1.05, -0.05))
    ax.set_axis_off()
    return ax
