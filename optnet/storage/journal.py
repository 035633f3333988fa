"""The journal: expensive replies by call key. A resumed run executes again and takes them from here."""

import io
import json
import sqlite3
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from ..errors import Abort, StorageError
from ..message import Message
from ..storage.codec import from_tree, to_tree
from .context import Frame, Target

Entry: TypeAlias = tuple[bytes, bytes]
"""A key and what is known of it. Empty content marks an unfinished call with entries below it."""

MIN_SECONDS = 0.001
"""A shorter call is as cheap to repeat as to look up."""
_TIME_SHARE = 0.015
_FREE_BYTES = 32 << 10
_BYTES_PER_SECOND = 4 << 20
_FLUSH_SECONDS = 0.5


class Recorder:
    """Decides which replies are worth keeping, and hands them to the journal, or on a worker to its channel."""

    def __init__(self, write: Callable[[Entry], None], read: Callable[[bytes], bytes | None] | None = None) -> None:
        self.write = write
        self.read = read
        self._credit: dict[Target, float] = defaultdict(float)

    def replay(self, frame: Frame) -> Message | None:
        """The reply that this call gave before, if it was kept."""
        content = self.read and self.read(frame.key)
        if not content:
            return None
        reply, notes = _decoded(content)
        frame.add_notes(Counter(notes))
        return reply  # type: ignore[no-any-return]

    def record(self, frame: Frame, target: Target, reply: Message, seconds: float) -> None:
        """Keep the reply if that costs little beside the call: scores, say, and not a forest."""
        # After an interrupt any reply may have been cut short. The run's own reply is saved as its result.
        if seconds < MIN_SECONDS or frame.run.stopping or frame.depth == 1:
            return
        self._credit[target] += seconds * _TIME_SHARE
        # A long call is always worth a try, whatever the earlier ones cost.
        if self._credit[target] > 0 or seconds > _FLUSH_SECONDS:
            start = perf_counter()
            if content := _encoded((reply, dict(frame.notes or {})), _FREE_BYTES + seconds * _BYTES_PER_SECOND):
                self.mark(frame.parent)
                self.write((frame.key, content))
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
    return content.getvalue()


def _decoded(content: bytes) -> Any:
    stream = io.BytesIO(content)
    count, tree = json.loads(stream.readline())
    return from_tree(tree, [np.lib.format.read_array(stream) for _ in range(count)])


class Journal:
    """The SQLite file. Entries queue up, and one thread commits them in order twice a second."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pending: deque[Entry] = deque()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._failure: StorageError | None = None
        self._resumed = path.exists()
        self._database: sqlite3.Connection | None = None
        self._writer = threading.Thread(target=self._keep_flushing, name="optnet-journal", daemon=True)
        self._writer.start()

    def recorder(self) -> Recorder:
        return Recorder(self._write, self._read if self._resumed else None)

    def close(self, flush: bool) -> None:
        """Stop writing. A run that has its result need not flush."""
        self._closing.set()
        self._writer.join()
        if flush:
            self._flush()
        if self._database:
            self._database.close()

    def _connection(self) -> sqlite3.Connection:
        # Opened on first use, so that a run shorter than one flush pays nothing.
        if self._database is None:
            self._database = sqlite3.connect(self._path, check_same_thread=False)
            self._database.executescript(
                "PRAGMA trusted_schema = OFF; PRAGMA locking_mode = EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS calls (key BLOB PRIMARY KEY, content BLOB NOT NULL)"
            )
        return self._database

    def _write(self, entry: Entry) -> None:
        if self._failure:
            raise Abort(self._failure)
        self._pending.append(entry)

    def _read(self, key: bytes) -> bytes | None:
        try:
            with self._lock:
                row = self._connection().execute("SELECT content FROM calls WHERE key = ?", (key,)).fetchone()
        except sqlite3.Error as error:
            raise Abort(StorageError(f"cannot read {self._path}: {error}; delete it to start the run anew")) from error
        return row[0] if row else None

    def _keep_flushing(self) -> None:
        while not self._closing.wait(_FLUSH_SECONDS):
            self._flush()

    def _flush(self) -> None:
        entries = [self._pending.popleft() for _ in range(len(self._pending))]
        if not entries or self._failure:
            return
        try:
            with self._lock, self._connection() as database:
                database.executemany(
                    "INSERT INTO calls VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET content = excluded.content "
                    "WHERE length(content) = 0",
                    entries,
                )
        except sqlite3.Error as error:
            self._failure = StorageError(f"cannot write {self._path}: {error}")
