"""The check of a routing against its problem. It shares no code with the solver, and alone says `feasible`."""

import math

import numpy as np

from optnet import FloatArray, IntArray

from ..delay.contract import DelayModel
from ..topologies.problem import RoutingProblem
from .contract import Blame, Objective, Routing, RoutingResult

BOUND_TOLERANCE = 1e-6
RATE_TOLERANCE = 1e-9
DUST_SHARE = 1e-6


def audited(
    problem: RoutingProblem,
    routing: Routing,
    model: DelayModel,
    objective: Objective,
    *,
    proof: Blame | None = None,
    lower_bound: float | None = None,
    iterations: int = 0,
    relative_gap: float | None = None,
) -> RoutingResult:
    """Measure a routing and give it its status. `proof` is a reason why no routing can be feasible."""
    if defect := misplaced_paths(problem, routing):
        raise ValueError(defect)
    links = problem.links
    class_loads = routing.loads(problem)
    loads = class_loads if model.by_class else class_loads.sum(axis=1, keepdims=True)
    utilization = class_loads.sum(axis=1) / links.capacity_mbps
    full = (utilization >= 1) & (model.hard_capacity or objective == "congestion")
    unstable = full[:, None] & model.hard_capacity
    link_delay = np.where(unstable, np.inf, model.on(problem)(np.where(unstable, 0.0, loads))[0])
    link_delay += links.propagation_ms[:, None]
    path_delay = routing.along(problem, link_delay)
    bound = routing.bounds(problem)
    late = ~(path_delay <= bound * (1 + BOUND_TOLERANCE))
    excess = np.subtract(path_delay, bound, out=np.zeros_like(bound), where=~(path_delay <= bound))

    unserved = _unrouted(problem, routing) or _overload(problem, routing, utilization, full)
    fault = unserved or _broken_limit(problem, routing) or _lateness(problem, routing, link_delay, path_delay, late)
    value = None if unserved else _value(problem, model, objective, loads, utilization)
    if lower_bound is not None and value is not None and math.isclose(lower_bound, value, rel_tol=1e-12):
        lower_bound = min(lower_bound, value)  # only rounding can put it above
    return RoutingResult(
        status="feasible" if fault is None else "not-found" if proof is None else "infeasible",
        objective=value,
        lower_bound=lower_bound,
        objective_name=objective,
        delay_model=model.name,
        blame=fault and (proof or fault),
        max_violation_ms=excess.max(initial=0.0),
        violating_paths=int(late.sum()),
        iterations=iterations,
        relative_gap=relative_gap,
        problem=problem,
        routing=routing,
        path_delay_ms=path_delay,
        link_load_mbps=class_loads,
        link_delay_ms=np.broadcast_to(link_delay, class_loads.shape).copy(),
    )


def demand_name(problem: RoutingProblem, demand: int) -> str:
    """A demand as a message names it."""
    return f"demand {demand} ({problem.demand_name(demand)})"


def link_name(problem: RoutingProblem, link: int) -> str:
    """A link as a message names it."""
    return f"link {link} ({problem.link_name(link)})"


def and_others(positions: IntArray) -> str:
    """The end of a message that names only the first of `positions`."""
    return f" (and {len(positions) - 1} more like it)" if len(positions) > 1 else ""


def _value(
    problem: RoutingProblem, model: DelayModel, objective: Objective, loads: FloatArray, utilization: FloatArray
) -> float:
    match objective:
        case "congestion":
            return float((utilization / (1 - utilization)).sum())
        case "total-utilization":
            return float(utilization.sum())
        case "peak-utilization":
            return float(utilization.max(initial=0.0))
        case "equilibrium":
            return model.integral(problem, loads) + float(loads.sum(axis=1) @ problem.links.propagation_ms)


