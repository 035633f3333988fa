"""Work stealing. The run never waits for a worker to start, so parallelism can only shorten it.

Each worker has a lane: a thread here that takes a chunk from the outermost open batch, sends it and waits. Calls
inside a chunk run inline on the worker, so nested networks can neither deadlock nor oversubscribe.
"""

import threading
import warnings
from collections.abc import Callable, Sequence
from time import perf_counter, thread_time
from typing import Protocol

from ..errors import Abort, NodeError
from ..runtime.batch import Batch, Failure, Outcome
from ..runtime.context import Run, Target
from ..runtime.plan import Plan
from .remote import News, Task
from .shipping import Parcel, Shipper

_POLL_SECONDS = 0.02
_MIN_CHUNK_SECONDS = 0.002
_MAX_CHUNK_SECONDS = 0.5
_ATTEMPTS = 3


class WorkerLostError(Exception):
    """The worker died before it answered."""


class Worker(Protocol):
    """One place where chunks can run."""

    def start(self, job: bytes) -> None:
        """Get ready for the run's tasks, afresh if the worker was lost."""

    def execute(self, parcel: Parcel, hear: Callable[[News], None]) -> bytes:
        """Run a task, passing on its news as it comes."""

    def interrupt(self) -> None: ...

    def close(self) -> None: ...


