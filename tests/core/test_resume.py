import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import ClassVar

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optnet

from . import toys
from .toys import Dice, Draw, Item, farm

NODES = ["--nodes", toys.__file__]


class Fragile(Dice):
    """Ends the run, as a crash would, after `fuse` calls."""

    fuse: ClassVar[list] = []

    def roll(self, item: Item) -> Draw:
        if self.fuse and self.fuse.pop():
            raise SystemExit
        return super().roll(item)


def crash(network, folder, after, **options):
    Fragile.fuse[:] = [True, *[False] * after]
    with pytest.raises(SystemExit):
        optnet.run(network, seed=3, jobs=1, out=folder, **options)


def calls_in(log):
    return len(log.read_text().split()) if log.exists() else 0


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def command(*arguments, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "optnet", *map(str, arguments), *NODES], **streams, **options)


def launch(tmp_path, network, *arguments, **options):
    (tmp_path / "net.yaml").write_text(network.to_yaml())
    return command(
        "run", tmp_path / "net.yaml", "--seed", 3, "--out", tmp_path / "run", "--json", *arguments, **options
    )


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crashed") / "run"
    crash(farm(nested=True).replace({"work.work": Fragile(seconds=0.002)}), folder, 35, count=4, rounds=3)
    return folder


@given(st.integers(0, 70))
def test_any_prefix_of_the_journal_resumes_to_the_same_result(crashed, tmp_path_factory, kept):
    folder = shutil.copytree(crashed, tmp_path_factory.mktemp("prefix") / "run")
    with closing(sqlite3.connect(folder / "journal.sqlite")) as journal, journal:
        journal.execute("DELETE FROM calls WHERE rowid > ?", (kept,))
    assert optnet.resume(folder, jobs=1) == optnet.run(farm(nested=True), seed=3, count=4, rounds=3)


def test_finished_work_is_not_repeated_and_objects_in_the_request_are_kept(tmp_path):
    log, table = tmp_path / "log", np.array([7.0])
    crash(farm().replace({"work": Fragile(seconds=0.05, log=str(log))}), tmp_path / "run", 6, table=table)
    result = optnet.resume(tmp_path / "run", jobs=1)
    assert calls_in(log) <= 9
    assert result == optnet.run(farm(), seed=3, table=table) == optnet.resume(tmp_path / "run")
    assert not (tmp_path / "run" / "journal.sqlite").exists()


def test_a_time_limit_stops_a_resumed_run_where_it_stopped_the_first(tmp_path):
    class CrashesAtTheEnd(toys.Farm):
        """Its first run dies once the deadline has decided."""

        first: ClassVar[list] = []

        def harvest(self, order: toys.Order) -> toys.Harvest:
            self.first.append(super().harvest(order))
            if len(self.first) == 1:
                raise SystemExit
            return self.first[-1]

    with pytest.raises(SystemExit):
        network = CrashesAtTheEnd(limit_seconds=0.3).connect(work=Dice(seconds=0.02))
        optnet.run(network, count=1, rounds=1000, out=tmp_path / "run")
    assert optnet.resume(tmp_path / "run").values.tolist() == CrashesAtTheEnd.first[0].values.tolist()


def test_a_changed_setting_or_code_is_named(crashed, tmp_path):
    folder = shutil.copytree(crashed, tmp_path / "run")
    original = (folder / "network.yaml").read_text()
    (folder / "network.yaml").write_text(original.replace("0.002", "0.004"))
    with pytest.raises(optnet.InputError, match=r"work\.work\.seconds was 0\.002 and is now 0\.004"):
        optnet.resume(folder)
    (folder / "network.yaml").write_text(original)
    manifest = json.loads((folder / "run.json").read_text())
    manifest["identity"]["code"]["node Fragile"] = "as it was"
    (folder / "run.json").write_text(json.dumps(manifest))
    with pytest.raises(optnet.InputError, match="the code of node Fragile has changed"):
        optnet.resume(folder)


def test_a_reply_is_not_replayed_for_another_request(tmp_path):
    class Drifting(optnet.Node):
        """Asks for something else once resumed, as a search would under another version of NumPy."""

        offsets: ClassVar[list] = [100, 0]
        work = optnet.calls(Item, Draw)

        @optnet.serves
        def add(self, ask: toys.Ask) -> Draw:
            drawn = self.work(Item(index=0, table=[self.offsets.pop()]))
            if self.offsets:
                raise SystemExit
            return drawn

    with pytest.raises(SystemExit):
        optnet.run(Drifting().connect(work=Dice(seconds=0.01)), x=0, out=tmp_path / "run")
    assert 100 <= optnet.resume(tmp_path / "run").value < 101


def test_a_request_that_cannot_be_pickled_can_be_journalled(tmp_path):
    class Guarded(optnet.Message):
        lock: object

    @optnet.node
    def slow(request: Guarded) -> Draw:
        time.sleep(0.01)
        return Draw(value=1)

    assert optnet.run(slow(), lock=threading.Lock(), out=tmp_path / "run").value == 1


