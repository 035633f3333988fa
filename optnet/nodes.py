"""Nodes: settings, and the ports that they serve and call."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Self, get_type_hints

from pydantic import ConfigDict, ValidationError, create_model

from .errors import InputError, unknown
from .message import Message, Value
from .ports import Port, Signature, serves
from .validation import reworded

if TYPE_CHECKING:
    from .network import Network


class Node(Value):
    """A building block. Its fields are its settings, and it holds no state between calls.

    Serve a port with `@serves` on a method, and declare one to call with `calls`.
    """

    model_config = ConfigDict(ignored_types=(Port,))

    if not TYPE_CHECKING:  # type checkers keep the constructor that they derive from the fields

        def __init__(self, /, **settings):
            try:
                super().__init__(**settings)
            except ValidationError as error:
                raise reworded(error, type(self), "setting") from None

        # Pydantic would otherwise route `model_validate` through this constructor, and reword twice.
        __init__.__pydantic_base_init__ = True

    def served_ports(self) -> Mapping[str, Signature]:
        """The ports that this node serves. A run goes to the first."""
        return declared_ports(type(self))[0]

    def calling_ports(self) -> Mapping[str, Port[Any, Any]]:
        """The ports that this node calls."""
        return declared_ports(type(self))[1]

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """A copy with settings changed. A dotted name reaches inside a setting, or inside a network's nodes."""
        settings = self.given_values()
        for dotted, value in changes.items():
            name, _, rest = dotted.partition(".")
            if name not in self.__pydantic_fields__:
                raise InputError(unknown("setting", name, self.__pydantic_fields__), (dotted,))
            settings[name] = with_key(settings.get(name, getattr(self, name)), rest, value) if rest else value
        return type(self)(**settings)

    def connect(self, **servers: "Node | Callable[[Any], Message]") -> "Network":
        """A network of this node and, for each calling port named, a node or an annotated function to serve it."""
        from .network import Network

        nodes = {port: server if isinstance(server, Node) else node(server)() for port, server in servers.items()}
        return Network(
            nodes={"main": self, **nodes},
            connections=[f"main.{port} -> {port}.{next(iter(nodes[port].served_ports()))}" for port in nodes],
            ports={port: f"main.{port}" for port in self.served_ports()},
        )


@cache
def declared_ports(kind: type[Node]) -> tuple[dict[str, Signature], dict[str, Port[Any, Any]]]:
    """A class's served and calling ports, in the order of their first definition."""
    members = [(name, member) for base in reversed(kind.__mro__) for name, member in vars(base).items()]
    # A method that overrides a served one is served too, with its own types.
    served = [name for name, member in members if inspect.isfunction(member) and hasattr(member, "serves")]
    calling = {name: member for name, member in dict(members).items() if isinstance(member, Port)}
    return {name: Signature.of(getattr(kind, name)) for name in served}, calling


def node(function: Callable[..., Message]) -> type[Node]:
    """Make a node class of a function. Class and port take its name; keyword-only parameters become settings."""
    signature = Signature.of(function)
    hints = get_type_hints(function, include_extras=True)
    settings: dict[str, Any] = {
        name: (hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }

    def serve(self: Node, request: Message) -> Message:
        return function(request, **self.field_values())

    serve.__annotations__ = {"request": signature.request, "return": signature.reply}
    serve.__dict__["function"] = function
    kind = create_model(
        function.__name__, __base__=Node, __module__=function.__module__, __doc__=function.__doc__, **settings
    )
    setattr(kind, function.__name__, serves(serve))
    return kind


def with_key(container: Any, dotted: str, value: Any) -> dict[str, Any]:
    """`container` as a mapping with one dotted key set. A plain value, such as a path, becomes its `source`."""
    if isinstance(container, Value):
        container = container.given_values()
    elif not isinstance(container, Mapping):
        container = {} if container is None else {"source": container}
    key, _, rest = dotted.partition(".")
    return {**container, key: with_key(container.get(key), rest, value) if rest else value}
