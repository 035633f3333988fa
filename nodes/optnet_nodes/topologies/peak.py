"""The lowest peak utilization that any routing reaches, between two bounds.

It scales a problem's demands, so unlike a router it must be quick at any size, and needs no paths: each group of
sources mixes a few routings along trees, so as to minimize a soft maximum of the utilizations.
"""

from dataclasses import dataclass

import numpy as np

from optnet import FloatArray, IntArray

from .problem import RoutingProblem
from .shortest import shortest_trees

RELATIVE_GAP = 1e-4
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
    mixes, utilization = [_Mix(row[None], np.ones(1)) for row in rows], rows.sum(axis=0)
    lower, upper = 0.0, utilization.max()
    sharpness = 8 / upper
    for _ in range(min(_MAX_ROUNDS, 10 + _MAX_TREE_LINKS // (len(roots) * len(capacity)))):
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
