"""Where the table is in a grid of text cells: its header and rows, without titles, units, totals and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import median_low

import numpy as np
import polars as pl
from numpy.typing import NDArray

from optnet import InputError

from .names import counted, listed
from .settings import TableSettings
from .sheet import Lines, Sheet
from .spelling import GAPS, is_gap, is_value

SAMPLE_ROWS = 100
_SAMPLE_COLUMNS = 30
_MOST_TOP_ROWS = 60
_MOST_HEADER_ROWS = 4
_MOST_FOOTER_ROWS = 10
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|totale)\s*:?")
_MEAN = re.compile(r"(?i)(average|mean)\s*:?")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?")
_HOLDS_A_NUMBER = re.compile(r"(^|[\s<>~=.])\d(?!/)")
Row = Sequence[str]


@dataclass(frozen=True)
class Top:
    """The positions of the header, if there is one, and of the first row of data."""

    header: int | None
    start: int


def find_top(rows: Sequence[Row], lines: Sequence[int], settings: TableSettings) -> Top:
    """Find the header among a grid's first rows, none of which is empty. It has words above numbers or dates."""
    if settings.skip is not None and settings.header is not None:
        return Top(0, 1) if settings.header else Top(None, 0)
    typed = _typed_columns(rows)
    upper = [[row[column] for column in typed if column < len(row)] for row in rows[:_MOST_TOP_ROWS]]
    values = [sum(map(is_value, cells)) for cells in upper]
    words = [len(cells) - count - sum(map(is_gap, cells)) for cells, count in zip(upper, values, strict=True)]
    first = 0
    if settings.skip is None:
        named = [count == len(typed) > 0 for count in words]
        first = _after_details(rows, lines, named) or _first_full_row(rows, words, values)
    has_header = settings.header
    if has_header is None:
        has_header = _is_header(rows[first], words[first], values[first]) if typed else not settings.names
    if not has_header:
        above = first - 1
        if settings.header is None and first and words[above] > 1 and len(rows[above]) == len(rows[first]):
            return Top(above, first)  # many of its columns have no name
        return Top(None, next((row for row in range(first) if values[row] and not words[row]), first))
    end = first + 1
    while end < min(first + _MOST_HEADER_ROWS, len(upper) - 1) and not values[end]:
        below_groups = words[end] > 1 or (words[end] and _filled(rows[end]) > _filled(rows[first]))
        if not (below_groups or _is_units(rows[end], upper[end])):
            break
        end += 1
    # Of group names, names and units, the names vary most.
    width = len(rows[min(end, len(rows) - 1)])
    return Top(max(range(first, end), key=lambda row: (len(rows[row]) == width, len({*rows[row]} - {""}))), end)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_word(cell: str) -> bool:
    return not is_value(cell) and not is_gap(cell)


