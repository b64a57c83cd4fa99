"""Sends objects between processes so that each `deap.creator` class arrives once and returns as itself.

DEAP rebuilds such a class whenever it is unpickled, and cloudpickle fails on any but the newest copy.
"""

import io
import pickle
import uuid
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import cloudpickle
from deap import creator

_tokens: WeakKeyDictionary[type, str] = WeakKeyDictionary()
_classes: WeakValueDictionary[str, type] = WeakValueDictionary()


@dataclass
class Parcel:
    """Within one process, `contents` are simply handed over."""

    contents: Any

    def __reduce__(self) -> tuple[Any, ...]:
        _Pickler(buffer := io.BytesIO()).dump(self.contents)
        return _unpacked, (buffer.getvalue(),)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, creator.MetaCreator):
            return super().reducer_override(value)
        token = _tokens.setdefault(value, uuid.uuid4().hex)
        _classes[token] = value
        return _class_of, (token, *creator.MetaCreator.__reduce__(value))


def _unpacked(content: bytes) -> Parcel:
    return Parcel(pickle.loads(content))


def _class_of(token: str, create: Any, arguments: tuple[Any, ...]) -> type:
    if (kind := _classes.get(token)) is None:
        kind = _classes[token] = create(*arguments)
        _tokens[kind] = token
    return kind
