"""A capacity plan."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field

from optnet import Chart, Facts, Grid, Message, Result, Section
from optnet.result import Block
from optnet_nodes.routing import RoutingResult

from .scenarios import Upgrade

Verdict: TypeAlias = Literal["feasible", "infeasible", "unknown"]
_SUMMARY_ROWS = 8
_CHART_BARS = 60
_CHEAPEST = {
    "proved": "the cheapest, proved",
    "searched": "the cheapest for which a routing was found",
    "stopped": "the search stopped early, so a cheaper set may exist",
}


def cause_of(result: RoutingResult) -> str | None:
    """Why a routing is not feasible."""
    return result.blame.message if result.blame else None


class Headroom(Message):
    """How far some traffic can grow. Between `factor` and `infeasible_from` the answer is unknown."""

    factor: float | None
    """The largest multiple of today's traffic that was routed within its bounds; none if there is no limit."""
    status: Literal["infeasible", "unknown", "unlimited"]
    """The verdict just above `factor`."""
    infeasible_from: float | None = None
    """The smallest multiple that was proved to have no feasible routing."""
    cause: str | None = None
    """What fails just above `factor`."""


class Upgrades(Message):
    """What to buy so that the grown traffic is carried."""

    status: Verdict
    """Feasible with `chosen`; otherwise the verdict with every option bought."""
    chosen: tuple[Upgrade, ...] = ()
    cost: float | None = None
    cheapest: Literal["proved", "searched", "stopped"] | None = None
    """Every cheaper set is proved infeasible; or lies within one for which no routing was found; or neither."""
    lower_bound: float | None = None
    """Every set that costs less is proved infeasible."""
    cause: str | None = None


class FailureCase(Message):
    """The planned network and traffic with one link or node down."""

    kind: Literal["link", "node"]
    name: str
    links: tuple[int, ...]
    """The positions of the links that are down."""
    status: Verdict
    """Unknown means that no routing was found, and no proof that there is none."""
    peak_utilization: float | None
    """Of the feasible routing."""
    lost_mbps: float
    """A failed node's own traffic, which is not asked for."""
    cause: str | None


