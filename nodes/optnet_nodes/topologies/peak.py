"""The lowest peak utilization that any routing reaches, between two bounds.

It scales a problem's demands, so unlike a router it must be quick at any size, and needs no paths. A small problem
is a linear program. In a larger one, each group of sources mixes a few routings along trees so as to minimize a soft
maximum of the utilizations, for a bounded number of rounds.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optnet import FloatArray, IntArray

from .problem import RoutingProblem
from .shortest import shortest_trees

RELATIVE_GAP = 1e-4
_MAX_EXACT_FLOWS = 15_000
_MAX_ROUNDS = 300
_MAX_TREE_LINKS = 80_000_000
_GROUPS = 32
_SWEEPS = 6


@dataclass
class _Mix:
    """One group's routings, as a row of utilizations each, and their shares."""

    rows: FloatArray
    shares: FloatArray

    def offer(self, row: FloatArray) -> None:
        used = self.shares > 0
        self.rows, self.shares = np.vstack([self.rows[used], row]), np.append(self.shares[used], 0.0)

    def shift(self, utilization: FloatArray, sharpness: float) -> None:
        """A Newton step from the dearest routing in use to the cheapest, which changes `utilization` in place."""
        prices = _prices(utilization, sharpness)
        costs = self.rows @ prices
        dear, cheap = np.where(self.shares > 0, costs, -1).argmax(), costs.argmin()
        if (saving := costs[dear] - costs[cheap]) <= 0:
            return
        change = self.rows[cheap] - self.rows[dear]
        step = min(self.shares[dear], saving / (sharpness * (prices @ change**2) + 1e-300))
        # Newton's step is blind to links whose price is still next to nothing: none may rise far above the peak.
        rising = change > 0
        room = (utilization.max() + 1 / sharpness - utilization[rising]) / change[rising]
        step = room.min(initial=step)
        self.shares[[dear, cheap]] += -step, step
        utilization += step * change


def peak_utilization_range(problem: RoutingProblem) -> tuple[float, float]:
    """A peak that no routing stays below, and one that a routing reaches.

    Delay bounds and limits play no part, and demands without a path are left out.
    """
    demands, capacity = problem.demands, problem.links.capacity_mbps
    roots, row = np.unique(demands.source, return_inverse=True)
    matrix = np.zeros((len(roots), len(problem.nodes)))
    np.add.at(matrix, (row, demands.target), demands.rate_mbps)

    def cheapest(prices: FloatArray) -> FloatArray:
        # The small floor picks short paths among those that cost nothing.
        weights = (prices + 1e-7 / len(prices)) / capacity
        return _tree_loads(problem, weights, roots, matrix, min(len(roots), _GROUPS)) / capacity

    if not matrix.any() or not (rows := cheapest(np.ones(len(capacity)))).any():
        return 0.0, 0.0
    if len(roots) * len(capacity) <= _MAX_EXACT_FLOWS:
        unit = rows.sum(axis=0).max()
        reached = np.isfinite(shortest_trees(problem, np.ones(len(capacity)), roots).distance)
        if (exact := _exact_peak(problem, roots, matrix * reached / unit)) is not None:
            return exact * unit, exact * unit
    return _approached_peak(rows, cheapest, min(_MAX_ROUNDS, 10 + _MAX_TREE_LINKS // (len(roots) * len(capacity))))


def _exact_peak(problem: RoutingProblem, roots: IntArray, matrix: FloatArray) -> float | None:
    """The linear program over the share of each source's traffic on each link, or None if its solver fails."""
    from scipy import sparse
    from scipy.optimize import linprog

    links, rows = problem.links, np.arange(len(roots))
    matrix[rows, roots] = 0.0
    sent = matrix.sum(axis=1)
    arriving = matrix / np.where(sent > 0, sent, 1.0)[:, None]
    arriving[rows, roots] = -arriving.sum(axis=1)
    nodes, each_link = sparse.identity(len(problem.nodes), format="csc"), sparse.diags(1 / links.capacity_mbps)
    balance = sparse.kron(sparse.identity(len(roots)), nodes[:, links.target] - nodes[:, links.source])
    allowed = (links.source == roots[:, None]) | (True if problem.transit is None else problem.transit[links.source])
    solution = linprog(
        np.append(np.zeros(allowed.size), 1.0),
        A_ub=sparse.hstack([sparse.kron(sent[None], each_link), -np.ones((len(links.source), 1))]),
        b_ub=np.zeros(len(links.source)),
        A_eq=sparse.hstack([balance, np.zeros((matrix.size, 1))]),
        b_eq=arriving.ravel(),
        bounds=np.column_stack([np.zeros(allowed.size + 1), np.append(allowed, 2.0)]),
        method="highs-ipm",
    )
    return float(solution.fun) if solution.success else None


def _approached_peak(
    rows: FloatArray, cheapest: Callable[[FloatArray], FloatArray], rounds: int
) -> tuple[float, float]:
    """Start from each group's row of utilizations. `cheapest` gives such rows for prices on the links."""
    mixes, utilization = [_Mix(row[None], np.ones(1)) for row in rows], rows.sum(axis=0)
    lower, upper = 0.0, utilization.max()
    sharpness = 8 / upper
    for _ in range(rounds):
        prices = _prices(utilization, sharpness)
        rows = cheapest(prices)
        bound, soft_peak = rows.sum(axis=0) @ prices, utilization @ prices
        lower = max(lower, bound)
        if upper <= lower * (1 + RELATIVE_GAP):
            break
        if soft_peak - bound < 2 * (utilization.max() - soft_peak):
            sharpness *= 1.5
        for mix, added in zip(mixes, rows, strict=True):
            mix.offer(added)
        for mix in mixes * _SWEEPS:
            mix.shift(utilization, sharpness)
        upper = min(upper, utilization.max())
    return float(min(lower, upper)), float(upper)


def _prices(utilization: FloatArray, sharpness: float) -> FloatArray:
    """The soft maximum's gradient."""
    prices = np.exp(np.maximum(sharpness * (utilization - utilization.max()), -100))
    return np.asarray(prices / prices.sum())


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
