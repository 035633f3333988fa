"""The errors that users see."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

Keys = tuple[str | int, ...]
"""The way to a value inside nested mappings and lists."""
_LISTED_NAMES = 12


class OptnetError(Exception):
    """A failure that its message explains without a traceback."""

    def __reduce__(self) -> tuple[Any, ...]:
        # By default an exception loses its cause on the way back from a worker.
        return type(self), self.args, self.__dict__ | {"__cause__": self.__cause__}


class InputError(OptnetError, ValueError):
    """A user's mistake: a bad file, network, setting or request.

    `keys` locates it inside the mapping that was given, so that whoever read that mapping can add the line.
    """

    def __init__(self, message: str, keys: Keys = (), located: bool = False) -> None:
        super().__init__(message)
        self.keys = keys
        self.located = located


class NodeError(OptnetError):
    """An exception inside a node. `path` names the node, and `__cause__` is what it raised."""

    def __init__(self, message: str, path: str = "") -> None:
        super().__init__(message)
        self.path = path


class StorageError(OptnetError):
    """A run folder cannot be written, as when the disk is full."""


class Abort(BaseException):
    """Carries an error of the runtime past the nodes, which must not mistake it for a failed candidate."""

    def __init__(self, error: OptnetError) -> None:
        self.error = error


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no valid `kind`, with the nearest valid name and what was expected."""
    names = list(valid)
    folded = {candidate.casefold(): candidate for candidate in names}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    hint = f"; did you mean {folded[nearest[0]]!r}?" if nearest else "."
    if not names:
        return f"unknown {kind} {name!r}: there are none"
    more = f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
    return f"unknown {kind} {name!r}{hint} Expected one of: {', '.join(names[:_LISTED_NAMES])}{more}"
