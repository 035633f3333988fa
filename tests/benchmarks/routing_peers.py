"""The router's peers. Each function builds its peer's model, and returns a function that solves it."""

import os
from itertools import islice, pairwise

import networkx as nx
import numpy as np
from scipy.sparse import csc_matrix, diags

PATHS_PER_DEMAND = 8
IPOPT_SECONDS = 40


def shortest_paths(problem):
    """Each demand's 8 shortest paths in the empty network: their demands, and a matrix of links by paths."""
    links, graph = problem.links, nx.DiGraph()
    for link, (source, target) in enumerate(zip(links.source, links.target, strict=True)):
        graph.add_edge(source, target, link=link, delay=1 / links.capacity_mbps[link])
    owners, cells = [], []
    for demand, ends in enumerate(zip(problem.demands.source, problem.demands.target, strict=True)):
        for path in islice(nx.shortest_simple_paths(graph, *ends, weight="delay"), PATHS_PER_DEMAND):
            cells += [(graph.edges[edge]["link"], len(owners)) for edge in pairwise(path)]
            owners.append(demand)
    return np.array(owners), csc_matrix((np.ones(len(cells)), np.transpose(cells)), (len(links.source), len(owners)))


def ipopt(problem):
    """Equation 1 of the paper as it stands, from even shares, with the links' loads as variables to keep it sparse."""
    import casadi

    owners, crossing = shortest_paths(problem)
    capacity, demands = problem.links.capacity_mbps, problem.demands
    usage = csc_matrix(diags(1 / capacity) @ crossing @ diags(demands.rate_mbps[owners]))
    membership = csc_matrix((np.ones(len(owners)), (owners, np.arange(len(owners)))))
    shares, utilization = casadi.SX.sym("shares", len(owners)), casadi.SX.sym("utilization", len(capacity))
    delays = casadi.DM(csc_matrix(crossing.T)) @ (problem.packet_bytes * 8 / 1000 / capacity / (1 - utilization))
    equalities = casadi.vertcat(casadi.DM(usage) @ shares - utilization, casadi.DM(membership) @ shares - 1)
    program = {
        "x": casadi.vertcat(shares, utilization),
        "f": casadi.sum1(utilization / (1 - utilization)),
        "g": casadi.vertcat(equalities, shares * (delays / demands.max_delay_ms[owners] - 1)),
    }
    options = {"print_level": 0, "sb": "yes", "max_cpu_time": IPOPT_SECONDS}
    solver = casadi.nlpsol("routing", "ipopt", program, {"print_time": False, "ipopt": options})
    even = 1 / np.bincount(owners)[owners]
    arguments = {
        "x0": np.append(even, np.minimum(usage @ even, 0.9)),
        "lbx": 0,
        "ubx": np.append(np.ones(len(owners)), np.full(len(capacity), 0.999)),
        "lbg": np.append(np.zeros(equalities.shape[0]), np.full(len(owners), -np.inf)),
        "ubg": 0,
    }

    def solve():
        found = solver(**arguments)
        values = found["g"].full().ravel()
        feasible = max(values.max(), (arguments["lbg"] - values).max()) <= 1e-6
        return float(found["f"]) if feasible else None

    return solve


def scip(problem, seconds=15):
    """The exact optimum over the same paths, as a convex program with a switch per path."""
    from pyscipopt import Model, quicksum

    owners, crossing = shortest_paths(problem)
    capacity, demands, model = problem.links.capacity_mbps, problem.demands, Model()
    model.hideOutput()
    model.setParams({"limits/time": seconds, "limits/gap": 1e-5, "timing/clocktype": 1})
    shares = [model.addVar(ub=1) for _ in owners]
    stretch = [model.addVar(lb=1, ub=50) for _ in capacity]
    for link, row in enumerate(crossing.tocsr()):
        spare = model.addVar(lb=0.02, ub=1)
        load = quicksum(demands.rate_mbps[owners[path]] * shares[path] for path in row.indices)
        model.addCons(spare == 1 - load / capacity[link])
        model.addCons(stretch[link] >= spare**-1)
    for path, demand in enumerate(owners):
        used, links = model.addVar(vtype="B"), crossing[:, path].indices
        delay = quicksum(problem.packet_bytes * 8 / 1000 / capacity[link] * stretch[link] for link in links)
        model.addCons(shares[path] <= used)
        model.addConsIndicator(delay <= demands.max_delay_ms[demand], used)
    for demand in range(len(demands.source)):
        model.addCons(quicksum(shares[path] for path in np.flatnonzero(owners == demand)) == 1)
    model.setObjective(quicksum(stretch) - len(capacity))

    def solve():
        model.optimize()
        return model.getObjVal() if model.getNSols() else None

    return solve


def aequilibrae(problem, gap):
    """Bi-conjugate Frank-Wolfe. The solver returns the links' loads."""
    os.environ["AEQ_SHOW_PROGRESS"] = "FALSE"
    import pandas as pd
    from aequilibrae.matrix import AequilibraeMatrix
    from aequilibrae.routing import Network
    from aequilibrae.traffic import TrafficAssignment, TrafficClass
    from aequilibrae.traffic.vdf import bpr

    links, demands, costs = problem.links, problem.demands, problem.links.bpr
    closed = np.array([], int) if problem.transit is None else np.flatnonzero(~problem.transit)
    zones = np.union1d(np.union1d(demands.source, demands.target), closed)
    trips = np.zeros((len(zones), len(zones)))
    np.add.at(trips, (zones.searchsorted(demands.source), zones.searchsorted(demands.target)), demands.rate_mbps)
    matrix = AequilibraeMatrix(index=zones + 1)
    matrix["trips"] = trips
    numbers = np.arange(1, len(links.source) + 1)
    columns = {"link_id": numbers, "a_node": links.source + 1, "b_node": links.target + 1, "direction": 1, "modes": "c"}
    # It takes no time of zero and no power below 1. Links with such a power have no congestion term.
    columns |= {"time": np.maximum(costs.free_flow, 1e-9), "b": costs.b, "power": np.maximum(costs.power, 1)}
    network = Network(
        pd.DataFrame(columns | {"capacity": links.capacity_mbps, "fixed": costs.fixed}), centroids=zones + 1
    )
    options = {"block_centroid_flows": bool(len(closed))}

    def solve():
        cars = TrafficClass(mode="c", cost="time", demand=matrix, fixed_cost_field="fixed", graph_options=options)
        assignment = TrafficAssignment(
            network=network,
            classes=[cars],
            time_field="time",
            capacity_field="capacity",
            vdf=bpr,
            name_mapping={"alpha": "b", "beta": "power"},
            algorithm="bfw",
        )
        return assignment.execute(max_iterations=5000, rgap=gap, cores=1)["PCE_tot"].loc[numbers].to_numpy()

    return solve