class PlanningResult(Result):
    """Today's headroom, the upgrades that carry the growth, and the failures of the network so planned."""

    headroom: dict[str, Headroom]
    """`overall`, and each class on its own, before growth and upgrades."""
    upgrades: Upgrades
    failures: tuple[FailureCase, ...]
    growth: dict[str, float]
    """The factor that was planned for, by class."""
    routings: int
    """How many problems were routed."""
    routing: RoutingResult = Field(exclude=True)
    """The routing of the grown traffic over the upgraded links."""

    def acceptable(self) -> bool:
        return self.upgrades.status == "feasible"

    def summary(self) -> Sequence[Block]:
        problem, factors = self.routing.problem, set(self.growth.values())
        by_class = ", ".join(f"{name} x{factor:g}" for name, factor in self.growth.items())
        traffic = "today's" if factors == {1} else f"x{factors.pop():g}" if len(factors) == 1 else by_class
        facts: dict[str, object] = {"plan": self._verdict(), "traffic": traffic}
        if self.upgrades.cause:
            facts["cause"] = self.upgrades.cause
        if self.failures:
            counts = Counter(case.status for case in self.failures)
            facts["single failures"] = (
                f"{counts['feasible']} of {len(self.failures)} survived, "
                f"{counts['infeasible']} proved infeasible, {counts['unknown']} unknown"
            )
        facts |= {"problem": problem.name or f"{len(problem.nodes)} nodes", "delay model": self.routing.delay_model}
        fatal = sorted((case for case in self.failures if case.status != "feasible"), key=lambda case: case.status)
        some = f" (the first {_SUMMARY_ROWS} of {len(fatal)})" if len(fatal) > _SUMMARY_ROWS else ""
        rows = [[case.kind, case.name, case.status, case.cause] for case in fatal[:_SUMMARY_ROWS]]
        grids = [
            self._headroom(),
            self._upgrades(),
            Grid(["down", "name", "verdict", "cause"], rows, f"Not survived{some}"),
        ]
        return [Facts(facts), *(grid for grid in grids if grid.rows), *problem.notes]

    def sections(self) -> Sequence[Section]:
        found = [Section("Headroom", [self._headroom_chart()])] if self.headroom else []
        if self.failures:
            found.append(Section("Failures", [*self._failure_charts(), self._failures()]))
        return found + [Section(f"{part.title} of the plan", part.blocks) for part in self.routing.sections()]

    def tables(self) -> Mapping[str, Grid]:
        scopes = [[scope, *each.field_values().values()] for scope, each in self.headroom.items()]
        return {
            "headroom": Grid(["traffic", *Headroom.model_fields], scopes),
            "upgrades": _grid(Upgrade, self.upgrades.chosen),
            "failures": _grid(FailureCase, self.failures),
            **self.routing.tables(),
        }

    def _verdict(self) -> str:
        upgrades = self.upgrades
        if upgrades.status != "feasible":
            known = "infeasible (proved)" if upgrades.status == "infeasible" else "unknown: no routing was found"
            return f"{known}, whatever upgrade_options offers"
        if not upgrades.chosen:
            return "feasible without upgrades"
        floor = "" if upgrades.cheapest == "proved" else f"; proved to cost at least {upgrades.lower_bound:,.10g}"
        return f"feasible with upgrades that cost {upgrades.cost:,.10g} ({_CHEAPEST[upgrades.cheapest or '']}{floor})"

    def _headroom(self) -> Grid:
        rows = [
            [
                scope,
                "no limit" if each.factor is None else f"x{each.factor:.4g}",
                "" if each.infeasible_from is None else f"x{each.infeasible_from:.4g}",
                each.cause or "",
            ]
            for scope, each in self.headroom.items()
        ]
        return Grid(["traffic", "routed up to", "infeasible from", "what fails first"], rows, "Headroom today")

    def _upgrades(self) -> Grid:
        rows = [[each.link, each.capacity, each.cost] for each in self.upgrades.chosen]
        return Grid(["link", "new capacity (Mbit/s)", "cost"], rows, "Upgrades")

    def _failures(self) -> Grid:
        cases = sorted(self.failures, key=lambda case: (case.status == "feasible", -(case.peak_utilization or 0)))
        rows = [
            [case.kind, case.name, case.status, case.cause or f"peak utilization {case.peak_utilization or 0:.1%}"]
            for case in cases
        ]
        return Grid(["down", "name", "verdict", "detail"], rows, "Single failures, worst first")

    def _headroom_chart(self) -> Chart:
        routed, proved = (
            np.array([each[key] for each in self.headroom.values()], float) for key in ("factor", "infeasible_from")
        )
        bars = {"type": "bar", "orientation": "h", "y": list(self.headroom)}
        traces = [
            bars | {"name": "routed", "x": routed, "marker": {"color": "#3f8fc5"}},
            bars | {"name": "unknown", "x": proved - routed, "marker": {"color": "#cfd4da"}},
        ]
        layout = {"barmode": "stack", "yaxis": {"autorange": "reversed"}}
        return Chart("How far traffic can grow", traces, "multiple of today's traffic", layout=layout)

    def _failure_charts(self) -> list[Chart]:
        survived = [case for case in self.failures if case.peak_utilization is not None]
        worst = sorted(survived, key=lambda case: -(case.peak_utilization or 0))[:_CHART_BARS]
        trace = {"type": "bar", "x": [case.name for case in worst], "y": [case.peak_utilization for case in worst]}
        layout = {"xaxis": {"type": "category"}, "yaxis": {"tickformat": ".0%"}}
        return [Chart("The failures that are survived", [trace], y="peak utilization", layout=layout)] if worst else []


def _grid(kind: type[Message], entries: Sequence[Message]) -> Grid:
    rows = [
        [" ".join(map(str, cell)) if isinstance(cell, tuple) else cell for cell in entry.field_values().values()]
        for entry in entries
    ]
    return Grid(list(kind.model_fields), rows)
