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
_SPREADSHEET_DAYS_TO_1970 = 25_569


def parse_dates(sheet: Sheet, position: int, cells: pl.Series) -> Parsed:
    """Read the cells in the order of day and month that suits them all."""
    if order := sheet.settings.date_order:
        values = _in_order(cells, order)
    else:
        values = _in_order(cells, "day-first")
        if cells.str.contains(r"^\d\d?[-/.]\d").any():
            other = _in_order(cells, "month-first")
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


def _in_order(cells: pl.Series, order: str) -> pl.Series:
    """Microseconds. The first cell that is still unread gives the next format to try on the others."""
    values = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
    waiting = cells.str.contains(f"^{DAY}").fill_null(False)
    for _ in range(_MOST_SPELLINGS):
        if not len(rows := waiting.arg_true()):
            break
        spelling = _format_of(cells[rows[0]], order)
        if spelling is not None:
            read = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
            # %Y also takes a year of two digits, as one in antiquity.
            values = values.fill_null(read.dt.epoch("us").set(read.dt.year() < 1000, None))
        waiting = (waiting & values.is_null()).scatter(rows[0], False)
    return values


def _format_of(cell: str, order: str) -> str | None:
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
        return spelling + time
    return None
