"""Routing under learned delay models"""

import csv

import numpy as np

import optnet
from optnet_networks.qos.closed_loop import worst_ratio
from optnet_networks.qos.replay_selection import broken_bounds
from optnet_nodes import FlowDeviation, MM1Delay, NetworkSimulator
from optnet_nodes.topologies import default_problem, read_problem
from optnet_nodes.topologies.problem import Traffic

from .harness import Figures, timed, verdict
from .routing_problems import random_problem

PEERS = []
CHECKING_PACKETS = 40_000_000
PAPER = {
    "M/M/1": [22.483721, 0, "0 / 43", 28_351_790, 3320],
    "MLP: Poisson": [22.456047, 0, "0 / 40", 11_537_021, 13_312],
    "MLP: On/Off": [22.730098, 8.08e-8, "1 / 61", 4_355_476, 6575],
}


def replayed(problem, paths, packets, seed):
    return optnet.run(NetworkSimulator(), problem=problem, paths=paths, packets=packets, seed=seed, jobs=1)


def bursty(problem):
    """The problem with three classes and On/Off traffic, and its Wardrop equilibrium under M/M/1."""
    count = len(problem.demands.source)
    demands = problem.demands.replace(service_class=np.arange(count) % 3, max_delay_ms=np.full(count, np.inf))
    problem = problem.replace(demands=demands, traffic=Traffic(model="on-off", on_ms=5, off_ms=10))
    return problem, optnet.run(FlowDeviation(), problem=problem, objective="equilibrium", min_share=0.01, jobs=1)


def with_slack(problem, routing, path_delays, slack):
    """The problem with each bound at `slack` times the delay of the demand's slowest path."""
    delays = np.zeros(len(problem.demands.source))
    np.maximum.at(delays, routing.demand, path_delays)
    return problem.replace(demands=problem.demands.replace(max_delay_ms=np.where(delays > 0, slack * delays, np.inf)))


def new_problem(seed, **size):
    """A problem whose bounds are 1.15 times a known routing's simulated delays, and that routing's congestion."""
    problem, known = bursty(random_problem(seed, slack=None, **size))
    delays = replayed(problem, known, 40_000_000, seed).delay_ms
    utilization = known.link_load_mbps.sum(axis=1) / problem.links.capacity_mbps
    return with_slack(problem, known.routing, delays, 1.15), (utilization / (1 - utilization)).sum()


def confirmed_row(name, problem, known, seed=1):
    seconds, result = timed(lambda: optnet.run("qos-routing", problem=problem, seed=seed, jobs=1))
    check = replayed(problem, result, CHECKING_PACKETS, seed=1000 + seed)
    ecmp, classic, _ = (each.broken_bounds for each in result.comparison)
    held = result.status == "feasible" and worst_ratio(check) <= 1
    met = held and (result.objective <= known and seconds <= 120 if known else seconds <= 60)
    load = [len(problem.demands.source), result.status, result.objective, known or ""]
    return [name, *load, f"{ecmp} / {classic} / {broken_bounds(check)}", worst_ratio(check), seconds, verdict(met)]


def faster(problem, times):
    """The problem with its capacities and rates multiplied."""
    links = problem.links.replace(capacity_mbps=times * problem.links.capacity_mbps)
    return problem.replace(links=links, demands=problem.demands.replace(rate_mbps=times * problem.demands.rate_mbps))


def fast_row(gbps):
    problem = faster(default_problem(), 10 * gbps)
    seconds, result = timed(lambda: optnet.run("qos-routing", problem=problem, seed=1, jobs=1))
    check = replayed(problem, result, CHECKING_PACKETS, seed=1001)
    ratios = worst_ratio(result.replay), worst_ratio(check)
    return [
        gbps,
        result.status,
        result.objective,
        result.replay.packet_scale,
        *ratios,
        check.simulated_seconds,
        seconds,
    ]


def fast_links():
    return Figures(
        "Fast links",
        "The built-in problem with faster links and as much more traffic, then an independent replay of "
        f"{CHECKING_PACKETS:,} packets of the true size.",
        [
            *["Gbit/s", "status", "congestion", "packet scale", "worst delay / bound: as confirmed"],
            *["with true packets", "their seconds of traffic", "CPU s"],
        ],
        [fast_row(gbps) for gbps in (1, 10)],
    )


