"""Delay models in closed form."""

import numpy as np
from pydantic import NonNegativeFloat

from optnet import FloatArray

from ..topologies.problem import BprCosts, RoutingProblem
from .contract import DelayModel, LinkDelays


def packet_kbits(problem: RoutingProblem) -> float:
    """The mean packet size in the unit that, divided by Mbit/s, gives ms."""
    return problem.packet_bytes * 8 / 1000


class ClasslessFormula(DelayModel):
    """A delay that rises with a link's total load, and is the same for all classes."""

    @property
    def increasing(self) -> bool:
        return True

    @property
    def by_class(self) -> bool:
        return False


class MM1Delay(ClasslessFormula):
    """One first-come, first-served queue per link, with Poisson arrivals."""

    @property
    def name(self) -> str:
        return "M/M/1"

    def on(self, problem: RoutingProblem) -> LinkDelays:
        packet, capacity = packet_kbits(problem), problem.links.capacity_mbps[:, None]

        def delays(loads: FloatArray) -> tuple[FloatArray, FloatArray]:
            spare = capacity - loads
            delay = packet / spare
            return delay, (delay / spare)[:, :, None]

        return delays

    def integral(self, problem: RoutingProblem, loads: FloatArray) -> float:
        return float(-packet_kbits(problem) * np.log1p(-loads[:, 0] / problem.links.capacity_mbps).sum())


class PriorityDelay(DelayModel):
    """Cobham's formula for non-preemptive priority with Poisson arrivals."""

    strict: bool = False
    """Rank every class above the next. Otherwise the first has priority, and the others share one queue."""

    @property
    def name(self) -> str:
        return "priority queue"

    @property
    def increasing(self) -> bool:
        return True

    def on(self, problem: RoutingProblem) -> LinkDelays:
        from .cobham import cobham

        rank = np.arange(len(problem.classes))
        rank = rank if self.strict else np.minimum(rank, 1)
        packet, capacity = packet_kbits(problem), problem.links.capacity_mbps.copy()

        def delays(loads: FloatArray) -> tuple[FloatArray, FloatArray]:
            delay, slope = np.empty(loads.shape), np.empty((*loads.shape, len(rank)))
            cobham(np.array(loads, order="C"), capacity, rank, packet, delay, slope)
            return delay, slope

        return delays


class BprDelay(ClasslessFormula):
    """The Bureau of Public Roads' travel time, under which a link may carry more than its capacity."""

    b: NonNegativeFloat = 0.15
    """The relative delay added at capacity, for problems without costs of their own."""
    power: NonNegativeFloat = 4.0
    """The power of the utilization, for problems without costs of their own."""

    @property
    def name(self) -> str:
        return "BPR"

    @property
    def hard_capacity(self) -> bool:
        return False

    def on(self, problem: RoutingProblem) -> LinkDelays:
        costs, capacity = self._costs(problem), problem.links.capacity_mbps
        empty, rise = costs.free_flow + costs.fixed, costs.free_flow * costs.b

        def delays(loads: FloatArray) -> tuple[FloatArray, FloatArray]:
            # The floor keeps the slope of an empty link finite, and right for a power of 1.
            load = np.maximum(loads[:, 0], 1e-30 * capacity)
            added = rise * (load / capacity) ** costs.power
            return (empty + added)[:, None], (added * costs.power / load)[:, None, None]

        return delays

    def integral(self, problem: RoutingProblem, loads: FloatArray) -> float:
        costs, load = self._costs(problem), loads[:, 0]
        added = costs.b * (load / problem.links.capacity_mbps) ** costs.power / (costs.power + 1)
        return float(load @ (costs.free_flow * (1 + added) + costs.fixed))

    def _costs(self, problem: RoutingProblem) -> BprCosts:
        links = problem.links
        if links.bpr is not None:
            return links.bpr
        # Propagation is part of the free-flow time, and the router adds it once more.
        free_flow = packet_kbits(problem) / links.capacity_mbps + links.propagation_ms
        b, power = np.full_like(free_flow, self.b), np.full_like(free_flow, self.power)
        return BprCosts(free_flow=free_flow, b=b, power=power, fixed=-links.propagation_ms)


def standard_model(problem: RoutingProblem) -> DelayModel:
    """BPR for a problem that has road costs, and M/M/1 for any other."""
    return MM1Delay() if problem.links.bpr is None else BprDelay()
