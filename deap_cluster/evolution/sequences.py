"""How a checkpoint keeps a plain DEAP individual: a list, array or NumPy array of numbers."""

import array
import copy
from typing import Any

import numpy as np

_NUMBERS = (int, float, np.number, np.bool_)


def stored_form(individual: Any) -> dict[str, Any]:
    """The individual's numbers and attributes, as data that will not change when it does."""
    attributes = {
        name: _numbers_of(value) if isinstance(value, array.array) else copy.deepcopy(value)
        for name, value in vars(individual).items()
        if name != "fitness"
    }
    return {"numbers": _numbers_of(individual), "attributes": attributes}


def _numbers_of(sequence: Any) -> Any:
    if isinstance(sequence, np.ndarray) and sequence.dtype.kind in "biuf":
        return np.array(sequence)
    if isinstance(sequence, array.array):
        return sequence.tolist()
    if not isinstance(sequence, list):
        raise TypeError(_refusal(f"a {type(sequence).__name__} is not one"))
    for kind in set(map(type, sequence)):
        if not issubclass(kind, (*_NUMBERS, list)):
            raise TypeError(_refusal(f"this {type(sequence).__name__} holds a {kind.__name__}"))
    return [_numbers_of(each) if isinstance(each, list) else each for each in sequence]


def _refusal(cause: str) -> str:
    return f"a checkpoint can only hold individuals that are sequences of numbers, and {cause}"


def rebuilt(stored: dict[str, Any], prototype: Any) -> Any:
    """An individual of the prototype's class from its `stored_form`."""
    individual = _filled(prototype, stored["numbers"])
    vars(individual).clear()
    individual.fitness = copy.deepcopy(prototype.fitness)
    for name, value in stored["attributes"].items():
        own = getattr(prototype, name, None)  # such as a strategy, whose class is the user's
        is_sequence = isinstance(own, list | array.array | np.ndarray) and isinstance(
            value, list | np.ndarray
        )
        setattr(individual, name, _filled(own, value) if is_sequence else value)
    return individual


def _filled(prototype: Any, numbers: Any) -> Any:
    if isinstance(prototype, np.ndarray):
        return np.array(numbers).view(type(prototype))
    sequence = copy.deepcopy(prototype)
    del sequence[:]
    sequence.extend(numbers)
    return sequence
