"""A routing as the packet engine's scenario."""

import numpy as np
from numpy.typing import NDArray

from ..delay.formulas import packet_kbits
from ..routing.contract import Routing
from ..topologies.problem import RoutingProblem
from .intervals import Estimate, ratio_estimate
from .scenario import Discipline, Scenario
from .simulator import Measurement

MEASURABLE_PACKETS = 1000
"""A path that can expect fewer packets is bounded from its links."""
PROBE_SHARE = 2e-3
"""The share of a link's spare capacity that probes take. They add about as much to its delay."""


class Layout:
    """A routing as the engine's scenario, and the way back from its hops to paths and links.

    A cell is one class on one link. Each cell that a thin path crosses gets a trickle of probes, since the class
    may have too few packets of its own there, or packets that an upstream link has spaced out.
    """

    def __init__(
        self, problem: RoutingProblem, routing: Routing, packet_scale: float, packets: int | None = None
    ) -> None:
        """Paths are thin if they get too few of `packets`. Without it, none is."""
        self.problem, self.routing, kbits = problem, routing, packet_scale * packet_kbits(problem)
        self.thin = thin = np.zeros(len(routing.demand), bool)
        if packets:
            moving = routing.hops > 0
            thin |= moving & (packets * routing.rate_mbps < MEASURABLE_PACKETS * routing.rate_mbps[moving].sum())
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
            service_ms=kbits / links.capacity_mbps,
            propagation_ms=links.propagation_ms,
            on_ms=np.full(len(demands) + len(each_probe), traffic.on_ms),
            off_ms=np.repeat([traffic.off_ms * (traffic.model == "on-off"), 0], [len(demands), len(each_probe)]),
            source_class=np.r_[problem.demands.service_class[demands], self.probes % classes],
            path_source=np.r_[path_source, len(demands) + each_probe],
            path_rate=np.r_[routing.rate_mbps[self.paths], probe_rate] / kbits,
            hop_path=np.r_[np.repeat(np.arange(len(hops)), hops), len(hops) + each_probe],
            hop_link=np.r_[self.cells, self.probes] // classes,
            packet_scale=packet_scale,
        )

    @property
    def memory_packets(self) -> float:
        """The relaxation time of the slowest queue on a path with a bound."""
        routing = self.routing
        bounded = np.isfinite(self.problem.demands.max_delay_ms[routing.demand])
        return float(self.scenario.memory_packets[routing.links[np.repeat(bounded, routing.hops)]].max(initial=1.0))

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
