"""Ctrl-C: the first asks the nodes to wrap up, and the second stops at once."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from .context import Progress, Run

GRACE_SECONDS = 2.5
_ECHO_SECONDS = 0.1


class OverdueError(KeyboardInterrupt):
    """The nodes did not wrap up in time."""


@contextmanager
def interruptible(run: Run) -> Iterator[None]:
    """Handle Ctrl-C for this run, unless the program has a handler of its own or this is not its main thread."""
    main = threading.main_thread()
    if threading.current_thread() is not main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    over = threading.Event()
    first = 0.0

    def enforce() -> None:
        if run.listener:
            run.listener(Progress("", "wrapping up; Ctrl-C again stops at once", 0, None, None))
        if run.dispatcher:
            threading.Thread(target=run.dispatcher.interrupt, daemon=True).start()
        wait = GRACE_SECONDS
        while not over.wait(wait):  # again and again, since compiled code can swallow the exception
            wait = 0.5
            if hasattr(signal, "pthread_kill") and main.ident:
                signal.pthread_kill(main.ident, signal.SIGINT)
            else:
                _thread.interrupt_main()

    enforcer = threading.Thread(target=enforce, daemon=True)

    def handle(number: int, frame: object) -> None:
        nonlocal first
        if over.is_set():
            return
        if not run.stopping:
            run.stopping, first = True, monotonic()
            enforcer.start()
        elif monotonic() - first >= GRACE_SECONDS:
            raise OverdueError
        elif monotonic() - first > _ECHO_SECONDS:  # a launcher may forward the signal that its child also got
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        over.set()
        if enforcer.is_alive():
            enforcer.join()
        signal.signal(signal.SIGINT, signal.default_int_handler)
