"""The compiled event loops, and the sources, queues and scheduler that they share."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ..compiled import inlined, lean

Index: TypeAlias = Any
"""An unsigned integer, which spares the check for negative positions."""
Record: TypeAlias = Any

NEVER = 1e300
NONE = 0
"""No packet: the first packet records only anchor the queues."""

SOURCE = np.dtype(
    [("pause_chance", "f8"), ("gap_ms", "f8"), ("pause_ms", "f8"), ("first_path", "u4"), ("paths", "u4")], align=True
)
PATH = np.dtype([("shares_so_far", "f4"), ("first_hop", "u4")], align=True)
HOP = np.dtype(
    [("waited_ms", "f8"), ("sent", "i8"), ("lost", "i8"), ("link", "u4"), ("rank", "u2"), ("last", "?")], align=True
)
PACKET = np.dtype([("since", "f8"), ("size", "f8"), ("hop", "u4"), ("next", "u4")], align=True)
QUEUE = np.dtype([("tail", "u4"), ("length", "u4"), ("room", "u4"), ("weight", "u4")], align=True)
LINK = np.dtype(
    [
        ("service_ms", "f8"),
        ("propagation_ms", "f8"),
        ("busy_until", "f8"),
        ("waiting", "i8"),  # one bit for each queue that holds packets
        ("priority", "i8"),  # the bits of the queues that do not take turns
        ("turn", "i8"),
        ("sent_in_turn", "i8"),
        ("room", "i8"),
        ("sending", "u4"),
        ("wire", "u4"),  # the queue of packets in flight; the link's own queues follow it
    ],
    align=True,
)


class Senders(NamedTuple):
    """The sources, and the paths among which each shares its packets."""

    sources: NDArray[Any]
    paths: NDArray[Any]
    calendar: NDArray[np.int64]


class Arrivals(NamedTuple):
    """A block of new packets: the random numbers that make them, then their times and first hops."""

    gap: NDArray[np.float32]
    size: NDArray[np.float32]
    pause_draw: NDArray[np.float32]
    path_draw: NDArray[np.float32]
    time: NDArray[np.float64]
    hop: NDArray[np.uint32]


class Fabric(NamedTuple):
    """Links and the packets in them. `free[: free_count[0]]` are the unused packet records."""

    links: NDArray[Any]
    queues: NDArray[Any]
    hops: NDArray[Any]
    packets: NDArray[Any]
    free: NDArray[np.uint32]
    free_count: NDArray[np.int64]
    calendar: NDArray[np.int64]


@inlined
def schedule(calendar: NDArray[np.int64], event: Index, time: float) -> int:
    """Set an event's time in a tournament tree, and return its root, `calendar[1]`, which is the earliest.

    Positive floats sort as their bits do. With the event's number in the lowest bits, a match is one integer
    minimum, where a heap would mispredict a branch at every level.
    """
    leaves = len(calendar) >> 1
    entry: int = (np.float64(time).view(np.int64) & -leaves) | event
    place = np.uint64(leaves + event)
    calendar[place] = entry
    while place > np.uint64(1):
        entry = min(entry, calendar[place ^ np.uint64(1)])
        place >>= np.uint64(1)
        calendar[place] = entry
    return entry


@inlined
def unpacked(calendar: NDArray[np.int64], entry: int) -> tuple[Index, float]:
    """An entry's event and its time."""
    return np.uint32(entry & ((len(calendar) >> 1) - 1)), np.int64(entry).view(np.float64)


@lean
def schedule_all(calendar: NDArray[np.int64], times: NDArray[np.float64]) -> None:
    for event in range(len(times)):
        schedule(calendar, np.uint32(event), times[event])


@lean
def emit(senders: Senders, arrivals: Arrivals) -> None:
    """Merge the sources' next packets in order of time, and give each a path."""
    earliest = senders.calendar[1]
    for index in range(len(arrivals.time)):
        event, now = unpacked(senders.calendar, earliest)
        source = senders.sources[event]
        mean_gap = source.pause_ms if arrivals.pause_draw[index] < source.pause_chance else source.gap_ms
        earliest = schedule(senders.calendar, event, now + mean_gap * arrivals.gap[index])
        path = source.first_path
        for other in range(source.first_path, source.first_path + source.paths - 1):
            path += arrivals.path_draw[index] > senders.paths[other].shares_so_far
        arrivals.time[index] = now
        arrivals.hop[index] = senders.paths[path].first_hop


@inlined
def push(fabric: Fabric, number: Index, packet: Index) -> None:
    queue = fabric.queues[number]
    fabric.packets[queue.tail].next = packet
    queue.tail = packet
    queue.length += 1


@inlined
def pop(fabric: Fabric, number: Index) -> Index:
    queue, anchor = fabric.queues[number], fabric.packets[number]
    packet, tail = anchor.next, queue.tail
    anchor.next = fabric.packets[packet].next
    queue.length -= 1
    queue.tail = tail if queue.length else number
    return packet


@inlined
def release(fabric: Fabric, packet: Index) -> None:
    fabric.free[np.uint64(fabric.free_count[0])] = packet
    fabric.free_count[0] += 1


