"""Small problems, and checks of a result that use nothing of the library's."""

import itertools

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import minimize

import optnet
from optnet_nodes import FlowDeviation


def link(source, target, capacity, **more):
    return {"source": source, "target": target, "capacity_mbps": capacity, **more}


def demand(source, target, rate, **more):
    return {"source": source, "target": target, "rate_mbps": rate, **more}


def two_links(rate, **more):
    """Parallel links of 100 and 25 Mbit/s. Packets of 10 kbit make a delay 10 / spare capacity."""
    return {"links": [link("a", "b", 100), link("a", "b", 25)], "demands": [demand("a", "b", rate, **more)]}


def route(problem, **inputs):
    return optnet.run(FlowDeviation(), problem=problem, seed=0, jobs=1, **inputs)


def incidence(problem):
    """Every simple path within its hop limit: the demands, and a matrix of paths by links."""
    graph = nx.MultiDiGraph()
    graph.add_edges_from(zip(problem.links.source, problem.links.target, itertools.count()))
    owners, rows, demands = [], [], problem.demands
    for index, (source, target, hops) in enumerate(zip(demands.source, demands.target, demands.max_hops, strict=True)):
        for path in nx.all_simple_edge_paths(graph, source, target, cutoff=hops or None):
            owners.append(index)
            rows.append(np.bincount([edge[2] for edge in path], minlength=len(problem.links.source)))
    return np.array(owners), np.array(rows, float)


def best_on(problem, owners, crossing):
    """The least congestion with every one of these paths within its bound, by SLSQP; infinite if there is none."""
    capacity, demands = problem.links.capacity_mbps, problem.demands
    usage = crossing.T * demands.rate_mbps[owners] / capacity[:, None]

    def stretch(shares):
        return 1 / np.maximum(1 - usage @ shares, 1e-3)

    def slack(shares):
        return 1 - crossing @ (10 / capacity * stretch(shares)) / demands.max_delay_ms[owners]

    constraints = [{"type": "eq", "fun": lambda x: np.bincount(owners, x) - 1}, {"type": "ineq", "fun": slack}]
    found = minimize(
        lambda shares: (stretch(shares) - 1).sum(),
        1 / np.bincount(owners)[owners],
        jac=lambda shares: stretch(shares) ** 2 @ usage,
        bounds=[(0, 1)] * len(owners),
        constraints=constraints,
        method="SLSQP",
        tol=1e-10,
    )
    return found.fun if found.success and slack(found.x).min() > -1e-7 else np.inf


def assert_valid(result):
    """Recompute a feasible M/M/1 result from its listed paths."""
    assert result.status == "feasible", result.blame
    links, demands = result.problem.links, result.problem.demands
    load, carried = np.zeros(len(links.source)), np.zeros(len(demands.source))
    for path in result.paths:
        load[path.links] += path.rate_mbps
        carried[path.demand] += path.rate_mbps
        nodes = [demands.source[path.demand], *links.target[path.links]]
        assert nodes == [*links.source[path.links], demands.target[path.demand]]
        assert len(set(nodes)) == len(nodes)
        assert len(path.links) <= (demands.max_hops[path.demand] or np.inf)
        assert path.rate_mbps >= 1e-5 * demands.rate_mbps[path.demand]
    assert carried == pytest.approx(demands.rate_mbps, rel=1e-9)
    assert (load < links.capacity_mbps).all()
    counts = np.bincount(result.routing.demand, minlength=len(carried))
    assert ((counts <= demands.max_paths) | (demands.max_paths == 0)).all()
    delay = result.problem.packet_bytes * 8 / 1000 / (links.capacity_mbps - load) + links.propagation_ms
    for path in result.paths:
        assert path.delay_ms == pytest.approx(delay[path.links].sum())
        assert path.delay_ms <= demands.max_delay_ms[path.demand] * (1 + 1e-6)
    if result.objective_name == "congestion":
        assert result.objective == pytest.approx((load / (links.capacity_mbps - load)).sum())
    assert result.lower_bound <= result.objective
