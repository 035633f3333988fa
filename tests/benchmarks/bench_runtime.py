"""The core: calls, start-up, workers and the journal"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import optnet

from .harness import Figures, timed, verdict

PEERS = ["distributed", "haystack-ai"]
CALLS = 100_000


class Load(optnet.Message):
    values: optnet.FloatArray


class Cost(optnet.Message):
    seconds: float


class Echo(optnet.Node):
    pause: float = 0.0

    @optnet.serves
    def reply(self, load: Load) -> Load:
        if self.pause:
            time.sleep(self.pause)
        return Load(values=load.values)


class Caller(optnet.Node):
    ask = optnet.calls(Load, Load)

    @optnet.serves
    def time_calls(self, load: Load) -> Cost:
        def calls():
            for _ in range(CALLS):
                self.ask(Load(values=load.values))

        return Cost(seconds=timed(calls, 5)[0] / CALLS)

    @optnet.serves
    def time_dispatch(self, load: Load) -> Cost:
        """This process's CPU time per item. Maps of two items make every chunk a single item."""
        for _ in range(100):  # until the worker is up
            self.ask.map([load] * 2)
        return Cost(seconds=timed(lambda: [self.ask.map([load] * 2) for _ in range(150)])[0] / 150)


def haystack_hop(values):
    os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
    from haystack import Pipeline, component

    @component
    class Pass:
        @component.output_types(values=np.ndarray)
        def run(self, values: np.ndarray):
            return {"values": values}

    pipeline, hops = Pipeline(), 10
    for index in range(hops):
        pipeline.add_component(f"hop{index}", Pass())
        if index:
            pipeline.connect(f"hop{index - 1}", f"hop{index}")
    return timed(lambda: pipeline.run({"hop0": {"values": values}}), 50)[0] / hops


def calls():
    rows = []
    for label, size in (("8 bytes", 1), ("8 MB", 1_000_000)):
        values = np.ones(size)
        own = optnet.run(Caller().connect(ask=Echo()), values=values, jobs=1).seconds * 1e6
        peer = haystack_hop(values) * 1e6
        rows.append([label, own, peer, peer / own, "at most 5 µs", verdict(own <= 5)])
    method = "CPU time, building both messages included. Haystack's is one hop of a ten-component pipeline."
    return Figures(
        "A request and its reply", method, ["Array", "optnet, µs", "Haystack, µs", "Ratio", "Target", ""], rows
    )


def start_up():
    def command(*options):
        return subprocess.run([sys.executable, *options, "-m", "optnet", "--help"], capture_output=True, text=True)

    imported = {line.rpartition("|")[2].strip() for line in command("-X", "importtime").stderr.splitlines()}
    heavy = sorted(imported & {"sklearn", "numba", "numpy"})
    row = [timed(command, 5, time.perf_counter)[0], ", ".join(heavy) or "none", verdict(not heavy)]
    return Figures(
        "`optnet --help`", "Wall time.", ["Seconds", "Of scikit-learn, Numba and NumPy it imports", ""], [row]
    )


def workloads(data):
    concrete = pd.read_csv(data / "tables" / "Concrete_Data.csv")
    wine = {"data": data / "tables" / "winequality-red.csv", "target": "quality"}
    return {
        "Nested forest selection, red wine": ("feature-selection", {**wine, "regressor": "forest-tuning"}),
        "Simulation sweep, 1,000 M packets": ("interface-simulation", {"rates_mbps": [20, 30, 20], "packets": 10**9}),
        "feature-selection, red wine": ("feature-selection", wine),
        "forest-tuning, concrete": ("forest-tuning", {"data": concrete, "target": concrete.columns[-1]}),
        "routing, polska": ("routing", {"problem": data / "routing" / "polska.json"}),
    }


def wall(workload, repeats=1, **options):
    network, inputs = workload
    return timed(lambda: optnet.run(network, seed=1, **inputs, **options), repeats, time.perf_counter)


def parallel(data):
    cases, rows = list(workloads(data).items()), []
    for name, workload in cases[2:]:
        wall(workload, jobs=1)
        pairs = [(wall(workload, jobs=1)[0], wall(workload)[0]) for _ in range(9)]
        one, default = np.median(pairs, axis=0)
        rows.append([name, one, "default", default, one / default, "at least 0.95", verdict(one / default >= 0.95)])
    for name, workload in cases[:2]:
        (two, shared), (one, serial) = wall(workload, jobs=2), wall(workload, jobs=1)
        assert serial == shared
        rows.append([name, one, "2 jobs", two, one / two, "at least 1.8", verdict(one / two >= 1.8)])
    header = ["Run", "1 job, s", "Against", "Seconds", "Speed-up", "Target", ""]
    return Figures(
        "Workers", "Wall time, starting the worker included. The long runs' results are equal.", header, rows
    )


def journal(data):
    from optnet.storage.journal import Journal
    from optnet.storage.recorder import Recorder

    rows = []
    for name, workload in list(workloads(data).items())[:4]:
        spent = [0.0]
        originals = [(Recorder, "record", Recorder.record), (Journal, "_flush", Journal._flush)]
        for owner, method, original in originals:
            setattr(owner, method, _clocked(original, spent))
        with tempfile.TemporaryDirectory() as folder:
            seconds = wall(workload, jobs=1, out=Path(folder, "run"))[0]
        for owner, method, original in originals:
            setattr(owner, method, original)
        rows.append([name, seconds, 100 * spent[0] / seconds, "under 3%", verdict(spent[0] < 0.03 * seconds)])
    method = "CPU time spent encoding and committing entries, against the run's wall time."
    return Figures("The journal", method, ["Run", "Seconds", "Journal, %", "Target", ""], rows)


def _clocked(function, spent):
    def clocked(*arguments):
        start = time.thread_time()
        function(*arguments)
        spent[0] += time.thread_time() - start

    return clocked


def dispatch():
    from distributed import Client, LocalCluster

    def cost(size, **where):
        network = Caller().connect(ask=Echo(pause=0.02))
        return optnet.run(network, port="time_dispatch", values=np.ones(size), **where).seconds

    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    sizes = (("8 bytes", 1), ("100 MB", 12_500_000))
    costs = [("Processes", label, cost(size, jobs=2)) for label, size in sizes]
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        costs += [("Dask, scheduler included", label, cost(size, scheduler=client)) for label, size in sizes]
    rows = [[*labels, d * 1000, int(0.5 / d), 100 * d, 1000 * d] for *labels, d in costs]
    method = (
        "CPU time of the run's own process per chunk, with a table in every request and reply. It does not grow with "
        "the table, which travels once. The last three columns are estimates from that cost, not measurements."
    )
    header = [
        "Workers",
        "Table",
        "ms per chunk",
        "Most workers at 0.5 s chunks",
        "Chunk s for 100",
        "Chunk s for 1,000",
    ]
    return Figures("Dispatch", method, header, rows)


def run(data):
    yield calls()
    yield start_up()
    yield parallel(data)
    yield journal(data)
    yield dispatch()
