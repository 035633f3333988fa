"""How far traffic can grow: the largest factor that is routed, and the smallest that is proved too much."""

import math

import numpy as np

import optnet
from optnet import BoolArray
from optnet_nodes.routing import RoutingResult
from optnet_nodes.routing.contract import Status
from optnet_nodes.topologies import RoutingProblem

from .result import Headroom, cause_of
from .scenarios import grown
from .sweeps import GrowthSweep, Prober

SMALLEST_FACTOR = 1e-6
_BEYOND_SOFT_CAPACITY = 1000


def scopes(problem: RoutingProblem) -> dict[str, BoolArray]:
    """Which classes grow: all of them, and then each that has traffic."""
    demands, every = problem.demands, np.arange(len(problem.classes))
    present = np.unique(demands.service_class[(demands.rate_mbps > 0) & (demands.source != demands.target)])
    return {"overall": np.isin(every, present)} | {problem.classes[only]: every == only for only in present}


def headroom(prober: Prober, today: RoutingResult, classes: BoolArray, tolerance: float) -> Headroom:
    """The headroom of these classes, with the others as they are in `today`'s problem."""
    problem = today.problem

    def route(factor: float) -> RoutingResult:
        return prober.route(grown(problem, np.where(classes, factor, 1.0)))[0]

    def edge(holding: Status, start: float, end: float) -> float:
        """The last factor with this status, in equal ratios from `start` to just short of `end`."""
        steps = max(1, math.ceil(abs(math.log(end / start)) / math.log1p(tolerance)))
        ratio = (end / start) ** (1 / steps)
        sweep = GrowthSweep(
            problem=problem,
            model=prober.model,
            holding=(holding,),
            steps=steps - 1,
            classes=classes,
            start=start,
            ratio=ratio,
        )
        return sweep.factor(prober.last_step(sweep))

    if today.status == "feasible":
        low, high = 1.0, _ceiling(prober, problem, classes)
        if high == math.inf or (too_much := route(high)).status == "feasible":
            return Headroom(factor=None, status="unlimited")
    else:
        low, high, too_much = SMALLEST_FACTOR, 1.0, today
        if (least := route(low)).status != "feasible":
            if least.status == "infeasible":
                return Headroom(factor=0.0, status="infeasible", infeasible_from=low, cause=cause_of(least))
            proved = edge("infeasible", high, low) if today.status == "infeasible" else None
            return Headroom(factor=0.0, status="unknown", infeasible_from=proved, cause=cause_of(least))
    # Near the edge a router may miss one routing and find the next, and then the search goes on from there.
    while True:
        factor = edge("feasible", low, high)
        if optnet.stopping():
            return Headroom(factor=factor, status="unknown")
        low = next_factor = min(factor * (1 + tolerance), high)
        if (beyond := too_much if next_factor == high else route(next_factor)).status != "feasible":
            break
    if beyond.status == "infeasible":
        return Headroom(factor=factor, status="infeasible", infeasible_from=next_factor, cause=cause_of(beyond))
    proved = edge("infeasible", high, next_factor) if too_much.status == "infeasible" else None
    return Headroom(factor=factor, status="unknown", infeasible_from=proved, cause=cause_of(beyond))


def _ceiling(prober: Prober, problem: RoutingProblem, classes: BoolArray) -> float:
    """A factor at which some node sends more than its links hold, or far more where capacities are soft."""
    demands, links, size = problem.demands, problem.links, len(problem.nodes)
    growing = classes[demands.service_class] & (demands.source != demands.target)
    sent = np.bincount(demands.source, demands.rate_mbps * growing, size)
    room = np.bincount(links.source, links.capacity_mbps, size)
    hard = prober.model.hard_capacity if prober.model else links.bpr is None
    full = float((room[sent > 0] / sent[sent > 0]).min(initial=math.inf))
    return max(full, 1.0) * (1.01 if hard else _BEYOND_SOFT_CAPACITY)
