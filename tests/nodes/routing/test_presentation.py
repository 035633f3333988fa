import json

import networkx as nx
import numpy as np
import pytest

import optnet
from optnet.message import plain
from optnet_nodes.routing import ECMP
from optnet_nodes.topologies import read_problem
from optnet_nodes.topologies.layout import drawing_places

DIAMOND = {
    "nodes": [{"name": name, "x": x, "y": y} for name, x, y in (("s", 0, 1), ("a", 1, 2), ("b", 1, 0), ("t", 2, 1))],
    "links": [
        {"source": a, "target": b, "capacity_mbps": c}
        for a, b, c in (("s", "a", 10), ("a", "t", 100), ("s", "b", 100), ("b", "t", 100))
    ],
    "demands": [
        {"source": "s", "target": "t", "rate_mbps": 18, "max_delay_ms": 5, "class": "AF1"},
        {"source": "t", "target": "s", "rate_mbps": 1},
    ],
}


@pytest.fixture(scope="module")
def result():
    return optnet.run(ECMP(weights="hops"), problem=DIAMOND)


def test_tables_hold_every_path_link_and_unrouted_demand(result):
    tables = {
        name: [dict(zip(grid.header, row, strict=True)) for row in grid.rows] for name, grid in result.tables().items()
    }
    assert [(row["route"], row["links"], row["share"], row["class"]) for row in tables["paths"]] == [
        ("s > a > t", "0 1", 0.5, "AF1"),
        ("s > b > t", "2 3", 0.5, "AF1"),
    ]
    assert tables["paths"][0]["delay_ms"] == pytest.approx(10 / 1 + 10 / 91)
    assert [(row["utilization"], row["load_mbps_AF1"]) for row in tables["links"]] == [(0.9, 9), *[(0.09, 9)] * 3]
    assert tables["unrouted"] == [{"demand": 1, "source": "t", "target": "s", "rate_mbps": 1}]


def test_the_summary_starts_with_the_status_and_its_cause(result):
    status, cause, *_ = result.summary()[0].values.values()
    assert status == "infeasible (proved)"
    assert "demand 1" in cause


def test_the_map_colours_links_by_utilization_and_offers_each_demands_paths(result):
    chart = result.sections()[0].blocks[0]
    lines = {trace["name"]: trace for trace in chart.traces if trace["mode"] == "lines"}
    assert list(lines) == ["under 25%", "85 to 100%"]
    assert plain([lines["85 to 100%"][axis] for axis in "xy"]) == [[0, 0.25, None], [0.5, 0.75, None]]
    upper, lower, _ = chart.choices["0: s -> t, AF1"]
    assert (np.nanmax(upper["y"]), np.nanmin(lower["y"])) == (1, 0)


def test_delay_is_drawn_against_bound(result):
    points = result.sections()[1].blocks[0].traces[0]
    assert (points["name"], points["x"].tolist()) == ("AF1", [5, 5])
    assert points["y"] == pytest.approx([10 + 10 / 91, 20 / 91])


def test_the_report_of_a_large_problem_stays_small_and_keeps_the_worst_path():
    problem = read_problem(
        nx.random_labeled_tree(250, seed=1), capacity_mbps=100, demands="uniform", total_mbps=100, max_delay_ms=99
    )
    result = optnet.run(ECMP(), problem=problem)
    charts = [section.blocks[0] for section in result.sections()]
    assert len(result.routing.demand) > 60_000
    assert len(json.dumps(plain([(chart.traces, chart.choices) for chart in charts]))) < 1_500_000
    assert charts[1].traces[0]["y"].max() == result.path_delay_ms.max()


@pytest.mark.parametrize("graph", [nx.star_graph(6), nx.path_graph(2), nx.Graph([(0, 1), (2, 3)]), nx.cycle_graph(200)])
def test_nodes_without_coordinates_are_drawn_apart(graph):
    places = drawing_places(read_problem(graph, capacity_mbps=1, demands=[]))
    assert np.sort(np.linalg.norm(places[:, None] - places, axis=2))[:, 1].min() > 0.5 / len(places)
