"""The one way that the library compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

import optnet

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Function | None = None, /, **options: Any) -> Function | Callable[[Function], Function]:
    """Compile with Numba on first use, cached on disk. A kernel releases the GIL, so workers are fed meanwhile."""
    if function is None:
        return lambda function: cast(Function, kernel(function, **options))  # type: ignore[call-overload]
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    try:
        compiled.enable_caching()
    except (RuntimeError, AttributeError):  # no folder is writable, or NUMBA_DISABLE_JIT is set
        pass
    return cast(Function, compiled)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        optnet.progress("compiling numeric kernels (first run only)")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
