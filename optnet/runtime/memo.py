"""A bounded table of pure derived values."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

Derived = TypeVar("Derived")
MAX_ENTRIES = 128
MAX_BYTES = 1 << 30


class Memo:
    """Keeps the most recently used values, up to a count and a total size of their arrays."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.RLock()  # a Dask worker's threads share one memo

    def get(self, key: Hashable, compute: Callable[[], Derived]) -> Derived:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]  # type: ignore[no-any-return]
            value = compute()
            size = _array_bytes((key, value), depth=5)
            self._entries[key] = (value, size)
            self._bytes += size
            # The newest few stay whatever their size: one job needs them together.
            while len(self._entries) > MAX_ENTRIES or (self._bytes > MAX_BYTES and len(self._entries) > 4):
                self._bytes -= self._entries.popitem(last=False)[1][1]
            return value


def _array_bytes(value: object, depth: int) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    parts = value if isinstance(value, tuple | list) else getattr(value, "__dict__", {}).values()
    if not depth or set(map(type, parts)) <= {str, int, float}:
        return 0
    return sum(_array_bytes(part, depth - 1) for part in parts)
