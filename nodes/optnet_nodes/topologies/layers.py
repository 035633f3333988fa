"""A problem's settings in layers: those given in the call, over a native file's, over those of the file it names."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from optnet import InputError
from optnet.errors import Keys

from ..data_files import parse_data
from .embedded import embedded_settings
from .files import TextFile
from .formats import file_format, topohub_name
from .matrices import MATRICES

MAX_FILES = 20
_KEYS_WITH_PATHS = ("source", "nodes", "links", "demands")


@dataclass(frozen=True)
class Layer:
    """Some settings and, if a file holds them, how to find the line of each."""

    values: Mapping[str, Any]
    file: TextFile | None = None
    line: Callable[[Keys], int] = lambda keys: 1

    def depth(self, keys: Keys) -> int:
        """How many of the nested keys this layer has."""
        value: Any = self.values
        for depth, key in enumerate(keys):
            if not isinstance(value, Mapping) or key not in value:
                return depth
            value = value[key]
        return len(keys)


def layers_of(given: Mapping[str, Any]) -> list[Layer]:
    """The layers, topmost first. Only the last may have a `source`."""
    if given.get("source") is None and "links" not in given and not isinstance(given.get("demands"), list):
        return [Layer({key: value for key, value in given.items() if key != "source"}), Layer(embedded_settings())]
    layers = [Layer(given)]
    while file_format(source := (top := layers[-1]).values.get("source")) == "native":
        if len(layers) > MAX_FILES:
            cause = f"files name each other as `source` more than {MAX_FILES} deep; does one name itself?"
            raise located(InputError(cause, ("source",)), [top])
        rest = {key: value for key, value in top.values.items() if key != "source"}
        layers[-1:] = [Layer(rest, top.file, top.line), _native_layer(Path(source))]  # type: ignore[arg-type]
    return layers


def _native_layer(path: Path) -> Layer:
    """A native file's settings, in which a relative path starts from the file's own folder."""
    file = TextFile.read(path)
    parsed = parse_data(file.text, path)
    document, line = parsed.value, parsed.line
    if not isinstance(document, dict):
        found = "is empty" if document is None else "holds something else"
        raise file.error(line(()), f"a problem is a mapping with `links` and `demands`, but the file {found}")
    if "directed" in document:
        return Layer({"source": document, "name": file.name}, file, line)
    paths = {key: _from_folder(path.parent, document[key]) for key in _KEYS_WITH_PATHS if key in document}
    return Layer({"name": file.name} | document | paths, file, line)


def _from_folder(folder: Path, value: Any) -> Any:
    if isinstance(value, dict) and isinstance(value.get("source"), str):
        return value | {"source": _from_folder(folder, value["source"])}
    if not isinstance(value, str) or value in MATRICES or (topohub_name(value) and not (folder / value).is_file()):
        return value
    return folder / value


def merged(layers: list[Layer]) -> dict[str, Any]:
    """One mapping, in which an upper layer wins at any depth."""
    return dict(reduce(_merge, (layer.values for layer in reversed(layers))))


def _merge(lower: Any, upper: Any) -> Any:
    if not isinstance(upper, Mapping) or not isinstance(lower, Mapping | str | os.PathLike):
        return upper
    lower = lower if isinstance(lower, Mapping) else {"source": lower}
    # A class keeps its other limits in whichever letter case the upper layer names it.
    spelling = {str(key).casefold(): key for key in lower}
    keys = {key: key if key in lower else spelling.get(str(key).casefold(), key) for key in upper}
    return {**lower, **{keys[key]: _merge(lower.get(keys[key]), value) for key, value in upper.items()}}


def located(error: InputError, layers: list[Layer]) -> InputError:
    """The error, with the file and line of the setting at fault if a file holds it."""
    if error.located:
        return error
    layer = max(layers, key=lambda layer: layer.depth(error.keys))
    if not layer.depth(error.keys):
        layer = layers[-1]
    return layer.file.error(layer.line(error.keys), error) if layer.file else error
