"""A network as plain data, and as the YAML that loads it again."""

from collections.abc import Mapping
from typing import Any

import yaml

from . import registry
from .documents import MAX_BYTES, scalar
from .message import Value, plain
from .network import Network, as_network
from .nodes import Node


def definition_of(node: Node, defaults: bool = False) -> dict[str, Any]:
    """A node as plain data. With `defaults`, the settings that the user left alone are spelt out too."""
    if isinstance(node, Network):
        return {
            **({"description": node.description} if node.description else {}),
            "nodes": {name: definition_of(inner, defaults) for name, inner in node.nodes.items()},
            "connections": list(node.connections),
            "ports": dict(node.ports),
        }
    dumped = node.model_dump(exclude_unset=not defaults, by_alias=True, fallback=repr)
    return {"type": registry.name_of(type(node)), **_yaml_data(dumped)}


def _yaml_data(value: Any) -> Any:
    match value:
        case float():
            return float(value)
        case bool() | None:
            return value
        case int():
            return int(value)
        case Value():
            return _yaml_data(value.model_dump())
        case Mapping():
            return {str(key): _yaml_data(item) for key, item in value.items()}
        case list() | tuple():
            return [_yaml_data(item) for item in value]
    return _yaml_data(value.tolist()) if hasattr(value, "tolist") else plain(value)


class _Dumper(yaml.CSafeDumper):
    def represent_text(self, text: str) -> Any:
        """Quote whatever would not be read back as this text."""
        bare = text.isprintable() and scalar(text) is text
        encodable = text.encode(errors="backslashreplace").decode()  # a file's name need not be
        return self.represent_scalar("tag:yaml.org,2002:str", encodable, style=None if bare else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(node: Node) -> str:
    """A node or network as YAML, nested networks written out in place."""
    return yaml.dump(
        definition_of(as_network(node)), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=MAX_BYTES
    )