def _typed_columns(rows: Sequence[Row]) -> list[int]:
    """Columns of numbers or dates, judged by the lower rows. Of a wide table, only those near its edges."""
    columns = list(enumerate(zip_longest(*rows[len(rows) // 2 :][-20:], fillvalue="")))
    if len(columns) > _SAMPLE_COLUMNS:
        del columns[_SAMPLE_COLUMNS // 2 : -_SAMPLE_COLUMNS // 2]
    return [column for column, cells in columns if sum(map(is_value, cells)) >= max(1, sum(map(_is_word, cells)))]


def _after_details(rows: Sequence[Row], lines: Sequence[int], named: list[bool]) -> int:
    """The position of a header that an empty line sets off from titles and details, or else 0."""
    for position in range(1, min(len(named), len(rows) - 1)):
        above = rows[position - 1]
        if _filled(above) > 2 or is_value(next(filter(None, above))):
            break
        if named[position] and lines[position] > lines[position - 1] + 1 and rows[position] not in rows[:position]:
            is_full = _filled(rows[position]) >= _filled(rows[position + 1])
            if is_full and not (position + 1 < len(named) and named[position + 1]):
                return position
    return 0


def _first_full_row(rows: Sequence[Row], words: list[int], values: list[int]) -> int:
    """The first row that is more than a title or a detail such as `Exported by, Kim`."""
    usual = max(median_low(map(_filled, rows[len(rows) // 2 :])), median_low(map(_filled, rows)))
    for position, row in enumerate(rows[: len(words)]):
        filled = _filled(row)
        is_label = next(filter(None, row)).endswith(":")
        if filled >= min(usual, max(3, usual / 2)) and not (is_label and filled <= 2):
            return position
        # A matrix's corner is empty, and so is the name above a column of row numbers.
        if usual <= 3 and filled == usual - 1 and not is_label and (words[position] or values[position]):
            above_data = filled > 1 and position + 1 < len(words) and not words[position + 1]
            if above_data or not row[0]:
                return position
    return 0


def _is_header(row: Row, words: int, values: int) -> bool:
    """Names may be numbers too: in order beside a word, or evenly spaced, as years and wavelengths are."""
    if words and (words >= values or not row[0]):
        return True
    numbers = [float(cell.replace(",", ".")) for cell in row if _PLAIN_NUMBER.fullmatch(cell)]
    steps = {second - first for first, second in pairwise(numbers)}
    if words:
        return all(step > 0 for step in steps) or all(step < 0 for step in steps)
    if len(numbers) < max(3, _filled(row) - 1) or not all(cell.isdecimal() for cell in row[1:] if cell):
        return False
    return numbers == list(range(_filled(row))) or (
        len(numbers) > 3 and numbers[0] > 100 and len(steps) == 1 and min(steps) > 0
    )


def _is_units(row: Row, above_values: Row) -> bool:
    """Whether the row has units above the numbers, and nothing of its own above the text."""
    beside = Counter(row) - Counter(above_values)
    return (
        any(cell not in GAPS and not cell.startswith("#") for cell in above_values)
        and not any(cell.startswith("#") and len(cell) > 1 for cell in above_values)  # a spreadsheet's error
        and not any(_HOLDS_A_NUMBER.search(cell) for cell in above_values)
        and all(cell in ("", "-") or cell[0] in "[(" for cell in beside)
    )


def units_of(top: Top, rows: Sequence[Row]) -> list[str]:
    """Per column, the cells between the header and the rows."""
    between = rows[top.header + 1 : top.start] if top.header is not None else []
    return [" ".join(filter(None, cells)) for cells in zip_longest(*between, fillvalue="")]


def top_notes(top: Top, lines: Sequence[int]) -> list[str]:
    """Say which of the first rows were set aside."""
    notes = []
    above = top.start if top.header is None else top.header
    if above:
        notes.append(f"Set aside {counted('line', lines[:above])} above the table.")
    if top.start > above + 1:
        notes.append(f"Set aside {counted('line', lines[above + 1 : top.start])} below the header, as units.")
    return notes


def stripped(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells without the spaces around text, and with nulls for empty text."""
    return cells.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))


def filled_rows(body: pl.DataFrame) -> NDArray[np.bool_]:
    """Which rows are not empty."""
    if not all(column.has_nulls() for column in body):
        return np.ones(body.height, bool)
    return body.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy(writable=True)


def trimmed(
    name: str, header: Row | None, units: Row, body: pl.DataFrame, lines: Lines, notes: list[str], about: str
) -> Sheet:
    """The sheet that remains of the cells without empty rows and columns, repeated headers and footers."""
    names = [*(header or ()), *[""] * body.width][: body.width]
    keep = filled_rows(body)
    if empty := int(np.trim_zeros(keep).size - keep.sum()):
        notes.append(f"Set aside {empty:,} empty {'row' if empty == 1 else 'rows'}.")
    if len(repeats := _repeated_headers(names, body)):
        keep[repeats] = False
        notes.append(f"Set aside {counted('line', lines[repeats].tolist())}, where the header is repeated.")
    if footer := _footer(body, lines, np.flatnonzero(keep)):
        keep[list(footer)] = False
        reasons = [f"line {lines[row]} ({reason})" for row, reason in sorted(footer.items())]
        notes.append(f"Set aside {listed(reasons)} below the table.")
    if not keep.any():
        raise InputError(f"{name} has a header but no rows", located=True)
    if not keep.all():
        body, lines = body.filter(pl.Series(keep)), lines[keep]
    used = [position for position, column in enumerate(body) if names[position] or column.null_count() < len(column)]
    if header is None:  # its columns are known by their positions
        used = list(range(used[-1] + 1))
    if blank := body.width - len(used):
        notes.append(f"Set aside {blank:,} empty {'column' if blank == 1 else 'columns'} without a name.")
    columns = body.get_columns()
    labels = None if header is None else [names[position] for position in used]
    units = tuple(units[position] if position < len(units) else "" for position in used) if units else ()
    return Sheet(name, labels, [columns[position] for position in used], lines, about, notes, units)


def _repeated_headers(names: Row, body: pl.DataFrame) -> Lines:
    named = [(label, column) for label, column in zip(names, body, strict=True) if label and not is_value(label)]
    rows = np.arange(body.height if len(named) > 1 and all(column.dtype == pl.String for _, column in named) else 0)
    for label, column in named:
        if not len(rows):
            break
        cells = column if len(rows) == len(column) else column.gather(rows)
        rows = rows[cells.eq_missing(label).to_numpy()]
    return rows


def _footer(body: pl.DataFrame, lines: Lines, rows: Lines) -> dict[int, str]:
    """The last rows that are totals or footnotes, each with its reason."""
    footer: dict[int, str] = {}
    notes: dict[int, str] = {}
    for before, row in reversed(list(pairwise(rows[-_MOST_FOOTER_ROWS - 1 :].tolist()))):
        cells = [(column, str(cell)) for column, cell in enumerate(body.row(row)) if cell is not None]
        column, label = next(((column, cell) for column, cell in cells[:2] if _is_word(cell)), (0, ""))
        if not label:
            break
        above = body.to_series(column).head(row).drop_nulls().cast(pl.String)
        among_values = len(above) > 0 and is_value(above[0])
        # "Average" is a class too, so it counts only among numbers or below many names that are all different.
        is_mean = _MEAN.fullmatch(label) and (among_values or above.n_unique() == len(above) > _MOST_FOOTER_ROWS)
        if (_TOTAL.fullmatch(label) or is_mean) and not (above.str.to_lowercase() == label.lower()).any():
            footer |= notes | {row: "totals"}
        elif len(cells) == 1 < body.width:
            notes[row] = "a note"
            set_off = lines[row] > lines[before] + 1 or re.search(r"^[*#(]|: ", label)
            if set_off or (among_values and not is_value(label.split()[0])):
                footer |= notes
        else:
            break
    return footer
