"""Generating paths: each demand's cheapest, where lateness has a toll and hops may have a limit.

One search from a source settles, in order of cost, every path that no cheaper one matches in delay and hops.
Where neither of those counts, it is Dijkstra's algorithm.
"""

import math
from typing import NamedTuple

import numpy as np

from optnet import FloatArray

from ...compiled import inner, lean
from .state import Indices, Pool, Record, Records, path_sum, record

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
    first=np.uint32,  # from here in `hops`, each new path is its length and then its links
    count=np.uint32,
)
DONE, NEEDS_LABELS, NEEDS_HOPS = 0, 1, 2
UNLIMITED = 2**31 - 1
ONLY_CHEAPER = 1 - 1e-14


class Graph(NamedTuple):
    """The topology, and room for a search. Demands `order[groups[g]:groups[g + 1]]` share a source and a class."""

    nodes: Records
    arcs: Records
    order: Indices
    groups: Indices
    offers: Records
    labels: Records
    heap_costs: FloatArray
    heap_labels: Indices


class Query(NamedTuple):
    """What to search for."""

    cost: FloatArray
    delay: FloatArray
    stiffness: float
    """Of the toll on lateness. An infinite one shuts out new paths that are late, and leaves the known ones be."""
    markup: float = ONLY_CHEAPER
    """A new path is offered below this multiple of the demand's cheapest known."""
    copies: int = 1
    """A path is given up at a node where this many others are as good. More than 1 finds runners-up."""


@lean
def find_offers(
    graph: Graph, pool: Pool, query: Query, group: int, end_group: int, filled: int
) -> tuple[int, int, int]:
    """Make an offer to each demand of the groups, writing new paths to `pool.hops` from `filled` on.

    Return the outcome, the group to go on from, and the new `filled`.
    """
    for current in range(group, end_group):
        members = graph.order[graph.groups[current] : graph.groups[current + 1]]
        highest, timed, counted = 0.0, False, False
        for index in members:
            demand, offer = pool.demands[index], graph.offers[index]
            offer.price, offer.count = query.markup * _known_price(pool, query, index), 0
            highest = offer.price if offer.price > highest else highest
            timed |= query.stiffness > 0 and demand.bound < math.inf
            counted |= demand.max_hops < UNLIMITED
        # The casts keep Numba from compiling the search once more, for constant arguments.
        if not _search(graph, query, pool.demands[members[0]], highest, bool(timed), bool(counted)):
            return NEEDS_LABELS, current, filled
        end = filled
        for index in members:
            if end + query.copies * len(graph.nodes) > len(pool.hops):
                return NEEDS_HOPS, current, filled
            end = _offer(graph, pool, query, index, end)
        filled = end
    return DONE, end_group, filled


@inner
def _toll(demand: Record, stiffness: float, lateness: float) -> float:
    return stiffness / demand.rate * lateness * lateness / 2 if lateness > 0 else 0.0


@inner
def _known_price(pool: Pool, query: Query, index: int) -> float:
    demand, least = pool.demands[index], math.inf
    for number in range(pool.first[index], pool.first[index + 1]):
        path = pool.paths[number]
        price = path_sum(query.cost, demand.service, pool.hops, path.first, path.end)
        if 0 < query.stiffness < math.inf and not path.multiplier > 0:
            price += _toll(demand, query.stiffness, path.lateness)
        if price < least and not path.banned:
            least = price
    return least


