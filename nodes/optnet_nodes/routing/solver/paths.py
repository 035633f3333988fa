"""The pool of paths, and the searches that add to it."""

import math

import numpy as np
from numpy.typing import NDArray

import optnet
from optnet import FloatArray, IntArray

from ...topologies.problem import RoutingProblem
from ..audit import BOUND_TOLERANCE
from ..contract import Routing
from .pricing import ARC, LABEL, NEEDS_HOPS, NEEDS_LABELS, NODE, OFFER, UNLIMITED, Graph, Query, find_offers, merge
from .state import DEMAND, PATH, Indices, Pool, Records

_ARCS_PER_CALL = 1_000_000
_MOST_LABELS = 20_000_000
_SMALL_POOL = 8_000
"""Up to this many paths, unused ones are kept: the local search tries them."""


class Paths:
    """The paths of the demands that need one. `positions` are those demands' places in the problem."""

    def __init__(self, problem: RoutingProblem, by_class: bool) -> None:
        given = problem.demands
        self.problem = problem
        self.positions = np.flatnonzero((given.rate_mbps > 0) & (given.source != given.target))
        demands = np.zeros(len(self.positions), DEMAND)
        columns = {
            "rate": given.rate_mbps,
            "bound": given.max_delay_ms,
            "source": given.source,
            "target": given.target,
            "service": given.service_class * by_class,
            "max_hops": np.where(
                (given.max_hops > 0) & (given.max_hops < len(problem.nodes)), given.max_hops, UNLIMITED
            ),
        }
        for name, column in columns.items():
            demands[name] = column[self.positions]
        demands["max_paths"] = UNLIMITED
        self.limits = np.where(given.max_paths > 0, np.minimum(given.max_paths, UNLIMITED), UNLIMITED)[self.positions]
        self.limited = bool((self.limits < UNLIMITED).any())
        self.filled = self.longest = self._offered_hops = 0
        self.pool = Pool(demands, np.zeros(len(demands) + 1, np.uint32), np.zeros(0, PATH), np.empty(0, np.uint32))
        self.graph = _graph(problem, demands["source"].astype(np.int64) * len(problem.classes) + demands["service"])

    def loosest_bounds(self) -> FloatArray:
        """Each demand's bound, or a higher one that a start gave one of its paths."""
        bound: FloatArray = self.pool.demands["bound"].copy()
        np.maximum.at(bound, self.pool.paths["demand"], self.pool.paths["bound"])
        return bound

    def cheapest(self, cost: FloatArray, delay: FloatArray | None = None) -> FloatArray:
        """Each demand's least `cost[link, class]` within its hop limit and, under `delay`, its bound; or infinity."""
        demands = self.pool.demands.copy()
        demands["bound"] = self.loosest_bounds()
        pool = self.pool._replace(demands=demands, first=np.zeros_like(self.pool.first))
        return self._search(pool, punctual_query(cost, delay))

    def crossings(self, links: IntArray, delay: FloatArray, punctual: bool) -> FloatArray:
        """How many of `links` each demand must cross, if `punctual` on a path that meets its bound under `delay`."""
        # Delay breaks the ties, among which a search would find each node again and again.
        cost = delay / (2 * delay.sum() or 1.0)
        cost[links] += 1.0
        return np.floor(self.cheapest(cost, delay if punctual else None))

    def generate(self, query: Query) -> tuple[FloatArray, bool]:
        """Add each demand's cheapest path, with lateness tolled. Return the prices, and whether any path is new."""
        prices = self._search(self.pool, query)
        offered = int(self.graph.offers["count"].sum())
        if offered:
            self._merge(offered)
        return prices, offered > 0

    def adopt(self, start: Routing) -> None:
        """Take an earlier routing's paths, in their proportions. A demand left without any gets none."""
        demands = self.pool.demands
        place = np.full(len(self.problem.demands.source), -1)
        place[self.positions] = np.arange(len(demands))
        owner = place[start.demand]
        kept = np.flatnonzero(owner >= 0)
        kept = kept[start.hops[kept] <= demands["max_hops"][owner[kept]]]
        kept = kept[np.argsort(owner[kept], kind="stable")]
        paths = np.zeros(len(kept), PATH)
        paths["demand"], paths["first"], paths["end"] = owner[kept], start.start[kept], start.start[kept + 1]
        paths["rate"], paths["bound"] = start.rate_mbps[kept], start.bounds(self.problem)[kept]
        self._replace_paths(paths, start.links.astype(np.uint32))
        self.filled, self.longest = len(start.links), int(start.hops.max(initial=0))

    def drop(self, unwanted: NDArray[np.bool_]) -> None:
        """Forget some paths. Their demands' other paths take the traffic, if there are any."""
        self._replace_paths(self.pool.paths[~unwanted], self.pool.hops)

    def shares(self) -> FloatArray:
        """Each path's share of its demand."""
        return np.asarray(self.pool.paths["rate"] / self.pool.demands["rate"][self.pool.paths["demand"]])

    def used(self) -> IntArray:
        """How many paths each demand uses."""
        paths = self.pool.paths
        return np.bincount(paths["demand"][paths["rate"] > 0], minlength=len(self.positions))

    def incidence(self, chosen: IntArray) -> FloatArray:
        """A row per chosen path, with 1 for each of its links."""
        rows, paths = np.zeros((len(chosen), len(self.graph.arcs))), self.pool.paths
        for row, first, end in zip(rows, paths["first"][chosen], paths["end"][chosen], strict=True):
            row[self.pool.hops[first:end]] = 1
        return rows

    def least_by_demand(self, values: FloatArray) -> IntArray:
        """For each demand, its path with the least of `values`."""
        return np.lexsort((values, self.pool.paths["demand"]))[self.pool.first[:-1]]

    def routing(self) -> Routing:
        """The used paths. A demand that ends where it starts gets a path without links."""
        given, paths = self.problem.demands, self.pool.paths
        used = np.flatnonzero(paths["rate"] > 0)
        owner, rate = paths["demand"][used], paths["rate"][used]
        rate *= self.pool.demands["rate"][owner] / np.bincount(owner, rate)[owner]
        local = np.flatnonzero((given.rate_mbps > 0) & (given.source == given.target))
        demand = np.concatenate([self.positions[owner], local])
        order = np.argsort(demand, kind="stable")
        first, end = (np.append(paths[name][used], np.zeros_like(local))[order] for name in ("first", "end"))
        start = np.append(0, np.cumsum(end - first))
        bound = np.append(paths["bound"][used], given.max_delay_ms[local])[order]
        return Routing(
            demand=demand[order],
            rate_mbps=np.append(rate, given.rate_mbps[local])[order],
            start=start,
            links=self.pool.hops[np.repeat(first - start[:-1], end - first) + np.arange(start[-1])],
            max_delay_ms=None if np.array_equal(bound, given.max_delay_ms[demand[order]]) else bound,
        )

    def _replace_paths(self, paths: Records, hops: Indices) -> None:
        demands, owner = self.pool.demands, paths["demand"]
        rate = np.where(np.bincount(owner, paths["rate"])[owner] > 0, paths["rate"], 1.0)
        paths["rate"] = rate / np.bincount(owner, rate)[owner] * demands["rate"][owner]
        self.pool = Pool(demands, np.searchsorted(owner, np.arange(len(demands) + 1)).astype(np.uint32), paths, hops)

    def _search(self, pool: Pool, query: Query) -> FloatArray:
        group, groups, filled = 0, len(self.graph.groups) - 1, self.filled
        while group < groups:
            end = min(group + 1 + _ARCS_PER_CALL // (len(query.cost) + 1), groups)
            outcome, group, filled = find_offers(self.graph, pool, query, group, end, filled)
            if outcome == NEEDS_HOPS:
                hops = np.empty(2 * len(pool.hops) + 16 * len(pool.demands) + len(self.graph.nodes), np.uint32)
                hops[:filled] = pool.hops[:filled]
                pool, self.pool = pool._replace(hops=hops), self.pool._replace(hops=hops)
            elif outcome == NEEDS_LABELS:
                if len(self.graph.labels) > _MOST_LABELS:
                    raise optnet.InputError(f"more than {_MOST_LABELS:,} paths from one node trade cost against delay")
                self.graph = self.graph._replace(**_room_for_labels(4 * len(self.graph.labels)))
        self._offered_hops = filled - self.filled
        return self.graph.offers["price"].copy()

    def _merge(self, offered: int) -> None:
        old = self.pool
        hops = np.empty(self.filled + 2 * self._offered_hops + 2 * len(self.graph.nodes), np.uint32)
        new = Pool(old.demands, np.zeros_like(old.first), np.zeros(len(old.paths) + offered, PATH), hops)
        count, self.filled = merge(old, self.graph.offers, len(old.paths) <= _SMALL_POOL, new)
        self.pool = new._replace(paths=new.paths[:count])
        self.longest = max(self.longest, int((self.pool.paths["end"] - self.pool.paths["first"]).max()))


def punctual_query(cost: FloatArray, delay: FloatArray | None) -> Query:
    """For the cheapest paths or, with a `delay`, the cheapest that an audit might pass under it."""
    return Query(cost, cost, 0.0) if delay is None else Query(cost, delay / (1 + 2 * BOUND_TOLERANCE), math.inf)


def _graph(problem: RoutingProblem, group_keys: IntArray) -> Graph:
    links = problem.links
    by_tail = np.argsort(links.source, kind="stable")
    arcs = np.zeros(len(by_tail), ARC)
    arcs["link"], arcs["head"] = by_tail, links.target[by_tail]
    nodes = np.zeros(len(problem.nodes), NODE)
    starts = np.searchsorted(links.source[by_tail], np.arange(len(nodes) + 1))
    nodes["first"], nodes["end"] = starts[:-1], starts[1:]
    nodes["transit"] = True if problem.transit is None else problem.transit
    order = np.argsort(group_keys, kind="stable").astype(np.uint32)
    groups: Indices = np.flatnonzero(np.diff(group_keys[order], prepend=-1, append=-2)).astype(np.uint32)
    return Graph(nodes, arcs, order, groups, np.zeros(len(order), OFFER), **_room_for_labels(4 * len(arcs) + 1))


def _room_for_labels(count: int) -> dict[str, np.ndarray]:
    return {"labels": np.empty(count, LABEL), "heap_costs": np.empty(count), "heap_labels": np.empty(count, np.uint32)}
