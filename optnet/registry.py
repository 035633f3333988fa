"""The nodes and networks that a name can stand for. The library is found as any plug-in is: by entry points."""

import importlib.util
import pkgutil
import sys
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType

from .errors import InputError
from .message import Value
from .nodes import Node
from .plugins import entry_points, shipped_together

user_files: dict[str, Path] = {}
"""The Python files given to `load_nodes`, by the name of the module that each became."""


@cache
def _providers() -> Mapping[str, object]:
    """For each installed name, the module that exports it or the entry point that is it. Nothing heavy loads."""
    providers: dict[str, object] = {}
    for entry in entry_points("optnet.nodes"):
        if entry.attr:
            providers[entry.name] = entry
        else:
            module = entry.load()
            providers |= dict.fromkeys(getattr(module, "__all__", vars(module)), module)
    return providers


def _installed(name: str) -> object:
    """Whatever the installed packages export by this name, or None."""
    provider = _providers().get(name)
    if isinstance(provider, metadata.EntryPoint):
        return provider.load()
    return provider and getattr(provider, name)


def find_node(name: str) -> type[Node] | None:
    """An installed node class, or else the one of this name that the program defined last."""
    candidates = [_installed(name), Value.defined.get(name)]
    candidates += [kind for kind in reversed(Value.defined.values()) if kind.__name__ == name]
    return next((kind for kind in candidates if _is_node(kind)), None)  # type: ignore[return-value]


def find_saved_type(name: str) -> type[Value] | None:
    """The class with this `type_name`. Nothing is imported for it but an installed plug-in."""
    package, _, short = name.partition(".")
    for entry in entry_points("optnet.nodes"):
        if name not in Value.defined and entry.module.partition(".")[0] == package:
            getattr(entry.load(), short, None)
    if name not in Value.defined and shipped_together(package):  # a type that the plug-in does not export
        for module in pkgutil.walk_packages(getattr(sys.modules[package], "__path__", []), f"{package}."):
            if name not in Value.defined and not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    return Value.defined.get(name)


def name_of(kind: type[Node]) -> str:
    """The shortest name that `find_node` resolves to this class."""
    return kind.__name__ if find_node(kind.__name__) is kind else kind.type_name()


def node_types() -> dict[str, type[Node]]:
    """Every installed node and every node of the program's own. This imports them all."""
    own = [kind.__name__ for name, kind in list(Value.defined.items()) if not shipped_together(name.partition(".")[0])]
    return {name: kind for name in sorted({*_providers(), *own}) if (kind := find_node(name))}


@cache
def network_files() -> Mapping[str, Path]:
    """The YAML files inside the packages that the entry points `optnet.networks` name, by their stems."""
    folders = [Path(folder) for entry in entry_points("optnet.networks") for folder in entry.load().__path__]
    return {path.stem: path for folder in folders for path in sorted(folder.rglob("*.yaml"), key=lambda p: p.stem)}


def load_nodes(path: str | Path) -> ModuleType:
    """Run a user's Python file, so that YAML can name the nodes that it defines."""
    import cloudpickle

    path = Path(path).resolve()
    name = f"optnet_user_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # as for a script, the files beside it can be imported
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"{path} failed to load: {type(error).__name__}: {error}") from error
    # Workers need not have the file.
    cloudpickle.register_pickle_by_value(module)
    user_files[name] = path
    return module


def _is_node(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Node) and kind.__module__.partition(".")[0] != "optnet"
