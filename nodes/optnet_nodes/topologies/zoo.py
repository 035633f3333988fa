"""GML and GraphML, as the Internet Topology Zoo and networkx write them."""

from .files import TextFile
from .markup import Tag, parse_gml
from .topology import Element, Topology


def gml_topology(file: TextFile) -> Topology:
    graph = _only_graph(file, parse_gml(file))

    def element(tag: Tag, *keys: str) -> Element:
        drawn = {axis: tag.value("graphics", axis) for axis in "xy"}
        return _element(file, tag, keys, drawn | {child.name: child.text for child in tag.children})

    nodes = [element(tag, "id") for tag in graph.all("node")]
    edges = [element(tag, "source", "target") for tag in graph.all("edge")]
    return Topology(file.name, graph.value("directed") == "1", nodes, edges)


def graphml_topology(file: TextFile, root: Tag) -> Topology:
    graph = _only_graph(file, root)
    declared = root.all("key")
    names = {key.attributes.get("id"): key.attributes.get("attr.name", "") for key in declared}
    defaults = {
        kind: {
            key.attributes.get("attr.name", ""): key.value("default")
            for key in declared
            if key.attributes.get("for", "all") in (kind, "all")
        }
        for kind in ("node", "edge")
    }

    def element(tag: Tag, *keys: str) -> Element:
        data = {names.get(entry.attributes.get("key"), ""): entry.text.strip() for entry in tag.all("data")}
        return _element(file, tag, keys, defaults[tag.name] | data | tag.attributes)

    directed = graph.attributes.get("edgedefault") == "directed"
    for tag in graph.all("edge"):
        if tag.attributes.get("directed", str(directed)).lower() != str(directed).lower():
            raise file.error(tag.line, "directed and undirected edges are mixed; list each direction as an edge")
    nodes = [element(tag, "id") for tag in graph.all("node")]
    return Topology(file.name, directed, nodes, [element(tag, "source", "target") for tag in graph.all("edge")])


def _only_graph(file: TextFile, root: Tag) -> Tag:
    graphs = root.all("graph")
    if len(graphs) != 1:
        raise file.error(graphs[1].line if graphs else 1, f"expected one graph, but the file has {len(graphs)}")
    return graphs[0]


def _element(file: TextFile, tag: Tag, keys: tuple[str, ...], attributes: dict[str, str | None]) -> Element:
    for key in keys:
        if not attributes.get(key):
            raise file.error(tag.line, f"this {tag.name} has no {key}")
    return Element(tuple(attributes[key] for key in keys), attributes, f"{file.path}:{tag.line}")
