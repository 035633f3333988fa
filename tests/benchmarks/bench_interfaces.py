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

from .harness import Figures, timed, verdict
from .workloads import WORKLOADS

PEERS = ["abess", "optuna", "casadi"]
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


def rows_of(network, requests, folder):
    workload, rows = WORKLOADS[network], []

    def way(name, request, limit=None):
        arguments = json.dumps(requests[0]), json.dumps(request)
        output, _, memory = metered("-m", "tests.benchmarks.ways", name, network, *arguments, limit=limit)
        return output and float(output[-1]), memory

    for size, request in zip(workload.sizes, requests, strict=True):
        own, memory = way("python", request)
        _, shell, shell_memory = metered(*command(network, request, folder / f"{network}-{size}"), "--jobs", 1)
        row = [
            network,
            f"{size:,} {workload.unit}",
            own,
            shell,
            way("estimator", request)[0] if workload.estimator else "",
        ]
        row.append(f"{memory} / {shell_memory}")
        if workload.peer:
            peer, peer_memory = way(workload.peer, request, PEER_LIMIT)
            row += [
                workload.peer.replace("_", " "),
                *([peer, peer / own, peer_memory / memory] if peer else ["gave up", "", ""]),
            ]
        rows.append(row + [""] * (10 - len(row)))
    return rows


def everything(requests, folder):
    with ThreadPoolExecutor(2) as pool:
        tables = pool.map(lambda network: rows_of(network, requests[network], folder), WORKLOADS)
    header = ["Network", "Input", "Python, s", "Shell, s", "Estimator, s", "Peak MiB, Python / shell"]
    return Figures(
        "Time and memory",
        "CPU seconds on one job, each in a process of its own, two at a time. Python, the estimator and the peer "
        "are timed once, after a warm-up on the small input. The shell is timed whole: imports, reading, the "
        "journal, saving and the report. In Python and the shell, optnet also tests on held-out rows and refits; the "
        f"peers and the estimator fit once. A peer gets {PEER_LIMIT} s, warm-up included. Ratios are the peer's over "
        "optnet's in Python, and say nothing of the answers' quality, which the other pages compare. The networks "
        "inside `optimization-analysis` are timed within it.",
        [*header, "Peer", "Peer, s", "Time ratio", "Memory ratio"],
        [row for table in tables for row in table],
    )


def first_runs(requests, folder):
    def wall(network, name):
        arguments = [sys.executable, *command(network, requests[network][1], folder / name)]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / f"cache-{network}")}
        return timed(lambda: subprocess.run(arguments, env=environment, capture_output=True), 1, time.perf_counter)[0]

    rows = []
    for network in ("feature-selection", "monotone-regression", "routing", "optimization-analysis", "qos-routing"):
        first, second = wall(network, f"{network}-first"), wall(network, f"{network}-second")
        rows.append([network, first, second, first - second, "about 15", verdict(first - second <= 16)])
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
        yield everything(requests, folder)
        yield first_runs(requests, folder)
