"""The orchestrator of capacity planning."""

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

import optnet
from optnet import Node, calls, serves
from optnet_nodes.delay.contract import DelayModel, DelayRequest
from optnet_nodes.routing import RoutingRequest, RoutingResult
from optnet_nodes.topologies import RoutingProblem

from ..analysis import Outcomes, ParameterProblem, ParameterResult, Trials
from .headroom import headroom, scopes
from .request import PlanningRequest
from .result import FailureCase, Headroom, PlanningResult, cause_of
from .scenarios import Outage, failed, grown, outages, with_every_capacity
from .sweeps import Prober, ScenarioSweep
from .upgrades import UpgradeSearch

_FAILURES_AT_ONCE = 32


class CapacityPlanning(Node):
    """Finds headroom, the cheapest upgrades and the fatal failures, with a router as the optimizer's evaluator."""

    tolerance: float = Field(default=1e-3, ge=1e-9, le=1)
    """The relative precision of a headroom."""
    max_routings: PositiveInt = 2000
    """After this many routings the search for the cheapest upgrades settles for a set with none to spare."""
    second_opinions: NonNegativeInt = 20
    """How many cheaper sets of upgrades to route at the end, in case the router missed a routing on the way."""

    optimize = calls(ParameterProblem, ParameterResult)
    route = calls(RoutingRequest, RoutingResult)
    delay = calls(DelayRequest, DelayModel, beside="route")  # type: ignore[type-abstract]

    @serves
    def plan(self, request: PlanningRequest) -> PlanningResult:
        problem, model = request.problem, request.model
        if model is None and self.delay.servers:
            # Asked for once, since it may have to be learned.
            model = self.delay(DelayRequest(problem=with_every_capacity(problem, request.offers)))
        prober = Prober(self.route.map, self.optimize, model)
        (today,) = prober.route(problem)
        future = today if (request.factors == 1).all() else prober.route(grown(problem, request.factors))[0]
        upgrades, planned = UpgradeSearch(prober, future, request.offers).cheapest(
            self.max_routings, self.second_opinions
        )
        return PlanningResult(
            upgrades=upgrades,
            headroom=self._headrooms(prober, today) if request.headroom else {},
            failures=_failures(prober, planned.problem, list(outages(problem, request.failures))),
            growth=dict(zip(problem.classes, request.factors.tolist(), strict=True)),
            routings=prober.routings,
            routing=planned,
        )

    @serves
    def evaluate(self, trials: Trials[ScenarioSweep]) -> Outcomes:
        """0 where a sweep's verdict holds, and elsewhere the step, which leads any search back towards the start."""
        sweep, steps = trials.subject, trials.values[:, 0].copy()
        untried = np.flatnonzero(steps)
        results = self.route.map(RoutingRequest(problem=sweep.at(int(steps[at])), model=sweep.model) for at in untried)
        steps[untried] *= [result.status not in sweep.holding for result in results]
        return Outcomes(values=steps[:, None])

    def _headrooms(self, prober: Prober, today: RoutingResult) -> dict[str, Headroom]:
        found: dict[str, Headroom] = {}
        growing = scopes(today.problem)
        for scope, classes in growing.items():
            optnet.progress("finding headroom", len(found), len(growing))
            if found and (classes == growing["overall"]).all():
                found[scope] = found["overall"]
            elif not optnet.stopping():
                found[scope] = headroom(prober, today, classes, self.tolerance)
        return found


def _failures(prober: Prober, problem: RoutingProblem, cases: list[Outage]) -> tuple[FailureCase, ...]:
    found: list[FailureCase] = []
    while len(found) < len(cases) and not optnet.stopping():
        optnet.progress("trying failures", len(found), len(cases))
        batch = cases[len(found) : len(found) + _FAILURES_AT_ONCE]
        results = prober.route(*(failed(problem, outage) for outage in batch))
        found += [_case(problem, outage, result) for outage, result in zip(batch, results, strict=True)]
    return tuple(found)


def _case(problem: RoutingProblem, outage: Outage, result: RoutingResult) -> FailureCase:
    utilization = result.link_load_mbps.sum(axis=1) / problem.links.capacity_mbps
    return FailureCase(
        kind="link" if outage.node is None else "node",
        name=outage.name,
        links=outage.links,
        status="unknown" if result.status == "not-found" else result.status,
        peak_utilization=float(utilization.max()) if result.status == "feasible" else None,
        lost_mbps=float((problem.demands.rate_mbps - result.problem.demands.rate_mbps).sum()),
        cause=cause_of(result),
    )
