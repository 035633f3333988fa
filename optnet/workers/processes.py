"""Workers as child processes, spoken to over their standard streams. Nothing listens on a socket.

A process pool would not do: a run must know which worker holds which table, hear from a task before it ends, and
take its workers along when it is killed.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from ..runtime.threads import ONE_THREAD
from .dispatcher import WorkerLostError
from .remote import Guest, News
from .shipping import Parcel

# The run's own import path comes first, so that the worker finds the same modules.
_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from optnet.workers.processes import serve; serve()"


def local_workers(jobs: int | None) -> list["LocalWorker"]:
    """One fewer than `jobs`, or than the usable cores: the run's own process works too."""
    if jobs is None:
        from joblib import cpu_count

        jobs = cpu_count()
    return [LocalWorker() for _ in range(jobs - 1)]


class LocalWorker:
    """The run's handle on one child process."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._held: set[int] = set()
        self._closed = False
        self._starting = threading.Lock()
        self._sending = threading.Lock()

    def start(self, job: bytes) -> None:
        with self._starting:
            self._kill()
            if self._closed:
                raise WorkerLostError
            self._held = set()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | ONE_THREAD,
                start_new_session=True,  # Ctrl-C is for the run, which passes it on
            )
        self._exchange(job, lambda news: None)

    def execute(self, parcel: Parcel, hear: Callable[[News], None]) -> bytes:
        new = {token: array for token, array in parcel.arrays.items() if token not in self._held}
        self._held = (self._held | new.keys()) & parcel.alive
        return self._exchange((Parcel(parcel.content, new, parcel.alive), list(parcel.arrays)), hear)

    def interrupt(self) -> None:
        with suppress(WorkerLostError):
            self._send(None)

    def close(self) -> None:
        with self._starting:
            self._closed = True
            self._kill()

    def _kill(self) -> None:
        if process := self._process:
            process.kill()
            with suppress(OSError, ValueError), process:  # waits, and closes the pipes
                pass

    def _send(self, message: object) -> IO[bytes]:
        process = self._process
        if not (process and process.stdin and process.stdout):
            raise WorkerLostError
        try:
            with self._sending:
                _write(message, process.stdin)
        except (OSError, ValueError) as error:
            raise WorkerLostError from error
        return process.stdout

    def _exchange(self, message: object, hear: Callable[[News], None]) -> bytes:
        replies = self._send(message)
        while True:
            try:
                reply = pickle.load(replies)
            except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
                raise WorkerLostError from error
            if isinstance(reply, bytes):
                return reply
            if isinstance(reply, str):
                raise RuntimeError(reply)
            hear(reply)


def _write(message: object, stream: IO[bytes]) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def serve() -> None:
    """The child process: open the job, then answer tasks until the run closes the pipe or dies."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a node's own prints must not land among the replies
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    guest: Guest | None = None

    def listen() -> None:
        try:
            while True:
                if (message := pickle.load(requests)) is not None:
                    inbox.put(message)
                elif guest:
                    guest.interrupt()
        finally:
            os._exit(0)

    def send(message: object) -> None:
        with suppress(BrokenPipeError):
            _write(message, replies)

    threading.Thread(target=listen, daemon=True).start()
    arrays: dict[int, Any] = {}
    try:
        guest = Guest(inbox.get())
        send(b"")
        while True:
            parcel, needed = inbox.get()
            arrays = {token: array for token, array in (arrays | parcel.arrays).items() if token in parcel.alive}
            send(guest.execute(parcel.content, {token: arrays[token] for token in needed}, send))
    except Exception as error:
        send(f"{type(error).__name__} on a worker: {error}")
    finally:
        os._exit(1)
