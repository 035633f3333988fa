"""Planning asks the optimizer one kind of question: how far along a row of scenarios does a verdict hold?"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optnet import BoolArray, Message
from optnet_nodes.delay.contract import DelayModel
from optnet_nodes.routing import RoutingRequest, RoutingResult
from optnet_nodes.routing.contract import Status
from optnet_nodes.topologies import RoutingProblem

from ..analysis import Goal, Input, ParameterProblem, ParameterResult
from .scenarios import Upgrade, grown, upgraded


class ScenarioSweep(Message):
    """Scenarios from step 0, whose routing is known to have one of the statuses `holding`, to step `steps`."""

    problem: RoutingProblem
    model: DelayModel | None
    holding: tuple[Status, ...]
    steps: int

    @abstractmethod
    def at(self, step: int) -> RoutingProblem:
        """The scenario at a step."""

    def question(self) -> ParameterProblem["ScenarioSweep"]:
        """The last step at which the verdict holds, as a problem for `parameter-optimization`."""
        return ParameterProblem(
            inputs=(Input(name="step", kind="integer", low=0, high=self.steps),),
            outputs=("overstep",),
            goals={"step": Goal(direction="max"), "overstep": Goal(high=0)},
            subject=self,
            starts=np.zeros((1, 1)),
        )


class GrowthSweep(ScenarioSweep):
    """The traffic of some classes at `start` times today's, and times `ratio` with each step."""

    classes: BoolArray
    start: float
    ratio: float

    def factor(self, step: int) -> float:
        return self.start * self.ratio**step

    def at(self, step: int) -> RoutingProblem:
        return grown(self.problem, np.where(self.classes, self.factor(step), 1.0))


class UpgradeSweep(ScenarioSweep):
    """The upgrades `kept`, and those of `order` added one by one, or else dropped one by one."""

    kept: tuple[Upgrade, ...]
    order: tuple[Upgrade, ...]
    adding: bool

    def at(self, step: int) -> RoutingProblem:
        return upgraded(self.problem, self.kept + (self.order[:step] if self.adding else self.order[step:]))


@dataclass
class Prober:
    """One plan's access to the router and the optimizer. It counts the routings."""

    route_all: Callable[[list[RoutingRequest]], list[RoutingResult]]
    optimize: Callable[[ParameterProblem[ScenarioSweep]], ParameterResult]
    model: DelayModel | None
    routings: int = 0

    def route(self, *problems: RoutingProblem) -> list[RoutingResult]:
        self.routings += len(problems)
        return self.route_all([RoutingRequest(problem=problem, model=self.model) for problem in problems])

    def last_step(self, sweep: ScenarioSweep) -> int:
        """The last step at which the sweep's verdict was seen to hold."""
        if not sweep.steps:
            return 0
        reply = self.optimize(sweep.question())
        step = int(reply.best.inputs["step"]) if reply.status == "reached" else 0
        # Step 0 needs no routing, neither as the start nor when it wins and is evaluated once more.
        self.routings += max(reply.evaluations - 1 - (step == 0), 0)
        return step
