"""A network as a picture: SVG, or the text of a Mermaid flowchart."""

import re
from collections.abc import Iterator
from html import escape

from ..network import Network
from ..nodes import Node
from .placement import (
    COLUMN_GAP,
    FOOT,
    PADDING,
    RAIL,
    Box,
    Usage,
    Wire,
    label,
    place,
    place_apart,
    usage_text,
    wires_of,
)

_INK, _FAINT, _WIRE, _ACCENT = "#1c2430", "#64707f", "#51607a", "#2563c9"
_NETWORK_FILLS = ("#f6f8fb", "#eaf0f8")
_ARROW = 7
_SCREEN = (1200, 700)


def svg(node: Node, usage: Usage | None = None) -> str:
    """The node, and all that is nested in it, as an SVG image. `usage` adds each node's calls and time."""
    return _image(place(node, usage or {}), usage or {})


def panels(node: Node, usage: Usage) -> list[tuple[str, float]]:
    """SVG images for a page, with their widths: one if the whole fits a screen, or else one for each network."""
    boxes = [place(node, usage)]
    if isinstance(node, Network) and (boxes[0].height > _SCREEN[1] or boxes[0].width > _SCREEN[0]):
        boxes = place_apart(node, usage)
    return [(_image(box, usage), box.width) for box in boxes]


def _image(box: Box, usage: Usage) -> str:
    total = sum(seconds for _, seconds in usage.values())
    width, height = round(box.width) + 2, round(box.height) + 2
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="-1 -1 {width} {height}" '
        f'role="img" aria-label="The network" font-family="system-ui, Segoe UI, Helvetica, Arial, sans-serif" '
        f'font-size="12" style="max-width:100%;height:auto">{"".join(_drawn(box, 0, total, None))}</svg>\n'
    )


def _drawn(box: Box, depth: int, total: float, connected: set[str] | None) -> Iterator[str]:
    is_network = isinstance(box.node, Network)
    fill, stroke = (_NETWORK_FILLS[depth % 2], "#c5cfdd") if is_network else ("#fff", "#97a5b9")
    yield f'<g transform="translate({box.x:.0f} {box.y:.0f})">'
    yield f'<rect width="{box.width:.0f}" height="{box.height:.0f}" rx="8" fill="{fill}" stroke="{stroke}"/>'
    yield _text(box.name, PADDING, 20, _INK, 'font-size="13.5" font-weight="600"', _purpose(box.node))
    yield _text(box.kind, PADDING, 36, _ACCENT, 'font-size="11.5"')
    for port in box.ports:
        yield from _port(box, port, connected is None or port in connected)
    if box.used:
        yield from _usage(box, box.used, total)
    if isinstance(box.node, Network):
        ends = [*box.node.exposed.values(), *(end for wire in box.wires for end in (wire.caller, wire.server))]
        for name, inner in box.inner.items():
            yield from _drawn(inner, depth + 1, total, {port for owner, port in ends if owner == name})
        yield from (_wire(box, wire) for wire in box.wires)
        yield from _exposed(box, box.node)
    yield "</g>"


def _purpose(node: Node) -> str:
    about = node.description if isinstance(node, Network) else type(node).__doc__
    return (about or "").strip().partition("\n")[0]


def _text(text: str, x: float, y: float, colour: str, style: str = "", hint: str = "") -> str:
    title = f"<title>{escape(''.join(filter(str.isprintable, hint)))}</title>" if hint else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" {style}>{escape(label(text))}{title}</text>'


def _port(box: Box, port: str, connected: bool) -> Iterator[str]:
    """A dot, filled if the port is served, and its name. A port that nothing uses is pale."""
    served = box.node.served_ports().get(port)
    hint = f"serves {served}" if served else f"calls {box.node.calling_ports()[port].signature}"
    colour, y = _INK if connected else "#9aa5b4", box.port_y(port)
    yield f'<circle cx="{PADDING + 4}" cy="{y:.0f}" r="3.2" stroke="{colour}" fill="{colour if served else "#fff"}"/>'
    yield _text(port, PADDING + 13, y + 4, colour, hint=hint)


def _usage(box: Box, used: tuple[int, float], total: float) -> Iterator[str]:
    top, full = box.height - FOOT, box.width - 2 * PADDING
    for width, colour in ((full, "#e6eaf0"), (full * used[1] / total if total else 0, "#e08a1e")):
        yield f'<rect x="{PADDING}" y="{top - 1:.0f}" width="{width:.1f}" height="3" rx="1.5" fill="{colour}"/>'
    yield _text(usage_text(used), PADDING, top + 16, _FAINT, 'font-size="11"')


