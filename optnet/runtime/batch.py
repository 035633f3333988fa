"""Many requests on one port."""

from dataclasses import dataclass
from typing import Any

from ..errors import InputError, NodeError
from ..message import Message
from .context import Frame, Target, invoke


@dataclass(frozen=True)
class Failure:
    """What `Port.attempt` gives in place of a reply. `error` is None for a request skipped after an interrupt."""

    error: InputError | NodeError | None

    @property
    def cause(self) -> str:
        """What went wrong, in words."""
        return "skipped after an interrupt" if self.error is None else str(self.error)


def run_batch(frame: Frame, port: str, items: list[tuple[Target, Any]], tolerant: bool) -> list[Any]:
    """Answer the requests in order."""
    number = frame.next_number(port)
    replies: list[Message | Failure] = []
    for index, (target, request) in enumerate(items):
        try:
            replies.append(invoke(frame, target, (port, number, index), request))
        except (InputError, NodeError) as error:
            if not tolerant:
                raise
            replies.append(Failure(error))
    return replies
