"""Workers on a Dask cluster."""

import pickle
import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import InputError
from .dispatcher import WorkerLostError
from .remote import Guest, News
from .shipping import Parcel

_CONNECT_SECONDS = 10
_JOB = -1
_RUNS_KEPT = 8
_guests: OrderedDict[str, Guest] = OrderedDict()
"""On a worker, the runs that it serves. A killed run cannot clean up, so only the latest few are kept."""
_guests_lock = threading.Lock()
_hearers: dict[str, Callable[[News], None]] = {}
"""In the run's process, who waits for each task's news."""


@contextmanager
def connected(scheduler: Any) -> Iterator["Cluster"]:
    """A cluster from a scheduler's address, or from a `Client`, which is left open."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: install optnet with its extra, [dask]") from None
    try:
        own = not isinstance(scheduler, Client)
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False) if own else scheduler
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    cluster = Cluster(client)
    try:
        yield cluster
    finally:
        cluster.leave()
        if own:
            client.close()


class Cluster:
    """One run's use of a cluster. Dask places the tasks, so one object stands for every worker thread."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._run_id = f"optnet-{secrets.token_hex(8)}"
        self._job = b""
        self._scattered: dict[int, Any] = {}
        self._scattering = threading.Lock()
        self._futures: set[Any] = set()
        self._interrupted = False

    def workers(self) -> list["Cluster"]:
        """A lane for each worker thread, once the cluster has any."""
        self._client.wait_for_workers(1)
        # A scheduler keeps every topic's last events for good, except those of a client that has left.
        self._client.subscribe_topic(self._client.id, _on_event)
        return [self] * sum(self._client.nthreads().values())

    def start(self, job: bytes) -> None:
        self._job = job

    def execute(self, parcel: Parcel, hear: Callable[[News], None]) -> bytes:
        from distributed import KilledWorker

        task_id = secrets.token_hex(8)
        shared = self._share({_JOB: self._job, **parcel.arrays}, parcel.alive)
        _hearers[task_id] = hear
        future = self._client.submit(
            _execute, self._client.id, self._run_id, task_id, parcel.content, shared, key=f"optnet-{task_id}"
        )
        self._futures.add(future)
        try:
            answer, unconfirmed = future.result()
        except (KilledWorker, CancelledError) as error:
            # Data that lived only on the lost worker has gone with it.
            with self._scattering:
                self._scattered = {
                    token: held for token, held in self._scattered.items() if held is not shared.get(token)
                }
            raise WorkerLostError from error
        finally:
            self._futures.discard(future)
            del _hearers[task_id]
        for news in unconfirmed:
            hear(news)
        return answer  # type: ignore[no-any-return]

    def interrupt(self) -> None:
        if not self._interrupted:
            self._interrupted = True
            self._client.run(_interrupt, self._run_id, forget=False, on_error="ignore")

    def close(self) -> None:
        """Lanes share the cluster, so it is left once, by `leave`."""

    def leave(self) -> None:
        if self._job:
            with suppress(Exception):  # the result stands even if the cluster has gone
                self._client.cancel([*self._futures.copy(), *self._scattered.values()])
                self._client.run(_interrupt, self._run_id, forget=True, on_error="ignore")

    def _share(self, values: dict[int, Any], alive: frozenset[int]) -> dict[int, Any]:
        """Futures for the job and the large arrays, which Dask then copies to each worker once."""
        with self._scattering:
            self._scattered = {token: held for token, held in self._scattered.items() if token in alive | {_JOB}}
            for token in values.keys() - self._scattered.keys():
                (self._scattered[token],) = self._client.scatter([values[token]], hash=False, direct=False)
            return {token: self._scattered[token] for token in values}


def _on_event(event: tuple[float, dict[str, Any]]) -> None:
    if hear := _hearers.get(event[1].get("task", "")):
        hear(pickle.loads(event[1]["news"]))


def _execute(topic: str, run_id: str, task_id: str, content: bytes, shared: dict[int, Any]) -> tuple[bytes, list[News]]:
    from distributed import get_worker

    worker = get_worker()
    with _guests_lock:
        if run_id not in _guests:
            _guests[run_id] = Guest(shared[_JOB])
        _guests.move_to_end(run_id)
        if len(_guests) > _RUNS_KEPT:
            _guests.popitem(last=False)
        guest = _guests[run_id]
    latest: list[News] = []

    def send(news: News) -> None:
        # The last news could arrive after the answer, when nobody listens, so it goes with the answer too.
        latest[:] = [*latest[-1:], news]
        worker.log_event(topic, {"task": task_id, "news": pickle.dumps(news)})

    return guest.execute(content, {token: array for token, array in shared.items() if token != _JOB}, send), latest


def _interrupt(run_id: str, forget: bool) -> None:
    if guest := _guests.pop(run_id, None) if forget else _guests.get(run_id):
        guest.interrupt()
