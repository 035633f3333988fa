"""Nodes that serve the delay port with a formula."""

from pydantic import NonNegativeFloat

from optnet import Node, serves

from .contract import DelayModel, DelayRequest
from .formulas import BprDelay, MM1Delay, PriorityDelay, standard_model


class StandardDelay(Node):
    """M/M/1 delays, or BPR travel times for a problem that has road costs."""

    @serves
    def delay(self, request: DelayRequest) -> DelayModel:
        return standard_model(request.problem)


class MM1(Node):
    """M/M/1 delays: one queue per link, whatever the class."""

    @serves
    def delay(self, request: DelayRequest) -> DelayModel:
        return MM1Delay()


class PriorityQueue(Node):
    """Delays under non-preemptive priority, by Cobham's formula."""

    strict: bool = False
    """Rank every class above the next. Otherwise the first has priority, and the others share one queue."""

    @serves
    def delay(self, request: DelayRequest) -> DelayModel:
        return PriorityDelay(strict=self.strict)


class BPR(Node):
    """Bureau of Public Roads travel times, with soft capacities."""

    b: NonNegativeFloat = 0.15
    """The relative delay added at capacity, for problems without costs of their own."""
    power: NonNegativeFloat = 4.0
    """The power of the utilization, for problems without costs of their own."""

    @serves
    def delay(self, request: DelayRequest) -> DelayModel:
        return BprDelay(b=self.b, power=self.power)
