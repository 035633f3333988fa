"""What `delay-model` is asked."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from optnet import Message
from optnet_nodes.queueing.interface import TrafficInput
from optnet_nodes.queueing.simulator import PacketScale
from optnet_nodes.regression import Columns
from optnet_nodes.routing import Routing
from optnet_nodes.tables import TableInput
from optnet_nodes.topologies.problem import CLASSES, RoutingProblem, Traffic
from optnet_nodes.topologies.settings import Positive

_MOST_SOURCES = 64
"""More sources than this in one class on one link are nearly Poisson."""


def _as_range(given: Any) -> Any:
    return (given, given) if isinstance(given, int | float | str) else given


class DelayStudy(Message):
    """Traffic to simulate, or a table of measurements, to learn a link's delays from."""

    traffic: TrafficInput = Traffic(model="on-off")
    """How each source sends: `poisson`, `on-off`, or a mapping with `model`, `on_ms` and `off_ms`."""
    packet_bytes: Positive = 1250.0
    """The mean packet size."""
    capacity_mbps: Annotated[tuple[Positive, Positive], BeforeValidator(_as_range)] | None = None
    """The links' speed or its range, by default 100; for a table, the speed of the link that was measured."""
    classes: Annotated[Columns, Field(min_length=1)] = CLASSES
    """The classes, of which the first has priority."""
    max_sources: PositiveInt = 1
    """The most sources that one class has on one link."""
    max_load: float = Field(default=0.95, gt=0.05, lt=1)
    """The highest utilization to simulate."""
    packet_scale: PacketScale = 1.0
    """Simulate packets at least this many times as large, and as many times fewer. That overstates waiting."""
    data: TableInput | None = None
    """Measurements to learn from, in place of a simulation."""
    loads: Columns = ()
    """The table's load columns, in the order of the classes; by default those with `rate` or `load` in their name."""
    target: Columns = ()
    """The table's delay columns, in the same order; by default those with `delay` or `latency` in their name."""
    load_unit: Literal["utilization", "mbps"] | None = None
    """By default Mbit/s if the columns' names say so, and otherwise shares of the capacity."""
    delay_unit: Literal["service-times", "ms"] | None = None
    """By default ms if the columns' names say so, and otherwise mean transmission times."""
    test_fraction: float = Field(default=0.2, ge=0, lt=1)
    """The share of rows kept back to measure the errors."""
    test_rows: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The table's first and last row to test on, counted from 0, in place of `test_fraction`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.capacity_mbps and self.capacity_mbps[0] > self.capacity_mbps[1]:
            raise ValueError("capacity_mbps must be a number, or [lowest, highest]")
        for name in ("loads", "target", "load_unit", "delay_unit", "test_rows"):
            if self.data is None and self[name]:
                raise ValueError(f"{name} describes a table of measurements, but no data is given")
        if len({name.lower() for name in self.classes}) < len(self.classes):
            raise ValueError("two classes have the same name")
        return self

    @classmethod
    def of(cls, problem: RoutingProblem, routing: Routing, **rest: Any) -> Self:
        """The study of a problem's links and traffic, with a few more sources to a link than this routing has."""
        capacity = problem.links.capacity_mbps
        demand, link = np.unique([np.repeat(routing.demand, routing.hops), routing.links], axis=1)
        sources = np.bincount(link * len(problem.classes) + problem.demands.service_class[demand]).max(initial=0)
        return cls(
            traffic=problem.traffic,
            packet_bytes=problem.packet_bytes,
            capacity_mbps=(capacity.min(), capacity.max()),
            classes=problem.classes,
            max_sources=int(min(sources + 1, _MOST_SOURCES)),
            **rest,
        )
