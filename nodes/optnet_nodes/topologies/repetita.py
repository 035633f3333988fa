"""REPETITA's files: NAME.graph, with NAME.demands or NAME.0000.demands beside it."""

import glob
from collections.abc import Iterator

import numpy as np

from .files import TextFile
from .geography import look_geographic
from .problem import Links, RoutingProblem, plain_demands
from .settings import ProblemSettings
from .topology import distinct

_KBIT_PER_MBIT = 1000
_SHORTEST_BACKBONE_US = 100
Rows = list[tuple[int, list[str]]]


def read_repetita(file: TextFile, settings: ProblemSettings) -> RoutingProblem:
    """The network, with the first demand file beside it unless the settings give other demands."""
    lines = file.lines(comment="\0")
    nodes = _section(file, lines, "NODES", "label x y")
    edges = _section(file, lines, "EDGES", "label src dest weight bw delay")
    _check_end(file, lines)
    places = np.array([[file.number(at, "coordinate", word, signed=True) for word in row[1:]] for at, row in nodes])
    places = places.reshape(-1, 2)
    places[(places == 0).all(axis=1)] = np.nan
    delays = np.array([file.number(at, "delay", row[5]) for at, row in edges])
    source, target = _ends(file, edges, len(nodes))
    links = Links(
        source=np.array(source, np.int64),
        target=np.array(target, np.int64),
        igp_weight=np.array([file.positive(at, "weight", row[3]) for at, row in edges]),
        capacity_mbps=np.array([file.positive(at, "bandwidth", row[4]) for at, row in edges]) / _KBIT_PER_MBIT,
        propagation_ms=delays / (1000 if settings.delay_unit == "us" else 1),
    )
    problem = RoutingProblem(
        nodes=distinct([row[0] for _, row in nodes]),
        links=links,
        demands=plain_demands(),
        coordinates=places,
        geographic=look_geographic(places),
        name=file.name,
    )
    if settings.delay_unit == "us" and 0 < delays.max(initial=0) < _SHORTEST_BACKBONE_US:
        problem = problem.noted(
            f"Delays were read as microseconds, and the longest is only {delays.max():g}. "
            "If they are milliseconds, set problem.delay_unit=ms."
        )
    stem = glob.escape(file.path.name.removesuffix(".gz").rpartition(".")[0])
    beside = [path for end in ("", ".[0-9]*") for path in sorted(file.path.parent.glob(f"{stem}{end}.demands*"))]
    return with_repetita_demands(problem, TextFile.read(beside[0])) if beside and settings.demands is None else problem


def with_repetita_demands(problem: RoutingProblem, file: TextFile) -> RoutingProblem:
    """The problem with a demand file's rows, all kept so that positions in a result are the file's."""
    lines = file.lines(comment="\0")
    rows = _section(file, lines, "DEMANDS", "label src dest bw")
    _check_end(file, lines)
    rates = np.array([file.number(at, "bandwidth", row[3]) for at, row in rows]) / _KBIT_PER_MBIT
    demands = plain_demands(*_ends(file, rows, len(problem.nodes)), rates)
    return problem.replace(demands=demands).noted(f"Demands are from {file.path.name}.")


def _section(file: TextFile, lines: Iterator[tuple[int, str]], title: str, header: str) -> Rows:
    start, line = next(lines, (file.line_at(len(file.text)), "the end of the file"))
    word, *count = line.split()
    if word.upper() != title or len(count) != 1 or not count[0].isdecimal():
        raise file.error(start, f"expected `{title} COUNT`, not {line[:60]!r}")
    rows: Rows = []
    columns, declared = header.split(), int(count[0])
    number, line = next(lines, (start, ""))
    if line.lower().split() != columns:
        raise file.error(number, f"expected the header `{header}`")
    for _, (number, line) in zip(range(declared), lines, strict=False):
        rows.append((number, line.split()))
        if len(rows[-1][1]) != len(columns):
            raise file.error(number, f"expected row {len(rows)} of {declared} as `{header}`, not {line[:60]!r}")
    if len(rows) < declared:
        raise file.error(start, f"the file declares {declared} {title.lower()} but has {len(rows)}")
    return rows


def _check_end(file: TextFile, lines: Iterator[tuple[int, str]]) -> None:
    for number, _ in lines:
        raise file.error(number, "there are more rows than the file declares")


def _ends(file: TextFile, rows: Rows, nodes: int) -> tuple[list[int], list[int]]:
    positions = {str(position): position for position in range(nodes)}
    return [file.node(at, row[1], positions) for at, row in rows], [
        file.node(at, row[2], positions) for at, row in rows
    ]
