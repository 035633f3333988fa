"""Which replies the journal keeps, and in what form."""

import io
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from ..message import Message
from ..runtime.context import Frame, Target
from .codec import from_tree, to_tree

Entry: TypeAlias = tuple[bytes, bytes]
"""A key and what is known of it. Empty content marks an unfinished call with entries below it."""

MIN_SECONDS = 0.001
"""A shorter call is as cheap to repeat as to look up."""
_OWN_SHARE, _INNER_SHARE = 0.012, 0.002
"""What recording may cost, of a call's own time and of its inner calls', which have had their share already."""
_FREE_BYTES = 32 << 10
_BYTES_PER_SECOND = 4 << 20
_MAX_BYTES = 256 << 20
"""SQLite refuses a row of a gigabyte, which would fail the run."""
_LONG_SECONDS = 0.5


class Recorder:
    """Decides which replies are worth keeping, and hands them to the journal, or on a worker to its channel."""

    def __init__(self, write: Callable[[Entry], None], read: Callable[[bytes], bytes | None] | None = None) -> None:
        self.write = write
        self.read = read
        self._credit: dict[Target, float] = defaultdict(float)

    def replay(self, frame: Frame, request: Message) -> Message | None:
        """The reply that this call gave before, if it was kept and the request is the same."""
        content = self.read and self.read(frame.key)
        # Another version of NumPy, say, leads a search to other candidates, which the old scores do not belong to.
        if not content or not content.startswith(asked := request.fingerprint.encode()):
            return None
        reply, notes = _decoded(content.removeprefix(asked))
        frame.add_notes(Counter(notes))
        return reply  # type: ignore[no-any-return]

    def record(self, frame: Frame, target: Target, request: Message, reply: Message, seconds: float) -> None:
        """Keep the reply if that costs little beside the call: scores, say, and not a forest."""
        # After an interrupt any reply may have been cut short. The run's own reply is saved as its result.
        if seconds < MIN_SECONDS or frame.run.stopping or frame.depth == 1:
            return
        self._credit[target] += (seconds - frame.inner_seconds) * _OWN_SHARE + frame.inner_seconds * _INNER_SHARE
        # A long call is always worth a try, whatever the earlier ones cost.
        if self._credit[target] > 0 or seconds > _LONG_SECONDS:
            start = perf_counter()
            room = min(_FREE_BYTES + seconds * _BYTES_PER_SECOND, _MAX_BYTES)
            if content := _encoded((reply, dict(frame.notes or {})), room):
                self.mark(frame.parent)
                self.write((frame.key, request.fingerprint.encode() + content))
            self._credit[target] -= perf_counter() - start

    def record_stop(self, frame: Frame, key: bytes, checks: int) -> None:
        self.mark(frame)
        self.write((key, b"%d" % checks))

    def recall_stop(self, key: bytes) -> int | None:
        content = self.read and self.read(key)
        return int(content) if content else None

    def mark(self, frame: Frame | None) -> None:
        """Note that these calls have entries below them, so that a resumed run keeps them near the journal."""
        while frame and not frame.marked:
            frame.marked = True
            self.write((frame.key, b""))
            frame = frame.parent

    def knows(self, key: bytes) -> bool:
        return self.read is not None and self.read(key) is not None


def _encoded(value: object, max_bytes: float) -> bytes | None:
    arrays: list[Any] = []
    try:
        tree = to_tree(value, arrays)
    except ValueError:  # a reply that cannot be saved is computed again instead
        return None
    if sum(array.nbytes for array in arrays) > max_bytes:
        return None
    content = io.BytesIO()
    content.write(f"{json.dumps([len(arrays), tree])}\n".encode())
    for array in arrays:
        np.lib.format.write_array(content, array, allow_pickle=False)
    return content.getvalue() if content.tell() <= max_bytes else None


def _decoded(content: bytes) -> Any:
    stream = io.BytesIO(content)
    count, tree = json.loads(stream.readline())
    return from_tree(tree, [np.lib.format.read_array(stream) for _ in range(count)])
