"""The journal: expensive replies by call key. A resumed run executes again and takes them from here."""

import sqlite3
import threading
from collections import deque
from pathlib import Path

from ..errors import Abort, StorageError
from .recorder import Entry, Recorder

_FLUSH_SECONDS = 0.5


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
                    "WHERE length(excluded.content) > 0",
                    entries,
                )
        except sqlite3.Error as error:
            self._failure = StorageError(f"cannot write {self._path}: {error}")
