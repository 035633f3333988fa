"""What each column holds: numbers, dates or classes of text."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import polars as pl

from .dates import from_serials, parse_dates
from .names import folded, listed
from .numbers import Parsed, parse_numbers
from .sheet import Column, Numbers, Sheet
from .spelling import DATE, GAPS, is_gap, is_value
from .table import Kind

_PROBED_CELLS = 60
_MOST_CLASSES = 10_000
_HOW_TO_SETTLE = "Mend the cell, list it in the setting `missing`, or list the column in the setting `text`"


@dataclass(frozen=True)
class Read:
    """One column of a table's matrix."""

    kind: Kind
    values: Numbers
    levels: tuple[str, ...] = ()


def as_text(column: Column) -> pl.Series:
    """The cells as strings, with whole numbers as 7 rather than 7.0."""
    if isinstance(column, pl.Series):
        return column.cast(pl.String)
    if column.dtype.kind == "M":
        return pl.Series(column.astype("datetime64[us]")).dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    return pl.Series(column, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")


def plain_numbers(sheet: Sheet, position: int) -> Numbers:
    """A column that must hold numbers without units."""
    parsed = parse_numbers(sheet, position, _cells(sheet, position), units=False)
    if len(parsed.strays):
        raise sheet.refusal(position, parsed.strays[0], "is not a number")
    return parsed.values


def read_column(sheet: Sheet, position: int, kind: Kind | None, verbatim: bool = False) -> Read:
    """Read a column as `kind`, or as what its cells show it to be."""
    column = sheet.columns[position]
    cells = _cells(sheet, position)
    if kind == "text" or (kind is None and isinstance(column, pl.Series) and column.dtype == pl.Categorical):
        return _classes(sheet, position, cells, verbatim)
    spread = cells.drop_nulls()
    spread = spread.gather_every(len(spread) // _PROBED_CELLS + 1)
    probe = [] if _are_numbers(spread) else [cell for cell in spread if not is_gap(cell)]
    if probe and kind != "date" and {cell.lower() for cell in probe} <= {"true", "false"}:
        truths = cells.str.to_lowercase().replace({"true": "1", "false": "0"})
        parsed = parse_numbers(sheet, position, truths, units=False)
        return (
            Read("number", parsed.values) if not len(parsed.strays) else _settled(sheet, position, cells, parsed, kind)
        )
    if kind != "number" and 2 * sum(bool(DATE.fullmatch(cell)) for cell in probe) > len(probe):
        return _settled(sheet, position, cells, parse_dates(sheet, position, cells), kind, "date")
    mostly_words = 3 * sum(is_value(cell) or cell[0].isdigit() for cell in probe) < len(probe)
    if kind is None and mostly_words and not _has_many_numbers(cells):
        return _classes(sheet, position, cells)
    parsed = parse_numbers(sheet, position, cells, units=True)
    if kind == "date":
        if len(parsed.strays) or (dates := from_serials(parsed.values)) is None:
            row = parsed.strays[0] if len(parsed.strays) else int(np.nanargmin(parsed.values))
            raise sheet.refusal(position, row, "is not a date")
        return Read("date", dates)
    if kind is None and not probe and np.isnan(parsed.values).all() and cells.filter(~cells.is_in(GAPS)).n_unique() > 1:
        # With no number among them, words such as None and Unknown are classes.
        return _classes(sheet, position, cells)
    return _settled(sheet, position, cells, parsed, kind)


def _are_numbers(cells: pl.Series) -> bool:
    return not cells.cast(pl.Float64, strict=False).has_nulls()


def _has_many_numbers(cells: pl.Series) -> bool:
    """Whether a column that is mostly one word, such as `not measured`, holds measurements besides."""
    distinct = cells.head(10_000).unique()
    return 2 * distinct.cast(pl.Float64, strict=False).count() > max(20, len(distinct))


def _cells(sheet: Sheet, position: int) -> pl.Series:
    cells = as_text(sheet.columns[position])
    if missing := sheet.settings.missing:
        numbers = pl.Series(missing).str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls().to_list()
        same_number = cells.str.replace(",", ".").cast(pl.Float64, strict=False).is_in(numbers).fill_null(False)
        cells = cells.set(cells.is_in(missing) | same_number, None)
    return cells


def _settled(
    sheet: Sheet, position: int, cells: pl.Series, parsed: Parsed, wanted: Kind | None, kind: Kind = "number"
) -> Read:
    """The values if every cell is one. A few stray cells are a mistake; with many, the column is text."""
    name = sheet.names[position]
    if not len(parsed.strays):
        if parsed.unit:
            how = "as fractions, so 25% is 0.25" if parsed.unit == "%" else f"without its unit {parsed.unit!r}"
            sheet.notes.append(f"Read {name!r} {how}.")
        return Read(kind, parsed.values)
    row, strays = parsed.strays[0], len(parsed.strays)
    if wanted is not None:
        raise sheet.refusal(position, row, f"is not a {wanted}, as this column must be")
    values = parsed.values[~np.isnan(parsed.values)]
    is_marker = cells.gather(parsed.strays).n_unique() <= 3 and len(np.unique(values)) > 10
    if is_marker or len(values) >= 9 * strays or strays <= min(2, len(values) - 1):
        how = (
            _HOW_TO_SETTLE
            if row or sheet.has_header
            else f"If this line is the header, set `header` to true. {_HOW_TO_SETTLE}"
        )
        raise sheet.refusal(position, row, f"is not a {kind}, unlike {len(values):,} other cells. {how}")
    if len(values) >= strays or is_value(cells[row]):
        sheet.notes.append(f"Read {name!r} as text, since {cells[row][:60]!r} ({sheet.place(row)}) is not a {kind}.")
    return _classes(sheet, position, cells)


def _classes(sheet: Sheet, position: int, cells: pl.Series, verbatim: bool = False) -> Read:
    """Number the distinct texts. Spellings that differ in case, spaces or a full stop join the commonest one."""
    distinct = cells.unique(maintain_order=True).drop_nulls()
    if not verbatim:
        distinct = distinct.filter(~distinct.is_in(GAPS))
    if len(distinct) > _MOST_CLASSES:  # these are identifiers, which need neither order nor joining
        unique = len(distinct) == len(cells)
        numbers = np.arange(len(distinct), dtype=np.float64)
        return Read("text", numbers if unique else _looked_up(cells, distinct, numbers), tuple(distinct.to_list()))
    spellings: dict[str, list[str]] = {}
    for written in distinct.to_list():
        spellings.setdefault(written if verbatim else folded(written), []).append(written)
    groups = [spellings[key] for key in sorted(spellings)]
    if len(groups) < len(distinct):
        counts = dict(cells.rename("cell").value_counts().iter_rows())
        for group in groups:
            group.sort(key=lambda written: (counts[written], -len(written.encode()), written), reverse=True)
        joined = listed([f"{written!r} as {group[0]!r}" for group in groups for written in group[1:]])
        sheet.notes.append(f"In {sheet.names[position]!r}, read {joined}; the setting `text` keeps them apart.")
    levels = (group[0] if verbatim else " ".join(unicodedata.normalize("NFC", group[0]).split()) for group in groups)
    numbers = np.repeat(np.arange(len(groups), dtype=np.float64), [len(group) for group in groups])
    ordered = pl.Series([written for group in groups for written in group], dtype=pl.String)
    return Read("text", _looked_up(cells, ordered, numbers), tuple(levels))


def _looked_up(cells: pl.Series, texts: pl.Series, numbers: Numbers) -> Numbers:
    """For each cell the number of its text, or NaN."""
    positions = cells.cast(pl.Enum(texts), strict=False).to_physical().cast(pl.Int64).fill_null(-1)
    return np.append(numbers, np.nan).take(positions.to_numpy())
