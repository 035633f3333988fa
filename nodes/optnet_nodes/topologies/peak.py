"""The lowest peak utilization that any routing reaches, as a linear program over trees of shortest paths.

It scales a problem's demands, so unlike a router it must work when they are far above the capacities.
"""

import numpy as np

from optnet import BoolArray, FloatArray, IntArray

from .problem import RoutingProblem
from .shortest import shortest_trees

RELATIVE_GAP = 1e-4
_MAX_ROUNDS = 300
_GROUPS = 64
_CROWDING = 8
_IDLE_ROUNDS = 4
_WATCHED_ABOVE = 0.8


def lowest_peak_utilization(problem: RoutingProblem) -> float:
    """A peak that a routing reaches, within `RELATIVE_GAP` of the lowest. Bounds and limits play no part.

    Demands without a path are left out. A column of the program routes one group of sources on their trees;
    the links' dual prices choose the next trees, and their total cost bounds the peak from below.
    """
    demands, capacity = problem.demands, problem.links.capacity_mbps
    roots, row = np.unique(demands.source, return_inverse=True)
    matrix = np.zeros((len(roots), len(problem.nodes)))
    np.add.at(matrix, (row, demands.target), demands.rate_mbps)
    groups = min(len(roots), _GROUPS)

    def utilizations(prices: FloatArray) -> FloatArray:
        # The small floor picks short paths among those that cost nothing.
        return _tree_loads(problem, (prices + 1e-7 / len(prices)) / capacity, roots, matrix, groups) / capacity

    steady = np.full(len(capacity), 1 / len(capacity))
    columns = utilizations(steady)
    unit = columns.sum(axis=0).max(initial=0.0)
    if not unit:
        return 0.0
    columns, owner, lower = columns / unit, np.arange(groups), 0.0
    watched, idle = columns.sum(axis=0) > _WATCHED_ABOVE, np.zeros(groups, np.int64)
    for _ in range(_MAX_ROUNDS):
        prices, shares, mixed = _best_mix(columns, owner, groups, watched)
        idle = np.where(shares > 0, 0, idle + 1)
        columns, owner, idle = (part[idle <= _IDLE_ROUNDS] for part in (columns, owner, idle))
        peak = mixed.max()
        # Prices on the bottleneck alone send traffic onto the next busiest links, so those are given a price too.
        crowding = np.exp(_CROWDING * (mixed / peak - 1))
        for trial in (prices, 0.7 * steady + 0.3 * prices, 0.9 * prices + 0.1 * crowding / crowding.sum()):
            added = utilizations(trial) / unit
            columns, owner = np.vstack([columns, added]), np.append(owner, np.arange(groups))
            if (bound := added.sum(axis=0) @ trial) > lower:
                lower, steady = bound, trial
        if peak <= lower * (1 + RELATIVE_GAP):
            break
        idle = np.pad(idle, (0, len(owner) - len(idle)))
    return float(peak * unit)


def _tree_loads(
    problem: RoutingProblem, weights: FloatArray, roots: IntArray, matrix: FloatArray, groups: int
) -> FloatArray:
    """Each group's load on each link, when every source sends along its tree."""
    distance, link = shortest_trees(problem, weights, roots)
    rows, size = np.arange(len(roots)), len(weights)
    through = np.where(link >= 0, matrix, 0.0)
    for farthest in np.argsort(-distance, axis=1).T:
        through[rows, problem.links.source[link[rows, farthest]]] += through[rows, farthest] * (
            link[rows, farthest] >= 0
        )
    cells = (rows * groups // len(roots))[:, None] * size + link
    return np.asarray(np.bincount(cells[link >= 0], through[link >= 0], groups * size), float).reshape(groups, size)


def _best_mix(
    columns: FloatArray, owner: IntArray, groups: int, watched: BoolArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The links' prices, the columns' shares and the utilizations in the mix with the lowest peak.

    Only the `watched` links are constraints. Any other that rises above them is added to those, in place.
    """
    from scipy.optimize import linprog
    from scipy.sparse import csr_array

    count, links = columns.shape
    while True:
        solution = linprog(
            np.append(np.zeros(count), 1.0),
            A_ub=np.column_stack([columns.T[watched], -np.ones(watched.sum())]),
            b_ub=np.zeros(watched.sum()),
            A_eq=csr_array((np.ones(count), (owner, np.arange(count))), shape=(groups, count + 1)),
            b_eq=np.ones(groups),
            options={"presolve": False},
        )
        mixed = solution.x[:-1] @ columns
        if not (above := ~watched & (mixed > solution.fun)).any():
            prices = np.zeros(links)
            prices[watched] = np.maximum(-solution.ineqlin.marginals, 0.0)
            return prices, solution.x[:-1], mixed
        watched |= above
