"""A routing as users give it to the network simulator."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt

import optnet
from optnet import InputError, Message
from optnet.validation import validated

from ..delay.formulas import MM1Delay
from ..routing.audit import audited
from ..routing.contract import Routing, RoutingResult
from ..topologies.problem import RoutingProblem


class _ListedPath(Message):
    model_config = ConfigDict(extra="ignore")

    demand: NonNegativeInt
    links: tuple[NonNegativeInt, ...]
    rate_mbps: float = Field(ge=0, allow_inf_nan=False)


class _Listing(Message):
    model_config = ConfigDict(extra="ignore")

    paths: tuple[_ListedPath, ...]


def read_paths(source: Any) -> Routing:
    """Take a routing result, its `paths`, or the run folder or JSON file that holds them."""
    if isinstance(source, Routing | RoutingResult):
        return source if isinstance(source, Routing) else source.routing
    if isinstance(source, str | PathLike):
        file = Path(source) / "result.json" if Path(source).is_dir() else Path(source)
        try:
            source = json.loads(file.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read paths from {file}: {error}") from None
    listed = validated(_Listing, source if isinstance(source, Mapping) else {"paths": source}).paths
    return Routing(
        demand=np.array([path.demand for path in listed]),
        rate_mbps=np.array([path.rate_mbps for path in listed]),
        start=np.cumsum([0, *(len(path.links) for path in listed)]),
        links=np.array([link for path in listed for link in path.links]),
    )


PathsInput = Annotated[Routing, BeforeValidator(read_paths)]


def check_paths(problem: RoutingProblem, routing: Routing) -> None:
    """Refuse paths that belong to another problem."""
    for kind, used, count in [
        ("demand", routing.demand, len(problem.demands.source)),
        ("link", routing.links, len(problem.links.source)),
    ]:
        if used.max(initial=-1) >= count:
            raise InputError(f"paths: there is no {kind} {used.max()}; the problem has {count}, numbered from 0")
    try:
        blame = audited(problem, routing, MM1Delay(), "congestion").blame
    except ValueError as error:
        raise InputError(f"paths: {error}") from None
    if blame and blame.cause == "unrouted":
        optnet.warn(f"the paths are simulated at their own rates, at which {blame.message}")
