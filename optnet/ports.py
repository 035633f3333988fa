"""Ports: a typed request and its reply, served by one node and called by another."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast, get_type_hints

from .errors import InputError
from .message import Message, origin
from .runtime.batch import Failure, run_batch
from .runtime.context import Frame, Target, current, invoke

Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply", bound=Message)
Method = TypeVar("Method", bound=Callable[..., Message])


@dataclass(frozen=True)
class Signature:
    """The types on one side of a port."""

    request: type[Message]
    reply: type[Message]

    def fits(self, server: "Signature") -> bool:
        """Whether a caller with this signature can use that server."""
        return issubclass(self.request, server.request) and issubclass(server.reply, self.reply)

    def __str__(self) -> str:
        return f"{self.request.__name__} -> {self.reply.__name__}"

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Signature":
        """Read the annotations of a function whose last positional parameter is the request."""
        parameters = inspect.signature(function).parameters.values()
        positional = [parameter.name for parameter in parameters if parameter.kind is not parameter.KEYWORD_ONLY]
        hints = get_type_hints(function)
        request, reply = (hints.get(name) for name in (positional[-1] if positional else "", "return"))
        if not all(isinstance(kind, type) and issubclass(kind, Message) for kind in (request, reply)):
            raise InputError(f"{function.__qualname__} must take one Message and return one, and be annotated so")
        return cls(origin(cast(type, request)), origin(cast(type, reply)))


def serves(method: Method) -> Method:
    """Make a node's method a served port. Its annotations are the port's types."""
    method.__dict__["serves"] = True
    return method


class Port(Generic[Request, Reply]):
    """A port that a node calls. Declare it with `calls`."""

    name: str

    def __init__(self, signature: Signature, many: bool, optional: bool, beside: str | None) -> None:
        self.signature = signature
        self.many = many
        self.optional = optional or beside is not None
        self.beside = beside

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __call__(self, request: Request, to: str | None = None) -> Reply:
        """Send one request. `to` picks one of `servers` on a port that has many."""
        frame = current()
        step = (self.name, frame.next_number(self.name), 0)
        return invoke(frame, self._target(frame, to), step, request)  # type: ignore[no-any-return]

    def map(self, requests: Iterable[Request], to: str | Sequence[str] | None = None) -> list[Reply]:
        """Send many requests, in parallel where that pays. `to` names one server, or one per request."""
        return self._batch(list(requests), to, tolerant=False)

    def broadcast(self, request: Request) -> list[Reply]:
        """Send one request to every server. Replies come in the order of `servers`."""
        return self.map([request] * len(self.servers), self.servers)

    def attempt(self, requests: Iterable[Request], to: str | Sequence[str] | None = None) -> list[Reply | Failure]:
        """Like `map`, but a request that raises gives a `Failure`, as does one skipped after an interrupt."""
        return self._batch(list(requests), to, tolerant=True)

    @property
    def servers(self) -> tuple[str, ...]:
        """The names of the connected nodes: none on an optional port that was left open."""
        return tuple(current().links.get(self.name, ()))

    def _batch(self, requests: list[Request], to: str | Sequence[str] | None, tolerant: bool) -> list[Any]:
        frame = current()
        names = [to] * len(requests) if to is None or isinstance(to, str) else to
        items = [(self._target(frame, name), request) for name, request in zip(names, requests, strict=True)]
        return run_batch(frame, self.name, items, tolerant)

    def _target(self, frame: Frame, name: str | None) -> Target:
        servers = frame.links.get(self.name)
        if not servers:
            raise InputError(
                f"the port {self.name!r} is not connected; put the node in a network, or use "
                f"node.connect({self.name}=...)"
            )
        if name is None:
            if len(servers) > 1:
                raise ValueError(f"the port {self.name!r} has several servers: broadcast, or choose one with `to`")
            (name,) = servers
        return servers[name]


def calls(
    request: type[Request], reply: type[Reply], *, many: bool = False, optional: bool = False, beside: str | None = None
) -> Port[Request, Reply]:
    """Declare a port that the node calls: `evaluate = calls(Candidates, Scores)`.

    `many` allows several servers, and `optional` none. `beside` names another of the node's calling ports: this
    one then connects itself to the port of its own name on the same nodes, where they serve one. That is how a
    fast path is found without a connection of its own.
    """
    return Port(Signature(origin(request), origin(reply)), many, optional, beside)
