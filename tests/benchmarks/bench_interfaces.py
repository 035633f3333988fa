"""Every network through every interface"""

import compileall
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import growth
from .harness import Figures, timed, verdict
from .ways import SIMULATED_BY_SIMPY
from .workloads import WORKLOADS

PEERS = ["abess", "optuna", "casadi", "pyvrp", "simpy"]
ROOT = Path(__file__).parents[2]
PEER_LIMIT = 45
# A process starts with its parent's peak memory, so a small parent goes between.
METER = """import os, subprocess, sys
status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[1:]
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)"""


def metered(*arguments, limit=None):
    """A Python process's output, CPU seconds and peak MiB. The output is None if it passes the CPU limit."""
    process = subprocess.Popen(
        [sys.executable, "-S", "-c", METER, sys.executable, *map(str, arguments)],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
    )
    if limit:
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (limit, limit))
    *output, last = process.communicate()[0].splitlines()
    status, seconds, memory = map(float, last.split())
    assert status in (0, 1) or (limit and seconds > limit - 1), arguments
    return output if status >= 0 else None, seconds, round(memory)


def command(network, request, out):
    pairs = [f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in request.items()]
    return ["-m", "optnet", "run", network, *pairs, "--seed", "1", "--quiet", "--out", str(out)]


def measured(network, requests, folder):
    """For each size, the figures of each way."""
    workload, sizes = WORKLOADS[network], {}

    def way(name, request, limit=None):
        arguments = json.dumps(requests[0]), json.dumps(request)
        output, _, _ = metered("-m", "tests.benchmarks.ways", name, network, *arguments, limit=limit)
        return output and json.loads(output[-1])

    metered(*command(network, requests[1], folder / f"{network}-compiling"), "--jobs", 1)
    for size, request in zip(workload.sizes, requests, strict=True):
        own = way("python", request)
        _, shell, shell_memory = metered(*command(network, request, folder / f"{network}-{size}"), "--jobs", 1)
        sizes[f"{size:,} {workload.unit}"] = {
            "python": own,
            "shell": {"seconds": shell, "memory": shell_memory},
            "estimator": workload.estimator and way("estimator", request),
            "peer": workload.peer and way(workload.peer, request, PEER_LIMIT),
        }
    return sizes


def own_figures(jobs):
    rows = [
        [
            network,
            size,
            *(ways[way]["seconds"] if ways[way] else "" for way in ("python", "estimator", "shell")),
            ways["python"]["reading"],
            ways["python"]["writing"],
            f"{ways['python']['memory']} / {ways['shell']['memory']}",
        ]
        for network, size, ways in jobs
    ]
    return Figures(
        "Time and memory",
        "CPU seconds on one job, each in a process of its own, two at a time. Python and the estimator are timed after "
        "a warm-up on the small input. In Python and the shell optnet also tests on held-out rows and refits; the "
        "estimator fits once. The shell is timed whole. Reading (with validation) and writing (saving, tables and the "
        "report) are its parts beside the work; the rest is start-up. The networks inside `optimization-analysis` "
        "are timed within it.",
        ["Network", "Input", "Python", "Estimator", "Shell", "Reading", "Writing", "Peak MiB, Python / shell"],
        rows,
    )


def against_peers(jobs):
    def shown(answer):
        return "-" if answer is None else f"{answer:.5g}"

    rows = []
    for network, size, ways in jobs:
        if name := WORKLOADS[network].peer:
            own, peer, row = ways["python"], ways["peer"], [network, size, name.replace("_", " ")]
            if not peer:
                rows.append([*row, "gave up", "", "", "", f"{shown(own['answer'])} / -"])
                continue
            ratios = [peer["seconds"] / ways[way]["seconds"] if ways[way] else "" for way in ("python", "estimator")]
            answers = f"{shown(own['answer'])} / {shown(peer['answer'])}"
            rows.append([*row, peer["seconds"], *ratios, peer["memory"] / own["memory"], answers])
    return Figures(
        "Against peers",
        "Ratios are the peer's over optnet's, so above 1 optnet wins. A peer fits once, as the estimator does, and "
        f"gets {PEER_LIMIT} s, warm-up included. SimPy's time is scaled up from {SIMULATED_BY_SIMPY:,} packets. "
        "`delay-model`, `qos-routing` and `capacity-planning` have no peer that installs. An answer is a model's mean "
        "distance from the true function on new rows, a proposal's true miss, or the congestion, where less is better; "
        "or a tour's profit. Each comes from one seed.",
        ["Network", "Input", "Peer", "Peer, s", "Time, Python", "Time, estimator", "Memory", "Answer: optnet / peer"],
        rows,
    )


def growing(folder):
    rows = []
    for job, size in growth.SIZES.items():
        sizes = (size // 10, size, 10 * size)
        warm_up, *jobs = (json.dumps(job(each, Path(tempfile.mkdtemp(dir=folder)))) for each in sizes)
        small, large = (json.loads(metered("-m", growth.__name__, warm_up, each)[0][-1]) for each in jobs)
        rows.append([job.__name__, f"{size:,}", small[0], large[0], large[0] / small[0], f"{small[1]} / {large[1]}"])
    return Figures(
        "Growth",
        "One dimension grows tenfold. The time is CPU seconds of a whole run from files to a run folder, after a "
        "warm-up at a tenth of the size, and the memory is what the run adds to the warm-up's peak. Rows (of 20 "
        "columns), columns (of 2,000 rows) and evaluations are those of `feature-selection`, whose Gram matrix grows "
        "with the square of the columns. Demands (on 1,440 links) and links (for 200 demands) are those of `routing`. "
        "Nodes answer one broadcast.",
        ["Dimension", "Size", "Seconds", "At ten times", "Factor", "Added MiB"],
        rows,
    )


def first_runs(requests, folder):
    def wall(network, name):
        arguments = [sys.executable, *command(network, requests[network][1], folder / name)]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / f"cache-{network}")}
        return timed(lambda: subprocess.run(arguments, env=environment, capture_output=True), 1, time.perf_counter)[0]

    rows = []
    for network in ("feature-selection", "monotone-regression", "routing", "optimization-analysis", "qos-routing"):
        first, second = wall(network, f"{network}-first"), wall(network, f"{network}-second")
        rows.append([network, first, second, first - second, "about 15", verdict(first - second <= 15)])
    method = "Wall seconds from the shell on the usual input, with an empty Numba cache and then with that cache."
    return Figures("The first run", method, ["Network", "First", "Second", "Extra", "Target", ""], rows)


def run(data):
    for package in ("optnet", "nodes", "networks"):
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        requests = {
            network: [workload.inputs(size, Path(tempfile.mkdtemp(dir=folder))) for size in workload.sizes]
            for network, workload in WORKLOADS.items()
        }
        with ThreadPoolExecutor(2) as pool:
            found = pool.map(lambda network: measured(network, requests[network], folder), WORKLOADS)
        jobs = [(network, *size) for network, sizes in zip(WORKLOADS, found, strict=True) for size in sizes.items()]
        yield own_figures(jobs)
        yield against_peers(jobs)
        yield growing(folder)
        yield first_runs(requests, folder)
