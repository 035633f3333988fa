"""One replication: the kernels' arrays, and the random numbers that feed them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import optnet

from . import kernels
from .scenario import Replication, Scenario, Tallies

BLOCK = 7680
"""Packets made at a time: few enough to stay in the processor's cache, and for malloc to reuse their memory."""
OVERLOAD_BUFFER = 10_000
"""A queue that would grow without end is cut off here, so that the rest of the network can still be measured."""
UNLIMITED = 2**32 - 1


def replicate(run: Replication) -> Tallies:
    """Simulate the warm-up and the batches. After an interrupt, the remaining batches stay empty."""
    scenario = run.scenario
    random = optnet.rng()
    senders, fabric = _senders(scenario, random), _fabric(scenario)
    advance = kernels.advance_alone if len(fabric.links) == 1 else kernels.advance
    tallies = {name: np.zeros((run.batches + 1, len(fabric.hops))) for name in ("waited_ms", "sent", "lost")}
    for batch, packets in enumerate([run.warm_up] + [run.batch_packets] * run.batches):
        for arrivals in _blocks(packets, scenario, random):
            if fabric.free_count[0] < BLOCK:
                fabric = _enlarged(fabric)
            kernels.emit(senders, arrivals)
            advance(fabric, arrivals)
        for name, table in tallies.items():
            table[batch] = fabric.hops[name]
            fabric.hops[name] = 0
    waited, sent, lost = (table[1:] for table in tallies.values())
    # The mean transmission time is known exactly, so measuring it would only add noise.
    transmission = scenario.service_ms[scenario.hop_link] / scenario.packet_scale
    return Tallies(delay_ms=waited + sent * transmission, sent=sent, lost=lost)


def _blocks(packets: int, scenario: Scenario, random: np.random.Generator) -> Iterator[kernels.Arrivals]:
    discipline = scenario.discipline
    rows = 4 if len(scenario.path_rate) > len(scenario.source_class) else 3  # only a split source draws its paths
    time, hop = np.empty(BLOCK), np.empty(BLOCK, np.uint32)
    for start in range(0, packets, BLOCK):
        if optnet.stopping():
            return
        count = min(BLOCK, packets - start)
        # Raw bits and a vectorized logarithm are several times faster than the generator's own distributions.
        bits = random.bit_generator.random_raw(-(-rows * count // 2)).view(np.int32)
        bits &= 2**31 - 1
        draws = bits[: rows * count].reshape(rows, count).astype(np.float32)
        draws += 0.5
        draws *= 2.0**-31
        gap, size, pause_draw, path_draw = *draws[:3], draws[-1]
        exponential = draws[:2] if discipline.packet_sizes == "exponential" else gap
        np.negative(np.log(exponential, out=exponential), out=exponential)
        if discipline.packet_sizes == "fixed":
            size[:] = 1
        elif discipline.packet_sizes == "mixed":
            sizes, chances = discipline.mixture()
            size[:] = sizes[np.searchsorted(chances.cumsum()[:-1], size)]
        yield kernels.Arrivals(gap, size, pause_draw, path_draw, time[:count], hop[:count])


def _senders(scenario: Scenario, random: np.random.Generator) -> kernels.Senders:
    rate = scenario.source_rate
    sources = np.zeros(len(rate), kernels.SOURCE)
    sources["gap_ms"], sources["pause_ms"], sources["pause_chance"] = _gaps(rate, scenario.on_ms, scenario.off_ms)
    sources["first_path"] = np.searchsorted(scenario.path_source, np.arange(len(rate)))
    sources["paths"] = np.bincount(scenario.path_source)
    paths = np.zeros(len(scenario.path_rate), kernels.PATH)
    paths["shares_so_far"] = np.cumsum(scenario.path_rate / rate[scenario.path_source]) - scenario.path_source
    paths["first_hop"] = np.searchsorted(scenario.hop_path, np.arange(len(paths)))
    # Each source starts in its steady state: within a pause as often as pauses take up its time.
    paused = random.random(len(rate)) < sources["pause_chance"] * sources["pause_ms"] * rate
    calendar = _calendar(len(rate))
    kernels.schedule_all(calendar, random.exponential(np.where(paused, sources["pause_ms"], sources["gap_ms"])))
    return kernels.Senders(sources, paths, calendar)


def _gaps(rate: NDArray[Any], on_ms: NDArray[Any], off_ms: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The means of the short and the long gaps between a source's packets, and the chance of a long one.

    The gaps of an On/Off Poisson source are exactly independent draws from two exponentials (Kuczura, 1973),
    so the periods themselves need no events.
    """
    bursty = off_ms > 0
    peak, stop, resume = rate * (on_ms + off_ms) / on_ms, 1 / on_ms, 1 / np.where(bursty, off_ms, 1.0)
    spread = np.sqrt((peak - resume) ** 2 + stop * (stop + 2 * peak + 2 * resume))
    fast = (peak + stop + resume + spread) / 2
    slow = peak * resume / fast
    return 1 / np.where(bursty, fast, rate), 1 / slow, np.where(bursty, (fast - peak) / spread, 0.0)


def _fabric(scenario: Scenario) -> kernels.Fabric:
    discipline, classes = scenario.discipline, scenario.classes
    weights = discipline.turn_weights(classes)
    links = np.zeros(len(scenario.service_ms), kernels.LINK)
    links["service_ms"], links["propagation_ms"] = scenario.service_ms, scenario.propagation_ms
    links["priority"] = 2 ** (classes - len(weights)) - 1
    links["wire"] = np.arange(len(links)) * (classes + 1)
    queues = np.zeros((len(links), classes + 1), kernels.QUEUE)
    queues["tail"] = np.arange(queues.size).reshape(queues.shape)
    queues["weight"][:, classes + 1 - len(weights) :] = weights
    links["room"] = queues["room"] = UNLIMITED
    queues["room"][scenario.overloaded] = OVERLOAD_BUFFER
    if discipline.buffer_packets is not None:
        (links if discipline.shared_buffer else queues)["room"] = discipline.buffer_packets
    hops = np.zeros(len(scenario.hop_link), kernels.HOP)
    hops["link"] = scenario.hop_link
    hops["last"] = np.diff(scenario.hop_path, append=-1) != 0
    if discipline.scheduler != "fifo":
        hops["rank"] = scenario.source_class[scenario.path_source[scenario.hop_path]]
    calendar = _calendar(len(links) * (2 if scenario.propagation_ms.any() else 1))
    anchors = np.zeros(queues.size, kernels.PACKET)
    return kernels.Fabric(links, queues.ravel(), hops, anchors, np.zeros(0, np.uint32), np.zeros(1, np.int64), calendar)


def _calendar(events: int) -> NDArray[np.int64]:
    return np.full(2 << (events - 1).bit_length(), kernels.NEVER).view(np.int64)


def _enlarged(fabric: kernels.Fabric) -> kernels.Fabric:
    """The same state with more packet records, so that memory follows the backlog and not the run's length."""
    known, unused = len(fabric.packets), fabric.free[: fabric.free_count[0]]
    added = np.arange(known, 2 * known + BLOCK, dtype=np.uint32)[::-1]
    packets, free = np.zeros(known + len(added), kernels.PACKET), np.zeros(known + len(added), np.uint32)
    packets[:known] = fabric.packets
    fabric.free_count[0] += len(added)
    free[: fabric.free_count[0]] = np.concatenate([added, unused])
    return fabric._replace(packets=packets, free=free)
