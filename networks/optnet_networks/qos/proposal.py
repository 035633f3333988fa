"""The routing to move towards: one with margins that are wide enough to confirm, and cost little."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optnet import FloatArray
from optnet_nodes.routing import RoutingRequest, RoutingResult

from .budget import Budget
from .correction import Corrections

_LEAST_GAIN = 1e-3


class Proposal(NamedTuple):
    """A routing, the margins that it was asked to keep, and the length of a replay that they would suit."""

    routed: RoutingResult
    margins: FloatArray
    packets: int
    good_enough: float = np.inf
    """The objective below which the present routing is not worth leaving for this one."""

    @property
    def cost(self) -> float:
        """The objective, if the margins were kept."""
        return (self.routed.objective or 0.0) if self.routed.status == "feasible" else np.inf


def propose(
    route: Callable[[RoutingRequest], RoutingResult], corrections: Corrections, budget: Budget, tolerance: float
) -> Proposal:
    """A routing with the widest margins that cost no more than `tolerance`, or else one that is less late than now."""

    def keeping(margins: FloatArray, packets: int = budget.longest, settled: bool = False) -> Proposal:
        return Proposal(route(corrections.next_request(margins, settled)), margins, packets)

    wanted = budget.margins(budget.longest)
    roaming, staying = keeping(wanted), keeping(wanted, settled=True)
    good_enough = min(roaming.cost, staying.cost) * (1 + tolerance)
    if good_enough == np.inf:
        # Asking for too much brings a least-violating routing, which may sacrifice any path and any link.
        lateness = np.where(corrections.known.rate_mbps > 0, np.minimum(corrections.headroom(), 0), 0)
        narrower = (keeping(margins) for margins in (0.7 * wanted, 0.4 * wanted, 0 * wanted))
        return next((each for each in narrower if each.cost < np.inf), None) or keeping(lateness / 2)

    # Every new path upsets the corrections, so the present ones stay unless others gain more than the tolerance.
    settled = staying.cost <= good_enough
    proposal = staying if settled else roaming
    for packets in budget.savings():
        wider = keeping(budget.margins(packets), packets, settled)
        if wider.cost > good_enough:
            break
        proposal = wider
    return proposal._replace(good_enough=good_enough * (1 + _LEAST_GAIN))
