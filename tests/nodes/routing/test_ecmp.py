from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optnet
from optnet.testing import check_node
from optnet_nodes.routing import ECMP
from optnet_nodes.topologies import read_problem


def problem_of(links, demands, **settings):
    return read_problem(
        links=[{"source": a, "target": b, "capacity_mbps": 100, **dict(*rest)} for a, b, *rest in links],
        demands=[{"source": a, "target": b, "rate_mbps": rate} for a, b, rate in demands],
        **settings,
    )


def forwarded(problem):
    """Link loads from passing each demand on, node by node, with networkx's distances."""
    links, loads = problem.links, Counter()
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from(zip(links.target.tolist(), links.source.tolist(), links.igp_weight, strict=True))
    for source, target, rate in zip(*(problem.demands[key] for key in ("source", "target", "rate_mbps")), strict=True):
        distance, waiting = nx.single_source_dijkstra_path_length(graph, target), Counter({source: rate})
        for node in sorted(distance, key=distance.get, reverse=True):
            leaving = np.flatnonzero(links.source == node)
            hops = [k for k in leaving if distance.get(links.target[k], np.inf) + links.igp_weight[k] == distance[node]]
            for link in hops:
                loads[link] += waiting[node] / len(hops)
                waiting[links.target[link]] += waiting[node] / len(hops)
    return [loads[link] for link in range(len(links.source))]


def test_traffic_splits_per_hop_and_not_per_path():
    problem = problem_of(["sa", "sb", "ac", "ad", "be", "ct", "dt", "et"], [("s", "t", 12)])
    result = check_node(ECMP(), problem=problem)
    assert sorted(path.rate_mbps for path in result.paths) == [3, 3, 6]
    assert result.objective == pytest.approx(4 * 6 / 94 + 4 * 3 / 97)


@given(st.integers(0, 10_000), st.sampled_from([1, 2, 64]))
def test_loads_equal_those_of_forwarding_however_few_paths_are_listed(seed, listed):
    rng = np.random.default_rng(seed)
    ends = [*((node, (node + 1) % 7) for node in range(7)), *rng.integers(0, 7, (22, 2)).tolist()]
    links = [(a, b, {"igp_weight": int(rng.integers(1, 3))}) for a, b in ends]
    problem = problem_of(links, rng.integers(0, 7, (12, 3)).tolist())
    result = optnet.run(ECMP(listed_paths=listed), problem=problem)
    assert result.status == "feasible"
    assert result.link_load_mbps.sum(axis=1) == pytest.approx(forwarded(problem))


def test_billions_of_paths_are_condensed_to_fewer_than_there_are_links():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(25, 25)).to_directed()
    problem = problem_of([(a, b, {"igp_weight": 1}) for a, b in grid.edges], [(0, 624, 50)])
    result = optnet.run(ECMP(), problem=problem)
    assert result.status == "feasible"
    assert len(result.paths) < len(problem.links.source)
    assert result.link_load_mbps.sum(axis=1) == pytest.approx(forwarded(problem), abs=0.01)
    assert "too many equal-cost paths" in result.warnings[0]


def test_the_slowest_of_the_unlisted_paths_still_counts():
    # Twenty pairs of parallel links: one path in a million takes the slow link of every pair.
    links = [(n, n + 1, {"propagation_ms": (n + side) % 2}) for n in range(20) for side in (0, 1)]
    result = optnet.run(ECMP(), problem=problem_of(links, [(0, 20, 20)], max_delay_ms=22))
    assert result.status == "not-found"
    assert result.path_delay_ms.max() == pytest.approx(20 + 20 * 10 / 90, rel=1e-5)


def test_the_longest_of_the_unlisted_paths_still_counts():
    stage = [(0, 2, {"igp_weight": 2, "propagation_ms": 5}), (0, 1, {"igp_weight": 1}), (1, 2, {"igp_weight": 1})]
    links = [(a + 2 * n, b + 2 * n, rest) for n in range(8) for a, b, rest in stage]
    result = optnet.run(ECMP(), problem=problem_of(links, [(0, 16, 1)], max_hops=15))
    assert (result.status, result.blame.cause) == ("not-found", "limit")


@pytest.mark.parametrize(("weights", "used"), [("igp", [1, 2]), ("hops", [0]), ("delay", [0])])
def test_weights(weights, used):
    links = [("a", "c", {"capacity_mbps": 10}), ("a", "b", {"propagation_ms": 5}), "bc"]
    assert [
        path.links for path in optnet.run(ECMP(weights=weights), problem=problem_of(links, [("a", "c", 1)])).paths
    ] == [used]


def test_equal_costs_are_equal_despite_rounding():
    links = [("a", "b", {"igp_weight": 0.1}), ("b", "c", {"igp_weight": 0.2}), ("a", "c", {"igp_weight": 0.3})]
    assert len(optnet.run(ECMP(), problem=problem_of(links, [("a", "c", 1)])).paths) == 2


def test_a_demand_without_a_path_is_proved_infeasible():
    problem = problem_of(["ab", "bc"], [("a", "b", 1), ("a", "c", 1)], nodes=[{"name": "b", "transit": False}])
    result = optnet.run(ECMP(), problem=problem)
    assert (result.status, result.blame.cause, result.blame.demands) == ("infeasible", "no-path", (1,))
    assert [path.demand for path in result.paths] == [0]


def test_no_traffic_is_feasible():
    result = check_node(ECMP(), problem=problem_of(["ab"], [("b", "a", 0)]))
    assert (result.status, result.objective, result.paths) == ("feasible", 0, [])
