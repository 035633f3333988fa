"""Reading a problem from whatever holds it."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from optnet import InputError
from optnet.validation import validated

from . import supplements
from .embedded import embedded_settings
from .files import TextFile, format_suffix
from .native import demands_of, network_of, parse_native, with_nodes
from .problem import RoutingProblem, both_ways
from .repetita import read_repetita, with_repetita_demands
from .settings import Entries, ProblemSettings
from .tntp import read_tntp, with_trips
from .topology import TOPOHUB_NAME, from_networkx, from_node_link, read_topohub


def read_problem(source: Any = None, /, **settings: Any) -> RoutingProblem:
    """A problem from a path, a `topohub` name, a networkx graph or a mapping; without any, the embedded one."""
    if isinstance(source, RoutingProblem) and not settings:
        return source
    values = {**source, **settings} if isinstance(source, Mapping) else {"source": source, **settings}
    if values.get("source") is None and values.get("links") is None:
        values = embedded_settings() | {k: v for k, v in values.items() if v is not None}
    source = values.get("source")
    if isinstance(source, str | os.PathLike) and format_suffix(Path(source)) in (".json", ".yaml", ".yml"):
        file = TextFile.read(Path(source))
        document, line = parse_native(file)
        try:
            return _build({"name": file.name} | document | {k: v for k, v in values.items() if k != "source"})
        except InputError as error:
            raise file.error(line(error.keys), error) from None
    return _build(values)


def _build(values: Any) -> RoutingProblem:
    settings = validated(ProblemSettings, values, "key")
    source = settings.source
    if source is None:
        problem = network_of(validated(Entries, {"links": settings.links}).links)
    elif found := TOPOHUB_NAME.fullmatch(str(source)):
        problem = read_topohub(found[1], None)
    else:
        problem = (read_tntp if str(source).endswith("tntp") else read_repetita)(TextFile.read(Path(source)), settings)
    supplements.check_complete(problem, settings)
    problem = supplements.with_propagation(supplements.with_capacities(problem, settings.capacity_mbps), settings)
    if settings.demands is not None:
        problem = problem.replace(demands=demands_of(validated(Entries, {"demands": settings.demands}).demands, problem.nodes))
    problem = supplements.scaled(supplements.with_class_shares(problem, settings.class_shares), settings.scale or 1)
    given = {key: settings[key] for key in ("name", "packet_bytes", "traffic") if settings[key] is not None}
    return problem.replace(demands=supplements.with_limits(problem.demands, settings), **given)


def default_problem() -> RoutingProblem:
    """The embedded problem: SNDlib's Polish backbone, with three classes of On/Off traffic and a bound for each."""
    return read_problem()


ProblemInput = Annotated[RoutingProblem, BeforeValidator(lambda source: read_problem(source))]
"""A request field that takes whatever `read_problem` does."""
