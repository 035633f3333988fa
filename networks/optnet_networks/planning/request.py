"""What capacity planning is asked."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AliasChoices, BeforeValidator, Field, StrictInt, field_validator, model_validator

from optnet import FloatArray, InputError, Message, unknown
from optnet.documents import scalar
from optnet.validation import validated
from optnet_nodes.delay.contract import DelayModel
from optnet_nodes.topologies import ProblemInput, RoutingProblem, default_problem
from optnet_nodes.topologies.native import NodeNames
from optnet_nodes.topologies.settings import ClassName, Name, NonNegative, Positive
from optnet_nodes.topologies.tabular import table_rows

from .scenarios import Upgrade, cable_name, cables

FailureKind = Literal["links", "directions", "nodes"]
_ENDS = re.compile(r"(.+?)\s*(<->|->)\s*(.+)")
_LINK_FORMS = "a position in the problem's links, `a -> b` for one direction, `a <-> b` for both, or `all`"


class UpgradeOption(Message):
    """A capacity that can be bought."""

    link: StrictInt | str | tuple[Name, Name]
    """A position in the problem's links, `a -> b` or [a, b] for one direction, `a <-> b` for both, or `all`."""
    capacity: Positive = Field(validation_alias=AliasChoices("capacity", "capacity_mbps"))
    """The link's capacity afterwards, in Mbit/s."""
    cost: NonNegative
    """In any currency."""

    @model_validator(mode="before")
    @classmethod
    def _from_triple(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) and len(given) == 3:
            given = dict(zip(("link", "capacity", "cost"), given, strict=True))
        if isinstance(given, Mapping) and isinstance(link := given.get("link"), np.integer):
            return {**given, "link": int(link)}
        return given

    def upgrades(self, problem: RoutingProblem, position: int) -> list[Upgrade]:
        """What this option offers: one upgrade or, for `all`, one for each link that it would enlarge."""
        capacity = problem.links.capacity_mbps
        groups = cables(problem) if self.link == "all" else [self._links(problem)]
        larger = [links for links in groups if self.capacity > capacity[list(links)].min()]
        if not larger:
            name = "every link" if self.link == "all" else cable_name(problem, groups[0])
            least = min(capacity[list(links)].min() for links in groups)
            raise InputError(
                f"{name} already has {least:g} Mbit/s; capacity is the new total, so {self.capacity:g} adds nothing"
            )
        return [
            Upgrade(
                option=position, link=cable_name(problem, links), links=links, capacity=self.capacity, cost=self.cost
            )
            for links in larger
        ]

    def _links(self, problem: RoutingProblem) -> tuple[int, ...]:
        if isinstance(self.link, int):
            if not 0 <= self.link < len(problem.links.source):
                raise InputError(
                    f"there is no link {self.link}; positions run from 0 to {len(problem.links.source) - 1}"
                )
            return (self.link,)
        if isinstance(self.link, tuple):
            return (_link_between(problem, *self.link),)
        if not (ends := _ENDS.fullmatch(self.link.strip())):
            raise InputError(f"a link is {_LINK_FORMS}, not {self.link!r}")
        forward = _link_between(problem, ends[1], ends[3])
        return (forward, _link_between(problem, ends[3], ends[1])) if ends[2] == "<->" else (forward,)


def _link_between(problem: RoutingProblem, source: str, target: str) -> int:
    names = NodeNames(problem.nodes)
    for name in (source, target):
        if names.find(name) is None:
            raise InputError(unknown("node", name, problem.nodes))
    found = np.flatnonzero((problem.links.source == names.find(source)) & (problem.links.target == names.find(target)))
    if len(found) != 1:
        parallel = f"the links {', '.join(map(str, found))} all lead from {source} to {target}; give one's position"
        raise InputError(parallel if len(found) else f"no link leads from {source} to {target}")
    return int(found[0])


def _listed_options(given: Any) -> Any:
    """A list as it is, or the rows of a table."""
    if isinstance(given, list | tuple):
        return given
    if isinstance(given, Mapping) and np.isscalar(given.get("cost")):
        return [given]
    rows, options = table_rows(given, "upgrade_options"), []
    for row, entry in enumerate(rows.entries):
        try:
            options.append(validated(UpgradeOption, entry | {"link": scalar(entry.get("link", ""))}))
        except InputError as error:
            raise InputError(f"{rows.place(row)}: {error}", located=True) from None
    return options


class PlanningRequest(Message):
    """A network, the traffic that it must carry, and what can be bought."""

    problem: ProblemInput = Field(default_factory=default_problem)
    """A file, a topohub name, a mapping or a networkx graph; by default a built-in backbone."""
    growth: Positive = 1.0
    """The factor on every demand that the plan must carry: 1.5 is 50% more than today."""
    class_growth: dict[ClassName, Positive] = {}
    """Factors for single classes, in place of `growth`."""
    upgrade_options: Annotated[tuple[UpgradeOption, ...], BeforeValidator(_listed_options)] = ()
    """A list or a table of `link`, `capacity` (the new total in Mbit/s) and `cost`."""
    failures: tuple[FailureKind, ...] = ("links", "nodes")
    """What may fail, one at a time: links in both directions at once, single directions, nodes."""
    headroom: bool = True
    """Whether to find how far today's traffic can grow."""
    model: DelayModel | None = None
    """A delay model, such as a learned one, to use in place of the routing network's."""

    @field_validator("failures", mode="before")
    @classmethod
    def _one_kind(cls, given: Any) -> Any:
        return () if given in (None, False, "none") else (given,) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        self.offers  # noqa: B018
        return self

    @cached_property
    def offers(self) -> tuple[Upgrade, ...]:
        """The options, matched to the problem's links."""
        offers: list[Upgrade] = []
        for position, option in enumerate(self.upgrade_options):
            try:
                offers += option.upgrades(self.problem, position)
            except InputError as error:
                raise InputError(f"upgrade_options.{position}: {error}", ("upgrade_options", position)) from None
        return tuple(offers)

    @property
    def factors(self) -> FloatArray:
        """The growth of each class."""
        return np.array([self.class_growth.get(name, self.growth) for name in self.problem.classes])
