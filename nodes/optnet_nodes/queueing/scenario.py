"""What the packet engine simulates, and what queueing theory says about how long it must run."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from optnet import FloatArray, InputError, IntArray, Message
from optnet.message import Value

MAX_CLASSES = 62
"""The engine keeps one bit for each class."""


class Discipline(Value):
    """How a link stores and sends packets. These are settings of the interface simulator, too."""

    scheduler: Literal["diffserv", "fifo", "priority", "round-robin"] = "diffserv"
    """`diffserv`: the first class has priority, and the others take turns. No scheduler interrupts a packet."""
    weights: tuple[Annotated[PositiveInt, Field(le=10**9)], ...] = ()
    """For each class that takes turns, the packets that it may send in one turn; by default 1."""
    packet_sizes: Literal["exponential", "fixed", "mixed"] = "exponential"
    """How sizes vary about their mean."""
    size_mix: Annotated[dict[PositiveFloat, PositiveFloat], Field(min_length=1)] = {40: 7, 576: 4, 1500: 1}
    """For `mixed`, sizes and how often each occurs; they are scaled to the mean packet size."""
    buffer_packets: Annotated[NonNegativeInt, Field(le=10**9)] | None = None
    """How many packets of each class can wait, not counting the one being sent; by default any number."""
    shared_buffer: bool = False
    """Whether `buffer_packets` is for all classes together."""

    def turn_weights(self, classes: int) -> tuple[int, ...]:
        """The weights of the last classes, which take turns. Those before them have priority in their order."""
        if classes > MAX_CLASSES:
            raise InputError(f"at most {MAX_CLASSES} classes can be simulated, not {classes}")
        sharing = {"diffserv": classes - 1, "round-robin": classes}.get(self.scheduler, 0)
        if self.weights and len(self.weights) != sharing:
            raise InputError(
                f"weights: under the {self.scheduler} scheduler {sharing} of the {classes} classes take turns, "
                f"but {len(self.weights)} weights are given"
            )
        return self.weights or (1,) * sharing

    def mixture(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The mixed sizes as multiples of their mean, and their chances."""
        sizes, counts = np.array(list(self.size_mix.items()), float).T
        chances = counts / counts.sum()
        return sizes / (sizes @ chances), chances


class Scenario(Message):
    """Links, sources and the paths between them. Rates are in packets per ms.

    Paths are sorted by source, and hops by path. An `off_ms` of 0 makes a source Poisson.
    """

    discipline: Discipline
    classes: int
    service_ms: FloatArray
    propagation_ms: FloatArray
    on_ms: FloatArray
    off_ms: FloatArray
    source_class: IntArray
    path_source: IntArray
    path_rate: FloatArray
    hop_path: IntArray
    hop_link: IntArray
    packet_scale: float = 1.0
    """How many real packets a simulated one stands for. Rates and service times are those of the simulated."""

    @cached_property
    def source_rate(self) -> NDArray[np.float64]:
        return np.bincount(self.path_source, self.path_rate, len(self.source_class)).astype(float)

    @cached_property
    def utilization(self) -> NDArray[np.float64]:
        """The work offered to each link, as a share of its time."""
        return np.bincount(self.hop_link, self.path_rate[self.hop_path], len(self.service_ms)) * self.service_ms

    @cached_property
    def overloaded(self) -> NDArray[np.bool_]:
        """The links whose queues would grow without end."""
        return (self.utilization >= 1 - 1e-12) & (self.discipline.buffer_packets is None)

    @cached_property
    def memory_packets(self) -> NDArray[np.float64]:
        """For each link, roughly how many packets enter the network before its queue forgets its past.

        This is the relaxation time of reflected Brownian motion: the variance rate of the arriving work over the
        square of the spare capacity. A finite buffer shortens it, and it is never less than one On/Off cycle.
        """
        links = len(self.service_ms)
        pairs, pair_of_hop = np.unique(self.path_source[self.hop_path] * links + self.hop_link, return_inverse=True)
        source, link = np.divmod(pairs, links)
        load = np.bincount(pair_of_hop, self.path_rate[self.hop_path]) * self.service_ms[link]
        cycle = np.where(self.off_ms > 0, self.on_ms + self.off_ms, 0.0)
        burstiness = 2 * self.off_ms**2 / (self.on_ms + self.off_ms)
        variance = np.bincount(link, load * (2 * self.service_ms[link] + load * burstiness[source]), links)
        relaxation = variance / np.maximum((1 - self.utilization) ** 2, 1e-24)
        if self.discipline.buffer_packets is not None:
            buffer_ms = (self.discipline.buffer_packets + 1) * self.classes * self.service_ms
            relaxation = np.minimum(relaxation, buffer_ms**2 / np.maximum(variance, 1e-24) + buffer_ms)
        longest_cycle = np.zeros(links)
        np.maximum.at(longest_cycle, link, cycle[source])
        memory_ms = np.maximum(np.where(self.overloaded, 0.0, relaxation), longest_cycle)
        return np.asarray(np.maximum(memory_ms * self.path_rate.sum(), 1.0))


class Replication(Message):
    """One independent run: a warm-up that is dropped, then batches of equally many packets."""

    scenario: Scenario
    warm_up: int
    batches: int
    batch_packets: int


class Tallies(Message):
    """For each batch (row) and hop (column): the packets sent and lost, and the summed delay of those sent."""

    delay_ms: FloatArray
    sent: FloatArray
    lost: FloatArray
