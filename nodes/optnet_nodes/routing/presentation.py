"""A routing for people: its summary, its CSV tables and its part of the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from optnet import Chart, Facts, FloatArray, Grid, IntArray, Section
from optnet.result import Block

from .contract import RoutingResult
from .maps import utilization_map

MAX_POINTS = 3000
MAX_CHOICES = 300
_SUMMARY_ROWS = 5
_REPORT_ROWS = 25
_BINDING = 1 - 1e-4
_STATUS = {
    "feasible": "feasible",
    "infeasible": "infeasible (proved)",
    "not-found": "not-found (this routing fails; one that does not may exist)",
}


def summary(result: RoutingResult) -> list[Block]:
    """The status and its cause, the objective, the classes, the busiest links and what was read."""
    problem, routing = result.problem, result.routing
    facts: dict[str, object] = {"status": _STATUS[result.status]}
    if result.blame:
        facts["cause"] = result.blame.message
    if result.objective is not None:
        facts[result.objective_name] = f"{result.objective:,.8g}{_gap(result)}"
    size = f"{len(problem.nodes):,} nodes, {len(problem.links.source):,} links, {len(problem.demands.source):,} demands"
    facts["problem"] = f"{problem.name}: {size}" if problem.name else size
    facts["delay model"] = result.delay_model
    if not len(routing.demand):
        return [Facts(facts), *problem.notes]
    split = np.count_nonzero(np.bincount(routing.demand) > 1)
    facts["paths"] = f"{len(routing.demand):,} (demands with more than one: {split:,})"
    if np.isfinite(routing.bounds(problem)).any():
        binding = np.count_nonzero(_tightness(result) >= _BINDING) - result.violating_paths
        facts["paths over their bound"] = f"{result.violating_paths:,} (at it: {binding:,})"
    return [Facts(facts), _classes(result), _busiest_links(result, _SUMMARY_ROWS), *problem.notes]


def sections(result: RoutingResult) -> list[Section]:
    """The map, and delay against bound."""
    worst = _worst_path_of_each_demand(result)
    blamed = list(result.blame.demands) if result.blame else []
    offered = list(dict.fromkeys([*blamed[:MAX_CHOICES], *result.routing.demand[worst[:MAX_CHOICES]].tolist()]))
    blocks: list[Block] = [utilization_map(result, sorted(offered[:MAX_CHOICES])), _busiest_links(result, _REPORT_ROWS)]
    if len(worst) > MAX_CHOICES:
        blocks.append(f"The menu has the {MAX_CHOICES} demands nearest to their bounds, or slowest; paths.csv has all.")
    found = [Section("Links", blocks)]
    if len(worst):
        found.append(Section("Delays", [delay_chart(result), _paths(result, worst[:_REPORT_ROWS])]))
    return found


def tables(result: RoutingResult) -> dict[str, Grid]:
    """Every path and every link, and the demands that have no path, if any."""
    problem, demands, owner = result.problem, result.problem.demands, result.routing.demand
    nodes, columns = np.array(problem.nodes, object), result.path_columns()
    heads, sources = nodes[problem.links.target].tolist(), nodes[demands.source[owner]].tolist()
    paths = {
        "demand": columns.pop("demand"),
        "source": sources,
        "target": nodes[demands.target[owner]].tolist(),
        "class": [problem.classes[position] for position in demands.service_class[owner].tolist()],
        "route": [
            " > ".join([source, *(heads[link] for link in links)])
            for source, links in zip(sources, columns["links"], strict=True)
        ],
        "links": [" ".join(map(str, links)) for links in columns.pop("links")],
        "share": (result.routing.rate_mbps / demands.rate_mbps[owner]).tolist(),
        **columns,
        "max_delay_ms": [None if bound == np.inf else bound for bound in result.routing.bounds(problem).tolist()],
    }
    links = {"link": range(len(problem.links.source)), **result.link_columns()}
    if demands.service_class.any():
        for position, name in enumerate(problem.classes):
            links[f"load_mbps_{name}"] = result.link_load_mbps[:, position].tolist()
    found = {"paths": _grid(paths), "links": _grid(links)}
    if len(left := np.setdiff1d(np.flatnonzero((demands.rate_mbps > 0) & (demands.source != demands.target)), owner)):
        ends = {"source": nodes[demands.source[left]].tolist(), "target": nodes[demands.target[left]].tolist()}
        found["unrouted"] = _grid({"demand": left.tolist(), **ends, "rate_mbps": demands.rate_mbps[left].tolist()})
    return found


def delay_chart(result: RoutingResult) -> Chart:
    """Each path's delay against its bound or, where there are no bounds, the share of traffic within each delay."""
    problem, routing, delay = result.problem, result.routing, result.path_delay_ms
    bound, unit = routing.bounds(problem), _unit(result, "ms")
    bounded = np.flatnonzero(np.isfinite(bound) & np.isfinite(delay))
    if not len(bounded):
        order = np.argsort(delay)
        within = np.cumsum(routing.rate_mbps[order]) / routing.rate_mbps.sum()
        shown = _thinned(np.flatnonzero(np.isfinite(delay[order])))
        trace = {
            "type": "scatter",
            "mode": "lines",
            "line": {"shape": "hv"},
            "x": delay[order][shown],
            "y": within[shown],
        }
        return Chart("Traffic within each delay", [trace], f"path delay{unit}", "share of traffic")
    shown = _thinned(bounded[np.argsort(-_tightness(result)[bounded])])
    top = 1.05 * bound[shown].max()
    line = {"color": "#888", "dash": "dash", "width": 1}
    traces: list[dict[str, Any]] = []
    for position, name in enumerate(problem.classes):
        if len(paths := shown[problem.demands.service_class[routing.demand[shown]] == position]):
            labels = [problem.demand_name(demand) for demand in routing.demand[paths]]
            traces.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "name": name,
                    "x": bound[paths],
                    "y": delay[paths],
                    "text": labels,
                }
            )
    traces.append({"type": "scatter", "mode": "lines", "name": "bound", "x": [0, top], "y": [0, top], "line": line})
    some = f" ({len(shown):,} of {len(bounded):,} paths, with the tightest)" if len(shown) < len(bounded) else ""
    return Chart(f"Delay against bound{some}", traces, f"bound{unit}", f"path delay{unit}")


