"""Tables of links, demands, nodes and upgrade options as entries of the native format."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from optnet import FloatArray, InputError, unknown

from ..data_files import format_suffix
from ..tables.names import folded
from .formats import WORKBOOKS
from .native import NodeNames

if TYPE_CHECKING:
    from ..tables import Sheet

_SOURCE = "source|src|from|origin|start|tail|a|aend|nodea|node1|sitea|u"
_TARGET = "target|dst|dest|destination|to|end|head|b|z|zend|bend|nodeb|nodez|node2|siteb|v"
_SPEED_UNITS = {
    prefix + spelling: factor
    for prefix, factor in {"": 1e-6, "k": 1e-3, "m": 1.0, "g": 1e3, "t": 1e6}.items()
    for spelling in ("bps", "bits", "bit", "bitps", "bs")
}
_BYTES = r"[kKMGT]B(/s|ps)"
_TIME_UNITS = {"ms": 1.0, "msec": 1.0, "us": 1e-3, "usec": 1e-3, "μs": 1e-3, "s": 1e3, "sec": 1e3}


@dataclass(frozen=True)
class _Column:
    """The headers that mean one field, in lower case and without punctuation, and the units that may follow."""

    headers: str
    units: Mapping[str, float] | None = None
    text: bool = False
    required: bool = False


_ENDS = {
    "source": _Column(f"({_SOURCE})(node|id|name|router)?", text=True, required=True),
    "target": _Column(f"({_TARGET})(node|id|name|router)?", text=True, required=True),
}
_COLUMNS = {
    "links": _ENDS
    | {
        "capacity_mbps": _Column("(link)?(capacity|cap|bandwidth|bw|speed)", _SPEED_UNITS),
        "propagation_ms": _Column("propagationdelay|propagation|propdelay|delay|latency", _TIME_UNITS),
        "length_km": _Column("(length|distance|dist)?(in)?km"),
        "igp_weight": _Column("(igp|ospf|isis)?(weight|metric)|(igp|ospf)cost"),
    },
    "demands": _ENDS
    | {
        "rate_mbps": _Column("rate|demand|traffic|volume|bandwidth|bw|load|value|flow", _SPEED_UNITS, required=True),
        "class": _Column("(service|traffic|qos)?class|cos|phb", text=True),
        "max_delay_ms": _Column("max(imum)?(delay|latency)|(delay|latency)(bound|limit|budget)?|bound", _TIME_UNITS),
        "max_hops": _Column("max(imum)?hops|hoplimit"),
        "max_paths": _Column("max(imum)?paths|pathlimit"),
    },
    "nodes": {
        "name": _Column("name|node|nodename|label|site|city|router", text=True, required=True),
        "longitude": _Column("longitude|lon|long|lng"),
        "latitude": _Column("latitude|lat"),
        "x": _Column("x"),
        "y": _Column("y"),
        "transit": _Column("transit", text=True),
    },
    "upgrade_options": {
        "link": _Column("link", text=True, required=True),
        "capacity_mbps": _Column("(new)?(capacity|cap|bandwidth|bw|speed)", _SPEED_UNITS, required=True),
        "cost": _Column("(cost|price)(in)?([a-z]{3})?", required=True),
    },
}


@dataclass(frozen=True)
class Rows:
    """Entries that are yet to be checked and the place of each in its table."""

    entries: Any
    place: Callable[[int], str]
    notes: tuple[str, ...] = ()


def workbook_parts(source: Any) -> dict[str, Any]:
    """The settings that a table stands for: its links and, in a workbook, the sheets of demands and nodes."""
    from ..tables import sheet_names

    if not isinstance(source, str | os.PathLike) or format_suffix(Path(source)) not in WORKBOOKS:
        return {"links": source}
    sheets = {name.strip().lower().removesuffix("s") + "s": name for name in sheet_names(Path(source))}
    parts = sheets.keys() & {"links", "demands", "nodes"}
    return {"links": source} | {part: {"source": source, "sheet": sheets[part]} for part in sorted(parts)}


def table_rows(source: Any, part: str, nodes: Sequence[str] = ()) -> Rows:
    """A table's rows as one of those parts. Demands may also be a matrix, with a row per source."""
    from ..tables import read_sheet

    if part == "demands" and hasattr(source, "reset_index") and _has_sources_as_index(source, nodes):
        source = source.rename(columns=str).rename_axis("(source)").reset_index()
    sheet = read_sheet(source, header=True)
    if part == "demands" and _is_matrix(sheet.names[1:], nodes):
        return _matrix_rows(sheet, nodes)
    if part != "nodes" and len(sheet.names) == 3 and re.fullmatch(r"\d[\d.,eE+ ]*", sheet.names[2]):
        # Without a header, two nodes and a number can mean only one thing.
        sheet, columns = read_sheet(source, header=False), {f: (at, 1.0) for at, f in enumerate([*_COLUMNS[part]][:3])}
        notes = [f"{Path(sheet.name).name} has no header; its columns were read as {', '.join(columns)}."]
    else:
        columns, notes = _recognized(sheet, part)
    cells = {
        field: sheet.text(position) if _COLUMNS[part][field].text else (_numbers(sheet, position) * unit).tolist()
        for field, (position, unit) in columns.items()
    }
    if part == "links":
        notes += _unify_case(cells["source"], cells["target"])
    entries = [
        {field: cell for field, cell in zip(cells, row, strict=True) if cell != "" and cell == cell}
        for row in zip(*cells.values(), strict=True)
    ]
    return Rows(entries, sheet.place, (*sheet.notes, *notes))


