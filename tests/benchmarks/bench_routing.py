"""The flow-deviation router"""

import csv
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import optnet
from optnet_nodes.delay import BprDelay
from optnet_nodes.topologies import read_problem
from optnet_nodes.topologies.problem import take

from .harness import Figures, timed, verdict
from .routing_peers import IPOPT_SECONDS, aequilibrae, ipopt, scip
from .routing_problems import TRAFFIC_OPTIMA, at_peak, backbone_problem, random_problem, road_problem, with_bounds

PEERS = ["casadi", "pyscipopt", "aequilibrae"]
NEW_SEEDS = range(5000, 5008)
BACKBONES = ["nobel-us", "nobel-germany", "sun"]


def routed(problem, repeats=3, **inputs):
    return timed(lambda: optnet.run("routing", problem=problem, seed=0, jobs=1, **inputs), repeats)


def above(value, best):
    return "none found" if value is None else f"{round(100 * (value / best - 1), 4) + 0.0:+.4f}%"


def against_ipopt(problem, best, ratio):
    """The cells that both tables of delay-constrained problems share. Without `best`, IPOPT's answer is the best."""
    (seconds, result), (peer_seconds, peer) = routed(problem), timed(ipopt(problem))
    best = best or peer
    if best is None:
        return ["none", "none found", result.status, peer_seconds, seconds, "", "no peer's answer"]
    met = result.status == "feasible" and result.objective <= best * 1.0001 and peer_seconds >= ratio * seconds
    gaps = above(peer, best), above(result.objective, best)
    return [f"{best:.5f}", *gaps, peer_seconds, seconds, f"{peer_seconds / seconds:.0f}x", verdict(met)]


SHARED_COLUMNS = ["best known", "IPOPT above it", "optnet above it", "IPOPT s", "optnet s", "faster", "target"]


def papers_size(data, known):
    rows = []
    given = [read_problem(data / "routing" / f"random-{number}.json") for number in range(4)]
    for problem in [*given, *map(random_problem, NEW_SEEDS)]:
        seconds, exact = timed(scip(problem))
        rows.append([problem.name, seconds, *against_ipopt(problem, known.get(problem.name, exact), 5)])
    return Figures(
        "The paper's size: 10 nodes, 44 links, 20 demands",
        "CPU seconds on one thread. optnet's are those of `optnet.run`, audit included; the peers' leave out finding "
        "their 8 shortest paths per demand and building their models. The best known is SCIP's optimum on those paths, "
        "with 15 s allowed. Target: within 0.01% of it, and 5 times as fast as IPOPT.",
        ["problem", "SCIP s", *SHARED_COLUMNS],
        rows,
    )


def backbones(data, known):
    given = [read_problem(data / "routing" / f"{name}.json") for name in ("polska", "abilene", "germany50")]
    rows = [
        [problem.name, len(problem.demands.source), *against_ipopt(problem, known.get(problem.name), ratio)]
        for problem in [*given, *map(backbone_problem, BACKBONES)]
        for ratio in [30 if problem.name == "germany50" else 1]
    ]
    return Figures(
        "SNDlib backbones",
        "The first three have reference values; for the others the best known is IPOPT's. Target: within 0.01% "
        f"of it, and on germany50 30 times as fast as IPOPT, which is stopped after {IPOPT_SECONDS} s.",
        ["problem", "demands", *SHARED_COLUMNS],
        rows,
    )


def traffic_assignment(data):
    rows = []
    for name in ("Anaheim", "Winnipeg", "ChicagoSketch"):
        problem, optimum = road_problem(data, name), TRAFFIC_OPTIMA[name]
        seconds, result = routed(problem)
        peer_seconds, loads = timed(aequilibrae(problem, 1e-6), 3 if name == "Anaheim" else 1)
        errors = [
            f"{value / optimum - 1:.1e}" for value in (BprDelay().integral(problem, loads[:, None]), result.objective)
        ]
        met = (
            f"{result.objective:.7g}" == f"{optimum:.7g}"
            and result.relative_gap <= 1e-6
            and peer_seconds >= 3 * seconds
        )
        times = peer_seconds, seconds, f"{peer_seconds / seconds:.1f}x"
        rows.append([name, f"{result.objective:,.2f}", *errors, *times, verdict(met)])
    return Figures(
        "Traffic assignment to a relative gap of 1e-6",
        "The same solver at its default gap of 1e-7, against AequilibraE's bi-conjugate Frank-Wolfe. Errors are "
        "relative to the published objective. Target: its first 7 digits, and 3 times as fast.",
        ["network", "objective", "AequilibraE error", "optnet error", "AequilibraE s", "optnet s", "faster", "target"],
        rows,
    )


def large_solve(problem):
    """Runs in a process of its own, so that the peak of memory is this solve's."""
    optnet.run("routing", jobs=1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    seconds, result = routed(problem, 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    paths, cost = len(result.routing.demand), above(result.objective, result.lower_bound)
    met = result.status == "feasible" and peak < 1024
    return [result.status, f"{paths:,}", cost, seconds, round(peak), round(peak - before), verdict(met)]


def cogentco(data):
    whole, rows = read_problem(data / "topologies" / "repetita" / "Cogentco.graph"), []
    for stride in (4, 2, 1):
        problem = with_bounds(at_peak(whole.replace(demands=take(whole.demands, slice(0, None, stride))), 0.7), 1.05)
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            rows.append([f"{len(problem.demands.source):,}", *pool.submit(large_solve, problem).result()])
    return Figures(
        "Cogentco, 197 nodes, with binding bounds",
        "A quarter, half and all of REPETITA's demands, each bounded at 1.05 times its delay at the equilibrium. "
        "Target: feasible, in under 1 GB.",
        [
            "demands",
            "status",
            "paths",
            "above the lower bound",
            "seconds",
            "peak MB",
            "MB added by the solve",
            "target",
        ],
        rows,
    )


def methods():
    problem, rows = random_problem(NEW_SEEDS[0]), []
    for name, inputs in {
        "defaults": {},
        "`effort=0`": {"router.effort": 0},
        "`method=classic`": {"router.method": "classic"},
        "`objective=peak-utilization`": {"objective": "peak-utilization"},
        "`objective=total-utilization`": {"objective": "total-utilization"},
        "`objective=equilibrium`": {"objective": "equilibrium"},
    }.items():
        seconds, result = routed(problem, **inputs)
        rows.append([name, result.status, f"{result.objective:.5f}", result.iterations, seconds])
    return Figures(
        "Other settings", f"On {problem.name}.", ["setting", "status", "objective", "steps", "seconds"], rows
    )


def run(data):
    with (data / "routing" / "reference.csv").open() as file:
        known = {row["problem"]: float(row["best_known"]) for row in csv.DictReader(file)}
    optnet.run("routing", jobs=1)
    yield papers_size(data, known)
    yield backbones(data, known)
    yield traffic_assignment(data)
    yield cogentco(data)
    yield methods()