SCRIPT = """
import sys, optnet
FACTOR = 2
crashing = sys.argv[1] == "run"
class Number(optnet.Message):
    x: float
def helper(x):
    return x + 1
@optnet.node
def work(number: Number) -> Number:
    if crashing:
        sys.exit()
    return Number(x=FACTOR * helper(number.x))
print(optnet.run(work(), x=1, out="run") if crashing else optnet.resume("run"))
"""


def test_a_scripts_helpers_and_constants_count_as_its_nodes_code(tmp_path):
    def output(step, text):
        (tmp_path / "script.py").write_text(text)
        return subprocess.run([sys.executable, "script.py", step], cwd=tmp_path, capture_output=True, text=True)

    output("run", SCRIPT)
    for edit in [("x + 1", "x + 2"), ("FACTOR = 2", "FACTOR = 3")]:
        assert "the code of node work has changed" in output("resume", SCRIPT.replace(*edit)).stderr
    assert output("resume", f"UNUSED = 1\n{SCRIPT}").stdout == "x=4.0\n"


def test_a_changed_data_file_is_named(tmp_path, monkeypatch):
    from optnet_nodes import TableInput

    class Study(optnet.Message):
        data: TableInput

    @optnet.node
    def crashing(study: Study) -> Draw:
        raise SystemExit

    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text("a,b\n1,2\n3,4\n")
    with pytest.raises(SystemExit):
        optnet.run(crashing(), data="data.csv", out="run")
    Path("data.csv").write_text("a,b\n1,2\n3,5\n")
    monkeypatch.chdir("run")
    with pytest.raises(optnet.InputError, match="the input 'data' has changed"):
        optnet.resume(".")


def test_a_folder_with_anything_in_it_is_left_alone(tmp_path):
    (tmp_path / "network.yaml").write_text("mine")
    with pytest.raises(optnet.InputError, match="is not empty"):
        optnet.run(farm(), out=tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("network.yaml", "mine")]


def test_a_run_killed_at_many_moments_ends_as_an_unbroken_one(tmp_path):
    log, moments = tmp_path / "log", random.Random(0)
    process = launch(tmp_path, farm(nested=True, seconds=0.02, log=str(log)), "count=10", "rounds=14", "--jobs", 2)
    for _ in range(8):
        before = calls_in(log)
        wait_until(lambda before=before, process=process: calls_in(log) > before or process.poll() is not None)
        time.sleep(moments.uniform(0, 0.9))
        workers = psutil.Process(process.pid).children() if process.poll() is None else []
        process.kill()
        process.communicate()
        wait_until(lambda workers=workers: not any(map(_alive, workers)))
        process = command("resume", tmp_path / "run", "--json", "--jobs", 2)
    assert json.loads(process.communicate()[0]) == optnet.run(farm(nested=True), count=10, rounds=14, seed=3).to_json()


def _alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def interruptible():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test run in the background inherits it ignored


def test_ctrl_c_gives_a_partial_result_that_resumes(tmp_path):
    log = tmp_path / "log"
    process = launch(tmp_path, farm(True, seconds=0.02, log=str(log)), "count=200", preexec_fn=interruptible)
    wait_until(lambda: calls_in(log) > 5)
    with pytest.raises(optnet.InputError, match="another process"):
        optnet.resume(tmp_path / "run")
    process.send_signal(signal.SIGINT)
    partial = json.loads(process.communicate()[0])
    assert process.returncode == 130
    assert partial["partial"]
    assert 5 < len(partial["values"]) < 200
    resumed = json.loads(command("resume", tmp_path / "run", "--json").communicate()[0])
    assert resumed == optnet.run(farm(True), count=200, seed=3).to_json()


@pytest.mark.parametrize("signals", [1, 2])
def test_ctrl_c_ends_a_node_that_does_not_listen(tmp_path, signals):
    process = launch(tmp_path, farm(seconds=600), preexec_fn=interruptible)
    wait_until((tmp_path / "run" / "run.json").exists)
    for _ in range(signals):
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (130, "")
    assert "optnet resume" in err
    assert "Traceback" not in err


@pytest.mark.parametrize("room", [6000, 200_000], ids=["for the journal", "for the report"])
def test_lack_of_room_is_explained_and_the_run_resumes(tmp_path, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    count, network = 150, farm(seconds=0.01)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    process = launch(tmp_path, network, f"count={count}", "--jobs", 1, preexec_fn=limit, env=environment)
    complaint = process.communicate()[1]
    assert "cannot write" in complaint
    assert "optnet resume" in complaint
    assert "Traceback" not in complaint
    resumed = json.loads(command("resume", tmp_path / "run", "--json").communicate()[0])
    assert resumed == optnet.run(farm(), count=count, seed=3).to_json()
