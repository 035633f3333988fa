"""Attributed graphs as problems: networkx graphs, node-link data, `topohub` names, and what GML and GraphML hold."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optnet import InputError, unknown

from .geography import FIBRE_KM_PER_MS, look_geographic, within_degrees
from .problem import Links, RoutingProblem, both_ways, plain_demands

TOPOHUB_NAME = re.compile(r"(?:topohub:)?((sndlib|topozoo|backbone|gabriel|caida)/[\w/-]+)")
_CAPACITY_UNITS = {"capacity_mbps": 1, "capacity_gbps": 1e3, "capacity": 1, "bandwidth": 1, "linkspeedraw": 1e-6}
_ASSUMED_UNITS = {"capacity": "Mbit/s", "bandwidth": "Mbit/s", "delay": "ms", "latency": "ms"}
_SPEED_LABEL = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([kmgt])(?:b|bit)(?:ps|/s)|(oc|stm)-?([0-9]+)c?", re.IGNORECASE)
_LABEL_UNITS = {"k": 1e-3, "m": 1, "g": 1e3, "t": 1e6, "oc": 51.84, "stm": 155.52}


@dataclass
class Element:
    """A node, whose `keys` is its id, or an edge, whose `keys` are its ends. `where` stands before its errors."""

    keys: tuple[Hashable, ...]
    attributes: Mapping[Any, Any]
    where: str

    def __post_init__(self) -> None:
        self.attributes = {str(key).lower(): value for key, value in self.attributes.items() if value not in (None, "")}

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}", located=True)

    def number(self, *names: str, lowest: float = 0) -> float:
        """The first of these attributes that is present, or NaN."""
        for name in names:
            if name in self.attributes:
                try:
                    value = float(self.attributes[name])
                except (TypeError, ValueError, OverflowError):
                    raise self.error(f"{name} must be a number, not {self.attributes[name]!r}") from None
                if math.isinf(value) or value < lowest:
                    raise self.error(f"{name} must be finite and at least {lowest:g}, not {value:g}")
                return value
        return math.nan


@dataclass
class Topology:
    """A graph in any format. `demands` maps a source's id to targets' ids to rates."""

    name: str
    directed: bool
    nodes: list[Element]
    edges: list[Element]
    demands: Mapping[Hashable, Mapping[Hashable, float]] = field(default_factory=dict)

    def problem(self, two_way: bool | None) -> RoutingProblem:
        positions: dict[Hashable, int] = {}
        for node in self.nodes:
            if node.keys[0] in positions:
                raise node.error(f"the node id {node.keys[0]!r} is repeated")
            positions[node.keys[0]] = len(positions)
        labels = [str(node.attributes.get("label", node.attributes.get("name", node.keys[0]))) for node in self.nodes]
        links = self._links(positions)
        problem = RoutingProblem(
            nodes=distinct(labels),
            links=both_ways(links) if (not self.directed if two_way is None else two_way) else links,
            demands=plain_demands(*self._demands(positions)),
            name=self.name,
        )
        if repeated := sum(count for count in Counter(labels).values() if count > 1):
            problem = problem.noted(f"{repeated} nodes share a label with another, and were numbered as in 'label#2'.")
        for name, unit in _ASSUMED_UNITS.items():
            if any(name in edge.attributes for edge in self.edges):
                problem = problem.noted(f"The attribute {name!r} names no unit, and is taken to be in {unit}.")
        return self._placed(problem)

    def _links(self, positions: dict[Hashable, int]) -> Links:
        for edge in self.edges:
            for end in edge.keys:
                if end not in positions:
                    raise edge.error(unknown("node", end, map(str, positions)))
        weights = np.array([edge.number("igp_weight", lowest=1e-9) for edge in self.edges])
        if np.isnan(weights).any() and not np.isnan(weights).all():
            raise self.edges[np.isnan(weights).argmax()].error("igp_weight is missing, though other links have one")
        return Links(
            source=np.array([positions[edge.keys[0]] for edge in self.edges], np.int64),
            target=np.array([positions[edge.keys[1]] for edge in self.edges], np.int64),
            capacity_mbps=np.array([_capacity_mbps(edge) or math.nan for edge in self.edges]),
            propagation_ms=np.array([_propagation_ms(edge) for edge in self.edges]),
            igp_weight=None if np.isnan(weights).all() else weights,
        )

    def _demands(self, positions: dict[Hashable, int]) -> tuple[list[int], list[int], list[float]]:
        # JSON turns the ids that are keys into text.
        by_text = {str(key): position for key, position in positions.items()}
        sources, targets, rates = [], [], []
        for source, row in self.demands.items():
            for target, rate in row.items():
                demand = Element((source, target), {"rate": rate}, f"the demand {source} -> {target}")
                for end in (str(source), str(target)):
                    if end not in by_text:
                        raise demand.error(unknown("node", end, by_text))
                if demand.number("rate") > 0:
                    sources.append(by_text[str(source)])
                    targets.append(by_text[str(target)])
                    rates.append(demand.number("rate"))
        return sources, targets, rates

    def _placed(self, problem: RoutingProblem) -> RoutingProblem:
        degrees = [
            (n.number("longitude", "lon", lowest=-180), n.number("latitude", "lat", lowest=-90)) for n in self.nodes
        ]
        places = np.array(degrees).reshape(-1, 2)
        if not np.isnan(places).all():
            return problem.replace(coordinates=places, geographic=within_degrees(places))
        places = np.array([(n.number("x", lowest=-np.inf), n.number("y", lowest=-np.inf)) for n in self.nodes])
        return problem if np.isnan(places).all() else problem.replace(coordinates=places)


def distinct(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels, with each repeat numbered."""
    names: dict[str, None] = {}
    taken, seen = set(labels), Counter[str]()
    for label in labels:
        name = label
        while name in names or (name != label and name in taken):
            seen[label] += 1
            name = f"{label}#{seen[label] + 1}"
        names[name] = None
    return tuple(names)


