"""Pickling between a run and its own workers. Classes and large arrays travel once, and then go by token."""

import io
import itertools
import pickle
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

import cloudpickle
import numpy as np

from ..message import Value
from ..nodes import Node
from ..runtime.context import Run

_SHARED_BYTES = 128 << 10


@dataclass(frozen=True)
class Parcel:
    """A pickled task, the large arrays that it refers to, and the tokens of all that are still in use."""

    content: bytes
    arrays: dict[int, Any]
    alive: frozenset[int]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, token_of: Callable[[object], int | None]) -> None:
        self.stream = io.BytesIO()
        self.token_of = token_of
        super().__init__(self.stream, pickle.HIGHEST_PROTOCOL)

    def persistent_id(self, value: object) -> int | None:
        if _is_value_class(value):
            value.model_rebuild(raise_errors=False)  # older pydantic cannot unpickle a class that it has yet to build
        return self.token_of(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, known: Mapping[int, Any]) -> None:
        super().__init__(io.BytesIO(content))
        self.known = known

    def persistent_load(self, token: int) -> Any:
        return self.known[token]


def dumps(value: object, known: Mapping[int, Any]) -> bytes:
    """Pickle a value, with a token for each object that the other side has."""
    tokens = {id(item): token for token, item in known.items()}
    pickler = _Pickler(lambda item: tokens.get(id(item)))
    pickler.dump(value)
    return pickler.stream.getvalue()


def loads(content: bytes, known: Mapping[int, Any]) -> Any:
    return _Unpickler(content, known).load()


def open_job(job: bytes) -> tuple[Node, bool, bool, dict[int, type]]:
    """The network, whether the run has a journal and a listener, and the classes by token."""
    unpickler = _Unpickler(job, {})
    root, journalled, heard = unpickler.load()
    return root, journalled, heard, unpickler.load()


class Shipper:
    """The run's side of the exchange."""

    def __init__(self, root: Node, run: Run) -> None:
        # A class from a script is pickled whole. Were it to come back that way, it would overwrite the original.
        seen: dict[object, None] = {}
        pickler = _Pickler(lambda item: seen.setdefault(item) if _is_value_class(item) else None)
        pickler.dump((root, run.recorder is not None, run.listener is not None))
        self._classes = dict(enumerate(seen))
        pickler.dump(self._classes)
        self.job = pickler.stream.getvalue()
        self._tokens = {id(kind): token for token, kind in self._classes.items()}
        self._numbers = itertools.count(len(seen))

    def pack(self, task: object) -> Parcel:
        arrays: dict[int, Any] = {}

        def token_of(item: object) -> int | None:
            if isinstance(item, np.ndarray) and item.nbytes >= _SHARED_BYTES and not item.flags.writeable:
                if id(item) not in self._tokens:
                    weakref.finalize(item, _forget, weakref.ref(self), id(item))
                token = self._tokens.setdefault(id(item), next(self._numbers))
                arrays[token] = item
                return token
            return self._tokens.get(id(item))

        pickler = _Pickler(token_of)
        pickler.dump(task)
        return Parcel(pickler.stream.getvalue(), arrays, frozenset(self._tokens.copy().values()))

    def unpack(self, answer: bytes, parcel: Parcel) -> Any:
        return loads(answer, self._classes | parcel.arrays)


def _forget(shipper: "weakref.ref[Shipper]", identity: int) -> None:
    if alive := shipper():
        alive._tokens.pop(identity, None)


def _is_value_class(item: object) -> TypeGuard[type[Value]]:
    return isinstance(item, type) and Value in item.__mro__
