"""The routing contract: links and demands in, paths and flows out."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field

import optnet
from optnet import FloatArray, Grid, InputError, IntArray, Message, Result, Section
from optnet.message import plain
from optnet.result import Block

from ..delay.contract import DelayModel
from ..topologies.problem import RoutingProblem
from ..topologies.reading import ProblemInput, default_problem

Objective: TypeAlias = Literal["congestion", "total-utilization", "peak-utilization", "equilibrium"]
Status: TypeAlias = Literal["feasible", "infeasible", "not-found"]


class Routing(Message):
    """Paths as arrays, in the order of their demands. Path `p` crosses `links[start[p]:start[p + 1]]`."""

    demand: IntArray
    rate_mbps: FloatArray
    start: IntArray
    links: IntArray
    max_delay_ms: FloatArray | None = None
    """A bound per path, in place of its demand's."""

    @cached_property
    def hops(self) -> IntArray:
        """The number of links on each path: none where a demand's source is its target."""
        return np.diff(self.start)

    def loads(self, problem: RoutingProblem, by_class: bool = True) -> FloatArray:
        """Mbit/s as `[link, class]`, or with one column for all classes."""
        columns = len(problem.classes) if by_class else 1
        rates = np.repeat(self.rate_mbps, self.hops)
        loads = np.bincount(self._cells(problem, columns), rates, len(problem.links.source) * columns)
        return np.asarray(loads, np.float64).reshape(-1, columns)

    def bounds(self, problem: RoutingProblem) -> FloatArray:
        """Each path's bound in ms."""
        return problem.demands.max_delay_ms[self.demand] if self.max_delay_ms is None else self.max_delay_ms

    def along(self, problem: RoutingProblem, values: FloatArray) -> FloatArray:
        """Each path's sum of `values[link, class]`, which may have one column for all classes."""
        sums, moving = np.zeros(len(self.demand)), self.hops > 0
        sums[moving] = np.add.reduceat(values.ravel()[self._cells(problem, values.shape[1])], self.start[:-1][moving])
        return sums

    def _cells(self, problem: RoutingProblem, columns: int) -> IntArray:
        if columns == 1:
            return self.links
        return self.links * columns + np.repeat(problem.demands.service_class[self.demand], self.hops)


def _of_a_run(field: str, kind: type[Message]) -> BeforeValidator:
    """Lets a result, or the folder of its run, stand for one of its fields."""

    def take(given: object) -> object:
        result = optnet.restore(given) if isinstance(given, str | os.PathLike) else given
        found = getattr(result, field, None) if isinstance(result, Result) else result
        if given is not None and not isinstance(found, kind):
            raise InputError(f"expected a {kind.__name__} or a run that made one, not a {type(result).__name__}")
        return found

    return BeforeValidator(take)


class RoutingRequest(Message):
    """Demands to route over links."""

    problem: ProblemInput = Field(default_factory=default_problem)
    """A file, a topohub name, a mapping or a networkx graph; by default a built-in backbone."""
    objective: Objective | None = None
    """What to minimize; by default congestion, or the user equilibrium where capacities are soft, as on roads."""
    model: Annotated[DelayModel | None, _of_a_run("model", DelayModel)] = None
    """A delay model, or the run that learned one, to use in place of the connected node's."""
    start: Annotated[Routing | None, _of_a_run("routing", Routing)] = None
    """A routing to start from, or the run that made it, of the same links and demands; rates may differ."""
    min_share: float = Field(default=1e-5, ge=1e-5, le=1)
    """The least share of its demand that a path may carry."""


class Blame(Message):
    """Why a routing is not feasible, with the positions of the demands and links at fault, worst first."""

    cause: Literal["no-path", "bound", "cut", "overload", "delay", "limit", "unrouted"]
    """No-path, bound (below the empty network's delay) and cut are proofs; so is delay, where the status says so."""
    message: str
    demands: tuple[int, ...] = ()
    links: tuple[int, ...] = ()


class Entry(dict[str, Any]):
    """A path or a link of a result, whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class RoutingResult(Result):
    """An audited routing. `paths` and `links` are built from its arrays when first read."""

    status: Status
    """feasible, infeasible (proved) or not-found."""
    objective: float | None
    """The objective's value; none where a demand is not carried or a link is overloaded."""
    lower_bound: float | None
    """No feasible routing has a lower objective."""
    objective_name: Objective
    """What was minimized."""
    delay_model: str
    """The name of the model behind the delays."""
    blame: Blame | None = None
    """The cause, unless the routing is feasible."""
    max_violation_ms: float = 0.0
    """The most by which a path exceeds its bound."""
    violating_paths: int = 0
    """How many paths exceed their bounds by more than a relative 1e-6."""
    iterations: int = 0
    """The solver's steps."""
    relative_gap: float | None = None
    """Where no bound or limit binds, the share of the total marginal cost that the cheapest paths would save."""
    problem: RoutingProblem = Field(exclude=True)
    routing: Routing = Field(exclude=True)
    path_delay_ms: FloatArray = Field(exclude=True)
    """One per path; infinite across an overloaded link."""
    link_load_mbps: FloatArray = Field(exclude=True)
    """As `[link, class]`."""
    link_delay_ms: FloatArray = Field(exclude=True)
    """As `[link, class]`, with propagation."""

    def path_columns(self) -> dict[str, list[Any]]:
        """The keys of `paths`, each with its values as JSON data. A subclass may add its own."""
        links = self.routing.links.tolist()
        return {
            "demand": self.routing.demand.tolist(),
            "links": [links[first:end] for first, end in pairwise(self.routing.start.tolist())],
            "rate_mbps": self.routing.rate_mbps.tolist(),
            "delay_ms": plain(self.path_delay_ms),
        }

    def link_columns(self) -> dict[str, list[Any]]:
        """The keys of `links`. A link's `delay_ms` is the mean over its traffic."""
        links, load = self.problem.links, self.link_load_mbps.sum(axis=1)
        weights = np.where(load[:, None] > 0, self.link_load_mbps, 1.0)
        delay = np.average(np.where(weights > 0, self.link_delay_ms, 0.0), axis=1, weights=weights)
        return {
            "source": [self.problem.nodes[node] for node in links.source],
            "target": [self.problem.nodes[node] for node in links.target],
            "capacity_mbps": plain(links.capacity_mbps),
            "load_mbps": load.tolist(),
            "utilization": plain(load / links.capacity_mbps),
            "delay_ms": plain(delay),
        }

    @cached_property
    def paths(self) -> list[Entry]:
        """Every used path: `demand`, `links`, `rate_mbps` and `delay_ms`."""
        return _entries(self.path_columns())

    @cached_property
    def links(self) -> list[Entry]:
        """Every link: `source`, `target`, `capacity_mbps`, `load_mbps`, `utilization` and `delay_ms`."""
        return _entries(self.link_columns())

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"paths": self.paths, "links": self.links}

    def acceptable(self) -> bool:
        return self.status == "feasible"

    def summary(self) -> Sequence[Block]:
        from . import presentation

        return presentation.summary(self)

    def sections(self) -> Sequence[Section]:
        from . import presentation

        return presentation.sections(self)

    def tables(self) -> Mapping[str, Grid]:
        from . import presentation

        return presentation.tables(self)


def _entries(columns: dict[str, list[Any]]) -> list[Entry]:
    return [Entry(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
