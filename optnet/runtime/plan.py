"""A network flattened for running: every calling port points straight at the methods that serve it."""

from collections.abc import Iterator

from ..errors import InputError
from ..network import Network
from ..nodes import Node
from .context import Links, Target


class Plan:
    """The targets of one run in one process, by node path and port."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.targets: dict[tuple[str, str], Target] = {}
        self._links: dict[str, Links] = {}
        self._root_path = "" if isinstance(root, Network) else type(root).__name__
        for path, inner in walk(root, self._root_path):
            if not isinstance(inner, Network):
                links = self._links[path] = {}
                for port, signature in inner.served_ports().items():
                    self.targets[path, port] = Target(path, port, getattr(inner, port), signature.reply, links)
        for path, inner in walk(root, self._root_path):
            if isinstance(inner, Network):
                self._wire(inner, path)

    def entry(self, port: str) -> Target:
        """The target behind one of the root's served ports."""
        _, path, inner_port = _innermost(self.root, self._root_path, port)
        return self.targets[path, inner_port]

    def usage(self) -> dict[str, tuple[int, float]]:
        """The calls that each node has served, and its own seconds."""
        usage: dict[str, tuple[int, float]] = {}
        for target in self.targets.values():
            calls, seconds = usage.get(target.path, (0, 0.0))
            usage[target.path] = (calls + target.calls, seconds + target.seconds)
        return usage

    def _wire(self, network: Network, path: str) -> None:
        for (caller_name, calling), (server_name, served) in network.wires:
            caller, caller_path, calling = _innermost(network.nodes[caller_name], joined(path, caller_name), calling)
            server = network.nodes[server_name]
            pairs = {calling: served} | {name: name for name in ports_beside(caller, calling, server)}
            for own, other in pairs.items():
                _, server_path, inner_port = _innermost(server, joined(path, server_name), other)
                servers = self._links[caller_path].setdefault(own, {})
                label = f"{server_name}.{served}" if server_name in servers else server_name
                servers[label] = self.targets[server_path, inner_port]


def ports_beside(caller: Node, calling: str, server: Node) -> Iterator[str]:
    """The caller's ports that connect themselves to a server, once `calling` is connected to it."""
    for name, port in caller.calling_ports().items():
        offered = server.served_ports().get(name)
        if port.beside == calling and offered and port.signature.fits(offered):
            yield name


def check_closed(root: Node) -> None:
    """Refuse to run a node that would call a port which leads nowhere."""
    for name, port in root.calling_ports().items():
        if not port.optional:
            raise InputError(
                f"the port {name!r} is not connected; it calls ({port.signature}). Put this node in a network, "
                f"or use node.connect({name}=...)"
            )


def walk(node: Node, path: str = "") -> Iterator[tuple[str, Node]]:
    """The node and every node within it, each with its dotted path."""
    yield path, node
    if isinstance(node, Network):
        for name, inner in node.nodes.items():
            yield from walk(inner, joined(path, name))


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _innermost(node: Node, path: str, port: str) -> tuple[Node, str, str]:
    while isinstance(node, Network):
        name, port = node.exposed[port]
        node, path = node.nodes[name], joined(path, name)
    return node, path, port
