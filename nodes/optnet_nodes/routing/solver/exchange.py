"""Local search over which paths are used: drop one whose bound binds, or make room for one that is late."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import optnet

from .bounds import T, unit_stiffness
from .flows import Flows
from .limits import settle
from .merit import price_paths

FORBIDDING = 1e40
"""A stiffness under which a new path is late only if all paths are."""
_LEAST_GAIN = 2e-6
_MOST_LATENESS = 0.2
_REPLACEMENTS = 2
_PRICINGS = 30


class Exchange(NamedTuple):
    """A path to empty and a path to open, either of which may be missing, and a hopeful guess at the gain."""

    promise: float
    drop: int | None
    add: int | None


def complete(flows: Flows, min_share: float, gap: float) -> None:
    """Bring new paths that meet their bounds into a feasible routing, while they gain more than `gap`."""
    for _ in range(_PRICINGS):
        before, value = flows.snapshot(), flows.value()
        if not flows.generate(FORBIDDING)[1]:
            return
        if not settle(flows, min_share) or flows.value() > value * (1 + 1e-9):
            flows.restore(before)
            return
        if flows.value() > value * (1 - gap):
            return


def improve(flows: Flows, min_share: float, stiffness: float, steps: int, keep: Callable[[], None]) -> None:
    """Try exchanges on a feasible routing until none gains or the steps are spent. `keep` hears of every gain."""
    end, improved = flows.iterations + steps, True
    while improved and flows.iterations < end:
        flows.remeasure(stiffness=stiffness)
        exchanges, improved = _exchanges(flows), False
        best, target = flows.snapshot(), flows.value() * (1 - _LEAST_GAIN)
        for promise, drop, add in exchanges:
            paths = flows.pool.paths
            if flows.iterations >= end:
                break
            if not _set_up(flows, drop, add):
                continue
            it = flows.iterations
            ok = settle(flows, min_share, target) and flows.value() < target
            T.setdefault("log", []).append(
                (
                    promise / target,
                    drop is not None,
                    add is not None,
                    ok and 1 - flows.value() / target,
                    flows.iterations - it,
                )
            )
            if ok:
                flows.pool.paths["pinned"] = flows.pool.paths["banned"] = False
                flows.remeasure(stiffness=stiffness)
                best, target, improved = flows.snapshot(), flows.value() * (1 - _LEAST_GAIN), True
                keep()
            else:
                flows.restore(best)
            optnet.progress("exchanging paths", flows.iterations)
        if improved:
            complete(flows, min_share, _LEAST_GAIN)
            keep()


def _set_up(flows: Flows, drop: int | None, add: int | None) -> bool:
    """Ban and pin the paths of an exchange, unless earlier exchanges have made it void."""
    paths = flows.pool.paths
    demand = paths["demand"][add if drop is None else drop]
    rates = paths["rate"]
    used = np.count_nonzero(rates[flows.pool.first[demand] : flows.pool.first[demand + 1]])
    if (drop is not None and rates[drop] == 0) or (add is not None and rates[add] > 0):
        return False
    if not 0 < used - (drop is not None) + (add is not None) <= flows.paths.limits[demand]:
        return False
    if drop is not None:
        paths["banned"][drop], paths["floor"][drop] = True, 0.0
    if add is not None:
        paths["pinned"][add], paths["banned"][add] = True, False
    flows.remeasure()
    return True


def _exchanges(flows: Flows) -> list[Exchange]:
    """The exchanges worth trying, most promising first."""
    flows.generate(T.get("price", 10) * unit_stiffness(flows))
    pool = flows.pool
    price_paths(pool, flows.loads)
    fields = ("rate", "price", "lateness", "multiplier", "floor")
    rate, price, lateness, multiplier, floor = (pool.paths[name].tolist() for name in fields)
    first, found = pool.first.tolist(), []
    for demand in np.flatnonzero(np.diff(pool.first) > 1).tolist():
        members = range(first[demand], first[demand + 1])
        used = [path for path in members if rate[path] > 0]
        level, total = min(price[path] for path in used), sum(rate[path] for path in used)
        unused = [path for path in members if rate[path] == 0 and lateness[path] < _MOST_LATENESS]
        unused.sort(key=lambda path: price[path] + 3 * level * max(lateness[path], 0))
        for add in unused:
            if price[add] < level and len(used) < flows.paths.limits[demand]:
                found.append(Exchange((level - price[add]) * total, None, add))
            elif price[add] < level and len(used) > 1:
                found.append(Exchange((level - price[add]) * total, min(used, key=rate.__getitem__), add))
        for drop in used:
            if multiplier[drop] > 0 or floor[drop] > 0:
                promise = multiplier[drop] * 0.05 + (price[drop] - level) * floor[drop]
                found.append(Exchange(promise, drop, None))
                found += [
                    Exchange(promise - (price[add] - level) * rate[drop] * (price[add] > level), drop, add)
                    for add in unused[: T.get("alts", 2)]
                    if len(used) == 1 or lateness[add] > 0
                ]
    return sorted(found, key=lambda exchange: -exchange.promise)
