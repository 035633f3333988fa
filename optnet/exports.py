"""One lazy namespace over a package's subpackages."""

import pkgutil
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def gather(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return `__getattr__`, `__dir__` and `__all__` that export whatever the package's subpackages export."""
    found = pkgutil.iter_modules(sys.modules[package].__path__, f"{package}.")
    fields = [import_module(module.name) for module in found if module.ispkg]
    owners = {name: field for field in fields for name in field.__all__}

    def get(name: str) -> Any:
        if name not in owners:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(owners[name], name)

    return get, lambda: sorted(owners), sorted(owners)
