"""The paths that per-hop equal splitting gives, towards one target."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optnet import FloatArray, IntArray

from ..compiled import inlined, inner, kernel, lean
from ..topologies.problem import Links

_SAME_COST = 1e-13


class NextHops(NamedTuple):
    """The links on shortest paths to a target. Node `n` sends over the arcs from `first[n]` to `first[n + 1]`."""

    first: IntArray
    link: IntArray
    head: IntArray
    nearest_first: IntArray
    target: int


class Flows(NamedTuple):
    """The demands for one target."""

    source: IntArray
    service_class: IntArray
    hops_limited: NDArray[np.bool_]


class Paths(NamedTuple):
    """Room for paths. `needed` counts the paths and links offered, so a pass without room measures them."""

    flow: IntArray
    share: FloatArray
    hops: IntArray
    links: IntArray
    needed: IntArray

    @classmethod
    def room_for(cls, paths: int, links: int) -> "Paths":
        flow, hops, crossed = (np.empty(size, np.int64) for size in (paths, paths, links))
        return cls(flow, np.empty(paths), hops, crossed, np.zeros(2, np.int64))


def next_hops(
    links: Links, weights: FloatArray, transit: NDArray[np.bool_], distance: FloatArray, target: int
) -> NextHops:
    here, there = distance[links.source], distance[links.target]
    shortest = np.isfinite(here) & (there + weights <= here * (1 + _SAME_COST))
    shortest &= (there < here) & (transit[links.target] | (links.target == target))
    chosen = np.flatnonzero(shortest)
    chosen = chosen[np.argsort(links.source[chosen], kind="stable")]
    first = np.searchsorted(links.source[chosen], np.arange(len(distance) + 1))
    return NextHops(first, chosen, links.target[chosen], np.argsort(distance), int(target))


def split(graph: NextHops, flows: Flows, lengths: FloatArray, most: int, dust: float, paths: Paths) -> int:
    """Offer every flow's paths to `paths`, and count the flows whose paths had to be condensed.

    `lengths` has a row of link delays per class, and last a row of ones.
    """
    count, thinnest = np.empty((2, len(graph.nearest_first)))
    _count_paths(graph, count, thinnest)
    walk, few = np.empty(len(count), np.int64), ((count <= most) & (thinnest >= dust))[flows.source]
    _list_each(graph, flows.source, few.nonzero()[0], walk, paths)
    if len(many := (~few).nonzero()[0]):  # rare, and slow to compile
        _condense(graph, flows, many, lengths, dust, walk, paths)
    return len(many)


@lean
def _list_each(graph: NextHops, sources: IntArray, chosen: IntArray, walk: IntArray, paths: Paths) -> None:
    for flow in chosen:
        _list_all(graph, sources[flow], flow, walk, paths)


@kernel
def _condense(
    graph: NextHops, flows: Flows, chosen: IntArray, lengths: FloatArray, dust: float, walk: IntArray, paths: Paths
) -> None:
    left = np.empty(len(graph.link))
    for flow in chosen:
        source = flows.source[flow]
        _arc_shares(graph, source, left)
        # An audit of the listed paths then sees the worst delay, and the most hops, of all of them.
        slowest = _longest_walk(graph, source, lengths[flows.service_class[flow]], walk)
        _peel(graph, walk, slowest, left, max(_bottleneck(walk, slowest, left), dust), flow, paths)
        hops = _longest_walk(graph, source, lengths[-1], walk) if flows.hops_limited[flow] else 0
        if hops > slowest:
            _peel(graph, walk, hops, left, max(_bottleneck(walk, hops, left), dust), flow, paths)
        _peel_the_rest(graph, source, walk, left, dust, flow, paths)


@lean
def _count_paths(graph: NextHops, count: FloatArray, thinnest: FloatArray) -> None:
    """From each node: how many paths there are, and the share of the thinnest."""
    for node in graph.nearest_first:
        count[node], thinnest[node] = node == graph.target, 1.0
        for arc in range(graph.first[node], graph.first[node + 1]):
            count[node] += count[graph.head[arc]]
            thinnest[node] = min(thinnest[node], thinnest[graph.head[arc]] / _degree(graph, node))


@inlined
def _degree(graph: NextHops, node: int) -> int:
    return graph.first[node + 1] - graph.first[node]  # type: ignore[no-any-return]


@inner
def _list_all(graph: NextHops, source: int, flow: int, walk: IntArray, paths: Paths) -> None:
    """Go through the paths like an odometer, the last choice turning fastest."""
    hops, node = 0, source
    while True:
        while node != graph.target:
            walk[hops] = graph.first[node]
            hops, node = hops + 1, graph.head[walk[hops]]
        share, turning = 1.0, -1
        for hop in range(hops):
            tail = graph.head[walk[hop - 1]] if hop else source
            share /= _degree(graph, tail)
            if walk[hop] + 1 < graph.first[tail + 1]:
                turning = hop
        _record(graph, walk, hops, share, flow, paths)
        if turning < 0:
            return
        walk[turning] += 1
        hops, node = turning + 1, graph.head[walk[turning]]


@kernel
def _arc_shares(graph: NextHops, source: int, shares: FloatArray) -> None:
    arriving = np.zeros(len(graph.nearest_first))
    arriving[source] = 1.0
    for rank in range(len(arriving) - 1, -1, -1):
        node = graph.nearest_first[rank]
        for arc in range(graph.first[node], graph.first[node + 1]):
            shares[arc] = arriving[node] / _degree(graph, node)
            arriving[graph.head[arc]] += shares[arc]


@kernel
def _longest_walk(graph: NextHops, source: int, length: FloatArray, walk: IntArray) -> int:
    longest, best = np.zeros(len(walk)), np.empty(len(walk), np.int64)
    for node in graph.nearest_first:
        for arc in range(graph.first[node], graph.first[node + 1]):
            onward = length[graph.link[arc]] + longest[graph.head[arc]]
            if arc == graph.first[node] or onward > longest[node]:
                longest[node], best[node] = onward, arc
    hops, node = 0, source
    while node != graph.target:
        walk[hops] = best[node]
        hops, node = hops + 1, graph.head[best[node]]
    return hops


@inner
def _peel_the_rest(
    graph: NextHops, source: int, walk: IntArray, left: FloatArray, dust: float, flow: int, paths: Paths
) -> None:
    """Each path empties an arc, so there are no more paths than arcs."""
    hops = _widest_walk(graph, source, left, dust, walk)
    while hops > 0:
        _peel(graph, walk, hops, left, _bottleneck(walk, hops, left), flow, paths)
        hops = _widest_walk(graph, source, left, dust, walk)


@inner
def _widest_walk(graph: NextHops, source: int, left: FloatArray, dust: float, walk: IntArray) -> int:
    """Follow the largest shares that are left, backing out of dead ends. Gives 0 once only dust leads on."""
    hops, node = 0, source
    while node != graph.target:
        best = graph.first[node]
        for arc in range(best + 1, graph.first[node + 1]):
            if left[arc] > left[best]:
                best = arc
        if left[best] >= dust:
            walk[hops] = best
            hops, node = hops + 1, graph.head[best]
        elif hops:
            hops -= 1
            left[walk[hops]] = 0.0
            node = graph.head[walk[hops - 1]] if hops else source
        else:
            break
    return hops


@inner
def _bottleneck(walk: IntArray, hops: int, left: FloatArray) -> float:
    least = 1.0
    for hop in range(hops):
        least = min(least, left[walk[hop]])
    return least


@inner
def _peel(graph: NextHops, walk: IntArray, hops: int, left: FloatArray, share: float, flow: int, paths: Paths) -> None:
    for hop in range(hops):
        left[walk[hop]] -= share
    _record(graph, walk, hops, share, flow, paths)


@inner
def _record(graph: NextHops, walk: IntArray, hops: int, share: float, flow: int, paths: Paths) -> None:
    path, start = paths.needed[0], paths.needed[1]
    paths.needed[0], paths.needed[1] = path + 1, start + hops
    if path < len(paths.flow) and start + hops <= len(paths.links):
        paths.flow[path], paths.share[path], paths.hops[path] = flow, share, hops
        for hop in range(hops):
            paths.links[start + hop] = graph.link[walk[hop]]
