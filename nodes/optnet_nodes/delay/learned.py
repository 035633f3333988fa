"""Delay models that were learned from simulations or measurements, and corrected by them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import optnet
from optnet import FloatArray, Grid, InputError

from ..monotone import MonotoneModel
from ..regression import Model
from ..tables import Table, read_table
from ..tables.names import folded
from ..topologies.problem import RoutingProblem, Traffic
from .contract import DelayModel, Floats, LinkDelays
from .formulas import packet_kbits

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


def concentrations(classes: Sequence[str], links: int, cell: NDArray[np.int64], rate: Floats) -> dict[str, Floats]:
    """Each class's concentration on each link, from each source's rate in its cell, `link * classes + class`."""
    loads, squares = (np.bincount(cell, rate**power, links * len(classes)).reshape(links, -1) for power in (1, 2))
    shares = np.divide(squares, loads**2, out=np.ones(loads.shape), where=loads > 0)
    return dict(zip(class_columns(CONCENTRATION, classes), shares.T, strict=True))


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
    """Concentrations under some routing, for each link or one for all. Without them, each class is one source."""

    @property
    def name(self) -> str:
        return self.label

    @property
    def obstacle(self) -> str | None:
        """Why a router cannot use this model, if it cannot."""
        if not isinstance(self.regression, MonotoneModel):
            return f"{self.regression.describe()} gives no derivatives, which the router needs"
        guarantee = self.regression.guarantee
        if guarantee.kind == "none" or not set(self.loads) <= set(guarantee.increasing):
            return "it is not known to increase with every class's load"
        return None

    @property
    def increasing(self) -> bool:
        return self.obstacle is None

    def on(self, problem: RoutingProblem) -> LinkDelays:
        if self.obstacle or not isinstance(self.regression, MonotoneModel):
            raise InputError(f"the delay model {self.name} cannot route: {self.obstacle}")
        self._check_suits(problem)
        function, classes, capacity = self.regression.function, len(self.classes), problem.links.capacity_mbps
        constants = self._constants(capacity, packet_kbits(problem)) | self.sharing
        points = np.zeros((len(capacity), len(self.regression.features)))
        for column, name in enumerate(self.regression.features[classes:], classes):
            points[:, column] = constants[name]
        # Measurements of one link stand for another as if time ran faster or slower there.
        like_measured = np.ones(len(capacity))
        if self.capacity_mbps and CAPACITY not in self.regression.features:
            like_measured = np.mean(self.capacity_mbps) / capacity
        per_mbps = (like_measured if self.loads_in_mbps else 1 / capacity)[:, None]
        to_ms = (like_measured if self.delays_in_ms else packet_kbits(problem) / capacity)[:, None]
        slope_to_ms = np.repeat(to_ms * per_mbps, classes**2).reshape(-1, classes, classes)
        if (function.evaluate(points)[0] <= 0).any():
            raise InputError(f"the delay model {self.name} gives an empty link no positive delay; add light loads")

        def delays(loads: Floats) -> tuple[Floats, Floats]:
            np.multiply(loads, per_mbps, out=points[:, :classes])
            delay, slope = function.evaluate(points, classes)
            delay *= to_ms
            slope *= slope_to_ms
            return delay, slope

        return delays

    def predict(self, table: Any) -> Floats:
        """The delays for a table of loads, with a column per class, in the units of the table it learned from."""
        return self.regression.predict(self._completed(read_table(table)))

    def predictions(self, source: Any) -> Grid:
        """The predictions under the delay columns' names, as `optnet predict` prints them."""
        return self.regression.predictions(self._completed(read_table(source)))

    def to_json(self) -> dict[str, Any]:
        return self.regression.to_json() | {"type": type(self).__name__, "classes": list(self.classes)}

    def _constants(self, capacity: Floats, kbits: float) -> dict[str, Floats]:
        constants: dict[str, Floats] = dict.fromkeys(class_columns(CONCENTRATION, self.classes), np.ones(len(capacity)))
        constants[CAPACITY] = capacity
        if self.traffic:
            constants[BURST] = np.log(self.traffic.on_ms * capacity / kbits)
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
        known = self._constants(capacity, self.packet_bytes * 8 / 1000)
        values = np.column_stack([table.values, *(known[name] for name in missing)])
        return table.replace(names=(*table.names, *missing), values=values)

    def _check_suits(self, problem: RoutingProblem) -> None:
        if len(problem.classes) != len(self.classes):
            raise InputError(
                f"the delay model has the classes {', '.join(self.classes)}, "
                f"but the problem has {', '.join(problem.classes)}"
            )
        if self.capacity_mbps and {BURST, CAPACITY} & set(self.regression.features):
            (slowest, fastest), capacity = self.capacity_mbps, problem.links.capacity_mbps
            if capacity.min() < slowest / 1.5 or capacity.max() > fastest * 1.5:
                optnet.warn(f"the delay model was learned on links of {slowest:g} to {fastest:g} Mbit/s only")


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

        def delays(loads: Floats) -> tuple[Floats, Floats]:
            delay, slope = base(loads if by_class else loads.sum(axis=1, keepdims=True))
            return delay * factors, slope * slope_factors

        return delays
