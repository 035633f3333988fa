"""The check of a routing to start from. The kernels trust every position in it."""

import numpy as np

from optnet import InputError, IntArray

from ..topologies.problem import RoutingProblem
from .audit import misplaced_paths
from .contract import Routing


def check_start(problem: RoutingProblem, start: Routing) -> None:
    """Refuse a routing of other links or demands."""
    count = len(start.demand)
    fits = (
        len(start.rate_mbps) == len(start.start) - 1 == count
        and (start.max_delay_ms is None or (len(start.max_delay_ms) == count and (start.max_delay_ms > 0).all()))
        and (start.start[0], start.start[-1]) == (0, len(start.links))
        and (np.isfinite(start.rate_mbps) & (start.rate_mbps >= 0)).all()
        and _within(start.hops, len(problem.nodes)).all()
        and _within(start.demand, len(problem.demands.source)).all()
        and _within(start.links, len(problem.links.source)).all()
    )
    fault = misplaced_paths(problem, start) if fits else "its arrays do not fit the problem's links and demands"
    if fault:
        raise InputError(f"start is no routing of this problem: {fault}")


def _within(positions: IntArray, count: int) -> np.ndarray:
    return (positions >= 0) & (positions < count)
