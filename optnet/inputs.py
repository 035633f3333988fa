"""A user's NAME=VALUE pairs, sorted into the request and changes to the network."""

from collections.abc import Iterable, Mapping
from typing import Any

from .documents import parse_document, scalar
from .errors import InputError, unknown
from .message import Message
from .network import Network
from .nodes import Node, with_key
from .validation import validated


def parse_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """NAME=VALUE arguments. A value is YAML if it opens with a bracket or a quote, and else a number or text."""
    inputs: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise InputError(f"expected NAME=VALUE, not {pair!r}")
        if name in inputs:
            raise InputError(f"{name} is given twice")
        inputs[name] = parse_document(text, name).value if text.startswith(("[", "{", '"', "'")) else scalar(text)
    return inputs


def chosen_port(node: Node, port: str | None) -> str:
    """The served port that a run goes to: the one named, or else the first."""
    served = node.served_ports()
    if not served:
        raise InputError("nothing to run: no served port is exposed; add one under `ports`")
    if port is not None and port not in served:
        raise InputError(unknown("served port", port, served))
    return port or next(iter(served))


def split_inputs(node: Node, port: str | None, inputs: Mapping[str, Any]) -> tuple[Node, dict[str, Any]]:
    """The node with its changes made, and the values for its request. A request field wins over a node's name."""
    members = node.nodes if isinstance(node, Network) else node.__pydantic_fields__
    fields = _field_names(node, port)
    changes = {name: value for name, value in inputs.items() if _head(name) in members and _head(name) not in fields}
    if changes:
        node = node.replace(changes)
        fields = _field_names(node, port)
    values: dict[str, Any] = {}
    for name in sorted((name for name in inputs if name not in changes), key=lambda name: name.count(".")):
        if _head(name) not in fields:
            raise InputError(unknown("request field or node", _head(name), [*fields, *members]))
        values = with_key(values, name, inputs[name])
    return node, values


def build_request(node: Node, port: str, values: Mapping[str, Any]) -> Message:
    """Validate the values, which is also where files are read."""
    return validated(node.served_ports()[port].request, values, "request field")


def _field_names(node: Node, port: str | None) -> list[str]:
    request = node.served_ports()[chosen_port(node, port)].request
    return [field.alias or name for name, field in request.__pydantic_fields__.items()]


def _head(dotted: str) -> str:
    return dotted.partition(".")[0]
