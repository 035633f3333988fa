"""Where a diagram's boxes go.

A port is a row across its node's box, so a wire can reach it from either side. Nodes stand in columns by their distance
from the exposed ports, and so every wire runs between neighbouring columns or within one, and crosses no box.
"""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from ..network import MAX_NESTING, End, Network
from ..nodes import Node
from ..runtime.plan import joined, ports_beside, walk

Usage: TypeAlias = Mapping[str, tuple[int, float]]
"""Calls and seconds, by dotted node path."""

MAX_DRAWN_NODES = 300
HEAD = 44
ROW = 20
FOOT = 24
PADDING = 12
COLUMN_GAP = 44
RAIL = 6
_BOX_GAP = 16
_LONGEST_LABEL = 48


@dataclass(frozen=True)
class Wire:
    """A connection. An implied one is a fast path, which connects itself beside another."""

    caller: End
    server: End
    implied: bool = False


@dataclass
class Box:
    """A node's rectangle, placed relative to the box around it."""

    name: str
    kind: str
    node: Node
    ports: list[str]
    used: tuple[int, float] | None
    inner: dict[str, "Box"] = field(default_factory=dict)
    wires: list[Wire] = field(default_factory=list)
    column: int = 0
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0

    def port_y(self, port: str) -> float:
        """The middle of a port's row, from the top of the box."""
        return HEAD + ROW * (self.ports.index(port) + 0.5)


def wires_of(network: Network) -> Iterator[Wire]:
    """The connections that a run would make."""
    for caller, server in network.wires:
        yield Wire(caller, server)
        for name in ports_beside(network.nodes[caller[0]], caller[1], network.nodes[server[0]]):
            yield Wire((caller[0], name), (server[0], name), implied=True)


def usage_text(used: tuple[int, float]) -> str:
    """`12 calls, 3.4 ms`."""
    calls, seconds = used
    if not calls:
        return "not called"
    if seconds >= 0.9995:
        spent = f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s"
    else:
        spent = f"{seconds * 1e3:.3g} ms" if seconds >= 1e-4 else "<0.1 ms"
    return f"{calls:,} call{'s' * (calls != 1)}, {spent}"


def label(text: str) -> str:
    """The text on one line of a bounded length, without characters that XML forbids."""
    text = "".join(letter if letter.isprintable() else " " for letter in text[: _LONGEST_LABEL + 1])
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def place(node: Node, usage: Usage) -> Box:
    """The node's box, with those of up to `MAX_DRAWN_NODES` nodes within it."""
    if isinstance(node, Network):
        return _box("network", node, "", usage, [MAX_DRAWN_NODES], MAX_NESTING)
    return _box(type(node).__name__, node, type(node).__name__, usage, [0], 0)


def place_apart(network: Network, usage: Usage) -> list[Box]:
    """A box for each network, outermost first. In it, a nested network is closed, and has the sums of its nodes."""
    room, boxes = [MAX_DRAWN_NODES], []
    waiting = [("", network)]
    for path, outer in waiting:
        if room[0]:
            boxes.append(box := _box(path or "network", outer, path, usage, room, 1))
            waiting += [
                (joined(path, name), inner.node) for name, inner in box.inner.items() if isinstance(inner.node, Network)
            ]
    return boxes


def _box(name: str, node: Node, path: str, usage: Usage, room: list[int], open_levels: int) -> Box:
    ports = [*node.served_ports(), *node.calling_ports()]
    box = Box(name, type(node).__name__, node, ports, None)
    if isinstance(node, Network):
        box.kind = f"{'network of ' * bool(path)}{len(node.nodes):,} node{'s' * (len(node.nodes) != 1)}"
    if isinstance(node, Network) and open_levels:
        columns = _columns(node, room[0])
        drawn = [inner for column in columns for inner in column]
        room[0] -= len(drawn)
        for inner in drawn:
            box.inner[inner] = _box(inner, node.nodes[inner], joined(path, inner), usage, room, open_levels - 1)
        box.wires = [wire for wire in wires_of(node) if wire.caller[0] in box.inner and wire.server[0] in box.inner]
        if len(drawn) < len(node.nodes):
            box.kind += f", {len(node.nodes) - len(drawn):,} not drawn"
        _arrange(box, columns)
    else:
        if usage:
            within = [usage[inner] for inner, _ in walk(node, path) if inner in usage]
            box.used = (sum(calls for calls, _ in within), sum(seconds for _, seconds in within))
        box.height = HEAD + ROW * len(ports) + (FOOT if box.used else 0) + 6
    lines = [(name, 8.4), (box.kind, 6.4), (usage_text(box.used) if box.used else "", 6.2)]
    lines += [(f"    {port}", 6.4) for port in ports]
    box.width = max(box.width, 110, 2 * PADDING + max(_letters(text) * size for text, size in lines))
    return box


def _letters(text: str) -> float:
    """The width of a label, in average letters."""
    return sum(
        2
        if unicodedata.east_asian_width(letter) in "WF"
        else 1.4
        if letter in "mwMW"
        else 1.2
        if letter.isupper()
        else 1
        for letter in label(text)
    )


def _columns(network: Network, room: int) -> list[list[str]]:
    """The first `room` nodes of a breadth-first search along wires in either direction, by their distance."""
    neighbours: dict[str, list[str]] = {name: [] for name in network.nodes}
    for (caller, _), (server, _) in sorted(network.wires, key=lambda wire: _port_order(network, wire[0])):
        neighbours[caller].append(server)
        neighbours[server].append(caller)
    distance: dict[str, int] = {}
    for starts in [[name for name, _ in network.exposed.values()], *([name] for name in network.nodes)]:
        queue = [name for name in dict.fromkeys(starts) if name not in distance]
        distance |= dict.fromkeys(queue, 0)
        for name in queue:
            for other in neighbours[name]:
                if other not in distance:
                    distance[other] = distance[name] + 1
                    queue.append(other)
    columns: dict[int, list[str]] = {}
    for name in list(distance)[:room]:
        columns.setdefault(distance[name], []).append(name)
    return list(columns.values())


def _port_order(network: Network, caller: End) -> int:
    return list(network.nodes[caller[0]].calling_ports()).index(caller[1])


def _arrange(box: Box, columns: list[list[str]]) -> None:
    top = HEAD + ROW * len(box.ports) + 4
    left: float = PADDING + 14 + RAIL * len(box.ports)
    box.height = top + PADDING
    for number, column in enumerate(columns):
        members = [box.inner[name] for name in column]
        width = max(member.width for member in members)
        y: float = top
        for member in members:
            member.column, member.x, member.y = number, left, y
            # Equal widths leave the space between columns free for wires.
            member.width = width
            y += member.height + _BOX_GAP
        box.height = max(box.height, y - _BOX_GAP + PADDING)
        looped = any(wire.caller[0] in column and wire.server[0] in column for wire in box.wires)
        box.width = left + width + (COLUMN_GAP if looped else PADDING)
        left += width + COLUMN_GAP
