"""What `optnet list` and `show` say, all read from the code."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from . import registry
from .message import plain
from .network import Network
from .nodes import Node
from .report.text import shown
from .result import Block, Grid, Result
from .runtime.plan import walk
from .yaml_networks import load


def catalogue() -> list[Block]:
    """Every network and node, a line each."""
    networks = [(name, load(name).description.strip().partition("\n")[0]) for name in sorted(registry.network_files())]
    nodes = [
        (name, ", ".join(kind.model_construct().served_ports()), _docstring(kind).partition("\n")[0])
        for name, kind in listed_nodes().items()
    ]
    return [Grid(["network", "purpose"], networks), Grid(["node", "serves", "purpose"], nodes)]


def listed_nodes() -> dict[str, type[Node]]:
    """The node types that can be used as they are, which leaves out base classes."""
    kinds = registry.node_types()
    return {name: kind for name, kind in kinds.items() if not inspect.isabstract(kind) and not name.startswith("_")}


def description(node: Node) -> list[Block]:
    """A node's or network's purpose, ports, request, result and settings."""
    ports = [(name, "serves", str(signature)) for name, signature in node.served_ports().items()]
    ports += [
        (name, "may call" if port.optional else "calls", str(port.signature))
        for name, port in node.calling_ports().items()
    ]
    purpose = node.description.strip() if isinstance(node, Network) else _docstring(type(node))
    blocks: list[Block] = [f"{purpose}\n\n", Grid(["port", "side", "messages"], ports)]
    for signature in list(node.served_ports().values())[:1]:
        blocks.append(Grid(["request field", "type", "default", "meaning"], field_rows(signature.request)))
        reply = [(name, kind, meaning) for name, kind, _, meaning in field_rows(signature.reply)]
        blocks.append(Grid(["result field", "type", "meaning"], reply))
    members = [(path, member) for path, member in walk(node) if not isinstance(member, Network)]
    if isinstance(node, Network):
        blocks.append(Grid(["node", "type"], [(path, type(member).__name__) for path, member in members]))
        blocks.append(Grid(["connection"], [(text,) for text in node.connections]))
    settings = [
        (f"{path}.{name}" if path else name, *rest)
        for path, member in members
        for name, *rest in field_rows(type(member), member)
    ]
    blocks.append(Grid(["setting", "type", "value", "meaning"], settings))
    return [block for block in blocks if not isinstance(block, Grid) or block.rows]


def field_rows(model: type[BaseModel], instance: BaseModel | None = None) -> list[tuple[str, str, str, str]]:
    """Each field's name, type, value or default, and meaning."""
    model.model_rebuild()
    rows = []
    for name, field in model.model_fields.items():
        if field.exclude or (issubclass(model, Result) and name in Result.model_fields):
            continue
        if instance and name in vars(instance):
            value = _brief(getattr(instance, name))
        else:
            value = "required" if field.is_required() else "" if field.default_factory else _brief(field.default)
        meaning = field.description or field_docstrings(model).get(name, "")
        rows.append((field.alias or name, _type_name(field.annotation), value, meaning))
    return rows


def _brief(value: object) -> str:
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_defaults=True, fallback=repr) or None
    return (
        str(value).lower() if isinstance(value, bool) else textwrap.shorten(shown(plain(value)), 40, placeholder="...")
    )


def _docstring(kind: type) -> str:
    return inspect.cleandoc(kind.__doc__ or "")


@cache
def field_docstrings(model: type) -> dict[str, str]:
    """The string under each field. Pydantic can read these too, but would parse the source at every import."""
    found: dict[str, str] = {}
    for base in reversed(model.__mro__):
        try:
            body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body  # type: ignore[attr-defined]
        except (OSError, TypeError, SyntaxError):
            continue
        for field, following in pairwise(body):
            match field, following:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = " ".join(text.split())
    return found


def _type_name(annotation: Any) -> str:
    outer, inner = get_origin(annotation), get_args(annotation)
    if outer is Annotated:
        return _type_name(inner[0])
    if outer is Literal:
        return " | ".join(map(str, inner))
    if outer in (Union, UnionType):
        return " | ".join(_type_name(member) for member in inner if member is not NoneType)
    name = getattr(outer or annotation, "__name__", str(annotation))
    return {"tuple": "list", "Sequence": "list", "dict": "mapping", "ndarray": "array", "NDArray": "array"}.get(
        name, name
    )