def _numbers(sheet: "Sheet", position: int) -> FloatArray:
    """A gap means no demand or no bound, so a formula that failed must not pass for one."""
    numbers = sheet.numbers(position)
    if np.isnan(numbers).any():
        for row, cell in enumerate(sheet.text(position)):
            if cell.startswith("#"):
                cause = f"{sheet.names[position]} is the spreadsheet error {cell}; give a number, or empty the cell"
                raise InputError(f"{sheet.place(row)}: {cause}", located=True)
    return np.asarray(numbers)


def _recognized(sheet: "Sheet", part: str) -> tuple[dict[str, tuple[int, float]], list[str]]:
    """Each field's column and its factor to our unit, and notes on how the headers were understood."""
    plain = list(map(_letters, sheet.names))
    columns: dict[str, tuple[int, float]] = {}
    renamed = []
    for field, column in _COLUMNS[part].items():
        units = column.units or {}
        pattern = re.compile(f"(?:{column.headers})(?:in)?(?P<unit>{'|'.join(units)})?")
        found = {at: match["unit"] for at, header in enumerate(plain) if (match := pattern.fullmatch(header))}
        # Our own name for the field wins, and then a name with a unit.
        exact = [at for at in found if plain[at] == field.replace("_", "")]
        best = exact or [at for at in found if found[at]] or list(found)
        if len(best) > 1:
            first, second = (sheet.names[at] for at in best[:2])
            raise _error(sheet, f"the columns {first!r} and {second!r} could both be {field}; rename one")
        for at in best:
            columns[field] = at, _factor(sheet, at, column, found[at])
            renamed += [] if exact else [f"{sheet.names[at]!r} as {field}"]
    used = {at for at, _ in columns.values()}
    ignored = [header for at, header in enumerate(sheet.names) if at not in used]
    absent = [field for field in _COLUMNS[part] if field not in columns]
    _check_ignored(sheet, ignored, absent)
    _check_required(sheet, part, absent)
    done = {"read": renamed, "ignored": list(map(repr, ignored))}
    remarks = [f"{verb} {', '.join(headers)}" for verb, headers in done.items() if headers]
    return columns, [f"{Path(sheet.name).name}: {'; '.join(remarks)}."] if remarks else []


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _factor(sheet: "Sheet", at: int, column: _Column, named: str | None) -> float:
    """From a column's unit to ours. Its header has `named` the unit, or else a row below the header may give it."""
    name, below = sheet.names[at], sheet.units[at] if sheet.units else ""
    if column.text and below[:1].isalnum():
        raise _error(sheet, f"cannot tell whether the row with {below!r} holds units or data; give it a number")
    if not column.units:
        return 1.0
    if re.search(_BYTES, f"{name} {below}"):
        raise _error(sheet, f"the column {name!r} seems to be in bytes; give it in bits, as in Mbit/s")
    factors = {column.units.get(unit) for unit in (named, _letters(below)) if unit}
    if None in factors or len(factors) > 1:
        raise _error(sheet, f"the unit {below!r} under {name!r} is unknown, or not the header's")
    return next(iter(factors), None) or 1.0


