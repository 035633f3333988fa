"""Numerical libraries on one thread while a run lasts: sums then add up the same way on every worker."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> list[Any]:
    # A scan takes milliseconds, and can find something new only after an import.
    return list(ThreadpoolController().lib_controllers)


class _Pin:
    """The limit is process-wide, so the first run to start sets it and the last to end lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.runs = 0
        self.environment: dict[str, str | None] = {}
        self.threads: dict[str, int] = {}

    def acquire(self) -> None:
        with self.lock:
            self.runs += 1
            libraries = _libraries(len(sys.modules))
            if self.runs == 1:
                self.threads = {library.filepath: library.num_threads for library in libraries}
                # For the libraries that a node is about to import.
                self.environment = {name: os.environ.get(name) for name in ONE_THREAD}
                os.environ.update(ONE_THREAD)
            for library in libraries:  # OpenMP's limit holds per thread
                library.set_num_threads(1)

    def release(self) -> None:
        with self.lock:
            self.runs -= 1
            if self.runs:
                return
            for name, value in self.environment.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            usual = max(self.threads.values(), default=1)
            for library in _libraries(len(sys.modules)):
                library.set_num_threads(self.threads.get(library.filepath, usual))


_pin = _Pin()


@contextmanager
def one_thread() -> Iterator[None]:
    _pin.acquire()
    try:
        yield
    finally:
        _pin.release()
