"""`run.json`: what a run was started with, so that resuming can rebuild it and notice any change."""

import importlib.util
import inspect
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

from pydantic import BaseModel

from ..errors import InputError
from ..message import Message, fingerprint, plain
from ..network import Network
from ..nodes import Node
from ..plugins import shipped_together
from ..runtime.plan import joined, walk
from ..yaml_networks import as_network, definition_of
from .files import FORMAT


class Identity(BaseModel):
    """Everything besides the seed that decides a run's result."""

    request: dict[str, str]
    settings: dict[str, Any]
    code: dict[str, str]

    @classmethod
    def of(cls, node: Node, request: Message) -> "Identity":
        members = list(walk(as_network(node)))
        kinds = {type(member) for _, member in members}
        return cls(
            request={name: fingerprint(value) for name, value in request.field_values().items()},
            settings={name: value for path, member in members for name, value in _settings(path, member)},
            code=_code(kinds),
        )

    def check_same(self, now: "Identity", folder: Path) -> None:
        """Refuse to go on if anything differs, and name it."""
        differences = [
            *(f"the input {name!r} has changed" for name in _changed(self.request, now.request)),
            *(
                f"the setting {name} was {self.settings.get(name)!r} and is now {now.settings.get(name)!r}"
                for name in _changed(self.settings, now.settings)
            ),
            *(f"the code of {name} has changed" for name in _changed(self.code, now.code)),
        ]
        if differences:
            more = f"; and {len(differences) - 5} more" if len(differences) > 5 else ""
            raise InputError(f"cannot resume {folder}: {'; '.join(differences[:5])}{more}")


class Manifest(BaseModel):
    """`inputs` holds the request's values as they were typed; those that were objects are in `inputs.npz`."""

    format: int = FORMAT
    title: str
    finished: bool = False
    seed: int
    port: str
    inputs: dict[str, Any]
    working_directory: str
    node_files: list[str]
    identity: Identity


def _changed(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [name for name in {**before, **now} if before.get(name) != now.get(name)]


def _settings(path: str, node: Node) -> Iterator[tuple[str, Any]]:
    own = node.model_dump(include={"connections", "ports"}) if isinstance(node, Network) else definition_of(node, True)
    return ((joined(path, name), plain(value)) for name, value in own.items())


def _code(kinds: set[type[Node]]) -> dict[str, str]:
    """Hashes of the nodes' code: all that a plug-in ships, a user's module, or just the class in a script."""
    hashes: dict[str, str] = {}
    bases = {base for kind in kinds for base in kind.__mro__ if issubclass(base, Node)}
    used = {base.__module__.partition(".")[0] for base in bases}
    packages = {package for name in used for package in shipped_together(name)}
    for package in sorted(packages):
        spec = importlib.util.find_spec(package)
        if spec and spec.origin:
            source = Path(spec.origin)
            files = sorted(source.parent.rglob("*.py")) if spec.submodule_search_locations else [source]
            hashes[f"package {package}"] = fingerprint([file.read_bytes() for file in files])
    for base in bases:
        if base.__module__.partition(".")[0] not in {*packages, "optnet"}:
            module_file = base.__module__ != "__main__" and getattr(sys.modules.get(base.__module__), "__file__", None)
            methods = [getattr(member, "function", member) for member in vars(base).values()]
            compiled = [_instructions(method.__code__) for method in methods if inspect.isfunction(method)]
            hashes[f"node {base.__name__}"] = fingerprint(Path(module_file).read_bytes() if module_file else compiled)
    return hashes


def _instructions(code: CodeType) -> object:
    constants = [_instructions(item) if isinstance(item, CodeType) else item for item in code.co_consts]
    return code.co_code, code.co_names, constants
