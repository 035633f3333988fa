"""Reading a problem from whatever holds it."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from optnet import InputError, unknown
from optnet.validation import validated

from ..data_files import parse_data
from . import supplements
from .files import TextFile
from .formats import Format, check_settings_apply, doubled, file_format, read_network, with_demand_file
from .layers import layers_of, located, merged
from .matrices import MATRICES, at_level, with_matrix
from .native import demands_of, network_of, with_nodes
from .problem import RoutingProblem, checked, has_reverse
from .settings import Entries, ProblemSettings
from .shortest import connected
from .tabular import table_rows, workbook_parts


def read_problem(source: Any = None, /, **settings: Any) -> RoutingProblem:
    """A problem from a path, a `topohub` name, a networkx graph or a mapping; without any, the embedded one.

    `settings` are the keys of the native format, and win over a file's own.
    """
    if isinstance(source, RoutingProblem) and not settings:
        return checked(source)
    if isinstance(source, Mapping) and not source:
        raise InputError("the mapping is empty; a problem needs `links` and `demands`")
    is_native = isinstance(source, Mapping) and "directed" not in source
    layers = layers_of({**source, **settings} if is_native else {"source": source, **settings})
    try:
        return checked(_build(merged(layers)))
    except InputError as error:
        raise located(error, layers) from None


def default_problem() -> RoutingProblem:
    """The embedded problem: SNDlib's Polish backbone, with three classes of On/Off traffic and a bound for each."""
    return read_problem()


ProblemInput = Annotated[RoutingProblem, BeforeValidator(lambda source: read_problem(source))]
"""A request field that takes whatever `read_problem` does."""


def _build(values: dict[str, Any]) -> RoutingProblem:
    source = values.get("source")
    kind = "table" if hasattr(source, "columns") else file_format(source)
    if source is not None and values.get("links") is not None:
        raise InputError("both `source` and `links` give the links; keep one", ("links",))
    if kind == "table":
        name = {"name": Path(source).stem} if file_format(source) else {}  # type: ignore[arg-type]
        values = name | workbook_parts(source) | values | {"source": None}
    settings = validated(ProblemSettings, values, "key")
    check_settings_apply(settings, kind)
    problem = _network(settings, kind)
    problem = supplements.with_propagation(supplements.with_capacities(problem, settings.capacity_mbps), settings)
    made_up = isinstance(settings.demands, str) and settings.demands in MATRICES
    if made_up:
        problem = with_matrix(problem, settings.demands)
    elif settings.demands is not None:
        problem = _with_demands(problem, settings.demands)
    if settings.source is None and not isinstance(settings.links, list | tuple) and settings.both_ways is None:
        problem = _checked_directions(problem, made_up)
    problem = supplements.with_class_shares(at_level(problem, settings, made_up), settings.class_shares)
    given = {key: settings[key] for key in ("name", "packet_bytes", "traffic") if settings[key] is not None}
    return problem.replace(demands=supplements.with_limits(problem.demands, settings), **given)


def _network(settings: ProblemSettings, kind: Format | None) -> RoutingProblem:
    def of_links(entries: Entries) -> RoutingProblem:
        return doubled(supplements.checked_complete(network_of(entries.links), settings), settings.both_ways)

    if settings.source is None:
        problem = _from_entries([] if settings.links is None else settings.links, "links", of_links)
    else:
        problem = supplements.checked_complete(read_network(settings, kind), settings)
    if settings.nodes is None:
        return problem
    return _from_entries(settings.nodes, "nodes", lambda entries: with_nodes(problem, entries.nodes))


def _with_demands(problem: RoutingProblem, source: Any) -> RoutingProblem:
    def of_demands(entries: Entries) -> RoutingProblem:
        return problem.replace(demands=demands_of(entries.demands, problem.nodes))

    if isinstance(source, str) and not (Path(source).suffix or Path(source).exists()):
        raise InputError(f"demands: no such file, and an {unknown('matrix', source, MATRICES)}", ("demands",))
    kind = file_format(source)
    if kind is None or kind == "table":
        return _from_entries(source, "demands", of_demands, problem.nodes)
    if kind != "native":
        return with_demand_file(problem, source, kind)
    file = TextFile.read(Path(source))
    document = parse_data(file.text, file.path)
    nested = isinstance(document.value, dict)
    entries = document.value.get("demands") if nested else document.value
    if not isinstance(entries, list):
        raise file.error(1, "expected a list of demands, alone or under the key `demands`")
    try:
        return _from_entries(entries, "demands", of_demands)
    except InputError as error:
        raise file.error(document.line(error.keys if nested else error.keys[1:]), error) from None


def _from_entries(
    source: Any, part: str, build: Callable[[Entries], RoutingProblem], nodes: Sequence[str] = ()
) -> RoutingProblem:
    """What `build` makes of the links, nodes or demands in a list or a table. A table's mistakes get their line."""
    if isinstance(source, list | tuple | int | float):
        return build(validated(Entries, {part: source}, "key"))
    rows = table_rows(source, part, nodes)
    try:
        problem = build(validated(Entries, {part: rows.entries}, "key"))
    except InputError as error:
        if len(error.keys) < 2:
            raise
        cause = re.sub(rf"{part}\.\d+(\.|: )", "", str(error)).replace("the key", "a value for")
        raise InputError(f"{rows.place(int(error.keys[1]))}: {cause}", located=True) from None
    return problem.noted(*rows.notes) if rows.notes else problem


def _checked_directions(problem: RoutingProblem, made_up: bool) -> RoutingProblem:
    """A table that has no link in both directions may mean one-way links, or list each cable once."""
    if has_reverse(problem.links).any():
        return problem
    if made_up or not connected(problem, problem.demands.source, problem.demands.target).all():
        raise InputError(
            "the table lists every link in one direction only, which leaves demands without a path: "
            "set problem.both_ways=true if each link carries traffic both ways, or else problem.both_ways=false"
        )
    return problem.noted("Each link was read as one-way; problem.both_ways=true adds the opposite directions.")