class Dispatcher:
    """Shares a run's batches with workers, hired once `patience` seconds could have been shared."""

    def __init__(self, plan: Plan, run: Run, hire: Callable[[], Sequence[Worker]], patience: float) -> None:
        self._plan = plan
        self._run = run
        self._hire = hire
        self._patience = patience
        self._lock = threading.Lock()
        self._offered = threading.Condition(self._lock)
        self._delivered = threading.Condition(self._lock)
        self._batches: list[Batch] = []
        self._item_seconds: dict[Target, float] = {}
        self._overhead_seconds: dict[Target, float] = {}
        self._workers: Sequence[Worker] = ()
        self._watching = False
        self._closed = False

    def open(self, batch: Batch) -> None:
        with self._lock:
            self._batches.append(batch)
            if self._workers and self._chunk_size(batch):
                self._offered.notify(len(batch.items) - 1)
        if not self._watching:
            self._watching = True
            _spawn(self._watch)

    def close(self, batch: Batch) -> None:
        with self._lock:
            self._batches.remove(batch)
            if batch.front < batch.back or batch.front == len(batch.items):
                self._time_front(batch)

    def outcome(self, batch: Batch, index: int, dispensable: bool) -> Outcome | None:
        """What a worker made of this item, or None if the caller is to answer it."""
        with self._lock:
            if index == batch.front:
                self._time_front(batch)
            if index < batch.back:
                batch.front = index + 1
                return None
            start = perf_counter()
            # A cold worker may spend a second on imports. Wait only as long as doing the item here would take.
            cost = self._item_seconds.get(batch.items[index][0], 0.0)
            give_up = start + cost if cost < _MAX_CHUNK_SECONDS else float("inf")
            while index not in batch.outcomes and not (dispensable and self._run.stopping):
                if index in batch.cold and perf_counter() > give_up:
                    break
                self._delivered.wait(_POLL_SECONDS)
            outcome = batch.outcomes.pop(index, None)
        batch.frame.inner_seconds += perf_counter() - start
        for key, (calls, seconds) in outcome.usage.items() if outcome else ():
            self._plan.targets[key].calls += calls
            self._plan.targets[key].seconds += seconds
        return outcome

    def interrupt(self) -> None:
        for worker in self._workers:
            worker.interrupt()

    def shut_down(self) -> None:
        with self._lock:
            self._closed = True
            self._offered.notify_all()
        for worker in self._workers:
            worker.close()

    def _time_front(self, batch: Batch) -> None:
        now = perf_counter()
        if batch.front:
            self._item_seconds[batch.items[batch.front - 1][0]] = now - batch.front_since
        batch.front_since = now

    def _chunk_size(self, batch: Batch) -> int:
        """How many items a worker should take now. This decides only where they run, never their replies."""
        left = batch.back - max(batch.front, 1)
        if left <= 0 or self._run.stopping:
            return 0
        target = batch.items[batch.back - 1][0]
        seconds = max(self._item_seconds.get(target) or perf_counter() - batch.front_since, 1e-7)
        size = max(1, min(left // (len(self._workers) + 2), int(_MAX_CHUNK_SECONDS / seconds)))
        pays = size * seconds >= _MIN_CHUNK_SECONDS and seconds > 2 * self._overhead_seconds.get(target, 0.0)
        # An item that runs far longer than the last one did says that the estimate is out of date.
        return size if pays else int(perf_counter() - batch.front_since > _MAX_CHUNK_SECONDS)

    def _await_work(self) -> tuple[Batch, int] | None:
        """With the lock held, wait for a batch worth sharing. None once the run is over."""
        while not self._closed:
            for batch in self._batches:
                if size := self._chunk_size(batch):
                    return batch, size
            self._offered.wait(_POLL_SECONDS)
        return None

    def _watch(self) -> None:
        with self._lock:
            while (found := self._await_work()) and self._patience > 0:
                self._offered.wait(_POLL_SECONDS)
                self._patience -= _POLL_SECONDS
        if not found:
            return
        try:
            workers = self._hire()
            shipper = Shipper(self._plan.root, self._run) if workers else None
        except Exception as error:
            self._go_on_alone(error)
            return
        with self._lock:
            self._workers = () if self._closed else workers
        for worker in self._workers:
            _spawn(self._lane, worker, shipper)

    def _lane(self, worker: Worker, shipper: Shipper) -> None:
        warm: set[Target] = set()
        try:
            with self._lock:
                needed = self._await_work()
            if needed:
                self._retrying(worker, shipper, lambda: b"", fresh=True)
            while chunk := self._claim(warm):
                batch, indices = chunk
                outcomes: dict[int, Outcome] = {}
                try:
                    outcomes = self._send(worker, shipper, batch, indices)
                    warm.update(batch.items[index][0] for index in outcomes)
                finally:
                    with self._lock:
                        batch.outcomes.update({index: outcomes.get(index) for index in indices})
                        self._delivered.notify()
        except Abort:  # the journal has failed, which the run itself is about to find
            pass
        except Exception as error:
            self._go_on_alone(error)

    def _claim(self, warm: set[Target]) -> tuple[Batch, range] | None:
        with self._lock:
            if not (found := self._await_work()):
                return None
            batch, size = found
            cold = batch.items[batch.back - 1][0] not in warm
            indices = range(batch.back - (1 if cold else size), batch.back)
            batch.back = indices.start
            batch.cold.update(indices if cold else ())
            return batch, indices

    def _send(self, worker: Worker, shipper: Shipper, batch: Batch, claimed: range) -> dict[int, Outcome]:
        frame, recorder = batch.frame, self._run.recorder
        # What the journal knows anything of is replayed here, where the journal is.
        indices = [index for index in claimed if not (recorder and recorder.knows(frame.key_of(batch.step(index))))]
        if not indices:
            return {}

        def hear(news: News) -> None:
            if recorder and news.entries:
                recorder.mark(frame)
                for entry in news.entries:
                    recorder.write(entry)
            for event in news.events if self._run.listener else ():
                self._run.listener(event)  # type: ignore[misc]

        start = thread_time()
        items = [(batch.step(index), *batch.items[index]) for index in indices]
        calls = [(step, (target.path, target.port), request) for step, target, request in items]
        target = items[0][1]
        parcel = shipper.pack(Task(frame.key, frame.depth, calls))
        try:
            answer = self._retrying(worker, shipper, lambda: worker.execute(parcel, hear))
        except WorkerLostError:
            error = NodeError(f"node {target.path}: a worker died {_ATTEMPTS} times on the same work", target.path)
            return dict.fromkeys(indices, Outcome(Failure(error)))
        outcomes: list[Outcome] = shipper.unpack(answer, parcel)
        if outcomes and batch.cold.isdisjoint(indices):  # the first chunk also carries the tables
            self._overhead_seconds[target] = (thread_time() - start) / len(indices)
        return dict(zip(indices, outcomes, strict=False))

    def _retrying(self, worker: Worker, shipper: Shipper, action: Callable[[], bytes], fresh: bool = False) -> bytes:
        for attempt in range(_ATTEMPTS):
            try:
                if (fresh or attempt) and not self._closed:
                    worker.start(shipper.job)
                return action()
            except WorkerLostError:
                if self._closed:
                    break
        raise WorkerLostError

    def _go_on_alone(self, error: Exception) -> None:
        if not self._closed:
            warnings.warn(f"work stays in this process: {type(error).__name__}: {error}", RuntimeWarning, stacklevel=1)


def _spawn(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, name="optnet-lane", daemon=True).start()
