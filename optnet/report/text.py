"""Values as text for people, and grids as CSV."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

import numpy as np
from pydantic_core import to_json

from ..message import Message
from ..result import Block, Facts, Grid, Result

_LISTED_ITEMS = 60
_CSV_ROWS_AT_ONCE = 4096
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def shown(value: object) -> str:
    """A short, readable form of any value."""
    match value:
        case None:
            return "-"
        case np.ndarray() | np.generic():
            return shown(value.tolist())
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}" if abs(value) >= 10_000 else f"{value:d}"
        case float():
            return "-" if math.isnan(value) else f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"
        case Message():
            return shown(value.to_json())
        case Mapping():
            return shown([f"{key}: {shown(item)}" for key, item in value.items()])
        case list() | tuple():
            more = f" and {len(value) - _LISTED_ITEMS:,} more" if len(value) > _LISTED_ITEMS else ""
            return ", ".join(map(shown, value[:_LISTED_ITEMS])) + more if value else "none"
    return printable(str(value))


def summary_of(reply: Message) -> Sequence[Block]:
    """A result's own summary, or a plain message's fields."""
    return reply.summary() if isinstance(reply, Result) else [Facts(reply.to_json())]


def csv_text(grid: Grid) -> str:
    """The grid as CSV, numbers in full. Text that a spreadsheet would run as a formula gets a leading quote."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_csv_cell, grid.header))
    for start in range(0, len(grid.rows), _CSV_ROWS_AT_ONCE):
        columns = zip_longest(*grid.rows[start : start + _CSV_ROWS_AT_ONCE])
        writer.writerows(zip(*map(_csv_column, columns), strict=True))
    return text.getvalue()


def _csv_column(cells: Sequence[object]) -> Iterable[object]:
    if set(map(type, cells)) <= {int, float}:  # JSON spells numbers several times as fast as `repr`
        return to_json(cells).decode()[1:-1].replace("NaN", "").replace("Infinity", "inf").split(",")
    return map(_csv_cell, cells)


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        # The csv module quotes a field with a line feed in it, but not one with a lone carriage return.
        value = value.replace("\r\n", "\n").replace("\r", "\n")
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if isinstance(value, np.generic):
        value = value.item()
    return "" if isinstance(value, float) and math.isnan(value) else value
