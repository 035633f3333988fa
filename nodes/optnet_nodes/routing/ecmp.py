"""Routing as link-state protocols do it: shortest paths, with equal splits at every hop."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import PositiveInt

import optnet
from optnet import FloatArray, InputError, IntArray, serves

from ..topologies.problem import RoutingProblem
from ..topologies.shortest import shortest_trees
from .audit import DUST_SHARE, and_others, audited, demand_name
from .contract import Blame, Routing, RoutingRequest, RoutingResult
from .router import Router

MAX_LISTED_HOPS = 100_000_000
_TARGETS_AT_ONCE = 256
_LIGHTEST_WEIGHT = 1e-10


class ECMP(Router):
    """Equal-cost multipath, as under OSPF or IS-IS: each node splits evenly among its next hops on shortest paths."""

    weights: Literal["igp", "hops", "inverse-capacity", "delay"] = "igp"
    """`igp` takes the problem's weights; without any, the inverse of capacity as in OSPF, or a road's travel time."""
    listed_paths: PositiveInt = 64
    """A demand with more equal-cost paths lists only enough to give the same link loads, its slowest among them."""

    @serves
    def route(self, request: RoutingRequest) -> RoutingResult:
        problem = request.problem
        model, objective = self.model_for(request)
        routing, stranded, condensed = self._spread(
            problem, np.zeros((len(problem.links.source), len(problem.classes)))
        )
        result = audited(problem, routing, model, objective, proof=_no_path(problem, stranded))
        if not condensed:
            return result
        # Which path is slowest is known only once the loads are, and they do not depend on the paths listed.
        routing = self._spread(problem, result.link_delay_ms)[0]
        optnet.warn(
            f"{condensed:,} demands have too many equal-cost paths to list. Their listed paths give the same "
            "link loads, and include the slowest."
        )
        return audited(problem, routing, model, objective, proof=_no_path(problem, stranded))

    def _spread(self, problem: RoutingProblem, link_delay: FloatArray) -> tuple[Routing, IntArray, int]:
        """The routing, the demands that have no path, and how many demands' paths are not all listed."""
        from .equal_split import Flows, Paths, next_hops, split

        demands, links, weights = problem.demands, problem.links, self._weights(problem)
        active = np.flatnonzero(demands.rate_mbps > 0)
        active = active[np.argsort(demands.target[active], kind="stable")]
        targets, first = np.unique(demands.target[active], return_index=True)
        groups = np.split(active, first[1:])
        transit = np.ones(len(problem.nodes), np.bool_) if problem.transit is None else problem.transit
        lengths = np.vstack([np.minimum(link_delay.T, 1e300), np.ones(len(weights))]).copy()
        parts, condensed, hops_listed = [(active[:0], np.zeros(0), active[:0], active[:0])], 0, 0
        for at, target in enumerate(targets):
            if at % _TARGETS_AT_ONCE == 0:
                optnet.progress("splitting among equal-cost paths", at, len(targets))
                distances = shortest_trees(problem, weights, targets[at : at + _TARGETS_AT_ONCE], inward=True).distance
            distance, group = distances[at % _TARGETS_AT_ONCE], groups[at]
            group = group[np.isfinite(distance[demands.source[group]])]
            flows = Flows(demands.source[group], demands.service_class[group], demands.max_hops[group] > 0)
            graph = next_hops(links, weights, transit, distance, target)
            spread = partial(split, graph, flows, lengths, self.listed_paths, 2 * DUST_SHARE)
            condensed += spread(measure := Paths.room_for(0, 0))
            if (hops_listed := hops_listed + measure.needed[1]) > MAX_LISTED_HOPS:
                raise InputError(f"the equal-cost paths have more than the limit of {MAX_LISTED_HOPS:,} hops in all")
            spread(paths := Paths.room_for(*measure.needed))
            parts.append((group[paths.flow], paths.share, paths.hops, paths.links))
        owner, share, hops, crossed = map(np.concatenate, zip(*parts, strict=True))
        return _in_demand_order(problem, owner, share, hops, crossed), np.setdiff1d(active, owner), condensed

    def _weights(self, problem: RoutingProblem) -> FloatArray:
        links = problem.links
        if self.weights == "igp" and links.igp_weight is not None:
            weights = links.igp_weight
        elif self.weights == "hops":
            weights = np.ones(len(links.source))
        elif links.bpr is not None and self.weights != "inverse-capacity":
            weights = links.bpr.free_flow + links.bpr.fixed
        elif self.weights == "delay":
            weights = links.propagation_ms + problem.packet_bytes * 8 / 1000 / links.capacity_mbps
        else:
            weights = 1 / links.capacity_mbps
        # Links that cost nothing, or too little to change a sum, would let packets loop.
        return np.maximum(weights, _LIGHTEST_WEIGHT * (weights.max(initial=0.0) or 1.0))


def _in_demand_order(
    problem: RoutingProblem, owner: IntArray, share: FloatArray, hops: IntArray, crossed: IntArray
) -> Routing:
    order = np.argsort(owner, kind="stable")
    start = np.append(0, np.cumsum(hops[order]))
    moved = np.repeat((np.cumsum(hops) - hops)[order] - start[:-1], hops[order])
    rates = problem.demands.rate_mbps[owner] * share / np.bincount(owner, share)[owner]
    return Routing(
        demand=owner[order], rate_mbps=rates[order], start=start, links=crossed[moved + np.arange(len(moved))]
    )


def _no_path(problem: RoutingProblem, stranded: IntArray) -> Blame | None:
    if not len(stranded):
        return None
    message = f"{demand_name(problem, stranded[0])} has no path{and_others(stranded)}"
    return Blame(cause="no-path", message=message, demands=stranded.tolist())
