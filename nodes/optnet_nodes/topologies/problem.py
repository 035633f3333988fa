"""A routing problem, as arrays. Links and demands keep the positions that they had in the user's lists."""

from typing import Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveFloat

from optnet import BoolArray, FloatArray, InputError, IntArray, Message

CLASSES = ("EF", "AF1", "AF2")
Columns = TypeVar("Columns", "Links", "Demands", "BprCosts")


class Traffic(Message):
    """How each demand sends: Poisson, or Poisson during the exponential on periods of an On/Off source."""

    model: Literal["poisson", "on-off"] = "poisson"
    on_ms: PositiveFloat = Field(default=5.0, allow_inf_nan=False)
    off_ms: PositiveFloat = Field(default=10.0, allow_inf_nan=False)


class BprCosts(Message):
    """Road links with soft capacities: the cost is `free_flow * (1 + b * (load / capacity) ** power) + fixed`."""

    free_flow: FloatArray
    b: FloatArray
    power: FloatArray
    fixed: FloatArray


class Links(Message):
    """One entry per direction. `source` and `target` index the problem's `nodes`."""

    source: IntArray
    target: IntArray
    capacity_mbps: FloatArray
    propagation_ms: FloatArray
    igp_weight: FloatArray | None = None
    bpr: BprCosts | None = None


class Demands(Message):
    """`service_class` indexes the problem's `classes`. No bound is infinity; no limit on hops or paths is 0.

    A rate may be zero, and a demand may end where it starts: neither needs a path.
    """

    source: IntArray
    target: IntArray
    rate_mbps: FloatArray
    service_class: IntArray
    max_delay_ms: FloatArray
    max_hops: IntArray
    max_paths: IntArray


class RoutingProblem(Message):
    """Links and demands. The first class has priority, and the others take turns."""

    nodes: tuple[str, ...]
    links: Links
    demands: Demands
    classes: tuple[str, ...] = CLASSES
    packet_bytes: PositiveFloat = 1250.0
    traffic: Traffic = Traffic()
    transit: BoolArray | None = None
    """Which nodes a path may cross; by default all."""
    coordinates: FloatArray | None = None
    """x and y per node, NaN where unknown; longitude and latitude if `geographic`."""
    geographic: bool = False
    name: str = ""
    notes: tuple[str, ...] = ()
    """What was read, supplied or set aside."""

    def link_name(self, link: int) -> str:
        """A link as people read it."""
        return f"{self.nodes[self.links.source[link]]} -> {self.nodes[self.links.target[link]]}"

    def demand_name(self, demand: int) -> str:
        """A demand as people read it."""
        return f"{self.nodes[self.demands.source[demand]]} -> {self.nodes[self.demands.target[demand]]}"

    def noted(self, *notes: str) -> Self:
        """A copy with more notes."""
        return self.replace(notes=(*self.notes, *notes))


def checked(problem: RoutingProblem) -> RoutingProblem:
    """The problem, if its arrays fit together. Compiled code trusts them, and Python code can build any."""
    links, demands, size = problem.links, problem.demands, len(problem.nodes)
    parts = [links.field_values() | (links.bpr.field_values() if links.bpr else {}), demands.field_values()]
    for columns in parts:
        shapes = {column.shape for column in columns.values() if isinstance(column, np.ndarray)}
        if shapes != {(columns["source"].size,)}:
            raise InputError(f"the arrays {', '.join(columns)} must be lists of one length")
    if problem.transit is not None and problem.transit.shape != (size,):
        raise InputError("transit must have one entry per node")
    ends = np.concatenate([links.source, links.target, demands.source, demands.target])
    amounts = np.concatenate([links.capacity_mbps, links.propagation_ms, demands.rate_mbps])
    rules = {
        "sources and targets must be positions in `nodes`": (ends >= 0) & (ends < size),
        "service_class must be a position in `classes`": demands.service_class.view(np.uint64) < len(problem.classes),
        "capacities, delays and rates must be finite and not negative": (amounts >= 0) & (amounts < np.inf),
        "capacities must be above 0": links.capacity_mbps > 0,
        "a bound must be a number, or infinity for none": demands.max_delay_ms == demands.max_delay_ms,
    }
    for rule, holds in rules.items():
        if not holds.all():
            raise InputError(rule)
    return problem


def plain_demands(source: ArrayLike = (), target: ArrayLike = (), rate_mbps: ArrayLike = ()) -> Demands:
    """Demands of the first class without limits. Their bounds are NaN, for the settings to fill in."""
    zeros = np.zeros(np.size(source), np.int64)
    return Demands(
        source=np.array(source, np.int64),
        target=np.array(target, np.int64),
        rate_mbps=np.array(rate_mbps, np.float64),
        service_class=zeros,
        max_delay_ms=np.full(len(zeros), np.nan),
        max_hops=zeros,
        max_paths=zeros,
    )


def take(columns: Columns, rows: IntArray | BoolArray) -> Columns:
    """Some of the links or demands, by position or by mask."""
    present = {name: column for name, column in columns.field_values().items() if column is not None}
    return columns.replace(
        **{
            name: take(column, rows) if isinstance(column, BprCosts) else column[rows]
            for name, column in present.items()
        }
    )


def both_ways(links: Links) -> Links:
    """The links as listed, and then each of them reversed."""
    doubled = take(links, np.tile(np.arange(len(links.source)), 2))
    return doubled.replace(source=np.append(links.source, links.target), target=np.append(links.target, links.source))


def has_reverse(links: Links) -> BoolArray:
    """For each link, whether one in the opposite direction is listed."""
    return np.isin(links.target << 32 | links.source, links.source << 32 | links.target)
