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
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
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
    """Numba's cache, without two of its habits."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba watches only a kernel's own file, and after an update would keep a stale copy of a callee.
        return super()._index_key(signature, codegen), _sources(inspect.getmodule(self._py_func))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba first imports all that it could compile, a third of a short run. Cached code needs only its runtime.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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
