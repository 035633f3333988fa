"""The one way that the library compiles a function."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

import optnet
from optnet.message import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, /, **options: Any) -> Function:
    """Compile with Numba on first use, cached on disk. A kernel releases the GIL, so workers are fed meanwhile."""
    # Left unset, `fastmath` would come from whichever caller compiled first, and results with it.
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False} | options
    compiled = numba.njit(**options)(function)
    # A kernel that passes a constant, or a counter that starts as one, would have its callee compiled once more for it.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda given, named: typed(tuple(map(numba.types.unliteral, given)), named)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def lean(function: Function, /, **options: Any) -> Function:
    """A kernel that allocates nothing, so it counts no references to its arrays. Its sums may be reordered."""
    return kernel(function, _nrt=False, fastmath={"reassoc", "contract"}, **options)


def inner(function: Function, /) -> Function:
    """A lean kernel that only kernels call, which compiles sooner."""
    return lean(function, no_cpython_wrapper=True)


def inlined(function: Function, /) -> Function:
    """An inner kernel so small, or so hot, that its callers get a copy."""
    return lean(function, no_cpython_wrapper=True, forceinline=True)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, without some of its habits."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba watches only a kernel's own file, and after an update would keep a stale copy of a callee.
        sources = [_sources(inspect.getmodule(function)) for function in (self._py_func, kernel)]
        return super()._index_key(signature, codegen), *sources

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba first imports all that it could compile, a third of a short run. Cached code needs only its runtime.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Processes that compile at once can give one file name to different code, so each file says what it holds."""

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only another compile
            super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        found = super().load(key)
        return found[1] if found and found[0] == key else None


@cache
def _sources(module: ModuleType) -> str:
    """A hash of the module, and of those whose kernels it imports."""
    callees = [value.py_func for value in vars(module).values() if numba.extending.is_jitted(value)]
    others = sorted({inspect.getmodule(callee) for callee in callees} - {module}, key=str)
    return fingerprint([inspect.getsource(module), *map(_sources, others)])


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        optnet.progress("compiling numeric kernels (first run only)")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
