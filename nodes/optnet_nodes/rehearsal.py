"""On a first run, a spare core compiles what comes later, while the run compiles what it needs now."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from optnet.runtime.context import current

# Its input ends when the run does, even by a kill.
_BOOT = """import os, sys, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
sys.path[:] = sys.argv[3:]
from importlib import import_module
getattr(import_module(sys.argv[1]), sys.argv[2])()"""


@contextmanager
def rehearsing(rehearsal: Callable[[], None]) -> Iterator[None]:
    """If this block has to compile, another process meanwhile calls `rehearsal`, and so fills the cache on disk."""
    starter = _Starter(rehearsal)
    try:
        with event.install_listener("numba:compile", starter):
            yield
    finally:
        if starter.process:
            starter.process.kill()
            starter.process.communicate()


class _Starter(event.Listener):  # type: ignore[misc]
    def __init__(self, rehearsal: Callable[[], None]) -> None:
        self.command = [sys.executable, "-c", _BOOT, rehearsal.__module__, rehearsal.__name__, *map(str, sys.path)]
        self.has_spare_core = current().run.dispatcher is not None and (os.cpu_count() or 1) > 1
        self.process: subprocess.Popen[bytes] | None = None

    def on_start(self, started: Any) -> None:
        if self.has_spare_core and not self.process:
            silent = subprocess.DEVNULL
            self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=silent, stderr=silent)

    def on_end(self, ended: Any) -> None:
        pass
