"""Networks: nodes, the connections between their ports, and the ports exposed to the outside."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pydantic import SerializeAsAny

from .errors import InputError, Keys, unknown
from .nodes import Node
from .ports import Port, Signature

MAX_NESTING = 64
MAX_NODES = 100_000
_NAME = r"[^\s.=>]+"
_CONNECTION = re.compile(r"\s*(\S+?)\s*->\s*(\S+)\s*")
End = tuple[str, str]
"""A node's name and one of its ports."""


class Network(Node):
    """Nodes wired together, checked as it is built. A network is a node, so networks nest.

    A connection reads `caller.port -> server.port`. `ports` exposes inner ports, served or calling, by new names.
    """

    nodes: dict[str, SerializeAsAny[Node]]
    connections: Sequence[str] = ()
    ports: dict[str, str] = {}
    description: str = ""

    def model_post_init(self, context: Any) -> None:
        for name in self.nodes:
            if not re.fullmatch(_NAME, name):
                raise InputError(f"the node name {name!r} must hold no space, dot, = or >", ("nodes", name))
        if self.nesting > MAX_NESTING:
            raise InputError(f"networks nest more than {MAX_NESTING} deep")
        if self.size > MAX_NODES:
            raise InputError(f"the network has more than {MAX_NODES:,} nodes")
        self._check_all_connected()

    @cached_property
    def nesting(self) -> int:
        """How many levels of networks this is."""
        return 1 + max((inner.nesting for inner in self.nodes.values() if isinstance(inner, Network)), default=0)

    @cached_property
    def size(self) -> int:
        """How many nodes it holds, those of nested networks included."""
        return sum(inner.size if isinstance(inner, Network) else 1 for inner in self.nodes.values())

    @cached_property
    def wires(self) -> list[tuple[End, End]]:
        """The connections, as caller and server."""
        wires: dict[tuple[End, End], None] = {}
        callers: set[End] = set()
        for index, text in enumerate(self.connections):
            keys = ("connections", index)
            if not (ends := _CONNECTION.fullmatch(text)):
                raise InputError(f"expected a connection 'caller.port -> server.port', not {text!r}", keys)
            caller, server = self._end(ends[1], "calling", keys), self._end(ends[2], "served", keys)
            port = self.nodes[caller[0]].calling_ports()[caller[1]]
            self._check_fit(ends[1], port.signature, server, keys)
            if (caller, server) in wires:
                raise InputError(f"the connection {text!r} is repeated", keys)
            if caller in callers and not port.many:
                raise InputError(f"{ends[1]} takes one server, and already has one", keys)
            callers.add(caller)
            wires[caller, server] = None
        return list(wires)

    @cached_property
    def exposed(self) -> dict[str, End]:
        """The inner port behind each of the network's own."""
        return {name: self._end(text, None, ("ports", name)) for name, text in self.ports.items()}

    @cached_property
    def _outer_ports(self) -> tuple[dict[str, Signature], dict[str, Port[Any, Any]]]:
        ends = [(name, self.nodes[inner], port) for name, (inner, port) in self.exposed.items()]
        return (
            {name: inner.served_ports()[port] for name, inner, port in ends if port in inner.served_ports()},
            {name: inner.calling_ports()[port] for name, inner, port in ends if port in inner.calling_ports()},
        )

    def served_ports(self) -> Mapping[str, Signature]:
        return self._outer_ports[0]

    def calling_ports(self) -> Mapping[str, Port[Any, Any]]:
        return self._outer_ports[1]

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """A copy with nodes replaced (`"regressor": "RandomForest"`) or settings changed (`"selector.elites": 2`).

        A replacement is a node, a registered name, a YAML file, or a mapping of `type` and settings. A mapping
        without `type` changes the present node's settings.
        """
        from .yaml_networks import build_node

        nodes = dict(self.nodes)
        inner_changes: dict[str, dict[str, Any]] = {}
        for dotted, value in changes.items():
            name, _, rest = dotted.partition(".")
            if name not in nodes:
                raise InputError(unknown("node", name, nodes), (dotted,))
            if rest:
                inner_changes.setdefault(name, {})[rest] = value
            elif isinstance(value, Mapping) and not value.keys() & {"type", "nodes"}:
                inner_changes.setdefault(name, {}).update(value)
            else:
                nodes[name] = _within(name, changes, build_node, value)
        for name, inner in inner_changes.items():
            nodes[name] = _within(name, changes, nodes[name].replace, inner)
        # A node with a single served port stands in whatever that port is called.
        renamed = {
            (name, port): (name, *nodes[name].served_ports())
            for name in nodes
            if len(nodes[name].served_ports()) == 1
            for port in list(self.nodes[name].served_ports())[:1]
        }
        connections = [
            f"{'.'.join(caller)} -> {'.'.join(renamed.get(server, server))}" for caller, server in self.wires
        ]
        ports = {name: ".".join(renamed.get(end, end)) for name, end in self.exposed.items()}
        return super().replace({"nodes": nodes, "connections": connections, "ports": ports})

    def to_yaml(self) -> str:
        """The network as a YAML document that `optnet.load` reads back."""
        from .yaml_writer import dump

        return dump(self)

    def _repr_svg_(self) -> str:
        from .report.diagram import svg

        return svg(self)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """A served port as a method, as on any other node."""
            if name not in self.__dict__.get("ports", ()):
                return super().__getattr__(name)
            from .runner import call

            return lambda request: call(self, name, request)

    def _end(self, text: str, side: str | None, keys: Keys) -> End:
        name, dot, port = text.strip().partition(".")
        if name not in self.nodes:
            raise InputError(unknown("node", name, self.nodes), keys)
        sides = {"served": self.nodes[name].served_ports(), "calling": self.nodes[name].calling_ports()}
        valid = [*sides[side]] if side else [*sides["served"], *sides["calling"]]
        if port in valid:
            return name, port
        if not dot:
            raise InputError(f"expected 'node.port', not {text!r}; {name} has: {', '.join(valid)}", keys)
        if any(port in ports for ports in sides.values()):
            raise InputError(f"{text} is not a {side} port; a connection runs 'caller.port -> server.port'", keys)
        raise InputError(f"{name}: {unknown(f'{side} port' if side else 'port', port, valid)}", keys)

    def _check_fit(self, caller: str, wanted: Signature, server: End, keys: Keys) -> None:
        offered = self.nodes[server[0]].served_ports()[server[1]]
        if not wanted.fits(offered):
            raise InputError(
                f"incompatible ports: {caller} calls ({wanted}) but {'.'.join(server)} serves ({offered})"
                f"{self._fitting(wanted)}",
                keys,
            )

    def _check_all_connected(self) -> None:
        connected = {caller for caller, _ in self.wires}
        outward = set(self.exposed.values())
        for name, inner in self.nodes.items():
            for port_name, port in inner.calling_ports().items():
                end = (name, port_name)
                if end in connected and end in outward and not port.many:
                    raise InputError(f"{name}.{port_name} is both connected and exposed", ("nodes", name))
                if not port.optional and end not in connected and end not in outward:
                    raise InputError(
                        f"{name}.{port_name} is not connected; it calls ({port.signature})"
                        f"{self._fitting(port.signature)}",
                        ("nodes", name),
                    )

    def _fitting(self, wanted: Signature) -> str:
        fitting = [
            f"{name}.{port}"
            for name, inner in self.nodes.items()
            for port, offered in inner.served_ports().items()
            if wanted.fits(offered)
        ]
        return f". Ports that fit: {', '.join(fitting)}" if fitting else ". No port in this network fits"


def as_network(node: Node) -> Network:
    """The node itself if it is a network, or else a network of it alone."""
    if isinstance(node, Network):
        return node
    name = type(node).__name__
    return Network(
        nodes={name: node}, ports={port: f"{name}.{port}" for port in [*node.served_ports(), *node.calling_ports()]}
    )


def _within(name: str, changes: Mapping[str, Any], build: Callable[[Any], Node], argument: Any) -> Node:
    """Build a node, and put its name before any mistake."""
    try:
        return build(argument)
    except InputError as error:
        dotted = ".".join(map(str, (name, *error.keys[:1])))
        keys = (dotted, *error.keys[1:]) if dotted in changes else (name, *error.keys)
        raise InputError(str(error) if error.located else f"{name}: {error}", keys, error.located) from None
