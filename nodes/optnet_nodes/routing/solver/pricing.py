"""Generating paths: each demand's cheapest, where lateness has a toll and hops may have a limit.

One search from a source settles, in order of cost, every path that no cheaper one matches in delay and hops.
Where neither of those counts, it is Dijkstra's algorithm.
"""

import math
from typing import NamedTuple

import numpy as np

from ...delay.contract import Floats
from .state import Indices, Pool, Records, entry, inner, path_sum, record

NODE = record(
    cost=np.float64,  # of the cheapest label queued so far, with its delay and hops
    delay=np.float64,
    hops=np.int32,
    settled=np.int32,  # the last label settled here
    first=np.uint32,  # its links are `arcs[first:end]`
    end=np.uint32,
    transit=np.bool_,
)
ARC = record(link=np.uint32, head=np.uint32)
LABEL = record(
    cost=np.float64,
    delay=np.float64,
    hops=np.int32,
    node=np.uint32,
    link=np.uint32,
    parent=np.int32,
    earlier=np.int32,  # the label settled before it at its node
)
OFFER = record(
    price=np.float64,  # of the demand's cheapest path, known or new
    first=np.uint32,  # a new path is `hops[first:end]`
    end=np.uint32,
)
DONE, NEEDS_LABELS, NEEDS_HOPS = 0, 1, 2
UNLIMITED = 2**31 - 1


class Graph(NamedTuple):
    """The topology, and room for a search. Demands `order[groups[g]:groups[g + 1]]` share a source and a class."""

    nodes: Records
    arcs: Records
    order: Indices
    groups: Indices
    offers: Records
    labels: Records
    heap_costs: Floats
    heap_labels: Indices


@entry
def find_offers(
    graph: Graph, pool: Pool, cost: Floats, delay: Floats, stiffness: float, group: int, end_group: int, filled: int
) -> tuple[int, int, int]:
    """Make an offer to each demand of the groups, writing new paths to `pool.hops` from `filled` on.

    Return the outcome, the group to go on from, and the new `filled`.
    """
    for current in range(group, end_group):
        members = graph.order[graph.groups[current] : graph.groups[current + 1]]
        highest, timed, counted = 0.0, False, False
        for index in members:
            demand, offer = pool.demands[index], graph.offers[index]
            offer.price, offer.first, offer.end = _known_price(pool, cost, stiffness, index), 0, 0
            highest = offer.price if offer.price > highest else highest
            timed |= stiffness > 0 and demand.bound < math.inf
            counted |= demand.max_hops < UNLIMITED
        if not _search(graph, cost, delay, pool.demands[members[0]], highest, timed, counted):
            return NEEDS_LABELS, current, filled
        end = filled
        for index in members:
            if end + len(graph.nodes) > len(pool.hops):
                return NEEDS_HOPS, current, filled
            end = _offer(graph, pool, stiffness, index, end)
        filled = end
    return DONE, end_group, filled


@inner
def _toll(demand: Records, stiffness: float, lateness: float) -> float:
    return stiffness * demand.weight / demand.rate * lateness * lateness / 2 if lateness > 0 else 0.0


@inner
def _known_price(pool: Pool, cost: Floats, stiffness: float, index: int) -> float:
    demand, least = pool.demands[index], math.inf
    for number in range(pool.first[index], pool.first[index + 1]):
        path = pool.paths[number]
        price = path_sum(cost, demand.service, pool.hops, path.first, path.end)
        if stiffness > 0 and not path.multiplier > 0:
            price += _toll(demand, stiffness, path.lateness)
        if price < least and not path.banned:
            least = price
    return least


