"""Proofs that no routing meets the delay bounds. They assume of the delay model only that it is increasing."""

import numpy as np

from optnet import FloatArray, IntArray

from ..audit import BOUND_TOLERANCE, and_others, demand_name
from ..contract import Blame
from .flows import Flows
from .proofs import listed_links

_FORCING_ROUNDS = 4
_LINKS_PER_ROUND = 8
_MOST_STRIDES = 300


def too_tight(flows: Flows) -> Blame | None:
    """Bounds below the delay of the empty network, which load can only raise."""
    return _late_under(flows, flows.empty_delay, "in the empty network")


def unavoidable_load(flows: Flows) -> Blame | None:
    """Bounds below the delay under the loads that no routing avoids, sought on the slow links of late paths.

    A demand must cross a link if all its other paths are too slow. That slows the link, and may force further demands.
    """
    paths, demands, capacity = flows.paths, flows.pool.demands, flows.problem.links.capacity_mbps
    suspects = _slow_links(flows)
    forced, least_delay = np.zeros_like(flows.loads.load), flows.empty_delay
    for turn in range(1, _FORCING_ROUNDS + 1):
        before = forced.sum()
        for link in suspects[: turn * _LINKS_PER_ROUND, None]:
            crossing = paths.crossings(link, least_delay, punctual=True) > 0
            forced[link] = np.bincount(demands["service"], demands["rate"] * crossing, forced.shape[1])
        if forced.sum() == before:
            break
        # Any smaller load gives a valid proof too, and the model knows none above capacity.
        stable = forced / np.maximum(forced.sum(axis=1) / capacity * (1 + 1e-9), 1.0)[:, None]
        least_delay = flows.delays_under(stable)
        links = np.argsort((flows.empty_delay - least_delay).min(axis=1))[: np.count_nonzero(forced.any(axis=1))]
        if blame := _late_under(flows, least_delay, f"under the load that must cross {listed_links(flows, links)}"):
            return blame.replace(cause="delay", links=tuple(links.tolist()))
    return None


def total_delay(flows: Flows) -> Blame | None:
    """Demands of one class whose rates times their delays must add up to more than their bounds allow.

    Under any prices on the links, that sum is at least what the demands pay on their cheapest paths, less each link's
    greatest profit, `load * (price - delay)`. The prices are the marginal delays of the class's present loads.
    """
    demands, load, bound = flows.pool.demands, flows.loads.load, flows.paths.loosest_bounds()
    for service in np.unique(demands["service"]).tolist():
        alone = load * (np.arange(load.shape[1]) == service)
        rise = alone * flows.link_delays(alone)[1][:, service]
        prices, profit = flows.delays_under(alone) + rise, (alone * rise)[:, service]
        margin = (flows.paths.cheapest(prices, flows.empty_delay) - bound * (1 + BOUND_TOLERANCE)).clip(0)
        margin *= demands["rate"] * (demands["service"] == service)
        surplus = margin.sum() - profit.sum()
        if surplus > 0 and _profits_stay_below(flows, service, prices, profit + _shared(0.99 * surplus, profit)):
            blamed = flows.paths.positions[np.argsort(-margin, kind="stable")[: np.count_nonzero(margin)]]
            links = np.argsort(-profit, kind="stable")[: np.count_nonzero(profit > 0.1 * profit.max())]
            message = (
                f"under any routing, the mean delay of {demand_name(flows.problem, blamed[0])}{and_others(blamed)} "
                f"is above what the bounds allow; most of the waiting is on {listed_links(flows, links)}"
            )
            return Blame(cause="delay", message=message, demands=tuple(blamed.tolist()), links=tuple(links.tolist()))
    return None


def _shared(amount: float, weights: FloatArray) -> FloatArray:
    """Half of `amount` evenly, and half by weight."""
    return np.asarray(amount / 2 * (1 / len(weights) + weights / (weights.sum() or 1.0)))


def _profits_stay_below(flows: Flows, service: int, prices: FloatArray, limit: FloatArray) -> bool:
    """Whether that holds at every load. Delay only rises, so each load clears all up to `limit / (price - delay)`."""
    loads = np.zeros_like(prices)
    end = flows.problem.links.capacity_mbps if flows.model.hard_capacity else np.inf
    for _ in range(_MOST_STRIDES):
        per_load = (prices - flows.delays_under(loads))[:, service]
        cleared = np.divide(limit, per_load, out=np.full_like(limit, np.inf), where=per_load > 0)
        if (cleared >= end).all():
            return True
        loads[:, service] = np.where(cleared < end, cleared, loads[:, service])
    return False


def _slow_links(flows: Flows) -> IntArray:
    """The links of the used paths that are late, by how much of that lateness their loads explain."""
    paths, loads = flows.pool.paths, flows.loads
    late = paths[(paths["rate"] > 0) & (paths["lateness"] > 0)]
    blame = np.zeros(len(loads.links))
    for path in late[np.argsort(-late["lateness"], kind="stable")[:100]]:
        blame[flows.pool.hops[path["first"] : path["end"]]] += path["lateness"] / path["bound"]
    blame *= (loads.delay - flows.empty_delay).max(axis=1)
    return np.argsort(-blame, kind="stable")[: np.count_nonzero(blame > 0)]


def _late_under(flows: Flows, least_delay: FloatArray, circumstance: str) -> Blame | None:
    bound = flows.paths.loosest_bounds()
    if not np.isfinite(bound).any():
        return None
    fastest = flows.paths.cheapest(least_delay)
    late = np.flatnonzero(fastest > bound * (1 + BOUND_TOLERANCE))
    if not len(late):
        return None
    late = late[np.argsort(bound[late] / fastest[late], kind="stable")]
    demands = flows.paths.positions[late]
    message = (
        f"{demand_name(flows.problem, demands[0])} has a bound of {bound[late[0]]:.6g} ms, but needs "
        f"{fastest[late[0]]:.6g} ms {circumstance}{and_others(late)}"
    )
    return Blame(cause="bound", message=message, demands=tuple(demands.tolist()))
