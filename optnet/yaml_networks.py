"""Networks from YAML. A file is data: it can name registered nodes, library networks and other files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from . import registry
from .documents import parse_document, read_document
from .errors import InputError, unknown
from .network import MAX_NESTING, Network
from .nodes import Node, with_key
from .validation import validated

_SUFFIXES = (".yaml", ".yml", ".json")
Source: TypeAlias = str | PathLike[str] | Node
"""A library network's name, a node type's name, a YAML file, or a node itself."""


def load(source: str | PathLike[str]) -> Network:
    """Load and check a library network or a YAML file."""
    loaded = build_node(source)
    if not isinstance(loaded, Network):
        raise InputError(f"{source} is a node, not a network")
    return loaded


def loads(text: str) -> Network:
    """Load and check a network from YAML text."""
    document = parse_document(text, "<text>")
    try:
        return _Loader().network(document.value, Path(), "")
    except InputError as error:
        raise document.locate(error) from None


def build_node(definition: Source | Mapping[str, Any]) -> Node:
    """A node from anything that can stand for one."""
    if isinstance(definition, PathLike) or (
        isinstance(definition, str) and definition not in registry.network_files() and Path(definition).is_file()
    ):
        return _Loader().file(Path(definition))
    return _Loader().node(definition, Path(), "")


@cache
def _library_network(name: str) -> Network:
    return _Loader().file(registry.network_files()[name])


@dataclass
class _Loader:
    including: list[Path] = field(default_factory=list)
    loaded: dict[Path, Network] = field(default_factory=dict)

    def file(self, file: Path, path: str = "") -> Network:
        resolved = file.resolve()
        if resolved in self.including:
            cycle = [*self.including[self.including.index(resolved) :], resolved]
            raise InputError(f"{file.name} includes itself: {' -> '.join(step.name for step in cycle)}")
        if len(self.including) > MAX_NESTING:
            raise InputError(f"networks nest more than {MAX_NESTING} deep")
        if resolved not in self.loaded:
            document = read_document(file)
            self.including.append(resolved)
            try:
                self.loaded[resolved] = self.network(document.value, file.parent, path)
            except InputError as error:
                raise document.locate(error) from None
            self.including.pop()
        return self.loaded[resolved]

    def network(self, definition: Any, folder: Path, path: str) -> Network:
        if not isinstance(definition, Mapping):
            raise InputError("expected a network: a mapping with the keys nodes, connections and ports")
        given = {key: value for key, value in definition.items() if value is not None}
        if isinstance(given.get("nodes"), Mapping):
            given["nodes"] = {name: self.member(name, inner, folder, path) for name, inner in given["nodes"].items()}
        try:
            return validated(Network, given, "key")
        except InputError as error:
            raise _named(error, path) from None

    def member(self, name: str, definition: Any, folder: Path, path: str) -> Node:
        try:
            return self.node(definition, folder, f"{path}.{name}" if path else name)
        except InputError as error:
            raise InputError(str(error), ("nodes", name, *error.keys), error.located) from None

    def node(self, definition: Any, folder: Path, path: str) -> Node:
        if isinstance(definition, Node):
            return definition
        if isinstance(definition, Mapping) and "nodes" in definition and "type" not in definition:
            return self.network(definition, folder, path)
        try:
            settings = dict(definition) if isinstance(definition, Mapping) else {"type": definition}
            return self.typed(settings.pop("type", None), settings, folder, path)
        except InputError as error:
            raise _named(error, path) from None

    def typed(self, kind: Any, settings: dict[str, Any], folder: Path, path: str) -> Node:
        if isinstance(kind, str) and kind in registry.network_files():
            network = _library_network(kind)
        elif isinstance(kind, str) and kind.lower().endswith(_SUFFIXES):
            network = self.file(folder / kind, path)
        else:
            nested: dict[str, Any] = {}
            for dotted, value in settings.items():
                nested = with_key(nested, dotted, value)
            return _node_class(kind)(**nested)
        return network.replace(settings) if settings else network


def _node_class(kind: Any) -> type[Node]:
    if isinstance(kind, type) and issubclass(kind, Node):
        return kind
    if not isinstance(kind, str):
        raise InputError("expected a node: its `type` and settings, such as {type: OLS}")
    if found := registry.find_node(kind):
        return found
    raise InputError(
        unknown("node type or network", kind, [*registry.network_files(), *registry.node_types()]), ("type",)
    )


def _named(error: InputError, path: str) -> InputError:
    return error if error.located or not path else InputError(f"node {path}: {error}", error.keys)