@inlined
def choose_queue(fabric: Fabric, link: Record, waiting: int) -> Index:
    """The scheduler: the first waiting queue with priority, or else the one whose turn it is."""
    # Written as arithmetic, because which class is waiting is what a processor cannot predict.
    ahead = waiting & (link.priority | (-1 << link.turn))
    rank = trailing_zeros(ahead | (waiting & -np.int64(ahead == 0)))
    takes_turn = 1 - ((link.priority >> rank) & 1)
    sent = link.sent_in_turn * (rank == link.turn) + 1
    turn_over = sent >= fabric.queues[np.uint32(link.wire + 1 + rank)].weight
    link.turn += takes_turn * (rank + turn_over - link.turn)
    link.sent_in_turn += takes_turn * (sent * (1 - turn_over) - link.sent_in_turn)
    return rank


@inlined
def create(fabric: Fabric, arrivals: Arrivals, index: Index) -> Index:
    fabric.free_count[0] -= 1
    packet = fabric.free[np.uint64(fabric.free_count[0])]
    fabric.packets[packet].size = arrivals.size[index]
    fabric.packets[packet].hop = arrivals.hop[index]
    return packet


@inlined
def enqueue(fabric: Fabric, link: Record, packet: Index, busy: bool) -> None:
    """Put a packet in its class's queue, or lose it if it has to wait and there is no room."""
    hop = fabric.hops[fabric.packets[packet].hop]
    queue = np.uint32(link.wire + 1 + hop.rank)
    if ((link.room == 0) | (fabric.queues[queue].length == fabric.queues[queue].room)) and busy:
        hop.lost += 1
        release(fabric, packet)
    else:
        push(fabric, queue, packet)
        link.waiting |= 1 << hop.rank
        link.room -= 1


@inlined
def dequeue(fabric: Fabric, link: Record) -> Index:
    rank = choose_queue(fabric, link, link.waiting)
    queue = np.uint32(link.wire + 1 + rank)
    packet = pop(fabric, queue)
    link.waiting ^= (fabric.queues[queue].length == 0) << rank
    link.room += 1
    return packet


@inlined
def transmit(fabric: Fabric, link: Record, packet: Index, now: float) -> None:
    """Start to send a packet. Its wait at this hop is known from here on."""
    record = fabric.packets[packet]
    link.busy_until = now + record.size * link.service_ms
    link.sending = packet
    hop = fabric.hops[record.hop]
    hop.waited_ms += now - record.since
    hop.sent += 1


@inlined
def admit(fabric: Fabric, packet: Index, now: float) -> None:
    """A packet reaches a link, and is sent, queued or lost."""
    hop = fabric.hops[fabric.packets[packet].hop]
    link = fabric.links[hop.link]
    fabric.packets[packet].since = now
    if link.sending == NONE:
        choose_queue(fabric, link, 1 << hop.rank)
        transmit(fabric, link, packet, now)
        schedule(fabric.calendar, hop.link, link.busy_until)
    else:
        enqueue(fabric, link, packet, True)


@inlined
def finish(fabric: Fabric, number: Index, now: float) -> Index:
    """End a transmission and start the next. Returns the packet if it is already at its next link."""
    link = fabric.links[number]
    packet = link.sending
    if link.waiting:
        transmit(fabric, link, dequeue(fabric, link), now)
    else:
        link.sending, link.busy_until = NONE, NEVER
    schedule(fabric.calendar, number, link.busy_until)
    record = fabric.packets[packet]
    if fabric.hops[record.hop].last:
        release(fabric, packet)
        return np.uint32(NONE)
    record.hop += 1
    if link.propagation_ms == 0:
        return packet
    record.since = now + link.propagation_ms
    push(fabric, link.wire, packet)
    time_landing(fabric, number)
    return np.uint32(NONE)


@inlined
def time_landing(fabric: Fabric, number: Index) -> None:
    """Schedule the arrival of the first packet in flight on a link."""
    wire = fabric.links[number].wire
    first = fabric.packets[fabric.packets[wire].next]
    event = np.uint32(len(fabric.links) + number)
    schedule(fabric.calendar, event, first.since if fabric.queues[wire].length else NEVER)


@lean
def advance(fabric: Fabric, arrivals: Arrivals) -> None:
    """Run until the block's last packet has arrived. There must be a free record for each of them."""
    index = np.uint64(0)
    while index < len(arrivals.time):
        event, now = unpacked(fabric.calendar, fabric.calendar[1])
        if arrivals.time[index] < now:
            now = arrivals.time[index]
            packet = create(fabric, arrivals, index)
            index += np.uint64(1)
        elif event < len(fabric.links):
            packet = finish(fabric, event, now)
        else:
            number = np.uint32(event - len(fabric.links))
            packet = pop(fabric, fabric.links[number].wire)
            time_landing(fabric, number)
        if packet != NONE:
            admit(fabric, packet, now)


@lean
def advance_alone(fabric: Fabric, arrivals: Arrivals) -> None:
    """`advance` for a single link. With no packet to hand on, it needs no calendar."""
    link = fabric.links[0]
    for index in range(len(arrivals.time)):
        now = arrivals.time[index]
        while (link.waiting != 0) & (link.busy_until <= now):
            packet = dequeue(fabric, link)
            transmit(fabric, link, packet, link.busy_until)
            release(fabric, packet)
        packet = create(fabric, arrivals, np.uint64(index))
        fabric.packets[packet].since = now
        enqueue(fabric, link, packet, link.busy_until > now)
        link.busy_until = max(link.busy_until, now)
