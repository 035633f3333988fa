"""Delay models that were learned from simulations or measurements, and corrected by them."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import optnet
from optnet import FloatArray, Grid, InputError

from ..monotone import MonotoneModel
from ..regression import Model
from ..routing.contract import Routing
from ..tables import Table, read_table
from ..tables.names import folded
from ..topologies.problem import RoutingProblem, Traffic
from .contract import DelayModel, LinkDelays
from .formulas import PriorityDelay, packet_kbits

CAPACITY = "capacity_mbps"
BURST = "log_burst"
"""The logarithm of the packets that a link can send during a mean on period."""
CONCENTRATION = "concentration"
"""One over a class's effective number of sources: the sum of their squared shares of its load.

The same over all classes would predict well, but it moves with their loads, and would hide their slopes from a router.
"""


def class_columns(prefix: str, classes: Sequence[str]) -> tuple[str, ...]:
    """The names of a quantity's columns, such as `rate_ef`."""
    return tuple(f"{prefix}_{name.lower()}" for name in classes)


def concentrations(
    classes: Sequence[str], links: int, cell: NDArray[np.int64], rate: FloatArray
) -> dict[str, FloatArray]:
    """Each class's concentration on each link, from each source's rate in its cell, `link * classes + class`."""
    loads, squares = (np.bincount(cell, rate**power, links * len(classes)).reshape(links, -1) for power in (1, 2))
    shares = np.divide(squares, loads**2, out=np.ones(loads.shape), where=loads > 0)
    return dict(zip(class_columns(CONCENTRATION, classes), shares.T, strict=True))


def without_bounds(problem: RoutingProblem) -> RoutingProblem:
    """The problem with no delay bounds."""
    return problem.replace(demands=problem.demands.replace(max_delay_ms=np.full(len(problem.demands.source), np.inf)))


