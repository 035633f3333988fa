"""Messages: the frozen, typed values that nodes exchange."""

import inspect
import math
import traceback
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import xxhash
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python

from .plugins import shipped_together

_HASH_BLOCK_BYTES = 1 << 20


def origin(kind: type[Any]) -> type[Any]:
    """The class itself, or for `Generic[X]` the generic class."""
    return getattr(kind, "__pydantic_generic_metadata__", {}).get("origin") or kind


class Value(BaseModel):
    """What messages and nodes share: frozen fields, compared and hashed by content."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        protected_namespaces=(),
        defer_build=True,
    )
    defined: ClassVar[dict[str, type["Value"]]] = {}
    """Every subclass defined so far, by `type_name`."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        # Cloudpickle makes an empty twin of a script's class on the way to finding the original.
        callers = (frame.f_code.co_name for frame, _ in islice(traceback.walk_stack(inspect.currentframe()), 6))
        if origin(cls) is cls and "_make_skeleton_class" not in callers:
            earlier = Value.defined.pop(cls.type_name(), cls)  # a redefinition, as in a notebook, becomes the latest
            if earlier.__module__ != cls.__module__:
                raise TypeError(f"{earlier.__module__} and {cls.__module__} both define {cls.__name__}; rename one")
            Value.defined[cls.type_name()] = cls

    @classmethod
    def type_name(cls) -> str:
        """The name in saved files. A plug-in's leaves out inner modules, so that a class can move between them."""
        kind = origin(cls)
        package = kind.__module__.partition(".")[0]
        return f"{package if shipped_together(package) else kind.__module__}.{kind.__name__}"

    def field_values(self) -> dict[str, Any]:
        """The fields by name, as they are."""
        return {name: self.__dict__[name] for name in self.__pydantic_fields__}

    def given_values(self) -> dict[str, Any]:
        """The fields that were not left to their defaults."""
        return {name: self.__dict__[name] for name in self.model_fields_set}

    def to_state(self) -> dict[str, Any]:
        """What is saved: values, arrays, bytes and plain data. Override it, with `from_state`, for other fields."""
        return self.field_values()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a value from what `to_state` gave."""
        return cls.model_validate(state, by_name=True)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, computed once."""
        return fingerprint((self.type_name(), self.field_values()))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Value) and self.fingerprint == other.fingerprint)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        # `Generic[X]` cannot be imported by name. Cached properties stay behind, except the costly fingerprint.
        kept = {*self.__pydantic_fields__, "fingerprint"}
        state = self.__getstate__() | {"__dict__": {k: v for k, v in self.__dict__.items() if k in kept}}
        return object.__new__, (origin(type(self)),), state

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        for value in self.__dict__.values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy, validated and without cached properties, unlike pydantic's own."""
        return self.model_validate(self.given_values() | dict(update or {}), by_name=True)


class Message(Value):
    """A request or a reply. Declare its fields as in pydantic, and its arrays as `FloatArray` and the like."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)

    def to_json(self) -> dict[str, Any]:
        """The message as plain data, without the fields marked `Field(exclude=True)`."""
        fields = self.__pydantic_fields__.items()
        return {field.alias or name: plain(self.__dict__[name]) for name, field in fields if not field.exclude}

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


def plain(value: Any) -> Any:
    """The value as strict JSON data, in which a number that is not finite is null."""
    match value:
        case float():
            return float(value) if math.isfinite(value) else None
        case str() | int() | None:
            return value
        case Message():
            return value.to_json()
        case np.ndarray() if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return value.tolist()
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
    return to_jsonable_python(value, fallback=repr)


def fingerprint(value: object) -> str:
    """A hash of nested values, arrays and plain data that is the same in every process."""
    digest = xxhash.xxh3_128()

    def feed(item: object) -> None:
        match item:
            case np.generic():
                feed(item.item())
            case float() if item.is_integer():  # a default of 1 and a validated 1.0 are one setting
                feed(int(item))
            case str() | int() | float() | None:
                digest.update(f"{item!r},".encode())
            case bytes():
                digest.update(b"%d:%b" % (len(item), item))
            case Value():
                digest.update(item.fingerprint.encode())
            case np.ndarray() if not item.dtype.hasobject:
                digest.update(f"{item.dtype.str}{item.shape}".encode())
                # Row by row whatever the layout, without a second copy of a large table.
                for block in np.array_split(item, 1 + item.nbytes // _HASH_BLOCK_BYTES) if item.ndim > 1 else [item]:
                    digest.update(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)
            case Mapping():
                feed(list(item.items()))
            case set() | frozenset():
                feed(sorted(map(fingerprint, item)))
            case list() | tuple() if set(map(type, item)) == {str}:  # a wide table's names, in one go
                digest.update(repr(list(item)).encode())
            case list() | tuple() | np.ndarray():
                digest.update(b"[")
                for part in item:
                    feed(part)
                digest.update(b"]")
            case _:
                digest.update(_pickled(item))

    feed(value)
    return digest.hexdigest()


def _pickled(item: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(item))
    except Exception:  # a lock or a connection equals only itself
        return b"%d" % id(item)
