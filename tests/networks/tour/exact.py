"""Random profitable tour problems, and their optimum by dynamic programming over all subsets."""

import numpy as np


def random_problem(customers, seed, asymmetric=False):
    rng = np.random.default_rng(seed)
    positions = rng.uniform(0, 100, (customers + 1, 2)).tolist()
    weights = rng.integers(1, 20, customers).tolist()
    profits = (rng.uniform(0.2, 2, customers) * 170 / customers**0.5).tolist()
    problem = {
        "capacity": sum(weights) * rng.uniform(0.25, 0.8),
        "depot": dict(zip("xy", positions[0], strict=True)),
        "customers": [
            {"x": x, "y": y, "profit": profit, "weight": weight}
            for (x, y), profit, weight in zip(positions[1:], profits, weights, strict=True)
        ],
    }
    return problem | {"distances": rng.uniform(5, 120, (customers + 1,) * 2).tolist()} if asymmetric else problem


def distances(problem):
    if "distances" in problem:
        return np.array(problem["distances"])
    positions = np.array([[place["x"], place["y"]] for place in [problem["depot"], *problem["customers"]]])
    return np.linalg.norm(positions[:, None] - positions, axis=2)


def optimum(problem):
    legs, count = distances(problem), len(problem["customers"])
    members = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    shortest = np.full(members.shape, np.inf)  # from the depot through a subset, by the customer it ends at
    shortest[1 << np.arange(count), np.arange(count)] = legs[0, 1:]
    for size in range(2, count + 1):
        for last in range(count):
            subsets = np.flatnonzero((members.sum(axis=1) == size) & (members[:, last] == 1))
            shortest[subsets, last] = (shortest[subsets ^ (1 << last)] + legs[1:, last + 1]).min(axis=1)
    revenue, weight = (members @ [customer[key] for customer in problem["customers"]] for key in ("profit", "weight"))
    profits = revenue - (shortest + legs[1:, 0]).min(axis=1)
    return max(0, profits[weight <= problem["capacity"]].max())
