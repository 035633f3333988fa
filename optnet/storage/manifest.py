"""`run.json`: what a run was started with, so that resuming can rebuild it and notice any change."""

import ast
import importlib.util
import inspect
import linecache
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from pydantic import BaseModel

from ..errors import InputError
from ..message import Message, fingerprint, plain
from ..network import Network, as_network
from ..nodes import Node
from ..plugins import shipped_together
from ..runtime.plan import joined, walk
from ..yaml_writer import definition_of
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
    """Hashes of the nodes' code: all that a plug-in ships, a user's module, or in a script what the class uses."""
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
            compiled = _reached([method for method in methods if inspect.isfunction(method)])
            hashes[f"node {base.__name__}"] = fingerprint(Path(module_file).read_bytes() if module_file else compiled)
    return hashes


def _reached(functions: list[FunctionType]) -> list[object]:
    """The instructions of these functions, and of the script's other functions and assignments that they name."""
    found: list[object] = []
    for function in functions:
        codes, assigned = [function.__code__], _assignments(function.__code__.co_filename)
        for code in codes:
            codes += [item for item in code.co_consts if isinstance(item, CodeType)]
            constants = [item for item in code.co_consts if not isinstance(item, CodeType)]
            found.append((code.co_code, constants, {name: assigned.get(name) for name in code.co_names}))
            for value in map(function.__globals__.get, code.co_names):
                if inspect.isfunction(value) and value.__module__ == function.__module__ and value not in functions:
                    functions.append(value)
    return found


def _assignments(script: str) -> dict[str, str]:
    """What a script assigns at its top level, as written: the values may rightly differ, as a counter's does."""
    try:
        statements = ast.parse("".join(linecache.getlines(script))).body
    except SyntaxError:  # a notebook's cell
        return {}
    assignments = [statement for statement in statements if isinstance(statement, ast.Assign)]
    return {ast.unparse(target): ast.unparse(each.value) for each in assignments for target in each.targets}
