"""Lowers a model to graph nodes that do the interpreter's arithmetic in the interpreter's order."""

from ..model.names import Names
from ..model.predictor import Predictor
from ..model.primitives import LIMIT
from ..model.terms import Feature, Term, features_of
from .graph import Node, apply, constant
from .translate import translate


def score_nodes(model: Predictor) -> list[Node]:
    """One node for each score. A "cell" node's value is its column, and a reader's is its feature."""
    cells = {place: Node("cell", value=model.columns[place], stem="c") for place in model.used_columns}
    nodes: dict[Term, Node] = {
        feature: _feature(feature, cells[feature.column]) for feature in features_of(model.terms)
    }
    for each in model.steps:
        operands = [constant(term) if isinstance(term, float) else nodes[term] for term in each.operands]
        nodes[each] = translate(each.primitive, operands).named("s")
    scores = []
    for bias, weights in zip(model.biases, model.weights, strict=True):
        total = constant(bias)
        for weight, term in zip(weights, model.terms, strict=True):
            if weight:
                weighted = apply("multiply", abs(weight), nodes[term])
                total = apply("add" if weight > 0 else "subtract", total, weighted).named("sum")
        scores.append(total)
    return scores


def _feature(feature: Feature, cell: Node) -> Node:
    if feature.kind == "number":
        base = apply("clip", Node("filled", (cell, constant(feature.fill)), value=feature), -LIMIT, LIMIT)
    elif feature.kind == "in":
        category = Node("text", value=cell.value.categories[feature.categories[0]])
        base = Node("equals", (cell, category), 0.0, 1.0, feature)
    else:
        base = Node("missing", (cell,), 0.0, 1.0, feature)
    scaled = apply("divide", apply("subtract", base.named("x"), feature.offset), feature.scale)
    return apply("clip", scaled, feature.low, feature.high).named("x")


def output_names(model: Predictor, names: Names) -> list[str]:
    """The headings of the label and of each class's probability."""
    return [names.fresh("prediction"), *(names.fresh(f"probability_{c}") for c in model.classes.tolist())]
