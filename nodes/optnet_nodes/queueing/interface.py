"""The simulator of one router interface."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

import optnet
from optnet import Facts, FloatArray, Grid, InputError, Message, Result, serves
from optnet.result import Block

from ..topologies.problem import CLASSES, Traffic
from ..topologies.settings import Positive
from .intervals import Estimate, ratio_estimate
from .scenario import Discipline, Scenario
from .simulator import Measurement, Packets, PacketScale, Schedule, Simulator, until_precise

Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
SourceRates = Annotated[
    tuple[Rate, ...], BeforeValidator(lambda rates: rates if isinstance(rates, list | tuple | np.ndarray) else [rates])
]
TrafficInput = Annotated[Traffic, BeforeValidator(lambda given: {"model": given} if isinstance(given, str) else given)]
"""A request field that also takes just the name of the traffic model."""


def _by_class(rates: Any) -> Any:
    if isinstance(rates, Mapping):
        return rates
    rates = list(rates) if isinstance(rates, list | tuple | np.ndarray) else [rates]
    names = CLASSES if len(rates) <= 3 else [f"class{number + 1}" for number in range(len(rates))]
    return dict(zip(names, rates, strict=False))


class InterfaceLoad(Message):
    """Traffic offered to one link."""

    rates_mbps: Annotated[dict[str, SourceRates], BeforeValidator(_by_class)]
    """The classes in order of priority, as a list or by name: each a mean rate, or a list with one per source."""
    capacity_mbps: Positive = 100.0
    """The link's speed."""
    packet_bytes: Positive = 1250.0
    """The mean packet size."""
    traffic: TrafficInput = Traffic()
    """How each source sends: `poisson`, `on-off`, or a mapping with `model`, `on_ms` and `off_ms`."""
    packets: Packets | None = None
    """How many packets to measure; by default as many as the simulator's `precision` needs."""
    packet_scale: PacketScale = 1.0
    """Simulate packets this many times as large, and as many times fewer. That overstates waiting."""


class InterfaceDelays(Result):
    """Mean delay and loss for each class, with confidence intervals. A class without traffic has none."""

    classes: tuple[str, ...]
    delay_ms: FloatArray
    """Waiting and transmission, over the packets that were not lost."""
    delay_low_ms: FloatArray
    delay_high_ms: FloatArray
    """Infinite if the run was too short for the load."""
    loss: FloatArray
    """The share of packets that found no room."""
    loss_low: FloatArray
    loss_high: FloatArray
    confidence: float
    utilization: float
    """The offered load as a share of the capacity."""
    packets: int
    """How many were measured, after the warm-up."""

    def summary(self) -> Sequence[Block]:
        facts = {
            "Offered load": f"{self.utilization:.1%}",
            "Packets measured": f"{self.packets:,}",
            "Confidence": f"{100 * self.confidence:g}%",
        }
        if np.isinf(self.delay_high_ms).any():
            facts["No upper limits"] = "the run was too short for this load; raise max_packets"
        return [self.tables()["delays"], Facts(facts)]

    def tables(self) -> Mapping[str, Grid]:
        columns = ["delay_ms", "delay_low_ms", "delay_high_ms", "loss", "loss_low", "loss_high"]
        rows = zip(self.classes, *(self[name].tolist() for name in columns), strict=True)
        return {"delays": Grid(["class", *columns], list(rows))}


class InterfaceSimulator(Simulator, Discipline):
    """Simulates one router interface packet by packet, and gives each class's mean delay and loss."""

    @serves
    def simulate(self, load: InterfaceLoad) -> InterfaceDelays:
        """Measure the delays under one load."""
        scenario = self._scenario(load)
        utilization = float(scenario.utilization[0])
        if scenario.overloaded[0]:
            raise InputError(
                f"the load is {utilization:.1%} of the capacity, so an unbounded queue has no mean delay; "
                "lower the rates, or set buffer_packets"
            )
        membership = np.eye(scenario.classes)[scenario.source_class]

        def delays(run: Measurement) -> Estimate:
            totals, sent = run.tallies.delay_ms @ membership, run.tallies.sent @ membership
            return ratio_estimate(totals, sent, self.confidence, run.packets / scenario.memory_packets[0])

        schedule = until_precise(scenario, delays, self.precision, self.max_packets)
        run = self.measure(scenario, Schedule(load.packets, load.packets) if load.packets else schedule)
        lost, memories = run.tallies.lost @ membership, run.packets / scenario.memory_packets[0]
        offered = run.tallies.sent @ membership + lost
        delay, loss = delays(run), ratio_estimate(lost, offered, self.confidence, memories)
        if self.buffer_packets is not None:
            # Losses come in clusters, so seeing none rules out only about one for each independent stretch.
            stretches = np.clip(offered.sum(axis=0), 1, memories)
            loss.high[loss.mean == 0] = (-np.log((1 - self.confidence) / 2) / stretches)[loss.mean == 0]
        else:
            loss.high[loss.mean == 0] = 0
        if optnet.stopping():
            delay.high[:] = np.inf
        return InterfaceDelays(
            classes=tuple(load.rates_mbps),
            delay_ms=delay.mean,
            delay_low_ms=delay.low,
            delay_high_ms=delay.high,
            loss=loss.mean,
            loss_low=loss.low,
            loss_high=np.minimum(loss.high, 1),
            confidence=self.confidence,
            utilization=utilization,
            packets=int(offered.sum()),
        )

    def _scenario(self, load: InterfaceLoad) -> Scenario:
        sources = [(rank, rate) for rank, rates in enumerate(load.rates_mbps.values()) for rate in rates if rate > 0]
        if not sources:
            raise InputError("rates_mbps: there is no traffic to simulate")
        if load.packet_scale > 1 and self.buffer_packets is not None:
            raise InputError("packet_scale needs unbounded buffers, since a buffer counts packets")
        self.turn_weights(len(load.rates_mbps))
        ranks, rates = zip(*sources, strict=True)
        packet_kbits, each = load.packet_scale * load.packet_bytes * 8 / 1000, np.arange(len(sources))
        return Scenario(
            discipline=Discipline(**{name: getattr(self, name) for name in Discipline.model_fields}),
            classes=len(load.rates_mbps),
            service_ms=np.array([packet_kbits / load.capacity_mbps]),
            propagation_ms=np.zeros(1),
            on_ms=np.full(len(each), load.traffic.on_ms),
            off_ms=np.full(len(each), load.traffic.off_ms * (load.traffic.model == "on-off")),
            source_class=np.array(ranks),
            path_source=each,
            path_rate=np.array(rates) / packet_kbits,
            hop_path=each,
            hop_link=np.zeros_like(each),
            packet_scale=load.packet_scale,
        )
