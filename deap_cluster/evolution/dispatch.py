"""How our loops call a toolbox: a built-in operator gets the stack, and any other function individuals."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from deap import tools

from .individual import clone
from .operators import Crossover, Evaluation, Mutation, Selection, finite
from .stack import ObjectStack, Stack

_BY_SHARE_OF_FITNESS = (tools.selRoulette, tools.selStochasticUniversalSampling)


def unwrap(alias: Any) -> tuple[Any, dict[str, Any]]:
    """The callable behind `Toolbox.register`'s partials, and their keywords.

    The type of that callable decides the path. Attributes would not do: decorators copy them.
    """
    keywords: dict[str, Any] = {}
    while type(alias) is partial and not alias.args:
        alias, keywords = alias.func, alias.keywords | keywords
    return alias, keywords


def batch_map(function: Callable[..., Any], *iterables: Iterable[Any]) -> Any:
    """The default `toolbox.map`: a built-in evaluation gets all the individuals in one call."""
    if len(iterables) == 1 and isinstance(unwrap(function)[0], Evaluation):
        return function(list(iterables[0]))
    return map(function, *iterables)


def builtin_evaluation(toolbox: Any) -> Evaluation | None:
    """The toolbox's evaluation, if neither it nor `map` has been replaced."""
    operator = unwrap(toolbox.evaluate)[0]
    return operator if isinstance(operator, Evaluation) and unwrap(toolbox.map)[0] is batch_map else None


def evaluate(toolbox: Any, stack: Stack, screen: bool = False) -> int:
    """Evaluate the rows that need it, and return how many did. For `screen`, see `Evaluation.screen`."""
    rows = stack.unevaluated()
    if not len(rows):
        return 0
    if operator := builtin_evaluation(toolbox):
        (operator.screen if screen else operator.on_stack)(stack, rows)
        return len(rows)
    individuals = stack.individuals(rows)
    weights = stack.weights
    values = np.empty((len(rows), len(weights)))
    for place, result in zip(range(len(rows)), toolbox.map(toolbox.evaluate, individuals), strict=True):
        if result is None or np.size(result) != len(weights):
            raise ValueError(
                f"evaluate must return {len(weights)} value(s), one for each objective: {result!r}"
            )
        values[place] = result
        toolbox.budget.check_time()
    stack.put(rows, Stack.of(individuals))  # keeps whatever evaluate noted on them
    stack.scores[rows] = finite(values * weights)
    return len(rows)


def evaluated_afresh(toolbox: Any, stack: Stack) -> Stack:
    """The same individuals with the scores that `toolbox.evaluate` gives now."""
    evaluate(toolbox, stack := stack.unscored())
    return stack


def copies(toolbox: Any, stack: Stack, rows: np.ndarray) -> Stack:
    """The given rows, through `toolbox.clone`."""
    if unwrap(toolbox.clone)[0] is clone and not isinstance(stack, ObjectStack):
        return stack.take(rows)
    return Stack.of([toolbox.clone(each) for each in stack.individuals(rows)])


def choose(toolbox: Any, stack: Stack, k: int) -> tuple[Stack, np.ndarray]:
    """The k individuals that `toolbox.select` picks, as a stack that holds them and their rows in it."""
    operator, keywords = unwrap(toolbox.select)
    if isinstance(operator, Selection):
        return stack, operator.on_stack(stack, k, **keywords)
    by_share = operator in _BY_SHARE_OF_FITNESS and "fit_attr" not in keywords
    if by_share and (stack.weights[0] < 0 or stack.scores[:, 0].min() < 0):
        raise ValueError(
            f"{operator.__name__} needs a maximised fitness that is never negative, and this one is "
            f"{'minimised' if stack.weights[0] < 0 else 'negative'}; use a tournament"
        )
    chosen = toolbox.select(stack.individuals(), k)
    if len(chosen) != k:
        raise ValueError(
            f"select must return the {k} individuals that it is asked for, but gave "
            f"{len(chosen) or 'an empty list'}; a roulette does that unless the fitness is positive"
        )
    return Stack.of(chosen), np.arange(k)


def select(toolbox: Any, stack: Stack, k: int) -> Stack:
    """Copies of the k individuals that `toolbox.select` picks."""
    return copies(toolbox, *choose(toolbox, stack, k))


def mutate(alias: Any, stack: Stack, rows: np.ndarray) -> None:
    if not len(rows):
        return
    operator, keywords = unwrap(alias)
    if isinstance(operator, Mutation):
        operator.on_stack(stack, rows, **keywords)
    else:
        stack.put(rows, Stack.of([_offspring(alias(each), 1)[0] for each in stack.individuals(rows)]))
    stack.scores[rows] = np.nan


def mate(alias: Any, stack: Stack, first: np.ndarray, second: np.ndarray) -> None:
    if not len(first):
        return
    operator, keywords = unwrap(alias)
    if isinstance(operator, Crossover):
        operator.cross(stack.genes, first, stack.genes, second, **keywords)
    else:
        couples = zip(stack.individuals(first), stack.individuals(second), strict=True)
        children = [child for couple in couples for child in _offspring(alias(*couple), 2)]
        stack.put(np.column_stack([first, second]).ravel(), Stack.of(children))
    stack.scores[first] = stack.scores[second] = np.nan


def _offspring(result: Any, count: int) -> Any:
    if not isinstance(result, tuple | list) or len(result) != count:
        raise TypeError(f"this operator must return a tuple of {count} individual(s), as in DEAP: {result!r}")
    return result
