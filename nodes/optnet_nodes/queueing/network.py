"""The simulator of a whole network: it replays a routing packet by packet."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import optnet
from optnet import BoolArray, Facts, FloatArray, Grid, InputError, Message, Result, serves
from optnet.message import plain
from optnet.result import Block

from ..delay.formulas import packet_kbits
from ..routing.contract import Entry, Routing
from ..topologies import ProblemInput, default_problem
from ..topologies.problem import RoutingProblem
from .intervals import Estimate, ratio_estimate
from .paths import PathsInput, check_paths
from .scenario import Discipline, Scenario
from .simulator import Confidence, Measurement, Packets, Simulator

MEASURABLE_PACKETS = 1000
"""A path that can expect fewer packets is bounded from its links."""
PROBE_SHARE = 2e-3
"""The share of a link's spare capacity that probes take. They add about as much to its delay."""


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


class Replay(Result):
    """Each path's simulated mean delay, propagation included, with a confidence interval."""

    confidence: float
    """The chance that one path's interval holds its true mean."""
    packets: int
    """How many were measured, after the warm-up."""
    simulated_seconds: float
    memory_packets: float = Field(exclude=True)
    """The slowest queue's relaxation time, in packets that enter the network."""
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

    def acceptable(self) -> bool:
        return not self.broken.any()

    def summary(self) -> Sequence[Block]:
        undecided = ~self.broken & ~self.confirmed
        facts = {
            "Bounds": f"{self.confirmed.sum()} paths met, {self.broken.sum()} broken, {undecided.sum()} undecided",
            "Confidence": f"{100 * self.confidence:g}% for each path",
            "Simulated": f"{self.packets:,} packets, {self.simulated_seconds:.4g} s",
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
        bare = _Layout(problem, routing, np.zeros(len(routing.demand), bool)).scenario
        least = request.packets or self.first_length(bare.memory_packets.max())
        expected = least * routing.rate_mbps / packet_kbits(problem) / bare.path_rate.sum()
        layout = _Layout(problem, routing, thin=(expected < MEASURABLE_PACKETS) & (routing.hops > 0))
        scenario = layout.scenario
        run = self.measure(scenario, request.packets, lambda so_far: layout.by_path(so_far, confidence))
        found, links = layout.estimates(run, confidence)
        found.high[np.isnan(found.high) | optnet.stopping()] = np.inf
        propagation = routing.along(problem, problem.links.propagation_ms[:, None])
        return Replay(
            confidence=confidence,
            packets=run.packets,
            simulated_seconds=run.packets / scenario.path_rate.sum() / 1000,
            memory_packets=scenario.memory_packets.max(),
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


class _Layout:
    """A routing as the engine's scenario, and the way back from its hops to paths and links.

    A cell is one class on one link. Each cell that a thin path crosses gets a trickle of probes, since the class
    may have too few packets of its own there, or packets that an upstream link has spaced out.
    """

    def __init__(self, problem: RoutingProblem, routing: Routing, thin: NDArray[np.bool_]) -> None:
        self.problem, self.routing, self.thin = problem, routing, thin
        classes, links, traffic = len(problem.classes), problem.links, problem.traffic
        sending = np.flatnonzero(routing.rate_mbps * routing.hops > 0)
        self.paths = sending[np.argsort(routing.demand[sending], kind="stable")]
        hops = routing.hops[self.paths]
        self.first_hops = np.cumsum(hops) - hops
        positions = np.repeat(routing.start[self.paths] - self.first_hops, hops) + np.arange(hops.sum())
        cells = routing.links * classes + np.repeat(problem.demands.service_class[routing.demand], routing.hops)
        self.cells, self.probes = cells[positions], np.unique(cells[np.repeat(thin, routing.hops)])

        demands, path_source = np.unique(routing.demand[self.paths], return_inverse=True)
        spare = np.maximum(links.capacity_mbps - routing.loads(problem).sum(axis=1), 1e-6 * links.capacity_mbps)
        probe_rate, each_probe = PROBE_SHARE / classes * spare[self.probes // classes], np.arange(len(self.probes))
        self.scenario = Scenario(
            discipline=Discipline(),
            classes=classes,
            service_ms=packet_kbits(problem) / links.capacity_mbps,
            propagation_ms=links.propagation_ms,
            on_ms=np.full(len(demands) + len(each_probe), traffic.on_ms),
            off_ms=np.repeat([traffic.off_ms * (traffic.model == "on-off"), 0], [len(demands), len(each_probe)]),
            source_class=np.r_[problem.demands.service_class[demands], self.probes % classes],
            path_source=np.r_[path_source, len(demands) + each_probe],
            path_rate=np.r_[routing.rate_mbps[self.paths], probe_rate] / packet_kbits(problem),
            hop_path=np.r_[np.repeat(np.arange(len(hops)), hops), len(hops) + each_probe],
            hop_link=np.r_[self.cells, self.probes] // classes,
        )

    def by_path(self, run: Measurement, confidence: float) -> Estimate:
        """The delays of the paths that are thick enough, each measured on its own packets."""
        totals, counts = (
            np.add.reduceat(table[:, : len(self.cells)], self.first_hops, axis=1)
            for table in (run.tallies.delay_ms, run.tallies.sent)
        )
        thick = ~self.thin[self.paths]
        memory = np.maximum.reduceat(self.scenario.memory_packets[self.cells // self.scenario.classes], self.first_hops)
        counts /= self.routing.hops[self.paths]
        return ratio_estimate(totals[:, thick], counts[:, thick], confidence, run.packets / memory[thick])

    def estimates(self, run: Measurement, confidence: float) -> tuple[Estimate, Estimate]:
        """The delays, without propagation, of all paths and of all cells as `[link, class]`."""
        real, probing = slice(len(self.cells)), slice(len(self.cells), None)
        links = self._by_cell(run, real, self.cells, confidence)
        probed = self._by_cell(run, probing, self.probes, confidence)
        busy = self._summed(run.tallies.sent[:, real], self.cells).sum(axis=0) >= MEASURABLE_PACKETS
        # A thin path's packets come partly with their class's bursts and partly at random times.
        bounding = [np.fmax(np.where(busy, own, np.nan), probe) for own, probe in zip(links, probed, strict=True)]
        found = Estimate(*(self.routing.along(self.problem, part) for part in bounding))
        found.low[:] = self.routing.along(self.problem, np.fmin(links.low, probed.low))
        for part, measured in zip(found, self.by_path(run, confidence), strict=True):
            part[self.paths[~self.thin[self.paths]]] = measured
        starved = self.routing.along(self.problem, self._starved().astype(float)) > 0
        found.mean[starved] = found.low[starved] = found.high[starved] = np.inf
        return found, links

    def _starved(self) -> NDArray[np.bool_]:
        """The cells that are offered more than the scheduler ever gives them."""
        loads = self.routing.loads(self.problem) / self.problem.links.capacity_mbps[:, None]
        urgent, others = loads[:, :1], loads[:, 1:]
        # Taking turns gives a class as much as any other gets, and each of those no more than it asks for.
        needed = urgent + np.minimum(others[:, :, None], others[:, None, :]).sum(axis=2)
        return np.hstack([urgent, needed]) >= 1 - 1e-12

    def _by_cell(self, run: Measurement, hops: slice, cells: NDArray[np.int64], confidence: float) -> Estimate:
        totals, counts = (self._summed(table[:, hops], cells) for table in (run.tallies.delay_ms, run.tallies.sent))
        return ratio_estimate(totals, counts, confidence, run.packets / self.scenario.memory_packets[:, None])

    def _summed(self, table: NDArray[np.float64], cells: NDArray[np.int64]) -> NDArray[np.float64]:
        shape = len(self.problem.links.source), len(self.problem.classes)
        return np.array([np.bincount(cells, row, shape[0] * shape[1]) for row in table], float).reshape(-1, *shape)
