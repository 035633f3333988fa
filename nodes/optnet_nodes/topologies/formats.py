"""Which reader a source needs: by its type, then its suffix, and for a suffix such as .txt by its first words."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

from optnet import InputError

from ..data_files import format_suffix
from .files import TextFile
from .markup import XmlFile
from .problem import RoutingProblem, both_ways
from .repetita import read_repetita, with_repetita_demands
from .settings import ProblemSettings
from .sndlib import sndlib_text, sndlib_xml
from .tntp import read_tntp, with_trips
from .topology import TOPOHUB_NAME, from_networkx, from_node_link, read_topohub
from .zoo import gml_topology, graphml_topology

Format: TypeAlias = Literal["native", "table", "gml", "xml", "sndlib", "tntp", "repetita"]
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_BY_SUFFIX: dict[Format, tuple[str, ...]] = {
    "native": (".json", ".yaml", ".yml"),
    "table": (".csv", ".tsv", ".parquet", *WORKBOOKS),
    "gml": (".gml",),
    "xml": (".xml", ".graphml"),
    "tntp": (".tntp",),
    "repetita": (".graph", ".demands"),
}
_BY_LINE: dict[Format, str] = {
    "sndlib": r"\?SNDlib|NODES[ \t]*\(",
    "tntp": r"<NUMBER OF",
    "repetita": r"(NODES|DEMANDS)[ \t]+[0-9]",
    "xml": r"<",
    "gml": r"graph\s*\[",
    "native": r'\{|"?(links|source)"?[ \t]*:',
}
_SETTINGS_OF_ONE_FORMAT: dict[str, Format] = {"delay_unit": "repetita", "distance_cost": "tntp", "toll_cost": "tntp"}


def topohub_name(source: object) -> str | None:
    """The name, if the source is one and no file has that path."""
    found = TOPOHUB_NAME.fullmatch(source) if isinstance(source, str) else None
    return found[1] if found and not Path(found[0]).is_file() else None


def file_format(source: object) -> Format | None:
    """The format of a path, and None for any other source."""
    if not isinstance(source, str | os.PathLike) or topohub_name(source):
        return None
    suffix = format_suffix(Path(source))
    for kind, suffixes in _BY_SUFFIX.items():
        if suffix in suffixes:
            return kind
    text = TextFile.read(Path(source)).text
    return next((kind for kind, start in _BY_LINE.items() if re.search(rf"(?m)^[ \t]*({start})", text)), "table")


def read_network(settings: ProblemSettings, kind: Format | None) -> RoutingProblem:
    """What the source holds, with NaN for each capacity, delay and bound that it leaves out."""
    source, two_way = settings.source, settings.both_ways
    match kind:
        case "tntp" | "repetita":
            reader = read_tntp if kind == "tntp" else read_repetita
            return doubled(reader(TextFile.read(Path(source)), settings), two_way)
        case "sndlib":
            return sndlib_text(TextFile.read(Path(source))).problem(two_way)
        case "gml":
            return gml_topology(TextFile.read(Path(source))).problem(two_way)
        case "xml":
            file = XmlFile.read(Path(source))
            if (tag := file.root.tag) not in ("graphml", "network"):
                raise file.error(0, f"expected GraphML's <graphml> or SNDlib's <network>, not <{tag}>")
            return (graphml_topology if tag == "graphml" else sndlib_xml)(file).problem(two_way)
    if isinstance(source, RoutingProblem):
        return doubled(source, two_way)
    if name := topohub_name(source):
        return read_topohub(name, two_way)
    if isinstance(source, Mapping) and "directed" in source:
        return from_node_link(source).problem(two_way)
    if hasattr(source, "is_multigraph"):
        return from_networkx(source).problem(two_way)
    raise InputError(f"expected a path, a topohub name, a mapping or a networkx graph, not {type(source).__name__}")


def check_settings_apply(settings: ProblemSettings, kind: Format | None) -> None:
    for name, needed in _SETTINGS_OF_ONE_FORMAT.items():
        if name in settings.model_fields_set and kind != needed:
            raise InputError(f"{name} applies only to {needed.upper()} files", (name,))


def doubled(problem: RoutingProblem, two_way: bool | None) -> RoutingProblem:
    """For the formats that list one direction at a time."""
    return problem.replace(links=both_ways(problem.links)) if two_way else problem


def with_demand_file(problem: RoutingProblem, source: Any, kind: Format) -> RoutingProblem:
    """The problem with the demands of a TNTP, REPETITA or SNDlib file."""
    file = TextFile.read(Path(source))
    if kind == "gml":
        raise file.error(1, "a GML file holds no demands")
    if kind in ("tntp", "repetita"):
        return with_trips(problem, file) if kind == "tntp" else with_repetita_demands(problem, file)
    parsed = sndlib_text(file) if kind == "sndlib" else sndlib_xml(XmlFile(file.path, file.text))
    if not parsed.demands:
        raise file.error(1, "the file holds no demands")
    demands = parsed.demands_between({name: position for position, name in enumerate(problem.nodes)})
    return problem.replace(demands=demands).noted(f"Demands are from {file.path.name}.")
