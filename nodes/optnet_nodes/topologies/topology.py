"""Attributed graphs as problems: networkx graphs, node-link data, `topohub` names, and what GML and GraphML hold."""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from optnet import FloatArray, InputError, IntArray, unknown

from .geography import FIBRE_KM_PER_MS, look_geographic, within_degrees
from .problem import Demands, Links, RoutingProblem, both_ways, plain_demands, take

TOPOHUB_NAME = re.compile(r"(?:topohub:)?((sndlib|topozoo|backbone|gabriel|caida)/[\w/-]+)")
_CAPACITY_UNITS = {"capacity_mbps": 1, "capacity_gbps": 1e3, "capacity": 1, "bandwidth": 1, "linkspeedraw": 1e-6}
_DELAY_UNITS = dict.fromkeys(("propagation_ms", "delay_ms", "latency_ms", "delay", "latency"), 1.0) | {
    "length_km": 1 / FIBRE_KM_PER_MS
}
_ASSUMED_UNITS = {"capacity": "Mbit/s", "bandwidth": "Mbit/s", "delay": "ms", "latency": "ms"}
_SPEED_LABEL = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([kmgt])(?:b|bit)(?:ps|/s)|(oc|stm)-?([0-9]+)c?", re.IGNORECASE)
_LABEL_UNITS = {"k": 1e-3, "m": 1, "g": 1e3, "t": 1e6, "oc": 51.84, "stm": 155.52}


@dataclass
class Elements:
    """Nodes, each with an `id`, or edges, each with a `source` and a `target`. Attributes' names are in lower case."""

    rows: Sequence[Mapping[str, Any]]
    error: Callable[[int, str], InputError]
    """Says where a row came from."""

    @cached_property
    def names(self) -> set[str]:
        """The attributes that some row has."""
        return set().union(*self.rows)

    def required(self, name: str, kind: str) -> list[Any]:
        values = [row.get(name) for row in self.rows]
        if None in values:
            raise self.error(values.index(None), f"this {kind} has no {name}")
        return values

    def numbers(self, units: Mapping[str, float], lowest: float = 0) -> FloatArray:
        """For each row the first of these attributes that it has, times its unit, or NaN."""
        values = np.full(len(self.rows), np.nan)
        for name in (name for name in units if name in self.names):
            for row in np.flatnonzero(np.isnan(values)).tolist():
                if name in self.rows[row]:
                    values[row] = self._number(row, name, lowest) * units[name]
        return values

    def _number(self, row: int, name: str, lowest: float) -> float:
        try:
            value = float(self.rows[row][name])
        except (TypeError, ValueError, OverflowError):
            raise self.error(row, f"{name} must be a number, not {self.rows[row][name]!r}") from None
        if math.isinf(value) or value < lowest:
            raise self.error(row, f"{name} must be finite and at least {lowest:g}, not {value:g}")
        return value


@dataclass
class Topology:
    """A graph in any format. `demands` maps a source's id to targets' ids to rates."""

    name: str
    directed: bool
    nodes: Elements
    edges: Elements
    demands: Mapping[Hashable, Mapping[Hashable, float]] = field(default_factory=dict)

    def problem(self, two_way: bool | None) -> RoutingProblem:
        positions: dict[Hashable, int] = {}
        for row, key in enumerate(self.nodes.required("id", "node")):
            if positions.setdefault(key, row) != row:
                raise self.nodes.error(row, f"the node id {key!r} is repeated")
        labels = [str(node.get("label", node.get("name", node["id"]))) for node in self.nodes.rows]
        links = self._links(positions)
        repeated = sum(count for count in Counter(labels).values() if count > 1)
        notes = [f"{repeated} nodes share a label with another, and were numbered as in 'label#2'."] if repeated else []
        notes += [
            f"The attribute {name!r} names no unit, and is taken to be in {unit}."
            for name, unit in _ASSUMED_UNITS.items()
            if name in self.edges.names
        ]
        coordinates, geographic = self._coordinates()
        return RoutingProblem(
            nodes=distinct(labels),
            links=both_ways(links) if (not self.directed if two_way is None else two_way) else links,
            demands=self._demands(positions),
            coordinates=coordinates,
            geographic=geographic,
            name=self.name,
            notes=tuple(notes),
        )

    def _links(self, positions: Mapping[Hashable, int]) -> Links:
        edges = self.edges
        source, target = _ends(edges, positions)
        weights = edges.numbers({"igp_weight": 1}, lowest=1e-9)
        if np.isnan(weights).any() and not np.isnan(weights).all():
            raise edges.error(int(np.isnan(weights).argmax()), "igp_weight is missing, though other links have one")
        capacity = edges.numbers(_CAPACITY_UNITS)
        for row in np.flatnonzero(np.isnan(capacity)).tolist():
            capacity[row] = _labelled_mbps(str(edges.rows[row].get("linklabel", "")))
        return Links(
            source=source,
            target=target,
            capacity_mbps=np.where(capacity > 0, capacity, np.nan),
            propagation_ms=edges.numbers(_DELAY_UNITS),
            igp_weight=None if np.isnan(weights).all() else weights,
        )

    def _demands(self, positions: Mapping[Hashable, int]) -> Demands:
        # JSON turns the ids that are keys into text.
        rows = [
            {"source": str(source), "target": str(target), "rate": rate or 0}
            for source, rates in self.demands.items()
            for target, rate in rates.items()
        ]
        demands = _described(rows, "the demand {source} -> {target}")
        source, target = _ends(demands, {str(key): position for key, position in positions.items()})
        rates = demands.numbers({"rate": 1})
        return take(plain_demands(source, target, rates), rates > 0)

    def _coordinates(self) -> tuple[FloatArray | None, bool]:
        """The nodes' places, and whether they are on the globe."""
        nodes = self.nodes
        longitude = nodes.numbers({"longitude": 1, "lon": 1}, lowest=-180)
        places = np.column_stack([longitude, nodes.numbers({"latitude": 1, "lat": 1}, lowest=-90)])
        if not np.isnan(places).all():
            return places, within_degrees(places)
        places = np.column_stack([nodes.numbers({axis: 1}, lowest=-np.inf) for axis in "xy"])
        return None if np.isnan(places).all() else places, False


