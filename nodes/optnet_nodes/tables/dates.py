"""Text cells as dates, in Unix seconds. A time without a zone counts as UTC."""

from datetime import datetime

import numpy as np
import polars as pl

from .numbers import Parsed, unread
from .sheet import Numbers, Sheet
from .spelling import DATE, DAY

_SHARED = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%d.%m.%Y", "%d.%m.%y"]
_NAMED = ["%d %b %Y", "%d-%b-%Y", "%d %b %y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y", "%b %Y", "%b-%Y", "%b-%y"]
_EITHER = _SHARED + _NAMED + [spelling.replace("%b", "%B") for spelling in _NAMED]
_FORMATS = {
    "day-first": [*_EITHER, "%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y"],
    "month-first": [*_EITHER, "%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y", "%m.%d.%Y"],
}
_MOST_SPELLINGS = 12
_YEAR_1000 = -30_610_224_000_000_000
_SPREADSHEET_DAYS_TO_1970 = 25_569


def parse_dates(sheet: Sheet, position: int, cells: pl.Series) -> Parsed:
    """Read the cells in the order of day and month that suits them all."""
    order = sheet.settings.date_order
    values, spellings = _in_order(cells, order or "day-first")
    if order is None and (spellings.difference(_EITHER) or len(unread(cells, values))):
        other, _ = _in_order(cells, "month-first")
        if other.null_count() < values.null_count():
            values = other
        elif other.null_count() == values.null_count() and len(differing := (values != other).arg_true()):
            raise sheet.refusal(
                position,
                differing[0],
                "could have its day or its month first; set `date_order` to day-first or month-first, "
                "or write dates as 2024-01-31",
            )
    return Parsed(values.to_numpy() / 1e6, unread(cells, values))


def from_serials(days: Numbers) -> Numbers | None:
    """The dates that a spreadsheet means by these numbers, if they all lie between 1927 and 2173."""
    if ((days < 10_000) | (days > 100_000)).any():
        return None
    return np.round((days - _SPREADSHEET_DAYS_TO_1970) * 86_400, 3)


def _in_order(cells: pl.Series, order: str) -> tuple[pl.Series, set[str]]:
    """Microseconds, and the formats of days that occur. The first unread cell gives the next format to try."""
    values = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
    waiting, spellings = cells.drop_nulls(), set()
    for _ in range(_MOST_SPELLINGS):
        if len(waiting) and not DATE.fullmatch(waiting[0]):
            waiting = waiting.filter(waiting.str.contains(f"^{DAY}"))
        if not len(waiting):
            break
        if (found := _format_of(first := waiting[0], order)) is None:
            waiting = waiting.filter(waiting != first)
            continue
        spellings.add(found[0])
        # Days repeat, so remembering them pays; times of day do not.
        moments = cells.str.to_datetime("".join(found), time_unit="us", strict=False, cache=not found[1])
        read = moments.to_physical()
        if (antique := read < _YEAR_1000).any():  # %Y also takes a year of two digits
            read = read.set(antique, None)
        values = values.fill_null(read)
        if values.null_count() == cells.null_count():
            break
        waiting = cells.filter(values.is_null() & (cells != first))
    return values, spellings


def _format_of(cell: str, order: str) -> tuple[str, str] | None:
    """The formats of the cell's day and of its time."""
    if not (match := DATE.fullmatch(cell)):
        return None
    time = ""
    if match["joint"]:
        half, zone = match["half"] or "", match["zone"] or ""
        time = match["joint"] + ("%I:%M" if half else "%H:%M") + (":%S%.f" if match["seconds"] else "")
        time += half and half[:-2] + "%p"
        time += zone if zone.strip().isalpha() else zone and " " * zone.startswith(" ") + "%#z"
    for spelling in _FORMATS[order]:
        try:
            datetime.strptime(match[1], spelling)
        except ValueError:
            continue
        return spelling, time
    return None
