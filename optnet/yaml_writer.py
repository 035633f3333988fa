"""A network as plain data, and as the YAML that loads it again."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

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


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> Any:
        """Quote whatever would not be read back as this text."""
        bare = text.isprintable() and scalar(text) is text
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if bare else '"')


_Representer.add_representer(str, _Representer.represent_text)


def dump(node: Node) -> str:
    """A node or network as YAML, nested networks written out in place."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style = False
    yaml.width = MAX_BYTES
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(definition_of(as_network(node)), text)
    return text.getvalue()
