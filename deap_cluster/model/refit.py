"""New weights for a model's terms, from other rows."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ..data.frames import TypedTable
from ..data.schema import read_cells
from ..data.statistics import moments_of
from ..data.training import TrainingData
from .effects import directions_of, reads_value
from .losses import LogLoss
from .newton import fit_weights
from .predictor import LASTING_INFO, Predictor
from .profiles import profile_of
from .runner import Runner

_LARGEST_DESIGN = 30_000_000  # numbers; a longer table is sampled
_FEWEST_ROWS = 5000
# Separable classes and counts of 0 need a ridge to keep the weights finite. Least squares does not.
_RIDGES = {"softmax": 0.1, "log": 0.1, "identity": 1e-9}
_LARGEST_RIDGE = 1.0

_Model = TypeVar("_Model", bound=Predictor)


def refit(
    model: _Model, X: Any, y: Any, sample_weight: Any, class_weight: Any, weight_meaning: str
) -> _Model:
    if model.classes is None and class_weight is not None:
        raise ValueError("a regression has no classes for class_weight to weigh")
    used = model.used_columns
    rows = _training_data(model, X, y, sample_weight, weight_meaning)
    n_parameters = int(np.count_nonzero(model.weights)) + len(model.biases)
    data = rows.condensed(max(_LARGEST_DESIGN // n_parameters, _FEWEST_ROWS)).with_class_weight(class_weight)
    if class_weight is not None:
        data = data.by_importance()
    values = Runner(model.terms, used).values(data.cells)

    allowed, signs = _bounds(model)
    ridge = _RIDGES[model.loss.link]
    weights, biases = fit_weights(values, data, model.loss, allowed=allowed, signs=signs, ridge=ridge)
    if isinstance(model.loss, LogLoss) and weights.any():
        # Few rows must not make a model certain. A normal prior as wide as the weights just found
        # shrinks weak effects, and leaves a sharp rule alone.
        standardised = (weights * moments_of(values, data.weights)[1])[weights != 0]
        ridge = min(1 / np.mean(standardised**2), _LARGEST_RIDGE)
        if ridge > _RIDGES["softmax"]:
            weights, biases = fit_weights(values, data, model.loss, allowed=allowed, signs=signs, ridge=ridge)
    # The rows say nothing about a term that is the same on all of them, so it keeps its weight.
    is_constant = values.min(axis=1) == values.max(axis=1)
    biases -= (model.weights - weights)[:, is_constant] @ values[is_constant, 0]
    weights[:, is_constant] = model.weights[:, is_constant]
    if isinstance(model.loss, LogLoss):
        biases += model.loss.scores_of(data.class_shifts)

    info = {
        key: value for key, value in model.info.items() if key in LASTING_INFO and key != "class_weighted"
    }
    return model.replace(
        weights=weights,
        biases=biases,
        keep_unweighted=True,
        info=info if class_weight is None else info | {"class_weighted": 1.0},
        target=model.target or rows.target_name,
        profiles={place: profile_of(rows, position) for position, place in enumerate(used)},
        training_rows=len(rows.cells),
    )


def _bounds(model: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """Which weights may differ from 0, and the sign that each must keep for the model to stay monotone."""
    is_idle = ~model.weights.any(axis=0)
    allowed, signs = (model.weights != 0) | is_idle, np.zeros(model.weights.shape)
    for place in model.used_columns:
        if direction := model.monotonic.get(model.columns[place].name):
            reads = np.array([reads_value(term, place) for term in model.terms])
            own = np.sign(model.weights[0])
            if (reads & is_idle).any():  # a weight of 0 has no sign to go by, so the term's shape decides
                rises, falls = directions_of(model, place)
                own[is_idle] = (direction * (1.0 * rises - falls))[is_idle]
            allowed[0] &= ~reads | ((own != 0) & (own != -signs[0]))
            signs[0, reads] = own[reads]
    return allowed, signs


def _training_data(model: Predictor, X: Any, y: Any, sample_weight: Any, meaning: str) -> TrainingData:
    """The used columns as the model reads them, and targets that number the model's own classes."""
    used = model.used_columns
    table = TypedTable(tuple(model.columns[place] for place in used), read_cells(X, model.columns, used))
    task = "regression" if model.classes is None else "classification"
    rows = TrainingData.of(table, y, sample_weight, task=task, weight_meaning=meaning)
    if model.classes is None:
        return rows
    labels, known = rows.classes.tolist(), {label: number for number, label in enumerate(model.plain_classes)}
    if strangers := [label for label in labels if label not in known]:
        raise ValueError(f"y holds {strangers[0]!r}, but the model's classes are {model.plain_classes}")
    if absent := [label for label in known if label not in labels]:
        raise ValueError(f"there is no row of the class {absent[0]!r}, so its weights cannot be fitted")
    numbers = np.array([known[label] for label in labels])
    return replace(rows, classes=model.classes, targets=numbers[rows.targets])
