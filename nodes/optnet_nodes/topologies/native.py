"""The lists of the native format as arrays."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from optnet import InputError, unknown

from ..tables.names import folded
from .geography import FIBRE_KM_PER_MS
from .problem import CLASSES, Demands, Links, RoutingProblem, plain_demands
from .settings import DemandEntry, LinkEntry, NodeEntry


class NodeNames:
    """Finds a node by its name or, failing that, by the only one that differs just in case, spaces or the like."""

    def __init__(self, nodes: Sequence[str]) -> None:
        self.positions = {name: position for position, name in enumerate(nodes)}

    @cached_property
    def _alike(self) -> dict[str, int | None]:
        alike: dict[str, int | None] = {}
        for name, position in self.positions.items():
            alike[folded(name)] = None if folded(name) in alike else position
        return alike

    def find(self, name: str) -> int | None:
        return self.positions[name] if name in self.positions else self._alike.get(folded(name))

    def column(self, names: list[str], within: str, field: str) -> list[int]:
        positions = []
        for row, name in enumerate(names):
            if (position := self.find(name)) is None:
                cause = unknown("node", name, self.positions)
                raise InputError(f"{within}.{row}.{field}: {cause}", (within, row, field))
            positions.append(position)
        return positions


def network_of(links: list[LinkEntry]) -> RoutingProblem:
    """The links, and their nodes in the order of first mention. What a link leaves out is NaN."""
    positions: dict[str, int] = {}
    ends = [positions.setdefault(name, len(positions)) for link in links for name in (link.source, link.target)]
    weights = [link.igp_weight for link in links]
    if any(weights) and not all(weights):
        row = weights.index(None)
        raise InputError(f"links.{row}: igp_weight is missing, though other links have one", ("links", row))
    arrays = Links(
        source=np.array(ends[0::2], np.int64),
        target=np.array(ends[1::2], np.int64),
        capacity_mbps=np.array([link.capacity_mbps for link in links], np.float64),
        propagation_ms=np.array([_propagation_ms(link) for link in links], np.float64),
        igp_weight=np.array(weights, np.float64) if any(weights) else None,
    )
    return RoutingProblem(nodes=tuple(positions), links=arrays, demands=plain_demands())


def _propagation_ms(link: LinkEntry) -> float | None:
    if link.propagation_ms is None and link.length_km is not None:
        return link.length_km / FIBRE_KM_PER_MS
    return link.propagation_ms


def with_nodes(problem: RoutingProblem, entries: list[NodeEntry]) -> RoutingProblem:
    """The problem with its nodes' places and roles. A node that no link names is added."""
    names, nodes, rows = NodeNames(problem.nodes), list(problem.nodes), {}
    geographic = any(entry.longitude is not None or entry.latitude is not None for entry in entries)
    for row, entry in enumerate(entries):
        if (position := names.find(entry.name)) is None:
            position = names.positions[entry.name] = len(nodes)
            nodes.append(entry.name)
        if position in rows:
            raise InputError(f"nodes.{row}: the node {entry.name!r} is listed twice", ("nodes", row))
        rows[position] = entry
    places, transit = np.full((len(nodes), 2), np.nan), np.ones(len(nodes), np.bool_)
    if problem.transit is not None:
        transit[: len(problem.nodes)] = problem.transit
    for position, entry in rows.items():
        places[position] = (entry.longitude, entry.latitude) if geographic else (entry.x, entry.y)
        transit[position] &= entry.transit
    if np.isnan(places).all() and problem.coordinates is not None:
        places[: len(problem.nodes)], geographic = problem.coordinates, problem.geographic
    return problem.replace(nodes=nodes, coordinates=places, geographic=geographic, transit=transit)


def demands_of(entries: list[DemandEntry], nodes: Sequence[str]) -> Demands:
    """The demands as arrays. A bound that a demand leaves out is NaN."""
    names = NodeNames(nodes)
    return Demands(
        source=np.array(names.column([entry.source for entry in entries], "demands", "source"), np.int64),
        target=np.array(names.column([entry.target for entry in entries], "demands", "target"), np.int64),
        rate_mbps=np.array([entry.rate_mbps for entry in entries], np.float64),
        service_class=np.array([CLASSES.index(entry.service_class or CLASSES[0]) for entry in entries], np.int64),
        max_delay_ms=np.array([entry.max_delay_ms for entry in entries], np.float64),
        max_hops=np.array([entry.max_hops or 0 for entry in entries], np.int64),
        max_paths=np.array([entry.max_paths or 0 for entry in entries], np.int64),
    )