def _ends(edges: Elements, positions: Mapping[Any, int]) -> tuple[IntArray, IntArray]:
    def column(end: str) -> IntArray:
        keys = edges.required(end, "edge")
        found = [positions.get(key, -1) for key in keys]
        if -1 in found:
            raise edges.error(found.index(-1), unknown("node", keys[found.index(-1)], map(str, positions)))
        return np.array(found, np.int64)

    return column("source"), column("target")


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


def _labelled_mbps(label: str) -> float:
    """Only of a label that is one speed and nothing else: the Zoo also has ranges and remarks there."""
    speed = _SPEED_LABEL.fullmatch(label.strip())
    return float(speed[1] or speed[4]) * _LABEL_UNITS[(speed[2] or speed[3]).lower()] if speed else math.nan


def _described(rows: Sequence[Mapping[str, Any]], template: str) -> Elements:
    """Elements that come from no file, so that an error describes its row."""
    return Elements(rows, lambda row, cause: InputError(f"{template.format_map(rows[row])}: {cause}", located=True))


def _plain(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    """The attributes that are one number or text, and `pos` as x and y."""
    plain = {str(name).lower(): value for name, value in attributes.items() if np.isscalar(value) and value != ""}
    if isinstance(position := attributes.get("pos"), list | tuple | np.ndarray):
        plain |= dict(zip("xy", position, strict=False))
    return plain


def _in_memory(
    about: Mapping[str, Any], directed: bool, nodes: Iterable[tuple[Any, Any]], edges: Iterable[tuple[Any, Any, Any]]
) -> Topology:
    node_rows = [_plain(attributes) | {"id": key} for key, attributes in nodes]
    edge_rows = [_plain(attributes) | {"source": source, "target": target} for source, target, attributes in edges]
    elements = _described(node_rows, "the node {id!r}"), _described(edge_rows, "the edge {source!r} - {target!r}")
    return Topology(str(about.get("name", "")), directed, *elements, _matrix(about))


def from_networkx(graph: Any) -> Topology:
    """A graph of any of networkx's four kinds. A node's name is its key."""
    nodes = ((key, {**attributes, "label": str(key)}) for key, attributes in graph.nodes(data=True))
    return _in_memory(graph.graph, graph.is_directed(), nodes, graph.edges(data=True))


def from_node_link(data: Mapping[str, Any]) -> Topology:
    """What `networkx.node_link_data` and `topohub.get` give."""
    try:
        nodes = [(_hashable(node["id"]), node) for node in data["nodes"]]
        listed = data["edges"] if "edges" in data else data["links"]
        edges = [(_hashable(edge["source"]), _hashable(edge["target"]), edge) for edge in listed]
        about = dict(data.get("graph", {}))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError("node-link data needs `nodes`, each with an id, and `edges` with source and target") from None
    return _in_memory(about, bool(data["directed"]), nodes, edges)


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
