"""GML and GraphML, as the Internet Topology Zoo and networkx write them."""

from xml.etree.ElementTree import Element

from .files import TextFile
from .markup import GmlList, XmlFile, parse_gml
from .topology import Elements, Topology


def gml_topology(file: TextFile) -> Topology:
    graphs = parse_gml(file).all("graph")
    if len(graphs) != 1:
        line = file.line_at(graphs[1].offset) if graphs else 1
        raise file.error(line, f"expected one graph, but the file has {len(graphs)}")

    def attributes(entry: GmlList) -> dict[str, str]:
        drawn = {axis: shape.values.get(axis, "") for shape in entry.all("graphics") for axis in "xy"}
        return {name: value for name, value in (drawn | entry.values).items() if value}

    def elements(kind: str) -> Elements:
        entries = graphs[0].all(kind)
        return Elements(
            list(map(attributes, entries)), lambda row, cause: file.error(file.line_at(entries[row].offset), cause)
        )

    return Topology(file.name, graphs[0].values.get("directed") == "1", elements("node"), elements("edge"))


def graphml_topology(file: XmlFile) -> Topology:
    """The nodes and edges of nested graphs count too, as in a drawing with groups."""
    graphs = file.root.findall("graph")
    if len(graphs) != 1:
        raise file.error(file.place[graphs[1]] if graphs else 0, f"expected one graph, but the file has {len(graphs)}")
    for hyperedge in file.root.iter("hyperedge"):
        raise file.error(file.place[hyperedge], "a hyperedge is no link; list its pairs of nodes as edges")
    declared = {key: key.get("attr.name", key.get("id", "")).lower() for key in file.root.findall("key")}
    names = {key.get("id"): name for key, name in declared.items()}

    def elements(kind: str) -> Elements:
        entries = list(graphs[0].iter(kind))
        defaults = {
            name: default
            for key, name in declared.items()
            if key.get("for", "all") in (kind, "all") and (default := key.findtext("default", "").strip())
        }

        def attributes(entry: Element) -> dict[str, str]:
            data = {names.get(one.get("key"), ""): text for one in entry if one.text and (text := one.text.strip())}
            return defaults | data | entry.attrib

        return Elements(list(map(attributes, entries)), lambda row, cause: file.error(file.place[entries[row]], cause))

    return Topology(file.name, _is_directed(file, graphs[0]), elements("node"), elements("edge"))


def _is_directed(file: XmlFile, outermost: Element) -> bool:
    """What the edges say, or else their graphs."""
    first: dict[bool, Element] = {}
    for graph in outermost.iter("graph"):
        default = "true" if graph.get("edgedefault") == "directed" else "false"
        for edge in graph.findall("edge"):
            first.setdefault(edge.get("directed", default).lower() in ("true", "1"), edge)
    if len(first) > 1:
        odd = first[outermost.get("edgedefault") != "directed"]
        raise file.error(file.place[odd], "directed and undirected edges are mixed; list each direction as an edge")
    return True in first
