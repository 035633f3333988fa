import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import optnet_nodes.topologies.peak as peak
from optnet import InputError
from optnet_nodes.topologies import read_problem
from optnet_nodes.topologies.peak import peak_utilization_range


def exact_peak(problem):
    """The arc-flow linear program, with one commodity per source."""
    links, demands, size = problem.links, problem.demands, len(problem.nodes)
    count = len(links.source)
    incidence = np.eye(size)[links.target].T - np.eye(size)[links.source].T
    arriving = np.zeros((size, size))
    np.add.at(arriving, (demands.source, demands.target), demands.rate_mbps)
    arriving -= np.diag(arriving.sum(axis=1))
    return linprog(
        np.append(np.zeros(size * count), 1),
        A_ub=np.column_stack([np.tile(np.eye(count), size), -links.capacity_mbps]),
        b_ub=np.zeros(count),
        A_eq=np.column_stack([np.kron(np.eye(size), incidence), np.zeros(size * size)]),
        b_eq=arriving.ravel(),
    ).fun


def uneven_network(seed):
    rng = np.random.default_rng(seed)
    graph = nx.MultiGraph(nx.connected_watts_strogatz_graph(7, 4, 0.5, seed=seed))
    graph.add_edge(0, 1)
    for *_, attributes in graph.edges(data=True):
        attributes["capacity"] = 10 ** rng.uniform(0, 3)
    return graph


@pytest.fixture(params=["exact", "approached"])
def either_method(request, monkeypatch):
    if request.param == "approached":
        monkeypatch.setattr(peak, "_MAX_EXACT_FLOWS", 0)


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_scaling_reaches_the_peak_of_a_dense_linear_program(seed):
    assert exact_peak(read_problem(uneven_network(seed), demands="gravity", peak_utilization=0.6)) == pytest.approx(0.6)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_range_holds_the_exact_peak(either_method, seed):
    problem = read_problem(uneven_network(seed), demands="gravity", total_mbps=1e6)
    lower, upper = peak_utilization_range(problem)
    assert lower * (1 - 1e-7) <= exact_peak(problem) <= upper * (1 + 1e-7) <= lower * 1.01


def test_the_peak_avoids_nodes_without_transit_and_ignores_demands_without_a_path(either_method):
    graph = nx.Graph([*nx.cycle_graph(4).edges, (4, 5)])
    demands = [{"source": 0, "target": target, "rate_mbps": 10} for target in (0, 2, 4)]
    for transit, lowest in ((True, 0.5), (False, 1)):
        problem = read_problem(graph, capacity_mbps=10, demands=demands, nodes=[{"name": 1, "transit": transit}])
        assert peak_utilization_range(problem) == pytest.approx((lowest, lowest), rel=1e-3)


def test_gravity_follows_capacity_and_leaves_out_pairs_without_a_path():
    graph = nx.Graph([("a", "b", {"capacity": 1}), ("b", "c", {"capacity": 2}), ("x", "y", {"capacity": 1})])
    problem = read_problem(graph, demands="gravity", total_mbps=24)
    rates = {problem.demand_name(at): rate for at, rate in enumerate(problem.demands.rate_mbps)}
    one_way = {("a", "b"): 3, ("a", "c"): 2, ("b", "c"): 6, ("x", "y"): 1}
    assert rates == pytest.approx({f"{a} -> {b}": r for ends, r in one_way.items() for a, b in (ends, ends[::-1])})
    assert any("12 pairs that no path joins" in note for note in problem.notes)


def test_class_shares_and_a_bound_per_class():
    demands = read_problem(
        nx.path_graph(2),
        capacity_mbps=10,
        demands=[{"source": 0, "target": 1, "rate_mbps": 4}],
        class_shares={"EF": 1, "AF2": 3},
        classes={"EF": {"max_delay_ms": 2}},
        max_delay_ms=50,
    ).demands
    assert (demands.rate_mbps.tolist(), demands.service_class.tolist()) == ([1, 3], [0, 2])
    assert demands.max_delay_ms.tolist() == [2, 50]


def test_a_default_propagation_delay_replaces_that_from_coordinates():
    assert not read_problem(propagation_ms=0).links.propagation_ms.any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"demands": "gravty"}, "did you mean 'gravity'"),
        ({"total_mbps": 1, "peak_utilization": 0.5}, "give one"),
        ({"class_shares": {"EF": 1}}, "these have classes"),
        ({"demands": (), "peak_utilization": 0.5}, "cannot be scaled"),
        ({"source": nx.path_graph(2001), "capacity_mbps": 1, "demands": "uniform"}, "up to 2,000 nodes"),
    ],
)
def test_settings_that_cannot_work_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        read_problem(given)
