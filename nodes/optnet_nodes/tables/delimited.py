"""Text files: CSV in its dialects, and columns aligned with spaces."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest

import numpy as np

from optnet import InputError
from optnet.reading import decode

from .body import Plain, read_body
from .dialect import SEPARATORS, Record, advice, find_separator, records, split, with_plain_lines, without_comments
from .layout import SAMPLE_ROWS, Top, find_top, top_notes, trimmed, units_of
from .names import counted
from .settings import TableSettings
from .sheet import Sheet, check_size
from .spelling import GAPS, decimal_mark, is_value

_SAMPLE_CELLS = 30_000
_FEWEST_SAMPLE_ROWS = 12


def read_delimited(content: bytes, name: str, settings: TableSettings, as_written: bool) -> Sheet:
    """Read a text file. Unless its cells are wanted `as_written`, plain numbers are parsed on the way."""
    try:
        text = decode(content, name, settings.encoding)
    except InputError as error:
        raise InputError(f"{error}; the setting `encoding` names another", located=True) from None
    text, comments = without_comments(with_plain_lines(original := text, settings.skip or 0))
    if settings.encoding or not (text is original and text.isascii() and len(text) == len(content)):
        content = text.encode()
    del original
    separator = settings.separator or find_separator(text)
    sample = _sample(text, separator, name)
    lines = [record.line for record in sample]
    top = find_top(cells := [record.cells for record in sample], lines, settings)
    if not (rows := sample[top.start :]):
        raise InputError(f"{name} has a header but no rows", located=True)
    header = _header(sample, top, comments, separator, name, settings)
    width = max(len(record.cells) for record in rows) if header is None else len(header)
    decimal = decimal_mark({cell for record in rows[:30] for cell in record.cells[:100]})
    plain = Plain() if as_written else _plain_columns(text, rows, settings.decimal or decimal, separator)
    del text  # or a large file would be in memory three times over
    body = read_body(content, name, separator, rows[0].line, width, plain)
    notes = top_notes(top, lines)
    if comments:
        notes.append(f"Set aside {counted('line', list(comments))}, as comments.")
    about = f"separated by {SEPARATORS.get(separator, repr(separator))}" if width > 1 else "text"
    sheet = trimmed(name, header, units_of(top, cells), body.cells, body.lines, notes, about)
    sheet.decimal, sheet.separator = decimal, separator
    if len(body.short):
        _check_short_rows(sheet, np.intersect1d(body.short, sheet.lines).tolist(), separator, width)
    return sheet


def _sample(text: str, separator: str, name: str) -> list[Record]:
    sample: list[Record] = []
    for record in islice(records(text, separator, name), SAMPLE_ROWS):
        check_size(name, 1, len(record.cells))
        sample.append(record)
        if len(sample) >= _FEWEST_SAMPLE_ROWS and len(sample) * len(record.cells) > _SAMPLE_CELLS:
            break
    if not sample:
        raise InputError(f"{name} is empty", located=True)
    return sample


def _plain_columns(text: str, rows: Sequence[Record], decimal: str | None, separator: str) -> Plain:
    # With no sign of the decimal mark, 1.234 further down needs a closer look, except between commas.
    if decimal == "," == separator or (decimal is None and separator != ","):
        return Plain()
    are_numbers = re.compile(rf"([-+]?[0-9]+([{decimal or '.'}][0-9]*)?([eE][-+]?[0-9]+)?\n)+").fullmatch
    # A gap that first occurs further down would otherwise cost a second reading.
    positions, gaps = set(), {gap for gap in ("?", "NA") if text.find(gap[0], len(text) // 100) >= 0}
    for position, cells in enumerate(zip_longest(*(record.cells for record in rows), fillvalue="")):
        distinct = set(cells)
        if are_numbers("\n".join([*distinct.difference(GAPS), ""])):
            positions.add(position)
            gaps |= distinct.intersection(GAPS)
    return Plain(frozenset(positions), decimal or ".", sorted(gaps - {""}))


def _header(
    sample: Sequence[Record], top: Top, comments: dict[int, str], separator: str, name: str, settings: TableSettings
) -> list[str] | None:
    """The names, one for each cell of a row."""
    rows = sample[top.start :]
    width = Counter(len(record.cells) for record in rows).most_common(1)[0][0]
    if top.header is not None:
        header = _aligned_header(sample[top.header], rows, width)
        if len(header) < (narrowest := min(row.width for row in rows)):
            _refuse_short_header(sample[top.header], narrowest, separator, name)
        return header
    if settings.header is False:
        return None
    if top.start and settings.skip is None:
        _refuse_short_header(sample[top.start - 1], width, separator, name)
    return _commented_header(comments, rows[0].line, separator, width)


def _aligned_header(header: Record, rows: Sequence[Record], width: int) -> list[str]:
    """One name per cell. R and pandas leave out the name above row labels, and some programs end rows with a gap."""
    names = header.cells
    if len(names) + 1 == width == max(row.width for row in rows):
        labels = [row.cells[0] for row in rows]
        counting = any(labels == [str(first + row) for row in range(len(rows))] for first in (0, 1))
        distinct = len(set(labels)) == len(labels)
        if counting or (distinct and (set(labels) <= set(names) or not any(map(is_value, labels)))):
            return ["", *names]
    return names + [""] * (width - len(names)) if all(row.width <= len(names) for row in rows) else names


def _refuse_short_header(above: Record, width: int, separator: str, name: str) -> None:
    if len(above.cells) > 1 and above.width > 1 and not any(map(is_value, above.cells)):
        raise InputError(
            f"{name}:{above.line}: this looks like a header of {above.width} names, but the rows have {width} cells. "
            f"{advice(separator)} If the line is a title, set `skip` to {above.last_line}",
            located=True,
        )


def _commented_header(comments: dict[int, str], first_line: int, separator: str, width: int) -> list[str] | None:
    """The names in a comment just above the rows, as NumPy writes them. It is then no longer a comment."""
    comment = comments.get(first_line - 1, "").strip()
    names = [cell.strip() for cell in next(split(iter([re.sub(r"^#+ *(?! |of )", "", comment)]), separator))]
    if not comment.startswith("#") or len(names) != width or not all(names) or any(map(is_value, names)):
        return None
    del comments[first_line - 1]
    return names


def _check_short_rows(sheet: Sheet, short: list[int], separator: str, width: int) -> None:
    if short and separator.startswith(" "):
        raise InputError(
            f"{sheet.name}:{short[0]}: this row has fewer than {width} cells, and nothing tells which are missing. "
            f"{advice(separator)}",
            located=True,
        )
    if short and len(sheet.columns) == width:
        sheet.notes.append(f"Fewer than {width} cells on {counted('line', short)}; the last columns are gaps there.")
