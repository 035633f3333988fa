"""The simulators' models in SimPy, written for speed: one process per link, and no Resource or Store."""

import random
from collections import deque
from itertools import accumulate

import simpy


class Link:
    """The first class has priority, and the other two take turns."""

    def __init__(self, env, service_ms):
        self.env, self.service_ms = env, service_ms
        self.queues = [deque(), deque(), deque()]
        self.wake = None
        env.process(self.serve())

    def put(self, packet):
        self.queues[packet.rank].append(packet)
        if self.wake:
            wake, self.wake = self.wake, None
            wake.succeed()

    def serve(self):
        env, (urgent, next_up, other) = self.env, self.queues
        while True:
            if urgent:
                packet = urgent.popleft()
            elif next_up:
                packet = next_up.popleft()
                next_up, other = other, next_up
            elif other:
                packet = other.popleft()
            else:
                self.wake = env.event()
                yield self.wake
                continue
            yield env.timeout(packet.size * self.service_ms)
            packet.hop += 1
            if packet.hop < len(packet.path.links):
                packet.path.links[packet.hop].put(packet)
            else:
                packet.path.delay_ms += env.now - packet.born
                packet.path.packets += 1


class Path:
    def __init__(self, links, rate):
        self.links, self.rate, self.delay_ms, self.packets = links, rate, 0.0, 0


class Packet:
    __slots__ = ("born", "hop", "path", "rank", "size")

    def __init__(self, born, path, rank, size):
        self.born, self.path, self.rank, self.size, self.hop = born, path, rank, size, 0


def source(env, draw, rank, paths, on_ms, off_ms):
    shares = list(accumulate(path.rate for path in paths))
    peak = shares[-1] * (on_ms + off_ms) / on_ms
    left = draw.expovariate(1 / on_ms) if off_ms else float("inf")
    # Sources that all started in an on period would begin the run with an overload.
    if draw.random() < off_ms / (on_ms + off_ms):
        yield env.timeout(draw.expovariate(1 / off_ms))
    while True:
        gap = needed = draw.expovariate(peak)
        while needed > left:
            needed -= left
            gap += draw.expovariate(1 / off_ms)
            left = draw.expovariate(1 / on_ms)
        left -= needed
        yield env.timeout(gap)
        path = paths[0] if len(paths) == 1 else draw.choices(paths, cum_weights=shares)[0]
        path.links[0].put(Packet(env.now, path, rank, draw.expovariate(1)))


def simulate(service_ms, demands, until_ms, on_ms=1.0, off_ms=0.0, seed=0):
    """Each demand is its class and its paths, as links and packets per ms. Returns the paths in that order."""
    env, draw = simpy.Environment(), random.Random(seed)
    links = [Link(env, service) for service in service_ms]
    everything = []
    for rank, routes in demands:
        paths = [Path([links[link] for link in route], rate) for route, rate in routes]
        env.process(source(env, draw, rank, paths, on_ms, off_ms))
        everything += paths
    env.run(until_ms)
    return everything
