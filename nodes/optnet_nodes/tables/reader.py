"""From any source to a sheet, and from a sheet to a table that says what was read."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from optnet import InputError

from .files import read_file
from .frames import NAME, frame_sheet, numeric_matrix
from .names import counted, listed, squeezed
from .settings import TableSettings, split_settings
from .sheet import Numbers, Sheet, unique_names
from .table import Kind, Table
from .wild import wild_values

_MOST_WILD_NOTES = 5
_DATE_NAME = re.compile(r"(?i)(?<![a-z])(?<!to.)(date|datum|datetime|timestamp)$|^day$")


def read_sheet(source: Any, header: bool | None = None) -> Sheet:
    """Find the cells of whatever `read_table` takes, and leave their meaning to the caller.

    `header` says whether there is one, for callers who know: a matrix's names may well be numbers.
    """
    source, settings = split_settings(source)
    if settings.header is None and header is not None:
        settings = settings.replace(header=header)
    return _sheet(source, settings, as_written=True)


def read(source: Any, kinds: Mapping[str, Kind]) -> Table:
    """The work of `read_table`."""
    source, settings = split_settings(source)
    as_written = bool(settings.text or settings.missing or {*kinds.values()} - {"number"})
    if not as_written and (found := numeric_matrix(source)):
        header, values = found
        if not values.size:
            raise InputError(f"{NAME} has no {'columns' if len(values) else 'rows'}")
        notes = [f"Read {_size(values)}."]
        names = unique_names(header, values.shape[1], settings, notes)
        notes += _doubts(values, names, lambda row: f"row {row + 1}")
        return Table(names=names, values=values, notes=tuple(notes))
    return _table(_sheet(source, settings, as_written), kinds)


def _sheet(source: Any, settings: TableSettings, as_written: bool) -> Sheet:
    sheet = read_file(source, settings, as_written) if isinstance(source, str | os.PathLike) else frame_sheet(source)
    sheet.settle(settings)
    return sheet


def _table(sheet: Sheet, kinds: Mapping[str, Kind]) -> Table:
    present = set(sheet.names)
    loose = {squeezed(name): kind for name, kind in kinds.items() if name not in present}
    verbatim = {sheet.index(name) for name in sheet.settings.text}
    values = np.empty((sheet.height, len(sheet.columns)), order="F")
    found: dict[str, Kind] = {}
    levels, set_aside = {}, {}
    for position, name in enumerate(sheet.names):
        wanted = "text" if position in verbatim else kinds.get(name) or loose.get(squeezed(name))
        column = values[:, len(found)]
        try:
            kind, column[:], classes = _column(sheet, position, wanted, position in verbatim)
        except InputError as error:
            # A column that the model does not use is no reason to refuse a prediction.
            if wanted or not kinds:
                raise
            set_aside[name] = str(error)
            continue
        if not wanted and (reason := _reason_to_set_aside(sheet, position, column)):
            set_aside[name] = reason
            continue
        if kind == "number" and not wanted and len(sheet.lines) and _DATE_NAME.search(name):
            from .dates import from_serials

            if (dates := from_serials(column)) is not None:
                kind, column[:] = "date", dates
                sheet.notes.append(f"Read the numbers in {name!r} as a spreadsheet's dates.")
        found[name] = kind
        if kind == "text":
            levels[name] = classes
    if not found:
        raise InputError(f"{sheet.name} has no values", located=True)
    names, values = tuple(found), values[:, : len(found)]
    notes = list(sheet.notes)
    if len(sheet.lines) and _ends_in_sums(values, [kind == "number" for kind in found.values()]):
        notes.append(f"Set aside line {sheet.lines[-1]} (totals) below the table.")
        values = np.asfortranarray(values[:-1])
    for reason in dict.fromkeys(set_aside.values()):
        notes.append(
            f"Set aside {counted('column', [name for name in set_aside if set_aside[name] == reason])}: {reason}."
        )
    notes += _doubts(
        values, names, lambda row: f"line {sheet.lines[row]}" if len(sheet.lines) else f"row {row + 1}", found
    )
    return Table(
        names=names,
        values=values,
        levels=levels,
        dates=tuple(name for name in names if found[name] == "date"),
        notes=(_description(sheet, values, found), *notes),
        set_aside=set_aside,
    )


def _column(sheet: Sheet, position: int, wanted: Kind | None, verbatim: bool) -> tuple[Kind, Any, tuple[str, ...]]:
    column = sheet.columns[position]
    if not isinstance(column, np.ndarray) and column.dtype.is_float():
        column = column.to_numpy()
    if isinstance(column, np.ndarray) and not sheet.settings.missing:
        if column.dtype.kind != "M" and wanted in (None, "number"):
            return "number", column, ()
        if column.dtype.kind == "M" and wanted in (None, "date"):
            return "date", (column.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"), ()
    from .columns import read_column

    read = read_column(sheet, position, wanted, verbatim)
    return read.kind, read.values, read.levels


def _reason_to_set_aside(sheet: Sheet, position: int, column: Numbers) -> str | None:
    if sheet.name == NAME:
        return None
    if np.isnan(column[0]) and np.isnan(column).all():
        return "no values"
    nameless = sheet.header is not None and sheet.header[position] in ("", "Unnamed: 0") and not sheet.settings.names
    if position == 0 and nameless and (column == column.round()).all() and len(np.unique(column)) == len(column):
        return "row labels without a name"
    return None


def _ends_in_sums(values: Numbers, numeric: list[bool]) -> bool:
    """Whether the last row holds nothing but the sums of the columns above it, as an unlabelled totals row does."""
    filled = np.flatnonzero(~np.isnan(values[-1]))
    if len(values) < 5 or np.count_nonzero(values[-1, filled]) < min(2, len(numeric)) or len(numeric) < 2:
        return False
    return all(
        numeric[column] and np.isclose(np.nansum(values[:-1, column]), values[-1, column], atol=0) for column in filled
    )


def _size(values: Numbers) -> str:
    rows, columns = values.shape
    return f"{rows:,} row{'s' * (rows != 1)} and {columns:,} column{'s' * (columns != 1)}"


def _description(sheet: Sheet, values: Numbers, kinds: Mapping[str, Kind]) -> str:
    details = [sheet.about] if sheet.about else []
    if (sheet.settings.decimal or sheet.decimal) == ",":
        details.append("decimal commas")
    if not sheet.has_header and sheet.about:
        details.append(f"no header, so the columns are {sheet.names[0]} to {sheet.names[-1]}")
    origin = f" from {Path(sheet.name).name} ({', '.join(details)})" if sheet.about else ""
    sentences = [f"Read {_size(values)}{origin}."]
    for kind, label in (("text", "Text"), ("date", "Dates")):
        if names := [repr(name) for name in kinds if kinds[name] == kind]:
            sentences.append(f"{label}: {listed(names)}.")
    if gaps := sum(int(np.isnan(column).sum()) for column in values.T):
        sentences.append(f"{gaps:,} {'cell is a gap' if gaps == 1 else 'cells are gaps'}.")
    return " ".join(sentences)


def _doubts(
    values: Numbers, names: tuple[str, ...], place: Callable[[int], str], kinds: Mapping[str, Kind] | None = None
) -> list[str]:
    """Notes that point out infinite and wild values."""
    notes = []
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if len(infinite := np.flatnonzero(np.isinf(lowest) | np.isinf(highest))):
        first = place(int(np.isinf(values[:, infinite[0]]).argmax()))
        notes.append(
            f"Check {counted('column', [names[column] for column in infinite])}: a value on {first} is infinite."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        wild = [
            entry for entry in wild_values(values, lowest, highest) if not kinds or kinds[names[entry[0]]] == "number"
        ]
    for column, wildest, count, low, high in wild[:_MOST_WILD_NOTES]:
        where = place(int(np.argmax(values[:, column] == wildest)))
        more = f" and {count - 1:,} more like it" if count > 1 else ""
        notes.append(
            f"Check {names[column]!r}: it has the wild value {wildest:.10g} on {where}{more}, "
            f"while the others lie between {low:.6g} and {high:.6g}."
        )
    if others := [names[column] for column, *_ in wild[_MOST_WILD_NOTES:]]:
        notes.append(f"There are also wild values in {counted('column', others)}.")
    return notes
