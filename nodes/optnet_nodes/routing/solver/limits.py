"""Meeting the least share and the limits on paths per demand."""

import math

import numpy as np

import optnet
from optnet import FloatArray, IntArray

from .bounds import enforce
from .flows import Flows
from .merit import price_paths
from .pricing import UNLIMITED

_DIVES = 25
_ROUNDINGS = 50
_FORBIDDING = 1e40
"""A stiffness under which a new path is late only if all paths are."""


def thin_paths(flows: Flows, min_share: float, pinned: bool = False) -> IntArray:
    """The used paths, or else the pinned ones, below `min_share`; but of a demand only the thinnest."""
    shares = flows.paths.shares()
    thin = (flows.pool.paths["pinned"] if pinned else shares > 0) & (shares < min_share)
    if not thin.any():
        return np.flatnonzero(thin)
    thinnest = flows.paths.least_by_demand(np.where(thin, shares, np.inf))
    return thinnest[thin[thinnest]]


def merge_away(flows: Flows, chosen: IntArray) -> None:
    """Move the traffic of paths of different demands to their demands' largest other paths."""
    paths = flows.pool.paths
    rates, paths["rate"][chosen] = paths["rate"][chosen], -1.0
    paths["rate"][flows.paths.least_by_demand(-paths["rate"])[paths["demand"][chosen]]] += rates
    paths["rate"][chosen] = 0.0
    flows.reload()


def merge_thin(flows: Flows, min_share: float) -> None:
    """Leave no used path below `min_share`, whatever that does to delays."""
    while len(thin := thin_paths(flows, min_share)):
        merge_away(flows, thin)


def hold(flows: Flows, chosen: IntArray, share: float) -> bool:
    """Raise paths of different demands to `share` and keep them there. False if the others cannot give that much."""
    paths, totals = flows.pool.paths, flows.pool.demands["rate"]
    owner = paths["demand"]
    paths["floor"][chosen] = share * (1 + 1e-9) * totals[owner[chosen]]
    spare, free = (paths["rate"] - paths["floor"]).clip(0), totals - np.bincount(owner, paths["floor"])
    if (free < 0).any():
        return False
    paths["rate"] = paths["floor"] + spare * (free / np.bincount(owner, spare).clip(1e-300))[owner]
    flows.reload()
    return True


def settle(flows: Flows, min_share: float, target: float = math.inf) -> bool:
    """`enforce`, and leave no thin path. It is emptied or, where the bounds need it, held at the least share."""
    if not enforce(flows, target):
        return False
    for _ in range(_ROUNDINGS):
        thin = thin_paths(flows, min_share)
        if not len(thin):
            flows.pool.paths["banned"] = False
            flows.remeasure()
            return True
        before = flows.snapshot()
        flows.pool.paths["banned"][thin] = True
        flows.remeasure()
        if not enforce(flows, target):
            flows.restore(before)
            if not (hold(flows, thin, min_share) and enforce(flows, target)):
                break
    return False


def complete(flows: Flows, min_share: float, gap: float) -> None:
    """Bring new paths that meet their bounds into a feasible routing, while they gain more than `gap`."""
    for _ in range(_ROUNDINGS):
        before, value = flows.snapshot(), flows.value()
        if not flows.generate(_FORBIDDING):
            return
        if not settle(flows, min_share) or flows.value() > value:
            flows.restore(before)
            return
        if flows.value() > value - gap * flows.scale():
            return


def dive(flows: Flows) -> None:
    """Impose the limits on paths, on a few demands at a time, while the others make up for it."""
    for turn in range(_DIVES):
        demands, over = flows.pool.demands, np.flatnonzero(flows.paths.used() > flows.paths.limits)
        if not len(over) or turn == _DIVES - 1:
            break
        largest = over[np.argsort(-demands["rate"][over], kind="stable")[: math.ceil(len(over) / 2)]]
        _impose(flows, largest)
        flows.generate(flows.merit.stiffness)
        for _ in range(2):
            flows.step()
    _impose(flows, np.arange(len(flows.pool.demands)))


def _impose(flows: Flows, chosen: IntArray) -> None:
    flows.pool.demands["max_paths"][chosen] = flows.paths.limits[chosen]
    while (over := flows.paths.used() > flows.pool.demands["max_paths"]).any():
        rates = flows.pool.paths["rate"]
        merge_away(flows, flows.paths.least_by_demand(np.where(rates > 0, rates, np.inf))[over])


def reroute(flows: Flows, tries: int) -> None:
    """Move whole paths of demands at their limits, while that lowers the merit, and again after random moves."""
    end, rng = flows.iterations + tries, optnet.rng()
    while _descend(flows, end) and flows.generate(flows.merit.stiffness):
        flows.step()
    best, least = flows.snapshot(), _merit(flows)
    while flows.iterations < end and len(moves := _whole_moves(flows)[0]):
        flows.count()
        for old, new in rng.choice(moves, rng.integers(1, 4)):
            _swap(flows, old, new)
        flows.generate(flows.merit.stiffness)
        _descend(flows, end)
        if _merit(flows) < least:
            best, least = flows.snapshot(), _merit(flows)
        elif rng.random() < 0.7:
            flows.restore(best)
    flows.restore(best)


def _descend(flows: Flows, end: int) -> bool:
    first = merit = _merit(flows)
    improved = True
    while improved:
        improved, (moves, gains) = False, _whole_moves(flows)
        for old, new in moves[np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]].tolist():
            if flows.iterations >= end:
                return False
            flows.count()
            _swap(flows, old, new)
            if _merit(flows) < merit * (1 - 1e-12):
                merit, improved = _merit(flows), True
            else:
                _swap(flows, old, new)
    return merit < first


def _whole_moves(flows: Flows) -> tuple[IntArray, FloatArray]:
    """Pairs of a demand's least used path and an unused one, with what exchanging them gains to first order."""
    paths, limits = flows.pool.paths, flows.paths.limits
    price_paths(flows.pool, flows.loads.cost)
    rates, prices = paths["rate"], paths["price"]
    full = (flows.paths.used() >= limits) & (limits < UNLIMITED)
    new = np.flatnonzero(full[paths["demand"]] & (rates == 0))
    old = flows.paths.least_by_demand(np.where(rates > 0, rates, np.inf))[paths["demand"][new]]
    return np.column_stack([old, new]), rates[old] * (prices[old] - prices[new])


def _swap(flows: Flows, old: int, new: int) -> None:
    rates = flows.pool.paths["rate"]
    rates[old], rates[new] = rates[new], rates[old]
    flows.reload()


def _merit(flows: Flows) -> float:
    return flows.value() + flows.reading.penalty
