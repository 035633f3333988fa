"""One request, answered with everything that a run provides: seeds, workers, the journal and Ctrl-C."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import Abort, InputError
from ..message import Message
from ..nodes import Node
from ..result import Result
from .context import Frame, Listener, Run, invoke
from .interrupts import OverdueError, interruptible
from .plan import Plan
from .threads import one_thread

if TYPE_CHECKING:
    from ..storage.recorder import Recorder

_PATIENCE_SECONDS = 0.7
"""Shareable work done alone before workers start, unless the user asked for them."""


@dataclass(frozen=True)
class Job:
    """What decides a run's result."""

    node: Node
    port: str
    request: Message
    seed: int


@dataclass(frozen=True)
class Resources:
    """Where a run works and who hears of it, none of which changes its result."""

    jobs: int | None = None
    scheduler: Any = None
    listener: Listener | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs != -1 and not 1 <= self.jobs <= 1024:
            raise InputError(f"jobs must be from 1 to 1024, or -1 for all cores, not {self.jobs}")


@dataclass(frozen=True)
class Ending:
    """A run's reply, whether it was cut short, and each node's calls and seconds."""

    reply: Any
    partial: bool = False
    usage: dict[str, tuple[int, float]] | None = None


def execute(job: Job, resources: Resources, recorder: "Recorder | None" = None) -> Ending:
    """Run the job. Raises KeyboardInterrupt if it is interrupted with nothing to show."""
    plan = Plan(job.node)
    run = Run(resources.listener, recorder)
    root = Frame.root(run, b"%d" % job.seed)
    try:
        with ExitStack() as stack:
            _share_work(plan, run, resources, stack)
            with one_thread(), interruptible(run):
                reply = invoke(root, plan.entry(job.port), ("", 0, 0), job.request)
    except Abort as abort:
        raise abort.error from None
    except (OverdueError, Exception) as error:
        # Nodes that are cut short may fail for want of anything to work with.
        if not run.stopping:
            raise
        if run.best is None:
            raise KeyboardInterrupt from error
        reply = run.best
    if isinstance(reply, Result):
        notes = [text if times == 1 else f"{text} ({times:,} times)" for text, times in (root.notes or {}).items()]
        warnings = tuple(dict.fromkeys([*reply.warnings, *notes]))
        reply = reply.replace(seed=job.seed, partial=run.stopping, warnings=warnings)
    return Ending(reply, run.stopping, plan.usage())


def _share_work(plan: Plan, run: Run, resources: Resources, stack: ExitStack) -> None:
    if resources.scheduler is None and resources.jobs == 1:
        return
    from ..workers.dispatcher import Dispatcher

    if resources.scheduler is not None:
        from ..workers.cluster import connected

        run.dispatcher = Dispatcher(plan, run, stack.enter_context(connected(resources.scheduler)).workers, 0.0)
    else:
        from ..workers.processes import local_workers

        hire = partial(local_workers, None if resources.jobs == -1 else resources.jobs)
        run.dispatcher = Dispatcher(plan, run, hire, _PATIENCE_SECONDS if resources.jobs is None else 0.0)
    stack.callback(run.dispatcher.shut_down)