def misplaced_paths(problem: RoutingProblem, routing: Routing) -> str | None:
    """What is wrong, unless each path leads from its demand's source to its target through nodes that allow it."""
    demands, moving = problem.demands, routing.hops > 0
    tails, heads = problem.links.source[routing.links], problem.links.target[routing.links]
    first, last = routing.start[:-1][moving], routing.start[1:][moving] - 1
    came_from = np.roll(heads, 1)
    came_from[first] = demands.source[routing.demand[moving]]
    ends = demands.source[routing.demand]
    ends[moving] = heads[last]
    if (came_from != tails).any() or (ends != demands.target[routing.demand]).any():
        return "a path does not lead from its demand's source to its target"
    if problem.transit is not None and not np.delete(problem.transit[heads], last).all():
        return "a path crosses a node that carries no transit traffic"
    return None


def _unrouted(problem: RoutingProblem, routing: Routing) -> Blame | None:
    rates = problem.demands.rate_mbps
    carried = np.bincount(routing.demand, routing.rate_mbps, len(rates))
    short = np.flatnonzero(~(np.abs(carried - rates) <= RATE_TOLERANCE * rates))
    if not len(short):
        return None
    message = f"{demand_name(problem, short[0])} gets {carried[short[0]]:.6g} of its {rates[short[0]]:.6g} Mbit/s"
    return Blame(cause="unrouted", message=message + and_others(short), demands=tuple(short.tolist()))


def _overload(problem: RoutingProblem, routing: Routing, utilization: FloatArray, full: np.ndarray) -> Blame | None:
    if not full.any():
        return None
    links = np.flatnonzero(full)[np.argsort(-utilization[full])]
    crossing = routing.rate_mbps * routing.along(problem, full[:, None].astype(float))
    message = f"{link_name(problem, links[0])} is loaded to {utilization[links[0]]:.1%} of its capacity"
    demands = _worst_first(routing.demand, crossing)
    return Blame(
        cause="overload",
        message=message + and_others(links),
        demands=tuple(demands.tolist()),
        links=tuple(links.tolist()),
    )


def _broken_limit(problem: RoutingProblem, routing: Routing) -> Blame | None:
    demands, owner = problem.demands, routing.demand
    paths = np.bincount(owner, minlength=len(demands.source))
    faults = {
        "a path with more hops than its limit": (demands.max_hops[owner] > 0)
        & (routing.hops > demands.max_hops[owner]),
        "more paths than its limit": ((demands.max_paths > 0) & (paths > demands.max_paths))[owner],
        "a path with next to no traffic": ~(routing.rate_mbps > DUST_SHARE * demands.rate_mbps[owner]),
    }
    for fault, where in faults.items():
        if where.any():
            blamed = np.unique(owner[where])
            message = f"{demand_name(problem, blamed[0])} has {fault}{and_others(blamed)}"
            return Blame(cause="limit", message=message, demands=tuple(blamed.tolist()))
    return None


def _lateness(
    problem: RoutingProblem, routing: Routing, link_delay: FloatArray, path_delay: FloatArray, late: np.ndarray
) -> Blame | None:
    if not late.any():
        return None
    bound = routing.bounds(problem)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(late, np.nan_to_num(path_delay / bound, nan=np.inf), 0.0)
    worst, demands = int(ratio.argmax()), _worst_first(routing.demand, ratio)
    crossed = routing.links[np.repeat(late, routing.hops)]
    queueing = link_delay.max(axis=1) - problem.links.propagation_ms
    links = _worst_first(crossed, np.bincount(crossed)[crossed] * queueing[crossed])
    message = (
        f"{demand_name(problem, demands[0])} has a path of {path_delay[worst]:.6g} ms, "
        f"over its bound of {bound[worst]:.6g} ms{and_others(demands)}"
    )
    return Blame(cause="delay", message=message, demands=tuple(demands.tolist()), links=tuple(links.tolist()))


def _worst_first(positions: IntArray, badness: FloatArray) -> IntArray:
    """The positions whose badness is positive, each once."""
    ranked = positions[np.argsort(-badness, kind="stable")[: np.count_nonzero(badness > 0)]]
    return ranked[np.sort(np.unique(ranked, return_index=True)[1])]
