"""SNDlib's networks and demand matrices, in its text and XML formats."""

import math
import re
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import numpy as np

from .files import TextFile
from .geography import look_geographic, within_degrees
from .markup import XmlFile
from .problem import Demands, Links, RoutingProblem, both_ways, has_reverse, plain_demands

MODULES_NOTE = "Where the file has no installed capacity, it offers modules of"
_WORD = r"([^\s()]+)"
_ENDS = rf"[^\s()]+\s*\(\s*{_WORD}\s+{_WORD}\s*\)\s*"
_SECTION = re.compile(r"([A-Z_]+)\s*\(\s*(\))?")
_ENTRIES = {
    "NODES": (re.compile(rf"{_WORD}(?:\s*\(\s*{_WORD}[\s,]+{_WORD}\s*\))?"), "id ( longitude latitude )"),
    "LINKS": (
        re.compile(rf"{_ENDS}{_WORD}(?:\s+[^\s()]+){{3}}\s*\(([^()]*)\)"),
        "id ( source target ) capacity cost routing_cost setup_cost ( modules )",
    ),
    "DEMANDS": (re.compile(rf"{_ENDS}[^\s()]+\s+{_WORD}\s+{_WORD}"), "id ( source target ) unit value max_path_length"),
}
Row = tuple[int, tuple[str | None, ...]]


@dataclass
class SndlibFile:
    """The entries of either format, as their places in the file and their words."""

    file: TextFile
    nodes: list[Row] = field(default_factory=list)
    """Name, x and y."""
    links: list[Row] = field(default_factory=list)
    """Source, target, installed capacity, and the capacity and cost of each module in turn."""
    demands: list[Row] = field(default_factory=list)
    """Source, target, value and limit on hops."""
    geographic: bool | None = None
    has_paths: bool = False

    def problem(self, two_way: bool | None) -> RoutingProblem:
        file, positions = self.file, dict[str, int]()
        for line, (name, *_) in self.nodes:
            if not name or name in positions:
                raise file.error(line, f"the node {name!r} is repeated" if name else "this node has no id")
            positions[name] = len(positions)
        places = np.array(
            [
                [math.nan if word is None else file.number(line, "coordinate", word, signed=True) for word in words[1:]]
                for line, words in self.nodes
            ]
        ).reshape(-1, 2)
        source, target = self._ends(self.links, positions)
        capacities = [file.number(line, "capacity", words[2] or 0) or math.nan for line, words in self.links]
        links = Links(
            source=np.array(source, np.int64),
            target=np.array(target, np.int64),
            capacity_mbps=np.array(capacities),
            propagation_ms=np.full(len(source), np.nan),
        )
        two_way = not has_reverse(links).all() if two_way is None else two_way
        notes = ["Each link carries traffic both ways, with its full capacity in each."] * two_way
        notes += ["The file's admissible paths are not used: any path may carry a demand."] * self.has_paths
        modules = {
            file.number(line, "module's capacity", size)
            for line, words in self.links
            for size in (words[3] or "").split()[::2]
        }
        if modules and np.isnan(links.capacity_mbps).any():
            notes.append(f"{MODULES_NOTE} {', '.join(f'{size:.10g}' for size in sorted(modules)[:6])}.")
        return RoutingProblem(
            nodes=tuple(positions),
            links=both_ways(links) if two_way else links,
            demands=self.demands_between(positions),
            coordinates=places,
            geographic=look_geographic(places)
            if self.geographic is None
            else self.geographic and within_degrees(places),
            name=file.name,
            notes=tuple(notes),
        )

    def demands_between(self, positions: dict[str, int]) -> Demands:
        rates = [self.file.number(line, "demand's value", words[2]) for line, words in self.demands]
        hops = [
            0 if (words[3] or "UNLIMITED").upper() == "UNLIMITED" else self.file.positive(line, "path length", words[3])
            for line, words in self.demands
        ]
        limits = np.clip(hops, 0, 1 << 31).astype(np.int64)
        return plain_demands(*self._ends(self.demands, positions), rates).replace(max_hops=limits)

    def _ends(self, rows: list[Row], positions: dict[str, int]) -> tuple[list[int], list[int]]:
        source, target = ([self.file.node(line, words[end] or "", positions) for line, words in rows] for end in (0, 1))
        return source, target


def sndlib_text(file: TextFile) -> SndlibFile:
    parsed = SndlibFile(file)
    rows = {"NODES": parsed.nodes, "LINKS": parsed.links, "DEMANDS": parsed.demands}
    section, start, depth, number = "", 0, 0, 1
    for number, line in file.lines(comment="#"):
        if not depth:
            if opening := _SECTION.fullmatch(line.upper()):
                section, start, depth = opening[1], number, int(not opening[2])
            elif line[0] != "?":
                raise file.error(number, f"expected a section such as `NODES (`, not {line[:60]!r}")
        elif section not in _ENTRIES or line == ")":
            depth = max(0, depth + line.count("(") - line.count(")"))
            parsed.has_paths |= section == "ADMISSIBLE_PATHS" and depth > 1
        elif entry := _ENTRIES[section][0].fullmatch(line):
            rows[section].append((number, entry.groups()))
        else:
            raise file.error(number, f"expected `{_ENTRIES[section][1]}` or the `)` that ends {section}")
    if depth:
        raise file.error(number, f"the file ends inside the section {section} of line {start}")
    return parsed


def sndlib_xml(file: XmlFile) -> SndlibFile:
    def words(entry: Element, *paths: str) -> tuple[str | None, ...]:
        return tuple(text and text.strip() for text in map(entry.findtext, paths))

    def link(entry: Element) -> Row:
        modules = " ".join(f"{size.text} cost" for size in entry.iterfind("additionalModules/addModule/capacity"))
        return file.place[entry], (*words(entry, "source", "target", "preInstalledModule/capacity"), modules)

    root = file.root
    kinds = [nodes.get("coordinatesType") for nodes in root.iterfind("networkStructure/nodes")]
    return SndlibFile(
        file,
        nodes=[
            (file.place[entry], (entry.get("id"), *words(entry, "coordinates/x", "coordinates/y")))
            for entry in root.iterfind("networkStructure/nodes/node")
        ],
        links=list(map(link, root.iterfind("networkStructure/links/link"))),
        demands=[
            (file.place[entry], words(entry, "source", "target", "demandValue", "maxPathLength"))
            for entry in root.iterfind("demands/demand")
        ],
        geographic=kinds[0] == "geographical" if any(kinds) else None,
        has_paths=next(root.iter("admissiblePath"), None) is not None,
    )