def _capacity_mbps(edge: Element) -> float:
    for name, unit in _CAPACITY_UNITS.items():
        if name in edge.attributes:
            return edge.number(name) * unit
    # Only a label that is one speed and nothing else: the Zoo also has ranges and remarks there.
    if label := _SPEED_LABEL.fullmatch(str(edge.attributes.get("linklabel", "")).strip()):
        return float(label[1] or label[4]) * _LABEL_UNITS[(label[2] or label[3]).lower()]
    return math.nan


def _propagation_ms(edge: Element) -> float:
    delay = edge.number("propagation_ms", "delay_ms", "latency_ms", "delay", "latency")
    return edge.number("length_km") / FIBRE_KM_PER_MS if math.isnan(delay) else delay


def _node(key: Hashable, attributes: Mapping[Any, Any]) -> Element:
    plain = {name: value for name, value in attributes.items() if np.isscalar(value)}
    if isinstance(position := attributes.get("pos"), list | tuple | np.ndarray):
        plain |= dict(zip("xy", position, strict=False))
    return Element((key,), plain, f"the node {key!r}")


def _edge(source: Hashable, target: Hashable, attributes: Mapping[Any, Any]) -> Element:
    plain = {name: value for name, value in attributes.items() if np.isscalar(value)}
    return Element((source, target), plain, f"the edge {source!r} - {target!r}")


def from_networkx(graph: Any) -> Topology:
    """A graph of any of networkx's four kinds. A node's name is its key."""
    nodes = [_node(key, {**attributes, "label": str(key)}) for key, attributes in graph.nodes(data=True)]
    edges = [_edge(*edge) for edge in graph.edges(data=True)]
    return Topology(str(graph.name), graph.is_directed(), nodes, edges, _matrix(graph.graph))


def from_node_link(data: Mapping[str, Any]) -> Topology:
    """What `networkx.node_link_data` and `topohub.get` give."""
    try:
        nodes = [_node(_hashable(node["id"]), node) for node in data["nodes"]]
        listed = data["edges"] if "edges" in data else data["links"]
        edges = [_edge(_hashable(edge["source"]), _hashable(edge["target"]), edge) for edge in listed]
        about = dict(data.get("graph", {}))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError("node-link data needs `nodes`, each with an id, and `edges` with source and target") from None
    return Topology(str(about.get("name", "")), bool(data["directed"]), nodes, edges, _matrix(about))


def _hashable(key: Any) -> Hashable:
    return str(key) if isinstance(key, list | dict) else key


def _matrix(about: Mapping[str, Any]) -> Mapping[Hashable, Mapping[Hashable, float]]:
    demands = about.get("demands", {})
    if not isinstance(demands, Mapping) or not all(isinstance(row, Mapping) for row in demands.values()):
        raise InputError("a graph's `demands` maps each source to a mapping of targets to rates")
    return demands


def read_topohub(name: str, two_way: bool | None) -> RoutingProblem:
    """A network that the `topohub` package ships."""
    from importlib.resources import files
    from pathlib import Path

    import topohub

    try:
        data = topohub.get(name)
    except KeyError:
        folder = Path(str(files(topohub) / "data"))
        known = [path.relative_to(folder).with_suffix("").as_posix() for path in sorted(folder.rglob("*.json"))]
        raise InputError(unknown("topohub network", name, [k for k in known if k[:3] == name[:3]])) from None
    problem = from_node_link(data).problem(two_way)
    return problem.replace(geographic=problem.coordinates is not None and look_geographic(problem.coordinates))