@inner
def _search(graph: Graph, query: Query, demand: Record, highest: float, timed: bool, counted: bool) -> bool:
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
        if node.settled >= 0 and _is_matched(labels, node.settled, label, query.copies, counted):
            continue
        label.earlier, node.settled = node.settled, current
        if current and not node.transit:
            continue
        if made + node.end - node.first > len(labels):
            return False
        for place in range(node.first, node.end):
            arc, new = graph.arcs[place], labels[made]
            head, step = nodes[arc.head], query.cost[arc.link, demand.service]
            cost, hops = label.cost + (step if step > 0 else 0.0), label.hops + 1
            delay = label.delay + query.delay[arc.link, demand.service] if timed else 0.0
            if query.copies == 1 and cost >= head.cost and delay >= head.delay and (not counted or hops >= head.hops):
                continue
            new.cost, new.delay, new.hops = cost, delay, hops
            new.node, new.link, new.parent = arc.head, arc.link, current
            if cost >= highest or (head.settled >= 0 and _is_matched(labels, head.settled, new, query.copies, counted)):
                continue
            if query.copies > 1 and _is_loop(labels, new):
                continue
            if cost < head.cost:
                head.cost, head.delay, head.hops = cost, delay, hops
            _sift_up(graph.heap_costs, graph.heap_labels, int(queued), cost, int(made))
            made, queued = made + 1, queued + 1
    return True


@inner
def _is_matched(labels: Records, settled: int, label: Record, copies: int, counted: bool) -> bool:
    """Whether `copies` settled labels are as good. With one copy and hops not counted, the last is the fastest."""
    if copies == 1 and not counted:
        return bool(labels[settled].delay <= label.delay)
    while settled >= 0 and copies:
        copies -= labels[settled].delay <= label.delay and (not counted or labels[settled].hops <= label.hops)
        settled = labels[settled].earlier
    return copies == 0


@inner
def _is_loop(labels: Records, label: Record) -> bool:
    before = label.parent
    while before >= 0 and labels[before].node != label.node:
        before = labels[before].parent
    return bool(before >= 0)


@inner
def _sift_up(costs: FloatArray, labels: Indices, place: int, cost: float, label: int) -> None:
    while place and costs[(place - 1) >> 1] > cost:
        parent = (place - 1) >> 1
        costs[place], labels[place], place = costs[parent], labels[parent], parent
    costs[place], labels[place] = cost, label


@inner
def _sift_down(costs: FloatArray, labels: Indices, size: int) -> None:
    """Replace the top of the heap with the entry just past its end."""
    cost, place, child = costs[size], 0, 1
    while child < size:
        child += costs[child + 1] < costs[child]
        if costs[child] >= cost:
            break
        costs[place], labels[place], place, child = costs[child], labels[child], child, 2 * child + 1
    costs[place], labels[place] = cost, labels[size]


@inner
def _offer(graph: Graph, pool: Pool, query: Query, index: int, filled: int) -> int:
    """Offer a demand its cheapest unknown labels below its offer's price. Return the new `filled`."""
    demand, offer = pool.demands[index], graph.offers[index]
    offer.first, highest, previous, taken = filled, offer.price, -1.0, -1
    while offer.count < query.copies:
        best, least, current = -1, highest, graph.nodes[demand.target].settled
        while current >= 0:
            label = graph.labels[current]
            price = label.cost + _toll(demand, query.stiffness, label.delay / demand.bound - 1)
            is_next = price > previous or (price == previous and current < taken)
            if is_next and price < least and label.hops <= demand.max_hops:
                best, least = current, price
            current = label.earlier
        if best < 0:
            break
        label, previous, taken = graph.labels[best], least, best
        offer.price = least if least < offer.price else offer.price
        if _is_known(graph.labels, label, pool, index):
            continue
        pool.hops[filled], length = label.hops, label.hops
        while label.hops:
            pool.hops[filled + label.hops], label = label.link, graph.labels[label.parent]
        filled, offer.count = filled + 1 + length, offer.count + 1
    return filled


@inner
def _is_known(labels: Records, label: Record, pool: Pool, index: int) -> bool:
    for number in range(pool.first[index], pool.first[index + 1]):
        path, step = pool.paths[number], label
        if path.end - path.first == label.hops:
            while step.hops and pool.hops[path.first + step.hops - 1] == step.link:
                step = labels[step.parent]
            if step.hops == 0:
                return True
    return False


@lean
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
        place = offer.first + 0
        for _ in range(offer.count):
            path, length = new.paths[count], old.hops[place]
            path.demand, path.bound, path.first, path.end = index, demand.bound, place + 1, place + 1 + length
            place += 1 + length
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
