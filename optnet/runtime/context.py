"""The call in progress: its target, its key, and the run that it belongs to."""

from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import xxhash

from ..errors import InputError, NodeError
from ..message import Message
from .memo import Memo

if TYPE_CHECKING:
    from ..storage.recorder import Recorder
    from ..workers.dispatcher import Dispatcher

MAX_CALL_DEPTH = 100
Step: TypeAlias = tuple[str, int, int]
"""A call's place in its caller: the port, how often the caller had used that port, and the index in the batch."""
Links: TypeAlias = dict[str, dict[str, "Target"]]
"""A node's calling ports, each with its servers by name."""


@dataclass(slots=True, eq=False)
class Target:
    """One served port of one node, ready to call. `seconds` leaves out the calls that it makes."""

    path: str
    port: str
    serve: Callable[[Any], Any]
    reply: type[Message]
    links: Links
    calls: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Progress:
    """An event: how far the node at `path` has come with `task`."""

    path: str
    task: str
    done: float
    total: float | None
    best: float | None


Listener: TypeAlias = Callable[[Progress], None]


@dataclass(eq=False)
class Run:
    """What the calls of one run share within one process."""

    listener: Listener | None = None
    recorder: "Recorder | None" = None
    dispatcher: "Dispatcher | None" = None
    memo: Memo = field(default_factory=Memo)
    stopping: bool = False
    best: Message | None = None


class Frame:
    """One call. Its key, hashed from the seed and the steps that led here, seeds it and names it in the journal."""

    __slots__ = (
        "_key",
        "counts",
        "depth",
        "inner_seconds",
        "links",
        "marked",
        "notes",
        "parent",
        "path",
        "run",
        "step",
    )

    def __init__(self, run: Run, path: str, links: Links, parent: "Frame | None", step: Step, depth: int) -> None:
        self.run = run
        self.path = path
        self.links = links
        self.parent = parent
        self.step = step
        self.depth = depth
        self.counts: dict[str, int] = {}
        self.notes: Counter[str] | None = None
        self.inner_seconds = 0.0
        self.marked = False
        self._key = b""

    @classmethod
    def root(cls, run: Run, key: bytes, depth: int = 0) -> "Frame":
        """A frame to call from: the run's own, or on a worker the stand-in for the caller with this key."""
        frame = cls(run, "", {}, None, ("", 0, 0), depth)
        frame._key = key
        return frame

    @property
    def key(self) -> bytes:
        if not self._key and self.parent:
            self._key = self.parent.key_of(self.step)
        return self._key

    def key_of(self, step: Step) -> bytes:
        return xxhash.xxh3_128_digest(self.key + repr(step).encode())

    def next_number(self, counter: str) -> int:
        number = self.counts.get(counter, 0)
        self.counts[counter] = number + 1
        return number

    def add_notes(self, notes: Counter[str] | None) -> None:
        if notes:
            if self.notes is None:
                self.notes = Counter()
            self.notes.update(notes)


_current: ContextVar[Frame | None] = ContextVar("optnet_frame", default=None)


def inside_run() -> bool:
    return _current.get() is not None


def current() -> Frame:
    """The call in progress. Outside a run, as when a node's method is called directly, an unseeded one."""
    return _current.get() or Frame.root(Run(), np.random.default_rng().bytes(16))


def invoke(caller: Frame, target: Target, step: Step, request: Message) -> Any:
    """Make one call, or take its reply from the journal."""
    run = caller.run
    frame = Frame(run, target.path, target.links, caller, step, caller.depth + 1)
    if frame.depth > MAX_CALL_DEPTH:
        raise InputError(f"calls nest more than {MAX_CALL_DEPTH} deep; do two nodes call each other without end?")
    recorder = run.recorder
    token = _current.set(frame)
    start = perf_counter()
    try:
        reply = recorder.replay(frame, request) if recorder else None
        if reply is None:
            reply = target.serve(request)
            if type(reply) is not target.reply and not isinstance(reply, target.reply):
                raise TypeError(f"{target.port} returned {type(reply).__name__}, not {target.reply.__name__}")
            if recorder:
                recorder.record(frame, target, request, reply, perf_counter() - start)
    except Exception as error:
        raise _blamed(error, target) from _cause(error)
    finally:
        _current.reset(token)
        seconds = perf_counter() - start
        target.calls += 1
        target.seconds += seconds - frame.inner_seconds
        caller.inner_seconds += seconds
    if frame.notes:
        caller.add_notes(frame.notes)
    return reply


def _is_blamed(error: Exception) -> bool:
    return isinstance(error, NodeError) or (isinstance(error, InputError) and error.located)


def _blamed(error: Exception, target: Target) -> Exception:
    if _is_blamed(error):
        return error
    if isinstance(error, InputError):
        return InputError(f"{error} (in node {target.path})", located=True)
    return NodeError(f"node {target.path} failed in {target.port}: {type(error).__name__}: {error}", target.path)


def _cause(error: Exception) -> BaseException | None:
    return error.__cause__ if _is_blamed(error) else error
