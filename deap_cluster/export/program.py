"""Lowers a model to graph nodes that do the interpreter's arithmetic in the interpreter's order."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from ..model.losses import LARGEST_LOG
from ..model.names import Names
from ..model.predictor import Predictor
from ..model.terms import Feature, Term, features_of
from .graph import Node, apply, constant, variable
from .inputs import Input
from .translate import translate

_LARGEST_ODDS = 700.0  # as a logarithm; a database stops where exp overflows or underflows


def term_nodes(model: Predictor, feature_node: Callable[[Feature], Node] | None = None) -> list[Node]:
    """One node for each term. `feature_node` replaces the usual way to read a feature from its cell."""
    inputs = {place: Input(model, place) for place in model.used_columns}
    nodes: dict[Term, Node] = {
        feature: (feature_node or inputs[feature.column].feature)(feature)
        for feature in features_of(model.terms)
    }
    for each in model.steps:
        operands = [constant(term) if isinstance(term, float) else nodes[term] for term in each.operands]
        nodes[each] = translate(each.primitive, operands).named("s")
    return [nodes[term] for term in model.terms]


def score_nodes(model: Predictor, terms: Sequence[Node]) -> list[Node]:
    """One variable for each score."""
    scores = []
    for name, bias, weights in zip(score_names(model), model.biases, model.weights, strict=True):
        total = constant(bias)
        for weight, term in zip(weights, terms, strict=True):
            if weight:
                weighted = apply("multiply", abs(weight), term)
                total = apply("add" if weight > 0 else "subtract", total, weighted).named("sum")
        scores.append(variable(name, total))
    return scores


class Prediction(NamedTuple):
    """A regression's number or each class's probability. With several scores, `top` is the highest."""

    values: list[Node]
    top: Node | None = None


def linked(model: Predictor, scores: Sequence[Node]) -> Prediction:
    """What the scores predict under the link of the model's loss."""
    return _LINKS[model.loss.link](scores)


def _softmax(scores: Sequence[Node]) -> Prediction:
    if len(scores) == 1:
        score = apply("clip", scores[0], -_LARGEST_ODDS, _LARGEST_ODDS)
        against = [apply("exp", score), apply("exp", apply("negative", score))]
        return Prediction([apply("divide", 1.0, apply("add", 1.0, each)) for each in against])
    top = variable("top", _highest(scores))
    odds = []
    for score in scores:
        gap = Node("subtract", (score, top), score.low - top.high, 0.0)
        name = score.value.replace("score", "odds", 1)
        odds.append(variable(name, apply("exp", apply("maximum", gap, -_LARGEST_ODDS))))
    total = variable("total", reduce(lambda a, b: apply("add", a, b).named("total"), odds))
    return Prediction([apply("divide", each, total) for each in odds], top)


def _highest(scores: Sequence[Node]) -> Node:
    if len(scores) == 1:
        return scores[0]
    half = len(scores) // 2
    return apply("maximum", _highest(scores[:half]), _highest(scores[half:])).named("top")


_LINKS: dict[str, Callable[[Sequence[Node]], Prediction]] = {
    "identity": lambda scores: Prediction([scores[0]]),
    "log": lambda scores: Prediction([apply("exp", apply("minimum", scores[0], LARGEST_LOG))]),
    "softmax": _softmax,
}


def score_names(model: Predictor) -> list[str]:
    return ["score"] if len(model.biases) == 1 else [f"score_{label}" for label in model.plain_classes]


def result_names(model: Predictor, names: Names) -> list[str]:
    """The headings of the prediction, of each class's probability and of each score."""
    labels = [] if model.classes is None else model.plain_classes
    return list(map(names.fresh, ["prediction", *(f"probability_{c}" for c in labels), *score_names(model)]))
