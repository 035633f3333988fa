"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import fastexcel
import numpy as np
import polars as pl

from optnet import InputError, unknown

from .layout import SAMPLE_ROWS, filled_rows, find_top, stripped, top_notes, trimmed, units_of
from .names import listed, matches
from .settings import TableSettings
from .sheet import Sheet
from .spelling import decimal_mark

MAX_UNPACKED_BYTES = 2 << 30
MAX_SHEET_CELLS = 100_000_000
_SHEETS = "xl/worksheets/"


def sheets_of(content: bytes, name: str) -> list[str]:
    """The names of a workbook's sheets."""
    with _opened(content, name) as book:
        return book.sheet_names


def read_workbook(content: bytes, name: str, settings: TableSettings) -> Sheet:
    """Read the sheet that the settings name, or else the first that holds a table."""
    with _opened(content, name) as book:
        title, grid = _chosen_sheet(book, settings.sheet)
        cells, decimal = _with_exact_numbers(book, title, grid, settings)
        others = [repr(other) for other in book.sheet_names if other != title]
    cells = stripped(cells)
    rows = (
        [row for row in np.flatnonzero(filled_rows(cells)).tolist() if row >= (settings.skip or 0)]
        if cells.width
        else []
    )
    if not rows:
        raise InputError(f"the sheet {title!r} of {name} is empty", located=True)
    sample = [[cell or "" for cell in row] for row in cells[rows[:SAMPLE_ROWS]].iter_rows()]
    top = find_top(sample, rows, settings)
    notes = top_notes(top, [row + 1 for row in rows[:SAMPLE_ROWS]])
    if others and settings.sheet is None:
        notes.append(f"The workbook also has {listed(others)}; the setting `sheet` chooses another.")
    start = rows[top.start] if top.start < len(rows) else rows[-1] + 1
    header = None if top.header is None else sample[top.header]
    lines = np.arange(start, rows[-1] + 1) + 1
    sheet = trimmed(name, header, units_of(top, sample), cells[start : rows[-1] + 1], lines, notes, f"sheet {title!r}")
    sheet.decimal = decimal
    return sheet


@contextmanager
def _opened(content: bytes, name: str) -> Iterator[fastexcel.ExcelReader]:
    try:
        if content.startswith(b"PK"):
            _check_unpacked_size(content, name)
            content = _with_errors_as_text(content)
        yield fastexcel.read_excel(content)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"cannot read {name} as a workbook; is it damaged or locked? ({cause})", located=True
        ) from None


def _check_unpacked_size(content: bytes, name: str) -> None:
    """A sheet is held as a full rectangle, so one stray cell in a far corner would take all the memory there is."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB", located=True)
        for entry in archive.namelist():
            if entry.startswith(_SHEETS):
                with archive.open(entry) as file:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
                columns = (
                    sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1])) if corner else 0
                )
                if corner and columns * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"a sheet of {name} reaches to the cell {(corner[1] + corner[2]).decode()}, past the limit of "
                        f"{MAX_SHEET_CELLS:,} cells; delete the rows and columns beyond the table",
                        located=True,
                    )


def _with_errors_as_text(content: bytes) -> bytes:
    """The library would read #REF! as an empty cell, and a matrix would silently lose that demand."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not any(b' t="e"' in archive.read(entry) for entry in archive.namelist() if entry.startswith(_SHEETS)):
            return content
        with zipfile.ZipFile(rewritten := io.BytesIO(), "w") as copy:
            for entry in archive.namelist():
                copy.writestr(entry, re.sub(rb'(<(?:\w+:)?c [^>]*?\bt=)"e"', rb'\1"str"', archive.read(entry)))
    return rewritten.getvalue()


def _load(book: fastexcel.ExcelReader, title: str, kind: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _chosen_sheet(book: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, pl.DataFrame]:
    titles = book.sheet_names
    if wanted is not None:
        found = matches(wanted, titles) or matches(wanted, [str(number + 1) for number in range(len(titles))])
        if not found:
            raise InputError(unknown("sheet", wanted, titles))
        return titles[found[0]], _load(book, titles[found[0]], "string")
    for title in titles:
        sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible == "visible" and min(sheet.height, sheet.width) > 1:
            return title, sheet.to_polars()
    return titles[0], _load(book, titles[0], "string")


def _with_exact_numbers(
    book: fastexcel.ExcelReader, title: str, grid: pl.DataFrame, settings: TableSettings
) -> tuple[pl.DataFrame, str | None]:
    """The grid with all the digits of its number cells, which the library rounds, and the decimal mark of its text."""
    # Only a cell that is stored as a number has a truth value; the text 007 is a float too, and must stay text.
    stored = [
        truth.is_not_null() & text.cast(pl.Float64, strict=False).is_not_null()
        for text, truth in zip(grid, _load(book, title, "boolean"), strict=True)
    ]
    typed_in = (
        text.filter(~numbers).drop_nulls().head(SAMPLE_ROWS) for text, numbers in zip(grid, stored, strict=True)
    )
    decimal = settings.decimal or decimal_mark({cell.strip() for cells in typed_in for cell in cells})
    exact = _load(book, title, "float").select(
        pl.all().cast(pl.String).str.strip_suffix(".0").str.replace(".", decimal or ".", literal=True)
    )
    return pl.DataFrame(list(map(pl.Series.zip_with, exact, stored, grid))), decimal
