"""What both simulators share: how long to run, and how to spread the run over replications."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

import optnet
from optnet import Node, calls, serves

from .intervals import TRUSTED_MEMORIES, Estimate
from .scenario import Replication, Scenario, Tallies

Packets = Annotated[int, Field(ge=1000, le=10**13)]
Confidence = Annotated[float, Field(ge=0.5, lt=1)]
PacketScale = Annotated[float, Field(ge=1, allow_inf_nan=False)]

BATCHES = 32
LEAST_PACKETS = 100_000
REPLICATION_PACKETS = 1_000_000
"""A shorter replication is not worth sending to a worker."""
WARM_UP_MEMORIES = 6
"""After this many relaxation times, an empty queue is within 1% of its steady mean."""


class PacketEngine(Node):
    """Runs single replications for a simulator, so that they can go to workers."""

    @serves
    def replicate(self, replication: Replication) -> Tallies:
        """Simulate one replication."""
        from .engine import replicate

        return replicate(replication)


class Measurement(NamedTuple):
    """A finished run: its batches, and the packets that entered in them."""

    tallies: Tallies
    packets: int


class Schedule(NamedTuple):
    """How long a run is: `first` packets, and then as many in all as `wanted` asks for, up to `most`."""

    first: int
    most: int
    wanted: Callable[[Measurement], float] = lambda run: run.packets


def until_precise(
    scenario: Scenario, estimate: Callable[[Measurement], Estimate], precision: float, most: int
) -> Schedule:
    """A run that ends when no interval's half-width is more than this share of its mean."""

    def wanted(run: Measurement) -> float:
        found = estimate(run)
        excess = np.nanmax((found.high - found.low) / (2 * found.mean), initial=0.0) / precision
        # Overshooting keeps the stages few, so that the run rarely ends because a variance came out low.
        return run.packets * (min(1.4 * float(excess) ** 2, 30) if excess > 1 else 1)

    first = max(LEAST_PACKETS, TRUSTED_MEMORIES * scenario.memory_packets.max())
    return Schedule(int(min(first, most)), most, wanted)


class Simulator(Node):
    """A simulator that runs until its means are precise. With `replicate` left open, it does all the work itself."""

    precision: float = Field(default=0.02, gt=0)
    """The half-width of the intervals to aim for, as a share of the mean."""
    max_packets: Packets = 100_000_000
    """The most packets to measure, however noisy the means."""
    confidence: Confidence = 0.95
    """The chance that an interval holds the true mean."""

    replicate = calls(Replication, Tallies, optional=True)

    def measure(self, scenario: Scenario, schedule: Schedule) -> Measurement:
        """Simulate stage after stage, for as long as the schedule asks for more."""
        # A run that is shorter than its warm-up gives no upper limits anyway.
        warm_up = int(min(WARM_UP_MEMORIES * scenario.memory_packets.max() + 1000, schedule.most))
        run = Measurement(self._stage(scenario, schedule.first, warm_up), schedule.first)
        while run.packets < schedule.most and not optnet.stopping():
            packets = int(min(schedule.wanted(run), schedule.most))
            if packets <= run.packets:
                break
            extra = self._stage(scenario, packets - run.packets, warm_up)
            run = Measurement(
                Tallies(**{name: run.tallies[name] + extra[name] for name in Tallies.model_fields}), packets
            )
        return run

    def _stage(self, scenario: Scenario, packets: int, warm_up: int) -> Tallies:
        affordable = packets // max(REPLICATION_PACKETS, 20 * warm_up)
        count = min(BATCHES, 2 ** (max(affordable, 1).bit_length() - 1))
        run = Replication(
            scenario=scenario, warm_up=warm_up, batches=BATCHES // count, batch_packets=-(-packets // BATCHES)
        )
        if self.replicate.servers:
            parts = self.replicate.map([run] * count)
        else:
            parts = [PacketEngine().replicate(run) for _ in range(count)]
        return Tallies(**{name: np.vstack([part[name] for part in parts]) for name in Tallies.model_fields})
