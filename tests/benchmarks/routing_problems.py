"""New delay-constrained problems, made as those in the data folder were.

Demand is scaled so that the lowest possible peak utilization is 0.7. Each bound is 1.05 times the demand's delay at
the Wardrop equilibrium, so a feasible routing exists and the bounds still bind.
"""

import networkx as nx
import numpy as np

import optnet
from optnet_nodes import FlowDeviation
from optnet_nodes.routing.audit import audited
from optnet_nodes.topologies import read_problem
from optnet_nodes.topologies.peak import peak_utilization_range

TRAFFIC_OPTIMA = {
    "SiouxFalls": 4_231_335.287107,
    "Anaheim": 1_286_032.171096,
    "Winnipeg": 827_911.494630,
    "ChicagoSketch": 17_313_018.738748,
}
"""Beckmann objectives of the flows that Transportation Networks for Research publishes."""


def road_problem(data, name):
    """A TNTP network. Chicago's costs of distance and tolls are not in its files."""
    costs = {"distance_cost": 0.04, "toll_cost": 0.02} if name == "ChicagoSketch" else {}
    return read_problem(data / "topologies" / "tntp" / f"{name}_net.tntp", **costs)


def random_problem(seed, nodes=10, edges=22, demands=20, peak=0.7, slack=1.05):
    """By default of the paper's size: 10 nodes, 44 links and 20 demands. Without `slack` there are no bounds."""
    rng = np.random.default_rng(seed)
    graph = nx.empty_graph(nodes)
    while not nx.is_biconnected(graph):
        graph = nx.gnm_random_graph(nodes, edges, seed=int(rng.integers(2**31)))
    links = [
        {"source": str(source), "target": str(target), "capacity_mbps": capacity}
        for edge, capacity in zip(graph.edges, rng.uniform(50, 150, edges), strict=True)
        for source, target in (edge, edge[::-1])
    ]
    pairs = [(source, target) for source in graph for target in graph if source != target]
    rows = [
        {"source": str(source), "target": str(target), "rate_mbps": rng.uniform(1, 5)}
        for source, target in rng.choice(pairs, demands, replace=False)
    ]
    problem = at_peak(read_problem({"links": links, "demands": rows}).replace(name=f"new-{seed}"), peak)
    return with_bounds(problem, slack) if slack else problem


def backbone_problem(name):
    """An SNDlib backbone with its published demands, on links of 100 Mbit/s without propagation delay."""
    problem = read_problem(f"sndlib/{name}", capacity_mbps=100)
    links = problem.links.replace(propagation_ms=np.zeros_like(problem.links.propagation_ms))
    return with_bounds(at_peak(problem.replace(links=links, name=name), 0.7), 1.05)


def at_peak(problem, peak):
    """The problem, scaled so that its lowest possible peak utilization is `peak`."""
    rates = problem.demands.rate_mbps * peak / peak_utilization_range(problem)[1]
    return problem.replace(demands=problem.demands.replace(rate_mbps=rates))


def with_bounds(problem, slack):
    """The problem, which has no bounds, with bounds of `slack` times the delays at the Wardrop equilibrium."""
    equilibrium = optnet.run(FlowDeviation(gap=1e-9), problem=problem, objective="equilibrium", jobs=1)
    delays = np.zeros_like(problem.demands.rate_mbps)
    np.maximum.at(delays, equilibrium.routing.demand, equilibrium.path_delay_ms)
    return problem.replace(demands=problem.demands.replace(max_delay_ms=np.where(delays > 0, slack * delays, np.inf)))


def planted_problem(seed, slack, model, max_paths=0, propagation_ms=0.0, **size):
    """A problem with three classes, whose bounds are `slack` times the delays of a routing that is not optimal.

    That routing is the best for other capacities, so meeting the bounds takes a search. Returns it too.
    """
    rng = np.random.default_rng(seed)
    problem = random_problem(seed, slack=None, **{"peak": 0.55} | size)
    links, count = problem.links, len(problem.demands.source)
    links = links.replace(propagation_ms=rng.uniform(0, propagation_ms, len(links.source)))
    demands = problem.demands.replace(max_paths=np.full(count, max_paths), service_class=rng.integers(3, size=count))
    problem = problem.replace(links=links, demands=demands)
    smaller = links.replace(capacity_mbps=links.capacity_mbps * rng.uniform(0.7, 1, len(links.source)))
    routing = optnet.run(FlowDeviation(effort=0), problem=problem.replace(links=smaller), seed=0, jobs=1).routing
    planted, bounds = audited(problem, routing, model, "congestion"), np.zeros(count)
    np.maximum.at(bounds, routing.demand, slack * planted.path_delay_ms)
    return problem.replace(demands=demands.replace(max_delay_ms=bounds)), planted
