"""What a node may ask of the call in progress: random numbers, the memo, events and stop requests."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from time import perf_counter

import numpy as np

from ..message import Message
from .context import Progress, current
from .memo import Derived


def rng() -> np.random.Generator:
    """A new generator, seeded by the run's seed, the call's path and how many this call has asked for."""
    frame = current()
    return np.random.default_rng(int.from_bytes(frame.key_of(("<rng>", frame.next_number("<rng>"), 0))))


def memo(key: Hashable, compute: Callable[[], Derived]) -> Derived:
    """A pure derived value, such as a Gram matrix, kept per run and worker. Messages make good keys.

    `compute` may or may not run, so it must not call ports, `rng` or `warn`.
    """
    return current().run.memo.get(key, compute)


def progress(task: str, done: float = 0, total: float | None = None, best: float | None = None) -> None:
    """Tell the display how far this call has come. Cheap enough for every generation."""
    frame = current()
    if frame.run.listener:
        frame.run.listener(Progress(frame.path, task, done, total, best))


def warn(text: str, times: int = 1) -> None:
    """Add a line to the result's `warnings`. Repeats are counted."""
    current().add_notes(Counter({text: times}))


def best_so_far(reply: Message) -> None:
    """Offer what to return if the run is cut short. Only the node that serves the run's own request is heard."""
    frame = current()
    if frame.depth == 1:
        frame.run.best = reply


def stopping() -> bool:
    """Whether the user has interrupted the run. A long loop should then return its best so far."""
    return current().run.stopping


class Deadline:
    """A time limit whose decision is journalled, so that a resumed run stops where the first one did."""

    def __init__(self, seconds: float | None) -> None:
        self._frame = frame = current()
        self._end = perf_counter() + (math.inf if seconds is None else seconds)
        self._checks = 0
        self._recorder = None if seconds is None else frame.run.recorder
        self._key = frame.key_of(("<deadline>", frame.next_number("<deadline>"), 0)) if self._recorder else b""
        self._last_check = self._recorder.recall_stop(self._key) if self._recorder else None

    def passed(self) -> bool:
        """Whether time is up."""
        self._checks += 1
        if self._last_check is None and perf_counter() >= self._end:
            self._last_check = self._checks
            if self._recorder:
                self._recorder.record_stop(self._frame, self._key, self._checks)
        return self._last_check is not None and self._checks >= self._last_check
