"""The rows of a text, as columns. Polars reads a regular text, and the csv module whatever is left."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress, islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from optnet import InputError

from .dialect import SPACES, WIDE_SPACES, Record, advice, records
from .layout import filled_rows, stripped
from .sheet import Lines, check_size

_BATCH_CELLS = 200_000
_BLOCK_BYTES = 100_000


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


def read_body(encoded: bytes, name: str, separator: str, first_line: int, width: int, plain: Plain) -> Body:
    """Read the rows of a text in UTF-8, from `first_line` on."""
    height = _count(encoded, "\n") + (not encoded.endswith(b"\n")) - (first_line - 1)
    check_size(name, height, width)
    lines = np.arange(first_line, first_line + height)
    mostly_empty = height * width > 2 * len(encoded)  # Polars would keep a cell for each column of an empty line
    if not mostly_empty and separator != WIDE_SPACES and not (separator == SPACES and b'"' in encoded):
        regular = _with_single_spaces(encoded) if separator == SPACES else encoded
        for attempt in (plain, Plain()) if plain.positions else (plain,):
            if (cells := _parsed(regular, separator, lines, width, attempt)) is not None:
                return Body(stripped(cells), lines, _short_lines(regular, separator, lines, cells))
    rows = (record for record in records(encoded.decode(), separator, name) if record.line >= first_line)
    return _irregular_body(rows, name, separator, width)


def _blocks(encoded: bytes) -> Iterator[NDArray[np.uint8]]:
    """The bytes in pieces of whole lines that fit the processor's cache."""
    start = 0
    while start < len(encoded):
        end = encoded.find(b"\n", start + _BLOCK_BYTES) + 1 or len(encoded)
        yield np.frombuffer(encoded, np.uint8, end - start, start)
        start = end


def _count(encoded: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    return sum(int(np.count_nonzero(block == ord(character))) for block in _blocks(encoded))


def _with_single_spaces(encoded: bytes) -> bytes:
    pieces = []
    for block in _blocks(encoded.replace(b"\t", b" ").replace(b"\r", b" ")):
        # First the spaces after a space or a line's start go, and then those before a line's end.
        for neighbour, edge in ((1, slice(1)), (-1, slice(-1, None))):
            beside = np.roll(block, neighbour)
            beside[edge] = ord("\n")
            if (needless := (block == ord(" ")) & (beside <= ord(" "))).any():
                block = block[~needless]
        pieces.append(block.data)
    return b"".join(pieces)


def _parsed(encoded: bytes, separator: str, lines: Lines, width: int, plain: Plain) -> pl.DataFrame | None:
    """The cells, if each line is one row, quotes only surround cells, and the plain columns are plain throughout."""
    schema = {str(position): pl.Float64 if position in plain.positions else pl.String for position in range(width)}
    try:
        cells = pl.read_csv(
            encoded,
            has_header=False,
            skip_lines=int(lines[0]) - 1,
            separator=separator,
            schema=schema,
            null_values=plain.gaps or None,
            decimal_comma=plain.decimal == ",",
        )
    except pl.exceptions.PolarsError:
        return None
    if cells.height != len(lines) or (b'"' in encoded and _has_inner_quotes(encoded, separator, cells)):
        return None
    # Polars takes the point in 1.234 for a decimal mark even beside decimal commas.
    if plain.decimal == "," and b"." in encoded and _count_outside(encoded, lines, cells, "."):
        return None
    if plain.gaps and not (filled := filled_rows(cells)).all():
        # A row of gaps is data, unlike an empty one.
        seem_empty = compress(islice(io.BytesIO(encoded), int(lines[0]) - 1, None), (~filled).tolist())
        if any(line.strip(f'{separator}" \t\r\n'.encode()) for line in seem_empty):
            return None
    return cells


def _has_inner_quotes(encoded: bytes, separator: str, cells: pl.DataFrame) -> bool:
    # Polars drops the quotes of ""1"" without a trace.
    return bool(_occurrences(cells, '"') or re.search(b'""[^%b\r\n]' % re.escape(separator.encode()), encoded))


def _count_outside(encoded: bytes, lines: Lines, cells: pl.DataFrame, character: str) -> int:
    """How often the character stands in the rows, but not within a text cell."""
    above = sum(line.count(character.encode()) for line in islice(io.BytesIO(encoded), int(lines[0]) - 1))
    return _count(encoded, character) - above - _occurrences(cells, character)


def _occurrences(cells: pl.DataFrame, character: str) -> int:
    texts = [column for column in cells if column.dtype == pl.String]
    return sum(int(column.str.count_matches(character, literal=True).sum()) for column in texts)


def _short_lines(encoded: bytes, separator: str, lines: Lines, cells: pl.DataFrame) -> Lines:
    if not cells.to_series(cells.width - 1).has_nulls():
        return lines[:0]
    if _count_outside(encoded, lines, cells, separator) == (cells.width - 1) * cells.height:
        return lines[:0]
    counts = np.array([line.count(separator.encode()) for line in io.BytesIO(encoded)])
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
    return Body(stripped(pl.concat(batches)), np.array(lines, np.int64), np.array(short, np.int64))
