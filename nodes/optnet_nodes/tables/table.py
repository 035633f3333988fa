"""The table that every reader produces and every learner takes."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator

from optnet import FloatArray, InputError, Message

from .names import position_of

Kind: TypeAlias = Literal["number", "text", "date"]


class Table(Message):
    """Named columns in one matrix. A gap is NaN, a text cell is its index in `levels`, a date is Unix seconds."""

    names: tuple[str, ...]
    values: FloatArray
    levels: dict[str, tuple[str, ...]] = {}
    dates: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was read, what was set aside and why, and what looks wrong."""
    set_aside: dict[str, str] = {}
    """The columns of the source that are not here, each with the reason."""

    def index(self, name: str) -> int:
        """The position of the column that a user means by `name`, whatever its letter case and stray spaces."""
        position = position_of(str(name), names := (*self.names, *self.set_aside))
        if position >= len(self.names):
            raise InputError(f"the column {names[position]!r} was set aside: {self.set_aside[names[position]]}")
        return position

    def kind(self, name: str) -> Kind:
        """What the column with exactly this name holds."""
        return "text" if name in self.levels else "date" if name in self.dates else "number"


def read_table(source: Any, kinds: Mapping[str, Kind] | None = None) -> Table:
    """Read a file, a data frame, an array or a mapping of columns; or a mapping of such a `source` and settings.

    `kinds` says how to read the columns that it names, if they are there: a model passes those of its training.
    """
    if isinstance(source, Table) and all(source.kind(name) == kind for name, kind in (kinds or {}).items()):
        return source
    from .reader import read

    return read(source, kinds or {})


TableInput = Annotated[Table, BeforeValidator(lambda source: read_table(source))]
"""A request field that takes whatever `read_table` does."""
