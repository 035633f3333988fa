"""The topology as a map. As on a network weather map, each link is the half of a line that leaves its source."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optnet import Chart, FloatArray, IntArray

from ..topologies.layout import drawing_places
from .contract import RoutingResult

MAX_LINKS = 10_000
MAX_HOVER_LABELS = 1500
MAX_NODE_LABELS = 60
MAX_PATHS_SHOWN = 12
_BANDS = (
    (0.0, "unused", "#cfd4da"),
    (1e-12, "under 25%", "#9ecae1"),
    (0.25, "25 to 50%", "#3f8fc5"),
    (0.5, "50 to 70%", "#f2c230"),
    (0.7, "70 to 85%", "#f08221"),
    (0.85, "85 to 100%", "#d42a20"),
    (1.0, "overloaded", "#67001f"),
)
_PATH_COLOURS = ("#111111", "#8e24aa", "#00897b", "#6d4c41")
_PARALLEL_GAP = 0.012
Trace = dict[str, Any]


def utilization_map(result: RoutingResult, demands: Sequence[int]) -> Chart:
    """The links coloured by utilization, with a menu that draws the paths of each of `demands`."""
    problem, links = result.problem, result.problem.links
    places = drawing_places(problem)
    middles = _middles(places, links.source, links.target)
    load = result.link_load_mbps.sum(axis=1)
    utilization = load / links.capacity_mbps
    drawn = np.argsort(-utilization, kind="stable")[:MAX_LINKS]
    band = np.searchsorted([lowest for lowest, _, _ in _BANDS], utilization[drawn], side="right") - 1
    width = 4 if len(drawn) <= 250 else 1.5
    traces = [
        _lines([places[links.source[these]], middles[these]], name, {"color": colour, "width": width})
        for position, (_, name, colour) in enumerate(_BANDS)
        if len(these := drawn[band == position])
    ]
    labelled = drawn[:MAX_HOVER_LABELS]
    labels = [
        f"{problem.link_name(link)}: {load[link]:,.5g} of {links.capacity_mbps[link]:,.6g} ({utilization[link]:.1%})"
        for link in labelled
    ]
    traces.append(_points((places[links.source[labelled]] + middles[labelled]) / 2, labels, {"size": 10, "opacity": 0}))
    nodes = np.arange(len(places)) if len(places) <= MAX_HOVER_LABELS else np.unique(links.source[labelled])
    few = len(nodes) <= MAX_NODE_LABELS
    dots = _points(places[nodes], [problem.nodes[node] for node in nodes], {"size": 8 if few else 3, "color": "#333"})
    traces.append(dots | {"mode": "markers+text", "textposition": "top center"} if few else dots)
    hidden = {"visible": False}
    some = f" (the busiest {MAX_LINKS:,} of {len(load):,} links)" if len(drawn) < len(load) else ""
    return Chart(
        f"Utilization{some}",
        traces,
        layout={"xaxis": hidden, "yaxis": hidden | {"scaleanchor": "x"}, "height": 640, "hovermode": "closest"},
        choices={
            f"{demand}: {problem.demand_name(demand)}, {problem.classes[problem.demands.service_class[demand]]}": (
                _demand_traces(result, demand, places, middles)
            )
            for demand in demands
        },
        prompt="Paths of demand",
    )


def _demand_traces(result: RoutingResult, demand: int, places: FloatArray, middles: FloatArray) -> list[Trace]:
    problem, routing, traces = result.problem, result.routing, list[Trace]()
    paths = np.arange(*np.searchsorted(routing.demand, [demand, demand + 1]))
    for turn, path in enumerate(paths[np.argsort(-routing.rate_mbps[paths], kind="stable")][:MAX_PATHS_SHOWN]):
        crossed = routing.links[routing.start[path] : routing.start[path + 1]]
        share = routing.rate_mbps[path] / problem.demands.rate_mbps[demand]
        corners = [places[problem.links.source[crossed]], middles[crossed], places[problem.links.target[crossed]]]
        style = {"color": _PATH_COLOURS[turn % len(_PATH_COLOURS)], "width": round(3 + 7 * float(share), 1)}
        name = f"path {turn + 1}: {share:.1%} of the demand, delay {result.path_delay_ms[path]:.4g}"
        traces.append(_lines(corners, name, style) | {"opacity": 0.6})
    ends = [problem.demands.source[demand], problem.demands.target[demand]]
    marker = {"size": 16, "color": "#111", "symbol": ["circle-open", "square-open"], "line": {"width": 3}}
    return [*traces, _points(places[ends], [problem.nodes[node] for node in ends], marker)]


def _middles(places: FloatArray, source: IntArray, target: IntArray) -> FloatArray:
    """Where each link meets its opposite. Parallel links bend apart."""
    order = np.lexsort((target, source))
    pairs = (source << 32 | target)[order]
    rank = np.empty(len(order))
    rank[order] = np.arange(len(order)) - np.searchsorted(pairs, pairs)
    along = places[np.maximum(source, target)] - places[np.minimum(source, target)]
    across = along[:, ::-1] * (1, -1) / np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-12)
    bend = _PARALLEL_GAP * np.ceil(rank / 2) * (-1) ** rank
    return np.asarray((places[source] + places[target]) / 2 + across * bend[:, None])


def _lines(corners: list[FloatArray], name: str, line: Trace) -> Trace:
    """One broken line through the corners for each of their rows."""
    x, y = np.stack([*corners, np.full_like(corners[0], np.nan)], axis=1).reshape(-1, 2).round(4).T
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "name": name, "line": line, "hoverinfo": "skip"}


def _points(places: FloatArray, labels: list[str], marker: Trace) -> Trace:
    x, y = places.round(4).T
    look = {"type": "scatter", "mode": "markers", "marker": marker, "hoverinfo": "text", "showlegend": False}
    return look | {"x": x, "y": y, "text": labels}
