"""Many requests on one port. The caller works from the front of the batch, and workers take from its back."""

from collections import Counter
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from ..errors import InputError, NodeError
from .context import Frame, Progress, Step, Target, invoke


@dataclass(frozen=True)
class Failure:
    """What `Port.attempt` gives in place of a reply. `error` is None for a request skipped after an interrupt."""

    error: InputError | NodeError | None

    @property
    def cause(self) -> str:
        """What went wrong, in words."""
        return "skipped after an interrupt" if self.error is None else str(self.error)


@dataclass(frozen=True)
class Outcome:
    """One item as a worker finished it. The first of a chunk has the chunk's calls and seconds, by node and port."""

    reply: Any
    notes: Counter[str] | None = None
    usage: dict[tuple[str, str], tuple[int, float]] = field(default_factory=dict)


@dataclass(eq=False)
class Batch:
    """Items below `front` are the caller's, and those from `back` on are taken by workers."""

    frame: Frame
    port: str
    number: int
    items: list[tuple[Target, Any]]
    back: int
    front: int = 0
    front_since: float = field(default_factory=perf_counter)
    outcomes: dict[int, Outcome | None] = field(default_factory=dict)
    """What came back from workers; None hands the item back to the caller."""
    cold: set[int] = field(default_factory=set)
    """Items on a worker that has yet to load their code."""

    def step(self, index: int) -> Step:
        return self.port, self.number, index


def attempt_call(frame: Frame, target: Target, step: Step, request: Any) -> Any:
    """The reply, or the `Failure`."""
    try:
        return invoke(frame, target, step, request)
    except (InputError, NodeError) as error:
        return Failure(error)


def run_batch(frame: Frame, port: str, items: list[tuple[Target, Any]], tolerant: bool) -> list[Any]:
    """Answer the requests. Replies, warnings and errors come in the order of the requests, wherever they ran."""
    run = frame.run
    batch = Batch(frame, port, frame.next_number(port), items, back=len(items))
    dispatcher = run.dispatcher if len(items) > 1 else None
    replies: list[Any] = []
    answered = False
    if dispatcher:
        dispatcher.open(batch)
    try:
        for index, (target, request) in enumerate(items):
            dispensable = tolerant and answered
            outcome = dispatcher.outcome(batch, index, dispensable) if dispatcher else None
            if outcome:
                reply = outcome.reply
                frame.add_notes(outcome.notes)
            elif dispensable and run.stopping:
                reply = Failure(None)
            else:
                reply = attempt_call(frame, target, batch.step(index), request)
            if not isinstance(reply, Failure):
                answered = True
            elif reply.error and not tolerant:
                raise reply.error
            replies.append(reply)
            if run.listener and len(items) > 1:
                done = index + 1 + len(batch.outcomes)
                run.listener(Progress(frame.path, port, min(done, len(items)), len(items), None))
    finally:
        if dispatcher:
            dispatcher.close(batch)
    return replies
