"""One step of a model as graph nodes, with the protection that the interpreter gives it."""

import itertools
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..model.primitives import LIMIT, Primitive
from .graph import Node, apply, evaluate
from .reader import Reader, Untranslatable, is_nan

_PROBES = (-LIMIT, -800.0, -2.5, -1.0, 0.0, 1e-12, 0.3, 1.0, 2.0, 37.0, LIMIT)


def translate(primitive: Primitive, operands: Sequence[Node]) -> Node:
    if not primitive.is_builtin:
        _verify(primitive)
    return _protected(primitive, operands)


def _protected(primitive: Primitive, operands: Sequence[Node]) -> Node:
    if primitive.is_builtin:
        return apply("clip", Reader(guarded=False).run(primitive.function, operands), -LIMIT, LIMIT)
    from ..model.numba_copies import catches_division  # it imports numba, as a user's primitive has already

    reader = Reader(guarded=True, zero_raises=catches_division(primitive.function))
    result = reader.run(primitive.function, operands)
    failed = apply("logical_or", reader.raised, is_nan(result))
    return apply("clip", apply("where", failed, 0.0, result), -LIMIT, LIMIT)


@lru_cache(maxsize=256)
def _verify(primitive: Primitive) -> None:
    """Refuse a user's function that cannot be read, or whose source is no longer what was compiled."""
    inputs = [Node("cell", (), -LIMIT, LIMIT) for _ in range(primitive.arity)]
    expected = {probe: primitive(*probe) for probe in itertools.product(_PROBES, repeat=primitive.arity)}
    try:
        values = evaluate(
            _protected(primitive, inputs), dict(zip(inputs, np.array(list(expected)).T, strict=True))
        )
        if not np.allclose(values, list(expected.values()), rtol=1e-11, atol=1e-13):
            raise Untranslatable("its source, as read now, does not give the values of the compiled function")
    except (Untranslatable, RecursionError) as error:
        reason = "it calls itself" if isinstance(error, RecursionError) else error
        raise ValueError(f"cannot export primitive {primitive.name!r}: {reason}") from None
