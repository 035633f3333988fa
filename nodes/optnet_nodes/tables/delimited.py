"""Text files: CSV in its dialects, and columns aligned with spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import polars as pl

from optnet import InputError

from .layout import SAMPLE_ROWS, find_top, top_notes, trimmed
from .names import counted
from .settings import TableSettings
from .sheet import Lines, Sheet, check_size
from .spelling import decimal_mark, is_gap, is_value

_SPACES = " "
_WIDE_SPACES = "  "
_NO_SEPARATOR = "\x1f"
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", _SPACES: "spaces", _WIDE_SPACES: "spaces"}
_COMMENT = re.compile(r"^(?:#(?:[ #].*)?|```\w*|sep=.|[-=+|][-=+|: ]{3,}[-=+|])[ \t]*$", re.MULTILINE)
"""Comments, a code fence, Excel's hint, and the rule under a typed header."""
_END = "\x1e"
_SCORED_CHARACTERS = 400
_BATCH_CELLS = 200_000


@dataclass(frozen=True)
class Record:
    """The stripped cells of one row, and its first and last lines."""

    cells: list[str]
    line: int
    last_line: int

    @property
    def width(self) -> int:
        """How many cells there are up to the last that is filled."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1]), 0)


def read_delimited(text: str, name: str, settings: TableSettings) -> Sheet:
    """Read the text of a file."""
    text, comments = _without_comments(_with_plain_lines(text, settings.skip or 0))
    separator = settings.separator or _find_separator(text)
    sample = list(islice(_records(text, separator, name), SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{name} is empty", located=True)
    top = find_top([record.cells for record in sample], settings)
    rows = sample[top.start :]
    if not rows:
        raise InputError(f"{name} has a header but no rows", located=True)
    notes = top_notes(top, [record.line for record in sample])
    width = Counter(len(record.cells) for record in rows).most_common(1)[0][0]
    header = None if top.header is None else _aligned_header(sample[top.header], rows, width)
    if header is None and settings.header is None:
        if top.start and settings.skip is None:
            _refuse_short_header(sample[top.start - 1], width, separator, name)
        header = _commented_header(comments, rows[0].line, separator, width)
    if comments:
        notes.append(f"Set aside {counted('line', list(comments))}, as comments.")
    if header is not None and top.header is not None and len(header) < (widest := min(row.width for row in rows)):
        _refuse_short_header(sample[top.header], widest, separator, name)
    width = max(len(record.cells) for record in rows) if header is None else len(header)
    check_size(name, text.count("\n"), width)
    cells, lines, short = _regular_body(text, separator, rows[0].line, width) or _any_body(
        text, separator, rows[0].line, width, name
    )
    about = f"separated by {_SEPARATORS.get(separator, repr(separator))}" if width > 1 else "text"
    sheet = trimmed(name, header, cells, lines, notes, about)
    _check_short_rows(sheet, np.intersect1d(short, sheet.lines).tolist() if len(short) else [], separator, width)
    sheet.decimal = decimal_mark({cell for record in rows[:30] for cell in record.cells[:100]})
    sheet.semicolons = separator == ";"
    return sheet


def _with_plain_lines(text: str, skip: int) -> str:
    """The text with one kind of line end. Skipped lines are left empty, so that the others keep their numbers."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    for stray in "\0\ufeff\x1a":
        text = text.replace(stray, "")
    if skip:
        *skipped, rest = text.split("\n", skip)
        return "\n" * len(skipped) + rest if len(skipped) == skip else ""
    return text


def _without_comments(text: str) -> tuple[str, dict[int, str]]:
    """The text with its comments blanked, and those by line. A line within a quoted cell is no comment."""
    # The search costs more than parsing, so the body of a long file is searched only if it may hold a comment.
    end = len(text) if "#" in text or "`" in text else text.find("\n", 20_000) % (len(text) + 1)
    pieces, comments = [], {}
    copied, seen, line, quotes = 0, 0, 1, 0
    for match in _COMMENT.finditer(text, 0, end):
        line += text.count("\n", seen, match.start())
        quotes += text.count('"', seen, match.start())
        seen = match.end()
        if quotes % 2 == 0:
            comments[line] = match[0]
            pieces.append(text[copied : match.start()])
            copied = match.end()
    return "".join([*pieces, text[copied:]]), comments


