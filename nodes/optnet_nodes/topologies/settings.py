"""What a user may write about a problem: the native format, and the settings that complete other formats."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from optnet import InputError, Message, unknown

from ..tables.names import folded
from .problem import CLASSES, Traffic


def _as_written(name: object) -> str:
    if isinstance(name, bool) or not isinstance(name, str | Real) or not str(name).strip():
        raise InputError(f"{name!r} is not a node's name; put a name such as true or null in quotes")
    return str(name).strip()


def _known_class(name: str) -> str:
    if (known := folded(name).upper()) not in CLASSES:
        raise InputError(unknown("class", name, CLASSES))
    return known


def _not_boolean(number: object) -> object:
    if isinstance(number, bool):
        raise InputError(f"expected a number, not {str(number).lower()}")
    return number


def _as_traffic(given: object) -> object:
    """The model's name will do, and periods without a model mean On/Off."""
    given = {"model": given} if isinstance(given, str) else given
    if not isinstance(given, Mapping) or not given:
        return given
    return {**given, "model": re.sub(r"^on.?off$", "on-off", str(given.get("model", "on-off")).strip().lower())}


Name = Annotated[str, BeforeValidator(_as_written)]
ClassName = Annotated[str, AfterValidator(_known_class)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Bound = Annotated[float, Field(gt=0), BeforeValidator(_not_boolean)]
Limit = Annotated[PositiveInt, Field(lt=1 << 31)]


class NodeEntry(Message):
    """A node's place, on the globe or on a drawing, and whether paths may cross it."""

    name: Name
    longitude: float | None = Field(default=None, ge=-180, le=180)
    latitude: float | None = Field(default=None, ge=-90, le=90)
    x: float | None = Field(default=None, allow_inf_nan=False)
    y: float | None = Field(default=None, allow_inf_nan=False)
    transit: bool = True

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: object) -> object:
        return {"name": given} if isinstance(given, str | Real) else given


class LinkEntry(Message):
    """One direction of a link."""

    source: Name
    target: Name
    capacity_mbps: Positive | None = None
    propagation_ms: NonNegative | None = None
    length_km: NonNegative | None = None
    igp_weight: Positive | None = None


class Limits(Message):
    """What a demand's paths must keep to. A demand's own limits come first, then its class's, then the problem's."""

    max_delay_ms: Bound | None = None
    max_hops: Limit | None = None
    max_paths: Limit | None = None


class DemandEntry(Limits):
    """Traffic from one node to another."""

    source: Name
    target: Name
    rate_mbps: NonNegative
    service_class: ClassName | None = Field(default=None, alias="class")


class Entries(Message):
    """The lists of the native format."""

    nodes: list[NodeEntry] = []
    links: list[LinkEntry] = []
    demands: list[DemandEntry] = []


class ProblemSettings(Limits):
    """The keys of a native problem. Each can also be given beside a file of any format."""

    source: Any = None
    """A file, a `topohub` name such as sndlib/polska, or a networkx graph."""
    name: str | None = None
    nodes: Any = None
    """A list or a table of nodes with their coordinates."""
    links: Any = None
    """A list or a table of links."""
    demands: Any = None
    """A list, a table, a matrix, a demand file, or `gravity` or `uniform` to make them up."""
    packet_bytes: Positive | None = None
    traffic: Annotated[Traffic | None, BeforeValidator(_as_traffic)] = None
    classes: dict[ClassName, Limits | None] = {}
    class_shares: dict[ClassName, NonNegative] = {}
    """Splits every demand into one per class, in these proportions."""
    capacity_mbps: Positive | None = None
    """The capacity of the links that have none."""
    propagation_ms: NonNegative | None = None
    """The propagation delay of the links that have none, in place of that from coordinates."""
    both_ways: bool | None = None
    """Whether each listed link also carries traffic in the opposite direction."""
    geographic: bool | None = None
    """Whether the coordinates are longitude and latitude."""
    scale: Positive | None = None
    """A factor on every demand, applied last."""
    total_mbps: Positive | None = None
    """Scales the demands to this sum."""
    peak_utilization: Positive | None = None
    """Scales the demands so that this is the lowest peak utilization that any routing reaches."""
    delay_unit: Literal["us", "ms"] = "us"
    """The unit of a REPETITA file's delays."""
    distance_cost: NonNegative | None = None
    """The cost of a unit of length in a TNTP file."""
    toll_cost: NonNegative | None = None
    """The cost of a unit of toll in a TNTP file."""
