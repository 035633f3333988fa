"""The table that every reader produces and every learner takes."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from optnet import FloatArray, InputError, Message, unknown


class Table(Message):
    """Named columns in one matrix. A gap is NaN, a text cell is its index in `levels`, a date is Unix seconds."""

    names: tuple[str, ...]
    values: FloatArray
    levels: dict[str, tuple[str, ...]] = {}
    dates: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was read, what was set aside and why, and what looks wrong."""

    def index(self, name: str) -> int:
        """The position of the column that a user means by `name`."""
        if name not in self.names:
            raise InputError(unknown("column", name, self.names))
        return self.names.index(name)


def read_table(source: Any) -> Table:
    """A table from a data frame of numbers."""
    if isinstance(source, Table):
        return source
    return Table(names=tuple(map(str, source.columns)), values=np.asarray(source, np.float64))


TableInput = Annotated[Table, BeforeValidator(read_table)]
"""A request field that takes whatever `read_table` does."""
