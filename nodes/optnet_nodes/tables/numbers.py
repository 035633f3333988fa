"""Text cells as numbers, however they are spelled."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from .sheet import Numbers, Sheet
from .spelling import CURRENCY, NUMBER_GAP, UNIT, number_pattern

_THOUSANDS_OR_DECIMALS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


@dataclass(frozen=True)
class Parsed:
    """A column's values, and the rows that hold something other than a value or a gap."""

    values: Numbers
    strays: pl.Series
    unit: str = ""


def unread(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The rows without a value whose cell is not a gap."""
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    return rows.filter(~cells.gather(rows).str.contains(f"^(?:{NUMBER_GAP})$")) if len(rows) else rows


def parse_numbers(sheet: Sheet, position: int, cells: pl.Series, units: bool) -> Parsed:
    """Read the cells with whichever decimal mark suits them. `units` allows one that they all share."""
    mark = sheet.settings.decimal or sheet.decimal
    if (plain := _plain(cells, mark, sheet.separator)) is not None:
        return Parsed(plain.to_numpy(), pl.Series(dtype=pl.UInt32))
    cells = cells.str.normalize("NFKC")
    cells = cells.set(cells.str.contains(f"^(?:{NUMBER_GAP})$"), None)
    unit = ""
    if units:
        cells, unit = _without_unit(cells)
    cells = _with_leading_signs(cells)
    point, comma = _with_mark(cells, "."), _with_mark(cells, ",")
    if point.null_count() != comma.null_count():
        mark = "." if point.null_count() < comma.null_count() else ","
    elif mark is None and len(differing := (point != comma).arg_true()):
        mark = _customary_mark(sheet, position, cells, differing[0])
    values = comma if mark == "," else point
    return Parsed(values.to_numpy() / (100 if unit == "%" else 1), unread(cells, values), unit)


def _plain(cells: pl.Series, mark: str | None, separator: str | None) -> pl.Series | None:
    """The numbers, where a cast is all that they need."""
    if mark == ",":
        if cells.str.contains(".", literal=True).any():
            return None
        cells = cells.str.replace(",", ".", literal=True)
    elif mark is None and _points_in_doubt(cells, separator):
        return None
    values = cells.cast(pl.Float64, strict=False)
    return None if values.null_count() > cells.null_count() and len(unread(cells, values)) else values


def _without_unit(cells: pl.Series) -> tuple[pl.Series, str]:
    filled = cells.drop_nulls()
    for pattern in (rf"^[-+(]?({CURRENCY})", rf"^[-+\u2212(]?[0-9.,' ]*[0-9] ?({UNIT})$"):
        unit = filled.head(1).str.extract(pattern).first()
        if isinstance(unit, str) and filled.str.extract(pattern).eq_missing(unit).all():
            return cells.str.replace(unit, "", literal=True).str.replace(r"^([-+(]?) ", "$1").str.strip_chars(), unit
    return cells, ""


def _with_leading_signs(cells: pl.Series) -> pl.Series:
    """The typographic minus, and accountants' (5) and 5-, as -5."""
    if not cells.str.contains(r"[\u2212\u2013)]|-$").any():
        return cells
    return cells.str.replace_all("[\u2212\u2013]", "-").str.replace(r"^\(([^-+]+)\)$|^([^-+]+)-$", "-${1}${2}")


def _with_mark(cells: pl.Series, decimal: str) -> pl.Series:
    valid = cells.str.contains(f"^(?:{number_pattern(decimal)}|(?i:[-+]?inf(inity)?))$")
    if not valid.any():
        return pl.Series(np.full(len(cells), np.nan), nan_to_null=True)
    groups = ["," if decimal == "." else ".", " ", "'", "\u2019"]
    digits = cells.str.replace_many([*groups, decimal], [""] * len(groups) + ["."])
    return digits.cast(pl.Float64, strict=False).set(~valid, None)


def _points_in_doubt(cells: pl.Series, separator: str | None) -> bool:
    """Whether 1.234 could be 1234: it is so between semicolons, or beside whole numbers such as 987."""
    if separator in (None, ",") or not (doubtful := cells.str.contains(_THOUSANDS_OR_DECIMALS).sum()):
        return False
    return doubtful == cells.str.contains(".", literal=True).sum() and (
        separator == ";" or cells.str.contains(r"^-?[0-9]{2,3}$").any()
    )


def _customary_mark(sheet: Sheet, position: int, cells: pl.Series, row: int) -> str:
    """The mark of 1,234 or 1.234 where no cell settles it: commas go with semicolons, and points with all else."""
    if not cells.str.contains(",", literal=True).any() and not _points_in_doubt(cells, sheet.separator):
        return "."
    if sheet.separator == ";" and not cells.str.contains(".", literal=True).any():
        return ","
    raise sheet.refusal(
        position, row, "could have decimals or thousands; set `decimal` to the file's decimal mark, . or ,"
    )
