"""A routing problem, as arrays. Links and demands keep the positions that they had in the user's lists."""

from typing import Literal

from pydantic import PositiveFloat

from optnet import BoolArray, FloatArray, IntArray, Message


class Traffic(Message):
    """How each demand sends: Poisson, or Poisson during the exponential on periods of an On/Off source."""

    model: Literal["poisson", "on-off"] = "poisson"
    on_ms: PositiveFloat = 5.0
    off_ms: PositiveFloat = 10.0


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
    """`service_class` indexes the problem's `classes`. No bound is infinity; no limit on hops or paths is 0."""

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
    classes: tuple[str, ...] = ("EF", "AF1", "AF2")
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
