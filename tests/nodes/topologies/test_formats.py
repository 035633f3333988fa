import contextlib
import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optnet import InputError
from optnet_nodes.topologies import read_problem

SNDLIB = """\
?SNDlib native format; type: network; version: 1.0
META (
  origin = made up (for a test)
)
NODES (
  A ( 10.5 50.0 )  # a remark
  B ( 10.5 59.0 )
  C ( 12.0 59.0 )
)
LINKS (
  L1 ( A B ) 100.00 0.00 0.00 0.00 ( 155.00 1.00 622.00 3.00 )
  L2 ( B C ) 0.00 0.00 0.00 0.00 ( 155.00 1.00 )
  L3 ( B C ) 30.00 0.00 0.00 0.00 ( )
)
DEMANDS (
  D1 ( A C ) 1 5.00 UNLIMITED
  D2 ( A C ) 1 6.00 2
)
ADMISSIBLE_PATHS (
  D1 (
    P_0 ( L1 L2 )
  )
)
"""
SNDLIB_XML = """\
<?xml version="1.0" encoding="ISO-8859-1"?>
<network xmlns="http://sndlib.zib.de/network"><networkStructure>
<nodes coordinatesType="pixel">
<node id="A"><coordinates><x>1.5</x><y>2</y></coordinates></node>
<node id="B"><coordinates><x>3</x><y>40</y></coordinates></node>
</nodes><links>
<link id="L"><source>A</source><target>B</target><preInstalledModule><capacity>9</capacity></preInstalledModule></link>
</links></networkStructure><demands>
<demand id="D"><source>B</source><target>A</target><demandValue> 4 </demandValue>
<maxPathLength>3</maxPathLength></demand>
</demands></network>
"""
GML = """\
graph [
  node [ id 0 label "None" Longitude 179.0 Latitude 0 ]
  node [ id 1 label "None" ]
  node [ id 2 label "A &amp; [B]" Longitude -179.0 Latitude 0 ]
  edge [ source 0 target 1 LinkSpeedRaw 2.5e9 ]
  edge [ source 0 target 1 LinkLabel "OC-3" ]
  edge [ source 1 target 2 LinkLabel "1-10 Gbps" ]
]
"""
REPETITA = (
    "NODES 2\nlabel x y\nx 0 0\ny 0 0\n\nEDGES 2\nlabel src dest weight bw delay\ne 0 1 7 2000 1500\nf 0 1 9 500 10\n"
)
REPETITA_DEMANDS = "DEMANDS 3\nlabel src dest bw\nd 0 1 250\ne 1 1 9\nf 1 0 0\n"
TNTP = """\
<NUMBER OF LINKS> 2
<FIRST THRU NODE> 3
<END OF METADATA>
~ init term capacity length time b power speed toll type ;
1 30 900 2 0 0.15 4 0 50 1 ;
30 2 800 3 6 0 0 0 0 1;
"""
TRIPS = "<TOTAL OD FLOW> 15\n<END OF METADATA>\nOrigin 1\n 1 : 5; 2 : 10.0;\nOrigin 2\n 1 : 0;\n"
FILES = {
    "a.txt": SNDLIB,
    "a.xml": SNDLIB_XML,
    "a.gml": GML,
    "a.graph": REPETITA,
    "a.0000.demands": REPETITA_DEMANDS,
    "a_net.tntp": TNTP,
    "a_trips.tntp": TRIPS,
}
NETWORK_OF = {"a.0000.demands": "a.graph", "a_trips.tntp": "a_net.tntp"}


@pytest.fixture
def files(write):
    return {name: write(name, text) for name, text in FILES.items()}


def read_changed(folder, name, text):
    for other, content in (FILES | {name: text}).items():
        (folder / other).write_text(content)
    return read_problem(
        folder / NETWORK_OF.get(name, name), capacity_mbps=1, demands="uniform" if "gml" in name else None
    )


def test_sndlib_text(files):
    with pytest.raises(InputError, match=r"2 of the 6 links.*problem\.capacity_mbps.*modules of 155, 622"):
        read_problem(files["a.txt"])
    problem = read_problem(files["a.txt"], capacity_mbps=155)
    assert problem.links.capacity_mbps.tolist() == [100, 155, 30] * 2
    assert problem.links.source.tolist() == [0, 1, 1, 1, 2, 2]
    assert problem.links.propagation_ms[0] == pytest.approx(5, rel=1e-3)  # 9 degrees of latitude are 1000 km
    assert (problem.demands.rate_mbps.tolist(), problem.demands.max_hops.tolist()) == ([5, 6], [0, 2])


def test_sndlib_links_listed_in_both_directions_are_not_doubled(write):
    text = SNDLIB.replace("L2 ( B C )", "L2 ( B A )").replace("L3 ( B C )", "L3 ( B A )")
    assert len(read_problem(write("a.txt", text), capacity_mbps=1).links.source) == 3