def _check_ignored(sheet: "Sheet", ignored: list[str], absent: list[str]) -> None:
    """A misspelt header, or an unknown unit, must not drop a column of bounds in silence."""
    for header in ignored:
        meant = get_close_matches(header.casefold(), absent, n=1, cutoff=0.8)
        if re.search("delay|latency", header, re.IGNORECASE):
            meant += [field for field in absent if field.endswith("_ms")]
        if meant:
            raise _error(sheet, f"unknown column {header!r}; did you mean {meant[0]!r}? If not, rename or remove it")


def _check_required(sheet: "Sheet", part: str, absent: list[str]) -> None:
    for field in (field for field in absent if _COLUMNS[part][field].required):
        matrix = ", or be a matrix with the nodes' names above and before it" if part == "demands" else ""
        raise _error(
            sheet,
            f"there is no column {field!r} among {', '.join(map(repr, sheet.names[:12]))}; "
            f"the header should name {', '.join(_COLUMNS[part])}{matrix}",
        )


def _unify_case(sources: list[str], targets: list[str]) -> list[str]:
    """Give each node the spelling that it has first, unless a link joins two spellings and so tells them apart."""
    if any(a != b and folded(a) == folded(b) for a, b in zip(sources, targets, strict=True)):
        return []
    first: dict[str, str] = {}
    changed = {}
    for row in range(len(sources)):
        for names in (sources, targets):
            if (usual := first.setdefault(folded(names[row]), names[row])) != names[row]:
                changed[names[row]], names[row] = usual, usual
    examples = ", ".join(f"{other!r} as {usual!r}" for other, usual in list(changed.items())[:3])
    return [f"Names that differ only in letter case or spacing were read as one node: {examples}."] if changed else []


def _is_matrix(headers: Sequence[str], nodes: Sequence[str]) -> bool:
    names = NodeNames(nodes)
    return 2 * sum(names.find(header) is not None for header in headers) > len(headers)


def _has_sources_as_index(frame: Any, nodes: Sequence[str]) -> bool:
    """Whether a pandas frame is a matrix whose rows are named by its index."""
    return _is_matrix([str(frame.columns[0])], nodes) and _is_matrix(list(map(str, frame.index)), nodes)


def _matrix_rows(sheet: "Sheet", nodes: Sequence[str]) -> Rows:
    names = NodeNames(nodes)

    def is_total(name: str) -> bool:
        return name.casefold() in ("total", "sum") and names.find(name) is None

    labelled = names.find(sheet.names[0]) is None
    if not labelled and sheet.height != len(sheet.names):
        raise _error(sheet, "a matrix needs the sources' names in its first column, under an empty cell")
    positions = [position for position in range(labelled, len(sheet.names)) if not is_total(sheet.names[position])]
    for position in positions:
        if names.find(sheet.names[position]) is None:
            raise _error(sheet, f"in the header: {unknown('node', sheet.names[position], nodes)}")
    sources = sheet.text(0) if labelled else sheet.names
    corner = re.search(r"(?i)(?<![a-z])([kmgt](bit|b/s|bps)|bit/s|bps)", sheet.names[0]) if labelled else None
    if corner and re.search(_BYTES, sheet.names[0]):
        raise _error(sheet, "the matrix seems to be in bytes; give it in bits, as in Mbit/s")
    rate, named = _COLUMNS["demands"]["rate_mbps"], corner and _letters(corner[0])
    rates = np.column_stack([_numbers(sheet, at) * _factor(sheet, at, rate, named) for at in positions])
    rates[[is_total(source) for source in sources]] = math.nan
    rows, columns = np.nonzero(np.nan_to_num(rates))
    entries = [
        {"source": sources[row], "target": sheet.names[positions[column]], "rate_mbps": rate}
        for row, column, rate in zip(rows.tolist(), columns.tolist(), rates[rows, columns].tolist(), strict=True)
    ]
    unit = "its own unit" if corner or sheet.units else "Mbit/s"
    note = f"{Path(sheet.name).name} was read as a matrix in {unit}, with a row per source and a column per target."
    return Rows(entries, lambda entry: sheet.place(int(rows[entry])), (*sheet.notes, note))


def _error(sheet: "Sheet", cause: str) -> InputError:
    return InputError(f"{sheet.name}: {cause}", located=True)
