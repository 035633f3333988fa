import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import optnet

from .toys import Dice, Draw, Item, farm


class Patient(Dice):
    """Holds up the run's own process until a worker has answered, however slowly workers start."""

    def roll(self, item: Item) -> Draw:
        deadline = time.monotonic() + 60
        while os.getpid() == self.home and time.monotonic() < deadline:
            if Path(self.log).exists() and len(Path(self.log).read_text().split()) >= 3:
                break
            time.sleep(0.02)
        return super().roll(item)


@pytest.fixture(params=["processes", "dask"])
def workers(request):
    return {"jobs": 2} if request.param == "processes" else {"scheduler": request.getfixturevalue("dask_client")}


def shared(tmp_path, nested=False, tolerant=False, **dice):
    patient = Patient(home=os.getpid(), log=str(tmp_path / "log"), seconds=0.01, **dice)
    return farm(nested=nested, tolerant=tolerant).replace({"work.work" if nested else "work": patient})


def worker_processes():
    children = psutil.Process().children()
    return [child for child in children if child.is_running() and "optnet.workers" in " ".join(child.cmdline())]


@pytest.mark.parametrize("nested", [False, True])
def test_workers_give_the_serial_result(tmp_path, workers, nested):
    events = []
    options = {"count": 12, "rounds": 2, "seed": 5}
    result = optnet.run(shared(tmp_path, nested, True, failing=[1, 7]), progress=events.append, **options, **workers)
    serial = optnet.run(farm(True, nested=nested, failing=[1, 7]), jobs=1, **options)
    assert result.replace(places=()) == serial
    elsewhere = set(map(int, (tmp_path / "log").read_text().split())) - {os.getpid()}
    assert elsewhere
    assert elsewhere & {event.done for event in events if event.task == "rolling"}
    assert not worker_processes()


def test_a_table_reaches_each_worker_once(tmp_path, workers):
    result = optnet.run(shared(tmp_path), count=12, rounds=3, table=np.arange(200_000.0), **workers)
    assert result.values.min() >= 199_999
    processes = {process for process, _ in result.places}
    assert len(set(result.places)) == len(processes) > 1


def test_a_killed_workers_share_is_done_again(tmp_path, workers):
    result = optnet.run(shared(tmp_path, die_once=str(tmp_path / "died")), count=12, seed=1, **workers)
    assert (tmp_path / "died").exists()
    assert result.replace(places=()) == optnet.run(farm(), count=12, seed=1, jobs=1)


def test_an_error_on_a_worker_keeps_its_path_and_cause(tmp_path, workers):
    with pytest.raises(optnet.NodeError, match="node work failed in roll: ZeroDivisionError: item 10") as caught:
        optnet.run(shared(tmp_path, failing=[10, 11]), count=12, **workers)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert "On the worker" in caught.value.__cause__.__notes__[0]


def test_runs_leave_no_topic_of_their_own_on_the_scheduler(tmp_path, dask_client):
    before = set(dask_client.get_events())
    optnet.run(shared(tmp_path), count=12, progress=lambda event: None, scheduler=dask_client)
    assert any("news" in event for _, event in dask_client.get_events(dask_client.id))
    assert not [topic for topic in set(dask_client.get_events()) - before if "optnet" in topic]


def test_a_node_that_cannot_travel_runs_in_place():
    lock = threading.Lock()

    @optnet.node
    def guarded(item: Item) -> Draw:
        with lock:
            time.sleep(0.05)
        return Draw(value=item.index)

    with pytest.warns(RuntimeWarning, match="work stays in this process"):
        assert optnet.run(farm().replace({"work": guarded()}), count=20, jobs=2).values.tolist() == list(range(20))


SCRIPT = """
import os, sys, time, optnet

class Job(optnet.Message):
    home: int

class Done(optnet.Message):
    process: int

@optnet.node
def work(job: Job, *, pause: float = 0.02) -> Done:
    print("a node may print")
    time.sleep(pause)
    return Done(process=os.getpid())

class Boss(optnet.Node):
    hands = optnet.calls(Job, Done)

    @optnet.serves
    def run(self, job: Job) -> Done:
        for _ in range(200):
            for done in self.hands.map([job] * 10):
                assert type(done) is Done
                if done.process != job.home:
                    return done

where = {"scheduler": sys.argv[1]} if sys.argv[1:] else {"jobs": 2}
optnet.run(Boss().connect(hands=work()), home=os.getpid(), **where)
"""


def test_nodes_from_a_script_without_a_main_guard_run_on_workers(workers):
    address = [workers["scheduler"].scheduler.address] if "scheduler" in workers else []
    ended = subprocess.run([sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT, *address], capture_output=True)
    assert ended.returncode == 0, ended.stderr.decode()
