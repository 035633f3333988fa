"""Tables of links, demands and nodes as entries of the native format."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from optnet import InputError, unknown

from .files import format_suffix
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
}


@dataclass(frozen=True)
class Rows:
    """Entries that are yet to be checked and, if a table held them, the place of each."""

    entries: Any
    place: Callable[[int], str] | None = None
    notes: tuple[str, ...] = ()


def workbook_parts(source: Any) -> dict[str, Any]:
    """The settings that a table stands for: its links and, in a workbook, the sheets of demands and nodes."""
    from ..tables import sheet_names

    if not isinstance(source, str | os.PathLike) or format_suffix(Path(source)) not in WORKBOOKS:
        return {"links": source}
    sheets = {name.strip().lower().removesuffix("s") + "s": name for name in sheet_names(Path(source))}
    return {"links": source} | {part: {"source": source, "sheet": sheets[part]} for part in _COLUMNS if part in sheets}


def table_rows(source: Any, part: str, nodes: Sequence[str] = ()) -> Rows:
    """The links, demands or nodes of a table. Demands may also be a matrix, with a row per source."""
    from ..tables import read_sheet

    if part == "demands" and hasattr(source, "reset_index") and _is_matrix(list(map(str, source.columns)), nodes):
        source = source.rename(columns=str).rename_axis("from").reset_index()
    sheet = read_sheet(source, header=True)
    if part == "demands" and _is_matrix(sheet.names[1:], nodes):
        return _matrix_rows(sheet, nodes)
    columns, notes = _recognized(sheet, part)
    if any(column.required and field not in columns for field, column in _COLUMNS[part].items()):
        sheet, columns, notes = _by_position(source, sheet, part, columns)
    cells = {
        field: sheet.text(position) if _COLUMNS[part][field].text else (sheet.numbers(position) * unit).tolist()
        for field, (position, unit) in columns.items()
    }
    if part == "links":
        notes += _unify_case(cells["source"], cells["target"])
    entries = [
        {field: cell for field, cell in zip(cells, row, strict=True) if cell != "" and cell == cell}
        for row in zip(*cells.values(), strict=True)
    ]
    return Rows(entries, sheet.place, (*sheet.notes, *notes))


def _recognized(sheet: "Sheet", part: str) -> tuple[dict[str, tuple[int, float]], list[str]]:
    """Each field's column and its factor to our unit."""
    columns: dict[str, tuple[int, float]] = {}
    ignored, notes = [], []
    for position, header in enumerate(sheet.names):
        plain = re.sub(r"[\W_]+", "", header.casefold())
        for field, column in _COLUMNS[part].items():
            units = column.units or {}
            if found := re.fullmatch(f"(?:{column.headers})(?:in)?(?P<unit>{'|'.join(units)})?", plain):
                if field in columns:
                    first = sheet.names[columns[field][0]]
                    raise _error(sheet, f"the columns {first!r} and {header!r} could both be {field}; rename one")
                if units and re.search(r"B(/s|ps)", header) and not header.isupper():
                    raise _error(sheet, f"the column {header!r} seems to be in bytes; give it in Mbit/s, as {field}")
                columns[field] = position, units.get(found["unit"], 1.0)
                if units and not found["unit"]:
                    notes.append(f"{sheet.name}: the column {header!r} names no unit, and was read as {field}.")
                break
        else:
            ignored.append(header)
    _check_ignored(sheet, ignored, [field for field in _COLUMNS[part] if field not in columns])
    if ignored:
        notes.append(f"{sheet.name}: the columns {', '.join(map(repr, ignored))} are not used.")
    return columns, notes


def _check_ignored(sheet: "Sheet", ignored: list[str], absent: list[str]) -> None:
    """A misspelt header must not drop a column of bounds in silence."""
    for header in ignored:
        for field in get_close_matches(header.casefold(), absent, n=1, cutoff=0.8):
            raise _error(sheet, f"unknown column {header!r}; did you mean {field!r}?")


def _by_position(
    source: Any, headed: "Sheet", part: str, recognized: Mapping[str, object]
) -> tuple["Sheet", dict[str, tuple[int, float]], list[str]]:
    """A table without a header is read only where nothing else can be meant: two nodes and a number."""
    from ..tables import read_sheet

    fields = list(_COLUMNS[part])
    if part == "nodes" or len(headed.names) != 3 or not re.fullmatch(r"[\d.,eE+ ]+", headed.names[2]):
        missing = next(field for field in fields if _COLUMNS[part][field].required and field not in recognized)
        matrix = ", or be a matrix with the nodes' names above and before it" if part == "demands" else ""
        raise _error(
            headed,
            f"there is no column {missing!r} among {', '.join(map(repr, headed.names[:12]))}; "
            f"the header should name {', '.join(fields)}{matrix}",
        )
    note = f"{headed.name} has no header; its columns were read as {', '.join(fields[:3])}."
    return read_sheet(source, header=False), {field: (at, 1.0) for at, field in enumerate(fields[:3])}, [note]


def _unify_case(sources: list[str], targets: list[str]) -> list[str]:
    """Give each node the spelling that it has first, unless a link joins two spellings and so tells them apart."""
    if any(a != b and a.casefold() == b.casefold() for a, b in zip(sources, targets, strict=True)):
        return []
    first: dict[str, str] = {}
    changed = {}
    for row in range(len(sources)):
        for names in (sources, targets):
            if (usual := first.setdefault(names[row].casefold(), names[row])) != names[row]:
                changed[names[row]], names[row] = usual, usual
    examples = ", ".join(f"{other!r} as {usual!r}" for other, usual in list(changed.items())[:3])
    return [f"Names that differ only in letter case were read as one node: {examples}."] if changed else []


def _is_matrix(headers: Sequence[str], nodes: Sequence[str]) -> bool:
    names = NodeNames(nodes)
    return 2 * sum(names.find(header) is not None for header in headers) > len(headers)


def _matrix_rows(sheet: "Sheet", nodes: Sequence[str]) -> Rows:
    names = NodeNames(nodes)

    def is_total(name: str) -> bool:
        return name.casefold() in ("total", "sum") and names.find(name) is None

    if names.find(sheet.names[0]) is not None:
        raise _error(sheet, "a matrix needs the sources' names in its first column, under an empty cell")
    positions = [position for position, name in enumerate(sheet.names) if position and not is_total(name)]
    for position in positions:
        if names.find(sheet.names[position]) is None:
            raise _error(sheet, f"in the header: {unknown('node', sheet.names[position], nodes)}")
    sources, rates = sheet.text(0), np.column_stack([sheet.numbers(position) for position in positions])
    rates[[is_total(source) for source in sources]] = math.nan
    rows, columns = np.nonzero(np.nan_to_num(rates))
    entries = [
        {"source": sources[row], "target": sheet.names[positions[column]], "rate_mbps": rate}
        for row, column, rate in zip(rows.tolist(), columns.tolist(), rates[rows, columns].tolist(), strict=True)
    ]
    note = f"{sheet.name} was read as a matrix in Mbit/s, with a row per source and a column per target."
    return Rows(entries, lambda entry: sheet.place(int(rows[entry])), (*sheet.notes, note))


def _error(sheet: "Sheet", cause: str) -> InputError:
    return InputError(f"{sheet.name}: {cause}", located=True)
