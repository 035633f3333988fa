"""A worker's side of a run, the same in a local process and on Dask."""

import pickle
import threading
import traceback
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..runtime.batch import Failure, Outcome, attempt_call
from ..runtime.context import Frame, Progress, Run, Step
from ..runtime.memo import Memo
from ..runtime.plan import Plan
from ..runtime.threads import one_thread
from ..storage.recorder import Entry, Recorder
from . import shipping

_NEWS_SECONDS = 0.25


class Task(NamedTuple):
    """Calls to make for the caller with this key: each its step, its node's path and port, and its request."""

    caller_key: bytes
    depth: int
    calls: list[tuple[Step, tuple[str, str], Any]]


class News(NamedTuple):
    """What a task has to tell before it is done."""

    entries: list[Entry]
    events: list[Progress]


class _Outbox:
    def __init__(self, send: Callable[[News], None]) -> None:
        self.send = send
        self.entries: deque[Entry] = deque()
        self.events: dict[tuple[str, str], Progress] = {}
        self.done = threading.Event()

    def hear(self, event: Progress) -> None:
        self.events[event.path, event.task] = event

    def flush(self) -> None:
        entries = [self.entries.popleft() for _ in range(len(self.entries))]
        events = [self.events.pop(key) for key in list(self.events)]
        if entries or events:
            self.send(News(entries, events))

    def keep_flushing(self) -> None:
        while not self.done.wait(_NEWS_SECONDS):
            self.flush()
        self.flush()


class Guest:
    """What a worker keeps of one run between tasks: the network, its classes and the memo."""

    def __init__(self, job: bytes) -> None:
        self._root, self._journalled, self._heard, self._classes = shipping.open_job(job)
        self._memo = Memo()
        self._local = threading.local()  # a plan counts its calls, so each of Dask's threads has its own
        self._running: list[Run] = []
        self._stopped = False

    def interrupt(self) -> None:
        self._stopped = True
        for run in list(self._running):
            run.stopping = True

    def execute(self, content: bytes, arrays: Mapping[int, Any], send: Callable[[News], None]) -> bytes:
        """Run a pickled task, and return its pickled outcomes."""
        known = self._classes | dict(arrays)
        task: Task = shipping.loads(content, known)
        outbox = _Outbox(send)
        recorder = Recorder(outbox.entries.append) if self._journalled else None
        run = Run(outbox.hear if self._heard else None, recorder, memo=self._memo)
        self._running.append(run)
        run.stopping = self._stopped
        courier = threading.Thread(target=outbox.keep_flushing, daemon=True)
        courier.start()
        try:
            with one_thread():
                return shipping.dumps(self._outcomes(task, run), known)
        finally:
            self._running.remove(run)
            outbox.done.set()
            courier.join()

    def _outcomes(self, task: Task, run: Run) -> list[Outcome]:
        plan = self._local.plan = getattr(self._local, "plan", None) or Plan(self._root)
        outcomes: list[Outcome] = []
        for step, address, request in task.calls:
            caller = Frame.root(run, task.caller_key, task.depth)
            caller.marked = True  # the run marks its own frames
            reply = attempt_call(caller, plan.targets[address], step, request)
            if isinstance(reply, Failure) and reply.error:
                _make_portable(reply.error)
            outcomes.append(Outcome(reply, caller.notes))
        for address, target in plan.targets.items():
            if target.calls:
                outcomes[0].usage[address] = (target.calls, target.seconds)
                target.calls, target.seconds = 0, 0.0
        return outcomes


def _make_portable(error: Exception) -> None:
    """Keep the cause's traceback as text, and stand in for a cause that would not unpickle."""
    if cause := error.__cause__:
        trace = "".join(traceback.format_exception(cause))
        try:
            pickle.loads(shipping.dumps(cause, {}))
        except Exception:
            cause = error.__cause__ = RuntimeError(f"{type(cause).__name__}: {cause}")
        cause.add_note(f"On the worker:\n{trace}")
