"""Road networks in the TNTP format: NAME_net.tntp, with NAME_trips.tntp and NAME_node.tntp beside it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from optnet import FloatArray

from .files import TextFile
from .geography import look_geographic
from .problem import BprCosts, Links, RoutingProblem, plain_demands
from .settings import ProblemSettings

_COLUMNS = ("init node", "term node", "capacity", "length", "free flow time", "b", "power", "speed", "toll")
_REQUIRED_COLUMNS = 7
_LEAST_SHARE_OF_TOTAL = 0.999
_METADATA = re.compile(r"<([^>]*)>(.*)")
_PART = re.compile(r"[_.](net|trips|node|flow)\.(tntp|txt)(\.gz)?$", re.IGNORECASE)
Lines = list[tuple[int, str]]


def read_tntp(file: TextFile, settings: ProblemSettings) -> RoutingProblem:
    """The network. Its trips are read too, unless the settings give other demands."""
    metadata, lines = _split(file)
    if lines and lines[0][1].lower().startswith("origin"):
        raise file.error(lines[0][0], "these are trips; give the network, NAME_net.tntp, and they are found beside it")
    rows = np.array([_link(file, number, line) for number, line in lines]).reshape(-1, len(_COLUMNS))
    if (declared := metadata.get("NUMBER OF LINKS", len(rows))) != len(rows):
        raise file.error(lines[-1][0] if lines else 1, f"the file declares {declared:g} links but has {len(rows)}")
    numbers, ends = np.unique(rows[:, :2].astype(np.int64), return_inverse=True)
    _, _, capacity, length, free_flow, b, power, _, toll = np.ascontiguousarray(rows.T)
    per_length = metadata.get("DISTANCE FACTOR", 0) if settings.distance_cost is None else settings.distance_cost
    per_toll = metadata.get("TOLL FACTOR", 0) if settings.toll_cost is None else settings.toll_cost
    links = Links(
        source=ends.reshape(-1, 2)[:, 0].copy(),
        target=ends.reshape(-1, 2)[:, 1].copy(),
        capacity_mbps=capacity,
        propagation_ms=np.zeros(len(rows)),
        bpr=BprCosts(free_flow=free_flow, b=b, power=power, fixed=per_length * length + per_toll * toll),
    )
    problem = RoutingProblem(
        nodes=tuple(map(str, numbers)),
        links=links,
        demands=plain_demands(),
        transit=numbers >= metadata.get("FIRST THRU NODE", 1),
        name=_PART.sub("", file.path.name),
        notes=(
            "A road network: rates, capacities and delays keep the file's units. A link costs its travel time, "
            f"plus {per_length:g} per unit of length (distance_cost) and {per_toll:g} per unit of toll (toll_cost).",
        ),
    )
    if places := _beside(file.path, "node"):
        coordinates = _coordinates(TextFile.read(places), problem.nodes)
        problem = problem.replace(coordinates=coordinates, geographic=look_geographic(coordinates))
    trips = _beside(file.path, "trips") if settings.demands is None else None
    return with_trips(problem, TextFile.read(trips)) if trips else problem


def with_trips(problem: RoutingProblem, file: TextFile) -> RoutingProblem:
    """The problem with a trip table's entries above zero as its demands."""
    metadata, lines = _split(file)
    origins, counts, words = [], [], []
    origin = None
    for number, line in lines:
        if line[:6].lower() == "origin":
            origin, counts_here = file.positive(number, "origin", line[6:].strip()), 0
        else:
            entries = line.replace(":", " ").replace(";", " ").split()
            if origin is None or len(entries) != 2 * line.count(":"):
                raise file.error(number, "expected `Origin N`, and below it `destination : trips;` entries")
            words += entries
            counts_here = len(entries) // 2
        origins.append(origin)
        counts.append(counts_here)
    line_numbers = np.repeat([number for number, _ in lines], counts)
    target, rate = _numbers(file, words, line_numbers.tolist()).reshape(-1, 2).T
    source = np.repeat(origins, counts)
    total = metadata.get("TOTAL OD FLOW", rate.sum())
    notes = [f"Trips are from {file.path.name}."]
    if rate.sum() < _LEAST_SHARE_OF_TOTAL * total:
        cause = f"the trips add up to {rate.sum():,.10g}, but <TOTAL OD FLOW> is {total:,.10g}; is the file cut short?"
        raise file.error(file.line_at(len(file.text.rstrip())), cause)
    if within := rate[source == target].sum():
        notes.append(f"{within:,.10g} trips stay within their zone and use no link.")
    kept = (rate > 0) & (source != target)
    zones, first, ends = np.unique(np.append(source[kept], target[kept]), return_index=True, return_inverse=True)
    positions = {name: position for position, name in enumerate(problem.nodes)}
    first_lines = np.tile(line_numbers[kept], 2)[first]
    found = [file.node(line, f"{zone:.15g}", positions) for line, zone in zip(first_lines, zones, strict=True)]
    tails, heads = np.array(found, np.int64)[ends].reshape(2, -1)
    return problem.replace(demands=plain_demands(tails, heads, rate[kept])).noted(*notes)


def _numbers(file: TextFile, words: list[str], lines: list[int]) -> FloatArray:
    """Destinations and trips in turn. They are checked one by one only to find a mistake."""
    try:
        values = np.fromiter(map(float, words), np.float64, len(words))
        if np.isfinite(values).all() and (values >= 0).all():
            return values
    except ValueError:
        pass
    names = ("destination", "number of trips")
    return np.array([file.number(lines[at // 2], names[at % 2], word) for at, word in enumerate(words)])


def _split(file: TextFile) -> tuple[dict[str, float], Lines]:
    metadata, lines = {}, []
    for number, line in file.lines(comment="~"):
        if not (tag := _METADATA.match(line)):
            lines.append((number, line))
        elif (key := tag[1].strip().upper()).startswith(("NUMBER", "FIRST", "TOTAL", "DISTANCE", "TOLL")):
            metadata[key] = file.number(number, f"value of <{key}>", tag[2].strip())
    return metadata, lines


def _link(file: TextFile, number: int, line: str) -> list[float]:
    words = line.replace(";", " ").split()
    if len(words) < _REQUIRED_COLUMNS:
        raise file.error(
            number, f"a link needs {', '.join(_COLUMNS[:_REQUIRED_COLUMNS])}; this has {len(words)} values"
        )
    values = [file.number(number, name, word) for name, word in zip(_COLUMNS, words, strict=False)]
    if not all(end.is_integer() and end < 1e15 for end in values[:2]):
        raise file.error(number, f"nodes are whole numbers, not {words[0]} and {words[1]}")
    file.positive(number, "capacity", words[2])
    return values + [0.0] * (len(_COLUMNS) - len(values))


def _coordinates(file: TextFile, nodes: Sequence[str]) -> FloatArray:
    places = {}
    for number, line in file.lines(comment="~"):
        name, *words = line.replace(";", " ").split() or [""]
        if name.isdigit():
            places[name] = [file.number(number, "coordinate", word, signed=True) for word in [*words, "", ""][:2]]
    return np.array([places.get(name, (np.nan, np.nan)) for name in nodes]).reshape(-1, 2)


def _beside(network: Path, part: str) -> Path | None:
    name = _PART.sub("", network.name).lower()
    for path in sorted(network.parent.iterdir()):
        if (found := _PART.search(path.name)) and (path.name[: found.start()].lower(), found[1].lower()) == (
            name,
            part,
        ):
            return path
    return None
