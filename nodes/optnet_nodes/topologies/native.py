"""The lists of the native format as arrays, and the YAML or JSON documents that hold them."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from optnet import InputError, unknown
from optnet.documents import parse_document

from .files import TextFile, format_suffix
from .geography import FIBRE_KM_PER_MS
from .problem import CLASSES, Demands, Links, RoutingProblem, plain_demands
from .settings import DemandEntry, LinkEntry, NodeEntry

Keys = tuple[str | int, ...]
MAX_YAML_CHARACTERS = 16 << 20
_BETWEEN_JSON_VALUES = re.compile(r"[\s,:]*")


def parse_native(file: TextFile) -> tuple[Any, Callable[[Keys], int]]:
    """A document's value, and a function that finds the line of nested keys."""
    try:
        return json.loads(file.text, object_pairs_hook=_unique_keys), lambda keys: _json_line(file, keys)
    except json.JSONDecodeError as error:
        if format_suffix(file.path) == ".json":
            raise file.error(error.lineno, f"not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        pass  # A repeated key, an endless number or deep nesting: the YAML parser names the line.
    if len(file.text) > MAX_YAML_CHARACTERS:
        raise file.error(1, f"not valid JSON, and above the limit of {MAX_YAML_CHARACTERS >> 20} MiB for YAML")
    document = parse_document(file.text, str(file.path))
    return document.value, document.line


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise ValueError("repeated key")
    return entries


def _json_line(file: TextFile, keys: Keys) -> int:
    """Walk down to the deepest of the keys that the text has."""
    text, decode = file.text, json.JSONDecoder().raw_decode

    def next_value(offset: int) -> int:
        return _BETWEEN_JSON_VALUES.match(text, offset).end()  # type: ignore[union-attr]

    def child(start: int, key: str | int) -> int | None:
        offset, count = next_value(start + 1), 0
        while text[start] in "[{" and text[offset] not in "]}":
            name, end = decode(text, offset) if text[start] == "{" else (count, offset)
            if name == key:
                return next_value(end)
            offset, count = next_value(decode(text, next_value(end))[1]), count + 1
        return None

    found = next_value(0)
    for key in keys:
        if (inner := child(found, key)) is None:
            break
        found = inner
    return file.line_at(found)


def loosely(name: str) -> str:
    """A name without what people vary by accident: letter case, kinds of space, and how accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class NodeNames:
    """Finds a node by its name or, failing that, by the only one that is loosely the same."""

    def __init__(self, nodes: Sequence[str]) -> None:
        self.positions = {name: position for position, name in enumerate(nodes)}

    @cached_property
    def _alike(self) -> dict[str, int | None]:
        alike: dict[str, int | None] = {}
        for name, position in self.positions.items():
            alike[loosely(name)] = None if loosely(name) in alike else position
        return alike

    def find(self, name: str) -> int | None:
        return self.positions[name] if name in self.positions else self._alike.get(loosely(name))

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