def test_sndlib_pixels_give_no_delay(files, write):
    problem = read_problem(files["a.xml"])
    assert (problem.links.capacity_mbps.tolist(), problem.links.propagation_ms.tolist()) == ([9, 9], [0, 0])
    assert (problem.demands.source.tolist(), problem.demands.max_hops.tolist()) == ([1], [3])
    drawn = write("b.txt", SNDLIB.replace("10.5", "10"))
    assert not read_problem(drawn, capacity_mbps=1).links.propagation_ms.any()
    assert read_problem(drawn, capacity_mbps=1, geographic=True).links.propagation_ms.all()


def test_demands_from_another_formats_file(files):
    assert read_problem(files["a.txt"], capacity_mbps=1, demands=files["a.xml"]).demands.rate_mbps.tolist() == [4]


def test_gml_with_repeated_labels_parallel_links_and_a_node_without_a_place(files):
    with pytest.raises(InputError, match=r"problem\.capacity_mbps.*problem\.demands=gravity"):
        read_problem(files["a.gml"])
    problem = read_problem(files["a.gml"], capacity_mbps=7, demands="uniform")
    assert problem.nodes == ("None", "None#2", "A & [B]")
    assert problem.links.capacity_mbps == pytest.approx([2500, 155.52, 7] * 2)
    assert problem.links.propagation_ms == pytest.approx([111.2 / 200] * 6, rel=1e-3)  # a degree, over the date line


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_a_graph_and_the_files_that_networkx_writes_agree(tmp_path, kind):
    graph = kind()
    graph.add_edge("007", "NO", capacity=10, delay_ms=2.5, igp_weight=1)
    graph.add_edge("007", "NO", capacity=20, delay_ms=1.5, igp_weight=2)
    graph.add_edge("NO", "é", capacity=30, delay_ms=0.5, igp_weight=3)
    nx.write_gml(graph, tmp_path / "g.gml")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    (tmp_path / "g.json").write_text(json.dumps(nx.node_link_data(graph, edges="edges")))
    direct = read_problem(graph, demands="uniform")
    listed = [capacity for *_, capacity in graph.edges(data="capacity")]
    assert direct.links.capacity_mbps.tolist() == listed * (1 if graph.is_directed() else 2)
    for name in ("g.gml", "g.graphml", "g.json"):
        problem = read_problem(tmp_path / name, demands="uniform")
        assert (problem.nodes, problem.links) == (("007", "NO", "é"), direct.links)


def test_topohub_names():
    import topohub

    problem = read_problem("sndlib/germany50", capacity_mbps=40)
    distances = [edge["dist"] for edge in topohub.get("sndlib/germany50")["edges"]]
    assert problem.links.propagation_ms * 200 == pytest.approx(distances * 2, rel=1e-3)
    assert len(problem.demands.source) == 662
    assert not read_problem("sndlib/india35", capacity_mbps=1).links.propagation_ms.any()
    with pytest.raises(InputError, match="did you mean 'sndlib/polska'"):
        read_problem("sndlib/polsk")


def test_repetita(files):
    problem = read_problem(files["a.graph"])
    assert (problem.links.capacity_mbps.tolist(), problem.links.igp_weight.tolist()) == ([2, 0.5], [7, 9])
    assert problem.links.propagation_ms.tolist() == [1.5, 0.01]
    assert problem.demands.rate_mbps.tolist() == [0.25, 0.009, 0]
    assert read_problem(files["a.graph"], delay_unit="ms").links.propagation_ms.tolist() == [1500, 10]
    with pytest.raises(InputError, match="only to TNTP"):
        read_problem(files["a.graph"], toll_cost=1)


def test_tntp(files):
    problem = read_problem(files["a_net.tntp"], distance_cost=0.5, toll_cost=0.1)
    assert (problem.nodes, problem.transit.tolist()) == (("1", "2", "30"), [False, False, True])
    costs = problem.links.bpr
    assert (costs.free_flow.tolist(), costs.power.tolist(), costs.fixed.tolist()) == ([0, 6], [4, 0], [6, 1.5])
    assert (problem.demand_name(0), problem.demands.rate_mbps.tolist()) == ("1 -> 2", [10])
    assert any("5 trips stay within their zone" in note for note in problem.notes)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.txt", "L1 ( A B )", "L1 ( A X )", "11: unknown node 'X'"),
        ("a.txt", "100.00", "1OO", "11: the capacity must be a number"),
        ("a.txt", "6.00 2", "6.00", "17: expected `id"),
        ("a.txt", "  C (", "  B (", "8: the node 'B' is repeated"),
        ("a.txt", "  )\n)\n", "", "21: the file ends inside"),
        ("a.xml", "> 4 <", "> -4 <", "9: .*must not be negative"),
        ("a.xml", "</links>", "</link>", "8: not valid XML"),
        ("a.xml", "<network ", '<!DOCTYPE n [<!ENTITY a "b">]><network ', "2: XML entities are not allowed"),
        ("a.gml", "id 1", "a [ " * 200, "3: entries nest more than"),
        ("a.gml", "target 2", "target 3", "7: unknown node '3'"),
        ("a.gml", "id 1", "id 0", "3: the node id '0' is repeated"),
        ("a.gml", "2.5e9", "-1", "5: linkspeedraw must be"),
        ("a.gml", "]\n]\n", "]\n", "7: the file ends inside the graph of line 1"),
        ("a.graph", "f 0 1", "f 0 2", "9: unknown node '2'"),
        ("a.graph", "EDGES 2", "EDGES 1", "9: there are more rows"),
        ("a.0000.demands", "DEMANDS 3", "DEMANDS 4", "1: the file declares 4 demands but has 3"),
        ("a_net.tntp", "800", "0", "6: the capacity must be greater than 0"),
        ("a_net.tntp", "LINKS> 2", "LINKS> 3", "6: the file declares 3 links but has 2"),
        ("a_trips.tntp", "2 : 10.0", "4 : 10.0", "4: unknown node '4'"),
        ("a_trips.tntp", "10.0", "ten", "4: the number of trips must be a number"),
        ("a_trips.tntp", " 2 : 10.0;", "", "6: .*cut short"),
    ],
)
def test_a_malformed_file_gets_its_line_and_the_cause(tmp_path, name, old, new, message):
    with pytest.raises(InputError, match=f"{name}:{message}"):
        read_changed(tmp_path, name, FILES[name].replace(old, new))


