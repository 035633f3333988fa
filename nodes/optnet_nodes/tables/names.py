"""Column names: what nameless columns are called, which one a user means, and lists of them in a sentence."""

import unicodedata
from collections.abc import Sequence

from optnet import InputError, unknown


def default_name(position: int) -> str:
    """The name of a column that has none: column1, column2, ..."""
    return f"column{position + 1}"


def folded(text: str) -> str:
    """The text without its letter case, stray spaces and final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def squeezed(name: str) -> str:
    """A name folded, and without anything between its words."""
    return folded(name).replace(" ", "").replace("_", "")


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The position of `name` itself, or else those of the names that differ least from it in case and spaces."""
    if name in names:
        return [names.index(name)]
    for loosened in (str.strip, folded, squeezed):
        wanted = loosened(name)
        if found := [position for position, candidate in enumerate(names) if loosened(candidate) == wanted]:
            return found
    return []


def position_of(name: str, names: Sequence[str]) -> int:
    """The position of the one column that `name` can mean."""
    found = matches(name, names) or matches(f"column{name}", names)
    if len(found) > 1:
        raise InputError(f"the column {name!r} could be {' or '.join(repr(names[position]) for position in found)}")
    if not found:
        nameless = all(candidate.removeprefix("column").isdigit() for candidate in names)
        hint = ". The table has no header; the setting `names` gives its columns names" if nameless else ""
        raise InputError(unknown("column", name, names) + hint)
    return found[0]


def listed(items: Sequence[str], most: int = 5) -> str:
    """`a, b and c`; or the first few, and how many more."""
    shown = list(items) if len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else shown[0]


def counted(noun: str, items: Sequence[str | int]) -> str:
    """`line 3`, or `columns 'a' and 'b'`."""
    return f"{noun}{'s' * (len(items) > 1)} {listed([repr(item) for item in items])}"
