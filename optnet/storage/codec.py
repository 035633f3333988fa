"""Messages as JSON plus arrays. Reading runs nothing from the file: it can only name installed message types."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from .. import registry
from ..errors import InputError
from ..message import Value


def to_tree(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """The value as JSON data, with its arrays appended to `arrays`. Raises ValueError if it cannot be saved."""
    match value:
        case np.generic():
            return to_tree(value.item(), arrays)
        case str() | int() | float() | None:
            return value
        case Value():
            return {"type": value.type_name(), "state": {k: to_tree(v, arrays) for k, v in value.to_state().items()}}
        case np.ndarray() if not value.dtype.hasobject:
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case bytes():
            arrays.append(np.frombuffer(value, np.uint8))
            return {"bytes": len(arrays) - 1}
        case tuple():
            return {"tuple": [to_tree(item, arrays) for item in value]}
        case list():
            return [to_tree(item, arrays) for item in value]
        case Mapping():
            return {"dict": [[to_tree(key, arrays), to_tree(item, arrays)] for key, item in value.items()]}
        # The rest is saved as plain data, which the field's own type turns back.
        case BaseModel():
            return to_tree(dict(value), arrays)
        case _ if dataclasses.is_dataclass(value):
            return to_tree({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, arrays)
    return to_tree(to_jsonable_python(value), arrays)


def from_tree(tree: Any, arrays: Sequence[NDArray[Any]]) -> Any:
    """The value that `to_tree` was given."""
    match tree:
        case list():
            return [from_tree(item, arrays) for item in tree]
        case {"type": name, "state": state}:
            # The type first: importing it defines the types of its fields.
            if not (kind := registry.find_saved_type(name)):
                raise InputError(f"{name} is not defined here; install its package, or pass --nodes FILE")
            return kind.from_state({key: from_tree(item, arrays) for key, item in state.items()})
        case {"array": index}:
            return arrays[index]
        case {"bytes": index}:
            return arrays[index].tobytes()
        case {"tuple": items}:
            return tuple(from_tree(items, arrays))
        case {"dict": pairs}:
            return dict(from_tree(pairs, arrays))
    return tree