@inner
def _search(
    graph: Graph, cost: Floats, delay: Floats, demand: Records, highest: float, timed: bool, counted: bool
) -> bool:
    """Settle the labels cheaper than `highest` from the demand's source. False if there is no room for them."""
    nodes, labels = graph.nodes, graph.labels
    for node in nodes:
        node.cost, node.delay, node.settled = math.inf, math.inf, -1
    root = labels[0]
    root.cost, root.delay, root.hops, root.node, root.parent = 0.0, 0.0, 0, demand.source, -1
    graph.heap_costs[0], graph.heap_labels[0] = 0.0, 0
    made = queued = 1
    while queued:
        current = graph.heap_labels[0]
        queued -= 1
        _sift_down(graph.heap_costs, graph.heap_labels, queued)
        label = labels[current]
        node = nodes[label.node]
        if _is_matched(labels, node.settled, label.delay, label.hops, counted):
            continue
        label.earlier, node.settled = node.settled, current
        if current and not node.transit:
            continue
        if made + node.end - node.first > len(labels):
            return False
        for place in range(node.first, node.end):
            arc = graph.arcs[place]
            head, step = nodes[arc.head], cost[arc.link, demand.service]
            new_cost = label.cost + (step if step > 0 else 0.0)
            new_delay = label.delay + delay[arc.link, demand.service] if timed else 0.0
            new_hops = label.hops + 1
            if new_cost >= head.cost and new_delay >= head.delay and (not counted or new_hops >= head.hops):
                continue
            if new_cost >= highest or _is_matched(labels, head.settled, new_delay, np.int32(new_hops), counted):
                continue
            if new_cost < head.cost:
                head.cost, head.delay, head.hops = new_cost, new_delay, new_hops
            new = labels[made]
            new.cost, new.delay, new.hops = new_cost, new_delay, new_hops
            new.node, new.link, new.parent = arc.head, arc.link, current
            _sift_up(graph.heap_costs, graph.heap_labels, queued, new_cost, made)
            made, queued = made + 1, queued + 1
    return True


@inner
def _is_matched(labels: Records, settled: int, delay: float, hops: int, counted: bool) -> bool:
    """Whether a settled label is as good. Unless hops count, the last one settled is the fastest."""
    while settled >= 0:
        if not counted:
            return bool(labels[settled].delay <= delay)
        if labels[settled].delay <= delay and labels[settled].hops <= hops:
            return True
        settled = labels[settled].earlier
    return False


@inner
def _sift_up(costs: Floats, labels: Indices, place: int, cost: float, label: int) -> None:
    while place and costs[(place - 1) >> 1] > cost:
        parent = (place - 1) >> 1
        costs[place], labels[place], place = costs[parent], labels[parent], parent
    costs[place], labels[place] = cost, label


@inner
def _sift_down(costs: Floats, labels: Indices, size: int) -> None:
    """Replace the top of the heap with the entry just past its end."""
    cost, place, child = costs[size], 0, 1
    while child < size:
        child += costs[child + 1] < costs[child]
        if costs[child] >= cost:
            break
        costs[place], labels[place], place, child = costs[child], labels[child], child, 2 * child + 1
    costs[place], labels[place] = cost, labels[size]


@inner
def _offer(graph: Graph, pool: Pool, stiffness: float, index: int, filled: int) -> int:
    """Offer a demand its best label, unless it knows that path or a cheaper one. Return the new `filled`."""
    demand, offer = pool.demands[index], graph.offers[index]
    best, current = -1, graph.nodes[demand.target].settled
    while current >= 0:
        label = graph.labels[current]
        price = label.cost + _toll(demand, stiffness, label.delay / demand.bound - 1)
        if price < offer.price * (1 - 1e-14) and label.hops <= demand.max_hops:
            best, offer.price = current, price
        current = label.earlier
    if best < 0:
        return filled
    length = graph.labels[best].hops
    for hop in range(filled + length - 1, filled - 1, -1):
        pool.hops[hop], best = graph.labels[best].link, graph.labels[best].parent
    for number in range(pool.first[index], pool.first[index + 1]):
        path, same = pool.paths[number], 0
        if path.end - path.first == length:
            while same < length and pool.hops[path.first + same] == pool.hops[filled + same]:
                same += 1
            if same == length:
                return filled
    offer.first, offer.end = filled, filled + length
    return int(filled + length)


@entry
def merge(old: Pool, offers: Records, keep_unused: bool, new: Pool) -> tuple[int, int]:
    """Copy the paths worth keeping and the offers into an empty pool. Return its numbers of paths and hops.

    A demand's first path gets all of its rate.
    """
    count = filled = 0
    for index in range(len(old.demands)):
        demand, offer, first = old.demands[index], offers[index], count
        for number in range(old.first[index], old.first[index + 1]):
            path = old.paths[number]
            if keep_unused or path.rate > 0 or path.pinned or path.banned or path.bound != demand.bound:
                new.paths[count] = path
                count += 1
        if offer.end:
            path = new.paths[count]
            path.demand, path.bound, path.first, path.end = index, demand.bound, offer.first, offer.end
            path.rate = path.origin = path.goal = demand.rate if count == first else 0.0
            count += 1
        new.first[index + 1] = count
        for number in range(first, count):
            path, start = new.paths[number], filled
            for hop in range(path.first, path.end):
                new.hops[filled] = old.hops[hop]
                filled += 1
            path.first, path.end = start, filled
    return count, filled
