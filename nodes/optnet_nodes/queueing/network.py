"""The simulator of a whole network: it replays a routing packet by packet."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

import optnet
from optnet import BoolArray, Facts, FloatArray, Grid, InputError, Message, Result, serves
from optnet.message import plain
from optnet.result import Block

from ..routing.contract import Entry, Routing
from ..topologies import ProblemInput, default_problem
from .layout import Layout
from .paths import PathsInput, check_paths
from .simulator import Confidence, Measurement, Packets, PacketScale, Schedule, Simulator, until_precise

_HOPE_ERRORS = 0.7
"""A path may yet be confirmed if a fall of its mean by so many standard errors would be enough."""


class ReplayRequest(Message):
    """A routing to simulate."""

    problem: ProblemInput = Field(default_factory=default_problem)
    """The links, demands and traffic, as `routing` takes them."""
    paths: PathsInput
    """A routing result, its `paths` (each with `demand`, `links` and `rate_mbps`), or its run folder or JSON file."""
    packets: Packets | None = None
    """How many packets to measure; by default as many as the simulator's `precision` needs."""
    confidence: Confidence | None = None
    """In place of the simulator's own."""
    precision: PositiveFloat | None = None
    """In place of the simulator's own. With it, `packets` is the most to measure."""
    looks: int = Field(default=1, ge=1, le=10)
    """With 3, the run may end at a quarter or a half of `packets`, if every bound is met or one is unlikely to be."""
    packet_scale: PacketScale = 1.0
    """Simulate packets this many times as large, and as many times fewer. That overstates waiting."""

    @model_validator(mode="after")
    def _check_looks(self) -> Self:
        if self.looks > 1 and (self.precision or (self.packets or 0) >> (self.looks - 1) < 1000):
            raise ValueError("looks needs `packets`, at least 1,000 of them for the first look, and no `precision`")
        return self


class Replay(Result):
    """Each path's simulated mean delay, propagation included, with a confidence interval."""

    confidence: float
    """The chance that one path's interval holds its true mean."""
    packets: int
    """How many were measured, after the warm-up."""
    simulated_seconds: float
    packet_scale: float = 1.0
    """How many real packets each of them stood for."""
    memory_packets: float = Field(exclude=True)
    """The relaxation time of the slowest queue on a path with a bound, in packets that enter the network."""
    routing: Routing = Field(exclude=True)
    bound_ms: FloatArray = Field(exclude=True)
    delay_ms: FloatArray = Field(exclude=True)
    """One per path; infinite where its class overloads a link."""
    error_ms: FloatArray = Field(exclude=True)
    """The standard error of each delay."""
    low_ms: FloatArray = Field(exclude=True)
    high_ms: FloatArray = Field(exclude=True)
    """Infinite if the run was too short for a link's load."""
    measured: BoolArray = Field(exclude=True)
    """False for a path too thin to measure, whose figures are those of its links."""
    link_delay_ms: FloatArray = Field(exclude=True)
    """As `[link, class]`, without propagation; NaN where no packet passed."""
    link_error_ms: FloatArray = Field(exclude=True)

    @property
    def broken(self) -> NDArray[np.bool_]:
        """The paths whose whole interval lies above their bound."""
        return self.low_ms > self.bound_ms

    @property
    def confirmed(self) -> NDArray[np.bool_]:
        """The paths whose whole interval lies within their bound."""
        return (self.high_ms <= self.bound_ms) | np.isinf(self.bound_ms)

    @cached_property
    def paths(self) -> list[Entry]:
        """Every path, with `delay_ms`, `low_ms`, `high_ms`, `bound_ms`, `measured` and a `verdict` on its bound."""
        routing = self.routing
        columns = {
            "demand": routing.demand,
            "links": np.split(routing.links, routing.start[1:-1])[: len(routing.demand)],
            "rate_mbps": routing.rate_mbps,
            **{name: self[name] for name in ("delay_ms", "low_ms", "high_ms", "bound_ms", "measured")},
            "verdict": np.select([self.confirmed, self.broken], ["met", "broken"], "undecided"),
        }
        return [Entry(zip(columns, row, strict=True)) for row in zip(*map(plain, columns.values()), strict=True)]

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"paths": self.paths}

    def extent(self) -> str:
        """How much was simulated, in words."""
        scaled = f" of {self.packet_scale:g} times the size, which overstates waiting" if self.packet_scale > 1 else ""
        return f"{self.simulated_seconds:,.4g} s of traffic in {self.packets:,} packets{scaled}"

    def acceptable(self) -> bool:
        return not self.broken.any()

    def summary(self) -> Sequence[Block]:
        undecided = ~self.broken & ~self.confirmed
        facts = {
            "Bounds": f"{self.confirmed.sum()} paths met, {self.broken.sum()} broken, {undecided.sum()} undecided",
            "Confidence": f"{100 * self.confidence:g}% for each path",
            "Simulated": self.extent(),
        }
        grid = self.tables()["paths"]
        worst = np.argsort(-self.delay_ms / np.minimum(self.bound_ms, 1e9), kind="stable")
        return [Facts(facts), Grid(grid.header, [grid.rows[path] for path in worst], "Paths, worst first")]

    def tables(self) -> Mapping[str, Grid]:
        rows = [list((path | {"links": " ".join(map(str, path.links))}).values()) for path in self.paths]
        return {"paths": Grid(list(self.paths[0]) if rows else [], rows)}


