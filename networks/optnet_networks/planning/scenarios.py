"""A problem under growth, upgrades or a failure. Links and demands keep their positions in every one."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from optnet import FloatArray, Message
from optnet_nodes.topologies import RoutingProblem
from optnet_nodes.topologies.problem import take


class Upgrade(Message):
    """A new capacity for one link, or for both directions of one."""

    option: int
    """The position in `upgrade_options`."""
    link: str
    links: tuple[int, ...]
    """Positions in the problem's links."""
    capacity: float
    cost: float


class Outage(NamedTuple):
    """Links that are down and, if a node's failure is why, that node."""

    name: str
    links: tuple[int, ...]
    node: int | None = None


def grown(problem: RoutingProblem, factors: FloatArray) -> RoutingProblem:
    """The problem with each class's demands multiplied by its factor."""
    demands = problem.demands
    return problem.replace(demands=demands.replace(rate_mbps=demands.rate_mbps * factors[demands.service_class]))


def upgraded(problem: RoutingProblem, upgrades: Iterable[Upgrade]) -> RoutingProblem:
    """Of several upgrades to one link, the largest counts."""
    capacity = problem.links.capacity_mbps.copy()
    for upgrade in upgrades:
        for link in upgrade.links:
            capacity[link] = max(capacity[link], upgrade.capacity)
    return problem.replace(links=problem.links.replace(capacity_mbps=capacity))


def with_every_capacity(problem: RoutingProblem, offers: Sequence[Upgrade]) -> RoutingProblem:
    """The problem with each offer as a further link, so that a model learned for it covers their speeds too."""
    offered = [(link, offer.capacity) for offer in offers for link in offer.links]
    if not offered:
        return problem
    positions, capacities = zip(*offered, strict=True)
    links = take(problem.links, np.append(np.arange(len(problem.links.source)), positions))
    return problem.replace(links=links.replace(capacity_mbps=np.append(problem.links.capacity_mbps, capacities)))


def failed(problem: RoutingProblem, outage: Outage) -> RoutingProblem:
    """A failed link becomes a loop, which no path uses. A failed node neither sends nor receives."""
    links, demands = problem.links, problem.demands
    target = links.target.copy()
    target[list(outage.links)] = links.source[list(outage.links)]
    rates = np.where((demands.source == outage.node) | (demands.target == outage.node), 0.0, demands.rate_mbps)
    return problem.replace(links=links.replace(target=target), demands=demands.replace(rate_mbps=rates))


def outages(problem: RoutingProblem, kinds: Sequence[str]) -> Iterator[Outage]:
    """Every single failure of these kinds."""
    groups = cables(problem) if "links" in kinds else []
    groups += [(link,) for link in range(len(problem.links.source))] if "directions" in kinds else []
    for links in dict.fromkeys(groups):
        yield Outage(cable_name(problem, links), links)
    if "nodes" in kinds:
        for node, name in enumerate(problem.nodes):
            touching = (problem.links.source == node) | (problem.links.target == node)
            yield Outage(name, tuple(np.flatnonzero(touching).tolist()), node)


def cables(problem: RoutingProblem) -> list[tuple[int, ...]]:
    """Each link with its opposite, if it has one. Parallel links pair up in the order of their listing."""
    found: list[tuple[int, ...]] = []
    unpaired: dict[tuple[int, int], deque[int]] = defaultdict(deque)
    for link, (source, target) in enumerate(
        zip(problem.links.source.tolist(), problem.links.target.tolist(), strict=True)
    ):
        if waiting := unpaired[target, source]:
            found[waiting.popleft()] += (link,)
        elif source != target:
            unpaired[source, target].append(len(found))
            found.append((link,))
    return found


def cable_name(problem: RoutingProblem, links: tuple[int, ...]) -> str:
    source, target = (problem.nodes[end[links[0]]] for end in (problem.links.source, problem.links.target))
    return f"{source} {'<->' if len(links) > 1 else '->'} {target}"
