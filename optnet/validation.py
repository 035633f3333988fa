"""Pydantic's validation errors, reworded as one message for the user."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from .errors import InputError, Keys, unknown

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Mapping[str, Any], kind: str = "field") -> Model:
    """Build `model` from a user's values, or raise an `InputError` about the first mistake."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise reworded(error, model, kind) from None


def reworded(error: ValidationError, model: type[BaseModel], kind: str) -> InputError:
    """Turn pydantic's list of errors into the one that most likely caused the rest."""
    # A misspelt name also makes its field missing, and the misspelling is the cause.
    first = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    # Pydantic puts the names of union members and validators among the keys.
    keys = tuple(key for key in first["loc"] if "[" not in str(key) and key not in {"int", "float", "str", "bool"})
    where = ".".join(map(str, keys))
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        prefix = f"{where}: " if where and not cause.located else ""
        return InputError(f"{prefix}{cause}", keys + cause.keys, cause.located)
    if first["type"] == "extra_forbidden":
        within = ".".join(map(str, keys[:-1]))
        return InputError(f"{within}{': ' if within else ''}{unknown(kind, keys[-1], _names(model, keys[:-1]))}", keys)
    if first["type"] == "missing":
        return InputError(f"the {kind} {where!r} is required", keys)
    if first["type"] == "literal_error":
        options = [option.strip("'") for option in first["ctx"]["expected"].replace(" or ", ", ").split(", ")]
        return InputError(f"{where}: {unknown('value', first['input'], options)}", keys)
    problem = (
        str(cause) if cause else f"{first['msg'][0].lower()}{first['msg'][1:]}, not {reprlib.repr(first['input'])}"
    )
    return InputError(f"{where}: {problem}" if where else problem, keys)


def _names(model: type[BaseModel], keys: Keys) -> list[str]:
    for key in keys:
        if isinstance(key, str) and key in model.model_fields:
            model = next(_models(model.model_fields[key].annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