def _lines(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _split(lines: Iterator[str], separator: str) -> "csv.Reader":
    if separator == _SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif separator == _WIDE_SPACES:
        lines, separator = (re.sub(r"\s{2,}", "\t", line.strip()) + "\n" for line in lines), "\t"
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(text: str, separator: str, name: str) -> Iterator[Record]:
    """Every row that is not empty."""
    # A quote that is never closed swallows the rest of the file, and with it this last line.
    reader = _split(chain(_lines(text), [f"x{_END}x"]), separator)
    line = 1
    try:
        for cells in reader:
            if cells == [f"x{_END}x"]:
                return
            if reader.line_num > line and any(_holds_rows(cell, separator, len(cells)) for cell in cells):
                break
            if any(stripped := [cell.strip() for cell in cells]):
                yield Record(stripped, line, reader.line_num)
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{name}:{line}: a cell is longer than {csv.field_size_limit():,} characters; is a quote not closed?",
            located=True,
        ) from None
    raise InputError(f"{name}:{line}: a quote opens here and is not closed", located=True)


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a quoted cell ran on over rows of data, to the end of the file or to another stray quote."""
    inner = cell.split("\n")[1:-1]
    return _END in cell or (
        bool(inner)
        and all(line.count(separator) == width - 1 and any(map(is_value, line.split(separator))) for line in inner)
    )


def _find_separator(text: str) -> str:
    """The separator that gives the most even rows and the most cells that are numbers."""
    lines = list(islice((line for line in _lines(text) if line.strip()), SAMPLE_ROWS // 2))
    scores = {separator: _score(lines, separator) for separator in _SEPARATORS}
    if scores["\t"] > 1:  # a space beside tabs is part of a cell, if the tabs alone already set numbers apart
        scores[_SPACES] = scores[_WIDE_SPACES] = 0
    best = max(scores, key=scores.__getitem__)
    one_column = lines and best[0] not in lines[0] and all(is_value(line.strip()) for line in lines[1:])
    return _NO_SEPARATOR if one_column or not scores[best] else best


def _score(lines: list[str], separator: str) -> float:
    if not any(separator in line for line in lines):
        return 0
    try:
        rows = list(_split(iter(lines), separator))
    except csv.Error:
        return 0
    width, even = Counter(map(len, reversed(rows))).most_common(1)[0]
    if width < 2:
        return 0
    cells = [cell.strip() for row in rows[-10:] for cell in row[:20] if len(cell) < _SCORED_CHARACTERS]
    cells = [cell for cell in cells if not is_gap(cell)]
    score = even / len(rows) * (1 + sum(map(is_value, cells)) / max(1, len(cells)))
    return score * 0.9 if separator.startswith(" ") else score


def _aligned_header(header: Record, rows: Sequence[Record], width: int) -> list[str]:
    """One name per cell. R and pandas leave out the name above row labels, and some programs end rows with a gap."""
    names = header.cells
    if len(names) + 1 == width == min(row.width for row in rows):
        labels = [row.cells[0] for row in rows]
        counting = any(labels == [str(first + row) for row in range(len(rows))] for first in (0, 1))
        if counting or (len(set(labels)) == len(labels) and not any(map(is_value, labels))):
            return ["", *names]
    return names + [""] * (width - len(names)) if all(row.width <= len(names) for row in rows) else names


def _refuse_short_header(above: Record, width: int, separator: str, name: str) -> None:
    if len(above.cells) > 1 and above.width > 1 and not any(map(is_value, above.cells)):
        raise InputError(
            f"{name}:{above.line}: this looks like a header of {above.width} names, but the rows have {width} cells. "
            f"{_advice(separator)} If the line is a title, set `skip` to {above.last_line}",
            located=True,
        )


def _advice(separator: str) -> str:
    if separator.startswith(" "):
        return "Between spaces, write a gap as ? and put text that has a space in quotes."
    example = "a decimal comma" if separator == "," else "the separator"
    return f"A cell that holds {example} needs quotes; or set `separator`."


def _commented_header(comments: dict[int, str], first_line: int, separator: str, width: int) -> list[str] | None:
    """The names in a comment just above the rows, as NumPy writes them. It is then no longer a comment."""
    names = [cell.strip() for cell in next(_split(iter([comments.get(first_line - 1, "").lstrip("# ")]), separator))]
    if len(names) != width or not all(names) or any(map(is_value, names)) or comments[first_line - 1][0] != "#":
        return None
    del comments[first_line - 1]
    return names


def _regular_body(text: str, separator: str, first_line: int, width: int) -> tuple[pl.DataFrame, Lines, Lines] | None:
    """What `_any_body` gives, many times faster, where each row is one line and quotes are only around cells."""
    start = sum(map(len, islice(_lines(text), first_line - 1)))
    body = text[start:]
    if separator.startswith(" "):
        if separator == _WIDE_SPACES or '"' in body:
            return None
        aligned = pl.Series([body]).str.split("\n").explode().str.strip_chars()
        body = aligned.str.replace_all(r"[ \t]{2,}|\t", " ").str.join("\n").item()
    quoted = '"' in body
    if quoted and re.search(f'"(?<=[^"\n{re.escape(separator)}]")[^"\n{re.escape(separator)}]', body):
        return None
    schema = {str(position): pl.String for position in range(width)}
    try:
        cells = pl.read_csv(body.encode(), has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if cells.height != body.count("\n") + (not body.endswith("\n")):
        return None
    if quoted and cells.select(pl.any_horizontal(pl.all().str.contains('"', literal=True).any())).item():
        return None
    lines = np.arange(first_line, first_line + cells.height)
    short = lines[:0]
    if cells.to_series(width - 1).has_nulls() and body.count(separator) < (width - 1) * cells.height:
        counts = pl.Series([body]).str.split("\n").explode().str.count_matches(separator, literal=True)
        short = lines[counts.to_numpy()[: cells.height] < width - 1]
    if quoted or any(space in body for space in " \t\u00a0\u3000" if space != separator):
        stripped = pl.all().str.strip_chars()
        cells = cells.select(pl.when(stripped != "").then(stripped))
    return cells, lines, short


def _any_body(text: str, separator: str, first_line: int, width: int, name: str) -> tuple[pl.DataFrame, Lines, Lines]:
    """The rows as stripped text or nulls, the line of each, and the lines that have too few cells."""
    records = (record for record in _records(text, separator, name) if record.line >= first_line)
    schema = {str(position): pl.String for position in range(width)}
    batches, lines, short = [], [], []
    while batch := list(islice(records, _BATCH_CELLS // width + 1)):
        for record in batch:
            if record.width > width:
                raise InputError(
                    f"{name}:{record.line}: this row has {record.width} cells, but the table has {width} columns. "
                    f"{_advice(separator)}",
                    located=True,
                )
            if len(record.cells) < width:
                short.append(record.line)
                record.cells.extend([""] * (width - len(record.cells)))
            lines.append(record.line)
        columns = zip(*(record.cells for record in batch), strict=False)
        batches.append(pl.DataFrame(dict(zip(schema, columns, strict=False)), schema=schema))
    cells = pl.concat(batches).select(pl.when(pl.all() != "").then(pl.all()))
    return cells, np.array(lines, np.int64), np.array(short, np.int64)


def _check_short_rows(sheet: Sheet, short: list[int], separator: str, width: int) -> None:
    if short and separator.startswith(" "):
        raise InputError(
            f"{sheet.name}:{short[0]}: this row has fewer than {width} cells, and nothing tells which are missing. "
            f"{_advice(separator)}",
            located=True,
        )
    if short and len(sheet.columns) == width:
        sheet.notes.append(f"Fewer than {width} cells on {counted('line', short)}; the last columns are gaps there.")
