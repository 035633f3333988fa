"""Packet simulators"""

import tracemalloc

import numpy as np
from scipy import stats

import optnet
from optnet_nodes import InterfaceSimulator, NetworkSimulator
from optnet_nodes.topologies import read_problem

from . import simpy_models
from .harness import Figures, timed, verdict
from .queue_theory import on_off_delay

PEERS = ["simpy"]
RUNS, PACKETS, PEER_PACKETS = 10, 5_000_000, 300_000
LOADS = [0.2, 0.25, 0.25]
BURSTS = {"on_ms": 10, "off_ms": 10}


def interface(packets, traffic="poisson", loads=LOADS, seed=1, **settings):
    """Packets take 1 ms on a link of 10 Mbit/s."""
    request = {"rates_mbps": [10 * load for load in loads], "capacity_mbps": 10, "traffic": traffic}
    return optnet.run(InterfaceSimulator(**settings), **request, packets=packets, seed=seed, jobs=1)


def replicated(simulate):
    """Millions of packets a second in the fastest run, and the runs' mean delay with its 95% half-width."""
    seconds, outcomes = zip(*(timed(lambda seed=seed: simulate(seed)) for seed in range(RUNS)), strict=True)
    packets, delays = np.transpose(outcomes)
    return (packets / seconds).max() / 1e6, delays.mean(), stats.t.ppf(0.975, RUNS - 1) * stats.sem(delays)


def speed_row(name, ours, peer, target):
    """For a seed, `ours` gives its packets and their mean delay, and `peer` its paths."""

    def peer_outcome(seed):
        paths = peer(seed)
        packets = sum(path.packets for path in paths)
        return packets, sum(path.delay_ms for path in paths) / packets

    (rate, delay, width), (peer_rate, peer_delay, peer_width) = replicated(ours), replicated(peer_outcome)
    delays = f"{delay:.3f} ± {width:.3f}", f"{peer_delay:.3f} ± {peer_width:.3f}"
    agree = "yes" if abs(delay - peer_delay) <= np.hypot(width, peer_width) else "**no**"
    return [
        name,
        *delays,
        agree,
        rate,
        peer_rate,
        rate / peer_rate,
        f"{target}x: {verdict(rate >= target * peer_rate)}",
    ]


def interface_row(name, traffic, bursts):
    def ours(seed):
        result = interface(PACKETS, traffic, seed=seed)
        return result.packets, np.average(result.delay_ms, weights=LOADS)

    sources = [(rank, [([0], load)]) for rank, load in enumerate(LOADS)]
    return speed_row(
        name, ours, lambda seed: simpy_models.simulate([1], sources, PEER_PACKETS / sum(LOADS), **bursts, seed=seed), 80
    )


def network_row(file):
    problem = read_problem(file)
    routed, kbits = optnet.run("routing", problem=problem, jobs=1), problem.packet_bytes * 8 / 1000

    def ours(seed):
        result = optnet.run(NetworkSimulator(), problem=problem, paths=routed, packets=PACKETS, seed=seed, jobs=1)
        return result.packets, np.average(result.delay_ms, weights=routed.routing.rate_mbps)

    sources = [(rank, []) for rank in problem.demands.service_class.tolist()]
    for path in routed.paths:
        sources[path.demand][1].append((path.links, path.rate_mbps / kbits))
    service_ms, until_ms = kbits / problem.links.capacity_mbps, PEER_PACKETS * kbits / problem.demands.rate_mbps.sum()
    bursts = problem.traffic.on_ms, problem.traffic.off_ms
    return speed_row(
        f"network, {file.stem}",
        ours,
        lambda seed: simpy_models.simulate(service_ms.tolist(), sources, until_ms, *bursts, seed),
        20,
    )


def peak_megabytes(packets):
    tracemalloc.start()
    interface(packets)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def coverage_row(load, bursts, runs=400):
    traffic = {"model": "on-off", **bursts}
    truth = on_off_delay(load, **bursts)
    results = [interface(None, traffic, [load], seed, precision=0.15) for seed in range(runs)]
    low, high = np.array([[result.delay_low_ms[0], result.delay_high_ms[0]] for result in results]).T
    shares = [f"{np.mean(outcome):.1%}" for outcome in ((low <= truth) & (truth <= high), truth > high)]
    return [load, "{on_ms} / {off_ms}".format(**bursts), truth, runs, *shares]


def run(data):
    yield Figures(
        "Speed",
        "Millions of packets a second of CPU, through `optnet.run`, beside the same model in SimPy with plain queues "
        "in place of its slower Resource and Store. The interface has three DiffServ classes at 70% load. A packet "
        "in a network counts once, however many links it crosses. "
        f"Mean delays have 95% intervals from {RUNS} runs, of {PACKETS:,} packets in optnet and {PEER_PACKETS:,} in "
        "SimPy. They agree if the interval of their difference holds zero, which chance denies one time in 20.",
        ["model", "optnet delay (ms)", "SimPy delay (ms)", "agree", "optnet", "SimPy", "ratio", "target"],
        [
            interface_row("interface, Poisson", "poisson", {}),
            interface_row("interface, On/Off", {"model": "on-off", **BURSTS}, BURSTS),
            *(network_row(data / "qos-routing" / f"{name}.json") for name in ("random-0", "polska")),
        ],
    )
    yield Figures(
        "Memory",
        "The peak of Python's and NumPy's allocations in one run of the interface.",
        ["packets", "MB"],
        [[f"{packets:,}", peak_megabytes(packets)] for packets in (10**6, 10**7, 10**8)],
    )
    yield Figures(
        "Honesty of the intervals",
        "How often a 95% interval holds the exact mean delay of one On/Off source, when the simulator chooses the "
        "run's length for a precision of 15%. The truth should lie above the interval at most 2.5% of the time.",
        ["load", "on / off (service times)", "exact delay", "runs", "held", "truth above"],
        [coverage_row(0.7, {"on_ms": 10, "off_ms": 20}), coverage_row(0.6, {"on_ms": 50, "off_ms": 100})],
    )