class LearnedDelay(DelayModel):
    """A regression from a link's loads, and constants of the link, to the delay of each class."""

    regression: Model
    classes: tuple[str, ...]
    loads: tuple[str, ...]
    """The regression's load columns, one per class."""
    label: str = "learned"
    traffic: Traffic | None = None
    """The traffic that was simulated; unknown for measurements."""
    packet_bytes: float = 1250.0
    capacity_mbps: tuple[float, float] | None = None
    """The slowest and the fastest link that it was learned on."""
    loads_in_mbps: bool = False
    """Otherwise loads are shares of the capacity."""
    delays_in_ms: bool = False
    """Otherwise delays are in mean transmission times."""
    sharing: dict[str, FloatArray] = {}
    """Concentrations under some routing, for each link or one for all. Without them, a router finds them."""
    single_sources: bool = False
    """Whether it was learned from one On/Off source in each class."""

    @property
    def name(self) -> str:
        return self.label

    @property
    def obstacle(self) -> str | None:
        """Why a router cannot use this model, if it cannot."""
        if not isinstance(self.regression, MonotoneModel):
            return f"it gives no derivatives, which the router needs ({self.regression.describe()})"
        guarantee = self.regression.guarantee
        if guarantee.kind == "none" or not set(self.loads) <= set(guarantee.increasing):
            return "it is not known to increase with every class's load"
        return None

    @property
    def increasing(self) -> bool:
        return self.obstacle is None

    def adapted(self, problem: RoutingProblem, routing: Routing) -> Self:
        self._check_classes(problem)
        links = len(problem.links.source)
        pairs, pair = np.unique(np.repeat(routing.demand, routing.hops) * links + routing.links, return_inverse=True)
        demand, link = np.divmod(pairs, links)
        rate = np.bincount(pair, np.repeat(routing.rate_mbps, routing.hops)).astype(float)
        cell = link * len(self.classes) + problem.demands.service_class[demand]
        sharing = concentrations(self.classes, links, cell, rate)
        if self.single_sources:
            # The other classes wait for everyone's bursts, whose variances add up.
            weights = routing.loads(problem).T ** 2 + 1e-100
            overall = np.average(list(sharing.values()), axis=0, weights=weights)
            sharing |= dict.fromkeys(list(sharing)[1:], overall)
        return self.replace(sharing=sharing)

    def suited(self, problem: RoutingProblem, first_routing: Callable[[RoutingProblem], Routing]) -> Self:
        counts_sources = set(class_columns(CONCENTRATION, self.classes)) & set(self.regression.features)
        if self.sharing or not (counts_sources or self.single_sources):
            return self
        return self.adapted(problem, first_routing(without_bounds(problem)))

    def on(self, problem: RoutingProblem) -> LinkDelays:
        if self.obstacle or not isinstance(self.regression, MonotoneModel):
            raise InputError(f"the delay model {self.name} cannot route: {self.obstacle}")
        self._check_classes(problem)
        self._warn_of_differences(problem)
        function, classes, capacity = self.regression.function, len(self.classes), problem.links.capacity_mbps
        # Beyond the longest bursts that it has seen, it takes packets to be larger, which only overstates waiting.
        alike = self._alike_capacity(problem)
        packet_scale = np.maximum(alike / self.capacity_mbps[1], 1) if self._bursts and self.capacity_mbps else 1.0
        constants = self._constants(alike / packet_scale) | self.sharing
        points = np.zeros((len(capacity), len(self.regression.features)))
        for column, name in enumerate(self.regression.features[classes:], classes):
            points[:, column] = constants[name]
        # Measurements of one link stand for another as if time ran faster or slower there.
        like_measured = np.ones(len(capacity))
        if self.capacity_mbps and CAPACITY not in self.regression.features:
            like_measured = np.mean(self.capacity_mbps) / capacity
        per_mbps = (like_measured if self.loads_in_mbps else 1 / capacity)[:, None]
        unit_ms = like_measured if self.delays_in_ms else packet_kbits(problem) / capacity
        to_ms = (packet_scale * unit_ms)[:, None]
        slope_to_ms = np.repeat(to_ms * per_mbps, classes**2).reshape(-1, classes, classes)
        empty = function.evaluate(points)[0]
        if (empty <= 0).any():
            raise InputError(f"the delay model {self.name} gives an empty link no positive delay; add light loads")
        added_transmission = empty * (to_ms - unit_ms[:, None])

        def delays(loads: FloatArray) -> tuple[FloatArray, FloatArray]:
            np.multiply(loads, per_mbps, out=points[:, :classes])
            delay, slope = function.evaluate(points, classes)
            delay *= to_ms
            delay -= added_transmission
            slope *= slope_to_ms
            return delay, slope

        if self.single_sources and self.sharing:
            return _blended(delays, PriorityDelay().on(problem), np.column_stack(list(self.sharing.values())))
        return delays

    def predict(self, table: Any) -> FloatArray:
        """The delays for a table of loads, with a column per class, in the units of the table it learned from."""
        return self.regression.predict(self._completed(read_table(table)))

    def predictions(self, source: Any) -> Grid:
        """The predictions under the delay columns' names, as `optnet predict` prints them."""
        return self.regression.predictions(self._completed(read_table(source)))

    def to_json(self) -> dict[str, Any]:
        return self.regression.to_json() | {"type": type(self).__name__, "classes": list(self.classes)}

    @property
    def _bursts(self) -> Traffic | None:
        """The traffic that was simulated, if it was On/Off."""
        return self.traffic if self.traffic and self.traffic.model == "on-off" else None

    def _alike_capacity(self, problem: RoutingProblem) -> FloatArray:
        """For each link, the speed at which the simulated link sent as many packets in an on period."""
        if not self._bursts:
            return problem.links.capacity_mbps
        longer = problem.traffic.on_ms / self._bursts.on_ms if problem.traffic.model == "on-off" else 1.0
        return problem.links.capacity_mbps * longer * self.packet_bytes / problem.packet_bytes

    def _constants(self, capacity: FloatArray) -> dict[str, FloatArray]:
        constants: dict[str, FloatArray] = dict.fromkeys(
            class_columns(CONCENTRATION, self.classes), np.ones(len(capacity))
        )
        constants[CAPACITY] = capacity
        if self.traffic:
            constants[BURST] = np.log(self.traffic.on_ms * capacity / (self.packet_bytes * 8 / 1000))
        return constants

    def _completed(self, table: Table) -> Table:
        """The table with the constants that follow from its capacities, for one source in each class."""
        present = set(map(folded, table.names))
        missing = [name for name in self.regression.features[len(self.loads) :] if folded(name) not in present]
        if not missing:
            return table
        capacity = np.ones(len(table.values))
        if {BURST, CAPACITY} & set(missing):
            capacity = table.values[:, table.index(CAPACITY)]
        known = self._constants(capacity)
        values = np.column_stack([table.values, *(known[name] for name in missing)])
        return table.replace(names=(*table.names, *missing), values=values)

    def _check_classes(self, problem: RoutingProblem) -> None:
        if len(problem.classes) != len(self.classes):
            raise InputError(
                f"the delay model has the classes {', '.join(self.classes)}, "
                f"but the problem has {', '.join(problem.classes)}"
            )

    def _warn_of_differences(self, problem: RoutingProblem) -> None:
        if self.traffic and _idleness(problem.traffic) > _idleness(self.traffic) * 1.01:
            optnet.warn(
                "the problem's sources are burstier than those that the delay model learned from, so delays are too low"
            )
        if self.capacity_mbps and (self._bursts or CAPACITY in self.regression.features):
            (slowest, fastest), capacity = self.capacity_mbps, self._alike_capacity(problem)
            if capacity.min() < slowest / 1.5 or capacity.max() > fastest * 1.5:
                optnet.warn(f"the delay model was learned on links of {slowest:g} to {fastest:g} Mbit/s only")


def _idleness(traffic: Traffic) -> float:
    return traffic.off_ms / traffic.on_ms * (traffic.model == "on-off")


def _blended(single: LinkDelays, poisson: LinkDelays, concentration: FloatArray) -> LinkDelays:
    """The delays of several sources. Under heavy load, n equal ones add 1/n of what one adds to Poisson traffic's."""

    def delays(loads: FloatArray) -> tuple[FloatArray, FloatArray]:
        (delay, slope), (least_delay, least_slope) = single(loads), poisson(loads)
        return (
            least_delay + concentration * (delay - least_delay),
            least_slope + concentration[:, :, None] * (slope - least_slope),
        )

    return delays


class CorrectedDelay(DelayModel):
    """Another model, times a factor for each link and class."""

    base: DelayModel
    factors: FloatArray

    @property
    def name(self) -> str:
        return f"{self.base.name}, corrected by replay"

    @property
    def increasing(self) -> bool:
        return self.base.increasing

    def on(self, problem: RoutingProblem) -> LinkDelays:
        base, by_class, factors = self.base.on(problem), self.base.by_class, self.factors
        slope_factors = np.repeat(factors[:, :, None], factors.shape[1], axis=2)

        def delays(loads: FloatArray) -> tuple[FloatArray, FloatArray]:
            delay, slope = base(loads if by_class else loads.sum(axis=1, keepdims=True))
            return delay * factors, slope * slope_factors

        return delays