@settings(max_examples=150)
@given(st.sampled_from(list(FILES)), st.integers(0, 600), st.integers(0, 40), st.text('()[]<>"-.:;e019 \n', max_size=3))
def test_damage_never_gives_a_traceback(tmp_path_factory, name, start, length, inserted):
    text, folder = FILES[name], tmp_path_factory.getbasetemp()
    start %= len(text)
    with contextlib.suppress(InputError):
        problem = read_changed(folder, name, text[:start] + inserted + text[start + length :])
        assert np.isfinite(problem.links.capacity_mbps).all()


def test_every_published_network_loads_alike_in_both_its_formats(real_data):
    found = {}
    for pattern in ("sndlib/*", "zoo/*ml", "repetita/*.graph", "tntp/*_net.tntp"):
        for path in sorted((real_data / "topologies").glob(pattern)):
            problem = read_problem(path, capacity_mbps=1000, demands=[] if path.parent.name == "zoo" else None)
            twin = found.setdefault((path.parent.name, path.stem), problem)
            assert (problem.nodes, problem.demands) == (twin.nodes, twin.demands)
            assert sorted(problem.links.capacity_mbps) == sorted(twin.links.capacity_mbps)
            assert problem.links.propagation_ms.sum() == pytest.approx(twin.links.propagation_ms.sum())
    sizes = {name: len(found["sndlib", name].links.source) for name in ("janos-us", "ta1", "germany50")}
    assert sizes == {"janos-us": 84, "ta1": 110, "germany50": 176}
    assert not found["sndlib", "atlanta"].links.propagation_ms.any()


@pytest.mark.parametrize(
    ("name", "costs", "objective"),
    [
        ("Anaheim", {}, 1_286_032.171096),
        ("Winnipeg", {}, 827_911.494630),
        ("ChicagoSketch", {"distance_cost": 0.04, "toll_cost": 0.02}, 17_313_018.738748),
    ],
)
def test_published_flows_have_the_published_objective(real_data, name, costs, objective):
    from optnet_nodes.delay.formulas import BprDelay

    folder = real_data / "topologies" / "tntp"
    problem = read_problem(folder / f"{name}_net.tntp", **costs)
    flows = np.loadtxt(folder / f"{name}_flow.tntp", skiprows=1, usecols=2)
    assert BprDelay().integral(problem, flows[:, None]) == pytest.approx(objective, rel=1e-10)
    links, demands, size = problem.links, problem.demands, len(problem.nodes)
    sent = np.bincount(demands.source, demands.rate_mbps, size) - np.bincount(demands.target, demands.rate_mbps, size)
    assert np.bincount(links.source, flows, size) - np.bincount(links.target, flows, size) == pytest.approx(
        sent, abs=1e-4
    )


GROUPED = """<graphml><key id="capacity" for="edge"><default>10</default></key><graph edgedefault="undirected">
<node id="a"/><node id="group"><graph><node id="b"/><node id="c"/>
<edge source="b" target="c" directed="1"><data key="capacity">40</data></edge></graph></node>
<edge source="a" target="b" directed="true"/></graph></graphml>"""


def test_graphml_with_nested_graphs_nameless_keys_and_edges_that_give_their_own_direction(write):
    problem = read_problem(write("a.graphml", GROUPED), demands=[])
    assert [problem.link_name(link) for link in range(len(problem.links.source))] == ["b -> c", "a -> b"]
    assert problem.links.capacity_mbps.tolist() == [40, 10]
    with pytest.raises(InputError, match=r"a\.graphml:4: a hyperedge"):
        read_problem(write("a.graphml", GROUPED.replace("</graph></graphml>", "<hyperedge/></graph></graphml>")))