def confirmed_routings(data):
    with (data / "qos-routing" / "reference.csv").open() as file:
        cases = [
            (
                row["problem"],
                read_problem(data / "qos-routing" / f"{row['problem']}.json"),
                float(row["known_feasible"]),
            )
            for row in csv.DictReader(file)
        ]
    cases += [("new-100", *new_problem(100)), ("new-101", *new_problem(101, nodes=16, edges=32, demands=100))]
    return Figures(
        "Bounds that hold in replay",
        f"`qos-routing` with its defaults on one core, then an independent replay of {CHECKING_PACKETS:,} packets. "
        "The new problems' bounds are 1.15 times the simulated delays of their M/M/1 equilibrium. Target: no delay "
        "above its bound, congestion at most the known routing's, and about a minute on two cores, counted here as "
        "120 s of CPU (60 s for the built-in problem).",
        [
            *["problem", "demands", "status", "congestion", "known feasible", "bounds broken: ECMP / M/M/1 / optnet"],
            *["worst delay / bound", "CPU s", "target"],
        ],
        [confirmed_row(*case) for case in [("built-in", default_problem(), None), *cases]],
    )


def learned_models(problem):
    capacities = problem.links.capacity_mbps.min(), problem.links.capacity_mbps.max()
    network = optnet.load("delay-model").replace({"regressor.hidden": 10, "simulator.max_packets": 200_000})
    # As in the paper, the models are used as they are, however many sources share a link.
    return {
        f"MLP: {name}": optnet.run(network, traffic=traffic, capacity_mbps=capacities, seed=1, jobs=1).model.replace(
            single_sources=False
        )
        for name, traffic in {"Poisson": "poisson", "On/Off": "on-off"}.items()
    }


def routed(problem, model):
    optnet.run("routing", problem=problem, model=model, jobs=1)
    return timed(lambda: optnet.run("routing", problem=problem, model=model, jobs=1), repeats=3)


def under(model, problem, known):
    """The problem with bounds that bind under this model, and that its known routing meets."""
    loads = known.link_load_mbps if model.by_class else known.link_load_mbps.sum(axis=1, keepdims=True)
    return with_slack(problem, known.routing, known.routing.along(problem, model.on(problem)(loads)[0]), 1.05)


def router_figures(data):
    problems = [bursty(read_problem(data / "routing" / f"random-{number}.json")) for number in range(4)]
    models = {"M/M/1": MM1Delay(), **learned_models(problems[0][0])}
    cases = [under(model, *problems[0]) for model in models.values()]
    loosest = np.max([case.demands.max_delay_ms for case in cases], axis=0)
    common = cases[0].replace(demands=cases[0].demands.replace(max_delay_ms=loosest))
    rows = []
    for name, model in models.items():
        seconds, result = routed(common, model)
        paths = f"{result.violating_paths} / {len(result.paths)}"
        rows.append(
            [name, "optnet", f"{result.objective:.6f}", result.max_violation_ms, paths, result.iterations, seconds]
        )
        rows.append([name, "the paper", f"{PAPER[name][0]:.6f}", *PAPER[name][1:]])
    yield Figures(
        "Table 2 of Mahul and Aussem",
        "One problem of 10 nodes, 44 links and 20 demands under three delay models; the MLPs have 10 hidden units. "
        "The paper's problem is not published, so only the pattern compares. Each bound is 1.05 times the demand's "
        "delay on the M/M/1 equilibrium, under the model that makes it longest.",
        [
            "delay model",
            "source",
            "congestion",
            "largest violation (ms)",
            "violating / used paths",
            "iterations",
            "CPU s",
        ],
        rows,
    )
    rows = []
    for number, case in enumerate(problems):
        classic, *learned = (routed(under(model, *case), model) for model in models.values())
        for name, (seconds, result) in zip(list(models)[1:], learned, strict=True):
            ratio = seconds / classic[0]
            met = ratio <= 5 and result.status == "feasible"
            rows.append([f"random-{number}", name, result.status, classic[0], seconds, ratio, verdict(met)])
    yield Figures(
        "The router's time under a learned model",
        "Each model gets bounds that bind under it: 1.05 times its delays on the M/M/1 equilibrium. Target: at most "
        "5 times the M/M/1 time.",
        ["problem", "delay model", "status", "M/M/1 s", "learned s", "ratio", "target"],
        rows,
    )


def run(data):
    optnet.run(
        "qos-routing", seed=0, jobs=1, **{"delay.orchestrator.samples": 60, "loop.rounds": 2, "loop.packets": 10**6}
    )
    yield confirmed_routings(data)
    yield fast_links()
    yield from router_figures(data)