class NetworkSimulator(Simulator):
    """Replays a routing packet by packet, with the problem's traffic and the DiffServ scheduler on every link."""

    precision: float = Field(default=0.05, gt=0)
    """The half-width of the paths' intervals to aim for, as a share of the mean."""

    @serves
    def replay(self, request: ReplayRequest) -> Replay:
        """Measure every path's delay."""
        problem, routing = request.problem, request.paths
        check_paths(problem, routing)
        if not (routing.rate_mbps * routing.hops).any():
            raise InputError("paths: there is no traffic to simulate")
        confidence = request.confidence or self.confidence
        # Each look is a chance to end on an interval that misses, so they share the risk.
        each_look = 1 - (1 - confidence) / request.looks
        layout = Layout(problem, routing, request.packet_scale)
        layout = Layout(problem, routing, request.packet_scale, self._schedule(request, layout, each_look).first)
        scenario = layout.scenario
        run = self.measure(scenario, self._schedule(request, layout, each_look))
        found, links = layout.estimates(run, each_look)
        found.high[np.isnan(found.high) | optnet.stopping()] = np.inf
        propagation = routing.along(problem, problem.links.propagation_ms[:, None])
        return Replay(
            confidence=confidence,
            packets=run.packets,
            simulated_seconds=run.packets / scenario.path_rate.sum() / 1000,
            packet_scale=request.packet_scale,
            memory_packets=layout.memory_packets,
            routing=routing,
            bound_ms=problem.demands.max_delay_ms[routing.demand],
            delay_ms=found.mean + propagation,
            error_ms=found.error,
            low_ms=found.low + propagation,
            high_ms=found.high + propagation,
            measured=~layout.thin,
            link_delay_ms=links.mean,
            link_error_ms=links.error,
        )

    def _schedule(self, request: ReplayRequest, layout: Layout, confidence: float) -> Schedule:
        if request.packets and not request.precision:
            return _until_decided(layout, confidence, request.packets, request.looks)
        precision, most = request.precision or self.precision, request.packets or self.max_packets
        return until_precise(layout.scenario, lambda run: layout.by_path(run, confidence), precision, most)


def _until_decided(layout: Layout, confidence: float, packets: int, looks: int) -> Schedule:
    """A run that doubles until it has confirmed every bound, or has little hope of that."""
    problem, routing = layout.problem, layout.routing
    allowed = problem.demands.max_delay_ms[routing.demand] - routing.along(
        problem, problem.links.propagation_ms[:, None]
    )

    def wanted(run: Measurement) -> float:
        found, share = layout.estimates(run, confidence)[0], run.packets / packets
        confirmed = (found.high <= allowed) | np.isinf(allowed)
        with np.errstate(invalid="ignore"):
            last_high = found.mean + (found.high - found.mean) * np.sqrt(share)
            hopeless = np.isfinite(last_high) & (last_high - _HOPE_ERRORS * found.error * np.sqrt(1 - share) > allowed)
        return 0 if confirmed.all() or hopeless.any() else packets >> max((packets // run.packets).bit_length() - 2, 0)

    return Schedule(packets >> (looks - 1), packets, wanted)
