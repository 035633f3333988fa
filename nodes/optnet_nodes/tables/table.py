"""The table that every reader produces and every learner takes."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator

from optnet import FloatArray, Message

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

    def index(self, name: str) -> int:
        """The position of the column that a user means by `name`, whatever its letter case and stray spaces."""
        return position_of(str(name), self.names)

    def kind(self, name: str) -> Kind:
        """What the column with exactly this name holds."""
        return "text" if name in self.levels else "date" if name in self.dates else "number"


def read_table(source: Any, kinds: Mapping[str, Kind] | None = None) -> Table:
    """Read a file, a data frame, an array or a mapping of columns; or a mapping of such a `source` and settings.

    `kinds` says how to read the columns that it names, if they are there: a model passes those of its training.
    """
    if isinstance(source, Table):
        return source
    from .reader import read

    return read(source, kinds or {})


TableInput = Annotated[Table, BeforeValidator(lambda source: read_table(source))]
"""A request field that takes whatever `read_table` does."""
