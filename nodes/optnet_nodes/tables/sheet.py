"""A table as it was written: its cells are found, but not yet read as numbers, dates or text."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optnet import InputError

from .names import default_name, listed, position_of
from .settings import TableSettings

if TYPE_CHECKING:
    import polars as pl

MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000
Lines: TypeAlias = NDArray[np.int64]
Numbers: TypeAlias = NDArray[np.float64]
Column: TypeAlias = "NDArray[Any] | pl.Series"
"""An array of numbers or dates; or a series of floats, categories or stripped text, with nulls for empty cells."""


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is past the limits, before its memory is taken."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows and {columns:,} columns; the limits are {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells",
            located=True,
        )


@dataclass
class Sheet:
    """Columns whose meaning the caller knows, and asks for with `text` or `numbers`."""

    name: str
    header: list[str] | None
    """The names as written, some of which may be empty or repeated."""
    columns: list[Column]
    lines: Lines
    """Each row's line in the file. A table from memory has none."""
    about: str = ""
    notes: list[str] = field(default_factory=list)
    units: tuple[str, ...] = ()
    """Per column, what stands between its name and its values; none if no row does."""
    decimal: str | None = None
    """The decimal mark that the file's first rows prove."""
    separator: str | None = None
    settings: TableSettings = field(default_factory=TableSettings)
    names: tuple[str, ...] = ()

    def settle(self, settings: TableSettings) -> None:
        """Take the user's settings, and give each column a name of its own."""
        self.settings = settings
        self.names = unique_names(self.header, len(self.columns), settings, self.notes)

    @property
    def has_header(self) -> bool:
        """Whether the columns came with names."""
        return self.header is not None or bool(self.settings.names)

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.columns[0])

    def index(self, name: str) -> int:
        """The position of the column that a user means by `name`."""
        return position_of(name, self.names)

    def place(self, row: int) -> str:
        """Where a row is, to start a message with."""
        return f"{self.name}:{self.lines[row]}" if len(self.lines) else f"row {row + 1} of {self.name}"

    def refusal(self, position: int, row: int, problem: str) -> InputError:
        """An error about one cell."""
        where = f"{self.place(row)}: {self.text(position)[row][:60]!r} in the column {self.names[position]!r}"
        return InputError(f"{where} {problem}", located=bool(len(self.lines)))

    def text(self, position: int) -> list[str]:
        """A column as it was written, without the spaces around its cells."""
        from .columns import as_text

        return as_text(self.columns[position]).fill_null("").to_list()

    def numbers(self, position: int) -> Numbers:
        """A column as numbers, with NaN for gaps. Anything else, even a unit, is an error that names its line."""
        from .columns import plain_numbers

        return plain_numbers(self, position)


def unique_names(header: list[str] | None, width: int, settings: TableSettings, notes: list[str]) -> tuple[str, ...]:
    """The columns' names: nameless ones are numbered, and a second `x` becomes `x (2)`."""
    if settings.names and len(settings.names) != width:
        raise InputError(f"the setting `names` has {len(settings.names)} names, but the table has {width} columns")
    given = settings.names or header or [""] * width
    names = [name or default_name(position) for position, name in enumerate(given)]
    taken = set(names)
    if len(taken) < width:
        seen: Counter[str] = Counter()
        renamed = []
        for position, name in enumerate(names):
            seen[name] += 1
            if seen[name] > 1:
                while f"{name} ({seen[name]})" in taken:
                    seen[name] += 1
                names[position] = f"{name} ({seen[name]})"
                renamed.append(repr(names[position]))
        notes.append(f"Some columns share a name; the later ones are called {listed(renamed)}.")
    return tuple(names)
