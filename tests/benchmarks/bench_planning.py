"""Capacity planning, ECMP and reading problems"""

import itertools
from collections import Counter

import networkx as nx
import numpy as np

import optnet
from optnet_nodes.routing import ECMP, FlowDeviation
from optnet_nodes.topologies import read_problem

from .harness import Figures, timed, verdict

PEERS = ["networkx"]
PROBLEMS = 40
OPTIONS = 9


def run(data):
    yield upgrades(data)
    yield headroom(data)
    yield ecmp(data)
    yield reading(data)


def feasible(problem):
    return optnet.run(FlowDeviation(effort=0), problem=problem, seed=0, jobs=1).status == "feasible"


def plan(problem, **inputs):
    return optnet.run("capacity-planning", problem=problem, failures=[], seed=0, jobs=1, **inputs)


def upgrade_case(data, seed):
    """A problem of the paper's size with more traffic, and offers on the links that were busiest before."""
    rng, path = np.random.default_rng(seed), data / "routing" / f"random-{seed % 4}.json"
    load = optnet.run(FlowDeviation(), problem=path, seed=0, jobs=1).link_load_mbps.sum(axis=1)
    problem = read_problem(path, scale=rng.uniform(1.02, 1.12))
    capacity = problem.links.capacity_mbps
    links = rng.choice(np.argsort(-load / capacity)[: OPTIONS + 3], OPTIONS, replace=False)
    return problem, [(int(link), capacity[link] * rng.uniform(1.5, 3), int(rng.integers(1, 30))) for link in links]


def brute_force(problem, options):
    """The cost of the first feasible set in order of cost, and the routings that it took."""
    subsets = [subset for size in range(OPTIONS + 1) for subset in itertools.combinations(options, size)]
    for tried, subset in enumerate(sorted(subsets, key=lambda subset: sum(cost for *_, cost in subset)), 1):
        capacity = problem.links.capacity_mbps.copy()
        for link, larger, _ in subset:
            capacity[link] = larger
        if feasible(problem.replace(links=problem.links.replace(capacity_mbps=capacity))):
            return sum(cost for *_, cost in subset), tried
    return None, len(subsets)


def upgrades(data):
    totals = Counter()
    for seed in range(PROBLEMS):
        problem, options = upgrade_case(data, seed)
        seconds, result = timed(lambda p=problem, o=options: plan(p, upgrade_options=o, headroom=False))
        brute_seconds, (cost, tried) = timed(lambda p=problem, o=options: brute_force(p, o))
        totals.update(
            same=result.upgrades.cost == cost,
            buying=bool(cost),
            routings=result.routings,
            seconds=seconds,
            tried=tried,
            brute_seconds=brute_seconds,
        )
    return Figures(
        "The cheapest upgrades against brute force",
        f"{PROBLEMS} problems of 10 nodes with binding bounds, 2 to 12% more traffic and {OPTIONS} priced options; "
        f"{totals['buying']} are made feasible by some of them. Brute force routes every set in order of cost, until "
        "one is feasible. CPU seconds.",
        ["same answer", "routings", "seconds", "brute force routings", "brute force seconds", "target: all the same"],
        [
            [
                f"{totals['same']} of {PROBLEMS}",
                *(totals[key] for key in ("routings", "seconds", "tried", "brute_seconds")),
                verdict(totals["same"] == PROBLEMS),
            ]
        ],
    )


def headroom(data):
    rows, grid = [], np.arange(0.9, 1.45, 0.005)
    for name in ("random-0", "random-1", "random-2", "random-3", "polska", "the embedded problem"):
        problem = read_problem(None if " " in name else data / "routing" / f"{name}.json")
        found = plan(problem).headroom["overall"]
        scanned = max(float(factor) for factor in grid if feasible(read_problem(problem, scale=factor)))
        rows.append([name, found.factor, found.infeasible_from, scanned, verdict(found.factor >= scanned / 1.005)])
    return Figures(
        "Headroom against a scan",
        "The largest factor on all traffic that is routed. The scan routes every factor from 0.9 to 1.45, 0.005 apart.",
        ["problem", "routed up to", "proved infeasible from", "scan", "target: within 0.5% of the scan"],
        rows,
    )


def networkx_ecmp(problem):
    """Link loads alone, by passing each target's traffic down its graph of shortest paths."""
    links, demands = problem.links, problem.demands
    backward, loads = nx.MultiDiGraph(), np.zeros(len(links.source))
    for link, ends in enumerate(zip(links.target.tolist(), links.source.tolist(), strict=True)):
        backward.add_edge(*ends, link, weight=float(links.igp_weight[link]))
    for target in np.unique(demands.target).tolist():
        distance, mine = nx.single_source_dijkstra_path_length(backward, target), demands.target == target
        waiting = np.bincount(demands.source[mine], demands.rate_mbps[mine], len(problem.nodes)).tolist()
        for node in reversed(distance):
            leaving = backward.in_edges(node, keys=True, data="weight")
            hops = [(head, link) for head, _, link, weight in leaving if distance[head] + weight == distance[node]]
            for head, link in hops:
                loads[link] += waiting[node] / len(hops)
                waiting[head] += waiting[node] / len(hops)
    return loads


def ecmp(data):
    rows = []
    for name in ("Geant2012", "rf1755_real_hard", "Cogentco"):
        problem = read_problem(data / "topologies" / "repetita" / f"{name}.graph")
        seconds, result = timed(lambda p=problem: optnet.run(ECMP(), problem=p, jobs=1), 5)
        peer_seconds, loads = timed(lambda p=problem: networkx_ecmp(p), 5)
        difference = float(np.abs(result.link_load_mbps.sum(axis=1) - loads).max() / loads.max())
        rows.append([name, len(result.routing.demand), seconds, peer_seconds, peer_seconds / seconds, difference])
    return Figures(
        "ECMP",
        "optnet lists and audits every path; the networkx script gives link loads only. CPU seconds, median of 5.",
        ["network", "paths", "optnet", "networkx", "ratio", "largest difference in load, relative"],
        rows,
    )


def reading(data):
    rows = []
    for name in ("Cogentco", "Kdl"):
        for suffix, peer in (("gml", read_zoo_gml), ("graphml", nx.read_graphml)):
            path = data / "topologies" / "zoo" / f"{name}.{suffix}"
            seconds, _ = timed(lambda p=path: read_problem(p, capacity_mbps=1000, demands=[]), 5)
            peer_seconds, _ = timed(lambda p=path, read=peer: read(p), 5)
            rows.append([path.name, seconds, peer_seconds, peer_seconds / seconds])
    return Figures(
        "Reading the Topology Zoo",
        "optnet also derives capacities and delays. networkx is told to allow parallel links and repeated labels. "
        "CPU seconds, median of 5.",
        ["file", "optnet", "networkx", "ratio"],
        rows,
    )


def read_zoo_gml(path):
    return nx.parse_gml(path.read_text().replace("graph [", "graph [ multigraph 1", 1), label="id")
