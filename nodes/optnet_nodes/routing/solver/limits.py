"""Meeting the least share and the limits on paths per demand."""

import math

import numpy as np

import optnet

from .bounds import enforce
from .flows import Flows
from .merit import price_paths
from .pricing import UNLIMITED

_DIVES = 25
_ROUNDINGS = 50


def thin_paths(flows: Flows, min_share: float) -> np.ndarray:
    """The used paths below `min_share`, but at most one of a demand, its thinnest."""
    shares = flows.paths.shares()
    thin = (shares > 0) & (shares < min_share)
    if not thin.any():
        return np.flatnonzero(thin)
    thinnest = flows.paths.least_by_demand(np.where(thin, shares, np.inf))
    return thinnest[thin[thinnest]]


def set_rates(flows: Flows, chosen: np.ndarray, share: float) -> None:
    """Give paths of different demands this share, at the expense or to the benefit of their demands' largest."""
    paths = flows.pool.paths
    owners, others = paths["demand"][chosen], -paths["rate"]
    others[chosen] = np.inf
    rates = share * flows.pool.demands["rate"][owners]
    paths["rate"][flows.paths.least_by_demand(others)[owners]] += paths["rate"][chosen] - rates
    paths["rate"][chosen] = rates
    flows.reload()


def settle(flows: Flows, min_share: float, target: float = math.inf) -> bool:
    """`enforce`, and leave no thin path. It is emptied or, where the bounds need it, held at the least share."""
    if not enforce(flows, target):
        return False
    for _ in range(_ROUNDINGS):
        thin = thin_paths(flows, min_share)
        if not len(thin):
            return True
        before = flows.snapshot()
        flows.pool.paths["banned"][thin], flows.pool.paths["floor"][thin] = True, 0.0
        flows.remeasure()
        if enforce(flows, target):
            continue
        flows.restore(before)
        paths = flows.pool.paths
        if (flows.paths.used()[paths["demand"][thin]] * min_share > 1).any():
            return False
        set_rates(flows, thin, min_share * (1 + 1e-9))
        paths["floor"][thin] = paths["rate"][thin]
        if not enforce(flows, target):
            return False
    return False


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


def _impose(flows: Flows, chosen: np.ndarray) -> None:
    flows.pool.demands["max_paths"][chosen] = flows.paths.limits[chosen]
    while (over := flows.paths.used() > flows.pool.demands["max_paths"]).any():
        rates = flows.pool.paths["rate"]
        set_rates(flows, flows.paths.least_by_demand(np.where(rates > 0, rates, np.inf))[over], 0.0)


def reroute(flows: Flows, tries: int) -> None:
    """Move whole paths of demands at their limits, while that lowers the merit, and again after random moves."""
    end, rng = flows.iterations + tries, optnet.rng()
    while _descend(flows, end) and flows.generate(flows.merit.stiffness)[1]:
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


def _whole_moves(flows: Flows) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a demand's least used path and an unused one, with what exchanging them gains to first order."""
    paths, limits = flows.pool.paths, flows.paths.limits
    price_paths(flows.pool, flows.loads)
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
