"""The rows of a text, as columns. Polars reads a regular text, and the csv module whatever is left."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import polars as pl

from optnet import InputError

from .dialect import WIDE_SPACES, Record, advice, lines_of, records
from .layout import filled_rows
from .sheet import Lines, check_size

_BATCH_CELLS = 200_000


@dataclass(frozen=True)
class Plain:
    """Columns whose first rows are plain numbers. Parsing them as such at once is three times as fast."""

    positions: frozenset[int] = frozenset()
    decimal: str = "."
    gaps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Body:
    """Stripped text or numbers, with nulls for empty cells; each row's line; and the lines with too few cells."""

    cells: pl.DataFrame
    lines: Lines
    short: Lines


def read_body(text: str, name: str, separator: str, first_line: int, width: int, plain: Plain) -> Body:
    """Read the rows from `first_line` on."""
    height = text.count("\n") + (not text.endswith("\n")) - (first_line - 1)
    check_size(name, height, width)
    lines = np.arange(first_line, first_line + height)
    if (regular := _regular(text, separator)) is not None:
        for attempt in (plain, Plain()) if plain.positions else (plain,):
            if (cells := _parsed(regular, separator, lines, width, attempt)) is not None:
                return Body(cells, lines, _short_lines(regular, separator, lines, cells))
    rows = (record for record in records(text, separator, name) if record.line >= first_line)
    return _irregular_body(rows, name, separator, width)


def _regular(text: str, separator: str) -> str | None:
    """The text with one separator between cells, unless it has quotes that Polars would read in its own way."""
    if separator.startswith(" "):
        if separator == WIDE_SPACES or '"' in text:
            return None
        return str(_as_lines(text).str.strip_chars().str.replace_all(r"[ \t]{2,}|\t", " ").str.join("\n").item())
    edge = f'"\r\n{re.escape(separator)}'
    return None if '"' in text and pl.Series([text]).str.contains(f'[^{edge}]"[^{edge}]').item() else text


def _as_lines(text: str) -> pl.Series:
    return pl.Series([text]).str.split("\n").explode()


def _parsed(text: str, separator: str, lines: Lines, width: int, plain: Plain) -> pl.DataFrame | None:
    """The cells, if each line is one row and the plain columns are plain throughout."""
    schema = {str(position): pl.Float64 if position in plain.positions else pl.String for position in range(width)}
    try:
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            skip_lines=int(lines[0]) - 1,
            separator=separator,
            schema=schema,
            null_values=plain.gaps or None,
            decimal_comma=plain.decimal == ",",
        )
    except pl.exceptions.PolarsError:
        return None
    texts = pl.col(pl.String)
    if cells.height != len(lines) or ('"' in text and _occurrences(cells, '"')):
        return None
    if plain.decimal == "," and "." in text:
        # Polars takes the point in 1.234 for a decimal mark even so.
        above = sum(line.count(".") for line in islice(lines_of(text), int(lines[0]) - 1))
        if text.count(".") > above + _occurrences(cells, "."):
            return None
    if plain.gaps and not filled_rows(cells).all():  # a row of gaps is data, unlike an empty one
        return None
    if any(space in text for space in '" \t\u00a0\u3000' if space != separator):
        cells = cells.with_columns(pl.when(texts.str.strip_chars() != "").then(texts.str.strip_chars()))
    return cells


def _occurrences(cells: pl.DataFrame, character: str) -> int:
    texts = [column for column in cells if column.dtype == pl.String]
    return sum(int(column.str.count_matches(character, literal=True).sum()) for column in texts)


def _short_lines(text: str, separator: str, lines: Lines, cells: pl.DataFrame) -> Lines:
    if not cells.to_series(cells.width - 1).has_nulls():
        return lines[:0]
    counts = _as_lines(text).str.count_matches(separator, literal=True).to_numpy()
    return lines[counts[lines - 1] < cells.width - 1]


def _irregular_body(rows: Iterator[Record], name: str, separator: str, width: int) -> Body:
    schema = {str(position): pl.String for position in range(width)}
    batches, lines, short = [], [], []
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        for record in batch:
            if record.width > width:
                raise InputError(
                    f"{name}:{record.line}: this row has {record.width} cells, but the table has {width} columns. "
                    f"{advice(separator)}",
                    located=True,
                )
            if len(record.cells) < width:
                short.append(record.line)
                record.cells.extend([""] * (width - len(record.cells)))
            lines.append(record.line)
        columns = zip(*(record.cells for record in batch), strict=False)
        batches.append(pl.DataFrame(dict(zip(schema, columns, strict=False)), schema=schema))
    cells = pl.concat(batches).select(pl.when(pl.all() != "").then(pl.all()))
    return Body(cells, np.array(lines, np.int64), np.array(short, np.int64))