def _thinned(ranked: IntArray) -> IntArray:
    """At most `MAX_POINTS`: the first third of them from the front, and the others evenly from the rest."""
    if len(ranked) <= MAX_POINTS:
        return ranked
    front = MAX_POINTS // 3
    return np.append(ranked[:front], ranked[np.linspace(front, len(ranked) - 1, MAX_POINTS - front, dtype=int)])


def _gap(result: RoutingResult) -> str:
    if result.lower_bound is None or not result.objective or result.status != "feasible":
        return ""
    gap = 1 - result.lower_bound / result.objective
    return f" (lower bound {result.lower_bound:,.8g}, gap {100 * gap:.2g}%)"


def _unit(result: RoutingResult, unit: str) -> str:
    """Road networks keep their files' units."""
    return f" ({unit})" if result.problem.links.bpr is None else ""


def _tightness(result: RoutingResult) -> FloatArray:
    """Each path's delay as a share of its bound."""
    bound = result.routing.bounds(result.problem)
    return np.divide(result.path_delay_ms, bound, out=np.zeros(len(bound)), where=np.isfinite(bound))


def _worst_path_of_each_demand(result: RoutingResult) -> IntArray:
    """Tightest first, and then slowest."""
    ranked = np.lexsort((-result.path_delay_ms, -_tightness(result)))
    return ranked[np.sort(np.unique(result.routing.demand[ranked], return_index=True)[1])]


def _classes(result: RoutingResult) -> Grid:
    problem, routing, rows = result.problem, result.routing, []
    tightness, ms = _tightness(result), _unit(result, "ms")
    for position, name in enumerate(problem.classes):
        paths = problem.demands.service_class[routing.demand] == position
        if paths.any():
            rates, delay, tightest = routing.rate_mbps[paths], result.path_delay_ms[paths], tightness[paths].max()
            mean = float(np.average(delay, weights=rates))
            rows.append([name, float(rates.sum()), mean, float(delay.max()), _of_bound(tightest)])
    header = ["class", f"carried{_unit(result, 'Mbit/s')}", f"mean delay{ms}", f"worst delay{ms}", "of bound"]
    return Grid(header, rows, "Classes")


def _of_bound(tightness: float) -> str:
    return "overloaded" if tightness == np.inf else f"{tightness:.1%}" if tightness else "no bound"


def _busiest_links(result: RoutingResult, count: int) -> Grid:
    load, capacity = result.link_load_mbps.sum(axis=1), result.problem.links.capacity_mbps
    rows = [
        [
            link,
            result.problem.link_name(link),
            float(load[link]),
            float(capacity[link]),
            f"{load[link] / capacity[link]:.1%}",
        ]
        for link in np.argsort(-load / capacity, kind="stable")[:count].tolist()
    ]
    unit = _unit(result, "Mbit/s")
    return Grid(["link", "ends", f"load{unit}", f"capacity{unit}", "utilization"], rows, "Busiest links")


def _paths(result: RoutingResult, paths: IntArray) -> Grid:
    problem, routing, ms = result.problem, result.routing, _unit(result, "ms")
    bounds, rows = routing.bounds(problem), []
    for path, demand in zip(paths.tolist(), routing.demand[paths].tolist(), strict=True):
        heads = problem.links.target[routing.links[routing.start[path] : routing.start[path + 1]]]
        route = " > ".join(problem.nodes[node] for node in (problem.demands.source[demand], *heads))
        name, bound = problem.classes[problem.demands.service_class[demand]], float(bounds[path])
        rows.append([demand, name, route, float(result.path_delay_ms[path]), bound if bound < np.inf else "none"])
    return Grid(["demand", "class", "its worst path", f"delay{ms}", f"bound{ms}"], rows, "Tightest demands")


def _grid(columns: Mapping[str, Sequence[object]]) -> Grid:
    return Grid(list(columns), list(zip(*columns.values(), strict=True)))