def _wire(box: Box, wire: Wire) -> str:
    """A curve from the caller to the server, between the sides that face each other."""
    caller, server = box.inner[wire.caller[0]], box.inner[wire.server[0]]
    leaves = -1 if server.column < caller.column else 1
    arrives = 1 if server.column > caller.column else -1
    start_x, start_y = caller.x + caller.width * (leaves > 0), caller.y + caller.port_y(wire.caller[1])
    end_x, end_y = server.x + server.width * (arrives < 0), server.y + server.port_y(wire.server[1])
    bend, shaft_x = COLUMN_GAP * (0.5 if leaves == arrives else 0.65), end_x - arrives * _ARROW
    curve = (
        f"M{start_x:.0f} {start_y:.0f}C{start_x + leaves * bend:.0f} {start_y:.0f} "
        f"{shaft_x - arrives * bend:.0f} {end_y:.0f} {shaft_x:.0f} {end_y:.0f}"
    )
    return _line(curve, wire.implied) + _arrowhead(end_x, end_y, arrives)


def _exposed(box: Box, network: Network) -> Iterator[str]:
    """A line from each of the network's own ports down to the inner port behind it."""
    for number, port in enumerate(reversed(box.ports)):
        name, inner_port = network.exposed[port]
        if inner := box.inner.get(name):
            rail, y = max(3, PADDING + 4 - RAIL * number), inner.y + inner.port_y(inner_port)
            served = port in network.served_ports()
            start = f"M{PADDING + 4} {box.port_y(port) + 4:.0f}" if not number else f"M{PADDING} {box.port_y(port):.0f}"
            yield _line(f"{start}H{rail}V{y - 6:.0f}q0 6 6 6H{inner.x - _ARROW * served:.0f}", dashed=False)
            if served:
                yield _arrowhead(inner.x, y, 1)


def _line(course: str, dashed: bool) -> str:
    dashes = ' stroke-dasharray="4 3"' * dashed
    return f'<path d="{course}" fill="none" stroke="{_WIRE}" stroke-width="1.3"{dashes}/>'


def _arrowhead(x: float, y: float, direction: int) -> str:
    # A marker would need an id, and ids clash between the diagrams of one notebook.
    return f'<path d="M{x:.0f} {y:.0f}l{-direction * _ARROW} -3.5v7z" fill="{_WIRE}"/>'


def mermaid(node: Node) -> str:
    """The node as a Mermaid flowchart: nested networks are subgraphs, and exposed ports are rounded."""
    if isinstance(node, Network):
        lines = list(_flowchart(node, "n", 1))
    else:
        lines = [f'  n["{_quoted(type(node).__name__)}"]']
        for number, port in enumerate([*node.served_ports(), *node.calling_ports()]):
            end = f'np{number}(["{_quoted(port)}"])'
            lines.append(f"  {end} --> n" if port in node.served_ports() else f"  n --> {end}")
    return "\n".join(["flowchart LR", *lines, ""])


def _flowchart(network: Network, prefix: str, depth: int) -> Iterator[str]:
    indent = "  " * depth
    keys = {name: f"{prefix}_{number}" for number, name in enumerate(network.nodes)}

    def key(name: str, port: str) -> str:
        inner = network.nodes[name]
        return f"{keys[name]}p{list(inner.ports).index(port)}" if isinstance(inner, Network) else keys[name]

    for number, port in enumerate(network.ports):
        yield f'{indent}{prefix}p{number}(["{_quoted(port)}"])'
    for name, inner in network.nodes.items():
        if isinstance(inner, Network):
            yield f'{indent}subgraph {keys[name]}["{_quoted(name)}"]'
            yield from _flowchart(inner, keys[name], depth + 1)
            yield f"{indent}end"
        else:
            yield f'{indent}{keys[name]}["{_quoted(name)}<br>{_quoted(type(inner).__name__)}"]'
    for number, (port, end) in enumerate(network.exposed.items()):
        ends = [f"{prefix}p{number}", key(*end)]
        caller, server = ends if port in network.served_ports() else reversed(ends)
        yield f'{indent}{caller} -->|"{_quoted(end[1])}"| {server}'
    for wire in wires_of(network):
        ports = " → ".join(map(_quoted, dict.fromkeys([wire.caller[1], wire.server[1]])))
        yield f'{indent}{key(*wire.caller)} {"-.->" if wire.implied else "-->"}|"{ports}"| {key(*wire.server)}'


def _quoted(text: str) -> str:
    """The text with entity codes for all that Mermaid, or the Markdown and HTML in its labels, could act on."""
    return re.sub(r"[^\w -]|(?<![^\W_])_|_(?![^\W_])|^-", lambda match: f"#{ord(match[0])};", text)
